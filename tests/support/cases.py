"""The worked bills that are kept beside the repository."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass
class Case:
    name: str
    files: list[Path]
    args: list[str]  # The window, basis, price and rows.


def histories(shared: Path) -> list[Case]:
    """Every case but the snapshots, which no server or ledger can hold."""
    folder = shared / "cases" / "bill"
    expected = json.loads((folder / "expected.json").read_text())
    rows = ["--by", "cluster,namespace,pod"]
    return [
        Case(
            name, [folder / file for file in case["files"]], [*case["args"], *rows, "--price", "4"]
        )
        for name, case in expected.items()
        if not case.get("snapshot")
    ]


def hours_by_party(bill: dict[str, Any]) -> dict[str, float]:
    """GPU-hours by a held row's last key, or by the kind of a platform's line."""
    hours: dict[str, float] = {}
    for row in bill["rows"]:
        party = list(row["key"].values())[-1] if row["kind"] == "held" else row["kind"]
        hours[party] = hours.get(party, 0) + row["gpu_hours"]
    return hours
