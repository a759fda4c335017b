"""`adapter inspect` on simulated checkpoints, and on configurations that PEFT's makers wrote."""

import shlex
import shutil

import pytest
from support import checkpoints as made
from support.checkpoints import Workshop, lora, merged


@pytest.fixture
def shop(gputally, tmp_path):
    return Workshop(gputally, tmp_path)


def inspect(shop, folder, *candidates, flags=()):
    named = [part for candidate in candidates for part in ("--candidate", candidate)]
    return shop.gputally.json("adapter", "inspect", folder, *named, *flags)


def others(shop):
    sibling = merged(shop.weights, lora(shop.weights, 4, seed=3))
    return [
        made.save(shop.folder / "stranger", made.base_weights(seed=7)),
        made.save(shop.folder / "sibling", sibling),
        made.save(shop.folder / "smaller", {made.NORM: shop.weights[made.NORM]}),
    ]


def test_a_checkpoints_base_is_the_nearest_candidate(shop):
    found = inspect(shop, shop.tune(), *others(shop), shop.base)
    assert found["base"] == str(shop.base)
    assert [one["fit"] for one in found["candidates"]] == ["related", "related", "no", "no"]
    assert inspect(shop, shop.tuned, shop.folder / "stranger")["base"] is None


def test_our_adapters_base_is_known_by_its_digest_in_any_sharding(shop):
    shop.tune()
    shop.extract()
    resharded = made.save(shop.folder / "resharded", shop.weights, shards=4)
    found = inspect(shop, shop.out, *others(shop), resharded)
    assert found["base"] == str(resharded)
    assert [one["fit"] for one in found["candidates"]] == ["exact", "no", "no", "no"]
    assert found["notes"] == []


def test_another_adapters_base_is_not_guessed_from_shapes(shop):
    adapter = made.save_adapter(shop.out, lora(shop.weights, 4))
    _, sibling, smaller = others(shop)
    assert inspect(shop, adapter, smaller, shop.base)["base"] == str(shop.base)
    assert inspect(shop, adapter, sibling, shop.base)["base"] is None


def test_an_edited_adapter_no_longer_matches_its_manifest(shop):
    shop.tune()
    shop.extract()
    config = shop.out / "adapter_config.json"
    config.write_text(config.read_text().replace('"lora_alpha": 4', '"lora_alpha": 8'))
    assert "changed since its manifest" in inspect(shop, shop.out)["notes"][0]


def test_memory_of_dedicated_copies_and_of_a_pool(shop):
    flags = ["--copies", "5", "--kv-tokens", "1000", "--rank", "8"]
    memory = inspect(shop, shop.base, flags=flags)["memory"]
    weights = 2 * sum(values.size for values in shop.weights.values())
    adapter = 2 * 8 * made.LAYERS * sum(map(sum, made.SHAPES.values()))
    cache = 1000 * 2 * made.LAYERS * made.KV_HEADS * 32 * 2
    assert memory["dedicated_bytes"] == 5 * (weights + cache)
    assert memory["pooled_bytes"] == weights + 5 * (adapter + cache)


def test_patterns_are_worked_out_and_idle_keys_reported(shop):
    factors = lora(shop.weights, 4, "q_proj") | lora(shop.weights, 2, "v_proj")
    patterns = {"rank_pattern": {"v_proj": 2}, "alpha_pattern": {"value": 16}}
    found = inspect(shop, made.save_adapter(shop.out, factors, **patterns))
    assert found["modules"] == [
        {"module": "q_proj", "rank": 4, "scale": 1, "count": 2},
        {"module": "v_proj", "rank": 2, "scale": 2, "count": 2},
    ]
    assert 'The key "value" of alpha_pattern matches no module' in found["notes"][0]
    assert [engine["loads"] for engine in found["engines"]] == ["yes", "wrong", "wrong", "yes"]


def test_a_folders_name_stays_one_word_in_flags(shop):
    adapter = made.save_adapter(shop.folder / "it's; mine", lora(shop.weights, 4))
    found = inspect(shop, adapter)
    assert shlex.split(found["engines"][1]["how"])[-1] == f"{found['name']}={adapter}"


@pytest.mark.parametrize(
    ("name", "loads"),
    [
        ("lora-rank32", "yes yes yes yes"),
        ("lora-rank10-target-mlp", "yes yes yes yes"),
        ("lora-rank64-rslora", "yes yes wrong wrong"),
        ("lora-rank32-dora", "yes no no no"),
        ("lora-rank14-target-mlp-bdlora", "yes no no no"),
        ("adalora", "yes no no no"),
        ("ia3", "yes no no no"),
    ],
)
def test_which_engines_load_real_configurations(gputally, shared, tmp_path, name, loads):
    source = shared / "data" / "peft" / f"{name}.adapter_config.json"
    shutil.copy(source, tmp_path / "adapter_config.json")
    engines = gputally.json("adapter", "inspect", tmp_path)["engines"]
    assert " ".join(engine["loads"] for engine in engines) == loads
