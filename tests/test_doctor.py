"""Each fault in a cluster's metrics, and the setting that `doctor` names for it."""

import pytest
from support.scrapes import card, save, series

POD = {"namespace": "a", "pod": "p"}


def node(capacity=1, resource="nvidia_com_gpu"):
    return series("kube_node_info", node="n") + series(
        "kube_node_status_capacity", capacity, node="n", resource=resource
    )


def request(resource="nvidia_com_gpu", **pod):
    return series("kube_pod_container_resource_requests", node="n", resource=resource, **pod)


RESERVATION = {"namespace": "kai-resource-reservation", "pod": "gpu-reservation-n"}
SHARED = "nvidia_com_gpu_shared"

FAULTS = {
    "exporter": (node() + request(**POD), "serviceMonitor.enabled=true"),
    "kube-state-metrics": (card(**POD), "kube-state-metrics"),
    "holders": (card() + node() + request(**POD), "DCGM_EXPORTER_KUBERNETES=true"),
    "unattributed": (card() + node(), "DCGM_EXPORTER_KUBERNETES=true"),
    "resource-names": (
        card() + node(4, SHARED) + request(SHARED, **POD),
        "NVIDIA_RESOURCE_NAMES=nvidia.com/gpu.shared",
    ),
    "sharers": (card(**POD) + node(4) + request(**POD), "KUBERNETES_VIRTUAL_GPUS=true"),
    "pod-memory": (card(vgpu="0", **POD) + node(4), "hostPID"),
    "node-names": (card(Hostname="exporter-x", busy=0) + node(), "NODE_NAME"),
    "node-labels": (card(**POD) + node(), "--metric-labels-allowlist=nodes=[*]"),
    "busy": (card(GPU_I_PROFILE="1g.10gb", **POD), "DCGM_FI_PROF_GR_ENGINE_ACTIVE"),
    "activity": (card(**POD), "DCGM_FI_PROF_SM_ACTIVE"),
    "gaps": (card(minutes=[*range(20), *range(40, 61)], **POD), "`up`"),
    "kai": (card() + node() + request(**RESERVATION), "--metric-annotations-allowlist"),
    "coverage": (series("node_load1", cpu="0"), "DCGM_FI_DEV_GPU_UTIL"),
}


def findings_by_check(gputally, *args):
    return {finding["check"]: finding for finding in gputally.json("doctor", *args)["findings"]}


@pytest.mark.parametrize("check", FAULTS)
def test_a_fault_comes_with_its_effect_and_fix(gputally, tmp_path, check):
    samples, fix = FAULTS[check]
    finding = findings_by_check(gputally, save(tmp_path / "in.om", samples))[check]
    assert finding["status"] != "ok"
    assert finding["effect"]
    assert fix in finding["fix"]


def test_a_label_that_teams_need_gets_its_allow_list_flag(gputally, tmp_path):
    config = tmp_path / "gputally.yaml"
    config.write_text("teams:\n  - name: ads\n    pod_labels: {costCenter: '7'}\n")
    file = save(tmp_path / "in.om", card(**POD), node(), series("kube_pod_labels", **POD))
    finding = findings_by_check(gputally, file, "--config", config)["labels"]
    assert "--metric-labels-allowlist=pods=[costCenter]" in finding["fix"]


def test_good_evidence_raises_no_problem(gputally, tmp_path):
    pod = series("kube_pod_info", node="n", **POD) + request(**POD)
    pod += series("kube_pod_status_phase", 0, phase="Succeeded", **POD)
    file = save(tmp_path / "in.om", card(**POD), node(), pod)
    findings = findings_by_check(gputally, file, "--price", "1")
    assert [name for name, finding in findings.items() if finding["status"] == "problem"] == []
    assert max(map(len, gputally.ok("doctor", file).stdout.splitlines())) <= 100


def agent_card(**holders):
    """A card as the agent reports it, with each pod's replicas and GiB."""
    own = {"uuid": "GPU-0", "gpu": "0", "node": "n", "gpu_model": "NVIDIA L4"}
    lines = series("gputally_gpu_busy_ratio", 0.5, **own)
    lines += series("gputally_gpu_assignments_known", **own)
    lines += series("gputally_gpu_processes_known", **own)
    lines += series("gputally_gpu_memory_total_bytes", 24 << 30, **own)
    used = sum(gibibytes for _, gibibytes in holders.values())
    lines += series("gputally_gpu_memory_used_bytes", used << 30, **own)
    for name, (replicas, gibibytes) in holders.items():
        pod = own | {"holder_namespace": "a", "holder_pod": name}
        lines += series("gputally_gpu_pod_replicas", replicas, **pod)
        lines += series("gputally_gpu_pod_memory_bytes", gibibytes << 30, **pod)
    return lines


def test_the_agent_stands_in_for_the_exporter_and_shows_trespass(gputally, tmp_path):
    file = save(tmp_path / "in.om", agent_card(owner=(1, 8), guest=(0, 6)), node())
    findings = findings_by_check(gputally, file)
    assert "exporter" not in findings
    assert findings["agent"]["status"] == findings["busy"]["status"] == "ok"
    assert findings["trespass"]["status"] == "problem"
    assert "a/guest" in findings["trespass"]["found"]


@pytest.mark.parametrize("check", ["unattributed", "pod-memory"])
def test_the_agent_is_offered_where_it_would_help(gputally, tmp_path, check):
    findings = findings_by_check(gputally, save(tmp_path / "in.om", FAULTS[check][0]))
    assert "gputally-agent" in findings[check]["fix"]
