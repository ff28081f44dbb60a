"""What `gpualloc explain`, `capacity` and `top` print."""

import json

import pytest

import tf_pods
from hami_objects import card, container, gpu, gpu_node, node, pod, quota, running, with_spec
from support import DATA, run, save

CLUSTER = DATA / "cluster.json"


@pytest.mark.parametrize("name", ["cluster.json", "cluster.yaml"])
def test_top_shows_the_captured_cluster(name):
    shown = json.loads(run("top", "-f", DATA / name, "-o", "json").stdout)
    held = {
        one["name"]: [(device["used"]["memory"], device["used"]["cores"]) for device in one["devices"]]
        for one in shown["nodes"]
    }
    idle = (0, 0)
    assert held == {
        "cpu-1": [],
        "gpu-a100-1": [*[(81920, 100)] * 4, (40000, 60), idle, (8000, 20), idle],
        "gpu-l40s-1": [(27130, 10), (16000, 50), (16000, 50), idle, (10240, 25), idle, idle, idle],
        "iluvatar-1": [(16384, 50), idle, (32768, 100), (32768, 100)],
    }
    assert shown["nodes"][2]["devices"][7]["status"] == "unhealthy"
    assert shown["findings"] == []
    table = run("top", "-f", DATA / name, "-n", "vision").stdout
    assert "vision/detect-0 (16384 MiB, 50 cores)" in table
    assert [line.split()[:2] for line in table.splitlines()[1:4]] == [["iluvatar-1", at] for at in "023"]


def test_explain_says_node_by_node_why_the_captured_pod_is_pending():
    result = run("explain", "ml/train-big-0", "-f", CLUSTER)
    assert result.exit_code == 1
    for words in (
        "does not fit now",
        "The nearest miss is gpu-a100-1",
        "nvidia.com/gpu: 8 wanted, and the node has none",
        "8 devices wanted, 2 eligible",
        "4 devices: memory: 81920 wanted, 0 free",
        "1 device: unhealthy",
        "no ResourceQuota objects",
    ):
        assert words in result.stdout
    assert "Not checked" not in result.stdout
    as_data = json.loads(run("explain", "train-big-0", "-n", "ml", "-o", "json", stdin=CLUSTER.read_bytes()).stdout)
    assert as_data["nodes"]["gpu-l40s-1"]["reasons"] == {
        "AllocatedCardsInsufficientRequest": 3,
        "CardInsufficientMemory": 4,
        "CardNotHealth": 1,
    }


def test_explain_admits_a_manifest_first(tmp_path):
    deployment = {
        "kind": "Deployment",
        "metadata": {"name": "web"},
        "spec": {"template": {"spec": {"containers": [gpu()]}}},
    }
    answer = json.loads(run("explain", save(tmp_path, "web.yaml", deployment), "-f", CLUSTER, "-o", "json").stdout)
    assert answer["nodes"][answer["best"][0]]["grants"][0]["cores"] == 100
    privileged = pod(gpu(securityContext={"privileged": True}))
    result = run("explain", save(tmp_path, "pod.json", privileged), "-f", CLUSTER)
    assert (result.exit_code, "admission would deny it" in result.stdout) == (1, True)


def test_explain_does_not_place_a_bound_pod_again():
    result = run("explain", "ml/train-llm-0", "-f", CLUSTER)
    assert (result.exit_code, "already bound to gpu-a100-1" in result.stdout) == (0, True)


@pytest.mark.parametrize("as_config_map", [False, True])
def test_explain_names_the_setting_for_a_request_that_nothing_reads(tmp_path, as_config_map):
    dump = save(
        tmp_path, "dump.json", node(capacity={"iluvatar.ai/vcuda-core": "100", "iluvatar.ai/vcuda-memory": "128"})
    )
    manifest = save(tmp_path, "pod.yaml", pod(container({"iluvatar.ai/vgpu": 1})))
    result = run("explain", manifest, "-f", dump)
    assert (result.exit_code, "`iluvatar` section" in result.stdout, "no Pod objects" in result.stdout) == (
        1,
        True,
        True,
    )
    text = "iluvatar:\n  resourceCountName: iluvatar.ai/vgpu\n"
    config = save(
        tmp_path, "config.yaml", {"kind": "ConfigMap", "data": {"device-config.yaml": text}} if as_config_map else text
    )
    assert run("explain", manifest, "-f", dump, "--config", config).exit_code == 0


