"""`explain` of pods with claims against the real kube-scheduler, on a seeded cluster."""

import random
from collections import Counter

import pytest

import gpualloc as ga
from control_plane import DRA_GATES, control_plane, require_programs
from dra_objects import API, DRIVER, claim, counters, device, device_class, holding, node, partition, request
from dra_objects import resource_slice as published
from test_real_scheduler import made, scheduler, wait_until_all_are_tried, witness

pytestmark = pytest.mark.apiserver

OF = f"device.attributes['{DRIVER}']"
SELECTORS = [
    f"{OF}.numa == 0",
    f"{OF}.kind == 'half'",
    f"{OF}.kind != 'whole'",
    f"device.capacity['{DRIVER}'].memory.isGreaterThan(quantity('20Gi'))",
]


def machine(chance, name):
    """Whole devices and one card's partitions, some tainted, and a claim that holds some."""
    whole = [
        device(f"gpu-{at}", chance.choice(["16Gi", "80Gi"]), {"kind": "whole", "numa": chance.randrange(2)})
        for at in range(chance.randrange(1, 6))
    ]
    for one in whole:
        if chance.random() < 0.2:
            one["taints"] = [{"key": "example.com/hot", "effect": "NoSchedule"}]
    spans = {"half": ["ab", "cd"], "quarter": "abcd"}
    parts = [
        partition(f"{kind}-{span}", "10Gi", {"kind": kind, "numa": 0}, **dict.fromkeys(span, 1))
        for kind in spans
        for span in spans[kind]
    ]
    sets = [{"name": "card", "counters": counters(a=1, b=1, c=1, d=1)}]
    held = [one["name"] for one in [*whole, *parts[2:]] if chance.random() < 0.35]
    holder = [holding(f"on-{name}", name, *held)] if held else []
    return [node(name), published(name, whole + parts, sharedCounters=sets), *holder]


def wanted(chance, name):
    """Kubernetes 1.34 misses choices among partitions under a constraint, so such a claim selects none."""
    constraints = [{"matchAttribute": f"{DRIVER}/numa"}] * (chance.random() < 0.4)

    def one_request(name):
        tolerations = [{"key": "example.com/hot", "operator": "Exists"}] * (chance.random() < 0.3)
        expressions = [f"{OF}.kind == 'whole'"] if constraints else chance.sample(SELECTORS, chance.choice([0, 1, 1]))
        return request(*expressions, name=name, count=chance.choice([1, 1, 2, 3]), tolerations=tolerations)

    requests = [one_request(f"r{at}") for at in range(chance.choice([1, 2]))]
    if chance.random() < 0.3:
        requests[0] = {"name": "r0", "firstAvailable": [one_request(one)["exactly"] | {"name": one} for one in "ab"]}
    return claim(name, *requests, constraints=constraints)


def user(name):
    claims = [{"name": "dev", "resourceClaimName": name}]
    return made(
        "Pod", name, "ml", spec={"containers": [{"name": "main", "image": "example"}], "resourceClaims": claims}
    )


def test_explain_passes_the_nodes_that_kube_scheduler_does(tmp_path):
    require_programs("kube-scheduler")
    chance = random.Random(1)
    objects = [made("Namespace", "ml"), device_class()]
    objects += [one for at in range(12) for one in machine(chance, f"n{at}")]
    objects += [wanted(chance, f"new-{at}") for at in range(80)]
    claims = [one["metadata"] for one in objects if one["kind"] == "ResourceClaim"]
    for metadata in claims:
        del metadata["resourceVersion"]
    with control_plane(tmp_path) as server, witness() as (url, passed):
        for one in objects + [user(metadata["name"]) for metadata in claims]:
            server.create(one)
        with scheduler(server, tmp_path, url, f"--feature-gates={DRA_GATES}") as process:
            wait_until_all_are_tried(server, process)
        pods = server.list("v1", "Pod")
        listing = [one for kind in ("DeviceClass", "ResourceSlice", "ResourceClaim") for one in server.list(API, kind)]
        listing += server.list("v1", "Node")

    cluster, allocator, causes = ga.Cluster(listing + pods), ga.dra.Allocator(listing), Counter()
    stored = {one["metadata"]["name"]: one for one in listing if one["kind"] == "ResourceClaim"}
    for pod in pods:
        name = pod["metadata"]["name"]
        report = cluster.explain(pod, scheduler_checks=True)
        assert {on for on, one in report.nodes.items() if one.fits} == passed.get(name, set()), stored[name]
        causes.update(allocator.explain([stored[name]], on).cause or "fits" for on in report.nodes)

    deciding = ["fits", "too-few", "taint", "in-use", "counter", "constraint", "together", "allocated-elsewhere"]
    assert [cause for cause in deciding if causes[cause] < 5] == []
