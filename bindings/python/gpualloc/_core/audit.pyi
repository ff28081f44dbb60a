from collections.abc import Mapping, Sequence
from os import PathLike
from typing import IO

from .._types import Audit, Config, Object, Objects, Time
from .cluster import Cluster

def audit(
    objects: Objects | str | PathLike[str] | IO[bytes],
    config: Config | None = None,
    *,
    node_range: str | None = "40000-42000",
    cluster_range: str | None = "42000-62000",
    domain: str = "tensor-fusion.ai",
    pools: Mapping[str, Sequence[Object]] | None = None,
    now: Time | None = None,
) -> Audit:
    """Finds what is held twice, over-committed, left behind or unreadable in a listing or a JSON file."""

def make_cluster(objects: Objects | None = None, config: Config | None = None, *, now: Time | None = None) -> Cluster:
    """A `Cluster` that also judges TensorFusion's workers and clients."""
