"""The flags, formats and patches of `gputally waste`. What it finds is tested elsewhere."""

import csv
import io
import json
import re
import shlex
from decimal import Decimal

import pytest
import yaml
from support.kubernetes import control_plane
from support.scrapes import card, save, series
from test_output import HOSTILE, MARKUP, Page, columns, controls

MINUTES = range(181)
H100 = "NVIDIA H100 80GB HBM3"
CONFIG = """
prices: {H100: 4}
models:
  - {workload: secret-legal/secret-tune-a, base: secret-base, weights: 70GB, capacity: 10}
  - {workload: secret-sales/*, base: secret-base, weights: 70GB, capacity: 10}
"""


class Fleet:
    """Three hours of H100s, eight to a node."""

    def __init__(self):
        self.lines = []
        self.cards = 0

    def pod(self, workload, *busy, kind="StatefulSet", index=0, mib=72000, model=H100, **labels):
        namespace, name = workload.split("/")
        pod = {"namespace": namespace, "pod": f"{name}-{index}"}
        for percent in busy:
            own = {"Hostname": f"node-{self.cards // 8}", "modelName": model, **pod}
            if model != H100:
                own["Hostname"] = "other"
            same = {"UUID": f"GPU-{self.cards}", "gpu": str(self.cards), **own}
            self.lines += card(self.cards, percent, MINUTES, **own)
            self.lines += series("DCGM_FI_DEV_FB_USED", mib, MINUTES, **same)
            self.cards += 1
        self.lines += series("kube_pod_owner", 1, MINUTES, owner_kind=kind, owner_name=name, **pod)
        named = {f"label_gputally_io_{key}": value for key, value in labels.items()}
        self.lines += series("kube_pod_labels", 1, MINUTES, **pod, **named)
        return pod

    def serve(self, pod, rate):
        """`rate` gives the requests a second in each minute."""
        total = 0
        for minute in MINUTES:
            self.lines += series("vllm:request_success_total", total, [minute], **pod)
            total += 60 * rate(minute)
        self.lines += series("vllm:kv_cache_usage_perc", 0.01, MINUTES, **pod)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A fleet that calls for every kind of change."""
    fleet = Fleet()
    fleet.pod("no/123", 0)
    fleet.pod("secret-lab/secret-standby", 0, exempt="secret-reason")
    fleet.pod("secret-lab/secret-loose", 0, kind="Workflow", exempt="false", role="notebook")
    fleet.pod("secret-lab/secret-train", 95, 0, 0, 0, kind="Job")
    nightly = fleet.pod("secret-lab/secret-nightly", 30, kind="Deployment", capacity="10")
    fleet.serve(nightly, lambda minute: 7 if minute < 60 else 0)
    for index in range(3):
        spare = fleet.pod(
            "secret-lab/secret-spare", 9, kind="Deployment", index=index, capacity="9"
        )
        fleet.serve(spare, lambda _: 1)
    for workload in ("secret-legal/secret-tune-a", "secret-sales/secret-tune-b"):
        fleet.serve(fleet.pod(workload, 9, kind="Deployment"), lambda _: 1)
    for name in ("secret-small-a", "secret-small-b"):
        small = fleet.pod(f"secret-lab/{name}", 5, kind="Deployment", weights="4GB", capacity="20")
        fleet.serve(small, lambda _: 1)
    folder = tmp_path_factory.mktemp("waste")
    (folder / "gputally.yaml").write_text(CONFIG)
    return [save(folder / "in.om", fleet.lines), "--config", folder / "gputally.yaml"]


@pytest.fixture(scope="module")
def patched(gputally, source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("patches")
    return gputally.json("waste", *source, "--patches", folder), folder


def idle_pods(path, *names):
    """An idle card for each name, which its node, model, namespace and pod all have."""
    lines = []
    for index, name in enumerate(names):
        text = name.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
        pod = {"namespace": text, "pod": text}
        lines += card(index, 0, MINUTES, Hostname=text, modelName=text, **pod)
        lines += series(
            "kube_pod_owner", 1, MINUTES, owner_kind="StatefulSet", owner_name=text, **pod
        )
    return save(path / "idle.om", lines)


def files_of(result, name, change):
    (finding,) = (
        one
        for one in result["findings"]
        if one["workload"] == name and change in [made["type"] for made in one["changes"]]
    )
    return finding["patches"]


def test_json_has_the_four_figures_and_plain_names(gputally, tmp_path):
    result = gputally.json("waste", idle_pods(tmp_path, "chat"), "--price", "4")
    (finding,) = result["findings"]
    wanted = {"kind": "idle", "namespace": "chat", "workload": "chat", "idle_cost": "12.00"}
    assert finding | wanted == finding
    assert (finding["workload_kind"], finding["idle_gpu_hours"]) == ("StatefulSet", 3)
    total = result["total"]
    assert (total["idle_cost"], total["gpus_freed"], total["nodes_freed"]) == ("12.00", 1, 1)
    assert total["cash_saved_per_month"] == "2920.00"
    assert (result["currency"], result["simulated"]) == ("USD", False)
    assert result["window"]["complete"]


def test_without_a_price_money_is_unknown(gputally, tmp_path):
    metrics = idle_pods(tmp_path, "chat")
    result = gputally.json("waste", metrics)
    assert result["total"]["idle_cost"] is None
    assert result["total"]["cash_saved_per_month"] is None
    assert result["findings"][0]["idle_cost"] is None
    done = gputally.ok("waste", metrics)
    assert re.search(r"^Cash saved +unknown", done.stdout, re.MULTILINE)
    assert "--price" in done.stderr


def test_table_opens_with_the_four_figures_and_states_its_assumptions(gputally, source):
    table = gputally.ok("waste", *source, "--headroom", "25%", "--lora-overhead", "0.1").stdout
    names = [line.split("  ")[0] for line in table.splitlines()[:4]]
    assert names == ["Cost of idle time", "Cards freed", "Whole nodes freed", "Cash saved"]
    assert re.search(r"Headroom +25%", table)
    assert re.search(r"Multi-LoRA overhead +10%", table)
    assert "Hold-out" in table
    assert "secret-lab/secret-standby" in table
    assert max(map(columns, table.splitlines())) <= 100


def test_long_list_is_whole_and_its_detail_is_capped(gputally, tmp_path):
    metrics = idle_pods(tmp_path, *(f"pod-{number}" for number in range(30)))
    table = gputally.ok("waste", metrics).stdout
    assert len(re.findall(r"^ ?\d+ +idle ", table, re.MULTILINE)) == 30
    assert table.count("Evidence") == 20
    assert "top 20 of 30" in table
    texts = Page(gputally.ok("waste", metrics, "--format", "html").stdout).texts
    assert "Show 10 more findings" in texts
    assert all(any(f"pod-{n}/pod-{n}" in text for text in texts) for n in range(30))


def test_csv_columns_sum_to_the_totals(gputally, source):
    total = gputally.json("waste", *source)["total"]
    rows = list(
        csv.DictReader(io.StringIO(gputally.ok("waste", *source, "--format", "csv").stdout))
    )
    assert sum(Decimal(row["idle_cost"]) for row in rows) == Decimal(total["idle_cost"]) > 0
    assert sum(int(row["gpus_freed"]) for row in rows) == total["gpus_freed"] > 0


@pytest.mark.parametrize("typed", ["2%", "0.02", "2 %", "0,02", "2,0%"])
def test_share_is_a_percentage_or_a_fraction(gputally, tmp_path, typed):
    result = gputally.json("waste", idle_pods(tmp_path, "chat"), "--idle-below", typed)
    assert result["settings"]["idle_below"] == 0.02


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--idle-below", "1"], "Write 1% or 0.01"),
        (["--headroom", "20"], "Write 20% or 0.2"),
        (["--headroom", "100%"], "under 100%"),
        (["--lora-overhead", "lots"], "--lora-overhead"),
        (["--idle-below", "0"], "0.1%"),
        (["--idle-after", "60"], "a number and a unit"),
        (["--idle-after", "5s"], "1m or more"),
        (["--fail-on", "idle"], "incomplete, findings"),
        (["--mask", "--patches", "out"], "real names"),
    ],
)
def test_bad_flag_is_refused_before_anything_is_read(gputally, flags, said):
    done = gputally("waste", "no-such-file", *flags)
    assert done.returncode == 2
    assert said in done.stderr


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ([], 0),
        (["--fail-on", "findings"], 3),
        (["--fail-on", "findings", "--idle-after", "4h", "--last", "2h"], 0),
        (["--fail-on", "incomplete"], 0),
        (["--fail-on", "incomplete", "--last", "1d"], 3),
        (["--fail-on", "findings", "--idle-after", "4h", "--last", "1d"], 0),
        (["--month", "2020-01"], 2),
    ],
)
def test_exit_status(gputally, tmp_path, flags, status):
    assert gputally("waste", idle_pods(tmp_path, "chat"), *flags).returncode == status


def test_snapshot_has_no_history(gputally):
    scrape = 'DCGM_FI_DEV_GPU_UTIL{UUID="GPU-1",gpu="0",namespace="a",pod="b"} 0\n'
    done = gputally("waste", "-", stdin=scrape)
    assert (done.returncode, done.stdout) == (2, "")
    assert "no history" in done.stderr
    assert "given back" not in gputally.ok("report", "-", "--format", "html", stdin=scrape).stdout


def test_only_the_warnings_that_matter_here_are_kept(gputally):
    bill = " ".join(gputally.json("demo")["warnings"])
    waste = " ".join(gputally.json("demo", "--waste")["warnings"])
    assert "No team rule" in bill
    assert "No team rule" not in waste
    assert "--basis max" not in waste
    assert "Nothing reported on the cards" in waste


@pytest.mark.parametrize(
    ("flags", "shown"), [([], True), (["--no-waste"], False), (["-n", "secret-lab"], False)]
)
def test_page_of_a_whole_bill_has_the_plan(gputally, source, flags, shown):
    texts = Page(gputally.ok("report", *source, "--format", "html", *flags).stdout).texts
    assert ("What could be given back" in texts) == shown
    assert ("The nodes, before and after" in texts) == shown


def test_picture_has_every_card_twice_and_marks_the_freed_nodes(gputally):
    flags = ("demo", "--scenario", "fine-tunes", "--waste")
    result = gputally.json(*flags)
    html = gputally.ok(*flags, "--format", "html").stdout
    picture = html[html.index('class="sides') : html.index("</figure>")]
    assert picture.count("<i ") == 2 * result["gpus"]
    assert picture.count("<b>Freed</b>") == result["total"]["nodes_freed"] > 0
    assert result["simulated"]
    assert "Simulated" in Page(html).texts


@pytest.mark.parametrize("case", HOSTILE)
def test_names_stay_text(gputally, tmp_path, case):
    metrics = idle_pods(tmp_path, HOSTILE[case])
    table = gputally.ok("waste", metrics).stdout
    assert max(map(columns, table.splitlines())) <= 100
    assert controls(table) == {"\n"}
    result = gputally.json("waste", metrics, "--patches", tmp_path / "out")
    (finding,) = result["findings"]
    assert finding["workload"] == HOSTILE[case]
    assert "not a valid Kubernetes name" in finding["patches_omitted"][0]
    assert list((tmp_path / "out").iterdir()) == []
    if case in MARKUP:
        hostile = Page(gputally.ok("waste", metrics, "--format", "html").stdout)
        plain = Page(gputally.ok("waste", idle_pods(tmp_path, "a"), "--format", "html").stdout)
        assert hostile.shape == plain.shape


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


@pytest.fixture
def key(monkeypatch):
    monkeypatch.setenv("GPUTALLY_MASK_KEY", "a key for these tests only")


@pytest.mark.usefixtures("key")
def test_mask_keeps_the_findings_and_hides_every_name(gputally, source):
    def outline(result):
        fields = ("kind", "role", "gpus_freed", "cost", "confidence")
        return sorted(str([one[field] for field in fields]) for one in result["findings"])

    clear, masked = (gputally.json("waste", *source, *flags) for flags in ([], ["--mask"]))
    assert masked["total"] == clear["total"]
    assert outline(masked) == outline(clear)
    assert len(masked["exempt"]) == 1
    for command, form in [*(("waste", f) for f in ("table", "json", "html")), ("report", "html")]:
        done = gputally.ok(command, *source, "--mask", "--format", form)
        assert "secret" not in done.stdout + done.stderr


@pytest.mark.usefixtures("key")
def test_mask_warns_of_a_glob_that_it_cannot_match(gputally, source, tmp_path):
    config = tmp_path / "gputally.yaml"
    config.write_text(CONFIG.replace("secret-sales/*", "secret-s*/secret-tune-*"))
    done = gputally.ok("waste", source[0], "--config", config, "--mask")
    assert "glob matches nothing" in done.stderr
    assert "secret" not in done.stdout + done.stderr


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
