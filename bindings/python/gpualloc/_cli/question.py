"""What `explain` and `capacity` share: a pod, a cluster, and how to judge the one on the other."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import click

from . import options
from .clusters import Loaded
from .output import print_findings, print_json, say
from .pods import load_pod

_ALWAYS = ["devices", "quota"]
_BASIC = ["cordon", "taints", "node selector and affinity", "CPU", "memory", "pod count", "host ports"]
_NEVER = ["pod affinity", "topology spread", "volumes", "resource claims", "other resources", "preemption"]


@dataclass(frozen=True)
class Question:
    loaded: Loaded
    pod: dict[str, Any]
    #: The keywords of `Cluster.explain` and `Cluster.capacity`.
    keywords: dict[str, Any]
    as_json: bool

    @property
    def not_checked(self) -> list[str]:
        return _NEVER if self.keywords["scheduler_checks"] else [*_BASIC, *_NEVER]

    def print_json(self, answer: dict[str, Any]) -> None:
        missing, findings = self.loaded.missing, self.loaded.cluster.findings
        print_json({**answer, "not_checked": self.not_checked, "missing_kinds": missing, "findings": findings})

    def print_caveats(self, judged: bool) -> None:
        if judged:
            say()
            say(f"Checked: {', '.join(one for one in (*_ALWAYS, *_BASIC) if one not in self.not_checked)}.")
            say(f"Not checked: {', '.join(self.not_checked)}.")
        for line in self.loaded.notes():
            say(line)
        print_findings(self.loaded.cluster.findings)


def command(answer: Callable[[Question], bool]) -> click.Command:
    """Makes a command of a function that prints its answer, and returns whether that is "yes"."""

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
        "--scheduler-checks/--no-scheduler-checks", default=True, help=f"Also check {', '.join(_BASIC)}. Default: yes."
    )
    @functools.wraps(answer)
    def ask(
        pod: str, files: Sequence[str], config_file: str | None, namespace: str | None, output: str, **keywords: Any
    ) -> None:
        loaded, subject, is_manifest = load_pod(pod, files, config_file, namespace)
        question = Question(loaded, subject, {**keywords, "admit": is_manifest}, as_json=output == "json")
        click.get_current_context().exit(0 if answer(question) else 1)

    return ask
