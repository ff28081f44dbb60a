"""`gpualloc explain`"""

from collections import Counter, defaultdict

import click

from ... import Error, NodeReport, Report, RoomPlan, tensor_fusion
from ..._types import NearestMiss, Note, Prospect
from .. import room
from ..fields import field
from ..grouping import MOST_ROWS, alike, some
from ..output import say
from ..question import Question, command, is_of_the_input, print_notes
from ..tables import print_table

_VERDICTS = {
    "fits": "yes",
    "cannot-tell": "cannot tell",
    "not-now": "not now",
    "excluded": "excluded",
    "never-fits": "never",
}


@command
@click.option(
    "--fix", is_flag=True, help="Also say what would let it run: lifting a cordon or taint, moves, evictions."
)
@room.moves(8, "With --fix, how many pods may move.")
def explain(question: Question) -> Prospect:
    """Say where POD would go, or why nowhere.

    POD is namespace/name of a pod in the input, or a file of manifests. The answer is "no" if any pod template has
    room for no pod.
    """
    answer = question.loaded.cluster.explain_all(question.manifests, **question.keywords)
    index_state = _tensor_fusion_state(question)
    fix = _fix(question, answer.prospect)
    if question.as_json:
        data = answer.to_dict()
        if question.options["fix"]:
            data["fix"] = room.plan_data(fix) if fix else None
        question.print_json(data | {"state": data["state"] + index_state} if index_state else data)
        return answer.prospect

    reports = [template.report for template in answer.templates]
    several = len(reports) > 1
    if several:
        say(answer.message, "bold")
    print_notes(answer.unchecked, "unchecked")
    for template, report in zip(answer.templates, reports, strict=True):
        if several:
            say()
        _print_answer(report, index_state)
        if several and template.replicas > 1 and report.prospect == "fits":
            say(f"{template.together} of its {template.replicas} replicas fit beside the others.")
        elif not several and answer.message:
            say(answer.message)
        _print_details(report)
    notes = [note for report in reports for note in report.notes if is_of_the_input(note)]
    if fix:
        say()
        room.print_plan(fix, "Fix: " if fix.complete else "No fix: ")
        notes += fix.notes
    question.print_caveats(notes)
    return answer.prospect


def _fix(question: Question, prospect: Prospect) -> RoomPlan | None:
    keywords = question.keywords | question.options
    if not keywords.pop("fix"):
        return None
    if not keywords.pop("scheduler_checks"):
        raise Error("--fix always applies kube-scheduler's checks, so it cannot go with --no-scheduler-checks")
    return None if prospect == "fits" else question.loaded.cluster.plan_fix(question.manifests, **keywords)


def _tensor_fusion_state(question: Question) -> list[Note]:
    pod, *others = question.manifests
    if others or pod.get("kind", "Pod") != "Pod" or (question.keywords["admit"] and not field(pod, "metadata", "uid")):
        return []
    node = field(pod, "spec", "nodeName")
    beside = [one for one in question.loaded.pods if node and field(one, "spec", "nodeName") == node]
    return tensor_fusion.pod_state(pod, beside)


def _print_answer(report: Report, more_state: list[Note]) -> None:
    message = report.message
    say(message, "bold")
    print_notes([*report.state, *more_state])
    print_notes((note for note in report.unchecked if note["message"] not in message), "unchecked")
    print_notes(one for one in report.unread if one["message"] not in message)
    print_notes(note for note in report.notes if not is_of_the_input(note))


def _print_details(report: Report) -> None:
    if report.nodes:
        say()
        _print_nodes(report)
    if nearest := report.nearest_miss:
        say()
        _print_nearest_miss(nearest)


def _lines(node: NodeReport) -> list[str]:
    if node.fits:
        granted = {grant["device"] for grant in node.grants}
        claimed = [one for one in node.devices if one["reason"] is None and one["device"] not in granted]
        shares = [
            f"{one['device']}: {one['memory']}{one.get('memory_unit', ' MiB')}, {one['cores']} cores"
            for one in node.grants
        ]
        return some(shares + [f"{one['device']}: {one['message']}" for one in claimed])
    same = Counter((ruling["reason"], ruling["message"]) for ruling in node.devices)
    lines = [f"{count} device{'s' * (count > 1)}: {text} ({reason})" for (reason, text), count in same.items()]
    return some([f"{ruling['message']} ({ruling['reason']})" for ruling in node.objections] + lines, 12)


def _print_nodes(report: Report) -> None:
    order = list(_VERDICTS)
    best = {name for name in report.best if report.nodes[name].grants and report.nodes[name].prospect == "fits"}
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
    print_table(["DEVICE", "LACKS", "HELD BY"], rows, expendable=["DEVICE"])
