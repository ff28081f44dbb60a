"""Handshakes, node locks, bindings and the extender's messages."""

import pytest

import gpualloc as ga
from hami_objects import (
    NOW,
    NVIDIA_RECORD,
    card,
    cluster_of,
    container,
    event,
    gpu,
    gpu_node,
    iluvatar_node,
    judged,
    mr,
    node,
    pod,
    running,
    used,
)
from support import data

LOCK = "hami.io/mutex.lock"
ASKED = "Requesting_2026-01-01 00:00:00"


def locked_node(value):
    return gpu_node(annotations={LOCK: value} if value else {}, resourceVersion="7")


def bind_arguments(name="new", on="n1"):
    return {"PodName": name, "PodNamespace": "ml", "PodUID": f"uid-{name}", "Node": on}


@pytest.mark.parametrize("value", [None, "Reported_2026-01-01"])
def test_a_handshake_is_requested_until_the_node_shows_it(value):
    cluster = ga.Cluster()
    [write] = cluster.sync(
        [gpu_node(annotations={"hami.io/node-handshake": value} if value else {}), node("cpu")], now=NOW
    )
    assert (write["kind"], write["name"]) == ("Node", "n1")
    assert write["body"] == {"metadata": {"annotations": {"hami.io/node-handshake": ASKED}}}
    assert cluster.expire(NOW) == [write]
    assert cluster.apply(event("MODIFIED", gpu_node(annotations={"hami.io/node-handshake": ASKED})), now=NOW) == []
    assert cluster.expire(NOW) == []


@pytest.mark.parametrize(
    ("value", "allocatable", "usable"),
    [(ASKED, "0", False), (ASKED, None, False), (ASKED, "10", True), ("Requesting_soon", "0", True)],
)
def test_devices_are_withdrawn_once_a_request_has_gone_unanswered_for_a_minute(value, allocatable, usable):
    amounts = {"iluvatar.ai/MR-V100-vgpu": allocatable} if allocatable else {}
    silent = iluvatar_node("A", annotations={"hami.io/node-handshake-MR-V100": value}, allocatable=amounts)
    cluster = cluster_of(silent)
    cluster.expire(NOW + 59)
    assert judged(cluster, pod(mr())).fits
    for _ in range(2):
        cluster.expire(NOW + 60)
        assert judged(cluster, pod(mr())).fits == usable
        cluster.sync([silent], now=NOW + 60)


def test_nvidia_devices_stay_withdrawn_while_none_is_allocatable_and_keep_their_grants():
    cluster = cluster_of(gpu_node(allocatable={"nvidia.com/gpu": "0"}), running("G0,NVIDIA,1000,0:;"))
    assert judged(cluster, pod(gpu(1000))).reasons == {"NodeUnregistered": 1}
    assert (used(cluster), cluster.findings) == ({"G0": 1000}, [])


@pytest.mark.parametrize(
    ("value", "outcome"),
    [
        (None, "take"),
        ("2026-01-01T00:00:00Z,ml", "take"),
        ("garbage", "take"),
        ("2025-12-31T23:54:59Z,ml,old", "take"),
        ("2026-01-01T00:00:00Z,ml,vanished", "take"),
        ("2026-01-01T00:00:00Z,ml,new", "held"),
        ("2025-12-31T23:55:00Z,ml,old", "contended"),
        ("2026-01-01T08:00:00+08:00,ml,old", "contended"),
        ("2026-01-01T00:00:00Z", "contended"),
    ],
)
def test_the_node_lock(value, outcome):
    cluster = cluster_of(locked_node(value), running(""))
    asking = pod(container(), init=[gpu(1000)])
    if outcome == "contended":
        with pytest.raises(ga.Refused, match="has been locked") as refused:
            cluster.bind(asking, "n1", now=NOW)
        assert (refused.value.reason, used(cluster)) == ("taken", {"G0": 0})
        return
    lock = cluster.bind(asking, "n1", now=NOW).lock
    taken = {"metadata": {"resourceVersion": "7", "annotations": {LOCK: "2026-01-01T00:00:00Z,ml,new"}}}
    assert (lock and lock["body"]) == (taken if outcome == "take" else None)
    assert value != "garbage" or '"garbage"' in lock["reason"]


@pytest.mark.parametrize(
    ("value", "released"),
    [("2026-01-01T00:00:00Z,ml,new", True), ("2026-01-01T00:00:00Z,ml,old", False), ("2026-01-01T00:00:00Z", False)],
)
def test_only_a_pods_own_lock_is_released(value, released):
    write = cluster_of().unlock(pod(gpu()), locked_node(value))
    assert (write and write["body"]["metadata"]) == (
        {"resourceVersion": "7", "annotations": {LOCK: None}} if released else None
    )


def test_cambricons_lock_has_no_owner_and_lasts_two_minutes():
    key, mlu = "cambricon.com/dsmlu.lock", ga.vendors.Vendor("MLU")
    held = node(annotations={key: "2026-01-01T00:00:00Z"})
    with pytest.raises(ga.Refused):
        mlu.lock(held, pod(), now=NOW + 120)
    assert mlu.lock(held, pod(), now=NOW + 121)["body"]["metadata"]["annotations"] == {key: "2026-01-01T00:02:01Z"}
    assert mlu.unlock(held, pod())["body"]["metadata"]["annotations"] == {key: None}
    with pytest.raises(ga.Error, match='"soon" is not an RFC 3339 time'):
        mlu.lock(node(annotations={key: "soon"}), pod())


