"""The DPF planners on DPF's own definitions, on a real API server that plays the management cluster and the DPU
cluster `a`."""

import pytest

from control_plane import MERGE_PATCH, ApiError
from dpf_definitions import LATER, RELEASES, definitions
from dpf_objects import (
    as_published,
    codes,
    conditions,
    nad,
    network,
    other_controllers,
    real_dpu_cluster,
    selecting,
    short,
    subnet,
    templated,
    vpc_objects,
)
from gpualloc import dpf
from planning import ApiStore, MemoryStore, World, merged

pytestmark = pytest.mark.apiserver
PLANNERS = {planner.kind: planner for planner in dpf.planners()}
OLDEST, NEWEST = RELEASES


@pytest.fixture(scope="module")
def install(apiserver):
    """Replaces the definitions that differ from those wanted."""
    installed = {}

    def install(wanted):
        changed = {kind: one for kind, one in wanted.items() if installed.get(kind) != one}
        apiserver.uninstall(changed.values())
        apiserver.install(changed.values())
        installed.update(changed)

    return install


@pytest.fixture(scope="module")
def release(request):
    """As a fixture of the module, so that pytest runs the tests of one release together."""
    return request.param


@pytest.fixture
def start(apiserver, install, release):
    stores = []

    def start(parent, clusters="ab", **replaced):
        install(definitions(release) | replaced)
        planner, namespace = PLANNERS[parent["kind"]], apiserver.new_namespace()
        version = {"spec": {"version": "v1.30.2"}} if release == OLDEST else {}
        objects = [merged(real_dpu_cluster(name, namespace), version) for name in clusters]
        objects.append(merged(parent, {"metadata": {"namespace": namespace}}))
        if "virtualNetwork" in str(parent):
            objects += vpc_objects(namespace)
        stores.append(ApiStore(apiserver, [watch for watch in planner.watches if not watch["remote"]], objects))
        stores.append(ApiStore(apiserver, [watch for watch in planner.watches if watch["remote"]]))
        remote = {f"{namespace}/a": stores[1], f"{namespace}/b": MemoryStore()}
        return planner, World(stores[0], remote), stores[1]

    yield start
    for store in stores:
        store.clear()


def children(cluster):
    return [one for one in cluster.objects() if one["kind"] != "Namespace"]


def settle(world, planner):
    for _ in range(2):
        plans = world.settle([planner])
        other_controllers(world)
    return plans[planner.name]["p"]


SELECTOR = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "dpu", "operator": "Exists"}]}]}
FULL = {"spec": {"metadata": {"labels": {"a": "1"}, "annotations": {"b": "2"}}, "nodeSelector": SELECTOR}}
LESS = {"metadata": None, "nodeSelector": None}
ROUTES = {"defaultGateway": True, "routes": [{"dst": "5.0.0.0/8"}]}
STATIC = {"allocations": {"n1": "192.168.1.0/24"}}
SWITCHES = {"switches": [{"ports": [{"serviceInterface": {"matchLabels": {"uplink": "p0"}}}]}]}
CHAIN = templated("DPUServiceChain", SWITCHES, labels={"a": "1"})
WHOLE_SUBNET = as_published(subnet(quota=None, **ROUTES))


def interface(**more):
    member = {"pfID": 0, "vfID": 1, "parentInterfaceRef": "p0", **more}
    return templated("DPUServiceInterface", {"interfaceType": "vf", "vf": member}, annotations={"note": "first"})


#: A parent, an edit of its spec, a word that the edit takes out of the child, and the releases that admit it.
LIVES = [
    (CHAIN, {"template": {"metadata": {"labels": None}}}, "labels", RELEASES),
    (interface(), {"template": {"metadata": {"annotations": None}}}, "first", RELEASES),
    (interface(virtualNetwork="net"), {"template": {"metadata": {"annotations": None}}}, "note", [NEWEST]),
    (nad(ipam=True), {"ipam": False}, "nv-ipam", [NEWEST]),
    (merged(WHOLE_SUBNET, FULL), LESS, "nodeSelector", RELEASES),
    (as_published(network(quota=None, **STATIC, **ROUTES)), {"ipv4Network": {"routes": None}}, "routes", RELEASES),
    (merged(subnet(excludeRanges=short("5-24"), **ROUTES), FULL), LESS, "nodeSelector", [LATER]),
    (network(**STATIC, **ROUTES), {"network": {"routes": None}}, "routes", [LATER]),
    (network("2001:db8::/48", 64), {"network": {"gatewayIndex": None}}, "gatewayIndex", [LATER]),
]


