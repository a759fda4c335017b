"""--mask: the same bill, and no real name anywhere."""

import hashlib
import hmac
import sqlite3

import pytest
from support.scrapes import FIRST_HOUR, card, save, series

KEY = "a key for these tests only"

# Every name to be hidden has "secret" in it.
PODS = [
    ("secret-search", "secret-ranker-0", {}),
    ("secret-search-dev", "secret-ranker-0", {}),
    ("secret-lab", "secret-notebook", {"label_owner": "secret-owner"}),
    ("secret-lab", "secret-trainer", {"label_owner": "research"}),
    ("secret-ml-1", "secret-tuner", {"label_tier": "secret-gold"}),
    ("secret-stray", "secret-shell", {}),
    ("secret-solo", "secret-server", {}),
]
CONFIG = """
prices: {L4: 1}
teams:
  - {name: secret-search, namespace: [secret-search, secret-search-*]}
  - {name: research, namespace: secret-ml-*, pod_labels: {tier: secret-g*}}
  - {name_from: {pod_label: owner}}
  - {namespace: secret-solo, name_from: namespace}
"""


def hashed(name):
    key = hashlib.sha256(KEY.encode()).digest()
    return "name_" + hmac.new(key, f"name_/{name}".encode(), "sha256").hexdigest()[:16]


@pytest.fixture(autouse=True)
def key(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("GPUTALLY_MASK_KEY", KEY)


@pytest.fixture
def metrics(tmp_path):
    lines = series("kube_node_info", node="n")
    lines += series("kube_node_labels", node="n", label_pool="secret-pool")
    for index, (namespace, name, labels) in enumerate(PODS):
        pod = {"namespace": namespace, "pod": name}
        lines += card(index, **pod) + series("kube_pod_labels", **pod, **labels)
        if "ranker" in name:
            lines += series("kube_pod_owner", owner_kind="StatefulSet", owner_name="secret", **pod)
    return save(tmp_path / "in.om", lines)


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "gputally.yaml"
    path.write_text(CONFIG)
    return ["--config", path]


def hours_by(bill, field):
    return {row["key"][field]: row["gpu_hours"] for row in bill["rows"]}


EVERY_FIELD = "--by=team,workload,pod,label:owner,label:pool"
COMMANDS = {
    "table": ["report", EVERY_FIELD],
    "json": ["report", EVERY_FIELD, "--format=json"],
    "csv": ["report", EVERY_FIELD, "--format=csv"],
    "html": ["report", EVERY_FIELD, "--format=html"],
    "filters": ["report", "-n", "secret-search*,secret-typo", "--team", "secret-search"],
    "reasons": ["explain", "secret-*"],
    "reasons in json": ["explain", "secret-ml-1/secret-tuner", "--format=json"],
    "a mistyped namespace": ["explain", "secret-serch"],
    "a mistyped pod": ["explain", "secret-lab/secret-trainr"],
    "doctor": ["doctor"],
}


@pytest.mark.parametrize("case", COMMANDS)
def test_no_real_name_is_shown(gputally, metrics, config, case):
    clear = gputally(*COMMANDS[case], metrics, *config)
    done = gputally(*COMMANDS[case], metrics, *config, "--mask")
    assert done.returncode == clear.returncode == (2 if "mistyped" in case else 0)
    assert "secret" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    "line", ['DCGM_FI_DEV_GPU_UTIL{pod="secret"} 1', 'DCGM_FI_DEV_GPU_UTIL{gpu=0,pod="secret"} 1']
)
def test_an_error_does_not_quote_the_input(gputally, line):
    assert "secret" in gputally("report", "-", stdin=line + "\n").stderr
    done = gputally("report", "-", "--mask", stdin=line + "\n")
    assert done.returncode == 2
    assert "secret" not in done.stderr


def test_team_rules_match_the_real_names(gputally, metrics, config):
    assert hours_by(gputally.json("report", metrics, *config, "--mask"), "team") == {
        hashed("secret-search"): 2,
        "research": 2,
        hashed("secret-owner"): 1,
        hashed("secret-solo"): 1,
        "unowned": 1,
    }


@pytest.mark.parametrize(
    ("flags", "hours"),
    [
        (["-n", "secret-lab"], 2),
        (["-n", hashed("secret-lab")], 2),
        (["-n", "secret-s*"], 4),
        (["-n", "n*"], 0),
        (["--team", "research"], 2),
        (["--team", "re*,unowned"], 3),
        (["--team", "secret-*"], 4),
        (["--team", hashed("secret-owner")], 1),
    ],
)
def test_filters_take_real_and_masked_names(gputally, metrics, config, flags, hours):
    bill = gputally.json("report", metrics, *config, *flags, "--mask")
    assert bill["total"]["gpu_hours"] == hours


