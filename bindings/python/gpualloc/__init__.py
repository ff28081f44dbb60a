"""Host ports, ring indices, IP blocks and accelerator shares for Kubernetes controllers."""

from . import dpf, tensor_fusion
from ._core.core import Owner, Quantity, RetrySchedule
from ._core.indices import INDEX_WAIT_SCHEDULE, IndexLocks, RingIndexAllocator
from ._core.ip import ExclusionCalculator
from ._core.kube import Admission, review
from ._core.planning import Plan, Planner, Snapshot
from ._core.ports import PORT_RELEASE_SCHEDULE, PortAllocator, PortBitmap
from ._errors import Error, Refused
from ._paths import get_cmake_dir, get_include

__version__ = "0.1.0"

__all__ = [
    "INDEX_WAIT_SCHEDULE",
    "PORT_RELEASE_SCHEDULE",
    "Admission",
    "Error",
    "ExclusionCalculator",
    "IndexLocks",
    "Owner",
    "Plan",
    "Planner",
    "PortAllocator",
    "PortBitmap",
    "Quantity",
    "Refused",
    "RetrySchedule",
    "RingIndexAllocator",
    "Snapshot",
    "dpf",
    "get_cmake_dir",
    "get_include",
    "review",
    "tensor_fusion",
]
