"""A running `serve`: what it takes in, what it outlasts, and how it ends."""

import gzip
import json
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from threading import Event

import pytest
from support import calls, ledgers, peers
from support.fake_server import Reply, fake_server
from support.server import PAGES, eventually, export, serving

SUPPORT = Path(__file__).parent / "support"
JSON = {"Content-Type": "application/json"}
PROTOBUF = {"Content-Type": "application/x-protobuf"}
TOKEN = "0123456789abcdef"


@pytest.fixture
def server(gputally, tmp_path):
    (tmp_path / "config.yaml").write_text(calls.PRICES)
    flags = ("--ledger", tmp_path / "l.db", "--config", tmp_path / "config.yaml")
    with serving(gputally.path, *flags) as running:
        yield running


def totals(server):
    return server.json("/api/v1/outcomes")["total"]


@pytest.mark.both_stores
@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_every_span_acknowledged_to_the_real_sdk_survives_a_kill(gputally, store, compression):
    ledger = store.new()
    python = peers.python_with(SUPPORT / "serve-requirements.txt") / "python"
    tokens = {"GPUTALLY_TOKENS": f"token,role\n{TOKEN},write"}
    with serving(gputally.path, "--ledger", ledger, env=tokens) as server:
        command = [python, SUPPORT / "otel_sender.py", server.url, TOKEN, compression]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, **pipes, text=True, env={"no_proxy": "*"}) as sender:
            acknowledged = [sender.stdout.readline() for _ in range(20)]
            server.process.kill()
            acknowledged += sender.stdout.readlines()
    ids = "".join(acknowledged).split()
    assert len(ids) >= 100
    stored = gputally.json("outcomes", "--ledger", ledger)["total"]["output_tokens"]
    # One more batch may have been stored, and killed before its answer.
    assert stored in (len(ids), len(ids) + 5)
    gputally.ok("outcomes", "--ledger", ledger, "--trace", ids[-1])
    gputally.ok("ledger", "check", ledger)


def test_spans_count_once_and_verdicts_can_be_corrected(server):
    packed = gzip.compress(json.dumps(export(1, 2)).encode())
    answer = server.ask("/v1/traces", "", packed, JSON | {"Content-Encoding": "gzip"})
    assert (answer.status, answer.text) == (200, "{}")
    assert server.post("/v1/traces", export(2, 3)).status == 200
    assert (totals(server)["input_tokens"], totals(server)["verified_outcomes"]) == (3000, 0)

    verdicts = [{"trace_id": f"{n:032x}", "outcome": f"o{n}", "verified": True} for n in (1, 2)]
    assert server.post("/api/v1/verdicts", verdicts).status == 200
    assert float(totals(server)["cost_per_verified_outcome"]) == 1.5
    table = f"trace_id;outcome;verified\n{2:032x};o2;FALSE\n".encode()
    assert server.ask("/api/v1/verdicts", "", table, {"Content-Type": "text/csv"}).status == 200
    assert totals(server)["verified_outcomes"] == 1
    assert server.post("/api/v1/verdicts", verdicts[1]).status == 200
    assert totals(server)["verified_outcomes"] == 2


def test_a_bad_or_huge_upload_is_refused_whole(server):
    whole = json.dumps(export(1, 2)).encode()
    bomb = gzip.compress(whole + b" " * (65 << 20), 1)
    for body, headers, status in [
        (whole[:-20], JSON, 400),
        (b"\x0a\xff\xff\x01cut", PROTOBUF, 400),
        (gzip.compress(whole)[:-9], JSON, 400),
        (whole, JSON | {"Content-Encoding": "br"}, 415),
        (bomb, JSON | {"Content-Encoding": "gzip"}, 413),
        (whole + b" " * (33 << 20), JSON, 413),
    ]:
        answer = server.ask("/v1/traces", "", body, headers)
        assert answer.status == status, answer.body
    assert server.ask("/api/v1/outcomes").status == 400 or totals(server)["input_tokens"] == 0
    for nothing in ({}, {"resourceSpans": []}):
        assert server.post("/v1/traces", nothing).status == 200
    empty = server.ask("/v1/traces", "", b"", PROTOBUF)
    assert (empty.status, empty.body, empty.headers["Content-Type"]) == (
        200,
        b"",
        *PROTOBUF.values(),
    )


def dated(request, start, end):
    span = request["resourceSpans"][0]["scopeSpans"][0]["spans"][0]
    span |= {"startTimeUnixNano": str(start), "endTimeUnixNano": str(end)}
    return request


def test_a_wrong_clock_neither_stalls_an_exporter_nor_stops_reports(server):
    assert server.post("/v1/traces", dated(export(1), 0, 0)).status == 400
    in_microseconds = int(time.time() * 10**6)
    assert (
        server.post("/v1/traces", dated(export(2), in_microseconds, in_microseconds)).status == 200
    )
    assert server.post("/v1/traces", export(3)).status == 200
    assert totals(server)["input_tokens"] == 1000
    assert "exporter's clock" in server.text("/api/v1/outcomes")


def test_what_could_not_be_stored_is_not_acknowledged(server, tmp_path):
    refuse = "CREATE TRIGGER full BEFORE INSERT ON traces BEGIN SELECT raise(ABORT, 'full'); END"
    ledgers.sql(tmp_path / "l.db", refuse)
    answer = server.post("/v1/traces", export(1))
    assert answer.status == 503 and answer.headers["Retry-After"]
    ledgers.sql(tmp_path / "l.db", "DROP TRIGGER full")
    assert server.post("/v1/traces", export(1)).status == 200


