"""`explain`, `capacity`, `pending` and `top` on a TensorFusion cluster."""

import json
import random

import pytest

import gpualloc as ga
from gpualloc import tensor_fusion as tf
from hami_objects import event, node
from planning import merged
from support import run, save
from tf_objects import KEYS, amounts, gpu, make, pool, provider, worker

ROOM = {"cpu": "8", "memory": "64Gi", "pods": "110"}
NODES = [node(name, capacity=ROOM, allocatable=ROOM) for name in ("cpu-1", "n1")]
POOL = pool(annotations={KEYS.is_default_pool: "true"})
GPUS = [gpu("a"), gpu("b", size="200/80Gi", gpuModel="H100", index=1)]
HOLDER = worker("holder", "50/60Gi", on="n1", gpu_ids="b")


def cluster(*more, gpus=GPUS, pools=(POOL,)):
    return ga.reports.make_cluster([*NODES, *pools, *gpus, *more])


def waiting(request, name="w", **notes):
    return worker(name, request, phase="Pending", **notes)


def client(limits=None, spec=None, **notes):
    """A Deployment. `notes` are its pods' annotations, with `_` for `-`."""
    metadata = {
        "labels": {"tensor-fusion.ai/enabled": "true"},
        "annotations": {"tensor-fusion.ai/" + key.replace("_", "-"): value for key, value in notes.items()},
    }
    own = {"containers": [{"name": "main", "image": "app:1", "resources": {"limits": limits or {}}}]} | (spec or {})
    template = {"metadata": metadata, "spec": own}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"namespace": "ml", "name": "app"},
        "spec": {"template": template},
    }


def explain(on, pod):
    return on.explain(pod, scheduler_checks=True)


def count(on, pod):
    return on.capacity(pod, scheduler_checks=True).count


def resources(request=None, limit=None):
    return {"resources": {"requests": amounts(request or "0/0"), "limits": amounts(limit or "0/0")}}


def quota(**spec):
    return make("GPUResourceQuota", "q", ns="ml", spec=spec)


def test_a_cluster_alone_cannot_tell():
    alone = ga.Cluster([*NODES, POOL, *GPUS])
    assert {explain(alone, pod).prospect for pod in (waiting("10/1Gi"), client(vram_request="1Gi"))} == {"cannot-tell"}


@pytest.mark.parametrize(
    ("asked", "prospect", "words"),
    [
        ("10/30Gi", "fits", "chosen: VRAM 30Gi, TFLOPS 10"),
        ("10/50Gi", "not-now", "closest GPU b: VRAM: 50Gi wanted, 20Gi free"),
        ("160/1Gi", "not-now", "TFLOPS: 160 wanted, 150 free"),
        ("10/400Gi", "never-fits", "VRAM: 400Gi wanted, 80Gi free; it has only 80Gi"),
    ],
)
def test_a_worker_is_judged_by_the_gpus_of_its_pool(asked, prospect, words):
    report = explain(cluster(HOLDER), waiting(asked))
    assert (report.prospect, report.nodes["cpu-1"].prospect) == (prospect, "never-fits")
    assert words in json.dumps(report.to_dict())
    assert ("holder" in json.dumps(report.to_dict()["nearest_miss"])) == (prospect == "not-now")


def test_a_gpu_that_is_down_may_come_back_and_one_that_is_unreadable_is_a_doubt():
    assert explain(cluster(gpus=[gpu("a", phase="Pending")]), waiting("10/1Gi")).prospect == "not-now"
    broken = cluster(gpus=[gpu("a", size="100/lots")])
    assert explain(broken, waiting("10/1Gi")).prospect == "cannot-tell"
    assert [(one["code"], one["object"]) for one in broken.unchecked()] == [("unread", "GPU a")]
    assert broken.unchecked()[0]["message"].endswith("(TensorFusion, on node n1)")


def test_a_pod_that_names_gpus_and_is_no_worker_is_a_doubt():
    whole = cluster(merged(HOLDER, {"metadata": {"labels": None}}))
    assert explain(whole, waiting("10/70Gi")).prospect == "cannot-tell"
    assert [one["object"] for one in whole.unchecked()] == ["pod ml/holder"]


@pytest.mark.parametrize(("changes", "unchecked"), [({}, []), ({"labels": None}, ["pod ml/holder"])])
def test_an_audit_says_which_holder_it_did_not_count(changes, unchecked):
    found = ga.reports.audit([*NODES, POOL, *GPUS, merged(HOLDER, {"metadata": changes})])
    assert [one["object"] for one in found["unchecked"]] == unchecked


