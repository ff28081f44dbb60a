"""Names and annotations stay text: they act on no terminal, and break out of no annotation that is written."""

import json
import os
import pty
import subprocess
import sys

import pytest

import gpualloc as ga
import tf_objects as tf
from dpf_objects import dpu_cluster, subnet
from hami_objects import (
    NOW,
    admitted,
    card,
    cluster_of,
    container,
    gpu,
    gpu_node,
    node,
    pod,
    registered,
    running,
    stored,
    used,
)
from planning import merged
from support import run

ACTIVE = "\x1b\x07\x9b\r\u202e\u2066\u200f\u2028"
NAME = f"[blink]x[/blink]:smile{ACTIVE}\nFORGED"
AWKWARD = "a\"b'\\c\n]} {[=é"


def on_a_terminal(*arguments):
    """Everything that the command writes, as a terminal gets it."""
    leader, follower = pty.openpty()
    command = [sys.executable, "-m", "gpualloc", *map(str, arguments)]
    with subprocess.Popen(command, stdout=follower, stderr=follower, env=os.environ | {"TERM": "xterm"}):
        os.close(follower)
        shown = b""
        with open(leader, "rb", buffering=0) as terminal, pytest.raises(OSError, match="Input/output"):  # noqa: PT012
            while True:
                shown += terminal.read(65536)
    return shown.decode().replace("\r\n", "\n")


def require_plain(shown):
    for own in ("\x1b[0m", "\x1b[1m", "\x1b[31m", "\x1b[32m", "\x1b[33m"):
        shown = shown.replace(own, "")
    assert "[blink]x[/blink]" in shown
    assert not set(shown) & set(ACTIVE)
    assert "\nFORGED" not in shown


def renamed(one):
    return one | {"metadata": one["metadata"] | {"name": NAME}}


DUMP = [
    gpu_node(card("G0", type=NAME), name=NAME),
    node("bad", {"hami.io/node-nvidia-register": "x" + NAME}),
    running("G0,NVIDIA,99999,1:;", NAME, on=NAME),
    pod(gpu(1000)),
    merged(pod(gpu(), name="gated"), {"spec": {"schedulingGates": [{"name": NAME}], "schedulerName": NAME}}),
    renamed(subnet()),
    renamed(dpu_cluster("a")),
]


@pytest.mark.parametrize("output", ["table", "json"])
@pytest.mark.parametrize(
    "words", ["top", "explain ml/new", "explain ml/gated", "capacity ml/new", "audit", "ipam", "plan"]
)
def test_no_name_acts_on_a_terminal(tmp_path, words, output):
    (tmp_path / "dump").write_text(json.dumps(DUMP))
    require_plain(on_a_terminal(*words.split(), "-o", output, "-f", tmp_path / "dump"))


@pytest.mark.parametrize("content", [{"kind": "Status", "message": NAME}, {NAME: 1}, [NAME]], ids=range(3))
def test_nor_in_an_error_about_a_file(tmp_path, content):
    (tmp_path / "file").write_text(json.dumps(content))
    require_plain(run("plan", "-f", tmp_path / "file").stderr)


def test_nor_in_an_error_about_a_configuration_or_a_trace(tmp_path):
    (tmp_path / "config").write_text(json.dumps({NAME: 1}))
    require_plain(run("top", "--config", tmp_path / "config", stdin="[]").stderr)
    (tmp_path / "trace").write_text(f'name,cpu_milli,memory_mib,gpu,num_gpu,gpu_milli\n"{NAME}",1,1,1,1,5000\n')
    require_plain(run("simulate", "--nodes", tmp_path / "trace", "--pods", tmp_path / "trace").stderr)


def test_nor_in_the_messages_of_the_library():
    cluster = cluster_of(*DUMP)
    assert len(cluster.findings) == 2
    for finding in cluster.findings:
        require_plain(finding["message"])


def test_nothing_of_a_trace_reaches_the_chart(tmp_path):
    (tmp_path / "trace").write_text(
        "name,model,cpu_milli,memory_mib,gpu,num_gpu,gpu_milli\n$\\bad{$,$\\bad{$,0,0,1,1,500\n"
    )
    files = ["--nodes", tmp_path / "trace", "--pods", tmp_path / "trace", "--plot", tmp_path / "$\\bad{$.svg"]
    assert run("simulate", "--runs", 1, *files).exit_code == 0
    assert "\\bad" not in (tmp_path / "$\\bad{$.svg").read_text()


