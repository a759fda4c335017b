"""The walk through a month end, and its FOCUS export before the FOCUS project's validator."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from support.months import records, total
from support.peers import conda_programs

TESTS = Path(__file__).parent
PAGE = TESTS.parent / "docs" / "month-end.md"


@pytest.fixture(scope="module")
def walk(gputally, tmp_path_factory):
    """Runs the page's commands in order. Gives their folder, and each output that it quotes."""
    folder = tmp_path_factory.mktemp("walk")
    env = os.environ | {"PATH": f"{gputally.path.parent}:{os.environ['PATH']}"}
    quotes = []
    printed = ""
    for language, text in re.findall(r"^```(\w*)\n(.*?)^```", PAGE.read_text(), re.M | re.S):
        if language == "sh":
            command = ["bash", "-euc", text]
            done = subprocess.run(
                command, cwd=folder, env=env, capture_output=True, text=True, check=False
            )
            assert done.returncode == 0, text + done.stderr
            printed = done.stdout + done.stderr
        elif language == "text":
            quotes.append((text, printed))
    return folder, quotes


def test_the_page_quotes_what_its_commands_print(walk):
    folder, quotes = walk
    assert len(quotes) >= 4
    for quoted, printed in quotes:
        for line in quoted.splitlines():
            assert line in printed
    statements = [records(file.read_text()) for file in (folder / "statements").glob("*.csv")]
    focus = records((folder / "focus.csv").read_text())
    assert sum(map(total, statements)) == total(focus, "BilledCost")


def test_the_focus_validator_accepts_the_export(walk):
    folder, _ = walk
    assert {row["x_Kind"] for row in records((folder / "focus.csv").read_text())} >= {
        "held",
        "free",
        "reconciliation",
        "adjustment",
    }
    # It needs a newer Python than Debian's.
    programs = conda_programs(
        "focus", ["python=3.12", "pip"], TESTS / "support" / "focus-requirements.txt"
    )
    (site,) = programs.parent.glob("lib/python3.12/site-packages")
    command = [
        programs / "focus-validator",
        "--data-file",
        folder / "focus.csv",
        "--block-download",
    ]
    done = subprocess.run(command, cwd=site, capture_output=True, text=True, check=True)
    verdicts = dict(re.findall(r"(\S+): (PASS|FAIL)", done.stdout))
    # InvoiceId must be null or must not be. The validator lists the unused half of that rule as
    # failed for every file, beside the whole rule, which passes.
    assert verdicts["InvoiceId-C-003-C"] == "PASS"
    assert [rule for rule, verdict in verdicts.items() if verdict == "FAIL"] == [
        "InvoiceId-C-004-C"
    ]
    assert len(verdicts) > 100