@pytest.mark.parametrize(
    ("release", "parent", "edit", "gone"),
    [(name, *life) for name in [*RELEASES, LATER] for *life, releases in LIVES if name in releases],
    ids=lambda value: value if isinstance(value, str) else "",
    indirect=["release"],
)
def test_the_server_accepts_a_whole_life(release, start, parent, edit, gone):
    unrecorded = parent["kind"] == "DPUServiceIPAM" and release != LATER
    planner, world, cluster = start(parent, "a" if unrecorded else "ab")
    last = settle(world, planner)
    assert (last.actions, last.error) == ([], None)
    assert codes(last.findings) == ["unusable-block"] * ("allocations" in str(parent))
    assert conditions(world.home.get(planner.kind, "p"))["Ready"][0] == "True"
    assert gone in str(children(cluster))
    world.home.edit(planner.kind, "p", {"spec": edit})
    settle(world, planner)
    assert gone not in str(children(cluster))
    assert world.plan(planner, "p").actions == []
    world.home.remove(planner.kind, "p")
    world.settle([planner])
    assert (world.home.get(planner.kind, "p"), children(cluster)) == (None, [])


@pytest.mark.parametrize("release", [LATER], indirect=True)
def test_only_one_of_two_racing_commits_is_stored(start):
    planner, world, _ = start(subnet())
    world.carry_out(world.plan(planner, "p").actions)
    loser = world.plan(planner, "p")
    world.home.remove("DPUCluster", "a")
    world.carry_out(world.plan(planner, "p").actions)
    with pytest.raises(ApiError, match="409"):
        world.carry_out(loser.actions)


@pytest.mark.parametrize("release", [NEWEST], indirect=True)
def test_a_selector_of_no_nodes_reaches_the_pool(start):
    planner, world, cluster = start(WHOLE_SUBNET, "a")
    for selector in (None, {"nodeSelectorTerms": []}, None):
        world.home.edit(planner.kind, "p", {"spec": {"nodeSelector": selector}})
        assert settle(world, planner).actions == []
        assert children(cluster)[0]["spec"].get("nodeSelector") == selector


@pytest.mark.parametrize("release", [NEWEST], indirect=True)
def test_an_unrecorded_space_moves_to_another_cluster(start):
    planner, world, cluster = start(selecting(WHOLE_SUBNET, on="yes"))
    for patches in ({"b": "yes"}, {"b": None, "a": "yes"}):
        for name, value in patches.items():
            world.home.edit("DPUCluster", name, {"metadata": {"labels": {"on": value}}})
        last = settle(world, planner)
        assert (last.actions, last.error) == ([], None)
    assert [len(children(one)) for one in world.remote.values()] == [1, 0]
    assert children(cluster)[0]["spec"]["subnet"] == "10.0.0.0/24"


@pytest.mark.parametrize("release", [OLDEST], indirect=True)
def test_two_clusters_are_refused_where_no_quota_can_be_given(start):
    planner, world, cluster = start(WHOLE_SUBNET)
    assert (codes(settle(world, planner).findings), children(cluster)) == (["quota-required"], [])


@pytest.mark.parametrize("release", [OLDEST], indirect=True)
def test_the_defaults_of_a_newer_child_are_left_but_another_writers_change_is_not(apiserver, start):
    planner, world, cluster = start(CHAIN, "a", ServiceChainSet=definitions(NEWEST)["ServiceChainSet"])

    def mtu():
        return children(cluster)[0]["spec"]["template"]["spec"]["switches"][0]["serviceMTU"]

    assert (settle(world, planner).actions, mtu()) == ([], 1500)
    path = apiserver.path(dpf.API_VERSION, "ServiceChainSet", children(cluster)[0]["metadata"]["namespace"], "p")
    switches = [SWITCHES["switches"][0] | {"serviceMTU": 1400}]
    apiserver.request("PATCH", path, {"spec": {"template": {"spec": {"switches": switches}}}}, MERGE_PATCH)
    assert (settle(world, planner).error, mtu()) == (None, 1500)
    assert conditions(world.home.get(planner.kind, "p"))["Ready"][0] == "True"
