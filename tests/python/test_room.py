"""The plans that make room: who may be disturbed, and what a destination must pass."""

import copy
import itertools
import random

import pytest

import gpualloc as ga
from cluster_objects import (
    GPU,
    HOSTNAME,
    MEMORY,
    ZONE,
    apart_from,
    deployment,
    hami_node,
    plain_node,
    spread_of,
    stored_pod,
    used_quota,
)
from dra_objects import device_class, gpus, holding, request, template
from room_objects import disruption_budget, owned, running, staying, steps, waiting

TWO = [hami_node("n1"), hami_node("n2")]
BIG = waiting("big", 12000, priority=100)
SAFE = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SCRATCH = [{"name": "scratch", "emptyDir": {}}]


def with_metadata(pod, **metadata):
    return pod | {"metadata": pod["metadata"] | metadata}


def test_a_move_joins_two_halves():
    cluster = ga.Cluster([*TWO, running("a", "n1-0", 6000), running("b", "n2-0", 8000), BIG])
    before = cluster.usage()
    plan = cluster.plan_moves(BIG)
    assert plan.steps == [
        {"verb": "move", "pod": "ml/a", "source": "n1", "node": "n2", "devices": ["n2-0"]},
        {"verb": "place", "pod": "ml/big", "node": "n1", "devices": ["n1-0"]},
    ]
    assert plan.to_cordon == ["n1"]
    assert (plan.complete, plan.gave_up, plan.message) == (True, False, "pod ml/big: fits on n1 after 1 move")
    assert not cluster.plan_moves(BIG, budget=0).complete
    assert cluster.usage() == before


@pytest.mark.parametrize(
    ("pod", "more", "why", "evicted"),
    [
        (with_metadata(running("a", "n1-0", 6000), ownerReferences=[]), [], "no-controller", True),
        (running("a", "n1-0", 6000, annotations={SAFE: "false"}), [], "annotated", True),
        (running("a", "n1-0", 6000, annotations={"karpenter.sh/do-not-disrupt": "true"}), [], "annotated", True),
        (running("a", "n1-0", 6000, volumes=SCRATCH), [], "local-data", True),
        (running("a", "n1-0", 6000, labels={"app": "a"}), [disruption_budget("a", 0)], "budget", True),
        (owned(running("a", "n1-0", 6000), "DaemonSet"), [], "daemon", True),
        (owned(running("a", "n1-0", 6000), "Node"), [], "mirror", False),
        (running("a", "n1-0", 6000, labels={"scheduling.x-k8s.io/pod-group": "g"}), [], "pod-group", False),
        (
            running("a", "n1-0", 6000, labels={"app": "a"}),
            [disruption_budget("a", 1), disruption_budget("a", 1, "again")],
            "several-budgets",
            False,
        ),
    ],
)
def test_who_is_never_moved(pod, more, why, evicted):
    keeper = running("b", "n2-0", 8000, priority=100, annotations={SAFE: "false"})
    cluster = ga.Cluster([*TWO, pod, keeper, *more])
    plan = cluster.plan_moves(BIG)
    assert (plan.complete, plan.gave_up, staying(plan)) == (False, False, {"a": why, "b": "annotated"})
    assert steps(cluster.plan_preemption(BIG)) == ["evict a n1", "place big n1"] * evicted
    assert cluster.plan_drain(["n1"]).complete == (why in ("daemon", "mirror"))


def test_local_data_and_system_pods_move_only_with_consent():
    def drains(pod, **allowed):
        return ga.Cluster([*TWO, pod]).plan_drain(["n1"], **allowed).complete

    system = with_metadata(running("a", "n1-0", 6000), namespace="kube-system")
    assert (drains(system), drains(system, system_pods=True)) == (False, True)
    assert drains(running("a", "n1-0", 6000, volumes=SCRATCH), local_data=True)
    assert drains(running("a", "n1-0", 6000, volumes=SCRATCH, annotations={SAFE: "true"}))
    assert drains(running("a", "n1-0", 6000, volumes=[{"name": "shm", "emptyDir": {"medium": "Memory"}}]))


def test_preemption_breaks_a_budget_only_as_a_last_resort():
    guarded = [running("a", "n1-0", 6000, labels={"app": "a"}), disruption_budget("a", 0)]
    plan = ga.Cluster([*TWO, *guarded, running("b", "n2-0", 8000, priority=50)]).plan_preemption(BIG)
    assert (steps(plan)[0], plan.violations) == ("evict b n2", 0)
    plan = ga.Cluster([*TWO, *guarded, running("b", "n2-0", 8000, priority=100)]).plan_preemption(BIG)
    assert (steps(plan)[0], plan.violations) == ("evict a n1", 1)


