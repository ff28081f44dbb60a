from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from typing import IO, Any, Literal, overload

from .._native import Follower, Native, Opaque
from .._types import (
    Action,
    Config,
    Duration,
    Finding,
    Grant,
    NamespaceUsage,
    NearestMiss,
    NodeCapacity,
    NodeUsage,
    Note,
    Object,
    Objects,
    PendingGroup,
    Prospect,
    Ruling,
    Strategy,
    Time,
)
from .core import Owner, RetrySchedule
from .room import RoomPlan, Sizing

NODE_LOCK_SCHEDULE: RetrySchedule

class NodeReport(Opaque):
    """How one pod fares on one node."""

    @property
    def node(self) -> str:
        """The node's name."""
    @property
    def fits(self) -> bool:
        """Whether the pod fits there now."""
    @property
    def prospect(self) -> Prospect:
        """What it would take for the pod to fit there, or "cannot-tell"."""
    @property
    def score(self) -> float:
        """The node's score with the pod on it, if it fits."""
    @property
    def annotations(self) -> dict[str, str]:
        """The annotations that placing the pod there would write."""
    @property
    def grants(self) -> list[Grant]:
        """The share of each device that each container would get."""
    @property
    def reasons(self) -> dict[str, int]:
        """How many devices are ruled out for each reason."""
    @property
    def devices(self) -> list[Ruling]:
        """Why each device that cannot serve was ruled out, with the amounts wanted and free."""
    @property
    def objections(self) -> list[Ruling]:
        """What rules out the node as a whole."""
    @property
    def message(self) -> str:
        """The verdict in one sentence."""
    @property
    def filters(self) -> list[str]:
        """The names of kube-scheduler's filters that fail."""
    @property
    def insufficient(self) -> list[str]:
        """The resources that the node has too little of."""
    @property
    def unresolvable(self) -> bool:
        """Whether kube-scheduler would count the refusal as one that no eviction can lift."""
    def to_dict(self) -> dict[str, Any]:
        """The answer as plain data, ready for JSON."""

class Report(Opaque):
    """How one pod fares on every candidate node."""

    @property
    def prospect(self) -> Prospect:
        """What it would take for the pod to fit anywhere, or "cannot-tell"."""
    @property
    def message(self) -> str:
        """The answer in one sentence."""
    @property
    def state(self) -> list[Note]:
        """Facts about a stored pod that bear on why it is not running, such as a scheduling gate."""
    @property
    def nearest_miss(self) -> NearestMiss | None:
        """If the pod fits nowhere, the node that comes closest, with the pods in the way."""
    @property
    def best(self) -> list[str]:
        """The nodes where the pod fits, the best first."""
    @property
    def nodes(self) -> dict[str, NodeReport]:
        """The verdict on each candidate, by name."""
    @property
    def reasons(self) -> dict[str, int]:
        """How many nodes are ruled out for each reason."""
    @property
    def summary(self) -> str:
        """Those counts in the words of HAMi's scheduling event."""
    @property
    def unread(self) -> list[Finding]:
        """The pod's accelerator resources that get it no device, each with the setting that would change that."""
    @property
    def cause(self) -> Note:
        """The main reason for the answer, as `pending` groups by it."""
    @property
    def unchecked(self) -> list[Note]:
        """What was not judged and could change the answer."""
    @property
    def notes(self) -> list[Note]:
        """What else the reader should know; it does not change the answer."""
    def node(self, name: str) -> NodeReport:
        """The verdict on one node. Raises `Error` if it was no candidate."""
    def to_dict(self) -> dict[str, Any]:
        """The answer as plain data, ready for JSON."""

class Capacity(Opaque):
    """How many more copies of a pod fit."""

    @property
    def count(self) -> int:
        """The number of copies, in all."""
    @property
    def reason(self) -> str | None:
        """What stops the next copy."""
    @property
    def message(self) -> str:
        """The answer in one sentence."""
    @property
    def nodes(self) -> dict[str, NodeCapacity]:
        """For each node, how many copies it takes and what stops the next."""
    @property
    def prospect(self) -> Prospect:
        """What it would take for one copy to fit, or "cannot-tell"."""
    @property
    def unchecked(self) -> list[Note]:
        """What was not judged and could change the count."""
    @property
    def notes(self) -> list[Note]:
        """What else the reader should know; it does not change the count."""
    def to_dict(self) -> dict[str, Any]:
        """The answer as plain data, ready for JSON."""

