"""`adapter verify`: weights of simulated checkpoints, and behaviour against simulated engines."""

import json

import pytest
from support import checkpoints as made
from support.checkpoints import QUERY, Workshop, lora, merged
from support.fake_server import fake_server, json_reply


@pytest.fixture
def shop(gputally, tmp_path):
    return Workshop(gputally, tmp_path)


@pytest.mark.parametrize(
    ("config", "scale", "query_scale"),
    [
        ({"lora_alpha": 8}, 2, 2),
        ({"lora_alpha": 8, "use_rslora": True}, 4, 4),
        ({"alpha_pattern": {r"layers\.0\.self_attn\.q_proj": 12}}, 1, 3),
        ({"alpha_pattern": {"_proj": 12}}, 1, 1),
    ],
)
def test_each_modules_scale_is_pefts(shop, config, scale, query_scale):
    factors = lora(shop.weights, 4)
    scaled = {
        name: ((query_scale if name == QUERY else scale) * b, a) for name, (b, a) in factors.items()
    }
    shop.tune(merged(shop.weights, scaled))
    assert shop.verify(made.save_adapter(shop.out, factors, **config))["passed"]
    assert not shop.verify(made.save_adapter(shop.folder / "off", factors, lora_alpha=5))["passed"]


def test_tensors_under_another_prefix_fail_although_engines_load_them(shop):
    factors = lora(shop.weights, 4)
    shop.tune(merged(shop.weights, factors))
    check = shop.verify(made.save_adapter(shop.out, factors, "base_model.model.language_model."))
    assert "The base has nothing that fits base_model.model.language_model." in check["faults"][0]
    assert check["residual"] == check["change"]


@pytest.mark.parametrize(
    ("config", "left_out"),
    [
        ({"target_modules": ["q_proj"]}, True),
        ({"target_modules": r".*\.self_attn\..*"}, True),
        ({"exclude_modules": ["v_proj"]}, True),
        ({"layers_to_transform": [1]}, True),
        ({"target_modules": ".*_proj", "layers_to_transform": [0, 1]}, False),
        ({"target_modules": "all-linear"}, False),
    ],
)
def test_factors_that_the_config_leaves_out_fail(shop, config, left_out):
    factors = lora(shop.weights, 4)
    shop.tune(merged(shop.weights, factors))
    faults = shop.verify(made.save_adapter(shop.out, factors, **config))["faults"]
    assert ["adapter_config.json leaves out" in fault for fault in faults] == [True] * left_out


def test_a_change_that_the_adapter_lacks_is_named(shop):
    factors = lora(shop.weights, 4)
    shop.tune(merged(shop.weights, factors) | {made.NORM: shop.weights[made.NORM] * 1.01})
    check = shop.verify(made.save_adapter(shop.out, factors))
    assert [one["name"] for one in check["tensors"] if not one["passed"]] == [made.NORM]


def test_an_adapter_of_zeros_does_not_pass_for_a_faint_change(shop):
    shop.tune(made.densely_tuned(shop.weights, 0.00001))
    zeros = made.save_adapter(shop.out, lora(shop.weights, 4, size=0))
    assert "bare base is nearly as close" in shop.verify(zeros)["faults"][0]


# A model, as the tokens of its reply and the log-probability of each.
TUNED = ("abcdefgh", -0.50)
CLOSE = ("abcdefgh", -0.52)
BASE = ("aXcdefgh", -0.90)


def completion(request, model):
    tokens, chance = model
    if request.path.endswith("/chat/completions"):
        top = [{"token": "b", "logprob": -2.5}]
        steps = [{"token": token, "logprob": chance, "top_logprobs": top} for token in tokens]
        choice = {"message": {"content": tokens}, "logprobs": {"content": steps}}
    else:
        lists = {"token_logprobs": [chance] * 8, "top_logprobs": [{"b": -2.5}] * 8}
        choice = {"text": tokens, "logprobs": {"tokens": list(tokens), **lists}}
    return json_reply({"choices": [choice]})


