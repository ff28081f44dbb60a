"""Gives the compiled classes a `repr`, and the answers a `to_dict`, from their properties."""

from collections.abc import Callable
from typing import Any

from ._core import cluster, core, dpf, dra, indices, kube, packing, planning, ports, tensor_fusion, vendors
from ._core import tensor_fusion_pools as pools

_FOLLOWING = ("leader", "ready")
#: The properties that each `repr` shows.
_SHOWN: dict[Any, tuple[str, ...]] = {
    cluster.BindAnswer: ("response", "retry"),
    cluster.Binding: ("placement",),
    cluster.Cluster: _FOLLOWING,
    cluster.Extender: ("managed_resources",),
    cluster.ManifestReport: ("prospect", "message"),
    cluster.TemplateReport: ("report", "replicas", "together"),
    core.RetrySchedule: ("first", "factor", "jitter", "lookups"),
    dpf.IpamPlan: ("committed", "free_blocks"),
    dpf.NodeAssignment: ("unserved",),
    dra.Allocator: _FOLLOWING,
    dra.Selector: ("expression",),
    indices.IndexLocks.Turn: ("held", "handovers"),
    indices.RingIndexAllocator: ("size",),
    kube.Election: ("period", "term"),
    packing.Packing: ("a100", "a130", "pods"),
    packing.Simulation: ("nodes", "pods"),
    packing.SteadyState: ("allocated", "lost"),
    pools.GpuAllocator: _FOLLOWING,
    pools.GpuPlacement: ("node", "gpus"),
    ports.PortAllocator: ("node_range", "cluster_range"),
    ports.PortBitmap: ("range", "free_count"),
    tensor_fusion.HostPorts: _FOLLOWING,
    tensor_fusion.Indices: _FOLLOWING,
    tensor_fusion.Keys: ("domain",),
    vendors.Config: ("scheduler_name", "vendors"),
}
#: The answers that the library has no JSON form of.
_ANSWERS: tuple[Any, ...] = (
    cluster.BindAnswer,
    cluster.TemplateReport,
    dpf.IpamPlan,
    dpf.NodeAssignment,
    indices.IndexLocks.Turn,
    kube.Admission,
    packing.Packing,
    packing.SteadyState,
    planning.Plan,
    pools.GpuPlacement,
)


def _showing(names: tuple[str, ...]) -> Callable[[object], str]:
    def __repr__(self: object) -> str:
        return f"<{type(self).__name__} {' '.join(f'{name}={getattr(self, name)!r}' for name in names)}>"

    return __repr__


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(one) for one in value]
    if isinstance(value, dict):
        return {key: _plain(one) for key, one in value.items()}
    if isinstance(value, core.Owner):
        return {"namespace": value.namespace, "name": value.name, "uid": value.uid}
    return value.to_dict() if hasattr(value, "to_dict") else value


def to_dict(self: object) -> dict[str, Any]:
    """The answer as plain data, ready for JSON."""
    members = (one for kind in reversed(type(self).__mro__) for one in vars(kind).items())
    return {name: _plain(getattr(self, name)) for name, member in members if isinstance(member, property)}


for _kind, _names in _SHOWN.items():
    _kind.__repr__ = _showing(_names)
for _kind in _ANSWERS:
    _kind.to_dict = to_dict
