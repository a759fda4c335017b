"""Writes vN.db and vN.json for the built program's format version N. See README.md."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from support.ledgers import HOUR, ROWS, save, scrapes, window
from support.scrapes import START


def run(*args: object) -> Any:
    command = [sys.argv[1], *map(str, args), "--format", "json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


with tempfile.TemporaryDirectory() as folder:
    # The outage gives the ledger some unknown time.
    lines = scrapes(START, START + HOUR + 600) + scrapes(START + HOUR + 1800, START + 3 * HOUR)
    samples = save(Path(folder) / "samples.om", lines)
    ledger = Path(folder) / "ledger.db"
    run("collect", samples, "--ledger", ledger)
    kept = Path(__file__).parent / f"v{run('ledger', 'check', ledger)['version']}.db"
    if kept.exists():
        sys.exit(f"{kept} exists, and must stay as that version wrote it")
    shutil.copy(ledger, kept)

    bills = []
    for basis in ["memory", "slots", "max"]:
        args = [*window(START, START + 3 * HOUR), *ROWS, "--basis", basis]
        bill = run("report", samples, *args)
        bills.append({"args": args, "bill": {key: bill[key] for key in ["gpus", "total", "rows"]}})
    kept.with_suffix(".json").write_text("[\n" + ",\n".join(map(json.dumps, bills)) + "\n]\n")
