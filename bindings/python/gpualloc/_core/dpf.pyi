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
    @property
    def allocations(self) -> list[ClusterAllocation]: ...
    @property
    def committed(self) -> bool: ...
    @property
    def recordable(self) -> bool:
        """Whether the object shows that its definition has status.dpuClusterAllocations."""
    @property
    def findings(self) -> list[Finding]: ...
    @property
    def free_blocks(self) -> int:
        """How many blocks are left for more clusters or a higher quota."""
    def exclusions(self, cluster: str) -> list[IpRange]: ...
    def pool(self, cluster: str) -> dict[str, Any] | None: ...
    def blocks(self, cluster: str) -> int: ...
    def capacity(self, cluster: str) -> int: ...

class NodeAssignment(Opaque):
    @property
    def allocations(self) -> list[dict[str, str]]: ...
    @property
    def usable(self) -> dict[str, list[IpRange]]: ...
    @property
    def unserved(self) -> list[str]: ...
    @property
    def event(self) -> str: ...

def plan_ipam(
    object: Object,
    clusters: Sequence[str],
    relocate: bool = False,
    *,
    draining: Sequence[str] = (),
    pools: Mapping[str, Objects] | None = None,
) -> IpamPlan: ...
def validate_ipam(object: Object, previous: Object | None = None, *, required_namespace: str = "") -> None: ...
def select_clusters(parent: Object, objects: Objects) -> list[str]: ...
def assign_nodes(pool: Object, nodes: Objects) -> NodeAssignment: ...
def find_conflicts(pools: Mapping[str, Objects]) -> list[Finding]: ...
def find_shared_spaces(objects: Objects) -> list[Finding]:
    """A finding for each two DPUServiceIPAMs whose spaces overlap where neither excludes it."""

def chain_planner() -> Planner: ...
def interface_planner() -> Planner: ...
def ipam_planner() -> Planner: ...
def nad_planner() -> Planner: ...
def planners() -> list[Planner]: ...
