"""Questions that span a whole dump of a cluster."""

from ._core.plans import plan_all

__all__ = ["plan_all"]
