from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Any

from .._native import Follower, Native
from .._types import Object, Time

class Admission(Native):
    """A webhook's verdict on a pod. Make one for a step of your own: with the changed `pod`, or a `denial`."""

    def __init__(self, original: Object, pod: Object | None = None, *, denial: str | None = None) -> None: ...
    @property
    def allowed(self) -> bool:
        """Whether the pod may be stored."""
    @property
    def message(self) -> str:
        """Why it was denied."""
    @property
    def reason(self) -> str | None:
        """Set if it was denied and trying again may help."""
    @property
    def pod(self) -> dict[str, Any]:
        """The pod as it should be stored."""
    @property
    def patch(self) -> list[dict[str, Any]]:
        """The changes as a JSON Patch."""
    @property
    def merge_patch(self) -> dict[str, Any]:
        """The changes as a JSON merge patch."""
    def __bool__(self) -> bool:
        """Whether it was allowed."""
    def then(self, next: Admission) -> Admission:
        """This admission followed by one that began with its pod."""
    def to_dict(self) -> dict[str, Any]:
        """The answer as plain data, ready for JSON."""

class Election(Native):
    """Elects one leader through a Lease. You read and write the Lease; this decides what to write."""

    def __init__(self, namespace: str, name: str, identity: str, *, duration: float | timedelta = 15) -> None: ...
    @property
    def period(self) -> float:
        """The seconds to wait between steps."""
    @property
    def term(self) -> int:
        """A number that rises each time this replica becomes the leader."""
    def step(self, lease: Object | None, *, now: Time | None = None) -> dict[str, Any] | None:
        """Given the Lease as just read, or None if there is none, returns the write to make, or None."""
    def confirm(self, lease: Object, *, now: Time | None = None) -> None:
        """Takes the Lease that a successful write returned."""
    def leading(self, *, now: Time | None = None) -> bool:
        """Whether this replica leads at this moment."""
    def resign(self) -> dict[str, Any] | None:
        """Stops leading, and returns the write that lets another take over at once, or None."""

def review(
    request: Object, chain: Iterable[Follower | Callable[..., Admission]], *, now: Time | None = None
) -> dict[str, Any]:
    """Answers an AdmissionReview by passing its pod through each of `chain` in turn."""

def _items(objects: list[Any]) -> list[tuple[Any, str, str]]: ...
