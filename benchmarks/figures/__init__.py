"""What `make bench` measures. Each module has `measure(build: Path) -> Iterable[Figure]`."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

REPETITIONS = 7


@dataclass(frozen=True)
class Figure:
    """One measurement beside its peer's, from the same run. A target is a bound on `ratio`."""

    work: str
    ours: float
    peer_name: str
    peer: float
    unit: str = "ns"
    #: Ours may cost at most this many times the peer.
    at_most: float | None = None
    #: Ours must be at least this many times faster than the peer.
    faster: float | None = None

    @property
    def ratio(self) -> float:
        return self.ours / self.peer

    @property
    def limit(self) -> float | None:
        return 1 / self.faster if self.faster else self.at_most


def google_benchmark(build: Path, name: str) -> dict[str, dict[str, float]]:
    """Runs `bench_<name>` and returns each benchmark's median `ns` and counters. A wrong answer stops the run."""
    command = [
        str(build / "benchmarks" / f"bench_{name}"),
        "--benchmark_format=json",
        f"--benchmark_repetitions={REPETITIONS}",
        "--benchmark_enable_random_interleaving=true",
    ]
    rows = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["benchmarks"]
    for row in rows:
        if row.get("error_occurred"):
            raise SystemExit(f"{row['name']}: {row['error_message']}")
    scale = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}
    return {
        row["run_name"].split("/iterations:")[0].split("/min_time:")[0]: {
            **{key: value for key, value in row.items() if isinstance(value, float)},
            "ns": row["cpu_time"] * scale[row["time_unit"]],
        }
        for row in rows
        if row.get("aggregate_name") == "median"
    }


def interleaved(*works: Callable[[], object], repetitions: int = REPETITIONS) -> list[float]:
    """The median processor time of each, in ns, taken in turns so that a busy machine slows all alike."""
    times: list[list[int]] = [[] for _ in works]
    for _ in range(repetitions):
        for work, taken in zip(works, times, strict=True):
            start = time.process_time_ns()
            work()
            taken.append(time.process_time_ns() - start)
    return [statistics.median(taken) for taken in times]
