"""`Cluster.explain`: a stored pod's state, never or not now, the nearest miss, and manifests."""

import pytest

import gpualloc as ga
import tf_pods
from gpualloc import tensor_fusion as tf
from hami_objects import (
    card,
    cluster_of,
    container,
    gpu,
    gpu_node,
    host,
    listening,
    node,
    pod,
    quota,
    running,
    with_spec,
)
from support import data

LOCK = "hami.io/mutex.lock"


def state(cluster, one):
    return {note["code"]: note["message"] for note in cluster.explain(one).state}


def captured(name):
    items = data("cluster.json")["items"]
    return ga.Cluster(items), next(one for one in items if one["metadata"]["name"] == name)


def nearest(cluster, one, **question):
    miss = cluster.explain(one, **question).nearest_miss
    return miss["node"], [(each["device"], each["reason"], each["holders"]) for each in miss["obstacles"]]


def test_a_pending_pod_shows_the_schedulers_message_and_the_missed_webhook():
    notes = state(*captured("train-big-0"))
    assert list(notes) == ["unschedulable", "missed-webhook"]
    assert "since 2026-12-25T10:18:11Z: 0/4 nodes are available: 4 not enough free devices" in notes["unschedulable"]
    assert '"default-scheduler", not "hami-scheduler"' in notes["missed-webhook"]


@pytest.mark.parametrize(
    ("name", "codes", "answer"),
    [
        ("notebook-0", ["bound", "bind-phase"], "is already bound to gpu-l40s-1"),
        ("rerank-old", ["bound", "terminating", "bind-phase"], "is already bound to gpu-a100-1"),
        ("exporter-0", ["bound"], "is already bound to cpu-1"),
        ("finetune-done", ["finished"], "has finished"),
    ],
)
def test_a_bound_pod_is_not_placed_again(name, codes, answer):
    cluster, one = captured(name)
    report = cluster.explain(one, scheduler_checks=True)
    assert [note["code"] for note in report.state] == codes
    assert (report.prospect, report.best, report.nodes, answer in report.message) == ("fits", [], {}, True)


def test_the_bind_phase_has_its_meaning_and_its_time():
    assert state(*captured("notebook-0"))["bind-phase"] == (
        'its bind phase is "allocating": the device plugin has not served it yet; '
        "the bind began at 2026-12-25T10:18:09Z"
    )


def test_gates_are_named_and_the_pod_is_still_judged():
    gated = with_spec(pod(gpu(1)), schedulerName="hami-scheduler", schedulingGates=[{"name": "example.com/queue"}])
    report = cluster_of(gpu_node(), gated).explain(gated)
    assert [note["code"] for note in report.state] == ["gated"]
    assert ("example.com/queue" in report.state[0]["message"], report.best) == (True, ["n1"])


def test_only_a_stored_pod_can_have_missed_the_webhook():
    unrecorded = with_spec(pod(gpu(1)), nodeName="n1")
    assert "no record of its devices" in state(cluster_of(gpu_node(), unrecorded), unrecorded)["missed-webhook"]
    assert state(cluster_of(gpu_node()), pod(gpu(1))) == {}


@pytest.mark.parametrize(
    ("lock", "told"),
    [
        ("2026-01-01T00:00:00Z,ml,other", "node n1 has been locked by pod ml/other since 2026-01-01T00:00:00Z"),
        ("2026-01-01T01:00:00+01:00,ml,new", "node n1 has been locked by this pod since 2026-01-01T00:00:00Z"),
        ("2026-01-01T00:00:00Z", "node n1 has been locked since 2026-01-01T00:00:00Z"),
        ("soon", 'node n1 has the unreadable lock "soon"'),
    ],
)
def test_the_lock_of_its_node_is_told(lock, told):
    locked = gpu_node(annotations={LOCK: lock})
    assert state(cluster_of(locked), pod(gpu(1)))["node-lock"] == told
    starting = with_spec(running("G0,NVIDIA,1,0:;", "new"), containers=[gpu(1)]) | {"status": {"phase": "Pending"}}
    assert state(cluster_of(locked, starting), starting)["node-lock"] == told


def test_the_holder_of_its_index_is_told():
    first = tf_pods.worker("first", claim=7, shows=7, node="n1", created=5)
    second = tf_pods.worker("second", claim=7, node="n1", created=9)
    pods = [second, first, tf_pods.worker("elsewhere", claim=7, shows=7, node="n2")]
    assert tf.pod_state(second, pods) == [
        {
            "code": "index",
            "message": "it needs index 7 on node n1, held by pod ml/first, which has been starting since "
            "2026-01-01T00:00:05Z",
        }
    ]
    assert tf.pod_state(first, pods)[0]["message"].startswith("it holds index 7 on node n1")
    assert tf.pod_state(tf_pods.changed(first, phase="Running"), pods) == []


def test_a_pod_that_tensor_fusions_webhook_missed_is_told():
    for missed in (tf_pods.worker("w"), tf_pods.pod("p", labels={tf.KEYS.host_port: "auto"})):
        assert [note["code"] for note in tf.pod_state(missed, [])] == ["missed-webhook"]
    assert tf.pod_state(tf_pods.holding("p", 42000), []) == []


def test_a_worker_without_gpus_is_told_that_those_are_not_judged():
    waiting = tf_pods.changed(tf_pods.worker("w", claim=1), annotations={tf.KEYS.gpu_pool: "p"})
    assert [note["code"] for note in tf.pod_state(waiting, [])] == ["awaits-gpus"]
    assert tf.pod_state(tf_pods.changed(waiting, annotations={tf.KEYS.gpu_ids: "g0"}), []) == []


