"""The shapes of the plain data that crosses the bindings, for type checkers."""

from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

from ._core import vendors
from ._core.core import Owner

#: A Kubernetes object or event: any mapping, or a model of the official client.
Object: TypeAlias = Any
#: One object, a `List`, or any iterable of those.
Objects: TypeAlias = Any
#: Unix seconds, or a datetime.
Time: TypeAlias = float | datetime
#: Seconds, or a timedelta.
Duration: TypeAlias = float | timedelta
#: A write for the host to make: `verb`, `api_version`, `kind`, `namespace`, `name`, `body` and `reason`.
Action: TypeAlias = dict[str, Any]
#: Changes to HAMi's device configuration: a mapping, or JSON text.
Changes: TypeAlias = Mapping[str, Any] | str
#: Those, or a whole configuration.
Config: TypeAlias = Changes | vendors.Config
Prospect: TypeAlias = Literal["fits", "not-now", "excluded", "never-fits", "cannot-tell"]
ClaimResult: TypeAlias = Literal["allocated", "unfit", "invalid-pool", "error", "undecided"]
Stage: TypeAlias = Literal["reserved", "confirmed"]


class Finding(TypedDict):
    code: str
    object: str
    field: str
    message: str
    others: list[str]


class NodeOutcome(TypedDict):
    result: ClaimResult
    score: float


class Rejection(TypedDict):
    check: str
    subject: str
    devices: int
    holders: list[str]
    message: str


class RequestReasons(TypedDict):
    wanted: int
    available: int
    rejections: list[Rejection]
    message: str


class PortHolding(TypedDict):
    owner: Owner
    node: str | None
    port: int
    stage: Stage


class IndexLock(TypedDict):
    owner: Owner
    node: str
    index: int
    stage: Stage


class IpRange(TypedDict):
    startIP: str
    endIP: str


class ClusterAllocation(TypedDict):
    dpuCluster: str
    ipRanges: list[IpRange]


class BlockReport(TypedDict):
    blocks: int
    capacity: int
    findings: list[Finding]


class Grant(TypedDict):
    vendor: str
    device: str
    container: int
    memory: int
    cores: int
    #: Only where memory is not in MiB.
    memory_unit: NotRequired[Literal["%"]]


class Ruling(TypedDict):
    device: str | None
    reason: str | None
    wanted: int
    free: int
    message: str


class Note(TypedDict):
    code: str
    message: str


class Obstacle(Ruling):
    holders: list[str]


class NearestMiss(TypedDict):
    node: str
    obstacles: list[Obstacle]


class NodeCapacity(TypedDict):
    count: int
    limit: Ruling


class PendingGroup(TypedDict):
    cause: str
    message: str
    prospect: Prospect
    pods: list[str]


class RoomStep(TypedDict):
    verb: Literal["evict", "move", "place", "uncordon", "untaint"]
    pod: str
    node: str
    devices: list[str]
    source: NotRequired[str]
    taint: NotRequired[str]


class Staying(Note):
    pods: list[str]


class Problem(Finding):
    remedy: str


class Audit(TypedDict):
    problems: list[Problem]
    kinds: dict[str, int]
    unchecked: list[Problem]
    notes: list[Problem]


class Amounts(TypedDict):
    slots: int
    memory: int
    cores: int


class Holder(Amounts):
    namespace: str
    name: str
    stage: Stage
    #: Only of a ResourceClaim: the pods that it is reserved for.
    pods: NotRequired[list[str]]


class ScoredDevice(TypedDict):
    id: str
    vendor: str
    model: str
    ready: bool
    total: Amounts
    free: Amounts


class ScoredHost(TypedDict):
    total: int
    free: int
    wanted: int


class ScoredNode(TypedDict):
    name: str
    devices: list[ScoredDevice]
    cpu: ScoredHost
    memory: ScoredHost


#: A name, or a function that scores a node as it is before the pod, with the devices chosen on it.
Strategy: TypeAlias = str | Callable[[ScoredNode, list[Grant]], float]


class Stranded(TypedDict):
    memory: int
    cores: int
    reason: str


class Quota(TypedDict):
    memory: int | None
    cores: int | None


class NamespaceUsage(TypedDict):
    namespace: str
    vendor: str
    pods: int
    used: Amounts
    quota: Quota
    #: Only where memory is not in MiB.
    memory_unit: NotRequired[Literal["%"]]


class DeviceUsage(TypedDict):
    id: str
    vendor: str
    model: str
    index: int
    status: Literal["ready", "unhealthy", "distrusted", "cordoned", "withdrawn", "tainted"]
    total: Amounts
    used: Amounts
    free: Amounts
    stranded: Stranded | None
    idle: bool
    holders: list[Holder]
    #: Only where memory is not in MiB.
    memory_unit: NotRequired[Literal["%"]]
    #: Only of a device of DRA, whose `vendor` is its driver and whose holders are ResourceClaims.
    pool: NotRequired[str]


class CountHolder(TypedDict):
    namespace: str
    name: str
    count: int
    stage: Stage


class ResourceUsage(TypedDict):
    name: str
    model: str | None
    memory: int | None
    sharing: str | None
    capacity: int
    allocatable: int
    used: int
    free: int
    stranded: str | None
    holders: list[CountHolder]


class HostUsage(TypedDict):
    allocatable: int | None
    used: int


class Share(TypedDict):
    memory: int
    cores: int


class DeviceTotals(TypedDict):
    devices: int
    idle: int
    total: Share
    used: Share
    free: Share
    stranded: Share


class NodeUsage(TypedDict):
    name: str
    status: Literal["ready", "cordoned", "down", "unknown"]
    devices: list[DeviceUsage]
    totals: DeviceTotals
    resources: list[ResourceUsage]
    cpu: HostUsage
    memory: HostUsage
    pods: HostUsage
