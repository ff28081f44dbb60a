"""Properties that hold for every vendor and strategy, on nodes and pods that are drawn from the vectors and mixed."""

import functools
import itertools
import random

import pytest

import gpualloc as ga
from hami_objects import NOW, event, stored
from support import PLACEMENT_FILES, vectors

CONFIG = {"iluvatar": {}, "vnpus": {"hamiVnpuCore": True}}


@functools.cache
def material(name):
    cases = vectors(f"placement/{name}")
    nodes = [one for case in cases for one in case["objects"] if one["kind"] == "Node"]
    return nodes, [case["pod"] for case in cases if case["expect"]["nodes"]]


def renamed(one, name):
    return one | {"metadata": one["metadata"] | {"name": name, "uid": name}}


def merged(a, b):
    """A node with the devices of both."""
    parts = {"metadata": ("annotations", "labels"), "status": ("capacity", "allocatable")}
    return a | {
        part: a.get(part, {}) | {key: b.get(part, {}).get(key, {}) | a.get(part, {}).get(key, {}) for key in keys}
        for part, keys in parts.items()
    }


def check_capacity(cluster):
    for device in (device for node in cluster.usage() for device in node["devices"]):
        used, total = device["used"], device["total"]
        assert used["memory"] <= total["memory"]
        assert used["slots"] <= total["slots"] or device["vendor"] == "XPU"
        # Soft Ascend counts 100 cores; MIG's rounded cores reach 105, and its placements are checked below.
        most = {"NVIDIA": max(total["cores"], 105), "XPU": 100}.get(device["vendor"], total["cores"])
        assert used["cores"] <= (100 if device["vendor"].startswith("Ascend") else most)
    assert [one for one in cluster.findings if one["code"] == "overcommitted" or one["object"].startswith("pod")] == []


def books(cluster):
    return [
        (node["name"], device["id"], device["used"], device["status"])
        for node in cluster.usage()
        for device in node["devices"]
    ]


@pytest.mark.parametrize(("name", "strategy"), list(itertools.product(PLACEMENT_FILES, ga.STRATEGY_NAMES)))
def test_a_busy_cluster_keeps_its_promises(name, strategy):
    chance = random.Random(f"{name} {strategy}")
    (own_nodes, own_pods), (other_nodes, other_pods) = material(name), material(chance.choice(PLACEMENT_FILES))
    drawn = chance.sample(own_nodes, 18) + [
        merged(chance.choice(own_nodes), chance.choice(other_nodes)) for _ in range(4)
    ]
    nodes = [renamed(one, f"n{at}") for at, one in enumerate(drawn)]
    cluster = ga.Cluster(nodes, CONFIG, strategy=strategy, now=NOW)
    running = []
    placed = 0
    for step in range(160):
        admission = cluster.admit(renamed(chance.choice(own_pods if step % 8 else other_pods), f"p{step}"))
        if not admission.allowed:
            continue
        pod = admission.pod
        assert cluster.admit(pod).patch == []
        among = (
            [one["metadata"]["name"] for one in chance.sample(nodes, chance.choice([3, 20]))] if step % 5 == 0 else None
        )
        report = cluster.explain(pod, among)
        if not report.best:
            with pytest.raises(ga.Refused):
                cluster.place(pod, among)
            continue
        placement = cluster.place(pod, among)
        assert (placement.node, placement.grants) == (report.best[0], report.nodes[placement.node].grants)
        placed += bool(placement.grants)
        running.append(stored(pod, placement))
        if step % 2:  # Half stay reservations.
            cluster.apply(event("ADDED", running[-1]), now=NOW)
        if step % 3 == 0:
            cluster.apply(event("DELETED", running.pop(chance.randrange(len(running)))), now=NOW)
        if step % 20 == 0:
            check_capacity(cluster)
    assert placed >= 10
    check_capacity(cluster)
    restarted = ga.Cluster([*running, *nodes], CONFIG, now=NOW)
    assert books(restarted) == books(cluster)
    check_capacity(restarted)
