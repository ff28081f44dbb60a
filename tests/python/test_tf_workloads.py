"""The planners of workloads, connections and pods, and the GPU allocator."""

import json
import random

import pytest

import gpualloc as ga
from gpualloc import tensor_fusion as tf
from planning import NOW, merged, steps
from tf_objects import KEYS, READY, amounts, client, connection, gpu, make, pool, pool_spec, provider, worker, workload
from tf_pods import codes, reason_of

WORKLOAD = tf.workload_planner().with_options({"template_hash": "h"})
CONNECTION, POD = tf.connection_planner(), tf.pod_planner()
PINNING = {"pin_workers": True, "gpu_infos": [{"fullModelName": "A100", "fp16TFlops": 312}]}


def plan(planner, subject, *others):
    return planner.plan(subject, [pool(), subject, *others], NOW)


def bodies(made, verb):
    return [one["body"] for one in made.actions if one["verb"] == verb]


def removed(made):
    return [one["name"] for one in made.actions if one["verb"] == "delete"]


def serving(name, ready="00", created="00", **more):
    status = {"conditions": [READY["conditions"][0] | {"lastTransitionTime": f"2025-12-31T23:{ready}:00Z"}]}
    fields = {"metadata": {"creationTimestamp": f"2025-12-31T00:{created}:00Z", "resourceVersion": "812"}}
    return worker(name, **({"on": "n1", "hash": "h", "status": status, "fields": fields} | more))


def test_g11_the_template_hash_is_pinned_and_leaves_out_replicas():
    def hash_of(**spec):
        made = plan(tf.workload_planner(), workload(hash=None, **spec))
        assert steps(made) == ["patch-status TensorFusionWorkload wl", "patch TensorFusionWorkload wl"]
        return made.actions[0]["body"]["status"]["podTemplateHash"]

    assert hash_of(replicas=1) == hash_of(replicas=5) == "7e4db16476c87f12"
    assert hash_of(replicas=1, qos="high") != "7e4db16476c87f12"


def test_a_worker_is_made_from_the_pool_and_the_workload():
    over = {
        "metadata": {"labels": {"team": "x"}},
        "spec": {"containers": [{"name": "side"}, {"name": "w", "args": ["-v"]}]},
    }
    subject = workload(replicas=2, gpuIndices=[0, 3], workerPodTemplate=over, gangScheduling={"timeout": "5m"})
    first, second = bodies(plan(WORKLOAD, subject), "create")
    metadata, main = first["metadata"], first["spec"]["containers"][0]
    assert (metadata["generateName"], metadata["finalizers"]) == ("wl-tf-worker-", [KEYS.finalizer])
    assert metadata["labels"] == {
        "team": "x",
        KEYS.component: "worker",
        KEYS.workload: "wl",
        KEYS.pod_template_hash: "h",
    }
    assert " ".join(f"{key.split('/')[1]}={value}" for key, value in metadata["annotations"].items()) == (
        "gang-desired-members=2 gang-enabled=true gang-group-key=ml/wl gang-required-members=2 gang-timeout=5m "
        "gpu-count=1 gpu-indices=0,3 gpupool=p inject-container=tensorfusion-worker isolation=soft qos=medium "
        "tflops-limit=60 tflops-request=30 vram-limit=20Gi vram-request=10Gi"
    )
    assert (main["image"], main["args"], main["ports"][0]["containerPort"]) == ("worker:1", ["-v"], 8000)
    assert first["spec"]["schedulerName"] == "tensor-fusion-scheduler"
    assert tf.decode_claim(second) == tf.decode_claim(first) % 128 + 1


def test_scaling_down_takes_the_least_useful_first():
    pods = serving("w1"), serving("w2", ready="59"), serving("w3", on=None, phase="Pending", status=None)
    assert removed(plan(WORKLOAD, workload(replicas=1), *pods)) == ["w3", "w2"]
    assert removed(plan(WORKLOAD, workload(replicas=1), serving("old"), serving("young", created="30"))) == ["young"]


def test_outdated_workers_all_go_before_any_is_made():
    made = plan(
        WORKLOAD, workload(replicas=5), serving("a", created="30", hash="x"), serving("b", hash="x"), serving("c")
    )
    assert (removed(made), bodies(made, "create")) == (["b", "a"], [])


