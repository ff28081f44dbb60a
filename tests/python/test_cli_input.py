"""How the commands take a cluster: files as people save them, pipes, and mistakes."""

import os
import pty
import subprocess
import sys

import pytest
import yaml

from hami_objects import card, gpu, gpu_node, node, pod, running
from support import ALIASES, DATA, data, run, save

CLUSTER = DATA / "cluster.json"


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


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is empty"),
        ('{"kind": "List", "items": [', "not valid JSON"),
        ("kind: [", "not valid YAML"),
        ("NAME   STATUS\nn1     Ready\n", "is a table"),
        ('{"a": 1}', "no Kubernetes object"),
        ("```yaml\nkind: Node\n```\n", "is a block of Markdown"),
        ('// Saved on Monday.\n{"kind": "List", "items": []}', "line 1: is a comment, and JSON has none"),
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
        (["top", "-f", tmp_path], "config.yaml: holds a mapping that is no Kubernetes object"),
        (["top", "-f", CLUSTER, "--config", save(tmp_path, "items.yaml", "items: 5")], "items.yaml: "),
        (["top", "-f", CLUSTER, "--config", config], "nvidia.typo"),
        (["top", "-f", CLUSTER, "--config", save(tmp_path, "map.yaml", "kind: Configmap")], "the kinds ['Configmap']"),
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
    assert "kubectl get nodes,pods,namespaces,resourcequotas,limitranges," in result.stderr
    assert " -A -o json | python -m gpualloc explain ml/a" in result.stderr


def test_json_on_a_pipe_is_streamed_to_the_same_answer():
    result = subprocess.run(
        [sys.executable, "-m", "gpualloc", "top"], input=CLUSTER.read_text(), capture_output=True, text=True
    )
    assert result.stdout == run("top", "-f", CLUSTER).stdout
