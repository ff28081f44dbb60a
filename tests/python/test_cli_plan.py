import json

import pytest

from dpf_objects import chain, nad, other_controllers, selecting, subnet, world_of
from gpualloc import dpf
from planning import merged
from support import run
from tf_objects import gpu, gpu_node, node, pool


def plan(objects, *arguments):
    return run("plan", *arguments, stdin=json.dumps(objects))


def verbs(result):
    return [action["verb"] for one in json.loads(result.stdout)["objects"] for action in one["actions"]]


def settled(*parents):
    world = world_of(*parents)
    world.settle(dpf.planners(), between=other_controllers)
    return world


def inside(world, directory):
    for name, store in world.remote.items():
        path = directory / f"{name[-1]}.json"
        path.write_text(json.dumps({"kind": "List", "items": store.objects()}))
        yield from ("--inside", f"{name}={path}")


def test_it_gives_each_action_with_its_reason(tmp_path):
    world = settled(selecting(subnet(), on="yes"), nad())
    result = plan(world.home.objects(), *inside(world, tmp_path))
    assert (result.exit_code, result.stderr) == (0, "")
    assert result.stdout == "Plans: 2, of which 0 with writes to make and 0 failing.\n"

    world.home.edit("DPUCluster", "b", {"metadata": {"labels": {"on": "no"}}})
    lines = [" ".join(line.split()) for line in plan(world.home.objects(), *inside(world, tmp_path)).stdout.split("\n")]
    assert lines[0] == "DPUServiceIPAM dpf-operator-system/p, again in 30 s"
    assert "delete IPPool dpf-operator-system/p d/b the cluster is not selected" in lines


def test_what_the_dump_lacks_is_taken_to_be_empty():
    result = plan(settled(chain()).home.objects(), "-o", "json")
    assert verbs(result) == ["create", "apply", "create", "apply", "patch-status"]
    assert "has no DPFOperatorConfig" in result.stderr
    assert "inside d/a, d/b" in result.stderr


def test_nothing_is_freed_for_what_the_dump_lacks():
    world = settled(subnet())
    parents = world.home.all("DPUServiceIPAM")
    result = plan(parents, "-o", "json")
    assert (result.exit_code, verbs(result)) == (1, [])
    assert "no listing of DPUCluster" in result.stdout
    [freed] = json.loads(plan(parents, "-o", "json", "--complete").stdout)["objects"][0]["actions"]
    assert freed["body"]["status"]["dpuClusterAllocations"] == []

    world.home.remove("DPUServiceIPAM", "p")
    assert verbs(plan(world.home.objects(), "-o", "json")) == ["patch-status"]


def test_a_malformed_object_fails_alone():
    bad = merged(nad(), {"metadata": {"name": "bad", "namespace": "other", "finalizers": "\x1b[2J"}})
    objects = [bad, *world_of(nad()).home.objects()]
    result = plan(objects)
    assert result.exit_code == 1
    assert "fails: DPUServiceNAD other/bad: metadata.finalizers" in result.stdout
    assert "add the finalizer" in result.stdout
    assert "\x1b" not in result.output
    assert plan(objects, "-n", dpf.OPERATOR_NAMESPACE).exit_code == 0


def test_the_time_and_the_options(tmp_path):
    objects = world_of(subnet()).home.objects()
    assert '"2030-01-01T00:00:00Z"' in plan(objects, "-o", "json", "--at", "2030-01-01T01:00:00+01:00").stdout
    (tmp_path / "o.yaml").write_text("DPUServiceIPAM: {required_namespace: x}")
    assert "metadata.namespace" in plan(settled(subnet()).home.objects(), "--options", tmp_path / "o.yaml").stdout


@pytest.mark.parametrize("arguments", [["--at", "noon"], ["--inside", "d/a"], ["--options", "-"], ["-f", "absent"]])
def test_bad_arguments(arguments):
    result = plan(subnet(), *arguments)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)


def test_tensor_fusions_reconcilers_give_up_no_node_for_pods_that_the_dump_lacks():
    objects = [pool(), node(), gpu_node(total="100/40Gi"), gpu("g0")]
    assert "host: create-hypervisor" in plan(objects).stdout
    assert "should-delete" not in plan(objects, "-o", "json").stdout
    assert "should-delete" in plan(objects, "-o", "json", "--complete").stdout
    assert plan([node()]).output == "No reconciler has an object in this dump.\n"