def test_a_new_ledger_has_pages_that_say_so(server):
    for page in PAGES:
        assert "No GPU usage has been collected" in server.text(page)
    assert server.metric("config_ok") == [({}, 1)]


def test_the_config_reloads_and_a_bad_one_leaves_the_old(server, tmp_path):
    server.post("/v1/traces", export(1))
    config = tmp_path / "config.yaml"
    config.write_text(calls.PRICES.replace("input: 1000", "input: 3000"))
    eventually(lambda: float(totals(server)["cost"]) == 3)
    for spoil in (lambda: config.write_text("prices: ["), config.unlink):
        faults = server.log.count("stays in force")
        spoil()
        eventually(lambda faults=faults: server.log.count("stays in force") > faults)
        eventually(lambda: server.metric("config_ok") == [({}, 0)])
        assert float(totals(server)["cost"]) == 3
        assert "is faulty" in server.text("/outcomes")
    config.write_text(calls.PRICES)
    eventually(lambda: server.metric("config_ok") == [({}, 1)])
    assert float(totals(server)["cost"]) == 1


@pytest.mark.both_stores
def test_two_servers_on_one_ledger_see_each_others_writes(gputally, store):
    ledger = store.new()
    with ExitStack() as stack:
        servers = [
            stack.enter_context(serving(gputally.path, "--ledger", ledger)) for _ in range(2)
        ]
        with ThreadPoolExecutor(8) as pool:
            posted = pool.map(lambda n: servers[n % 2].post("/v1/traces", export(n)), range(1, 41))
            assert {answer.status for answer in posted} == {200}
        eventually(lambda: totals(servers[0])["input_tokens"] == 40_000)
        servers[1].post("/v1/traces", export(41))
        eventually(lambda: totals(servers[0])["input_tokens"] == 41_000, 10)
        assert all("hunter2" not in server.log + server.text("/outcomes") for server in servers)


def test_it_collects_in_the_background_and_outlasts_an_outage(gputally, tmp_path):
    start = ledgers.THIS_HOUR - 3 * ledgers.HOUR
    metrics = ledgers.save(tmp_path / "m", ledgers.scrapes(start, int(time.time())))
    secret = {"GPUTALLY_BEARER_TOKEN": "sesame-0123456789"}
    with peers.prometheus([metrics]) as url, ledgers.port_to(None) as port:
        source = ("--prometheus", port.url, "--every", "1s", "--retries", "0", "--price", "4")
        with serving(gputally.path, "--ledger", tmp_path / "l.db", *source, env=secret) as server:
            eventually(lambda: "Collecting fails" in server.text("/"))
            assert server.text("/readyz") == "ok\n"
            port.server = url
            eventually(lambda: "Collecting fails" not in server.text("/"))

            window = ledgers.window(start, ledgers.THIS_HOUR)
            direct = gputally.json("report", "--prometheus", url, *window, "--price", "4")
            served = server.json(f"/api/v1/report?start={window[1]}&end={window[3]}")
            assert served["rows"] == direct["rows"]
            assert "speech/asr-0" in server.text("/fleet")
            assert sum(value for _, value in server.metric("cards")) == pytest.approx(3)
            assert all(count > 0 for _, count in server.metric("collections_total"))
            assert "sesame" not in server.log


def test_idle_and_slow_connections_lock_nobody_out(server):
    with ExitStack() as stack:
        for _ in range(600):
            idle = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            idle.sendall(b"GET / HT")
        assert server.text("/healthz") == "ok\n"


def test_health_answers_during_a_slow_report_and_sigterm_waits_for_it(gputally, tmp_path):
    asked, released = [], Event()

    def slow_opencost(request):
        asked.append(request)
        released.wait(60)
        return Reply(200, json.dumps(calls.reply()).encode())

    with (
        fake_server(slow_opencost) as opencost,
        serving(gputally.path, "--ledger", tmp_path / "l.db", "--opencost", opencost.url) as server,
        ThreadPoolExecutor(20) as pool,
    ):
        server.post("/v1/traces", export(1))
        time.sleep(0.5)  # For the server to notice its own write, which it takes for another.
        waiting = [pool.submit(totals, server) for _ in range(20)]
        eventually(lambda: asked)
        assert [server.text(path) for path in ("/healthz", "/readyz")] == ["ok\n"] * 2
        assert server.post("/v1/traces", export(1)).status == 200
        kept_alive = server.connection()
        kept_alive.request("GET", "/healthz")
        kept_alive.getresponse().read()

        server.process.send_signal(signal.SIGTERM)
        assert kept_alive.sock.recv(1) == b""
        with pytest.raises(ConnectionRefusedError):
            server.ask("/healthz")
        assert server.process.poll() is None
        released.set()
        assert [one.result()["input_tokens"] for one in waiting] == [1000] * 20
        assert server.process.wait(10) == 0
        assert len(asked) < 5


def test_the_demo_leaves_nothing_behind(gputally):
    with serving(gputally.path, "--demo") as server:
        assert len(list(server.log_file.parent.iterdir())) == 2
        server.process.terminate()
        assert server.process.wait(10) == 0
        assert list(server.log_file.parent.iterdir()) == [server.log_file]
