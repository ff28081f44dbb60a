"""Admission, host ports and index locks."""

import itertools
import json
import signal

import pytest

from control_plane import ApiError
from gpualloc import tensor_fusion as tf
from planning import merged
from tf_pods import KEYS, asking

from .rig import (
    History,
    controller_manager,
    delete,
    patch,
    until,
)

pytestmark = pytest.mark.apiserver
NOT_LEADER = "this replica is not the leader"


def offer(server, pod, query=""):
    """The created pod, or the refusal. Like any client it tries again while no leader answers."""

    def attempt():
        try:
            return server.request("POST", server.path("v1", "Pod", pod["metadata"]["namespace"]) + query, pod)
        except ApiError as refusal:
            return None if NOT_LEADER in str(refusal) or "failed calling webhook" in str(refusal) else refusal

    return until(attempt, "a leader's answer")


def dry_run(server, pod):
    return offer(server, pod, "?dryRun=All")


def port_of(pod):
    return pod["spec"]["containers"][0]["ports"][0].get("hostPort")


def leading(replica):
    """Makes the replica the webhook, and waits until the API server admits through it."""
    replica.register()
    until(lambda: (replica.review(asking()) or {}).get("allowed"), "the replica to lead")
    until(lambda: port_of(dry_run(replica.server, asking(ns="default"))), "the webhook to take effect")
    return replica


def limited(pod, limits):
    return merged(pod, {"spec": {"containers": [pod["spec"]["containers"][0] | {"resources": {"limits": limits}}]}})


def limit_quota(server, namespace, hard):
    """With the status that a quota controller would write."""
    metadata = {"namespace": namespace, "name": "quota"}
    status = {"hard": hard, "used": dict.fromkeys(hard, "0")}
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": hard}}
    server.create(quota | {"status": status})


def test_one_admission_gives_a_scheduler_a_claim_and_a_port(home, start, tmp_path):
    config = tmp_path / "devices.json"
    config.write_text(json.dumps({"scheduler": {"name": "gpus"}}))
    operator = leading(start("--host-ports=30000-30010", f"--device-config={config}", as_pod=True))
    namespace = home.new_namespace()
    pod = merged(asking("w", ns=namespace), {"metadata": {"labels": {KEYS.component: "worker"}}})
    pod = limited(merged(pod, {"metadata": {"annotations": {KEYS.index: "99"}}}), {"nvidia.com/gpumem": "3000"})

    stored = offer(home, pod)
    assert stored["spec"]["schedulerName"] == "gpus"
    assert stored["spec"]["containers"][0]["resources"]["limits"] == {
        "nvidia.com/gpu": "1",
        "nvidia.com/gpumem": "3k",
        "tensor-fusion.ai/index_0": "1",
    }
    assert (port_of(stored), stored["metadata"]["annotations"][KEYS.port_number]) == (30000, "30000")
    assert KEYS.index not in stored["metadata"]["annotations"]

    refusal = offer(home, merged(pod, {"metadata": {"name": "pinned"}, "spec": {"nodeName": "n1"}}))
    assert (refusal.code, "would skip the scheduler" in str(refusal)) == (403, True)
    assert port_of(dry_run(home, asking(ns=namespace))) == 30001
    assert operator.review(stored, "UPDATE") == {"uid": "1", "allowed": True}

    limit_quota(home, namespace, {"limits.nvidia.com/gpumem": "1000"})
    unlabelled = merged(pod, {"metadata": {"name": "large", "labels": None}})
    until(lambda: "exceeds the quota of namespace" in str(dry_run(home, unlabelled)), "the quota to count")

    operator.process.terminate()
    assert operator.process.wait(120) == 0
    bare = {"metadata": {"namespace": namespace, "name": "bare"}, "spec": asking()["spec"]}
    assert home.request("POST", home.path("v1", "Pod", namespace), bare)["spec"]["schedulerName"] == "default-scheduler"
    with pytest.raises(ApiError, match="failed calling webhook"):
        home.create(asking(ns=namespace))


