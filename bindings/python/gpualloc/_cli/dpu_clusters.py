"""The options by which a command learns of DPU clusters, and of what is in them."""

from collections.abc import Sequence
from typing import Any

import click

from .. import Error, dpf
from .dump import objects_in
from .output import warn

POOL_KINDS = ("IPPool", "CIDRPool")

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
        objects = objects_in(source)
        found.setdefault(cluster, []).extend(one for one in objects if not _foreign_pool(one))
        if foreign := sorted({name for one in objects if (name := _foreign_pool(one))}):
            warn(f"{source}: not read, since they are not nv-ipam's: {', '.join(foreign)}")
    return found


def _foreign_pool(one: dict[str, Any]) -> str | None:
    """The kind and group of another network plugin's pool."""
    group, own = (str(text).partition("/")[0] for text in (one.get("apiVersion") or "", dpf.POOL_API_VERSION))
    return f"{one['kind']}.{group}" if one.get("kind") in POOL_KINDS and group not in ("", own) else None
