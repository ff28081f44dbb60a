"""`Cluster` and the command line on clusters whose devices come by DRA."""

import json

import pytest

import gpualloc as ga
from dra_objects import (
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
    request,
    resource_slice,
    template,
)
from support import run, save

CHECKED = {"scheduler_checks": True}


def pod(name="new", *, shares=None, made_from=None, limits=None, **spec):
    spec["containers"] = [{"name": "main", "resources": {"limits": limits or {}}}]
    if shares or made_from:
        spec["resourceClaims"] = [
            {"name": "dev", "resourceClaimName" if shares else "resourceClaimTemplateName": shares or made_from}
        ]
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "ml", "name": name}, "spec": spec}


def cluster(*objects):
    return ga.Cluster([device_class(extendedResourceName="example.com/gpu"), template("one"), claim("spare"), *objects])


@pytest.fixture
def dump(tmp_path):
    return save(tmp_path, "dump.json", {"kind": "List", "items": captured()})


def test_each_waiting_pod_of_the_captured_cluster_has_its_cause(dump):
    causes = {
        "train-1": "free devices of class gpu.nvidia.com that it selects, without the taint gpu.nvidia.com/xid",
        "pinned": "lack of devices of class gpu.nvidia.com that it selects, without the taint gpu.nvidia.com/xid",
        "large-1": "memory-slice-0",
        "infer-2": "the capacity memory",
        "by-index": ".index == 0 (no such key: index)",
        "old-class": "the DeviceClass gpu.example.com, which does not exist",
        "no-claim": "the ResourceClaim team-a/absent, which does not exist",
    }
    groups = json.loads(run("pending", "-f", dump, "-o", "json").stdout)["groups"]
    assert sorted(group["pods"] for group in groups) == sorted([f"team-a/{name}"] for name in causes)
    for group in groups:
        assert causes[group["pods"][0].removeprefix("team-a/")] in group["message"]
        assert group["prospect"] != "cannot-tell"


def test_explain_names_the_pods_that_are_in_the_way(dump):
    objects = captured()
    nearest = ga.Cluster(objects).explain(named(objects, "Pod", "infer-2"), **CHECKED).nearest_miss
    assert (nearest["node"], nearest["obstacles"][0]["holders"]) == (
        "l4-shared-1",
        ["team-a/infer-0", "team-a/infer-1"],
    )
    done = run("explain", "team-a/infer-2", "-f", dump)
    assert done.exit_code == 1
    assert "2554Mi" in done.stdout


@pytest.mark.parametrize(("name", "count"), [("classic", 2), ("small-0", 6), ("large-0", 0), ("notebook-0", 104)])
def test_capacity_on_the_captured_cluster(name, count):
    objects = captured()
    assert ga.Cluster(objects).capacity(named(objects, "Pod", name), **CHECKED).count == count


def test_top_shows_claims_and_only_partitions_that_could_be_had_together(dump):
    nodes = {one["name"]: one for one in json.loads(run("top", "-f", dump, "-o", "json").stdout)["nodes"]}
    (shared,) = nodes["l4-shared-1"]["devices"]
    assert (shared["free"]["memory"], [one["pods"] for one in shared["holders"]]) == (2554, [["infer-0"], ["infer-1"]])
    assert nodes["a100-mig-1"]["totals"]["total"]["memory"] <= 2 * 40960
    assert [one["id"] for one in nodes["h100-1"]["devices"] if one["status"] == "tainted"] == ["gpu-7"]
    assert "team-b/notebook-1" in run("top", "-f", dump).stdout


def test_audit_finds_nothing_in_the_captured_cluster(dump):
    done = run("audit", "-f", dump)
    assert done.exit_code == 0
    assert "6 ResourceSlice" in done.stdout
    assert "Not read" not in done.stdout


def test_usage_has_the_devices_of_no_listed_node():
    own = cluster(*gpus("b", 1), gpus("a", 2)[1], resource_slice(None, [device("d")], pool="rack", allNodes=True))
    assert [(one["name"], one["totals"]["devices"]) for one in own.usage()] == [("(shared)", 1), ("a", 2), ("b", 1)]
    assert [one["status"] for one in own.usage()] == ["ready", "unknown", "ready"]