def test_50_replicas_get_50_ports_and_nothing_leaks(home, start):
    every_port = list(range(42000, 42060))
    operator = leading(start("--host-ports=42000-42060", "--reservation=8"))
    namespace, full = home.new_namespace(), home.new_namespace()
    history = History([(home, "v1", "Pod")], namespace)
    template = asking(ns=namespace)
    template = {"metadata": {"labels": template["metadata"]["labels"]}, "spec": template["spec"]}
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": namespace, "name": "web"}}
    spec = {"replicas": 50, "selector": {"matchLabels": template["metadata"]["labels"]}, "template": template}
    nudges = itertools.count()

    def pods():
        return home.list("v1", "Pod", namespace)

    def ports_at(replicas):
        def scaled():  # Each change ends the ReplicaSet's back-off, which grows while the webhook is away.
            notes = {"annotations": {"nudge": str(next(nudges) // 5)}}
            patch(home, deployment, {"metadata": notes, "spec": {"replicas": replicas}})
            return len(pods()) == replicas

        until(scaled, f"{replicas} pods")
        return sorted(map(port_of, pods()))

    assert {port_of(dry_run(home, asking(ns=namespace))) for _ in range(len(every_port) + 1)} == {42000}

    with controller_manager(home):
        home.create(deployment | {"spec": spec})
        until(lambda: len(pods()) >= 10, "the first pods")
        operator.kill()
        operator.start()
        ports = ports_at(50)
        assert len(set(ports)) == 50
        assert set(ports) < set(every_port)

        # The webhook is not told of these refusals, so their reservations use up the range, until they expire.
        limit_quota(home, full, {"pods": "0"})
        until(lambda: "exceeded quota" in str(dry_run(home, asking(ns=full))), "the quota to count")
        until(lambda: "no available port" in str(offer(home, asking(ns=full))), "the range to be used up")
        assert home.list("v1", "Pod", full) == []
        assert ports_at(60) == every_port

        operator.kill()
        for pod in pods()[::4]:
            delete(home, pod)
        operator.start()
        assert ports_at(60) == every_port
        assert "no available port" in str(offer(home, asking(ns=namespace)))

    for state in history.states():
        assert len({port_of(pod) for pod in state}) == len(state)


def test_only_the_leader_admits_and_index_locks_outlive_it(home, start):
    flags = "--host-ports=50000-50010", "--lease=8"
    first = leading(start(*flags))
    namespace = home.new_namespace()
    history = History([(home, "v1", "Pod")], namespace)

    def refusal(replica):
        answer = until(lambda: replica.review(asking()), "the replica to listen")
        return answer["allowed"], answer["status"]["code"], NOT_LEADER in answer["status"]["message"]

    def bound_worker(name, node):
        pod = merged(asking(name, ns=namespace), {"metadata": {"labels": {KEYS.component: "worker"}}})
        stored = offer(home, limited(pod, tf.encode_claim(5)))
        binding = {"metadata": {"name": name}, "target": {"kind": "Node", "name": node}}
        home.request("POST", home.path("v1", "Pod", namespace, name) + "/binding", binding)
        return stored

    def holders(pods):
        pending = (pod for pod in pods if pod["status"]["phase"] == "Pending")
        return {
            pod["metadata"]["name"]: (pod["spec"]["nodeName"], pod["metadata"]["annotations"][KEYS.index])
            for pod in pending
            if KEYS.index in pod["metadata"]["annotations"]
        }

    def expect(**nodes):
        wanted = {name: (node, "5") for name, node in nodes.items()}
        until(lambda: holders(home.list("v1", "Pod", namespace)) == wanted, f"the locks to be {wanted}")

    a = bound_worker("a", "n1")
    expect(a="n1")
    b = bound_worker("b", "n1")
    bound_worker("elsewhere", "n2")
    expect(a="n1", elsewhere="n2")
    patch(home, a, {"status": {"phase": "Running"}}, "/status")
    expect(b="n1", elsewhere="n2")
    bound_worker("c", "n1")

    second = start(*flags)
    assert refusal(second) == (False, 503, True)
    first.process.send_signal(signal.SIGSTOP)
    delete(home, b)
    expect(c="n1", elsewhere="n2")
    first.process.send_signal(signal.SIGCONT)
    assert refusal(first) == (False, 503, True)
    assert port_of(offer(leading(second).server, asking("d", ns=namespace))) == port_of(b)

    for state in history.states():
        assert len(set(holders(state).values())) == len(holders(state))
        assert len({port_of(pod) for pod in state}) == len(state)
