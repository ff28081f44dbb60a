"""The ring against a bare atomic add."""

from collections.abc import Iterable
from pathlib import Path

from . import Figure, google_benchmark


def measure(build: Path) -> Iterable[Figure]:
    rows = google_benchmark(build, "indices")
    for work, name in (("`RingIndexAllocator<128>`", "fixed_ring"), ("`RingIndexAllocator<>` of 100", "sized_ring")):
        yield Figure(f"{work}: next index", rows[name]["ns"], "an atomic add", rows["atomic_add"]["ns"], at_most=1.2)