class TemplateReport(Opaque):
    """How one pod template of a manifest fares."""

    @property
    def report(self) -> Report:
        """The answer for one of its pods."""
    @property
    def replicas(self) -> int:
        """How many pods the manifest asks for."""
    @property
    def room(self) -> int | None:
        """How many of them would fit alone; None unless one fits and several are wanted."""
    @property
    def together(self) -> int:
        """How many of them fit beside the other templates' pods."""
    def to_dict(self) -> dict[str, Any]:
        """The answer as plain data, ready for JSON."""

class ManifestReport(Opaque):
    """How the workloads of some manifests fare, alone and together."""

    @property
    def prospect(self) -> Prospect:
        """The worst prospect of its templates."""
    @property
    def message(self) -> str:
        """Whether all the replicas fit together, or how many; empty for one pod."""
    @property
    def templates(self) -> list[TemplateReport]:
        """The answer for each pod template."""
    @property
    def unchecked(self) -> list[Note]:
        """The objects that hold pod specs and are of no known kind."""
    def to_dict(self) -> dict[str, Any]:
        """The answer as plain data, ready for JSON."""

class Pending(Opaque):
    """The pods that wait for a node, grouped by cause. Iterating gives the groups."""

    @property
    def message(self) -> str:
        """The answer in one sentence."""
    @property
    def groups(self) -> list[PendingGroup]:
        """Each cause, with its pods."""
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[PendingGroup]: ...
    def to_dict(self) -> dict[str, Any]:
        """The answer as plain data, ready for JSON."""

class Placement(Opaque):
    """A node and devices that are reserved for a pod."""

    @property
    def node(self) -> str:
        """The node's name."""
    @property
    def grants(self) -> list[Grant]:
        """The share of each device that each container gets."""
    @property
    def annotations(self) -> dict[str, str]:
        """The annotations to write on the pod, which the device plugin reads."""
    @property
    def obsolete(self) -> list[str]:
        """The annotations of an earlier placement to remove from the pod."""
    @property
    def labels(self) -> dict[str, str]:
        """The labels to write on the pod."""
    @property
    def merge_patch(self) -> dict[str, Any]:
        """Those changes to the pod as one JSON merge patch."""
    def to_dict(self) -> dict[str, Any]:
        """The answer as plain data, ready for JSON."""

class Binding(Opaque):
    """The writes that bind a pod. Make them in the order `lock`, `bind`, `label`."""

    @property
    def placement(self) -> Placement:
        """What the pod gets."""
    @property
    def lock(self) -> Action | None:
        """The conditional write that takes the node's lock, if one is needed."""
    @property
    def bind(self) -> Action:
        """The write that creates the Binding."""
    @property
    def label(self) -> Action | None:
        """The write that adds HAMi's label, which a Binding cannot carry."""
    def to_dict(self) -> dict[str, Any]:
        """The answer as plain data, ready for JSON."""

class BindAnswer(Opaque):
    """What to do about one of kube-scheduler's bind calls."""

    @property
    def writes(self) -> Binding | None:
        """The writes to make before answering; None if the call is refused."""
    @property
    def response(self) -> dict[str, str]:
        """The body to answer with."""
    @property
    def retry(self) -> bool:
        """Whether to wait and try the bind again instead of answering."""
    @property
    def reason(self) -> str | None:
        """Why the call is refused, if it is."""
    def to_dict(self) -> dict[str, Any]:
        """The answer as plain data, ready for JSON."""

