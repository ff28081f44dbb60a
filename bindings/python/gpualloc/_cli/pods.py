"""The POD argument: a manifest, or the name of a pod in the input."""

import copy
from pathlib import Path
from typing import Any

from .. import Error
from .documents import label
from .dump import objects_in

#: The path to the pod template of each kind that has one.
_TEMPLATES = {
    **dict.fromkeys(["Deployment", "StatefulSet", "ReplicaSet", "DaemonSet", "Job"], ("spec", "template")),
    "CronJob": ("spec", "jobTemplate", "spec", "template"),
}


def is_manifest(argument: str) -> bool:
    if argument == "-" or argument.endswith((".yaml", ".yml", ".json")):
        return True
    try:
        return Path(argument).exists() and not Path(argument).is_dir()
    except OSError:
        return False


def pod_name(argument: str, namespace: str | None) -> tuple[str, str]:
    """Reads `namespace/name`, or a bare name in the namespace of -n."""
    parts = argument.split("/")
    if len(parts) > 2 or not all(parts):
        raise Error(f"{argument!r} is neither a file nor namespace/name")
    if len(parts) == 2 and namespace and parts[0] != namespace:
        raise Error(f"{argument!r} is not in the namespace {namespace!r} that -n names")
    return (parts[0], parts[1]) if len(parts) == 2 else (namespace or "default", parts[0])


def read_pod(source: str, namespace: str | None) -> dict[str, Any]:
    """The one pod of a manifest, or one made from the template of its one workload."""
    found = [one for one in objects_in(source) if str(one.get("kind", "Pod")) in ("Pod", *_TEMPLATES)]
    if len(found) != 1:
        raise Error(f"{label(source)}: expected one Pod, or one workload with a pod template; it has {len(found)}")
    own = _mapping(found[0], ("metadata",), source)
    pod = copy.deepcopy(_mapping(found[0], _TEMPLATES.get(found[0].get("kind", "Pod"), ()), source))
    metadata = pod["metadata"] = _mapping(pod, ("metadata",), source)
    if found[0].get("kind", "Pod") != "Pod":
        metadata.pop("name", None)
        metadata["generateName"] = f"{own.get('name', 'pod')}-"
    if namespace and own.get("namespace") not in (None, "", namespace):
        raise Error(f"{label(source)}: its namespace is {own['namespace']!r}, but -n names {namespace!r}")
    metadata["namespace"] = own.get("namespace") or namespace or "default"
    return {**pod, "apiVersion": "v1", "kind": "Pod"}


def _mapping(root: dict[str, Any], path: tuple[str, ...], source: str) -> dict[str, Any]:
    for key in path:
        root = root.get(key) or {}
        if not isinstance(root, dict):
            raise Error(f"{label(source)}: {'.'.join(path)}: is not a mapping")
    return root
