"""Carrying out a plan: its room is kept for the pods that it is meant for."""

import contextlib
import json
import os
import shlex
import subprocess
import time

import pytest

import gpualloc as ga
from cluster_objects import GPU, MEMORY, ask, hami_node, template
from control_plane import MERGE_PATCH, PROGRAMS, ApiError, control_plane, program, require_programs
from room_objects import disruption_budget, owned, running, waiting

NODES = [hami_node("n1"), hami_node("n2")]
A, B, BIG = running("a", "n1-0", 6000), running("b", "n2-0", 8000), waiting("big", 12000, priority=9)
NEW_A = owned(waiting("a-2", 6000), by="a")


def event(kind, pod):
    return {"type": kind, "object": pod}


def as_bound(pod, placement):
    metadata = pod["metadata"] | {"annotations": placement.annotations, "resourceVersion": "9"}
    return event("MODIFIED", pod | {"metadata": metadata, "spec": pod["spec"] | {"nodeName": placement.node}})


def evictions(actions):
    return [one for one in actions if one["kind"] == "Eviction"]


def is_refused(cluster, pod, **options):
    try:
        cluster.place(pod, now=1, **options)
    except ga.Refused:
        return True
    cluster.cancel(pod)
    return False


@pytest.fixture
def held():
    cluster = ga.Cluster([*NODES, A, B, BIG], now=0)
    plan = cluster.plan_moves(BIG)
    return cluster, plan, cluster.hold(plan, 60, now=0)


@pytest.mark.parametrize("checks", [False, True])
def test_the_room_goes_to_the_replacement_and_then_to_the_waiting_pod(held, checks):
    cluster, _, (eviction,) = held
    assert (eviction["kind"], eviction["name"]) == ("Eviction", "a")
    assert eviction["body"]["deleteOptions"] == {"preconditions": {"uid": "uid-a"}}
    assert cluster.findings == []
    options = {"scheduler_checks": checks}
    assert is_refused(cluster, BIG, **options)
    cluster.apply(event("DELETED", A), now=1)
    assert is_refused(cluster, waiting("newcomer", 5000), **options)
    assert not is_refused(cluster, waiting("small", 4000), **options)
    for pod, node in ((NEW_A, "n2"), (BIG, "n1")):
        placement = cluster.place(pod, now=1, **options)
        assert placement.node == node
        cluster.apply(as_bound(pod, placement), now=1)
    assert [node["totals"]["used"]["memory"] for node in cluster.usage()] == [12000, 14000]


def test_a_cancelled_replacement_leaves_its_room_held(held):
    cluster, _, _ = held
    cluster.apply(event("DELETED", A), now=1)
    assert not is_refused(cluster, NEW_A)
    assert is_refused(cluster, waiting("newcomer", 5000))


def test_a_hold_ends_at_its_deadline_or_when_released(held):
    cluster, plan, due = held
    assert cluster.hold(plan, now=1) == due
    assert is_refused(cluster, waiting("newcomer", 5000))
    assert (cluster.release(plan), cluster.release(plan)) == (True, False)
    assert not is_refused(cluster, waiting("newcomer", 5000))
    cluster.hold(plan, 60, now=0)
    cluster.expire(60)
    assert cluster.place(waiting("newcomer", 5000), now=61)


def test_a_hold_outlasts_a_listing(held):
    cluster, _, due = held
    assert evictions(cluster.sync([*NODES, A, B, BIG], now=1)) == due
    assert is_refused(cluster, waiting("newcomer", 5000))


def test_a_plan_that_is_out_of_date_is_refused():
    cluster = ga.Cluster([*NODES, A, B, BIG])
    plan = cluster.plan_moves(BIG)
    cluster.apply(event("ADDED", running("c", "n2-0", 4000)))
    before = cluster.usage()
    with pytest.raises(ga.Refused, match="no longer fits node n2"):
        cluster.hold(plan)
    assert cluster.usage() == before


def test_one_pod_is_down_at_a_time_and_each_step_is_checked_again():
    def after_the_first_move(*events):
        pods = {name: running(name, "n1-0", 4000) for name in "ab"}
        cluster = ga.Cluster([*NODES, *pods.values()], now=0)
        (first,) = cluster.hold(cluster.plan_drain(["n1"]), now=0)
        assert cluster.apply(event("DELETED", pods[first["name"]]), now=1) == []
        replacement = owned(waiting("again", 4000), by=first["name"])
        arrival = as_bound(replacement, cluster.place(replacement, now=1))
        due = [one for change in (*events, arrival) for one in evictions(cluster.apply(change, now=1))]
        return [one["name"] == first["name"] for one in due], [one["code"] for one in cluster.findings]

    assert after_the_first_move() == ([False], [])
    assert after_the_first_move(event("MODIFIED", hami_node("n2", unschedulable=True))) == ([], ["abandoned"])


