"""Questions that span a whole dump of a cluster."""

from ._core.audit import audit, make_cluster
from ._core.plans import plan_all

__all__ = ["audit", "make_cluster", "plan_all"]
