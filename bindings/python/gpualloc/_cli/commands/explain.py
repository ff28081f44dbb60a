"""`gpualloc explain`"""

from collections import Counter, defaultdict
from typing import Any

from ... import NodeReport, Report, tensor_fusion
from ..._types import NearestMiss, Note
from ..dpu_clusters import field
from ..grouping import MOST_ROWS, alike, some
from ..output import print_table, say
from ..question import Question, command

_VERDICTS = {"fits": "yes", "not-now": "not now", "excluded": "excluded", "never-fits": "never"}


@command
def explain(question: Question) -> bool:
    """Say where POD would go, or why nowhere.

    POD is namespace/name of a pod in the input, or the manifest of a Pod, Deployment, StatefulSet or Job.
    """
    cluster = question.loaded.cluster
    report = cluster.explain(question.pod, **question.keywords)
    state = [*report.state, *_tensor_fusion_state(question)]
    replicas = _replicas(question.pod) if report.best else 1
    room = cluster.capacity(question.pod, **question.keywords).count if replicas > 1 else None
    unread = "; ".join(one["message"] for one in report.unread)
    prospect = "never-fits" if unread else report.prospect
    message = f"would not get its device: {unread}" if unread else report.message

    if question.as_json:
        question.print_json(
            {
                "fits": prospect == "fits",
                "prospect": prospect,
                "message": message,
                "state": state,
                "best": [] if unread else report.best,
                "nearest_miss": report.nearest_miss,
                "replicas": None if room is None else {"wanted": replicas, "room": room},
                "nodes": {name: _node_json(node) for name, node in report.nodes.items()},
            }
        )
    else:
        say(message, "bold")
        for note in state:
            say(f"  {note['code']}: {note['message']}")
        if room is not None:
            say(f"It wants {replicas} replicas, and there is room for {room}.")
        judged = bool(report.nodes) and not unread
        if judged:
            say()
            _print_nodes(report)
        if judged and report.nearest_miss:
            say()
            _print_nearest_miss(report.nearest_miss)
        question.print_caveats(judged)
    return prospect == "fits"


def _tensor_fusion_state(question: Question) -> list[Note]:
    pod = question.pod
    if pod.get("kind", "Pod") != "Pod" or (question.keywords["admit"] and not field(pod, "metadata", "uid")):
        return []
    node = field(pod, "spec", "nodeName")
    beside = [one for one in question.loaded.pods if node and field(one, "spec", "nodeName") == node]
    return tensor_fusion.pod_state(pod, beside)


def _replicas(workload: dict[str, Any]) -> int:
    count = str(field(workload, "spec", "replicas") or field(workload, "spec", "parallelism"))
    return int(count) if count.isdecimal() and len(count) < 12 else 1


def _node_json(node: NodeReport) -> dict[str, Any]:
    names = ("fits", "prospect", "score", "annotations", "grants", "reasons", "devices", "objections", "message")
    return {name: getattr(node, name) for name in names}


def _lines(node: NodeReport) -> list[str]:
    if node.fits:
        return some([f"{grant['device']}: {grant['memory']} MiB, {grant['cores']} cores" for grant in node.grants])
    same = Counter((ruling["reason"], ruling["message"]) for ruling in node.devices)
    lines = [f"{count} device{'s' * (count > 1)}: {text} ({reason})" for (reason, text), count in same.items()]
    return some([f"{ruling['message']} ({ruling['reason']})" for ruling in node.objections] + lines, 12)


def _print_nodes(report: Report) -> None:
    best, order = set(report.best), list(_VERDICTS)
    nearest = report.nearest_miss["node"] if report.nearest_miss else None
    nodes = sorted(
        report.nodes.values(),
        key=lambda node: (node.node not in best, order.index(node.prospect), node.node != nearest, node.node),
    )
    groups: dict[object, list[NodeReport]] = defaultdict(list)
    for node in nodes:
        groups[node.node if len(nodes) <= MOST_ROWS else (node.node in best, node.prospect, *node.reasons)].append(node)
    shown = list(groups.values())[:MOST_ROWS]
    rows = [
        [
            alike(first.node, len(others)),
            "best" if first.node in best else _VERDICTS[first.prospect],
            f"{first.score:.2f}" if first.fits and first.grants else "",
            _lines(first),
        ]
        for first, *others in shown
    ]
    print_table(["NODE", "FITS", "SCORE", "DEVICES, OR WHY NOT"], rows, right=["SCORE"])
    if hidden := len(nodes) - sum(map(len, shown)):
        say(f"{hidden} more nodes are in -o json.")
    if len(nodes) > MOST_ROWS:
        say(report.summary)


def _print_nearest_miss(nearest: NearestMiss) -> None:
    say(f"The nearest miss is {nearest['node']}:")
    rows = [
        [one["device"] or "(any)", one["message"], some(one["holders"])] for one in nearest["obstacles"][:MOST_ROWS]
    ]
    print_table(["DEVICE", "LACKS", "HELD BY"], rows)
