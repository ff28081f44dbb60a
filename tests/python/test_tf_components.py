"""The pods of a pool's components: what a worker is made of, when a hypervisor is replaced, and adopted hashes."""

import hashlib
import json
import re

import pytest

import gpualloc as ga
from gpualloc import tensor_fusion as tf
from planning import NOW, MemoryStore, World, merged, steps
from support import run, save
from tf_objects import KEYS, amounts, gpu, gpu_node, hypervisor, make, node, pool, pool_spec, provider, worker, workload
from tf_site import owned_by

WORKLOAD, GPU_NODE, POOL = tf.workload_planner(), tf.gpu_node_planner(), tf.pool_planner()
HYPERVISOR = {"hypervisor": {"image": "hypervisor:1"}}


def pool_with(components=HYPERVISOR, status=None, annotations=None, **manager):
    return pool(
        spec=merged(pool_spec(**manager), {"componentConfig": components}), status=status, annotations=annotations
    )


def composed(*others, components=HYPERVISOR, planner=WORKLOAD, **spec):
    """The plan, and its worker's spec, first container and variables."""
    subject = workload(replicas=1, **spec)
    made = planner.plan(subject, [pool_with(components), subject, *others], NOW)
    (pod,) = (one["body"]["spec"] for one in made.actions if one["verb"] == "create")
    main = pod["containers"][0]
    return (
        made,
        pod,
        main,
        {one["name"]: one.get("value") or one["valueFrom"]["fieldRef"]["fieldPath"] for one in main["env"]},
    )


def test_a_soft_worker_can_start_and_reach_its_hypervisor():
    _, pod, main, env = composed()
    assert (main["name"], main["command"]) == ("tensorfusion-worker", ["./tensor-fusion-worker", "-p", "8000"])
    assert main["resources"]["requests"] == {"cpu": "50m", "memory": "128Mi"}
    assert env == {
        "HYPERVISOR_IP": "status.hostIP",
        "HYPERVISOR_PORT": "8000",
        "POD_NAME": "metadata.name",
        "POD_NAMESPACE": "metadata.namespace",
        "CONTAINER_NAME": "tensorfusion-worker",
        "TF_ENABLE_LOG": "1",
        "TF_ISOLATION_MODE": "soft",
        "TF_SHM_PATH": "/run/tensor-fusion/shm/shm",
        "LD_PRELOAD": "/home/app/libcuda_limiter.so",
    }
    assert {one["mountPath"]: one.get("subPath") or one["subPathExpr"] for one in main["volumeMounts"]} == {
        "/run/tensor-fusion/shm": "shm/$(POD_NAMESPACE)/$(POD_NAME)",
        "/usr/local/bin/nvidia-smi": "nvidia-smi",
        "/home/app/libcuda_limiter.so": "libcuda_limiter.so",
    }
    assert [(one["name"], one["image"]) for one in pod["initContainers"]] == [("init-soft-limiter", "hypervisor:1")]


def test_without_a_hypervisor_block_the_port_is_the_options_and_there_is_no_limiter():
    made, pod, _, env = composed(components={}, planner=WORKLOAD.with_options({"hypervisor_port": 9001}))
    assert (env["HYPERVISOR_PORT"], "initContainers" in pod) == ("9001", False)
    assert [one["code"] for one in made.findings] == ["no-limiter"]
    assert composed(components={})[3]["HYPERVISOR_PORT"] == "8001"


def test_hard_and_shared_workers():
    limits = {"limits": {"compute": "25", "vram": "1536Mi"}}
    _, pod, _, env = composed(isolation="hard", resources=limits)
    names = "TF_GPU_MEMORY_LIMIT", "TF_CUDA_MEMORY_LIMIT", "TF_CUDA_SM_PERCENT_LIMIT", "LD_PRELOAD"
    assert ([env.get(name) for name in names], len(pod["volumes"])) == (["1536", "1536", "25", None], 1)
    assert "volumes" not in composed(isolation="shared")[1]


def test_a_vendors_provider_gives_images_and_drivers():
    mounts = [{"name": "driver", "hostPath": "/usr/local/Ascend", "mountPath": "/ascend", "readOnly": True}]
    spec = {"images": {"remoteWorker": "npu:1", "middleware": "npu-limiter:1"}}
    ascend = provider("Ascend", spec=spec | {"hypervisor": {"ldLibraryPath": "/ascend/lib", "hostPathMounts": mounts}})
    own = {"name": "w", "command": ["own"], "env": [{"name": "LD_LIBRARY_PATH", "value": "/lib"}]}
    _, pod, main, env = composed(ascend, vendor="Ascend", workerPodTemplate={"spec": {"containers": [own]}})
    assert (main["image"], main["command"], pod["initContainers"][0]["image"]) == ("npu:1", ["own"], "npu-limiter:1")
    assert (env["LD_LIBRARY_PATH"], "LD_PRELOAD" in env, pod["runtimeClassName"]) == (
        "/lib:/ascend/lib",
        False,
        "ascend",
    )
    assert {"name": "driver", "hostPath": {"path": "/usr/local/Ascend", "type": "Directory"}} in pod["volumes"]
    assert main["volumeMounts"][-1]["subPath"] == "libascend_limiter.so"
    assert composed(ascend)[2]["image"] == "worker:1"


