"""Builds a `Cluster` from a command's files and `--config`."""

import codecs
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from typing import Any

from .. import Cluster, Error
from .._core.cluster import _load
from .documents import label, parse_documents, read_documents
from .dump import objects_in, sources

RESOURCES = "nodes,pods,resourcequotas"
KINDS = {
    "Node": "there is nowhere to place anything",
    "Pod": "every device counts as idle",
    "ResourceQuota": "no quota applies",
}


@dataclass(frozen=True)
class Loaded:
    cluster: Cluster
    #: The kinds that the input has none of.
    missing: list[str]
    #: The pod that was asked for by name, if the input has it.
    pod: dict[str, Any] | None

    def notes(self, kinds: Sequence[str] = tuple(KINDS)) -> list[str]:
        return [f"The input has no {kind} objects, so {KINDS[kind]}." for kind in self.missing if kind in kinds]


def load_cluster(files: Sequence[str], config_file: str | None, pod: tuple[str, str] | None = None) -> Loaded:
    config = read_config(config_file) if config_file else None
    try:
        cluster = Cluster(config=config)
    except Error as problem:
        raise Error(f"{config_file}: {problem}") from None
    names = sources(files, RESOURCES)
    streamed = _stream(names[0], config, pod) if len(names) == 1 else None
    if streamed:
        cluster, kinds, found = streamed
    else:
        objects = [one for name in names for one in objects_in(name)]
        cluster.sync(objects)
        kinds = {_kind(one) for one in objects}
        found = next((one for one in objects if _kind(one) == "Pod" and _identity(one) == pod), None)
    return Loaded(cluster, [kind for kind in KINDS if kind not in kinds], found)


def read_config(source: str) -> dict[str, Any]:
    """HAMi's device configuration, from the file itself or from the ConfigMap that holds it."""
    documents = read_documents(source)
    items = [item for one in documents for item in (one.get("items") or [one] if isinstance(one, dict) else [one])]
    maps = [one.get("data") for one in items if isinstance(one, dict) and one.get("kind") == "ConfigMap"]
    if maps:
        texts = [(key, text) for data in maps if isinstance(data, dict) for key, text in data.items()]
        named = [text for key, text in texts if key == "device-config.yaml"] or [text for _, text in texts]
        if len(named) != 1:
            raise Error(f"{label(source)}: expected one ConfigMap with the key device-config.yaml")
        documents = parse_documents(str(named[0]), f"{label(source)}: device-config.yaml")
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise Error(f"{label(source)}: expected one mapping, HAMi's device configuration")
    return documents[0]


def _kind(one: dict[str, Any]) -> str:
    spec, status = (part if isinstance(part := one.get(key), dict) else {} for key in ("spec", "status"))
    guess = (
        "Pod" if "containers" in spec else "ResourceQuota" if "hard" in spec else "Node" if "capacity" in status else ""
    )
    return str(one.get("kind") or guess)


def _identity(one: dict[str, Any]) -> tuple[str, str]:
    metadata = part if isinstance(part := one.get("metadata"), dict) else {}
    return str(metadata.get("namespace") or "default"), str(metadata.get("name"))


def _starts_like_json(head: bytes) -> bool:
    """Whether it opens a JSON object with a key, or a list of such, in UTF-8."""
    return b"".join(head.removeprefix(codecs.BOM_UTF8).split()).lstrip(b"[").startswith(b'{"')


def _stream(
    source: str, config: dict[str, Any] | None, pod: tuple[str, str] | None
) -> tuple[Cluster, set[str], dict[str, Any] | None] | None:
    """Loads JSON without ever holding it whole. None if the input is something else, for the general reader."""
    try:
        if source == "-":
            stdin = sys.stdin.buffer
            json = isinstance(stdin, BufferedReader) and _starts_like_json(stdin.peek(256)[:256])
            loaded = _load(stdin, config, pod) if json else None
        elif Path(source).is_file():
            with Path(source).open("rb") as file:
                loaded = _load(file, config, pod) if _starts_like_json(file.peek(256)[:256]) else None
        else:
            return None
    except OSError as cause:
        raise Error(f"{label(source)}: {cause.strerror}") from None
    except Error as problem:
        raise Error(f"{label(source)}: {str(problem).removeprefix('listing: ')}") from None
    if loaded and loaded[1] == {""}:
        raise Error(f"{label(source)}: holds no Kubernetes object; use `kubectl get {RESOURCES} -A -o json`")
    return loaded
