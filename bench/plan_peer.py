"""The fewest GPUs by OR-Tools CP-SAT. Usage: plan_peer.py JOBS SECONDS

Prints its answer, its bound, and when it had each. Loading and modelling are not counted.
"""

import importlib
import json
import os
import sys
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests.support.plan_checker import Job, read_jobs

# By name, since only this script's own environment has it.
cp_model = importlib.import_module("ortools.sat.python.cp_model")


def model_of(jobs: list[Job]) -> Any:
    model = cp_model.CpModel()
    origin = min(job.ready for job in jobs)
    widths = [job.gpus for job in jobs]
    gpus = model.new_int_var(max(widths), sum(widths), "gpus")
    runs = []
    for job in jobs:
        start = model.new_int_var(job.ready - origin, job.deadline - job.runtime - origin, job.name)
        runs.append(model.new_fixed_size_interval_var(start, job.runtime, job.name))
    model.add_cumulative(runs, widths, gpus)
    model.minimize(gpus)
    return model


class LastFound(cp_model.CpSolverSolutionCallback):  # type: ignore[name-defined,misc]
    seconds = 0.0

    def on_solution_callback(self) -> None:
        self.seconds = self.wall_time


def main() -> None:
    solver, last = cp_model.CpSolver(), LastFound()
    solver.parameters.max_time_in_seconds = float(sys.argv[2])
    # With fewer than eight it leaves out some of its strategies.
    solver.parameters.num_workers = max(8, len(os.sched_getaffinity(0)))
    status = solver.solve(model_of(read_jobs(Path(sys.argv[1]))), last)
    found = status in (cp_model.OPTIMAL, cp_model.FEASIBLE)
    result = {
        "gpus": round(solver.objective_value) if found else None,
        "bound": round(solver.best_objective_bound),
        "found_after": last.seconds if found else solver.wall_time,
        "ended_after": solver.wall_time,
    }
    print(json.dumps(result))


main()
