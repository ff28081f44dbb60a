"""From pools to nodes, and the conflict check."""

import random

import pytest
import yaml

import gpualloc as ga
from dpf_objects import codes, holding, network, ranges, served, short, subnet
from gpualloc import dpf
from planning import merged
from support import shared

A, B = "d/a", "d/b"


def blocks(pool, nodes, *entries):
    pool = {**pool, "status": {"allocations": list(entries)}}
    return {one["nodeName"]: one.get("prefix", one.get("startIP")) for one in dpf.assign_nodes(pool, nodes).allocations}


def node(name, **labels):
    return {"kind": "Node", "metadata": {"name": name, "labels": labels}}


def test_nodes_of_a_subnet():
    pool = dpf.plan_ipam(subnet(excludeRanges=short("5-24")), [A, B]).pool(A)
    assignment = dpf.assign_nodes(pool, ["n4", "n3", "n2", "n1"])
    expected = zip(["n1", "n2", "n3"], short("1-10 21-30 31-40"), strict=True)
    assert assignment.allocations == [{"nodeName": name, **block} for name, block in expected]
    assert assignment.usable == {"n1": short("2-4"), "n2": short("25-30"), "n3": short("31-40")}
    assert (assignment.unserved, assignment.event) == (["n4"], "NoFreeRanges")


def test_nodes_of_a_network():
    plan = dpf.plan_ipam(network(allocations={"m1": "192.168.1.0/24"}), [A, B])
    assignment = dpf.assign_nodes(plan.pool(A), ["n1", "n2", "n3", "n4"])
    assert assignment.allocations[0] == {"nodeName": "n1", "prefix": "192.168.0.0/24", "gateway": "192.168.0.1"}
    assert [one["prefix"] for one in assignment.allocations[1:]] == ["192.168.2.0/24", "192.168.3.0/24"]
    assert assignment.usable["n1"] == ranges("2-254", "192.168.0.")
    assert (assignment.unserved, assignment.event) == (["n4"], "NoFreePrefixes")
    assert blocks(plan.pool(B), ["m1", "m2"]) == {"m1": "192.168.1.0/24", "m2": "192.168.4.0/24"}


def test_small_prefixes_reserve_nothing():
    pool = dpf.plan_ipam(network(size=31, index=0), [A]).pool(A)
    assert dpf.assign_nodes(pool, ["n"]).usable == {"n": ranges("192.168.0.1")}
    loopback = dpf.assign_nodes(dpf.plan_ipam(network(size=32, index=None), [A]).pool(A), ["n"])
    assert loopback.allocations == [{"nodeName": "n", "prefix": "192.168.0.0/32"}]
    assert loopback.usable == {"n": ranges("192.168.0.0")}


def test_closed_blocks():
    assert blocks(dpf.plan_ipam(subnet(size=1), [A]).pool(A), ["n"]) == {"n": "10.0.0.2"}
    for excluded, prefix in [("0-254", "192.168.1.0/24"), ("1-254", "192.168.0.0/24")]:
        pool = dpf.plan_ipam(network(excludeRanges=ranges(excluded, "192.168.0.")), [A]).pool(A)
        assert blocks(pool, ["n"]) == {"n": prefix}


def test_which_entries_are_kept():
    pool = dpf.plan_ipam(subnet(), [A]).pool(A)
    third, foreign = short("21-30 41-50")
    entries = [
        {"nodeName": name, **block} for name, block in [("gone", third), ("c", third), ("b", third), ("a", foreign)]
    ]
    assert blocks(pool, ["a", "b", "c"], *entries) == {"a": "10.0.0.1", "b": "10.0.0.11", "c": "10.0.0.21"}

    def entry(name, number, gateway=1):
        return {"nodeName": name, "prefix": f"192.168.{number}.0/24", "gateway": f"192.168.{number}.{gateway}"}

    pool = dpf.plan_ipam(network(quota=9, allocations={"s": "192.168.8.0/24"}), [A]).pool(A)
    entries = [entry("a", 5), entry("b", 5), entry("c", 6, gateway=2), entry("d", 8), entry("e", 7), entry("s", 4)]
    numbers = {name: int(prefix.split(".")[2]) for name, prefix in blocks(pool, list("abcdes"), *entries).items()}
    assert numbers == {"a": 0, "b": 1, "c": 2, "d": 3, "e": 7, "s": 8}


@pytest.mark.parametrize(
    ("terms", "matching"),
    [
        ([], ""),
        ([{}], ""),
        ([{"matchExpressions": [{"key": "n", "operator": "Gt", "values": ["1"]}]}], "b"),
        ([{"matchExpressions": [{"key": "n", "operator": "Lt", "values": ["2"]}]}], "a"),
        ([{"matchExpressions": [{"key": "n", "operator": "NotIn", "values": ["1"]}]}], "bc"),
        (
            [
                {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]},
                {"matchExpressions": [{"key": "n", "operator": "DoesNotExist"}]},
            ],
            "ac",
        ),
    ],
)
def test_node_selectors(terms, matching):
    pool = dpf.plan_ipam(merged(subnet(), {"spec": {"nodeSelector": {"nodeSelectorTerms": terms}}}), [A]).pool(A)
    assert "".join(blocks(pool, [node("a", n="1"), node("b", n="2"), node("c")])) == matching


