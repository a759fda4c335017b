"""What `serve` answers: the commands' JSON, OpenCost's shape, and metrics."""

import csv
import json
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
import yaml
from support import calls, scrapes
from support.peers import python_with, require
from support.server import serving

SUPPORT = Path(__file__).parent / "support"
WEEK = "start=2026-10-05&end=2026-10-12"
WINDOW = "window=2026-10-05T00:00:00Z,2026-10-12T00:00:00Z"


@pytest.fixture(scope="module")
def flags(gputally, demo_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    config = folder / "gputally.yaml"
    usual = (demo_folder / "gputally.yaml").read_text()
    config.write_text(f"{usual}\nbudgets: {{search: 100}}\n{calls.PRICES}")
    traces = calls.save_table(
        folder / "calls.csv", calls.call("a", verified="true"), calls.call("b")
    )
    ledger = folder / "ledger.db"
    week = ("--start", "2026-10-05", "--end", "2026-10-12")
    gputally.ok("collect", demo_folder / "metrics.om.gz", traces, "--ledger", ledger, *week)
    accept = ("--accept", "incomplete,unfinished", "--spread", "--no-waste")
    gputally.ok("ledger", "close", "2026-10", ledger, "--config", config, *accept)
    return ["--ledger", ledger, "--config", config]


@pytest.fixture(scope="module")
def server(gputally, flags):
    with serving(gputally.path, *flags) as running:
        yield running


@pytest.mark.parametrize(
    "command, query",
    [
        ("report", WEEK),
        ("report", f"{WEEK}&by=team,model&by=label:team&activity=true&basis=SLOTS"),
        ("report", f"{WEEK}&namespace=search,assist*&by=pod&price=9&timezone=Europe/Berlin"),
        ("report", "end=2026-10-08&last=24h&team=research&format=csv"),
        ("report", "month=2026-10&spread=true"),
        ("report", "month=2026-10&format=focus"),
        ("report", "closed=2026-10&by=workload"),
        ("waste", f"{WEEK}&idle-after=3h&headroom=0.3"),
        ("outcomes", ""),
        ("outcomes", f"{WEEK}&compare=model&namespace=search&period=1d"),
        ("capacity", f"{WEEK}&request=8:H100"),
    ],
)
def test_a_route_gives_what_its_command_prints(gputally, flags, server, command, query):
    typed = [f"--{field}" for field in query.split("&") if field]
    if "format" not in query:
        typed.append("--format=json")
    printed = gputally.ok(command, *flags, *typed).stdout
    assert server.text(f"/api/v1/{command}?{query}").splitlines() == printed.splitlines()


@pytest.mark.parametrize(
    "path, status, words",
    [
        ("/api/v1/report?config=/etc/hostname", 400, "is not a parameter"),
        ("/api/v1/report?output=x", 400, "is not a parameter"),
        ("/api/v1/outcomes?opencost=http://127.0.0.1:1", 400, "is not a parameter"),
        ("/api/v1/waste?patches=x", 400, "is not a parameter"),
        (f"/api/v1/waste?{WEEK}&time-limit=1h", 400, "the most here"),
        (f"/api/v1/report?{WEEK}&by=colour", 400, "is not a field"),
        ("/api/v1/report?basis=luck", 400, "luck"),
        ("/api/v1/report?last=%zz", 400, "is not encoded"),
        ("/api/v1/report?team=a%00b", 400, "control characters"),
        ("/api/v1/report?month=2020-01", 400, "no GPU metrics"),
        ("/api/v1/report?team=,&by=pod", 400, "has no value"),
        ("/fleet?format=json", 400, "no such download"),
        ("/allocation", 400, "window"),
        (f"/allocation?{WINDOW}&step=1m", 400, "whole hours"),
        ("/v1/traces", 405, "POST"),
        ("/../etc/passwd", 404, "nothing here"),
    ],
)
def test_a_bad_request_is_told_why(server, path, status, words):
    answer = server.ask(path)
    assert answer.status == status
    assert words in json.loads(answer.body)["message"]


def test_an_old_ledger_shows_its_last_outcomes(server):
    assert server.json("/outcomes?format=json")["total"]["attempts"] == 2


def test_the_openapi_file_is_valid_and_true(server, tmp_path):
    file = tmp_path / "openapi.yaml"
    file.write_text(server.text("/api/v1/openapi.yaml"))
    description = yaml.safe_load(file.read_text())
    queries = {"/api/v1/explain": f"{WEEK}&subject=search", "/allocation": WINDOW}
    queries |= {f"/api/v1/{name}": WEEK for name in ("report", "waste", "outcomes", "capacity")}
    for path in queries:
        described = {
            one.get("name") or one["$ref"].rpartition("/")[2]
            for one in description["paths"][path]["get"]["parameters"]
        }
        hint = json.loads(server.ask(f"{path}?nonsense=1").body)["hint"]
        assert described == set(re.split(", | and ", hint.removeprefix("It takes ").rstrip(".")))
    assert all(server.ask(path).status != 404 for path in description["paths"])

    replies = [[path, server.json(f"{path}?{query}")] for path, query in queries.items()]
    python = python_with(SUPPORT / "serve-requirements.txt") / "python"
    check = [python, SUPPORT / "openapi_check.py", file]
    subprocess.run(check, input=json.dumps(replies), text=True, check=True)


def total(reply, figure="totalCost"):
    return sum(one[figure] for step in reply["data"] for one in step.values())


def test_allocations_add_up_to_the_bill(server):
    bill = server.json(f"/api/v1/report?{WEEK}&by=namespace")
    cost = Counter()
    for row in bill["rows"]:
        other = "__idle__" if row["kind"] == "free" else "__unallocated__"
        cost[row["key"].get("namespace", other)] += float(row["cost"])
    (step,) = server.json(f"/allocation?{WINDOW}&aggregate=namespace&includeIdle=true")["data"]
    assert {name: one["gpuCost"] for name, one in step.items()} == pytest.approx(cost, abs=0.05)

    whole = pytest.approx(float(bill["total"]["cost"]), abs=0.01)
    daily = server.json(
        f"/allocation/compute?{WINDOW}&aggregate=controller&step=1d&includeIdle=true"
    )
    assert len(daily["data"]) == 7 and total(daily) == whole
    assert total(daily, "gpuHours") == pytest.approx(bill["total"]["gpu_hours"])
    assert daily["data"][0]["deployment:chat"]["properties"]["namespace"] == "assistant"
    shared = server.json(f"/allocation?{WINDOW}&aggregate=label:team&shareIdle=true")
    assert "__idle__" not in shared["data"][0] and total(shared) == whole
    without_idle = total(server.json(f"/allocation?{WINDOW}"))
    assert without_idle + cost["__idle__"] == pytest.approx(whole.expected, abs=0.02)


def test_an_allocation_has_the_figures_of_opencosts_own(server, shared):
    sample = json.loads(
        (shared / "data/opencost-website/allocation-example-output.json").read_text()
    )
    theirs = sample["data"][0]["kube-system"]
    ours = server.json(f"/allocation?{WINDOW}&aggregate=namespace")["data"][0]["search"]
    lacking = {name for name, value in theirs.items() if value and name not in ours}
    assert not lacking


def test_promtool_accepts_the_metrics(server):
    check = [require("promtool"), "check", "metrics"]
    done = subprocess.run(check, input=server.text("/metrics"), text=True, capture_output=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_metrics_and_the_fleet_page_count_each_card_once(server):
    cards = server.json("/api/v1/report?start=2026-10-11T23:00Z&end=2026-10-12")["gpus"]
    assert sum(value for _, value in server.metric("cards")) == pytest.approx(cards)
    held = sum(value for labels, value in server.metric("cards") if labels["kind"] == "held")
    assert sum(value for _, value in server.metric("pod_cards")) == pytest.approx(held)
    rows = list(csv.DictReader(server.text("/fleet?format=csv").splitlines()))
    assert sum(float(row["share"]) for row in rows) == pytest.approx(cards, abs=0.001)


def test_three_pods_on_one_card_share_its_cost_and_a_lone_one_strands_memory(gputally, tmp_path):
    minutes = range(60)
    sharers = [scrapes.card(0, 30, minutes, namespace="a", pod=f"p{n}") for n in range(3)]
    alone = {"namespace": "b", "pod": "alone", "UUID": "GPU-1", "gpu": "1", "Hostname": "n"}
    memory = scrapes.series("DCGM_FI_DEV_FB_USED", 1024, minutes, **alone, modelName="NVIDIA L4")
    metrics = scrapes.save(tmp_path / "m", *sharers, scrapes.card(1, 0, minutes, **alone), memory)
    gputally.ok("collect", metrics, "--ledger", tmp_path / "l.db", *scrapes.FIRST_HOUR)
    with serving(gputally.path, "--ledger", tmp_path / "l.db", "--price", "3") as server:
        costs = {labels["pod"]: value for labels, value in server.metric("pod_cost_per_hour")}
        assert costs == pytest.approx({"p0": 1, "p1": 1, "p2": 1, "alone": 3})
        busy = {labels["pod"]: value for labels, value in server.metric("pod_busy_ratio")}
        assert busy == pytest.approx({"p0": 0.3, "p1": 0.3, "p2": 0.3, "alone": 0})
        row = list(csv.DictReader(server.text("/fleet?format=csv").splitlines()))[-1]
        assert int(row["used_bytes"]) == 2**30
        assert 21 < int(row["stranded_bytes"]) / 2**30 <= 23


def test_labels_are_bounded_and_the_sum_is_kept(gputally, tmp_path):
    cards = [
        scrapes.card(
            n % 8, 50, [0, 1, 2], UUID=f"G{n}", Hostname=f"n{n // 8}", namespace="a", pod=f"p{n}"
        )
        for n in range(5040)
    ]
    gputally.ok("collect", scrapes.save(tmp_path / "m", *cards), "--ledger", tmp_path / "l.db")
    with serving(gputally.path, "--ledger", tmp_path / "l.db") as server:
        for number in range(5):
            server.ask(f"/made-up-{number}")
        pods = server.metric("pod_cards")
        assert len(pods) == 5001 and sum(value for _, value in pods) == pytest.approx(5040)
        assert server.metric("pods_folded") == [({}, 40)]
        assert not server.metric("pod_cost_per_hour")
        assert "made-up" not in server.text("/metrics")
