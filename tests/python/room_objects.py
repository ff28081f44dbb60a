"""Small clusters whose free share is in the wrong places."""

from cluster_objects import GPU, MEMORY, stored_pod, workload


def owned(pod, kind="ReplicaSet", by=None):
    name = by or pod["metadata"]["name"]
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": f"uid-of-{name}", "controller": True}
    return pod | {"metadata": pod["metadata"] | {"ownerReferences": [owner]}}


def running(name, card, memory, **more):
    """A ReplicaSet's pod, on a card such as `n1-0`."""
    node = card.rpartition("-")[0]
    return owned(stored_pod(name, {GPU: 1, MEMORY: memory}, node, f"{card},NVIDIA,{memory},0:;", **more))


def waiting(name, memory, **more):
    return stored_pod(name, {GPU: 1, MEMORY: memory}, schedulerName="hami-scheduler", **more)


def disruption_budget(app, allowed, name=None):
    made = workload("policy/v1", "PodDisruptionBudget", {"selector": {"matchLabels": {"app": app}}}, name or app)
    return made | {"status": {"disruptionsAllowed": allowed}}


def steps(plan):
    return [" ".join([step["verb"], step["pod"].removeprefix("ml/"), step["node"]]) for step in plan.steps]


def staying(plan):
    return {pod.removeprefix("ml/"): group["code"] for group in plan.staying for pod in group["pods"]}
