from .._native import Native, Opaque
from .._types import Object

class Quantity(Native):
    """A Kubernetes quantity such as 1.5Gi or 250m. It compares, adds and subtracts by value."""

    def __init__(self, value: str | float | Quantity | None) -> None: ...
    @property
    def value(self) -> int:
        """The nearest integer away from zero."""
    @property
    def milli_value(self) -> int:
        """The amount in thousandths, rounded away from zero."""
    @property
    def is_whole(self) -> bool:
        """Whether it is an integer."""
    def __eq__(self, other: object, /) -> bool: ...
    def __lt__(self, other: Quantity, /) -> bool: ...
    def __le__(self, other: Quantity, /) -> bool: ...
    def __gt__(self, other: Quantity, /) -> bool: ...
    def __ge__(self, other: Quantity, /) -> bool: ...
    def __add__(self, other: Quantity, /) -> Quantity: ...
    def __sub__(self, other: Quantity, /) -> Quantity: ...
    def __hash__(self) -> int: ...
    def __int__(self) -> int: ...

class Owner(Native):
    """The object that holds something: a namespace, a name and, once known, a UID."""

    def __init__(self, namespace: str, name: str, uid: str | None = None) -> None: ...
    @staticmethod
    def of(pod: Object) -> Owner:
        """The owner that a pod, or any other named object, is."""
    @property
    def namespace(self) -> str:
        """The namespace."""
    @property
    def name(self) -> str:
        """The name."""
    @property
    def uid(self) -> str | None:
        """The UID, which tells it from earlier and later objects of its name; None if not known yet."""
    def __eq__(self, other: object, /) -> bool: ...
    def __lt__(self, other: Owner, /) -> bool: ...
    def __hash__(self) -> int: ...

class RetrySchedule(Opaque):
    """Growing waits between lookups, for a host that polls."""

    @property
    def first(self) -> float:
        """The first wait, in seconds."""
    @property
    def factor(self) -> float:
        """How many times longer each wait is than the last."""
    @property
    def jitter(self) -> float:
        """The largest share of a wait that is added to it at random."""
    @property
    def lookups(self) -> int:
        """After how many lookups the waits stop growing. Keep looking: giving up would leak the value."""
    def wait(self, attempt: int, random: float = 0.0) -> float:
        """The seconds to wait after an attempt. `random` is a number from 0 to 1 that you draw."""
