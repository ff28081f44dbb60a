"""Every way of asking whether a pod fits gets one answer."""

import copy
import json
import random

import pytest

import gpualloc as ga
from cluster_objects import GPU, HOSTNAME, MEMORY, ZONE, apart_from, ask, hami_node, plain_node, spread_of, stored_pod
from hami_objects import NOW, cluster_of, stored

APPS = ["web", "db"]
TAINT = {"key": "dedicated", "effect": "NoSchedule"}


def random_node(rng, name):
    spec = {
        "labels": {ZONE: rng.choice("ab")},
        "unschedulable": rng.random() < 0.1,
        "taints": [TAINT] * (rng.random() < 0.2),
    }
    offers = {"pods": rng.randint(2, 6), "rdma/gpudirect": rng.randint(0, 3), "cpu": rng.choice([4, 16])}
    if rng.random() < 0.6:
        return hami_node(name, 2, offers=offers | {GPU: 20}, **spec)
    return plain_node(name, offers | {GPU: rng.randint(0, 3)}, **spec)


def random_pod(rng, name):
    limits = rng.choice([{}, {GPU: 1}, {GPU: 2}, {GPU: 1, MEMORY: 6000}, {GPU: 1, MEMORY: 9000}])
    limits |= {"cpu": rng.randint(1, 5)} | ({"rdma/gpudirect": 1} if rng.random() < 0.2 else {})
    app = rng.choice(APPS)
    rules = {
        "affinity": apart_from(
            rng.choice(APPS), rng.choice([HOSTNAME, ZONE]), rng.choice(["podAffinity", "podAntiAffinity"])
        ),
        "topologySpreadConstraints": spread_of(app),
        "nodeSelector": {ZONE: "a"},
        "tolerations": [TAINT],
        "schedulerName": "hami-scheduler",
    }
    made = stored_pod(
        name, limits, labels={"app": app}, **{key: rule for key, rule in rules.items() if rng.random() < 0.3}
    )
    if rng.random() < 0.15:
        made["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 8080}]
    return made


def random_objects(rng):
    objects = [random_node(rng, f"n{at}") for at in range(rng.randint(2, 5))]
    cluster = cluster_of(*objects)
    for at in range(rng.randint(0, 8)):
        pod = random_pod(rng, f"old-{at}")
        if placement := placed(cluster, pod, scheduler_checks=True):
            objects.append(stored(pod, placement) | {"status": {"phase": "Running"}})
    return objects


def placed(cluster, pod, nodes=None, **options):
    try:
        return cluster.place(pod, nodes, now=NOW, **options)
    except ga.Refused:
        return None


def renamed(pod, name):
    made = copy.deepcopy(pod)
    made["metadata"] |= {"name": name, "uid": f"uid-{name}"}
    return made


def first_fit(objects, pod, checks):
    """How many copies go in, each to the first node that fits in a cluster that is rebuilt every time."""
    objects = list(objects)
    for count in range(100):
        cluster, own = cluster_of(*objects), renamed(pod, f"copy-{count}")
        fitting = [name for name, node in cluster.explain(own, scheduler_checks=checks).nodes.items() if node.fits]
        if not fitting:
            return count
        objects.append(stored(own, cluster.place(own, fitting[:1], scheduler_checks=checks)))
    raise AssertionError("no end to the copies")


@pytest.mark.parametrize("checks", [True, False])
def test_place_explain_capacity_filter_and_the_command_line_agree(tmp_path, checks):
    prospects, filters = set(), set()
    for seed in range(120 if checks else 40):
        rng = random.Random(seed)
        objects, pod = random_objects(rng), random_pod(rng, "new")
        if not checks:  # Nothing else would limit a pod without a share.
            pod["spec"]["containers"][0]["resources"]["limits"] |= {GPU: 1, MEMORY: 9000}
        cluster = cluster_of(*objects, pod)
        report, room = (call(pod, scheduler_checks=checks) for call in (cluster.explain, cluster.capacity))
        fitting = [name for name, node in report.nodes.items() if node.fits]
        prospects.add(report.prospect)
        filters.update(*(node.filters for node in report.nodes.values()))

        assert (room.prospect, room.count) == (report.prospect, first_fit(objects, pod, checks)), seed
        flags = ["ml/new", "-o", "json", "--scheduler-checks" if checks else "--no-scheduler-checks"]
        for command, answer in (("explain", report), ("capacity", room)):
            status, said = ask(tmp_path, command, [*objects, pod], *flags)
            assert status == {"fits": 0, "cannot-tell": 3}.get(report.prospect, 1), seed
            assert answer.to_dict().items() <= json.loads(said).items(), seed
        if not checks:
            assert ga.Extender(cluster).filter({"Pod": pod, "NodeNames": list(report.nodes)})["NodeNames"] == fitting, (
                seed
            )
        assert [name for name in report.nodes if placed(cluster, pod, [name], scheduler_checks=checks)] == fitting, seed
        placement = placed(cluster, pod, scheduler_checks=checks)
        assert ([placement.node] if placement else []) == report.best[:1], seed
    assert len(prospects) >= (4 if checks else 2)
    assert len(filters) >= (7 if checks else 0)


def test_a_what_if_equals_a_cluster_rebuilt_from_the_edited_objects_and_changes_nothing():
    for seed in range(60):
        rng = random.Random(seed)
        objects, pod = random_objects(rng), random_pod(rng, "new")
        holding, rebuilt = cluster_of(*objects), cluster_of(*objects)
        placed(holding, pod, scheduler_checks=True)
        before = holding.usage()
        others = [one["name"] for one in before[1:]]
        answer = holding.explain(pod, without=["n0"], scheduler_checks=True).to_dict()
        assert answer == rebuilt.explain(pod, others, scheduler_checks=True).to_dict(), seed
        holding.capacity(pod, scheduler_checks=True)
        assert holding.usage() == before, seed


def test_each_copy_gets_its_own_assigned_host_port():
    ssh = stored_pod(
        "a", {GPU: 1, MEMORY: 4000}, "n1", "n1-0,NVIDIA,4000,0:;", annotations={"tensor-fusion.ai/port-number": "42000"}
    )
    ssh["spec"]["containers"][0]["ports"] = [{"containerPort": 22, "hostPort": 42000}]
    assert cluster_of(hami_node(), ssh).capacity(ssh, scheduler_checks=True).count == 3
