"""`Cluster.capacity`, and what `usage` says of stranded capacity and of namespaces."""

import contextlib
import itertools
import random

import pytest

import gpualloc as ga
from hami_objects import (
    admitted,
    card,
    cluster_of,
    container,
    gpu,
    gpu_node,
    host,
    listening,
    node,
    pod,
    quota,
    running,
    with_spec,
)
from support import PLACEMENT_FILES, vectors


def placed_one_by_one(cluster, asking, most=300):
    count = itertools.count()
    with contextlib.suppress(ga.Refused):
        while (at := next(count)) < most:
            cluster.place(asking | {"metadata": asking["metadata"] | {"name": f"copy-{at}", "uid": f"copy-{at}"}})
    return at


@pytest.mark.parametrize("strategy", [None, "best-fit"])
def test_it_counts_what_placing_one_by_one_would(strategy):
    rng, counts = random.Random(3), set()
    for _ in range(60):
        sizes = [[rng.choice([8000, 16000]) for _ in range(rng.randrange(1, 5))] for _ in range(3)]
        nodes = [
            gpu_node(*(card(f"G{k}", m) for k, m in enumerate(own)), name=f"n{at}") for at, own in enumerate(sizes)
        ]
        limits = [quota({"nvidia.com/gpumem": rng.randrange(5000, 90000)})] * (rng.random() < 0.3)
        resident = running(f"G0,NVIDIA,{rng.randrange(4000)},{rng.randrange(90)}:;")
        cluster = cluster_of(*nodes, *limits, resident, strategy=strategy)
        parts = [gpu(rng.randrange(500, 7000), rng.randrange(40), rng.choice([1, 1, 2]), name=name) for name in "abc"]
        asking = pod(*parts[: rng.choice([1, 2])], init=parts[2:] * (rng.random() < 0.3))
        before, room = cluster.usage(), cluster.capacity(asking)
        assert cluster.usage() == before
        assert room.count == sum(one["count"] for one in room.nodes.values()) == placed_one_by_one(cluster, asking)
        counts.add(room.count)
    assert len(counts) > 15


@pytest.mark.parametrize("name", PLACEMENT_FILES)
def test_it_agrees_with_place_and_explain_for_every_vendor(name):
    for case in vectors(f"placement/{name}")[::4]:
        if case["expect"]["admission"]["denied"] or case["expect"].get("error"):
            continue
        cluster = cluster_of(*case["objects"], config=case.get("config"))
        asking = admitted(cluster, case["pod"])
        report, room = cluster.explain(asking), cluster.capacity(asking)
        assert bool(report.nearest_miss and report.nearest_miss["obstacles"]) == (report.prospect == "not-now"), case[
            "id"
        ]
        if not report.unread:
            assert min(room.count, 300) == placed_one_by_one(cluster, asking), case["id"]


@pytest.mark.parametrize(
    ("asking", "more", "count", "limit", "words"),
    [
        (
            pod(gpu(7000)),
            [],
            4,
            "CardInsufficientMemory",
            "4 more fit, on 2 nodes; the first to run out is device memory",
        ),
        (pod(gpu(1, 40)), [], 4, "CardInsufficientCore", "device cores"),
        (pod(gpu(1)), [], 20, "CardTimeSlicingExhausted", "device slots"),
        (pod(gpu(5000)), [quota({"nvidia.com/gpumem": 21000})], 4, "ResourceQuotaNotFit", "the namespace's quota"),
        (pod(gpu(5000)), [quota({"nvidia.com/gpumem": 10})], 0, "ResourceQuotaNotFit", "no more fit now"),
        (pod(gpu(1), container({"cpu": 3})), [], 4, "NodeInsufficientCPU", "CPU"),
        (pod(gpu(1), container({"memory": "5Gi"})), [], 6, "NodeInsufficientMemory", "host memory"),
        (pod(gpu(1), listening(80)), [], 2, "NodeHostPortInUse", "its host port"),
        (pod(container()), [], 330, "NodeTooManyPods", "room for pods"),
        (pod(gpu(20000)), [], 0, "CardInsufficientMemory", "never fits this hardware"),
        (with_spec(pod(gpu(1)), nodeSelector={"a": "b"}), [], 0, "NodeNotSelected", "is kept off every node"),
        (pod(container({"example.com/gpu": 1})), [], 0, "RequestNotRead", "no enabled vendor"),
        (pod(gpu(securityContext={"privileged": True})), [], 0, None, "admission would deny it"),
    ],
)
def test_it_names_what_runs_out_first(asking, more, count, limit, words):
    nodes = [gpu_node(name=name, allocatable=host()) for name in ("n1", "n2")]
    room = cluster_of(*nodes, node("bare", allocatable=host()), *more).capacity(
        asking, admit=True, scheduler_checks=True
    )
    assert (room.count, room.reason, words in room.message) == (count, limit, True), room.message


