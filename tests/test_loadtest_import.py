"""`loadtest --import`: real results of inference-perf, and simulated ones of the other tools."""

import json

import pytest


def vllm(rate, p99_ms, **changes):
    return {
        "model_id": "llama",
        "num_prompts": 1000,
        "request_rate": rate,
        "max_concurrency": None,
        "completed": 1000,
        "total_input_tokens": 200_000,
        "total_output_tokens": 50_000,
        "request_throughput": 30 if rate == "inf" else rate - 0.25,
        "median_ttft_ms": p99_ms / 4,
        "p99_ttft_ms": p99_ms,
        "std_ttft_ms": 99_999,
        "mean_tpot_ms": 10,
        **changes,
    }


def guidellm(strategy, achieved, p90_ms, *, errored=0, incomplete=0, old=False):
    def metric(mean, **percentiles):
        return {"successful": {"mean": mean, "count": 600, "percentiles": percentiles}}

    totals = {"request_totals": {"successful": 600, "errored": errored, "incomplete": incomplete}}
    metrics = {
        "requests_per_second": metric(achieved),
        "request_latency": metric(1, p90=2),
        "time_to_first_token_ms": metric(p90_ms / 2, p001=1, p90=p90_ms, p999=3 * p90_ms),
        "inter_token_latency_ms": metric(10, p99=20),
        "time_per_output_token_ms": metric(500, p99=900),
        "output_token_count": metric(50),
    }
    if old:
        return {"args": {"strategy": strategy}, "metrics": metrics, **totals}
    config = {"strategy": strategy, "backend": {"model": "llama", "api_key": "secret"}}
    return {"config": config, "metrics": metrics | totals, "requests": {"successful": [{}]}}


@pytest.fixture
def judge(gputally, tmp_path):
    def run(documents, *objectives):
        (tmp_path / "results.json").write_text("".join(json.dumps(d) + "\n" for d in documents))
        flags = [f"--slo={objective}" for objective in objectives]
        return gputally.json("loadtest", "--import", tmp_path / "results.json", *flags)

    return run


@pytest.mark.parametrize(
    ("folder", "objective", "rate"),
    [
        ("vllm", "ttft.p90=200ms", 92.2),
        ("vllm+quantization", "ttft.p90=200ms", 170.2),
        ("vllm", "ttft.p99=200ms", 92.2),
        ("vllm+quantization", "ttft.p99=200ms", 127.9),
    ],
)
def test_inference_perf_gives_the_known_rates(gputally, shared, folder, objective, rate):
    path = shared / "data/loadtest-inference-perf" / folder
    result = gputally.json("loadtest", "--import", path, "--slo", objective)
    assert round(result["sustainable_rate"], 1) == rate
    assert (result["binding_objective"], len(result["stages"])) == (objective, 7)


def test_a_stage_that_fell_behind_does_not_pass_on_its_latency(gputally, shared):
    files = sorted((shared / "data/loadtest-inference-perf/vllm").glob("*.json"))
    result = gputally.json("loadtest", "--import", *files, "--slo", "ttft.p90=10s")
    assert round(result["sustainable_rate"], 1) == 92.2
    assert result["binding_objective"] == "behind schedule"


def test_two_tests_in_one_folder_are_not_mixed(gputally, shared):
    done = gputally("loadtest", "--import", shared / "data/loadtest-inference-perf")
    assert (done.returncode, "vllm and vllm+quantization" in done.stderr) == (2, True)


def test_cost_and_curve(gputally, shared):
    flags = ["loadtest", "--import", shared / "data/loadtest-inference-perf/vllm"]
    flags += ["--slo", "ttft.p90=200ms", "--price", "H100=2.00", "--gpus", "2"]
    result = gputally.json(*flags)
    for field, tokens in [("output_tokens", 62.3254), ("tokens", 62.3254 + 204.1018)]:
        cost = 4 / (92.2241 * tokens * 3600) * 1e6
        assert float(result[f"cost_per_million_{field}"]) == pytest.approx(cost, rel=1e-4)
    assert gputally.ok(*flags, "--format", "html").stdout.count('class="dot ') == 7
    table = gputally.ok(*flags).stdout
    assert "92.2 requests/s" in table
    assert max(map(len, table.splitlines())) <= 100


