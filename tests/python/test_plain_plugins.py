"""Device plugins that only count, alone and beside HAMi, and the rest of what kube-scheduler counts."""

import json
import re

import pytest

import gpualloc as ga
from cluster_objects import GPU, MEMORY, apart_from, ask, hami_node, manifest, plain_node, stored_pod, used_quota
from hami_objects import cluster_of

COUNTED = [
    GPU,
    "nvidia.com/gpu.shared",
    "nvidia.com/mig-1g.10gb",
    "amd.com/gpu",
    "aws.amazon.com/neuron",
    "habana.ai/gaudi",
]


def prospect(objects, asking):
    return cluster_of(*objects).explain(asking, scheduler_checks=True).prospect


@pytest.mark.parametrize("resource", COUNTED)
def test_a_counted_resource_needs_no_configuration(tmp_path, resource):
    objects = [
        plain_node(offers={resource: 8}),
        stored_pod("train", {resource: 3}, "n1"),
        stored_pod("big", {resource: 6}),
    ]
    assert ask(tmp_path, "capacity", objects, manifest({resource: 2}))[1].startswith(
        "pod ml/new: 2 more fit, on 1 node"
    )
    status, said = ask(tmp_path, "explain", objects, manifest({resource: 5}))
    assert (status, f"fits on n1, by the count of {resource}" in said) == (0, True)
    status, said = ask(tmp_path, "explain", objects, "ml/big")
    assert (status, "does not fit now" in said, "ml/train" in said, "webhook" in said) == (1, True, True, False)
    assert prospect(objects, manifest({resource: 9})) == "never-fits"
    assert re.search(rf"n1 {resource} \S+ ready 3 5 ml/train \(3\)", ask(tmp_path, "top", objects)[1])
    assert ask(tmp_path, "audit", objects)[0] == 0


def test_audit_finds_more_held_than_the_node_has(tmp_path):
    objects = [plain_node(offers={GPU: 2}), stored_pod("a", {GPU: 2}, "n1"), stored_pod("b", {GPU: 1}, "n1")]
    status, said = ask(tmp_path, "audit", objects)
    assert (status, "overcommitted: node n1: nvidia.com/gpu: 3 held of 2 allocatable" in said) == (1, True)


def test_time_slicing_is_shown_and_several_replicas_get_a_note():
    labels = {f"{GPU}.product": "NVIDIA-L4-SHARED", f"{GPU}.replicas": "4", f"{GPU}.sharing-strategy": "time-slicing"}
    cluster = cluster_of(plain_node(offers={GPU: 4}, labels=labels))
    (resource,) = cluster.usage()[0]["resources"]
    assert (resource["model"], resource["sharing"], resource["free"]) == ("NVIDIA-L4-SHARED", "time-slicing", 4)
    assert "replicas" in [note["code"] for note in cluster.explain(manifest({GPU: 2}), scheduler_checks=True).notes]


def test_beside_hami_a_plain_node_serves_only_the_pods_that_hami_leaves_alone():
    cluster = cluster_of(hami_node("shared"), plain_node("plain", {GPU: 2}))
    left_alone = cluster.explain(stored_pod("a", {GPU: 1}), scheduler_checks=True)
    assert [(node.fits, len(node.grants)) for node in left_alone.nodes.values()] == [(True, 0), (True, 1)]
    assert "other-scheduler" in [note["code"] for note in left_alone.notes]
    claimed = cluster.explain(manifest({GPU: 1}), admit=True, scheduler_checks=True).nodes["plain"]
    assert claimed.prospect == "excluded"
    assert "has no readable hami.io/node-nvidia-register" in claimed.objections[0]["message"]


