"""What is particular to TensorFusion v1.34.4. test_tf_moving.py checks its statuses against its schemas."""

import json

import pytest

import gpualloc as ga
from gpualloc import reports
from gpualloc import tensor_fusion as tf
from planning import NOW, merged, steps
from support import run
from tf_objects import KEYS, amounts, connection, gpu, gpu_node, hypervisor, in_pool, make, node, pool, worker, workload
from tf_site import template

OPTIONS = {"legacy_status": True, "pin_workers": True, "gpu_infos": [{"fullModelName": "A100", "fp16TFlops": 100}]}
PLANNERS = {planner.name: planner for planner in tf.planners(options=OPTIONS)}
CLUSTER = make("TensorFusionCluster", "c", spec={"computingVendor": {"type": "aws"}})
POOL = merged(pool(), {"spec": {"componentConfig": {"hypervisor": template("h"), "nodeDiscovery": template("d")}}})
GPU = gpu("g0", vendor=None, usedBy=None)
HOLDER = worker("old", "90/36Gi", on="n1", hash="h", gpu="g0", gpu_pool=None, port_number=40000)


def plan(subject, *others, planner=None):
    return (planner or PLANNERS[subject["kind"]]).plan(subject, [POOL, CLUSTER, subject, *others], NOW)


def bodies(made, verb):
    return [one["body"] for one in made.actions if one["verb"] == verb]


def bought(node_name="", instance="", **fields):
    offer = {"NodeName": "p-abcdefgh", "TFlopsOffered": "65", "VRAMOffered": "16Gi", "GPUDeviceOffered": 1}
    spec = {"manageMode": "Provisioned", "cloudVendorParam": json.dumps(offer)}
    status = {"kubernetesNodeName": node_name, "nodeInfo": {"instanceID": instance, "region": "r1"}}
    return gpu_node("p-abcdefgh", labels=in_pool() | {KEYS.cluster: "c"}, spec=spec, status=status, **fields)


MACHINE = node("ip-1", {"gpu": None, KEYS.node_provisioner: "p-abcdefgh"})


def test_a_workers_gpus_are_read_from_its_own_annotation():
    assert bodies(plan(workload("new"), GPU, HOLDER), "create") == []
    assert bodies(plan(GPU, gpu_node(), HOLDER), "patch-status")[0]["status"] == {
        "available": amounts("10/4Gi"),
        "runningApps": [{"name": "wl", "namespace": "ml", "count": 1}],
    }
    assert PLANNERS["GPU"].affected({"object": HOLDER}, [GPU]) == [("", "g0")]
    other = merged(HOLDER, {"metadata": {"name": "two", "uid": "2"}, "status": {"podIP": None}})
    assert "overcommitted" in [one["code"] for one in reports.audit([GPU, HOLDER, other])["problems"]]
    gpus = tf.GpuAllocator(legacy_status=True)
    (write,) = gpus.sync([POOL, GPU, HOLDER])
    assert write["body"]["status"] == bodies(plan(GPU, gpu_node(), HOLDER), "patch-status")[0]["status"]


def test_a_worker_whose_metadata_is_malformed_keeps_its_gpus():
    broken = merged(HOLDER, {"metadata": {"labels": {"team": []}}})
    made = plan(workload("new"), GPU, broken)
    assert (bodies(made, "create"), "unreadable" in [one["code"] for one in made.findings]) == ([], True)


def test_a_gpu_that_discovery_took_the_pool_from_is_not_gone():
    bare = merged(GPU, {"metadata": {"labels": {KEYS.gpu_pool: None}}})
    assert [one["code"] for one in reports.audit([bare, HOLDER])["problems"]] == ["unreadable"]
    assert bodies(plan(bare, gpu_node(), HOLDER), "patch")[0]["metadata"]["labels"] == {KEYS.gpu_pool: "p"}


def test_the_command_line_says_once_that_the_options_are_missing():
    pods = [merged(HOLDER, {"metadata": {"name": name, "uid": name}}) for name in "abc"]
    assert run("plan", stdin=json.dumps(pods)).output.count("legacy_status is not set") == 1


def test_a_pinned_worker_is_that_releases():
    (pod,) = bodies(plan(workload(), GPU), "create")
    notes, main = pod["metadata"]["annotations"], pod["spec"]["containers"][0]
    assert (notes[KEYS.gpu], notes[KEYS.gpu_ids], main["name"], "command" in main) == ("g0", "g0", "w", False)
    assert main["volumeMounts"] == [
        {"name": "tf-data", "mountPath": "/tmp/tensor-fusion/data", "subPathExpr": "${POD_NAME}"}
    ]


