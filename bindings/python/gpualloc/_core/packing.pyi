from collections.abc import Iterable, Mapping
from typing import Any

from .._native import Native, Opaque
from .._types import Strategy
from .cluster import Cluster

STRATEGY_NAMES: tuple[str, ...]

class Packing(Opaque):
    """The result of filling a cluster once. Shares are in percent."""

    @property
    def allocated(self) -> list[float]:
        """The share of the GPUs that was allocated, as each further percent of their capacity had been asked for."""
    @property
    def a100(self) -> float:
        """The share of the GPUs allocated once pods asking for 100% of them had arrived."""
    @property
    def a130(self) -> float:
        """The share of the GPUs allocated once pods asking for 130% of them had arrived."""
    @property
    def rejected_100(self) -> float:
        """The share of the pods that had found no room by 100%."""
    @property
    def rejected_130(self) -> float:
        """The share of the pods that had found no room by 130%."""
    @property
    def large_rejected_100(self) -> float:
        """The share of the pods wanting several GPUs that had found no room by 100%."""
    @property
    def large_rejected_130(self) -> float:
        """The share of the pods wanting several GPUs that had found no room by 130%."""
    @property
    def pods(self) -> int:
        """How many pods arrived."""
    def to_dict(self) -> dict[str, Any]:
        """The answer as plain data, ready for JSON."""

class SteadyState(Opaque):
    """The result of running a cluster while pods come and go. Shares are in percent."""

    @property
    def allocated(self) -> float:
        """The share of the GPUs that was allocated, on average over time."""
    @property
    def offered(self) -> float:
        """What that would have been if every pod had been placed as it came."""
    @property
    def lost(self) -> float:
        """The share of the pods that found no room."""
    @property
    def lost_by_size(self) -> dict[str, float]:
        """That share for each size of pod: "0" GPUs, a "share" of one, "1", "2" and so on."""
    @property
    def moves(self) -> float:
        """How many pods were moved for each 100 that arrived."""
    @property
    def wait(self) -> float:
        """The mean wait of the pods that were placed, in seconds."""
    @property
    def pods(self) -> int:
        """How many pods arrived."""
    @property
    def nodes(self) -> int:
        """How many of the nodes were taken."""
    @property
    def left_out(self) -> int:
        """How many of the trace's pods fit none of those nodes even when it is empty."""
    @property
    def undated(self) -> int:
        """How many of the trace's other pods have no lifetime, so that one was drawn."""
    def to_dict(self) -> dict[str, Any]:
        """The answer as plain data, ready for JSON."""

class Simulation(Native):
    """Packing experiments on a trace's nodes and pods; with neither, on a synthetic workload."""

    def __init__(
        self, nodes: Iterable[Mapping[str, object]] | None = None, pods: Iterable[Mapping[str, object]] | None = None
    ) -> None: ...
    @staticmethod
    def of(cluster: Cluster) -> Simulation:
        """Experiments on a cluster's own accelerators, and the pods that hold some now."""
    @property
    def nodes(self) -> int:
        """How many nodes the workload has."""
    @property
    def pods(self) -> int:
        """How many pods the workload has."""
    def run(self, strategy: Strategy, seed: int = 0) -> Packing:
        """Fills the cluster by a strategy, with the pods in an order drawn from `seed`."""
    def churn(
        self,
        strategy: Strategy,
        load: float = 1.0,
        seed: int = 0,
        *,
        queue: bool = False,
        moves: float = 0.0,
        most_nodes: int = 400,
    ) -> SteadyState:
        """Runs the cluster while pods come and go, at a `load` that is the share of the GPUs which they would hold.

        With `queue`, a pod that does not fit waits. `moves` is how many pods may be moved for each arrival.
        """
