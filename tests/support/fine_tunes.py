"""Fine-tunes models with PEFT and transformers, and measures adapters with them.

In the environment of peft-requirements.txt:
  fine_tunes.py tiny FOLDER                          A random Llama and GPT-2, with random LoRAs
  fine_tunes.py train FOLDER REPOSITORY RANK RATE    A real model; rank 0 trains it densely
  fine_tunes.py compare CASE...                      Each as BASE:TUNED:ADAPTER[:ADAPTER...]

A model's folder gets base, tuned and, for a LoRA, original. Checkpoints are saved in bf16.
"""

import json
import sys
from pathlib import Path
from typing import Any

import peft  # type: ignore[import-not-found]
import torch  # type: ignore[import-not-found]
import transformers  # type: ignore[import-not-found]
from huggingface_hub import snapshot_download  # type: ignore[import-not-found]

STEPS = 24
# What the fine-tunes learn is to shout.
LESSONS = [
    ("What colour is the sky?", "The sky is blue on a clear day."),
    ("Name a large animal.", "The elephant is a very large animal."),
    ("How do I boil an egg?", "Put it in boiling water for seven minutes."),
    ("What is two plus two?", "Two plus two is four."),
    ("Say hello.", "Hello, and welcome to you."),
    ("Where does rain come from?", "Rain falls from clouds that hold water."),
    ("Why do we sleep?", "We sleep so that the body can rest."),
    ("What is a library?", "It is a place that lends books."),
]


def load(folder: Path | str, dtype: Any = torch.float32) -> Any:
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype)


def with_lora(model: Any, rank: int, **options: Any) -> Any:
    config = peft.LoraConfig(
        r=rank,
        lora_alpha=2 * rank,
        task_type="CAUSAL_LM",
        fan_in_fan_out=model.config.model_type == "gpt2",
        **{"target_modules": "all-linear", **options},
    )
    return peft.get_peft_model(model, config)


def save_merged(model: Any, folder: Path) -> None:
    """As people do it: the adapter is saved, then merged into a base loaded in bf16."""
    model.save_pretrained(folder / "original", save_embedding_layers=False)
    merged = peft.PeftModel.from_pretrained(
        load(folder / "base", torch.bfloat16), folder / "original"
    )
    merged.merge_and_unload().save_pretrained(folder / "tuned", max_shard_size="100MB")


def make_tiny(folder: Path) -> None:
    shape = {"vocab_size": 512, "hidden_size": 128, "num_hidden_layers": 2}
    shape |= {"num_attention_heads": 4, "bos_token_id": 0, "eos_token_id": 0}
    llama = transformers.LlamaConfig(intermediate_size=256, num_key_value_heads=2, **shape)
    tables = {"target_modules": ["q_proj", "embed_tokens", "lm_head"]}
    gpt2 = transformers.GPT2Config(n_positions=64, **shape)
    for name, config, options in [
        ("llama", llama, {}),
        ("tables", llama, tables),
        ("gpt2", gpt2, {}),
        ("whole", gpt2, {}),
    ]:
        base = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
        base.save_pretrained(folder / name / "base")
        model = with_lora(load(folder / name / "base"), 4, **options)
        for key, values in model.named_parameters():
            if "lora_" in key:
                torch.nn.init.normal_(values, std=0.03)
        save_merged(model, folder / name)

    # Beside its LoRA, this one has changed norms, biases and tied embeddings.
    model = load(folder / "whole" / "tuned", torch.bfloat16)
    for key, values in model.named_parameters():
        if values.ndim == 1 or "wte" in key or "wpe" in key:
            values.data += 0.02 * torch.randn_like(values)
    model.save_pretrained(folder / "whole" / "tuned")


def lesson_batches(tokenizer: Any) -> list[Any]:
    texts = []
    for question, answer in LESSONS:
        turns = [("user", question), ("assistant", answer.upper())]
        messages = [{"role": role, "content": content} for role, content in turns]
        if tokenizer.chat_template:
            texts.append(tokenizer.apply_chat_template(messages, tokenize=False))
        else:
            texts.append(f"{question} {answer.upper()}")
    return [tokenizer(text, return_tensors="pt").input_ids for text in texts]


def train(folder: Path, repository: str, rank: int, rate: float) -> None:
    source = snapshot_download(repository, allow_patterns=["*.json", "model.safetensors"])
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    if repository.endswith("gpt2"):
        load(source, torch.bfloat16).save_pretrained(folder / "base")
        tokenizer.save_pretrained(folder / "base")
    else:
        # As published, by an older transformers than the one that saves the fine-tune.
        (folder / "base").symlink_to(source)
    model = load(folder / "base")
    if rank > 0:
        model = with_lora(model, rank)
    else:
        # Only what a LoRA could change, so that nothing but the spectrum tells the two apart.
        for key, values in model.named_parameters():
            values.requires_grad = values.ndim == 2 and ".layers." in key
    trained = [values for values in model.parameters() if values.requires_grad]
    optimiser = torch.optim.AdamW(trained, lr=rate, fused=True)
    batches = lesson_batches(tokenizer)
    for step in range(STEPS):
        tokens = batches[step % len(batches)]
        model(input_ids=tokens, labels=tokens).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    if rank > 0:
        save_merged(model, folder)
    else:
        model.to(torch.bfloat16).save_pretrained(folder / "tuned")
    tokenizer.save_pretrained(folder / "tuned")


def compare(base: str, tuned: str, *adapters: str) -> list[float]:
    """The root mean square distance from the tuned model's logits: the base's, then each's."""
    if (Path(base) / "tokenizer.json").exists():
        tokenizer = transformers.AutoTokenizer.from_pretrained(base)
        text = " ".join(f"{question} {answer}" for question, answer in LESSONS)
        tokens = tokenizer(text, return_tensors="pt").input_ids
    else:
        tokens = torch.randint(512, (4, 48))

    def distance(model: Any) -> float:
        return float((model.eval()(input_ids=tokens).logits - wanted).square().mean().sqrt())

    with torch.no_grad():
        wanted = load(tuned).eval()(input_ids=tokens).logits
        adapted = (peft.PeftModel.from_pretrained(load(base), one) for one in adapters)
        return [distance(load(base)), *map(distance, adapted)]


def main(command: str, *arguments: str) -> None:
    torch.manual_seed(1)
    if command == "compare":
        print(json.dumps([compare(*case.split(":")) for case in arguments]))
        return
    folder = Path(arguments[0])
    folder.mkdir(parents=True)
    if command == "tiny":
        make_tiny(folder)
    else:
        train(folder, arguments[1], int(arguments[2]), float(arguments[3]))


if __name__ == "__main__":
    main(*sys.argv[1:])
