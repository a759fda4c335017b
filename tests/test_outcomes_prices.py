"""Token prices from the real public files."""

import json
from collections import Counter
from decimal import Decimal

import pytest
from support.calls import call, save_table

LITELLM = "litellm-prices/model_prices_and_context_window.json"
GENAI = "genai-prices/data.json"
PRICED_AT = "2025-11-06T12:00:00Z"
TEXT_COUNTS = {"input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"}


@pytest.mark.parametrize("prices", [LITELLM, GENAI])
@pytest.mark.parametrize(
    ("traces", "want"),
    [
        ("helm.json", (3776, 130, "0.0011808")),
        ("tempo_export_with_batches.json", (4648, 129, "0.0020656")),
    ],
)
def test_real_traces(gputally, shared, prices, traces, want):
    data = shared / "data"
    path = data / "otel-agentevals" / traces
    total = gputally.json("outcomes", path, "--token-prices", data / prices)["total"]
    assert (total["input_tokens"], total["output_tokens"], total["cost"]) == want
    assert total["cost_per_verified_outcome"] is None


def worked_usages(shared):
    """Each distinct provider, model and counts of text tokens, with genai-prices' cost."""
    usages = {}
    for entry in json.loads((shared / "data/genai-prices/usages.json").read_text()):
        for extracted in entry["extracted"]:
            counts = {name: count for name, count in extracted["usage"].items() if count}
            if not counts or set(counts) - TEXT_COUNTS - {"output_reasoning_tokens"}:
                continue
            counts = tuple((name, counts.get(name, 0)) for name in sorted(TEXT_COUNTS))
            for row in extracted["extractors"]:
                if "input_price" in row:
                    cost = Decimal(row["input_price"]) + Decimal(row["output_price"])
                    usages[row["provider_id"], entry["model"], counts] = cost
    return usages


def differences(gputally, shared, tmp_path, prices, usages):
    """How many usages of each provider and model cost something else here, or have no price."""
    calls = [
        call(f"t{n}", time=PRICED_AT, workflow=n, provider=provider, model=model, **dict(counts))
        for n, (provider, model, counts) in enumerate(usages)
    ]
    table = save_table(tmp_path / "calls.csv", *calls)
    report = gputally.json("outcomes", table, "--token-prices", shared / "data" / prices)
    costs = {int(row["workflow"]): row["cost"] for row in report["workflows"]}
    return Counter(
        (provider, model, "differs" if costs[n] else "unpriced")
        for n, ((provider, model, _), want) in enumerate(usages.items())
        if costs[n] is None or Decimal(costs[n]) != want
    )


def test_genai_prices_gives_its_own_worked_costs(gputally, shared, tmp_path):
    usages = worked_usages(shared)
    assert len(usages) == 2057
    assert differences(gputally, shared, tmp_path, GENAI, usages) == {
        ("aws", "openai.gpt-5.6-luna", "unpriced"): 5,
        ("cerebras", "qwen-3-coder-480b", "unpriced"): 2,
        ("zai", "glm-5.2", "differs"): 1,
    }


def test_litellm_agrees_for_the_three_makers(gputally, shared, tmp_path):
    makers = {"openai": ("gpt", "o1", "o3", "o4"), "anthropic": ("claude",), "google": ("gemini",)}
    usages = {
        key: cost
        for key, cost in worked_usages(shared).items()
        if key[1].removeprefix("models/").startswith(makers.get(key[0], ()))
    }
    assert len(usages) == 600
    assert differences(gputally, shared, tmp_path, LITELLM, usages) == {
        ("anthropic", "claude-3-7-sonnet", "unpriced"): 1,
        ("google", "gemini-2.5-pro-preview-05-06", "unpriced"): 2,
        ("openai", "gpt-4.5-preview-2025-02-27", "unpriced"): 2,
        ("openai", "gpt-oss-120b", "unpriced"): 8,
        ("openai", "o1-mini-2024-09-12", "unpriced"): 2,
    }


def test_the_own_table_outranks_a_file(gputally, shared, tmp_path):
    own = tmp_path / "gputally.yaml"
    own.write_text("token_prices: {gpt-4.1-mini: {input: 1, output: 0}}")
    files = ["--token-prices", shared / "data" / LITELLM, "--token-prices", own]
    report = gputally.json("outcomes", shared / "data/otel-agentevals/helm.json", *files)
    assert report["total"]["cost"] == "0.003776"


@pytest.mark.parametrize(("time", "cost"), [("2025-06-01", "0.010000"), ("", "0.002000")])
def test_a_call_without_a_time_has_today_s_price(gputally, shared, tmp_path, time, cost):
    table = save_table(tmp_path / "calls.csv", call("a", model="o3", time=time))
    report = gputally.json("outcomes", table, "--token-prices", shared / "data" / GENAI)
    assert report["total"]["cost"] == cost
