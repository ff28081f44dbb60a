from typing import Any

from .._native import Cache, Native, Opaque
from .._types import Action, ClaimResult, Duration, NodeOutcome, Object, Objects, RequestReasons, Time
from .core import Owner

CLASS_RESOURCE_PREFIX: str
FINALIZER: str
GROUP: str

class Selector(Native):
    """A CEL expression over a device, compiled once. Raises `Error` if it does not compile."""

    def __init__(self, expression: str) -> None: ...
    @property
    def expression(self) -> str:
        """The expression's text."""
    def matches(self, driver: str, device: Object) -> bool:
        """Whether a device of a ResourceSlice of `driver` matches. Raises `Error` if evaluating fails."""

class Verdict(Opaque):
    """What some ResourceClaims would get on one node, or why nothing. It is true if they can be allocated."""

    @property
    def result(self) -> ClaimResult:
        """The outcome, such as "allocated" or "unfit"; "undecided" if the search ran out of steps."""
    @property
    def cause(self) -> str:
        """The main reason for a refusal, as a short code."""
    @property
    def message(self) -> str:
        """The answer in one sentence."""
    @property
    def score(self) -> float:
        """How well the node suits the claims; higher is better."""
    @property
    def allocations(self) -> list[dict[str, Any]]:
        """The `status.allocation` of each claim."""
    @property
    def reasons(self) -> dict[str, RequestReasons]:
        """For each request, the node's devices by the first check that they fail."""
    def to_dict(self) -> dict[str, Any]:
        """The answer as plain data, ready for JSON."""
    def __bool__(self) -> bool: ...

class Reservation(Verdict):
    """A `Verdict` whose devices are reserved."""

    @property
    def node(self) -> str:
        """The node's name."""
    @property
    def actions(self) -> list[Action]:
        """The conditional writes that store the allocations, in order."""
    def to_dict(self) -> dict[str, Any]:
        """The answer as plain data, ready for JSON."""

class Allocator(Cache):
    """Follows nodes, DeviceClasses, ResourceSlices and ResourceClaims, and gives devices to claims.

    `first_fit` makes it pick as Kubernetes does. `budget` is the most steps that one search may take.
    """

    def __init__(
        self,
        objects: Objects | None = None,
        *,
        first_fit: bool = False,
        budget: int = 5000000,
        reservation: Duration = 120.0,
        now: Time | None = None,
    ) -> None: ...
    def explain(self, claims: Objects, node: str) -> Verdict:
        """What the claims would get on the node, or why nothing. It changes nothing."""
    def survey(self, claims: Objects) -> dict[str, NodeOutcome]:
        """The outcome and score of the claims on every node. It changes nothing."""
    def allocate(
        self, claims: Objects, node: str, pod: Owner | Object | None = None, *, now: Time | None = None
    ) -> Reservation:
        """Reserves devices on the node for the claims, or raises `Refused`.

        The writes put `pod` into `reservedFor`. The reservation ends unless a stored claim confirms it in time.
        """
    def cancel(self, claim: Owner | Object) -> bool:
        """Gives up the claim's reservation. False if it had none."""
