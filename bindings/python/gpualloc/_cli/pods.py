"""The POD argument: a manifest, or the name of a pod in the input."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .. import Error
from .clusters import Loaded, load_cluster
from .documents import label
from .dump import objects_in
from .fields import field, identity


def load_pod(
    argument: str, files: Sequence[str], config_file: str | None, namespace: str | None
) -> tuple[Loaded, list[dict[str, Any]], bool]:
    """The cluster, the objects asked about, and whether those came from a file of manifests."""
    if argument == "-" and (not files or "-" in files):
        raise Error("the pod and the cluster cannot both come from standard input")
    if _is_manifest(argument):
        manifests = [_in_namespace(one, namespace, argument) for one in objects_in(argument)]
        exported = next((identity(one) for one in manifests if field(one, "metadata", "uid")), None)
        return load_cluster(files, config_file, exported), manifests, True
    name = _pod_name(argument, namespace)
    loaded = load_cluster(files, config_file, name)
    for pod in loaded.pods:
        if identity(pod) == name:
            return loaded, [pod], False
    where = "; it has no Pod objects at all" if "Pod" in loaded.missing else ""
    raise Error(f"there is no file {argument!r}, and no pod {'/'.join(name)} in the input{where}")


def _is_manifest(argument: str) -> bool:
    """A directory may have a pod's name, so it must be written as a path: `./jobs` or `jobs/`."""
    if argument == "-" or argument.endswith((".yaml", ".yml", ".json", "/")):
        return True
    try:
        return Path(argument).exists() and (argument.startswith((".", "/")) or not Path(argument).is_dir())
    except OSError:
        return False


def _pod_name(argument: str, namespace: str | None) -> tuple[str, str]:
    """Reads `namespace/name`, or a bare name in the namespace of -n. Either may follow kubectl's `pod/`."""
    parts = argument.split("/")
    if len(parts) > 1 and parts[0] in ("pod", "pods") and (len(parts) == 3 or namespace not in (None, parts[0])):
        del parts[0]
    if len(parts) > 2 or not all(parts):
        raise Error(f"{argument!r} is neither a file nor namespace/name")
    if len(parts) == 2 and namespace and parts[0] != namespace:
        raise Error(f"{argument!r} is not in the namespace {namespace!r} that -n names")
    return (parts[0], parts[1]) if len(parts) == 2 else (namespace or "default", parts[0])


def _in_namespace(manifest: dict[str, Any], namespace: str | None, source: str) -> dict[str, Any]:
    metadata = manifest.get("metadata") or {}
    if not isinstance(metadata, dict):
        raise Error(f"{label(source)}: metadata: is not a mapping")
    if namespace and metadata.get("namespace") not in (None, "", namespace):
        raise Error(f"{label(source)}: its namespace is {metadata['namespace']!r}, but -n names {namespace!r}")
    return {**manifest, "metadata": {**metadata, "namespace": metadata.get("namespace") or namespace or "default"}}
