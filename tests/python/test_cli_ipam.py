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


def test_free_blocks_are_counted():
    assert "2 blocks are free." in ipam(subnet("10.0.0.0/26", 8, 2, excludeRanges=short("9-16 50-52")), *TWO).stdout
    assert "No block is free." in ipam(subnet(quota=None)).stdout
    assert json.loads(ipam(network("2001:db8::/48", 64, 4), *TWO, "-o", "json").stdout)["objects"][0][
        "free_blocks"
    ] == (2**16 - 8)


def test_the_answer_is_no_when_a_real_node_gets_no_block(tmp_path):
    for names, status in [("xyz", 0), ("wxyz", 1)]:
        inside = saved(tmp_path / "a.yaml", [{"kind": "Node", "metadata": {"name": name}} for name in names])
        result = ipam(subnet(), "--inside", f"d/a={inside}")
        assert (result.exit_code, "No block is left for z in d/a." in result.stdout) == (status, bool(status))


@pytest.mark.parametrize(("excluded", "warned"), [([], True), (ranges("10.0.2.0-10.0.3.255"), False)])
def test_a_space_inside_another_is_a_warning_unless_it_is_excluded_there(excluded, warned):
    inner = merged(network("10.0.2.0/23", 26, 2), {"metadata": {"name": "storage"}})
    result = ipam([network("10.0.0.0/22", 24, 2, excludeRanges=excluded), inner], "--cluster", "d/a")
    assert (result.exit_code, "shared-space" in result.stderr) == (0, warned)
    assert ("10.0.2.0-10.0.3.255" in result.stderr) == warned


@pytest.mark.parametrize("with_inside", [False, True])
@pytest.mark.parametrize(
    ("edit", "losers"),
    [
        ({"spec": {"dpuClusterSelector": {"matchLabels": {"name": "b"}}}}, ["d/a"]),
        ({"metadata": {"annotations": {dpf.POOL_NAME_ANNOTATION: "other"}}}, ["d/a", "d/b"]),
        ({"spec": {"metadata": {"labels": {"k": "v"}}}}, []),
    ],
)
def test_a_preview_shows_every_pool_that_would_be_deleted(edit, losers, with_inside, tmp_path):
    plan = dpf.plan_ipam(subnet(), ["d/a", "d/b"])
    objects = [holding(subnet(), plan.allocations), dpu_cluster("a", name="a"), dpu_cluster("b", name="b")]
    arguments = ["--change", saved(tmp_path / "new.yaml", [merged(subnet(), edit)])]
    if with_inside:
        arguments += ["--inside", f"d/a={saved(tmp_path / 'a.yaml', [served(plan.pool('d/a'), ['n1'])])}"]
    change = json.loads(ipam(objects, *arguments, "-o", "json").stdout)["objects"][0]["change"]
    assert [pool["cluster"] for pool in change["deleted_pools"]] == losers
    assert any(node["after"] is None for node in change["nodes"]) == (losers == ["d/a"])
    text = ipam(objects, *arguments).stdout
    assert (text.count("would be deleted"), "moves no cluster" in text) == (len(losers), not losers)


def test_a_preview_shows_the_nodes_that_a_selector_of_none_withdraws(tmp_path):
    change = saved(tmp_path / "new.yaml", [merged(subnet(), {"spec": {"nodeSelector": {"nodeSelectorTerms": []}}})])
    preview = json.loads(ipam(subnet(), "--change", change, "-o", "json").stdout)["objects"][0]["change"]
    assert [node["after"] for node in preview["nodes"]] == [None, None]


@pytest.mark.parametrize("command", ["ipam", "audit"])
def test_another_plugins_pool_inside_a_cluster_is_passed_over_by_name(command, tmp_path):
    calico = {"apiVersion": "crd.projectcalico.org/v1", "kind": "IPPool", "metadata": {"name": "p"}, "spec": {}}
    result = run(command, "--inside", f"d/a={saved(tmp_path / 'a.yaml', [calico])}", stdin=json.dumps(subnet()))
    assert (result.exit_code, "IPPool.crd.projectcalico.org" in result.stderr) == (0, True)
    assert dpf.find_conflicts({"d/a": calico}) == []