def test_never_is_told_from_not_now():
    cluster = cluster_of(
        gpu_node(card("G0", 8000), name="small"),
        gpu_node(card("G0", health=False), name="broken"),
        gpu_node(name="busy"),
        running("G0,NVIDIA,10000,0:;", on="busy"),
        node("bare"),
    )
    report = cluster.explain(pod(gpu(12000)))
    assert {name: one.prospect for name, one in report.nodes.items()} == {
        "small": "never-fits",
        "broken": "not-now",
        "busy": "not-now",
        "bare": "never-fits",
    }
    assert (report.prospect, report.message) == ("not-now", "pod ml/new: does not fit now")
    hopeless = cluster.explain(pod(gpu(20000)))
    assert (hopeless.prospect, hopeless.nearest_miss) == ("never-fits", None)
    assert cluster.explain(pod(gpu(1))).nearest_miss is None


def test_the_nearest_miss_lacks_the_least_of_everything_and_names_its_holders():
    cluster = cluster_of(
        gpu_node(card("G0", 9999), name="a-too-small"),
        gpu_node(name="b-no-cores"),
        running("G0,NVIDIA,6001,100:;", "greedy", on="b-no-cores"),
        gpu_node(card("G0"), card("G1"), name="c-near"),
        running("G0,NVIDIA,15000,0:;", "far", on="c-near"),
        running("G1,NVIDIA,2000,0:;", "little", on="c-near"),
        running("G1,NVIDIA,5000,0:;", "much", on="c-near"),
    )
    asking = pod(gpu(10000, 50))
    assert nearest(cluster, asking) == ("c-near", [("G1", "CardInsufficientMemory", ["ml/much", "ml/little"])])
    assert nearest(cluster, asking, without=["c-near"])[0] == "b-no-cores"


def test_the_nearest_miss_counts_the_devices_that_are_short_and_avoids_broken_ones():
    cluster, pending = captured("train-big-0")
    name, obstacles = nearest(cluster, pending)
    assert (name, len(obstacles)) == ("gpu-a100-1", 6)
    assert obstacles[0][2] == ["serving/rerank-old"]


def test_the_nearest_miss_is_not_a_device_that_the_pod_fills_itself():
    cluster = cluster_of(gpu_node(card("G0"), card("G1")), running("G1,NVIDIA,15000,0:;"))
    two = pod(gpu(9000, name="a"), gpu(9000, name="b"))
    assert nearest(cluster, two) == ("n1", [("G1", "CardInsufficientMemory", ["ml/old"])])


def test_a_quota_is_held_by_the_namespaces_own_pods():
    cluster = cluster_of(
        gpu_node(card("G0"), card("G1")),
        quota({"nvidia.com/gpumem": 5000}),
        running("G0,NVIDIA,4000,0:;", "ours"),
        running("G0,NVIDIA,4000,0:;", "theirs", namespace="other"),
    )
    assert nearest(cluster, pod(gpu(2000))) == ("n1", [(None, "ResourceQuotaNotFit", ["ml/ours"])])


def test_cpu_and_ports_have_holders_too():
    cluster = cluster_of(
        gpu_node(allocatable=host()),
        with_spec(running("", "busy"), containers=[container({"cpu": 7})]),
        with_spec(running("", "server"), containers=[listening(80)]),
    )
    asking = pod(container({"cpu": 2}, name="a"), listening(80))
    assert nearest(cluster, asking, scheduler_checks=True)[1] == [
        (None, "NodeInsufficientCPU", ["ml/busy"]),
        (None, "NodeHostPortInUse", ["ml/server"]),
    ]


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "Job", "CronJob", None])
def test_a_workloads_template_is_admitted_and_judged(kind):
    template = {"metadata": {"annotations": {"nvidia.com/use-gpuuuid": "G1"}}, "spec": {"containers": [gpu()]}}
    spec = {"jobTemplate": {"spec": {"template": template}}} if kind == "CronJob" else {"template": template}
    workload = {"kind": kind, "metadata": {"name": "web", "namespace": "ml"}, "spec": spec}
    report = cluster_of(gpu_node(card("G0"), card("G1"))).explain(workload)
    assert report.message == "pod ml/web-: would go to n1"
    assert [(grant["device"], grant["cores"]) for grant in report.nodes["n1"].grants] == [("G1", 100)]


def test_a_manifest_that_admission_denies_is_not_judged():
    report = cluster_of(gpu_node()).explain(pod(gpu(securityContext={"privileged": True})), admit=True)
    assert (report.prospect, report.nodes) == ("excluded", {})
    assert report.message.startswith("pod ml/new: admission would deny it: spec.containers[0].securityContext")


@pytest.mark.parametrize(
    ("asked", "question", "words"),
    [
        ({"kind": "Job", "metadata": {"name": "j"}}, {}, "Job default/j: spec: is missing"),
        (pod(gpu("16Gi")), {"admit": True}, "16Gi"),
        (pod(gpu()), {"without": ["n9"]}, '"n9" is not a node'),
        (with_spec(pod(gpu()), tolerations=[{"operator": "Exist"}]), {"scheduler_checks": True}, r"tolerations\[0\]"),
    ],
)
def test_a_malformed_question_is_an_error(asked, question, words):
    cluster = cluster_of(gpu_node())
    for call in (cluster.explain, cluster.capacity):
        with pytest.raises(ga.Error, match=words):
            call(asked, **question)
