"""A simulated OpenAI-compatible engine on loopback, with a known capacity and switchable faults.

A request holds one of `slots` for exactly `service_time`, first come first served, and its tokens
are spread evenly over that time. Slots are booked on the clock and not held by sleeping, so the
capacity is `slots / service_time` however busy this machine is.
"""

import asyncio
import heapq
import json
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

Object = dict[str, Any]


@dataclass
class Request:
    connection: int
    time: float
    path: str
    headers: dict[str, str]
    body: Object
    abandoned: bool = False  # The caller left before the reply was over.

    @property
    def prompt(self) -> str:
        return str(self.body.get("prompt") or self.body["messages"][-1]["content"])


def numbered_words(request: Request) -> list[str]:
    return [f" w{number}" for number in range(request.body.get("max_tokens", 16))]


@dataclass
class Engine:
    slots: int = 1000
    service_time: float = 0.01
    models: tuple[str, ...] = ("test-model",)
    api_key: str = ""
    tls: ssl.SSLContext | None = None
    keep_alive: bool = True

    answer: Callable[[Request], list[str]] = numbered_words  # The reply's tokens.
    reasoning_tokens: int = 0  # So many of them come as reasoning.
    tokens_per_chunk: int = 1
    usage: bool = True
    metrics: bool = True
    cached_share: float = 0
    # For the Nth completion: "" for none, an HTTP status such as "503", "empty" (no token), "hang",
    # "cut" (the connection closes), "error-event", "stop-short" (no finish) or "bytewise".
    fault: Callable[[int], str] = lambda _: ""

    url: str = ""
    requests: list[Request] = field(default_factory=list)  # Completions only.
    _free_at: list[float] = field(default_factory=list)
    _booked: dict[int, float] = field(default_factory=dict)  # When each open request begins.
    _generated: int = 0

    @property
    def capacity(self) -> float:
        return self.slots / self.service_time

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            while await self._answer(await _read(reader, writer), reader, writer):
                await writer.drain()
        writer.close()

    async def _answer(
        self, request: Request, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> bool:
        """Returns whether the connection is kept."""
        given = request.headers.get("authorization", "")
        if self.api_key and given != f"Bearer {self.api_key}":
            _refuse(writer, 401, f"Incorrect API key: {given.removeprefix('Bearer ')}")
        elif request.path == "/v1/models":
            models = [{"id": id, "owned_by": "vllm", "max_model_len": 4096} for id in self.models]
            _send(writer, 200, json.dumps({"object": "list", "data": models}))
        elif request.path == "/version":
            _send(writer, 200, '{"version": "simulated"}')
        elif request.path == "/metrics" and self.metrics:
            _send(writer, 200, self._metrics_text(), "text/plain")
        elif request.path not in ("/v1/chat/completions", "/v1/completions"):
            _refuse(writer, 404, "Not Found")
        elif request.body["model"] not in self.models:
            _refuse(writer, 404, f"The model `{request.body['model']}` does not exist.")
        else:
            return await self._complete(request, reader, writer) and self.keep_alive
        return self.keep_alive

    def _metrics_text(self) -> str:
        waiting = sum(begins > time.monotonic() for begins in self._booked.values())
        values = {
            "num_requests_running": len(self._booked) - waiting,
            "num_requests_waiting": waiting,
            "kv_cache_usage_perc": min(1, len(self._booked) / self.slots),
            "generation_tokens_total": self._generated,
        }
        labels = f'{{engine="0",model_name="{self.models[0]}"}}'
        lines = [f"vllm:{name}{labels} {value}\n" for name, value in values.items()]
        return "".join(lines) + 'vllm:cache_config_info{block_size="16"} 1.0\n'

    def _book(self, now: float) -> float:
        full = len(self._free_at) == self.slots
        begins = max(now, heapq.heappop(self._free_at)) if full else now
        heapq.heappush(self._free_at, begins + self.service_time)
        return begins

    async def _complete(
        self, request: Request, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> bool:
        number = len(self.requests)
        self.requests.append(request)
        fault = self.fault(number)
        if fault.isdigit():
            _refuse(writer, int(fault), "simulated fault")
            return True
        if fault == "hang":
            await reader.read()
            request.abandoned = True
            return False
        self._booked[number] = self._book(request.time)
        try:
            writer.write(_head(200, "text/event-stream", "Transfer-Encoding: chunked"))
            for due, data in self._events(request, fault):
                await asyncio.sleep(self._booked[number] + due - time.monotonic())
                request.abandoned = reader.at_eof() or writer.is_closing()
                if request.abandoned:
                    return False
                await _write_event(writer, data, bytewise=fault == "bytewise")
        finally:
            del self._booked[number]
        if fault != "cut":
            writer.write(b"0\r\n\r\n")
        return fault != "cut"

    def _events(self, request: Request, fault: str) -> Iterator[tuple[float, Object | str]]:
        """Each event, with its time from the start of service."""

        def choice(delta: Object, finish: str | None = None) -> Object:
            chat = "chat" in request.path
            said = {"delta": delta} if chat else {"text": delta.get("content", "")}
            return {"choices": [{"index": 0, "finish_reason": finish, **said}]}

        yield 0, choice({"role": "assistant", "content": ""})
        tokens = [] if fault == "empty" else self.answer(request)
        for first in range(0, len(tokens), self.tokens_per_chunk):
            part = tokens[first : first + self.tokens_per_chunk]
            kind = "reasoning_content" if first < self.reasoning_tokens else "content"
            self._generated += len(part)
            due = self.service_time * (first + len(part)) / len(tokens)
            yield due, choice({kind: "".join(part)})
            if fault == "error-event":
                yield due, {"error": {"message": "simulated fault", "code": 500}}
            if fault in ("cut", "stop-short", "error-event"):
                return
        yield self.service_time, choice({}, "stop")
        if self.usage and request.body.get("stream_options", {}).get("include_usage"):
            prompt_tokens = len(request.prompt.split())
            usage = {
                "prompt_tokens": prompt_tokens,
                "completion_tokens": len(tokens),
                "prompt_tokens_details": {"cached_tokens": int(self.cached_share * prompt_tokens)},
            }
            yield self.service_time, {"choices": [], "usage": usage}
        yield self.service_time, "[DONE]"


async def _read(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Request:
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
    headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
    body = json.loads(await reader.readexactly(int(headers.get("content-length", 0))) or "{}")
    port = writer.get_extra_info("peername")[1]
    return Request(port, time.monotonic(), first.split()[1], headers, body)


def _head(status: int, content_type: str, framing: str) -> bytes:
    return f"HTTP/1.1 {status} -\r\nContent-Type: {content_type}\r\n{framing}\r\n\r\n".encode()


def _send(
    writer: asyncio.StreamWriter, status: int, text: str, content_type: str = "application/json"
) -> None:
    body = text.encode()
    writer.write(_head(status, content_type, f"Content-Length: {len(body)}") + body)


def _refuse(writer: asyncio.StreamWriter, status: int, message: str) -> None:
    _send(writer, status, json.dumps({"error": {"message": message, "code": status}}))


async def _write_event(writer: asyncio.StreamWriter, data: Object | str, *, bytewise: bool) -> None:
    event = f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n".encode()
    for piece in [bytes([byte]) for byte in event] if bytewise else [event]:
        writer.write(b"%x\r\n%s\r\n" % (len(piece), piece))
    await writer.drain()


@contextmanager
def running(engine: Engine) -> Iterator[Engine]:
    """Serves `engine` from a thread, and sets its `url`."""
    with asyncio.Runner() as runner:
        start = asyncio.start_server(engine.serve, "127.0.0.1", 0, ssl=engine.tls, backlog=4096)
        server = runner.run(start)
        port = server.sockets[0].getsockname()[1]
        engine.url = f"{'https' if engine.tls else 'http'}://127.0.0.1:{port}"
        loop = runner.get_loop()
        thread = threading.Thread(target=loop.run_forever)
        thread.start()
        try:
            yield engine
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            server.close()