def test_features_can_be_disabled():
    notes = {KEYS.disable_features: "gpu-limiter,gpu-opt, mem-manager,start-worker"}
    _, _, main, env = composed(fields={"annotations": notes})
    names = "DISABLE_GPU_LIMITER", "TF_ENABLE_DISPATCH_FORWARD", "TF_DISABLE_MEMORY_MANAGER", "LD_PRELOAD"
    assert ([env.get(name) for name in names], main["command"]) == (["true", "1", "1", None], ["sleep", "infinity"])


def test_a_worker_without_an_image_costs_no_running_one():
    made = WORKLOAD.plan(workload(replicas=1), [pool_with({"worker": {"image": None}}), worker("w", hash="old")], NOW)
    assert (made.actions, "worker.image: is missing" in made.error) == ([], True)


def test_a_custom_domain_changes_keys_and_names_but_not_the_api_group(tmp_path):
    keys = tf.Keys("gpu.acme.ai")
    subject = workload(replicas=1, fields={"metadata": {"finalizers": [keys.finalizer]}})
    options = save(tmp_path, "options.yaml", {"TensorFusion": {"template_hash": "h"}})
    dump = json.dumps([pool(), subject])
    shown = run("plan", "--domain", keys.domain, "--options", options, "-o", "json", stdin=dump)
    actions = [action for one in json.loads(shown.stdout)["objects"] for action in one["actions"]]
    (pod,) = (one["body"] for one in actions if one["verb"] == "create")
    assert (pod["spec"]["schedulerName"], pod["spec"]["tolerations"][0]["value"]) == ("gpu.acme-scheduler", "gpu.acme")
    assert {key.split("/")[0] for key in pod["metadata"]["annotations"]} == {"gpu.acme.ai"}
    versions = {watch["api_version"] for planner in tf.planners(keys) for watch in planner.watches}
    assert versions == {"v1", "apps/v1", "batch/v1", "tensor-fusion.ai/v1"}

    objects = json.loads(re.sub("tensor-fusion.ai/(?!v1)", "gpu.acme.ai/", json.dumps([pool(), gpu("g"), worker("w")])))
    gpus = tf.GpuAllocator(domain=keys.domain)
    gpus.sync(objects)
    assert gpus.place(objects[-1]).annotations == {"gpu.acme.ai/gpu-ids": "g"}


def test_an_option_that_no_planner_has_is_an_error():
    with pytest.raises(ga.Error, match="pin_worker: is an option of no planner"):
        tf.planners(options={"pin_worker": True})


def work(made):
    return [one["work"] for one in made.actions if one["verb"] == "host"]


@pytest.mark.parametrize("name", ["n" * 52, "n" * 53, "a" * 41 + "--" + "b" * 13, "c" * 64, "d" * 242])
def test_a_long_node_names_hypervisor_is_found_under_either_name(name):
    short = f"hypervisor-{name[:43].rstrip('-')}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    wanted = short if len(name) > 52 else f"hypervisor-{name}"
    objects = [gpu_node(name, metadata={"uid": "u"}), node(name, metadata={"uid": "v"}), pool_with()]
    assert GPU_NODE.plan(objects[0], objects, NOW).actions[0]["body"]["name"] == wanted
    for pod_name in (wanted, f"hypervisor-{name}"):
        pod = hypervisor(name, metadata={"name": pod_name, "uid": "w"})
        assert GPU_NODE.plan(objects[0], [*objects, pod], NOW).actions == []
        assert GPU_NODE.affected({"object": pod}, [*objects, pod]) == [("", name)]


def test_a_hypervisor_in_another_namespace_counts_only_if_its_gpu_node_owns_it():
    owned = hypervisor(ns="tf", metadata=owned_by(gpu_node()))
    made = GPU_NODE.plan(gpu_node(), [node(), pool_with(), owned], NOW)
    assert (made.actions, [one["code"] for one in made.findings]) == ([], ["namespace"])
    assert work(GPU_NODE.plan(gpu_node(), [node(), pool_with(), hypervisor(ns="tf")], NOW)) == ["create-hypervisor"]


