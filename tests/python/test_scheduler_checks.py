"""kube-scheduler's basic checks: what they say, and that the real scheduler agrees."""

import random
import time
from collections import Counter

import pytest

import gpualloc as ga
from control_plane import control_plane, program
from hami_objects import cluster_of, container, event, gpu, gpu_node, host, listening, pod, running, with_spec

TAINT = {"key": "team", "value": "a", "effect": "NoSchedule"}


def affinity(*terms):
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": list(terms)}}}


@pytest.mark.parametrize(
    ("of_node", "of_pod", "prospect", "reason", "message"),
    [
        ({"unschedulable": True}, {}, "excluded", "NodeUnschedulable", "the node is cordoned"),
        ({"taints": [TAINT]}, {}, "excluded", "NodeTaintNotTolerated", "taint team=a:NoSchedule is not tolerated"),
        ({}, {"nodeSelector": {"zone": "b"}}, "excluded", "NodeNotSelected", 'wants zone=b; the node has "a"'),
        ({}, {"affinity": affinity({})}, "excluded", "NodeNotSelected", "required node affinity"),
        ({}, {"overhead": {"cpu": "3"}}, "not-now", "NodeInsufficientCPU", "3000m wanted, 2000m free"),
        ({}, {"overhead": {"cpu": "9"}}, "never-fits", "NodeInsufficientCPU", "9000m wanted, 2000m free"),
        ({}, {"resources": {"limits": {"memory": "17Gi"}}}, "never-fits", "NodeInsufficientMemory", "17408Mi wanted"),
        ({}, {"containers": [gpu(1), listening(80)]}, "not-now", "NodeHostPortInUse", "80/TCP is in use by pod ml/old"),
    ],
)
def test_a_check_is_made_only_on_request_and_says_what_it_found(of_node, of_pod, prospect, reason, message):
    resident = with_spec(running(""), containers=[container({"cpu": 6}), listening(80)])
    cluster = cluster_of(with_spec(gpu_node(allocatable=host(), labels={"zone": "a"}), **of_node), resident)
    asking = with_spec(pod(gpu(1)), **of_pod)
    assert cluster.explain(asking).best == ["n1"]
    report = cluster.explain(asking, scheduler_checks=True)
    verdict = report.nodes["n1"]
    assert (report.best, report.prospect, report.reasons) == ([], prospect, {reason: 1})
    assert (verdict.fits, verdict.grants, verdict.annotations, verdict.message) == (False, [], {}, reason)
    assert message in verdict.objections[0]["message"]


@pytest.mark.parametrize(
    ("operator", "bound", "tolerated"), [("Gt", "9", ["10"]), ("Lt", "9", ["-1"]), ("Gt", "10", []), ("Lt", "x", [])]
)
def test_a_toleration_may_compare_a_taints_number_with_its_own(operator, bound, tolerated):
    """Kubernetes 1.35 added these operators."""
    values = {f"n{at}": value for at, value in enumerate(["-1", "9", "10", "a"])}
    nodes = [with_spec(gpu_node(name=name), taints=[TAINT | {"value": value}]) for name, value in values.items()]
    asking = with_spec(pod(gpu(1)), tolerations=[{"key": "team", "operator": operator, "value": bound}])
    assert [values[name] for name in cluster_of(*nodes).explain(asking, scheduler_checks=True).best] == tolerated


def test_the_best_node_is_the_best_of_those_that_pass():
    fuller = with_spec(gpu_node(name="n1"), unschedulable=True)
    cluster = cluster_of(fuller, gpu_node(name="n2"), running("G0,NVIDIA,1,1:;"))
    assert [cluster.explain(pod(gpu(1)), scheduler_checks=on).best for on in (False, True)] == [["n1"], ["n2"]]
    both = cluster.explain(pod(gpu(16000)), scheduler_checks=True).nodes["n1"]
    assert both.reasons == {"CardInsufficientMemory": 1, "NodeUnschedulable": 1}


def test_a_pods_own_reservation_and_a_port_of_a_pod_that_is_gone_are_free():
    resident = with_spec(running(""), containers=[listening(80)])
    cluster = cluster_of(gpu_node(allocatable=host(pods="1")), resident)
    asking = pod(gpu(1), listening(80) | {"resources": {"limits": {"cpu": "8"}}})
    cluster.apply(event("DELETED", resident))
    cluster.place(asking)
    assert cluster.explain(asking, scheduler_checks=True).best == ["n1"]


def some(rng, *choices):
    return [choice for choice in choices if rng.random() < 0.4]


