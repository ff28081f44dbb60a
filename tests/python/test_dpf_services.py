"""What is particular to each of the four reconcilers."""

import json

import pytest

from control_plane import ApiError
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
    short,
    subnet,
    vpc_objects,
    world_of,
)
from gpualloc import dpf
from planning import MemoryStore, merged, steps

CHAIN, INTERFACE, IPAM, NAD = dpf.planners()
NAD_KIND = "NetworkAttachmentDefinition"


def settled(planner, *objects, **options):
    world = world_of(*objects, **options)
    world.settle([planner], between=other_controllers)
    return world


def step(world, planner):
    plan = world.plan(planner, "p")
    world.carry_out(plan.actions)
    return plan


def condition(world, planner, name):
    return conditions(world.home.get(planner.kind, "p"))[name]


def test_a_set_is_the_template_and_follows_it():
    parent = chain(labels={"a": "1", "b": "2"}, annotations={"c": "3"})
    world = settled(CHAIN, parent)
    store = world.remote["d/a"]
    child = store.get("ServiceChainSet", "p")
    assert (child["metadata"]["labels"], child["metadata"]["annotations"]) == ({"a": "1", "b": "2"}, {"c": "3"})
    assert child["spec"] == parent["spec"]["template"]["spec"]

    store.edit("ServiceChainSet", "p", {"metadata": {"labels": {"theirs": "1"}}})
    assert world.plan(CHAIN, "p").actions == []
    world.home.edit(CHAIN.kind, "p", {"spec": {"template": {"metadata": {"labels": {"b": None}}}}})
    step(world, CHAIN)
    assert store.get("ServiceChainSet", "p")["metadata"]["labels"] == {"a": "1", "theirs": "1"}


def test_a_set_that_is_changing_or_behind_is_not_ready():
    world = settled(CHAIN, chain())
    world.home.edit(CHAIN.kind, "p", {"spec": chain(9000)["spec"]})
    for applies in (True, False):
        assert ("apply ServiceChainSet p in d/a" in steps(step(world, CHAIN))) == applies
        assert condition(world, CHAIN, "ServiceChainSetReady")[0] == "False"
    world.settle([CHAIN], between=other_controllers)
    assert condition(world, CHAIN, "Ready")[0] == "True"


@pytest.mark.parametrize(
    ("mtu", "limit", "problem"), [(9000, None, "9000 1500"), (None, 1400, "1500 1400"), (9000, 9000, None)]
)
def test_the_mtu_of_a_chain(mtu, limit, problem):
    config = made("DPFOperatorConfig", "c", {"networking": {"highSpeedMTU": limit}}, "operator.dpu.nvidia.com/v1alpha1")
    world = settled(CHAIN, chain(mtu), config)
    message = (
        "Error occurred: MTU {} can't be bigger than the high speed MTU {}".format(*problem.split()) if problem else ""
    )
    assert condition(world, CHAIN, "ServiceChainSetReconciled")[2] == message
    assert bool(world.remote["d/a"].objects()) == (problem is None)
    assert CHAIN.affected({"type": "MODIFIED", "object": config}, world.snapshot()) == [(NAMESPACE, "p")]


@pytest.mark.parametrize("kind", ["pf", "vf", "service"])
def test_an_interface_waits_for_its_virtual_network(kind):
    world = settled(INTERFACE, interface("net", kind), merged(interface(), {"metadata": {"name": "plain"}}))
    for missing in vpc_objects():
        message = f"waiting for creation of {missing['kind']} {NAMESPACE}/{missing['metadata']['name']}"
        step(world, INTERFACE)
        assert condition(world, INTERFACE, "ServiceInterfacePreReqsReady") == ("False", "Pending", message)
        assert condition(world, INTERFACE, "ServiceInterfaceSetReconciled")[0] == "Unknown"
        assert world.remote["d/a"].get("ServiceInterfaceSet", "p") is None
        world.home.create(missing)
        assert INTERFACE.affected({"type": "ADDED", "object": missing}, world.snapshot()) == [(NAMESPACE, "p")]
        assert INTERFACE.affected({"type": "MODIFIED", "object": missing}, world.snapshot()) == []
    step(world, INTERFACE)
    labels = {dpf.PROVISIONER_LABEL: "ovn"}
    assert world.home.get(INTERFACE.kind, "p")["spec"]["template"]["metadata"]["labels"] == labels
    assert world.remote["d/a"].get("ServiceInterfaceSet", "p")["metadata"]["labels"] == labels
    assert INTERFACE.affected({"type": "ADDED", "object": missing}, world.snapshot()) == []


def test_other_interface_types_have_no_virtual_network():
    assert condition(settled(INTERFACE, interface("net", "physical")), INTERFACE, "Ready")[0] == "True"


