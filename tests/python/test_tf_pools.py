"""The planners of clusters, nodes and pools. G1 to G20 are the rows of "What differs" in docs/moving.md."""

import re

import pytest

import gpualloc as ga
from gpualloc import tensor_fusion as tf
from planning import NOW, MemoryStore, World, merged, steps
from tf_objects import (
    CATALOGUE,
    GPU_NODES,
    KEYS,
    amounts,
    claim,
    gpu,
    gpu_node,
    hypervisor,
    in_pool,
    make,
    node,
    pool,
    pool_spec,
    sizes,
    worker,
)

CLUSTER, NODE, GPU_NODE, POOL = tf.cluster_planner(), tf.node_planner(), tf.gpu_node_planner(), tf.pool_planner()
COMPACTION = tf.compaction_planner()
BUYER = POOL.with_options({"provisioning": True, "instance_types": CATALOGUE})


def plan(planner, subject, *others, now=NOW):
    return planner.plan(subject, [subject, *others], now)


def status_of(made, kind=None):
    return next(
        one["body"]["status"] for one in made.actions if one["verb"] == "patch-status" and kind in (None, one["kind"])
    )


def conditions(status):
    return {one["type"]: f"{one['status']}/{one['reason']}" for one in status["conditions"]}


def cluster(*names, phase="Running", vendor=None, **fields):
    spec = {"gpuPools": [{"name": name, "specTemplate": pool_spec()} for name in names], "computingVendor": vendor}
    return make("TensorFusionCluster", "c", spec=spec, status={"phase": phase} | fields.pop("status", {}), **fields)


def owned(name, **fields):
    return pool(name, labels={KEYS.managed_by: "c"}, annotations={KEYS.is_default_pool: "false"}, **fields)


def test_a_cluster_creates_and_deletes_pools_and_g17_the_link_wins():
    made = plan(CLUSTER, cluster("a", "b", labels={KEYS.managed_by: "helm", "team": "x"}), owned("c-a"), owned("c-old"))
    assert steps(made) == ["create GPUPool c-b", "delete GPUPool c-old", "patch-status TensorFusionCluster c"]
    assert made.actions[0]["body"]["metadata"]["labels"] == {KEYS.managed_by: "c", "team": "x"}
    assert (status_of(made)["phase"], conditions(status_of(made)), made.requeue_after) == (
        "Updating",
        {"Ready": "False/ResourcesUpdated"},
        3,
    )


def test_a_cluster_starts_pending_retries_and_sums_its_pools():
    assert conditions(status_of(plan(CLUSTER, cluster(phase=None)))) == {"Ready": "False/NewCreation"}
    world = World(MemoryStore([cluster("a", status={"retryCount": 20}), owned("c-a")]))
    waiting = world.settle([CLUSTER])["TensorFusionCluster"]["c"]
    assert (waiting.actions[0]["counts_retry"], status_of(waiting)["retryCount"], waiting.requeue_after) == (
        True,
        22,
        60,
    )
    running = {"phase": "Running", "totalTFlops": "600", "totalVRAM": "1Gi", "totalNodes": 2}
    status = status_of(plan(CLUSTER, cluster("a", "b"), owned("c-a", status=running), owned("c-b", status=running)))
    assert (sizes(status, "total"), status["totalNodes"], status["readyGPUPools"]) == ("1200/2Gi", 4, ["c-a", "c-b"])
    assert set(conditions(status).values()) == {"True/CheckPassed"}


def test_a_changed_cloud_vendor_is_tested_by_the_host():
    subject = cluster(vendor={"name": "x", "type": "aws"})
    work = plan(CLUSTER, subject).actions[-1]
    assert work["work"] == "test-cloud-connection"
    assert status_of(plan(CLUSTER, merged(subject, work["body"]["on_success"])))["phase"] == "Running"