def test_explain_never_says_that_memory_without_a_count_fits(tmp_path):
    result = run("explain", save(tmp_path, "pod.json", pod(container({"iluvatar.ai/BI-V150.vMem": 4}))), "-f", CLUSTER)
    assert (result.exit_code, "without a limit on iluvatar.ai/BI-V150-vgpu" in result.stdout) == (1, True)


def test_five_thousand_nodes_stay_on_one_screen(tmp_path):
    nodes = [gpu_node(card("G0", [8000, 16000][at % 2]), name=f"n{at}") for at in range(5000)]
    nodes[1::100] = [
        with_spec(one, taints=[{"key": f"k{at}", "effect": "NoSchedule"}]) for at, one in enumerate(nodes[1::100])
    ]
    residents = [running(f"G0,NVIDIA,{12000 - at},0:;", f"p{at}", on=f"n{at}") for at in range(1, 5000, 2)]
    dump = save(tmp_path, "dump.json", [*nodes, *residents, pod(gpu(10000))])
    explained, counted = (run(command, "ml/new", "-f", dump).stdout for command in ("explain", "capacity"))
    assert max(explained.count("\n"), counted.count("\n")) < 25
    for words in (
        "and 2449 more like it",
        "and 49 more like it",
        "nearest miss is n4999",
        "ml/p4999",
        "0/5000 nodes fit",
    ):
        assert words in explained


def test_the_schedulers_checks_are_made_unless_turned_off(tmp_path):
    dump = save(tmp_path, "dump.json", [with_spec(gpu_node(), unschedulable=True), pod(gpu(8000))])
    for command in ("explain", "capacity"):
        on, off = (run(command, "pod/new", "-n", "ml", "-f", dump, *flag) for flag in ([], ["--no-scheduler-checks"]))
        assert (on.exit_code, "the node is cordoned" in on.stdout, off.exit_code) == (1, True, 0)
        assert "Checked: devices, quota.\nNot checked: cordon, taints" in off.stdout


def test_explain_says_how_many_replicas_have_room(tmp_path):
    spec = {"replicas": "5", "template": {"spec": {"containers": [gpu(6000)]}}}
    manifest = save(tmp_path, "set.yaml", {"kind": "StatefulSet", "metadata": {"name": "db"}, "spec": spec})
    assert (
        "It wants 5 replicas, and there is room for 2." in run("explain", manifest, stdin=json.dumps(gpu_node())).stdout
    )


@pytest.mark.parametrize("name", ["dump.json", "dump.yaml"])
def test_explain_names_the_holder_of_the_index_also_for_an_exported_pod(tmp_path, name):
    waiting = tf_pods.worker("second", claim=7, node="n1")
    first = tf_pods.worker("first", claim=7, shows=7, node="n1")
    first["status"]["conditions"] = [
        {"type": "PodScheduled", "status": "True", "lastTransitionTime": "2026-02-02T00:00:00Z"}
    ]
    dump = save(tmp_path, name, {"kind": "List", "items": [node(), waiting, first]})
    for argument in ("ml/second", save(tmp_path, "pod.yaml", waiting)):
        shown = run("explain", argument, "-f", dump).stdout
        assert "is already bound to n1" in shown
        assert "held by pod ml/first, which has been starting since 2026-02-02T00:00:00Z" in shown


def test_capacity_gives_each_copy_its_own_assigned_port_and_leaves_nodes_out():
    def counts(*arguments):
        shown = json.loads(run("capacity", "serving/embed-0", "-f", CLUSTER, "-o", "json", *arguments).stdout)
        return {name: one["count"] for name, one in shown["nodes"].items() if one["count"]}

    assert counts() == {"gpu-a100-1": 32, "gpu-l40s-1": 51}
    assert counts("--without", "gpu-a100-1") == {"gpu-l40s-1": 51}
    assert run("capacity", "serving/embed-0", "-f", CLUSTER, "--without", "gpu-a10-1").exit_code == 2


def test_top_shows_stranded_capacity_and_use_by_namespace(tmp_path):
    dump = [gpu_node(), running("G0,NVIDIA,1000,100:;"), quota({"nvidia.com/gpumem": 4000})]
    rows = [" ".join(line.split()) for line in run("top", "-f", save(tmp_path, "d.json", dump)).stdout.splitlines()]
    assert "ml NVIDIA 1 1000 of 4000 100" in rows
    assert "no cores are left on the device 1 15000 0" in rows
