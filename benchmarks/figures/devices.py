"""`place` and `explain`, in bare passes."""

from collections.abc import Iterator
from pathlib import Path

from . import Figure, google_benchmark


def measure(build: Path) -> Iterator[Figure]:
    rows = google_benchmark(build, "devices")
    bare = rows["bare_pass"]["ns"]
    for full in (50, 95):
        for number, policy in enumerate(("binpack", "spread")):
            row = rows[f"place/5000/{full}/{number}"]
            if row["fullness"] * 100 < full:
                raise SystemExit(f"the cluster is only {row['fullness']:.1%} full")
            work = f"`place` and release, {policy}, 5,000 nodes {full}% full"
            aimed = policy == "binpack"
            yield Figure(f"{work}: mean", row["ns"], "bare pass", bare, at_most=0.25 if aimed else None)
            yield Figure(f"{work}: p99", row["p99"], "bare pass", bare, at_most=0.5 if aimed else None)
        for lists, which, target in ((1, "a list seen before", 0.1), (16, "a new list", None)):
            work = f"`place` and release among {which}, 5,000 nodes {full}% full"
            among, explain = rows[f"place_among/5000/{full}/0/{lists}"], rows[f"explain/5000/{full}/0"]
            yield Figure(work, among["ns"], "`explain`", explain["ns"], at_most=target)
        large, small = rows[f"place/50000/{full}/0"]["ns"], rows[f"place/5000/{full}/0"]["ns"]
        yield Figure(f"`place` and release, binpack, 50,000 nodes {full}% full", large, "5,000 nodes", small, at_most=3)
        yield Figure(
            f"`explain`, 5,000 nodes {full}% full", rows[f"explain/5000/{full}/0"]["ns"], "bare pass", bare, at_most=30
        )
