"""Calls on a fleet that must cost about the same in a hard setting as in an easy one, under every strategy."""

import json
import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gpualloc as ga

from . import Figure, interleaved
from .scaling import make, pod

Work = Callable[[], object]


def node(number: int, cards: int = 8, memory: int = 80_000, wired: bool = False) -> dict[str, Any]:
    ids = [f"GPU-{number:08}-{card}" for card in range(cards)]
    notes = {"hami.io/node-nvidia-register": "".join(f"{one},1000000,{memory},100,A100,0,true:" for one in ids)}
    if wired:
        links = [
            {"uuid": one, "score": {other: 100 if a // 8 == b // 8 else 10 for b, other in enumerate(ids) if a != b}}
            for a, one in enumerate(ids)
        ]
        notes[ga.vendors.LINKS_KEY] = json.dumps(links)
    return make("Node", f"n{number:06}", {"annotations": notes})


def asking(notes: dict[str, str], cards: int = 1) -> dict[str, Any]:
    limits = {"nvidia.com/gpu": cards, "nvidia.com/gpumem": 8000}
    return make("Pod", "new", {"annotations": notes}, spec={"containers": [{"resources": {"limits": limits}}]})


def linked_sets(strategy: str, policy: str) -> Work:
    cluster = ga.Cluster([node(at, 16, wired=True) for at in range(500)], strategy=strategy)
    return partial(cluster.explain, asking({"hami.io/gpu-scheduler-policy": policy}, cards=8))


def denied_ids(strategy: str, ids: int) -> Work:
    cluster = ga.Cluster([node(at) for at in range(5_000)], strategy=strategy)
    denied = ",".join(f"GPU-{at:08}-7" for at in range(ids))
    return partial(cluster.explain, asking({"nvidia.com/nouse-gpuuuid": denied}))


def changed_cards(strategy: str, changes: int) -> Work:
    cluster, new = ga.Cluster([node(at) for at in range(100)], strategy=strategy), asking({})

    def place(times: int) -> None:
        for _ in range(times):
            cluster.place(new)
            cluster.cancel(new)

    for at in range(changes):
        cluster.apply({"type": "MODIFIED", "object": node(0, memory=10_000 + at)})
        place(1)
    return partial(place, 1_000)


def once(work: Work) -> float:
    start = time.process_time_ns()
    work()
    return time.process_time_ns() - start


def releases(strategy: str, nodes: int) -> float:
    pods = [pod(f"p{at}", at % nodes) for at in range(50_000)]
    cluster = ga.Cluster([*(node(at) for at in range(nodes)), *pods], strategy=strategy)
    gone = [{"type": "DELETED", "object": one} for one in random.Random(1).sample(pods, 5_000)]
    return once(lambda: [cluster.apply(event) for event in gone]) / len(gone)


#: What is measured, its easy peer, the work, its two settings and the highest ratio.
PAIRS: list[tuple[str, str, Callable[[str, Any], Work], Any, Any, float]] = [
    ("`explain`, the best-linked 8 of 16 cards on 500 nodes", "any 8", linked_sets, "topology-aware", "spread", 10),
    ("`explain`, 2,500 ids denied on 5,000 nodes", "one id", denied_ids, 2_500, 1, 5),
    ("1,000 placements after 5,000 changes of a node's cards", "after 50", changed_cards, 5_000, 50, 1.5),
]


def measure(build: Path) -> Iterator[Figure]:
    for strategy in ga.STRATEGY_NAMES:
        for work, peer, prepare, hard, easy, limit in PAIRS:
            slow, fast = interleaved(prepare(strategy, hard), prepare(strategy, easy))
            yield Figure(f"{work}, `{strategy}`", slow, peer, fast, at_most=limit)
        crowded, spread = (min(releases(strategy, nodes) for _ in range(3)) for nodes in (1, 1_000))
        yield Figure(f"A release among 50,000 pods on a node, `{strategy}`", crowded, "among 50", spread, at_most=1.5)
