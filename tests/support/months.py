"""A made-up fleet over whole months, whose bills can be worked out by hand.

Pool `fast` has two cards, held by `search` and `vision`. Pool `slow` has one held by `search` and
one free. Pool `spare` has one free card. September has 720 hours, and October 744.
"""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from support.ledgers import HOUR, save

SEP, OCT, NOV, DEC = (int(datetime(2025, m, 1, tzinfo=UTC).timestamp()) for m in range(9, 13))
POOLS = "pools: {label: example.com/pool}\n"
CARDS = {"fast": ["search", "vision"], "slow": ["search", ""], "spare": [""]}
PROVIDER_IDS = {
    "fast": "aws:///us-east-1a/i-0fast",
    "slow": "gce://project/zone-a/node-slow",
    "spare": "azure:///subscriptions/s/resourceGroups/G/providers/Microsoft.Compute"
    "/virtualMachineScaleSets/spare/virtualMachines/0",
}


def _series(cards: Mapping[str, list[str]]) -> Iterator[str]:
    for pool, holders in cards.items():
        node = f"node-{pool}"
        yield f'kube_node_info{{node="{node}",provider_id="{PROVIDER_IDS[pool]}"}} 1'
        yield f'kube_node_labels{{node="{node}",label_example_com_pool="{pool}"}} 1'
        for index, namespace in enumerate(holders):
            card = (
                f'UUID="GPU-{pool}-{index}",gpu="{index}",Hostname="{node}",modelName="NVIDIA L4"'
            )
            pod = f',namespace="{namespace}",pod="{namespace}-{pool}"' if namespace else ""
            yield f"DCGM_FI_DEV_GPU_UTIL{{{card}{pod}}} {60 if namespace == 'search' else 0}"


def samples(path: Path, start: int, end: int, cards: Mapping[str, list[str]] = CARDS) -> Path:
    times = range(start, end, HOUR // 2)
    return save(path, (f"{series} {now}" for series in _series(cards) for now in times))


def written(path: Path, text: str) -> Path:
    path.write_text(text)
    return path


def records(text: str) -> list[dict[str, str]]:
    return list(csv.DictReader(io.StringIO(text)))


def total(rows: Iterable[Mapping[str, Any]], column: str = "cost") -> Decimal:
    return sum((Decimal(row[column]) for row in rows), Decimal(0))


def costs(rows: Iterable[Mapping[str, Any]], column: str = "cost") -> dict[str, Decimal]:
    """By kind and key, as in "held search". An adjustment counts as the line that it corrects."""
    sums: dict[str, Decimal] = defaultdict(Decimal)
    for row in rows:
        name = " ".join([row.get("corrected_kind", row["kind"]), *row["key"].values()])
        sums[name] += Decimal(row[column] or 0)
    return {name: amount for name, amount in sums.items() if amount != 0}
