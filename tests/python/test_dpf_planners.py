"""What the four reconcilers share."""

import random

import pytest

import gpualloc as ga
from dpf_objects import (
    NAMESPACE,
    chain,
    codes,
    conditions,
    dpu_cluster,
    interface,
    made,
    nad,
    network,
    other_controllers,
    selecting,
    subnet,
    vpc_objects,
    world_of,
)
from gpualloc import dpf
from planning import NOW, merged, steps

PLANNERS = {planner.kind: planner for planner in dpf.planners()}
SERVICES = [
    (chain(), "ServiceChainSet", "ServiceChainSet"),
    (interface(), "ServiceInterfaceSet", "ServiceInterfaceSet"),
    (nad(), "NetworkAttachmentDefinition", "DPUNADObject"),
    (subnet(), "IPPool", "DPUIPAMObject"),
]
TRUE = ("True", "Success", "")


class Service:
    def __init__(self, parent, child_kind, prefix):
        self.kind, self.child_kind = parent["kind"], child_kind
        self.reconciled, self.ready = f"{prefix}Reconciled", f"{prefix}Ready"
        self.planner = PLANNERS[self.kind]
        self.world = world_of(selecting(parent, on="yes"))

    def plan(self):
        return self.world.plan(self.planner, "p")

    def step(self):
        plan = self.plan()
        self.world.carry_out(plan.actions)
        return plan

    def settle(self):
        self.world.settle([self.planner], between=other_controllers)
        return self

    @property
    def parent(self):
        return self.world.home.get(self.kind, "p")

    @property
    def conditions(self):
        return conditions(self.parent)

    def child(self, cluster):
        return self.world.remote[cluster].get(self.child_kind, "p")

    def deselect(self, cluster):
        self.world.home.edit("DPUCluster", cluster, {"metadata": {"labels": {"on": "no"}}})


@pytest.fixture(params=SERVICES, ids=[parent["kind"] for parent, _, _ in SERVICES])
def service(request):
    return Service(*request.param)


def listed(title, *clusters):
    return f"{title}:" + "".join(f"\n* Cluster: {cluster}\n  Object: {NAMESPACE}/p" for cluster in clusters)


def test_the_finalizer_comes_first_and_alone(service):
    plan = service.step()
    assert steps(plan) == [f"patch {service.kind} p", f"patch-status {service.kind} p"]
    assert plan.requeue_after is None
    assert service.parent["metadata"]["finalizers"] == [f"svc.dpu.nvidia.com/{service.kind.lower()}"]
    assert list(service.conditions)[:3] == ["Ready", service.reconciled, service.ready]
    assert service.conditions[service.reconciled] == ("Unknown", "Pending", "")
    assert service.conditions[service.ready] == ("False", "Pending", listed("Objects are not ready", "d/a", "d/b"))
    waiting = "".join(f"\n* {name}" for name in list(service.conditions)[1:])
    assert service.conditions["Ready"] == ("False", "Pending", "The following conditions are not ready:" + waiting)


def test_children_are_applied_in_order_and_then_nothing_is_left(service):
    service.step()
    if service.kind == "DPUServiceIPAM":
        service.step()
    plan = service.step()
    each = [f"create Namespace {NAMESPACE}", f"apply {service.child_kind} p"]
    assert steps(plan)[:-1] == [f"{step} in {cluster}" for cluster in ("d/a", "d/b") for step in each]
    assert plan.actions[1]["field_manager"] == f"{service.kind.lower()}controller"
    assert "ownerReferences" not in plan.actions[1]["body"]["metadata"]
    assert service.conditions[service.reconciled] == TRUE
    service.world.now += 60
    service.settle()
    assert set(service.conditions.values()) == {TRUE}
    times = {one["type"]: one["lastTransitionTime"] for one in service.parent["status"]["conditions"]}
    assert (times[service.reconciled], times["Ready"]) == ("2026-01-01T00:00:00Z", "2026-01-01T00:01:00Z")
    assert service.parent["status"].get("observedGeneration") == (None if service.kind == "DPUServiceNAD" else 1)
    last = service.plan()
    assert (last.actions, last.requeue_after, last.error, last.settled) == ([], None, None, True)


def test_a_missing_child_is_not_ready(service):
    service.settle().world.remote["d/b"].remove(service.child_kind, "p")
    assert steps(service.step())[0] == f"apply {service.child_kind} p in d/b"
    assert service.conditions[service.ready] == ("False", "Pending", listed("Objects are not ready", "d/b"))


def test_a_deselected_cluster_loses_its_child(service):
    service.settle().deselect("a")
    plan = service.step()
    assert (steps(plan)[0], plan.requeue_after) == (f"delete {service.child_kind} p in d/a", 30)
    stale = listed("Stale objects still exist across non matching DPUClusters", "d/a")
    assert service.conditions[service.reconciled] == ("False", "Error", f"Error occurred: {stale}")
    assert service.conditions["Ready"][1] == "Pending"
    service.settle()
    assert (service.child("d/a"), service.conditions["Ready"]) == (None, TRUE)
    assert service.world.remote["d/a"].get("Namespace", NAMESPACE)


