"""The answers of `outcomes` where only tokens cost money, and its output."""

import csv
import io
from decimal import Decimal

import pytest
from support.calls import PRICES, at, call, save_table


@pytest.fixture
def inputs(tmp_path):
    def arguments(*calls, config=PRICES):
        (tmp_path / "gputally.yaml").write_text(config)
        table = save_table(tmp_path / "calls.csv", *calls)
        return ["outcomes", table, "--config", tmp_path / "gputally.yaml"]

    return arguments


def tried(trace, outcome, verified, minute=0, **cells):
    return call(trace, minute, outcome=outcome, verified=verified, **cells)


@pytest.mark.parametrize(
    ("calls", "want"),
    [
        pytest.param(
            [call("a"), call("b")],
            {"verified_outcomes": 0, "cost_per_verified_outcome": None, "success_rate": None},
            id="no error is not verified",
        ),
        pytest.param(
            [tried("a", "x", "false"), tried("b", "x", "true", 1), tried("c", "y", "false")],
            {
                "outcomes": 2,
                "success_rate": 0.5,
                "cost_per_verified_outcome": "3.000000",
                "cost_of_retries": "1.000000",
                "cost_of_failures": "1.000000",
            },
            id="retries and failures are paid for",
        ),
        pytest.param(
            [tried("a", "x", "true"), tried("b", "x", "true", 1)],
            {"verified_outcomes": 1, "cost_of_retries": "1.000000"},
            id="an outcome verified twice counts once",
        ),
        pytest.param(
            [tried("a", "x", "true"), tried("b", "y", "")],
            {"pending_outcomes": 1, "cost_pending": "1.000000", "cost_of_failures": "0.000000"},
            id="a late verdict is no failure",
        ),
        pytest.param(
            [tried("a", "x", "true"), tried("b", "y", "true", model="mystery")],
            {"cost": None, "priced_cost": "1.000000", "cost_per_verified_outcome": None},
            id="an unknown model is not free",
        ),
        pytest.param(
            [tried("a", "x", "true"), tried("b", "y", "true", input_tokens="", output_tokens="")],
            {"cost": None, "priced_cost": "1.000000", "cost_per_verified_outcome": None},
            id="a call without counts is not free",
        ),
        pytest.param(
            [tried(name, name, "true") for name in "ab"] + [tried("c", "c", "true", model="small")],
            {"cost_per_verified_outcome": "0.750000", "small_sample": True},
            id="a small sample is marked",
        ),
    ],
)
def test_totals(gputally, inputs, calls, want):
    total = gputally.json(*inputs(*calls))["total"]
    assert {key: total[key] for key in want} == want


def test_an_unknown_model_is_listed_and_can_fail_the_run(gputally, inputs):
    arguments = inputs(call("a"), call("b", model="mystery"))
    assert [row["model"] for row in gputally.json(*arguments)["unpriced"]] == ["mystery"]
    done = gputally(*arguments, "--fail-on", "incomplete")
    assert done.returncode == 3
    assert "≥1.0000" in done.stdout
    assert "Unpriced: mystery" in done.stderr


def test_rows_by_model_team_and_local_day(gputally, inputs):
    arguments = inputs(
        call("a", 60, namespace="shop-1"),
        call("a", 61, namespace="shop-1", model="small"),
        call("b", 600, team="lab"),
        config=PRICES + "teams: {sales: shop-*}",
    )
    report = gputally.json(*arguments, "--timezone", "America/New_York")
    for key, names in {
        "model": ["big + small", "big"],
        "team": ["sales", "lab"],
        "day": ["2026-10-04", "2026-10-05"],
    }.items():
        rows = [(row[key], row["cost"]) for row in report[key + "s"]]
        assert rows == list(zip(names, ["1.250000", "1.000000"], strict=True))


def test_steps_run_in_order_and_show_context_growth(gputally, inputs):
    arguments = inputs(
        call("abc1", 0, step="plan"),
        call("abc1", 1, step="answer", input_tokens=4000),
        call("def2", 0, step="plan"),
        call("def2", 1, step="answer", input_tokens=2000),
    )
    report = gputally.json(*arguments, "--trace", "ABC")
    steps = [(s["step"], s["context_growth_tokens"], s["cost"]) for s in report["steps"]]
    assert steps == [("plan", None, "2.000000"), ("answer", 2000, "6.000000")]
    assert [one["context_growth_tokens"] for one in report["trace"]["calls"]] == [None, 3000]
    assert "+3,000" in gputally.ok(*arguments, "--trace", "abc1").stdout


