"""What tests download or make once, kept in ~/.cache/gputally by how it was made."""

import fcntl
import hashlib
import os
import platform
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from support.peers import require


def cached(name: str, recipe: Sequence[str], make: Callable[[Path], None]) -> Path:
    """The folder that `make` creates, the first time that this recipe is asked for."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gputally"
    key = hashlib.sha256(" ".join([*recipe, platform.machine()]).encode()).hexdigest()[:16]
    folder = cache / f"{name}-{key}"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            make(folder)
            (folder / "complete").touch()
    return folder


def conda_programs(name: str, packages: Sequence[str]) -> Path:
    """The bin folder of an environment with these packages from conda-forge."""

    def install(prefix: Path) -> None:
        create = [require("micromamba"), "create", "--yes", "--quiet", "--prefix", str(prefix)]
        subprocess.run([*create, "-c", "conda-forge", *packages], check=True, timeout=900)

    return cached(name, packages, install) / "bin"