def test_a_pod_that_never_preempts_evicts_nobody():
    pod = waiting("big", 12000, priority=100, preemptionPolicy="Never")
    plan = ga.Cluster([TWO[0], running("a", "n1-0", 6000), pod]).plan_preemption(pod)
    assert (plan.complete, plan.steps) == (False, [])
    assert "Never" in plan.message


def test_nobody_goes_for_room_that_a_terminating_pod_is_leaving():
    ending = with_metadata(running("a", "n1-0", 6000), deletionTimestamp="2026-01-01T00:00:00Z")
    cluster = ga.Cluster([*TWO, ending, running("b", "n2-0", 8000)])
    for plan in (cluster.plan_preemption(BIG), cluster.plan_moves(BIG)):
        assert (steps(plan), plan.awaited) == (["place big n1"], ["ml/a"])


def test_a_reservation_is_not_disturbed():
    cluster = ga.Cluster(TWO[:1])
    cluster.place(owned(waiting("a", 6000)))
    assert staying(cluster.plan_preemption(BIG)) == staying(cluster.plan_drain(["n1"])) == {"a": "reserved"}


def with_port(pod):
    pod["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
    return pod


@pytest.mark.parametrize(
    ("mover", "objects"),
    [
        (running("a", "n1-0", 1000, nodeSelector={HOSTNAME: "n1"}), [TWO[1]]),
        (running("a", "n1-0", 1000), [hami_node("n2", taints=[{"key": "team", "effect": "NoSchedule"}])]),
        (running("a", "n1-0", 1000), [hami_node("n2", unschedulable=True)]),
        (running("a", "n1-0", 1000, annotations={"nvidia.com/nouse-gpuuuid": "n2-0"}), [TWO[1]]),
        (with_port(running("a", "n1-0", 1000)), [TWO[1], with_port(running("b", "n2-0", 1000))]),
        (running("a", "n1-0", 1000, affinity=apart_from("b")), [TWO[1], running("b", "n2-0", 1, labels={"app": "b"})]),
        (running("a", "n1-0", 1000, labels={"app": "a"}), [TWO[1], running("b", "n2-0", 1, affinity=apart_from("a"))]),
    ],
)
def test_a_destination_passes_every_filter(mover, objects):
    plan = ga.Cluster([TWO[0], mover, *objects]).plan_drain(["n1"])
    assert (plan.complete, plan.gave_up, plan.unchecked, list(staying(plan))) == (False, False, [], ["a"])


def test_a_replacement_counts_against_the_quota_in_place_of_the_pod():
    def drains(hard):
        quota = used_quota({"pods": str(hard)}, {"pods": "2"})
        objects = [*TWO, running("a", "n1-0", 1000), running("b", "n2-0", 1000), quota]
        return ga.Cluster(objects).plan_drain(["n1"]).complete

    assert (drains(2), drains(1)) == (True, False)


def test_a_drain_keeps_replicas_spread():
    nodes = [hami_node(name, labels={ZONE: zone}) for name, zone in zip(["n1", "n2", "n3"], "aab", strict=True)]
    rule = {"labels": {"app": "web"}, "topologySpreadConstraints": spread_of("web")}
    pods = [running("a", "n1-0", 1000, **rule), running("b", "n3-0", 15000, **rule)]
    assert steps(ga.Cluster(nodes + pods).plan_drain(["n1"])) == ["move a n2"]


def test_a_drain_says_no_only_when_there_is_no_way():
    pods = [running("a", "n1-0", 7000), running("b", "n1-0", 8000), running("c", "n2-0", 6000)]
    nodes = [*TWO, hami_node("n3", memory=6000)]
    plan = ga.Cluster(nodes + pods).plan_drain(["n1"])
    assert (plan.complete, plan.gave_up, plan.unchecked, len(plan.steps)) == (False, False, [], 1)
    plan = ga.Cluster(nodes + pods).plan_drain(["n1"], budget=1)
    assert (sorted(steps(plan)), plan.freed) == (["move a n2", "move b n2", "move c n3"], ["n1"])


def test_a_drain_sees_that_replicas_which_keep_apart_outnumber_the_nodes():
    nodes = [hami_node(f"n{at}", 4) for at in range(8)]
    apart = {"labels": {"app": "web"}, "affinity": apart_from("web")}
    pods = [running(f"web-{at}", f"n{at}-0", 1000, **apart) for at in range(7)]
    pods += [running(f"p{at}", f"n{at % 2}-{at % 4}", 2000 + at) for at in range(16)]
    plan = ga.Cluster(nodes + pods).plan_drain(["n0", "n1"])
    assert (plan.gave_up, plan.unchecked, len(plan.steps), len(staying(plan))) == (False, [], 17, 1)


def test_a_move_from_a_plain_plugin_to_hami_says_what_it_rests_on():
    plan = ga.Cluster([plain_node("n1", {GPU: 1}), TWO[1], owned(stored_pod("a", {GPU: 1}, "n1"))]).plan_drain(["n1"])
    assert "other-scheduler" in [note["code"] for note in plan.notes]


def test_a_drain_cannot_tell_where_a_pod_with_an_unlisted_volume_may_go():
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    plan = ga.Cluster([*TWO, running("a", "n1-0", 1000, volumes=volumes)]).plan_drain(["n1"])
    assert (plan.complete, [note["code"] for note in plan.unchecked]) == (False, ["volume"])


def test_plans_count_the_devices_of_a_plain_plugin():
    nodes = [plain_node(name, {GPU: 4}) for name in ("n1", "n2")]
    pods = [owned(stored_pod("a", {GPU: 1}, "n1")), owned(stored_pod("b", {GPU: 2}, "n2", priority=-1))]
    cluster, whole = ga.Cluster(nodes + pods), stored_pod("big", {GPU: 4}, priority=1)
    assert steps(cluster.plan_preemption(whole)) == ["evict b n2", "place big n2"]
    assert steps(cluster.plan_moves(whole)) in (["move a n2", "place big n1"], ["move b n1", "place big n2"])
    assert len(cluster.plan_consolidation().freed) == 1


def claiming(name, on=None, **claim):
    return owned(stored_pod(name, on=on, resourceClaims=[{"name": "gpu", **claim}], priority=0 if on else 1))


@pytest.mark.parametrize("claim", [{"resourceClaimTemplateName": "one"}, {"resourceClaimName": "of-a"}])
def test_plans_count_the_devices_of_claims(claim):
    objects = [device_class(), template("one"), template("two", request(count=2)), *gpus("n1", 2), *gpus("n2", 2)]
    objects += [claiming("a", "n1", **claim), holding("of-a", "n1", "gpu-0", pods=["a"])]
    objects += [stored_pod("b", on="n2", priority=5), holding("of-b", "n2", "gpu-0", pods=["b"])]
    big = claiming("big", resourceClaimTemplateName="two")
    cluster = ga.Cluster([*objects, big])
    assert steps(cluster.plan_preemption(big)) == ["evict a n1", "place big n1"]
    assert steps(cluster.plan_moves(big)) == ["move a n2", "place big n1"]
    assert steps(cluster.plan_consolidation()) == ["move a n2"]
    (move,) = cluster.plan_drain(["n1"]).steps
    assert [device.rpartition("/")[2] for device in move["devices"]] == ["gpu-1"]
    assert (cluster.size("n1").nodes, cluster.size("n1").fit_now) == (1, 0)

    second = [claiming("c", "n1", resourceClaimTemplateName="one"), holding("of-c", "n1", "gpu-1", pods=["c"])]
    plan = ga.Cluster(objects + second).plan_drain(["n1"])
    assert (plan.complete, plan.gave_up, len(plan.steps)) == (False, False, 1)


def test_consolidation_takes_no_more_of_a_budget_than_it_allows():
    nodes = [hami_node(f"n{at}") for at in range(4)]
    pods = [running(f"p{at}", f"n{at}-0", 1000, labels={"app": "web"}) for at in range(4)]
    assert len(ga.Cluster(nodes + pods).plan_consolidation(goal="devices").freed) == 3
    assert len(ga.Cluster([*nodes, *pods, disruption_budget("web", 2)]).plan_consolidation().freed) == 2


def test_a_fix_is_the_first_of_lifting_moving_and_evicting():
    pods = [running("a", "n1-0", 6000), running("b", "n2-0", 8000)]
    tainted = hami_node("n3", taints=[{"key": "team", "value": "red", "effect": "NoSchedule"}])
    broken = hami_node("n3", taints=[{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}])

    def first_step(*objects, **options):
        return ga.Cluster([*TWO, *pods, *objects]).plan_fix(BIG, **options).steps[0]["verb"]

    assert first_step(tainted, hami_node("n4", unschedulable=True)) == "uncordon"
    assert [first_step(tainted), first_step(broken), first_step(budget=0)] == ["untaint", "move", "evict"]


def test_a_workload_can_be_planned_for():
    cluster = ga.Cluster([*TWO, running("a", "n1-0", 6000), running("b", "n2-0", 8000)])
    assert cluster.plan_moves(deployment({GPU: 1, MEMORY: 12000}), admit=True).complete


def test_no_plan_helps_a_pod_that_never_fits():
    plan = ga.Cluster([*TWO, running("a", "n1-0", 6000)]).plan_fix(waiting("vast", 99000, priority=9))
    assert (plan.complete, plan.gave_up) == (False, False)
    assert "never" in plan.message


def test_the_nearest_miss_prefers_a_node_whose_holders_rank_lower():
    pods = [running("a", "n1-0", 5000, priority=100000), running("b", "n2-0", 6000, priority=-10)]
    assert ga.Cluster(TWO + pods).explain(BIG, scheduler_checks=True).nearest_miss["node"] == "n2"


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda own: own.plan_drain(["n9"]), '"n9" is not a node'),
        (lambda own: own.plan_drain([]), "no node"),
        (lambda own: own.plan_moves(BIG, budget=-1), "budget: -1"),
        (lambda own: own.plan_consolidation(goal="racks"), '"racks"'),
        (lambda own: own.size("n9"), '"n9" is not a node'),
    ],
)
def test_bad_arguments_are_named(call, words):
    with pytest.raises(ga.Error, match=words):
        call(ga.Cluster(TWO))


