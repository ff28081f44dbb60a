"""`reports.audit` and `gpualloc audit`: silent on the captured cluster, and exact about each fault planted in it."""

import io
import json

import pytest

import gpualloc as ga
import tf_objects
import tf_pods
from dpf_objects import holding, served, short, subnet
from gpualloc import dpf, reports
from hami_objects import NVIDIA_RECORD, gpu, gpu_node, listening, pod, running, with_spec
from support import DATA, data, run

AT = "2026-12-25T10:20:00Z"
NOW = 1_798_194_000
LOCK = "hami.io/mutex.lock"
FULL_A100 = "GPU-6513270e-269e-0d37-f2a7-4de452e6b438"


def annotate(name, key, value):
    def plant(items):
        next(one for one in items if one["metadata"]["name"] == name)["metadata"]["annotations"][key] = value

    return plant


def add(*objects):
    return lambda items: items.extend(objects)


def addressed(name, address, **more):
    return tf_pods.pod(name, node="cpu-1", **more) | {"status": {"phase": "Running", "podIP": address}}


def pool_of(name):
    ipam = subnet(quota=None)
    return served(dpf.plan_ipam(ipam | {"metadata": {"name": name, "namespace": "d"}}, ["d/a"]).pool("d/a"), ["n1"])


def found(objects, **options):
    problems = reports.audit(objects, now=NOW, **options)["problems"]
    return [(one["code"], one["object"], *one["others"]) for one in problems]


FAULTS = {
    "over-committed": (
        add(running(f"{FULL_A100},NVIDIA,1,0:;", on="gpu-a100-1")),
        [("overcommitted", "node gpu-a100-1", "pod ml/old", "pod ml/train-llm-0")],
    ),
    "cluster port": (
        add(tf_pods.holding("twin", 42002, node="cpu-1")),
        [("duplicate", "pod ml/twin", "pod serving/embed-0")],
    ),
    "cluster port on one node": (
        add(tf_pods.holding("twin", 42002, node="gpu-l40s-1", containers=[listening(42002)])),
        [("duplicate", "pod ml/twin", "pod serving/embed-0")],
    ),
    "port set by hand": (
        add(tf_pods.pod("twin", node="cpu-1", containers=[listening(9100, hostIP="10.0.0.1")])),
        [("duplicate", "pod ml/twin", "pod monitoring/exporter-0")],
    ),
    "index": (
        add(*(tf_pods.worker(name, claim=7, shows=7, node="cpu-1") for name in "ab")),
        [("duplicate", "pod ml/a", "pod ml/b")],
    ),
    "pod address": (add(*(addressed(name, "10.1.0.5") for name in "ab")), [("duplicate", "pod ml/a", "pod ml/b")]),
    "block": (
        add(holding(subnet(), {"d/a": short("1-30"), "d/b": short("21-50")})),
        [("duplicate", *(f"cluster d/{name} of DPUServiceIPAM dpf-operator-system/p" for name in "ab"))],
    ),
    "device gone": (
        annotate("embed-0", NVIDIA_RECORD, "GPU-gone,NVIDIA,4096,10:;"),
        [("stale", "pod serving/embed-0", "node gpu-l40s-1")],
    ),
    "node gone": (add(running("G0,NVIDIA,1,0:;", on="n9")), [("stale", "pod ml/old", "node n9")]),
    "old lock": (
        annotate("gpu-l40s-1", LOCK, "2026-12-25T10:14:00Z,ml,notebook-0"),
        [("stale-lock", "node gpu-l40s-1", "pod ml/notebook-0")],
    ),
    "lock of a pod that is gone": (
        annotate("gpu-l40s-1", LOCK, "2026-12-25T10:19:59Z,ml,gone"),
        [("stale-lock", "node gpu-l40s-1", "pod ml/gone")],
    ),
    "lock of a pod that runs": (
        annotate("gpu-l40s-1", LOCK, "2026-12-25T10:18:09Z,serving,embed-0"),
        [("stale-lock", "node gpu-l40s-1", "pod serving/embed-0")],
    ),
    "lock of a pod elsewhere": (
        annotate("gpu-a100-1", LOCK, "2026-12-25T10:19:59Z,ml,notebook-0"),
        [("stale-lock", "node gpu-a100-1", "pod ml/notebook-0")],
    ),
    "unreadable lock": (annotate("gpu-l40s-1", LOCK, "now,ml"), [("unreadable", "node gpu-l40s-1")]),
    "unreadable record": (
        annotate("embed-0", NVIDIA_RECORD, "GPU-1,NVIDIA,lots,10:;"),
        [("unreadable", "pod serving/embed-0", "node gpu-l40s-1")],
    ),
    "unreadable register": (
        annotate("gpu-a100-1", "hami.io/node-nvidia-register", "[{"),
        [("unreadable", "node gpu-a100-1")],
    ),
    "unreadable port": (
        annotate("embed-0", "tensor-fusion.ai/port-number", "80a"),
        [("unreadable", "pod serving/embed-0")],
    ),
    "unreadable request": (add(pod(gpu("16Gi"))), [("unreadable", "pod ml/new")]),
    "no record": (
        add(with_spec(pod(gpu(1)), nodeName="gpu-a100-1")),
        [("unrecorded", "pod ml/new", "node gpu-a100-1")],
    ),
}