class Cluster(Follower):
    """Follows a cluster's nodes, pods and quotas, places pods on devices, and explains why they do not fit.

    Give it a first listing as `objects`, or later through `sync`. `config` is HAMi's device configuration.
    """

    def __init__(
        self,
        objects: Objects | None = None,
        config: Config | None = None,
        *,
        strategy: Strategy | None = None,
        now: Time | None = None,
    ) -> None: ...
    @staticmethod
    def load(
        file: str | PathLike[str] | IO[bytes], config: Config | None = None, *, now: Time | None = None
    ) -> Cluster:
        """A cluster from a JSON file of objects, which is read as a stream."""
    def set_strategy(self, strategy: Strategy | None) -> None:
        """Packs from now on by a named strategy, or by a function that scores a node; with None, as HAMi does."""
    def explain(
        self,
        pod: Object,
        nodes: Sequence[str] | None = None,
        *,
        without: Sequence[str] = (),
        admit: bool = False,
        scheduler_checks: bool = False,
    ) -> Report:
        """How a pod, or a workload's pod template, fares on each node. It changes nothing.

        `without` names pods, as namespace/name, to count as gone. `admit` first does what the webhook would do, and
        `scheduler_checks` adds Kubernetes' own rules: cordons, taints, affinity, CPU, quota and the rest.
        """
    def capacity(
        self,
        pod: Object,
        nodes: Sequence[str] | None = None,
        *,
        without: Sequence[str] = (),
        admit: bool = False,
        scheduler_checks: bool = False,
    ) -> Capacity:
        """How many more copies of the pod fit. It takes the options of `explain`, and changes nothing."""
    def explain_all(
        self,
        manifests: Sequence[Object],
        nodes: Sequence[str] | None = None,
        *,
        without: Sequence[str] = (),
        admit: bool = False,
        scheduler_checks: bool = False,
    ) -> ManifestReport:
        """Whether the replicas of these manifests fit, alone and together. It changes nothing."""
    def capacity_all(
        self,
        manifests: Sequence[Object],
        nodes: Sequence[str] | None = None,
        *,
        without: Sequence[str] = (),
        admit: bool = False,
        scheduler_checks: bool = False,
    ) -> list[Capacity]:
        """A `Capacity` for each pod template of the manifests, the worst first."""
    def pending(self, namespace: str | None = None, *, selector: str = "") -> Pending:
        """The pods that wait for a node, grouped by cause. `selector` is a label selector, as for `kubectl -l`."""
    def plan_preemption(
        self,
        pod: Object,
        *,
        nodes: Sequence[str] | None = None,
        without: Sequence[str] = (),
        admit: bool = False,
    ) -> RoomPlan:
        """The cheapest evictions of pods of a lower priority, on one node, that let the pod fit."""
    def plan_moves(
        self,
        pod: Object,
        budget: int = 8,
        *,
        nodes: Sequence[str] | None = None,
        without: Sequence[str] = (),
        admit: bool = False,
        local_data: bool = False,
        system_pods: bool = False,
    ) -> RoomPlan:
        """The fewest moves, at most `budget`, after which the pod fits and no other is lost."""
    def plan_fix(
        self,
        pod: Object,
        budget: int = 8,
        *,
        nodes: Sequence[str] | None = None,
        without: Sequence[str] = (),
        admit: bool = False,
        local_data: bool = False,
        system_pods: bool = False,
    ) -> RoomPlan:
        """The first that lets the pod fit of: lifting a cordon or taints, moving pods, evicting them."""
    def plan_drain(
        self, nodes: Sequence[str], budget: int = 0, *, local_data: bool = False, system_pods: bool = False
    ) -> RoomPlan:
        """Moves that empty the nodes. Up to `budget` pods of other nodes may move to make way."""
    def plan_consolidation(
        self,
        budget: int = 20,
        goal: Literal["nodes", "devices"] = "nodes",
        *,
        local_data: bool = False,
        system_pods: bool = False,
    ) -> RoomPlan:
        """At most `budget` moves that empty the most nodes, or make the most devices idle."""
    def hold(self, plan: RoomPlan, seconds: Duration = 600, *, now: Time | None = None) -> list[Action]:
        """Keeps a plan's room for its pods for `seconds`, and returns the evictions that are due first."""
    def release(self, plan: RoomPlan) -> bool:
        """Ends a plan's hold. False if it had none."""
    def size(self, like: str, namespace: str | None = None) -> Sizing:
        """How many more nodes like the named one the waiting pods need."""
    def place(
        self,
        pod: Object,
        nodes: Sequence[str] | None = None,
        *,
        now: Time | None = None,
        scheduler_checks: bool = False,
    ) -> Placement:
        """Reserves the best node and devices for the pod, or raises `Refused`.

        Cordons, taints, affinity and CPU are left to kube-scheduler unless `scheduler_checks` is set. The reservation
        ends after two minutes unless a stored pod shows it by then.
        """
    def place_group(
        self,
        pods: Iterable[Object],
        nodes: Sequence[str] | None = None,
        *,
        now: Time | None = None,
        scheduler_checks: bool = False,
    ) -> list[Placement]:
        """Reserves room for all the pods or for none, as `place` does for one."""
    def cancel(self, pod: Object | Owner) -> bool:
        """Gives up the pod's reservation, after a write that is known to have failed. False if it had none."""
    def bind(self, pod: Object, node: str, *, now: Time | None = None, scheduler_checks: bool = False) -> Binding:
        """The writes that bind the pod to the node. It moves the pod's reservation there if need be."""
    def unlock(self, pod: Object, node: Object) -> Action | None:
        """The write that removes the pod's lock from the node after a failed bind, or None."""
    def unchecked(self) -> list[Finding]:
        """The accelerators that `usage` leaves out because they could not be read."""
    def usage(self, *, selector: str = "") -> list[NodeUsage]:
        """What is used, free and stranded on each node and device, and who holds it."""
    def usage_by_namespace(self) -> list[NamespaceUsage]:
        """What each namespace holds, beside its quota."""

