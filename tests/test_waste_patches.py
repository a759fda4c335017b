"""The files that `gputally waste --patches` writes."""

import json
import re
import shlex

import pytest
import yaml
from support.kubernetes import control_plane
from support.scrapes import save
from support.wasteful_fleet import CONFIG, Fleet, every_change, idle_pods


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return every_change(tmp_path_factory.mktemp("waste"))


@pytest.fixture(scope="module")
def patched(gputally, source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("patches")
    return gputally.json("waste", *source, "--patches", folder), folder


def files_of(result, name, change):
    (finding,) = (
        one
        for one in result["findings"]
        if one["workload"] == name and change in [made["type"] for made in one["changes"]]
    )
    return finding["patches"]


@pytest.mark.parametrize("base", ["a\nkind: Secret", "a\u2028kind: Secret", '../$(id) "x" #\\'])
def test_base_stays_text_in_a_patch(gputally, source, tmp_path, base):
    config = tmp_path / "gputally.yaml"
    config.write_text(CONFIG.replace("secret-base", json.dumps(base)))
    result = gputally.json("waste", source[0], "--config", config, "--patches", tmp_path / "out")
    pool, *_ = files_of(result, base, "pool")
    assert pool == "duplicate-base_1-pool.yaml"
    text = (tmp_path / "out" / pool).read_text()
    assert all(line.startswith("#") for line in text[: text.index("apiVersion")].splitlines())
    deployment, service = yaml.safe_load_all(text)
    assert (deployment["kind"], service["kind"]) == ("Deployment", "Service")
    assert base in deployment["spec"]["template"]["spec"]["containers"][0]["args"]


def test_json_names_every_patch_and_each_opens_with_its_finding(patched):
    result, folder = patched
    named = [name for finding in result["findings"] for name in finding["patches"]]
    assert sorted(named) == sorted(str(path.relative_to(folder)) for path in folder.rglob("*.*"))
    for finding in result["findings"]:
        assert bool(finding["changes"]) == bool(finding["patches"] or finding["patches_omitted"])
        for name in finding["patches"]:
            text = (folder / name).read_text()
            assert text.startswith(f"# Finding: {finding['kind']} ")
            assert f"\n# Risk: {finding['risk']}." in text
            assert name in command_in(folder / name)
    assert files_of(result, "secret-loose", "scale-to-zero") == []


def test_second_run_replaces_only_its_own_unedited_files(gputally, tmp_path):
    out = tmp_path / "out"
    gputally.ok("waste", idle_pods(tmp_path, "old"), "--patches", out)
    (out / "mine.yaml").write_text("mine")
    metrics = idle_pods(tmp_path, "chat", "search")
    for _ in range(2):
        warnings = gputally.json("waste", metrics, "--patches", out)["warnings"]
    assert "not in this plan: idle_old_old_1-replicas.yaml." in warnings[-1]
    assert (out / "mine.yaml").read_text() == "mine"

    (out / "idle_chat_chat_1-replicas.yaml").unlink()
    edited = out / "idle_search_search_1-replicas.yaml"
    edited.write_text(edited.read_text().replace("replicas: 0", "replicas: 1"))
    before = {path: path.read_text() for path in out.iterdir()}
    done = gputally("waste", metrics, "--patches", out)
    assert done.returncode == 2
    assert edited.name in done.stderr
    assert {path: path.read_text() for path in out.iterdir()} == before


def test_patches_in_place_of_a_file_are_refused(gputally, tmp_path):
    metrics = idle_pods(tmp_path, "chat")
    done = gputally("waste", metrics, "--patches", metrics)
    assert done.returncode == 1
    assert "cannot make this folder" in done.stderr


def test_keda_objects_have_their_documented_shape(patched):
    result, folder = patched
    names = files_of(result, "secret-nightly", "scale-to-zero")
    route, scaler = (yaml.safe_load((folder / name).read_text()) for name in names)
    assert (route["apiVersion"], route["kind"]) == ("http.keda.sh/v1beta1", "InterceptorRoute")
    assert route["spec"]["target"] == {"service": "secret-nightly", "port": 8000}
    assert "secret-nightly.secret-lab" in route["spec"]["rules"][0]["hosts"]
    assert route["spec"]["scalingMetric"]["concurrency"]["targetValue"] >= 1
    assert (scaler["apiVersion"], scaler["kind"]) == ("keda.sh/v1alpha1", "ScaledObject")
    trigger = {
        "scalerAddress": "keda-add-ons-http-external-scaler.keda:9090",
        "interceptorRoute": route["metadata"]["name"],
    }
    assert scaler["spec"] == {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "secret-nightly"},
        "minReplicaCount": 0,
        "maxReplicaCount": 1,
        "cooldownPeriod": 3600,
        "triggers": [{"type": "external-push", "metadata": trigger}],
    }


def command_in(path):
    return shlex.split(re.findall(r"^#   kubectl (.*)", path.read_text(), re.MULTILINE)[0])


def workload(kind, namespace, name, requests=None):
    resources = {"limits": {"nvidia.com/gpu": 4}, "requests": requests or {"cpu": "1"}}
    container = {"name": "main", "image": "engine", "args": ["--port=1"], "resources": resources}
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}}
    spec = {"replicas": 3, "selector": {"matchLabels": {"app": name}}, "template": template}
    if kind == "Job":
        template["spec"]["restartPolicy"] = "Never"
        spec = {"template": template}
    version = "batch/v1" if kind == "Job" else "apps/v1"
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}