def test_g12_a_stopped_worker_is_reported_and_replaced():
    made = plan(WORKLOAD, workload(replicas=1), serving("w", phase="Failed"))
    assert steps(made)[1:] == ["event TensorFusionWorkload wl", "delete Pod w", "create Pod "]
    assert bodies(made, "patch-status")[0]["status"]["conditions"][0]["message"] == "Failed workers num: 1"


@pytest.mark.parametrize(
    ("spec", "phase", "reason", "message"),
    [
        ({"replicas": 3}, "Pending", "WaitingForWorkers", "Ready replicas: 1/3"),
        ({"replicas": 1}, "Running", "WorkloadReady", ""),
        ({"replicas": 0}, "Pending", "ScaledToZero", ""),
        ({}, "Running", "WorkloadReady", ""),
        ({"replicas": 2, "gangScheduling": {}}, "Pending", "GangPending", "Ready replicas: 1/2"),
    ],
)
def test_a_workloads_status(spec, phase, reason, message):
    status = bodies(plan(WORKLOAD, workload(**spec), serving("w")), "patch-status")[0]["status"]
    assert (status["phase"], status["conditions"][0]["reason"], status["conditions"][0]["message"]) == (
        phase,
        reason,
        message,
    )


def test_a_deleted_workload_waits_only_for_its_own_workers():
    going = {"deleting": True}
    assert steps(plan(WORKLOAD, workload(replicas=1, fields=going), serving("w"))) == ["delete Pod w"]
    assert steps(plan(WORKLOAD, workload(fields=going), serving("w"))) == ["patch TensorFusionWorkload wl"]


def test_a_missing_or_malformed_input_costs_no_worker():
    for spec, words in (
        ({"poolName": "q"}, "is no GPUPool"),
        ({"workerPodTemplate": {"spec": 3}}, "workerPodTemplate.spec"),
    ):
        made = plan(WORKLOAD, workload(replicas=0, **spec), serving("w", hash="old"))
        assert (made.actions, words in made.error) == ([], True)
    made = plan(WORKLOAD, workload(replicas=2), serving("w"), serving("bad", status={"conditions": 1}))
    assert (steps(made), made.findings[0]["object"]) == (["patch-status TensorFusionWorkload wl"], "Pod ml/bad")


def test_a_gpu_with_a_namespace_is_reported_and_given_to_no_pinned_worker():
    stray = gpu("g0")
    stray["metadata"]["namespace"] = "ml"
    made = plan(WORKLOAD.with_options(PINNING), workload(replicas=1), stray, gpu("g1", "n2"))
    assert [one["metadata"]["annotations"][KEYS.gpu_ids] for one in bodies(made, "create")] == ["g1"]
    assert [finding["message"] for finding in made.findings] == [
        'GPU ml/g0: metadata.namespace: "ml" is set, and a GPU has none'
    ]


def test_pinned_workers_get_gpus_and_a_node_port():
    planner = WORKLOAD.with_options(PINNING)
    other = worker("other", "50/1Gi", ns="x", on="n1", gpu_ids="g0", port_number=40000)
    made = plan(planner, workload(replicas=3), gpu("g0"), gpu("g1", "n2", size="40/40Gi"), other)
    pods = bodies(made, "create")
    assert [
        (one["spec"]["nodeSelector"]["kubernetes.io/hostname"], one["metadata"]["annotations"][KEYS.port_number])
        for one in pods
    ] == [("n1", "40001"), ("n2", "40000")]
    env = {
        one["name"].removeprefix("TENSOR_FUSION_"): one.get("value") for one in pods[0]["spec"]["containers"][0]["env"]
    }
    limits = [json.loads(env[f"CUDA_{name}"])["GPU-g0"] for name in ("UP_LIMIT_TFLOPS", "MEM_LIMIT", "UP_LIMIT")]
    assert (env["NVIDIA_VISIBLE_DEVICES"], env["WORKER_PORT"], limits) == ("GPU-g0", "40001", [60, 20 * 2**30, 20])
    assert (bodies(made, "event")[0]["reason"], made.requeue_after) == ("ScheduleGPUFailed", 3)
    assert bodies(made, "patch-status")[1]["status"]["available"] == amounts("20/29Gi")
    made = plan(
        planner.with_options({"legacy_status": True}), workload(), serving("old"), serving("young", created="30")
    )
    status = bodies(made, "patch-status")[0]["status"]
    assert (removed(made), status["replicas"], status["workerStatuses"][0]["workerIp"]) == (["old"], 2, "10.0.0.7")


