"""`gpualloc capacity`"""

import copy
from collections import defaultdict
from typing import Any

from ... import tensor_fusion
from ..._types import NodeCapacity
from ..dpu_clusters import field
from ..grouping import MOST_ROWS, alike
from ..output import print_table, say
from ..question import Question, command


@command
def capacity(question: Question) -> bool:
    """Say how many more of POD fit, and what runs out first.

    POD is namespace/name of a pod in the input, or the manifest of a Pod, Deployment, StatefulSet or Job. The answer
    is "no" if none fits.
    """
    room = question.loaded.cluster.capacity(_without_assigned_port(question.pod), **question.keywords)
    nodes = room.nodes
    if question.as_json:
        question.print_json({"count": room.count, "reason": room.reason, "message": room.message, "nodes": nodes})
    else:
        say(room.message, "bold")
        if nodes:
            say()
            _print_nodes(nodes)
        question.print_caveats(judged=bool(nodes))
    return room.count > 0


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
