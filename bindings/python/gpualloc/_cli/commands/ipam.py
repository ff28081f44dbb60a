from collections.abc import Sequence

import click

from ... import Error, dpf
from ..._types import IpRange
from .. import address_map, dpu_clusters, ipam_report, options
from ..dump import objects_in, read_for_planning
from ..fields import field, full_name
from ..grouping import some
from ..ipam_report import Data, Setting
from ..output import plain, print_findings, print_json, say, warn
from ..tables import print_table

#: A table cell lists this many ranges at most. `-o json` has them all.
_MOST_RANGES = 8


@click.command()
@options.files
@options.namespace
@options.output
@click.option("--cluster", "named", multiple=True, metavar="NAMESPACE/NAME", help="A selected cluster; repeatable.")
@dpu_clusters.inside
@click.option(
    "--nodes",
    type=click.IntRange(0, 10_000),
    default=2,
    show_default=True,
    help="Example nodes for each cluster whose own are not given with --inside.",
)
@click.option("--change", metavar="FILE", help="Preview these DPUServiceIPAM manifests, as if they were applied.")
@click.option("--relocate", is_flag=True, help="Move clusters whose ranges lie outside the space.")
def ipam(
    files: Sequence[str],
    namespace: str | None,
    output: str,
    named: Sequence[str],
    inside: Sequence[str],
    nodes: int,
    change: str | None,
    relocate: bool,
) -> None:
    """Which cluster and node get which addresses?

    Plans each DPUServiceIPAM, and checks the pools against each other. Clusters come from --cluster, or else from the
    DPUCluster objects given. The answer is "no" for a refused plan, a conflict, a rejected change, or a node of
    --inside that gets no block.
    """
    objects = read_for_planning(files, "dpuserviceipams,dpuclusters")
    clusters = [one for one in objects if one.get("kind") == "DPUCluster"]
    setting = Setting(named, clusters, dpu_clusters.read_inside(inside), nodes, relocate)
    current = _ipams(objects, namespace)
    changes = {full_name(one): one for one in _ipams(objects_in(change), namespace)} if change else {}
    if change and not changes:
        raise Error(f"{change}: holds no DPUServiceIPAM")
    if not current and not changes:
        raise Error("the input holds no DPUServiceIPAM" + (f" in namespace {namespace}" if namespace else ""))

    shown = [(changes.get(full_name(one), one), one) for one in current]
    known = {full_name(one) for one in current}
    shown += [(one, one) for name, one in changes.items() if name not in known]
    reports = [
        ipam_report.report(one, setting) if one is old else ipam_report.preview(old, one, setting) for one, old in shown
    ]
    conflicts = ipam_report.conflicts(reports, setting)
    shared_spaces = dpf.find_shared_spaces([one for one, _ in shown])

    for assumed in dict.fromkeys(report["assumed"] for report in reports if report["assumed"]):
        warn(assumed)
    if output == "json":
        print_json({"objects": reports, "conflicts": conflicts, "shared_spaces": shared_spaces})
    else:
        for (one, _), report in zip(shown, reports, strict=True):
            _print_object(one, report)
        for conflict in conflicts:
            say(f"{conflict['code']}: {conflict['message']}", "red")
        print_findings(shared_spaces)
    reasons = [report["error"]["reason"] for report in reports if report["error"]]
    for report in reports:
        if field(report, "error", "reason") == "invalid":
            click.echo(f"gpualloc: {plain(report['error']['message'])}", err=True)
    rejected = any(field(report, "change", "rejected") for report in reports)
    no = reasons or conflicts or rejected or any(_unserved(report) for report in reports)
    click.get_current_context().exit(2 if "invalid" in reasons else 1 if no else 0)


def _unserved(report: Data) -> list[str]:
    """The real nodes for which no block is left."""
    real = {name: one for name, one in report["clusters"].items() if not one["example_nodes"]}
    return [f"{node} in {name}" for name, one in real.items() for node in one["unserved"]]


def _ipams(objects: Sequence[Data], namespace: str | None) -> list[Data]:
    """A manifest without a namespace is taken to be in the one given, or else in DPF's."""
    found = []
    for one in objects:
        if one.get("kind") != "DPUServiceIPAM":
            continue
        if isinstance(one.get("metadata"), dict) and not one["metadata"].get("namespace"):
            one = {**one, "metadata": {**one["metadata"], "namespace": namespace or dpf.OPERATOR_NAMESPACE}}
        if namespace in (None, field(one, "metadata", "namespace")):
            found.append(one)
    return found


