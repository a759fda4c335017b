"""However samples arrive, the bill is the one that the saved file gives, or there is an error."""

import gzip
import json
import random
import subprocess
import threading
import urllib.parse
from dataclasses import replace

import pytest
from support import peers
from support.fake_server import Reply, fake_server, json_reply

START = 1_791_158_400
WINDOW = ("--start", "2026-10-05T00:00:00Z", "--end", "2026-10-05T03:00:00Z")
BILL = ("--price", "4", "--by", "cluster,namespace,pod", *WINDOW)
READ, QUERY = "/api/v1/read", "/api/v1/query"
PROTOCOLS = ("remote-read", "json")
LOGIN_PAGE = b"<!DOCTYPE html>\n<title>Sign in</title>\n"


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.delenv("GPUTALLY_BEARER_TOKEN", raising=False)
    monkeypatch.delenv("GPUTALLY_BASIC_AUTH", raising=False)


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Three simulated hours of a card in each of two clusters, scraped at uneven times."""
    chance = random.Random(1)
    times = [START + 30 * step + chance.choice((0, 0, 0, 0.003, 9)) for step in range(361)]
    lines = []
    for cluster in ("east", "west"):
        pod = f'cluster="{cluster}",namespace="team-{cluster}",pod="job.1"'
        card = f'{pod},gpu="0",UUID="GPU-{cluster}",modelName="NVIDIA L4",Hostname="{cluster}-1"'
        busy = [chance.choice((0, 0, 37, 100)) for _ in times]
        power = [chance.uniform(20, 72) for _ in times]
        for series, values in {
            f"DCGM_FI_DEV_GPU_UTIL{{{card}}}": busy,
            f"DCGM_FI_DEV_POWER_USAGE{{{card}}}": power,
            f'kube_pod_status_phase{{{pod},phase="Running"}}': [1] * len(times),
        }.items():
            lines += [f"{series} {v:.3f} {t:.3f}\n" for v, t in zip(values, times, strict=True)]
    path = tmp_path_factory.mktemp("sources") / "history.om"
    path.write_text("".join(lines) + "# EOF\n")
    return path


@pytest.fixture(scope="module")
def prometheus(history):
    with peers.prometheus([history]) as url:
        yield url


@pytest.fixture(scope="module")
def bill(gputally):
    def rows(*args, **options):
        return gputally.json("report", *BILL, *args, **options)["rows"]

    return rows


@pytest.fixture(scope="module")
def expected(bill, history):
    rows = bill(history)
    assert [(row["key"]["cluster"], row["cost"]) for row in rows] == [
        ("east", "12.00"),
        ("west", "12.00"),
    ]
    return rows


@pytest.fixture(scope="module")
def refusal(gputally):
    def message(*args, status=1, **options):
        done = gputally("report", *BILL, *args, **options)
        assert (done.returncode, done.stdout) == (status, ""), done.stderr
        return done.stderr

    return message


def test_gzip_and_standard_input(bill, expected, history, tmp_path):
    packed = tmp_path / "history.om.gz"
    packed.write_bytes(gzip.compress(history.read_bytes()))
    assert bill(packed) == expected
    assert bill("-", stdin=history.read_text()) == expected


def test_saved_replies_of_real_servers(bill, expected, history, prometheus, tmp_path):
    everything = '{cluster=~".+"}'
    query = urllib.parse.urlencode({"query": everything + "[4h]", "time": START + 3 * 3600 + 60})
    (tmp_path / "reply.json").write_text(peers.call(f"{prometheus}{QUERY}?{query}"))
    assert bill(tmp_path / "reply.json") == expected
    with peers.victoria_metrics([history]) as url:
        query = urllib.parse.urlencode({"match[]": everything, "end": START + 4 * 3600})
        assert bill("-", stdin=peers.call(f"{url}/api/v1/export?{query}")) == expected


def test_a_cut_file_is_bad_input(refusal, history, tmp_path):
    cut = tmp_path / "cut.om"
    cut.write_text("".join(history.read_text().splitlines(keepends=True)[:100]))
    assert f"{cut}:100: the file is cut short" in refusal(cut, status=2)


def test_an_endless_line_on_a_pipe_is_refused(gputally):
    script = 'yes | tr -d "\\n" | "$0" report -'
    done = subprocess.run(["sh", "-c", script, gputally.path], capture_output=True, timeout=60)
    assert done.returncode == 2
    assert b"standard input:1: the line is longer than 1 MiB" in done.stderr


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_each_protocol_gives_the_files_bill(bill, expected, prometheus, protocol):
    assert bill("--prometheus", prometheus, "--protocol", protocol) == expected


def test_victoria_metrics_needs_no_flags(bill, expected, refusal, history):
    with peers.victoria_metrics([history]) as url:
        assert bill("--prometheus", url) == expected
        assert "--protocol json" in refusal("--prometheus", url, "--protocol", "remote-read")
        assert "path prefix" in refusal("--prometheus", url + "/wrong")


def test_a_path_prefix(bill, expected, refusal, history):
    with peers.prometheus([history], route_prefix="/metrics/eu") as url:
        for pasted in ("", "/", "/api/v1/query", "/graph?g0.expr=up"):
            assert bill("--prometheus", url + pasted) == expected
        assert "path prefix" in refusal("--prometheus", url.removesuffix("/metrics/eu"))


@pytest.mark.parametrize("selector", ['cluster="east"', '{cluster=~"e.*"}', "cluster!=west"])
def test_a_selector_means_the_same_everywhere(bill, expected, history, prometheus, selector):
    assert bill(history, "--selector", selector) == expected[:1]
    for protocol in PROTOCOLS:
        source = ("--prometheus", prometheus, "--protocol", protocol)
        assert bill(*source, "--selector", selector) == expected[:1]


def test_a_selector_sees_external_labels_and_a_series_own(bill, expected, refusal, history):
    with peers.prometheus([history], external_labels={"cluster": "east", "site": "a"}) as url:
        assert bill("--prometheus", url, "--selector", 'cluster="east",site="a"') == expected[:1]
        refusal("--prometheus", url, "--selector", 'site="b"', status=2)


def test_every_query_carries_the_selector_headers_and_token(bill, expected, prometheus, tmp_path):
    token = tmp_path / "token"
    token.write_bytes(b"\xef\xbb\xbfsecret-token\r\n")
    selector = r'cluster="east",note!="\"} or {"'
    with fake_server(lambda request: request.forward(prometheus)) as fake:
        flags = ("--bearer-token-file", token, "--header", "X-Scope-OrgID: a,b")
        flags += ("--header", "Accept-Encoding: identity")
        source = ("--prometheus", fake.url, "--protocol", "json", "--selector", selector)
        assert bill(*source, *flags) == expected[:1]
    assert len(fake.sent_to(QUERY)) > 1
    for request in fake.requests:
        assert request.headers["Authorization"] == "Bearer secret-token"
        assert request.headers["X-Scope-OrgID"] == "a,b"
        assert request.headers.get_all("Accept-Encoding") == ["identity"]
        assert f",{selector}}}[" in request.form["query"]
        assert request.form["partial_response"] == "false"
        assert request.form["deny_partial_response"] == "1"


def test_a_bearer_token_from_the_environment(bill, expected, refusal, prometheus):
    def guard(request):
        given = request.headers["Authorization"]
        if given == "Bearer secret-token":
            return request.forward(prometheus)
        return Reply(403, f"{given} may not read".encode())

    with fake_server(guard) as fake:
        source = ("--prometheus", fake.url)
        assert bill(*source, env={"GPUTALLY_BEARER_TOKEN": "secret-token"}) == expected
        message = refusal(*source, env={"GPUTALLY_BEARER_TOKEN": "secret-other"})
    assert "HTTP 403" in message and "--bearer-token-file" in message and "secret" not in message


def test_basic_credentials(bill, expected, refusal, history, tmp_path):
    credentials = tmp_path / "credentials"
    credentials.write_text("reader:open-sesame\n")
    with peers.prometheus([history], web_config=peers.ASK_FOR_PASSWORD) as url:
        assert bill("--prometheus", url, "--basic-auth-file", credentials) == expected
        environment = {"GPUTALLY_BASIC_AUTH": "reader:open-sesame"}
        assert bill("--prometheus", url, env=environment) == expected
        assert bill("--prometheus", url.replace("//", "//reader:open-sesame@")) == expected
        message = refusal("--prometheus", url.replace("//", "//reader:wrong-secret@"))
    assert url in message and "HTTP 401" in message and "--basic-auth-file" in message
    assert "wrong-secret" not in message


def make_certificate(folder, name, *options):
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")
    files = ("-keyout", f"{name}.key", "-out", f"{name}.pem")
    command = [peers.require("openssl"), "req", "-x509", *key, *files, "-subj", f"/CN={name}"]
    subprocess.run([*command, *options], cwd=folder, check=True, capture_output=True)


def test_a_private_authority_and_a_client_certificate(bill, expected, refusal, history, tmp_path):
    make_certificate(tmp_path, "ca")
    signed = ("-CA", "ca.pem", "-CAkey", "ca.key")
    make_certificate(tmp_path, "server", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    make_certificate(tmp_path, "client", *signed)
    tls = {
        "cert_file": f"{tmp_path}/server.pem",
        "key_file": f"{tmp_path}/server.key",
        "client_ca_file": f"{tmp_path}/ca.pem",
        "client_auth_type": "RequireAndVerifyClientCert",
    }
    with peers.prometheus([history], web_config=json.dumps({"tls_server_config": tls})) as url:
        trusting = ("--prometheus", url, "--ca-file", tmp_path / "ca.pem", "--retries", "0")
        known = (*trusting, "--cert-file", tmp_path / "client.pem")
        assert bill(*known, "--key-file", tmp_path / "client.key") == expected
        assert "--ca-file" in refusal("--prometheus", url)
        assert "--cert-file" in refusal(*trusting)
        assert "--key-file" in refusal(*known, "--key-file", tmp_path / "server.key", status=2)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("fault", ["429", "dropped"])
def test_a_passing_fault_is_retried(bill, expected, prometheus, protocol, fault):
    spoilt = []

    def answer(request):
        reply = request.forward(prometheus)
        if spoilt or b"DCGM" not in reply.body:
            return reply
        spoilt.append(request)
        return Reply(429) if fault == "429" else replace(reply, cut_at=len(reply.body) // 2)

    with fake_server(answer) as fake:
        assert bill("--prometheus", fake.url, "--protocol", protocol) == expected
    assert spoilt


def with_fields(**fields):
    return lambda reply: json_reply(json.loads(reply.body) | fields)


FAULTS = {
    "429": ("auto", lambda _: Reply(429), "HTTP 429"),
    "login page": ("auto", lambda _: Reply(200, LOGIN_PAGE), "login page"),
    "redirect": ("auto", lambda _: Reply(302, headers={"Location": "/sign-in"}), "/sign-in"),
    "dropped connection": ("auto", lambda reply: replace(reply, cut_at=9), "dropped"),
    "cut stream": ("auto", lambda reply: replace(reply, body=reply.body[:-1]), "cut short"),
    "cut JSON": ("json", lambda reply: replace(reply, body=reply.body[:-3]), "cut short"),
    "empty reply": ("json", lambda _: Reply(), "cut short"),
    "Thanos store down": ("json", with_fields(warnings=["store 2 is down"]), "store 2 is down"),
    "VictoriaMetrics node down": ("json", with_fields(isPartial=True), "partial"),
    "error under 200": ("json", with_fields(status="error", error="no memory"), "no memory"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_lasting_fault_gives_no_bill(refusal, prometheus, fault):
    protocol, spoil, cause = FAULTS[fault]
    with fake_server(lambda request: spoil(request.forward(prometheus))) as fake:
        message = refusal("--prometheus", fake.url, "--protocol", protocol, "--retries", "0")
    assert fake.url in message and cause in message
    assert {request.path for request in fake.requests} <= {READ, QUERY}


def test_a_silent_server_runs_out_of_time(refusal):
    released = threading.Event()
    with fake_server(lambda _: released.wait(60) and Reply()) as fake:
        message = refusal("--prometheus", fake.url, "--timeout", "0.2s")
        released.set()
    assert "--timeout" in message


def test_a_server_that_has_stopped(refusal):
    with fake_server(lambda _: Reply()) as fake:
        pass
    assert "kubectl port-forward" in refusal("--prometheus", fake.url)


WITHOUT_REMOTE_READ = {
    **{str(code): lambda _, code=code: Reply(code) for code in (400, 403, 404, 405, 501)},
    "not streamed": lambda _: Reply(200, b"\0", {"Content-Type": "application/x-protobuf"}),
    "no marked end": lambda reply: replace(reply, body=b"", has_length=False),
}


@pytest.mark.parametrize("lack", WITHOUT_REMOTE_READ)
def test_falls_back_to_json_for_good(bill, expected, prometheus, lack):
    def answer(request):
        reply = request.forward(prometheus)
        return WITHOUT_REMOTE_READ[lack](reply) if request.path == READ else reply

    with fake_server(answer) as fake:
        assert bill("--prometheus", fake.url) == expected
    assert len(fake.sent_to(READ)) == 1


def test_a_proxy_that_allows_only_get(bill, expected, prometheus):
    def answer(request):
        return request.forward(prometheus) if request.method == "GET" else Reply(405)

    with fake_server(answer) as fake:
        assert bill("--prometheus", fake.url) == expected


def test_too_many_samples_halves_the_range(bill, expected, history):
    with peers.prometheus([history], flags=["--query.max-samples=200"]) as url:
        assert bill("--prometheus", url, "--protocol", "json") == expected


def test_halving_has_an_end(refusal):
    words = "cannot select more than -search.maxSamplesPerQuery=1 samples"
    with fake_server(lambda _: json_reply({"status": "error", "error": words}, 422)) as fake:
        message = refusal("--prometheus", fake.url)
    assert words in message and "--selector" in message


def test_a_harmless_remark_is_passed_on(gputally, prometheus):
    remark = with_fields(infos=["PromQL info: a remark"])
    with fake_server(lambda request: remark(request.forward(prometheus))) as fake:
        done = gputally.ok("report", *BILL, "--prometheus", fake.url, "--protocol", "json")
    assert "a remark" in done.stderr


@pytest.mark.parametrize("flag", [("--header", "A: 1\r\nB: 2"), ("--selector", 'a=~"("')])
def test_bad_flags_are_refused_before_anything_is_sent(refusal, flag):
    with fake_server(lambda _: Reply()) as fake:
        refusal("--prometheus", fake.url, *flag, status=2)
    assert fake.requests == []
