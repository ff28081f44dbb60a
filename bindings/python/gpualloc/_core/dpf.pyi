from collections.abc import Mapping, Sequence
from typing import Any

from .._native import Opaque
from .._types import ClusterAllocation, Finding, IpRange, Object, Objects
from .planning import Planner

API_VERSION: str
CHAIN_FINALIZER: str
INTERFACE_FINALIZER: str
IPAM_FINALIZER: str
IPAM_NAMESPACE_LABEL: str
IPAM_NAME_LABEL: str
NAD_FINALIZER: str
NAD_NAMESPACE_LABEL: str
NAD_NAME_LABEL: str
OPERATOR_NAMESPACE: str
POOL_API_VERSION: str
POOL_NAME_ANNOTATION: str
PROVISIONER_LABEL: str
RESOURCE_NAME_ANNOTATION: str
SF_RESOURCE: str
TRUSTED_SFS_ANNOTATION: str
TRUSTED_SF_RESOURCE: str
VF_RESOURCE: str

class IpamPlan(Opaque):
    """How a DPUServiceIPAM's addresses are shared among DPU clusters."""

    @property
    def allocations(self) -> list[ClusterAllocation]:
        """Each cluster's ranges, as they go into the object's status."""
    @property
    def committed(self) -> bool:
        """Whether the status already records these allocations. Write no pool before it does."""
    @property
    def recordable(self) -> bool:
        """Whether the object shows that its definition has status.dpuClusterAllocations."""
    @property
    def findings(self) -> list[Finding]:
        """What is wrong in the object or its status."""
    @property
    def free_blocks(self) -> int:
        """How many blocks are left for more clusters or a higher quota."""
    def exclusions(self, cluster: str) -> list[IpRange]:
        """The ranges that the cluster's pool must exclude."""
    def pool(self, cluster: str) -> dict[str, Any] | None:
        """The nv-ipam pool to write in the cluster, or None if it gets none."""
    def blocks(self, cluster: str) -> int:
        """How many blocks the cluster has."""
    def capacity(self, cluster: str) -> int:
        """How many nodes the cluster's blocks serve."""
    def to_dict(self) -> dict[str, Any]:
        """The answer as plain data, ready for JSON."""

class NodeAssignment(Opaque):
    """What nv-ipam would give each node from one pool."""

    @property
    def allocations(self) -> list[dict[str, str]]:
        """Each node's block, as in the pool's status."""
    @property
    def usable(self) -> dict[str, list[IpRange]]:
        """For each node, the addresses of its block that pods can get."""
    @property
    def unserved(self) -> list[str]:
        """The nodes that get no block."""
    @property
    def event(self) -> str:
        """The event that nv-ipam would record about those."""
    def to_dict(self) -> dict[str, Any]:
        """The answer as plain data, ready for JSON."""

def plan_ipam(
    object: Object,
    clusters: Sequence[str],
    relocate: bool = False,
    *,
    draining: Sequence[str] = (),
    pools: Mapping[str, Objects] | None = None,
) -> IpamPlan:
    """Shares a DPUServiceIPAM's addresses among `clusters`. Each keeps the blocks that the status records."""

def validate_ipam(object: Object, previous: Object | None = None, *, required_namespace: str = "") -> None:
    """Raises `Error` for a DPUServiceIPAM, or a change from `previous`, that a webhook should deny."""

def select_clusters(parent: Object, objects: Objects) -> list[str]:
    """The DPUClusters among `objects` that `parent` selects."""

def assign_nodes(pool: Object, nodes: Objects) -> NodeAssignment:
    """What nv-ipam would give each of the nodes from an IPPool or a CIDRPool."""

def find_conflicts(pools: Mapping[str, Objects]) -> list[Finding]:
    """A finding for addresses that the pools of two clusters could both hand out."""

def find_shared_spaces(objects: Objects) -> list[Finding]:
    """A finding for each two DPUServiceIPAMs whose spaces overlap where neither excludes it."""

def chain_planner() -> Planner:
    """The planner of DPUServiceChains."""

def interface_planner() -> Planner:
    """The planner of DPUServiceInterfaces."""

def ipam_planner() -> Planner:
    """The planner of DPUServiceIPAMs."""

def nad_planner() -> Planner:
    """The planner of DPUServiceNADs."""

def planners() -> list[Planner]:
    """All of DPF's planners."""
