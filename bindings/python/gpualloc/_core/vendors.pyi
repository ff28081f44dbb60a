from collections.abc import Callable
from typing import Any

from .._native import Native, Opaque
from .._types import Action, Changes, Finding, Grant, Object, Objects, Time
from .cluster import NodeReport
from .core import Owner
from .kube import Admission

NODE_POLICY_KEY: str
DEVICE_POLICY_KEY: str
WEIGHTS_KEY: str
NUMA_BIND_KEY: str
POD_GROUP_KEY: str
NODE_KEY: str
TIME_KEY: str
BIND_PHASE_KEY: str
BIND_TIME_KEY: str
REVOKED_KEY: str
LOCK_KEY: str
MODE_KEY: str
MIG_ALLOCATIONS_KEY: str
CORDON_KEY: str
LINKS_KEY: str

class Vendor(Native):
    """One of HAMi's device vendors: how its devices are shared, and how that is written in annotations."""

    def __init__(self, word: str, config: Changes | None = None) -> None: ...
    @property
    def word(self) -> str:
        """The word that HAMi's annotations know it by, such as "NVIDIA"."""
    @property
    def resources(self) -> list[str]:
        """The resources by which a container asks for its devices."""
    @property
    def description(self) -> dict[str, Any]:
        """Its resource names, annotation keys and units."""
    def inventory(self, node: Object) -> list[dict[str, Any]]:
        """The devices that a node lists."""
    def ask(self, pod: Object, container: int = 0) -> dict[str, Any] | None:
        """What one container of a pod asks of it, or None."""
    def admits_id(self, pod: Object, id: str) -> bool:
        """Whether the pod's annotations allow the device with that id."""
    def grants(self, pod: Object) -> list[Grant]:
        """What the pod's annotations say that it holds."""
    def admit(
        self, pod: Object | Admission, dry_run: bool = False, operation: str = "CREATE", *, now: Time | None = None
    ) -> Admission:
        """What HAMi's webhook would answer for the pod, for this vendor alone."""
    def fit(self, pod: Object, node: Object, pods: Objects = (), *, now: Time | None = None) -> NodeReport:
        """How the pod fares on one node that runs `pods`."""
    def annotate(self, pod: Object, node: Object, pods: Objects = (), *, now: Time | None = None) -> dict[str, str]:
        """The annotations that placing the pod on that node would write."""
    def handshake(self, node: Object) -> dict[str, Any]:
        """Whether a node's plugin is due to be asked for a sign of life, and from when its devices are withdrawn."""
    def lock(
        self, node: Object, pod: Object, exists: Callable[[Owner], bool] | None = None, *, now: Time | None = None
    ) -> Action | None:
        """The write that takes the node's lock for the pod, or None. `exists` says whether a holder is still there."""
    def unlock(self, node: Object, pod: Object) -> Action | None:
        """The write that removes the pod's own lock from the node, or None."""
    def clean_up(self, node: Object) -> Action | None:
        """The write that removes the handshake from a node whose plugin is gone for good, or None."""

class Config(Opaque):
    """HAMi's device configuration, as `config` returns it and `Cluster` takes it."""

    @property
    def vendors(self) -> list[Vendor]:
        """The vendors that are served."""
    @property
    def scheduler_name(self) -> str:
        """The scheduler that admission names in a pod that asks for a device."""
    @property
    def claim_default_scheduler(self) -> bool:
        """Whether admission also takes the pods that name the default scheduler."""
    @property
    def node_policy(self) -> str:
        """How nodes are chosen for a pod that does not say."""
    @property
    def device_policy(self) -> str:
        """How devices are chosen for a pod that does not say."""
    @property
    def reservation(self) -> float:
        """The seconds for which a placement is kept until a stored pod shows it."""
    @property
    def lock_expiry(self) -> float:
        """The seconds after which a node's lock may be taken over."""
    @property
    def warnings(self) -> list[Finding]:
        """A finding for each key that was not read."""

def config(changes: Changes | None = None, *, strict: bool = True) -> Config:
    """HAMi's stock configuration with `changes`. An unknown key is an error, or without `strict` a warning."""

def lock_holder(node: Object) -> Owner | None:
    """The pod that holds the node's lock, or None."""

def fence_holder(node: Object) -> Owner | None:
    """The pod whose bind last fenced the node, or None."""

def call_off(pod: Object) -> Action | None:
    """The conditional write that keeps an unfinished bind of the pod from completing, or None."""

def revoke_lock(node: Object, holder: Object | None) -> list[Action]:
    """The writes that take back the lock of an unfinished bind. `holder` is that pod, or None if it is gone."""
