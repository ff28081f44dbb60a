"""`gpualloc drain`"""

from collections.abc import Sequence
from typing import Any

import click

from .. import options, room
from ..clusters import load_cluster


@click.command()
@click.argument("nodes", nargs=-1, required=True, metavar="NODE...")
@options.files
@options.config
@options.output
@room.moves(0, "How many pods of other nodes may move to make way.")
def drain(nodes: Sequence[str], files: Sequence[str], config_file: str | None, output: str, **moves: Any) -> None:
    """Say whether these nodes can be emptied, and to where. It evicts nothing.

    The answer is "no" if a pod would stay, other than a DaemonSet's or a mirror pod.
    """
    loaded = load_cluster(files, config_file)
    plan = loaded.cluster.plan_drain([name.removeprefix("node/") for name in nodes], **moves)
    room.print_answer(plan, loaded, output)
    click.get_current_context().exit(0 if plan.complete else 3 if plan.unchecked else 1)
