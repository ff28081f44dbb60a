"""`gpualloc size`"""

from collections.abc import Sequence

import click

from .. import options
from ..clusters import load_cluster
from ..output import print_findings, print_json, say
from ..question import print_notes
from ..room import print_staying


@click.command()
@click.option("--like", required=True, metavar="NODE", help="The node of the input that the new ones are copies of.")
@options.files
@options.config
@options.namespace
@options.output
def size(like: str, files: Sequence[str], config_file: str | None, namespace: str | None, output: str) -> None:
    """Say how many more nodes the waiting pods need, and what those would run out of first.

    The answer is "no" if some pods would still wait.
    """
    loaded = load_cluster(files, config_file)
    sizing = loaded.cluster.size(like.removeprefix("node/"), namespace)
    if output == "json":
        print_json(sizing.to_dict() | loaded.caveats())
    else:
        say(sizing.message, "bold")
        print_notes(sizing.unchecked, "unchecked")
        print_staying(sizing.unhelped, "STILL WAITING")
        for line in loaded.notes(["Pod"]):
            say(line)
        print_findings(loaded.cluster.findings)
    click.get_current_context().exit(3 if sizing.unchecked else 1 if sizing.unhelped else 0)
