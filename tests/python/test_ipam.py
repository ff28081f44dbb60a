import ipaddress
import random
from types import MappingProxyType

import pytest

import gpualloc as ga
from dpf_objects import codes, held, holding, made, network, ranges, served, short, subnet
from gpualloc import dpf
from planning import merged
from support import vectors

A, B, C = "d/a", "d/b", "d/c"
TOP = "ffff:ffff:ffff:ffff:ffff:ffff:ffff:"


def refusal(ipam, clusters, **options):
    with pytest.raises(ga.Refused) as caught:
        dpf.plan_ipam(ipam, clusters, **options)
    return caught.value


def test_vectors():
    cases = vectors("ipam")
    assert len(cases) == 600
    for case in cases:
        ipam, clusters = case["object"], case["clusters"]
        if "error" in case["expect"]:
            assert refusal(ipam, clusters, relocate=True).reason == case["expect"]["error"], case["id"]
            continue
        plan = dpf.plan_ipam(ipam, clusters, relocate=True)
        answer = {"allocations": plan.allocations, "exclusions": {name: plan.exclusions(name) for name in clusters}}
        assert answer == case["expect"], case["id"]
        assert dpf.plan_ipam(holding(ipam, plan.allocations), clusters).committed, case["id"]
        pools = {name: plan.pool(name) for name in clusters}
        assert dpf.find_conflicts(pools) == [], case["id"]


def test_a_subnet_is_shared_topped_up_and_reclaimed():
    first = dpf.plan_ipam(subnet(excludeRanges=short("5-24")), [B, A])
    assert held(first) == {A: short("1-10 21-40"), B: short("41-70")}
    assert (first.exclusions(A), first.exclusions(B)) == (short("0 5-24 41-255"), short("0-40 71-255"))
    assert not first.committed

    raised = subnet(quota=4, excludeRanges=short("5-24"))
    second = dpf.plan_ipam(holding(raised, first.allocations), [A, B])
    assert held(second) == {A: short("1-10 21-40 71-80"), B: short("41-70 81-90")}
    assert (second.exclusions(A), second.exclusions(B)) == (short("0 5-24 41-70 81-255"), short("0-40 71-80 91-255"))

    third = dpf.plan_ipam(holding(raised, second.allocations), [B, C])
    assert (held(third)[C], third.exclusions(C)) == (held(second)[A], second.exclusions(A))


def test_a_static_prefix_stays_open_everywhere_and_serves_no_other_node():
    plan = dpf.plan_ipam(network(allocations={"m1": "192.168.1.0/24"}), [A, B])
    assert held(plan) == {A: ranges("0.0-3.255", "192.168."), B: ranges("4.0-7.255", "192.168.")}
    assert plan.exclusions(A) == ranges("4.0-15.255", "192.168.")
    assert plan.exclusions(B) == ranges("0.0-0.255 2.0-3.255 8.0-15.255", "192.168.")
    assert (plan.blocks(A), plan.capacity(A), plan.capacity(B)) == (4, 3, 4)
    [finding] = plan.findings
    assert (finding["code"], finding["others"]) == ("unusable-block", ["cluster d/a"])
    assert "192.168.1.0-192.168.1.255" in finding["message"]


def test_running_out():
    plan = dpf.plan_ipam(network(quota=6), [A, B, C])
    assert [plan.blocks(name) for name in (A, B, C)] == [6, 6, 4]
    assert codes(plan.findings) == ["short"]
    assert plan.findings[0]["message"].endswith("cluster d/c wants 6 blocks and has 4")
    refused = refusal(network(quota=6), [A, B, C, "d/d"])
    assert (refused.reason, refused.wanted, refused.free) == ("exhausted", 6, 0)
    assert str(refused).startswith("DPUServiceIPAM dpf-operator-system/p: 192.168.0.0/20 has no free block")


