"""Places for ledgers, so that one test serves both SQLite and PostgreSQL."""

import itertools
import shutil
from pathlib import Path

from support.postgres import Postgres, is_url

Ledger = Path | str


class Store:
    """Files in a folder, or with a server its databases."""

    def __init__(self, folder: Path, server: Postgres | None) -> None:
        self._folder = folder
        self._server = server
        self._names = itertools.count()
        self._urls: list[str] = []

    def new(self, like: Ledger | None = None) -> Ledger:
        """A place with no ledger, or with a copy of `like` that the program did not make."""
        if self._server:
            assert like is None or is_url(like)
            self._urls.append(self._server.database(str(like or "")))
            return self._urls[-1]
        path = self._folder / f"ledger{next(self._names) or ''}.db"
        return Path(shutil.copy(like, path)) if like else path

    def clear(self) -> None:
        while self._server and self._urls:
            self._server.drop(self._urls.pop())