@pytest.mark.parametrize("seed", range(20))
def test_capacity_is_what_the_allocator_would_place(seed):
    draw = random.Random(seed)
    gpus = [gpu(f"g{at}", draw.choice(["n1", "cpu-1"]), draw.choice(["100/40Gi", "60/80Gi"])) for at in range(5)]
    held = [
        worker(f"h{at}", "20/10Gi", on=one["status"]["nodeSelector"]["kubernetes.io/hostname"], gpu_ids=f"g{at}")
        for at, one in enumerate(gpus[:3])
    ]
    limits = [quota(total={"requests": amounts(f"{draw.randrange(60, 400)}/900Gi")})] * draw.randrange(2)
    asked = {"request": f"{draw.randrange(10, 70)}/{draw.randrange(5, 60)}Gi", "gpu_count": draw.choice([1, 1, 2])}
    allocator, placed = tf.GpuAllocator(), 0
    allocator.sync([POOL, *gpus, *held, *limits])
    with pytest.raises(ga.Refused):  # noqa: PT012
        while True:
            allocator.place(waiting(name=f"w{placed}", **asked))
            placed += 1
    whole = cluster(*held, *limits, gpus=gpus)
    assert [count(whole, waiting(**asked)) for _ in range(2)] == [placed, placed]
    assert (explain(whole, waiting(**asked)).prospect == "fits") == (placed > 0)


def test_a_workers_own_gpus_count_as_free_for_it_but_not_for_its_copies():
    committed = waiting("10/80Gi", gpu_ids="b")
    whole = cluster(committed)
    assert [(explain(whole, committed).prospect, count(whole, committed)) for _ in range(2)] == [("fits", 0)] * 2


def test_a_worker_of_the_old_release_has_the_pool_of_its_gpu():
    old = merged(waiting("10/70Gi", gpu_pool=None), {"metadata": {"annotations": {"tensor-fusion.ai/gpu": "b"}}})
    whole = cluster(old, gpus=[merged(one, {"status": {"vendor": None, "usedBy": None}}) for one in GPUS])
    assert explain(whole, old).prospect == "fits"
    assert [(one["name"], one["memory"]) for one in whole.usage()[1]["devices"][1]["holders"]] == [("w", 71680)]


@pytest.mark.parametrize(
    ("spec", "prospect"),
    [({"single": {"maxRequests": amounts("5/0")}}, "excluded"), ({"total": {"maxWorkers": 1}}, "not-now")],
)
def test_a_quota_refuses_for_good_or_for_now(spec, prospect):
    report = explain(cluster(HOLDER, quota(**spec)), waiting("10/1Gi"))
    assert (report.prospect, "GPUResourceQuota ml/q" in json.dumps(report.to_dict())) == (prospect, True)


PROFILE = make("WorkloadProfile", "big", ns="ml", spec=resources("50/10Gi") | {"gpuCount": 2, "poolName": "other"})
WORKLOAD = make("TensorFusionWorkload", "wl", ns="ml", spec=resources("10/30Gi") | {"poolName": "p"})
PROVIDER = provider(spec={"inUseResourceNames": ["nvidia.com/gpu"]})


@pytest.mark.parametrize(
    ("pod", "copies"),
    [
        (client(tflops_request="10", vram_request="20Gi"), 6),
        (client(tflops_limit="60", vram_limit="4Gi"), 4),
        (client(tflops_request="0", tflops_limit="100", vram_limit="20Gi"), 6),
        (client(compute_percent_limit="30"), 6),
        (client(compute_percent_request="1", tflops_request="100"), 3),
        (client(isolation="shared"), 2),
        (client(isolation="partitioned", vram_request="11Gi"), 2),
        (client(isolation="partitioned", partition_id="1g.10gb"), 4),
        (client(vram_request="20Gi", gpu_count="2"), 2),
        (client(vram_request="20Gi", gpu_count="2", gpu_indices="1"), 4),
        (client(vram_request="20Gi", gpu_model="A100"), 2),
        (client(dedicated_gpu="true", gpu_model="H100"), 1),
        (client(workload_profile="big"), 2),
        (client(workload_profile="big", gpu_count="1"), 6),
        (client({"nvidia.com/gpu": 2}), 1),
        (client({"nvidia.com/gpu": 1}, tflops_limit="50"), 6),
        (client({"cpu": "3"}, vram_request="1Gi"), 2),
        (client({"cpu": "3"}, vram_request="20Gi", is_local_gpu="false"), 6),
        (client({"cpu": "3"}, vram_request="20Gi", is_local_gpu="false", sidecar_worker="true"), 2),
    ],
)
def test_a_client_asks_for_what_the_webhook_would_make_of_it(pod, copies):
    whole = cluster(PROFILE, PROVIDER)
    assert (count(whole, pod), explain(whole, pod).best) == (copies, ["n1"])


