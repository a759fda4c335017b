"""The worked bills and real captures, from files and through real servers."""

import re
import subprocess
import sys

import pytest
from support import cases, peers


def test_every_worked_bill_is_right(gputally, shared):
    done = subprocess.run(
        [sys.executable, shared / "check-bill", gputally.path],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout
    assert re.search(r"^([1-9]\d*) of \1 bills right", done.stdout, re.MULTILINE)


@pytest.fixture(scope="module")
def all_cases_in_one_file(shared, tmp_path_factory):
    """Each case under its own `case` label, so that one server can hold them all."""
    lines = []
    for case in cases.histories(shared):
        for file in case.files:
            samples = [line for line in file.read_text().splitlines() if not line.startswith("#")]
            lines += [line.replace("{", f'{{case="{case.name}",', 1) for line in samples]
    path = tmp_path_factory.mktemp("cases") / "all.om"
    path.write_text("\n".join([*lines, "# EOF\n"]))
    return path


SERVERS = [
    pytest.param(peers.prometheus, "remote-read", id="prometheus-remote-read"),
    pytest.param(peers.prometheus, "json", id="prometheus-json"),
    pytest.param(peers.victoria_metrics, "auto", id="victoria-metrics"),
]


@pytest.mark.parametrize(("server", "protocol"), SERVERS)
def test_a_server_gives_the_bills_of_its_files(
    gputally, shared, all_cases_in_one_file, server, protocol
):
    with server([all_cases_in_one_file]) as url:
        for case in cases.histories(shared):
            source = ["--prometheus", url, "--protocol", protocol]
            served = gputally.json("report", *source, f'--selector=case="{case.name}"', *case.args)
            assert served == gputally.json("report", *case.files, *case.args), case.name


VLLM = "vllm-agg-0-vllmdecodeworker-s65j5"
QUERY = "aicr/prometheus-query-DCGM_FI_DEV_{}.json"


# Each figure was counted in the file: its distinct UUIDs, and the one card that names a workload.
@pytest.mark.parametrize(
    ("capture", "hours", "busy"),
    [
        ("aicr/h100x8.prom", {VLLM: 1, "free": 7}, 0),
        (QUERY.format("GPU_UTIL"), {VLLM: 1, "free": 15}, 0),
        (QUERY.format("FB_USED"), {VLLM: 1, "free": 15}, None),
        (QUERY.format("POWER_USAGE"), {VLLM: 1, "free": 15}, None),
        (QUERY.format("GPU_TEMP"), {VLLM: 1, "free": 15}, None),
        ("k8s-ai-conformance/kops-l4.prom", {"free": 1}, 0),
        ("k8s-ai-conformance/upcloud-l40s.prom", {"free": 1}, 0),
    ],
)
def test_real_captures(gputally, shared, capture, hours, busy):
    bill = gputally.json("report", shared / "data" / capture, "--by", "pod", "--price", "2")
    assert bill["window"]["snapshot"]
    assert cases.hours_by_party(bill) == hours
    assert bill["gpus"] == sum(hours.values())
    assert bill["total"]["cost"] == f"{2 * bill['gpus']}.00"
    assert bill["total"]["busy_gpu_hours"] == busy
