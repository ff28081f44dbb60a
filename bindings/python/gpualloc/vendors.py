"""HAMi's vendors, each on its own, and the annotation keys that they share.

`Cluster` uses all of them; nothing here is needed for that. A vendor's own keys are in its `description`.
"""

from . import _types
from ._core.vendors import (
    BIND_PHASE_KEY,
    BIND_TIME_KEY,
    CORDON_KEY,
    DEVICE_POLICY_KEY,
    LINKS_KEY,
    LOCK_KEY,
    MIG_ALLOCATIONS_KEY,
    MODE_KEY,
    NODE_KEY,
    NODE_POLICY_KEY,
    NUMA_BIND_KEY,
    POD_GROUP_KEY,
    REVOKED_KEY,
    TIME_KEY,
    WEIGHTS_KEY,
    Config,
    Vendor,
    call_off,
    config,
    fence_holder,
    lock_holder,
    revoke_lock,
)

__all__ = [
    "BIND_PHASE_KEY",
    "BIND_TIME_KEY",
    "CORDON_KEY",
    "DEVICE_POLICY_KEY",
    "LINKS_KEY",
    "LOCK_KEY",
    "MIG_ALLOCATIONS_KEY",
    "MODE_KEY",
    "NODE_KEY",
    "NODE_POLICY_KEY",
    "NUMA_BIND_KEY",
    "POD_GROUP_KEY",
    "REVOKED_KEY",
    "TIME_KEY",
    "WEIGHTS_KEY",
    "Config",
    "Iluvatar",
    "Vendor",
    "call_off",
    "config",
    "fence_holder",
    "lock_holder",
    "revoke_lock",
]


class Iluvatar(Vendor):
    """One Iluvatar chip, by its word. The word `Iluvatar` is the dialect of HAMi 2.4."""

    def __init__(self, word: str = "MR-V100", config: _types.Changes | None = None) -> None:
        super().__init__(word, config)
