"""The addresses that `audit` reads beside `status.podIP`, and the pools that it leaves alone."""

import json

import pytest

from gpualloc import dpf, reports
from hami_objects import container, pod
from support import run

NETWORKS = "k8s.v1.cni.cncf.io/network-status"


def attached(name, network, address, key=NETWORKS, **more):
    primary = f"10.244.0.{ord(name)}"
    entries = [{"name": "cluster", "ips": [primary], "default": True}, {"name": network, "ips": [address]}]
    status = {"phase": "Running", "podIP": primary, "podIPs": [{"ip": primary}]}
    return pod(container(), name=name, annotations={key: json.dumps(entries)}, **more) | {"status": status}


def problems(*objects):
    return [(one["code"], one["field"]) for one in reports.audit(objects)["problems"]]


@pytest.mark.parametrize(
    ("first", "second", "duplicate"),
    [
        (("ml/storage", "192.168.50.7"), ("ml/storage", "192.168.50.7"), True),
        (("ml/storage", "192.168.50.7"), ("storage", "192.168.50.7", "k8s.v1.cni.cncf.io/networks-status"), True),
        (("ml/storage", "2001:db8::7"), ("ml/storage", "2001:DB8:0::7"), True),
        (("ml/storage", "192.168.50.7"), ("ml/backup", "192.168.50.7"), False),
        (("ml/storage", "fe80::1"), ("ml/storage", "fe80::1"), False),
    ],
)
def test_a_secondary_address_is_held_once_on_each_network(first, second, duplicate):
    pods = [attached("a", *first), attached("b", *second)]
    assert problems(*pods) == [("duplicate", NETWORKS)] * duplicate
    result = run("audit", stdin=json.dumps(pods))
    assert (result.exit_code, f"{first[1]} on network ml/storage" in result.stdout) == (int(duplicate), duplicate)


def test_the_second_address_of_a_dual_stack_pod_counts():
    pods = [attached(name, name, "192.168.50.7") for name in "ab"]
    for one in pods:
        one["status"]["podIPs"].append({"ip": "fd00::5"})
    assert problems(*pods) == [("duplicate", "status.podIP")]


def test_a_malformed_record_of_networks_is_unreadable():
    broken = attached("a", "storage", "192.168.50.7")
    broken["metadata"]["annotations"][NETWORKS] = "[{"
    assert problems(broken) == [("unreadable", NETWORKS)]


def test_another_plugins_pools_are_named_as_not_read():
    antrea = {"apiVersion": "crd.antrea.io/v1beta1", "kind": "IPPool", "metadata": {"name": "a"}}
    result = run("audit", stdin=json.dumps([attached("a", "storage", "192.168.50.7"), antrea]))
    assert result.exit_code == 0
    assert "No problems in 1 Pod objects." in result.stdout
    assert "Not read: IPPool.crd.antrea.io." in result.stdout


def rail(gateway, **spec):
    static = [{"nodeName": "n1", "prefix": "172.20.0.4/31", "gateway": gateway}]
    spec = {"cidr": "172.20.0.0/29", "perNodeNetworkPrefix": 31, "staticAllocations": static, **spec}
    return {"kind": "CIDRPool", "metadata": {"name": "rail", "namespace": "net"}, "spec": spec}


@pytest.mark.parametrize("index", [{}, {"gatewayIndex": 0}])
def test_a_static_allocations_own_gateway_comes_before_the_index(index):
    nodes = dpf.assign_nodes(rail("172.20.0.5", **index), ["n1", "n2"])
    assert [one.get("gateway") for one in nodes.allocations] == ["172.20.0.5", "172.20.0.0" if index else None]
    assert nodes.usable["n1"] == [{"startIP": "172.20.0.4", "endIP": "172.20.0.4"}]
    held = rail("172.20.0.5", **index) | {"status": {"allocations": nodes.allocations[:1]}}
    [conflict] = (one for one in dpf.find_conflicts({"d/a": held, "d/b": held}) if one["code"] == "conflict")
    assert "can give pods 172.20.0.4," in conflict["message"]


def test_a_static_gateway_outside_its_prefix_makes_the_pool_unreadable():
    [found] = dpf.find_conflicts({"d/a": rail("172.20.0.6")})
    assert (found["code"], found["field"]) == ("unreadable", "spec.staticAllocations[0].gateway")


def test_per_node_exclusions_leave_every_block():
    offsets = [{"startIndex": 0, "endIndex": 3}]
    closing = [{"startIP": "10.0.0.4", "endIP": "10.0.0.6"}]  # With the offsets, all of the first block.
    spec = {"cidr": "10.0.0.0/27", "perNodeNetworkPrefix": 29, "perNodeExclusions": offsets, "exclusions": closing}
    pool = rail(None) | {"spec": spec}
    assert dpf.assign_nodes(pool, ["n1"]).usable == {"n1": [{"startIP": "10.0.0.12", "endIP": "10.0.0.14"}]}
    offsets[0]["endIndex"] = 7
    assert dpf.assign_nodes(pool, ["n1"]).unserved == ["n1"]
    offsets[0]["endIndex"] = 8
    [found] = dpf.find_conflicts({"d/a": pool})
    assert (found["code"], found["field"]) == ("unreadable", "spec.perNodeExclusions[0].endIndex")


def test_nodes_that_split_one_block_by_offsets_do_not_conflict():
    def half(first, last):
        pool = rail(None, perNodeExclusions=[{"startIndex": first, "endIndex": last}])
        return pool | {"status": {"allocations": dpf.assign_nodes(pool, ["n1"]).allocations}}

    for other, conflicts in [(half(1, 1), 0), (half(0, 0), 1)]:
        found = dpf.find_conflicts({"d/a": half(0, 0), "d/b": other})
        assert [one["code"] for one in found].count("conflict") == conflicts