def rendered(parent):
    return settled(NAD, parent, clusters="a").remote["d/a"].all(NAD_KIND)[0]


def test_the_cni_configuration():
    ovs = {"bridge": "br-sfc", "interface_type": "dpdk", "mtu": 1500, "type": "ovs"}
    head = {"cniVersion": "0.3.1", "name": "p"}
    config = {"k": 1, "large": 2**64 - 1, "low": -(2**63) + 1}
    for parent, expected in [
        (nad(ipam=True), {**head, **ovs, "ipam": {"type": "nv-ipam"}}),
        (nad(bridge=None, serviceMTU=9216, chainedCNIs=[]), {**head, **ovs, "bridge": "", "mtu": 9216}),
        (nad(chainedCNIs=[{"type": "rdma", "config": config}]), {**head, "plugins": [ovs, {**config, "type": "rdma"}]}),
    ]:
        assert rendered(parent)["spec"]["config"] == json.dumps(expected, indent=2, sort_keys=True)


@pytest.mark.parametrize(
    ("kind", "trusted", "resource"),
    [
        ("sf", False, "nvidia.com/bf_sf"),
        ("sf", True, "nvidia.com/bf_sf_trusted"),
        ("vf", True, "nvidia.com/bf_vf"),
        ("veth", False, ""),
    ],
)
def test_the_metadata_of_a_nad(kind, trusted, resource):
    kept = {"note": "x"} | ({dpf.TRUSTED_SFS_ANNOTATION: "false"} if trusted else {})
    annotations = kept | {dpf.RESOURCE_NAME_ANNOTATION: "own", "kubectl.kubernetes.io/last-applied-configuration": "{}"}
    metadata = {"labels": {"a": "1", dpf.NAD_NAME_LABEL: "own"}, "annotations": annotations}
    child = rendered(merged(nad(resourceType=kind), {"metadata": metadata}))["metadata"]
    assert child["annotations"] == kept | {dpf.RESOURCE_NAME_ANNOTATION: resource}
    assert child["labels"] == {"a": "1", dpf.NAD_NAME_LABEL: "p", dpf.NAD_NAMESPACE_LABEL: NAMESPACE}


@pytest.mark.parametrize(
    ("spec", "problem"),
    [
        ({"resourceType": "pf"}, 'spec.resourceType: "pf" is not sf, vf or veth'),
        ({"serviceMTU": 1279}, "spec.serviceMTU: 1279 is not"),
        ({"chainedCNIs": [{"type": "bond"}]}, 'spec.chainedCNIs[0].type: "bond" is not rdma'),
        ({"chainedCNIs": [{"type": "rdma", "config": [1]}]}, "config: a list is not a mapping"),
        ({"chainedCNIs": [{"type": "rdma", "config": {"type": "x"}}]}, "config.type: would replace"),
    ],
)
def test_an_invalid_nad(spec, problem):
    world = settled(NAD, nad(**spec))
    assert problem in world.plan(NAD, "p").error
    assert world.remote["d/a"].objects() == []


def test_a_foreign_nad_is_ignored():
    foreign = made(NAD_KIND, "p", {"config": "{}"}, "k8s.cni.cncf.io/v1")
    world = world_of(selecting(nad(), name="a"))
    world.remote["d/b"].create(foreign)
    world.settle([NAD])
    assert condition(world, NAD, "Ready")[0] == "True"
    assert NAD.affected({"type": "ADDED", "object": foreign}, world.snapshot(), cluster="d/b") == []
    world.home.remove(NAD.kind, "p")
    world.settle([NAD])
    assert world.home.get(NAD.kind, "p") is None
    assert world.remote["d/b"].get(NAD_KIND, "p")


def recorded(world):
    entries = world.home.get(IPAM.kind, "p")["status"].get("dpuClusterAllocations", [])
    return {entry["dpuCluster"]: entry["ipRanges"] for entry in entries}


def test_allocations_are_committed_before_any_pool_and_only_once():
    world = world_of(subnet())
    step(world, IPAM)
    version = world.home.get(IPAM.kind, "p")["metadata"]["resourceVersion"]
    plan = step(world, IPAM)
    assert (steps(plan), plan.requeue_after) == (["patch-status DPUServiceIPAM p"], 1)
    assert plan.actions[0]["precondition"] == {"resource_version": version}
    message = "Committing state before modifying underlying resources"
    assert condition(world, IPAM, "DPUIPAMObjectReconciled") == ("False", "Pending", message)
    with pytest.raises(ApiError, match="409"):
        world.carry_out(plan.actions)
    world.settle([IPAM])
    assert condition(world, IPAM, "DPUIPAMObjectReady")[0] == "False"