def test_ipv6():
    plan = dpf.plan_ipam(network("2001:db8::/48", 64, 256), [A, B])
    assert held(plan)[B] == ranges("2001:db8:0:100::-2001:db8:0:1ff:ffff:ffff:ffff:ffff")
    node = {"nodeName": "n", "prefix": "2001:db8:0:100::/64", "gateway": "2001:db8:0:100::1"}
    assert dpf.assign_nodes(plan.pool(B), ["n"]).allocations == [node]


def test_the_pools():
    selector = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "dpu", "operator": "Exists"}]}]}
    metadata = {"labels": {"team": "x", dpf.IPAM_NAME_LABEL: "other"}, "annotations": {"note": "y"}}
    ipam = subnet("10.0.0.9/24", defaultGateway=True, routes=[{"dst": "5.5.0.0/16"}])
    ipam = merged(ipam, {"spec": {"metadata": metadata, "nodeSelector": selector}})
    ipam["metadata"]["annotations"] = {dpf.POOL_NAME_ANNOTATION: "renamed"}
    labels = {"team": "x", dpf.IPAM_NAME_LABEL: "p", dpf.IPAM_NAMESPACE_LABEL: "dpf-operator-system"}
    spec = {
        "subnet": "10.0.0.9/24",
        "perNodeBlockSize": 10,
        "gateway": "10.0.0.1",
        "exclusions": short("0 31-255"),
        "nodeSelector": selector,
        "defaultGateway": True,
        "routes": [{"dst": "5.5.0.0/16"}],
    }
    expected = made("IPPool", "renamed", spec, dpf.POOL_API_VERSION, labels=labels, annotations={"note": "y"})
    assert dpf.plan_ipam(ipam, [A]).pool(A) == expected

    whole = dpf.plan_ipam(network(size=31, quota=None, index=0, defaultGateway=False, routes=[]), [A]).pool(A)
    assert whole["kind"] == "CIDRPool"
    assert whole["spec"] == {"cidr": "192.168.0.0/20", "perNodeNetworkPrefix": 31, "gatewayIndex": 0}


def test_static_prefixes_are_rendered_canonically_and_by_node():
    statics = {"z": "2001:DB8:0:01::/64", "m": "2001:db8:0:2:0::/64"}
    pool = dpf.plan_ipam(network("2001:db8::/48", 64, allocations=statics), [A]).pool(A)
    assert pool["spec"]["staticAllocations"] == [
        {"nodeName": "m", "prefix": "2001:db8:0:2::/64"},
        {"nodeName": "z", "prefix": "2001:db8:0:1::/64"},
    ]


def test_overlapping_holdings_are_refused():
    refused = refusal(holding(subnet(), {B: short("1-30"), A: short("21-50")}), [A, B])
    assert refused.reason == "overlap"
    assert "clusters d/a and d/b both hold 10.0.0.21-10.0.0.30" in str(refused)


def test_a_draining_cluster_keeps_its_blocks_and_gets_no_more():
    plan = dpf.plan_ipam(holding(subnet(), {A: short("1-10")}), [B], draining=[A, C])
    assert held(plan) == {A: short("1-10"), B: short("11-40")}
    assert plan.pool(A) is None
    assert plan.findings == []
    assert refusal(subnet(quota=None), [A, B], draining=[B]).reason == "quota-required"


def test_blocks_that_serve_no_node():
    plan = dpf.plan_ipam(subnet(size=1), [A, B])
    assert (plan.capacity(A), plan.capacity(B), codes(plan.findings)) == (2, 3, ["unusable-block"])
    plan = dpf.plan_ipam(network(excludeRanges=ranges("1-254", "192.168.2.")), [A])
    assert (plan.blocks(A), plan.capacity(A)) == (4, 3)
    assert "192.168.2.0-192.168.2.255 counts towards its quota, but has no usable" in plan.findings[0]["message"]
    assert dpf.plan_ipam(network(size=32, index=0), [A]).capacity(A) == 0


