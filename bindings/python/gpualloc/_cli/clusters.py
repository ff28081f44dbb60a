"""Builds a `Cluster` from a command's files and `--config`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .. import Cluster
from .._core.cluster import _load
from .configuration import checked_config
from .output import warn
from .streaming import feed

RESOURCES = "nodes,pods,namespaces,resourcequotas,limitranges,priorityclasses,runtimeclasses,pvc,pv,storageclasses,pdb"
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

    def caveats(self) -> dict[str, Any]:
        """The members that an answer as JSON ends with."""
        return {"missing_kinds": self.missing, "findings": self.cluster.findings}


def load_cluster(files: Sequence[str], config_file: str | None, pod: tuple[str, str] | None = None) -> Loaded:
    config = checked_config(config_file)
    cluster, kinds, pods = feed(files, RESOURCES, lambda source: _load(source, config, pod))
    if "ConfigMap" in kinds and not config_file:
        warn("the input's ConfigMaps are not read; if one is HAMi's device configuration, give it with --config")
    return Loaded(cluster, [kind for kind in KINDS if kind not in kinds], pods)
