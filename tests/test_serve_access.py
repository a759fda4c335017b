"""Who may read and write what through `serve`."""

import base64
import json
import ssl
import subprocess

import pytest
from support import calls
from support.peers import require
from support.server import PAGES, eventually, export, serving

ALL, SEARCH, BOTH, WRITE = (f"{name}-0123456789abcdef" for name in ("all", "one", "two", "put"))
TOKENS = f"""token,role,team
{ALL},read-all,
{SEARCH},read-team,search
{BOTH},read-team,search
{BOTH},read-team,vision
{WRITE},write,
"""
OTHERS = ["assistant", "research", "vision", "speech", "analytics", "hackathon", "unowned"]
READS = [
    *PAGES,
    *(f"{page}?format=csv" for page in PAGES if page != "/capacity"),
    "/team?by=pod,gpu,label:team&activity",
    "/team?team=search&namespace=*",
    "/workload?namespace=search&workload=Deployment/query-rewriter",
    "/months?closed=2026-09",
    "/months?closed=2026-09&format=csv",
    "/api/v1/report?by=team,pod,node",
    "/api/v1/report?start=2026-10-01",
    "/api/v1/report?start=2026-10-01&format=html",
    "/api/v1/report?month=2026-09&format=focus",
    *(
        f"/api/v1/report?closed=2026-09&by=pod&format={name}"
        for name in ("json", "html", "focus", "table")
    ),
    "/api/v1/explain?subject=*",
    "/api/v1/waste",
    "/api/v1/outcomes?compare=model&reprice=small-model",
    "/allocation?window=7d&includeIdle=true&shareIdle=true",
    "/allocation?window=lastmonth&aggregate=team,label:team",
    "/metrics",
]


@pytest.fixture(scope="module")
def demo(gputally):
    with serving(gputally.path, "--demo", env={"GPUTALLY_TOKENS": TOKENS}) as server:
        yield server


@pytest.mark.parametrize("path", READS)
def test_a_team_sees_no_other_on_any_route(demo, path):
    # The answer for everyone comes first, so that a kept copy would show.
    assert demo.ask(path, ALL).status == 200
    answer = demo.ask(path, SEARCH)
    assert answer.status == (403 if path == "/capacity" else 200), answer.text[-1000:]
    assert [name for name in [*OTHERS, "refund", "pretrain"] if name in answer.text] == []


def test_the_same_routes_do_name_them_to_one_who_reads_all(demo):
    everything = "".join(demo.text(path, ALL) for path in READS)
    assert all(name in everything for name in [*OTHERS, "refund", "pretrain"])


@pytest.mark.parametrize(
    "path",
    [
        "/api/v1/report?team=research",
        "/api/v1/report?team=search,research",
        "/api/v1/report?namespace=research",
        "/api/v1/report?namespace=researc",
        "/api/v1/report?closed=2026-09&namespace=researc",
        "/api/v1/report?spread",
        "/api/v1/explain?subject=researc",
        "/api/v1/outcomes?team=support",
        "/api/v1/capacity",
        "/team?team=research",
        "/fleet?team=research",
        "/months?closed=2026-09&team=research",
        "/workload?namespace=assistant&workload=Deployment/chat",
    ],
)
def test_asking_for_another_team_is_refused_without_a_hint(demo, path):
    answer = demo.ask(path, SEARCH)
    assert answer.status in (400, 403, 404)
    assert [name for name in [*OTHERS, "support"] if name in answer.text] == []


def test_a_teams_figures_are_its_own_part_of_everyones(demo):
    for query in ("by=pod", "closed=2026-09&by=pod"):
        own = demo.json(f"/api/v1/report?{query}", SEARCH)
        filtered = demo.json(f"/api/v1/report?{query}&team=search", ALL)
        assert own["rows"] and (own["rows"], own["total"]) == (filtered["rows"], filtered["total"])
        assert "invoice" not in own
    teams = {row["key"]["team"] for row in demo.json("/api/v1/report?by=team", BOTH)["rows"]}
    assert teams == {"search", "vision"}

    (part,) = [
        row for row in demo.json("/api/v1/outcomes", ALL)["teams"] if row["team"] == "search"
    ]
    assert demo.json("/api/v1/outcomes", SEARCH)["total"]["cost"] == part["cost"]
    pods = [value for labels, value in demo.metric("pod_cards", ALL) if labels["team"] == "search"]
    assert sum(value for _, value in demo.metric("cards", SEARCH)) == pytest.approx(sum(pods))
    assert {finding["owner"] for finding in demo.json("/api/v1/waste", SEARCH)["findings"]} == {
        "search"
    }


def test_each_role_does_only_its_part(demo):
    tokens = ["", "wrong-0123456789abcdef", ALL, SEARCH, WRITE]
    assert [demo.ask("/api/v1/report", token).status for token in tokens] == [
        401,
        401,
        200,
        200,
        403,
    ]
    assert [demo.post("/v1/traces", {}, token).status for token in tokens] == [
        401,
        401,
        403,
        403,
        200,
    ]
    assert [demo.ask(path).status for path in ("/healthz", "/readyz", "/metrics")] == [
        200,
        200,
        401,
    ]
    assert "Basic" in demo.ask("/").headers["WWW-Authenticate"]
    basic = "Basic " + base64.b64encode(f"anyone:{ALL}".encode()).decode()
    assert demo.ask("/", headers={"Authorization": basic}).status == 200
    assert demo.ask("/", headers={"X-Forwarded-User": "someone"}).status == 401
    assert "0123456789abcdef" not in demo.log


