"""Dynamic Resource Allocation: CEL selectors, and an allocator of ResourceClaims that says why not."""

from ._core.dra import CLASS_RESOURCE_PREFIX, FINALIZER, GROUP, Allocator, Reservation, Selector, Verdict

__all__ = ["CLASS_RESOURCE_PREFIX", "FINALIZER", "GROUP", "Allocator", "Reservation", "Selector", "Verdict"]