def running(*arguments, **status):
    pod = merged(hypervisor(labels={KEYS.pod_template_hash: "theirs"}), {"status": status})
    pod["spec"]["containers"][0]["args"] = [f"--isolation-{one}" for one in arguments]
    return pod


SYNCED = {"componentStatus": {"hypervisor": "v", "hypervisorConfigSynced": True}}
SOFT = "policy=static", "mode=soft"


@pytest.mark.parametrize(
    ("pod", "phase", "status", "options", "wanted"),
    [
        (running(*SOFT), "Pending", SYNCED, {}, []),
        (running(*SOFT, containerStatuses=[{"restartCount": 5}]), "Running", SYNCED, {}, []),
        (running(*SOFT, initContainerStatuses=[{"restartCount": 6}]), "Running", SYNCED, {}, ["replace-hypervisor"]),
        (
            running(*SOFT, containerStatuses=[{"restartCount": 6}]),
            "Running",
            SYNCED,
            {"hypervisor_max_crash_count": 0},
            [],
        ),
        (running("policy=static", "mode=hard"), "Running", SYNCED, {}, ["replace-hypervisor"]),
        (running("policy=static", "mode=hard"), "Running", None, {}, []),
        (running("policy=static", "mode=hard"), "Pending", None, {}, ["replace-hypervisor"]),
        (running("policy=dynamic", "mode=soft"), "Running", SYNCED, {}, []),
        (running(*SOFT), "Running", SYNCED, {"isolation_policy": "dynamic"}, ["replace-hypervisor"]),
        (running(*SOFT, phase="Failed"), "Running", SYNCED, {}, []),
        (running(*SOFT, phase="Failed"), "Pending", SYNCED, {}, ["replace-hypervisor"]),
        (running(*SOFT), "Running", SYNCED, {"wait_for_device_plugin": True}, ["remove-hypervisor"]),
    ],
)
def test_when_a_hypervisor_is_kept(pod, phase, status, options, wanted):
    subject = gpu_node(phase=phase)
    assert (
        work(GPU_NODE.with_options(options).plan(subject, [subject, node(), pool_with(status=status), pod], NOW))
        == wanted
    )


def test_a_new_hypervisor_gets_the_mode_of_the_first_rule_that_matches():
    rules = [
        {"selector": {"matchLabels": {"gpu": gpu}}, "mode": mode} for gpu, mode in (("no", "shared"), ("true", "hard"))
    ]
    made = GPU_NODE.plan(gpu_node(), [node(), pool_with(isolationModeRules=rules)], NOW)
    assert made.actions[0]["body"]["args"] == ["--isolation-policy=static", "--isolation-mode=hard"]
    assert "hypervisor: is missing" in GPU_NODE.plan(gpu_node(), [node(), pool()], NOW).error


def record(one):
    return json.loads(one["metadata"]["annotations"][KEYS.adopted_hashes])


def adopted(hash="theirs", stored=True, **policy):
    versions = dict.fromkeys(("hypervisor", "worker", "client"), "v")
    status = {"componentStatus": versions | {f"{name}ConfigSynced": True for name in versions}}
    objects = [workload(replicas=1, hash=hash if stored else None), worker("w", on="n1", hash=hash)]
    world = World(MemoryStore([pool_with(status=status, nodePoolRollingUpdatePolicy=policy), *objects]))
    world.settle([WORKLOAD, POOL])
    return world


def hashes(world):
    world.settle([WORKLOAD, POOL, tf.pod_planner()])
    return [one["metadata"]["labels"][KEYS.pod_template_hash] for one in world.home.all("Pod")]


#: Clusters store these annotations. Every later release must read them as they are, and write the same.
WORKLOAD_RECORD = '{"hash":"theirs","pool":"cc2896fc6512625b","workload":"4a4fcf945fdee510"}'
POOL_RECORD = (
    '{"client":{"hash":"a8ab98e7d9efaae7","inputs":"a8ab98e7d9efaae7","replaces":"v",'
    '"since":"2026-01-01T00:00:00Z"},'
    '"hypervisor":{"hash":"1dcf5f3392ae4e05","inputs":"1dcf5f3392ae4e05","replaces":"v",'
    '"since":"2026-01-01T00:00:00Z"},'
    '"worker":{"hash":"v","inputs":"cc2896fc6512625b"}}'
)
PROVIDER_RECORD = '{"hash":"c","inputs":"8e75d9078e95c9d7"}'


