"""HAMi's other releases and other schedulers' shares, as the commands show them."""

import json

import pytest
import yaml

import gpualloc as ga
from cluster_objects import GPU, MEMORY, ask, hami_node, manifest, plain_node, stored_pod
from support import run, save, shared, vectors

CLUSTERS = {case["release"]: case for case in vectors("releases")}
NPU = "huawei.com/Ascend310P"


def on_node(release, name):
    """One node of a release's cluster, and its pods."""
    objects = CLUSTERS[release]["objects"]
    return [one for one in objects if name == one.get("spec", {}).get("nodeName", one["metadata"]["name"])]


def stock(release):
    return "--config", str(shared(f"data/hami/device-configmap-v{release}.yaml"))


@pytest.mark.parametrize("release", sorted(CLUSTERS.keys() - {"2.3"}))
def test_with_its_stock_config_map_a_release_is_read_and_each_pod_has_room_for_a_twin(release, tmp_path):
    objects = CLUSTERS[release]["objects"]
    options = ["-f", save(tmp_path, "dump.json", objects), *stock(release), "-o", "json"]
    nodes = json.loads(run("top", *options).stdout)["nodes"]
    used = {f"{node['name']}/{one['id']}": one["used"] for node in nodes for one in node["devices"]}
    assert used.items() >= CLUSTERS[release]["expect"].items()
    unrecorded = ["mx"] if release in ("2.4.1", "2.5.3") else []
    problems = json.loads(run("audit", *options).stdout)["problems"]
    # The node `npu` has fewer allocatable than its register has slots.
    assert [one["code"] for one in problems] == ["miscounted"] + ["unrecorded"] * len(unrecorded)
    for name, pod in {one["spec"]["nodeName"]: one for one in objects if one["kind"] == "Pod"}.items():
        twin = save(tmp_path, "twin.json", manifest() | {"spec": {"containers": pod["spec"]["containers"]}})
        statuses = [run(command, twin, *options).exit_code for command in ("explain", "capacity")]
        assert statuses == [3 if name in unrecorded else 0] * 2, name


@pytest.mark.parametrize(
    ("release", "node", "limits", "named"),
    [
        ("2.3", "npu", {NPU: 1, f"{NPU}-memory": 3072}, "HAMi 2.3's Ascend"),
        ("2.6.1", "ilu", {"iluvatar.ai/vgpu": 1}, "Iluvatar up to HAMi 2.7.0"),
    ],
)
def test_a_format_that_is_not_read_is_named(release, node, limits, named, tmp_path):
    pod = manifest(limits)
    for command, status in [(["top"], 0), (["audit"], 3), (["explain", pod], 3), (["capacity", pod], 3)]:
        found, text = ask(tmp_path, command[0], on_node(release, node), *command[1:])
        assert (found, named in text, "run its device plugin" in text) == (status, True, False), text


def test_an_idle_node_of_old_iluvatar_is_in_doubt_and_no_other_is(tmp_path):
    idle, pod = on_node("2.6.1", "ilu")[:1], manifest({"iluvatar.ai/vgpu": 1})
    assert [ask(tmp_path, "explain", nodes, pod)[0] for nodes in (idle, [hami_node()])] == [3, 1]


@pytest.mark.parametrize(("flag", "resource"), [("ascend", NPU), ("iluvatar", "iluvatar.ai/MR-V100-vgpu")])
def test_a_switch_says_whether_chips_without_a_register_are_counted(flag, resource, tmp_path):
    objects, pod = [hami_node(), plain_node("chips", {resource: 2})], manifest({resource: 1})
    status, text = ask(tmp_path, "explain", objects, pod)
    assert (status, f"give --no-enable-{flag}" in text) == (3, True), text
    status, text = ask(tmp_path, "capacity", objects, pod, f"--no-enable-{flag}")
    assert (status, "2 more fit" in text) == (0, True), text


