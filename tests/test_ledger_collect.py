"""What `collect` reads, and what it keeps when its source changes."""

import math
import random
import signal
import struct
import subprocess
import time
from contextlib import contextmanager

import pytest
from support import peers, scrapes
from support.fake_server import fake_server
from support.ledgers import (
    DAY,
    HOUR,
    ROWS,
    THIS_HOUR,
    contents,
    port_to,
    save,
    sql,
    stamp,
    tables,
    window,
)
from support.ledgers import scrapes as cluster
from support.scrapes import START

# Far enough back that no test's hours reach the present.
T0 = THIS_HOUR - 2 * DAY


@pytest.fixture
def ledger(store):
    return store.new()


@pytest.fixture
def file_of(tmp_path):
    return lambda lines: save(tmp_path / f"{len(list(tmp_path.glob('*.om')))}.om", lines)


@pytest.fixture
def collect(gputally, ledger):
    return lambda *args: gputally.json("collect", *args, "--ledger", ledger)


@pytest.fixture
def assert_holds(gputally, ledger):
    """That the ledger is sound, and gives the bill of these files."""

    def check(*files, hours=(T0 - DAY, T0 + DAY)):
        args = [*window(*hours), *ROWS]
        stored = gputally.json("report", "--ledger", ledger, *args)
        assert stored == gputally.json("report", *files, *args)
        gputally.ok("ledger", "check", ledger)

    return check


def time_of(line):
    return int(line.rsplit(" ", 1)[1])


@pytest.mark.both_stores
def test_collecting_twice_changes_no_byte(gputally, store, file_of, tmp_path):
    file = file_of(cluster(T0, T0 + 6 * HOUR))
    with peers.prometheus([file]) as url:
        for source in [file], ["--prometheus", url]:
            ledger = store.new()
            assert gputally.json("collect", *source, "--ledger", ledger)["hours_added"] == 6
            before = contents(ledger)
            again = gputally.json("collect", *source, "--ledger", ledger)
            assert (again["hours_added"], again["hours_updated"]) == (0, 0)
            assert contents(ledger) == before
            assert not list(tmp_path.glob("*.db-*"))