def test_a_namespaces_defaults_fill_in_what_is_missing():
    assert count(cluster(quota(single={"defaultRequests": amounts("100/1Gi")})), client(vram_request="20Gi")) == 3


def test_a_remote_clients_worker_has_the_pools_constraints_and_not_its_own():
    pod = client(spec={"nodeSelector": {"zone": "far"}}, vram_request="1Gi")
    assert explain(cluster(), pod).prospect == "excluded"
    remote = merged(POOL, {"spec": {"defaultUsingLocalGPU": False}})
    assert explain(cluster(pools=[remote]), pod).best == ["n1"]
    template = {"podTemplate": {"template": {"spec": {"nodeSelector": {"zone": "near"}}}}}
    picky = merged(remote, {"spec": {"componentConfig": {"worker": template}}})
    assert explain(cluster(pools=[picky]), client(vram_request="1Gi")).prospect == "excluded"


def test_a_client_of_the_old_release_asks_for_its_workloads_request_or_its_own():
    whole, old = cluster(WORKLOAD, gpus=GPUS[:1]), {"workload": "wl", "gpupool": "p", "inject_container": "main"}
    assert "chosen: VRAM 30Gi" in json.dumps(explain(whole, client(**old)).to_dict())
    assert explain(whole, client(**old, generate_workload="true", vram_request="50Gi")).prospect == "never-fits"
    assert explain(whole, client(**old, generate_workload="true", vram_limit="50Gi")).prospect == "fits"


TWO = {"containers": [{"name": "a", "image": "a"}, {"name": "b", "image": "b"}]}


@pytest.mark.parametrize(
    ("pod", "words"),
    [
        (client(), "neither TFLOPS nor VRAM"),
        (client(vram_request="1Gi", gpupool="other"), 'no GPUPool "other"'),
        (client(workload_profile="small"), 'no WorkloadProfile "small"'),
        (client(workload_profile="big", compute_percent_request="5"), "both TFLOPS and a percentage"),
        (client(spec=TWO, vram_request="1Gi"), "inject-container"),
        (client(vram_request="1Gi", vendor="AMD"), "no soft isolation"),
        (client(dedicated_gpu="true", gpu_model="T4"), 'model "T4"'),
        (client(vram_request="1Gi", worker_pod_template="{}"), "only for remote"),
    ],
)
def test_what_the_webhook_refuses_is_excluded(pod, words):
    report = explain(cluster(PROFILE), pod)
    assert (report.prospect, words in report.message) == ("excluded", True)


def test_a_malformed_request_is_an_error():
    for pod in (client(vram_request="lots"), waiting("10/lots")):
        with pytest.raises(ga.Error, match=r"pod ml/.*vram-request.*lots"):
            explain(cluster(), pod)


UNLABELLED = merged(client(vram_request="1Gi"), {"spec": {"template": {"metadata": {"labels": None}}}})


@pytest.mark.parametrize(
    ("objects", "pod", "words"),
    [
        ([], client({"nvidia.com/gpu": 1}), "no GPU objects"),
        ([POOL], waiting("1/1Gi"), "no GPU objects"),
        (GPUS, waiting("1/1Gi"), "no GPUPool objects"),
        ([POOL, *GPUS], waiting("1/1Gi", gpu_pool="other"), '"other", is no GPUPool'),
        ([POOL, *GPUS], client(workload_profile="big"), "no WorkloadProfile objects"),
        ([POOL, *GPUS], client({"nvidia.com/gpu": 1}), "no ProviderConfig objects"),
        ([POOL, *GPUS], waiting("1/1Gi", isolation="partitioned"), "no ProviderConfig objects"),
        ([POOL, *GPUS], UNLABELLED, "not labelled"),
    ],
)
def test_what_the_input_lacks_is_named(objects, pod, words):
    report = explain(ga.reports.make_cluster([*NODES, *objects]), pod)
    assert (report.prospect, words in report.message) == ("cannot-tell", True)


