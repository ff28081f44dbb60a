from collections.abc import Sequence
from typing import Any

from .._native import Cache, Opaque
from .._types import Duration, Object, Objects, Time
from .planning import Planner, Snapshot
from .tensor_fusion import Keys

class GpuPlacement(Opaque):
    """The GPUs that are reserved for a TensorFusion worker."""

    @property
    def node(self) -> str:
        """The node's name."""
    @property
    def gpus(self) -> list[str]:
        """The names of the GPU objects."""
    @property
    def annotations(self) -> dict[str, str]:
        """The annotations to write on the worker."""
    def to_dict(self) -> dict[str, Any]:
        """The answer as plain data, ready for JSON."""

class GpuAllocator(Cache):
    """Follows TensorFusion's GPUs, pools, quotas and workers, and gives GPUs to new workers."""

    def __init__(
        self,
        *,
        domain: str = "tensor-fusion.ai",
        max_workers_per_node: int = 256,
        reservation: Duration = 1800.0,
        legacy_status: bool = False,
    ) -> None: ...
    def place(self, pod: Object, nodes: Sequence[str] | None = None, *, now: Time | None = None) -> GpuPlacement:
        """Reserves the best GPUs for a worker, or raises `Refused`."""
    def cancel(self, pod: Object) -> bool:
        """Gives up the worker's reservation. False if it had none."""
    def explain(self, pod: Object, nodes: Sequence[str] | None = None) -> dict[str, dict[str, Any]]:
        """For each node, whether the worker `fits`, its `score`, and the `reasons` against. It changes nothing."""

def billing(
    observed: Snapshot | Objects,
    period: Duration,
    *,
    domain: str = "tensor-fusion.ai",
    legacy_status: bool = False,
    gpu_infos: Sequence[Object] | None = None,
    now: Time | None = None,
) -> dict[str, Any]:
    """The `lines` that the operator's metrics recorder writes for the period that ends now, and `findings`."""

def planners(keys: Keys = ..., options: Object | None = None) -> list[Planner]:
    """All of TensorFusion's planners, each with those of the `options` that it has."""

def cluster_planner(keys: Keys = ...) -> Planner:
    """The planner of TensorFusionClusters, which makes their pools."""

def node_planner(keys: Keys = ...) -> Planner:
    """The planner of Nodes, which makes a GPUNode for each that a pool selects."""

def gpu_node_planner(keys: Keys = ...) -> Planner:
    """The planner of GPUNodes and their hypervisors."""

def gpu_planner(keys: Keys = ...) -> Planner:
    """The planner of GPU objects."""

def pool_planner(keys: Keys = ...) -> Planner:
    """The planner of GPUPools: their capacity, bought nodes and rollouts."""

def compaction_planner(keys: Keys = ...) -> Planner:
    """The planner that gives up a pool's idle nodes."""

def workload_planner(keys: Keys = ...) -> Planner:
    """The planner of TensorFusionWorkloads and their workers."""

def connection_planner(keys: Keys = ...) -> Planner:
    """The planner that picks a worker for each TensorFusionConnection."""

def pod_planner(keys: Keys = ...) -> Planner:
    """The planner of client and worker pods."""

def node_class_planner(keys: Keys = ...) -> Planner:
    """The planner of GPUNodeClasses."""

def scheduling_template_planner(keys: Keys = ...) -> Planner:
    """The planner of SchedulingConfigTemplates."""

def workload_profile_planner(keys: Keys = ...) -> Planner:
    """The planner of WorkloadProfiles."""
