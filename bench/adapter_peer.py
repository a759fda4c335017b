"""Simulated layers of an 8B Llama, and the error that an adapter leaves in them.

In the environment of adapter-requirements.txt:
  adapter_peer.py make FOLDER LAYERS      Writes base, tuned (densely) and merged (a LoRA)
  adapter_peer.py error FOLDER ADAPTER... The share of tuned's change that each leaves
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch  # type: ignore[import-not-found]
from safetensors.torch import load_file, save_file  # type: ignore[import-not-found]

HIDDEN, INNER, KV_WIDTH = 4096, 14336, 1024
# Neither tool decomposes the embedding, and a full one would only add to the time to read.
WORDS = 256
SHAPES = {
    "self_attn.q_proj": (HIDDEN, HIDDEN),
    "self_attn.k_proj": (KV_WIDTH, HIDDEN),
    "self_attn.v_proj": (KV_WIDTH, HIDDEN),
    "self_attn.o_proj": (HIDDEN, HIDDEN),
    "mlp.gate_proj": (INNER, HIDDEN),
    "mlp.up_proj": (INNER, HIDDEN),
    "mlp.down_proj": (HIDDEN, INNER),
}


def change_of(shape: tuple[int, int], strengths: Any) -> Any:
    """Random directions of those strengths, with values of about 0.002."""
    left = torch.randn(shape[0], len(strengths)) * (0.002 * strengths / strengths.norm())
    return left @ torch.randn(len(strengths), shape[1])


def versions(layers: int) -> Iterator[tuple[str, Any, Any, Any]]:
    """Each tensor's name, and its values in base, tuned and merged."""
    same = {"model.norm.weight": torch.ones(HIDDEN)}
    for name in ("model.embed_tokens.weight", "lm_head.weight"):
        same[name] = 0.02 * torch.randn(WORDS, HIDDEN)
    for layer in range(layers):
        for norm in ("input_layernorm", "post_attention_layernorm"):
            same[f"model.layers.{layer}.{norm}.weight"] = torch.ones(HIDDEN)
        for module, shape in SHAPES.items():
            base = (0.02 * torch.randn(shape)).bfloat16()
            # A spectrum that falls slowly has no gap, which is the hard case for a randomized SVD.
            dense = change_of(shape, torch.arange(1, 257) ** -0.5) + 0.0005 * torch.randn(shape)
            lora = change_of(shape, torch.ones(16))
            yield f"model.layers.{layer}.{module}.weight", base, base + dense, base + lora
    for name, values in same.items():
        yield name, values, values, values


def make(folder: Path, layers: int) -> None:
    torch.manual_seed(1)
    config = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "hidden_size": HIDDEN,
        "intermediate_size": INNER,
        "num_hidden_layers": layers,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "vocab_size": WORDS,
        "dtype": "bfloat16",
    }
    models: dict[str, dict[str, Any]] = {"base": {}, "tuned": {}, "merged": {}}
    for name, *values in versions(layers):
        for weights, own in zip(models.values(), values, strict=True):
            weights[name] = own.bfloat16()
    for name, weights in models.items():
        (folder / name).mkdir()
        (folder / name / "config.json").write_text(json.dumps(config))
        save_file(weights, folder / name / "model.safetensors", {"format": "pt"})


def error(folder: Path, adapter: Path) -> float:
    base, tuned = (load_file(folder / name / "model.safetensors") for name in ("base", "tuned"))
    factors = load_file(adapter / "adapter_model.safetensors")
    config = json.loads((adapter / "adapter_config.json").read_text())
    changed = left = 0.0
    for name in [name for name in base if "_proj" in name]:
        module = "base_model.model." + name.removesuffix(".weight")
        a, b = (factors[f"{module}.lora_{side}.weight"].float() for side in "AB")
        change = tuned[name].float() - base[name].float()
        changed += float(change.square().sum())
        left += float((change - config["lora_alpha"] / config["r"] * b @ a).square().sum())
    return float((left / changed) ** 0.5)


if __name__ == "__main__":
    command, place, *rest = sys.argv[1:]
    if command == "make":
        make(Path(place), int(rest[0]))
    else:
        print(json.dumps([error(Path(place), Path(adapter)) for adapter in rest]))
