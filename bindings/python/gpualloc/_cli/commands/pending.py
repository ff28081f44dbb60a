"""`gpualloc pending`"""

from collections.abc import Sequence

import click

from .. import options
from ..clusters import load_cluster
from ..grouping import some
from ..output import print_findings, print_json, say, sentence
from ..tables import has_headers, print_table


@click.command()
@options.files
@options.config
@options.namespace
@options.selector
@options.output
def pending(files: Sequence[str], config_file: str | None, namespace: str | None, selector: str, output: str) -> None:
    """Show the pods that wait for a node, grouped by cause.

    `gpualloc explain` says more of any one of them.
    """
    loaded = load_cluster(files, config_file)
    waiting = loaded.cluster.pending(namespace, selector=selector)
    if output == "json":
        print_json(waiting.to_dict() | loaded.caveats())
        return

    rows = [
        [
            len(group["pods"]),
            group["pods"] if output == "wide" else some(group["pods"], 4),
            group["cause"],
            group["message"],
        ]
        for group in waiting
    ]
    if rows:
        print_table(["PODS", "NAMES", "CAUSE", "WHY"], rows, right=["PODS"], wide_only=["CAUSE"])
    if has_headers():
        if rows:
            say()
        for line in [sentence(waiting.message), *loaded.notes(["Node", "Pod"])]:
            say(line)
    print_findings(loaded.cluster.findings)