def test_the_format_of_adopted_hashes_is_pinned():
    world = adopted()
    world.home.create(provider(annotations={KEYS.provider_config_hash: "c"}))
    world.home.edit("GPUPool", "p", {"spec": {"componentConfig": {"client": {"image": "client:2"}}}})
    assert hashes(world) == ["theirs"]
    assert [
        world.home.all(kind)[0]["metadata"]["annotations"][KEYS.adopted_hashes]
        for kind in ("TensorFusionWorkload", "GPUPool", "ProviderConfig")
    ] == [WORKLOAD_RECORD, POOL_RECORD, PROVIDER_RECORD]


def test_an_adopted_hash_lasts_until_its_inputs_change():
    world = adopted()
    world.home.edit("TensorFusionWorkload", "wl", {"spec": {"replicas": 2}})
    assert hashes(world) == ["theirs"] * 2
    world.home.edit("GPUPool", "p", {"spec": {"componentConfig": {"worker": {"image": "worker:2"}}}})
    assert hashes(world) == ["theirs"] * 2  # The pool's switch is off.
    world.home.edit("TensorFusionWorkload", "wl", {"spec": {"resources": {"limits": amounts("70/20Gi")}}})
    assert "theirs" not in hashes(world)
    assert hashes(world) == [record(world.home.get("TensorFusionWorkload", "wl"))["hash"]] * 2


@pytest.mark.parametrize("text", [None, "{", "[]", '{"hash": 7}'])
def test_a_lost_or_spoiled_record_replaces_nothing(text):
    world = adopted(autoUpdateWorker=True)
    for kind, name in (("TensorFusionWorkload", "wl"), ("GPUPool", "p")):
        world.home.edit(kind, name, {"metadata": {"annotations": {KEYS.adopted_hashes: text}}})
    assert hashes(world) == ["theirs"]


@pytest.mark.parametrize("stored", [True, False])
def test_workers_of_gpualloc_0_1_0_stay(stored):
    assert hashes(adopted("7e4db16476c87f12", stored, autoUpdateWorker=True)) == ["7e4db16476c87f12"]


def test_the_option_template_hash_wins_and_can_be_dropped():
    world = adopted()
    world.settle([WORKLOAD.with_options({"template_hash": "mine"}), tf.pod_planner()])
    assert hashes(world) == ["mine"]


def change_clients(*pods, **policy):
    world = adopted(autoUpdateClient=True, **policy)
    for pod in pods:
        world.home.create(pod)
    world.home.edit("GPUPool", "p", {"spec": {"componentConfig": {"client": {"image": "client:2"}}}})
    return world


def client(name, created):
    labels = {KEYS.enabled: "true", KEYS.gpu_pool: "p", KEYS.pod_template_hash: "v"}
    return make("Pod", name, ns="ml", labels=labels, metadata={"creationTimestamp": created, "finalizers": None})


def test_a_batch_takes_the_oldest_and_then_goes_by_name():
    days = {"a": 3, "b": 2, "c": 2, "d": 1}
    world = change_clients(
        *(client(name, f"2025-01-0{day}T00:00:00Z") for name, day in days.items()), batchPercentage=50
    )
    made = world.plan(POOL, "p")
    assert (steps(made), made.requeue_after) == (
        ["patch GPUPool p", "patch-status GPUPool p", "delete Pod d", "delete Pod b"],
        3,
    )


def test_a_rollout_of_nothing_is_complete_and_one_of_no_percent_is_an_error():
    world = change_clients()
    assert (world.settle([POOL])["GPUPool"]["p"].actions, world.plan(POOL, "p").requeue_after) == ([], None)
    assert world.home.get("GPUPool", "p")["status"]["componentStatus"]["clientUpdateProgress"] == 100
    made = change_clients(client("a", "2025-01-01T00:00:00Z"), batchPercentage=0).plan(POOL, "p")
    assert ("batchPercentage: 0" in made.error, "delete Pod a" in steps(made)) == (True, False)


def test_a_webhook_that_mislabels_clients_does_not_make_a_rollout_endless():
    world = change_clients(client("a", "2025-01-01T00:00:00Z"))
    world.carry_out(world.plan(POOL, "p").actions)
    world.home.create(client("b", "2026-01-01T00:02:00Z"))
    world.now += 180
    made = world.plan(POOL, "p")
    assert (made.actions, [one["code"] for one in made.findings]) == ([], ["mislabelled"])


def test_a_changed_scheduling_template_plans_only_waiting_workloads_again():
    config, fine = make("SchedulingConfigTemplate", "t"), workload(replicas=1)
    objects = [config, pool(spec=pool_spec(template="t")), fine, worker("w", on="n1"), workload("short", replicas=1)]
    assert WORKLOAD.affected({"object": config}, [*objects, workload("other", poolName="q")]) == [("ml", "short")]