def test_passes_over_one_snapshot_pin_as_each_would_alone():
    only_n2 = {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n2"]}]}]}
    subjects = [
        workload("a", "small", replicas=3),
        workload("b", replicas=9),
        workload("c", replicas=9),
        workload("d", replicas=1, nodeAffinity={"requiredDuringSchedulingIgnoredDuringExecution": only_n2}),
        workload("e", replicas=2, resources={"requests": amounts("70/1Gi")}),
    ]
    quota = make("GPUResourceQuota", "q", ns="small", spec={"total": {"maxWorkers": 1}})
    objects = [pool(), quota, gpu("g1"), gpu("g2", "n2"), make("Node", "n2"), *subjects]
    snapshot, planner = ga.Snapshot(objects), WORKLOAD.with_options(PINNING)
    for counts in ([1, 6, 6, 1, 2], [1, 3, 3, 1, 1]):
        together = [planner.plan(one, snapshot, NOW) for one in subjects]
        assert [one.actions for one in together] == [planner.plan(one, objects, NOW).actions for one in subjects]
        assert [len(bodies(one, "create")) for one in together] == counts
        objects.append(worker("full", "100/1", on="n1", gpu_ids="g1"))
        snapshot.apply({"object": objects[-1]})


def test_a_connection_gets_the_least_used_worker():
    others = connection("x", "w1"), connection("y", "w1"), connection("z", "w2")
    pods = serving("w1"), serving("w2"), serving("w3", phase="Pending")
    made = plan(CONNECTION, connection(), workload(replicas=3), *pods, *others)
    assert bodies(made, "patch")[0]["metadata"]["labels"] == {KEYS.worker_name: "w2"}
    assert bodies(made, "patch-status")[0]["status"] == {
        "phase": "Running",
        "workerName": "w2",
        "connectionURL": "native+10.0.0.7+8000+w2-812",
    }
    assert [one["reason"] for one in bodies(made, "event")] == ["WorkerSelected", "ConnectionReady"]
    assert plan(CONNECTION, others[0], workload(replicas=3), *pods, *others).actions == []
    assert "spec.replicas: 0" in plan(CONNECTION, connection(), workload(replicas=0)).error


def test_g6_only_running_workers_of_the_same_namespace_serve():
    pods = serving("a", ns="other"), serving("b", phase="Succeeded"), serving("c", fields={"deleting": True})
    made = plan(CONNECTION, connection(to="b"), workload(replicas=3), *pods)
    assert (bodies(made, "patch-status")[0]["status"], made.requeue_after) == (
        {"phase": "Failed", "workerName": "", "connectionURL": ""},
        6,
    )


def test_a_dynamic_connection_owns_its_worker():
    (metadata,) = (one["metadata"] for one in bodies(plan(CONNECTION, connection(), workload()), "create"))
    assert (metadata["name"], metadata["annotations"][KEYS.dedicated_worker]) == ("c", "true")
    assert metadata["ownerReferences"][0]["kind"] == "TensorFusionConnection"
    assert removed(plan(CONNECTION, connection(), workload(), serving("c", hash="old"))) == ["c"]
    assert "not its worker" in plan(CONNECTION, connection("app"), workload(), client()).error


def test_a_client_gets_its_connection_and_owns_its_workload():
    (made,) = bodies(plan(POD, client("ns")), "create")
    assert (made["metadata"]["namespace"], made["metadata"]["name"], made["metadata"]["labels"]) == (
        "ns",
        "c1",
        {KEYS.workload: "wl"},
    )
    assert (made["spec"], made["metadata"]["ownerReferences"][0]["name"]) == (
        {"workloadName": "wl", "clientPod": "app"},
        "app",
    )
    pending = client(annotations={KEYS.pending_owned_workload: "wl"})
    assert steps(plan(POD, pending, workload(), connection("c1"))) == ["patch TensorFusionWorkload wl", "patch Pod app"]
    assert (plan(POD, pending).actions, "is no TensorFusionWorkload" in plan(POD, pending).error) == ([], True)


def test_a_connection_is_never_made_in_another_namespace_than_its_owners():
    made = plan(POD, merged(client("other"), {"metadata": {"namespace": "ml"}}))
    assert (bodies(made, "create"), '"other" is not the pod\'s namespace' in made.error) == ([], True)


def test_the_pod_planner_says_what_the_allocators_do():
    def work(**more):
        return bodies(plan(POD, worker("w", on="n1", gpu_ids="g0", port_number=42000, index=5, **more)), "host")

    assert work(phase="Failed") == [{"gpus": "release", "host_port": "release", "index_lock": "release"}]
    assert work() == work(phase="Pending", fields={"deleting": True}) == [{"index_lock": "release"}]
    assert work(phase="Pending") == []


def test_g20_the_pod_counter_is_computed():
    def member(name, deleting):
        owners = [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "rs", "uid": "uid-rs", "controller": True}]
        return worker(
            name, pod_counter_key="count", fields={"deleting": deleting, "metadata": {"ownerReferences": owners}}
        )

    def counter(count, *others):
        made = plan(POD, member("w", True), make("ReplicaSet", "rs", ns="ml", annotations={"count": count}), *others)
        assert steps(made)[-1] == "patch Pod w"
        return [one["body"]["metadata"]["annotations"]["count"] for one in made.actions[:-1]]

    assert (counter("2", member("x", False)), counter("1", member("x", False)), counter("1")) == (["1"], [], [None])


