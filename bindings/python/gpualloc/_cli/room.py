"""What `explain --fix`, `drain` and `consolidate` share: their options, and how a plan is printed."""

import json
import shlex
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar
from urllib.parse import quote

import click

from .. import RoomPlan
from .._types import Staying
from .clusters import Loaded
from .grouping import some
from .output import print_findings, print_json, say, say_apart, sentence
from .question import print_notes
from .tables import print_table

_Command = TypeVar("_Command", bound=Callable[..., Any])


def moves(default: int, text: str) -> Callable[[_Command], _Command]:
    """The options that become the keywords `budget`, `local_data` and `system_pods` of a plan."""
    budget = click.option("--budget", type=int, default=default, metavar="MOVES", help=f"{text} Default: {default}.")
    data = click.option("--local-data", is_flag=True, help="Also move pods whose emptyDir or hostPath would be lost.")
    system = click.option("--system-pods", is_flag=True, help="Also move kube-system's pods that have no budget.")
    return lambda command: budget(data(system(command)))


def plan_data(plan: RoomPlan) -> dict[str, Any]:
    return plan.to_dict() | {"commands": list(_commands(plan))}


def print_answer(plan: RoomPlan, loaded: Loaded, output: str) -> None:
    """A plan that is a command's whole answer."""
    if output == "json":
        print_json(plan_data(plan) | loaded.caveats())
        return
    print_plan(plan)
    say_apart([sentence(note["message"]) for note in plan.notes])
    print_findings(loaded.cluster.findings)


def print_plan(plan: RoomPlan, lead: str = "") -> None:
    say(lead + plan.message, "bold")
    print_notes(plan.unchecked, "unchecked")
    for word, names in (("frees", plan.freed), ("waits for", plan.awaited)):
        if names:
            say(f"  {word}: {', '.join(_listed(names, 8))}")
    if steps := plan.steps:
        say()
        rows = [
            [
                step["verb"],
                step["pod"] if step["verb"] in ("evict", "move", "place") else step.get("taint", "-"),
                f"{step['source']} -> {step['node']}" if "source" in step else step["node"],
                step["devices"] or "-",
            ]
            for step in steps
        ]
        print_table(["STEP", "WHAT", "NODE", "DEVICES"], rows)
    print_staying(plan.staying, "STAYING")
    say_apart(list(_commands(plan)))


def print_staying(groups: Sequence[Staying], header: str) -> None:
    if groups:
        say()
        rows = [[_listed(group["pods"], 4), group["code"], group["message"]] for group in groups]
        print_table([header, "CAUSE", "WHY"], rows, wide_only=["CAUSE"])


def _listed(names: list[str], most: int) -> list[str]:
    return names if click.get_current_context().params.get("output") == "wide" else some(names, most)


def _commands(plan: RoomPlan) -> Iterator[str]:
    """Lines for a shell. A node that pods only leave is cordoned meanwhile, so that their replacements stay away."""
    steps = plan.steps
    if plan.to_cordon:
        yield _kubectl("cordon", *plan.to_cordon)
    if any(step["verb"] == "move" for step in steps):
        yield "# Let each replacement get ready before the next line. Its scheduler may choose another place for it."
    if any(step["verb"] == "untaint" for step in steps):
        yield "# Or give the pod a toleration, which keeps the node closed to other pods."
    if plan.violations:
        yield "# The API server refuses an eviction against a PodDisruptionBudget; kubectl delete pod does not ask."
    for step in steps:
        if step["verb"] == "uncordon":
            yield _kubectl("uncordon", step["node"])
        elif step["verb"] == "untaint":
            yield _kubectl("taint", "node", step["node"], step["taint"] + "-")
        elif step["verb"] != "place":
            namespace, _, name = step["pod"].partition("/")
            body = json.dumps({"metadata": {"name": name}}, separators=(",", ":"))
            path = f"/api/v1/namespaces/{quote(namespace, '')}/pods/{quote(name, '')}/eviction"
            yield f"echo {shlex.quote(body)} | {_kubectl('create', '--raw', path, '-f', '-')}"
    if reopened := [node for node in plan.to_cordon if node not in plan.freed]:
        yield _kubectl("uncordon", *reopened)


def _kubectl(*words: str) -> str:
    return shlex.join(["kubectl", *words])
