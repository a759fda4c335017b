"""The kubelet's PodResources service, on a real gRPC server and a Unix socket."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Our child processes only exec, and gRPC's handlers for fork can stall them.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

import grpc  # type: ignore


@dataclass
class Pod:
    namespace: str
    name: str
    devices: Sequence[str] = ()
    claims: Sequence[tuple[str, str, str]] = ()  # Driver, pool and device.


def _field(number: int, value: str | bytes) -> bytes:
    data = value.encode() if isinstance(value, str) else value
    head, size = bytearray([number << 3 | 2]), len(data)
    while size > 127:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes([*head, size]) + data


def _devices(number: int, ids: Sequence[str]) -> bytes:
    return b"".join(_field(number, _field(1, "nvidia.com/gpu") + _field(2, id)) for id in ids)


def _pod(pod: Pod) -> bytes:
    cpu_ids = _field(3, b"\x02\x03")
    container = _field(1, "main") + _devices(2, pod.devices) + cpu_ids
    for driver, pool, device in pod.claims:
        resource = _field(2, driver) + _field(3, pool) + _field(4, device)
        container += _field(5, _field(2, "claim") + _field(3, pod.namespace) + _field(4, resource))
    return _field(1, _field(1, pod.name) + _field(2, pod.namespace) + _field(3, container))


@contextmanager
def kubelet(
    socket: Path,
    pods: Sequence[Pod],
    offered: Sequence[str] | None = None,
    list_pods: Callable[[bytes, Any], bytes] | None = None,
) -> Iterator[None]:
    """Without `offered` it is a kubelet too old to say. `list_pods` replaces its answer."""
    listing = b"".join(map(_pod, pods))
    methods = {"List": list_pods or (lambda *_: listing)}
    if offered is not None:
        methods["GetAllocatableResources"] = lambda *_: _devices(1, offered)
    handlers = {name: grpc.unary_unary_rpc_method_handler(call) for name, call in methods.items()}
    service = grpc.method_handlers_generic_handler("v1.PodResourcesLister", handlers)
    server = grpc.server(ThreadPoolExecutor(2), [service])
    socket.parent.mkdir(parents=True, exist_ok=True)
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    try:
        yield
    finally:
        server.stop(None).wait()