def test_names_that_hold_ids_do_not_make_a_row_each(gputally, inputs):
    report = gputally.json(*inputs(*(call("a", step=f"step-{n}") for n in range(5100))))
    assert len(report["steps"]) == 5001
    assert sum(Decimal(step["cost"]) for step in report["steps"]) == 5100


def test_both_models_get_credit_for_the_same_task(gputally, inputs):
    calls = [tried(f"big{n}", n, "true") for n in range(5)]
    calls += [tried(f"small{n}", n, str(n == 0), model="small") for n in range(5)]
    arguments = [*inputs(*calls), "--compare", "model"]
    report = gputally.json(*arguments)
    ranked = [(row["model"], row["cost_per_verified_outcome"]) for row in report["comparison"]]
    assert ranked == [("big", "1.000000"), ("small", "1.250000")]
    assert report["total"]["verified_outcomes"] == 5
    first = report["repricing"][0]
    assert (first["repriced_cost"], first["quality"]) == ("1.250000", "untested")
    text = " ".join(gputally.ok(*arguments).stdout.split())
    assert "may be chance" in text
    assert "Untested for quality" in text


@pytest.mark.parametrize(
    ("flags", "cost"),
    [
        ([], 7),
        (["--start", at(60)], 6),
        (["--end", at(60)], 1),
        (["--start", at(60), "--end", at(120)], 2),
        (["--last", "1h"], 4),
        (["--month", "2026-10"], 7),
    ],
)
def test_windows(gputally, inputs, flags, cost):
    calls = [call(f"t{n}", 60 * n + 30, input_tokens=1000 * 2**n) for n in range(3)]
    assert Decimal(gputally.json(*inputs(*calls), *flags)["total"]["cost"]) == cost


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--month", "2020-01"], "no trace or batch result lies between"),
        (["--period", "10m"], "--period"),
        (["--token-weights", "speed=2"], "--token-weights"),
        (["--reprice", "mystery"], "no price is known for mystery"),
        (["--reprice", "llama"], "self-hosted"),
        (["--trace", "zz"], "no trace in the window has the id zz"),
        (["--token-prices", "missing.json"], "missing.json"),
        (["--opencost", "missing.json"], "missing.json"),
    ],
)
def test_bad_flags_name_the_cause(gputally, inputs, flags, message):
    done = gputally(*inputs(call("a")), *flags)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_names_stay_text_in_every_format(gputally, inputs):
    name = "=1+1<script>\x1b[2J"
    arguments = inputs(call("a", workflow=name, step=name + "2", team=name))
    assert "\x1b" not in gputally.ok(*arguments).stdout
    assert "<script>" not in gputally.ok(*arguments, "--format", "html").stdout
    table = gputally.ok(*arguments, "--format", "csv", "--by", "step").stdout
    [row] = csv.DictReader(io.StringIO(table))
    assert row["workflow"].startswith("'=")
    assert row["step"].startswith("'=")


def test_the_demo_s_cheaper_model_loses(gputally):
    report = gputally.json("demo", "--scenario", "agents")
    large, small = (row for row in report["comparison"] if row["workflow"] == "refund-request")
    assert (large["model"], small["model"]) == ("large-model", "small-model")
    assert float(small["cost"]) / small["attempts"] < float(large["cost"]) / large["attempts"]
    worst = float(large["cost_per_verified_outcome_high"])
    assert worst < float(small["cost_per_verified_outcome_low"])
    assert report["simulated"]
    assert report["warnings"] == []


def test_the_saved_demo_adds_up_in_csv_and_draws_waterfalls(gputally, tmp_path):
    hint = gputally.ok("demo", "--scenario", "agents", "--write", tmp_path).stderr
    arguments = hint[hint.index("gputally outcomes") :].split()[1:-2]
    total = gputally.json(*arguments)["total"]["cost"]
    for by in ("workflow", "day", "step"):
        table = gputally.ok(*arguments, "--format", "csv", "--by", by).stdout
        assert sum(Decimal(row["cost"]) for row in csv.DictReader(io.StringIO(table))) == Decimal(
            total
        )
    assert gputally.ok(*arguments, "--format", "html").stdout.count('class="bars waterfall"') == 2