def test_a_shifted_grid():
    before = subnet("10.0.1.0/24", gateway="10.0.1.1")
    after = subnet("10.0.0.0/23", gateway="10.0.1.1")
    with pytest.raises(ga.Error, match=r"spec\.subnet\.subnet: grid-shift"):
        dpf.validate_ipam(after, before)
    dpf.validate_ipam(subnet("10.0.0.0/23", 8), subnet("10.0.1.0/24", 8, gateway="10.0.1.1"))
    dpf.validate_ipam(subnet("10.0.0.0/23"), subnet("10.0.0.0/24"))

    old = dpf.plan_ipam(before, [A])
    plan = dpf.plan_ipam(holding(after, old.allocations), [A])
    assert (plan.allocations, codes(plan.findings)) == (old.allocations, ["off-grid"])
    pool = {**plan.pool(A), "status": served(old.pool(A), ["n1", "n2"])["status"]}
    moved = [(one["startIP"], one["endIP"]) for one in dpf.assign_nodes(pool, ["n1", "n2"]).allocations]
    assert moved == [("10.0.0.251", "10.0.1.4"), ("10.0.1.5", "10.0.1.14")]
    raised = holding(subnet("10.0.0.0/23", quota=4), old.allocations)
    assert held(dpf.plan_ipam(raised, [A]))[A] == ranges("0.1-0.10 1.1-1.30", "10.0.")


def test_a_holder_outside_a_shrunken_space_is_moved_only_on_request():
    ipam = holding(subnet("10.0.0.0/25", 32, 1), {A: short("1-32"), B: short("129-160")})
    plan = dpf.plan_ipam(ipam, [A, B])
    assert (plan.committed, codes(plan.findings), plan.pool(B)) == (True, ["outside"], None)
    assert "cluster d/b holds 10.0.0.129-10.0.0.160" in plan.findings[0]["message"]
    assert held(dpf.plan_ipam(ipam, [A, B], relocate=True)) == {A: short("1-32"), B: short("33-64")}

    full = holding(subnet("10.0.0.0/25", 64, 1), {A: short("1-64"), B: short("129-192")})
    assert dpf.plan_ipam(full, [A, B]).committed
    assert refusal(full, [A, B], relocate=True).reason == "exhausted"


def test_a_holder_partly_outside_keeps_its_whole_blocks_inside():
    ipam = holding(subnet("10.0.0.0/25"), {A: short("101-130")})
    assert held(dpf.plan_ipam(ipam, [A, B])) == {A: short("101-130"), B: short("1-30")}
    assert held(dpf.plan_ipam(ipam, [A], relocate=True)) == {A: short("1-10 101-120")}
    other_family = holding(network("::/0", 8, 1), {A: short("1-10")})
    assert codes(dpf.plan_ipam(other_family, [A]).findings) == ["outside"]
    assert held(dpf.plan_ipam(other_family, [A], relocate=True))[A][0]["startIP"] == "::"


def test_both_ends_of_both_families():
    top = holding(network("255.255.255.0/24", 26, 2), {A: ranges("192-255 128-191", "255.255.255.")})
    assert held(dpf.plan_ipam(top, [A]))[A] == ranges("128-255", "255.255.255.")
    assert held(dpf.plan_ipam(network("0.0.0.0/0", 1, 1), [A, B]))[B] == ranges("128.0.0.0-255.255.255.255")
    everything = dpf.plan_ipam(network("::/0", 128, None, None), [A])
    assert (held(everything)[A], everything.exclusions(A)) == (ranges(f"::-{TOP}ffff"), [])
    assert everything.capacity(A) == 2**63 - 1
    nearly = network("::/0", 128, 5, None, excludeRanges=ranges(f"::-{TOP}fffd"))
    plan = dpf.plan_ipam(holding(nearly, everything.allocations), [A])
    assert (plan.committed, plan.blocks(A), codes(plan.findings)) == (True, 2, ["short"])


