"""The DPF planners against a real API server, which plays the management cluster and the DPU cluster `a`."""

import pytest
import yaml

from control_plane import ApiError
from dpf_objects import (
    chain,
    conditions,
    dpu_cluster,
    interface,
    nad,
    network,
    other_controllers,
    short,
    subnet,
    vpc_objects,
)
from gpualloc import dpf
from planning import ApiStore, MemoryStore, World, merged
from support import shared

pytestmark = pytest.mark.apiserver
PLANNERS = {planner.kind: planner for planner in dpf.planners()}
OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
CONDITION = {
    "type": "object",
    "required": ["type", "status", "reason", "message", "lastTransitionTime"],
    "properties": {
        "type": {"type": "string"},
        "status": {"type": "string", "enum": ["True", "False", "Unknown"]},
        "reason": {"type": "string", "minLength": 1},
        "message": {"type": "string"},
        "lastTransitionTime": {"type": "string", "format": "date-time"},
        "observedGeneration": {"type": "integer"},
    },
}


def definition(api_version, kind):
    """A stand-in for a definition that is not at hand. It checks only a parent's conditions."""
    group, version = api_version.split("/")
    status = OPEN | ({"properties": {"conditions": {"type": "array", "items": CONDITION}}} if kind in PLANNERS else {})
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": OPEN, "status": status}}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.{group}"},
        "spec": {
            "group": group,
            "scope": "Cluster" if kind == "IsolationClass" else "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [
                {"name": version, "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
            ],
        },
    }


@pytest.fixture(scope="module")
def server(apiserver):
    kinds = {(watch["api_version"], watch["kind"]) for planner in PLANNERS.values() for watch in planner.watches}
    apiserver.install(definition(*kind) for kind in sorted(kinds) if kind[0] not in ("v1", dpf.POOL_API_VERSION))
    return apiserver


@pytest.fixture
def start(server):
    stores = []

    def start(parent):
        planner, namespace = PLANNERS[parent["kind"]], server.new_namespace()
        objects = [
            merged(parent, {"metadata": {"namespace": namespace}}),
            dpu_cluster("a", namespace),
            dpu_cluster("b", namespace),
        ]
        if planner.kind == "DPUServiceIPAM":
            names = [f"data/dpf/nv-ipam.nvidia.com_{name}.yaml" for name in ("ippools", "cidrpools")]
            server.install(yaml.safe_load(shared(name).read_text()) for name in names)
        if planner.kind == "DPUServiceInterface":
            objects += vpc_objects(namespace)
        stores.append(ApiStore(server, [watch for watch in planner.watches if not watch["remote"]], objects))
        stores.append(ApiStore(server, [watch for watch in planner.watches if watch["remote"]]))
        return planner, World(stores[0], {f"{namespace}/a": stores[1], f"{namespace}/b": MemoryStore()}), stores[1]

    yield start
    for store in stores:
        store.clear()


SELECTOR = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "dpu", "operator": "Exists"}]}]}
FULL = {"metadata": {"labels": {"a": "1"}, "annotations": {"b": "2"}}, "nodeSelector": SELECTOR}
LESS = {"metadata": None, "nodeSelector": None}
ROUTES = {"defaultGateway": True, "routes": [{"dst": "5.0.0.0/8"}]}


@pytest.mark.parametrize(
    ("parent", "edit", "gone"),
    [
        (chain(labels={"a": "1"}), {"template": {"metadata": {"labels": None}}}, "labels"),
        (interface("net"), {"template": {"spec": {"template": {"spec": {"vf": None}}}}}, "virtualNetwork"),
        (nad(ipam=True), {"ipam": False}, "nv-ipam"),
        (merged(subnet(excludeRanges=short("5-24"), **ROUTES), {"spec": FULL}), LESS, "nodeSelector"),
        (network(allocations={"n1": "192.168.1.0/24"}, **ROUTES), {"network": {"routes": None}}, "routes"),
        (network("2001:db8::/48", 64), {"network": {"gatewayIndex": None}}, "gatewayIndex"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_server_accepts_a_whole_life(start, parent, edit, gone):
    planner, world, cluster = start(parent)

    def children():
        return [one for one in cluster.objects() if one["kind"] != "Namespace"]

    def settle():
        for _ in range(2):
            world.settle([planner])
            other_controllers(world)

    settle()
    assert conditions(world.home.get(planner.kind, "p"))["Ready"][0] == "True"
    assert gone in str(children())
    world.home.edit(planner.kind, "p", {"spec": edit})
    settle()
    assert gone not in str(children())
    assert world.plan(planner, "p").actions == []
    world.home.remove(planner.kind, "p")
    world.settle([planner])
    assert (world.home.get(planner.kind, "p"), children()) == (None, [])


def test_only_one_of_two_racing_commits_is_stored(start):
    planner, world, _ = start(subnet())
    world.carry_out(world.plan(planner, "p").actions)
    loser = world.plan(planner, "p")
    world.home.remove("DPUCluster", "a")
    world.carry_out(world.plan(planner, "p").actions)
    with pytest.raises(ApiError, match="409"):
        world.carry_out(loser.actions)
