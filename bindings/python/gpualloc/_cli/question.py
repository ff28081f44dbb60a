"""What `explain` and `capacity` share: some pods, a cluster, and how to judge the one on the other."""

import functools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import click

from .. import Error
from .._types import Note, Prospect
from . import options
from .clusters import Loaded
from .documents import label
from .grouping import some
from .output import print_findings, print_json, say, say_apart, sentence
from .pods import load_pod

_CHECKS = [
    "cordon",
    "taints",
    "node selector and affinity",
    "CPU",
    "memory",
    "pod count",
    "host ports",
    "pod affinity",
    "topology spread",
    "volumes",
    "other resources",
]


@dataclass(frozen=True)
class Question:
    loaded: Loaded
    manifests: list[dict[str, Any]]
    #: The keywords of `Cluster.explain_all` and `Cluster.capacity_all`.
    keywords: dict[str, Any]
    as_json: bool
    #: The options that only this command has.
    options: dict[str, Any]

    @property
    def not_checked(self) -> list[str]:
        return [] if self.keywords["scheduler_checks"] else _CHECKS

    def print_json(self, answer: dict[str, Any]) -> None:
        print_json({**answer, "not_checked": self.not_checked, **self.loaded.caveats()})

    def print_caveats(self, notes: Iterable[Note]) -> None:
        """What holds for every pod of the question."""
        lines = list(dict.fromkeys(sentence(note["message"]) for note in notes))
        if self.not_checked:
            lines[:0] = ["Checked: devices, quota.", f"Not checked: {', '.join(self.not_checked)}."]
        say_apart(lines)
        print_findings(self.loaded.cluster.findings)


def is_of_the_input(note: Note) -> bool:
    return note["code"] == "missing-kind"


def print_notes(notes: Iterable[Mapping[str, Any]], lead: str = "") -> None:
    for line in some([f"{lead or note['code']}: {note['message']}" for note in notes]):
        say(f"  {line}")


def command(answer: Callable[[Question], Prospect]) -> click.Command:
    """Makes a command of a function that prints its answer, and returns the prospect."""

    @click.command()
    @click.argument("pod")
    @options.files
    @options.config
    @options.namespace
    @options.output
    @click.option(
        "--without", multiple=True, metavar="NODE", help="Leave this node out; repeatable. Its pods are not moved."
    )
    @click.option(
        "--scheduler-checks/--no-scheduler-checks",
        default=True,
        help="Also apply kube-scheduler's filters and the API server's admission. Default: yes.",
    )
    @functools.wraps(answer)
    def ask(
        pod: str, files: Sequence[str], config_file: str | None, namespace: str | None, output: str, **own: Any
    ) -> None:
        loaded, manifests, from_file = load_pod(pod, files, config_file, namespace)
        keywords = {key: own.pop(key) for key in ("without", "scheduler_checks")} | {"admit": from_file}
        try:
            prospect = answer(Question(loaded, manifests, keywords, output == "json", own))
        except Error as problem:
            raise Error(re.sub("^manifests(?=: )", lambda _: label(pod), str(problem))) from None
        click.get_current_context().exit({"fits": 0, "cannot-tell": 3}.get(prospect, 1))

    return ask
