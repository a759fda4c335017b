"""`gputally audit` on saved pods, with and without the agent's metrics."""

import csv
import gzip
import io
import json

import pytest
from support.peers import prometheus
from support.pods import (
    CASES,
    DEVICE_LIST,
    PRIVILEGED,
    asks,
    container,
    env,
    mounting,
    node,
    pod,
)

START = 1791158400


def listing(*objects):
    return json.dumps({"apiVersion": "v1", "items": objects, "kind": "List"}, indent=4)


@pytest.fixture
def audit(gputally):
    return lambda objects, *flags: gputally.json("audit", "-", *flags, stdin=listing(*objects))


def column(findings, field):
    return [finding[field] for finding in findings]


def owned(kind, name, **metadata):
    return {"ownerReferences": [{"kind": kind, "name": name, "controller": True}], **metadata}


@pytest.mark.parametrize("name", CASES)
def test_causes(audit, name):
    subject, causes = CASES[name]
    findings = audit([subject])["findings"]
    assert column(findings, "cause") == causes
    for finding in findings:
        assert (finding["pod"], finding["node"], finding["status"]) == ("p", "gpu-1", "can-see")
        assert finding["using"] is None
        assert finding["fix"].startswith("Remove")


def test_what_has_ended_is_skipped(audit):
    debugged = pod("d", ephemeralContainers=[container(name, **PRIVILEGED) for name in "ab"])
    debugged["status"]["ephemeralContainerStatuses"] = [{"name": "a", "state": {"terminated": {}}}]
    others = [pod(phase, env("all"), phase=phase) for phase in ("Succeeded", "Failed", "Pending")]
    report = audit([debugged, *others])
    found = [(one["pod"], one["container"]) for one in report["findings"]]
    assert found == [("Pending", "main"), ("d", "b")]
    assert report["pods"]["finished"] == 2


def test_only_nodes_known_to_have_no_gpus_are_skipped(audit, shared):
    real = (shared / "data/k8s-ai-conformance/vks-node-labels.jsonstream").read_text()
    labels, _ = json.JSONDecoder().raw_decode(real)
    slice_ = {"kind": "ResourceSlice", "spec": {"driver": "gpu.nvidia.com", "nodeName": "dra"}}
    nodes = [node("cpu"), node("gpu", 8), node("labelled", labels=labels), node("dra"), slice_]
    names = ["cpu", "dra", "gpu", "labelled", "unlisted"]
    report = audit([*(pod(name, PRIVILEGED, nodeName=name) for name in names), *nodes])
    assert column(report["findings"], "node") == names[1:]
    assert report["pods"]["on_nodes_without_gpus"] == 1


def test_a_pod_with_every_card_can_see_no_more(audit):
    pods = [pod(f"has-{count}", PRIVILEGED, asks(count)) for count in (7, 8)]
    report = audit([*pods, node("gpu-1", 8)])
    assert column(report["findings"], "pod") == ["has-7"]
    assert column(report["ruled_out"], "pod") == ["has-8"]


OPERAND = owned("DaemonSet", "nvidia-dcgm", labels={"app.kubernetes.io/managed-by": "gpu-operator"})


def test_exempt_pods_are_listed_apart(audit):
    pods = [
        pod("driver", PRIVILEGED, namespace="gpu-operator"),
        pod("operand", PRIVILEGED, namespace="infra", metadata=OPERAND),
        pod("kube-proxy-x", PRIVILEGED, namespace="kube-system"),
        pod("other", PRIVILEGED, namespace="kube-system"),
        pod("csi", PRIVILEGED, namespace="storage"),
    ]
    report = audit(pods, "--exempt", "kube-system/kube-proxy-*,storage")
    assert column(report["findings"], "pod") == ["other"]
    assert column(report["exempt"], "pod") == ["driver", "operand", "kube-proxy-x", "csi"]


SHUT = "accept-nvidia-visible-devices-envvar-when-unprivileged = false"
MOUNTS = "accept-nvidia-visible-devices-as-volume-mounts = true # for the plugin"


