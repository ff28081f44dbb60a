"""What kube-scheduler's checks add to `explain`."""

from collections.abc import Iterator
from pathlib import Path

from . import Figure, google_benchmark


def measure(build: Path) -> Iterator[Figure]:
    cost = {name.removeprefix("explain/"): row["ns"] for name, row in google_benchmark(build, "checks").items()}
    work = "`explain` with all checks, 5,000 nodes and 80,000 pods"
    yield Figure(work, cost["checks"], "without them", cost["devices"], at_most=4)
    allowed = cost["checks"] + cost["pass_over_pods"]
    for rule, words in (("anti_affinity", "anti-affinity"), ("topology_spread", "topology spread")):
        yield Figure(f"The same with {words}", cost[rule], "with neither, and a pass over the pods", allowed, at_most=1)
