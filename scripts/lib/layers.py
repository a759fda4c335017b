"""Fails if a file under src/ includes a header from a folder that its library does not use.

The linker catches a call into such a folder, but not the use of a type or an inline function.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

DECLARATION = re.compile(r"gputally_library\(([^)]*)\)")
FOLDER_INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^/]+/[^/]+)/')


@dataclass
class Library:
    folder: Path
    uses: list[str]
    test_uses: list[str]


def read_libraries() -> dict[str, Library]:
    libraries = {}
    for listing in Path("src").glob("*/*/CMakeLists.txt"):
        for arguments in DECLARATION.findall(re.sub("#.*", "", listing.read_text())):
            name, *words = arguments.split()
            library = libraries[name] = Library(listing.parent, [], [])
            wanted = {"USES": library.uses, "TEST_USES": library.test_uses}
            current: list[str] = []
            for word in words:
                if word in ("USES", "LINKS", "TEST_USES", "TEST_LINKS"):
                    current = wanted.get(word, [])
                else:
                    current.append(word)
    return libraries


def reachable(names: list[str], libraries: dict[str, Library]) -> set[str]:
    found: set[str] = set()
    while names:
        name, *names = names
        if name in libraries and name not in found:
            found.add(name)
            names += libraries[name].uses
    return found


def complaints(file: Path, libraries: dict[str, Library]) -> Iterator[str]:
    name_of = {library.folder: name for name, library in libraries.items()}
    own = next((name_of[folder] for folder in file.parents if folder in name_of), None)
    if own is None:
        return
    is_test = "test" in file.stem.split("_")
    allowed = reachable([own, *(libraries[own].test_uses if is_test else [])], libraries)
    for number, line in enumerate(file.read_text().splitlines(), start=1):
        match = FOLDER_INCLUDE.match(line)
        used = name_of.get(Path("src", match[1])) if match else None
        if used and used not in allowed:
            yield (
                f"{file}:{number}: {own} does not use {used}: drop the include, or add it to "
                f"{'TEST_USES' if is_test else 'USES'} in {libraries[own].folder}/CMakeLists.txt"
            )


def main() -> int:
    libraries = read_libraries()
    found = [line for file in sys.argv[1:] for line in complaints(Path(file), libraries)]
    for line in found:
        print(line, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