def test_vllm_results_on_a_line_each(judge):
    runs = [vllm("inf", 9000), vllm(20, 150), vllm(10, 80, burstiness=float("inf"))]
    result = judge(runs, "ttft.p99=200ms")
    assert (result["sustainable_rate"], result["model"]) == (19.75, "llama")
    assert result["binding_objective"] == "ttft.p99=200ms"
    assert (result["mix"]["input_tokens"], result["mix"]["output_tokens"]) == (200, 50)
    assert judge(runs[1:], "ttft.p90=200ms")["binding_objective"] is None


@pytest.mark.parametrize(
    ("changes", "binding"),
    [
        pytest.param({"completed": 900}, "errors=1%", id="failures in an older file"),
        pytest.param(
            {"max_concurrency": 8, "request_throughput": 12},
            "behind schedule",
            id="a cap hides the queue",
        ),
        pytest.param(
            {"max_concurrency": 8, "queue_times": [0.0001] * 900 + [0.9] * 100},
            "behind schedule",
            id="a cap hides a short queue",
        ),
        pytest.param(
            {"ttfts": [0.08] * 1000, "itls": [[0.01]] * 1000, "queue_times": [0.15] * 1000},
            "ttft.p99=200ms",
            id="the wait in the client counts",
        ),
        pytest.param({"median_ttft_ms": 0}, "ttft.p99=200ms", id="most replies had no token"),
        pytest.param(
            {"completed": 0, "request_throughput": 0, "p99_ttft_ms": 0},
            "errors=1%",
            id="nothing succeeded",
        ),
        pytest.param(
            {"ttfts": [0.1, 0] * 500, "itls": [[0.01], []] * 500, "output_lens": [2, 0] * 500},
            "errors=1%",
            id="empty replies in the details",
        ),
    ],
)
def test_good_latency_does_not_save_a_bad_vllm_run(judge, changes, binding):
    result = judge([vllm(10, 80), vllm(20, 80, **changes)], "ttft.p99=200ms")
    assert (result["sustainable_rate"], result["binding_objective"]) == (9.75, binding)


@pytest.mark.parametrize("old", [False, True])
def test_guidellm_sweep(judge, old):
    benchmarks = [
        guidellm({"type_": "synchronous"}, 1, 30, old=old),
        guidellm({"type_": "throughput"}, 21, 8000, old=old),
        guidellm({"type_": "constant", "rate": 10}, 9.8, 60, incomplete=10, old=old),
        guidellm({"type_": "poisson", "rate": 20}, 19.5, 400, old=old),
    ]
    result = judge([{"benchmarks": benchmarks}], "ttft.p90=200ms", "tpot.p99=50ms")
    assert (result["sustainable_rate"], result["binding_objective"]) == (9.8, "ttft.p90=200ms")
    assert result["stages"][0]["ttft"]["p99.9"] == 0.18
    assert "secret" not in json.dumps(result)
    strict = judge([{"benchmarks": benchmarks}], "ttft.p90=200ms", "errors=1%")
    assert (strict["sustainable_rate"], strict["binding_objective"]) == (1, "errors=1%")


def test_guidellm_says_when_it_sent_late_and_when_content_began(judge):
    stages = [guidellm({"type_": "constant", "rate": rate}, rate, 60) for rate in (10, 20)]
    for stage, late in zip(stages, (0.01, 3), strict=True):
        for name, p99 in [("request_dispatch_delay", late), ("time_to_first_output_token_ms", 900)]:
            stage["metrics"][name] = {"successful": {"count": 600, "percentiles": {"p99": p99}}}
    result = judge([{"benchmarks": stages}], "ttfc.p99=1s")
    assert (result["sustainable_rate"], result["binding_objective"]) == (10, "behind schedule")


@pytest.mark.parametrize(
    ("text", "objective", "cause"),
    [
        ("", "errors=1%", "is empty"),
        ('{"completed": 1', "errors=1%", "is not JSON"),
        ("[" * 100_000, "errors=1%", "is not JSON"),
        ('{"other": 1}', "errors=1%", "holds no stage"),
        (json.dumps(vllm(10, 80, completed="all")), "errors=1%", "completed is missing"),
        (json.dumps(vllm(10, 80)) + "\n{", "errors=1%", "results.json:2"),
        (json.dumps([vllm(1, 8), vllm(2, 8, model_id="b")]), "errors=1%", "one model at a time"),
        (json.dumps(vllm(10, 400)), "ttft.p90=200ms", "do not hold ttft.p90"),
        (json.dumps(vllm(10, 80)), "quality=95%", "do not hold quality"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_results_are_refused(gputally, tmp_path, text, objective, cause):
    (tmp_path / "results.json").write_text(text)
    done = gputally("loadtest", "--import", tmp_path / "results.json", "--slo", objective)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
