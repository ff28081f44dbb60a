"""Manifests as people keep them."""

import json

import pytest

from cluster_objects import GPU, MEMORY, ask, deployment, hami_node, manifest, plain_node, template, workload
from hami_objects import cluster_of
from support import run, save

ONE = template({GPU: 1})
JOB = {"parallelism": 5, "completions": 2, "template": ONE}
RAY = {
    "headGroupSpec": {"template": template()},
    "workerGroupSpecs": [{"groupName": "a", "replicas": 9, "maxReplicas": 2, "numOfHosts": 2, "template": ONE}],
}
SCALED = {"metadata": {"annotations": {"autoscaling.knative.dev/min-scale": "2"}}, "spec": ONE["spec"]}
ROLES = {"Master": {"template": ONE}, "Worker": {"replicas": 3, "template": ONE}}
#: A kind, its spec, and the replicas of each of its templates.
WORKLOADS = [
    ("batch/v1", "CronJob", {"jobTemplate": {"spec": JOB}}, [2]),
    ("apps/v1", "DaemonSet", {"template": ONE}, [1]),
    ("argoproj.io/v1alpha1", "Rollout", {"replicas": 3, "template": ONE}, [3]),
    ("serving.knative.dev/v1", "Service", {"template": SCALED}, [2]),
    ("serving.kserve.io/v1beta1", "InferenceService", {"predictor": {"minReplicas": 0, **ONE["spec"]}}, [0]),
    (
        "leaderworkerset.x-k8s.io/v1",
        "LeaderWorkerSet",
        {"replicas": 2, "leaderWorkerTemplate": {"size": 3, "workerTemplate": ONE}},
        [2, 4],
    ),
    (
        "jobset.x-k8s.io/v1alpha2",
        "JobSet",
        {"replicatedJobs": [{"name": "a", "replicas": 3, "template": {"spec": JOB}}]},
        [6],
    ),
    ("batch.volcano.sh/v1alpha1", "Job", {"tasks": [{"name": "a", "replicas": 2, "template": ONE}]}, [2]),
    ("kubeflow.org/v1", "PyTorchJob", {"pytorchReplicaSpecs": ROLES}, [1, 3]),
    ("kubeflow.org/v2beta1", "MPIJob", {"mpiReplicaSpecs": ROLES}, [1, 3]),
    ("ray.io/v1", "RayCluster", RAY, [1, 4]),
    ("ray.io/v1", "RayJob", {"rayClusterSpec": RAY}, [1, 4]),
]


def explained(objects, *manifests):
    return cluster_of(*objects).explain_all(list(manifests), admit=True, scheduler_checks=True)


@pytest.mark.parametrize(("api_version", "kind", "spec", "replicas"), WORKLOADS, ids=[one[1] for one in WORKLOADS])
def test_each_template_of_a_workload_is_judged(tmp_path, api_version, kind, spec, replicas):
    asking = workload(api_version, kind, spec)
    answer = explained([hami_node(cards=8)], asking)
    assert [(one.replicas, one.together) for one in answer.templates] == [(count, count) for count in replicas]
    assert [ask(tmp_path, "explain", [one], asking)[0] for one in (hami_node(), plain_node())] == [0, 1]


def test_a_template_in_another_object_is_found_there_or_is_a_doubt():
    trainer = {"numNodes": 3, "resourcesPerNode": {"limits": {GPU: 2}}}
    job = workload("trainer.kubeflow.org/v1alpha1", "TrainJob", {"runtimeRef": {"name": "torch"}, "trainer": trainer})
    jobs = {"replicatedJobs": [{"name": "node", "template": {"spec": {"template": template()}}}]}
    runtime = workload(job["apiVersion"], "ClusterTrainingRuntime", {"template": {"spec": jobs}}, "torch", namespace="")
    nodes = [plain_node(offers={GPU: 4})]
    assert explained(nodes, job).prospect == "cannot-tell"
    assert explained([*nodes, runtime], job).message == "It wants 3 replicas, and there is room for 2."


