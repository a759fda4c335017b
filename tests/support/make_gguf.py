"""Converts a small Llama-family model from Hugging Face to GGUF, with 8-bit weights and no torch.

Usage: make_gguf.py REPOSITORY OUTPUT [FOLDER]   In the environment of llama-requirements.txt.
With a folder, the weights are that checkpoint's, in 16 bits.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf  # type: ignore[import-not-found]
import numpy  # type: ignore[import-not-found]
from huggingface_hub import hf_hub_download  # type: ignore[import-not-found]

Object = dict[str, Any]


def add_shape(writer: Any, config: Object) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def add_tokenizer(writer: Any, config: Object, tokenizer: Object, template: str) -> None:
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if one in special else kinds.NORMAL for one in tokens])
    writer.add_token_merges([one if isinstance(one, str) else " ".join(one) for one in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(template)


def tensors_in(safetensors: bytes) -> Iterator[tuple[str, Any]]:
    start = 8 + int.from_bytes(safetensors[:8], "little")
    entries = json.loads(safetensors[8:start])
    entries.pop("__metadata__", None)
    for name, entry in entries.items():
        assert entry["dtype"] == "BF16", f"{name} is {entry['dtype']}"
        begin, end = entry["data_offsets"]
        halves = numpy.frombuffer(safetensors[start + begin : start + end], "<u2")
        yield name, (halves.astype("<u4") << 16).view("<f4").reshape(entry["shape"])


def add_tensors(writer: Any, config: Object, safetensors: bytes, kind: Any) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, values in tensors_in(safetensors):
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring rows of a head, and Hugging Face its two halves.
            halves = values.reshape(count, 2, -1, values.shape[1])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        target = names.get_name(name, try_suffixes=(".weight",))
        if values.ndim == 1:
            writer.add_tensor(target, values)
        else:
            writer.add_tensor(target, gguf.quantize(values, kind), raw_dtype=kind)


def main(repository: str, output: str, folder: str = "") -> None:
    def fetch(name: str) -> bytes:
        return Path(hf_hub_download(repository, name)).read_bytes()

    config = json.loads(fetch("config.json"))
    template = json.loads(fetch("tokenizer_config.json"))["chat_template"]
    writer = gguf.GGUFWriter(output, "llama")
    add_shape(writer, config)
    add_tokenizer(writer, config, json.loads(fetch("tokenizer.json")), template)
    if folder:
        for shard in sorted(Path(folder).glob("*.safetensors")):
            add_tensors(writer, config, shard.read_bytes(), gguf.GGMLQuantizationType.F16)
    else:
        add_tensors(writer, config, fetch("model.safetensors"), gguf.GGMLQuantizationType.Q8_0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