def test_a_deselected_cluster_drains_before_its_blocks_move():
    world = settled(IPAM, selecting(subnet(size=200, quota=1), name="a"))
    world.remote["d/a"].edit("IPPool", "p", {"metadata": {"finalizers": ["x/y"]}})
    world.home.edit(IPAM.kind, "p", {"spec": selecting(subnet(), name="b")["spec"] | {"subnet": {}}})
    plan = step(world, IPAM)
    assert (steps(plan)[0], plan.findings[0]["code"]) == ("delete IPPool p in d/a", "exhausted")
    assert condition(world, IPAM, "DPUIPAMObjectReconciled")[2].startswith("Error occurred: 10.0.0.0/24 has no free")
    world.settle([IPAM])
    assert recorded(world) == {"d/a": short("1-200")}
    world.remote["d/a"].edit("IPPool", "p", {"metadata": {"finalizers": []}})
    world.settle([IPAM])
    assert recorded(world) == {"d/b": short("1-200")}


@pytest.mark.parametrize("fate", ["answers again", "is forgotten"])
def test_a_pool_that_outlives_its_dpu_cluster_keeps_its_block(fate):
    world = settled(IPAM, subnet(size=200, quota=1), clusters="b")
    world.home.remove("DPUCluster", "b")
    world.home.create(dpu_cluster("a"))
    world.remote["d/a"] = MemoryStore()
    world.unreachable.add("d/b")
    assert codes(world.settle([IPAM])[IPAM.name]["p"].findings) == ["exhausted", "unreachable"]
    assert recorded(world) == {"d/b": short("1-200")}
    world.unreachable.clear()
    if fate == "is forgotten":
        del world.remote["d/b"]
    else:
        assert steps(world.plan(IPAM, "p")) == ["delete IPPool p in d/b"]
    world.settle([IPAM])
    assert recorded(world) == {"d/a": short("1-200")}


def test_a_terminating_cluster_keeps_its_block_until_it_is_gone():
    world = settled(IPAM, subnet(size=200, quota=1), clusters="b")
    world.home.edit("DPUCluster", "b", {"metadata": {"finalizers": ["x/y"]}})
    world.home.remove("DPUCluster", "b")
    world.home.create(dpu_cluster("a"))
    world.remote["d/a"] = MemoryStore()
    assert world.settle([IPAM])[IPAM.name]["p"].findings[0]["code"] == "exhausted"
    world.home.edit("DPUCluster", "b", {"metadata": {"finalizers": []}})
    world.settle([IPAM])
    assert recorded(world) == {"d/a": short("1-200")}


def test_an_object_created_again_finds_the_blocks_in_use():
    world = settled(IPAM, subnet(size=64, quota=1), clusters="b")
    world.home = world_of(subnet(size=64, quota=1)).home
    world.remote["d/a"] = MemoryStore()
    world.settle([IPAM])
    assert recorded(world) == {"d/a": short("65-128"), "d/b": short("1-64")}


def test_a_pool_outside_the_space_is_left_alone_unless_relocated():
    world = settled(IPAM, subnet(), clusters="a")
    world.home.edit(IPAM.kind, "p", {"spec": subnet("10.9.0.0/24", gateway="10.9.0.1")["spec"]})
    assert world.settle([IPAM])[IPAM.name]["p"].findings[0]["code"] == "outside"
    assert world.remote["d/a"].get("IPPool", "p")["spec"]["subnet"] == "10.0.0.0/24"
    world.settle([IPAM.with_options({"relocate": True})])
    assert world.remote["d/a"].get("IPPool", "p")["spec"]["subnet"] == "10.9.0.0/24"
    assert "metadata.namespace" in world.plan(IPAM.with_options({"required_namespace": "x"}), "p").error


def test_only_the_desired_pool_stays():
    world = settled(IPAM, subnet(), clusters="a")
    store = world.remote["d/a"]
    store.create(made("CIDRPool", "p", {}, dpf.POOL_API_VERSION))
    for old, new in [("p", "x"), ("x", "y"), ("y", None)]:
        world.home.edit(IPAM.kind, "p", {"metadata": {"annotations": {dpf.POOL_NAME_ANNOTATION: new}}})
        assert steps(step(world, IPAM))[:2] == [f"delete IPPool {old} in d/a", f"apply IPPool {new or 'p'} in d/a"]
        event = {"type": "MODIFIED", "object": store.all("IPPool")[0]}
        assert IPAM.affected(event, world.snapshot(), cluster="d/a") == [(NAMESPACE, "p")]
    assert store.get("CIDRPool", "p")

    world.home.edit(IPAM.kind, "p", {"spec": {"subnet": None, **network("10.0.0.0/24", 29, 1)["spec"]}})
    assert steps(step(world, IPAM))[:2] == ["apply CIDRPool p in d/a", "delete IPPool p in d/a"]
