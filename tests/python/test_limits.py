"""Past a limit the refusal takes little time and memory. Each case runs in a process that has little of either."""

import json
import resource
import subprocess
import sys

import pytest
import yaml

import gpualloc as ga
import tf_objects as tf
from dpf_objects import network, subnet
from hami_objects import LEGACY, card, cluster_of, codes, gpu, gpu_node, node, pod, running, used

MEMORY = 600 << 20
SECONDS = 30
HUGE = 2_000_000_000
DEEP = {"lists": "[" * 1_000_000 + "]" * 1_000_000, "mappings": '{"a":' * 1_000_000 + "1" + "}" * 1_000_000}
ALIASES = "- &a0 [{kind: Service}]\n" + "".join(f"- &a{at + 1} [*a{at}, *a{at}]\n" for at in range(60))


def capped(*arguments, stdin=""):
    """Runs Python. It is killed if it takes more processor time than `SECONDS`."""

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))

    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, preexec_fn=cap)


def command(*arguments, stdin=""):
    return capped("-m", "gpualloc", *arguments, stdin=stdin)


def refused(result, words):
    assert (result.returncode, words in result.stderr, len(result.stderr.splitlines())) == (2, True, 1), result.stderr


def test_nodes_that_claim_two_billion_devices(tmp_path):
    config = LEGACY | {"customVendors": [{"word": "X", "resourceCountName": "x.io/card", "devices": {"memory": 1}}]}
    counted = [
        "aws.amazon.com/neuron",
        "cambricon.com/mlu.smlu.vcore",
        "enflame.com/gcu",
        "iluvatar.ai/vcuda-core",
        "kunlunxin.com/xpu",
        "metax-tech.com/gpu",
        "mthreads.com/sgpu-core",
        "x.io/card",
    ]
    nodes = [node(f"n{at}", capacity={name: str(HUGE)}) for at, name in enumerate(counted)]
    (tmp_path / "config").write_text(json.dumps(config))
    result = command(
        "top", "-o", "json", "--config", tmp_path / "config", stdin=json.dumps([*nodes, gpu_node(name="ok")])
    )
    shown = json.loads(result.stdout)
    assert [one["name"] for one in shown["nodes"] if one["devices"]] == ["ok"]
    assert [finding["field"] for finding in shown["findings"]] == [f"status.capacity.{name}" for name in counted]
    assert all("more than the limit of 1024" in finding["message"] for finding in shown["findings"])


@pytest.mark.parametrize("shape", DEEP)
@pytest.mark.parametrize("name", ["top", "audit", "plan"])
def test_json_nested_a_million_deep_on_the_command_line(name, shape):
    refused(command(name, stdin=DEEP[shape]), "nested more than 200")


@pytest.mark.parametrize(
    "text",
    [
        '{"kind": "Pod", "spec": ' + "[" * 600 + "]" * 600 + "}",
        "kind: Pod\nspec: " + "[" * 1_000_000,
        "kind: Pod\nspec:\n" + "- " * 1_000_000,
        "kind: Pod\na0: &a0 []\n" + "".join(f"a{at + 1}: &a{at + 1} [[[[*a{at}]]]]\n" for at in range(300)),
    ],
    ids=["json", "flow", "block", "aliases"],
)
def test_a_manifest_nested_too_deep(tmp_path, text):
    (tmp_path / "pod.yaml").write_text(text)
    refused(command("explain", tmp_path / "pod.yaml", stdin=json.dumps(gpu_node())), "nested more than 200")


def test_json_nested_a_million_deep_in_an_annotation():
    result = command("top", stdin=json.dumps(node(annotations={"hami.io/node-nvidia-register": DEEP["lists"]})))
    assert (result.returncode, "register: nested more than 200" in result.stderr) == (0, True)


@pytest.mark.parametrize(
    ("making", "words"),
    [
        ("value = []\nfor _ in range(1_000_000): value = [value]", "nested more than 200"),
        ("value = []\nvalue.append(value)", "nested more than 200"),
        (f"import yaml\nvalue = yaml.safe_load({ALIASES!r})", "shared references stand for more than"),
    ],
    ids=["deep", "cycle", "aliases"],
)
@pytest.mark.parametrize("call", ["Cluster(value)", "Snapshot(value)", "Cluster().admit({'spec': value})"])
def test_python_data_that_is_too_deep_or_multiplies(call, making, words):
    last = capped("-c", f"import gpualloc\n{making}\ngpualloc.{call}").stderr.splitlines()[-1]
    assert ("Error: " in last, words in last) == (True, True), last


def test_one_long_text_referred_to_many_times():
    program = "import gpualloc\ngpualloc.Snapshot({'kind': 'A', 'spec': ['x' * 10**6] * 10**5})"
    assert "shared references stand for more than" in capped("-c", program).stderr


def test_objects_may_share_their_parts():
    spec = {"containers": [{"name": "main", "args": ["x"] * 1000}]}
    snapshot = ga.Snapshot([{"kind": "Pod", "metadata": {"name": f"p{at}"}, "spec": spec} for at in range(1100)])
    assert snapshot.find("Pod", ("", "p1099"))["spec"] == spec


def test_yaml_aliases_that_multiply():
    refused(command("top", stdin=ALIASES), "aliases stand for more than 1000000 values")