def test_no_range_may_end_among_the_ipv4_mapped_addresses():
    assert dpf.plan_ipam(network("::/64", 96, 65534), [A]).blocks(A) == 65534
    for quota in (65535, 65536):
        with pytest.raises(ga.Error, match=r"DPUServiceIPAM .*/p: cluster d/a: .* ::ffff:"):
            dpf.plan_ipam(network("::/64", 96, quota), [A])


def test_no_cost_depends_on_the_size_of_the_space():
    nearly = subnet("10.0.0.0/8", 1, 1, excludeRanges=ranges("10.0.0.0-10.255.255.253"))
    assert held(dpf.plan_ipam(nearly, [A]))[A] == ranges("10.255.255.254")
    assert refusal(nearly, [A, B]).reason == "exhausted"
    shared = {"space": "2001:db8::/64", "size": 1, "gateway": "2001:db8::"}
    whole = ranges("2001:db8::-2001:db8::ffff:ffff:ffff:ffff")
    assert refusal(subnet(**shared, excludeRanges=whole), [A]).reason == "exhausted"
    pool = dpf.plan_ipam(subnet(**shared, quota=1), [A, B]).pool(A)
    assert dpf.assign_nodes(pool, ["n1", "n2"]).unserved == ["n2"]


@pytest.mark.parametrize("order", [[A, B], [B, A]])
def test_holdings_are_loaded_before_anyone_is_served(order):
    plan = dpf.plan_ipam(holding(subnet(size=64, quota=1), {B: short("1-64")}), order)
    assert held(plan) == {A: short("65-128"), B: short("1-64")}


def test_the_network_and_broadcast_addresses_are_never_given():
    calculator = ga.ExclusionCalculator("192.168.21.100/30", block_size=1, quota=1)
    assert calculator.allocate([A, B]) == {A: ranges("192.168.21.101"), B: ranges("192.168.21.102")}
    with pytest.raises(ga.Refused, match="no free block left for cluster d/c"):
        calculator.allocate([A, B, C])


def test_a_lost_status_is_recovered_from_the_pools():
    ipam = subnet(size=64, quota=1)
    pool = dpf.plan_ipam(ipam, [B]).pool(B)
    plan = dpf.plan_ipam(ipam, [A, B], pools={B: pool})
    assert (held(plan), codes(plan.findings)) == ({A: short("65-128"), B: short("1-64")}, ["recovered"])
    recorded = holding(ipam, {A: short("1-64")})
    assert held(dpf.plan_ipam(recorded, [A, B], pools={B: [pool]}))[B] == short("65-128")
    assert codes(dpf.plan_ipam(ipam, [B], pools={B: {**pool, "spec": {}}}).findings) == ["unreadable"]