def allocator(*objects, **options):
    made = tf.GpuAllocator(**options)
    made.sync([pool(), *objects], now=0)
    return made


def asking(name="new", request="10/4Gi", **notes):
    return worker(name, request, phase="Pending", **notes)


@pytest.mark.parametrize(
    ("mode", "choice", "scores"),
    [
        ("CompactFirst", "a0", [35, 15]),
        ("LowLoadFirst", "b0", [65, 85]),
        ("NodeCompactGPULowLoad", "a1", [35, 15]),
        (None, "a1", [35, 15]),
    ],
)
def test_g9_the_three_strategies(mode, choice, scores):
    used = {"a0": "60/30Gi", "b0": "10/4Gi", "b1": "20/8Gi"}
    gpus = allocator(
        *(gpu(name, name[0]) for name in ("b1", "b0", "a1", "a0")),
        *(worker(name, request, on=name[0], gpu_ids=name) for name, request in used.items()),
        pool(spec=pool_spec(template=mode and "t")),
        make("SchedulingConfigTemplate", "t", spec={"placement": {"mode": mode}}),
    )
    assert [verdict["score"] for verdict in gpus.explain(asking()).values()] == scores
    assert gpus.place(asking()).annotations == {KEYS.gpu_ids: choice}


@pytest.mark.parametrize(
    ("first", "notes"),
    [
        (gpu("a", phase="Pending"), {}),
        (gpu("a", usedBy="nvidia-device-plugin"), {}),
        (gpu("a", pool="q"), {}),
        (gpu("a", index=0), {"gpu_indices": "1,2"}),
        (gpu("a", isolationMode="hard"), {}),
        (gpu("a", annotations={KEYS.virtualization_capabilities: '{"SupportsHardIsolation": true}'}), {}),
        (gpu("a", isolationPolicy="Dynamic", dynamicIsolationConflict=True), {}),
        (gpu("a", isolationPolicy="Dynamic"), {"isolation": "partitioned"}),
        (gpu("a", allocatedPartitions={"x": {}}), {"isolation": "shared"}),
        (gpu("a", size="9/40Gi"), {}),
        (gpu("a", size="100/3Gi"), {}),
        (gpu("a", gpuModel="A1000"), {"gpu_model": "A100"}),
        (gpu("a", vendor="AMD"), {"vendor": "NVIDIA"}),
    ],
)
def test_each_filter_passes_over_a_gpu(first, notes):
    assert allocator(provider(), gpu("a", index=2), gpu("b", index=1)).place(asking(**notes)).gpus == ["a"]
    assert allocator(provider(), first, gpu("b", index=1)).place(asking(**notes)).gpus == ["b"]