def engine(owner, base, adapter=None):
    """Chooses the adapter only when asked in that engine's own way."""

    def answer(request):
        if request.path == "/v1/models":
            models = [{"id": "base", "owned_by": owner, "parent": None}]
            if adapter and owner != "llamacpp":
                models.append({"id": "support", "owned_by": owner, "parent": "base"})
            return json_reply({"data": models})
        if request.path == "/lora-adapters":
            return json_reply([{"id": 0, "path": "/a/other"}, {"id": 1, "path": "/a/support"}])
        body = json.loads(request.body)
        chosen = {
            "vllm": body["model"] == "support",
            "sglang": body["model"] == "base:support",
            "llamacpp": body.get("lora") != [{"id": 0, "scale": 0}],
        }
        return completion(request, adapter if adapter and chosen[owner] else base)

    return fake_server(answer)


def verify(gputally, tuned, pool, *flags, path=""):
    urls = ["--tuned-url", tuned.url + path, "--adapter-url", pool.url + path]
    return gputally("adapter", "verify", *urls, "--format", "json", *flags)


@pytest.mark.parametrize("path", ["", "/v1/completions"])
@pytest.mark.parametrize("owner", ["vllm", "sglang", "llamacpp"])
def test_a_faithful_adapter_passes_beside_the_bare_bases_score(gputally, owner, path):
    with engine("vllm", TUNED) as tuned, engine(owner, BASE, CLOSE) as pool:
        done = verify(gputally, tuned, pool, "--adapter-model", "support", path=path)
    assert done.returncode == 0, done.stderr
    check = json.loads(done.stdout)["behaviour"]
    assert (check["adapter"]["agreement"], check["base"]["agreement"]) == (1, 0.5)
    assert check["adapter"]["drift"] == pytest.approx(0.02)
    assert check["base"]["drift"] == pytest.approx((0.4 + 2.0) / 2)


@pytest.mark.parametrize(
    ("base", "adapter", "fault"),
    [
        (BASE, BASE, "loaded it and not applied it"),
        (CLOSE, TUNED, "cannot tell it from the fine-tune"),
        (BASE, ("abcdefgh", -0.7), "drift by 0.200"),
        (BASE, ("abcd", -0.5), "on 80.0% of tokens"),
    ],
)
def test_what_does_not_pass(gputally, base, adapter, fault):
    with engine("vllm", TUNED) as tuned, engine("vllm", base, adapter) as pool:
        done = verify(gputally, tuned, pool)
    assert done.returncode == 1
    assert fault in " ".join(json.loads(done.stdout)["behaviour"]["faults"])


def test_llama_cpp_always_gets_our_own_list_of_adapters(gputally, tmp_path):
    prompts = tmp_path / "prompts.jsonl"
    prompts.write_text('{"messages": [{"role": "user", "content": "Hi"}], "lora": []}\n')
    with engine("llamacpp", TUNED) as tuned, engine("llamacpp", BASE, CLOSE) as pool:
        unsure = verify(gputally, tuned, pool)
        done = verify(gputally, tuned, pool, "--adapter-model", "support", "--prompts", prompts)
    assert unsure.returncode == 2
    assert "more than one adapter" in unsure.stderr
    assert done.returncode == 0
    sent = [json.loads(request.body) for request in pool.sent_to("/v1/chat/completions")]
    assert [body["lora"] for body in sent] == [[{"id": 1, "scale": 1}], [{"id": 0, "scale": 0}]]
    assert sent[0]["messages"] == [{"role": "user", "content": "Hi"}]


def test_replies_without_log_probabilities_are_an_error(gputally):
    def answer(request):
        choices = [{"message": {"content": "Hi"}}]
        return json_reply({"data": [{"id": "tuned"}], "choices": choices})

    with fake_server(answer) as tuned, engine("vllm", BASE, CLOSE) as pool:
        done = verify(gputally, tuned, pool)
    assert (done.returncode, done.stdout) == (1, "")
    assert f"{tuned.url}/v1: the reply has no log-probabilities" in done.stderr
