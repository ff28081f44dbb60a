"""Files as people save them read like clean ones, and an ambiguous one gets a message that names the cause."""

import copy
import io
import json
import subprocess
import sys

import pytest
import yaml

import gpualloc as ga
import tf_objects as tf
from dpf_objects import holding, short, subnet
from hami_objects import card, cluster_of, codes, gpu_node, running, used
from planning import merged
from support import DATA, data, run

CLUSTER = DATA / "cluster.json"
ENCODINGS = ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
TABLE = "NAMESPACE   NAME      READY   STATUS\nml          train-0   1/1     Running\n"


def holder(memory, **metadata):
    return running(f"G0,NVIDIA,{memory},0:;", **metadata)


def loaded(objects):
    return ga.Cluster.load(io.StringIO(json.dumps(objects)))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_load_reads_every_encoding_of_json(tmp_path, encoding):
    node = gpu_node(name="nœud-🙂")
    path = tmp_path / "dump.json"
    # Enough of them that some piece of the file ends within a letter.
    node["metadata"]["labels"] = {"long": "🙂x" * 200_000}
    path.write_bytes(json.dumps([node], ensure_ascii=False, indent=1).replace("\n", "\r\n").encode(encoding))
    assert ga.Cluster.load(path).usage() == cluster_of(node).usage() != []


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"apiVersion: v1\r\nitems: []\r\n", '"apiVersion: v1" is not an object or a list of objects in JSON'),
        (TABLE.encode(), "use `kubectl get ... -o json`"),
        ('{"kind": "List"}'.encode("utf-16")[:-1], "truncated data; save it as UTF-8"),
    ],
)
def test_load_says_what_else_it_was_given(content, words):
    with pytest.raises(ga.Error, match=words):
        ga.Cluster.load(io.BytesIO(content))


@pytest.mark.parametrize("name", ["cluster.json", "cluster.yaml"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_powershell_on_a_pipe(name, encoding):
    piped = (DATA / name).read_text().replace("\n", "\r\n").encode(encoding)
    result = subprocess.run([sys.executable, "-m", "gpualloc", "top"], input=piped, capture_output=True)
    assert result.stdout.decode() == run("top", "-f", CLUSTER).stdout


@pytest.mark.parametrize("write", [json.dumps, lambda one: json.dumps(one, sort_keys=True), yaml.safe_dump])
def test_typed_lists_in_a_row_read_like_one_list(tmp_path, write):
    items = data("cluster.json")["items"]
    lists = [
        {"kind": f"{kind}List", "items": [{**one, "kind": None} for one in items if one["kind"] == kind]}
        for kind in ("Pod", "Node")
    ]
    (tmp_path / "dump").write_text(("---\n" if write is yaml.safe_dump else "\n").join(map(write, lists)))
    assert run("top", "-f", tmp_path / "dump").stdout == run("top", "-f", CLUSTER).stdout


def test_numbers_read_as_the_strings_that_were_meant():
    text = yaml.safe_dump([gpu_node(name="7"), holder(100, on="7", name="12", resourceVersion="5")])
    assert "'7'" in text
    assert run("top", stdin=text.replace("'7'", "7").replace("'12'", "12")).stdout == (run("top", stdin=text).stdout)
    assert "ml/12 (100 MiB" in run("top", stdin=text).stdout


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (TABLE, "is a table, not objects; use `kubectl get ... -o json`"),
        ("Name:         n1\nRoles:        <none>\n", "is the output of `kubectl describe`"),
        ("apiVersion: v1\nitems: []\nkind: List\n" * 2, "line 4: the key 'apiVersion' is given twice; put --- between"),
        ("kind: Node\nmetadata:\n  name: a\n  'name': b\n", "line 4: the key 'name' is given twice"),
        ('{"kind": "Node", "metadata": {"name": "a", "name": "b"}}', "is given twice"),
        ('{"kind": "List", "items": [], "items": []}', "is given twice"),
        (yaml.safe_dump(data("list-page.json")), "one page of a listing"),
        ("kind: !!bool maybe\n", "not valid JSON or YAML"),
        ("kind: Node\nmetadata:\n\tname: a\n", "in 'metadata:\\n\\tname: a'"),
        ("kind:\xa0Node\nmetadata: {}\n", "in 'kind:\\xa0Node"),
        ("PK\x03\x04", "is compressed, or a workbook"),
    ],
    ids=lambda value: value[:12],
)
@pytest.mark.parametrize("command", ["top", "audit", "plan", "ipam"])
def test_an_ambiguous_file_is_refused_with_its_cause(tmp_path, command, text, words):
    (tmp_path / "dump").write_text(text)
    result = run(command, "-f", tmp_path / "dump")
    assert (result.exit_code, words in result.stderr) == (2, True), result.stderr