INVALID = [
    (made("DPUServiceIPAM", "p", {}), "spec: must have exactly one of"),
    (merged(subnet(), {"spec": {"ipv4Network": {}}}), "but has subnet and ipv4Network"),
    (merged(subnet(), {"metadata": {"name": "p" * 64}}), "metadata.name: "),
    (merged(subnet(), {"kind": "Pod"}), 'kind: "Pod" is not DPUServiceIPAM'),
    (subnet("10.0.0/24"), 'spec.subnet.subnet: "10.0.0/24" is not a CIDR'),
    (subnet("::ffff:10.0.0.0/120"), "IPv4-mapped"),
    (subnet(gateway="10.0.0.01"), 'spec.subnet.gateway: "10.0.0.01" is not an IP address'),
    (subnet(gateway=None), "spec.subnet.gateway: is missing"),
    (subnet(gateway="10.0.1.1"), "spec.subnet.gateway: 10.0.1.1 is not inside 10.0.0.0/24"),
    (subnet("::/0"), "spec.subnet.gateway: 10.0.0.1 is not inside ::/0"),
    (subnet("10.0.0.0/31", 1), "spec.subnet.subnet: 10.0.0.0/31 is too small"),
    (subnet("2001:db8::/127", 1), "is too small"),
    (subnet(size=0), "spec.subnet.perNodeIPCount: 0 is not"),
    (subnet(size=255), "spec.subnet.perNodeIPCount: 255 is more"),
    (subnet(size=2**70), "spec.subnet.perNodeIPCount: "),
    (subnet(quota=0), "spec.subnet.blocksPerDPUCluster: 0 is not from 1 to 25"),
    (subnet(quota=26), "26 is not from 1 to 25"),
    (subnet(excludeRanges=short("1 9-5")), "excludeRanges[1].endIP: 10.0.0.9-10.0.0.5 ends before it starts"),
    (subnet(excludeRanges=ranges("10.0.0.1 10.0.0.9-10.0.1.5")), "excludeRanges[1]: 10.0.0.9-10.0.1.5 is not inside"),
    (subnet(routes=[{"dst": "::/64"}]), 'routes[0].dst: "::/64" is not of the family'),
    (subnet(routes=[{"dst": "0.0.0.0/0"}], defaultGateway=True), "beside defaultGateway"),
    (network(size=19), "spec.network.prefixSize: 19 is not from 20 to 32"),
    (network("0.0.0.0/0", 0), "0 is not from 1 to 32"),
    (network("192.168.0.1/20"), "spec.network.network: 192.168.0.1/20 has host bits set; write 192.168.0.0/20"),
    (network(index=0), "spec.network.gatewayIndex: 0 is not the offset"),
    (network(index=255), "gatewayIndex: 255"),
    (network(size=31, index=2), "gatewayIndex: 2"),
    (network(index=None, defaultGateway=True), "spec.network.defaultGateway: needs a gatewayIndex"),
    (network(index=None, routes=[{"dst": "5.0.0.0/8"}]), "spec.network.routes: needs a gatewayIndex"),
    (network(excludeRanges=ranges("192.168.0.1"), exclusions=["1.1.1.1"]), "spec.network.exclusions[0]: 1.1.1.1 is"),
    (network(allocations={"n.1": "192.168.1.0/25"}), "spec.network.allocations.n.1: 192.168.1.0/25 is not a /24"),
    (network(allocations={"n": "192.168.16.0/24"}), "allocations.n: 192.168.16.0/24 is not inside"),
    (network(allocations={"n": "192.168.1.1/24"}), "allocations.n: 192.168.1.1/24 has host bits"),
    (network(allocations={"m": "192.168.1.0/24", "n": "192.168.1.0/24"}), 'is also the prefix of "m"'),
    (network(allocations={"n": "192.168.1.0/24"}, excludeRanges=ranges("1.0-1.255", "192.168.")), "wholly excluded"),
    (
        merged(subnet(), {"spec": {"nodeSelector": {"matchLabels": {}}}}),
        "spec.nodeSelector.matchLabels: is not a field",
    ),
    (merged(subnet(), {"spec": {"metadata": {"labels": {"a": "b c"}}}}), '"b c" is not a label value'),
]


@pytest.mark.parametrize(("ipam", "problem"), INVALID, ids=[problem for _, problem in INVALID])
def test_invalid_objects(ipam, problem):
    for call in (lambda: dpf.validate_ipam(ipam), lambda: dpf.plan_ipam(ipam, [A])):
        with pytest.raises(ga.Error) as caught:
            call()
        assert caught.value.object.startswith("DPUServiceIPAM dpf-operator-system/p")
        assert problem in str(caught.value)


