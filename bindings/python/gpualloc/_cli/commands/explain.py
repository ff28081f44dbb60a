"""`gpualloc explain`"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import click

from ... import Error, NodeReport, Report
from .. import options
from ..clusters import Loaded, load_cluster
from ..output import print_findings, print_json, print_table, say
from ..pods import is_manifest, pod_name, read_pod

#: Above this many nodes, those with the same answer share a row.
_MOST_ROWS = 24


@click.command()
@click.argument("pod")
@options.files
@options.config
@options.namespace
@options.output
@click.pass_context
def explain(
    context: click.Context, pod: str, files: Sequence[str], config_file: str | None, namespace: str | None, output: str
) -> None:
    """Say where POD would go, or why nowhere.

    POD is a manifest, or namespace/name of a pod in the input. Only devices and their quotas are judged: not the
    CPU, memory, taints or affinity that kube-scheduler checks.
    """
    if pod == "-" and (not files or "-" in files):
        raise Error("the pod and the cluster cannot both come from standard input")
    name = None if is_manifest(pod) else pod_name(pod, namespace)
    manifest = None if name else read_pod(pod, namespace)
    loaded = load_cluster(files, config_file, name)
    subject = manifest or loaded.pod
    if subject is None:
        where = "; it has no Pod objects at all" if "Pod" in loaded.missing else ""
        raise Error(f"there is no file {pod!r}, and no pod {'/'.join(name or ())} in the input{where}")

    answer, report = _judge(loaded, subject, stored=manifest is None)
    if output == "json":
        nodes = {name: _node_json(node) for name, node in report.nodes.items()} if report else {}
        print_json({**answer, "nodes": nodes, "missing_kinds": loaded.missing, "findings": loaded.cluster.findings})
    else:
        say(f"{answer['pod']}: {answer['message']}", "bold")
        if report and report.nodes:
            say()
            _print_nodes(report)
            say()
        for note in loaded.notes():
            say(note)
        print_findings(loaded.cluster.findings)
    context.exit(0 if answer["fits"] else 1)


def _judge(loaded: Loaded, pod: dict[str, Any], stored: bool) -> tuple[dict[str, Any], Report | None]:
    """The answer, and the report behind it if the nodes were judged."""
    cluster = loaded.cluster
    cluster.explain(pod, [])  # A malformed request is bad input, not a "no".
    metadata = pod["metadata"]
    title = f"{metadata.get('namespace') or 'default'}/{metadata.get('name') or metadata.get('generateName', '')}"

    def answer(fits: bool, message: str, best: Sequence[str] = ()) -> dict[str, Any]:
        return {"pod": title, "fits": fits, "message": message, "best": list(best)}

    node = (pod.get("spec") or {}).get("nodeName")
    phase = (pod.get("status") or {}).get("phase")
    if not stored:
        admission = cluster.admit(pod)
        if not admission.allowed:
            return answer(False, f"admission would deny it: {admission.message}"), None
        pod = admission.pod
    report = cluster.explain(pod)
    if report.unread:
        return answer(False, "would not get its device: " + "; ".join(one["message"] for one in report.unread)), None
    if stored and phase in ("Succeeded", "Failed"):
        return answer(True, f"has finished ({phase}), holds nothing and is not placed again"), None
    if stored and node:
        return answer(True, f"is already bound to {node}, and is not placed again", [node]), None
    if not report.best:
        return answer(False, f"fits no node. {report.summary}"), report
    if not report.node(report.best[0]).grants:
        return answer(True, "asks for no device, so it is kube-scheduler's alone to place", report.best), None
    return answer(True, f"would go to {report.best[0]}. {report.summary}", report.best), report


def _node_json(node: NodeReport) -> dict[str, Any]:
    names = ("fits", "score", "annotations", "grants", "reasons", "devices", "objections", "message")
    return {name: getattr(node, name) for name in names}


def _lines(node: NodeReport) -> list[str]:
    if node.fits:
        return [f"{grant['device']}: {grant['memory']} MiB, {grant['cores']} cores" for grant in node.grants]
    alike = Counter((ruling["reason"], ruling["message"]) for ruling in node.devices)
    lines = [f"{count} device{'s' * (count > 1)}: {text} ({reason})" for (reason, text), count in alike.items()]
    return [f"{ruling['message']} ({ruling['reason']})" for ruling in node.objections] + lines


def _print_nodes(report: Report) -> None:
    best = set(report.best)
    nodes = sorted(report.nodes.values(), key=lambda node: (node.node not in best, not node.fits, node.node))
    groups: dict[object, list[NodeReport]] = defaultdict(list)
    for node in nodes:
        groups[node.node if len(nodes) <= _MOST_ROWS else (node.node in best, node.fits, *node.reasons)].append(node)
    rows = [
        [
            first.node if not others else [first.node, f"and {len(others)} more like it"],
            "best" if first.node in best else "yes" if first.fits else "no",
            f"{first.score:.2f}" if first.fits else "",
            _lines(first),
        ]
        for first, *others in groups.values()
    ]
    print_table(["NODE", "FITS", "SCORE", "DEVICES, OR WHY NOT"], rows, right=["SCORE"])
