"""The agent among real peers: Prometheus on the way to a bill, and a Kubernetes API server."""

import json
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.kubelet import Pod, kubelet
from support.kubernetes import control_plane
from support.node import GIB, ROOT, Gpu, Process, eventually, gpu_uuid, pod_uid, simulated_node
from support.peers import call, scraping_prometheus

CARD = gpu_uuid(0)
SHARERS = {"a": 30 * GIB, "b": 20 * GIB, "c": 10 * GIB}


@pytest.fixture
def node():
    with simulated_node() as made:
        yield made


@contextmanager
def kube_state_metrics(folder):
    lines = ['kube_node_info{node="node-1"} 1']
    for pod in [*SHARERS, "intruder"]:
        own = f'namespace="ns",pod="{pod}",uid="{pod_uid(pod)}"'
        lines.append(f'kube_pod_info{{{own},node="node-1"}} 1')
        lines.append(f'kube_pod_status_phase{{{own},phase="Running"}} 1')
        if pod in SHARERS:
            request = f'{own},node="node-1",container="main",resource="nvidia_com_gpu"'
            lines.append(f"kube_pod_container_resource_requests{{{request}}} 1")
    (folder / "metrics").write_text("\n".join([*sorted(lines), ""]))
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def seconds_scraped(url):
    """A window of whole seconds in which both targets were up, once there is one."""
    reply = json.loads(call(f"{url}/api/v1/query?query=up[5m]"))
    times = [[t for t, up in one["values"] if up == "1"] for one in reply["data"]["result"]]
    if len(times) < 2 or not all(times):
        return None
    start, end = int(max(t[0] for t in times)) + 1, int(min(t[-1] for t in times))
    return (start, end) if end > start else None


def test_a_scraped_agent_bills_three_sharers_the_driver_and_a_trespasser(gputally, node, tmp_path):
    memory = {**SHARERS, "intruder": 5 * GIB}
    for pid, pod in enumerate(memory, 10):
        node.start_process(pid, pod)
    processes = [Process(pid, size) for pid, size in enumerate(memory.values(), 10)]
    node.set_cards(Gpu(CARD, processes, reserved=GIB))
    pods = [Pod("ns", pod, [f"{CARD}::{n}"]) for n, pod in enumerate(SHARERS)]
    with (
        kubelet(node.socket, [*pods, Pod("ns", "intruder")], [f"{CARD}::{n}" for n in range(4)]),
        node.agent(interval="1s") as agent,
        kube_state_metrics(tmp_path) as port,
        scraping_prometheus([{"targets": [f"127.0.0.1:{p}" for p in (agent.port, port)]}]) as url,
    ):
        start, end = eventually(lambda: seconds_scraped(url))
        window = ["--start", start, "--end", end]
        bill = gputally.json("report", "--prometheus", url, *window, "--by", "namespace,pod")

    total = bill["total"]["gpu_hours"]
    assert bill["gpus"] == 1
    assert total == pytest.approx((end - start) / 3600, rel=0.01)
    gibibytes = {
        (row["kind"], row["key"].get("pod")): 80 * row["gpu_hours"] / total for row in bill["rows"]
    }
    want = {("held", pod): size / GIB for pod, size in SHARERS.items()}
    want |= {("trespass", "intruder"): 5, ("driver", None): 1, ("free", None): 14}
    assert gibibytes == pytest.approx(want, abs=0.3)
    assert not any(row["estimated_gpu_hours"] for row in bill["rows"])


def resource_slice(node_name, uuid):
    return {
        "apiVersion": "resource.k8s.io/v1",
        "kind": "ResourceSlice",
        "metadata": {"name": node_name},
        "spec": {
            "driver": "gpu.nvidia.com",
            "nodeName": node_name,
            "pool": {"name": node_name, "generation": 1, "resourceSliceCount": 1},
            "devices": [{"name": "gpu-0", "attributes": {"uuid": {"string": uuid}}}],
        },
    }


def test_the_manifests_apply_and_their_rights_are_what_dra_needs(node):
    # DRA's device names are not the driver's indexes.
    node.set_cards(Gpu(CARD), Gpu(gpu_uuid(1)))
    pods = [Pod("ns", "a", claims=[("gpu.nvidia.com", "node-1", "gpu-0")])]
    with control_plane() as cluster, kubelet(node.socket, pods, []):
        apply = ["apply", "--validate=strict", "--warnings-as-errors", "-f"]
        cluster.kubectl(*apply, ROOT / "deploy/agent.yaml")
        cluster.create(resource_slice("node-1", gpu_uuid(1)), resource_slice("node-2", CARD))
        token = cluster.kubectl("-n", "gputally-agent", "create", "token", "gputally-agent").stdout
        config = cluster.kubeconfig_for(node.root / "kubeconfig", {"token": token.strip()})
        dra = ["--dra", "--kubeconfig", config]

        def assignments(*args):
            return [card["assignments"] for card in node.json(*args)["gpus"]]

        assert assignments() == [None, None]
        assert assignments(*dra) == [None, None]
        assert "resourceslices" in node.run("snapshot", *dra).stderr

        cluster.kubectl(*apply, ROOT / "deploy/agent-dra.yaml")
        held = [{"namespace": "ns", "pod": "a", "replicas": 1}]
        eventually(lambda: assignments(*dra) == [[], held])
        with node.agent(*dra) as agent:
            eventually(lambda: agent.values("gpu_pod_replicas") == {"1": 1})
            cluster.kubectl("delete", "resourceslice", "node-1")
            eventually(lambda: agent.faults() == {"claim_unresolved"})
