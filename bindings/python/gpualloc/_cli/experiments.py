"""Runs the packing experiments for `simulate`, and shows their results as data, tables and charts."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from statistics import fmean, stdev
from typing import TYPE_CHECKING, Any, TypeVar

from rich.console import Console
from rich.progress import track

from .. import Simulation, SteadyState
from .output import say
from .tables import has_headers, print_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_Case = TypeVar("_Case")
_Run = TypeVar("_Run")


class Filling:
    """The experiment in which the cluster only fills."""

    _FIGURES = ("a100", "a130", "rejected_100", "rejected_130", "large_rejected_100", "large_rejected_130")

    def __init__(self, simulation: Simulation, strategies: Sequence[str], seeds: range) -> None:
        self._runs = _run_all(simulation.run, strategies, seeds)
        self._seeds = seeds
        self._figures = {name: _summary(runs, self._FIGURES, ("a100", "a130")) for name, runs in self._runs.items()}

    def data(self) -> dict[str, Any]:
        return {"strategies": self._figures}

    def show(self) -> None:
        headers = [
            "STRATEGY",
            "ALLOCATED AT 100%",
            "AT 130%",
            "REJECTED BY 100%",
            "LARGE ONES",
            "REJECTED BY 130%",
            "LARGE ONES",
        ]
        rows = [
            [name, _spread(figures, "a100"), _spread(figures, "a130")]
            + [f"{figures[f'{kind}rejected_{at}']:.1f}" for at in (100, 130) for kind in ("", "large_")]
            for name, figures in self._figures.items()
        ]
        print_table(headers, rows, right=headers[1:])
        say(f"Percent; mean and standard deviation of {len(self._seeds)} runs. Large pods want several GPUs.")

    def draw(self, chart: "Figure") -> None:
        axes = chart.subplots()
        for name, runs in self._runs.items():
            curve = [fmean(step) for step in zip(*(one.allocated for one in runs), strict=True)]
            axes.plot(range(75, len(curve)), curve[75:], label=name)
        axes.set(xlabel="GPU demand that has arrived (% of capacity)", ylabel="GPUs allocated (%)")
        axes.grid(alpha=0.3)
        axes.legend()


@dataclass(frozen=True)
class Terms:
    queue: bool
    moves: float
    most_nodes: int


class Churning:
    """The experiment in which pods also leave, at each of some loads."""

    def __init__(
        self, simulation: Simulation, strategies: Sequence[str], seeds: range, loads: Sequence[float], terms: Terms
    ) -> None:
        def run(case: tuple[float, str], seed: int) -> SteadyState:
            load, name = case
            return simulation.churn(name, load, seed, queue=terms.queue, moves=terms.moves, most_nodes=terms.most_nodes)

        runs = _run_all(run, [(load, name) for load in loads for name in strategies], seeds)
        self._simulation, self._strategies, self._seeds, self._terms = simulation, strategies, seeds, terms
        self._first = runs[loads[0], strategies[0]][0]
        self._loads = {load: {name: self._summary(runs[load, name]) for name in strategies} for load in loads}

    @staticmethod
    def _summary(runs: list[SteadyState]) -> dict[str, Any]:
        by_size = {size: fmean(one.lost_by_size[size] for one in runs) for size in runs[0].lost_by_size}
        figures = ("allocated", "offered", "lost", "moves", "wait", "pods")
        return _summary(runs, figures, ("allocated",)) | {"lost_by_size": by_size}

    def data(self) -> dict[str, Any]:
        terms = {"queue": self._terms.queue, "moves": self._terms.moves}
        trace = {"nodes": self._first.nodes, "left_out": self._first.left_out, "undated": self._first.undated}
        return terms | trace | {"loads": [{"load": load, "strategies": each} for load, each in self._loads.items()]}

    def show(self) -> None:
        sizes = list(self._first.lost_by_size)
        names = [_size_name(size).upper() for size in sizes]
        extra = {"WAIT": "wait"} if self._terms.queue else {}
        extra |= {"MOVES": "moves"} if self._terms.moves else {}
        headers = ["LOAD", "STRATEGY", "OFFERED", "ALLOCATED", *extra, "LOST", *names]
        rows = [
            [f"{load:g}", name, f"{figures['offered']:.2f}", _spread(figures, "allocated")]
            + [f"{figures[key]:.1f}" for key in (*extra.values(), "lost")]
            + [f"{figures['lost_by_size'][size]:.1f}" for size in sizes]
            for load, each in self._loads.items()
            for name, figures in each.items()
        ]
        print_table(headers, rows, right=headers[2:], wide_only=names[4:-2])
        for note in self._notes() if has_headers() else ():
            say(note)

    def _notes(self) -> list[str]:
        first, simulation = self._first, self._simulation
        notes = {
            f"Percent of the GPUs, then of the pods lost, in all and by size; mean of {len(self._seeds)} runs.": True,
            "WAIT is the mean of the pods placed, in seconds.": self._terms.queue,
            "MOVES are for each 100 arrivals.": self._terms.moves,
            f"It ran on {first.nodes} of the {simulation.nodes} nodes; --most-nodes takes more.": (
                first.nodes < simulation.nodes
            ),
            f"Left out, as they fit no empty node: {first.left_out} of the {simulation.pods} pods.": first.left_out,
            f"Given random lifetimes of about an hour, for want of their own: {first.undated} pods.": first.undated,
        }
        return [note for note, applies in notes.items() if applies]

    def draw(self, chart: "Figure") -> None:
        allocated, lost = chart.subplots(1, 2)
        largest = list(self._first.lost_by_size)[-1]
        loads = list(self._loads)
        for name in self._strategies:
            figures = [self._loads[load][name] for load in loads]
            across = loads if len(loads) > 1 else [name]
            allocated.plot(across, [one["allocated"] for one in figures], "o-", label=name)
            lost.plot(across, [one["lost_by_size"][largest] for one in figures], "o-")
        allocated.set_ylabel("GPUs allocated (%)")
        lost.set_ylabel(f"Largest pods lost: {_size_name(largest)} (%)")
        for axes in (allocated, lost):
            axes.set_xlabel("Load" if len(loads) > 1 else f"Load {loads[0]:g}")
            axes.grid(alpha=0.3)
        if len(loads) > 1:
            allocated.legend()


def _size_name(size: str) -> str:
    return {"0": "no GPU", "share": "share", "1": "1 GPU"}.get(size, f"{size} GPUs")


def _run_all(run: Callable[[_Case, int], _Run], cases: Sequence[_Case], seeds: range) -> dict[_Case, list[_Run]]:
    """Every strategy meets the same arrivals, since it has no part in drawing them."""
    jobs = [(case, seed) for case in cases for seed in seeds]
    console = Console(stderr=True)
    # Unlike an executor, this pool does not wait for the runs that are under way when Ctrl-C comes.
    with ThreadPool(min(os.cpu_count() or 1, 8)) as pool:
        finished = pool.imap(lambda job: run(*job), jobs)
        done = list(
            track(finished, "Packing", len(jobs), console=console, transient=True, disable=not console.is_terminal)
        )
    return {case: done[at * len(seeds) : (at + 1) * len(seeds)] for at, case in enumerate(cases)}


def _summary(runs: Sequence[object], means: Sequence[str], spreads: Sequence[str]) -> dict[str, Any]:
    values = {name: [getattr(one, name) for one in runs] for name in means}
    deviations = {f"{name}_sd": stdev(values[name]) if len(runs) > 1 else 0.0 for name in spreads}
    return {name: fmean(each) for name, each in values.items()} | deviations


def _spread(figures: dict[str, Any], name: str) -> str:
    return f"{figures[name]:.2f} ± {figures[name + '_sd']:.2f}"
