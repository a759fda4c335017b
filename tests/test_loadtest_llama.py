"""`loadtest` against a real llama-server with a small real model."""

import json

from support.llama import MODEL_NAME, llama_server

# Two requests, with all the time that a slow machine needs.
PAIR = ("--rate", "2", "--stage-duration", "1s", "--warm-up", "0", "--timeout", "100s")


def test_real_replies_are_timed_counted_and_checked(gputally, tmp_path):
    question = "What is the capital of France?"
    rows = [{"prompt": question, "pattern": city, "max_tokens": 8} for city in ("Paris", "Rome")]
    (tmp_path / "prompts.json").write_text(json.dumps(rows))
    with llama_server(slots=2) as url:
        sizes = ("--input-tokens", "16", "--output-tokens", "4")
        made_up = gputally.json("loadtest", url, *PAIR, *sizes, "--slo", "ttft.p90=100s")
        own = ("--prompts", tmp_path / "prompts.json", "--extra-body", '{"temperature": 0}')
        checked = gputally.json("loadtest", url, *PAIR, *own, "--slo", "quality=95%")

    [stage] = made_up["stages"]
    assert (made_up["model"], stage["completed"]) == (MODEL_NAME, 2)
    assert stage["checks"][0]["met"]
    assert stage["mix"]["output_tokens"] == 4
    # The chat template adds 30 tokens to the 16 words.
    assert stage["mix"]["input_tokens"] == 46
    assert stage["server"]["settings"]["total_slots"] == "2"
    assert stage["server"]["metrics"]["output_tokens"] == 8

    assert checked["stages"][0]["quality"] == 0.5
    assert checked["binding_objective"] == "quality=95%"
    assert any("prefix cache" in warning for warning in checked["warnings"])
