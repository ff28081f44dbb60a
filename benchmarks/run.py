"""Prints each figure beside its peer and its target, as a Markdown table."""

import argparse
import importlib
import json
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
        bound = f"{figure.faster:g}x faster" if figure.faster else f"at most {figure.limit:,g}x"
        target = f"{bound}: {'met' if figure.ratio <= figure.limit else '**missed**'}"
    peer = f"{figure.peer_name}, {amount(figure.peer, figure.unit)}"
    return f"| {figure.work} | {amount(figure.ours, figure.unit)} | {peer} | {ratio} | {target} |"


def key(figure: Figure) -> str:
    return f"{figure.work} ({figure.peer_name})"


def draw(measured: list[Figure], path: Path) -> None:
    from matplotlib.figure import Figure as Chart

    shares = {key(one): one.ratio / one.limit for one in reversed(measured) if one.limit}
    chart = Chart(figsize=(11, 1 + 0.28 * len(shares)), layout="constrained")
    axes = chart.subplots()
    colours = ["tab:blue" if share <= 1 else "tab:red" for share in shares.values()]
    axes.barh([label.replace("`", "") for label in shares], list(shares.values()), color=colours)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xlabel("cost as a share of what the target allows")
    axes.tick_params(axis="y", labelsize=8)
    axes.margins(y=0.01)
    chart.savefig(path)


def regressions(measured: list[Figure], saved: dict[str, float], tolerance: float) -> list[str]:
    """Ratios are compared, not times, so that a run on a busier machine can still pass."""
    return [
        f"{key(one)}: {amount(one.ratio, '')}x, and was {amount(saved[key(one)], '')}x"
        for one in measured
        if key(one) in saved and one.ratio > saved[key(one)] * (1 + tolerance / 100)
    ]


def read_run(name: str) -> dict[str, float]:
    try:
        return {work: float(ratio) for work, ratio in json.loads(Path(name).read_bytes()).items()}
    except (OSError, ValueError, TypeError, AttributeError) as cause:
        raise argparse.ArgumentTypeError(f"{name} is not a run that --save wrote: {cause}") from None


def main() -> None:
    areas = [module.name for module in pkgutil.iter_modules(figures.__path__)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build directory of the bench preset")
    parser.add_argument("--only", action="append", choices=areas, help="measure only this area; repeatable")
    parser.add_argument("--plot", type=Path, help="also draw a chart into this file")
    parser.add_argument("--save", type=Path, help="also write the ratios into this file")
    parser.add_argument("--compare", type=read_run, metavar="FILE", help="fail if a ratio is worse than in a saved run")
    parser.add_argument("--tolerance", type=float, default=30, help="by how many percent (default: %(default)s)")
    arguments = parser.parse_args()

    print("| Work | gpualloc | Peer | Ratio | Target |\n|---|---|---|---|---|")
    measured = []
    for area in arguments.only or areas:
        for figure in importlib.import_module(f"figures.{area}").measure(arguments.build):
            print(row(figure), flush=True)
            measured.append(figure)
    if arguments.plot:
        draw(measured, arguments.plot)
    if arguments.save:
        arguments.save.write_text(json.dumps({key(one): one.ratio for one in measured}, indent=1) + "\n")
    if arguments.compare is not None:
        if not any(key(one) in arguments.compare for one in measured):
            raise SystemExit("The saved run has none of these figures.")
        if worse := regressions(measured, arguments.compare, arguments.tolerance):
            raise SystemExit("\n".join(["Worse than the saved run:", *worse]))


if __name__ == "__main__":
    main()
