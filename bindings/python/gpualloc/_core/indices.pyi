from datetime import timedelta
from typing import Any

from .._native import Native, Opaque
from .._types import Finding, IndexLock, Time
from .core import Owner, RetrySchedule

INDEX_WAIT_SCHEDULE: RetrySchedule

class RingIndexAllocator(Native):
    """Hands out 1, 2, ... `size`, and then 1 again."""

    def __init__(self, size: int = 128) -> None: ...
    def next(self) -> int:
        """The next index."""
    def reset(self) -> None:
        """Starts again from 1."""
    @property
    def size(self) -> int:
        """The highest index."""

class IndexLocks(Native):
    """Lets one owner at a time use each index on a node; the others wait in line."""

    class Turn(Opaque):
        """What came of asking for a lock. It is true if the lock is held."""

        @property
        def held(self) -> bool:
            """Whether the owner has the lock; if not, it waits."""
        @property
        def handovers(self) -> list[IndexLock]:
            """The locks that this call passed on to waiting owners."""
        def __bool__(self) -> bool: ...
        def to_dict(self) -> dict[str, Any]:
            """The answer as plain data, ready for JSON."""

    def __init__(self, size: int = 128) -> None: ...
    def occupy(self, owner: Owner, node: str, index: int, *, deadline: Time | timedelta | None = None) -> Turn:
        """Takes the lock of an index on a node, or waits for it.

        `deadline` is a point in time, or a `timedelta` from now, at which `expire` ends it unless it is confirmed.
        """
    def confirm(self, owner: Owner) -> None:
        """Marks the owner's lock as seen on a stored object, so that it no longer expires."""
    def restore(self, owner: Owner, node: str, index: int) -> list[IndexLock]:
        """Records a lock that a stored object shows, whoever else has it, and returns the handovers."""
    def release(self, owner: Owner) -> list[IndexLock]:
        """Ends the owner's lock or wait, and returns the handovers."""
    def expire(self, now: Time | None = None) -> list[IndexLock]:
        """Ends the locks and waits that are overdue, and returns the handovers."""
    def holders(self, node: str, index: int) -> list[Owner]:
        """Who has the lock: more than one only if stored objects disagree."""
    def waiters(self, node: str, index: int) -> list[Owner]:
        """Who waits for the lock, in order."""
    def lock_of(self, owner: Owner) -> IndexLock | None:
        """The lock that the owner holds, or None."""
    def holdings(self) -> list[IndexLock]:
        """Every lock that is held."""
    @property
    def findings(self) -> list[Finding]:
        """A finding for each lock that has more than one holder."""
