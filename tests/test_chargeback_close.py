"""Closed months: they never change, and what changes is an adjustment in the next."""

import random
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest
from support.ledgers import DAY, HOUR, THIS_HOUR, contents, interrupter, sql, tables
from support.months import CARDS, DEC, NOV, OCT, POOLS, SEP, costs, records, samples, total, written

HEADER = "month,pool,amount\n"
LATE = {"spare": ["late"]}
WITHOUT_SPARE = {pool: CARDS[pool] for pool in ["fast", "slow"]}


@pytest.fixture(scope="module")
def collected(gputally, module_store, tmp_path_factory):
    folder, ledger = tmp_path_factory.mktemp("months"), module_store.new()
    metrics = samples(folder / "m.om", SEP, DEC, WITHOUT_SPARE)
    gputally.ok("collect", metrics, "--ledger", ledger)
    return ledger


class Books:
    def __init__(self, gputally, path, folder):
        self.gputally = gputally
        self.path = path
        self.folder = folder

    def flags(self, config="prices: 1\n", invoice=None):
        flags = ["--ledger", self.path, "--config", written(self.folder / "c.yaml", config + POOLS)]
        if invoice:
            flags += ["--invoice", written(self.folder / "invoice.csv", HEADER + invoice)]
        return flags

    def close(self, month, *more, **terms):
        return self.gputally.json("ledger", "close", month, *self.flags(**terms), *more)

    def fresh(self, month, *more, **terms):
        return self.gputally.json("report", "--month", month, *self.flags(**terms), *more)

    def collect(self, start, end, cards):
        metrics = samples(self.folder / "late.om", start, end, cards)
        self.gputally.ok("collect", metrics, "--ledger", self.path)

    def outputs(self, month, *more):
        closed = ["--closed", month, "--ledger", self.path, *more]
        out = self.folder / "out"
        runs = [["report", "--format", name] for name in ["table", "json", "csv", "html", "focus"]]
        runs += [["explain", "search", "--format", name] for name in ["table", "json", "csv"]]
        runs += [["report", "--by", "pod", "--team", "vision"], ["report", "--statements", out]]
        printed = [self.gputally.ok(*run, *closed).stdout for run in runs]
        return printed, {file.name: file.read_bytes() for file in out.iterdir()}


@pytest.fixture
def books(gputally, collected, store, tmp_path):
    return Books(gputally, store.new(collected), tmp_path)


def adjustments(bill):
    return [row for row in bill["rows"] if row["kind"] == "adjustment"]


@pytest.mark.parametrize("flags", [[], ["--by", "pod,day", "--activity", "--basis", "max"]])
def test_a_closed_month_has_the_rows_of_its_report_and_what_lay_behind_them(books, flags):
    config = "prices: 1.00137  # As agreed.\n"
    fresh = books.fresh("2025-09", *flags, config=config)
    closed = books.close("Sep 2025", *flags, config=config)
    assert {name: closed[name] for name in fresh} == fresh
    assert closed["closed"]["config"] == config + POOLS
    assert closed["closed"]["version"] in books.gputally.ok("--version").stdout
    assert closed["closed"]["accepted"] == []


@pytest.mark.both_stores
def test_nothing_that_happens_after_a_close_changes_a_byte_of_it(gputally, books):
    books.close("2025-10", "--spread", invoice="2025-10,,2500\n")
    before = books.outputs("2025-10")
    books.collect(OCT, OCT + 3 * DAY, LATE)
    changed = "prices: 7\ntimezone: Asia/Tokyo\nteams: {one: '*'}\n"
    assert books.outputs("2025-10", *books.flags(changed)[2:], "--price", "9") == before
    books.close("2025-09")
    books.close("2025-11", config="prices: 3\n")
    gputally.ok("ledger", "prune", books.path, "--before", "2025-12-01")
    assert sql(books.path, "SELECT count(*) FROM pods") == [(0,)]
    assert books.outputs("2025-10") == before
    assert gputally.json("ledger", "check", books.path)["closed_months"][1] == "2025-10"


@pytest.mark.both_stores
def test_closing_twice_or_at_once_stores_one_month(gputally, books):
    close = ["ledger", "close", "2025-09", *books.flags()]
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: gputally.ok(*close).stdout, range(2))
    stored = contents(books.path)
    again = gputally.ok(*close, "--price", "5")
    assert first == second == again.stdout
    assert "already closed" in again.stderr
    assert contents(books.path) == stored


