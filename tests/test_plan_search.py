"""The planner beside brute force, on the public cases, and at scale."""

import os
import random
from dataclasses import replace

import pytest
from support.plan_checker import (
    HOUR,
    MONDAY,
    Case,
    Job,
    check_plan,
    fewest_by_brute_force,
    fits_by_brute_force,
    read_jobs,
    seconds,
    stamp,
    write_jobs,
)

SEEDS = range(400 if os.environ.get("GPUTALLY_FULL") == "1" else 25)
FEATURES = ["plain", "after", "models", "nodes", "taken", "interruptible"]


def small_case(seed, feature):
    rng = random.Random(f"{feature}{seed}")
    jobs = []
    for index in range(rng.randint(2, 7 if feature in ("plain", "after") else 5)):
        after = [job for job in jobs if feature == "after" and rng.random() < 0.2]
        ready, runtime = MONDAY + HOUR * rng.randint(0, 2), HOUR * rng.randint(1, 3)
        # Leaves room for a chain, so that some number of cards will do.
        start = max([ready, *(job.deadline for job in after)])
        jobs.append(
            Job(
                f"j{index}",
                rng.randint(1, 5 if feature == "nodes" else 4),
                ready,
                runtime,
                start + runtime + HOUR * rng.randint(0, 4),
                interruptible=feature == "interruptible" and rng.random() < 0.6,
                model=rng.choice(["", "H100", "L4"]) if feature == "models" else "",
                after=tuple(job.name for job in after),
            )
        )
    taken = {MONDAY + HOUR * hour: rng.randint(0, 3) for hour in (0, 2, 3, 6)}
    return Case(jobs, 4 if feature == "nodes" else 0, taken if feature == "taken" else {})


