"""Address pools, as DPU clusters come and go."""

import ipaddress
import itertools

import pytest

from control_plane import definition
from dpf_definitions import LATER, definitions
from dpf_objects import conditions, network, real_dpu_cluster, selecting, subnet
from gpualloc import dpf
from planning import merged

from .rig import (
    History,
    account,
    delete,
    patch,
    until,
)

pytestmark = pytest.mark.apiserver
DPU_CLUSTER = ("provisioning.dpu.nvidia.com/v1alpha1", "DPUCluster")
IPAM = (dpf.API_VERSION, "DPUServiceIPAM")
POOLS = [(dpf.POOL_API_VERSION, "IPPool"), (dpf.POOL_API_VERSION, "CIDRPool")]


def real_definition(api_version, kind):
    """The published one where it is at hand. The test is worth running without its schema too."""
    try:
        return definitions(LATER)[kind]
    except pytest.skip.Exception:
        return definition(api_version, kind)


def open_addresses(pool):
    """What nv-ipam may hand out from the pool."""
    spec = pool["spec"]
    space = ipaddress.ip_network(spec.get("subnet") or spec["cidr"])
    addresses = {int(address) for address in (space.hosts() if "subnet" in spec else space)}
    for closed in spec.get("exclusions", []):
        first, last = (int(ipaddress.ip_address(closed[end])) for end in ("startIP", "endIP"))
        addresses -= set(range(first, last + 1))
    return addresses - ({int(ipaddress.ip_address(spec["gateway"]))} if "gateway" in spec else set())


def test_no_two_pools_share_an_address_as_clusters_come_and_go(home, servers, start, tmp_path):
    namespace, dpus = home.new_namespace(), dict(zip("abc", servers, strict=True))  # The home cluster is `a` too.
    folder = tmp_path / "kubeconfigs"
    folder.mkdir()
    home.install([real_definition(*DPU_CLUSTER), real_definition(*IPAM)])
    credentials = {name: account(server, "dpu-cluster-rbac") for name, server in dpus.items()}
    for name, server in dpus.items():
        server.install(real_definition(*kind) for kind in POOLS)
        (folder / f"{namespace}_{name}").write_text(credentials[name])
    history = History([(server, *kind) for server in servers for kind in POOLS], namespace)

    def add(name):
        return home.create(real_dpu_cluster(name, namespace, on="yes"))

    def pools():
        found = {name: [pool for kind in POOLS for pool in dpus[name].list(*kind, namespace)] for name in dpus}
        return {name: [open_addresses(pool) for pool in some] for name, some in found.items() if some}

    def ipams():
        return [
            ipam for ipam in home.list(*IPAM, namespace) if "status" in ipam and ipam["metadata"]["name"] in parents
        ]

    def settled(names):
        def check():
            held = [
                "".join(entry["dpuCluster"][-1] for entry in ipam["status"].get("dpuClusterAllocations", []))
                for ipam in ipams()
                if conditions(ipam)["DPUIPAMObjectReconciled"][0] == "True"
            ]
            found = pools()
            return (
                held == [names] * 2 and {name: len(found[name]) for name in found} == dict.fromkeys(names, 2) and found
            )

        return until(check, f"pools in {names}")

    def reported(text):
        until(lambda: [text in conditions(one)["DPUIPAMObjectReconciled"][2] for one in ipams()] == [True] * 2, text)

    # Each has room for two clusters, so a third can only have the blocks of one that left.
    parents = {"ips": subnet("10.0.0.0/26", size=10, quota=3), "prefixes": network("10.1.0.0/24", size=26, quota=2)}
    for name, parent in parents.items():
        home.create(merged(selecting(parent, on="yes"), {"metadata": {"namespace": namespace, "name": name}}))
    # The DPU clusters refuse this one's pools, and it is planned first.
    bad = merged(subnet("10.2.0.0/24", gateway="10.2.0.1"), {"spec": {"metadata": {"labels": {"k": "not a label"}}}})
    bad = home.create(merged(bad, {"metadata": {"namespace": namespace, "name": "bad"}}))
    a, b = add("a"), add("b")
    operator = start(f"--dpu-kubeconfigs={folder}")
    before = settled("ab")
    path = home.path(*IPAM, namespace, "bad")
    until(lambda: "not a label" in str(home.request("GET", path).get("status")), "the refusal to be reported")
    delete(home, bad)

    # While no operator runs, one cluster is deleted, its API server and pools living on, and another is added.
    operator.kill()
    delete(home, a)
    c = add("c")
    (folder / f"{namespace}_a").write_text(credentials["a"].replace('"token": "', '"token": "wrong'))
    operator.start()
    until(lambda: "401 Unauthorized" in operator.log.read_text(), "the deleted cluster to be tried")
    assert pools() == before
    (folder / f"{namespace}_a").write_text(credentials["a"])
    assert settled("bc") == {"b": before["b"], "c": before["a"]}

    # A cluster is deselected while it cannot be reached: its blocks wait for its pools.
    (folder / f"{namespace}_b").unlink()
    patch(home, b, {"metadata": {"labels": None}})
    reported(f"cluster {namespace}/b: has no kubeconfig")
    operator.kill()
    add("a")
    operator.start()
    reported(f"no free block left for cluster {namespace}/a")
    assert pools() == {"b": before["b"], "c": before["a"]}
    (folder / f"{namespace}_b").write_text(credentials["b"])
    assert settled("ac") == {"a": before["b"], "c": before["a"]}

    # The operator is killed in the middle of a change.
    patch(home, c, {"metadata": {"labels": None}})
    patch(home, b, {"metadata": {"labels": {"on": "yes"}}})
    until(lambda: len(pools().get("c", [])) < 2, "the first deletion")
    operator.kill()
    operator.start()
    assert settled("ab") == {"a": before["b"], "b": before["a"]}

    for ipam in ipams():
        delete(home, ipam)
    until(lambda: not ipams(), "the finalizers to go")
    assert pools() == {}
    operator.kill()

    most = 0
    for state in history.states():
        addresses = [open_addresses(pool) for pool in state]
        assert all(addresses)
        assert not any(one & other for one, other in itertools.combinations(addresses, 2)), state
        most = max(most, len(state))
    assert most == 4