def test_a_ledger_of_the_first_version_closes_a_month(gputally, tmp_path):
    ledger = shutil.copy(Path(__file__).parent / "ledgers" / "v1.db", tmp_path)
    month = sql(ledger, "SELECT strftime('%Y-%m', min(start) / 1000, 'unixepoch') FROM hours")[0][0]
    flags = ["--ledger", ledger, "--price", "4"]
    fresh = gputally.json("report", "--month", month, *flags)
    assert gputally("report", "--closed", month, *flags).returncode == 2
    gputally.ok("ledger", "close", month, *flags, "--accept", "incomplete")
    assert gputally.json("report", "--closed", month, "--ledger", ledger)["rows"] == fresh["rows"]
    gputally.ok("ledger", "check", ledger)


def test_a_dry_run_stores_nothing(gputally, books):
    before = tables(books.path)
    assert books.close("2025-09", "--dry-run")["total"]["cost"] == "2880.00"
    assert tables(books.path) == before
    done = gputally("report", "--closed", "2025-09", "--ledger", books.path)
    assert done.returncode == 2
    assert "2025-09 is not closed" in done.stderr


@pytest.mark.files_only
def test_a_kill_at_any_write_leaves_the_month_open_or_closed(gputally, books, tmp_path):
    preload = interrupter(tmp_path)

    def close(name, env):
        path = shutil.copy(books.path, tmp_path / f"{name}.db")
        flags = ["2025-09", "--ledger", path, "--price", "1", "--no-waste", "--format", "csv"]
        return path, flags, gputally("ledger", "close", *flags, env=preload | env)

    *_, whole = close("whole", {"INTERRUPT_LOG": str(tmp_path / "log")})
    states = set()
    for point in range(len((tmp_path / "log").read_text().splitlines())):
        kill = {"INTERRUPT_AT": str(point), "INTERRUPT_SIGNAL": str(int(signal.SIGKILL))}
        path, flags, killed = close(point, kill)
        assert killed.returncode == -signal.SIGKILL
        checked = gputally.json("ledger", "check", path)
        states.add(tuple(checked["closed_months"]))
        assert gputally.ok("ledger", "close", *flags).stdout == whole.stdout
    assert states == {(), ("2025-09",)}


def test_a_month_with_faults_is_closed_only_if_each_is_accepted(gputally, books):
    month = datetime.fromtimestamp(THIS_HOUR, UTC).strftime("%Y-%m")
    books.collect(THIS_HOUR - 2 * HOUR, THIS_HOUR + HOUR, CARDS)
    close = ["ledger", "close", month, "--ledger", books.path, "--price", "H100=1"]
    faults = {"unfinished": "is unfinished", "incomplete": "fully covered", "unpriced": "unpriced,"}
    for fault, words in faults.items():
        done = gputally(*close, "--accept", ",".join(faults.keys() - {fault}))
        assert done.returncode == 2
        assert words in done.stderr.splitlines()[0]
    assert gputally.json("ledger", "check", books.path)["closed_months"] == []
    closed = gputally.json(*close, "--accept", ",".join(faults))
    assert closed["closed"]["accepted"] == list(faults)
    assert closed["total"]["cost"] is None


def test_a_month_still_to_come_is_unfinished(gputally, books):
    done = gputally("ledger", "close", "2099-01", *books.flags())
    assert done.returncode == 2
    assert "it is unfinished until 2099-02-01" in done.stderr


def test_one_clusters_hours_do_not_hide_anothers_gap(gputally, books):
    metrics = samples(books.folder / "m.om", SEP, SEP + DAY, LATE)
    gputally.ok("collect", metrics, "--ledger", books.path, "--cluster", "edge")
    done = gputally("ledger", "close", "2025-09", *books.flags())
    assert done.returncode == 2
    assert "cluster edge lacks 29d" in done.stderr
    assert books.close("2025-10")["closed"]["accepted"] == []


@pytest.mark.parametrize(
    ("late", "terms", "reason", "amounts"),
    [
        (False, {}, None, {}),
        (
            False,
            {"config": "prices: [{per_gpu_hour: 1}, {per_gpu_hour: 2, from: 2025-10-01}]\n"},
            None,
            {},
        ),
        (True, {}, "late data", {"held late": 24}),
        (
            False,
            {"config": "prices: 1.5\n"},
            "a corrected price",
            {"held search": 720, "held vision": 360, "free": 360},
        ),
        (
            False,
            {"config": "prices: 1\nteams: {search: [search, vision]}\n"},
            "a corrected team rule",
            {"held search": 720, "held vision": -720},
        ),
        (
            False,
            {"invoice": "2025-09,,2800\n2025-10,,2976\n"},
            "a corrected invoice",
            {"reconciliation": -80},
        ),
    ],
)
def test_a_change_is_charged_once_with_its_reason(books, late, terms, reason, amounts):
    books.close("2025-09", "--by", "team")
    if late:
        books.collect(SEP + DAY, SEP + 2 * DAY, LATE)
    october = books.close("2025-10", "--by", "team", "--reason", "ticket 7", **terms)
    rows = adjustments(october)
    assert costs(rows) == amounts
    assert all((r["corrects"], r["reason"]) == ("2025-09", f"{reason}: ticket 7") for r in rows)
    assert total(october["rows"]) == Decimal(october["total"]["cost"])
    config = terms.get("config", "prices: 1\n")
    assert adjustments(books.close("2025-11", "--by", "team", config=config)) == []