def _print_object(ipam: Data, report: Data) -> None:
    if field(report, "error", "reason") == "invalid":
        return
    mode = next(
        ipam["spec"][key] for key in ("subnet", "network", "ipv4Subnet", "ipv4Network") if ipam["spec"].get(key)
    )
    shared = any(ipam["spec"].get(key) for key in ("subnet", "ipv4Subnet"))
    space = mode["subnet" if shared else "network"]
    block = f"{mode['perNodeIPCount']} addresses" if shared else f"a /{mode['prefixSize']}"
    quota = mode.get("blocksPerDPUCluster" if shared else "subnetsPerDPUCluster")
    say(f"{report['object']}: {space}, {block} a node" + (f", {quota} a cluster" if quota else ""), "bold")
    if report["error"]:
        say(f"{report['error']['reason']}: {report['error']['message']}", "red")
    elif not report["clusters"]:
        say("No cluster is selected.")
    else:
        singles = [] if shared else mode.get("exclusions") or []
        excluded: list[IpRange] = [
            *(mode.get("excludeRanges") or []),
            *(IpRange(startIP=one, endIP=one) for one in singles),
        ]
        for line in address_map.draw(
            space, {name: one["ranges"] for name, one in report["clusters"].items()}, excluded
        ):
            say(line)
        _print_clusters(report["clusters"])
        free = report["free_blocks"]
        say({0: "No block is free.", 1: "1 block is free."}.get(free, f"{_count(free)} blocks are free."))
        if unserved := _unserved(report):
            say(f"No block is left for {', '.join(some(unserved))}.", "red")
        if report["recordable"] and not report["committed"]:
            say("The status does not hold this plan yet. It is written first, and the pools after it.")
    print_findings(report["findings"])
    if "change" in report:
        _print_change(report["change"], planned=not report["error"])
    say()


def _print_clusters(clusters: dict[str, Data]) -> None:
    rows, nodes = [], []
    for at, (name, one) in enumerate(clusters.items()):
        state = " (draining)" if one["draining"] else " (left alone)" if one["pool"] is None else ""
        counts = [_count(one["blocks"]), _count(one["capacity"])]
        rows.append([address_map.letter(at), name + state, *counts, _texts(one["ranges"]), _texts(one["exclusions"])])
        mark = " (example)" if one["example_nodes"] else ""
        for node in one["nodes"]:
            nodes.append([name, node["nodeName"] + mark, _block(node), node.get("gateway", ""), _texts(node["usable"])])
        nodes += [[name, node + mark, "none left", "", ""] for node in one["unserved"]]
    say()
    print_table(["", "CLUSTER", "BLOCKS", "NODES", "RANGES", "EXCLUSIONS"], rows, right=["BLOCKS", "NODES"])
    if nodes:
        say()
        print_table(["CLUSTER", "NODE", "BLOCK", "GATEWAY", "USABLE BY PODS"], nodes)


def _print_change(change: Data, planned: bool) -> None:
    rows = [[name, "", _texts(one["before"]), _texts(one["after"])] for name, one in change["clusters"].items()]
    rows += [[one["cluster"], one["node"], _holding(one["before"]), _holding(one["after"])] for one in change["nodes"]]
    say()
    if change["rejected"]:
        say(f"The change would be rejected: {change['rejected']}", "red")
    if rows:
        say("If it were forced:" if change["rejected"] else "The change:")
        print_table(["CLUSTER", "NODE", "BEFORE", "AFTER"], rows)
    elif planned and not change["rejected"] and not change["deleted_pools"]:
        say("The change moves no cluster and no node.")
    for pool in change["deleted_pools"]:
        say(f"{pool['kind']} {pool['name']} in cluster {pool['cluster']} would be deleted.", "red")
    if change["deleted_pools"] and not planned:
        say("The blocks of a deleted pool become free, and the plan is then tried again.")


def _count(number: int) -> str:
    return "over 9e18" if number == 2**63 - 1 else str(number)


def _texts(ranges: Sequence[IpRange]) -> list[str]:
    texts = ["-".join(dict.fromkeys([one["startIP"], one["endIP"]])) for one in ranges[:_MOST_RANGES]]
    more = len(ranges) - len(texts)
    return [*texts, f"and {more} more"] if more else texts or ["none"]


def _block(node: Data) -> str:
    return str(node.get("prefix") or f"{node['startIP']}-{node['endIP']}")


def _holding(node: Data | None) -> list[str]:
    if node is None:
        return ["nothing"]
    gateway = f" via {node['gateway']}" if "gateway" in node else ""
    return [_block(node) + gateway, *(f"usable {text}" for text in _texts(node["usable"]))]