def test_a_node_joins_the_pool_that_selects_it():
    made = plan(NODE, node(), pool())
    assert steps(made) == ["create GPUNode n1", "patch-status GPUNode n1", "patch Node n1"]
    assert made.actions[0]["body"]["metadata"]["labels"] == {KEYS.managed_by: "p", "tensor-fusion.ai/pool-p": "true"}
    assert made.actions[2]["body"]["metadata"]["labels"] == {KEYS.node_selector_hash: "bd0ed1e3757e1e60"}
    assert steps(plan(NODE, node(spec={"unschedulable": True}), pool())) == []
    assert steps(plan(NODE, node(labels={"gpu": "no"}), pool(), gpu_node())) == ["delete GPUNode n1"]
    assert status_of(plan(NODE, node(deleting=True), pool(), gpu_node()))["phase"] == "Destroying"


def test_a_node_loses_the_old_taint_and_is_tied_to_its_claim():
    old, other = {"key": KEYS.used_by, "value": "tensor-fusion", "effect": "NoSchedule"}, {"key": "x"}
    subject = node(labels={KEYS.node_provisioner: "k"}, spec={"taints": [old, other]})
    bought = pool(spec=pool_spec(provisioningMode="Provisioned"))
    body = plan(NODE, subject, bought, claim("k")).actions[-1]["body"]
    assert (body["spec"]["taints"], body["metadata"]["ownerReferences"][0]["name"]) == ([other], "k")
    assert plan(NODE, subject, bought).actions[-1]["body"]["metadata"]["labels"][KEYS.orphan] == "true"


def test_g13_a_node_in_two_pools_stays_in_its_own():
    assert plan(NODE, node(), pool("z"), pool("a")).actions[0]["body"]["metadata"]["labels"][KEYS.managed_by] == "a"
    made = plan(NODE, node(), pool("z"), pool("a"), gpu_node(labels=in_pool("z")))
    assert (steps(made), made.findings[0]["code"]) == (["patch Node n1"], "overlap")


def test_g14_a_node_that_matches_another_pool_moves():
    world = World(MemoryStore([node(), pool("q"), pool(spec=pool_spec(nodeSelector=None)), gpu_node()]))
    world.settle([NODE, GPU_NODE])
    assert world.home.get("GPUNode", "n1")["metadata"]["labels"][KEYS.managed_by] == "q"


def test_a_vendor_map_stamps_and_clears_vendors():
    mapped = pool(spec=pool_spec(multiVendorNodeSelector={"Z": GPU_NODES, "AMD": GPU_NODES}))
    made = plan(POOL, mapped, node(), node("n2", labels={"gpu": "no", KEYS.hardware_vendor: "Z"}))
    assert [one["body"]["metadata"]["labels"][KEYS.hardware_vendor] for one in made.actions[:2]] == ["AMD", None]


def test_an_unreadable_pool_or_a_missing_listing_deletes_nothing():
    broken = pool(spec=pool_spec(nodeSelector={"nodeSelectorTerms": 7}))
    made = plan(NODE, node(), broken, gpu_node())
    assert (steps(made), made.error, made.findings[0]["object"]) == ([], None, "GPUPool p")
    assert "GPUPool p: spec.nodeManagerConfig.nodeSelector.nodeSelectorTerms: 7" in plan(POOL, broken).error
    snapshot = ga.Snapshot([gpu_node()], kinds=["GPUNode"])
    for planner, subject in ((NODE, node()), (GPU_NODE, gpu_node())):
        made = planner.plan(subject, snapshot, NOW)
        assert (made.actions, "no listing of" in made.error) == ([], True)


def rolled_up(*more, options=None, **notes):
    subject = gpu_node(status={"nodeInfo": {"ramSize": "64Gi", "dataDiskSize": "100Gi"}})
    apps = [{"count": 1, "pods": [{"name": "w", "uid": "uid-w"}]}]
    holder = worker("w", "30/10Gi", on="n1", **({"gpu_ids": "g0", "tflops_limit": 60, "vram_limit": "20Gi"} | notes))
    oversold = pool(spec=pool_spec(capacity={"oversubscription": {}}))
    gpus = gpu("g0", available="70/30Gi", runningApps=apps), gpu("g1")
    return plan(GPU_NODE.with_options(options or {}), subject, node(), oversold, hypervisor(), holder, *gpus, *more)


