"""Reads the Kubernetes objects that a command is given."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import click

from .. import Error, dpf, tensor_fusion
from .documents import label, read_documents
from .output import plain, warn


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


def read_for_planning(files: Sequence[str], resources: str) -> list[dict[str, Any]]:
    """The same with each object once, and warnings for what a `Cluster` would make findings of."""
    objects = _newest(read_objects(files, resources))
    _warn_of_slips({(str(one.get("apiVersion")), str(one.get("kind"))) for one in objects})
    return objects


def objects_in(source: str) -> list[dict[str, Any]]:
    documents = read_documents(source)
    if not documents:
        raise Error(f"{label(source)}: is empty")
    objects = list(_flatten(documents, "", label(source)))
    if _metadata(documents[-1], "continue"):
        raise Error(f"{label(source)}: metadata.continue is set, so this is one page of a listing; join all the pages")
    return objects


def _metadata(value: Any, key: str) -> str:
    metadata = value.get("metadata") if isinstance(value, dict) else None
    return str(metadata.get(key) or "") if isinstance(metadata, dict) else ""


def _newest(objects: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """Of an object that is given twice, the higher resourceVersion counts, as in a `Cluster`."""
    kept: dict[object, dict[str, Any]] = {}
    for one in objects:
        kind, namespace, name = str(one.get("kind")), _metadata(one, "namespace"), _metadata(one, "name")
        key = (kind, namespace, name) if name else id(one)
        earlier = kept.setdefault(key, one)
        if earlier is one or earlier == one:
            continue
        before, after = (_metadata(each, "resourceVersion") for each in (earlier, one))
        if not before.isdecimal() or not after.isdecimal() or before == after:
            warn(
                f"repeated: {kind} {namespace}{namespace and '/'}{name}: is listed twice, with no resourceVersion to "
                "tell the newer; the last counts"
            )
        elif (len(before), before) > (len(after), after):
            continue
        kept[key] = one
    return list(kept.values())


def _warn_of_slips(kinds: set[tuple[str, str]]) -> None:
    """A kind that nothing reads is skipped, so one that is nearly a known kind must be pointed out."""
    planners = (*dpf.planners(), *tensor_fusion.planners())
    known = {(watch["api_version"], watch["kind"]) for planner in planners for watch in planner.watches}
    for version, kind in sorted(kinds - known):
        for meant in sorted(other for group, other in known if group == version):
            ours, theirs = Counter(kind.lower()), Counter(meant.lower())
            if (ours - theirs).total() <= 1 and (theirs - ours).total() <= 1:
                warn(f"objects of kind {kind!r} are skipped; is {meant} meant?")
                break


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
        raise Error(f"{name}: holds a failed request, not objects: {plain(value.get('message'))}")
    if kind.endswith("List") or (not kind and "items" in value):
        yield from _flatten(value.get("items") or [], kind.removesuffix("List"), name)
    elif "metadata" not in value and not kind:
        keys = ", ".join(map(plain, list(value)[:5]))
        raise Error(f"{name}: a mapping with the keys {keys} is not a Kubernetes object")
    else:
        yield value if kind or not item_kind else {**value, "kind": item_kind}
