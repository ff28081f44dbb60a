"""Work on one object, which must not cost more in a larger cluster, or more than its own size."""

from collections.abc import Callable, Iterator
from pathlib import Path

import gpualloc as ga

from . import Figure, interleaved
from .scaling import make, node, pod, quotas, spread

Work = Callable[[], object]


def drop_nodes(count: int) -> Work:
    ports = ga.PortAllocator()

    def fill(nodes: int) -> None:
        for at in range(8 * nodes):
            ports.assign(ga.Owner("ml", f"p{at}"), f"n{at // 8}")

    def work() -> None:
        if sum(len(ports.drop_node(f"n{at}")) for at in range(100)) != 800:
            raise SystemExit("the nodes did not hold eight ports each")
        fill(100)

    fill(count)
    return work


def change_a_quota(count: int) -> Work:
    cluster = ga.Cluster(quotas(count))
    changes = [
        make("ResourceQuota", "q0", {"namespace": "ml"}, spec={"hard": {"limits.nvidia.com/gpumem": str(at)}})
        for at in range(200)
    ]
    return lambda: [cluster.apply({"type": "MODIFIED", "object": one}) for one in changes]


def read_findings(count: int) -> Work:
    """The nodes stay the same, since each is looked at."""
    cluster = ga.Cluster([*map(node, range(100)), *(pod(f"p{at}", at % 100) for at in range(count))])
    return lambda: [cluster.findings for _ in range(200)]


def follow_many_ports(count: int) -> Work:
    ports = [{"containerPort": 42000 + at, "hostPort": 42000 + at} for at in range(count)]
    relay = make("Pod", "relay", {}, spec={"nodeName": "n", "containers": [{"name": "main", "ports": ports}]})
    follower = ga.tensor_fusion.HostPorts()
    return lambda: [follower.sync(listing, kinds=["Pod"]) for listing in ([relay], [relay], [])]


def explain_by_names(count: int) -> Work:
    *objects, new = spread(10 * count)
    cluster = ga.Cluster(one for one in objects if one["kind"] == "Node")
    terms = [
        {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [f"n{at:06}"]}]} for at in range(count)
    ]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    new["spec"]["affinity"] = {"nodeAffinity": required}
    return lambda: cluster.explain(new, scheduler_checks=True)


#: What is done, the smaller count, and what ten times that may cost.
CASES: list[tuple[str, Callable[[int], Work], int, float]] = [
    ("`drop_node` of 100 among {:,} nodes", drop_nodes, 500, 3),
    ("200 changes of one among {:,} quotas", change_a_quota, 1_000, 3),
    ("`findings` 200 times, {:,} pods", read_findings, 2_000, 3),
    ("A pod with {:,} host ports comes, stays and goes", follow_many_ports, 1_000, 15),
    ("`explain`, node affinity to each of {:,} nodes", explain_by_names, 500, 15),
]


def measure(_build: Path) -> Iterator[Figure]:
    for work, prepare, count, at_most in CASES:
        small, large = interleaved(prepare(count), prepare(10 * count))
        yield Figure(work.format(10 * count), large, "a tenth", small, at_most=at_most)