@pytest.mark.parametrize("separator", ",:;")
def test_an_id_that_would_break_a_record_is_refused(separator):
    listed, made_up = gpu_node(card(f"G0{separator}G1")), node(f"n{separator}2", capacity={"kunlunxin.com/xpu": "1"})
    cluster = cluster_of(listed, made_up)
    assert used(cluster) == {}
    assert ["has one of , : ;" in finding["message"] for finding in cluster.findings] == [True, True]


def test_a_model_cannot_break_a_record():
    amd = registered(
        "hami.io/node-amd-register", [card("A0", type="x,0,0:A1,x"), card("A1")], capacity={"amd.com/gpu": "2"}
    )
    submitted = pod(container({"amd.com/gpu": 1, "amd.com/gpumem": 5}), annotations={"amd.com/use-gpu-uuid": "A0"})
    cluster = cluster_of(amd)
    placement = cluster.place(asked := admitted(cluster, submitted))
    assert used(cluster_of(amd, stored(asked, placement))) == {"A0": 5, "A1": 0}


MIG = {"mode": "mig", "migProfiles": [{"name": AWKWARD, "memoryMB": 9, "sliceCount": 1, "placements": [{"size": 1}]}]}
METAX = {"uuid": AWKWARD, "totalDevCount": 4, "totalVRam": 8192, "totalCompute": 100, "healthy": True}
DRS = {"profiles": {"1g.6gb": AWKWARD}, "devices": [{"capacity": 1}]}


@pytest.mark.parametrize(
    ("host", "limits", "key", "path"),
    [
        (
            gpu_node(card(AWKWARD, **MIG)),
            {"nvidia.com/gpu": 1, "nvidia.com/gpumem": 5},
            "hami.io/vgpu-mig-allocations",
            [0, "gpuUUID"],
        ),
        (
            registered("hami.io/node-register-Ascend910A", [card(AWKWARD, 32768, type="Ascend910A")]),
            {"huawei.com/Ascend910A": 1},
            "huawei.com/Ascend910A",
            [0, "UUID"],
        ),
        (
            registered("metax-tech.com/node-gpu-devices", [METAX]),
            {"metax-tech.com/sgpu": 1},
            "metax-tech.com/gpu-devices-allocated",
            [0, 0, "uuid"],
        ),
        (
            node(annotations={"enflame.com/gcu-drs-capacity": json.dumps(DRS)}),
            {"enflame.com/drs-gcu": 1},
            "assigned-containers",
            [AWKWARD, "profileID"],
        ),
    ],
    ids=["mig", "ascend", "metax", "enflame"],
)
def test_quotes_and_newlines_stay_within_json_annotations_and_records(host, limits, key, path):
    cluster = cluster_of(host)
    placement = cluster.place(asked := admitted(cluster, pod(container(limits, name=AWKWARD))))
    value = json.loads(placement.annotations[key])
    for step in path:
        value = value[step]
    assert value == AWKWARD
    assert list(used(cluster_of(host, stored(asked, placement)), "slots").values()) == [1]


def test_a_name_cannot_break_a_node_lock():
    cluster = cluster_of(gpu_node())
    for metadata in ({"name": "a,b"}, {"namespace": "ml,other"}):
        with pytest.raises(ga.Error, match="with a comma cannot be written into a node lock"):
            cluster.bind(pod(gpu(), **metadata), "n1", now=NOW)
    assert used(cluster) == {"G0": 0}
    binding = cluster.bind(pod(gpu(), name=AWKWARD), "n1", now=NOW)
    assert binding.lock["body"]["metadata"]["annotations"]["hami.io/mutex.lock"].split(",")[1:] == ["ml", AWKWARD]


@pytest.mark.parametrize("name", ["a,b", " a", "a\n"])
def test_a_gpu_name_cannot_break_a_list_of_gpus(name):
    gpus = ga.tensor_fusion.GpuAllocator()
    gpus.sync([tf.pool(), tf.gpu(name)])
    assert ["is not fit for a list of GPUs" in finding["message"] for finding in gpus.findings] == [True]
    with pytest.raises(ga.Refused):
        gpus.place(tf.worker("w", phase="Pending"))


def test_a_uuid_cannot_make_more_gpus_visible():
    options = {"template_hash": "h", "pin_workers": True, "gpu_infos": [{"fullModelName": "A100", "fp16TFlops": 312}]}
    planner = ga.tensor_fusion.workload_planner().with_options(options)
    plan = planner.plan(tf.workload(replicas=1), [tf.pool(), tf.gpu("g", uuid="GPU-1,all")], NOW)
    assert 'status.uuid: "GPU-1,all" is not fit for a list of GPUs' in plan.error
    assert "create" not in [action["verb"] for action in plan.actions]