def test_a_gpu_node_sums_its_gpus():
    made = rolled_up(gpu("lost", annotations={KEYS.gpu_missing_since: "x"}, phase="Unknown"), gpu("bad", size="x/1"))
    status = status_of(made)
    stems = "total", "available", "virtual", "virtualAvailable"
    assert [sizes(status, stem) for stem in stems] == ["200/80Gi", "170/70Gi", "1k/182Gi", "940/162Gi"]
    assert (status["totalGPUPods"], list(status["allocatedPods"]), len(made.actions), len(made.findings)) == (
        1,
        ["g0"],
        1,
        1,
    )
    assert (
        rolled_up(options={"progressive_migration": True}).actions[-1]["body"]["spec"]["taints"][0]["effect"]
        == "PreferNoSchedule"
    )


def test_g5_a_limit_counts_once_for_each_gpu():
    assert sizes(status_of(rolled_up(gpu_ids="g0,g1")), "virtualAvailable") == "880/142Gi"


@pytest.mark.parametrize(
    ("others", "work"),
    [
        ([node(status={}), hypervisor()], []),
        ([node(status={}), hypervisor(phase="Pending")], ["remove-hypervisor"]),
        ([node(status={})], []),
        ([node()], ["create-hypervisor"]),
        ([node(), hypervisor(deleting=True)], ["replace-hypervisor"]),
        ([node(), hypervisor(phase="Pending")], []),
    ],
)
def test_g15_a_node_that_cannot_serve_goes_pending_with_its_gpus(others, work):
    made = plan(GPU_NODE, gpu_node(), pool(), gpu("g0"), *others)
    assert [one["work"] for one in made.actions if one["verb"] == "host"] == work
    assert status_of(made, "GPUNode")["phase"] == status_of(made, "GPU")["phase"] == "Pending"


def test_a_gpu_node_waits_for_a_driver_and_goes_with_its_node():
    made = plan(GPU_NODE, gpu_node(), pool(), node(labels={"nvidia.com/gpu-driver-upgrade-state": "pod-restart"}))
    assert (made.actions, made.requeue_after) == ([], 6)
    assert steps(plan(GPU_NODE, gpu_node(), pool())) == ["delete GPUNode n1"]


def test_a_gpu_needs_its_node_and_gets_a_user():
    assert status_of(plan(tf.gpu_planner(), gpu("g0", usedBy=None), gpu_node())) == {"usedBy": "tensor-fusion"}
    assert '"n1" is no GPUNode' in plan(tf.gpu_planner(), gpu("g0")).error


def test_a_pool_sums_its_nodes_in_any_phase():
    made = plan(POOL, pool(), gpu_node(status=status_of(rolled_up())), gpu_node("n2", phase="Pending"))
    wanted = {
        "totalNodes": 2,
        "readyNodes": 1,
        "notReadyNodes": 1,
        "totalTFlops": "200",
        "virtualTFlops": "1k",
        "phase": "Updating",
    }
    assert status_of(made).items() >= wanted.items()
    assert status_of(plan(POOL, pool()))["phase"] == "Running"
    assert status_of(plan(POOL, pool(spec=pool_spec(capacity={"minResources": {"vram": 1}}))))["phase"] == "Updating"
    made = plan(POOL, pool(spec={"nodeManagerConfig": {}}))
    assert (made.error, steps(made)) == ("GPUPool p: spec.componentConfig: is missing", ["patch-status GPUPool p"])


