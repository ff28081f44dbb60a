"""`gpualloc top`"""

from collections.abc import Sequence

import click

from ..._types import NodeUsage
from .. import options, usage_tables
from ..clusters import load_cluster
from ..grouping import some
from ..output import print_findings, print_json, say, warn
from ..tables import has_headers


@click.command()
@click.argument("view", type=click.Choice(["devices", "nodes", "node"]), required=False, metavar="[nodes]")
@options.files
@options.config
@options.namespace
@options.selector
@options.output
def top(
    view: str | None, files: Sequence[str], config_file: str | None, namespace: str | None, selector: str, output: str
) -> None:
    """Show what is used, free and stranded, and who holds it.

    `top nodes` has one row for each node. With -n, only where that namespace holds something. -l selects nodes.
    """
    loaded = load_cluster(files, config_file)
    cluster = loaded.cluster
    every = cluster.usage(selector=selector)
    nodes = every
    if namespace:
        narrowed = (_held_by(node, namespace) for node in every)
        nodes = [node for node in narrowed if node["devices"] or node["resources"]]
    namespaces = [one for one in cluster.usage_by_namespace() if namespace in (None, one["namespace"])]
    unchecked = cluster.unchecked()
    if output == "json":
        print_json({"nodes": nodes, "namespaces": namespaces, "unchecked": unchecked, **loaded.caveats()})
        return

    if by_device := view in (None, "devices"):
        usage_tables.print_devices(every, namespace)
        usage_tables.print_resources(nodes)
    else:
        shown = {node["name"] for node in nodes}
        nodes = [node for node in every if node["name"] in shown]
        usage_tables.print_nodes(nodes)
    left_out = [f"Not counted: {one['message']}" for one in unchecked]
    notes = [*(left_out if output == "wide" else some(left_out)), *loaded.notes(["Node", "Pod"])]
    if has_headers():
        if by_device:
            usage_tables.print_namespaces([] if selector else namespaces)
            usage_tables.print_stranded(nodes)
        notes[:0] = usage_tables.totals(nodes)
    for note in notes:
        (say if has_headers() else warn)(note)
    print_findings(one for one in cluster.findings if one not in unchecked)


def _held_by(node: NodeUsage, namespace: str) -> NodeUsage:
    narrowed = node.copy()
    narrowed["devices"] = [one for one in node["devices"] if usage_tables.is_shown(one, namespace)]
    narrowed["resources"] = [one for one in node["resources"] if usage_tables.is_shown(one, namespace)]
    return narrowed
