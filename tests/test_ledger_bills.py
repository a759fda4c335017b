"""A ledger gives the bill that its source gives, or refuses by name."""

import itertools
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from support import cases, peers, scrapes
from support.ledgers import DAY, HOUR, ROWS, THIS_HOUR, save, sql, window
from support.ledgers import scrapes as cluster
from support.scrapes import START

BASES = [["--basis", basis] for basis in ["memory", "slots", "max"]]
SERVERS = [peers.prometheus, peers.victoria_metrics]
# A backfill looks back from today, so what a server holds is moved to this time.
RECENT = THIS_HOUR - 45 * DAY


def moved(lines, **labels):
    more = "".join(f'{name}="{value}",' for name, value in labels.items())
    for line in lines:
        if not line.startswith("#"):
            sample, time = line.rsplit(" ", 1)
            yield f"{sample.replace('{', '{' + more, 1)} {float(time) - START + RECENT:.3f}"


def assert_same(gputally, ledger, source, *args):
    """The same JSON, or the same refusal of an empty window."""
    stored, direct = (
        gputally(*args, *one, "--format", "json") for one in [["--ledger", ledger], source]
    )
    assert (stored.returncode, stored.stdout) == (direct.returncode, direct.stdout), (source, args)
    assert direct.returncode == 0 or "the window is empty" in direct.stderr
    return direct.returncode == 0


def test_every_worked_case(gputally, shared, store):
    for case in cases.histories(shared):
        ledger = store.new()
        for _ in range(2):
            assert gputally.json("collect", *case.files, "--ledger", ledger)["hours_updated"] == 0
        for basis, (first, last) in itertools.product(BASES, [(0, 1), (1, 2), (-3, 24)]):
            hours = window(START + first * HOUR, START + last * HOUR)
            billed = assert_same(gputally, ledger, case.files, "report", *hours, *basis, *ROWS)
            assert billed or first == 1


@pytest.mark.parametrize("server", SERVERS)
def test_every_worked_case_is_backfilled_from_a_server(gputally, shared, store, tmp_path, server):
    lines = []
    for case in cases.histories(shared):
        for file in case.files:
            lines += moved(file.read_text().splitlines(), case=case.name)
    with server([save(tmp_path / "all.om", lines)]) as url:
        for case in cases.histories(shared):
            ledger = store.new()
            source = ["--prometheus", url, f'--selector=case="{case.name}"']
            gputally.ok("collect", *source, "--ledger", ledger)
            for basis, (first, last) in zip(BASES, [(0, 1), (-1, 2), (-3, 24)], strict=True):
                hours = window(RECENT + first * HOUR, RECENT + last * HOUR)
                assert assert_same(gputally, ledger, source, "report", *hours, *basis, *ROWS)


@pytest.fixture(scope="module")
def demo_ledger(gputally, demo_folder, module_store):
    ledger = module_store.new()
    gputally.ok("collect", demo_folder / "metrics.om.gz", "--ledger", ledger)
    return ledger


@pytest.mark.parametrize("basis", BASES, ids=lambda basis: basis[1])
def test_the_demo_fleet(gputally, demo_folder, demo_ledger, basis):
    """`demo` bills the fleet directly, without the time to parse its file."""
    for first, last, rows in [(0, 168, "team,day"), (37, 38, "pod,gpu"), (100, 150, "workload")]:
        args = [*window(START + first * HOUR, START + last * HOUR), *basis, "--by", rows]
        args += ["--activity", "--config", demo_folder / "gputally.yaml"]
        stored = gputally.json("report", "--ledger", demo_ledger, *args)
        assert stored == gputally.json("demo", *args)
        assert stored["simulated"]


def test_the_demo_fleet_is_explained_alike(gputally, demo_folder, demo_ledger):
    args = [
        "explain",
        "*",
        *window(START, START + 7 * DAY),
        "--config",
        demo_folder / "gputally.yaml",
    ]
    assert assert_same(gputally, demo_ledger, [demo_folder / "metrics.om.gz"], *args)


