"""`adapter extract` with bad input, a full disk, shards, and its bound on memory."""

import fcntl
import json
import os
import resource
import struct
import subprocess

import numpy
import pytest
from support import checkpoints as made
from support.checkpoints import QUERY, Workshop, contents, lora, merged
from support.peers import require

WEIGHTS = "model.safetensors"
INDEX = "model.safetensors.index.json"
SECOND_SHARD = "model-00002-of-00002.safetensors"


@pytest.fixture
def shop(gputally, tmp_path):
    return Workshop(gputally, tmp_path)


def wrong_base(shop):
    shop.tune(made.base_weights(seed=7))
    return "down_proj.weight has nothing in common with the base's"


def other_shape(shop):
    shop.tune(shop.weights | {QUERY: numpy.zeros((64, 128))})
    return f"{QUERY} is BF16 [64, 128], but BF16 [128, 128] in the base"


def other_family(shop):
    shop.tune(model_type="qwen2")
    return 'config.json: model_type is "qwen2"'


def missing_tensor(shop):
    shop.tune({name: values for name, values in shop.weights.items() if name != QUERY})
    return f"{QUERY} is not in"


def quantised(shop):
    shop.tune(dtype="I8")
    return "lm_head.weight is I8: quantised"


def pickled(shop):
    (shop.tune() / WEIGHTS).rename(shop.tuned / "pytorch_model.bin")
    return "pytorch_model.bin: holds pickled weights"


def missing_shard(shop):
    (shop.tune(shards=2) / SECOND_SHARD).unlink()
    return f"{SECOND_SHARD}: cannot be read"


def missing_index(shop):
    (shop.tune(shards=2) / INDEX).unlink()
    return f"{INDEX} is missing"


def lfs_pointer(shop):
    (shop.tune() / WEIGHTS).write_text("version https://git-lfs.github.com/spec/v1\nsize 9\n")
    return f"{WEIGHTS}: is a Git LFS pointer"


def truncated(shop):
    os.truncate(shop.tune() / WEIGHTS, 500_000)
    return "it may be truncated"


def offsets_outside(shop):
    header, data = made.split_safetensors(shop.tune() / WEIGHTS)
    header[QUERY]["data_offsets"] = [offset + 2**40 for offset in header[QUERY]["data_offsets"]]
    text = json.dumps(header).encode()
    (shop.tuned / WEIGHTS).write_bytes(struct.pack("<Q", len(text)) + text + data)
    return f"{QUERY} ends at byte"


def index_climbs_out(shop):
    (shop.tune(shards=2) / INDEX).write_text(
        json.dumps({"weight_map": {QUERY: f"../base/{WEIGHTS}"}})
    )
    return "which is outside its folder"


def index_is_absolute(shop):
    (shop.tune(shards=2) / INDEX).write_text(
        json.dumps({"weight_map": {QUERY: str(shop.base / WEIGHTS)}})
    )
    return "which is outside its folder"


def not_a_number(shop):
    weights = merged(shop.weights, lora(shop.weights, 4))
    weights[QUERY][5, 5] = numpy.nan
    shop.tune(weights)
    return f"tuned/{WEIGHTS}: {QUERY} holds NaN"


def infinite_norm_in_f16(shop):
    shop.tune(shop.weights | {made.NORM: numpy.full(made.HIDDEN, numpy.inf)}, dtype="F16")
    return f"{made.NORM} holds NaN, infinity"


def an_adapter(shop):
    made.save_adapter(shop.tuned, lora(shop.weights, 4))
    return "is an adapter, not a whole model"


@pytest.mark.parametrize(
    "spoil",
    [
        wrong_base,
        other_shape,
        other_family,
        missing_tensor,
        quantised,
        pickled,
        missing_shard,
        missing_index,
        lfs_pointer,
        truncated,
        offsets_outside,
        index_climbs_out,
        index_is_absolute,
        not_a_number,
        infinite_norm_in_f16,
        an_adapter,
    ],
)
def test_bad_input_is_named_and_nothing_is_touched(shop, spoil):
    words = spoil(shop)
    before = contents(shop.base), contents(shop.tuned)
    done = shop.gputally(*shop.command("--force"))
    assert done.returncode == 2
    assert words in done.stderr
    assert str(shop.tuned) in done.stderr
    assert (contents(shop.base), contents(shop.tuned)) == before
    assert shop.leftovers() == []


def test_a_folder_with_files_is_never_replaced(shop):
    before = contents(shop.tune())
    done = shop.gputally(*shop.command(out=shop.tuned))
    assert (done.returncode, "is already there" in done.stderr) == (2, True)
    assert contents(shop.tuned) == before
    shop.out.mkdir()
    assert shop.extract(out=f"{shop.out}/")["path"] == str(shop.out)


