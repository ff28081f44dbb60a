"""`gpualloc explain`"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import click

from ... import NodeReport, Report, tensor_fusion
from ..._types import NearestMiss, Note
from .. import options
from ..dpu_clusters import field
from ..grouping import MOST_ROWS, alike, some
from ..output import print_findings, print_json, print_table, say
from ..pods import CHECKS_MADE, CHECKS_NOT_MADE, Subject, load_subject

_VERDICTS = {"fits": "yes", "not-now": "not now", "excluded": "kept off", "never-fits": "never"}


@click.command()
@click.argument("pod")
@options.files
@options.config
@options.namespace
@options.output
@options.without
@options.scheduler_checks
def explain(
    pod: str,
    files: Sequence[str],
    config_file: str | None,
    namespace: str | None,
    output: str,
    without: Sequence[str],
    scheduler_checks: bool,
) -> None:
    """Say where POD would go, or why nowhere.

    POD is namespace/name of a pod in the input, or the manifest of a Pod, Deployment, StatefulSet or Job.
    """
    subject = load_subject(pod, files, config_file, namespace)
    cluster = subject.loaded.cluster
    question: dict[str, Any] = {"without": without, "admit": subject.is_manifest, "scheduler_checks": scheduler_checks}
    report = cluster.explain(subject.pod, **question)
    state = [*report.state, *_tensor_fusion_state(subject)]
    replicas = _replicas(subject.pod) if report.best else 1
    room = cluster.capacity(subject.pod, **question).count if replicas > 1 else None
    fits = report.prospect == "fits" and not report.unread
    problems = "; ".join(one["message"] for one in report.unread)
    message = f"would not get its device: {problems}" if problems else report.message

    if output == "json":
        print_json(
            {
                "fits": fits,
                "prospect": "never-fits" if problems else report.prospect,
                "message": message,
                "state": state,
                "best": [] if problems else report.best,
                "nearest_miss": report.nearest_miss,
                "replicas": None if room is None else {"wanted": replicas, "room": room},
                "nodes": {name: _node_json(node) for name, node in report.nodes.items()},
                "not_checked": CHECKS_NOT_MADE.split(", ") if scheduler_checks else ["all of kube-scheduler's"],
                "missing_kinds": subject.loaded.missing,
                "findings": cluster.findings,
            }
        )
    else:
        say(message, "bold")
        for note in state:
            say(f"  {note['code']}: {note['message']}")
        if room is not None:
            say(f"It wants {replicas} replicas, and there is room for {room}.")
        if report.nodes and not problems:
            _print_judgement(report, scheduler_checks)
        for line in subject.loaded.notes():
            say(line)
        print_findings(cluster.findings)
    click.get_current_context().exit(0 if fits else 1)


def _tensor_fusion_state(subject: Subject) -> list[Note]:
    if subject.is_manifest and not field(subject.pod, "metadata", "uid"):
        return []
    if subject.pod.get("kind", "Pod") != "Pod":
        return []
    node = field(subject.pod, "spec", "nodeName")
    beside = [one for one in subject.loaded.pods if node and field(one, "spec", "nodeName") == node]
    return tensor_fusion.pod_state(subject.pod, beside)


def _replicas(workload: dict[str, Any]) -> int:
    count = str(field(workload, "spec", "replicas") or field(workload, "spec", "parallelism"))
    return int(count) if count.isdecimal() and len(count) < 12 else 1


def _node_json(node: NodeReport) -> dict[str, Any]:
    names = ("fits", "prospect", "score", "annotations", "grants", "reasons", "devices", "objections", "message")
    return {name: getattr(node, name) for name in names}


def _print_judgement(report: Report, scheduler_checks: bool) -> None:
    say()
    _print_nodes(report)
    if report.nearest_miss:
        say()
        _print_nearest_miss(report.nearest_miss)
    say()
    if scheduler_checks:
        say(f"Checked: {CHECKS_MADE}.")
    say(f"Not checked: {CHECKS_NOT_MADE if scheduler_checks else 'anything but devices and quota'}.")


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