def random_node(rng, name):
    taints = some(
        rng,
        TAINT,
        {"key": "flaky", "effect": "NoExecute"},
        {"key": "slow", "effect": "PreferNoSchedule"},
    )
    labels = dict(some(rng, ("zone", rng.choice("ab")), ("size", rng.choice("159"))))
    room = host(rng.choice(["2", "4500m"]), rng.choice(["2Gi", "5000Mi"]), rng.choice(["2", "110", "110"]))
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels | {"kubernetes.io/hostname": name}},
        "spec": {"taints": taints, "unschedulable": rng.random() < 0.15},
        "status": {"capacity": room, "allocatable": room},
    }


def random_container(rng, name, host_network, **more):
    amounts = dict(some(rng, ("cpu", rng.choice(["500m", "1.5"])), ("memory", rng.choice(["512Mi", "1.5Gi"]))))
    port = {"containerPort": 80 + ord(name) % 2, "protocol": rng.choice(["TCP", "TCP", "UDP"])}
    if not host_network:
        port |= {"hostPort": port["containerPort"], **dict(some(rng, ("hostIP", f"10.0.0.{rng.choice('12')}")))}
    resources = {rng.choice(["limits", "requests"]): amounts}
    return {"name": name, "image": "app", "resources": resources, "ports": some(rng, port), **more}


def random_pod(rng, name, on):
    host_network = rng.random() < 0.2
    tolerations = some(
        rng,
        {"key": "team", "value": rng.choice("aab")},
        {"key": "team", "operator": "Exists", "effect": rng.choice(["NoSchedule", "NoExecute"])},
        {"key": "flaky", "operator": "Exists"},
        {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"},
        {"operator": "Exists", "effect": rng.choice(["", "NoExecute"])},
    )
    tests = [
        {"matchExpressions": [{"key": "zone", "operator": rng.choice(["In", "NotIn"]), "values": ["a"]}]},
        {"matchExpressions": [{"key": "zone", "operator": rng.choice(["Exists", "DoesNotExist"])}]},
        {"matchExpressions": [{"key": "size", "operator": rng.choice(["Gt", "Lt"]), "values": ["5"]}]},
        {"matchFields": [{"key": "metadata.name", "operator": rng.choice(["In", "NotIn"]), "values": [on]}]},
    ]
    role = {"restartPolicy": "Always"} if rng.random() < 0.5 else {}
    spec = {
        "hostNetwork": host_network,
        "initContainers": some(rng, random_container(rng, "b", host_network, **role)),
        "containers": [random_container(rng, "a", host_network)],
        "tolerations": tolerations,
        "nodeSelector": {"kubernetes.io/hostname": on, **({"zone": "a"} if rng.random() < 0.1 else {})},
        **({"affinity": affinity(*rng.sample(tests, 2))} if rng.random() < 0.4 else {}),
        **({"resources": {"requests": {"cpu": "3"}, "limits": {"cpu": "3"}}} if rng.random() < 0.1 else {}),
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "default"}, "spec": spec}


def decided(api, path):
    deadline = time.monotonic() + 120
    while not (stored := api.request("GET", path))["status"].get("conditions"):
        assert time.monotonic() < deadline, "the scheduler made no decision"
        time.sleep(0.02)
    return stored


def test_the_real_scheduler_binds_exactly_the_pods_that_pass(tmp_path):
    rng, seen = random.Random(8), Counter()
    with control_plane(tmp_path) as api:
        cluster = ga.Cluster([api.create(random_node(rng, f"n{at}")) for at in range(16)])
        flags = f"--kubeconfig={api.kubeconfig} --leader-elect=false --secure-port=0 --bind-address=127.0.0.1"
        with program(tmp_path, "kube-scheduler", *flags.split()):
            for at in range(160):
                manifest = random_pod(rng, f"p{at}", on := f"n{rng.randrange(16)}")
                verdict = cluster.explain(manifest, scheduler_checks=True).node(on)
                api.create(manifest)
                stored = decided(api, path := api.path("v1", "Pod", "default", f"p{at}"))
                assert ("nodeName" in stored["spec"]) == verdict.fits, (manifest, verdict.objections, stored["status"])
                if verdict.fits:
                    cluster.apply(event("ADDED", stored))
                else:
                    api.request("DELETE", path)
                if len(verdict.reasons) <= 1:
                    seen[verdict.message] += 1
    assert len(seen) == 8, f"each check must once be the only one that fails: {seen}"
