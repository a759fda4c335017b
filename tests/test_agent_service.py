"""The agent as a server: its faults and its listener."""

import fcntl
import socket
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest
from support.kubelet import Pod, grpc, kubelet
from support.node import CRASH, GIB, HANG, Gpu, Process, eventually, gpu_uuid, simulated_node

CARDS = [gpu_uuid(number) for number in range(3)]
PODS = [Pod("ns", "a", [CARDS[0]])]
SHORT_TIMEOUT = ["--timeout", "1s"]


def cards(**failures_of_the_second):
    return [
        Gpu(CARDS[0], [Process(10, GIB)], counters=True),
        Gpu(CARDS[1], counters=True, failures=failures_of_the_second),
        Gpu(CARDS[2], counters=True),
    ]


@pytest.fixture
def node():
    with simulated_node() as made:
        made.start_process(10, "a")
        made.set_cards(*cards())
        yield made


@pytest.mark.parametrize(
    ("failures", "fault"),
    [
        ({"Handle": 15}, "card_lost"),
        ({"MigMode": 999}, "driver_error"),
        ({"MemoryInfo": HANG}, "driver_hung"),
        ({"ComputeRunning": CRASH}, "driver_crashed"),
    ],
)
def test_a_broken_card_costs_only_itself_and_comes_back(node, failures, fault):
    with kubelet(node.socket, PODS, CARDS), node.agent(*SHORT_TIMEOUT) as agent:
        node.set_cards(*cards(**failures))
        eventually(lambda: agent.faults() == {fault} and agent.values("agent_fault") == {"1": 1})
        eventually(lambda: agent.values("gpu_sm_active_ratio") == {"0": 0.4, "2": 0.4})
        assert CARDS[1] not in agent.get("/metrics")[1]
        assert agent.get("/healthz")[0] == 200

        node.set_cards(*cards())
        eventually(lambda: len(agent.values("gpu_busy_ratio")) == 3 and not agent.faults())


@pytest.mark.parametrize(
    ("failures", "fault", "health"),
    [
        pytest.param({"Init": 9}, "no_driver", 200, id="no module"),
        pytest.param({"Init": 18}, "driver_error", 503, id="upgraded under the container"),
        pytest.param({"Init": 999}, "driver_error", 503, id="devices lost to a systemd reload"),
    ],
)
def test_a_broken_driver_leaves_no_old_values(node, failures, fault, health):
    with kubelet(node.socket, PODS, CARDS), node.agent() as agent:
        node.set_cards(*cards(), failures=failures)
        eventually(lambda: agent.faults() == {fault})
        assert "gputally_gpu_" not in agent.get("/metrics")[1]
        assert agent.get("/healthz")[0] == health

        node.set_cards(*cards())
        eventually(lambda: not agent.faults())
        assert agent.get("/healthz")[0] == 200
        assert agent.log.read_text().count("nvmlInit") == 1


def test_a_stale_reading_is_withdrawn_while_the_driver_hangs(node):
    with node.agent("--timeout", "0.5s") as agent:
        node.set_cards(*cards(), failures={"Init": HANG})
        eventually(lambda: agent.faults() == {"no_reading"})
        assert "gputally_gpu_" not in agent.get("/metrics")[1]
        assert agent.get("/healthz")[0] == 200
        eventually(lambda: "driver_hung" in agent.faults())


def test_a_hang_in_shutdown_loses_no_reading(node):
    node.set_cards(*cards(), failures={"Shutdown": HANG})
    assert len(node.json(*SHORT_TIMEOUT)["gpus"]) == 3


def test_nothing_is_open_between_readings_and_sigterm_ends_it(node):
    with node.agent(interval="1h") as agent, (node.root / "nvml.device").open() as device:
        fcntl.flock(device, fcntl.LOCK_EX | fcntl.LOCK_NB)
        mapped = Path(f"/proc/{agent.process.pid}/maps").read_text()
        assert "libnvidia-ml" not in mapped
        assert "libcurl" not in mapped
        agent.process.terminate()
        assert agent.process.wait(60) == 0


