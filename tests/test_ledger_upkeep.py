"""`ledger check`, `backup` and `prune`, and files that are refused."""

import random
import shutil

import pytest
from support import peers
from support.ledgers import DAY, HOUR, ROWS, THIS_HOUR, save, scrapes, sql, stamp, tables, window

T0 = 1735689600  # 2025-01-01T00:00:00Z
ALL = window(T0, T0 + 2 * DAY)


@pytest.fixture(scope="module")
def samples(gputally, tmp_path_factory):
    file = save(tmp_path_factory.mktemp("upkeep") / "m.om", scrapes(T0, T0 + 2 * DAY, 300))
    gputally.ok("collect", file, "--ledger", file.with_suffix(".db"))
    return file


@pytest.fixture
def ledger(samples, tmp_path):
    return shutil.copy(samples.with_suffix(".db"), tmp_path / "ledger.db")


def test_check_passes_a_sound_ledger(gputally, ledger):
    assert "48 hours" in gputally.ok("ledger", "check", "--ledger", ledger).stdout
    result = gputally.json("ledger", "check", ledger)
    assert (result["ok"], result["faults"], result["bytes"]) == (True, [], ledger.stat().st_size)


@pytest.mark.parametrize(
    ("damage", "words", "spoils_a_bill"),
    [
        ("UPDATE hours SET usage = substr(usage, 1, 50) WHERE rowid = 5", "cannot be read", True),
        ("UPDATE minutes SET signals = x'00' WHERE rowid = 5", "the minutes of the hour", False),
        ("DELETE FROM minutes WHERE rowid = 5", "the minutes of the hour", False),
        ("DELETE FROM hours WHERE rowid = 5", "is missing", False),
        ("DELETE FROM pods WHERE name = 'asr-0'", "of pods is missing", True),
        ("UPDATE lines SET kind = 99 WHERE id = 1", "makes no sense", True),
        ("UPDATE lines SET (card, node) = (1, 1)", "does not add up", False),
    ],
)
def test_check_finds_damaged_rows(gputally, ledger, damage, words, spoils_a_bill):
    sql(ledger, damage.replace("UPDATE", "UPDATE OR IGNORE"))
    done = gputally("ledger", "check", ledger)
    assert done.returncode == 1
    assert words in " ".join(done.stdout.split())
    if spoils_a_bill:
        done = gputally("report", "--ledger", ledger, *ALL)
        assert (done.returncode, done.stdout) == (1, "")
        assert "the ledger is damaged" in done.stderr


def test_a_changed_byte_is_found_or_changes_no_bill(gputally, ledger):
    sound = ledger.read_bytes()
    report = ["report", "--ledger", ledger, *ALL, *ROWS]
    bill = gputally.json(*report)
    in_use = [place for place, byte in enumerate(sound) if byte]
    found = 0
    for place in random.Random(1).sample(in_use, 60):
        ledger.write_bytes(sound[:place] + bytes([sound[place] ^ 0x14]) + sound[place + 1 :])
        status = gputally("ledger", "check", ledger).returncode
        assert status in (0, 1, 2), place
        found += status != 0
        assert status != 0 or gputally.json(*report) == bill, place
    assert found > 40


def test_check_finds_a_file_that_was_cut_short(gputally, ledger):
    ledger.write_bytes(ledger.read_bytes()[:-8192])
    done = gputally("ledger", "check", ledger)
    assert done.returncode == 1
    assert "malformed" in done.stdout + done.stderr


def test_a_backup_is_a_ledger_as_private_as_the_first(gputally, ledger, samples, tmp_path):
    ledger.chmod(0o600)
    backup = tmp_path / "it's a backup.db"
    gputally.ok("ledger", "backup", ledger, backup)
    assert sorted(tmp_path.iterdir()) == [backup, ledger]
    assert backup.stat().st_mode & 0o777 == 0o600
    assert tables(backup) == tables(ledger)
    assert gputally.json("collect", samples, "--ledger", backup)["hours_unchanged"] == 48


