from collections.abc import Iterable
from datetime import timedelta

from .._native import Native
from .._types import Finding, PortHolding, Time
from .core import Owner, RetrySchedule

PORT_RELEASE_SCHEDULE: RetrySchedule

class PortBitmap(Native):
    """The free and taken ports from `first` to `last`, with no owners."""

    def __init__(self, first: int, last: int) -> None: ...
    def allocate(self) -> int | None:
        """Takes the lowest free port; None if there is none."""
    def take(self, port: int) -> bool:
        """Takes the given port. False if it is not free."""
    def release(self, port: int) -> bool:
        """Frees the given port. False if it was not taken."""
    def is_free(self, port: int) -> bool:
        """Whether the port is in the range and free."""
    def words(self) -> list[int]:
        """The bitmap as 64-bit words."""
    @property
    def free_count(self) -> int:
        """How many ports are free."""
    @property
    def range(self) -> tuple[int, int]:
        """The first port and the last."""

class PortAllocator(Native):
    """Host ports with owners, unique on one node or, for a call without `node`, in the whole cluster."""

    def __init__(
        self,
        node_range: str | None = "40000-41999",
        cluster_range: str | None = "42000-61999",
        excluded: Iterable[int] = (),
    ) -> None: ...
    def assign(self, owner: Owner, node: str | None = None, *, deadline: Time | timedelta | None = None) -> int:
        """Reserves the lowest free port, or raises `Refused`. An owner that has one gets it again.

        `deadline` is a point in time, or a `timedelta` from now, at which `expire` ends it unless it is confirmed.
        """
    def assign_many(
        self,
        owner: Owner,
        count: int,
        node: str | None = None,
        *,
        consecutive: bool = False,
        deadline: Time | timedelta | None = None,
    ) -> list[int]:
        """Brings the owner up to `count` ports, all or none. `deadline` is as for `assign`."""
    def take(
        self, owner: Owner, port: int, node: str | None = None, *, deadline: Time | timedelta | None = None
    ) -> int:
        """Reserves the given port, or raises `Refused` naming its holder. `deadline` is as for `assign`."""
    def confirm(self, owner: Owner) -> None:
        """Marks the owner's ports as seen on a stored object, so that they no longer expire."""
    def restore(self, owner: Owner, port: int, node: str | None = None) -> None:
        """Records a port that a stored object shows. If another holds it too, `findings` says so."""
    def release(self, owner: Owner, port: int | None = None, node: str | None = None) -> bool:
        """Frees one of the owner's ports, or all of them. False if that was nothing."""
    def cancel(self, owner: Owner) -> bool:
        """Frees the owner's reservations and leaves what is confirmed. False if it had none."""
    def expire(self, now: Time | None = None) -> list[Owner]:
        """Frees the reservations whose deadline has come, and returns their owners."""
    def drop_node(self, node: str) -> list[Owner]:
        """Frees every port of a node that is gone, and returns the owners that lost one."""
    def release_when_gone(self, owner: Owner) -> None:
        """For a host that polls: keeps the owner's ports, and lists it in `leaving`."""
    def leaving(self) -> list[Owner]:
        """The owners to look up, to see whether they are gone."""
    def looked_up(self, owner: Owner, found_uid: str | None) -> bool:
        """Reports the UID that a lookup found, or None for "not found". True if that freed the owner's ports."""
    def holders(self, port: int, node: str | None = None) -> list[Owner]:
        """Who holds the port: more than one only if stored objects disagree."""
    def ports(self, owner: Owner, node: str | None = None) -> list[int]:
        """The owner's ports at one level, in ascending order."""
    def holdings(self) -> list[PortHolding]:
        """Every port that is held, with its owner and stage."""
    def free_count(self, node: str | None = None) -> int:
        """How many ports are free at one level."""
    def bitmap(self, node: str | None = None) -> PortBitmap:
        """A copy of one level's bitmap."""
    @property
    def node_range(self) -> tuple[int, int] | None:
        """The first and last port of each node, or None if that level is off."""
    @property
    def cluster_range(self) -> tuple[int, int] | None:
        """The first and last port of the cluster level, or None if it is off."""
    @property
    def findings(self) -> list[Finding]:
        """A finding for each port that is held under more than one name."""