def test_deletion_waits_for_every_child(service):
    service.settle().deselect("a")
    service.world.remote["d/a"].edit(service.child_kind, "p", {"metadata": {"finalizers": ["x/y"]}})
    service.world.home.remove(service.kind, "p")
    assert service.step().requeue_after == 30
    message = "2 objects still exist across all DPU clusters"
    assert service.conditions[service.reconciled] == ("False", "AwaitingDeletion", message)
    assert service.conditions["Ready"][1] == "AwaitingDeletion"
    assert steps(service.step()) == [f"patch-status {service.kind} p"]
    service.world.remote["d/a"].edit(service.child_kind, "p", {"metadata": {"finalizers": []}})
    assert steps(service.step()) == [f"patch {service.kind} p"]
    assert service.parent is None
    assert service.plan().actions == []


def test_an_unreachable_cluster_holds_up_nothing_but_the_finalizer(service):
    service.settle().world.unreachable.add("d/a")
    service.world.remote["d/b"].remove(service.child_kind, "p")
    plan = service.step()
    assert steps(plan)[0] == f"apply {service.child_kind} p in d/b"
    assert (plan.error.endswith("cluster d/a: unreachable"), codes(plan.findings)) == (True, ["unreachable"])
    assert service.conditions[service.reconciled] == ("False", "Error", "Error occurred: cluster d/a: unreachable")
    assert service.settle().conditions[service.ready][2] == listed("Objects are not ready", "d/a")
    service.world.home.remove(service.kind, "p")
    assert service.settle().parent["metadata"]["finalizers"]
    assert service.child("d/b") is None
    service.world.unreachable.clear()
    assert service.settle().parent is None


def test_nothing_is_deleted_for_a_missing_or_unreadable_input(service):
    service.settle()
    unlisted = service.planner.plan(service.parent, ga.Snapshot([], kinds=["Pod"]))
    assert (unlisted.actions, "no listing of DPUCluster" in unlisted.error) == ([], True)
    before = service.parent["status"].get("dpuClusterAllocations")
    service.world.home.edit("DPUCluster", "a", {"metadata": {"labels": ["on"]}})
    assert "DPUCluster d/a: metadata.labels" in service.step().error
    bad = {"matchExpressions": [{"key": "on", "operator": "Like"}]}
    service.world.home.edit(service.kind, "p", {"spec": {"dpuClusterSelector": bad}})
    plan = service.step()
    assert plan.error.startswith(f"{service.kind} {NAMESPACE}/p: spec.dpuClusterSelector.matchExpressions[0].operator")
    assert service.conditions[service.reconciled][2].startswith("Error occurred: spec.dpuClusterSelector")
    assert service.child("d/a")
    assert service.child("d/b")
    assert service.parent["status"].get("dpuClusterAllocations") == before


def test_no_malformed_field_escapes_its_own_plan(service):
    def paths(value, path=()):
        yield path
        for key, item in (
            value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
        ):
            yield from paths(item, (*path, key))

    def replaced(value, path, new):
        if not path:
            return new
        copy = value.copy()
        copy[path[0]] = replaced(value[path[0]], path[1:], new)
        return copy

    parent, snapshot = service.settle().parent, service.world.snapshot()
    failures = 0
    for junk in (None, 7, "x y", [[]], {"a": []}):
        for path in paths(parent):
            plan = service.planner.plan(replaced(parent, path, junk), snapshot, NOW)
            assert not plan.error or (plan.error.startswith(service.kind) and "delete" not in str(steps(plan)))
            failures += bool(plan.error)
        for path in paths(service.child("d/a")):
            broken = service.world.snapshot()
            broken.sync(
                [{**replaced(service.child("d/a"), path or ("spec",), junk), "kind": service.child_kind}], cluster="d/a"
            )
            assert "d/b" not in str(steps(service.planner.plan(parent, broken, NOW)))
    assert failures > 50


def test_the_deprecated_selector_selects_everything_with_a_warning(service):
    old = {"dpuClusterSelector": None, "clusterSelector": {"matchLabels": {"name": "a"}}}
    service.world.home.edit(service.kind, "p", {"spec": old})
    assert service.settle().child("d/b")
    assert codes(service.plan().findings) == ["deprecated"]


def test_no_selected_cluster_is_ready(service):
    service.deselect("a")
    service.deselect("b")
    assert set(service.settle().conditions.values()) == {TRUE}


def test_the_summary():
    service = Service(*SERVICES[2]).settle()

    def summary(*others):
        own = [one for one in service.parent["status"]["conditions"] if one["type"] != "Other"]
        extra = [
            {"type": "Other", "status": status, "reason": why, "observedGeneration": seen}
            for status, why, seen in others
        ]
        service.world.home.edit(service.kind, "p", {"status": {"conditions": own + extra}})
        return service.settle().conditions["Ready"]

    assert summary(("True", "Success", 0)) == ("False", "Pending", "Reconciliation is in progress")
    assert summary(("False", "Failure", 0)) == ("False", "Pending", "Reconciliation is in progress")
    assert summary(("False", "Failure", 1)) == ("False", "Failure", "The following conditions are not ready:\n* Other")
    assert summary(("True", "Success", 1)) == TRUE


