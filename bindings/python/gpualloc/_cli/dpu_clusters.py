"""The options by which a command learns of DPU clusters, and of what is in them."""

from collections.abc import Sequence
from typing import Any

import click

from .. import Error
from .dump import objects_in

inside = click.option(
    "--inside",
    multiple=True,
    metavar="CLUSTER=FILE",
    help="Objects dumped from inside the DPU cluster namespace/name; repeatable.",
)


def read_inside(values: Sequence[str]) -> dict[str, list[dict[str, Any]]]:
    found: dict[str, list[dict[str, Any]]] = {}
    for value in values:
        cluster, _, source = value.partition("=")
        if not cluster or not source:
            raise Error(f"--inside: {value!r} is not CLUSTER=FILE")
        found.setdefault(cluster, []).extend(objects_in(source))
    return found


def field(value: Any, *keys: str) -> Any:
    """A nested member of an object that may be malformed; None if it is not there."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def full_name(one: dict[str, Any]) -> str:
    return f"{field(one, 'metadata', 'namespace') or ''}/{field(one, 'metadata', 'name') or ''}"