@pytest.mark.parametrize(
    ("settings", "found"),
    [
        (f"#{SHUT}\n[nvidia-container-cli]\n", ["admin", "class", "variable"]),
        (f"[nvidia-container-cli]\n{SHUT}\n", ["admin", "class", "variable"]),
        (f"\ufeff{SHUT}\r\n{MOUNTS}\r\n", ["admin", "p"]),
    ],
)
def test_the_toolkits_settings_rule_routes_out(audit, tmp_path, settings, found):
    (tmp_path / "config.toml").write_text(settings)
    pods = [
        pod("variable", env("all")),
        pod("admin", env("all"), {"securityContext": {"capabilities": {"add": ["SYS_ADMIN"]}}}),
        pod("class", runtimeClassName="nvidia"),
        mounting("/dev/null", f"{DEVICE_LIST}/0"),
    ]
    report = audit(pods, "--runtime-config", tmp_path / "config.toml")
    assert column(report["findings"], "pod") == found
    assert len(report["ruled_out"]) == len(pods) - len(found)


def test_every_form_of_input_gives_the_same_findings(gputally, tmp_path):
    pods = [pod("a", env("all")), pod("b", PRIVILEGED)]
    bare = [{key: value for key, value in one.items() if key != "kind"} for one in pods]
    forms = [
        listing(*pods, {"kind": "Service"}).encode(),
        json.dumps({"kind": "PodList", "items": bare}).encode(),
        "".join(map(json.dumps, pods)).encode(),
        ("\ufeff" + listing(*pods, *pods).replace("\n", "\r\n")).encode(),
        gzip.compress(listing(*pods).encode()),
    ]
    for form in forms:
        (tmp_path / "pods").write_bytes(form)
        assert column(gputally.json("audit", tmp_path / "pods")["findings"], "pod") == ["a", "b"]
    assert gputally.json("audit", "-", stdin=listing())["pods"]["checked"] == 0


WHOLE = listing(pod("p", {"env": [{"name": "PASSWORD", "value": "hunter2"}, *env("all")["env"]]}))
BAD_FILES = {
    "cut in a secret": (WHOLE[: WHOLE.index("hunter2") + 7], "pods:20: the JSON is cut short"),
    "empty": ("", "it is empty"),
    "YAML": ("apiVersion: v1\nkind: List\n", "pods:1: this is not JSON"),
    "a Deployment": (listing({"kind": "Deployment"}), "holds no pods, but a Deployment"),
    "other JSON": ('{"status": "success"}', "holds no pods"),
    "only nodes": (listing(node("n")), "there are no pods"),
    "one page": ('{"items": [], "metadata": {"continue": "x"}}', "only one page"),
    "no containers": (listing({"kind": "Pod", "metadata": {"name": "p"}}), "no containers"),
    "env as a map": (listing(pod("p", {"env": {"A": "hunter2"}})), "env is not a list"),
    "deep": ('{"a":' * 1000, "nested more than 100 deep"),
    "huge": ('{"a":"' + "x" * (17 << 20) + '"}', "larger than 16 MiB"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_files_are_refused(gputally, tmp_path, name):
    text, message = BAD_FILES[name]
    (tmp_path / "pods").write_text(text)
    done = gputally("audit", tmp_path / "pods")
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "hunter2" not in done.stderr


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ([], 0),
        (["--fail-on", "can-see"], 3),
        (["--fail-on", "any"], 3),
        (["--fail-on", "findings", "--exempt", "team"], 0),
        (["--fail-on", "using"], 2),
        (["--watch"], 2),
        (["--last", "1h"], 2),
        (["--runtime-config", __file__ + ".missing"], 2),
        (["--runtime-config", "/dev/null"], 2),
    ],
)
def test_exit_status(gputally, flags, status):
    assert gputally("audit", "-", *flags, stdin=WHOLE).returncode == status


@pytest.mark.parametrize("output", ["table", "json", "csv"])
def test_no_other_variable_is_printed_and_blind_spots_are(gputally, output):
    done = gputally.ok("audit", "-", "--format", output, stdin=WHOLE)
    assert "NVIDIA_VISIBLE_DEVICES=all" in done.stdout
    assert "hunter2" not in done.stdout + done.stderr
    assert "An image's own environment" in done.stdout + done.stderr


def test_the_table_fits_and_groups_a_daemonset(gputally):
    daemons = [pod(f"d-{n}", PRIVILEGED, metadata=owned("DaemonSet", "d")) for n in range(40)]
    odd = pod("x" * 253, env("0\x1b[2J"))
    table = gputally.ok("audit", "-", stdin=listing(*daemons, odd)).stdout
    assert table.startswith("41 pods can see")
    assert "40 pods of DaemonSet/d" in table
    assert max(map(len, table.splitlines())) <= 100
    assert "\x1b" not in table


def test_csv_holds_no_formula(gputally):
    done = gputally.ok("audit", "-", "--format", "csv", stdin=listing(pod("=1+1", env("0,1"))))
    (row,) = csv.DictReader(io.StringIO(done.stdout))
    assert (row["pod"], row["detail"]) == ("'=1+1", "sets NVIDIA_VISIBLE_DEVICES=0,1")


