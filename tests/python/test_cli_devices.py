"""`gpualloc top` and `gpualloc explain`."""

import json
import os
import pty
import subprocess
import sys

import pytest
import yaml

from hami_objects import card, container, gpu, gpu_node, node, pod, running
from support import DATA, data, run

CLUSTER = DATA / "cluster.json"


def save(folder, name, content):
    path = folder / name
    path.write_text(
        content
        if isinstance(content, str)
        else yaml.safe_dump(content)
        if name.endswith(".yaml")
        else json.dumps(content)
    )
    return path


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
        "fits no node",
        "no device is registered",
        "8 devices wanted, 2 eligible",
        "8 distinct devices wanted, 0 present",
        "4 devices: memory: 81920 wanted, 0 free",
        "1 device: unhealthy",
        "no ResourceQuota objects",
    ):
        assert words in result.stdout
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


def test_explain_groups_many_nodes(tmp_path):
    dump = save(tmp_path, "dump.json", [*(gpu_node(name=f"n{at}") for at in range(500)), pod(gpu(20000))])
    lines = run("explain", "ml/new", "-f", dump).stdout.splitlines()
    assert len(lines) < 12
    assert any("and 499 more like it" in line for line in lines)


@pytest.mark.parametrize("name", ["cluster.json", "cluster.yaml"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_a_file_saved_on_windows_reads_like_a_clean_one(tmp_path, name, encoding):
    path = tmp_path / name
    path.write_bytes((DATA / name).read_text().replace("\n", "\r\n").encode(encoding))
    assert run("top", "-f", path).stdout == run("top", "-f", CLUSTER).stdout


def test_several_files_and_documents_read_like_one_list(tmp_path):
    items = data("cluster.json")["items"]
    first, second = save(tmp_path, "a.yaml", yaml.safe_dump_all(items[:7])), save(tmp_path, "b.json", items[7:])
    assert run("top", "-f", second, "-f", first).stdout == run("top", "-f", CLUSTER).stdout


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{at + 1}: &a{at + 1} [*a{at}, *a{at}]\n" for at in range(60))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is empty"),
        ('{"kind": "List", "items": [', "not valid JSON"),
        ("kind: [", "not valid YAML"),
        ("NAME   STATUS\nn1     Ready\n", "is a table"),
        ('{"a": 1}', "no Kubernetes object"),
        ("[" * 1_000_000, "nested more than 200"),
        ('{"a":' * 1_000_000, "nested more than 200"),
        (ALIASES, "aliases stand for more than"),
        ("a: &a [*a]", "contains itself"),
    ],
    ids=lambda value: value[:12],
)
def test_bad_input_gets_one_message_and_status_2(tmp_path, text, words):
    result = run("top", "-f", save(tmp_path, "dump", text))
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
    assert words in result.stderr


def test_other_mistakes_get_status_2(tmp_path):
    invalid = save(tmp_path, "pod.json", pod(gpu("16Gi")))
    config = save(tmp_path, "config.yaml", {"nvidia": {"typo": 1}})
    for arguments, words in [
        (["top", "-f", tmp_path / "missing"], "No such file"),
        (["top", "-f", tmp_path], "Is a directory"),
        (["top", "-f", CLUSTER, "--config", config], "nvidia.typo"),
        (["explain", "ml/nobody", "-f", CLUSTER], "no pod ml/nobody"),
        (["explain", invalid, "-f", CLUSTER], '"16Gi" is not a whole number of MiB'),
        (["explain", CLUSTER, "-f", CLUSTER], "expected one Pod"),
    ]:
        result = run(*arguments)
        assert (result.exit_code, words in result.stderr) == (2, True), result.stderr


def test_an_unreadable_object_is_a_warning_and_the_rest_is_shown(tmp_path):
    result = run(
        "top", "-f", save(tmp_path, "dump.json", [gpu_node(), node("bad", {"hami.io/node-nvidia-register": "["})])
    )
    assert (result.exit_code, "G0" in result.stdout, "node bad" in result.stderr) == (0, True, True)


def test_names_stay_text(tmp_path):
    name = "[bold]x\x1b[2J:smile:"
    dump = save(
        tmp_path,
        "dump.json",
        [gpu_node(card("G0", type=name), name=name), running("G0,NVIDIA,1,1:;", name, on=name), pod(gpu())],
    )
    for command in (["top"], ["explain", "ml/new"]):
        shown = run(*command, "-f", dump).stdout
        assert "[bold]x\\x1b[2J:smile:" in shown
        assert "\x1b" not in shown


def test_a_terminal_with_no_file_gets_the_pipeline_to_use():
    leader, follower = pty.openpty()
    result = subprocess.run(
        [sys.executable, "-m", "gpualloc", "explain", "ml/a"], stdin=follower, capture_output=True, text=True
    )
    os.close(leader), os.close(follower)
    assert result.returncode == 2
    assert "kubectl get nodes,pods,resourcequotas -A -o json | python -m gpualloc explain ml/a" in result.stderr


def test_json_on_a_pipe_is_streamed_to_the_same_answer():
    result = subprocess.run(
        [sys.executable, "-m", "gpualloc", "top"], input=CLUSTER.read_text(), capture_output=True, text=True
    )
    assert result.stdout == run("top", "-f", CLUSTER).stdout
