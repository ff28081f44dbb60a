"""Reads the Kubernetes objects that a command is given."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from .. import Error, Snapshot, dpf, tensor_fusion
from .._core.kube import _items
from .._core.planning import _slip
from .documents import label, parse_documents, read_documents
from .output import print_findings, warn

_SUFFIXES = (".json", ".yaml", ".yml")
#: kubectl refuses a list of resources that has one that the cluster does not serve.
_DRA = "deviceclasses,resourceslices,resourceclaims,resourceclaimtemplates"
_READS_DRA = ("explain", "capacity", "pending", "top", "audit", "drain", "consolidate", "size")


def sources(files: Sequence[str], resources: str) -> Sequence[str]:
    """The files to read. `resources` is what to `kubectl get`, for the hint to a person who gave none."""
    if files:
        return files
    if sys.stdin is None or sys.stdin.isatty():
        raise Error(_how_to_pipe(resources))
    return ["-"]


def read_listing(files: Sequence[str], resources: str) -> list[Any]:
    """The documents of the files, each of which is a whole listing."""
    return [one for source in sources(files, resources) for documents, _ in _read(source) for one in documents]


def documents_of(source: str, text: str) -> list[Any]:
    """The same of one file that has been read."""
    found = {source: parse_documents(text, label(source))}
    return [one for documents, _ in _checked(source, found) for one in documents]


def objects_in(source: str) -> list[dict[str, Any]]:
    """Every object in a file or directory, with lists opened and their items given a `kind`."""
    return [one for _, objects in _read(source) for one in objects]


def read_for_planning(files: Sequence[str], resources: str) -> list[dict[str, Any]]:
    """Every object in the files once, in its newest version, with a warning for what might be a slip."""
    objects = [one for source in sources(files, resources) for one in objects_in(source)]
    planners = [*dpf.planners(), *tensor_fusion.planners()]
    for version, kind in sorted({(str(one.get("apiVersion") or ""), str(one.get("kind"))) for one in objects}):
        if slip := _slip(version, kind, planners):
            warn(f"objects of kind {kind!r} are skipped; {slip}")
    snapshot = Snapshot(objects)
    print_findings(finding for finding in snapshot.findings if finding["code"] == "repeated")
    by_name = {_key(one): one for one in objects}
    return [(snapshot.find(*key) if isinstance(key, tuple) else None) or one for key, one in by_name.items()]


def _key(one: dict[str, Any]) -> tuple[str, tuple[str, str]] | int:
    """What a snapshot knows an object by, if it has a name."""
    metadata = one.get("metadata")
    if not isinstance(metadata, dict) or not metadata.get("name"):
        return id(one)
    group = str(one.get("apiVersion") or "").rpartition("/")[0]
    return f"{one['kind']}{group and '.'}{group}", (str(metadata.get("namespace") or ""), str(metadata["name"]))


def _how_to_pipe(resources: str) -> str:
    """Repeats the command as it was typed, after the kubectl that would feed it."""
    context = click.get_current_context()
    words = [context.command_path]
    for parameter in context.command.params:
        if isinstance(parameter, click.Argument) and (given := context.params.get(parameter.name or "")):
            words += given if isinstance(given, tuple) else [str(given)]
    if like := context.params.get("like"):
        words += ["--like", like]
    if context.params.get("fix"):
        words.append("--fix")
    hint = f"no input. Give -f FILE, or run:\n\n  kubectl get {resources} -A -o json | {' '.join(words)}\n"
    if context.command.name in _READS_DRA:
        hint += f"\nOn Kubernetes 1.34 or later, also list {_DRA}.\n"
    return hint


def _read(source: str) -> Iterator[tuple[list[Any], list[dict[str, Any]]]]:
    """The documents and the objects of each file that `source` stands for. In a directory, a file may be empty."""
    return _checked(source, {name: read_documents(name) for name in _files_in(source)})


def _checked(source: str, found: dict[str, list[Any]]) -> Iterator[tuple[list[Any], list[dict[str, Any]]]]:
    if not any(found.values()):
        raise Error(f"{label(source)}: is empty")
    for name, documents in found.items():
        try:
            if documents:
                yield documents, [_typed(*item) for item in _items(documents)]
        except Error as problem:
            raise Error(f"{label(name)}: {str(problem).removeprefix('listing: ')}") from None


def _files_in(source: str) -> list[str]:
    """As in kubectl, a directory stands for its own JSON and YAML files, by name."""
    try:
        if source == "-" or not Path(source).is_dir():
            return [source]
        names = sorted(str(path) for path in Path(source).iterdir() if path.suffix in _SUFFIXES and not path.is_dir())
    except OSError as cause:
        raise Error(f"{source}: {cause.strerror}") from None
    if not names:
        raise Error(f"{source}: is a directory with no {', '.join(_SUFFIXES)} file")
    return names


def _typed(item: Any, kind: str, api_version: str) -> dict[str, Any]:
    if not isinstance(item, dict):
        raise Error(f"{str(item)[:60]!r} is not a Kubernetes object; use `kubectl get ... -o json`")
    return item | {key: value for key, value in (("kind", kind), ("apiVersion", api_version)) if value}
