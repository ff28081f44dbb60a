"""All twelve planners together, from a new cluster to its deletion: in memory from seeds, and on a real API server."""

import random

import pytest

from gpualloc import tensor_fusion as tf
from planning import MemoryStore, World, merged
from tf_objects import (
    CATALOGUE,
    KEYS,
    READY,
    amounts,
    client,
    connection,
    gpu,
    hypervisor,
    make,
    node,
    pool_spec,
    sizes,
    spoiled,
    workload,
)
from tf_site import WATCHES, CachingStore, definitions


def planners(ns, pinned):
    options = {
        "GPUNode": {"hypervisor_namespace": ns, "progressive_migration": True},
        "GPUPool": {"provisioning": True, "instance_types": CATALOGUE},
        "GPU": {"pin_workers": pinned},
        "TensorFusionConnection": {"pin_workers": pinned},
        "TensorFusionWorkload": {"pin_workers": pinned, "gpu_infos": [{"fullModelName": "A100", "fp16TFlops": 312}]},
    }
    return [planner.with_options(options.get(planner.name, {})) for planner in tf.planners()]


def objects(ns, pinned):
    oversold = {"oversubscription": {}, "warmResources": amounts("50/1Gi")}
    cloud = pool_spec(
        capacity={"minResources": amounts("100/1Gi")},
        nodeSelector=None,
        provisioningMode="Provisioned",
        nodeProvisioner={"nodeClass": "k"},
    )
    pools = [
        {"name": "a", "specTemplate": pool_spec(capacity=oversold, template="t")},
        {"name": "b", "specTemplate": cloud},
    ]
    made = [
        make("TensorFusionCluster", "c", spec={"gpuPools": pools}),
        make("SchedulingConfigTemplate", "t", spec={"placement": {"mode": "CompactFirst"}}),
        make("GPUNodeClass", "k", spec={}),
        make("WorkloadProfile", "f", ns=ns, spec={"poolName": "c-a"}),
        node("tf-1"),
        node("tf-2"),
        hypervisor("tf-1", ns),
        hypervisor("tf-2", ns),
        gpu("g1", "tf-1", pool="c-a", usedBy=None),
        gpu("g2", "tf-2", pool="c-a"),
        workload(ns=ns, hash=None, poolName="c-a", replicas=2, gangScheduling={"minMembers": 2}),
        client(ns, annotations={KEYS.pending_owned_workload: "wl"}),
    ]
    if not pinned:
        made += [workload("own", ns, hash=None, poolName="c-a"), connection("c2", ns=ns, of="own")]
    return [merged(one, {"metadata": {"uid": None, "finalizers": None, "creationTimestamp": None}}) for one in made]


def workers(store, ns):
    pods = [one for one in store.all("Pod") if one["metadata"]["namespace"] == ns]
    return [one for one in pods if one["metadata"].get("labels", {}).get(KEYS.component) == "worker"]


