"""Tiny simulated checkpoints and adapters, and readers for what the program writes."""

import json
import struct
from pathlib import Path

import numpy

HIDDEN, INNER, WORDS, LAYERS, HEADS, KV_HEADS = 128, 320, 400, 2, 4, 2
CONFIG = {
    "model_type": "llama",
    "hidden_size": HIDDEN,
    "intermediate_size": INNER,
    "vocab_size": WORDS,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": HEADS,
    "num_key_value_heads": KV_HEADS,
    "rope_theta": 10000.0,
    "torch_dtype": "bfloat16",
}
SHAPES = {
    "self_attn.q_proj": (HIDDEN, HIDDEN),
    "self_attn.k_proj": (HIDDEN // 2, HIDDEN),
    "self_attn.v_proj": (HIDDEN // 2, HIDDEN),
    "self_attn.o_proj": (HIDDEN, HIDDEN),
    "mlp.gate_proj": (INNER, HIDDEN),
    "mlp.up_proj": (INNER, HIDDEN),
    "mlp.down_proj": (HIDDEN, INNER),
}
QUERY = "model.layers.0.self_attn.q_proj.weight"
NORM = "model.norm.weight"
EMBEDDING = "model.embed_tokens.weight"
HEAD = "lm_head.weight"


def stored(values, dtype):
    if dtype == "BF16":
        bits = numpy.ascontiguousarray(values, "<f4").view("<u4")
        return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype("<u2").tobytes()
    return numpy.asarray(values, {"F16": "<f2", "F32": "<f4", "I8": "i1"}[dtype]).tobytes()


def widened(data, dtype, shape):
    if dtype == "BF16":
        return (numpy.frombuffer(data, "<u2").astype("<u4") << 16).view("<f4").reshape(shape)
    return numpy.frombuffer(data, {"F16": "<f2", "F32": "<f4"}[dtype]).astype("f4").reshape(shape)


def rounded(weights, dtype="BF16"):
    return {name: widened(stored(one, dtype), dtype, one.shape) for name, one in weights.items()}


def write_safetensors(path, weights, dtype="BF16"):
    header, blocks, offset = {}, [], 0
    for name, values in weights.items():
        blocks.append(stored(values, dtype))
        span = [offset, offset := offset + len(blocks[-1])]
        header[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": span}
    # Not padded, so the data is often unaligned.
    text = json.dumps(header).encode()
    path.write_bytes(b"".join([struct.pack("<Q", len(text)), text, *blocks]))


def split_safetensors(path):
    data = path.read_bytes()
    start = 8 + struct.unpack_from("<Q", data)[0]
    return json.loads(data[8:start]), data[start:]


def read_safetensors(path):
    header, data = split_safetensors(path)
    header.pop("__metadata__", None)
    return {
        name: widened(data[slice(*entry["data_offsets"])], entry["dtype"], entry["shape"])
        for name, entry in header.items()
    }


def save(folder: Path, weights, dtype="BF16", shards=1, **config):
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(CONFIG | config))
    if shards == 1:
        write_safetensors(folder / "model.safetensors", weights, dtype)
        return folder
    weight_map = {}
    for shard in range(shards):
        file = f"model-{shard + 1:05}-of-{shards:05}.safetensors"
        own = dict(list(weights.items())[shard::shards])
        write_safetensors(folder / file, own, dtype)
        weight_map |= dict.fromkeys(own, file)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": weight_map}))
    return folder


def noise(shape, size, seed):
    return numpy.random.default_rng(seed).standard_normal(shape, "f4") * numpy.float32(size)


def base_weights(seed=0):
    shapes = {EMBEDDING: (WORDS, HIDDEN), HEAD: (WORDS, HIDDEN), NORM: (HIDDEN,)}
    for layer in range(LAYERS):
        shapes[f"model.layers.{layer}.input_layernorm.weight"] = (HIDDEN,)
        shapes |= {f"model.layers.{layer}.{name}.weight": one for name, one in SHAPES.items()}
    return rounded({name: noise(shapes[name], 0.02, [seed, at]) for at, name in enumerate(shapes)})


def lora(weights, rank, only="_proj", size=0.002, seed=1):
    """Factors (B, A) by tensor, whose product has values of about `size`."""
    side = (size / rank**0.5) ** 0.5
    return {
        name: (
            noise((values.shape[0], rank), side, [seed, at, 1]),
            noise((rank, values.shape[1]), side, [seed, at, 2]),
        )
        for at, (name, values) in enumerate(weights.items())
        if only in name
    }


def merged(weights, factors):
    return weights | {name: weights[name] + b @ a for name, (b, a) in factors.items()}


def densely_tuned(weights, size=0.002):
    return {
        name: values + noise(values.shape, size, [2, at]) if "_proj" in name else values
        for at, (name, values) in enumerate(weights.items())
    }


def save_adapter(folder, factors, prefix="base_model.model.", **config):
    """With a scale of 1, unless `config` says otherwise."""
    folder.mkdir(parents=True)
    weights = {}
    for name, (b, a) in factors.items():
        module = prefix + name.removesuffix(".weight")
        weights |= {f"{module}.lora_A.weight": a, f"{module}.lora_B.weight": b}
    write_safetensors(folder / "adapter_model.safetensors", weights, "F32")
    rank = len(next(iter(factors.values()))[1])
    targets = sorted({name.split(".")[-2] for name in factors})
    usual = {"peft_type": "LORA", "r": rank, "lora_alpha": rank, "target_modules": targets}
    (folder / "adapter_config.json").write_text(json.dumps(usual | config))
    return folder


def change_in(adapter, name):
    weights = read_safetensors(adapter / "adapter_model.safetensors")
    module = "base_model.model." + name.removesuffix(".weight")
    return weights[f"{module}.lora_B.weight"] @ weights[f"{module}.lora_A.weight"]


def read_gguf(path):
    """The keys and the tensors of a file with only text, floats and F32 matrices."""
    data, at = path.read_bytes(), 0

    def take(layout):
        nonlocal at
        values = struct.unpack_from("<" + layout, data, at)
        at += struct.calcsize("<" + layout)
        return values

    def text():
        return take(f"{take('Q')[0]}s")[0].decode()

    magic, version, tensor_count, key_count = take("4sIQQ")
    assert (magic, version) == (b"GGUF", 3)
    keys = {text(): text() if take("I") == (8,) else take("f")[0] for _ in range(key_count)}
    records = {text(): take("IQQIQ") for _ in range(tensor_count)}
    start = -(-at // 32) * 32
    return keys, {
        name: numpy.frombuffer(data, "<f4", rows * columns, start + offset).reshape(rows, columns)
        for name, (_, columns, rows, _, offset) in records.items()
    }


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


class Workshop:
    """A base in a test's own folder, and a short way to extract from fine-tunes of it."""

    def __init__(self, gputally, folder):
        self.gputally = gputally
        self.folder = folder
        self.weights = base_weights()
        self.base = save(folder / "base", self.weights)
        self.tuned = folder / "tuned"
        self.out = folder / "out"

    def tune(self, weights=None, **options):
        weights = weights or merged(self.weights, lora(self.weights, 4))
        return save(self.tuned, weights, **options)

    def command(self, *flags, out=None):
        folders = ["--base", self.base, "--tuned", self.tuned, "--out", out or self.out]
        return ["adapter", "extract", *folders, *flags]

    def extract(self, *flags, out=None):
        return self.gputally.json(*self.command(*flags, out=out))

    def verify(self, adapter=None, *flags):
        folders = ["--base", self.base, "--tuned", self.tuned, "--adapter", adapter or self.out]
        done = self.gputally("adapter", "verify", *folders, *flags, "--format", "json")
        assert done.stdout, done.stderr
        result = json.loads(done.stdout)
        assert done.returncode == (0 if result["passed"] else 1)
        return result["weights"]

    def leftovers(self):
        return sorted(path.name for path in self.folder.glob("out*"))