def test_capacity_is_the_number_of_nodes_that_get_a_usable_address():
    chance = random.Random(1)
    nodes = [f"n{at:03}" for at in range(70)]
    for _ in range(150):
        starts = [chance.randrange(60) for _ in range(chance.randrange(8))]
        excluded = short(" ".join(f"{start}-{start + chance.randrange(4)}" for start in starts))
        ipam = chance.choice(
            [
                subnet("10.0.0.0/26", chance.randint(1, 5), 4, f"10.0.0.{chance.randrange(9)}", excludeRanges=excluded),
                network(
                    "10.0.0.0/26", chance.choice([29, 30, 31]), 4, chance.choice([1, None]), excludeRanges=excluded
                ),
            ]
        )
        start = chance.randrange(30)
        plan = dpf.plan_ipam(holding(ipam, {A: short(f"{start}-{start + 9}") if start % 2 else []}), [A])
        usable = dpf.assign_nodes(plan.pool(A), nodes).usable
        assert plan.capacity(A) == sum(map(bool, usable.values())), ipam


def test_a_split_by_hand_overlaps_without_conflict():
    first, second = yaml.safe_load_all(shared("data/dpf/manual-split.yaml").read_text())
    one, other = dpf.plan_ipam(first, [A]), dpf.plan_ipam(second, [B])
    assert one.allocations[0]["ipRanges"] == ranges("10.0.0.1-10.0.2.0")
    assert other.allocations[0]["ipRanges"] == ranges("10.0.1.1-10.0.3.0")
    pools = {A: served(one.pool(A), ["a1", "a2"]), B: served(other.pool(B), ["b1", "b2"])}
    assert pools[A]["status"]["allocations"][1]["startIP"] == pools[B]["status"]["allocations"][0]["startIP"]
    assert dpf.assign_nodes(pools[B], ["b1"]).usable["b1"] == ranges("10.0.2.0")
    assert dpf.find_conflicts(pools) == []


def test_two_objects_over_one_space_conflict():
    one = dpf.plan_ipam(subnet(), [A]).pool(A)
    other = dpf.plan_ipam(merged(subnet(size=4), {"metadata": {"name": "q"}}), [B]).pool(B)
    [future] = dpf.find_conflicts({A: one, B: other})
    assert (future["code"], "10.0.0.2-10.0.0.12," in future["message"]) == ("future-conflict", True)
    now = dpf.find_conflicts({A: served(one, ["n1"]), B: served(other, ["m1"])})[0]
    assert now["message"] == (
        "node m1 of IPPool dpf-operator-system/q in cluster d/b: can give pods 10.0.0.2-10.0.0.4, "
        "and so can node n1 of IPPool dpf-operator-system/p in cluster d/a"
    )
    everything = dpf.plan_ipam(network("::/0", 8, None), [B]).pool(B)
    assert dpf.find_conflicts({A: served(one, ["n1"]), B: served(everything, ["m1"])}) == []


def test_conflicts_over_a_static_prefix():
    plan = dpf.plan_ipam(network(allocations={"m1": "192.168.1.0/24"}), [A, B])
    assert codes(dpf.find_conflicts({name: served(plan.pool(name), ["m1"]) for name in (A, B)})) == ["conflict"]
    earlier = served(dpf.plan_ipam(network(), [A, B]).pool(A), ["n1", "n2"])
    [finding] = dpf.find_conflicts({A: {**plan.pool(A), "status": earlier["status"]}, B: plan.pool(B)})
    assert (finding["code"], finding["others"]) == ("static-held", ["node m1"])
    assert finding["object"].startswith("node n2 ")


def test_many_holders_of_one_address_are_all_named():
    pool = dpf.plan_ipam(subnet(), [A]).pool(A)
    findings = dpf.find_conflicts({f"d/{at}": pool for at in range(100)})
    assert len({name for one in findings for name in [one["object"], *one["others"]]}) == 100
    assert len(findings) < 2000


def test_an_invalid_pool():
    pool = dpf.plan_ipam(subnet(), [A]).pool(A)
    bad = merged(pool, {"spec": {"perNodeBlockSize": 0}})
    with pytest.raises(ga.Error, match="IPPool dpf-operator-system/p: spec: 0 is not"):
        dpf.assign_nodes(bad, ["n"])
    assert codes(dpf.find_conflicts({A: [pool, bad], B: pool})) == ["future-conflict", "unreadable"]