def test_a_masked_row_can_be_explained(gputally, metrics):
    rows = gputally.json("report", metrics, "--by=pod", "--mask")["rows"]
    assert len({row["key"]["pod"] for row in rows}) == len(PODS)
    subject = "{namespace}/{pod}".format(**rows[0]["key"])
    assert gputally.json("explain", subject, metrics, "--mask")["total"]["gpu_hours"] == 1


@pytest.mark.parametrize("by", ["team", "workload", "pod,label:team"])
def test_the_simulated_fleet_keeps_its_rows(gputally, by):
    clear, masked = (gputally.json("demo", "--by", by, *flag) for flag in ([], ["--mask"]))
    assert masked["total"] == clear["total"]
    hours = [sorted(row["gpu_hours"] for row in bill["rows"]) for bill in (clear, masked)]
    assert hours[0] == hours[1]
    assert "research" in str(clear)
    assert "research" not in str(masked)


def test_a_masked_ledger_holds_no_name_and_joins_a_masked_bill(gputally, metrics, config, tmp_path):
    ledger = tmp_path / "gpus.db"
    gputally.ok("collect", metrics, "--ledger", ledger, "--mask")
    assert "secret-" not in "".join(sqlite3.connect(ledger).iterdump()).replace("secret-pool", "")
    stored = ["--ledger", ledger, *FIRST_HOUR]
    by = "--by=workload,pod,label:owner"
    direct = gputally.json("report", metrics, *FIRST_HOUR, by, "--mask")["rows"]
    assert gputally.json("report", *stored, by)["rows"] == direct
    assert gputally.json("report", *stored, by, "--mask")["rows"] == direct
    # A whole name has a hash to match, and a glob has none.
    teams = hours_by(gputally.json("report", *stored, *config, "--mask"), "team")
    assert (teams[hashed("secret-search")], teams["unowned"]) == (1, 3)


def test_a_key_is_made_once_and_kept_private(gputally, metrics, tmp_path, monkeypatch):
    monkeypatch.delenv("GPUTALLY_MASK_KEY")
    first, second = (gputally.ok("report", metrics, "--mask") for _ in range(2))
    [file] = (tmp_path / "config" / "gputally").iterdir()
    assert f"a new key in {file}" in first.stderr
    assert file.stat().st_mode & 0o777 == 0o600
    assert first.stdout == second.stdout
    assert hashed("secret-lab") not in first.stdout


def test_a_key_file_outranks_the_variable(gputally, metrics, tmp_path, monkeypatch):
    monkeypatch.setenv("GPUTALLY_MASK_KEY", "another key, long enough")
    file = tmp_path / "mask.key"
    file.write_text(f"\ufeff{KEY}\r\n")
    flags = ["report", metrics, "--mask-key-file", file]
    assert hashed("secret-lab") in gputally.ok(*flags, "--mask").stdout
    assert "not masked" in gputally.ok(*flags).stderr


@pytest.mark.parametrize("text", ["short", "", None])
def test_a_weak_or_missing_key_is_refused(gputally, metrics, tmp_path, text):
    file = tmp_path / "mask.key"
    if text is not None:
        file.write_text(text)
    done = gputally("report", metrics, "--mask", "--mask-key-file", file)
    assert (done.returncode, done.stdout) == (2, "")
    assert "openssl rand" in done.stderr


def test_the_key_alone_joins_an_agent_that_masks(gputally, metrics, tmp_path):
    pod = {"namespace": "secret-solo", "pod": "secret-server"}
    [row] = gputally.json("report", metrics, "--by=pod", "-n", pod["namespace"], "--mask")["rows"]
    own = {"uuid": "GPU-0", "node": "n"}
    holder = {f"holder_{field}": name for field, name in row["key"].items()}
    file = save(
        tmp_path / "agent.om",
        series("gputally_gpu_assignments_known", **own),
        series("gputally_gpu_pod_replicas", **own, **holder),
        series("kube_pod_container_resource_requests", node="n", resource="nvidia_com_gpu", **pod),
    )
    [joined] = gputally.json("report", file, "--by=pod")["rows"]
    assert (joined["key"], joined["estimated_gpu_hours"]) == (pod, 0)