def buying(*more, phase="Running", provisioner=None, now=NOW, **bounds):
    capacity = {f"{key}Resources": amounts(value) if isinstance(value, str) else value for key, value in bounds.items()}
    spec = pool_spec(
        capacity=capacity, provisioningMode="Provisioned", nodeProvisioner={"nodeClass": "k"} | (provisioner or {})
    )
    have = gpu_node(total="200/80Gi", available="50/30Gi", phase=phase)
    return plan(BUYER, pool(spec=spec), have, make("GPUNodeClass", "k"), *more, now=now)


def bought(made):
    return [one["body"]["spec"]["instanceType"] for one in made.actions if one["verb"] == "create"]


def events(made):
    return [one["body"]["reason"] for one in made.actions if one["verb"] == "event"]


def test_a_pool_buys_the_cheapest_type_that_closes_its_gap():
    made = buying(min="600/100Gi")
    order = made.actions[1]["body"]
    assert (bought(made), order["spec"]["tflopsOffered"], order["spec"]["vramOffered"]) == (["big"], "500", "96Gi")
    assert re.fullmatch("p-[a-z]{8}", order["spec"]["nodeName"])
    assert order["metadata"]["annotations"] == {KEYS.hourly_pricing: "3.500000"}
    assert (status_of(made)["provisioningPhase"], made.requeue_after) == ("Provisioning", 6)
    assert bought(buying(warm="150/20Gi")) == ["small"] * 2
    assert bought(buying(warm="150/20Gi", phase="Pending")) == bought(buying(min="600/0", now=NOW - 86400 + 17)) == []
    assert len(bought(buying(min="1M/0"))) == 100


def test_g1_a_purchase_never_passes_the_maximum():
    for most, types in (("250/1Ti", []), ("200/1Ti", []), ("340/1Ti", ["small"] * 2)):
        made = buying(min="600/100Gi", max=most)
        assert (bought(made), events(made), made.findings[0]["code"]) == (
            types,
            ["MaxResourceConstraintReached"],
            "shortfall",
        )


def test_g2_an_absent_dimension_has_no_maximum():
    assert bought(buying(min="600/100Gi", max={"tflops": "1k"})) == ["big"]


def test_g3_what_is_on_order_comes_from_the_claims():
    assert bought(buying(claim("k1", "500/96Gi", "Pending"), min="600/100Gi")) == []
    assert bought(buying(claim("k1", "500/96Gi", "Pending", deleting=True), min="600/100Gi")) == ["big"]
    assert bought(buying(claim("k1", "?/96Gi", "Pending"), min="600/100Gi")) == []


def test_g16_requirements_and_budgets_are_honoured_or_refused():
    def needing(key, *values, operator="In"):
        return buying(
            min="600/0", provisioner={"gpuRequirements": [{"key": key, "operator": operator, "values": values}]}
        )

    assert bought(needing("kubernetes.io/os", "linux")) == ["small"] * 7
    spot = needing("karpenter.sh/capacity-type", "Spot").actions[1]["body"]
    assert (spot["spec"]["capacityType"], spot["metadata"]["annotations"][KEYS.hourly_pricing]) == ("Spot", "1.234567")
    assert needing("topology.kubernetes.io/zone", "a", "b").actions[1]["body"]["spec"]["zone"] in ("a", "b")
    for made, words in (
        (needing("topology.kubernetes.io/region"), "values: allows no value"),
        (needing("kubernetes.io/arch", operator="Exists"), 'operator: "Exists" is not In'),
        (needing("colour", "red"), 'key: "colour"'),
        (needing("kubernetes.io/os", "windows"), "no priced type"),
        (buying(min="600/0", provisioner={"budget": {"budgetExceedStrategy": "AlertAndTerminateVM"}}), "AlertOnly"),
    ):
        assert (bought(made), words in made.error) == ([], True)
    assert events(buying(min="600/0", provisioner={"budget": {"budgetPerDay": "80"}})) == ["BudgetExceeded"]