def small_pool(case, seed):
    rng = random.Random(seed)
    widest = max(count * each for count, each in map(case.shape, case.jobs))
    models = sorted({job.model for job in case.jobs} - {""}) or [""]
    unit = case.node_size or 1
    least = -(-max([widest, *case.taken.values()]) // unit) * unit
    return {model: least + unit * rng.randint(0, 2 // unit) for model in models}


def planned(gputally, folder, case, sizes=None, *flags):
    flags = [*flags, *(["--node-size", case.node_size] if case.node_size else [])]
    for model, size in (sizes or {}).items():
        flags += ["--gpus", f"{model}={size}" if model else size]
    if case.taken:
        rows = [f"{stamp(time)},{sizes[''] - gpus}\n" for time, gpus in case.taken.items()]
        (folder / "free.csv").write_text("from,gpus\n" + "".join(rows))
        flags += ["--capacity", folder / "free.csv"]
    plan = gputally.json("plan", write_jobs(folder / "jobs.csv", case.jobs), *flags)
    check_plan(case, plan)
    return plan


def with_deadlines(case, deadline_of):
    return replace(case, jobs=[replace(job, deadline=deadline_of(job)) for job in case.jobs])


@pytest.mark.parametrize("feature", FEATURES)
def test_small_cases_agree_with_brute_force(gputally, tmp_path, feature):
    verdicts = set()
    for seed in SEEDS:
        case = small_case(seed, feature)
        sizes = small_pool(case, seed)
        plan = planned(gputally, tmp_path, case, sizes)
        fewest = fewest_by_brute_force(case, plan["min_gpus"])
        assert plan["min_gpus"] == plan["lower_bound"] == fewest, seed
        assert plan["verdict"] == ("fits" if fits_by_brute_force(case, sizes) else "does-not-fit")
        verdicts.add(plan["verdict"])
        if not case.taken:
            assert planned(gputally, tmp_path, case)["gpus"] == fewest, seed
    assert verdicts == {"fits", "does-not-fit"}


def test_no_schedule_finishes_sooner_and_no_single_deadline_could_move_less(gputally, tmp_path):
    for seed in SEEDS:
        case = small_case(seed, "plain")
        sizes = small_pool(case, seed)
        plan = planned(gputally, tmp_path, case, sizes)
        if plan["verdict"] == "fits":
            end = seconds(plan["finish"]) - HOUR
            sooner = with_deadlines(case, lambda job, end=end: min(job.deadline, end))
            assert not fits_by_brute_force(sooner, sizes), seed
            continue
        cards, deadlines = plan["remedies"]
        assert cards["more_gpus"] == plan["min_gpus"] - sizes[""], seed
        moves = deadlines["deadlines"]
        less = int(moves[0]["by_seconds"]) - HOUR if len(moves) == 1 else 12 * HOUR
        for index, job in enumerate(case.jobs):
            jobs = list(case.jobs)
            jobs[index] = replace(job, deadline=job.deadline + less)
            assert not fits_by_brute_force(replace(case, jobs=jobs), sizes), seed


def test_three_interruptible_jobs_take_turns_on_two_cards(gputally, tmp_path):
    jobs = [Job(name, 1, MONDAY, 2 * HOUR, MONDAY + 3 * HOUR, True) for name in "abc"]
    assert planned(gputally, tmp_path, Case(jobs))["min_gpus"] == 2
    whole = [replace(job, interruptible=False) for job in jobs]
    assert planned(gputally, tmp_path, Case(whole))["min_gpus"] == 3


def test_a_conflict_that_hours_do_not_show_is_found_among_many_jobs(gputally, tmp_path):
    # Together they fill two cards for nine hours exactly, and no three of them add up to nine.
    hours = {"a": 4, "b": 4, "c": 4, "d": 2, "e": 2, "f": 2}
    tight = [Job(name, 1, MONDAY, HOUR * n, MONDAY + 9 * HOUR) for name, n in hours.items()]
    easy = [
        Job(f"x{n}", 1, MONDAY + n * HOUR, HOUR, MONDAY + (n + 3) * HOUR) for n in range(20, 320)
    ]
    plan = planned(gputally, tmp_path, Case(tight + easy), {"": 2})
    assert (plan["proof"]["kind"], sorted(plan["proof"]["jobs"])) == ("no-order", list(hours))
    assert plan["lower_bound"] == plan["min_gpus"] == 3
    assert [move["by_seconds"] for move in plan["remedies"][1]["deadlines"]] == [HOUR]


def test_a_search_that_is_cut_short_says_unknown(gputally, tmp_path):
    hours = [4, 4, 4, 2, 2, 2]
    jobs = [Job(f"j{i}", 1, MONDAY, HOUR * n, MONDAY + 9 * HOUR) for i, n in enumerate(hours)]
    plan = planned(gputally, tmp_path, Case(jobs), {"": 2}, "--time-limit", "0")
    assert (plan["verdict"], plan["lower_bound"]) == ("unknown", 2)
    assert len(plan["remedies"]) == 2


@pytest.mark.parametrize(("slack", "fewest"), [("1h", 84), ("4h", 78)])
def test_philly_is_solved_and_the_same_each_time(gputally, shared, slack, fewest):
    path = shared / "cases" / "plan" / f"philly-slack-{slack}.csv"
    plan = gputally.json("plan", path, "--time-limit", "100s")
    check_plan(Case(read_jobs(path)), plan)
    assert (plan["min_gpus"], plan["lower_bound"]) == (fewest, fewest)
    assert plan["gpus_if_started_at_once"] == 88
    assert gputally.json("plan", path, "--time-limit", "100s") == plan

    short = gputally.json("plan", path, "--gpus", fewest - 1)
    check_plan(Case(read_jobs(path)), short)
    assert short["verdict"] == "does-not-fit"


def test_philly_with_a_day_of_slack_needs_a_search_for_its_proof(gputally, shared):
    path = shared / "cases" / "plan" / "philly-slack-24h.csv"
    plan = gputally.json("plan", path, "--time-limit", "100s")
    check_plan(Case(read_jobs(path)), plan)
    assert (plan["min_gpus"], plan["lower_bound"]) == (48, 48)
    assert plan["lower_bound_proof"]["kind"] == "no-order"


@pytest.mark.parametrize("node_size", [0, 8])
def test_ten_thousand_jobs_get_a_valid_plan_in_any_time(gputally, tmp_path, node_size):
    rng = random.Random(node_size)
    jobs = []
    for index in range(10_000):
        ready, runtime = MONDAY + rng.randrange(240 * HOUR), rng.randrange(600, 6 * HOUR)
        deadline = ready + runtime + rng.randrange(12 * HOUR)
        jobs.append(Job(f"j{index}", rng.choice([1, 1, 2, 4, 16]), ready, runtime, deadline))
    plan = planned(gputally, tmp_path, Case(jobs, node_size), None, "--time-limit", "1.5s")
    assert len(plan["schedule"]) == len(jobs)
