"""`gpualloc consolidate`"""

from collections.abc import Sequence
from typing import Any

import click

from .. import options, room
from ..clusters import load_cluster


@click.command()
@options.files
@options.config
@options.output
@click.option("--goal", type=click.Choice(["nodes", "devices"]), default="nodes", help="What to free. Default: nodes.")
@room.moves(20, "How many pods may move.")
def consolidate(files: Sequence[str], config_file: str | None, output: str, **moves: Any) -> None:
    """Say how many nodes, or shared devices, a few moves would free. It evicts nothing."""
    loaded = load_cluster(files, config_file)
    room.print_answer(loaded.cluster.plan_consolidation(**moves), loaded, output)
