"""A simulated GPU node in a folder: its /proc, its driver, and the real agent reading them."""

import http.client
import json
import os
import re
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("GPUTALLY_BUILD", "build")
AGENT = BUILD / "bin" / "gputally-agent"
MIB = 1 << 20
GIB = 1 << 30
NOT_AVAILABLE = 2**64 - 1
HANG, CRASH = -1, -2  # In place of NVML's codes.
UPTIME = 1000
PATIENCE_SECONDS = 60

T = TypeVar("T")


def gpu_uuid(number: int) -> str:
    return f"GPU-{uuid.UUID(int=number)}"


def pod_uid(name: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_DNS, name))


def eventually(attempt: Callable[[], T]) -> T:
    """The first result that is true."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := attempt()):
        if time.monotonic() > deadline:
            raise TimeoutError("it never came true")
        time.sleep(0.02)
    return result


@dataclass
class Process:
    pid: int
    memory: int
    list: str = "Compute"  # Or Graphics, or MPSCompute.
    sm: int = 0


@dataclass
class Gpu:
    """A card or a MIG instance."""

    uuid: str
    processes: Sequence[Process] = ()
    name: str = "NVIDIA H100 80GB HBM3"
    number: int = 0  # A card's minor, or an instance's ID.
    total: int = 80 * GIB
    reserved: int = GIB // 2
    busy: int = 80
    counters: bool = False
    instances: Sequence["Gpu"] | None = None
    failures: Mapping[str, int] = field(default_factory=dict)  # By a part of a function's name.

    def lines(self, kind: str) -> Iterator[str]:
        used = sum({p.pid: p.memory for p in self.processes if p.memory != NOT_AVAILABLE}.values())
        switches = f"{self.counters:d} {self.instances is not None:d}"
        memory = f"{self.total} {self.reserved} {used}"
        yield f"{kind} {self.uuid} {self.number} {memory} {self.busy} {switches} {self.name}"
        yield from (f"process {p.list} {p.pid} {p.memory} {p.sm}" for p in self.processes)
        yield from (f"fail {part} {code}" for part, code in self.failures.items())
        for instance in self.instances or ():
            yield from instance.lines("instance")


@dataclass
class Agent:
    process: subprocess.Popen[bytes]
    port: int
    log: Path

    def get(self, path: str) -> tuple[int, str]:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)
        try:
            connection.request("GET", path)
            reply = connection.getresponse()
            return reply.status, reply.read().decode()
        finally:
            connection.close()

    def values(self, metric: str, by: str = "gpu") -> dict[str, float]:
        return values(self.get("/metrics")[1], metric, by)

    def faults(self) -> set[str]:
        return set(self.values("agent_fault", by="fault"))


def values(page: str, metric: str, by: str = "gpu") -> dict[str, float]:
    """One metric's values, by one label."""
    found = {}
    for labels, value in re.findall(rf"^gputally_{metric}{{(.*)}} (\S+)$", page, re.MULTILINE):
        found[dict(re.findall(r'(\w+)="([^"]*)"', labels)).get(by, "")] = float(value)
    return found


class Node:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.socket = root / "var/lib/kubelet/pod-resources/kubelet.sock"
        self.library = BUILD / "tests" / "libnvml_simulator.so"
        self.write("proc/uptime", f"{UPTIME}.00 0.00\n")
        self.set_pid_namespace(4026531836)

    def write(self, path: str, text: str) -> None:
        """At once, since the agent may be reading."""
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / "new").write_text(text)
        (self.root / "new").replace(self.root / path)

    def set_pid_namespace(self, number: int) -> None:
        link = self.root / "proc/self/ns/pid"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(f"pid:[{number}]")

    def set_cards(self, *cards: Gpu, failures: Mapping[str, int] | None = None) -> None:
        lines = [f"fail {part} {code}" for part, code in (failures or {}).items()]
        self.write("nvml", "\n".join([*lines, *(x for c in cards for x in c.lines("card")), ""]))

    def start_process(self, pid: int, pod: str | None, at_seconds: int = 5) -> None:
        path = "/system.slice/gdm.service"
        if pod is not None:
            name = f"kubepods-burstable-pod{pod_uid(pod).replace('-', '_')}.slice"
            path = (
                f"/kubepods.slice/kubepods-burstable.slice/{name}/cri-containerd-{pid:064x}.scope"
            )
        self.write(f"proc/{pid}/cgroup", f"0::{path}\n")
        self.write(f"proc/{pid}/stat", f"{pid} (secret name) S{' 0' * 18} {at_seconds * 100} 0\n")

    @property
    def environment(self) -> dict[str, str]:
        return {
            "PATH": os.environ["PATH"],
            "NODE_NAME": "node-1",
            "SIMULATED_NVML": str(self.root / "nvml"),
        }

    def command(self, *args: object) -> list[str]:
        own = [*args, "--host-root", self.root, "--nvml-library", self.library]
        return [str(AGENT), *map(str, own)]

    def run(self, *args: object) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            self.command(*args),
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
            check=False,
        )

    def snapshot(self, form: str, *args: object) -> str:
        done = self.run("snapshot", "--format", form, *args)
        if done.returncode != 0:
            raise RuntimeError(done.stderr)
        return done.stdout

    def json(self, *args: object) -> Any:
        return json.loads(self.snapshot("json", *args))

    @contextmanager
    def agent(self, *args: object, interval: str = "0.1s") -> Iterator[Agent]:
        """Serves on loopback, and yields once there is a reading."""
        log = self.root / "log"
        command = self.command("--listen", "127.0.0.1:0", "--interval", interval, *args)
        with log.open("w") as output:
            process = subprocess.Popen(command, env=self.environment, stderr=output)
        try:
            eventually(lambda: "\n" in log.read_text())
            port = re.search(r":(\d+)/metrics", log.read_text())
            if port is None:
                raise RuntimeError(log.read_text())
            agent = Agent(process, int(port[1]), log)
            eventually(lambda: agent.get("/readyz")[0] == 200)
            yield agent
        finally:
            process.kill()
            process.wait()


@contextmanager
def simulated_node() -> Iterator[Node]:
    # Not pytest's folder, whose name is too long for a socket's path.
    with tempfile.TemporaryDirectory() as root:
        yield Node(Path(root))
