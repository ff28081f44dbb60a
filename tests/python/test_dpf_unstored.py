"""Writes that succeed and do not stay, as when a CustomResourceDefinition lacks a field."""

import pytest

from dpf_objects import (
    as_published,
    chain,
    codes,
    conditions,
    holding,
    network,
    other_controllers,
    selecting,
    subnet,
    world_of,
)
from gpualloc import dpf
from planning import NOW, merged, steps

IPAM = dpf.ipam_planner()
NO_RECORD = {"status": {"dpuClusterAllocations": None}}


def prune(store, kind, fields):
    """From now on the store drops those fields of that kind, as the API server does. Returns what undoes that."""

    def carry_out(action):
        body = merged(action["body"], fields) if action["kind"] == kind and action["verb"] != "delete" else None
        type(store).carry_out(store, action | {"body": action["body"] if body is None else body})

    store.carry_out = carry_out
    return lambda: delattr(store, "carry_out")


def settled(world, planner=IPAM):
    return world.settle([planner], between=other_controllers)[planner.name]["p"]


def pools(world):
    return [name for name, store in world.remote.items() if store.all("IPPool") + store.all("CIDRPool")]


@pytest.mark.parametrize("parent", [subnet(quota=None), network(quota=None, allocations={"n1": "192.168.1.0/24"})])
def test_one_cluster_without_a_quota_needs_no_record(parent):
    recorded, unrecorded = (world_of(selecting(parent, name="a")) for _ in range(2))
    prune(unrecorded.home, IPAM.kind, NO_RECORD)
    for world in (recorded, unrecorded):
        last = settled(world)
        assert (last.actions, last.error, last.requeue_after) == ([], None, None)
        assert conditions(world.home.get(IPAM.kind, "p"))["Ready"][0] == "True"
    assert recorded.home.get(IPAM.kind, "p")["status"]["dpuClusterAllocations"]
    specs = [[one.get("spec") for one in world.remote["d/a"].objects()] for world in (recorded, unrecorded)]
    assert specs[0] == specs[1]


def test_the_record_is_written_only_for_an_object_that_shows_that_it_can_be():
    published = selecting(as_published(subnet(quota=None)), name="a")
    world = world_of(published)
    last = settled(world)
    assert (last.findings, pools(world)) == ([], ["d/a"])
    assert "dpuClusterAllocations" not in world.home.get(IPAM.kind, "p")["status"]
    later = [as_published(subnet()), subnet(quota=None), holding(published, {})]
    assert [dpf.plan_ipam(one, ["d/a"]).recordable for one in [published, *later]] == [False, True, True, True]


@pytest.mark.parametrize("parent", [subnet(quota=None), as_published(subnet(quota=None))])
def test_without_a_record_the_space_moves_only_once_the_old_pool_is_seen_to_be_gone(parent):
    world = world_of(selecting(parent, name="a"))
    prune(world.home, IPAM.kind, NO_RECORD)
    settled(world)
    world.unreachable.add("d/a")
    world.home.edit(IPAM.kind, "p", {"spec": {"dpuClusterSelector": {"matchLabels": {"name": "b"}}}})
    assert "status.dpuClusterAllocations" in settled(world).error
    assert pools(world) == ["d/a"]
    world.unreachable.clear()

    def never_two(world):
        assert len(pools(world)) <= 1

    world.settle([IPAM], between=never_two)
    assert pools(world) == ["d/b"]
    world.home.edit("DPUCluster", "b", {"metadata": {"labels": {"name": None}}})
    assert (settled(world).error, pools(world)) == (None, [])


@pytest.mark.parametrize("clusters", ["a", "ab"])
def test_a_quota_without_a_record_fails_by_name_until_the_field_exists(clusters):
    world = world_of(subnet(), clusters=clusters)
    upgrade = prune(world.home, IPAM.kind, NO_RECORD)
    last = settled(world)
    assert (codes(last.findings), pools(world)) == (["not-stored"], [])
    assert "/p: status.dpuClusterAllocations: was written and did not stay" in last.error
    assert conditions(world.home.get(IPAM.kind, "p"))["DPUIPAMObjectReconciled"][1] == "Error"
    upgrade()
    world.carry_out(last.actions)
    assert (settled(world).error, len(pools(world))) == (None, len(clusters))


def test_a_definition_without_the_observed_generation_is_served():
    world, planner = world_of(chain()), dpf.chain_planner()
    prune(world.home, planner.kind, {"status": {"observedGeneration": None}})
    assert settled(world, planner).actions == []


def test_a_field_that_a_child_drops_is_named():
    world = world_of(subnet(routes=[{"dst": "5.0.0.0/8"}]))
    upgrade = prune(world.remote["d/b"], "IPPool", {"spec": {"routes": None}})
    errors = []
    for _ in range(7):
        plan = world.plan(IPAM, "p")
        world.carry_out(plan.actions)
        errors.append(plan.error)
    assert errors[:4] == [None] * 4
    assert all("/p in cluster d/b: spec.routes: was written and did not stay" in error for error in errors[4:])
    upgrade()
    assert settled(world).error is None
    assert conditions(world.home.get(IPAM.kind, "p"))["Ready"][0] == "True"


def test_a_child_that_was_changed_once_is_put_right_with_no_error():
    world = world_of(subnet())
    settled(world)
    world.remote["d/a"].edit("IPPool", "p", {"spec": {"gateway": "10.0.0.9"}})
    plan = world.plan(IPAM, "p")
    assert (steps(plan)[0], plan.error) == ("apply IPPool p in d/a", None)
    assert settled(world).error is None
    assert world.remote["d/a"].get("IPPool", "p")["spec"]["gateway"] == "10.0.0.1"


@pytest.mark.parametrize("dropped", [None, {"status": {"conditions": None}}, {"metadata": {"finalizers": None}}])
def test_given_its_previous_plan_a_planner_names_any_write_that_repeats(dropped):
    world, planner = world_of(chain()), dpf.chain_planner()
    prune(world.home, planner.kind, dropped or {})
    plan = None
    for second in range(6):  # The time is in the conditions, so no two of those writes are equal.
        plan = planner.plan(world.home.get(planner.kind, "p"), world.snapshot(), NOW + second, previous=plan)
        world.carry_out(plan.actions)
        assert dropped or not plan.error
    for part, fields in (dropped or {}).items():
        assert f"/p: {part}.{next(iter(fields))}: was written and did not stay" in plan.error


@pytest.mark.parametrize(
    ("parent", "kind", "edit"),
    [
        (subnet(), "IPPool", {"nodeSelector": {"nodeSelectorTerms": []}}),
        (chain(), "ServiceChainSet", {"template": {"spec": {"nodeSelector": {}}}}),
    ],
)
def test_an_empty_selector_differs_from_none(parent, kind, edit):
    world, planner = world_of(parent), next(one for one in dpf.planners() if one.kind == parent["kind"])
    settled(world, planner)
    world.home.edit(planner.kind, "p", {"spec": edit})
    assert settled(world, planner).actions == []
    assert world.remote["d/a"].get(kind, "p")["spec"]["nodeSelector"] in ({}, {"nodeSelectorTerms": []})