HARMLESS = {
    "a lock in use": annotate("gpu-l40s-1", LOCK, "2026-12-25T10:18:09Z,ml,notebook-0"),
    "a lock just served": annotate("gpu-l40s-1", LOCK, "2026-12-25T10:19:58Z,serving,embed-0"),
    "one port on two nodes": add(tf_pods.pod("twin", node="iluvatar-1", containers=[listening(9100)])),
    "one port by two protocols": add(tf_pods.pod("twin", node="cpu-1", containers=[listening(9100, protocol="UDP")])),
    "the port of a finished pod": add(tf_pods.holding("twin", 42002, phase="Succeeded")),
    "the node's own address": add(*(addressed(name, "10.1.0.5", hostNetwork=True) for name in "ab")),
    "a device that HAMi does not share": add(with_spec(pod(gpu(1)), nodeName="cpu-1")),
    "another project's pool": add(
        {"apiVersion": "crd.projectcalico.org/v1", "kind": "IPPool", "metadata": {"name": "a"}}
    ),
    "everything twice": lambda items: items.extend([*items, *[holding(subnet(), {"d/a": short("1-30")})] * 2]),
}


@pytest.mark.parametrize("name", ["cluster.json", "cluster.yaml"])
def test_the_captured_cluster_has_no_problem(name):
    result = run("audit", "-f", DATA / name)
    assert (result.exit_code, result.output) == (0, "No problems in 4 Node, 13 Pod objects.\n")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_found_alone_with_its_objects_and_a_remedy(fault, tmp_path):
    plant, expected = FAULTS[fault]
    dump = data("cluster.json")
    plant(dump["items"])
    assert found(dump) == found(dump["items"][::-1]) == found(io.BytesIO(json.dumps(dump).encode())) == expected
    (tmp_path / "dump.json").write_text(json.dumps(dump))
    result = run("audit", "-f", tmp_path / "dump.json", "--at", AT)
    [problem] = reports.audit(tmp_path / "dump.json", now=NOW)["problems"]
    assert result.exit_code == 1
    assert result.stdout.startswith(f"{problem['code']}: {problem['message']}\n  {problem['remedy']}\n")
    assert not problem["remedy"].startswith("Correct the object")


@pytest.mark.parametrize("change", HARMLESS)
def test_what_only_looks_like_a_fault_is_not_reported(change):
    items = data("cluster.json")["items"]
    HARMLESS[change](items)
    assert found(items) == []


def test_tensor_fusions_gpus_are_audited():
    workers = [tf_objects.worker(name, "10/30Gi", on="n1", gpu_ids="g0", status={"podIP": None}) for name in "ab"]
    assert found([tf_objects.gpu("g0"), workers[0]]) == []
    assert found([tf_objects.gpu("g0"), *workers]) == [("overcommitted", "GPU g0", "pod ml/a", "pod ml/b")]


def test_a_port_that_is_open_twice_is_found_with_tensor_fusions_ranges_off():
    twins = [tf_pods.pod(name, node="n1", containers=[listening(42000)]) for name in "ab"]
    assert found(twins) == found(twins, node_range=None, cluster_range=None) == [("duplicate", "pod ml/a", "pod ml/b")]


def test_pools_are_checked_here_and_in_other_clusters(tmp_path):
    assert found([pool_of("a")]) == []
    assert [one[0] for one in found([pool_of("a"), pool_of("b")])] == ["conflict", "future-conflict"]
    (tmp_path / "pool.json").write_text(json.dumps(pool_of("a")))
    inside = [f"--inside={name}={tmp_path / 'pool.json'}" for name in ("d/a", "d/b")]
    assert "conflict: node n1 of IPPool d/a in cluster d/a" in run("audit", "-f", DATA / "cluster.json", *inside).stdout


def test_a_kind_that_is_not_listed_is_not_taken_to_be_gone():
    assert found([gpu_node(annotations={LOCK: f"{AT},ml,p"})]) == []
    result = run("audit", stdin=json.dumps([running("G0,NVIDIA,1,0:;"), gpu_node() | {"kind": "Machine"}]))
    assert "Not read: Machine." in result.stdout
    assert (result.exit_code, "has no Node objects" in result.stdout) == (0, True)


def test_the_options_narrow_it_and_are_checked():
    dump = json.dumps([tf_pods.holding(name, 50) for name in "ab"])
    for arguments, codes in [
        ([], ["out-of-range"] * 2),
        (["--domain", "example.com"], []),
        (["--cluster-range", "1-100"], ["duplicate"]),
        (["--cluster-range", "1-100", "-n", "other"], []),
    ]:
        shown = json.loads(run("audit", "-o", "json", *arguments, stdin=dump).stdout)
        assert [one["code"] for one in shown["problems"]] == codes
    for arguments in (["--node-range", "9-1"], ["--at", "noon"]):
        assert run("audit", *arguments, stdin=dump).exit_code == 2
    with pytest.raises(ga.Error, match="one page"):
        reports.audit(data("list-page.json"))
