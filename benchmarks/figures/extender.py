"""What a scheduler waits for: filter and prioritize from text to text, and `place` among the names that it gives."""

import contextlib
import copy
import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gpualloc as ga

from . import Figure, interleaved
from .objects import DATA, NODES, make_nodes

PODS = 40


def make_pod(draw: random.Random, base: dict[str, Any], name: str) -> dict[str, Any]:
    """65% shares of any size, 20% whole cards, 15% two, four or eight cards."""
    kind = draw.random()
    limits = {"nvidia.com/gpu": "1" if kind < 0.85 else draw.choice("248"), "nvidia.com/gpucores": "100"}
    if kind < 0.65:
        limits |= {
            "nvidia.com/gpucores": str(draw.randrange(100)),
            "nvidia.com/gpumem": str(draw.randrange(256, 40_000)),
        }
    container = base["spec"]["containers"][0] | {"resources": {"limits": limits, "requests": limits}}
    return {
        "metadata": base["metadata"] | {"name": name, "uid": name},
        "spec": base["spec"] | {"containers": [container]},
    }


def aged_cluster(draw: random.Random, fullness: float) -> ga.Cluster:
    """Filled to the brim, and then left by pods at random until about that share of them remains."""
    cluster = ga.Cluster(copy.deepcopy(node) for node in make_nodes(NODES))
    bare = {"metadata": {"namespace": "ml"}, "spec": {"containers": [{"name": "main"}]}}
    placed: list[dict[str, Any]] = []
    with contextlib.suppress(ga.Refused):
        while True:
            pod = make_pod(draw, bare, f"old-{len(placed)}")
            cluster.place(pod)
            placed.append(pod)
    for pod in draw.sample(placed, round(len(placed) * (1 - fullness))):
        cluster.cancel(pod)
    return cluster


def text(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def measure_one(fullness: float) -> Iterator[Figure]:
    draw = random.Random(1)
    cluster = aged_cluster(draw, fullness)
    extender = ga.Extender(cluster)
    captured = json.loads((DATA / "extender-filter.json").read_text())["Pod"]
    pods = [make_pod(draw, captured, f"new-{number}") for number in range(PODS)]
    names = [f"gpu-node-{number:05}" for number in range(NODES)]
    cycles = []
    for pod in pods:
        draw.shuffle(names)  # kube-scheduler filters in parallel, so no two of its lists are in one order.
        report = cluster.explain(pod)
        first = text({"Pod": pod, "Nodes": None, "NodeNames": names})
        filtered = json.loads(extender.filter(first))
        second = text({"Pod": pod, "Nodes": None, "NodeNames": filtered["NodeNames"]})
        scores = json.loads(extender.prioritize(second))
        cluster.cancel(pod)
        winners = [one["Host"] for one in scores if one["Score"] == 10]
        if winners != report.best[:1] or len(scores) + len(filtered["FailedNodes"]) != NODES:
            raise SystemExit("filter and prioritize do not agree with explain")
        cycles.append((pod, first, second, filtered, scores))

    def answer() -> None:
        for pod, first, second, _, _ in cycles:
            extender.filter(first)
            extender.prioritize(second)
            cluster.cancel(pod)

    def only_json() -> None:
        for _, first, second, filtered, scores in cycles:
            for question, reply in ((first, filtered), (second, scores)):
                json.loads(question)
                text(reply)

    fitting = [pod for pod, *_, scores in cycles if scores]

    def place() -> None:
        for pod in fitting:
            cluster.place(pod, names)
            cluster.cancel(pod)

    def explain() -> None:
        for pod in fitting:
            cluster.explain(pod)

    ours, peer, placing, explaining = interleaved(answer, only_json, place, explain)
    where = f"5,000 names, {fullness:.0%} of the pods that fit"
    yield Figure(f"Filter and prioritize as text, {where}", ours / PODS, "Python's `json`", peer / PODS, at_most=1.5)
    yield Figure(
        f"Python `place` among a list seen before, {where}",
        placing / len(fitting),
        "`explain`",
        explaining / len(fitting),
        at_most=0.1,
    )


def measure(build: Path) -> Iterator[Figure]:
    for fullness in (0.5, 0.95):
        yield from measure_one(fullness)
