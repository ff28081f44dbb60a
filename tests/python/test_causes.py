"""The true cause of the usual failures, and `pending`."""

import json

import pytest

import gpualloc as ga
from cluster_objects import GPU, MEMORY, ask, hami_node, manifest, plain_node, stored_pod
from hami_objects import cluster_of

SHARE = {GPU: 1, MEMORY: 1000}


def test_a_node_without_a_register_is_not_blamed_on_the_hardware(tmp_path):
    waiting = stored_pod("p", SHARE, schedulerName="hami-scheduler")
    status, said = ask(tmp_path, "explain", [plain_node(offers={GPU: 1}), waiting], "ml/p")
    assert (status, "never fits" in said, "no readable hami.io/node-nvidia-register" in said) == (1, False, True)


def test_audit_names_a_node_that_offers_a_vendors_resource_without_its_register(tmp_path):
    status, said = ask(tmp_path, "audit", [hami_node(), plain_node("atlas", {"huawei.com/Ascend310P": 4})])
    assert (status, "unregistered: node atlas" in said) == (0, True)


def test_a_plugin_that_is_down_is_named(tmp_path):
    status, said = ask(tmp_path, "explain", [hami_node(offers={GPU: 0})], manifest(SHARE))
    assert (status, "withdrawn" in said, "no device is registered" in said) == (1, True, False)


def test_what_is_free_on_a_node_that_is_down_is_stranded(tmp_path):
    nodes = [hami_node(), plain_node("n2", {"amd.com/gpu": 4})]
    for one in nodes:
        one["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    said = ask(tmp_path, "top", nodes)[1]
    for words in ("the node is down 1 16000 100", "0 idle", "16000 stranded", "0 of 4 in use, and 4 stranded"):
        assert words in said


def test_a_pod_that_the_kubelet_rejected_shows_why():
    status = {"phase": "Failed", "reason": "UnexpectedAdmissionError", "message": "Allocate failed"}
    failed = stored_pod("p", {GPU: 1}, "n1", status=status)
    state = {note["code"]: note["message"] for note in cluster_of(hami_node(), failed).explain(failed).state}
    assert list(state) == ["finished", "rejected", "missed-webhook"]
    assert "UnexpectedAdmissionError: Allocate failed" in state["rejected"]


def test_a_resource_that_the_scheduler_should_ignore_points_to_managed_resources(tmp_path):
    refusal = {
        "type": "PodScheduled",
        "status": "False",
        "message": f"0/1 nodes are available: 1 Insufficient {MEMORY}.",
    }
    waiting = stored_pod("p", SHARE, status={"conditions": [refusal]}, schedulerName="hami-scheduler")
    status, said = ask(tmp_path, "explain", [hami_node(), waiting], "ml/p")
    assert (status, "managedResources" in said) == (3, True)


def test_an_allocatable_count_below_the_registers_slots_limits_pods_and_is_a_problem(tmp_path):
    objects = [hami_node(offers={GPU: 2}), stored_pod("first", SHARE, "n1", "n1-0,NVIDIA,1000,0:;")]
    assert "1 more fits" in ask(tmp_path, "capacity", objects, manifest(SHARE))[1]
    status, said = ask(tmp_path, "audit", objects)
    assert (status, "miscounted: node n1" in said, "has 10 slots" in said) == (1, True, True)


@pytest.mark.parametrize(
    ("phase", "reason"), [("Succeeded", "not-held"), ("Failed", "not-held"), ("Running", "already-bound")]
)
def test_a_pod_that_explain_does_not_judge_is_not_placed(phase, reason):
    done = stored_pod("done", SHARE, "n1", status={"phase": phase})
    cluster = cluster_of(hami_node(), done)
    for call in (cluster.place, lambda pod: cluster.place_group([pod]), lambda pod: cluster.bind(pod, "n1")):
        with pytest.raises(ga.Refused) as refused:
            call(done)
        assert refused.value.reason == reason


WAITING = [
    plain_node(offers={GPU: 2}),
    stored_pod("running", {GPU: 2}, "n1"),
    *(stored_pod(f"web-{at}", {GPU: 1}, labels={"app": "web"}) for at in range(3)),
    stored_pod("huge", {GPU: 4}),
    stored_pod("gated", schedulingGates=[{"name": "queue"}]),
    stored_pod("small"),
    stored_pod("done", {GPU: 1}, status={"phase": "Succeeded"}),
]


def test_pending_groups_the_waiting_pods_by_cause():
    waiting = cluster_of(*WAITING).pending()
    assert waiting.message == "6 pods wait, for 4 causes"
    assert waiting.groups[0]["pods"] == ["ml/web-0", "ml/web-1", "ml/web-2"]
    causes = {group["pods"][0]: (group["prospect"], group["message"]) for group in waiting}
    assert causes["ml/web-0"] == ("not-now", f"does not fit now, for lack of {GPU}")
    assert causes["ml/huge"] == ("never-fits", f"never fits this hardware, for lack of {GPU}")
    assert "queue" in causes["ml/gated"][1]
    assert causes["ml/small"] == ("fits", "fits now, and waits for its scheduler")


def test_the_command_prints_the_librarys_groups_and_narrows_them_as_kubectl_does(tmp_path):
    shown = json.loads(ask(tmp_path, "pending", WAITING, "-o", "json")[1])
    assert cluster_of(*WAITING).pending().to_dict().items() <= shown.items()
    assert ask(tmp_path, "pending", WAITING, "-l", "app in (web,db)")[1].endswith("3 pods wait, for 1 cause.")
    assert ask(tmp_path, "pending", WAITING, "-l", "!app")[1].endswith("3 pods wait, for 3 causes.")
    assert ask(tmp_path, "pending", WAITING, "-n", "other") == (0, "No pod waits.")
    assert ask(tmp_path, "pending", WAITING, "-n", "other", "-A") == ask(tmp_path, "pending", WAITING)
    status, said = ask(tmp_path, "pending", WAITING, "-l", "app is web")
    assert (status, "selector" in said) == (2, True)