@pytest.fixture(scope="module", params=[4, pytest.param(168, marks=pytest.mark.full)])
def demo_hours(request, demo_folder, tmp_path_factory):
    """The first hours of the demo fleet, moved to RECENT."""
    cut = f'gzip -dc "$0" | awk "\\$NF < {START + request.param * HOUR}"'
    command = ["sh", "-c", cut, demo_folder / "metrics.om.gz"]
    path = tmp_path_factory.mktemp("demo") / "cut.om"
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as samples:
        return request.param, save(path, moved(samples.stdout))


@pytest.mark.parametrize("server", SERVERS)
def test_the_demo_fleet_through_a_server(gputally, demo_hours, store, server):
    count, file = demo_hours
    ledger = store.new()
    with server([file]) as url:
        source = ["--prometheus", url]
        gputally.ok("collect", *source, "--ledger", ledger)
        for basis, (first, last) in itertools.product(BASES, [(0, count), (1, 3)]):
            hours = window(RECENT + first * HOUR, RECENT + last * HOUR)
            assert assert_same(gputally, ledger, source, "report", *hours, *basis, *ROWS)


@pytest.mark.parametrize(
    ("month", "zone", "first_day", "hours"),
    [
        ("2026-10", "Europe/Berlin", -5, 745),
        ("2026-11", "America/New_York", 26, 721),
        ("2027-03", "Europe/Berlin", 146, 743),
    ],
)
def test_a_month_across_a_change_of_clocks(
    gputally, store, tmp_path, month, zone, first_day, hours
):
    ledger = store.new()
    minutes = range(first_day * 1440, (first_day + 33) * 1440, 5)
    file = scrapes.save(tmp_path / "m.om", scrapes.card(minutes=minutes, namespace="a", pod="p"))
    gputally.ok("collect", file, "--ledger", ledger)
    args = ["report", "--month", month, "--timezone", zone, "--by", "day", "--price", "1"]
    assert assert_same(gputally, ledger, [file], *args)
    bill = gputally.json(*args, "--ledger", ledger)
    assert bill["total"]["gpu_hours"] == hours
    assert {row["gpu_hours"] for row in bill["rows"]} == {24, 24 + (1 if hours % 24 == 1 else -1)}


@pytest.fixture(scope="module")
def a_day(gputally, module_store, tmp_path_factory):
    folder, ledger = tmp_path_factory.mktemp("day"), module_store.new()
    file = save(folder / "day.om", cluster(START, START + DAY, 300))
    gputally.ok("collect", file, "--ledger", ledger)
    file.unlink()
    return ledger


THE_DAY = window(START, START + DAY)


@pytest.mark.parametrize(
    ("args", "config", "words"),
    [
        (window(START + 600, START + DAY), "", ["the start of the window", "T00:10:00Z"]),
        (window(START, START + HOUR + 1), "", ["the end of the window", "T01:00:01Z"]),
        (["--month", "2026-10"], "timezone: Asia/Kolkata", ["the start of", "30T18:30:00Z"]),
        ([*THE_DAY, "--by", "day"], "timezone: Asia/Kolkata", ["midnight in Asia/Kolkata"]),
        (THE_DAY, "prices: [{per_gpu_hour: 1, from: 2026-10-05T10:30:00Z}]", ["price", "T10:30"]),
        (THE_DAY, "teams: [{name: a, until: 2026-10-05T10:30:00Z}]", ["rule", "T10:30"]),
    ],
    ids=["start", "end", "month", "days", "price", "team"],
)
def test_a_boundary_inside_an_hour_is_refused_by_name(
    gputally, a_day, tmp_path, args, config, words
):
    (tmp_path / "c.yaml").write_text(config or "currency: USD")
    done = gputally("report", "--ledger", a_day, *args, "--config", tmp_path / "c.yaml")
    assert (done.returncode, done.stdout) == (2, "")
    for word in [*words, "falls inside an hour"]:
        assert word in done.stderr


def test_a_boundary_outside_the_window_does_not_matter(gputally, a_day, tmp_path):
    (tmp_path / "c.yaml").write_text("prices: [{per_gpu_hour: 1, from: 2026-10-04T10:30:00Z}]")
    bill = gputally.json("report", "--ledger", a_day, *THE_DAY, "--config", tmp_path / "c.yaml")
    assert bill["total"]["cost"] == "72.00"


