"""The four plans against an exact solver's answers, judged by a checker that shares no code with them."""

import pytest

import check_room
import gpualloc as ga
from support import vectors


def plan_for(instance):
    objects = check_room.objects(instance)
    cluster, kind = ga.Cluster(objects), instance["kind"]
    if kind == "preempt":
        return cluster.plan_preemption(objects[-1])
    if kind == "move":
        return cluster.plan_moves(objects[-1], instance["budget"])
    if kind == "drain":
        return cluster.plan_drain([check_room.node_name(node) for node in instance["drain"]], instance["budget"])
    return cluster.plan_consolidation(instance["budget"], {"nodes": "nodes", "cards": "devices"}[instance["goal"]])


def steps_of(instance, plan):
    if "pending" in instance and not plan.complete:
        return None
    return [check_room.step(step["verb"], step["pod"], step["node"], step["devices"]) for step in plan.steps]


@pytest.mark.parametrize(("kind", "share"), [("preempt", 1), ("move", 0.95), ("drain", 0.92), ("consolidate", 0.92)])
def test_plans_are_valid_never_worse_than_greedy_and_mostly_the_best_known(kind, share):
    instances, missed = vectors(f"room/{kind}"), []
    for instance in instances:
        plan = plan_for(instance)
        cost = check_room.rank(check_room.cost(instance, steps_of(instance, plan)))
        assert cost <= check_room.rank(instance["greedy"]), instance["id"]
        if cost > check_room.rank(instance["best"]):
            assert plan.gave_up, f"{instance['id']} is not the best, and does not say that a better one may exist"
            missed.append(instance["id"])
    assert len(missed) <= (1 - share) * len(instances), missed