def test_a_number_of_a_million_digits():
    text = yaml.safe_dump(node(capacity={"cpu": 1})).replace("cpu: 1", "cpu: 0x" + "f" * 1_000_000)
    assert "status.capacity.cpu" in command("top", stdin=text).stderr
    with pytest.raises(ga.Error, match="a number has over 300 digits"):
        cluster_of(node(capacity={"cpu": 1 << 4_000_000}))


def test_a_file_over_the_limit_is_not_read(tmp_path):
    with (tmp_path / "dump").open("wb") as file:
        file.truncate(3 << 30)
    refused(command("plan", "-f", tmp_path / "dump"), "larger than the limit of 2 GiB")


@pytest.mark.parametrize(
    ("nodes", "pods", "words"),
    [
        (f"1,1,{HUGE},a\n", "1,1,1,500\n", "gpu: 2000000000 is not from 0 to 1024"),
        ("1,1,8,a\n", f"1,1,{HUGE},500\n", "num_gpu: 2000000000 is not from 0 to 1024"),
        ("1,1,1024,a\n" * 2000, "1,1,1,500\n", "GPUs: 2048000 is not from 1 to 1000000"),
        ("1,1,1024,a\n" * 900, "1,1,1,1\n", "pods in a run: 1198080000 is not from 0 to 2000000"),
        (f"1,1,1024,{'a' * 100_000}\n", "1,1,1,500\n", "bytes of its model: 100000 is not from 0 to 253"),
        ("1,1,8,a\n", "1,1,1,500\n" * 2_000_001, "more than the limit of 2000000 lines"),
    ],
    ids=["gpus", "request", "cluster", "run", "model", "lines"],
)
def test_huge_counts_in_a_trace(tmp_path, nodes, pods, words):
    (tmp_path / "nodes").write_text("cpu_milli,memory_mib,gpu,model\n" + nodes)
    (tmp_path / "pods").write_text("cpu_milli,memory_mib,num_gpu,gpu_milli\n" + pods)
    refused(command("simulate", "--nodes", tmp_path / "nodes", "--pods", tmp_path / "pods"), words)


@pytest.mark.parametrize("ipam", [subnet("fd00::/16", 4, HUGE, "fd00::1"), network("fd00::/16", 126, HUGE)])
def test_two_billion_blocks_a_cluster_cost_what_one_does(ipam):
    result = command("ipam", "--cluster", "d/a", "--cluster", "d/b", "-o", "json", stdin=json.dumps(ipam))
    (report,) = json.loads(result.stdout)["objects"]
    assert [one["blocks"] for one in report["clusters"].values()] == [HUGE, HUGE]


def test_two_billion_replicas_are_made_500_a_pass(tmp_path):
    (tmp_path / "options").write_text("TensorFusionWorkload: {template_hash: h}")
    objects = json.dumps([tf.pool(), tf.workload(replicas=HUGE)])
    result = command("plan", "-o", "json", "--options", tmp_path / "options", stdin=objects)
    (plan,) = (one for one in json.loads(result.stdout)["objects"] if one["kind"] == "TensorFusionWorkload")
    assert [action["verb"] for action in plan["actions"]].count("create") == 500


def test_a_pod_that_asks_for_two_billion_devices_fits_nowhere(tmp_path):
    (tmp_path / "pod.json").write_text(json.dumps(pod(gpu(count=HUGE))))
    result = command("explain", tmp_path / "pod.json", "-o", "json", stdin=json.dumps(gpu_node()))
    assert (result.returncode, json.loads(result.stdout)["best"]) == (1, [])


def test_namesakes_past_the_limit_are_left_out_and_reported():
    cluster = cluster_of(
        gpu_node(card("G0", count=100)), *(running("G0,NVIDIA,1,0:;", uid=f"u{at}") for at in range(99))
    )
    assert (used(cluster), codes(cluster)) == ({"G0": 64}, ["repeated"])


def test_long_lists_in_annotations():
    profile = {"name": "1g.5gb", "placements": [{"size": 1}] * 257}
    drs = {"profiles": {"1g.6gb" + " " * 250: "0"}, "devices": [{"capacity": 1}]}
    cluster = cluster_of(
        gpu_node(card("G0", mode="mig", migProfiles=[profile])),
        node("n2", {"enflame.com/gcu-drs-capacity": json.dumps(drs)}),
    )
    assert [finding["message"].split("limit of ")[1] for finding in cluster.findings] == ["256", "253 bytes"]
    choosy = pod(gpu(), annotations={"nvidia.com/use-gpuuuid": ",".join(["G0"] * 4097)})
    assert cluster.admit(choosy).message.endswith("use-gpuuuid: has more than the limit of 4096 items")


def test_two_billion_slots_and_replicas_are_counted_to_a_thousand(tmp_path):
    template = {"spec": pod(gpu(1, 0))["spec"]}
    workload = {"kind": "Deployment", "metadata": {"name": "d"}, "spec": {"replicas": HUGE, "template": template}}
    (tmp_path / "workload.json").write_text(json.dumps(workload))
    vast = gpu_node(card("G0", HUGE, count=HUGE), allocatable={"pods": str(HUGE)})
    result = command("capacity", tmp_path / "workload.json", "-o", "json", stdin=json.dumps(vast))
    assert json.loads(result.stdout)["count"] == 1000
