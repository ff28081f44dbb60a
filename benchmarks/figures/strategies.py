"""The time for one decision of the packing strategies, over a whole run."""

import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import gpualloc as ga
from gpualloc._cli.traces import NODE_COLUMNS, POD_COLUMNS, read_table

from . import Figure, google_benchmark, interleaved


def measure(build: Path) -> Iterator[Figure]:
    folder = Path(os.environ.get("GPUALLOC_TRACES", "../shared/data/alibaba-gpu-2023"))
    nodes, pods = folder / "openb_node_list_gpu_node.csv", folder / "openb_pod_list_default.csv"
    if nodes.exists() and pods.exists():
        name = "default trace"
        simulation = ga.Simulation(read_table(str(nodes), *NODE_COLUMNS), read_table(str(pods), *POD_COLUMNS))
    else:
        print("Set GPUALLOC_TRACES to a folder with Alibaba's trace to measure on it.", file=sys.stderr)
        name, simulation = "synthetic workload", ga.Simulation()
    baseline = simulation.run("best-fit")
    strategies = {"fgd": 1, "adaptive": 0.75}  # And the most bare passes for a decision.
    if any(simulation.run(strategy).a100 <= baseline.a100 for strategy in strategies):
        raise SystemExit("a strategy packs no better than best fit")
    times = interleaved(*(partial(simulation.run, strategy) for strategy in strategies))
    bare = google_benchmark(build, "bare")["bare_pass"]["ns"]
    for strategy, time in zip(strategies, times, strict=True):
        work = f"`{strategy}`, one decision on the {name}"
        yield Figure(work, time / baseline.pods, "bare pass", bare, at_most=strategies[strategy])
