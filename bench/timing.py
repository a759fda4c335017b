"""Times whole processes, and a real Prometheus on loopback."""

import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from inputs import BLOCK, scratch

REPEATS = 7
WAIT_SECONDS = 120

# A proxy from the environment must not see loopback traffic.
os.environ["no_proxy"] = "127.0.0.1"


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mib: float = 0


Job = Callable[[], Cost]
Command = Sequence[str | Path]


def output_of(command: Command) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def process(command: Command) -> Job:
    def run() -> Cost:
        # A child of Python would start with Python's own peak of memory.
        with tempfile.NamedTemporaryFile("r") as peak_kib:
            began = time.perf_counter()
            output_of(["/usr/bin/time", "--format=%M", f"--output={peak_kib.name}", *command])
            return Cost(time.perf_counter() - began, int(peak_kib.read()) / 1024)

    return run


def interleaved(*jobs: Job) -> list[Cost]:
    """Each job's medians. The jobs take turns, and the first round only warms the caches."""
    rounds = [[job() for job in jobs] for _ in range(1 + REPEATS)][1:]
    return [
        Cost(
            statistics.median(cost.seconds for cost in costs),
            statistics.median(cost.peak_mib for cost in costs),
        )
        for costs in zip(*rounds, strict=True)
    ]


def queries_in_turn(url: str, queries: Sequence[str], at: int) -> Job:
    def ask(query: str) -> bytes:
        form = urllib.parse.urlencode({"query": query, "time": at}).encode()
        with urllib.request.urlopen(f"{url}/api/v1/query", form, WAIT_SECONDS) as reply:
            return bytes(reply.read())

    def run() -> Cost:
        began = time.perf_counter()
        replies = [ask(query) for query in queries]
        cost = Cost(time.perf_counter() - began)
        for query, reply in zip(queries, replies, strict=True):
            if not json.loads(reply)["data"]["result"]:
                sys.exit(f"This query of the baseline returned no data: {query}")
        return cost

    return run


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def prometheus(store: Path) -> Iterator[str]:
    """Yields the URL of a Prometheus that serves the blocks in `store`, and leaves them alone."""
    address = f"127.0.0.1:{free_port()}"
    with scratch() as name:
        copy, log = Path(name) / "store", Path(name) / "log"
        shutil.copytree(store, copy, copy_function=os.link)
        command = [
            "prometheus",
            "--config.file=/dev/null",
            f"--storage.tsdb.path={copy}",
            "--storage.tsdb.retention.time=100y",
            f"--storage.tsdb.max-block-duration={BLOCK}s",
            f"--web.listen-address={address}",
        ]
        with log.open("w") as output, subprocess.Popen(command, stderr=output) as server:
            try:
                deadline = time.monotonic() + WAIT_SECONDS
                while "ready to receive web requests" not in log.read_text():
                    if server.poll() is not None or time.monotonic() > deadline:
                        sys.exit(f"Prometheus did not start:\n{log.read_text()}")
                    time.sleep(0.05)
                yield f"http://{address}"
            finally:
                server.kill()
