import builtins
from collections.abc import Mapping, Sequence
from typing import Any

from .._native import Native, Opaque
from .._types import Action, Finding, Object, Objects, Time

class Plan(Opaque):
    """One pass of a reconciler, as data."""

    @property
    def actions(self) -> list[Action]:
        """The writes to make, in order."""
    @property
    def requeue_after(self) -> float | None:
        """The seconds after which to plan again, or None."""
    @property
    def error(self) -> str | None:
        """Why the pass failed, or None. Try again with backoff."""
    @property
    def findings(self) -> list[Finding]:
        """What is wrong in the objects."""
    @property
    def settled(self) -> bool:
        """Whether only a delay, events, host work or a retry count remain."""
    def to_dict(self) -> dict[str, Any]:
        """The answer as plain data, ready for JSON."""

class Snapshot(Native):
    """The objects that planners look at, in one cluster or several."""

    def __init__(self, objects: Objects | None = None, kinds: Sequence[str] | None = None) -> None: ...
    def sync(self, objects: Objects, kinds: Sequence[str] | None = None, *, cluster: str = "") -> None:
        """Takes a whole listing of `kinds`; what it lacks is gone."""
    def apply(self, event: Object, *, cluster: str = "") -> None:
        """Follows one watch event, which may be late or repeated."""
    def mark_unreachable(self, cluster: str, why: str = "unreachable") -> None:
        """Records that a cluster cannot be read, so that nothing in it is taken to be gone."""
    def forget(self, cluster: str) -> None:
        """Drops all that is known of a cluster."""
    def knows(self, cluster: str) -> bool:
        """Whether it has anything on that cluster."""
    def listed(self, kind: str, *, cluster: str = "") -> bool:
        """Whether the kind has been listed, which differs from having no objects."""
    def find(self, kind: str, name: tuple[str | None, str], *, cluster: str = "") -> dict[str, Any] | None:
        """The object of that kind, namespace and name, or None."""
    def list(self, kind: str, *, cluster: str = "") -> builtins.list[dict[str, Any]]:
        """All the objects of a kind."""
    @property
    def findings(self) -> builtins.list[Finding]:
        """What is wrong in the listings."""

class Planner(Opaque):
    """A reconciler as a pure function: objects in, writes out."""

    @property
    def name(self) -> str:
        """Its name."""
    @property
    def kind(self) -> str:
        """The kind of object that it reconciles."""
    @property
    def options(self) -> dict[str, Any]:
        """Its options, with their values."""
    @property
    def watches(self) -> list[dict[str, Any]]:
        """The kinds that the snapshot must follow for it."""
    def with_options(self, options: Mapping[str, Any]) -> Planner:
        """A copy with these options changed."""
    def plan(
        self,
        object: Object | None,
        observed: Snapshot | Objects,
        now: Time | None = None,
        *,
        previous: Plan | None = None,
    ) -> Plan:
        """The next pass for an object. Pass the `previous` plan to catch a write that the API server drops."""
    def affected(self, event: Object, observed: Snapshot | Objects, *, cluster: str = "") -> list[tuple[str, str]]:
        """The namespaces and names of the objects to plan again after an event."""

def _slip(api_version: str, kind: str, planners: list[Planner]) -> str: ...