@pytest.mark.parametrize(
    ("changed", "problem"),
    [
        (network("10.0.0.0/16"), "spec.network: cannot replace subnet"),
        (subnet("2001:db8::/64", gateway="2001:db8::1"), "is not of the family of 10.0.0.0/24"),
        (subnet(size=11), "perNodeIPCount: cannot change from 10 to 11"),
        (subnet("10.0.0.0/25"), "10.0.0.0/25 does not contain 10.0.0.0/24"),
        (subnet(quota=None), "blocksPerDPUCluster: cannot be removed"),
        (subnet(quota=2), "cannot be lowered from 3 to 2"),
    ],
)
def test_invalid_updates(changed, problem):
    dpf.validate_ipam(changed)
    with pytest.raises(ga.Error, match=problem):
        dpf.validate_ipam(changed, subnet())


def test_valid_updates_and_the_namespace_policy():
    respelt = made("DPUServiceIPAM", "p", {"ipv4Subnet": subnet(quota=4, gateway="10.0.0.2")["spec"]["subnet"]})
    dpf.validate_ipam(respelt, subnet(excludeRanges=short("5")), required_namespace=dpf.OPERATOR_NAMESPACE)
    dpf.validate_ipam(subnet(), subnet(size=0))
    dpf.validate_ipam(network("2001:db8::/112", 120, index=255))
    with pytest.raises(ga.Error, match="cannot be added later"):
        dpf.validate_ipam(subnet(), subnet(quota=None))
    with pytest.raises(ga.Error, match=r"metadata\.namespace"):
        dpf.validate_ipam(subnet(), required_namespace="other")


def test_a_malformed_status_and_an_unknown_cluster():
    with pytest.raises(ga.Error, match=r'status\.dpuClusterAllocations\[0\]\.ipRanges\[0\]\.startIP: "10.0.0.x"'):
        dpf.plan_ipam(holding(subnet(), {A: short("x-9")}), [A])
    with pytest.raises(ga.Error, match='the plan has no cluster "d/b"'):
        dpf.plan_ipam(MappingProxyType(subnet()), [A]).pool(B)


def test_the_calculator_alone():
    calculator = ga.ExclusionCalculator(
        ipaddress.ip_network("10.0.0.0/24"), block_size=10, gateway="10.0.0.1", quota=3, excluded=["10.0.0.5-10.0.0.24"]
    )
    blocks = calculator.allocate(
        {B: [("10.0.0.41", ipaddress.ip_address("10.0.0.50"))], A: None, C: short("51-60")}, draining=[C]
    )
    assert blocks == {A: short("1-10 21-40"), B: short("41-50 61-80"), C: short("51-60")}
    assert calculator.exclusions(blocks[A]) == short("0 5-24 41-255")
    assert calculator.report(A, blocks[A]) == {"blocks": 3, "capacity": 3, "findings": []}
    for call, problem in [
        (lambda: ga.ExclusionCalculator("10.0.0.0/24"), "block_size: give either it or prefix_size"),
        (
            lambda: ga.ExclusionCalculator("10.0.0.0/24", prefix_size=26, static_prefixes={"n": "x"}),
            "static_prefixes.n",
        ),
        (lambda: calculator.allocate({A: "10.0.0.1"}), "cluster d/a: ranges: .* is not a list"),
        (lambda: calculator.allocate({A: [{"startIP": "10.0.0.1"}]}), "has no endIP"),
        (lambda: calculator.allocate(A), "is text"),
        (lambda: calculator.allocate([A], draining=[B]), "is not among the clusters"),
        (lambda: calculator.exclusions(["\udc80"]), "is not an IP address"),
    ]:
        with pytest.raises(ga.Error, match=problem):
            call()


def test_ipv6_text_agrees_with_the_standard_library():
    chance = random.Random(1)
    calculator = ga.ExclusionCalculator("8000::/1", prefix_size=128, quota=1)
    for _ in range(500):
        groups = [0x8000, *(chance.choice([0, 0, 1, 0xABC]) for _ in range(7))]
        address = ipaddress.IPv6Address(":".join(f"{group:x}" for group in groups))
        assert calculator.allocate({A: [address.exploded.upper()]})[A] == ranges(address.compressed)
