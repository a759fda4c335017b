"""`adapter extract` on tiny simulated checkpoints: verdicts, and what is written."""

import json

import numpy
import pytest
from support import checkpoints as made
from support.checkpoints import EMBEDDING, HEAD, NORM, QUERY, Workshop, lora, merged


@pytest.fixture
def shop(gputally, tmp_path):
    return Workshop(gputally, tmp_path)


def by_name(result):
    return {tensor["name"]: tensor for tensor in result["tensors"]}


def distance(found, wanted):
    return numpy.linalg.norm(found - wanted) / numpy.linalg.norm(wanted)


@pytest.mark.parametrize("dtype", ["BF16", "F16", "F32"])
@pytest.mark.parametrize("rank", [1, 8, 20])
def test_a_merged_lora_comes_back_at_its_rank(shop, dtype, rank):
    factors = lora(shop.weights, rank)
    shop.tune(merged(shop.weights, factors), dtype=dtype, shards=3)
    result = shop.extract()
    assert (result["verdict"], result["rank"], result["lossy"]) == ("low-rank", rank, False)
    assert result["adapter_bytes"] == (shop.out / "adapter_model.safetensors").stat().st_size
    assert set(by_name(result)) == set(shop.weights)
    for name, (b, a) in factors.items():
        assert distance(made.change_in(shop.out, name), b @ a) < 0.02
        assert by_name(result)[name]["residual"] <= 1.05 * by_name(result)[name]["noise_floor"]
    assert shop.leftovers() == ["out"]
    assert shop.verify()["passed"]


def test_the_noise_floor_is_the_noise_that_rounding_left(shop):
    exact = merged(shop.weights, lora(shop.weights, 4, size=0.0005))
    shop.tune(exact)
    noise = numpy.linalg.norm(made.rounded(exact)[QUERY] - exact[QUERY])
    assert by_name(shop.extract())[QUERY]["noise_floor"] == pytest.approx(noise, rel=0.1)


def test_a_merge_in_bf16_that_was_saved_as_f32_is_still_low_rank(shop):
    shop.tune(made.rounded(merged(shop.weights, lora(shop.weights, 4))), dtype="F32")
    assert shop.extract()["rank"] == 4


@pytest.mark.parametrize("dtype", ["F16", "F32"])
def test_a_finer_base_that_was_loaded_as_bf16_is_no_change(shop, dtype):
    fine = {
        name: made.noise(values.shape, 0.02, at)
        for at, (name, values) in enumerate(shop.weights.items())
    }
    shop.base = made.save(shop.folder / "fine", fine, dtype)
    loaded = made.rounded(made.rounded(fine, dtype))
    shop.tune(merged(loaded, lora(loaded, 4)))
    result = shop.extract()
    assert (result["verdict"], result["rank"]) == ("low-rank", 4)
    assert shop.verify()["passed"]
    shop.tuned = made.save(shop.folder / "cast", loaded, dtype)
    assert shop.extract(out=shop.folder / "none")["verdict"] == "identical"


@pytest.mark.parametrize("decay", [0.6, 0.7, 0.8])
def test_an_adapter_whose_spectrum_fades_into_the_noise_passes_verify(shop, decay):
    fading = decay ** numpy.arange(24, dtype="f4")
    factors = lora(shop.weights, 24, size=0.02)
    shop.tune(merged(shop.weights, {name: (b * fading, a) for name, (b, a) in factors.items()}))
    assert shop.extract()["verdict"] == "low-rank"
    assert shop.verify()["passed"]


@pytest.mark.parametrize("dtype", ["BF16", "F16", "F32"])
def test_the_base_in_any_type_is_identical(shop, dtype):
    shop.tune(shop.weights, dtype=dtype, shards=2)
    result = shop.extract()
    assert (result["verdict"], result["adapter_bytes"]) == ("identical", None)
    assert (result["base_digest"] == result["source_digest"]) == (dtype == "BF16")
    assert shop.leftovers() == []


@pytest.mark.parametrize(
    ("size", "flags", "reason"),
    [
        (0.002, [], "own size"),
        (0.002, ["--rank", "128"], "own size"),
        (0.002, ["--max-rank", "32"], "more than rank 32 holds"),
        (0.00001, [], "as faint as rounding"),
    ],
)
def test_a_dense_fine_tune_gets_no_adapter(shop, size, flags, reason):
    shop.tune(made.densely_tuned(shop.weights, size))
    result = shop.extract(*flags)
    assert result["verdict"] == "not-low-rank"
    assert reason in result["reasons"][0]
    assert shop.leftovers() == []
    assert shop.gputally(*shop.command(*flags, "--fail-on", "not-low-rank")).returncode == 3


