"""The Kubernetes client and the admission policy, against a real API server and a faulty one."""

import json
import queue
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.fake_server import Reply, fake_server, json_reply
from support.kubernetes import ADMIN_TOKEN, as_data, control_plane, write_kubeconfig
from support.pods import CASES, PRIVILEGED, container, env, node, pod

POLICY = Path(__file__).parent.parent / "deploy" / "admission-policy.yaml"
PODS = "/api/v1/namespaces/team/pods"
MANY = 510  # More than a page.

pytestmark = pytest.mark.usefixtures("no_other_cluster")


@pytest.fixture(scope="module")
def cluster():
    with control_plane() as started:
        names = ("team", "gpu-operator")
        started.create(
            *({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": n}} for n in names),
            {
                "apiVersion": "node.k8s.io/v1",
                "kind": "RuntimeClass",
                "metadata": {"name": "nvidia"},
                "handler": "nvidia",
            },
            node("gpu-1", 8),
            node("cpu-1"),
            pod("zealous", env("all")),
            pod("on-cpu", PRIVILEGED, nodeName="cpu-1"),
        )
        for number in range(MANY):
            assert started.call("POST", PODS, pod(f"plain-{number}")).status == 201
        yield started


def names(report):
    return [finding["pod"] for finding in report["findings"]]


@contextmanager
def watching(gputally, kubeconfig, *flags):
    """Yields a function that waits for the next line of output."""
    command = [gputally.path, "audit", "--watch", "--kubeconfig", kubeconfig, *flags]
    lines = queue.Queue()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        reader = threading.Thread(target=lambda: [lines.put(line) for line in process.stdout])
        reader.start()
        try:
            yield lambda: lines.get(timeout=60)
        finally:
            process.kill()
            reader.join()


def plugin(folder, status):
    """A kubeconfig user whose plug-in prints `status`, and logs what it was told."""
    script = (
        "import os, sys; print(os.environ['KUBERNETES_EXEC_INFO'], file=open(sys.argv[1], 'a'));"
        "print(os.environ['REPLY'])"
    )
    version = "client.authentication.k8s.io/v1"
    reply = {"apiVersion": version, "kind": "ExecCredential", "status": status}
    return {
        "exec": {
            "apiVersion": version,
            "command": sys.executable,
            "args": ["-c", script, str(folder / "runs")],
            "env": [{"name": "REPLY", "value": json.dumps(reply)}],
            "interactiveMode": "Never",
            "provideClusterInfo": True,
        }
    }


def test_live_pages_give_what_kubectl_saved(gputally, cluster):
    live = gputally.json("audit", env={"KUBECONFIG": str(cluster.kubeconfig)})
    assert names(live) == ["zealous"]
    assert live["pods"] == {"checked": MANY + 1, "finished": 0, "on_nodes_without_gpus": 1}
    saved = cluster.kubectl("get", "pods,nodes", "-A", "-o", "json").stdout
    assert gputally.json("audit", "-", stdin=saved) == {**live, "source": "standard input"}


def test_real_resource_slices_mark_a_node_as_having_gpus(gputally, cluster, shared):
    slices = shared / "data" / "aicr" / "resourceslices.yaml"
    added = json.dumps([node("gpu-node-1"), pod("on-dra", PRIVILEGED, nodeName="gpu-node-1")])
    added = f'{{"apiVersion": "v1", "kind": "List", "items": {added}}}'
    cluster.kubectl("create", "-f", slices, "-f", "-", stdin=added)
    try:
        assert "on-dra" in names(gputally.json("audit", "--kubeconfig", cluster.kubeconfig))
    finally:
        cluster.call("DELETE", f"{PODS}/on-dra?gracePeriodSeconds=0")


def test_every_kind_of_credential(gputally, cluster, tmp_path):
    certificate, key = cluster.certificate("tester")
    (tmp_path / "token").write_text(ADMIN_TOKEN + "\n")
    token = {"token": ADMIN_TOKEN}
    no_data = {"certificate-authority-data": ""}
    pem = {"clientCertificateData": certificate.read_text(), "clientKeyData": key.read_text()}
    cases = [
        ({"tokenFile": "token"}, {}),
        ({"client-certificate": str(certificate), "client-key": str(key)}, {}),
        ({"client-certificate-data": as_data(certificate), "client-key-data": as_data(key)}, {}),
        (plugin(tmp_path, token), {}),
        (plugin(tmp_path, pem), {}),
        (token, {**no_data, "certificate-authority": str(cluster.ca_file)}),
        (token, {**no_data, "insecure-skip-tls-verify": True}),
        (token, {"tls-server-name": "api.test"}),
    ]
    for user, settings in cases:
        config = cluster.kubeconfig_for(tmp_path / "config", user, **settings)
        assert names(gputally.json("audit", "--kubeconfig", config)) == ["zealous"]
    told = json.loads((tmp_path / "runs").read_text().splitlines()[0])["spec"]
    assert (told["interactive"], told["cluster"]["server"]) == (False, cluster.url)


@pytest.mark.parametrize(
    ("user", "settings", "message"),
    [
        ({"token": "wrong-token"}, {}, "cannot list pods: HTTP 401"),
        ({"token": ADMIN_TOKEN, "as": "nobody"}, {}, "kubectl auth can-i list pods -A"),
        ({"token": ADMIN_TOKEN}, {"certificate-authority-data": ""}, "certificate is not trusted"),
        ({"token": ADMIN_TOKEN}, {"tls-server-name": "other.test"}, "certificate is not trusted"),
    ],
)
def test_refusals(gputally, cluster, tmp_path, user, settings, message):
    config = cluster.kubeconfig_for(tmp_path / "config", user, **settings)
    done = gputally("audit", "--kubeconfig", config)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr
    assert user["token"] not in done.stderr


def test_listing_pods_is_right_enough(gputally, cluster, tmp_path):
    cluster.kubectl("create", "serviceaccount", "auditor")
    cluster.kubectl("create", "clusterrole", "a", "--verb=list", "--resource=pods")
    cluster.kubectl(
        "create", "clusterrolebinding", "a", "--clusterrole=a", "--serviceaccount=default:auditor"
    )
    token = cluster.kubectl("create", "token", "auditor").stdout.strip()
    config = cluster.kubeconfig_for(tmp_path / "config", {"token": token})
    report = gputally.json("audit", "--kubeconfig", config)
    assert names(report) == ["on-cpu", "zealous"]
    assert "cannot list nodes" in " ".join(report["cannot_see"])
    done = gputally("audit", "--kubeconfig", config, "--watch")
    assert done.returncode == 1
    assert "Grant the right to watch pods" in done.stderr


def test_a_watch_shows_pods_come_and_go(gputally, cluster):
    with watching(gputally, cluster.kubeconfig) as line:
        assert line().startswith("1 pod can see")
        cluster.call("POST", PODS, pod("newcomer", PRIVILEGED))
        while line() != "can see  team/newcomer on gpu-1\n":
            pass
        cluster.call("DELETE", f"{PODS}/newcomer?gracePeriodSeconds=0")
        while line() != "gone     team/newcomer on gpu-1 (privileged)\n":
            pass
    flags = ["--kubeconfig", cluster.kubeconfig, "--watch", "--fail-on", "can-see"]
    assert gputally("audit", *flags).returncode == 3


WORDS = {
    "variable": "NVIDIA_VISIBLE_DEVICES gives",
    "privileged": "A privileged container",
    "device": "A mounted device",
    "runtime": "runtimeClassName and no GPU request",
}


def warned_of(answer):
    assert answer.status in (200, 201), answer.body
    ours = [warning for warning in answer.warnings if "gputally-gpu-access" in warning]
    return [next((c for c, words in WORDS.items() if words in one), one) for one in ours]


@pytest.fixture(scope="module")
def policy(cluster):
    cluster.kubectl("apply", "-f", POLICY)
    deadline = time.monotonic() + 60
    while not warned_of(cluster.call("POST", f"{PODS}?dryRun=All", pod("p", PRIVILEGED))):
        assert time.monotonic() < deadline, "the policy did not come into force"
        time.sleep(0.1)
    return cluster


@pytest.mark.parametrize("name", CASES)
def test_the_policy_warns_of_what_the_audit_finds(policy, name):
    subject, causes = CASES[name]
    path = f"/api/v1/namespaces/{subject['metadata']['namespace']}/pods?dryRun=All"
    assert warned_of(policy.call("POST", path, subject)) == causes


def test_the_policy_warns_of_workloads_and_debug_containers(policy):
    spec = pod("p", env("all"), restartPolicy="Never")["spec"]
    labels = {"app": "a"}
    template = {"metadata": {"labels": labels}, "spec": {**spec, "restartPolicy": "Always"}}
    workloads = {
        ("apps", "Deployment"): {"selector": {"matchLabels": labels}, "template": template},
        ("batch", "Job"): {"template": {"spec": spec}},
        ("batch", "CronJob"): {
            "schedule": "@daily",
            "jobTemplate": {"spec": {"template": {"spec": spec}}},
        },
    }
    for (group, kind), body in workloads.items():
        path = f"/apis/{group}/v1/namespaces/team/{kind.lower()}s?dryRun=All"
        answer = policy.call("POST", path, {"metadata": {"name": "w"}, "spec": body})
        assert warned_of(answer) == ["variable"], kind
    debug = {"spec": {"ephemeralContainers": [container("debug", **PRIVILEGED)]}}
    answer = policy.call("PATCH", f"{PODS}/plain-0/ephemeralcontainers?dryRun=All", debug)
    assert warned_of(answer) == ["privileged"]


def page(*pods, version="1", more=""):
    metadata = {"resourceVersion": version, "continue": more}
    return json_reply({"kind": "PodList", "metadata": metadata, "items": pods})


def exposed(name, version="1"):
    return pod(name, env("all"), metadata={"resourceVersion": version})


def events(*pairs):
    lines = [json.dumps({"type": kind, "object": body}) + "\n" for kind, body in pairs]
    return Reply(body="".join(lines).encode())


@contextmanager
def scripted(tmp_path, replies, user=None):
    """A server that gives `replies` in turn for pods, then empty ones, and has no nodes."""
    script = iter(replies)

    def answer(request):
        if request.path != "/prefix/api/v1/pods":
            return json_reply({"kind": "Status"}, 403)
        reply = next(script, Reply())
        return reply() if callable(reply) else reply

    with fake_server(answer) as server:
        address = {"server": f"{server.url}/prefix/"}
        config = write_kubeconfig(tmp_path / "config", address, user or {})
        yield config, lambda: server.sent_to("/prefix/api/v1/pods")


def test_a_list_starts_again_when_its_place_is_forgotten(gputally, tmp_path):
    cut = page(exposed("b"))
    cut.cut_at = 20
    replies = [page(exposed("old"), more="x"), Reply(410), page(exposed("a"), more="y/="), cut]
    with scripted(tmp_path, [*replies, page(exposed("b"))]) as (config, sent):
        assert names(gputally.json("audit", "--kubeconfig", config)) == ["a", "b"]
        assert [one.form.get("continue") for one in sent()] == [None, "x", None, "y/=", "y/="]


@pytest.mark.parametrize(
    ("replies", "message"),
    [
        ([Reply(body=b"<html>Sign in</html>")], "this is not JSON"),
        ([json_reply({"status": "ok"})], "not the next page of a list"),
        ([page(more="x"), page(more="x")], "not the next page of a list"),
        ([Reply(body=b'{"items": [', has_length=False)], "cut short"),
        ([page(exposed("a"), more="x"), json_reply({"message": "etcd is down"}, 500)], "etcd is"),
        ([page(more="x"), Reply(410)] * 4, "HTTP 410"),
    ],
)
def test_a_broken_list_is_no_clean_audit(gputally, tmp_path, replies, message):
    with scripted(tmp_path, replies) as (config, _):
        done = gputally("audit", "--kubeconfig", config)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr


def test_a_token_file_is_read_again(gputally, tmp_path):
    def rotate():
        (tmp_path / "token").write_text("second")
        return Reply(401)

    (tmp_path / "token").write_text("first")
    with scripted(tmp_path, [rotate, page()], {"tokenFile": "token"}) as (config, sent):
        gputally.ok("audit", "--kubeconfig", config)
        assert [one.headers["Authorization"] for one in sent()] == ["Bearer first", "Bearer second"]


@pytest.mark.parametrize(
    ("year", "replies", "runs"),
    [(2099, [page()], 1), (9999, [Reply(401), page()], 2), (2001, [page()], 3)],
)
def test_a_plugin_runs_again_when_refused_or_expired(gputally, tmp_path, year, replies, runs):
    user = plugin(tmp_path, {"token": "t", "expirationTimestamp": f"{year}-01-01T00:00:00Z"})
    with scripted(tmp_path, replies, user) as (config, _):
        gputally.ok("audit", "--kubeconfig", config)
    assert len((tmp_path / "runs").read_text().splitlines()) == runs


def test_a_watch_resumes_and_lists_again(gputally, tmp_path):
    bookmark = ("BOOKMARK", {"metadata": {"resourceVersion": "5"}})
    cut = events(("ADDED", exposed("b", "6")), ("ADDED", exposed("never", "7")))
    cut.cut_at = len(cut.body) - 9
    replies = [
        page(exposed("a")),
        events(bookmark),
        cut,
        events(("ERROR", {"kind": "Status", "code": 410})),
        page(exposed("b"), version="9"),
        events(("MODIFIED", exposed("c", "10"))),
    ]
    with (
        scripted(tmp_path, replies) as (config, sent),
        watching(gputally, config, "--format", "json") as line,
    ):
        while (found := names(json.loads(line()))) != ["b", "c"]:
            assert found in (["a"], ["a", "b"], ["b"])
        versions = [one.form.get("resourceVersion") for one in sent()]
    assert versions[:6] == [None, "1", "5", "6", None, "9"]


def test_context_chooses_among_merged_files(gputally, tmp_path):
    extra = {"contexts": [{"name": "other", "context": {"cluster": "test"}}]}
    (tmp_path / "extra").write_text(json.dumps(extra))
    with scripted(tmp_path, [page()], {"token": "unused"}) as (config, sent):
        merged = {"KUBECONFIG": f"{tmp_path}/extra:{config}"}
        gputally.ok("audit", "--context", "other", env=merged)
        assert "Authorization" not in sent()[0].headers
        assert "It has other and test" in gputally("audit", "--context", "x", env=merged).stderr
