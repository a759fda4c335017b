"""What the agent reads: from a simulated driver, a real gRPC server and real captures."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from support.kubelet import Pod, kubelet
from support.node import (
    GIB,
    MIB,
    NOT_AVAILABLE,
    ROOT,
    UPTIME,
    Gpu,
    Process,
    gpu_uuid,
    pod_uid,
    simulated_node,
    values,
)
from support.peers import require

CARD = gpu_uuid(0)


@pytest.fixture
def node():
    with simulated_node() as made:
        made.start_process(10, "a")
        made.set_cards(Gpu(CARD, [Process(10, GIB)]))
        yield made


def faults(reading):
    return {fault["fault"] for fault in reading["faults"]} - {"kubelet_unreachable"}


def test_declarations_agree_with_nvidias_header():
    header = Path(os.environ.get("NVML_HEADER", "/usr/local/cuda/include/nvml.h"))
    if not header.exists():
        pytest.skip(f"{header} is missing: set NVML_HEADER")
    check = ["g++", "-std=c++23", "-fsyntax-only", f"-I{ROOT}/src", "-isystem", header.parent]
    subprocess.run([*check, "-x", "c++", ROOT / "tests/support/nvml_layout.h"], check=True)


def test_a_shared_card_has_every_series_and_each_process_once(node):
    for pid, pod in {11: "a", 12: "b", 13: None}.items():
        node.start_process(pid, pod)
    processes = [
        Process(10, 4 * GIB, sm=25),
        Process(10, 4 * GIB, "Graphics"),
        Process(11, 2 * GIB, "MPSCompute", sm=50),
        Process(12, GIB, "Graphics"),
        Process(13, GIB),
    ]
    node.set_cards(Gpu(CARD, processes, counters=True))
    pods = [Pod("ns", "a", [f"{CARD}::0", f"{CARD}::1"]), Pod("ns", "no-gpu")]
    with kubelet(node.socket, pods, [f"{CARD}::{n}" for n in range(4)]):
        page = node.snapshot("prometheus")

    own = f'gpu_uuid="{CARD}",gpu="0",gpu_model="NVIDIA H100 80GB HBM3",hostname="node-1"'
    series = dict(line.rsplit(" ", 1) for line in page.splitlines() if line[0] != "#")
    assert {name.replace(own, ""): float(value) for name, value in series.items()} == {
        'gputally_agent_faults{hostname="node-1"}': 0,
        "gputally_gpu_memory_total_bytes{}": 80 * GIB,
        "gputally_gpu_memory_reserved_bytes{}": GIB / 2,
        "gputally_gpu_memory_used_bytes{}": 8 * GIB,
        "gputally_gpu_memory_free_bytes{}": 71.5 * GIB,
        "gputally_gpu_busy_ratio{}": 0.8,
        "gputally_gpu_sm_active_ratio{}": 0.4,
        "gputally_gpu_tensor_active_ratio{}": 0.16,
        "gputally_gpu_bandwidth_ratio{}": 0.08,
        "gputally_gpu_power_watts{}": 312.5,
        "gputally_gpu_energy_joules_total{}": 5_000_000.25,
        "gputally_gpu_assignments_known{}": 1,
        "gputally_gpu_processes_known{}": 1,
        "gputally_gpu_replicas{}": 4,
        'gputally_gpu_pod_replicas{,holder_namespace="ns",holder_pod="a"}': 2,
        f'gputally_gpu_pod_memory_bytes{{,holder_pod_uid="{pod_uid("a")}"}}': 6 * GIB,
        f'gputally_gpu_pod_memory_bytes{{,holder_pod_uid="{pod_uid("b")}"}}': GIB,
        f'gputally_gpu_pod_compute_hint_ratio{{,holder_pod_uid="{pod_uid("a")}"}}': 0.75,
    }
    subprocess.run([require("promtool"), "check", "metrics"], input=page, text=True, check=True)


def test_mig_instances_are_units_and_compute_instances_are_not(node):
    node.start_process(11, "b")

    def instance(uuid, number, profile, *processes, busy):
        name = f"NVIDIA H100 80GB HBM3 MIG {profile}"
        return Gpu(uuid, processes, name, number, total=10 * GIB * int(profile[-4]), busy=busy)

    instances = [
        instance("MIG-a", 2, "1c.3g.40gb", Process(10, GIB), busy=50),
        instance("MIG-b", 2, "2c.3g.40gb", Process(11, 2 * GIB), busy=50),
        instance("MIG-c", 9, "1g.10gb", busy=0),
    ]
    node.set_cards(Gpu(CARD, instances=instances, counters=True))
    pods = [Pod("ns", "a", ["MIG-a"]), Pod("ns", "b", ["MIG-b"])]
    with kubelet(node.socket, pods, ["MIG-a", "MIG-b", "MIG-c"]):
        page = node.snapshot("prometheus")

    assert values(page, "agent_fault") == {}
    sizes = values(page, "gpu_memory_total_bytes", "gpu_i_profile")
    assert sizes == {"3g.40gb": 40 * GIB, "1g.10gb": 10 * GIB}
    assert values(page, "gpu_busy_ratio", "gpu_i_id") == {"2": 0.5, "9": 0}
    assert values(page, "gpu_replicas", "gpu_i_id") == {"2": 2, "9": 1}
    assert values(page, "gpu_power_watts", "gpu_i_id") == {"": 312.5}
    memory = values(page, "gpu_pod_memory_bytes", "holder_pod_uid")
    assert memory == {pod_uid("a"): GIB, pod_uid("b"): 2 * GIB}


def test_lists_longer_than_any_first_buffer_arrive_whole(node):
    for pid in range(1000, 1300):
        node.start_process(pid, "a")
    node.set_cards(Gpu(CARD, [Process(pid, MIB) for pid in range(1000, 1300)]))
    pods = [Pod("ns", f"pod-{n:0200}", [f"{CARD}::{n}"]) for n in range(1000)]
    with kubelet(node.socket, pods):
        (card,) = node.json()["gpus"]
    assert (len(card["processes"]), len(card["assignments"])) == (300, 1000)
    assert card["replicas"] is None


def test_an_old_driver_gives_what_it_has(node):
    node.library = node.library.with_name("libnvml_simulator_old.so")
    node.set_cards(Gpu(CARD, [Process(10, GIB), Process(11, 2 * GIB)]))
    (card,) = node.json()["gpus"]
    assert [(p["pid"], p["memory_bytes"]) for p in card["processes"]] == [(10, GIB), (11, 2 * GIB)]
    assert card["memory_total_bytes"] == 80 * GIB
    assert card["memory_reserved_bytes"] is card["energy_joules"] is card["sm_active"] is None


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        pytest.param(lambda n: (n.root / "proc/10/cgroup").unlink(), "process_gone", id="exited"),
        pytest.param(lambda n: n.start_process(10, "b", UPTIME + 1), "process_gone", id="reused"),
        pytest.param(lambda n: n.set_pid_namespace(4026532999), "pids_hidden", id="hidden"),
    ],
)
def test_a_process_that_cannot_be_trusted_is_nobodys(node, change, fault):
    change(node)
    reading = node.json()
    (process,) = reading["gpus"][0]["processes"]
    assert (process["memory_bytes"], process["pod_uid"], process["in_pod"]) == (GIB, None, None)
    assert not reading["gpus"][0]["processes_known"]
    assert faults(reading) == {fault}


@pytest.mark.parametrize(
    ("card", "missing", "processes_known"),
    [
        (Gpu(CARD, [Process(10, NOT_AVAILABLE)]), "gpu_pod_memory_bytes", 0),
        (Gpu(CARD, failures={"GetGraphicsRunning": 999}), "gpu_pod_memory_bytes", 0),
        (Gpu(CARD, failures={"GetComputeRunning": 3}), "gpu_pod_memory_bytes", 0),
        (Gpu(CARD, failures={"MemoryInfo": 999}), "gpu_memory_used_bytes", 1),
        (Gpu(CARD, failures={"Power": 3}), "gpu_power_watts", 1),
        (Gpu(CARD, busy=4000), "gpu_busy_ratio", 1),
    ],
)
def test_what_the_driver_does_not_say_is_left_out(node, card, missing, processes_known):
    node.set_cards(card)
    page = node.snapshot("prometheus")
    assert values(page, missing) == {}
    assert values(page, "gpu_processes_known") == {"0": processes_known}
    assert values(page, "gpu_bandwidth_ratio") == {"0": 0.3}


def test_the_table_names_pods_where_it_can_and_a_trespasser(node):
    node.start_process(11, "b")
    node.start_process(12, "c")
    node.set_cards(Gpu(CARD, [Process(pid, GIB) for pid in (10, 11, 12)]))
    for name in "ab":
        (node.root / f"var/log/pods/ns_{name}_{pod_uid(name)}").mkdir(parents=True)
    with kubelet(node.socket, [Pod("ns", "a", [CARD])], [CARD]):
        table = node.snapshot("table")
    assert "ns/a\n" in table
    assert "ns/b (trespass)" in table
    assert pod_uid("c") in table


def test_masked_names_still_join_and_no_other_text_leaves(node):
    node.write("key", "0123456789abcdef0123456789abcdef\n")
    (node.root / f"var/log/pods/secret-team_secret-pod_{pod_uid('a')}").mkdir(parents=True)
    mask = ["--mask", "--mask-key-file", node.root / "key"]
    with kubelet(node.socket, [Pod("secret-team", "secret-pod", [CARD])], [CARD]):
        forms = {form: node.snapshot(form, *mask) for form in ("table", "json", "prometheus")}
    assert not any("secret" in text for text in forms.values())
    (card,) = json.loads(forms["json"])["gpus"]
    assert card["assignments"][0]["pod"] == card["processes"][0]["pod"] is not None
    assert node.run("snapshot", "--mask").returncode == 2


CAPTURES = {
    "a10g": (23028, 435, [(725, 22)]),
    "a100-sxm4-v12": (81920, 869, []),
    "gtx-1070-ti": (4096, None, None),
    "rtx-3080-v12": (10240, 173, [(835, 550), (1481, 18), (2214, 79), (4044, 541), (42416, 159)]),
}


def test_real_nvidia_smi_xml(node, shared):
    files = sorted((shared / "data").rglob("*.xml"))
    assert {file.stem for file in files} == set(CAPTURES)
    for file in files:
        total, reserved, processes = CAPTURES[file.stem]
        (card,) = node.json("--smi-xml", file)["gpus"]
        assert f"<uuid>{card['uuid']}</uuid>" in file.read_text()
        assert card["memory_total_bytes"] == total * MIB
        assert card["memory_reserved_bytes"] == (reserved and reserved * MIB)
        listed = card["processes"]
        assert (listed and [(p["pid"], p["memory_bytes"] / MIB) for p in listed]) == processes
        for form in ("table", "json", "prometheus"):
            assert "/usr/" not in node.snapshot(form, "--smi-xml", file)


def test_real_xml_of_a_partitioned_card(node, shared):
    (card,) = node.json("--smi-xml", shared / "data/telegraf/a100-sxm4-v12.xml")["gpus"]
    instances = [(i["gpu_instance_id"], i["profile"]) for i in card["mig_instances"]]
    assert instances == [(number, "1g.20gb") for number in (3, 4, 5, 6)]
    assert (card["busy"], card["power_watts"]) == (None, 67.03)


def test_real_cgroup_files(node, shared):
    files = sorted((shared / "data/coroot-cgroup").glob("*.cgroup"))
    for file in files:
        node.write(f"proc/{file.stem}/cgroup", file.read_text())
    node.set_cards(Gpu(CARD, [Process(int(file.stem), MIB) for file in files]))
    (card,) = node.json()["gpus"]
    assert card["processes_known"]
    assert {p["pid"]: (p["pod_uid"], (p["container_id"] or "")[:8]) for p in card["processes"]} == {
        100: (None, ""),
        200: (None, "b43d92bf"),
        300: ("6a4ce4a0-ba47-11ea-b2a7-0cc47ac5979e", "17db96a2"),
        400: ("8712f785-1a3e-41ec-a00b-e2dcc77431cb", "73051af2"),
        500: (None, "ba7b10d1"),
        550: (None, ""),
        600: (None, ""),
        700: (None, ""),
    }


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "smi.xml:1: not XML"),
        ("<nvidia_smi_log>\n<gpu>\n<uuid>GPU-1</uu", "smi.xml:3: not XML"),
        ("<html/>", "no <gpu>"),
        ("<nvidia_smi_log><gpu/></nvidia_smi_log>" * 2, "several readings"),
        pytest.param("<a>" * 200_000, "not XML", id="deep"),
        pytest.param(" " * (17 * MIB), "larger than 16 MiB", id="large"),
    ],
)
def test_bad_xml_is_refused(node, text, words):
    node.write("smi.xml", text)
    done = node.run("snapshot", "--smi-xml", node.root / "smi.xml")
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["--interval", "0s"], "--interval"),
        (["--listen", "127.0.0.1"], "an IP and a port"),
        (["--listen", "127.0.0.1:70000"], "an IP and a port"),
        (["snapshot", "--timeout", "soon"], "--timeout"),
        (["snapshot", "--kubeconfig", "file"], "--dra"),
        (["snapshto"], "snapshto"),
    ],
)
def test_wrong_usage_is_refused(node, args, words):
    done = node.run(*args)
    assert done.returncode == 2
    assert words in done.stderr


def test_a_snapshot_without_a_driver_says_what_to_try(node):
    node.library = node.root / "absent.so"
    done = node.run("snapshot")
    assert (done.returncode, done.stdout) == (1, "")
    assert "--smi-xml" in done.stderr
