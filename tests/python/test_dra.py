"""The allocator of claims: its choices, its reasons and its life cycle."""

import copy
import functools

import pytest

import gpualloc as ga
from control_plane import MERGE_PATCH, ApiError
from dra_objects import (
    API,
    DRIVER,
    captured,
    claim,
    counters,
    device,
    device_class,
    gpus,
    holding,
    named,
    node,
    partition,
    picked,
    request,
    resource_slice,
    template,
)
from support import vectors

INDEX = f"device.attributes['{DRIVER}'].index"
POD = ga.Owner("ml", "train", "uid-train")


def allocator(*objects, **options):
    return ga.dra.Allocator([device_class(), *objects], now=0, **options)


def on_one_node(devices, *others, **spec):
    return [node("n1"), resource_slice("n1", devices, **spec), *others]


def event(change, changed):
    return {"type": change, "object": changed}


def available(claims, on="n1"):
    return claims.explain([claim("probe")], on).reasons["probe/gpu"]["available"]


def test_the_smallest_device_serves_unless_first_fit_is_asked_for():
    objects = on_one_node([device("large", "80Gi"), device("small", "24Gi"), device("tiny", "8Gi")])
    wanted = [claim("a", request(capacity={"requests": {"memory": "16Gi"}}))]
    assert picked(allocator(*objects).explain(wanted, "n1")) == ["small"]
    assert picked(allocator(*objects, first_fit=True).explain(wanted, "n1")) == ["large"]


def test_a_partition_goes_where_it_rules_out_the_fewest_others():
    devices = [partition(f"small-{at}", "5Gi", **{f"s{at}": 1}) for at in range(3)]
    devices.append(partition("large", "10Gi", s0=1, s1=1))
    objects = on_one_node(devices, sharedCounters=[{"name": "card", "counters": counters(s0=1, s1=1, s2=1)}])
    assert picked(allocator(*objects).explain([claim("a")], "n1")) == ["small-2"]


def test_an_earlier_request_leaves_a_later_one_its_first_alternative():
    options = [request(f"{INDEX} == {at}", name=name) for at, name in enumerate(["best", "other"])]
    flexible = {"name": "b", "firstAvailable": [{"name": one["name"], **one["exactly"]} for one in options]}
    verdict = allocator(*gpus("n1", 2)).explain([claim("a", request(), flexible)], "n1")
    assert picked(verdict) == ["gpu-1", "gpu-0"]
    assert int(verdict.score) == 8


def test_the_fuller_node_scores_higher():
    survey = allocator(*gpus("n1", 4), *gpus("n2", 4), node("n3"), holding("h", "n2", "gpu-0")).survey(claim("a"))
    assert [one["result"] for one in survey.values()] == ["allocated", "allocated", "unfit"]
    assert survey["n2"]["score"] > survey["n1"]["score"]


@pytest.mark.parametrize(
    ("name", "on", "result", "cause", "rejections", "words"),
    [
        ("train-1", "h100-1", "unfit", "in-use", {"in-use": 5, "taint": 1}, "wants 4 devices and 2 are available"),
        ("pinned", "h100-1", "unfit", "taint", {"selector": 7, "taint": 1}, "gpu.nvidia.com/xid"),
        ("large-1", "a100-mig-1", "unfit", "counter", {"in-use": 1, "counter": 1}, "memory-slice-0"),
        ("infer-2", "l4-shared-1", "unfit", "capacity", {"capacity": 1}, "2554Mi of memory left"),
        ("by-index", "h100-1", "error", "selector", {"selector-error": 8}, "no such key: index"),
        ("old-class", "h100-1", "error", "missing-class", {}, "gpu.example.com"),
    ],
)
def test_a_refusal_counts_the_devices_by_the_first_check_that_they_fail(name, on, result, cause, rejections, words):
    objects = captured()
    verdict = ga.dra.Allocator(objects).explain([named(objects, "ResourceClaim", name)], on)
    assert (verdict.result, verdict.cause, bool(verdict)) == (result, cause, False)
    counted = {one["check"]: one["devices"] for request in verdict.reasons.values() for one in request["rejections"]}
    assert rejections.items() <= counted.items()
    assert words in verdict.message


def test_a_constraint_is_named():
    wanted = claim("a", request(allocationMode="All"), constraints=[{"matchAttribute": f"{DRIVER}/index"}])
    verdict = allocator(*gpus("n1", 2)).explain([wanted], "n1")
    assert (verdict.result, verdict.cause) == ("unfit", "constraint")
    assert f"matchAttribute {DRIVER}/index" in verdict.message