def test_whole_gpus_one_node_dynamic_modes_and_the_worker_cap():
    gpus = allocator(gpu("a", isolationPolicy="Dynamic"), gpu("b", "n2"), gpu("c", "n2"), max_workers_per_node=2)
    assert reason_of(gpus.place, asking(gpu_count=3)) == "no-fit"
    assert gpus.place(asking("1", isolation="shared", gpu_count=2)).gpus == ["b", "c"]
    assert gpus.place(asking("2", isolation="hard")).gpus == ["a"]
    assert reason_of(gpus.place, asking(request="0/0")) == "no-fit"
    assert gpus.place(asking("3", isolation="hard")).gpus == ["a"]
    with pytest.raises(ga.Refused, match="0/2 nodes fit"):
        gpus.place(asking(isolation="hard"))


def test_g20_the_life_of_an_allocation():
    gpus, pod = allocator(gpu("a", size="65/40Gi")), asking(request="40/10Gi")
    assert gpus.place(pod, now=0).gpus == gpus.place(pod, now=100).gpus == ["a"]
    assert (gpus.expire(1899), reason_of(gpus.place, asking("b", "40/1"))) == ([], "no-fit")
    gpus.expire(1900)
    assert not gpus.cancel(pod)
    stored = merged(pod, {"metadata": {"annotations": gpus.place(pod).annotations}})
    (write,) = gpus.apply({"object": stored})
    assert (write["body"]["status"]["available"], write["body"]["status"]["runningApps"][0]["count"]) == (
        amounts("25/30Gi"),
        1,
    )
    assert gpus.expire(2e9) == [write]
    assert gpus.apply({"object": merged(gpu("a", size="65/40Gi"), write["body"])}) == gpus.expire() == []
    for _ in range(2):
        gpus.apply({"type": "DELETED", "object": stored})
        assert gpus.expire()[0]["body"]["status"] == {"available": amounts("65/40Gi"), "runningApps": []}
    assert (reason_of(gpus.place, pod), reason_of(tf.GpuAllocator().place, pod)) == ("not-held", "not-ready")


@pytest.mark.parametrize(("percent", "left"), [(1, "64350m"), (10, "58500m")])
def test_g7_a_percentage_keeps_its_fraction(percent, left):
    gpus = allocator(worker("w", "0/0", gpu_ids="a", compute_percent_request=percent))
    assert gpus.apply({"object": gpu("a", size="65/16Gi")})[0]["body"]["status"]["available"]["tflops"] == left


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("vram_request", "8GB"),
        ("tflops_request", "-10"),
        ("gpu_count", "129"),
        ("isolation", "firm"),
        ("compute_percent_request", "5"),
    ],
)
def test_g8_a_malformed_request_is_named_and_frees_nothing(key, value):
    with pytest.raises(ga.Error, match=f'pod ml/new: {getattr(KEYS, key)}: "{value}"'):
        allocator(gpu("a")).place(asking(**{key: value}))
    gpus = allocator(gpu("a"), worker("w", gpu_ids="a", **{key: value}))
    assert (codes(gpus), reason_of(gpus.place, asking())) == (["unreadable"], "no-fit")


@pytest.mark.parametrize(
    ("spec", "notes", "bound"),
    [
        ({"single": {"maxRequests": amounts("10/0")}, "total": {"requests": amounts("20/8Gi")}}, {}, None),
        ({"single": {"maxLimits": amounts("0/1Gi")}}, {"vram_limit": "2Gi"}, "single.max.vram.limit"),
        ({"single": {"maxGPUCount": 1}}, {"gpu_count": 2}, "single.max.gpuCount.limit"),
        ({"total": {"requests": amounts("29/1Ti")}}, {"gpu_count": 2}, "total.max.tflops.request"),
        ({"total": {"limits": amounts("0/0")}}, {"tflops_limit": 1}, "total.max.tflops.limit"),
        ({"total": {"maxWorkers": 1}}, {}, "total.max.workers.limit"),
        (
            {"total": {"requests": amounts("50/1Ti")}},
            {"tflops_request": None, "compute_percent_request": 41},
            "total.max.tflops.request",
        ),
    ],
)
def test_g10_quota_counts_reservations_and_percentages(spec, notes, bound):
    gpus = allocator(gpu("a"), gpu("b"), make("GPUResourceQuota", "q", ns="ml", spec=spec))
    gpus.place(asking("first"))
    if bound:
        with pytest.raises(ga.Refused, match=bound) as refusal:
            gpus.place(asking(**notes))
        assert refusal.value.reason == ("out-of-range" if bound.startswith("single") else "exhausted")
    assert gpus.place(asking(ns="other" if bound else "ml", **notes)).node == "n1"


