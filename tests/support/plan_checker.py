"""Checks a plan against its jobs, and finds the fewest cards by brute force.

It shares no code or method with the planner. Times are in seconds since the epoch.
"""

import csv
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

HOUR = 3600
MONDAY = 1767571200  # 2026-01-05T00:00:00Z

Json = Mapping[str, Any]
Sizes = Mapping[str, int]  # Cards by model, with "" for a pool without one.


@dataclass(frozen=True)
class Job:
    name: str
    gpus: int
    ready: int
    runtime: int
    deadline: int
    interruptible: bool = False
    model: str = ""
    after: tuple[str, ...] = ()


@dataclass(frozen=True)
class Case:
    jobs: Sequence[Job]
    node_size: int = 0
    # From each time on, how many cards of the only pool others hold.
    taken: Mapping[int, int] = field(default_factory=dict)

    def free_on(self, node: int, size: int, time: int) -> int:
        held = self.taken.get(max((t for t in self.taken if t <= time), default=-1), 0)
        if not self.node_size:
            return max(size - held, 0)
        return min(max(size - held - node * self.node_size, 0), self.node_size)

    def shape(self, job: Job) -> tuple[int, int]:
        """How many nodes it takes, and how many cards on each."""
        if self.node_size and job.gpus > self.node_size:
            return -(-job.gpus // self.node_size), self.node_size
        return 1, job.gpus


def seconds(text: str) -> int:
    return round(datetime.fromisoformat(text).timestamp())


def stamp(time: int) -> str:
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def write_jobs(path: Path, jobs: Sequence[Job]) -> Path:
    lines = ["name,gpus,ready,runtime,deadline,interruptible,model,after"]
    lines += [
        f"{job.name},{job.gpus},{stamp(job.ready)},{job.runtime}s,{stamp(job.deadline)},"
        f"{job.interruptible},{job.model},{'|'.join(job.after)}"
        for job in jobs
    ]
    path.write_text("\n".join(lines) + "\n")
    return path


def read_jobs(path: Path) -> list[Job]:
    """From a plain table whose runtimes are whole seconds or hours."""
    with path.open(newline="") as file:
        return [
            Job(
                row["name"],
                int(row["gpus"]),
                seconds(row["ready"]),
                int(row["runtime"][:-1]) * {"s": 1, "h": HOUR}[row["runtime"][-1]],
                seconds(row["deadline"]),
            )
            for row in csv.DictReader(file)
        ]


def check_schedule(case: Case, sizes: Sizes, schedule: Sequence[Json]) -> None:
    jobs = {job.name: job for job in case.jobs}
    runs = defaultdict(list)
    changes: dict[tuple[str, int], Counter[int]] = defaultdict(Counter)
    for entry in schedule:
        job, model = jobs[entry["job"]], entry["model"] or ""
        start, end = seconds(entry["start"]), seconds(entry["end"])
        assert job.ready <= start < end <= job.deadline, entry
        assert job.model in ("", model), entry
        runs[job.name].append((start, end))
        nodes = entry.get("nodes", [0])
        count, each = case.shape(job)
        assert len(set(nodes)) == count, entry
        for node in nodes:
            changes[model, node].update({start: each, end: -each})

    for job in case.jobs:
        own = sorted(runs[job.name])
        assert sum(end - start for start, end in own) == job.runtime, job
        assert job.interruptible or len(own) == 1, job
        assert all(a[1] <= b[0] for a, b in itertools.pairwise(own)), job
        assert all(max(runs[name])[1] <= own[0][0] for name in job.after), job

    for (model, node), change in changes.items():
        held = 0
        for time in sorted({*change, *case.taken}):
            held += change[time]
            assert held <= case.free_on(node, sizes[model], time), (model, node, stamp(time))


def _check_overload(case: Case, proof: Json) -> None:
    """For a proof in single cards about one pool."""
    start, end = seconds(proof["start"]), seconds(proof["end"])
    jobs = {job.name: job for job in case.jobs}
    needed = 0
    for job in (jobs[name] for name in proof["jobs"]):
        before, after = max(start - job.ready, 0), max(job.deadline - end, 0)
        outside = before + after if job.interruptible else max(before, after)
        needed += job.gpus * min(job.runtime - outside, end - start)
    cuts = sorted({start, end, *(time for time in case.taken if start < time < end)})
    available = sum(
        case.free_on(0, proof["gpus"], a) * (b - a) for a, b in itertools.pairwise(cuts)
    )
    assert needed > available, proof
    assert abs(needed / HOUR - proof["gpu_hours_needed"]) < 1e-6, proof
    assert abs(available / HOUR - proof["gpu_hours_available"]) < 1e-6, proof


def check_plan(case: Case, plan: Json) -> None:
    """Every schedule in it is valid, and every plain proof adds up."""
    sizes = {pool["model"] or "": pool["gpus"] for pool in plan["pools"]}
    if plan["verdict"] == "fits":
        check_schedule(case, sizes, plan["schedule"])
    else:
        assert plan["schedule"] == []
    assert (plan["proof"] is not None) == (plan["verdict"] == "does-not-fit")
    if plan["min_gpus"] is not None:
        assert plan["lower_bound"] <= plan["min_gpus"] <= plan["gpus_if_started_at_once"]

    for remedy in plan["remedies"]:
        moved = {move["job"]: seconds(move["deadline"]) for move in remedy["deadlines"]}
        jobs = [replace(job, deadline=moved.get(job.name, job.deadline)) for job in case.jobs]
        more = zip(sizes.items(), remedy["more_gpus_by_pool"], strict=True)
        larger = {model: size + extra for (model, size), extra in more}
        check_schedule(replace(case, jobs=jobs), larger, remedy["schedule"])

    is_plain = len(sizes) == 1 and not case.node_size and not any(job.after for job in case.jobs)
    for proof in (plan["proof"], plan["lower_bound_proof"]):
        if is_plain and proof and proof.get("block") == 1:
            _check_overload(case, proof)


def _ways(case: Case, sizes: Sizes, job: Job, ready: int) -> Iterator[list[tuple[str, int, int]]]:
    """Each way to run a job in whole hours, as the model, node and hour of all that it holds."""
    hours, length = range(ready, job.deadline, HOUR), job.runtime // HOUR
    times: list[Sequence[int]] = [hours[n : n + length] for n in range(len(hours) - length + 1)]
    if job.interruptible:
        times = list(itertools.combinations(hours, length))
    for model, size in sizes.items():
        if job.model not in ("", model):
            continue
        count = -(-size // case.node_size) if case.node_size else 1
        for nodes in itertools.combinations(range(count), case.shape(job)[0]):
            yield from ([(model, node, hour) for hour in time for node in nodes] for time in times)


def fits_by_brute_force(case: Case, sizes: Sizes) -> bool:
    """For times in whole hours, and jobs that stand after those that they follow."""
    held: Counter[tuple[str, int, int]] = Counter()
    ends: dict[str, int] = {}

    def place(index: int) -> bool:
        if index == len(case.jobs):
            return True
        job = case.jobs[index]
        each = case.shape(job)[1]
        for way in _ways(case, sizes, job, max([job.ready, *(ends[name] for name in job.after)])):
            if any(held[m, n, h] + each > case.free_on(n, sizes[m], h) for m, n, h in way):
                continue
            held.update(dict.fromkeys(way, each))
            ends[job.name] = way[-1][2] + HOUR
            if place(index + 1):
                return True
            held.subtract(dict.fromkeys(way, each))
        return False

    return place(0)


def fewest_by_brute_force(case: Case, most: int) -> int | None:
    models = sorted({job.model for job in case.jobs} - {""}) or [""]
    counts = range(0, most + 1, case.node_size or 1)
    for split in sorted(itertools.product(counts, repeat=len(models)), key=sum):
        if sum(split) <= most and fits_by_brute_force(case, dict(zip(models, split, strict=True))):
            return sum(split)
    return None