class Extender(Native):
    """Answers kube-scheduler's extender calls for a cluster, without the HTTP.

    With `winner_only`, `filter` passes only the best node, as HAMi's does. With `fence`, a bind also writes to the node
    for vendors that have no node lock.
    """

    def __init__(self, cluster: Cluster, *, winner_only: bool = False, fence: bool = False) -> None: ...
    @overload
    def filter(self, arguments: bytes, *, now: Time | None = None) -> bytes:
        """Passes the nodes where the pod fits, and reserves the best. Given text, it answers in text."""
    @overload
    def filter(self, arguments: Object, *, now: Time | None = None) -> dict[str, Any]:
        """Passes the nodes where the pod fits, and reserves the best. Given text, it answers in text."""
    @overload
    def prioritize(self, arguments: bytes) -> bytes:
        """Scores the nodes: 10 for the reserved one. Given text, it answers in text."""
    @overload
    def prioritize(self, arguments: Object) -> list[dict[str, Any]]:
        """Scores the nodes: 10 for the reserved one. Given text, it answers in text."""
    @overload
    def preempt(self, arguments: bytes) -> bytes:
        """Keeps the nodes where evicting the scheduler's victims would make room. Given text, it answers in text."""
    @overload
    def preempt(self, arguments: Object) -> dict[str, Any]:
        """Keeps the nodes where evicting the scheduler's victims would make room. Given text, it answers in text."""
    def bind(self, arguments: bytes | Object, *, now: Time | None = None) -> BindAnswer:
        """The writes to make for a bind call, and the answer to give."""
    @property
    def managed_resources(self) -> list[str]:
        """The resources to list under `managedResources` in kube-scheduler's configuration."""
    def abandon(self, arguments: Object, node: Object) -> Action | None:
        """After a failed Binding, gives up the reservation and returns the write that unlocks the node, or None."""
    @staticmethod
    def failure(message: str) -> dict[str, str]:
        """The answer that reports an error to kube-scheduler."""

def _load(
    file: list[Any] | IO[bytes], config: Config | None, keep: tuple[str, str] | None, now: Time | None = None
) -> tuple[Cluster, set[str], list[dict[str, Any]]]: ...