def test_a_victims_replacement_does_not_take_its_room_back():
    cluster = ga.Cluster([NODES[0], A, BIG], now=0)
    assert [one["name"] for one in cluster.hold(cluster.plan_preemption(BIG), now=0)] == ["a"]
    cluster.apply(event("DELETED", A), now=1)
    assert is_refused(cluster, NEW_A)
    assert cluster.place(BIG, now=1).node == "n1"


def test_the_extender_sends_a_replacement_to_its_room(held):
    cluster, _, _ = held
    cluster.apply(event("DELETED", A), now=1)
    assert ga.Extender(cluster).filter({"Pod": NEW_A, "NodeNames": ["n1", "n2"]}, now=1)["NodeNames"] == ["n2"]


def test_the_extender_passes_no_node_that_a_plan_has_yet_to_clear():
    cpu, urgent = running("cpu", "n1-0", 1), waiting("urgent", 12000, priority=9)
    for pod in (cpu, urgent):
        pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "20"
    cluster = ga.Cluster([NODES[0], A, cpu, urgent], now=0)
    assert len(cluster.hold(cluster.plan_preemption(urgent), now=0)) == 2
    extender, call = ga.Extender(cluster), {"Pod": urgent, "NodeNames": ["n1"]}
    cluster.apply(event("DELETED", A), now=1)
    assert "is not free yet" in extender.filter(call, now=1)["Error"]
    cluster.apply(event("DELETED", cpu), now=1)
    assert extender.filter(call, now=1)["NodeNames"] == ["n1"]


def test_the_commands(tmp_path):
    objects = [*NODES, A, B, BIG, disruption_budget("none", 0)]
    status, text = ask(tmp_path, "explain", objects, "ml/big", "--fix")
    assert status == 1
    assert "Fix: pod ml/big: fits on n1 after 1 move" in text
    assert "kubectl cordon n1" in text
    assert text.endswith(
        "pods/a/eviction -f - kubectl uncordon n1 The input has no ResourceQuota objects, so no quota applies."
    )
    assert json.loads(ask(tmp_path, "explain", objects, "ml/a", "--fix", "-o", "json")[1])["fix"] is None
    status, text = ask(tmp_path, "drain", objects, "node/n1", "-o", "json")
    assert (status, json.loads(text)["freed"]) == (0, ["n1"])
    assert ask(tmp_path, "drain", objects, "n1", "n2")[0] == 1
    assert ask(tmp_path, "drain", objects, "n9")[0] == 2
    assert ask(tmp_path, "consolidate", objects)[1].startswith("1 move frees 1 node")
    status, text = ask(tmp_path, "size", objects, "--like", "n1")
    assert (status, text) == (0, "1 more node like n1 would take 1 waiting pod")


def test_a_name_stays_one_word_of_a_command(tmp_path):
    name = "n1; true"
    objects = [hami_node(name, unschedulable=True), BIG]
    objects[0]["metadata"]["annotations"] = NODES[0]["metadata"]["annotations"]
    (line,) = json.loads(ask(tmp_path, "explain", objects, "ml/big", "--fix", "-o", "json")[1])["fix"]["commands"]
    assert shlex.split(line) == ["kubectl", "uncordon", name]


class Host:
    """A scheduler of the simplest kind, which also stands in for the kubelets."""

    def __init__(self, server):
        self.server, self.cluster, self.pods = server, ga.Cluster(), {}

    def path(self, name):
        return self.server.path("v1", "Pod", "ml", name)

    def look(self):
        kinds = [("v1", "Node"), ("v1", "Pod"), ("policy/v1", "PodDisruptionBudget")]
        listing = [one for kind in kinds for one in self.server.list(*kind)]
        self.pods = {one["metadata"]["name"]: one for one in listing if one["kind"] == "Pod"}
        return self.cluster.sync(listing)

    def evict(self, action):
        try:
            self.server.request("POST", self.path(action["name"]) + "/eviction", action["body"])
        except ApiError as refusal:
            if refusal.code != 429:  # Its budget allows none just now.
                raise

    def bind(self, pod, node=None):
        node = node or self.cluster.place(pod, scheduler_checks=True).node
        writes, name = self.cluster.bind(pod, node, scheduler_checks=True), pod["metadata"]["name"]
        self.server.request("POST", self.path(name) + "/binding", writes.bind["body"])
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        self.server.request("PATCH", self.path(name) + "/status", {"status": status}, MERGE_PATCH)

    def unbound(self, app):
        self.look()
        pods = [pod for pod in self.pods.values() if pod["metadata"]["labels"]["app"] == app]
        return [pod for pod in pods if "nodeName" not in pod["spec"]]


