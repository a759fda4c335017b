"""A real PostgreSQL on loopback, and a relay that watches or cuts the way to it."""

import itertools
import os
import pwd
import select
import signal
import socket
import socketserver
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psycopg2
from support.peers import START_SECONDS, free_port, require

PASSWORD = "hunter2"
# The other columns of bytes hold text.
BLOBS = {"labels", "usage", "signals", "spans", "account", "stretches"}


def is_url(ledger: object) -> bool:
    return str(ledger).startswith("postgres")


def without_password(url: str) -> str:
    return url.replace(f":{PASSWORD}@", "@")


def query(url: str, statement: str) -> list[Any]:
    """Gives text as SQLite's module does, so that the rows of both can be compared."""

    def plain(value: Any, column: Any) -> Any:
        if not isinstance(value, memoryview):
            return value
        return bytes(value) if column.name in BLOBS else str(value, errors="surrogateescape")

    with closing(psycopg2.connect(url)) as connection:
        connection.autocommit = True
        cursor = connection.cursor()
        cursor.execute(statement)
        columns = cursor.description
        return [tuple(map(plain, row, columns)) for row in cursor] if columns else []


def _program(name: str) -> str:
    """Debian keeps the server's programs off the PATH."""
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return str(found[-1]) if found else require(name)


class Postgres:
    """Its databases sort text as in English, and belong to a plain role with a password."""

    def __init__(self, folder: Path) -> None:
        self.port = free_port()
        self.admin = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        self._names = itertools.count()
        self._log = folder / "log"
        self._data = folder / "data"
        self._options: dict[str, Any] = {"cwd": folder}
        if os.getuid() == 0:
            # The server refuses to run as root.
            self._options["user"] = "nobody"
            os.chown(folder, pwd.getpwnam("nobody").pw_uid, -1)
        english = ["--locale=C", "--locale-provider=icu", "--icu-locale=en-US", "--encoding=UTF8"]
        create = [_program("initdb"), "--no-sync", "--username=postgres", *english, self._data]
        subprocess.run(create, check=True, capture_output=True, **self._options)
        rules = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 md5\n"
        (self._data / "pg_hba.conf").write_text(rules)

    def start(self) -> None:
        command = [_program("postgres"), "-D", self._data, "-h", "127.0.0.1", "-p", str(self.port)]
        # A process that is killed loses nothing that it has written, so the disk is not waited for.
        command += ["--fsync=off", "--unix_socket_directories=", "--password_encryption=md5"]
        with self._log.open("a") as log:
            self._process = subprocess.Popen(command, stderr=log, **self._options)
        deadline = time.monotonic() + START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(psycopg2.OperationalError):
                query(self.admin, "SELECT 1")
                return
            time.sleep(0.02)
        raise RuntimeError(f"PostgreSQL did not start:\n{self._log.read_text()}")

    def crash(self) -> None:
        """Ends it at once. Whatever it held only in memory is lost."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    def database(self, like: str = "") -> str:
        """The URL of a new database, which is empty or a copy of the one at `like`."""
        name = f"gpus{next(self._names)}"
        template = urlsplit(like).path[1:] or "template1"
        query(self.admin, f"CREATE DATABASE {name} OWNER keeper TEMPLATE {template}")
        return f"postgresql://keeper:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def drop(self, url: str) -> None:
        query(self.admin, f"DROP DATABASE {urlsplit(url).path[1:]} WITH (FORCE)")


@contextmanager
def postgres_server() -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(folder))
        try:
            server.start()
            query(server.admin, f"CREATE ROLE keeper LOGIN PASSWORD '{PASSWORD}'")
            yield server
        finally:
            server.crash()


class Relay(socketserver.ThreadingTCPServer):
    """`passes` sees each thing that a client sends, and hangs up by returning False."""

    daemon_threads = True

    def __init__(self, port: int, passes: Callable[[bytes], bool]) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.port = port
        self.passes = passes
        self.connections = 0
        self.round_trips = 0

    def to(self, url: str) -> str:
        return url.replace(f":{self.port}/", f":{self.server_address[1]}/")

    def finish_request(self, client: Any, client_address: Any) -> None:
        self.connections += 1
        with socket.create_connection(("127.0.0.1", self.port)) as server, suppress(OSError):
            for end in client, server:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            last = server
            while True:
                sender = select.select([client, server], [], [])[0][0]
                data = sender.recv(1 << 20)
                if not data or (sender is client and not self.passes(data)):
                    return
                self.round_trips += sender is client and last is server
                last = sender
                (server if sender is client else client).sendall(data)


@contextmanager
def relay_to(server: Postgres, passes: Callable[[bytes], bool] = bool) -> Iterator[Relay]:
    with Relay(server.port, passes) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()