def test_events(service):
    service.settle().world.home.create(merged(service.parent, {"metadata": {"name": "q", "namespace": "other"}}))
    snapshot, me = service.world.snapshot(), (NAMESPACE, "p")

    def affected(one, kind="MODIFIED", **where):
        return service.planner.affected({"type": kind, "object": one}, snapshot, **where)

    assert affected(service.parent) == [me]
    assert affected(dpu_cluster("new")) == [me, ("other", "q")]
    assert affected(service.child("d/a"), "DELETED", cluster="d/a") == [me]
    assert affected(service.child("d/a")) == []
    assert affected(made("Pod", "p", {})) == []
    assert affected({}, "BOOKMARK") == []
    assert service.planner.watches[0] == {"api_version": dpf.API_VERSION, "kind": service.kind, "remote": False}
    assert service.child_kind in [watch["kind"] for watch in service.planner.watches if watch["remote"]]
    with pytest.raises(ga.Error, match="list again"):
        affected({"message": "too old"}, "ERROR")


@pytest.mark.parametrize(
    ("selector", "selected"),
    [
        (None, "abc"),
        ({}, "abc"),
        ({"matchLabels": {"k": "1"}}, "a"),
        ({"matchExpressions": [{"key": "k", "operator": "In", "values": ["1", "2"]}]}, "ab"),
        ({"matchExpressions": [{"key": "k", "operator": "NotIn", "values": ["1"]}]}, "bc"),
        ({"matchExpressions": [{"key": "k", "operator": "DoesNotExist"}]}, "c"),
        ({"matchLabels": {"k": "2"}, "matchExpressions": [{"key": "k", "operator": "Exists"}]}, "b"),
    ],
)
def test_selection(selector, selected):
    clusters = [dpu_cluster("c"), dpu_cluster("b", k="2"), dpu_cluster("a", k="1")]
    parent = made("DPUServiceNAD", "p", {"dpuClusterSelector": selector})
    assert dpf.select_clusters(parent, clusters) == [f"d/{name}" for name in selected]


@pytest.mark.parametrize(
    "selector",
    [
        {"k": "1"},
        {"matchLabels": {"a b": "1"}},
        {"matchLabels": {"k": "-"}},
        {"matchExpressions": [{"key": "k", "operator": "In"}]},
        {"matchExpressions": [{"key": "k", "operator": "Exists", "values": ["1"]}]},
        {"matchExpressions": [{"key": "k", "operator": "Gt", "values": ["1"]}]},
    ],
)
def test_malformed_selectors(selector):
    with pytest.raises(ga.Error, match=r"DPUServiceNAD .*/p: spec\.dpuClusterSelector\."):
        dpf.select_clusters(made("DPUServiceNAD", "p", {"dpuClusterSelector": selector}), [])


def test_options():
    planner = dpf.ipam_planner()
    assert planner.with_options({"relocate": True}).options == {**planner.options, "relocate": True}
    for options in ({"relocat": True}, {"relocate": "maybe"}):
        with pytest.raises(ga.Error, match="DPUServiceIPAM options: relocat"):
            planner.with_options(options)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("parent", [chain(), interface("net"), nad(), subnet(), network()], ids=lambda one: one["kind"])
def test_plans_settle_however_they_are_cut_off(parent, seed):
    chance, planner = random.Random(seed), PLANNERS[parent["kind"]]
    child_kinds = {watch["kind"] for watch in planner.watches if watch["remote"]} - {"Namespace"}
    world = world_of(selecting(parent, on="yes"), *vpc_objects(), clusters="abcd")

    def children():
        return {
            name: [one for one in store.objects() if one["kind"] in child_kinds] for name, store in world.remote.items()
        }

    def between(world):
        if planner.kind == "DPUServiceIPAM":
            assert dpf.find_conflicts(children()) == []
        return other_controllers(world)

    for _ in range(4):
        selected = {name: chance.random() < 0.6 for name in "abcd"}
        for name, on in selected.items():
            world.home.edit("DPUCluster", name, {"metadata": {"labels": {"on": "yes" if on else "no"}}})
        renamed = {dpf.POOL_NAME_ANNOTATION: chance.choice([None, "x", "y"])}
        world.home.edit(planner.kind, "p", {"metadata": {"annotations": renamed}})
        world.unreachable = {f"d/{chance.choice('abcd')}"}
        world.settle([planner], chance, between)
        world.unreachable = set()
        world.settle([planner], chance, between)
        assert [len(some) for some in children().values()] == list(selected.values())
        assert conditions(world.home.get(planner.kind, "p"))["Ready"] == TRUE
    world.home.remove(planner.kind, "p")
    world.settle([planner], chance, between)
    assert world.home.get(planner.kind, "p") is None
    assert not any(children().values())