@pytest.mark.parametrize(
    ("config", "team", "cost"),
    [
        ("prices: 1\nteams: {lab: research}", "lab", "24.00"),
        ("prices: 2\nteams: [{name_from: {pod_label: team}}]", "research-team", "48.00"),
        (
            "prices: [{per_gpu_hour: 0}, {per_gpu_hour: 3, node_labels: {pool: whole},"
            " from: 2026-10-05T10:00:00Z}]\nteams: [{name_from: {namespace_label: stage}}]",
            "prod",
            "42.00",
        ),
    ],
)
@pytest.mark.both_stores
def test_prices_and_teams_change_without_the_source(gputally, a_day, tmp_path, config, team, cost):
    (tmp_path / "c.yaml").write_text(config)
    bill = gputally.json("report", "--ledger", a_day, *THE_DAY, "--config", tmp_path / "c.yaml")
    assert {row["key"].get("team"): row["cost"] for row in bill["rows"]}[team] == cost


@pytest.mark.both_stores
def test_doctor_and_the_page_read_a_ledger(gputally, a_day):
    findings = gputally.json("doctor", "--ledger", a_day, *THE_DAY, "--price", "1")["findings"]
    assert any("3 cards on 3 nodes" in finding["found"] for finding in findings)
    assert "research" in gputally.ok("report", "--ledger", a_day, *THE_DAY, "--format=html").stdout


def holds(got, want):
    """Whether `got` has all that `want` has: a bill may gain fields."""
    if isinstance(want, dict):
        return all(name in got and holds(got[name], value) for name, value in want.items())
    if isinstance(want, list):
        return len(got) == len(want) and all(map(holds, got, want))
    return got == want


ANY_MONTH = ["--price", "4", "--accept", "unfinished,incomplete"]


def assert_whole(gputally, ledger, version, bills):
    checked = gputally.json("ledger", "check", ledger)
    assert (checked["ok"], checked["version"]) == (True, version)
    assert sql(ledger, "PRAGMA user_version") == [(version,)]
    for want in bills:
        got = gputally.json(*want.get("command", ["report"]), "--ledger", ledger, *want["args"])
        assert holds(got, want["bill"]), (version, want["args"])


@pytest.mark.files_only
def test_a_kept_ledger_of_every_version_still_gives_its_bills(gputally, a_day, tmp_path):
    kept = Path(__file__).parent / "ledgers"
    current = gputally.json("ledger", "check", a_day)["version"]
    for version in range(1, current + 1):
        ledger = Path(shutil.copy(kept / f"v{version}.db", tmp_path))
        bills = json.loads((kept / f"v{version}.json").read_text())
        assert len(bills) >= len(BASES)
        assert_whole(gputally, ledger, version, bills)
        assert ledger.read_bytes() == (kept / ledger.name).read_bytes()

        gputally.ok("ledger", "close", "2026-11", ledger, *ANY_MONTH)
        assert_whole(gputally, ledger, current, bills)
        schema = "SELECT name, sql FROM sqlite_master ORDER BY name"
        assert sql(ledger, schema) == sql(a_day, schema)
        assert ("queued-0",) in sql(ledger, "SELECT name FROM pods")


def test_an_old_ledger_is_read_where_it_cannot_be_written(gputally):
    kept = Path(__file__).parent / "ledgers"
    with tempfile.TemporaryDirectory() as folder:
        # Root may write anything, so it runs a copy of the program as somebody else.
        program = shutil.copy(gputally.path, folder)
        user = {"user": "nobody"} if os.getuid() == 0 else {}
        ledger = Path(folder) / "backup.db"
        gputally.ok("ledger", "backup", shutil.copy(kept / "v1.db", folder), ledger)
        ledger.chmod(0o444)
        Path(folder).chmod(0o555)

        def run(*args):
            command = [program, *args, "--ledger", ledger, "--format", "json"]
            return subprocess.run(command, capture_output=True, text=True, check=False, **user)

        want = json.loads((kept / "v1.json").read_text())[0]
        assert holds(json.loads(run("report", *want["args"]).stdout), want["bill"])
        assert json.loads(run("ledger", "check").stdout)["version"] == 1
        assert "is not closed" in run("report", "--closed", "2026-10").stderr
        assert "may be written" in run("ledger", "close", "2026-10", *ANY_MONTH).stderr