@pytest.mark.parametrize("seed", range(6))
def test_closed_months_plus_adjustments_equal_a_fresh_computation(books, seed):
    dice = random.Random(seed)
    months = ["2025-09", "2025-10", "2025-11"]
    flags = [["--spread"], [], ["--effective-price"]][seed % 3] + ["--by", "team"]
    charged = []
    for month in months:
        start = dice.randrange(SEP, NOV, HOUR)
        books.collect(start, start + dice.randint(2, 90) * HOUR, LATE)
        teams = dice.choice(["", "teams: {a: [search, late], b: vision}\n", "teams: {b: s*}\n"])
        terms = {"config": f"prices: {dice.uniform(0.1, 9):.4f}\n{teams}"}
        if seed >= 2:
            terms["invoice"] = "".join(f"{m},,{dice.uniform(-99, 9999):.2f}\n" for m in months)
        closed = books.close(month, *flags, "--statements", books.folder / month, **terms)
        charged += [row | {"for": row.get("corrects", month)} for row in closed["rows"]]
        statements = [records(file.read_text()) for file in (books.folder / month).glob("*.csv")]
        assert sum(map(total, statements)) == Decimal(closed["total"]["cost"])
    for month in months:
        own = [row for row in charged if row["for"] == month]
        assert costs(own) == costs(books.fresh(month, *flags, **terms)["rows"])


def test_what_had_no_price_is_charged_once_it_has_one(books):
    partly = "prices: [{per_gpu_hour: 1, node_labels: {example.com/pool: fast}}]\n"
    september = books.close("2025-09", "--accept", "unpriced", config=partly)
    assert costs(september["rows"]) == {"held vision": 720}
    assert costs(adjustments(books.close("2025-10"))) == {"held search": 1440, "free": 720}


def test_pruned_hours_and_lost_prices_are_no_refund(gputally, books):
    books.close("2025-09")
    only_later = books.flags("prices: [{per_gpu_hour: 1, from: 2025-10-01}]\n")
    done = gputally("ledger", "close", "2025-10", *only_later)
    assert done.returncode == 2
    assert "leave some of 2025-09 unpriced" in done.stderr
    gputally.ok("ledger", "prune", books.path, "--before", "2025-09-20")
    assert adjustments(books.close("2025-10", config="prices: 2\n")) == []


@pytest.mark.parametrize("flags", [["--spread"], ["--effective-price"]])
def test_a_closed_explanation_sums_to_the_direct_charge(gputally, books, flags):
    closed = books.close(
        "2025-09", *flags, config="prices: 1.00137\n", invoice="2025-09,,1000.01\n"
    )
    explain = ["--closed", "2025-09", "--ledger", books.path]
    explanation = gputally.json("explain", "search", *explain)
    row = closed["rows"][0]
    assert total(explanation["stretches"]) == Decimal(row.get("direct_cost", row["cost"]))
    (one,) = gputally.json("explain", "search/search-slow", *explain)["stretches"]
    assert float(one["price"]) * 720 == pytest.approx(float(one["cost"]), abs=0.02)
    assert 'Did you mean "search"?' in gputally("explain", "serch", *explain).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["ledger", "close", "2025-10", "--price", "1", "--timezone", "Asia/Tokyo"],
            "would not meet",
        ),
        (["ledger", "close", "2025-10", "--team", "search"], "every team at once"),
        (["ledger", "close", "2025-10", "--accept", "all"], "unfinished, incomplete and unpriced"),
        (["ledger", "close", "2024-01", "--price", "1"], "no GPU metrics"),
        (["report", "--closed", "2025-09", "--by", "day"], "not closed by day"),
        (["report", "--closed", "2025-09", "--last", "7d"], "a whole window"),
        (["report", "--closed", "2025-09", "--mask"], "in the clear"),
    ],
)
def test_what_would_mislead_is_refused(gputally, books, arguments, message):
    books.close("2025-09", "--no-waste")
    done = gputally(*arguments, "--ledger", books.path)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_a_damaged_month_is_found_and_never_shown(gputally, books):
    books.close("2025-09")
    sql(books.path, "UPDATE closed_months SET account = substr(account, 1, length(account) - 1)")
    for command in [["ledger", "check"], ["report", "--closed", "2025-09"]]:
        done = gputally(*command, "--ledger", books.path)
        assert done.returncode == 1
        assert "the closed month 2025-09 cannot be read" in done.stdout + done.stderr
