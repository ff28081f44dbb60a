# What the compiled classes share. None of it exists at run time.
from collections.abc import Sequence
from typing import Never, type_check_only

from ._core.kube import Admission
from ._types import Action, Finding, Object, Objects, Time

@type_check_only
class _Meta(type): ...

@type_check_only
class Native(metaclass=_Meta): ...

# A class that only the library makes.
@type_check_only
class Opaque(Native):
    def __init__(self, *args: Never, **kwargs: Never) -> None: ...

# What follows Kubernetes objects. All but one of those also admit pods.
@type_check_only
class Cache(Native):
    def sync(
        self,
        objects: Objects,
        kinds: Sequence[str] | None = None,
        listed_at: Time | None = None,
        *,
        now: Time | None = None,
    ) -> list[Action]:
        """Takes a whole listing of `kinds`, frees what it shows to be gone, and returns the writes now due.

        `listed_at` is a time from before the list request was sent: what was seen since then is kept.
        """
    def apply(self, event: Object, *, now: Time | None = None) -> list[Action]:
        """Follows one watch event, which may be late or repeated, and returns the writes now due."""
    def expire(self, now: Time | None = None) -> list[Action]:
        """Ends overdue reservations and returns the writes still outstanding. Call it every few seconds."""
    def set_leader(self, leader: bool) -> None:
        """Says whether this replica leads. A new leader hands out nothing before its next listing."""
    @property
    def leader(self) -> bool:
        """Whether this replica may hand things out."""
    @property
    def ready(self) -> bool:
        """Whether this replica leads and has had the listings that it needs."""
    @property
    def findings(self) -> list[Finding]:
        """What is wrong in the objects that it follows."""

@type_check_only
class Follower(Cache):
    def admit(
        self, pod: Object | Admission, dry_run: bool = False, operation: str = "CREATE", *, now: Time | None = None
    ) -> Admission:
        """What an admission webhook should answer for the pod. Pass an earlier `Admission` to chain them."""