@pytest.mark.parametrize(("room", "file"), [(2000, "gputally-0"), (70_000, "adapter_model")])
def test_a_full_disk_leaves_no_adapter_and_the_next_run_resumes(shop, room, file):
    shop.tune(dtype="F32")
    done = subprocess.run(
        [shop.gputally.path, *shop.command()],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, file in done.stderr, "cannot write" in done.stderr) == (1, True, True)
    assert shop.leftovers() == ["out.partial"]
    assert not list(shop.folder.glob("out.partial/**/adapter_*"))
    assert shop.extract()["resumed_tensors"] > 0
    shop.extract(out=shop.folder / "fresh")
    assert contents(shop.out) == contents(shop.folder / "fresh")


def test_shards_and_a_merge_write_what_one_run_does(shop):
    shop.tune()
    shards = [
        subprocess.Popen(
            [shop.gputally.path, *shop.command("--shard", f"{index}/3", "--format", "json")],
            stdout=subprocess.PIPE,
        )
        for index in range(3)
    ]
    counts = [json.loads(shard.communicate()[0])["shard_tensors"] for shard in shards]
    assert sorted(counts) == [6, 6, 7]
    assert shop.leftovers() == ["out.partial"]
    assert shop.extract()["resumed_tensors"] == len(shop.weights)
    assert shop.leftovers() == ["out"]
    shop.extract(out=shop.folder / "alone")
    assert contents(shop.out) == contents(shop.folder / "alone")


def test_work_that_is_damaged_or_stale_is_done_again(shop):
    shop.tune()
    shop.extract("--shard", "0/1")
    os.truncate(shop.folder / "out.partial" / "gputally-000004", 300)
    assert shop.extract("--shard", "0/1")["resumed_tensors"] == len(shop.weights) - 1
    made.write_safetensors(shop.tuned / WEIGHTS, merged(shop.weights, lora(shop.weights, 6)))
    (shop.folder / "out.partial" / "notes.txt").write_text("mine")
    result = shop.extract()
    assert (result["resumed_tensors"], result["rank"]) == (0, 6)
    assert contents(shop.folder / "out.partial") == {"notes.txt": b"mine"}


def test_another_model_of_the_same_size_and_time_is_not_resumed(shop):
    weights = shop.tune() / WEIGHTS
    os.utime(weights, (1, 1))
    shop.extract("--shard", "0/1")
    made.write_safetensors(weights, merged(shop.weights, lora(shop.weights, 6)))
    os.utime(weights, (1, 1))
    result = shop.extract()
    assert (result["resumed_tensors"], result["rank"]) == (0, 6)


def test_a_merge_does_not_run_beside_a_shard(shop):
    shop.tune()
    shop.extract("--shard", "0/2")
    with (shop.folder / "out.partial" / "gputally-lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        done = shop.gputally(*shop.command())
    assert (done.returncode, "another extraction" in done.stderr) == (1, True)


@pytest.mark.parametrize(("new_head", "verdict"), [(False, "low-rank"), (True, "not-low-rank")])
def test_memory_follows_the_largest_decomposed_matrix_and_not_the_model(shop, new_head, verdict):
    matrix = made.noise((2048, 2048), 0.02, 0)
    changed = {f"model.layers.{layer}.self_attn.q_proj.weight": matrix for layer in range(4)}
    changed = made.rounded(changed)
    unchanged = {"model.layers.0.mlp.up_proj.weight": numpy.tile(matrix, (4, 1))}
    tables = ("model.embed_tokens.weight", "lm_head.weight")
    unchanged |= {name: made.noise((8192, 2048), 0.02, seed) for seed, name in enumerate(tables)}
    shop.base = made.save(shop.folder / "large", changed | unchanged)
    tuned = unchanged | merged(changed, lora(changed, 8))
    if new_head:
        # Not every engine loads factors of a head, so by default it is only compared.
        tuned["lm_head.weight"] = tuned["lm_head.weight"] * 1.5
    shop.tune(tuned)
    command = [require("time"), "--format=%M", shop.gputally.path, *shop.command()]
    # Each core has buffers of its own.
    two_cores = sorted(os.sched_getaffinity(0))[:2]
    done = subprocess.run(
        command,
        preexec_fn=lambda: os.sched_setaffinity(0, two_cores),
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout.startswith(verdict)
    assert int(done.stderr.split()[-1]) * 1024 < 3 * matrix.nbytes


def test_other_commands_do_not_load_openblas(shop):
    shop.tune()
    debug = {"LD_DEBUG": "files"}
    assert "openblas" not in shop.gputally.ok("adapter", "inspect", shop.base, env=debug).stderr
    assert "openblas" in shop.gputally.ok(*shop.command(), env=debug).stderr
