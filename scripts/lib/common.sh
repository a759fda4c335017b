# shellcheck shell=bash
# Shared by the scripts. Sourcing it moves to the repository's root.

cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit

step() {
  printf '==> %s\n' "$*" >&2
}

# Prints each argument on a line of its own, and stops.
die() {
  printf '%s\n' "$@" >&2
  exit 1
}

as_root() {
  if ((EUID == 0)); then env "$@"; else sudo env "$@"; fi
}

# Runs a command, and shows what it printed only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) && return
  printf '%s\n' "$output" >&2
  return 1
}

# Usage: build FOLDER [TARGET...]
# On a terminal Ninja keeps its progress to one line. Elsewhere it prints a line for each file, of
# which we keep every tenth, and all that the compiler says.
build() {
  if [[ -t 2 ]]; then
    ninja -C "$@" >&2
  else
    ninja -C "$@" | while IFS= read -r line; do
      [[ $line =~ ^\[[0-9]*[1-9]/ || $line == "ninja: Entering"* ]] || printf '%s\n' "$line"
    done >&2
  fi
}