def test_a_yaml_merge_may_override_a_key_and_a_value_may_repeat_one():
    text = yaml.safe_dump(gpu_node()).replace("metadata:", "metadata:\n  <<: {name: other, uid: name}")
    assert run("top", stdin=text).stdout == run("top", stdin=yaml.safe_dump(gpu_node())).stdout != ""


@pytest.mark.parametrize("read", [ga.Cluster, loaded])
def test_a_malformed_creation_time_is_reported_and_the_pod_still_holds(read):
    cluster = read([gpu_node(), holder(100, creationTimestamp="yesterday")])
    assert used(cluster) == {"G0": 100}
    assert [finding["message"] for finding in cluster.findings] == [
        'pod ml/old: metadata.creationTimestamp: "yesterday" is not an RFC 3339 time'
    ]


@pytest.mark.parametrize("read", [ga.Cluster, loaded])
@pytest.mark.parametrize(
    ("kind", "meant"),
    [("Pdo", "Pod"), ("Podd", "Pod"), ("Noed", "Node"), ("ResourceQouta", "ResourceQuota")],
)
def test_a_misspelt_kind_is_a_finding(read, kind, meant):
    others = [holder(1) | {"kind": other} for other in ("Job", "Pool", "Role", "PodTemplate")]
    (finding,) = read([holder(100) | {"kind": kind}, *others]).findings
    assert finding["message"] == f'object ml/old: kind: "{kind}" is not a kind; is {meant} meant?'


def test_the_planning_commands_point_out_a_misspelt_kind():
    others = [subnet() | {"kind": "DPUServiceIPMA"}, subnet() | {"kind": "DPUService"}]
    result = run("plan", stdin=json.dumps(others))
    assert result.stderr == "warning: objects of kind 'DPUServiceIPMA' are skipped; is DPUServiceIPAM meant?\n"


@pytest.mark.parametrize("read", [ga.Cluster, loaded])
@pytest.mark.parametrize("step", [1, -1])
def test_of_an_object_listed_twice_the_newer_counts(read, step):
    nodes = [gpu_node(card("gone"), resourceVersion="9"), gpu_node(resourceVersion="10")]
    pods = [holder(100, resourceVersion="9"), *[holder(200, resourceVersion="10")] * 2]
    cluster = read([*nodes, *pods][::step])
    assert (used(cluster), cluster.findings) == ({"G0": 200}, [])


def test_without_versions_the_last_counts_and_that_is_a_finding():
    cluster = cluster_of(gpu_node(), holder(100), holder(200))
    assert (used(cluster), codes(cluster)) == ({"G0": 200}, ["repeated"])
    cluster.sync([gpu_node(), holder(200)])
    assert codes(cluster) == []


def test_ipam_takes_an_object_given_twice_once():
    def version(number, size):
        one = subnet(size=size)
        return one | {"metadata": one["metadata"] | {"resourceVersion": number}}

    def shown(*objects):
        return run("ipam", "--cluster", "d/a", stdin=json.dumps(objects))

    newer, older = version("10", 20), version("9", 10)
    assert shown(newer, older, newer).output == shown(older, newer).output == shown(newer).output
    unordered = shown(subnet(size=10), subnet(size=20))
    assert (unordered.stdout, "is listed twice" in unordered.stderr) == (shown(newer).stdout, True)


@pytest.mark.parametrize(("model", "warned"), [("T4", False), ("", True)])
def test_a_trace_whose_nodes_lack_the_models_that_pods_name_gets_a_warning(tmp_path, model, warned):
    trace = tmp_path / "trace.csv"
    trace.write_text(f"cpu_milli,memory_mib,gpu,model,num_gpu,gpu_milli,gpu_spec\n0,0,1,{model},1,500,V100 | T4\n")
    result = run("simulate", "--runs", 1, "--nodes", trace, "--pods", trace)
    assert (result.exit_code, "gpu_spec of 1 of the pods, such as 'V100 | T4'" in result.stderr) == (0, warned)


def test_a_manifest_of_a_misspelt_kind_is_refused_with_that_kind():
    result = run("explain", "-", "-f", CLUSTER, stdin=yaml.safe_dump(holder(1) | {"kind": "POD"}))
    assert (result.exit_code, result.stderr.endswith("it has the kinds ['POD']\n")) == (2, True)


@pytest.mark.parametrize("write", [json.dumps, yaml.safe_dump])
def test_two_overlapping_dumps_audit_as_one(tmp_path, write):
    ipam = holding(subnet(), {"d/a": short("1-30")})
    objects = [gpu_node(), holder(16000), tf.gpu("g"), tf.worker("w", "100/40Gi", on="n1", gpu_ids="g"), ipam]
    objects.append(ga.dpf.plan_ipam(ipam, ["d/a"]).pool("d/a"))
    versioned = [merged(one, {"metadata": {"resourceVersion": "5"}}) for one in objects]
    (tmp_path / "dump").write_text(write([*versioned, *copy.deepcopy(versioned)]))
    assert json.loads(run("audit", "-o", "json", "-f", tmp_path / "dump").stdout)["problems"] == []
