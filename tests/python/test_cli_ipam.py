import json

import pytest
import yaml

from dpf_objects import dpu_cluster, holding, network, ranges, served, short, subnet
from gpualloc import dpf
from planning import merged
from support import run, shared

TWO = ["--cluster", "d/a", "--cluster", "d/b"]


def ipam(objects, *arguments):
    return run("ipam", *arguments, stdin=json.dumps(objects))


def saved(path, objects):
    path.write_text(yaml.safe_dump_all(objects))
    return path


def rows(result):
    return [line.split() for line in result.stdout.splitlines()]


@pytest.mark.parametrize(
    "name", ["hbn-ipam", "hbn-loopback-ipam", "hbn-ovn-ipam", "manual-split", "multi-cluster-subnet", "storage-ipam"]
)
def test_dpf_manifests(name):
    path = shared(f"data/dpf/{name}.yaml")
    result = run("ipam", "-f", path)
    assert result.exit_code == 0
    assert "assuming one cluster" in result.stderr
    reports = json.loads(run("ipam", "-f", path, "-o", "json").stdout)["objects"]
    assert len(reports) == path.read_text().count("kind: DPUServiceIPAM")
    for report in reports:
        [cluster] = report["clusters"].values()
        assert cluster["ranges"][0]["startIP"] in result.stdout
        assert len(cluster["nodes"]) == 2


def test_it_draws_the_space_and_lists_clusters_and_nodes():
    result = ipam(subnet("10.0.0.0/26", 8, 2, excludeRanges=short("9-16")), *TWO, "--nodes", 3)
    assert (result.exit_code, result.stderr) == (0, "")
    assert "10.0.0.0 [." + "A" * 8 + "x" * 8 + "A" * 8 + "B" * 16 + "." * 23 + "] 10.0.0.63" in result.stdout
    assert ["B", "d/b", "2", "2", "10.0.0.25-10.0.0.40", "10.0.0.0-10.0.0.24"] in rows(result)
    assert ["d/a", "node-1", "(example)", "10.0.0.1-10.0.0.8", "10.0.0.1", "10.0.0.2-10.0.0.8"] in rows(result)
    assert ["d/a", "node-3", "(example)", "none", "left"] in rows(result)


def test_a_vast_space_is_drawn_where_it_is_used():
    result = ipam(network("2001:db8::/32", 64, 4), *TWO)
    assert f"2001:db8:: [{'A' * 32}{'B' * 32}]" in result.stdout


def test_clusters_and_nodes_come_from_dumps(tmp_path):
    parent = merged(subnet(), {"spec": {"dpuClusterSelector": {"matchLabels": {"on": "yes"}}}})
    parent = holding(parent, {"d/a": short("1-30"), "d/old": short("31-60"), "d/gone": short("61-90")})
    objects = [parent, dpu_cluster("a", on="yes"), dpu_cluster("b", on="yes"), dpu_cluster("old")]
    pool = served(dpf.plan_ipam(parent, ["d/a"]).pool("d/a"), ["z"])
    inside = saved(tmp_path / "a.yaml", [pool, *({"kind": "Node", "metadata": {"name": name}} for name in "yz")])
    result = ipam(objects, "--inside", f"d/a={inside}", "-o", "json")
    clusters = json.loads(result.stdout)["objects"][0]["clusters"]
    assert (result.exit_code, list(clusters)) == (0, ["d/a", "d/b", "d/old"])
    assert (clusters["d/old"]["draining"], clusters["d/b"]["ranges"]) == (True, short("61-90"))
    assert [(one["nodeName"], one["startIP"]) for one in clusters["d/a"]["nodes"]] == [
        ("y", "10.0.0.11"),
        ("z", "10.0.0.1"),
    ]
    assert "d/old (draining)" in ipam(objects).stdout


def test_a_change_is_previewed(tmp_path):
    change = saved(tmp_path / "new.yaml", [subnet(quota=4, excludeRanges=short("1-10"))])
    result = ipam(subnet(), *TWO, "--change", change, "-o", "json")
    preview = json.loads(result.stdout)["objects"][0]["change"]
    assert (result.exit_code, preview["rejected"]) == (0, None)
    assert preview["clusters"]["d/a"] == {"before": short("1-30"), "after": short("1-30 61-80")}
    assert [(one["node"], one["after"]["startIP"]) for one in preview["nodes"]] == [("node-1", "10.0.0.21")]
    assert "moves no cluster" in ipam(subnet(), "--change", saved(change, [subnet()])).stdout

    saved(change, [subnet("10.0.0.0/23", gateway="10.0.1.1")])
    result = ipam(subnet("10.0.1.0/24", gateway="10.0.1.1"), "--change", change)
    assert result.exit_code == 1
    assert "would be rejected" in result.stdout
    assert "grid-shift" in result.stdout
    assert "10.0.0.251-10.0.1.4" in result.stdout


def test_the_answer_is_no_for_a_refusal_or_a_conflict():
    result = ipam(subnet(quota=None), *TWO)
    assert (result.exit_code, "quota-required" in result.stdout) == (1, True)
    result = ipam([subnet(), merged(subnet(), {"metadata": {"name": "q"}})])
    assert (result.exit_code, "future-conflict" in result.stdout) == (1, True)


def test_a_bad_object_does_not_hide_the_others():
    bad = merged(subnet(gateway="\x1b[31m"), {"metadata": {"name": "bad"}})
    result = ipam([bad, network()], *TWO)
    assert result.exit_code == 2
    assert "192.168.4.0-192.168.7.255" in result.stdout
    assert result.stderr.count("\n") == 1
    assert "/bad: spec.subnet.gateway" in result.stderr
    assert "\x1b" not in result.output


@pytest.mark.parametrize(
    "objects",
    [
        [dpu_cluster("a")],
        {"kind": "DPUServiceIPAM"},
        {"kind": "DPUServiceIPAM", "metadata": 3, "spec": []},
        {**subnet(), "status": {"dpuClusterAllocations": [1]}},
        holding(subnet(), {"d/a": ranges("x")}),
        [subnet(), {"kind": "DPUCluster", "metadata": {"name": "a", "labels": 1}}],
    ],
)
def test_bad_input(objects):
    result = ipam(objects)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "gpualloc: " in result.stderr


def test_a_pool_that_outlives_its_dpu_cluster_is_draining(tmp_path):
    before = holding(subnet(), {"d/gone": short("1-30")})
    pools = saved(tmp_path / "pools.yaml", [dpf.plan_ipam(before, ["d/gone"]).pool("d/gone")])
    result = ipam([before, dpu_cluster("a")], "--inside", f"d/gone={pools}", "-o", "json")
    clusters = json.loads(result.stdout)["objects"][0]["clusters"]
    assert (clusters["d/gone"]["draining"], clusters["d/a"]["ranges"]) == (True, short("31-60"))