def test_one_dense_tensor_among_loras_decides_the_verdict(shop):
    weights = merged(shop.weights, lora(shop.weights, 4))
    weights[QUERY] = weights[QUERY] + made.noise(weights[QUERY].shape, 0.0001, 5)
    shop.tune(weights)
    result = shop.extract("--max-rank", "16")
    assert result["verdict"] == "not-low-rank"
    assert [one["name"] for one in result["tensors"] if one["status"] == "truncated"] == [QUERY]


def test_force_writes_a_near_optimal_lossy_adapter_and_marks_it(shop):
    tuned = made.rounded(made.densely_tuned(shop.weights))
    shop.tune(tuned)
    result = shop.extract("--force", "--rank", "16", "--gguf")
    assert (result["verdict"], result["rank"], result["lossy"]) == ("not-low-rank", 16, True)
    change = tuned[QUERY] - shop.weights[QUERY]
    least = numpy.linalg.norm(numpy.linalg.svd(change, compute_uv=False)[16:])
    left = numpy.linalg.norm(change - made.change_in(shop.out, QUERY))
    assert least <= left <= 1.01 * least
    assert by_name(result)[QUERY]["residual"] == pytest.approx(left, rel=0.001)
    assert json.loads((shop.out / "gputally_manifest.json").read_text())["lossy"]
    assert made.read_gguf(shop.out / "adapter.gguf")[0]["gputally.lossy"] == "true"
    assert "lossy" in shop.gputally.ok("adapter", "inspect", shop.out).stdout
    assert not shop.verify()["passed"]
    assert shop.verify(None, "--max-residual", "95%")["passed"]


def test_a_rank_that_is_given_is_used_and_judged(shop):
    shop.tune(merged(shop.weights, lora(shop.weights, 8)))
    assert shop.extract("--rank", "4")["verdict"] == "not-low-rank"
    assert shop.extract("--max-rank", "7")["verdict"] == "not-low-rank"
    assert shop.extract("--rank", "12")["rank"] == 12


def test_mixed_ranks_become_one_with_nothing_that_engines_ignore(shop):
    factors = lora(shop.weights, 2, "layers.1.mlp.up_proj") | lora(shop.weights, 12, "q_proj")
    shop.tune(merged(shop.weights, factors))
    result = shop.extract("--base-name", "org/model")
    assert json.loads((shop.out / "adapter_config.json").read_text()) == {
        "peft_type": "LORA",
        "task_type": "CAUSAL_LM",
        "base_model_name_or_path": "org/model",
        "r": 12,
        "lora_alpha": 12,
        "target_modules": ["q_proj", "up_proj"],
        "modules_to_save": None,
        "bias": "none",
        "fan_in_fan_out": False,
        "inference_mode": True,
    }
    assert not made.change_in(shop.out, "model.layers.0.mlp.up_proj.weight").any()
    assert [engine["loads"] for engine in result["engines"]] == ["yes"] * 4
    assert "--max-lora-rank 16 " in result["engines"][1]["how"]


def test_new_weights_get_a_new_name_to_be_served_under(shop):
    shop.tune()
    first = shop.extract(out=shop.folder / "1" / "support")
    assert shop.extract(out=shop.folder / "2" / "support")["name"] == first["name"]
    shop.tuned = made.save(
        shop.folder / "next", merged(shop.weights, lora(shop.weights, 4, seed=9))
    )
    second = shop.extract(out=shop.folder / "3" / "support")
    assert second["name"].startswith("support-")
    assert second["name"] != first["name"]
    assert second["base_digest"] == first["base_digest"]


def test_gguf_has_llama_cpps_names_and_order_of_rows(shop):
    factors = lora(shop.weights, 4)
    shop.tune(merged(shop.weights, factors))
    shop.extract("--gguf")
    keys, tensors = made.read_gguf(shop.out / "adapter.gguf")
    assert (keys["general.architecture"], keys["adapter.lora.alpha"]) == ("llama", 4)
    assert len(tensors) == 2 * len(factors)
    for own, theirs, heads in [("q", "q", 4), ("k", "k", 2), ("v", "v", 0), ("o", "output", 0)]:
        wanted = numpy.matmul(*factors[f"model.layers.1.self_attn.{own}_proj.weight"])
        if heads:
            wanted = wanted.reshape(heads, 2, -1, 128).swapaxes(1, 2).reshape(wanted.shape)
        name = f"blk.1.attn_{theirs}.weight"
        assert distance(tensors[f"{name}.lora_b"] @ tensors[f"{name}.lora_a"], wanted) < 0.02


