"""The bill and OpenCost, joined to calls, traces and batch results."""

from decimal import Decimal

import pytest
from support.calls import PRICES, allocation, at, call, reply, save_reply, save_table
from support.fake_server import Reply, fake_server, json_reply
from support.scrapes import card, save, series

MINUTES = range(181)
WINDOW = ["--start", at(0), "--end", at(180)]
# Either way each card costs 4 an hour.
PER_GPU = "prices: 4\n"
PER_NODE = "prices: [{per_node_hour: 12}]\n"


@pytest.fixture
def metrics(tmp_path):
    """Three hours of serving/llama, of lab/train, and of a free card."""
    lines = [card(2, 0, MINUTES)]
    for index, (namespace, name) in enumerate([("serving", "llama"), ("lab", "train")]):
        pod = {"namespace": namespace, "pod": f"{name}-0"}
        owner = {"owner_kind": "StatefulSet", "owner_name": name}
        lines += [
            card(index, 50, MINUTES, **pod),
            series("kube_pod_owner", 1, MINUTES, **pod, **owner),
        ]
    return save(tmp_path / "metrics.om", *lines)


@pytest.fixture
def outcomes(gputally, tmp_path, metrics):
    def report(calls, *flags, config=PER_GPU + PRICES, source=("--metrics", metrics, *WINDOW)):
        (tmp_path / "gputally.yaml").write_text(config)
        tables = [save_table(tmp_path / "calls.csv", *calls)] if calls else []
        return gputally.json(
            "outcomes", *tables, "--config", tmp_path / "gputally.yaml", *source, *flags
        )

    return report


def costs(report):
    """Of each workflow, and of each idle and unjoined line. They must sum to the total."""
    parts = {row["workflow"]: Decimal(row["cost"]) for row in report["workflows"]}
    for kind in ("idle", "unjoined"):
        parts |= {f"{kind} {row['name']}": Decimal(row["cost"]) for row in report[kind]["lines"]}
    assert sum(parts.values()) == Decimal(report["total"]["cost"])
    return parts


# Weighted, the second has three times the tokens of the first.
SERVED = [
    call("a", 10, model="llama", workflow="reads"),
    call("b", 50, model="llama", workflow="writes", output_tokens=500),
]
SHARES = {"reads": 1, "writes": 3, "idle serving/llama": 8}
OTHERS = {"idle (free GPUs)": 12, "unjoined lab/train": 12}


def test_a_self_hosted_model_costs_its_share_and_quiet_hours_are_idle(outcomes):
    report = outcomes(SERVED)
    assert costs(report) == SHARES | OTHERS
    [server] = report["self_hosted"]
    assert server["cost_per_million_tokens"] == "1600.000000"
    assert server["cost_per_million_tokens_with_idle"] == "4800.000000"


@pytest.mark.parametrize(
    ("flags", "want"),
    [
        ([], SHARES),
        (["--period", "1d"], {"reads": 3, "writes": 9}),
        (["--token-weights", "output=0"], SHARES | {"reads": 2, "writes": 2}),
    ],
)
def test_the_split_can_be_changed(outcomes, flags, want):
    assert costs(outcomes(SERVED, "--namespace", "serv*", *flags)) == want


@pytest.mark.parametrize(
    ("minute", "want"), [(10, {"w": 1}), (-10, {})], ids=["other models", "no trace in the window"]
)
def test_a_server_that_nobody_called_is_idle(outcomes, minute, want):
    assert costs(outcomes([call("a", minute)])) == want | {"idle serving/llama": 12} | OTHERS


def test_a_ledger_gives_the_same(gputally, outcomes, metrics, tmp_path):
    gputally.ok("collect", metrics, "--ledger", tmp_path / "gpus.db")
    assert (
        costs(outcomes(SERVED, source=["--ledger", tmp_path / "gpus.db", *WINDOW]))
        == SHARES | OTHERS
    )


@pytest.mark.parametrize(
    "cells",
    [
        pytest.param({"server": "llama.serving.svc.cluster.local"}, id="the host"),
        pytest.param({"namespace": "serving", "pod": "llama-0"}, id="the span's own pod"),
        pytest.param({"model": "llama"}, id="the model's name"),
    ],
)
def test_the_server_is_found_without_config(outcomes, cells):
    report = outcomes([call("a", **{"model": "own"} | cells)], config=PER_GPU)
    assert costs(report) == {"w": 4, "idle serving/llama": 8} | OTHERS


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({"source": []}, id="no source"),
        pytest.param({"config": PRICES}, id="no price"),
        pytest.param({"config": PRICES + "prices: {H100: 4}"}, id="no price for this card"),
        pytest.param({"config": PER_GPU + PRICES.replace("/llama", "/lama")}, id="a wrong name"),
    ],
)
def test_a_model_without_a_bill_is_unpriced(outcomes, options):
    report = outcomes(SERVED, **options)
    assert report["total"]["cost"] is None
    assert [row["model"] for row in report["unpriced"]] == ["llama"]


