"""A made-up cluster to collect, and ways to look inside a ledger."""

import random
import sqlite3
import subprocess
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from support.fake_server import Reply, Request, fake_server
from support.peers import require
from support.postgres import is_url, query

HOUR = 3600
DAY = 24 * HOUR
THIS_HOUR = int(time.time()) // HOUR * HOUR
ROWS = ["--by", "cluster,node,gpu,workload,pod,label:team", "--price", "4", "--activity"]


def stamp(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def window(start: int, end: int) -> list[str]:
    return ["--start", stamp(start), "--end", stamp(end)]


Sample = tuple[str, dict[str, Any], float]


def _pod(namespace: str, name: str, node: str, resource: str) -> Iterator[Sample]:
    pod = {"namespace": namespace, "pod": name}
    owner = {"owner_kind": "StatefulSet", "owner_name": name.split("-")[0]}
    ask = {"container": "main", "node": node, "resource": resource}
    yield "kube_pod_info", pod | {"node": node}, 1
    yield "kube_pod_owner", pod | owner, 1
    yield "kube_pod_labels", pod | {"label_team": f"{namespace}-team"}, 1
    yield "kube_pod_container_resource_requests", pod | ask, 1
    yield "kube_namespace_labels", {"namespace": namespace, "label_stage": "prod"}, 1


def _node(name: str, replicas: int) -> Iterator[Sample]:
    gpus = {"label_nvidia_com_gpu_count": 1, "label_nvidia_com_gpu_replicas": replicas}
    yield "kube_node_info", {"node": name}, 1
    yield "kube_node_labels", {"node": name, "label_pool": name} | gpus, 1


def _card(node: str, model: str) -> dict[str, Any]:
    return {"UUID": f"GPU-{node}", "gpu": 0, "Hostname": node, "modelName": model}


def _scrape(now: int) -> Iterator[Sample]:
    """A card that changes hands every 50 minutes, a shared card, a MIG card and a waiting pod."""
    dice = random.Random(now)
    name = f"train-{now // 3000 % 1000}"
    whole = _card("whole", "NVIDIA L4") | {"namespace": "research", "pod": name}
    yield from _node("whole", 1)
    yield from _pod("research", name, "whole", "nvidia_com_gpu")
    yield "DCGM_FI_DEV_GPU_UTIL", whole, dice.randrange(101)
    yield "DCGM_FI_DEV_FB_USED", whole, dice.randrange(20_000)
    yield "DCGM_FI_DEV_POWER_USAGE", whole, dice.randrange(20, 72)

    shared = _card("shared", "NVIDIA L4")
    used = {"search": dice.randrange(1000, 2000), "vision": dice.randrange(9000, 12_000)}
    yield from _node("shared", 4)
    yield "DCGM_FI_DEV_GPU_UTIL", shared, dice.randrange(101)
    yield "DCGM_FI_DEV_FB_USED", shared, sum(used.values())
    yield "DCGM_FI_DEV_FB_FREE", shared, 23_034 - sum(used.values())
    yield "DCGM_FI_DEV_POWER_USAGE", shared, dice.randrange(20, 72)
    for replica, (namespace, memory) in enumerate(used.items()):
        sharer = {"namespace": namespace, "pod": "serve-0", "vgpu": replica}
        yield from _pod(namespace, "serve-0", "shared", "nvidia_com_gpu")
        yield "DCGM_FI_DEV_FB_USED", shared | sharer, memory

    instance = {"GPU_I_PROFILE": "3g.40gb", "GPU_I_ID": 2, "namespace": "speech", "pod": "asr-0"}
    mig = _card("mig", "NVIDIA H100 80GB HBM3") | instance
    yield from _node("mig", 1)
    yield from _pod("speech", "asr-0", "mig", "nvidia_com_mig_3g_40gb")
    yield "DCGM_FI_PROF_GR_ENGINE_ACTIVE", mig, dice.randrange(101) / 100
    yield "DCGM_FI_DEV_POWER_USAGE", mig, dice.randrange(100, 700)

    yield from _pod("batch", "queued-0", "", "nvidia_com_gpu")


def scrapes(start: int, end: int, step: int = 60, **labels: str) -> list[str]:
    """The cluster's samples as lines of OpenMetrics. A moment is the same in any range."""
    lines = []
    for now in range(start, end, step):
        for metric, own, value in _scrape(now):
            names = ",".join(
                f'{name}="{text}"' for name, text in (own | labels).items() if text != ""
            )
            lines.append(f"{metric}{{{names}}} {value} {now}")
    return lines


def save(path: Path, lines: Iterable[str]) -> Path:
    with path.open("w") as file:
        file.writelines(f"{line}\n" for line in lines)
        file.write("# EOF\n")
    return path


def sql(ledger: Path | str, statement: str) -> list[Any]:
    if is_url(ledger):
        return query(str(ledger), statement)
    with closing(sqlite3.connect(ledger, isolation_level=None)) as database:
        database.text_factory = lambda text: text.decode(errors="surrogateescape")
        return database.execute(statement).fetchall()


def table_names(ledger: Path | str) -> list[str]:
    if is_url(ledger):
        listing = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
    else:
        listing = "SELECT name FROM sqlite_master WHERE type = 'table'"
    return [name for (name,) in sql(ledger, listing)]


def tables(ledger: Path | str) -> dict[str, list[Any]]:
    """The same for a file and a database that hold the same."""
    names = set(table_names(ledger)) - {"gputally_ledger"}
    return {name: sorted(sql(ledger, f"SELECT * FROM {name}")) for name in names}


def contents(ledger: Path | str) -> object:
    """Changes with any write: a file's bytes, or each row and the transaction that wrote it."""
    if not is_url(ledger):
        return Path(ledger).read_bytes()
    return {
        name: sorted(sql(ledger, f"SELECT xmin, * FROM {name}")) for name in table_names(ledger)
    }


def interrupter(folder: Path) -> dict[str, str]:
    """Builds interrupt.c in `folder`, and gives the environment that preloads it."""
    library = folder / "interrupt.so"
    source = Path(__file__).parent / "interrupt.c"
    subprocess.run([require("gcc"), "-shared", "-fPIC", source, "-o", library], check=True)
    return {"LD_PRELOAD": str(library)}


@dataclass
class Port:
    """One URL, behind which a test can change the server, as `kubectl port-forward` does."""

    server: str | None  # None is an outage.
    url: str = ""
    refused: int = 0

    def answer(self, request: Request) -> Reply:
        if self.server is not None:
            return request.forward(self.server)
        self.refused += 1
        return Reply(503, b"down")


@contextmanager
def port_to(server: str | None) -> Iterator[Port]:
    port = Port(server)
    with fake_server(port.answer) as fake:
        port.url = fake.url
        yield port