def until(check):
    deadline = time.monotonic() + 120
    while not (found := check()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def replica_set(app, memory, replicas=1):
    pod = template({GPU: 1, MEMORY: memory}, {"app": app}, schedulerName="hami-scheduler")
    pod["spec"]["containers"][0]["image"] = "example"
    pod["spec"]["terminationGracePeriodSeconds"] = 0
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": app}}, "template": pod}
    return {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"namespace": "ml", "name": app}, "spec": spec}


@pytest.mark.apiserver
def test_a_move_plan_is_carried_out_on_the_real_control_plane_while_a_newcomer_competes(tmp_path):
    require_programs("kube-controller-manager")
    flags = ["--controllers=replicaset,disruption", "--leader-elect=false", "--secure-port=0"]
    with (
        control_plane(tmp_path) as server,
        program(tmp_path, "kube-controller-manager", f"--kubeconfig={server.kubeconfig}", *flags),
    ):
        budget = disruption_budget("web", 0) | {"status": None}
        budget["spec"]["maxUnavailable"] = 2
        sets = [replica_set("web", 3000, 2), replica_set("db", 9000), replica_set("big", 16000)]
        sets[1]["spec"]["template"]["metadata"]["annotations"] = {"karpenter.sh/do-not-disrupt": "true"}
        for one in [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "ml"}}, *NODES, budget, *sets]:
            server.create(one)
        host = Host(server)
        for app, node in (("web", "n1"), ("web", "n1"), ("db", "n2")):
            host.bind(until(lambda app=app: host.unbound(app))[0], node)
        plan = until(
            lambda: (big := host.unbound("big")) and (made := host.cluster.plan_moves(big[0])).complete and made
        )
        assert [step["verb"] for step in plan.steps] == ["move", "move", "place"]
        host.cluster.hold(plan)
        server.create(replica_set("newcomer", 3000))
        until(lambda: host.unbound("newcomer"))

        def next_round():
            for action in evictions(host.look()):
                host.evict(action)
            for app in ("newcomer", "big", "web"):  # The newcomer always gets the first try.
                for pod in host.unbound(app):
                    with contextlib.suppress(ga.Refused):
                        host.bind(pod)
            return not host.unbound("big")

        until(next_round)
        places = sorted((one["metadata"]["labels"]["app"], one["spec"].get("nodeName")) for one in host.pods.values())
        assert places == [("big", "n1"), ("db", "n2"), ("newcomer", None), ("web", "n2"), ("web", "n2")]
        assert not {step["pod"].removeprefix("ml/") for step in plan.steps[:2]} & host.pods.keys()
        assert host.cluster.findings == []


@pytest.mark.apiserver
def test_the_printed_commands_work(tmp_path):
    require_programs("kubectl")
    taint = {"key": "team", "value": "red", "effect": "NoSchedule"}
    nodes = [*NODES, hami_node("n3", taints=[taint], unschedulable=True)]
    pod = running("a", "n1-0", 6000)
    pod["spec"]["containers"][0]["image"] = "example"
    del pod["metadata"]["resourceVersion"]
    with control_plane(tmp_path) as server:
        for one in [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "ml"}}, *nodes, pod]:
            server.create(one)
        objects = [*nodes, *server.list("v1", "Pod"), B, BIG]
        lines = json.loads(ask(tmp_path, "drain", objects, "n1", "-o", "json")[1])["commands"]
        lines += json.loads(ask(tmp_path, "explain", objects, "ml/big", "--fix", "-o", "json")[1])["fix"]["commands"]
        only_ours = {"PATH": f"{PROGRAMS}{os.pathsep}{os.defpath}", "KUBECONFIG": server.kubeconfig, "HOME": tmp_path}
        subprocess.run(["sh", "-ec", "\n".join(lines)], env=only_ours, check=True)
        assert [one["spec"] for one in server.list("v1", "Node")] == [{"unschedulable": True}, {}, {}]
        assert "deletionTimestamp" in server.list("v1", "Pod")[0]["metadata"]
