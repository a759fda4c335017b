"""`ledger check`, `backup` and `prune`, and files that are refused."""

import random

import pytest
from support import peers
from support.ledgers import (
    DAY,
    HOUR,
    ROWS,
    THIS_HOUR,
    contents,
    save,
    scrapes,
    sql,
    stamp,
    tables,
    window,
)
from support.postgres import is_url

T0 = 1735689600  # 2025-01-01T00:00:00Z
ALL = window(T0, T0 + 2 * DAY)
FIFTH = f"WHERE start = {(T0 + 4 * HOUR) * 1000}"


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return save(tmp_path_factory.mktemp("upkeep") / "m.om", scrapes(T0, T0 + 2 * DAY, 300))


@pytest.fixture(scope="module")
def collected(gputally, samples, module_store):
    ledger = module_store.new()
    gputally.ok("collect", samples, "--ledger", ledger)
    return ledger


@pytest.fixture
def ledger(collected, store):
    return store.new(collected)


@pytest.mark.both_stores
def test_check_passes_a_sound_ledger(gputally, ledger):
    assert "48 hours" in gputally.ok("ledger", "check", "--ledger", ledger).stdout
    result = gputally.json("ledger", "check", ledger)
    assert (result["ok"], result["faults"]) == (True, [])
    if is_url(ledger):
        sizes = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
        assert result["bytes"] == pytest.approx(int(sql(ledger, sizes)[0][0]), rel=0.3)
    else:
        assert result["bytes"] == ledger.stat().st_size


@pytest.mark.parametrize(
    ("damage", "words", "spoils_a_bill"),
    [
        (f"UPDATE hours SET usage = substr(usage, 1, 50) {FIFTH}", "cannot be read", True),
        (f"UPDATE minutes SET signals = '0' {FIFTH}", "the minutes of the hour", False),
        (f"DELETE FROM minutes {FIFTH}", "the minutes of the hour", False),
        (f"DELETE FROM hours {FIFTH}", "is missing", False),
        ("DELETE FROM pods WHERE name = 'asr-0'", "of pods is missing", True),
        ("UPDATE lines SET kind = 99 WHERE id = 1", "makes no sense", True),
        ("UPDATE lines SET (card, node) = (1, 1)", "does not add up", False),
    ],
)
@pytest.mark.both_stores
def test_check_finds_damaged_rows(gputally, ledger, damage, words, spoils_a_bill):
    sql(ledger, damage if is_url(ledger) else damage.replace("UPDATE", "UPDATE OR IGNORE"))
    done = gputally("ledger", "check", ledger)
    assert done.returncode == 1
    assert words in " ".join(done.stdout.split())
    if spoils_a_bill:
        done = gputally("report", "--ledger", ledger, *ALL)
        assert (done.returncode, done.stdout) == (1, "")
        assert "the ledger is damaged" in done.stderr


@pytest.mark.files_only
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


@pytest.mark.files_only
def test_check_finds_a_file_that_was_cut_short(gputally, ledger):
    ledger.write_bytes(ledger.read_bytes()[:-8192])
    done = gputally("ledger", "check", ledger)
    assert done.returncode == 1
    assert "malformed" in done.stdout + done.stderr


@pytest.mark.both_stores
def test_a_backup_is_a_ledger_as_private_as_the_first(gputally, ledger, samples, tmp_path):
    if not is_url(ledger):
        ledger.chmod(0o600)
    others = set(tmp_path.iterdir())
    backup = tmp_path / "it's a backup.db"
    gputally.ok("ledger", "backup", ledger, backup)
    assert set(tmp_path.iterdir()) == {backup, *others}
    assert backup.stat().st_mode & 0o777 == 0o600
    assert tables(backup) == tables(ledger)
    assert gputally.json("collect", samples, "--ledger", backup)["hours_unchanged"] == 48


@pytest.mark.parametrize(("name", "words"), [("ledger.db", "exists"), ("no/b.db", "its folder")])
@pytest.mark.files_only
def test_a_backup_replaces_nothing(gputally, ledger, tmp_path, name, words):
    before = ledger.read_bytes()
    done = gputally("ledger", "backup", "--ledger", ledger, "--output", tmp_path / name)
    assert done.returncode == 2
    assert words in done.stderr
    assert ledger.read_bytes() == before


@pytest.mark.files_only
def test_a_bill_is_not_written_over_its_ledger(gputally, ledger):
    before = ledger.read_bytes()
    done = gputally("report", "--ledger", ledger, *window(T0, T0 + DAY), "--output", ledger)
    assert done.returncode == 2
    assert ledger.read_bytes() == before


@pytest.mark.both_stores
def test_prune_removes_old_hours_and_only_those(gputally, ledger):
    rest = ["report", "--ledger", ledger, *window(T0 + 40 * HOUR, T0 + 2 * DAY), *ROWS]
    bill, before, pods = gputally.json(*rest), contents(ledger), len(tables(ledger)["pods"])
    prune = ["ledger", "prune", ledger, "--before", stamp(T0 + 40 * HOUR)]
    assert gputally.json(*prune, "--dry-run")["hours"] == 40
    assert contents(ledger) == before

    assert gputally.json(*prune)["hours"] == 40
    assert gputally.json(*rest) == bill
    assert gputally.json("ledger", "check", ledger)["clusters"][0]["hours"] == 8
    assert is_url(ledger) or ledger.stat().st_size < len(before)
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
    sound = contents(ledger)
    done = gputally("ledger", "prune", ledger, "--before", before)
    assert done.returncode == 2
    assert words in done.stderr
    assert contents(ledger) == sound


def make_newer(ledger):
    setting = "UPDATE gputally_ledger SET version" if is_url(ledger) else "PRAGMA user_version"
    sql(ledger, f"{setting} = 999")


def make_foreign(ledger):
    if is_url(ledger):
        sql(ledger, "DROP TABLE gputally_ledger")
    else:
        ledger.unlink()
        sql(ledger, "CREATE TABLE hours (note)")


def make_text(ledger):
    ledger.write_text("prices: 4.00\n")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (make_newer, "version 999, newer than"),
        (make_foreign, "not a gputally ledger"),
        pytest.param(make_text, "not a database", marks=pytest.mark.files_only),
    ],
    ids=["newer", "foreign", "text"],
)
@pytest.mark.both_stores
def test_other_files_are_refused_untouched(gputally, ledger, samples, tmp_path, spoil, words):
    spoil(ledger)
    before, files = contents(ledger), list(tmp_path.iterdir())
    for command in [
        ["collect", samples],
        ["report"],
        ["ledger", "check"],
        ["ledger", "backup", tmp_path / "backup.db"],
        ["ledger", "copy", tmp_path / "copy.db"],
        ["ledger", "prune", "--before", stamp(THIS_HOUR)],
    ]:
        done = gputally(*command, "--ledger", ledger)
        assert done.returncode == 2, command
        assert words in done.stderr
        assert contents(ledger) == before
        assert list(tmp_path.iterdir()) == files


@pytest.mark.both_stores
def test_only_collect_makes_a_ledger(gputally, store, tmp_path):
    ledger = store.new()
    for command in ["report"], ["ledger", "check"], ["ledger", "prune", "--before", "2020-01-01"]:
        done = gputally(*command, "--ledger", ledger)
        assert done.returncode == 2
        assert "there is no ledger here" in done.stderr
    assert not (contents(ledger) if is_url(ledger) else list(tmp_path.iterdir()))
