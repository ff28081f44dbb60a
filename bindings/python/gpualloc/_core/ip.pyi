from collections.abc import Iterable, Mapping, Sequence

from .._native import Native
from .._types import BlockReport, IpRange

class ExclusionCalculator(Native):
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
    ) -> dict[str, list[IpRange]]: ...
    def exclusions(self, blocks: Iterable[object]) -> list[IpRange]: ...
    def report(self, cluster: str, blocks: Iterable[object]) -> BlockReport: ...
