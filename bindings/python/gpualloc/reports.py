"""Questions that span a whole dump of a cluster."""

from ._core.audit import audit
from ._core.plans import plan_all

__all__ = ["audit", "plan_all"]