def test_a_selector_error_is_told_even_if_another_device_serves():
    objects = on_one_node([device("bare"), device("good", attributes={"index": 0})])
    verdict = allocator(*objects).explain([claim("a", request(f"{INDEX} == 0"))], "n1")
    assert picked(verdict) == ["good"]
    assert f"{DRIVER}/n1/bare: no such key: index" in verdict.message


def test_a_selector_of_several_lines_is_quoted_on_one():
    wanted = claim("a", request("device.driver == 'a' ||\n  device.driver == 'b'\n"))
    message = allocator(*gpus("n1", 1)).explain([wanted], "n1").message
    assert message.endswith(""" not selected by "device.driver == 'a' || device.driver == 'b'\"""")


def test_an_overdrawn_counter_blocks_only_the_devices_that_consume_it():
    devices = [partition("a", left=1), partition("b", left=1), partition("c", left=1), partition("d", right=1)]
    sets = [{"name": "card", "counters": counters(left=1, right=1)}]
    claims = allocator(*on_one_node(devices, holding("x", "n1", "a"), holding("y", "n1", "b"), sharedCounters=sets))
    assert picked(claims.explain([claim("new")], "n1")) == ["d"]
    assert [(one["code"], one["others"]) for one in claims.findings] == [
        ("overcommitted", ["resourceclaim ml/x", "resourceclaim ml/y"])
    ]


def test_an_old_generation_gives_nothing_even_where_the_new_one_does_not_reach():
    moved = resource_slice("n2", [device("gpu-0")], name="new", pool="n1", generation=2)
    claims = allocator(*gpus("n1", 1), node("n2"), moved)
    assert (available(claims, "n1"), available(claims, "n2")) == (0, 1)


def test_a_taint_rule_lasts_as_long_as_its_object():
    spec = {"deviceSelector": {"pool": "n1", "device": "gpu-0"}, "taint": {"key": "repair", "effect": "NoSchedule"}}
    rule = {"apiVersion": API, "kind": "DeviceTaintRule", "metadata": {"name": "repair"}, "spec": spec}
    claims = allocator(*gpus("n1", 1), *gpus("n2", 1), rule)
    assert (available(claims, "n1"), available(claims, "n2")) == (0, 1)
    assert claims.explain([claim("a", request(tolerations=[{"key": "repair", "operator": "Exists"}]))], "n1")
    claims.apply(event("DELETED", rule))
    assert available(claims) == 1


def test_a_node_sees_a_pool_once_its_labels_select_it():
    term = {"matchExpressions": [{"key": "rack", "operator": "In", "values": ["a"]}]}
    claims = allocator(
        node("n1"), resource_slice(None, [device("d")], pool="rack", nodeSelector={"nodeSelectorTerms": [term]})
    )
    assert available(claims) == 0
    claims.apply(event("MODIFIED", node("n1", {"rack": "a"})))
    assert claims.explain([claim("a")], "n1").allocations[0]["nodeSelector"] == {"nodeSelectorTerms": [term]}


@pytest.mark.parametrize(
    ("objects", "wanted", "words"),
    [
        (on_one_node([{"name": "d", "attributes": {"ids": {"ints": [1]}}}]), request(), "ints"),
        (on_one_node([device("d", nodeAllocatableResources={"cpu": {}})]), request(), "nodeAllocatableResources"),
        (on_one_node([device("d", "lots")]), request(), '"lots" is not a quantity'),
        (gpus("n1", 1), request(derivedAttributes=[{"name": "x"}]), "derivedAttributes"),
        (gpus("n1", 1), request("url('https://a').getHost() == 'a'"), "not supported"),
        ([*gpus("n1", 1), claim("x") | {"status": {"allocation": {"devices": {"results": [{}]}}}}], request(), "ml/x"),
    ],
)
def test_what_is_not_read_leaves_the_answer_undecided(objects, wanted, words):
    claims = allocator(*objects, claim("a", wanted))
    verdict = claims.explain([claim("a", wanted)], "n1")
    assert verdict.result == "undecided"
    assert words in verdict.message
    assert any(words in finding["message"] for finding in claims.findings)


