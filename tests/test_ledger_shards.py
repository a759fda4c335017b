"""`collect --shard` divides a backfill, and the parts make the whole."""

import signal
import subprocess

import pytest
from support import peers
from support.ledgers import DAY, HOUR, ROWS, THIS_HOUR, port_to, save, scrapes, sql, tables, window
from support.postgres import relay_to

DAYS = 9
# From the middle of a day, and far enough back that no hour reaches the present.
FIRST = THIS_HOUR // DAY * DAY - 12 * DAY + 13 * HOUR
LAST = FIRST + DAYS * DAY


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return save(tmp_path_factory.mktemp("shards") / "m.om", scrapes(FIRST, LAST, 900))


@pytest.fixture(scope="module")
def url(samples):
    with peers.prometheus([samples]) as address:
        yield address


def outputs(gputally, ledger):
    """Pods and lines are numbered in the order of their arrival, so the tables' bytes differ."""
    asked = ["--ledger", ledger, *window(FIRST - DAY, LAST + DAY)]
    stored = tables(ledger)
    return {
        "bill": gputally.json("report", *asked, *ROWS),
        "explanation": gputally.json("explain", "*", *asked, "--price", "4"),
        "clusters": gputally.json("ledger", "check", ledger)["clusters"],
        "minutes": stored["minutes"],
        "rows": {name: len(rows) for name, rows in stored.items()},
        "read": [row[1:] for row in stored["source_hours"]],
    }


@pytest.mark.parametrize(
    "hours",
    [[], pytest.param(window(FIRST + HOUR, LAST - DAY), marks=pytest.mark.full)],
    ids=["all", "window"],
)
def test_four_shards_with_one_killed_equal_one_collector(
    gputally, url, postgres, database, tmp_path, hours
):
    collect = ["collect", "--prometheus", url, *hours]
    added = gputally.json(*collect, "--ledger", tmp_path / "one.db")["hours_added"]
    stores = 0

    def passes(data):
        """Kills it in its second day, in the middle of a transaction."""
        nonlocal stores
        stores += b"INSERT INTO minutes" in data
        if stores == 25:
            shards[2].kill()
        return stores < 25

    def start(index, ledger):
        command = [gputally.path, *collect, "--ledger", ledger, "--shard", f"{index}/4"]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL)

    with relay_to(postgres, passes) as relay:
        shards = [start(i, relay.to(database) if i == 2 else database) for i in range(4)]
        assert [shard.wait(120) for shard in shards] == [0, 0, -signal.SIGKILL, 0]
    assert 0 < sql(database, "SELECT count(*) FROM hours")[0][0] < added
    assert start(2, database).wait(120) == 0
    assert outputs(gputally, database) == outputs(gputally, tmp_path / "one.db")


def test_an_hour_has_one_owner_whatever_the_source_window_or_start(gputally, samples, url, store):
    server = ["--prometheus", url]
    for index, source in enumerate([[samples], server, [*server, "--last", "20d"]]):
        ledger = store.new()
        gputally.ok("collect", *source, "--ledger", ledger, "--shard", f"{index}/3")
        stored = {start // 1000 for (start,) in sql(ledger, "SELECT start FROM hours")}
        assert stored == {hour for hour in range(FIRST, LAST, HOUR) if hour // DAY % 3 == index}


def test_late_samples_are_read_though_their_days_owner_starts_last(gputally, store, tmp_path):
    midnight = FIRST + 11 * HOUR
    lines = scrapes(FIRST, midnight + DAY, 300)
    # Until midnight, and without half an hour that arrives later.
    late = range(midnight - 3 * HOUR - 1800, midnight - 3 * HOUR)
    times = [int(line.rsplit(" ", 1)[1]) for line in lines]
    early = [one for one, at in zip(lines, times, strict=True) if at < midnight and at not in late]
    files = [save(tmp_path / "early.om", early), save(tmp_path / "whole.om", lines)]
    ledger, after = store.new(), midnight // DAY % 2
    with port_to(None) as port:
        for file, shards in zip(files, [["0/1"], [f"{after}/2", f"{1 - after}/2"]], strict=True):
            with peers.prometheus([file]) as port.server:
                for one in shards:
                    gputally.ok(
                        "collect", "--prometheus", port.url, "--ledger", ledger, "--shard", one
                    )
    report = ["report", *window(FIRST, midnight + DAY), *ROWS]
    assert gputally.json(*report, "--ledger", ledger) == gputally.json(*report, files[1])


@pytest.mark.parametrize(
    ("args", "words"),
    [
        *[([f"--shard={text}"], "counted from 0") for text in ["4/4", "1", "-1/4", "0/0", "/4"]],
        (["--shard", "$(JOB_COMPLETION_INDEX)/4"], "counted from 0"),
        (["--shard", "0/4", "--every", "5m"], "one collector with --every"),
        (["--shard", "0/4", "--outcomes", "verdicts.csv"], "not traces or verdicts"),
    ],
)
def test_a_doubtful_shard_makes_no_ledger(gputally, samples, tmp_path, args, words):
    done = gputally("collect", samples, "--ledger", tmp_path / "l.db", *args)
    assert done.returncode == 2
    assert words in done.stderr
    assert not list(tmp_path.iterdir())