@pytest.mark.parametrize(
    "flags, words",
    [
        (["--listen", ":0"], "--no-auth"),
        (["--listen", "[::]:0"], "--no-auth"),
        (["--no-auth", "--trusted-proxy", "::1"], "contradicts"),
        (["--trusted-proxy", "proxy"], "is not an address"),
        (["--tls-cert", "a.pem"], "go together"),
        (["--tokens", "/nowhere"], "/nowhere"),
        (["--tokens", "/dev/null"], "/dev/null"),
        (["--config", "/nowhere"], "/nowhere"),
        (["--token-prices", "/nowhere"], "/nowhere"),
        (["--opencost", "/dev/null"], "/dev/null"),
        (["--prometheus", "localhost"], "URL"),
        (["--every", "5m"], "--prometheus"),
    ],
)
def test_it_does_not_start_unsafe_or_mistyped(gputally, tmp_path, flags, words):
    listen = [] if "--listen" in flags else ["--listen", "127.0.0.1:0"]
    done = gputally("serve", "--ledger", tmp_path / "l.db", *listen, *flags)
    assert done.returncode == 2 and words in done.stderr
    assert not (tmp_path / "l.db").exists()


def test_a_web_page_cannot_borrow_the_trust_in_loopback(gputally, tmp_path):
    with serving(gputally.path, "--ledger", tmp_path / "l.db") as server:
        assert server.ask("/", headers={"Host": "rebound.example"}).status == 403
        assert server.ask("/", headers={"Host": "localhost:1"}).status == 200
        body = json.dumps(export(1)).encode()
        assert server.ask("/v1/traces", "", body, {"Content-Type": "text/plain"}).status == 415


def test_a_proxy_is_believed_only_from_its_address(gputally, tmp_path):
    ledger = ("--ledger", tmp_path / "l.db")
    user = {"X-Forwarded-User": "someone"}
    with serving(gputally.path, *ledger, "--trusted-proxy", "127.0.0.2") as server:
        assert server.ask("/metrics", headers=user).status == 403
    with serving(gputally.path, *ledger, "--trusted-proxy", "127.0.0.0/8") as server:
        assert [server.ask("/metrics", headers=sent).status for sent in ({}, user)] == [403, 200]

    groups = "group,role,team\nfinance,read-all,\nranking,read-team,search\n"
    with serving(
        gputally.path, *ledger, "--trusted-proxy", "127.0.0.1", env={"GPUTALLY_TOKENS": groups}
    ) as server:

        def statuses(names):
            sent = user | {"X-Forwarded-Groups": names}
            return [server.ask(path, headers=sent).status for path in ("/teams", "/capacity")]

        assert statuses("staff, finance") == [200, 200]
        assert statuses("ranking") == [200, 403]
        assert statuses("staff") == [403, 403]


def test_tokens_are_reloaded_and_a_bad_edit_changes_nothing(gputally, tmp_path):
    file = tmp_path / "tokens.csv"
    file.write_text(f"token,role\n{ALL},read-all\n")
    with serving(gputally.path, "--ledger", tmp_path / "l.db", "--tokens", file) as server:
        file.write_text(f"token,role\nread-all,{BOTH}\n")
        eventually(lambda: "stays in force" in server.log)
        assert server.ask("/metrics", ALL).status == 200
        file.write_text(f"token,role\n{BOTH},read-all\n")
        eventually(lambda: server.ask("/metrics", ALL).status == 401)
        assert server.ask("/metrics", BOTH).status == 200
        assert "0123456789abcdef" not in server.log


def test_a_team_named_on_a_span_sees_only_its_own_traces(gputally, tmp_path):
    (tmp_path / "prices.yaml").write_text(calls.PRICES)
    flags = ("--ledger", tmp_path / "l.db", "--config", tmp_path / "prices.yaml")
    with serving(gputally.path, *flags, env={"GPUTALLY_TOKENS": TOKENS}) as server:
        server.post("/v1/traces", export(1, team="search"), WRITE)
        server.post("/v1/traces", export(2, 3, team="vision"), WRITE)
        assert float(server.json("/api/v1/outcomes", ALL)["total"]["cost"]) == 3
        assert float(server.json("/api/v1/outcomes", SEARCH)["total"]["cost"]) == 1
        assert server.ask(f"/api/v1/outcomes?trace={2:032x}", SEARCH).status == 400


def make_certificate(folder):
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "tls.key")
    name = ("-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost", "-out", "tls.pem")
    subprocess.run(
        [require("openssl"), "req", "-x509", *key, *name],
        cwd=folder,
        check=True,
        capture_output=True,
    )
    return ssl.create_default_context(cafile=folder / "tls.pem")


def test_tls_with_a_certificate_that_is_renewed(gputally, tmp_path):
    first = make_certificate(tmp_path)
    files = ("--tls-cert", tmp_path / "tls.pem", "--tls-key", tmp_path / "tls.key")
    with serving(gputally.path, "--ledger", tmp_path / "l.db", *files) as server:
        assert server.url.startswith("https://")
        with pytest.raises(OSError):
            server.ask("/healthz")
        server.tls = first
        assert server.post("/v1/traces", export(*range(1, 500))).status == 200
        assert server.json("/api/v1/outcomes")["total"]["input_tokens"] == 499_000

        server.tls = make_certificate(tmp_path)
        eventually(lambda: "Reloaded" in server.log)
        assert server.text("/healthz") == "ok\n"
    wrong = gputally("serve", "--demo", "--listen", "127.0.0.1:0", *files[:3], tmp_path / "tls.pem")
    assert wrong.returncode == 2 and "the key cannot be read" in wrong.stderr
