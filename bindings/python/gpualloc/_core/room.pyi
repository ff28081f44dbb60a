from collections.abc import Sequence
from typing import Any

from .._native import Native, Opaque
from .._types import Note, Object, RoomStep, Staying
from .cluster import Capacity, Cluster, Placement, Report
from .core import Owner

class RoomPlan(Opaque):
    """Steps that make room, in an order in which each can be taken."""

    @property
    def complete(self) -> bool:
        """Whether it does all that was asked."""
    @property
    def gave_up(self) -> bool:
        """Whether the search ran out of steps, so that a better plan may exist."""
    @property
    def message(self) -> str:
        """The answer in one sentence."""
    @property
    def steps(self) -> list[RoomStep]:
        """The evictions, moves and other steps, in order."""
    @property
    def staying(self) -> list[Staying]:
        """The pods in the way that cannot go, grouped by why."""
    @property
    def awaited(self) -> list[str]:
        """The terminating pods that must be gone first."""
    @property
    def freed(self) -> list[str]:
        """The nodes that it empties, or the devices that it makes idle."""
    @property
    def to_cordon(self) -> list[str]:
        """The nodes to cordon, so that the replacements of moved pods do not come back."""
    @property
    def violations(self) -> int:
        """How many of its evictions a PodDisruptionBudget does not allow."""
    @property
    def unchecked(self) -> list[Note]:
        """What was not judged, and might complete a plan that is not complete."""
    @property
    def notes(self) -> list[Note]:
        """What it took for granted."""
    def to_dict(self) -> dict[str, Any]:
        """The answer as plain data, ready for JSON."""

class Sizing(Opaque):
    """How many more nodes of one kind the waiting pods need."""

    @property
    def nodes(self) -> int:
        """The number of nodes to add."""
    @property
    def binds(self) -> str:
        """What the new nodes run out of first."""
    @property
    def message(self) -> str:
        """The answer in one sentence."""
    @property
    def fit_now(self) -> int:
        """How many of the waiting pods fit on the nodes that there are."""
    @property
    def fit_new(self) -> int:
        """How many fit on the new nodes."""
    @property
    def unhelped(self) -> list[Staying]:
        """The pods that no such node would take, grouped by why."""
    @property
    def unchecked(self) -> list[Note]:
        """What was not judged and could change the answer."""
    def to_dict(self) -> dict[str, Any]:
        """The answer as plain data, ready for JSON."""

class Scenario(Native):
    """A cluster as it would be with some pods gone, nodes closed and pods added. The cluster stays as it is."""

    def __init__(self, cluster: Cluster) -> None: ...
    def copy(self) -> Scenario:
        """A branch that can be changed on its own."""
    def remove(self, pod: Object | Owner | str) -> None:
        """Counts a pod as gone."""
    def close(self, node: str) -> None:
        """Lets a node take no more pods."""
    def place(self, pod: Object, nodes: Sequence[str] | None = None) -> Placement:
        """Adds the pod on the best node, or raises `Refused`."""
    def explain(self, pod: Object, nodes: Sequence[str] | None = None) -> Report:
        """How the pod would fare on each node."""
    def capacity(self, pod: Object, nodes: Sequence[str] | None = None) -> Capacity:
        """How many more copies of the pod would fit."""
