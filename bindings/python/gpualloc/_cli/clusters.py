"""Builds a `Cluster` from a command's files and `--config`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .. import Cluster, Error
from .._core.cluster import _load
from .documents import label, parse_documents, read_documents
from .dump import read_objects, sources
from .streaming import stream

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
    #: If a pod was asked for by name: at least that one, and those that are bound and not running yet.
    pods: list[dict[str, Any]]

    def notes(self, kinds: Sequence[str] = tuple(KINDS)) -> list[str]:
        return [f"The input has no {kind} objects, so {KINDS[kind]}." for kind in self.missing if kind in kinds]


def load_cluster(files: Sequence[str], config_file: str | None, pod: tuple[str, str] | None = None) -> Loaded:
    config = checked_config(config_file)
    names = sources(files, RESOURCES)
    streamed = stream(names, RESOURCES, lambda file: _load(file, config, pod), lambda loaded: loaded[1])
    if streamed:
        cluster, kinds, pods = streamed
    else:
        objects = read_objects(names, RESOURCES)
        cluster, kinds = Cluster(objects, config), {_kind(one) for one in objects}
        pods = [one for one in objects if _kind(one) == "Pod"]
    return Loaded(cluster, [kind for kind in KINDS if kind not in kinds], pods)


def checked_config(source: str | None) -> dict[str, Any] | None:
    """The value of --config. What is wrong in it is reported with its file's name."""
    config = _read_config(source) if source else None
    try:
        Cluster(config=config)
    except Error as problem:
        raise Error(f"{source}: {problem}") from None
    return config


def _read_config(source: str) -> dict[str, Any]:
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


def identity(one: dict[str, Any]) -> tuple[str, str]:
    metadata = part if isinstance(part := one.get("metadata"), dict) else {}
    return str(metadata.get("namespace") or "default"), str(metadata.get("name"))
