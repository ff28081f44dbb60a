"""`gpualloc simulate`"""

import importlib.util
from collections.abc import Sequence

import click

from ... import STRATEGY_NAMES, Error, Simulation
from .. import options
from ..clusters import load_cluster
from ..experiments import Churning, Filling, Terms
from ..grouping import some
from ..output import print_json, say, warn
from ..tables import has_headers
from ..traces import NODE_COLUMNS, POD_COLUMNS, TIME_COLUMNS, read_table


def _ratio(text: str, flag: str) -> float:
    above, _, below = text.partition("/")
    try:
        return float(above.removesuffix("%")) / float(below or 1) / (100 if above.endswith("%") else 1)
    except (ValueError, ZeroDivisionError):
        raise Error(f"{flag}: {text!r} is not a number such as 0.9, 90% or 1/20") from None


@click.command()
@click.option(
    "-f",
    "--filename",
    "files",
    multiple=True,
    metavar="FILE",
    help="Your own nodes and pods, as kubectl lists them; `-` is standard input.",
)
@options.config
@click.option("--nodes", metavar="CSV", help="The trace's nodes: sn, cpu_milli, memory_mib, gpu, model.")
@click.option("--pods", metavar="CSV", help="Its pods: name, cpu_milli, memory_mib, num_gpu, gpu_milli, gpu_spec.")
@click.option(
    "--strategy", "strategies", multiple=True, type=click.Choice(STRATEGY_NAMES), help="Repeatable. Default: all."
)
@click.option(
    "--load", "loads", multiple=True, metavar="LOAD", help="Let pods leave too, at this load: 0.9, or 0.8,0.9,1."
)
@click.option("--queue", is_flag=True, help="With --load: a pod that does not fit waits for up to an hour.")
@click.option(
    "--moves",
    metavar="RATIO",
    is_flag=False,
    flag_value="1/20",
    help="With --load: moves allowed for each arrival; alone, 1/20.",
)
@click.option("--most-nodes", type=click.IntRange(1), help="With --load: sample a larger cluster.  [default: 400]")
@click.option("--runs", type=click.IntRange(1, 10_000), default=10, show_default=True, help="Runs for each strategy.")
@click.option("--seed", type=click.IntRange(0, 2**62), default=0, show_default=True, help="The first run's seed.")
@click.option(
    "--plot", metavar="FILE", is_flag=False, flag_value="packing.png", help="Draw a chart, by default into packing.png."
)
@options.output
def simulate(
    files: Sequence[str],
    config_file: str | None,
    nodes: str | None,
    pods: str | None,
    strategies: Sequence[str],
    loads: Sequence[str],
    queue: bool,
    moves: str | None,
    most_nodes: int | None,
    runs: int,
    seed: int,
    plot: str | None,
    output: str,
) -> None:
    """Show how well each strategy packs a workload: that of a dump, of a trace, or else a synthetic one.

    Pods arrive in random order until they have asked for 130% of the GPUs. The answer is the share of the GPUs
    that is allocated when 100% and 130% have arrived.

    With --load, pods come and go for 18 hours instead. At a load of 1 they ask for all the GPUs on average.
    """
    if (nodes is None) != (pods is None):
        raise Error("--nodes and --pods go together; give both, or neither for the synthetic workload")
    if files and nodes:
        raise Error("give a dump with -f or a trace with --nodes and --pods, not both")
    if not loads and (queue or moves is not None or most_nodes):
        raise Error("--queue, --moves and --most-nodes need --load, such as --load 1")
    if plot and importlib.util.find_spec("matplotlib") is None:
        raise Error("--plot needs matplotlib: pip install matplotlib")
    levels = sorted({_ratio(one, "--load") for text in loads for one in text.split(",")})
    terms = Terms(queue, 0 if moves is None else _ratio(moves, "--moves"), most_nodes or 400)
    simulation = _of_dump(files, config_file) if files else _of_trace(nodes, pods, timed=bool(loads))
    names = list(dict.fromkeys(strategies or STRATEGY_NAMES))
    seeds = range(seed, seed + runs)
    experiment = Churning(simulation, names, seeds, levels, terms) if loads else Filling(simulation, names, seeds)
    if output == "json":
        print_json({"runs": len(seeds), "seed": seed} | experiment.data())
    else:
        experiment.show()
        if files and has_headers():
            say(f"Drawn from the {simulation.pods} pods that hold GPUs now, each on the model that it runs on.")
    if plot:
        _draw(experiment, plot)


def _of_dump(files: Sequence[str], config_file: str | None) -> Simulation:
    cluster = load_cluster(files, config_file).cluster
    for note in some([f"not counted: {one['message']}" for one in cluster.unchecked()]):
        warn(note)
    return Simulation.of(cluster)


def _of_trace(nodes: str | None, pods: str | None, timed: bool) -> Simulation:
    if not nodes or not pods:
        return Simulation()
    tables = read_table(nodes, *NODE_COLUMNS), read_table(pods, *POD_COLUMNS, TIME_COLUMNS if timed else ())
    _warn_of_absent_models(*tables)
    return Simulation(*tables)


def _warn_of_absent_models(nodes: list[dict[str, object]], pods: list[dict[str, object]]) -> None:
    models = {node["model"] for node in nodes}
    wishes = [str(pod["gpu_spec"]) for pod in pods if pod["gpu_spec"] and pod["num_gpu"]]
    unmet = [wish for wish in wishes if models.isdisjoint(map(str.strip, wish.split("|")))]
    if unmet:
        warn(f"no node's model is in the gpu_spec of {len(unmet)} of the pods, such as {unmet[0]!r}; they never fit")


def _draw(experiment: Filling | Churning, path: str) -> None:
    from matplotlib.figure import Figure

    chart = Figure(figsize=(7, 4), layout="constrained")
    experiment.draw(chart)
    try:
        chart.savefig(path)
    except (OSError, ValueError) as cause:
        raise Error(f"{path}: {getattr(cause, 'strerror', None) or cause}") from None
