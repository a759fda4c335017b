"""Runs clang-tidy on all cores, skipping each file that has passed before with the same inputs.

A pass is an empty file named by a digest of the tool, its settings, the system's headers, the
flags, the source and the project's headers. No absolute path enters it, so clones share passes.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

CLANG_TIDY = "clang-tidy-22"
INCLUDE = re.compile(rb'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
ROOT = Path.cwd()


@dataclass(frozen=True)
class Unit:
    """One source file, as the build compiles it."""

    source: Path
    command: str
    inputs: frozenset[Path]  # The source and every header of ours that it may include.


def output_of(*command: str) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def toolchain_versions() -> str:
    """The versions of clang-tidy and of the packages whose headers our code can include."""
    listed = re.sub("#.*", "", Path("scripts/packages").read_text()).split()
    names = {CLANG_TIDY, "libc6-dev", *(name for name in listed if name.endswith("-dev"))}
    installed = output_of("dpkg-query", "--show", "--showformat=${Package} ${Version}\n")
    return "\n".join(
        line
        for line in installed.splitlines()
        if line.split()[0] in names or line.startswith("libstdc++-")
    )


@cache
def direct_includes(file: Path, folders: tuple[Path, ...]) -> list[Path]:
    # Following every #include, whatever #if surrounds it, can only cause a needless rerun.
    names = [name.decode() for name in INCLUDE.findall(file.read_bytes())]
    candidates = [folder / name for name in names for folder in (file.parent, *folders)]
    return [path.resolve() for path in candidates if path.is_file()]


def inputs_of(source: Path, command: str) -> frozenset[Path]:
    folders = tuple(Path(word[2:]) for word in shlex.split(command) if word.startswith("-I"))
    found: set[Path] = set()
    waiting = [source]
    while waiting:
        file = waiting.pop()
        if file not in found:
            found.add(file)
            waiting += direct_includes(file, folders)
    return frozenset(found)


def read_units(build: Path) -> dict[Path, Unit]:
    units = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        if not source.is_relative_to(build):
            units[source] = Unit(source, entry["command"], inputs_of(source, entry["command"]))
    return units


def choose(files: list[Path], units: dict[Path, Unit]) -> list[Unit]:
    """The named sources, and for each header that they leave out, a source that includes it."""
    chosen = [units[file] for file in files if file in units]
    for file in files:
        if any(file in unit.inputs for unit in chosen):
            continue
        users = [unit for unit in units.values() if file in unit.inputs]
        if users:
            chosen.append(min(users, key=lambda unit: len(unit.inputs)))
        elif file.suffix == ".cpp":
            sys.exit(f"{file}: no CMake target compiles it, so clang-tidy has no flags for it")
    return chosen


def digest(unit: Unit, build: Path, versions: str) -> str:
    def relative(text: object) -> str:
        return str(text).replace(str(build), "<build>").replace(str(ROOT), "<root>")

    settings = [folder / ".clang-tidy" for folder in unit.source.parents]
    files = [*unit.inputs, *(file for file in settings if file.is_relative_to(ROOT))]
    contents = {
        relative(file): hashlib.sha256(file.read_bytes()).hexdigest()
        for file in files
        if file.exists()
    }
    described = json.dumps([versions, relative(unit.command), contents], sort_keys=True)
    return hashlib.sha256(described.encode()).hexdigest()


def passes(unit: Unit, build: Path) -> bool:
    command = [CLANG_TIDY, "-p", str(build), "--quiet", str(unit.source)]
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    if result.returncode != 0:
        print(f"{unit.source.relative_to(ROOT)} failed:\n{result.stdout}", end="", flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="a configured build folder")
    parser.add_argument("--cache", type=Path, required=True, help="where passes are kept")
    parser.add_argument("files", type=Path, nargs="+")
    arguments = parser.parse_args()
    build: Path = arguments.build.resolve()
    passed: Path = arguments.cache
    passed.mkdir(parents=True, exist_ok=True)

    versions = toolchain_versions()
    units = choose([file.resolve() for file in arguments.files], read_units(build))
    keys = {unit: digest(unit, build, versions) for unit in units}
    stale = [unit for unit in units if not (passed / keys[unit]).exists()]
    print(f"{len(stale)} to check, {len(units) - len(stale)} passed before", flush=True)

    def check(unit: Unit) -> bool:
        clean = passes(unit, build)
        # A file that was edited meanwhile may not be the one that passed.
        if clean and digest(unit, build, versions) == keys[unit]:
            (passed / keys[unit]).touch()
        return clean

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check, stale))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
