"""What only a ledger in PostgreSQL has to get right. The other ledger tests run on it as well."""

import json
import random
import signal
import socket
import subprocess
from urllib.parse import quote

import pytest
from support import calls, scrapes
from support.ledgers import DAY, ROWS, save, sql, tables, window
from support.ledgers import scrapes as cluster
from support.peers import free_port
from support.postgres import PASSWORD, query, relay_to, without_password
from support.scrapes import START

THE_DAY = window(START, START + DAY)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return save(tmp_path_factory.mktemp("day") / "m.om", cluster(START, START + DAY, 600))


def test_libpq_is_loaded_only_for_a_url(gputally, samples, database, tmp_path):
    for ledger, loaded in (tmp_path / "l.db", False), (database, True):
        done = gputally.ok("collect", samples, "--ledger", ledger, env={"LD_DEBUG": "files"})
        assert ("libpq" in done.stderr) == loaded


def test_every_command_gives_what_a_file_does_and_never_the_password(
    gputally, samples, database, tmp_path
):
    table = calls.save_table(tmp_path / "calls.csv", calls.call("a", 200, verified="yes"))
    jobs = tmp_path / "jobs.csv"
    jobs.write_text("name,gpus,ready,runtime,deadline\ntrain,1,08:00,1h,18:00\n")
    priced = [*THE_DAY, "--price", "4"]
    commands = [
        ["collect", samples, table],
        ["ledger", "close", "2026-10", "--price", "4", "--accept", "incomplete", "--dry-run"],
        ["report", *priced],
        ["explain", "research", *priced],
        ["doctor", *priced],
        ["waste", *priced],
        ["capacity", *priced],
        ["outcomes", *priced],
        ["outcomes", *THE_DAY],
        ["plan", jobs, *THE_DAY, "--date", "2026-10-06", "--keep-for", "speech"],
        ["ledger", "prune", "--before", "2026-10-05T02:00:00Z"],
    ]
    for command in commands:
        want, got = (
            gputally.json(*command, "--ledger", one) for one in [tmp_path / "l.db", database]
        )
        assert got == want, command
    gputally.ok(*commands[1][:-1], "--ledger", database)
    with_parameter = f"{without_password(database)}?password={PASSWORD}"
    pages = [[name, *priced] for name in ["report", "waste", "capacity", "outcomes"]]
    for ledger in database, with_parameter:
        for command in [*pages, ["report", "--closed", "2026-10"]]:
            done = gputally.ok(*command, "--ledger", ledger, "--format", "html")
            assert PASSWORD not in done.stdout + done.stderr, command
            assert "127.0.0.1" in done.stdout or command[1] == "--closed", command
    [(account,)] = sql(database, "SELECT account FROM closed_months")
    unpacked = subprocess.run(["zstd", "-dc"], input=account, capture_output=True, check=True)
    assert PASSWORD.encode() not in unpacked.stdout


def test_no_error_shows_the_password(gputally, samples, database):
    gputally.ok("collect", samples, "--ledger", database)
    host = database.split("@")[1]
    wrong_urls = {
        f"postgresql://keeper:x{PASSWORD}@{host}": "password authentication failed",
        f"{database}typo": "does not exist",
        f"postgres://keeper:{PASSWORD}@127.0.0.1:{free_port()}/gpus": "Connection refused",
        f"postgresql://keeper:{PASSWORD}%zz@{host}": "cannot be read",
        f"postgresql://keeper:x@{PASSWORD}@{host}": "cannot be read",
        f"postgresql://127.0.0.1:1/{PASSWORD}@{host}": "cannot be read",
        f"postgresql://127.0.0.1:{PASSWORD}/gpus": "cannot be read",
        f"{database}?sslmod=require": "cannot be read",
        f"jdbc:{database}": "starts with postgresql://",
        f"host=127.0.0.1 password={PASSWORD}": "starts with postgresql://",
    }
    cases = [(["collect", samples, "--ledger", url], words) for url, words in wrong_urls.items()]
    cases += [
        (["report", database], "postgresql://keeper@"),
        (["report", f"--leger={database}"], "not expected"),
        (["report", "--ledger", database, "--cluster", "none"], "has no cluster"),
        (["report", "--ledger", database, "--month", "2020-01"], "never collected"),
        (["report", "--ledger", database, "--closed", "2020-01"], "is not closed"),
        (["ledger", "close", database, database], "month"),
        (["ledger", "backup", database, database], "ledger copy"),
    ]
    for args, words in cases:
        done = gputally(*args)
        assert done.returncode in (1, 2), args
        assert words in done.stderr, args
        assert PASSWORD not in done.stdout + done.stderr, args