@pytest.fixture
def metrics(tmp_path):
    """A simulated hour of the agent on gpu-1, where five pods each hold a tenth of a card."""
    card = 'gpu_uuid="GPU-0",gpu="0",hostname="gpu-1"'
    series = {
        f"gputally_gpu_memory_used_bytes{{{card}}}": 5e9,
        f"gputally_gpu_memory_reserved_bytes{{{card}}}": 0,
        f"gputally_gpu_memory_free_bytes{{{card}}}": 5e9,
        f"gputally_gpu_assignments_known{{{card}}}": 1,
        f"gputally_gpu_processes_known{{{card}}}": 1,
        'kube_pod_info{namespace="team",pod="named",uid="u-named",node="gpu-1"}': 1,
    }
    for name in ("named", "by-uid", "by-image", "forger", "deleted"):
        series[f'gputally_gpu_pod_memory_bytes{{{card},holder_pod_uid="u-{name}"}}'] = 1e9
    times = range(START, START + 3601, 60)
    lines = [f"{name} {value} {time}\n" for name, value in series.items() for time in times]
    (tmp_path / "agent.om").write_text("".join(lines) + "# EOF\n")
    return ["--metrics", tmp_path / "agent.om", "--start", START, "--end", START + 3600]


USERS = [
    pod("named", env("all")),
    pod("by-uid", PRIVILEGED, metadata={"uid": "u-by-uid"}),
    pod("by-image", metadata={"uid": "u-by-image"}),
    pod("forger", env("all"), metadata={"uid": "u-forger", **OPERAND}),
    pod("idle", env("all")),
    pod("unwatched", env("all"), nodeName="gpu-2"),
    node("gpu-2", 1),
]


def test_metrics_tell_using_from_seeing(audit, metrics):
    report = audit(USERS, *metrics)
    found = {one["pod"]: (one["cause"], one["status"], one["using"]) for one in report["findings"]}
    assert found == {
        "named": ("variable", "using", True),
        "by-uid": ("privileged", "using", True),
        "by-image": ("unexplained", "using", True),
        "forger": ("variable", "using", True),
        "u-deleted": ("unexplained", "using", True),
        "idle": ("variable", "can-see", False),
        "unwatched": ("variable", "can-see", None),
    }
    first = report["findings"][0]
    assert (first["gpus"], first["gpu_hours"]) == (["GPU-0"], pytest.approx(0.1))
    assert "on gpu-2, where gputally-agent reported nothing" in report["cannot_see"][-1]


def test_a_server_and_a_ledger_tell_the_same(gputally, audit, metrics, tmp_path):
    _, file, *window = metrics
    want = audit(USERS, *metrics)["findings"]
    with prometheus([file]) as url:
        assert audit(USERS, "--prometheus", url, *window)["findings"] == want
    gputally.ok("collect", file, "--ledger", tmp_path / "ledger")
    assert audit(USERS, "--ledger", tmp_path / "ledger", *window)["findings"] == want


@pytest.mark.parametrize(("exempt", "status"), [("team/idle", 3), ("team/[nbf]*,unknown", 0)])
def test_fail_on_using(gputally, metrics, exempt, status):
    flags = [*metrics, "--fail-on", "using", "--exempt", exempt]
    assert gputally("audit", "-", *flags, stdin=listing(*USERS)).returncode == status


def test_metrics_without_the_agent_are_no_pass(gputally, metrics):
    flags = [*metrics[:2], "--start", START - 7200, "--end", START - 3600, "--fail-on", "using"]
    done = gputally("audit", "-", *flags, stdin=listing(*USERS))
    assert done.returncode == 1
    assert "nothing from gputally-agent" in done.stderr


def test_masked_names_still_join(audit, metrics, tmp_path):
    (tmp_path / "key").write_text("0123456789abcdef0123456789abcdef")
    mask = ["--mask", "--mask-key-file", tmp_path / "key"]
    plain = audit(USERS, *metrics, "--exempt", "team/idle")
    masked = audit(USERS, *metrics, "--exempt", "team/idle", *mask)
    for part in ("findings", "exempt"):
        for field in ("cause", "status"):
            assert sorted(column(masked[part], field)) == sorted(column(plain[part], field))
        for name in ("team", "named", "by-uid", "idle", "u-deleted", "nvidia-dcgm", "main"):
            assert name not in json.dumps(masked[part])