def test_a_share_of_a_device_is_simulated_as_a_share():
    quarter = holding("x", "n1", "d")
    quarter["status"]["allocation"]["devices"]["results"][0] |= {"shareID": "s", "consumedCapacity": {"memory": "4Gi"}}
    own = cluster(node("n1"), resource_slice("n1", [device("d", allowMultipleAllocations=True)]), quarter)
    assert [one["memory"] for one in own.usage()[0]["devices"][0]["holders"]] == [4096]
    assert ga.Simulation.of(own).run("best-fit").pods == 5  # As many as ask for no more than 130% of it.


def test_a_template_of_a_workload_counts_for_each_replica():
    spec = {"replicas": 3, "template": {"spec": pod(made_from="one")["spec"]}}
    deployment = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"namespace": "ml", "name": "a"},
        "spec": spec,
    }
    other = deployment | {"metadata": {"namespace": "ml", "name": "b"}}
    report = cluster(*gpus("n1", 4)).explain_all([deployment, other], **CHECKED)
    assert [one.together for one in report.templates] == [3, 1]


def test_audit_finds_a_device_held_twice_an_overdrawn_counter_and_a_pod_that_is_gone():
    sets = [{"name": "card", "counters": counters(s0=1)}]
    published = resource_slice("n1", [partition("a", s0=1), partition("b", s0=1), device("c")], sharedCounters=sets)
    alive = pod("alive", shares="x", nodeName="n1")
    alive["metadata"]["uid"] = "uid-alive"
    claims = [holding("x", "n1", "a", "c", pods=["alive"]), holding("y", "n1", "b", "c", pods=["gone"])]
    problems = ga.reports.audit([node("n1"), device_class(), published, alive, *claims])["problems"]
    assert sorted((one["code"], one["object"]) for one in problems) == [
        ("duplicate", "resourceclaim ml/x"),
        ("leaked", "resourceclaim ml/y"),
        ("overcommitted", f"pool {DRIVER}/n1"),
    ]
    assert all("claim" in one["remedy"] for one in problems)


@pytest.mark.parametrize("command", ["explain", "capacity"])
@pytest.mark.parametrize(("hardware", "status"), [([], 3), ([device_class(), resource_slice("n2", [device("d")])], 1)])
def test_a_pod_with_a_claim_never_fits_a_node_without_devices(tmp_path, command, hardware, status):
    objects = [node("cpu-1"), claim("gpu"), pod("train", shares="gpu"), *hardware]
    assert (
        run(command, "ml/train", "-f", save(tmp_path, "dump.json", {"kind": "List", "items": objects})).exit_code
        == status
    )


def test_copies_share_a_named_claim_and_each_get_one_from_a_template():
    own = cluster(*gpus("n1", 2), *gpus("n2", 3))
    assert own.capacity(pod(made_from="one"), **CHECKED).count == 5
    assert own.capacity(pod(shares="spare"), **CHECKED).count == 110  # The pods of one node.


def test_a_claim_takes_no_more_than_256_pods():
    big = [node("n1", pods="500"), resource_slice("n1", [device("d")]), holding("x", "n1", "d", pods=["a", "b"])]
    assert cluster(*big).capacity(pod(shares="x"), **CHECKED).count == 254


def test_a_class_serves_its_resource_only_where_no_plugin_does():
    own = cluster(*gpus("dra", 2), node("both", **{"example.com/gpu": "3"}), gpus("both", 8)[1], node("cpu"))
    assert own.capacity(pod(limits={"example.com/gpu": 1}), **CHECKED).count == 2 + 3
    assert own.capacity(pod(limits={f"{ga.dra.CLASS_RESOURCE_PREFIX}gpu": 2}), **CHECKED).count == 1 + 4
    assert own.place(pod(limits={"example.com/gpu": 1}), ["dra", "both"], **CHECKED).node == "both"
    with pytest.raises(ga.Refused):
        own.place(pod("other", limits={"example.com/gpu": 1}), ["dra"], **CHECKED)


def test_an_init_container_uses_the_devices_of_later_ones():
    def init(count):
        return [{"name": "init", "resources": {"limits": {"example.com/gpu": count}}}]

    own = cluster(*gpus("n1", 6))
    assert [
        own.capacity(pod(limits={"example.com/gpu": 2}, initContainers=init(n)), **CHECKED).count for n in (1, 3)
    ] == [3, 2]