def test_it_leaves_nodes_out_and_counts_more_like_a_running_pod():
    resident = with_spec(running("G0,NVIDIA,8000,0:;"), containers=[gpu(8000)])
    cluster = cluster_of(*(gpu_node(name=f"n{at}") for at in (1, 2, 3)), resident)
    room = cluster.capacity(resident, without=["n3"], scheduler_checks=True)
    assert {name: one["count"] for name, one in room.nodes.items()} == {"n1": 1, "n2": 2}
    assert cluster.capacity(resident, ["n1", "n3"], without=["n3"]).count == 1


def test_a_device_with_endless_slots_is_counted_to_a_limit():
    room = cluster_of(gpu_node(card("G0", 2**31 - 1, count=2**31 - 1))).capacity(pod(gpu(1)))
    assert (room.count, room.reason) == (1000, "NodeTooManyPods")


def stranded(*objects):
    return cluster_of(*objects).usage()[0]["devices"][0]["stranded"]


@pytest.mark.parametrize(
    ("objects", "memory", "cores", "reason"),
    [
        ([gpu_node(), running("G0,NVIDIA,1000,100:;")], 15000, 0, "no-cores"),
        ([gpu_node(), running("G0,NVIDIA,16000,10:;")], 0, 90, "no-memory"),
        ([gpu_node(card("G0", count=1)), running("G0,NVIDIA,1000,10:;")], 15000, 90, "no-slots"),
        ([gpu_node(card("G0", health=False))], 16000, 100, "unhealthy"),
        ([with_spec(gpu_node(), unschedulable=True)], 16000, 100, "node-cordoned"),
        ([gpu_node(allocatable=host()), with_spec(running(""), overhead={"cpu": "8"})], 16000, 100, "no-cpu"),
        ([gpu_node(allocatable=host(pods="1")), running("")], 16000, 100, "no-pods"),
    ],
)
def test_what_is_free_and_cannot_be_had_is_stranded(objects, memory, cores, reason):
    assert stranded(*objects) == {"memory": memory, "cores": cores, "reason": reason}
    assert cluster_of(*objects).capacity(pod(gpu(1), container({"cpu": "1m"})), scheduler_checks=True).count == 0


def test_nothing_is_stranded_on_a_device_that_is_full_or_has_room():
    assert stranded(gpu_node(), running("G0,NVIDIA,16000,100:;")) is None
    assert stranded(gpu_node(), running("G0,NVIDIA,15999,99:;")) is None


def test_use_by_namespace_counts_reservations_and_shows_the_quota():
    cluster = cluster_of(
        gpu_node(card("G0"), card("G1")),
        quota({"nvidia.com/gpumem": 9000}),
        running("G0,NVIDIA,1000,10:G1,NVIDIA,1000,10:;"),
        running("G0,NVIDIA,500,0:;", namespace="other"),
    )
    cluster.place(admitted(cluster, pod(gpu(3000, 5))))
    rows = [(one["namespace"], one["pods"], one["used"], one["quota"]) for one in cluster.usage_by_namespace()]
    assert rows == [
        ("ml", 2, {"slots": 3, "memory": 5000, "cores": 25}, {"memory": 9000, "cores": None}),
        ("other", 1, {"slots": 1, "memory": 500, "cores": 0}, {"memory": None, "cores": None}),
    ]
