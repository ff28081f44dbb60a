from collections.abc import Iterable, Mapping, Sequence

from .._native import Native
from .._types import BlockReport, IpRange

class ExclusionCalculator(Native):
    """Shares one address space among clusters, in blocks that each serve one node.

    Give `block_size` for an IPPool, or `prefix_size` for a CIDRPool. `quota` is how many blocks a cluster gets.
    """

    def __init__(
        self,
        space: object,
        *,
        block_size: int | None = None,
        gateway: object = None,
        prefix_size: int | None = None,
        gateway_index: int | None = None,
        static_prefixes: Mapping[str, object] | None = None,
        quota: int | None = None,
        excluded: Iterable[object] = (),
    ) -> None: ...
    def allocate(
        self,
        existing: Mapping[str, Iterable[object] | None] | Iterable[str],
        *,
        draining: Sequence[str] = (),
        relocate: bool = False,
    ) -> dict[str, list[IpRange]]:
        """Each cluster's ranges: those that it has, topped up to the quota. Raises `Refused` if there is no room."""
    def exclusions(self, blocks: Iterable[object]) -> list[IpRange]:
        """What the pool of a cluster with these blocks must exclude."""
    def report(self, cluster: str, blocks: Iterable[object]) -> BlockReport:
        """How many of a cluster's blocks count, how many nodes they serve, and what is wrong with them."""