def test_the_environment_can_give_the_ledger_and_its_password(
    gputally, samples, database, tmp_path
):
    url = without_password(database)
    passwords = tmp_path / "pgpass"
    passwords.touch(0o600)
    assert "GPUTALLY_LEDGER" in gputally("collect", samples, env={"GPUTALLY_LEDGER": ""}).stderr
    env = {"GPUTALLY_LEDGER": url, "PGPASSFILE": str(passwords)}
    assert "no password supplied" in gputally("collect", samples, env=env).stderr
    gputally.ok("collect", samples, "--ledger", tmp_path / "flag.db", env=env)
    assert (
        gputally.json("collect", samples, env=env | {"PGPASSWORD": PASSWORD})["hours_added"] == 24
    )
    passwords.write_text(f"*:*:*:keeper:{PASSWORD}\n")
    assert gputally.json("collect", samples, env=env)["hours_unchanged"] == 24


@pytest.mark.parametrize("query", ["?connect_timeout=2", pytest.param("", marks=pytest.mark.full)])
def test_a_server_that_never_answers_is_given_up(gputally, query):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://127.0.0.1:{silent.getsockname()[1]}/gpus"
        done = gputally("report", "--ledger", url + query)
    assert done.returncode == 1
    assert url in done.stderr
    assert "timeout expired" in done.stderr


def test_a_schema_of_its_own_and_a_role_that_only_reads(gputally, samples, postgres, database):
    sql(database, "CREATE TABLE invoices (id int)")
    url = f"{database}?options={quote('-csearch_path=gpus')}"
    assert "Create the schema" in gputally("collect", samples, "--ledger", url).stderr
    sql(database, "CREATE SCHEMA gpus")
    gputally.ok("collect", samples, "--ledger", url)
    assert tables(database) == {"invoices": []}

    query(postgres.admin, f"CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}'")
    sql(database, "GRANT USAGE ON SCHEMA gpus TO reader")
    sql(database, "GRANT SELECT ON ALL TABLES IN SCHEMA gpus TO reader")
    reader = url.replace("keeper", "reader")
    assert gputally.json("report", "--ledger", reader, *THE_DAY)["total"]["gpu_hours"] > 71
    done = gputally("collect", samples, "--ledger", reader)
    assert (done.returncode, "permission denied" in done.stderr) == (1, True)