def test_the_domain_is_that_of_the_gpus():
    def moved(value):
        return json.loads(
            json.dumps(value).replace("tensor-fusion.ai/", "example.com/").replace("example.com/v1", KEYS.api_version)
        )

    whole = ga.reports.make_cluster(moved([*NODES, POOL, *GPUS, HOLDER]))
    assert count(whole, moved(client(vram_request="20Gi"))) == 3
    assert explain(whole, client(vram_request="20Gi")).prospect == "cannot-tell"
    assert explain(whole, moved(waiting("10/50Gi"))).nearest_miss["obstacles"][0]["holders"] == ["ml/holder"]
    assert [one["object"] for one in ga.Cluster(moved([*NODES, HOLDER])).unchecked()] == ["node n1"]


@pytest.mark.parametrize(("index", "complete"), [(1, True), (0, False)])
def test_a_worker_that_is_moved_keeps_to_the_indices_that_it_asks_for(index, complete):
    owner = {"kind": "TensorFusionWorkload", "name": "wl", "uid": "uid-wl", "controller": True}
    choosy = merged(worker("w", on="n1", gpu_ids="b", gpu_indices="1"), {"metadata": {"ownerReferences": [owner]}})
    whole = cluster(choosy, gpus=[GPUS[1], gpu("c", "cpu-1", index=index)])
    assert whole.plan_drain(["n1"]).complete == complete


def test_it_follows_events_and_reserves_nothing():
    whole, pod = cluster(), waiting("10/50Gi")
    for change, copies in ((event("ADDED", HOLDER), 0), (event("DELETED", HOLDER), 1), (event("DELETED", GPUS[1]), 0)):
        whole.apply(change)
        assert count(whole, pod) == copies
    with pytest.raises(ga.Refused, match="only a GpuAllocator"):
        whole.place(waiting("1/1Gi"), scheduler_checks=True)


def test_usage_has_the_gpus_in_mebibytes_and_percent():
    whole = worker("whole", "1/1Gi", on="n1", gpu_ids="a", isolation="shared")
    a, b = cluster(HOLDER, whole, worker("second", "10/1Gi", on="n1", gpu_ids="b")).usage()[1]["devices"]
    assert (a["id"], a["vendor"], a["used"]) == ("a", "TensorFusion", {"slots": 1, "memory": 40960, "cores": 100})
    assert (b["model"], b["free"]["memory"], b["free"]["cores"]) == ("H100", 19456, 70)
    assert [(one["name"], one["memory"], one["cores"]) for one in b["holders"]] == [
        ("holder", 61440, 25),
        ("second", 1024, 5),
    ]


def test_usage_by_namespace_sums_the_holders():
    pair = worker("pair", "10/1Gi", on="n1", gpu_ids="a,b", gpu_count=2)
    other = worker("w", "20/2Gi", ns="web", on="n1", gpu_ids="a")
    rows = cluster(HOLDER, pair, other).usage_by_namespace()
    assert [(one["namespace"], one["vendor"], one["pods"], one["used"]) for one in rows] == [
        ("ml", "TensorFusion", 2, {"slots": 3, "memory": 63488, "cores": 40}),
        ("web", "TensorFusion", 1, {"slots": 1, "memory": 2048, "cores": 20}),
    ]


@pytest.mark.parametrize("name", ["dump.json", "dump.yaml"])
def test_every_command_has_them(tmp_path, name):
    objects = [*NODES, POOL, *GPUS, HOLDER, waiting("10/400Gi", "huge"), waiting("10/50Gi")]
    dump = save(tmp_path, name, {"kind": "List", "items": objects})
    assert [run(command, "ml/huge", "-f", dump).exit_code for command in ("explain", "capacity")] == [1, 1]
    assert "does not fit now, for lack of VRAM" in run("pending", "-f", dump).stdout
    assert "ml/holder (61440 MiB, 25 cores)" in run("top", "-f", dump).stdout

    app = merged(client(vram_request="20Gi"), {"spec": {"replicas": 4}})
    manifests = save(tmp_path, "app.json", [app, merged(app, {"metadata": {"name": "other"}})])
    assert "3 of the 8 pods" in run("explain", manifests, "-f", dump).stdout
    without_gpus = save(tmp_path, name, [*NODES, HOLDER])
    assert run("explain", manifests, "-f", without_gpus).exit_code == 3
    assert "Not counted: node n1: the input lacks the GPU objects" in run("top", "-f", without_gpus).stdout
    assert "unknown" in run("top", "nodes", "-f", save(tmp_path, name, GPUS)).stdout