def test_a_register_that_a_switch_hides_points_to_the_switch(tmp_path):
    status, text = ask(tmp_path, "audit", on_node("2.9.0", "npu"), "--no-enable-ascend")
    assert (status, "leave --enable-ascend on" in text) == (3, True)


def test_a_percentage_of_a_vgcu_is_not_shown_or_summed_as_mib(tmp_path):
    objects = [*on_node("2.9.0", "gcu"), hami_node()]
    text = ask(tmp_path, "top", objects)[1]
    for part in ("25% 75%", "(25%, 0 cores)", "Enflame 1 25%", "0 of 16000 MiB in use"):
        assert part in text
    assert [node["totals"]["total"]["memory"] for node in ga.Cluster(objects).usage()] == [0, 16000]
    pod = manifest({"enflame.com/vgcu": 1, "enflame.com/vgcu-percentage": 80})
    assert "gcu-enflame-0: 80%," in ask(tmp_path, "explain", objects, pod)[1]
    assert '"memory_unit": "%"' in ask(tmp_path, "explain", objects, pod, "-o", "json")[1]
    assert "80%" not in ask(tmp_path, "explain", objects, manifest({GPU: 1, MEMORY: 80}))[1]


def test_a_config_map_in_the_dump_is_said_to_be_unread(tmp_path):
    data = {"device-config.yaml": yaml.safe_dump({"nvidia": {"defaultMemory": 99999}})}
    config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "hami"}, "data": data}
    arguments = [tmp_path, "explain", [hami_node(), config_map], manifest({GPU: 1})]
    assert "give it with --config" in ask(*arguments)[1]
    status, text = ask(*arguments, "--config", str(save(tmp_path, "map.json", config_map)))
    assert (status, "give it with --config" in text) == (1, False)


@pytest.mark.parametrize("limits", [{"volcano.sh/vgpu-number": 1}, {"volcano.sh/vgpu-memory": 8000}])
@pytest.mark.parametrize("record", [{}, {"volcano.sh/vgpu-ids-new": "V0,NVIDIA,8000,0:"}])
def test_a_volcano_pod_without_its_record_gets_no_clean_bill(limits, record, tmp_path):
    register = {"volcano.sh/node-vgpu-register": "V0,10,12288,RTX 3060,true,hami-core:"}
    objects = [
        plain_node(offers={"volcano.sh/vgpu-number": 10}, annotations=register),
        stored_pod("job", limits, "n1", annotations=record, schedulerName="volcano"),
    ]
    status, text = ask(tmp_path, "audit", objects)
    assert (status, "Volcano schedules this pod" in text) == (int(not record), not record)
    assert ("Not counted: pod ml/job" in ask(tmp_path, "top", objects)[1]) == (not record)
    assert ask(tmp_path, "explain", objects, manifest(limits))[0] == 3
    assert ask(tmp_path, "explain", objects, manifest())[0] == 0


@pytest.mark.parametrize(
    ("sharer", "offers", "share"),
    [
        ("KAI", {GPU: 2}, {"annotations": {"gpu-memory": "4000"}}),
        ("Koordinator", {GPU: 2, "koordinator.sh/gpu": 200}, {"limits": {"koordinator.sh/gpu": 50}}),
        ("Aliyun", {"aliyun.com/gpu-mem": 30, "aliyun.com/gpu-count": 2}, {"limits": {"aliyun.com/gpu-mem": 10}}),
    ],
)
def test_every_command_names_a_sharer_that_is_not_read(sharer, offers, share, tmp_path):
    objects, pod = [plain_node(offers=offers), stored_pod("job", on="n1", **share)], manifest(**share)
    for command, status in [(["top"], 0), (["audit"], 3), (["explain", pod], 3), (["capacity", pod], 3)]:
        found, text = ask(tmp_path, command[0], objects, *command[1:])
        assert (found, sharer in text) == (status, True), text