def test_without_pin_workers_old_workers_keep_their_port_and_new_ones_are_reported():
    unpinned = {planner.name: planner for planner in tf.planners(options={"legacy_status": True})}
    made = plan(connection(), workload(), HOLDER, planner=unpinned["TensorFusionConnection"])
    assert "+40000+" in bodies(made, "patch-status")[0]["status"]["connectionURL"]
    made = plan(workload(), planner=unpinned["TensorFusionWorkload"])
    assert "set the option pin_workers" in made.findings[0]["message"]


def test_a_new_gpu_nodes_first_status_is_whole_and_an_idle_gpu_is_left_alone():
    (body,) = bodies(plan(node()), "patch-status")
    assert body["status"].keys() >= {"availableTFlops", "availableVRAM", "virtualTFlops", "virtualVRAM"}
    assert (body["status"]["kubernetesNodeName"], plan(GPU, gpu_node()).actions) == ("n1", [])


@pytest.mark.parametrize("planner", [PLANNERS["GPUNode"], tf.gpu_node_planner()])
def test_a_bought_node_is_kept_whatever_the_options(planner):
    subject = bought("ip-1")
    assert bodies(plan(subject, MACHINE, hypervisor("p-abcdefgh"), planner=planner), "delete") == []
    assert planner.affected({"object": MACHINE}, [subject]) == [("", "p-abcdefgh")]


def test_a_bought_node_goes_only_when_its_recorded_node_is_gone():
    assert (steps(plan(bought("ip-1"))), steps(plan(bought(instance="i-1")))) == (["delete GPUNode p-abcdefgh"], [])
    assert steps(plan(MACHINE, bought())) == ["patch-status GPUNode p-abcdefgh", "patch Node ip-1"]


def test_an_instance_is_created_once_though_discovery_erases_its_id():
    made = plan(bought())
    assert ([one["work"] for one in made.actions], made.requeue_after) == (["create-instance"], 10)
    assert plan(bought(), MACHINE).actions == []


def test_the_finalizer_waits_for_the_instance_unless_that_is_unknown():
    made = plan(bought("ip-1", "i-1", deleting=True))
    (work,) = bodies(made, "host")
    assert (work["instance_id"], work["region"], bodies(made, "patch")) == ("i-1", "r1", [])
    made = plan(bought("ip-1", deleting=True))
    assert (bodies(made, "event")[0]["reason"], bodies(made, "patch")[0]["metadata"]["finalizers"]) == (
        "OrphanedNode",
        [],
    )


def test_the_discovery_job_is_named_after_the_gpu_node_and_runs_on_its_node():
    (job,) = bodies(plan(bought("ip-1"), MACHINE), "create")
    spec = job["spec"]["template"]["spec"]
    assert (job["metadata"]["name"], job["spec"]["ttlSecondsAfterFinished"]) == ("node-discovery-p-abcdefgh", 36000)
    assert spec["containers"][0]["env"] == [{"name": "NODE_DISCOVERY_REPORT_GPU_NODE", "value": "p-abcdefgh"}]
    assert spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"] == [
        {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["ip-1"]}]}
    ]
    assert bodies(plan(bought("ip-1"), MACHINE, job), "create") == []
    assert (
        "nodeDiscovery" in PLANNERS["GPUNode"].plan(bought("ip-1"), [pool(), MACHINE, hypervisor("p-abcdefgh")]).error
    )


def test_a_host_that_lists_no_jobs_or_later_kinds_is_served():
    objects = [
        POOL,
        bought("ip-1"),
        MACHINE,
        hypervisor("p-abcdefgh"),
        gpu_node(),
        node(),
        hypervisor(),
        GPU,
        workload(),
    ]
    kinds = {watch["kind"] for planner in PLANNERS.values() for watch in planner.watches}
    snapshot = ga.Snapshot(objects, sorted(kinds - {"Job", "ProviderConfig", "GPUNodeClaim", "GPUResourceQuota"}))
    plans = [one.plan(subject, snapshot, NOW) for one in PLANNERS.values() for subject in snapshot.list(one.kind)]
    assert {made.error for made in plans} == {None}
    assert [one["kind"] for made in plans for one in bodies(made, "create")] == ["Pod"]


@pytest.mark.parametrize(
    ("legacy", "sign"),
    [
        (False, gpu_node(status={"kubernetesNodeName": "n1"})),
        (False, merged(workload("x"), {"status": {"replicas": 1}})),
        (False, HOLDER),
        (True, gpu("g9")),
        (True, merged(workload("x"), {"status": {"workerCount": 1}})),
        (True, make("GPUNodeClaim", "k")),
    ],
)
def test_each_sign_of_the_other_release_stops_a_grant(legacy, sign):
    planner = PLANNERS["TensorFusionWorkload"].with_options({"legacy_status": legacy})
    subject = workload("new", resources={"requests": amounts("1/1Gi")})
    assert len(bodies(plan(subject, GPU, planner=planner), "create")) == 1
    made = plan(subject, GPU, sign, planner=planner)
    assert (made.actions, made.findings[-1]["code"], sign["metadata"]["name"] in made.error) == ([], "release", True)