@pytest.fixture(scope="module")
def cluster():
    spaces = ("no", "secret-lab", "secret-legal", "secret-sales", "gpu-operator")
    with control_plane() as started:
        started.create(
            *({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": n}} for n in spaces),
            workload("StatefulSet", "no", "123"),
            workload("Deployment", "secret-lab", "secret-spare"),
            workload("Deployment", "secret-lab", "secret-small-a"),
            workload("Deployment", "secret-lab", "secret-small-b", {"nvidia.com/gpu": 4}),
            workload("Deployment", "secret-legal", "secret-tune-a"),
            workload("Deployment", "secret-sales", "secret-tune-b"),
        )
        yield started


@pytest.fixture
def dry_run(cluster, patched, monkeypatch):
    """What the API server makes of the command in a patch's own comment."""
    monkeypatch.chdir(patched[1])

    def run(name):
        words = command_in(patched[1] / name)
        return json.loads(cluster.kubectl(*words, "--dry-run=server", "-o", "json").stdout)

    return run


def container_of(workload):
    return workload["spec"]["template"]["spec"]["containers"][0]


@pytest.mark.parametrize(
    ("name", "change", "replicas"),
    [("123", "scale-to-zero", 0), ("secret-spare", "set-replicas", 1)],
)
def test_replicas_can_be_patched_or_applied(cluster, patched, dry_run, name, change, replicas):
    (file,) = files_of(patched[0], name, change)
    apply = (
        "apply --server-side --field-manager=gputally --force-conflicts --dry-run=server -o json"
    )
    for changed in (dry_run(file), json.loads(cluster.kubectl(*apply.split(), "-f", file).stdout)):
        assert changed["spec"]["replicas"] == replicas
        assert container_of(changed)["image"] == "engine"


@pytest.mark.parametrize("name", ["secret-small-a", "secret-small-b"])
def test_time_slicing_patches_pass_a_dry_run(patched, dry_run, name):
    files = files_of(patched[0], name, "share-card")
    config, changed = map(dry_run, files)
    (key,) = re.findall(r"device-plugin.config=(\S+)", (patched[1] / files[0]).read_text())
    slicing = {
        "renameByDefault": True,
        "failRequestsGreaterThanOne": True,
        "resources": [{"name": "nvidia.com/gpu", "replicas": 2}],
    }
    assert yaml.safe_load(config["data"][key]) == {
        "version": "v1",
        "sharing": {"timeSlicing": slicing},
    }
    container = container_of(changed)
    assert container["resources"]["limits"] == {"nvidia.com/gpu.shared": "1"}
    assert "nvidia.com/gpu" not in container["resources"].get("requests", {})
    assert container["args"] == ["--port=1", "--gpu-memory-utilization=0.475"]


def test_mig_patches_pass_a_dry_run(patched, dry_run):
    files = files_of(patched[0], "secret-small-a", "move-to-smaller")
    config, changed = map(dry_run, files)
    (key,) = re.findall(r"mig.config=(\S+)", (patched[1] / files[0]).read_text())
    layouts = yaml.safe_load(config["data"]["config.yaml"])
    assert layouts["version"] == "v1"
    wanted = [{"devices": "all", "mig-enabled": True, "mig-devices": {"1g.10gb": 7}}]
    assert layouts["mig-configs"][key] == wanted
    resources = container_of(changed)["resources"]
    assert resources == {"limits": {"nvidia.com/mig-1g.10gb": "1"}, "requests": {"cpu": "1"}}


def test_smaller_card_is_chosen_by_its_product_label(gputally, cluster, tmp_path):
    fleet = Fleet()
    own = {"kind": "Deployment", "model": "NVIDIA L40S", "mib": 40000}
    pod = fleet.pod("secret-lab/secret-small-a", 5, weights="4GB", capacity="20", **own)
    fleet.serve(pod, lambda _: 1)
    result = gputally.json("waste", save(tmp_path / "in.om", fleet.lines), "--patches", tmp_path)
    (file,) = files_of(result, "secret-small-a", "move-to-smaller")
    words = [*command_in(tmp_path / file)[:-1], tmp_path / file, "--dry-run=server", "-o", "json"]
    pods = json.loads(cluster.kubectl(*words).stdout)["spec"]["template"]["spec"]
    assert pods["nodeSelector"]["nvidia.com/gpu.product"] in ("Tesla-T4", "NVIDIA-L4")


def test_pool_passes_a_dry_run_and_its_members_wait(patched, dry_run):
    pool, *members = files_of(patched[0], "secret-base", "pool")
    deployment, service = dry_run(pool)["items"]
    assert deployment["spec"]["replicas"] == 1
    assert service["spec"]["selector"] == deployment["spec"]["selector"]["matchLabels"]
    assert "--max-loras=2" in container_of(deployment)["args"]
    assert len(members) == 2
    for member in members:
        assert member.startswith("after-extraction/")
        assert "NOT YET" in (patched[1] / member).read_text()
        assert dry_run(member)["spec"]["replicas"] == 0


def test_job_is_patched_for_its_next_run(cluster, patched, tmp_path, monkeypatch):
    monkeypatch.chdir(patched[1])
    manifest = tmp_path / "job.json"
    manifest.write_text(json.dumps(workload("Job", "secret-lab", "secret-train")))
    (file,) = files_of(patched[0], "secret-train", "set-cards-per-pod")
    words = [manifest if word == "MANIFEST" else word for word in command_in(patched[1] / file)]
    changed = cluster.kubectl(*words).stdout
    made = cluster.kubectl("create", "--dry-run=server", "-o", "json", "-f", "-", stdin=changed)
    assert container_of(json.loads(made.stdout))["resources"]["limits"] == {"nvidia.com/gpu": "1"}
