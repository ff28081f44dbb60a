from collections.abc import Sequence
from typing import Any

from .._types import Objects, Time
from .planning import Planner, Snapshot

def plan_all(observed: Snapshot | Objects, planners: Sequence[Planner], now: Time | None = None) -> dict[str, Any]:
    """The next pass of each planner for each of its objects in a dump."""