def live_through(store, ns, pinned, dice=None):
    world, all_planners = World(store), planners(ns, pinned)
    world.now = 4_000_000_000  # Long after anything was created, so that no planner waits for it to age.

    def kubelet(_):
        assert len(store.all("GPUNodeClaim")) <= 2
        new = [one for one in workers(store, ns) if one.get("status", {}).get("phase") != "Running"]
        for one in new:
            where = "v1", "Pod", ns, one["metadata"]["name"]
            store.patch(where, {"status": {"phase": "Running", "podIP": "10.0.0.7", **READY}}, status=True)
        return bool(new)

    def settle():
        plans = world.settle(all_planners, dice, kubelet)
        return {name: plan.error for some in plans.values() for name, plan in some.items() if plan.error}

    assert settle() == {}
    assert len(workers(store, ns)) == (2 if pinned else 3)
    assert {
        one["status"]["phase"] for one in store.all("TensorFusionConnection") + store.all("TensorFusionWorkload")
    } == {"Running"}
    assert [one["spec"]["instanceType"] for one in store.all("GPUNodeClaim")] == ["small"] * 2
    assert sizes(store.get("GPUPool", "c-a")["status"], "available") == ("140/60Gi" if pinned else "200/80Gi")

    store.edit("TensorFusionWorkload", "wl", {"spec": {"replicas": 1, "gangScheduling": None, "qos": "high"}})
    store.edit(
        "TensorFusionCluster",
        "c",
        {"spec": {"gpuPools": store.get("TensorFusionCluster", "c")["spec"]["gpuPools"][:1]}},
    )
    assert settle() == {}
    world.now += 3600
    assert settle() == {}
    assert (store.get("TensorFusionCluster", "c")["status"]["phase"], store.all("GPUNodeClaim")) == ("Running", [])
    assert any(KEYS.should_delete in one["metadata"]["labels"] for one in store.all("Node"))
    assert store.get("TensorFusionConnection", "c1")["status"]["workerName"] in [
        one["metadata"]["name"] for one in workers(store, ns)
    ]

    for kind, name in (("TensorFusionWorkload", "wl"), ("SchedulingConfigTemplate", "t"), ("TensorFusionCluster", "c")):
        store.remove(kind, name)
    settle()
    assert [store.all(kind) for kind in ("TensorFusionCluster", "GPUPool", "GPUNode", "SchedulingConfigTemplate")] == [
        []
    ] * 4
    assert len(workers(store, ns)) == (0 if pinned else 1)


@pytest.mark.parametrize("pinned", [False, True])
@pytest.mark.parametrize("seed", [None, 1, 2])
def test_plans_settle_even_when_cut_off(seed, pinned):
    live_through(MemoryStore(objects("ml", pinned)), "ml", pinned, seed and random.Random(seed))


def test_every_planner_maps_events_and_survives_malformed_objects():
    world = World(MemoryStore(objects("ml", False)))
    world.settle(planners("ml", False))
    snapshot, dice = world.snapshot(), random.Random(3)
    for kind, name, planner, expected in (
        ("GPUPool", "c-a", tf.cluster_planner(), [("", "c")]),
        ("GPUPool", "c-a", tf.node_planner(), [("", "tf-1"), ("", "tf-2")]),
        ("GPUPool", "c-a", tf.workload_planner(), [("ml", "own"), ("ml", "wl")]),
        ("GPUPool", "c-b", tf.node_class_planner(), [("", "k")]),
        ("GPUPool", "c-a", tf.scheduling_template_planner(), [("", "t")]),
        ("GPUPool", "c-a", tf.workload_profile_planner(), [("ml", "f")]),
        ("GPUPool", "c-a", tf.compaction_planner(), [("", "c-a")]),
        ("Pod", "hypervisor-tf-2", tf.gpu_node_planner(), [("", "tf-2")]),
        ("GPUNode", "tf-1", tf.gpu_planner(), [("", "g1")]),
        ("GPUNode", "tf-1", tf.pool_planner(), [("", "c-a")]),
        ("Pod", "c2", tf.connection_planner(), [("ml", "c2")]),
        ("TensorFusionConnection", "c1", tf.pod_planner(), [("ml", "app")]),
    ):
        assert planner.affected({"object": world.home.get(kind, name)}, snapshot) == expected

    everything, failures = world.home.objects(), 0
    for _ in range(150):
        at = dice.randrange(len(everything))
        part = dice.choice([key for key in ("spec", "status", "metadata") if key in everything[at]])
        seen = [*everything[:at], everything[at] | {part: spoiled(everything[at][part], dice)}, *everything[at + 1 :]]
        snapshot.sync(seen)
        for planner in planners("ml", dice.random() < 0.5):
            planner.affected({"object": everything[at]}, snapshot)
            subjects = [one for one in seen if one["kind"] == planner.kind]
            failures += sum(planner.plan(one, snapshot, world.now).error is not None for one in subjects)
    assert failures > 0


@pytest.mark.apiserver
@pytest.mark.parametrize("pinned", [False, True])
def test_a_real_api_server_accepts_every_write(apiserver, pinned):
    apiserver.install(definitions("current"))
    ns = apiserver.new_namespace()
    store = CachingStore(apiserver, WATCHES, objects(ns, pinned))
    try:
        live_through(store, ns, pinned)
    finally:
        store.clear()
