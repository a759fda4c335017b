"""Checks what `gputally pack` answers, in exact arithmetic and with none of its code or methods."""

import csv
import math
from collections import defaultdict
from dataclasses import dataclass
from fractions import Fraction

# NVIDIA's placements: each profile's memory slots, and the slots at which it may start.
_SEVEN_SLICES = [
    (1, range(7)),
    (2, (0, 2, 4, 6)),
    (2, (0, 2, 4)),
    (4, (0, 4)),
    (4, (0,)),
    (8, (0,)),
]


def _profiles(names):
    return dict(zip(names.split(), _SEVEN_SLICES, strict=True))


MIG = {
    "A100": _profiles("1g.5gb 1g.10gb 2g.10gb 3g.20gb 4g.20gb 7g.40gb"),
    "H100": _profiles("1g.10gb 1g.20gb 2g.20gb 3g.40gb 4g.40gb 7g.80gb"),
    "H100 NVL": _profiles("1g.12gb 1g.24gb 2g.24gb 3g.47gb 4g.47gb 7g.94gb"),
    "H200": _profiles("1g.18gb 1g.35gb 2g.35gb 3g.71gb 4g.71gb 7g.141gb"),
    "B200": _profiles("1g.23gb 1g.45gb 2g.45gb 3g.90gb 4g.90gb 7g.180gb"),
    "A30": {"1g.6gb": (1, range(4)), "2g.12gb": (2, (0, 2)), "4g.24gb": (4, (0,))},
}


@dataclass(frozen=True)
class Pod:
    name: str
    gpus: Fraction = Fraction(0)
    cpu: int = 0
    memory: int = 0
    models: tuple = ()
    mig: str = ""

    @property
    def cards(self):
        return 1 if self.mig else math.ceil(self.gpus)


@dataclass(frozen=True)
class Node:
    name: str
    cards: int
    cpu: float = math.inf
    memory: float = math.inf
    model: str = ""


def _rows(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def openb_pods(path):
    return [
        Pod(
            row["name"],
            Fraction(int(row["num_gpu"]) * int(row["gpu_milli"]), 1000),
            int(row["cpu_milli"]),
            int(row["memory_mib"]),
            tuple(filter(None, row["gpu_spec"].split("|"))),
        )
        for row in _rows(path)
    ]


def openb_nodes(path):
    return [
        Node(
            row["sn"], int(row["gpu"]), int(row["cpu_milli"]), int(row["memory_mib"]), row["model"]
        )
        for row in _rows(path)
    ]


def _slots(model, profile, start):
    size, starts = MIG[model][profile.removesuffix("+me")]
    assert start in starts, f"{profile} cannot start at {start}"
    return list(range(start, start + size))


def _check_card(card, holders, model):
    if not any(pod.mig for pod, _ in holders):
        assert sum(min(pod.gpus, 1) for pod, _ in holders) <= 1, f"card {card} is overfull"
        return
    assert all(pod.mig for pod, _ in holders), f"card {card} is only partly in MIG mode"
    slots = [slot for pod, at in holders for slot in _slots(model, pod.mig, at["mig_start"])]
    assert len(slots) == len(set(slots)), f"instances overlap on card {card}"
    assert sum(pod.mig.endswith("+me") for pod, _ in holders) <= 1, f"card {card} lacks engines"


def _has_resources(node, pods):
    return (
        sum(pod.cpu for pod in pods) <= node.cpu
        and sum(pod.memory for pod in pods) <= node.memory
        and all(node.model in pod.models for pod in pods if pod.models and pod.cards)
    )


def check(answer, pods, nodes=(), model=""):
    """Asserts that every placement is legal and that the totals are those of the placements."""
    pod_named = {pod.name: pod for pod in pods}
    node_named = {node.name: node for node in nodes}
    listed = [placement["pod"] for placement in answer["placements"]] + answer["unplaced"]
    assert sorted(listed) == sorted(pod_named), "a pod is missing or listed twice"

    on_card, on_node = defaultdict(list), defaultdict(list)
    for placement in answer["placements"]:
        pod = pod_named[placement["pod"]]
        assert len(placement["cards"]) == pod.cards, f"{pod.name} has the wrong number of cards"
        on_node[placement["node"]].append((pod, placement))
        for card in placement["cards"]:
            on_card[card].append((pod, placement))

    for card, holders in on_card.items():
        homes = {placement["node"] for _, placement in holders}
        assert len(homes) == 1, f"card {card} is on several nodes"
        _check_card(card, holders, node_named[homes.pop()].model if nodes else model)
    assert answer["lower_bound"] <= answer["cards"] == len(on_card)

    if not nodes:
        assert set(on_node) <= {None}
        return
    for name, holders in on_node.items():
        cards = {card for _, placement in holders for card in placement["cards"]}
        assert len(cards) <= node_named[name].cards, f"{name} has too few cards"
        assert _has_resources(node_named[name], [pod for pod, _ in holders]), f"{name} is overfull"
    assert answer["nodes_lower_bound"] <= answer["nodes"] == len(on_node)


def _instances_fit(model, profiles, taken=frozenset()):
    if not profiles:
        return True
    options = [set(_slots(model, profiles[0], start)) for start in MIG[model][profiles[0]][1]]
    return any(
        not slots & taken and _instances_fit(model, profiles[1:], taken | slots)
        for slots in options
    )


def _share_a_card(pods, model):
    if all(pod.mig for pod in pods):
        return _instances_fit(model, [pod.mig for pod in pods])
    return not any(pod.mig for pod in pods) and sum(pod.gpus for pod in pods) <= 1


def fewest_cards(pods, model="", cards=()):
    """By brute force: each pod joins each card in turn, or starts one."""
    if not pods:
        return len(cards)
    pod, rest = pods[0], pods[1:]
    if not pod.mig and pod.gpus.denominator == 1:
        return pod.cards + fewest_cards(rest, model, cards)
    options = [(*cards, (pod,))] + [
        (*cards[:i], (*card, pod), *cards[i + 1 :])
        for i, card in enumerate(cards)
        if _share_a_card((*card, pod), model)
    ]
    return min(fewest_cards(rest, model, option) for option in options)


def best_on_nodes(pods, nodes, held=None):
    """By brute force: the greatest (GPU placed, pods placed, -nodes, -cards)."""
    held = held or [()] * len(nodes)
    if not pods:
        placed = [pod for group in held for pod in group]
        cards = sum(fewest_cards(group) for group in held)
        return sum(pod.gpus for pod in placed), len(placed), -sum(map(bool, held)), -cards
    options = [held]
    for i, node in enumerate(nodes):
        group = (*held[i], pods[0])
        if _has_resources(node, group) and fewest_cards(group) <= node.cards:
            options.append([*held[:i], group, *held[i + 1 :]])
    return max(best_on_nodes(pods[1:], nodes, option) for option in options)