def test_place_takes_a_pod_only_once_its_claims_have_devices():
    own = cluster(*gpus("n1", 1), *gpus("n2", 1), holding("x", "n2", "gpu-0"))
    assert own.place(pod(shares="x"), **CHECKED).node == "n2"
    with pytest.raises(ga.Refused, match="no devices yet"):
        own.place(pod("other", made_from="one"), **CHECKED)


def test_a_manifest_brings_its_own_template_and_class(tmp_path):
    wanted = request(deviceClassName="late", count=2)
    late = device_class("late", f"device.attributes['{DRIVER}'].index >= 2")
    manifest = save(
        tmp_path, "job.json", {"kind": "List", "items": [late, template("pair", wanted), pod(made_from="pair")]}
    )
    done = run("explain", manifest, "-f", save(tmp_path, "dump.json", {"kind": "List", "items": gpus("n1", 4)}))
    assert done.exit_code == 0
    assert "gpu-2" in done.stdout
    assert "no ResourceClaim objects" in done.stdout


def test_a_quota_on_a_class_limits_new_claims():
    key = "gpu.deviceclass.resource.k8s.io/devices"
    quota = {
        "kind": "ResourceQuota",
        "metadata": {"namespace": "ml", "name": "q"},
        "status": {"hard": {key: "3"}, "used": {key: "1"}},
    }
    room = cluster(*gpus("n1", 8), quota).capacity(pod(made_from="one"), **CHECKED)
    assert (room.count, room.reason) == (2, "ResourceQuotaNotFit")


def test_what_would_not_fit_an_idle_node_never_fits():
    def prospect(**devices):
        own = cluster(*gpus("n1", 3), holding("x", "n1", "gpu-0", "gpu-1"), claim("pair", request(count=2), **devices))
        return own.explain(pod(shares="pair"), **CHECKED).prospect

    assert prospect() == "not-now"
    assert prospect(constraints=[{"matchAttribute": f"{DRIVER}/index"}]) == "never-fits"


def test_a_selector_that_fails_on_another_node_puts_a_fit_in_doubt():
    by_index = claim("x", request(f"device.attributes['{DRIVER}'].index == 0"))
    own = cluster(*gpus("n1", 1), node("n2"), resource_slice("n2", [device("bare")]), by_index)
    report = own.explain(pod(shares="x"), **CHECKED)
    assert report.prospect == "cannot-tell"
    assert "no such key: index" in report.unchecked[0]["message"]
    own.apply({"type": "MODIFIED", "object": node("n1", {"indexed": "yes"})})
    assert own.explain(pod(shares="x", nodeSelector={"indexed": "yes"}), **CHECKED).prospect == "fits"


def test_a_report_keeps_its_reasons_when_the_cluster_changes():
    held = holding("x", "n1", "gpu-0")
    own = cluster(*gpus("n1", 1), held)
    before = own.explain(pod(made_from="one"), **CHECKED)
    own.apply({"type": "DELETED", "object": held})
    assert own.explain(pod(made_from="one"), **CHECKED).prospect == "fits"
    del own
    assert "held by ml/x" in before.nodes["n1"].objections[0]["message"]


def test_slices_may_come_before_or_after_their_nodes():
    machine, published = gpus("n1", 1)
    for first, second in ((machine, published), (published, machine)):
        own = cluster(first)
        own.apply({"type": "ADDED", "object": second})
        assert own.explain(pod(made_from="one"), **CHECKED).best == ["n1"]


@pytest.mark.parametrize("left_out", [["ResourceClaim"], ["DeviceClass", "ResourceSlice", "ResourceClaim"]])
def test_a_listing_that_omits_what_its_pods_hold_cannot_tell(left_out):
    objects = [one for one in captured() if one["kind"] not in left_out]
    own = ga.Cluster(objects)
    for name in ("classic", "small-0"):
        assert own.capacity(named(objects, "Pod", name), **CHECKED).prospect == "cannot-tell"
    assert "kind ResourceClaim" in [one["object"] for one in own.unchecked()]


def test_omitted_claims_are_a_doubt_until_the_last_pod_that_has_one_is_gone():
    holders = [pod(name, shares=name, nodeName="n1") for name in ("a", "b")]
    own = ga.Cluster([device_class(), template("one"), *gpus("n1", 2), *holders])
    for holder in reversed(holders):
        assert own.explain(pod(made_from="one"), **CHECKED).prospect == "cannot-tell"
        own.apply({"type": "DELETED", "object": holder})
    assert own.explain(pod(made_from="one"), **CHECKED).prospect == "fits"
