"""The plans that make room."""

from collections.abc import Iterator
from pathlib import Path

from . import Figure, google_benchmark

WORK = {
    "preemption": ("`plan_preemption`", 10),
    "moves": ("`plan_moves`", 100),
    "drain": ("`plan_drain` of one node", 100),
    "consolidation/nodes": ("`plan_consolidation` of nodes within 100 moves", 2000),
    "consolidation/devices": ("`plan_consolidation` of devices within 100 moves", 2000),
}


def measure(build: Path) -> Iterator[Figure]:
    cost = {name: row["ns"] for name, row in google_benchmark(build, "room").items()}
    for name, (words, most) in WORK.items():
        yield Figure(f"{words}, 5,000 nodes 95% full", cost[name], "`explain`", cost["explain"], at_most=most)