def test_size_counts_new_nodes_with_their_daemons():
    daemon = owned(running("monitor", "n1-0", 2000), "DaemonSet")
    pods = [*(waiting(f"w{at}", 5000) for at in range(6)), waiting("vast", 99000)]
    sizing = ga.Cluster([TWO[0], daemon, running("a", "n1-0", 8000), *pods]).size("n1")
    assert (sizing.nodes, sizing.fit_now, sizing.fit_new, sizing.binds) == (3, 1, 5, "device memory")
    assert [group["pods"] for group in sizing.unhelped] == [["ml/vast"]]


def test_size_obeys_rules_about_nodes():
    full = [hami_node("n1", labels={ZONE: "a"}), running("a", "n1-0", 16000)]

    def size(**spec):
        return ga.Cluster(full + [waiting(f"w{at}", 1, labels={"app": "w"}, **spec) for at in range(3)]).size("n1")

    assert (size().nodes, size(affinity=apart_from("w")).nodes, size(nodeSelector={HOSTNAME: "n1"}).nodes) == (1, 3, 0)
    assert [note["code"] for note in size(affinity=apart_from("w", ZONE)).unchecked] == ["topology"]


@pytest.mark.parametrize("checks", [False, True])
def test_a_group_is_placed_whenever_there_is_a_way(checks):
    dice, searched = random.Random(1), 0
    for _ in range(60):
        cards = [dice.randrange(8, 14) for _ in range(3)]
        sizes = [dice.randrange(3, 8) for _ in range(6)]
        nodes = [hami_node(f"n{at}", memory=1000 * card) for at, card in enumerate(cards)]
        pods = [waiting(f"p{at}", 1000 * size) for at, size in enumerate(sizes)]

        def holds(seats, cards=cards, sizes=sizes):
            return all(sum(s for s, at in zip(sizes, seats, strict=True) if at == n) <= cards[n] for n in range(3))

        cluster, one_by_one = ga.Cluster(nodes), ga.Cluster(nodes)
        if not any(map(holds, itertools.product(range(3), repeat=6))):
            with pytest.raises(ga.Refused):
                cluster.place_group(pods, scheduler_checks=checks)
            assert cluster.usage() == one_by_one.usage()
            continue
        assert holds([int(one.node[1]) for one in cluster.place_group(pods, scheduler_checks=checks)])
        assert sum(node["totals"]["used"]["memory"] for node in cluster.usage()) == 1000 * sum(sizes)
        try:
            for _, at in sorted((-size, at) for at, size in enumerate(sizes)):
                one_by_one.place(pods[at])
        except ga.Refused:
            searched += 1
    assert searched >= 3