def test_several_workloads_are_each_answered_and_then_together(tmp_path):
    service = workload("v1", "Service", {"ports": [{"port": 80}]})
    chat, embed = deployment({GPU: 1, MEMORY: 10000}, name="chat"), deployment({GPU: 1, MEMORY: 3000}, 2, "embed")
    status, said = ask(tmp_path, "explain", [hami_node()], [chat, service, embed])
    assert (status, said.startswith("All 3 pods fit together."), "ml/chat" in said, "ml/embed" in said) == (
        0,
        True,
        True,
        True,
    )
    status, said = ask(tmp_path, "explain", [hami_node(memory=14000)], [chat, embed])
    assert (status, said.startswith("2 of the 3 pods")) == (0, True)
    status, said = ask(tmp_path, "explain", [hami_node(memory=8000)], [chat, embed], "-o", "json")
    assert (status, [one["prospect"] for one in json.loads(said)["templates"]]) == (1, ["never-fits", "fits"])
    status, said = ask(tmp_path, "capacity", [hami_node()], [embed, chat], "-o", "json")
    assert (status, [one["count"] for one in json.loads(said)["templates"]]) == (0, [1, 5])


def test_a_directory_of_manifests_is_one_question(tmp_path):
    (folder := tmp_path / "app").mkdir()
    for name in ("a", "b"):
        save(folder, f"{name}.yaml", deployment({GPU: 1}, name=name))
    assert run("explain", folder, stdin=json.dumps(hami_node())).stdout.startswith("1 of the 2 pods")


def test_a_template_is_judged_even_at_zero_replicas(tmp_path):
    assert ask(tmp_path, "explain", [hami_node()], deployment({GPU: 2}, 0))[0] == 1


def test_a_pod_spec_in_an_unknown_kind_is_a_doubt(tmp_path):
    unknown = workload("example.com/v1", "Pipeline", {"steps": [{"pod": ONE["spec"]}]})
    status, said = ask(tmp_path, "explain", [hami_node()], [deployment({GPU: 1}), unknown])
    assert (status, "Pipeline" in said) == (3, True)


@pytest.mark.parametrize(
    "resources", [{"limits": {GPU: 1, MEMORY: 25}, "requests": {MEMORY: 20}}, {"requests": {"rdma/hca": 1}}]
)
def test_a_request_of_a_device_that_differs_from_its_limit_is_refused(tmp_path, resources):
    asking = manifest()
    asking["spec"]["containers"][0]["resources"] = resources
    status, said = ask(tmp_path, "explain", [hami_node()], asking)
    assert (status, "admission would deny it" in said, next(iter(resources["requests"])) in said) == (1, True, True)


def test_the_api_servers_defaults_apply_even_from_the_same_file():
    limits = workload("v1", "LimitRange", {"limits": [{"type": "Container", "default": {"cpu": "16"}}]})
    runtime = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "kata"}}
    runtime["overhead"] = {"podFixed": {"cpu": "1"}}
    assert explained([plain_node(), limits], deployment({}, 5)).templates[0].room == 2
    assert explained([plain_node()], limits, runtime, deployment({}, 5, runtimeClassName="kata")).templates[0].room == 1


@pytest.mark.parametrize(
    ("asking", "named"),
    [
        (manifest({GPU: 1}, annotations={MEMORY: "4000"}), MEMORY),
        (manifest({GPU: 1}, labels={"nvidia.com/use-gputype": "A100"}), "nvidia.com/use-gputype"),
        (
            workload("apps/v1", "Deployment", {"template": ONE}, annotations={"nvidia.com/use-gpuuuid": "a"}),
            "use-gpuuuid",
        ),
        (workload("apps/v1", "Deployment", {"template": ONE, "nodeSelector": {"a": "b"}}), "spec.nodeSelector"),
    ],
)
def test_a_setting_in_the_wrong_place_gets_a_warning(tmp_path, asking, named):
    for command in ("explain", "capacity"):
        status, said = ask(tmp_path, command, [hami_node()], asking)
        assert (status, "misplaced:" in said, f"{named} has no effect there" in said) == (0, True, True)
