"""Python environments for linters, tests and benchmarks, cached by what they hold.

Usage: python_env.py REQUIREMENTS   Prints the environment's bin folder, installing it if need be.
"""

import fcntl
import hashlib
import os
import subprocess
import sys
from pathlib import Path

# Debian's, so that an environment does not depend on what else is on the PATH.
PYTHON = "/usr/bin/python3"


def environment(requirements: Path) -> Path:
    """The bin folder of an environment with the packages that `requirements` pins."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gputally"
    version = subprocess.run([PYTHON, "--version"], capture_output=True, check=True).stdout
    folder = cache / f"venv-{hashlib.sha256(requirements.read_bytes() + version).hexdigest()[:16]}"
    cache.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            print(f"Installing the packages of {requirements.name}", file=sys.stderr)
            subprocess.run([PYTHON, "-m", "venv", "--clear", folder], check=True)
            install = ["install", "--quiet", "--requirement", str(requirements)]
            subprocess.run([folder / "bin" / "pip", *install], stdout=sys.stderr, check=True)
            (folder / "complete").touch()
    return folder / "bin"


if __name__ == "__main__":
    print(environment(Path(sys.argv[1])))