@pytest.mark.parametrize(
    ("claims", "on", "words"),
    [
        ([claim("a", request(count=0))], "n1", r"resourceclaim ml/a: spec.devices.requests\[0\].exactly.count"),
        ([template("a", {"name": "gpu", "exact": {}})], "n1", r"template ml/a: .*\[0\]: must have exactly or first"),
        ([claim("a"), claim("a")], "n1", "is given twice"),
        ([claim("a")], "n9", '"n9" is not among the Node objects'),
        ([node("n1")], "n1", "is not ResourceClaim"),
        ([claim(f"c{at}") for at in range(257)], "n1", "limit of 256"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(claims, on, words):
    own = allocator(*gpus("n1", 1))
    with pytest.raises(ga.Error, match=words):
        own.allocate(claims, on)
    assert available(own) == 1


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("true" + " " * 10240, "limit of 10240"),
        ("(" * 200 + "true" + ")" * 200, "levels deep"),
        ("[0,1,2,3,4,5,6,7,8,9].all(x, " * 8 + "true" + ")" * 8, "steps"),
        (f"'{'a' * 60}!'.matches('^(a+)+$')", "steps|backtracks"),
    ],
    ids=["size", "depth", "steps", "backtracking"],
)
def test_a_selector_has_limits(expression, words):
    with pytest.raises(ga.Error, match=words):
        ga.dra.Selector(expression).matches(DRIVER, device("d"))


def test_a_reservation_holds_its_devices_until_its_deadline():
    claims = allocator(*gpus("n1", 1), reservation=60)
    first = claims.allocate([claim("a")], "n1", now=0)
    assert claims.allocate([claim("a")], "n1", now=30).to_dict()["actions"] == first.actions
    with pytest.raises(ga.Refused, match="held by ml/a") as refusal:
        claims.allocate([claim("b")], "n1", now=30)
    assert refusal.value.reason == "no-fit"
    claims.sync([device_class(), *gpus("n1", 1)], now=31)
    claims.expire(89)
    assert available(claims) == 0
    claims.expire(90)
    assert available(claims) == 1


def test_a_stored_claim_confirms_with_the_devices_that_it_shows():
    claims = allocator(*gpus("n1", 2), claim("a"))
    assert picked(claims.allocate([claim("a")], "n1", now=0)) == ["gpu-0"]
    claims.apply(event("MODIFIED", holding("a", "n1", "gpu-1")), now=1)
    claims.apply(event("MODIFIED", claim("a")), now=2)  # Late.
    claims.expire(1000)
    assert not claims.cancel(claim("a"))
    assert picked(claims.explain([claim("b")], "n1")) == ["gpu-0"]
    again = claims.allocate([claim("a")], "n1")
    assert (picked(again), again.actions) == (["gpu-1"], [])
    claims.apply(event("MODIFIED", claim("a", version=3)), now=1001)
    assert available(claims) == 2


def test_nobody_frees_a_namesakes_devices():
    claims = allocator(*gpus("n1", 1))
    claims.allocate([claim("a")], "n1")
    earlier = claim("a")
    earlier["metadata"]["uid"] = "earlier"
    claims.apply(event("DELETED", earlier))
    assert not claims.cancel(earlier)
    assert available(claims) == 0
    claims.apply(event("DELETED", claim("a", version=2)))
    assert available(claims) == 1
    with pytest.raises(ga.Refused, match="has been deleted"):
        claims.allocate([claim("a")], "n1")


def test_claims_are_reserved_together_or_not_at_all():
    claims = allocator(*gpus("n1", 2))
    with pytest.raises(ga.Refused):
        claims.allocate([claim("a"), claim("b", request(count=2))], "n1")
    assert available(claims) == 2
    claims.allocate([claim("a"), claim("b")], "n1")
    assert claims.cancel(ga.Owner("ml", "b"))
    assert available(claims) == 1


def test_an_allocated_claim_keeps_its_pods_to_its_node():
    shared = holding("a", "n1", "gpu-0", pods=["first"])
    claims = allocator(*gpus("n1", 1), *gpus("n2", 1), shared)
    assert claims.explain([shared], "n2").cause == "allocated-elsewhere"
    (write,) = claims.allocate([shared], "n1", POD).actions
    assert write["precondition"] == {"uid": "uid-a", "resource_version": "2"}
    assert [one["name"] for one in write["body"]["status"]["reservedFor"]] == ["first", "train"]
    crowded = holding("a", "n1", "gpu-0", pods=[f"p{at}" for at in range(256)], version=3)
    with pytest.raises(ga.Refused, match="256 consumers"):
        claims.allocate([crowded], "n1", POD)


def test_an_allocation_that_the_watch_has_not_shown_yet_counts():
    claims = allocator(*gpus("n1", 2))
    assert picked(claims.allocate([holding("a", "n1", "gpu-0"), claim("b")], "n1")) == ["gpu-0", "gpu-1"]
    assert available(claims) == 0


def test_nothing_is_handed_out_before_a_listing_of_claims():
    claims = ga.dra.Allocator()
    claims.sync([device_class(), *gpus("n1", 1)], kinds=["Node", "DeviceClass", "ResourceSlice"])
    with pytest.raises(ga.Refused) as refusal:
        claims.allocate([claim("a")], "n1")
    assert refusal.value.reason == "not-ready"
    claims.sync([], kinds=["ResourceClaim"])
    assert claims.allocate([claim("a")], "n1")


def test_a_listing_frees_the_claim_that_it_lacks():
    claims = allocator(*gpus("n1", 1), holding("a", "n1", "gpu-0"), holding("b", "n1", "gpu-0"))
    assert [finding["code"] for finding in claims.findings] == ["duplicate"]
    claims.sync([], kinds=["ResourceClaim"])
    assert [finding["code"] for finding in claims.findings] == ["leaked", "leaked"]
    assert available(claims) == 1


def carry_out(apiserver, action):
    path = apiserver.path(action["api_version"], action["kind"], action["namespace"], action["name"])
    suffix = "/status" if action["verb"] == "patch-status" else ""
    return apiserver.request("PATCH", f"{path}{suffix}?fieldValidation=Strict", action["body"], MERGE_PATCH)


@pytest.mark.apiserver
def test_an_api_server_stores_allocations_with_every_feature(apiserver):
    seen = set()
    for case in vectors("dra/allocate"):
        on = next((name for name, one in case["expect"].items() if one["result"] == "allocated"), None)
        if on is None or seen.issuperset(case["tags"]):
            continue
        seen.update(case["tags"])
        namespace = apiserver.new_namespace()
        labels = {"metadata": {"labels": {"resource.kubernetes.io/admin-access": "true"}}}
        apiserver.request("PATCH", apiserver.path("v1", "Namespace", name=namespace), labels, MERGE_PATCH)
        stored = [
            apiserver.create(one | {"metadata": {"namespace": namespace, "name": one["metadata"]["name"]}})
            for one in case["claims"]
        ]
        made = ga.dra.Allocator(case["objects"]).allocate(stored, on, ga.Owner(namespace, "pod", "uid"))
        written = [carry_out(apiserver, action) for action in made.actions]
        assert [one["status"]["allocation"] for one in written[1::2]] == made.allocations, case["id"]
    assert {"admin-access", "config", "consumable-capacity", "node-selector", "taints"} <= seen


@pytest.mark.apiserver
def test_an_api_server_takes_the_writes_once(apiserver):
    write = functools.partial(carry_out, apiserver)
    objects, namespace = captured(), apiserver.new_namespace()
    hardware = [one for one in objects if one["kind"] in ("Node", "DeviceClass", "ResourceSlice")]
    claims, rival = ga.dra.Allocator(hardware), ga.dra.Allocator(hardware, first_fit=True)
    for source, on in (
        ("train-0", "h100-1"),
        ("flexible", "h100-1"),
        ("notebook", "h100-1"),
        ("small-0", "a100-mig-1"),
        ("infer-0", "l4-shared-1"),
    ):
        spec = copy.deepcopy(named(objects, "ResourceClaim", source)["spec"])
        stored = apiserver.create(
            {
                "apiVersion": API,
                "kind": "ResourceClaim",
                "metadata": {"namespace": namespace, "name": source},
                "spec": spec,
            }
        )
        made = claims.allocate([stored], on, ga.Owner(namespace, "first", "uid-1"))
        assert [action["verb"] for action in made.actions] == ["patch", "patch-status"]
        *_, written = map(write, made.actions)
        assert written["status"]["allocation"] == made.allocations[0]
        assert written["metadata"]["finalizers"] == [ga.dra.FINALIZER]

        late = rival.allocate([stored], on)
        with pytest.raises(ApiError, match="409"):
            write(late.actions[0])
        if picked(late) != picked(made):
            with pytest.raises(ApiError, match="immutable"):
                write(late.actions[1])

        claims.apply(event("MODIFIED", written))
        (joining,) = claims.allocate([stored], on, ga.Owner(namespace, "second", "uid-2")).actions
        assert [one["name"] for one in write(joining)["status"]["reservedFor"]] == ["first", "second"]