def test_g18_g19_who_holds_gpus_after_a_rebuild():
    def has_room(*events, **more):
        gpus = allocator(gpu("a"), worker("w", "100/1", on="n1", gpu_ids="a", **more))
        for event in events:
            gpus.apply(event)
        return reason_of(gpus.place, asking()) is None

    assert has_room(phase="Succeeded")
    assert not has_room(fields={"deleting": True, "metadata": {"finalizers": None}})
    assert not has_room({"type": "DELETED", "object": worker("w", fields={"metadata": {"uid": "older"}})})
    assert has_room({"type": "DELETED", "object": worker("w")})


def versioned(one, version):
    return merged(one, {"metadata": {"resourceVersion": str(version)}})


@pytest.mark.parametrize(
    ("listed_at", "version", "usable"), [(5, 1, ["c"]), (20, 1, ["a", "b"]), (5, 3, ["a", "b", "c"])]
)
def test_a_listing_keeps_what_was_heard_of_gpus_since_it_began(listed_at, version, usable):
    gpus = allocator(*(versioned(gpu(name, name), 1) for name in "ab"))
    for kind, one in (
        ("MODIFIED", gpu("a", "a", phase="Pending")),
        ("DELETED", gpu("b", "b")),
        ("ADDED", gpu("c", "c")),
    ):
        gpus.apply({"type": kind, "object": versioned(one, 2)}, now=10)
    gpus.apply({"type": "ADDED", "object": versioned(gpu("b", "b"), 1)}, now=11)  # Late.
    assert list(gpus.explain(asking())) == ["a", "c"]
    gpus.sync([versioned(gpu(name, name), version) for name in "ab"], ["GPU"], listed_at, now=30)
    assert [node for node, verdict in gpus.explain(asking()).items() if verdict["fits"]] == usable


def test_reservations_expire_again_once_an_expired_watch_of_gpus_is_listed():
    gpus = allocator(gpu("a"))
    gpus.place(asking(), now=0)
    gpus.apply({"type": "ERROR", "object": {"kind": "Status", "code": 410}})
    gpus.sync([gpu("a")], ["GPU"])
    gpus.apply({"type": "BOOKMARK", "object": {"kind": "Pod"}})
    gpus.expire(9999)
    assert not gpus.cancel(asking())


def test_the_allocator_never_overcommits_and_stays_equal_to_a_rebuild():
    dice, pods = random.Random(5), {}
    cards = {name: gpu(name, name[0], isolationPolicy="Dynamic") for name in ("a0", "a1", "b0")}
    gpus, placed = allocator(*cards.values(), max_workers_per_node=3), 0
    for step in range(400):
        name, card = f"w{dice.randrange(8)}", dice.choice(list(cards))
        if dice.random() < 0.1:
            cards[card]["status"]["phase"] = dice.choice(["Running", "Running", "Pending"])
            gpus.apply({"type": "DELETED", "object": cards[card]})
            gpus.apply({"object": cards[card]})
        elif name in pods:
            gpus.apply({"type": "DELETED", "object": pods.pop(name)})
        else:
            pod = asking(
                name,
                "0/10Gi",
                compute_percent_request=dice.choice([20, 45, 70]),
                gpu_count=dice.choice([1, 1, 2]),
                isolation=dice.choice(["soft", "soft", "hard", "shared"]),
                fields={"metadata": {"uid": str(step)}},
            )
            fresh = allocator(*cards.values(), *pods.values(), max_workers_per_node=3)
            assert (gpus.explain(pod), gpus.expire(0), gpus.findings) == (fresh.explain(pod), fresh.expire(0), [])
            if reason_of(gpus.place, pod) is None and (dice.random() < 0.8 or not gpus.cancel(pod)):
                pods[name] = merged(pod, {"metadata": {"annotations": gpus.place(pod).annotations}})
                gpus.apply({"object": pods[name]})
                placed += 1
    assert placed > 30
