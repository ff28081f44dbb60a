"""Reads the Kubernetes objects that a command is given."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

import click

from .. import Error
from .documents import label, read_documents


def sources(files: Sequence[str], resources: str) -> Sequence[str]:
    """The files to read. `resources` is what to `kubectl get`, for the hint to a person who gave none."""
    if files:
        return files
    if sys.stdin is None or sys.stdin.isatty():
        context = click.get_current_context()
        words = [context.command_path, *(str(context.params[p.name]) for p in _arguments(context) if p.name)]
        raise Error(f"no input. Give -f FILE, or run:\n\n  kubectl get {resources} -A -o json | {' '.join(words)}\n")
    return ["-"]


def read_objects(files: Sequence[str], resources: str) -> list[dict[str, Any]]:
    """Every object in the files, with lists opened and their items given a `kind`."""
    return [found for source in sources(files, resources) for found in objects_in(source)]


def objects_in(source: str) -> list[dict[str, Any]]:
    documents = read_documents(source)
    if not documents:
        raise Error(f"{label(source)}: is empty")
    return list(_flatten(documents, "", label(source)))


def _arguments(context: click.Context) -> list[click.Parameter]:
    return [parameter for parameter in context.command.params if isinstance(parameter, click.Argument)]


def _flatten(value: Any, item_kind: str, name: str) -> Iterator[dict[str, Any]]:
    if isinstance(value, list):
        for item in value:
            yield from _flatten(item, item_kind, name)
        return
    if not isinstance(value, dict):
        raise Error(f"{name}: {str(value)[:60]!r} is not a Kubernetes object; use `kubectl get ... -o json`")
    kind = str(value.get("kind") or "")
    if kind == "Status":
        raise Error(f"{name}: holds a failed request, not objects: {value.get('message')}")
    if kind.endswith("List") or (not kind and "items" in value):
        yield from _flatten(value.get("items") or [], kind.removesuffix("List"), name)
    elif "metadata" not in value and not kind:
        raise Error(
            f"{name}: a mapping with the keys {', '.join(map(str, list(value)[:5]))} is not a Kubernetes object"
        )
    else:
        yield value if kind or not item_kind else {**value, "kind": item_kind}
