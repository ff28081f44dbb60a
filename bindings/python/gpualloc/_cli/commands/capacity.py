"""`gpualloc capacity`"""

import copy
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import click

from ... import tensor_fusion
from ..._types import NodeCapacity
from .. import options
from ..dpu_clusters import field
from ..grouping import MOST_ROWS, alike
from ..output import print_findings, print_json, print_table, say
from ..pods import CHECKS_NOT_MADE, load_subject


@click.command()
@click.argument("pod")
@options.files
@options.config
@options.namespace
@options.output
@options.without
@options.scheduler_checks
def capacity(
    pod: str,
    files: Sequence[str],
    config_file: str | None,
    namespace: str | None,
    output: str,
    without: Sequence[str],
    scheduler_checks: bool,
) -> None:
    """Say how many more of POD fit, and what runs out first.

    POD is namespace/name of a pod in the input, or the manifest of a Pod, Deployment, StatefulSet or Job. The answer
    is "no" if none fits.
    """
    subject = load_subject(pod, files, config_file, namespace)
    loaded = subject.loaded
    room = loaded.cluster.capacity(
        _without_assigned_port(subject.pod),
        without=without,
        admit=subject.is_manifest,
        scheduler_checks=scheduler_checks,
    )
    nodes, findings = room.nodes, loaded.cluster.findings
    if output == "json":
        answer = {"count": room.count, "reason": room.reason, "message": room.message, "nodes": nodes}
        print_json({**answer, "missing_kinds": loaded.missing, "findings": findings})
    else:
        say(room.message, "bold")
        if nodes:
            say()
            _print_nodes(nodes)
            say()
            say(f"Not checked: {CHECKS_NOT_MADE if scheduler_checks else 'anything but devices and quota'}.")
        for line in loaded.notes():
            say(line)
        print_findings(findings)
    click.get_current_context().exit(0 if room.count else 1)


def _without_assigned_port(pod: dict[str, Any]) -> dict[str, Any]:
    """TensorFusion would give each copy a host port of its own."""
    assigned = field(pod, "metadata", "annotations", tensor_fusion.KEYS.port_number)
    pod = copy.deepcopy(pod)
    for container in _listed(field(pod, "spec", "containers")) if assigned else ():
        for port in _listed(field(container, "ports")):
            if str(field(port, "hostPort")) == str(assigned):
                del port["hostPort"]
    return pod


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _print_nodes(nodes: dict[str, NodeCapacity]) -> None:
    groups: dict[object, list[str]] = defaultdict(list)
    for name, node in sorted(nodes.items(), key=lambda entry: (-entry[1]["count"], entry[0])):
        groups[name if len(nodes) <= MOST_ROWS else (node["count"] > 0, node["limit"]["reason"])].append(name)
    rows = [
        [
            alike(names[0], len(names) - 1),
            sum(nodes[name]["count"] for name in names),
            "{message} ({reason})".format_map(nodes[names[0]]["limit"]),
        ]
        for names in groups.values()
    ]
    print_table(["NODE", "MORE", "WHAT THE NEXT WOULD LACK"], rows, right=["MORE"])