def test_any_bytes_of_any_length_are_kept_and_sorted_as_in_a_file(gputally, database, tmp_path):
    # Noise, so that it cannot be compressed to fit an index.
    long = random.Random(1).randbytes(6000).hex()
    names = ["b", "B", "a", "_", "é", "Z", "a b", "it's ?1 $1", "nul\0", "nul\0x"]
    lines = []
    for name in [*names, long]:
        place = {"cluster": name[:100], "namespace": name, "pod": name}
        card = {"UUID": name, "Hostname": name, **place}
        for metric, labels in [("DCGM_FI_DEV_GPU_UTIL", card), ("kube_pod_labels", place)]:
            pairs = ",".join(f'{key}="{text}"' for key, text in labels.items())
            lines += [f'{metric}{{{pairs},label_a="{name}"}} 1 {START + t}\n' for t in (0, 60, 120)]
    metrics = tmp_path / "m.om"
    metrics.write_text("".join(lines) + "# EOF\n")
    results = [
        {"workload": f"a/{name}", "time": calls.at(1), "outcome": name, "verified": True}
        for name in [*names, long]
    ]
    verdicts = tmp_path / "results.jsonl"
    verdicts.write_text("".join(json.dumps(row) + "\n" for row in results))

    plain = scrapes.save(tmp_path / "plain.om", scrapes.card())
    ledgers = [tmp_path / "l.db", database]
    for ledger in ledgers * 2:
        gputally.ok("collect", metrics, "--outcomes", verdicts, "--ledger", ledger)
        # A file of samples must be UTF-8, but an argument need not be.
        gputally.ok("collect", plain, "--cluster", "raw\udcff", "--ledger", ledger)
    stored = tables(database)
    assert stored == tables(ledgers[0])
    assert {row[2] for row in stored["pods"]} == {*names, long}
    assert ("raw\udcff", 0) in stored["clusters"]
    assert long in {row[1] for row in stored["batch_results"]}
    for command in ["report", *THE_DAY, *ROWS], ["outcomes", *THE_DAY], ["ledger", "check"]:
        want, got = (gputally.json(*command, "--ledger", ledger) for ledger in ledgers)
        # A warning names the ledger.
        got = json.loads(json.dumps(got).replace(without_password(database), str(ledgers[0])))
        assert got | {"bytes": 0} == want | {"bytes": 0}


def test_round_trips_do_not_grow_with_cards_or_traces(gputally, postgres, database, tmp_path):
    def round_trips(count):
        lines = []
        for number in range(count):
            holder = {"UUID": f"GPU-{number}", "Hostname": f"n{number}", "pod": f"p{number}"}
            lines += scrapes.series("DCGM_FI_DEV_GPU_UTIL", 50, [0, 1, 2], namespace="a", **holder)
        metrics = scrapes.save(tmp_path / "m.om", lines)
        rows = [calls.call(f"t{number}", verified="yes") for number in range(count)]
        table = calls.save_table(tmp_path / "calls.csv", *rows)
        sql(database, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        with relay_to(postgres) as relay:
            ledger = ["--ledger", relay.to(database)]
            gputally.ok("collect", metrics, table, *ledger)
            assert gputally.json("report", *ledger, *THE_DAY)["gpus"] == count
            total = gputally.json("outcomes", *ledger, *THE_DAY)["total"]
            assert total["verified_outcomes"] == count
        # `collect` and `outcomes` each open the ledger twice.
        assert relay.connections <= 4
        return relay.round_trips

    few = round_trips(2)
    assert round_trips(500) == few
    # Enough to be cut into several batches.
    assert few < round_trips(5000) < few + 60


def test_what_was_stored_survives_a_crash_of_the_server(gputally, postgres, database, tmp_path):
    """Even one that is set to acknowledge a commit before it has written it."""
    sql(database, f"ALTER DATABASE {database.rsplit('/')[-1]} SET synchronous_commit = off")
    table = calls.save_table(tmp_path / "calls.csv", calls.call("a"))
    command = [gputally.path, "collect", table, "--ledger", database, "--every", "1s"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as collector:
        try:
            assert "1 trace added" in collector.stdout.readline()
            collector.send_signal(signal.SIGSTOP)
            postgres.crash()
            postgres.start()
            assert len(tables(database)["traces"]) == 1

            # The collector's idle connection is dead, and it makes another.
            calls.save_table(tmp_path / "next.csv", calls.call("b")).replace(table)
            collector.send_signal(signal.SIGCONT)
            assert any("1 trace added" in collector.stdout.readline() for _ in range(10))
        finally:
            collector.kill()


def test_writers_at_once_lose_no_span_of_one_trace(gputally, database, tmp_path):
    def start(number):
        row = calls.call("shared", number, span_id=f"{number + 1:016x}")
        table = calls.save_table(tmp_path / f"{number}.csv", row)
        return subprocess.Popen([gputally.path, "collect", table, "--ledger", database])

    assert [writer.wait(120) for writer in [start(number) for number in range(8)]] == [0] * 8
    total = gputally.json("outcomes", "--ledger", database, *THE_DAY)["total"]
    assert total["input_tokens"] == 8000
