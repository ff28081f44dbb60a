"""Prints each figure beside its peer and its target, as a Markdown table."""

import argparse
import importlib
import math
import pkgutil
from pathlib import Path

import figures
from figures import Figure


def amount(value: float, unit: str) -> str:
    for size, name in ((1e9, "s"), (1e6, "ms"), (1e3, "µs")) if unit == "ns" else ():
        if value >= size:
            return amount(value / size, name)
    return f"{value:.{max(0, 2 - math.floor(math.log10(value)))}f} {unit}".strip() if value > 0 else f"0 {unit}"


def row(figure: Figure) -> str:
    as_speedup = figure.faster is not None or (figure.at_most is None and figure.unit == "ns" and figure.ratio < 0.2)
    ratio = f"{amount(1 / figure.ratio, '')}x faster" if as_speedup else f"{amount(figure.ratio, '')}x"
    target = "none"
    if figure.limit is not None:
        bound = f"{figure.faster:g}x faster" if figure.faster else f"at most {figure.limit:.3g}x"
        target = f"{bound}: {'met' if figure.ratio <= figure.limit else '**missed**'}"
    peer = f"{figure.peer_name}, {amount(figure.peer, figure.unit)}"
    return f"| {figure.work} | {amount(figure.ours, figure.unit)} | {peer} | {ratio} | {target} |"


def draw(measured: list[Figure], path: Path) -> None:
    from matplotlib.figure import Figure as Chart

    shares = {f"{one.work} ({one.peer_name})": one.ratio / one.limit for one in reversed(measured) if one.limit}
    chart = Chart(figsize=(11, 1 + 0.28 * len(shares)), layout="constrained")
    axes = chart.subplots()
    colours = ["tab:blue" if share <= 1 else "tab:red" for share in shares.values()]
    axes.barh([label.replace("`", "") for label in shares], list(shares.values()), color=colours)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xlabel("cost as a share of what the target allows")
    axes.tick_params(axis="y", labelsize=8)
    axes.margins(y=0.01)
    chart.savefig(path)


def main() -> None:
    areas = [module.name for module in pkgutil.iter_modules(figures.__path__)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build directory of the bench preset")
    parser.add_argument("--only", action="append", choices=areas, help="measure only this area; repeatable")
    parser.add_argument("--plot", type=Path, help="also draw a chart into this file")
    arguments = parser.parse_args()

    print("| Work | gpualloc | Peer | Ratio | Target |\n|---|---|---|---|---|")
    measured = []
    for area in arguments.only or areas:
        for figure in importlib.import_module(f"figures.{area}").measure(arguments.build):
            print(row(figure), flush=True)
            measured.append(figure)
    if arguments.plot:
        draw(measured, arguments.plot)


if __name__ == "__main__":
    main()
