"""Host ports, ring indices, IP blocks and accelerator shares for Kubernetes controllers."""

from . import _presenting as _presenting
from . import dpf, dra, reports, tensor_fusion, vendors
from ._core.cluster import (
    NODE_LOCK_SCHEDULE,
    BindAnswer,
    Binding,
    Capacity,
    Cluster,
    Extender,
    ManifestReport,
    NodeReport,
    Pending,
    Placement,
    Report,
    TemplateReport,
)
from ._core.core import Owner, Quantity, RetrySchedule
from ._core.indices import INDEX_WAIT_SCHEDULE, IndexLocks, RingIndexAllocator
from ._core.ip import ExclusionCalculator
from ._core.kube import Admission, Election, review
from ._core.packing import STRATEGY_NAMES, Packing, Simulation, SteadyState
from ._core.planning import Plan, Planner, Snapshot
from ._core.ports import PORT_RELEASE_SCHEDULE, PortAllocator, PortBitmap
from ._core.room import RoomPlan, Scenario, Sizing
from ._errors import Error, Refused
from ._paths import get_cmake_dir, get_include

__version__ = "0.1.0"

__all__ = [
    "INDEX_WAIT_SCHEDULE",
    "NODE_LOCK_SCHEDULE",
    "PORT_RELEASE_SCHEDULE",
    "STRATEGY_NAMES",
    "Admission",
    "BindAnswer",
    "Binding",
    "Capacity",
    "Cluster",
    "Election",
    "Error",
    "ExclusionCalculator",
    "Extender",
    "IndexLocks",
    "ManifestReport",
    "NodeReport",
    "Owner",
    "Packing",
    "Pending",
    "Placement",
    "Plan",
    "Planner",
    "PortAllocator",
    "PortBitmap",
    "Quantity",
    "Refused",
    "Report",
    "RetrySchedule",
    "RingIndexAllocator",
    "RoomPlan",
    "Scenario",
    "Simulation",
    "Sizing",
    "Snapshot",
    "SteadyState",
    "TemplateReport",
    "dpf",
    "dra",
    "get_cmake_dir",
    "get_include",
    "reports",
    "review",
    "tensor_fusion",
    "vendors",
]
