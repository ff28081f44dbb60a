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
    ) -> list[Action]: ...
    def apply(self, event: Object, *, now: Time | None = None) -> list[Action]: ...
    def expire(self, now: Time | None = None) -> list[Action]: ...
    def set_leader(self, leader: bool) -> None: ...
    @property
    def leader(self) -> bool: ...
    @property
    def ready(self) -> bool: ...
    @property
    def findings(self) -> list[Finding]: ...

@type_check_only
class Follower(Cache):
    def admit(
        self, pod: Object | Admission, dry_run: bool = False, operation: str = "CREATE", *, now: Time | None = None
    ) -> Admission: ...