@pytest.mark.parametrize("server", [peers.prometheus, peers.victoria_metrics])
def test_a_backfill_finds_every_stretch_and_reads_little_else(
    collect, file_of, assert_holds, server
):
    starts = [T0 - 700 * DAY, T0 - 100 * DAY, T0]
    file = file_of([line for start in starts for line in cluster(start, start + 2 * HOUR)])
    with server([file]) as url, fake_server(lambda request: request.forward(url)) as proxy:
        read = collect("--prometheus", proxy.url, "--protocol", "json")["read"]
        asked = {int(request.form["time"]) // DAY for request in proxy.sent_to("/api/v1/query")}
    assert read == [{"start": stamp(start), "end": stamp(start + 2 * HOUR)} for start in starts]
    assert len(asked) < 60
    assert_holds(file, hours=(T0 - 701 * DAY, T0 + DAY))


def test_it_resumes_and_fills_holes_on_either_side(collect, file_of, assert_holds):
    file = file_of(cluster(T0 - DAY, T0 + DAY, 300))
    with peers.prometheus([file]) as url:
        source = ["--prometheus", url]
        assert collect(*source, *window(T0 - 12 * HOUR + 60, T0 - 60))["hours_added"] == 12
        assert collect(*source, *window(T0 + 3 * HOUR, T0 + 4 * HOUR))["hours_added"] == 1
        assert collect(*source)["hours_added"] == 35
        assert collect(*source)["hours_unchanged"] < 12
    assert_holds(file)


def test_the_present_hour_is_collected_as_far_as_it_goes(gputally, collect, ledger, file_of):
    now = int(time.time())
    with peers.prometheus([file_of(cluster(now - 3 * HOUR, now + HOUR))]) as url:
        collect("--prometheus", url)
    bill = gputally.json("report", "--ledger", ledger, *window(THIS_HOUR - DAY, THIS_HOUR + DAY))
    assert 9 <= bill["total"]["gpu_hours"] <= 9 + 3 * (time.time() - now) / HOUR
    last = gputally.json("report", "--ledger", ledger, "--last", "2h")
    assert last["window"]["complete"]
    assert last["window"]["end"].endswith(":00:00Z")


@pytest.mark.both_stores
def test_late_samples_correct_the_last_hours(collect, file_of, assert_holds):
    lines = cluster(T0, T0 + 8 * HOUR)
    late = range(T0 + 6 * HOUR + 600, T0 + 7 * HOUR + 600)
    early = file_of([line for line in lines if time_of(line) not in late])
    whole = file_of(lines)
    with peers.prometheus([early]) as one, peers.prometheus([whole]) as two, port_to(one) as port:
        collect("--prometheus", port.url)
        assert_holds(early)
        port.server = two
        assert collect("--prometheus", port.url)["hours_updated"] >= 2
    assert_holds(whole)


@pytest.mark.parametrize("seed", range(3))
def test_collecting_as_samples_arrive_ends_in_the_same_bill(collect, file_of, assert_holds, seed):
    """With outages, and with a source that keeps only five hours."""
    dice = random.Random(seed)
    lines = cluster(START, START + 9 * HOUR, 120)
    for lost in ["", "DCGM", "kube"]:
        start = START + dice.randrange(8 * HOUR)
        outage = range(start, start + dice.randrange(HOUR))
        lines = [one for one in lines if not (one.startswith(lost) and time_of(one) in outage)]
    for now in range(START + HOUR, START + 10 * HOUR, 2222):
        collect(file_of([line for line in lines if now - 5 * HOUR <= time_of(line) < now]))
    assert_holds(file_of(lines), hours=(START, START + DAY))


@pytest.mark.parametrize(
    "kept",
    [
        lambda line: time_of(line) >= T0 + 2 * HOUR + 1234,
        lambda line: time_of(line) % 600 == 0,
        lambda line: line.startswith("DCGM"),
        lambda line: line.startswith("kube"),
        lambda line: '"whole"' not in line,
        lambda line: not line.startswith("kube_pod_labels"),
        lambda line: not line.startswith("kube_pod_owner"),
        lambda line: '"batch"' not in line,
    ],
    ids=["start", "downsampled", "kube", "exporter", "node", "labels", "owners", "waiting"],
)
def test_a_source_that_dropped_some_data_erases_nothing(collect, ledger, file_of, kept):
    lines = cluster(T0, T0 + 4 * HOUR)
    collect(file_of(lines))
    before = tables(ledger)
    collect(file_of(filter(kept, lines)), *window(T0, T0 + 4 * HOUR))
    assert tables(ledger) == before


def test_a_server_that_dropped_everything_erases_nothing(gputally, collect, ledger, file_of):
    file = file_of(cluster(T0, T0 + 4 * HOUR))
    with peers.prometheus([file]) as full, peers.prometheus([]) as empty, port_to(full) as port:
        collect("--prometheus", port.url)
        before = contents(ledger)
        port.server = empty
        done = gputally.ok("collect", "--prometheus", port.url, "--ledger", ledger)
    assert "no GPU metrics to collect" in done.stderr
    assert contents(ledger) == before


@pytest.mark.parametrize("order", [1, -1], ids=["forwards", "backwards"])
@pytest.mark.parametrize(
    "in_first",
    [
        lambda line: time_of(line) < T0 + HOUR + 1200,
        lambda line: "research" in line or "whole" in line,
    ],
    ids=["by-time", "by-node"],
)
def test_hours_split_across_two_files(collect, file_of, assert_holds, in_first, order):
    lines = cluster(T0, T0 + 3 * HOUR)
    files = [file_of(filter(in_first, lines)), file_of(one for one in lines if not in_first(one))]
    for file in files[::order]:
        collect(file)
    assert_holds(*files)


@pytest.mark.both_stores
def test_hours_never_collected_show_as_such(gputally, collect, ledger, file_of):
    file = file_of(cluster(T0, T0 + 6 * HOUR))
    collect(file, "--end", stamp(T0 + 2 * HOUR))
    collect(file, "--start", stamp(T0 + 5 * HOUR))
    hole = {"start": stamp(T0 + 2 * HOUR), "end": stamp(T0 + 5 * HOUR)}
    assert gputally.json("ledger", "check", ledger)["clusters"][0]["never_collected"] == [hole]

    report = ["report", "--ledger", ledger]
    assert gputally.json(*report, *window(T0, T0 + 6 * HOUR))["window"]["uncovered"] == [hole]
    done = gputally(*report, *window(T0, T0 + 6 * HOUR), "--fail-on", "incomplete")
    assert done.returncode == 3
    assert done.stdout.startswith("INCOMPLETE")
    assert "3 hours of this window were never collected" in done.stderr
    done = gputally(*report, "--start", hole["start"], "--end", hole["end"])
    assert done.returncode == 2
    assert "never collected" in done.stderr


@pytest.mark.both_stores
def test_clusters_share_a_ledger_and_one_that_lags_is_named(gputally, collect, ledger, file_of):
    collect(file_of(cluster(T0, T0 + 4 * HOUR, cluster="east")))
    collect(file_of(cluster(T0, T0 + 3 * HOUR)), "--cluster", "west")
    report = ["report", "--ledger", ledger, *window(T0, T0 + 4 * HOUR)]
    assert gputally.json(*report)["total"]["gpu_hours"] == 21
    assert gputally.json(*report, "--cluster", "west")["total"]["gpu_hours"] == 9
    assert "1 hour of cluster west was never collected" in gputally.ok(*report).stderr
    done = gputally(*report, "--cluster", "north")
    assert done.returncode == 2
    assert "east" in done.stderr


def test_clusters_take_turns_behind_one_url(collect, file_of, assert_holds):
    def until(hours, name):
        return file_of(cluster(T0 - DAY, T0 + hours * HOUR, 300, cluster=name))

    turns = [until(-12, "east"), until(6, "west"), until(8, "east")]
    with port_to(None) as port:
        for file in turns:
            with peers.prometheus([file]) as port.server:
                collect("--prometheus", port.url)
    assert_holds(*turns[1:])


@pytest.mark.both_stores
def test_simulated_usage_does_not_mix_with_real(gputally, collect, ledger, file_of, demo_folder):
    collect(file_of(cluster(T0, T0 + HOUR)))
    before = tables(ledger)
    done = gputally("collect", demo_folder / "metrics.om.gz", "--ledger", ledger)
    assert done.returncode == 2
    assert "would mix simulated usage with real" in done.stderr
    assert tables(ledger) == before


@pytest.mark.parametrize(
    ("minutes", "args", "words"),
    [
        ([0], [], "this is one moment"),
        ([], [], "no GPU metrics"),
        ([0, 1], ["--prometheus", "http://127.0.0.1:1"], "one source"),
        ([0, 1], ["--every", "soon"], "--every"),
        ([0, 1], ["--every", "5m", "--month", "2026-10"], "no end"),
        ([0], ["--every", "5m"], "this is one moment"),
    ],
)
@pytest.mark.files_only
def test_what_cannot_be_collected_makes_no_ledger(gputally, ledger, file_of, minutes, args, words):
    done = gputally("collect", file_of(scrapes.card(minutes=minutes)), "--ledger", ledger, *args)
    assert done.returncode == 2
    assert words in done.stderr
    assert not ledger.exists()


def varints(data):
    value = shift = 0
    for byte in data:
        value |= (byte & 127) << shift
        shift += 7
        if byte < 128:
            yield value
            value = shift = 0


def fields(message):
    """Of a protobuf message that holds only doubles and bytes."""
    rest = iter(message)
    for tag in varints(rest):
        size = 8 if tag & 7 == 1 else next(varints(rest))
        yield tag >> 3, bytes(next(rest) for _ in range(size))


def stored_minutes(ledger):
    """The only hour's signals, each a list for each record, read as docs/ledger.md describes."""
    [(packed,)] = sql(ledger, "SELECT signals FROM minutes")
    unpack = [peers.require("zstd"), "--decompress", "--stdout"]
    message = subprocess.run(unpack, input=packed, capture_output=True, check=True).stdout
    signals = {}
    for _, entry in fields(message):
        (_, name), (_, step), (_, counts), (_, changes) = fields(entry)
        level, values = 0, []
        for change in varints(changes):
            level += (change >> 1) ^ -(change & 1)
            values.append((level - 1) * struct.unpack("<d", step)[0] if level else math.nan)
        signals[name.decode()] = [[values.pop(0) for _ in range(n)] for n in varints(counts)]
    return signals


def test_minutes_hold_each_holders_activity(collect, ledger, file_of):
    lines = []
    for minute in range(60):
        card = {"UUID": "GPU-0", "Hostname": "n", "namespace": "a", "pod": "pq"[minute >= 20]}
        blank = minute == 7
        lines += scrapes.series("DCGM_FI_DEV_GPU_UTIL", minute, [minute], **card)
        lines += scrapes.series("DCGM_FI_DEV_FB_USED", 100 * minute, [minute], **card)
        lines += scrapes.series(
            "DCGM_FI_DEV_POWER_USAGE", 1e18 if blank else minute, [minute], **card
        )
    collect(file_of(lines), *window(START, START + HOUR))
    signals = stored_minutes(ledger)
    for name, value_in in [
        ("share", lambda minute: 1),
        ("busy", lambda minute: minute / 100),
        ("memory_bytes", lambda minute: 100 * minute * 2**20),
        ("power", lambda minute: math.nan if minute == 7 else minute),
    ]:
        for got, minutes in zip(signals[name], [range(20), range(20, 60)], strict=True):
            assert got == pytest.approx(list(map(value_in, minutes)), nan_ok=True), name


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def stored_hours(gputally, ledger):
    def count():
        gputally_sees_it = gputally("ledger", "check", ledger).returncode == 0
        return sql(ledger, "SELECT count(*) FROM hours")[0][0] if gputally_sees_it else 0

    return count


@contextmanager
def collecting(gputally, ledger, *args):
    command = [gputally.path, "collect", *args, "--ledger", ledger, "--every", "1s"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            yield
            assert process.poll() is None
            process.send_signal(signal.SIGTERM)
            assert process.wait(60) == 0
        finally:
            process.kill()


def test_every_follows_a_server_through_outages(
    gputally, ledger, file_of, stored_hours, assert_holds
):
    first, later = (file_of(cluster(T0, T0 + hours * HOUR, 300)) for hours in [2, 20])
    with (
        peers.prometheus([first]) as one,
        peers.prometheus([later]) as two,
        port_to(None) as port,
        collecting(gputally, ledger, "--prometheus", port.url, "--retries", "0"),
    ):
        for server, hours in [(one, 2), (two, 20)]:
            port.server, port.refused = None, 0
            wait_until(lambda: port.refused > 0)
            port.server = server
            wait_until(lambda hours=hours: stored_hours() == hours)
    assert_holds(later)


def test_every_follows_a_file_and_keeps_to_its_start(gputally, ledger, file_of, stored_hours):
    file = file_of(cluster(T0, T0 + 3 * HOUR, 300))
    with collecting(gputally, ledger, file, "--start", stamp(T0 + HOUR)):
        wait_until(lambda: stored_hours() == 2)
        file_of(cluster(T0, T0 + 5 * HOUR, 300)).replace(file)
        wait_until(lambda: sql(ledger, "SELECT max(start) / 1000 FROM hours") == [(T0 + 4 * HOUR,)])
    assert stored_hours() == 4
