"""Made-up workloads whose load changes by the minute, as lines of OpenMetrics."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from support.scrapes import START

H100 = "NVIDIA H100 80GB HBM3"
MEMORY_MIB = 81_559
IDLE_WATTS = 100
CAPACITY = 10  # Requests a second for one replica.

Curve = Callable[[int], float]

# The requests, prompt tokens, generated tokens, running, waiting and KV use of each engine.
ENGINES = {
    "vllm": "vllm: request_success_total prompt_tokens_total generation_tokens_total "
    "num_requests_running num_requests_waiting kv_cache_usage_perc",
    "old-vllm": "vllm: request_success_total prompt_tokens_total generation_tokens_total "
    "num_requests_running num_requests_waiting gpu_cache_usage_perc",
    "sglang": "sglang: num_requests_total prompt_tokens_total generation_tokens_total "
    "num_running_reqs num_queue_reqs token_usage",
    "llama.cpp": "llamacpp: - prompt_tokens_total tokens_predicted_total "
    "requests_processing requests_deferred -",
}


def steady(level: float) -> Curve:
    return lambda _: level


def during(*spans: tuple[int, int], level: float, otherwise: float) -> Curve:
    return lambda minute: level if any(a <= minute < b for a, b in spans) else otherwise


def quiet(*spans: tuple[int, int]) -> Curve:
    return during(*spans, level=0, otherwise=0.7)


def line(metric: str, labels: Mapping[str, object], value: float, minute: int) -> str:
    names = ",".join(f'{name}="{text}"' for name, text in labels.items())
    return f"{metric}{{{names}}} {value:.10g} {START + 60 * minute}"


@dataclass
class Workload:
    """One pod for each group of `cards`. Card 8 is the first of the second node."""

    name: str
    load: Curve  # As a share of capacity, from each minute to the next.
    cards: Sequence[Sequence[int]] = ((0,),)
    kind: str | None = "Deployment"
    namespace: str = "shop"
    engine: str | None = "vllm"
    busy: Curve | None = None  # Follows the load unless given.
    dead_cards: Sequence[int] = ()
    efficiency: float = 0.8  # SM activity, tensor activity and power, while busy.
    memory_mib: Curve = field(default=steady(73_400))
    cache_use: float = 0.9  # At full load.
    waiting: int = 0
    labels: Mapping[str, str] = field(default_factory=dict)
    engine_from: int = 0
    engine_down: range = range(0)
    restarts: Sequence[int] = ()
    life: range = range(10**6)

    def pod(self, replica: int) -> dict[str, str]:
        name = (
            self.name if self.kind is None else f"{self.name}-7d9f8b6c5-x2k4{'bcdfghjk'[replica]}"
        )
        return {"namespace": self.namespace, "pod": name}

    def lines(self, minutes: Iterable[int]) -> list[str]:
        minutes = [minute for minute in minutes if minute in self.life]
        lines = []
        for replica, cards in enumerate(self.cards):
            pod = self.pod(replica)
            for metric, labels, value in self._state(pod, cards):
                lines += [line(metric, labels, value, minute) for minute in minutes]
            for card in cards:
                lines += self._card(pod, card, minutes)
            lines += self._engine(pod, minutes)
        return lines

    def _state(
        self, pod: dict[str, str], cards: Sequence[int]
    ) -> Iterable[tuple[str, dict[str, str], float]]:
        placed = pod | {"node": node_of(cards[0])}
        ask = {"container": "main", "resource": "nvidia_com_gpu"}
        yield "kube_pod_info", placed, 1
        yield "kube_pod_container_resource_requests", placed | ask, len(cards)
        yield "kube_pod_labels", pod | {f"label_{k}": v for k, v in self.labels.items()}, 1
        if self.kind == "Deployment":
            replicas = f"{self.name}-7d9f8b6c5"
            yield "kube_pod_owner", pod | {"owner_kind": "ReplicaSet", "owner_name": replicas}, 1
            if pod == self.pod(0):
                owner = {"owner_kind": "Deployment", "owner_name": self.name}
                own = {"namespace": self.namespace, "replicaset": replicas}
                yield "kube_replicaset_owner", own | owner, 1
        elif self.kind:
            yield "kube_pod_owner", pod | {"owner_kind": self.kind, "owner_name": self.name}, 1

    def _card(self, pod: dict[str, str], card: int, minutes: list[int]) -> list[str]:
        busy = steady(0) if card in self.dead_cards else self.busy or self.load
        return card_lines(card, minutes, busy, self.memory_mib, self.efficiency, pod)

    def _engine(self, pod: dict[str, str], minutes: list[int]) -> list[str]:
        if self.engine is None:
            return []
        prefix, *names = ENGINES[self.engine].split()
        scraped = set(minutes) - set(self.engine_down)
        lines = []
        answered = 0.0
        for minute in range(self.engine_from, minutes[-1] + 1):
            if minute in self.restarts:
                answered = round(60 * CAPACITY * self.load(minute - 1))
            load = self.load(minute)
            # In flight only if there are requests on both sides of the scrape.
            flying = min(load, self.load(minute - 1))
            counts = [answered, 500 * answered, 100 * answered]
            values = [*counts, int(20 * flying), self.waiting, self.cache_use * flying]
            for name, value in zip(names, values, strict=True):
                if name != "-" and minute in scraped:
                    lines.append(line(prefix + name, pod, value, minute))
            answered += round(60 * CAPACITY * load)
        return lines


def node_of(card: int) -> str:
    return f"node-{card // 8}"


def card_lines(
    card: int,
    minutes: Iterable[int],
    busy: Curve = steady(0),  # noqa: B008
    memory_mib: Curve = steady(0),  # noqa: B008
    efficiency: float = 0.8,
    pod: Mapping[str, str] | None = None,
) -> list[str]:
    """Without a pod the card is free."""
    own = {"UUID": f"GPU-{card}", "gpu": card % 8, "Hostname": node_of(card), "modelName": H100}
    gauges: dict[str, Curve] = {
        "DEV_GPU_UTIL": lambda minute: round(100 * busy(minute)),
        "DEV_FB_USED": memory_mib,
        "DEV_FB_FREE": lambda minute: MEMORY_MIB - memory_mib(minute),
        "DEV_POWER_USAGE": lambda minute: IDLE_WATTS + 600 * efficiency * busy(minute),
        "PROF_SM_ACTIVE": lambda minute: efficiency * busy(minute),
        "PROF_PIPE_TENSOR_ACTIVE": lambda minute: efficiency * busy(minute) / 2,
    }
    return [
        line(f"DCGM_FI_{name}", {**own, **(pod or {})}, curve(minute), minute)
        for minute in minutes
        for name, curve in gauges.items()
    ]