def random_pod(dice, name):
    rules = [{}, {}, {"affinity": apart_from("web")}, {"topologySpreadConstraints": spread_of("web")}]
    limits = {GPU: dice.choice([1, 1, 2]), MEMORY: dice.choice([3000, 7000]), "cpu": dice.choice([1, 9])}
    more = {"labels": {"app": dice.choice(["web", "db"])}, "schedulerName": "hami-scheduler", **dice.choice(rules)}
    pod = owned(stored_pod(name, limits, **more))
    return with_port(pod) if dice.random() < 0.2 else pod


def bound(pod, node, devices):
    made = copy.deepcopy(pod)
    memory = made["spec"]["containers"][0]["resources"]["limits"][MEMORY]
    record = "".join(f"{device},NVIDIA,{memory},0:" for device in devices) + ";"
    made["metadata"]["annotations"] = {"hami.io/vgpu-node": node, "hami.io/vgpu-devices-allocated": record}
    made["spec"]["nodeName"], made["status"]["phase"] = node, "Running"
    return made


NODES = [hami_node(f"n{at}", 2, labels={ZONE: "ab"[at % 2]}) for at in range(5)]


def test_a_scenario_equals_a_cluster_of_the_edited_objects():
    dice, base = random.Random(2), []
    for _ in range(8):
        cluster = ga.Cluster(NODES + base)
        before, scenario = cluster.usage(), ga.Scenario(cluster)
        pods, closed = {pod["metadata"]["name"]: pod for pod in base}, set()
        for _ in range(15):
            pod, lot = random_pod(dice, f"p{dice.getrandbits(32)}"), dice.random()
            rebuilt, asked = ga.Cluster([*NODES, *pods.values()]), {"without": sorted(closed), "scheduler_checks": True}
            report = rebuilt.explain(pod, **asked)
            assert scenario.explain(pod).to_dict()["nodes"] == report.to_dict()["nodes"]
            assert scenario.capacity(pod).count == rebuilt.capacity(pod, **asked).count
            if lot < 0.25 and pods:
                scenario.remove(pods.pop(dice.choice(sorted(pods))))
            elif lot < 0.3:
                closed.add(name := f"n{dice.randrange(5)}")
                scenario.close(name)
            elif report.best:
                scenario.copy().close(report.best[0])
                placed = scenario.place(pod)
                assert placed.node == report.best[0]
                pods[pod["metadata"]["name"]] = bound(pod, placed.node, [one["device"] for one in placed.grants])
        assert cluster.usage() == before
        base = list(pods.values())


