"""Made-up model calls as a table, and OpenCost's replies."""

import csv
import json
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from support.scrapes import START

# A thousand tokens of input cost 1 on `big`, and 0.25 on `small`.
PRICES = """token_prices:
  big: {input: 1000, output: 2000}
  small: {input: 250, output: 500}
  llama: {served_by: serving/llama}
"""


def at(minute: float) -> str:
    return datetime.fromtimestamp(START + 60 * minute, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def call(trace: str, minute: float = 0, **cells: object) -> dict[str, object]:
    usual = {"model": "big", "input_tokens": 1000, "output_tokens": 0, "workflow": "w"}
    return {"trace_id": trace, "time": at(minute), **usual, **cells}


def save_table(path: Path, *rows: Mapping[str, object]) -> Path:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list({name: None for row in rows for name in row}))
        writer.writeheader()
        writer.writerows(rows)
    return path


def allocation(workload: str, hours: int = 3, node: str = "", **costs: float) -> dict[str, object]:
    """`workload` is NAMESPACE/NAME, a namespace, or __idle__."""
    namespace, _, controller = workload.partition("/")
    properties = {"namespace": namespace, "controller": controller, "node": node}
    times = {"start": at(0), "end": at(60 * hours)}
    return {"name": f"{workload}/{node}", "properties": properties, **times, **costs}


def reply(*allocations: Mapping[str, object]) -> dict[str, object]:
    return {"code": 200, "data": [{one["name"]: one for one in allocations}]}


def save_reply(path: Path, *allocations: Mapping[str, object]) -> Path:
    path.write_text(json.dumps(reply(*allocations)))
    return path