def test_a_binding_is_conditional_on_a_version_of_any_form():
    version = "9" * 30
    binding = cluster_of(gpu_node()).bind(pod(gpu(1000), resourceVersion=version), "n1", now=NOW)
    assert binding.bind["body"]["metadata"]["resourceVersion"] == version


def test_a_binding_carries_the_record_and_is_conditional():
    cluster = cluster_of(gpu_node(card("G0"), card("G1")))
    asking = pod(gpu(1000), resourceVersion="41")
    reserved = cluster.place(asking, now=NOW)
    cluster.place(pod(gpu(5000), name="other", annotations={"nvidia.com/use-gpuuuid": "G1"}), now=NOW)
    binding = cluster.bind(asking, "n1", now=NOW)
    body = binding.bind["body"]
    assert body["target"]["name"] == "n1"
    assert (body["metadata"]["uid"], body["metadata"]["resourceVersion"]) == ("uid-new", "41")
    assert body["metadata"]["annotations"] == reserved.annotations | {
        "hami.io/bind-phase": "allocating",
        "hami.io/bind-time": str(NOW),
    }
    assert binding.label["body"] == {"metadata": {"uid": "uid-new", "labels": {"hami.io/vgpu-node": "n1"}}}


def test_the_captured_calls_of_the_scheduler_are_answered():
    extender = ga.Extender(ga.Cluster(data("cluster.json")))
    answer = extender.filter(data("extender-filter.json"))
    assert answer["NodeNames"] == data("extender-filter-response.json")["NodeNames"]
    assert answer["FailedNodes"] == {"cpu-1": "NodeUnregistered", "iluvatar-1": "NodeInsufficientDevice"}
    scores = {one["Host"]: one["Score"] for one in extender.prioritize(data("extender-prioritize.json"))}
    assert scores == {"gpu-a100-1": 10, "gpu-l40s-1": 1}
    bound = extender.bind(data("extender-bind.json"))
    assert (bound.response, bound.writes.placement.node) == ({"Error": ""}, "gpu-l40s-1")


def test_nodes_that_come_whole_are_learnt_and_answered_in_kind():
    answer = ga.Extender(ga.Cluster([])).filter(data("extender-filter-nodes.json"))
    assert "NodeNames" not in answer
    assert sorted(one["metadata"]["name"] for one in answer["Nodes"]["items"]) == ["gpu-a100-1", "gpu-l40s-1"]


def test_filter_reserves_once_and_bind_follows_the_schedulers_choice():
    cluster = cluster_of(gpu_node(), gpu_node(card("H0"), name="n2"))
    extender = ga.Extender(cluster)
    for _ in range(2):
        assert extender.filter({"Pod": pod(gpu(9000)), "NodeNames": ["n1", "n2", "n3"]})["NodeNames"] == ["n1", "n2"]
        assert used(cluster) == {"G0": 9000, "H0": 0}
    writes = extender.bind(bind_arguments(on="n2")).writes
    assert writes.bind["body"]["metadata"]["annotations"][NVIDIA_RECORD] == "H0,NVIDIA,9000,0:;"
    assert used(cluster) == {"G0": 0, "H0": 9000}
    patched = gpu_node(name="n2", annotations=writes.lock["body"]["metadata"]["annotations"])
    assert extender.abandon(bind_arguments(on="n2"), patched)["body"]["metadata"]["annotations"] == {LOCK: None}
    assert used(cluster) == {"G0": 0, "H0": 0}


@pytest.mark.parametrize(("labels", "retry"), [({}, False), ({"scheduling.x-k8s.io/pod-group": "g"}, True)])
def test_only_a_group_member_waits_for_a_locked_node(labels, retry):
    extender = ga.Extender(cluster_of(locked_node("2026-01-01T00:00:00Z,ml,old"), running("")))
    extender.filter({"Pod": pod(gpu(1000), labels=labels), "NodeNames": ["n1"]}, now=NOW)
    answer = extender.bind(bind_arguments(), now=NOW)
    assert (answer.writes, answer.retry) == (None, retry)
    assert "locked by pod ml/old" in answer.response["Error"]


def test_a_problem_is_the_answers_error():
    extender = ga.Extender(cluster_of(gpu_node()))
    assert "16Gi" in extender.filter({"Pod": pod(gpu("16Gi")), "NodeNames": ["n1"]})["Error"]
    assert "Pod: is missing" in extender.filter({})["Error"]
    assert "was not filtered" in extender.bind(bind_arguments()).response["Error"]
    assert "not ready" in ga.Extender(ga.Cluster()).filter({"Pod": pod(gpu()), "NodeNames": []})["Error"]
    assert extender.filter({"Pod": pod(container()), "NodeNames": ["n1", "n9"]})["NodeNames"] == ["n1", "n9"]