@pytest.mark.parametrize(("name", "words"), [("ledger.db", "exists"), ("no/b.db", "its folder")])
def test_a_backup_replaces_nothing(gputally, ledger, tmp_path, name, words):
    before = ledger.read_bytes()
    done = gputally("ledger", "backup", "--ledger", ledger, "--output", tmp_path / name)
    assert done.returncode == 2
    assert words in done.stderr
    assert ledger.read_bytes() == before


def test_a_bill_is_not_written_over_its_ledger(gputally, ledger):
    before = ledger.read_bytes()
    done = gputally("report", "--ledger", ledger, *window(T0, T0 + DAY), "--output", ledger)
    assert done.returncode == 2
    assert ledger.read_bytes() == before


def test_prune_removes_old_hours_and_only_those(gputally, ledger):
    rest = ["report", "--ledger", ledger, *window(T0 + 40 * HOUR, T0 + 2 * DAY), *ROWS]
    bill, before, pods = gputally.json(*rest), ledger.read_bytes(), len(tables(ledger)["pods"])
    prune = ["ledger", "prune", ledger, "--before", stamp(T0 + 40 * HOUR)]
    assert gputally.json(*prune, "--dry-run")["hours"] == 40
    assert ledger.read_bytes() == before

    assert gputally.json(*prune)["hours"] == 40
    assert gputally.json(*rest) == bill
    assert gputally.json("ledger", "check", ledger)["clusters"][0]["hours"] == 8
    assert ledger.stat().st_size < len(before)
    assert len(tables(ledger)["pods"]) < pods / 2
    warnings = gputally.ok("report", "--ledger", ledger, *ALL).stderr
    assert "were pruned" in warnings
    assert "never collected" not in warnings


def test_a_backfill_does_not_undo_a_prune_but_a_window_does(gputally, ledger, tmp_path):
    start = THIS_HOUR - DAY
    gputally.ok("ledger", "prune", ledger, "--before", stamp(start + 3 * HOUR))
    with peers.prometheus([save(tmp_path / "m.om", scrapes(start, start + 4 * HOUR))]) as url:
        collect = ["collect", "--prometheus", url, "--ledger", ledger]
        assert gputally.json(*collect)["hours_added"] == 1
        assert gputally.json(*collect, "--last", "2d")["hours_added"] == 3


@pytest.mark.parametrize(
    ("before", "words"),
    [(stamp(T0 + 60), "inside an hour"), (stamp(THIS_HOUR + DAY), "future"), ("old", "--before")],
)
def test_prune_refuses_a_doubtful_time(gputally, ledger, before, words):
    sound = ledger.read_bytes()
    done = gputally("ledger", "prune", ledger, "--before", before)
    assert done.returncode == 2
    assert words in done.stderr
    assert ledger.read_bytes() == sound


def make_foreign(path):
    path.unlink()
    sql(path, "CREATE TABLE hours (note)")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: sql(path, "PRAGMA user_version = 999"), "version 999, newer than"),
        (make_foreign, "not a gputally ledger"),
        (lambda path: path.write_text("prices: 4.00\n"), "not a database"),
    ],
    ids=["newer", "foreign", "text"],
)
def test_other_files_are_refused_untouched(gputally, ledger, samples, tmp_path, spoil, words):
    spoil(ledger)
    before = ledger.read_bytes()
    for command in [
        ["collect", samples],
        ["report"],
        ["ledger", "check"],
        ["ledger", "backup", tmp_path / "backup.db"],
        ["ledger", "prune", "--before", stamp(THIS_HOUR)],
    ]:
        done = gputally(*command, "--ledger", ledger)
        assert done.returncode == 2, command
        assert words in done.stderr
        assert ledger.read_bytes() == before
        assert list(tmp_path.iterdir()) == [ledger]


def test_only_collect_makes_a_ledger(gputally, tmp_path):
    for command in ["report"], ["ledger", "check"], ["ledger", "prune", "--before", "2020-01-01"]:
        done = gputally(*command, "--ledger", tmp_path / "typo.db")
        assert done.returncode == 2
        assert "there is no ledger here" in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_url_is_refused_without_showing_its_password(gputally, samples):
    done = gputally("collect", samples, "--ledger", "postgresql://me:hunter2@127.0.0.1/gpus")
    assert done.returncode == 2
    assert "not a URL" in done.stderr
    assert "hunter2" not in done.stderr
