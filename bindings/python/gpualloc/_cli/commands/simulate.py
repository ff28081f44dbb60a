"""`gpualloc simulate`"""

import importlib.util
import os
import statistics
from collections.abc import Sequence
from multiprocessing.pool import ThreadPool

import click
from rich.console import Console
from rich.progress import track

from ... import STRATEGY_NAMES, Error, Packing, Simulation
from .. import options
from ..output import print_json, say, warn
from ..tables import print_table
from ..traces import NODE_COLUMNS, POD_COLUMNS, read_table

_FIGURES = ("a100", "a130", "rejected_100", "rejected_130", "large_rejected_100", "large_rejected_130")


@click.command()
@click.option("--nodes", metavar="CSV", help="The trace's nodes: sn, cpu_milli, memory_mib, gpu, model.")
@click.option("--pods", metavar="CSV", help="Its pods: name, cpu_milli, memory_mib, num_gpu, gpu_milli, gpu_spec.")
@click.option(
    "--strategy", "strategies", multiple=True, type=click.Choice(STRATEGY_NAMES), help="Repeatable. Default: all."
)
@click.option("--runs", type=click.IntRange(1, 10_000), default=10, show_default=True, help="Runs for each strategy.")
@click.option("--seed", type=click.IntRange(0, 2**62), default=0, show_default=True, help="The first run's seed.")
@click.option(
    "--plot", metavar="FILE", is_flag=False, flag_value="packing.png", help="Draw a chart, by default into packing.png."
)
@options.output
def simulate(
    nodes: str | None, pods: str | None, strategies: Sequence[str], runs: int, seed: int, plot: str | None, output: str
) -> None:
    """Show how well each strategy packs a workload.

    Pods arrive in random order until they have asked for 130% of the GPUs. A100 and A130 are the share of the GPUs
    that is allocated when 100% and 130% have arrived. Without --nodes and --pods, the workload is a synthetic one.
    """
    if (nodes is None) != (pods is None):
        raise Error("--nodes and --pods go together; give both, or neither for the synthetic workload")
    if plot and importlib.util.find_spec("matplotlib") is None:
        raise Error("--plot needs matplotlib: pip install matplotlib")
    tables = (read_table(nodes, *NODE_COLUMNS), read_table(pods, *POD_COLUMNS)) if nodes and pods else ()
    if tables:
        _warn_of_absent_models(*tables)
    results = _run(Simulation(*tables), list(dict.fromkeys(strategies or STRATEGY_NAMES)), range(seed, seed + runs))
    summary = {name: _summarise(packings) for name, packings in results.items()}
    if output == "json":
        print_json({"runs": runs, "seed": seed, "strategies": summary})
    else:
        headers = ["STRATEGY", "A100", "A130", "REJECTED BY 100%", "LARGE ONES", "REJECTED BY 130%", "LARGE ONES"]
        print_table(headers, [[name, *_cells(figures)] for name, figures in summary.items()], right=headers[1:])
        say(f"\nPercent; mean and standard deviation of {runs} runs. Large pods want several GPUs.".strip())
    if plot:
        _draw(results, plot)


def _warn_of_absent_models(nodes: list[dict[str, object]], pods: list[dict[str, object]]) -> None:
    models = {node["model"] for node in nodes}
    wishes = [str(pod["gpu_spec"]) for pod in pods if pod["gpu_spec"] and pod["num_gpu"]]
    unmet = [wish for wish in wishes if models.isdisjoint(map(str.strip, wish.split("|")))]
    if unmet:
        warn(f"no node's model is in the gpu_spec of {len(unmet)} of the pods, such as {unmet[0]!r}; they never fit")


def _run(simulation: Simulation, strategies: list[str], seeds: range) -> dict[str, list[Packing]]:
    """Every strategy meets the same arrivals, since they depend on the seed alone."""
    jobs = [(name, seed) for name in strategies for seed in seeds]
    console = Console(stderr=True)
    # Unlike an executor, this pool does not wait for the runs that are under way when Ctrl-C comes.
    with ThreadPool(min(os.cpu_count() or 1, 8)) as pool:
        finished = pool.imap(lambda job: simulation.run(*job), jobs)
        done = list(
            track(finished, "Packing", len(jobs), console=console, transient=True, disable=not console.is_terminal)
        )
    return {name: done[at * len(seeds) : (at + 1) * len(seeds)] for at, name in enumerate(strategies)}


def _summarise(packings: list[Packing]) -> dict[str, float]:
    figures = {name: [getattr(one, name) for one in packings] for name in _FIGURES}
    spreads = {f"{name}_sd": statistics.stdev(figures[name]) if len(packings) > 1 else 0.0 for name in ("a100", "a130")}
    return {name: statistics.fmean(values) for name, values in figures.items()} | spreads


def _cells(figures: dict[str, float]) -> list[str]:
    allocated = [f"{figures[name]:.2f} ± {figures[name + '_sd']:.2f}" for name in ("a100", "a130")]
    return allocated + [f"{figures[f'{kind}rejected_{at}']:.1f}" for at in (100, 130) for kind in ("", "large_")]


def _draw(results: dict[str, list[Packing]], path: str) -> None:
    from matplotlib.figure import Figure

    chart = Figure(figsize=(7, 4), layout="constrained")
    axes = chart.subplots()
    for name, packings in results.items():
        curve = [statistics.fmean(step) for step in zip(*(one.allocated for one in packings), strict=True)]
        axes.plot(range(75, len(curve)), curve[75:], label=name)
    axes.set_xlabel("GPU demand that has arrived (% of capacity)")
    axes.set_ylabel("GPUs allocated (%)")
    axes.grid(alpha=0.3)
    axes.legend()
    try:
        chart.savefig(path)
    except (OSError, ValueError) as cause:
        raise Error(f"{path}: {getattr(cause, 'strerror', None) or cause}") from None
