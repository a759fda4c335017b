"""A server on loopback that answers as a test tells it to, often by spoiling a real reply."""

import http.client
import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    # Hang up after this many bytes of the body.
    cut_at: int | None = None
    # Without a length, only the closing of the connection ends the body.
    has_length: bool = True


def json_reply(document: object, status: int = 200) -> Reply:
    return Reply(status, json.dumps(document).encode(), {"Content-Type": "application/json"})


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes

    @property
    def path(self) -> str:
        return urlsplit(self.target).path

    @property
    def form(self) -> dict[str, str]:
        text = self.body.decode() if self.method == "POST" else urlsplit(self.target).query
        return dict(parse_qsl(text))

    def forward(self, url: str) -> Reply:
        """What the server at `url` answers to this request, uncompressed."""
        headers = {name: value for name, value in self.headers.items() if name != "Accept-Encoding"}
        connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
        try:
            connection.request(self.method, self.target, self.body, headers)
            reply = connection.getresponse()
            content_type = reply.getheader("Content-Type", "")
            return Reply(reply.status, reply.read(), {"Content-Type": content_type})
        finally:
            connection.close()


@dataclass
class FakeServer:
    url: str = ""
    requests: list[Request] = field(default_factory=list)

    def sent_to(self, path: str) -> list[Request]:
        return [request for request in self.requests if request.path == path]


def _send(handler: BaseHTTPRequestHandler, reply: Reply) -> None:
    handler.send_response(reply.status)
    for name, value in reply.headers.items():
        handler.send_header(name, value)
    if reply.has_length:
        handler.send_header("Content-Length", str(len(reply.body)))
    handler.end_headers()
    handler.wfile.write(reply.body[: reply.cut_at])
    handler.close_connection = reply.cut_at is not None or not reply.has_length


@contextmanager
def fake_server(answer: Callable[[Request], Reply]) -> Iterator[FakeServer]:
    """Serves `answer`, which is called for one request at a time."""
    fake = FakeServer()
    lock = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self) -> None:
            # The program hangs up on replies that it does not want.
            with suppress(ConnectionError):
                super().handle()

        def do_GET(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            request = Request(self.command, self.path, self.headers, body)
            with lock:
                fake.requests.append(request)
                reply = answer(request)
            _send(self, reply)

        do_POST = do_GET

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        fake.url = f"http://127.0.0.1:{server.server_address[1]}"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield fake
        finally:
            server.shutdown()
            thread.join()