def test_a_changed_norm_is_carried_only_for_an_engine_that_loads_it(shop):
    weights = merged(shop.weights, lora(shop.weights, 4))
    weights[NORM] = weights[NORM] * 1.1
    shop.tune(weights)
    refused = shop.extract()
    assert (refused["verdict"], by_name(refused)[NORM]["status"]) == ("not-low-rank", "dropped")
    assert NORM in refused["reasons"][0]
    carried = shop.extract("--engine", "peft")
    assert (carried["verdict"], by_name(carried)[NORM]["status"]) == ("low-rank", "whole")
    assert [engine["loads"] for engine in carried["engines"]] == ["yes", "no", "unknown", "wrong"]
    assert shop.verify()["passed"]


def test_one_retrained_token_is_not_lost_in_a_tables_noise(shop):
    weights = merged(shop.weights, lora(shop.weights, 4))
    weights[EMBEDDING] = weights[EMBEDDING].copy()
    weights[EMBEDDING][7] *= 1.02
    shop.tune(weights)
    assert shop.extract()["verdict"] == "not-low-rank"
    carried = by_name(shop.extract("--engine", "vllm"))[EMBEDDING]
    assert (carried["status"], carried["rank"]) == ("factored", 1)
    assert shop.verify()["passed"]


def test_added_tokens_are_named_with_both_sizes_and_never_trimmed(shop):
    weights = merged(shop.weights, lora(shop.weights, 4))
    for name in (EMBEDDING, HEAD):
        weights[name] = numpy.vstack([weights[name], made.noise((3, made.HIDDEN), 0.02, 4)])
    shop.tune(weights)
    [reason] = shop.extract()["reasons"]
    assert f"{HEAD} (403 rows, and 400 in the base)" in reason
    assert "added tokens is known to load only in peft" in reason
    assert "resize_token_embeddings" in shop.extract("--engine", "peft")["engines"][0]["how"]
    written = made.read_safetensors(shop.out / "adapter_model.safetensors")
    assert written[f"base_model.model.{HEAD}"].shape == (403, made.HIDDEN)
    assert shop.verify()["passed"]


def test_a_tied_head_and_old_buffers_may_be_saved_or_not(shop):
    tied = {name: values for name, values in shop.weights.items() if name != HEAD}
    buffer = {"model.layers.0.self_attn.rotary_emb.inv_freq": numpy.ones(16)}
    shop.base = made.save(shop.folder / "tied", tied | buffer)
    shop.tune(merged(tied, lora(tied, 4)) | {HEAD: tied[EMBEDDING]})
    assert shop.extract()["verdict"] == "low-rank"
    found = shop.gputally.json("adapter", "inspect", shop.out, "--candidate", shop.base)
    assert found["candidates"][0]["fit"] == "exact"


def test_other_settings_are_reported_and_other_spellings_are_not(shop):
    def tokenizer(folder, tokens, merges):
        model = {"vocab": tokens, "merges": merges}
        (folder / "tokenizer.json").write_text(json.dumps({"model": model}))

    tokenizer(shop.base, {"a": 0, "b": 1}, ["a b"])
    (shop.base / "tokenizer_config.json").write_text('{"chat_template": "{{ old }}"}')
    shop.tune(rope_theta=None, rope_parameters={"rope_theta": 10000, "rope_type": "default"})
    tokenizer(shop.tuned, {"b": 1, "a": 0}, [["a", "b"]])
    (shop.tuned / "chat_template.jinja").write_text("{{ old }}")
    assert shop.extract(out=shop.folder / "first")["changed_settings"] == []

    tokenizer(shop.tuned, {"b": 0, "a": 1}, [["a", "b"]])
    (shop.tuned / "chat_template.jinja").write_text("{{ new }}")
    (shop.tuned / "config.json").write_text(json.dumps(made.CONFIG | {"rope_theta": 5e5}))
    changed = [change["setting"] for change in shop.extract()["changed_settings"]]
    assert changed == ["tokenizer", "chat_template", "rope"]
    assert "rope_theta=500000" in shop.gputally.ok("adapter", "inspect", shop.out).stdout