def compacting(*more, mode="AutoSelect", least="100/40Gi", now=NOW, **fields):
    capacity = {"minResources": amounts(least), "warmResources": amounts(least)}
    objects = [worker("w", on="a"), gpu("ga", "a", available="40/20Gi"), gpu("gb", "b"), gpu("gc", "c")]
    for name in "abc":
        objects += [node(name), gpu_node(name, "100/40Gi", labels=in_pool(claim=f"k{name}")), claim(f"k{name}")]
    made = plan(
        COMPACTION, pool(spec=pool_spec(capacity=capacity, provisioningMode=mode), **fields), *objects, *more, now=now
    )
    assert made.requeue_after == 60
    return [step for step in steps(made) if step != "patch-status GPUPool p"]


def test_compaction_gives_up_what_the_pool_can_spare():
    assert compacting() == ["patch Node b"]
    assert compacting(mode="Provisioned") == ["delete GPUNodeClaim kb", "event GPUPool p", "patch GPUPool p"]
    assert compacting(gpu_node("b", "100/40Gi", labels=in_pool() | {KEYS.do_not_disrupt: "true"})) == ["patch Node c"]
    assert compacting(claim("new", phase="Pending")) == compacting(now=NOW - 86400 + 299) == []


def test_compaction_keeps_its_period_unless_asked():
    recent = {"lastCompactionTime": "2025-12-31T23:59:30Z"}
    assert compacting(status=recent) == []
    assert compacting(status=recent, annotations={KEYS.manual_compaction: "2025-12-31T23:59:58Z"}) == ["patch Node b"]
    for period, seconds in ((None, 300), ("1h1.5m", 3690), ("soon", 60)):
        assert plan(COMPACTION, pool(spec=pool_spec(nodeCompaction={"period": period}))).requeue_after == seconds


def test_g4_a_chosen_node_is_counted_once():
    chosen = node("b", labels={KEYS.should_delete: "true"})
    assert compacting(chosen) == compacting(claim("kb", deleting=True), mode="Provisioned") == []
    assert compacting(chosen, least="40/20Gi") == ["patch Node c"]


def test_a_template_is_kept_while_a_pool_uses_it():
    planner, user = tf.scheduling_template_planner(), pool(spec=pool_spec(template="t"))
    world = World(MemoryStore([make("SchedulingConfigTemplate", "t"), user, pool("other")]))
    world.settle([planner])
    world.home.remove("SchedulingConfigTemplate", "t")
    assert events(world.settle([planner])[planner.name]["t"]) == ["InUse"]
    assert POOL.affected({"object": world.home.get(planner.kind, "t")}, world.snapshot()) == [("", "p")]
    world.home.edit("GPUPool", "p", {"spec": {"schedulingConfigTemplate": None}})
    world.settle([planner])
    assert world.home.all(planner.kind) == []
    assert (
        '"Random" is not one of' in plan(planner, make(planner.kind, "t", spec={"placement": {"mode": "Random"}})).error
    )


def test_node_classes_and_profiles_are_checked():
    classes, profiles = tf.node_class_planner(), tf.workload_profile_planner()
    user = pool(spec=pool_spec(nodeProvisioner={"nodeClass": "k"}))
    assert events(plan(classes, make("GPUNodeClass", "k", deleting=True), user)) == ["InUse", "UnusedReference"]
    assert (
        "subnetSelectorTerms[0]" in plan(classes, make("GPUNodeClass", "k", spec={"subnetSelectorTerms": [{}]})).error
    )
    for spec, words in (
        ({"poolName": "q"}, '"q" is no GPUPool'),
        ({"gpuCount": 200}, "spec.gpuCount: 200"),
        ({"resources": {"requests": amounts("2/1"), "limits": amounts("1/1")}}, "within its limit"),
    ):
        assert words in plan(profiles, make("WorkloadProfile", "f", ns="ml", spec=spec)).error
    going = make("WorkloadProfile", "f", ns="ml", deleting=True)
    assert events(plan(profiles, going, worker("w", workload_profile="f"))) == ["InUse"]
