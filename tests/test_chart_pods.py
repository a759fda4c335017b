"""The built program, started with the arguments, environment and files that the chart renders."""

import ssl
import subprocess

import pytest
from support import peers
from support.chart import Container, contents, on_loopback, only, render, secret
from support.ledgers import DAY, HOUR, ROWS, THIS_HOUR, save, scrapes, stamp, window
from support.server import eventually, export

START, END = THIS_HOUR - 2 * DAY, THIS_HOUR - HOUR
REPORT = f"/api/v1/report?start={stamp(START)}&end={stamp(END)}"


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return save(tmp_path_factory.mktemp("samples") / "metrics.om", scrapes(START, END, step=240))


@pytest.fixture(scope="module")
def source(samples):
    """The values under `prometheus` for a server that asks for a password, and their Secret."""
    with peers.prometheus([samples], web_config=peers.ASK_FOR_PASSWORD) as url:
        values = {"url": url, "last": "3d", "secret": {"name": "login", "basicAuthKey": "both"}}
        yield values, secret("login", {"both": "reader:open-sesame"})


def certificate(folder):
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=localhost"
    files = ["-keyout", folder / "tls.key", "-out", folder / "tls.crt"]
    subprocess.run([peers.require("openssl"), *request.split(), *files], check=True)
    made = secret("certificate", {file.name: file.read_text() for file in folder.glob("tls.*")})
    return made, ssl.create_default_context(cafile=folder / "tls.crt")


def total(server, token=""):
    answer = server.ask(REPORT, token)
    return server.json(REPORT, token)["total"] if answer.status == 200 else {}


def test_the_server_collects_to_its_volume_behind_tls_and_tokens(
    gputally, samples, source, tmp_path
):
    prometheus, login = source
    tls, trust = certificate(tmp_path)
    objects = render(
        server=on_loopback(),
        prometheus={**prometheus, "cluster": "prod", "headers": ["X-Scope-OrgID: gpus"]},
        config="teams: {search: search}\n",
        prices=[4],
        timezone="Europe/Berlin",
        tls={"existingSecret": "certificate"},
        auth={"teams": ["search"], "trustedProxies": ["192.0.2.0/24"]},
    )
    tokens = contents(only(objects, "Secret"))
    pod = Container.of(only(objects, "Deployment"), [*objects, login, tls], tmp_path / "pod")
    want = gputally.json("report", samples, *window(START, END), "--price", "4")["total"]["cost"]

    with pod.serving(trust) as server:
        eventually(lambda: total(server, tokens["admin"]).get("cost") == want)
        assert 0 < float(total(server, tokens["team-search"])["cost"]) < float(want)
        assert server.ask(REPORT).status == 401
        assert server.ask(REPORT, tokens["write"]).status == 403
        assert server.post("/v1/traces", export(1), tokens["write"]).status == 200
        assert server.post("/v1/traces", export(1), tokens["metrics"]).status == 403
    assert (pod.root / "data/gpus.db").exists()


def test_the_backfills_pods_fill_the_database_that_a_server_shows(
    gputally, samples, source, database, tmp_path
):
    prometheus, login = source
    values = {"postgresql": {"existingSecret": "database"}, "prices": [4]}
    secrets = [login, secret("database", {"url": database})]
    backfill = {"enabled": True, "start": stamp(START), "shards": 3}
    job = only(render(**values, prometheus=prometheus, backfill=backfill), "Job")
    for index in map(str, range(job["spec"]["completions"])):
        pod = Container.of(job, secrets, tmp_path / index, JOB_COMPLETION_INDEX=index)
        subprocess.run(pod.command(), check=True, timeout=120)

    want = gputally.json("report", samples, *window(START, END), *ROWS)
    got = gputally.json("report", "--ledger", database, *window(START, END), *ROWS)
    assert got["rows"] == want["rows"]

    objects = render(**values, server=on_loopback(), auth={"noAuth": True})
    with Container.of(only(objects, "Deployment"), secrets, tmp_path / "pod").serving() as server:
        assert total(server)["cost"] == want["total"]["cost"]


def test_the_program_has_every_flag_that_the_chart_can_give(gputally):
    keys = ["bearerTokenKey", "basicAuthKey", "caKey", "certKey", "privateKeyKey"]
    objects = render(
        prometheus={
            "url": "http://prometheus:9090",
            "selector": 'env="prod"',
            "secret": dict.fromkeys(["name", *keys], "a"),
        },
        opencostUrl="http://opencost:9003",
        existingConfigMap="mine",
        timezone="UTC",
        postgresql={"existingSecret": "database"},
        backfill={"enabled": True, "start": "2026-01-01", "end": "2026-02-01"},
    )
    for kind in ("Deployment", "Job"):
        command, *args = only(objects, kind)["spec"]["template"]["spec"]["containers"][0]["args"]
        known = gputally.ok(command, "--help").stdout.split()
        assert {arg.partition("=")[0] for arg in args} <= set(known)
