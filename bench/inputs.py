"""The simulated inputs of bench/bill. The large ones are made once, and kept by their content."""

import hashlib
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

HOUR = 3600
DAY = 24 * HOUR
OPENED = int(datetime(2025, 9, 1, tzinfo=UTC).timestamp())

# The longest blocks of a Prometheus that keeps 30 days.
BLOCK = 54 * HOUR

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gputally/bench"


def scratch() -> tempfile.TemporaryDirectory[str]:
    """A folder on the cache's disk, since /tmp may be in memory."""
    CACHE.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(prefix="scratch-", dir=CACHE)


def promtool_import(text: Path, store: Path, block: int) -> list[str]:
    """promtool reads the whole file again for each block that the samples touch."""
    command = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "--quiet"]
    return [*command, f"--max-block-duration={block}s", str(text), str(store)]


def _cached(name: str, probe: bytes, make: Callable[[Path], None]) -> Path:
    """`probe` is a small sample of the input, which changes when the input would."""
    kept = CACHE / f"{name}-{hashlib.sha256(probe).hexdigest()[:16]}"
    if not kept.exists():
        print(f"Making {kept}", file=sys.stderr, flush=True)
        with scratch() as folder:
            made = Path(folder) / name
            made.mkdir()
            make(made)
            for outdated in CACHE.glob(f"{name}-*"):
                shutil.rmtree(outdated)
            made.rename(kept)
    return kept


@dataclass(frozen=True)
class Fleet:
    """A fleet of any size that was first scraped at OPENED."""

    program: Path

    def save(self, kind: str, cards: int, start: int, end: int, path: Path) -> None:
        numbers = [str(number) for number in (cards, OPENED, start, end)]
        subprocess.run([self.program, kind, *numbers, path], check=True)

    def prometheus_store(self, cards: int, days: int) -> Path:
        end = OPENED + days * DAY

        def make(store: Path) -> None:
            text = store.with_name("metrics.om")
            for block in range(OPENED - OPENED % BLOCK, end, BLOCK):
                self.save("metrics", cards, max(block, OPENED), min(block + BLOCK, end), text)
                subprocess.run(promtool_import(text, store, BLOCK), check=True)

        probe = self._probe("metrics", Path.read_bytes)
        return _cached(f"prometheus-{cards}-cards-{days}-days", probe, make)

    def ledger(self, cards: int, days: int) -> Path:
        def make(folder: Path) -> None:
            self.save("ledger", cards, OPENED, OPENED + days * DAY, folder / "ledger.db")

        def dump(path: Path) -> bytes:
            with closing(sqlite3.connect(path)) as database:
                return "\n".join(database.iterdump()).encode()

        probe = self._probe("ledger", dump)
        return _cached(f"ledger-{cards}-cards-{days}-days", probe, make) / "ledger.db"

    def _probe(self, kind: str, read: Callable[[Path], bytes]) -> bytes:
        with scratch() as folder:
            path = Path(folder) / "probe"
            self.save(kind, 16, OPENED, OPENED + 2 * HOUR, path)
            return read(path)