def test_batch_results_pay_for_the_work_before_them(outcomes, tmp_path):
    results = [
        {"workload": "lab/train", "time": at(70), "outcome": "x", "verified": "no"},
        {"workload": "train", "time": at(110), "outcome": "y", "verified": "yes"},
    ]
    report = outcomes([], "--outcomes", save_table(tmp_path / "r.csv", *results), "-n", "lab")
    assert costs(report) == {"lab/train": 8, "idle lab/train": 4}
    assert report["total"]["cost_of_failures"] == "4.000000"
    assert report["total"]["cost_per_verified_outcome"] == "12.000000"


def test_a_batch_retry_is_paid_for_and_counts_once(outcomes, tmp_path):
    results = [
        {"workload": "lab/train", "time": at(minute), "outcome": "x", "verified": verdict}
        for minute, verdict in [(50, "no"), (170, "yes")]
    ]
    report = outcomes([], "--outcomes", save_table(tmp_path / "r.csv", *results), "-n", "lab")
    want = {"attempts": 2, "outcomes": 1, "cost": "12.000000", "cost_of_retries": "4.000000"}
    assert want.items() <= report["total"].items()


def test_a_batch_result_of_an_unknown_workload_is_not_free(outcomes, tmp_path):
    result = {"workload": "lab/other", "time": at(70), "outcome": "x", "verified": "yes"}
    report = outcomes([], "--outcomes", save_table(tmp_path / "r.csv", result))
    assert report["total"]["cost_per_verified_outcome"] is None
    assert any("lab/other" in text and "r.csv:2" in text for text in report["warnings"])


def test_a_workload_s_cost_goes_to_its_traces_by_duration(outcomes, tmp_path):
    agent = {"namespace": "shop", "workload": "agent", "input_tokens": 0}
    calls = [
        call("a", 0, workflow="short", end=at(10), **agent),
        call("b", 30, workflow="long", end=at(70), **agent),
        call("c", 0, workflow="elsewhere"),
    ]
    file = save_reply(
        tmp_path / "opencost.json",
        allocation("shop/agent", cpuCost=9, pvCost=3, gpuCost=100),
        allocation("shop/web", ramCost=5),
        allocation("__idle__", cpuCost=2),
    )
    # The same file twice counts once.
    report = outcomes(calls, "--opencost", file, "--opencost", file, source=[])
    assert costs(report) == {
        "short": 1,
        "long": 7,
        "elsewhere": 1,
        "idle shop/agent": 4,
        "idle (idle CPU and memory)": 2,
        "unjoined shop/web": 5,
    }
    assert report["opencost"]["gpu_cost_left_out"] == "100.000000"
    assert "no workload for 1 trace" in report["method"]["unjoined"]


@pytest.mark.parametrize(("price", "other"), [(PER_GPU, 1116), (PER_NODE, 1003)])
def test_a_whole_node_price_covers_cpu_and_memory(outcomes, tmp_path, price, other):
    file = save_reply(
        tmp_path / "opencost.json",
        allocation("serving/llama", cpuCost=2, ramCost=1, networkCost=3, gpuCost=50),
        allocation("shop/beside-the-gpus", node="n", cpuCost=10),
        allocation("__idle__", node="n", cpuCost=100),
        allocation("shop/far-away", node="m", cpuCost=1000),
    )
    total = outcomes(SERVED, "--opencost", file, config=price + PRICES)["total"]
    assert (Decimal(total["gpu_cost"]), Decimal(total["other_cost"])) == (36, other)


@pytest.mark.parametrize(
    ("name", "time", "total", "unjoined"),
    [
        ("allocation-example-output.json", "2023-07-13", "1.778150", ["kube-system", "prometheus"]),
        ("export-sample.csv", "2023-01-02", "0.020987494", []),
    ],
)
def test_the_real_samples_join(outcomes, shared, name, time, total, unjoined):
    own = {"namespace": "opencost", "workload": "opencost", "input_tokens": 0}
    file = shared / "data/opencost-website" / name
    report = outcomes([call("a", time=f"{time}T12:30:00Z", **own)], "--opencost", file, source=[])
    assert report["total"]["cost"] == total
    assert costs(report)["w"] > 0
    assert [line["name"] for line in report["unjoined"]["lines"]] == unjoined


def test_a_server_is_asked_a_day_at_a_time_without_prometheus_s_token(outcomes, monkeypatch):
    monkeypatch.setenv("GPUTALLY_BEARER_TOKEN", "for-prometheus")
    with fake_server(lambda _: json_reply(reply(allocation("shop/web", cpuCost=5)))) as server:
        report = outcomes([call("a"), call("b", 25 * 60)], "--opencost", server.url, source=[])
    assert costs(report) == {"w": 2, "unjoined shop/web": 5}
    windows = [request.form["window"] for request in server.sent_to("/allocation")]
    assert windows == [f"{at(0)},{at(24 * 60)}", f"{at(24 * 60)},{at(26 * 60)}"]
    assert not any("Authorization" in request.headers for request in server.requests)


@pytest.mark.parametrize(
    "answer", [Reply(404), Reply(200, b"<html>"), json_reply({"code": 500, "message": "no data"})]
)
def test_a_failing_server_gives_no_smaller_answer(gputally, tmp_path, answer):
    with fake_server(lambda _: answer) as server:
        done = gputally(
            "outcomes", save_table(tmp_path / "c.csv", call("a")), "--opencost", server.url
        )
    assert (done.returncode, done.stdout) == (1, "")
    assert server.url in done.stderr