def test_a_restarting_kubelet_makes_assignments_unknown_and_nothing_else(node):
    def known():
        return agent.values("gpu_assignments_known")["0"]

    with node.agent() as agent:
        assert (known(), agent.faults()) == (0, {"kubelet_unreachable"})
        with kubelet(node.socket, PODS, CARDS):
            eventually(known)
        eventually(lambda: not known())
        assert agent.values("gpu_pod_replicas") == {}
        assert agent.values("gpu_pod_memory_bytes") == {"0": GIB}
        with kubelet(node.socket, [], CARDS):
            eventually(lambda: agent.faults() == {"kubelet_not_ready"})
            assert not known()
        with kubelet(node.socket, PODS, CARDS):
            eventually(known)


def never_answer(_, context):
    ended = threading.Event()
    if context.add_callback(ended.set):
        ended.wait(60)
    return b""


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (lambda _, call: call.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "slow down"), "slow down"),
        (lambda *_: b"\x0a\x7fshort", "not a PodResources message"),
        (lambda *_: bytes(17 << 20), "larger than 16 MiB"),
        (never_answer, "no answer in time"),
    ],
)
def test_a_bad_answer_from_the_kubelet_is_a_fault(node, answer, words):
    with kubelet(node.socket, PODS, CARDS, list_pods=answer):
        reading = node.json(*(SHORT_TIMEOUT if answer is never_answer else []))
    assert [card["assignments"] for card in reading["gpus"]] == [None] * 3
    assert words in reading["faults"][0]["message"]


def test_saved_xml_is_served_and_read_again(node):
    xml = "<nvidia_smi_log><gpu><uuid>GPU-1</uuid><utilization><gpu_util>50 %</gpu_util>"
    node.write("smi.xml", xml + "</utilization></gpu></nvidia_smi_log>")
    with node.agent("--smi-xml", node.root / "smi.xml") as agent:
        assert agent.values("gpu_busy_ratio") == {"0": 0.5}
        node.write("smi.xml", xml)
        eventually(lambda: agent.faults() == {"bad_xml"})
        assert agent.values("gpu_busy_ratio") == {}


def exchange(agent, request):
    with socket.create_connection(("127.0.0.1", agent.port), timeout=60) as connection:
        connection.sendall(request)
        connection.shutdown(socket.SHUT_WR)
        answer = b""
        try:
            while part := connection.recv(65536):
                answer += part
        except ConnectionResetError:
            pass  # The server left a refused request unread.
        return answer


def test_the_listener_answers_get_and_head_and_refuses_the_rest(node):
    statuses = {
        b"GET /healthz?verbose HTTP/1.1\r\n\r\n": 200,
        b"GET /other HTTP/1.0\r\n\r\n": 404,
        b"POST /metrics HTTP/1.1\r\nContent-Length: 0\r\n\r\n": 405,
        b"GET /metrics HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}": 413,
        b"GET /metrics HTTP/1.1\r\nCookie: " + b"x" * 17_000 + b"\r\n\r\n": 431,
        b"\x16\x03\x01 not HTTP\r\n\r\n": 400,
    }
    with node.agent(interval="1h") as agent:
        for request, status in statuses.items():
            assert exchange(agent, request).startswith(b"HTTP/1.1 %d " % status), request[:40]
        both = exchange(agent, b"HEAD /healthz HTTP/1.1\r\n\r\nGET /healthz HTTP/1.1\r\n\r\n")
        assert (both.count(b"Content-Length: 3"), both.count(b"ok\n")) == (2, 1)
        assert "in use" in node.run("--listen", f"127.0.0.1:{agent.port}").stderr


def test_idle_connections_do_not_lock_out_a_health_check(node):
    with node.agent(interval="1h") as agent, ExitStack() as stack:
        address = ("127.0.0.1", agent.port)
        idle = [stack.enter_context(socket.create_connection(address, 20)) for _ in range(100)]
        assert agent.get("/healthz")[0] == 200
        assert idle[0].recv(1) == b""