def test_a_scenario_ends_when_its_cluster_changes():
    cluster = ga.Cluster(TWO)
    scenario = ga.Scenario(cluster)
    with pytest.raises(ga.Error, match="is on no node"):
        scenario.remove("ml/absent")
    cluster.place(BIG)
    with pytest.raises(ga.Error, match="has changed"):
        scenario.explain(BIG)


def test_each_step_fits_a_cluster_rebuilt_at_that_point():
    dice, moved = random.Random(3), 0
    for _ in range(6):
        unbound, pods = {}, {}
        for at in range(dice.randrange(8, 20)):
            pod = unbound[f"ml/p{at}"] = random_pod(dice, f"p{at}")
            nodes = ga.Cluster([*NODES, *pods.values()]).explain(pod, scheduler_checks=True).nodes.values()
            if fitting := [node for node in nodes if node.fits]:
                node = dice.choice(fitting)
                pods[f"ml/p{at}"] = bound(pod, node.node, [one["device"] for one in node.grants])
        big = unbound["ml/big"] = stored_pod("big", {GPU: 2, MEMORY: 15000}, schedulerName="hami-scheduler", priority=1)
        own = ga.Cluster([*NODES, *pods.values()])
        for plan in (
            own.plan_preemption(big),
            own.plan_moves(big),
            own.plan_drain(["n0"], 2),
            own.plan_consolidation(5),
        ):
            now = dict(pods)
            for step in plan.steps:
                now.pop(step["pod"], None)
                if step["verb"] == "evict":
                    continue
                pod = with_metadata(
                    unbound[step["pod"]], annotations={"nvidia.com/use-gpuuuid": ",".join(step["devices"])}
                )
                assert ga.Cluster([*NODES, *now.values()]).explain(pod, scheduler_checks=True).node(step["node"]).fits
                now[step["pod"]] = bound(pod, step["node"], step["devices"])
                moved += step["verb"] == "move"
    assert moved > 20