def test_place_counts_them_only_with_the_checks_and_then_never_twice():
    cluster = cluster_of(plain_node("a", {"rdma/hca": 1}), plain_node("b", {"rdma/hca": 1}))
    pods = [stored_pod(name, {"rdma/hca": 1}) for name in "xyz"]
    with pytest.raises(ga.Refused):
        cluster.place_group(pods, scheduler_checks=True)
    assert [one.node for one in cluster.place_group(pods[:2], scheduler_checks=True)] == ["a", "b"]
    with pytest.raises(ga.Refused, match="0/2 nodes"):
        cluster.place(pods[2], scheduler_checks=True)
    with pytest.raises(ga.Refused):
        cluster.bind(pods[2], "a", scheduler_checks=True)
    assert cluster.bind(pods[0], "a", scheduler_checks=True).to_dict()["placement"]["node"] == "a"
    assert cluster.place(pods[2]).node == "a"


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({"rdma/hca": 1}, "never-fits"),
        ({"ephemeral-storage": "101Gi"}, "never-fits"),
        ({"ephemeral-storage": "1Gi"}, "fits"),
    ],
)
def test_every_resource_of_a_pod_with_a_share_counts(more, expected):
    objects = [hami_node(offers={GPU: 10, "ephemeral-storage": "100Gi"})]
    assert prospect(objects, stored_pod("p", {GPU: 1, MEMORY: 1000, **more})) == expected


def test_anti_affinity_names_the_pod_in_the_way():
    cluster = cluster_of(hami_node(), stored_pod("web", on="n1", labels={"app": "web"}))
    report = cluster.explain(manifest({GPU: 1}, affinity=apart_from("web")), scheduler_checks=True)
    assert (report.prospect, report.nodes["n1"].filters) == ("not-now", ["InterPodAffinity"])


@pytest.mark.parametrize(("allocatable", "expected"), [("16777215Ki", "never-fits"), ("16777216Ki", "fits")])
def test_memory_is_compared_in_bytes(allocatable, expected):
    assert prospect([plain_node(offers={"memory": allocatable})], manifest({"memory": "16Gi"})) == expected


@pytest.mark.parametrize(("priority", "expected"), [(10, "not-now"), (0, "not-now"), (-1, "fits")])
def test_room_is_kept_for_a_nominated_pod_that_is_as_important(priority, expected):
    nominee = stored_pod("first", {"cpu": 30}, status={"nominatedNodeName": "n1"}, priority=priority)
    assert prospect([plain_node(), nominee], manifest({"cpu": 4})) == expected


@pytest.mark.parametrize(
    ("asked", "given", "reason", "expected"),
    [(64, 1, "Infeasible", "fits"), (31, 1, "Deferred", "not-now"), (1, 31, None, "not-now")],
)
def test_a_pod_that_is_being_resized_counts_as_the_scheduler_counts_it(asked, given, reason, expected):
    shown = {"name": "main", "allocatedResources": {"cpu": given}, "resources": {"requests": {"cpu": given}}}
    conditions = [{"type": "PodResizePending", "status": "True", "reason": reason}] if reason else []
    old = stored_pod("old", {"cpu": asked}, "n1", status={"containerStatuses": [shown], "conditions": conditions})
    assert prospect([plain_node(), old], manifest({"cpu": 2})) == expected


def test_kubernetes_own_quota_limits_manifests_and_not_stored_pods(tmp_path):
    objects = [hami_node(cards=2), used_quota({f"requests.{GPU}": "3"}, {f"requests.{GPU}": "1"})]
    room = json.loads(ask(tmp_path, "capacity", objects, manifest({GPU: 1, MEMORY: 1000}), "-o", "json")[1])
    assert (room["count"], room["reason"]) == (2, "ResourceQuotaNotFit")
    spent = [hami_node(), used_quota({f"requests.{MEMORY}": "30k"}, {f"requests.{MEMORY}": "30k"})]
    status, said = ask(tmp_path, "explain", spent, manifest({GPU: 1, MEMORY: 1000}))
    assert (status, "budget" in said) == (1, True)
    assert prospect(spent, stored_pod("charged", {GPU: 1, MEMORY: 1000})) == "fits"


def test_hamis_quota_with_a_scope_limits_only_the_pods_of_that_scope():
    def quota_of(name, limit):
        scope = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": [name]}]}
        return used_quota({f"limits.{MEMORY}": limit}, name=name, scopeSelector=scope)

    cluster = cluster_of(hami_node(), quota_of("low", "1000"), quota_of("high", "9000"))
    asking = {name: manifest({GPU: 1, MEMORY: 4000}, priorityClassName=name) for name in ("low", "high", "other")}
    assert [cluster.admit(one).allowed for one in asking.values()] == [False, True, True]
    assert [cluster.capacity(one).count for one in asking.values()] == [0, 2, 4]
