"""HAMi's releases from 2.4 to 2.11, and Volcano's vGPU."""

import json

import pytest
import yaml

import gpualloc as ga
from hami_objects import (
    NOW,
    NVIDIA_RECORD,
    admitted,
    card,
    chosen,
    cluster_of,
    codes,
    container,
    event,
    gpu,
    gpu_node,
    judged,
    node,
    pod,
    running,
    used,
)
from support import run, save, shared, vectors

RELEASES = [case for case in vectors("releases") if case["release"] != "2.3"]
STOCK = ["2.4.0", "2.4.1", "2.5.0", "2.5.3", "2.6.1", "2.7.0", "2.7.1", "2.8.0", "2.8.3", "2.9.0", "2.10.0"]


def asking(limits, **more):
    return pod(container(limits), **more)


def devices(cluster):
    return {device["id"]: device for one in cluster.usage() for device in one["devices"]}


def config_map(changes):
    return {"kind": "ConfigMap", "data": {"device-config.yaml": yaml.safe_dump(changes)}}


@pytest.mark.parametrize("case", RELEASES, ids=lambda case: case["release"])
def test_usage_is_the_sum_of_what_that_release_recorded(case):
    cluster = cluster_of(*case["objects"], config=case["config"])
    found = {f"{one['name']}/{device['id']}": device["used"] for one in cluster.usage() for device in one["devices"]}
    if case["release"] in ("2.4.1", "2.5.3"):  # Nothing says which of these a pod holds.
        del found["mx/mx-metax-0"], found["mx/mx-metax-1"]
    assert found == case["expect"]
    assert {"stale", "unreadable", "overcommitted"}.isdisjoint(codes(cluster))


@pytest.mark.parametrize("case", RELEASES, ids=lambda case: case["release"])
def test_usage_needs_no_configuration_but_for_iluvatars_old_dialect(case):
    configured, bare = (cluster_of(*case["objects"], config=config) for config in (case["config"], {"iluvatar": {}}))
    assert used(bare) == used(configured)


# The configuration


@pytest.mark.parametrize("release", STOCK)
def test_a_stock_config_map_loads_with_no_warning(release, tmp_path):
    path = shared(f"data/hami/device-configmap-v{release}.yaml")
    (text,) = yaml.safe_load(path.read_text())["data"].values()
    assert judged(cluster_of(gpu_node(), config=yaml.safe_load(text)), pod(gpu(3000))).fits
    result = run("top", "-f", save(tmp_path, "dump.json", [gpu_node()]), "--config", path)
    assert result.exit_code == 0
    assert "warning" not in result.output


def test_an_unknown_key_of_a_config_map_is_a_warning(tmp_path):
    changes = {"nvidia": {"resourceCountName": "nvidia.com/vgpu", "novelty": 1}, "vnpus": {"later": 2}, "acme": {}}
    config = ga.vendors.config(changes, strict=False)
    assert [(one["code"], one["field"]) for one in config.warnings] == [
        ("unknown-key", field) for field in ("nvidia.novelty", "vnpus.later", "acme")
    ]
    manifest, dump = save(tmp_path, "pod.json", asking({"nvidia.com/vgpu": 1})), save(tmp_path, "d.json", [gpu_node()])
    result = run("explain", manifest, "-f", dump, "--config", save(tmp_path, "map.yaml", config_map(changes)))
    assert result.exit_code == 0
    assert result.stderr.count("nvidia.novelty") == 1
    with pytest.raises(ga.Error, match=r"nvidia\.defaultCores"):
        ga.vendors.config({"nvidia": {"defaultCores": "many"}}, strict=False)


def test_the_keys_of_2_11_are_known_and_remote_gpus_are_said_to_be_unread():
    changes = {
        "nvidia": {"limitDelivery": "env", "adoptExistingMIGInstances": True},
        "vnpus": {"hamiVnpuMode": "template", "enpuPolicy": "elastic", "deviceSplitCount": 10},
        "mthreads": {"memoryPerCard": [96]},
    }
    assert ga.vendors.config(changes).warnings == []
    assert [one["field"] for one in ga.vendors.config({"remotegpu": {"defaultPort": 1}}).warnings] == ["remotegpu"]


@pytest.mark.parametrize(("switch", "word"), [("Ascend", "Ascend310P"), ("Iluvatar", "MR-V100")])
def test_a_switch_turns_its_chips_off(switch, word, tmp_path):
    def words(changes):
        return {vendor.word for vendor in ga.vendors.config({"iluvatar": {}} | changes).vendors}

    off = words({}) - words({"scheduler": {f"enable{switch}": False}})
    assert word in off
    assert {"Iluvatar", "NVIDIA"}.isdisjoint(off)
    registers = {
        "hami.io/node-register-Ascend310P": json.dumps([card("Ascend310P-0")]),
        "hami.io/node-MR-V100-register": "MR-V100-0,10,32768,100,MR-V100,0,true:",
    }
    dump = save(tmp_path, "dump.json", [node(annotations=registers)])
    assert f"{word}-0" in run("top", "-f", dump).stdout
    assert f"{word}-0" not in run("top", "-f", dump, f"--no-enable-{switch.lower()}").stdout


def test_a_custom_vendor_takes_the_place_of_the_built_in_hcu():
    own = {"word": "HCU", "resourceCountName": "hygon.com/hcunum", "defaultCores": 7}
    vendors = ga.vendors.config({"customVendors": [own]}).vendors
    assert [one.description["default_cores"] for one in vendors if one.word == "HCU"] == [7]
    assert cluster_of(config={"customVendors": [own]}).admit(asking({"hygon.com/hcunum": 1})).patch


# Registers, handshakes and records


def test_the_keys_of_json_annotations_match_in_any_case():
    def shouted(value):
        if isinstance(value, dict):
            return {key.upper(): shouted(inner) for key, inner in value.items()}
        return [shouted(inner) for inner in value] if isinstance(value, list) else value

    profile = {
        "name": "1g.5gb",
        "memoryMB": 5120,
        "core": 14,
        "placements": [{"start": at, "size": 1} for at in (0, 1)],
    }
    held = [{"containerIndex": 0, "gpuUUID": "G", "profile": "1g.5gb", "placement": {"start": 1, "size": 1}}]
    registers = {
        "hami.io/node-nvidia-register": [card("G", mode="mig", migProfiles=[profile])],
        "hami.io/node-register-Ascend310P": [card("A", 21527)],
        "metax-tech.com/node-gpu-devices": [{"uuid": "M", "totalDevCount": 16, "totalVRam": 65536, "healthy": True}],
        "enflame.com/gcu-drs-capacity": {"devices": [{"index": "0", "capacity": 6}], "profiles": {"1g.6gb": "0"}},
    }
    plain, loud = (
        cluster_of(
            node(annotations={key: json.dumps(spell(value)) for key, value in registers.items()}),
            running("G,NVIDIA,5120,14:;", annotations={ga.vendors.MIG_ALLOCATIONS_KEY: json.dumps(spell(held))}),
        )
        for spell in (lambda value: value, shouted)
    )
    assert [one["status"] for one in devices(loud).values()] == ["ready"] * 4
    assert loud.usage() == plain.usage()
    assert judged(loud, pod(gpu(1000))).annotations == judged(plain, pod(gpu(1000))).annotations


def test_a_handshake_with_dots_in_its_date_can_withdraw_devices():
    asked = gpu_node(annotations={"hami.io/node-handshake": "Requesting_2025.12.31 10:20:43"})
    assert devices(cluster_of(asked))["G0"]["status"] == "withdrawn"


def test_a_finished_init_container_of_2_9_holds_nothing():
    one = running("G0,NVIDIA,9000,0:;G0,NVIDIA,1000,0:;", init=[container(name="setup")])
    one["status"]["initContainerStatuses"] = [{"name": "setup", "state": {"terminated": {"exitCode": 0}}}]
    assert used(cluster_of(gpu_node(), one)) == {"G0": 1000}


MLU_NODE = node(capacity={"cambricon.com/mlu.smlu.vcore": "200", "cambricon.com/mlu.smlu.vmemory": "192"})


def test_both_spellings_of_cambricons_key_are_written():
    written = judged(cluster_of(MLU_NODE), asking({"cambricon.com/vmlu": 1})).annotations
    assert written["CAMBRICON_DSMLU_ASSIGHED"] == written["CAMBRICON_DSMLU_ASSIGNED"] == "false"


@pytest.mark.parametrize(("profile", "count"), [("1_30", 1), ("1_x_20", 1), ("1_30_20", 2)])
def test_a_cambricon_profile_that_does_not_show_all_grants_is_unreadable(profile, count):
    one = running(profile, key="CAMBRICON_DSMLU_PROFILE")
    one["spec"]["containers"] = [container({"cambricon.com/vmlu": count})]
    cluster = cluster_of(MLU_NODE, one)
    assert [(found["code"], found["field"]) for found in cluster.findings] == [
        ("unreadable", "CAMBRICON_DSMLU_PROFILE")
    ]
    assert {device["status"] for device in devices(cluster).values()} == {"distrusted"}


# Dynamic MIG of 2.5 to 2.9

SMALL = {"name": "1g.5gb", "core": 14, "memory": 5120}
MEDIUM = {"name": "2g.10gb", "core": 28, "memory": 10240}
GEOMETRIES = [[SMALL | {"count": 7}], [SMALL | {"count": 1}, MEDIUM | {"count": 3}]]
MIG_NODE = node(annotations={"hami.io/node-nvidia-register": "G,10,40960,100,NVIDIA-A100-SXM4-40GB,0,true,0,mig:"})


def mig_cluster(*pods, geometries=GEOMETRIES, model="A100-SXM4-40GB"):
    known = [{"models": ["A30", model], "allowedGeometries": geometries}]
    return cluster_of(MIG_NODE, *pods, config={"nvidia": {"knownMigGeometries": known}})


def record_for(cluster, *containers, **more):
    placement = cluster.place(admitted(cluster, pod(*containers, **more)))
    assert ga.vendors.MIG_ALLOCATIONS_KEY not in placement.annotations
    return placement.annotations[NVIDIA_RECORD]


def test_the_first_grant_fixes_the_geometry_until_the_last_is_gone():
    cluster = mig_cluster()
    records = [record_for(cluster, gpu(memory), name=f"p{memory}") for memory in (8000, 4000)]
    assert records == ["G[1-1],NVIDIA,10240,28:;", "G[1-0],NVIDIA,5120,14:;"]
    assert judged(cluster, pod(gpu(12000))).reasons == {"CardNotFoundCustomFilterRule": 1}

    holders = [running(record, name=f"p{at}") for at, record in enumerate(records)]
    restarted = mig_cluster(*holders)
    assert used(restarted) == used(cluster) == {"G": 15360}
    assert judged(restarted, pod(gpu(4000))).annotations[NVIDIA_RECORD] == "G[1-2],NVIDIA,10240,28:;"
    for one in holders:
        restarted.apply(event("DELETED", one), now=NOW)
    assert record_for(restarted, gpu(4000)) == "G[0-0],NVIDIA,5120,14:;"


def test_an_instance_of_exactly_the_size_asked_for_will_do_whichever_template_has_it():
    assert record_for(mig_cluster(), gpu(10240)) == "G[1-1],NVIDIA,10240,28:;"


def test_one_device_serves_several_instances():
    assert record_for(mig_cluster(), gpu(8000, count=2)) == "G[1-1],NVIDIA,10240,28:G[1-2],NVIDIA,10240,28:;"
    assert not judged(mig_cluster(), pod(gpu(8000, count=4))).fits


def test_a_grant_has_the_number_of_its_instance_and_not_of_its_template():
    geometries = [[SMALL | {"count": 3}, MEDIUM | {"count": 2}]]
    assert record_for(mig_cluster(geometries=geometries), gpu(8000)) == "G[0-3],NVIDIA,10240,28:;"


def test_a_template_without_cores_grants_those_asked_for():
    geometries = [[{"name": "2g.10gb", "memory": 10240, "count": 3}]]
    assert record_for(mig_cluster(geometries=geometries), gpu(9000, 5)) == "G[0-0],NVIDIA,10240,5:;"


def test_an_init_container_and_an_app_container_share_one_geometry():
    record = record_for(mig_cluster(), gpu(4000), init=[gpu(8000, name="setup")])
    assert record == "G[1-1],NVIDIA,10240,28:;G[1-0],NVIDIA,5120,14:;"


def test_nothing_fits_a_model_that_no_geometry_names():
    assert judged(mig_cluster(model="a100"), pod(gpu(100))).reasons == {"CardNotFoundCustomFilterRule": 1}


@pytest.mark.parametrize("ids", [["G[2-0]"], ["G[1-4]"], ["G[900-900]"], ["G[x]"], ["G[0-0]", "G[1-1]"]], ids=str)
def test_instances_of_no_one_geometry_are_charged_and_reported_and_close_the_device(ids):
    cluster = mig_cluster(*(running(f"{one},NVIDIA,5120,14:;", name=f"p{at}") for at, one in enumerate(ids)))
    assert used(cluster) == {"G": 5120 * len(ids)}
    assert ["knownMigGeometries" in one["message"] for one in cluster.findings] == [True]
    assert not judged(cluster, pod(gpu(100))).fits


def test_without_geometries_a_mig_grant_is_charged_and_the_node_is_named():
    cluster = cluster_of(MIG_NODE, running("G[1-0],NVIDIA,10240,0:;"))
    assert (used(cluster), devices(cluster)["G"]["status"]) == ({"G": 10240}, "ready")
    assert [(one["code"], one["object"]) for one in cluster.findings] == [("unread", "node n1")]


def test_a_mig_grant_of_2_9_closes_a_device_that_is_now_cut_otherwise():
    profile = {"name": "1g.5gb", "memoryMB": 5120, "core": 14, "placements": [{"start": 6, "size": 1}]}
    for listed in (card("G", mode="mig", migProfiles=[profile]), card("G", mode="hami-core")):
        cluster = cluster_of(gpu_node(listed), running("G[0-0],NVIDIA,5120,14:;"))
        assert (used(cluster), codes(cluster)) == ({"G": 5120}, ["unreadable"])
        assert not judged(cluster, pod(gpu(100))).fits


def test_too_many_instances_in_a_geometry_are_refused():
    with pytest.raises(ga.Error, match=r"allowedGeometries\[0\]: has more than the limit of 63 instances"):
        mig_cluster(geometries=[[SMALL | {"count": 2**31 - 1}]])


# Enflame's vgcu

VGCU_NODE = node(capacity={"enflame.com/gcu-count": "2", "enflame.com/shared-gcu": "12"})


@pytest.mark.parametrize(
    ("count", "percent", "rounded", "shares"), [(1, 25, 33, 2), (1, 0, 16, 1), (1, None, 100, 6), (2, 25, 100, 12)]
)
def test_vgcu_is_rounded_to_whole_shares_in_limits_and_requests(count, percent, rounded, shares):
    cluster = cluster_of(VGCU_NODE)
    limits = {"enflame.com/vgcu": count} | ({} if percent is None else {"enflame.com/vgcu-percentage": percent})
    changed = admitted(cluster, asking(limits))
    for side in ("limits", "requests"):
        amounts = changed["spec"]["containers"][0]["resources"][side]
        assert [amounts[f"enflame.com/{name}"] for name in ("vgcu-percentage", "shared-gcu")] == [
            str(rounded),
            str(shares),
        ]
    assert cluster.admit(changed).patch == []
    assert [grant["memory"] for grant in judged(cluster, changed).grants] == [rounded] * count


def test_vgcu_and_drs_each_serve_only_their_own_requests():
    register = {"devices": [{"index": "0", "capacity": 6}], "profiles": {"1g.6gb": "0"}}
    sliced = node("n2", {"enflame.com/gcu-drs-capacity": json.dumps(register)}, VGCU_NODE["status"]["capacity"])
    cluster = cluster_of(VGCU_NODE, sliced)
    assert cluster.explain(asking({"enflame.com/drs-gcu": 1})).best == ["n2"]
    report = cluster.explain(asking({"enflame.com/vgcu": 1, "enflame.com/vgcu-percentage": 50}))
    assert report.best == ["n1"]
    assert report.nodes["n1"].annotations == {
        "hami.io/enflame-vgpu-devices-allocated": "n1-enflame-1,Enflame,50,0:;",
        "enflame.com/gcu-assigned": "false",
        "enflame.com/gcu-assigned-id": "1",
    }


# AMD of 2.7.1 to 2.9

AMD_RECORD = "hami.io/amd-devices-allocated"
AMD_NODE = node(capacity={"amd.com/gpu": "2"}, resourceVersion="5")


def test_an_old_amd_device_is_granted_whole_with_no_copy_and_no_lock():
    cluster = cluster_of(AMD_NODE, config={"amd": {"resourceCountName": "amd.com/gpu"}})
    one = admitted(cluster, asking({"amd.com/gpu": 2}))
    record = "n1-AMDGPU-1,AMDGPU,192000,0:n1-AMDGPU-0,AMDGPU,192000,0:;"
    assert judged(cluster, one).annotations == {AMD_RECORD: record}
    assert cluster.bind(one, "n1", now=NOW).lock is None
    assert not judged(cluster, asking({"amd.com/gpu": 1}, name="next")).fits


def test_a_plain_amd_node_has_devices_only_while_a_record_names_one():
    holder = running("n1-AMDGPU-1,AMDGPU,192000,0:;", key=AMD_RECORD)
    both = {"n1-AMDGPU-0": 0, "n1-AMDGPU-1": 192000}
    assert used(cluster_of(AMD_NODE, holder)) == used(cluster_of(holder, AMD_NODE)) == both
    assert used(cluster_of(AMD_NODE, config={"amd": {"resourceCountName": "example.com/card"}})) == {}
    cluster = cluster_of(AMD_NODE)
    for kind, one, expected in [
        ("ADDED", holder, both),
        ("MODIFIED", AMD_NODE | {"metadata": AMD_NODE["metadata"] | {"resourceVersion": "6"}}, both),
        ("DELETED", holder, {}),
    ]:
        cluster.apply(event(kind, one), now=NOW)
        assert (used(cluster), codes(cluster)) == (expected, [])


# 2.11


@pytest.mark.parametrize("domain", ["hami.io", "hygon.cn"])
@pytest.mark.parametrize("config", [None, {"hygon": {"resourceCountName": "hygon.com/hcunum"}}])
def test_hcu_is_read_beside_dcu(domain, config):
    registers = {
        f"{domain}/node-hcu-register": "HCU-0,4,65520,100,HCU-K100_AI,0,true,0,hami:",
        "hami.io/node-dcu-register": "DCU-0,4,32768,100,DCU-Z100,0,true:",
    }
    held = running("HCU-0,HCU,2000,20:;", key="hami.io/hcu-devices-allocated")
    cluster = cluster_of(node(annotations=registers), held, config=config)
    assert used(cluster) == {"DCU-0": 0, "HCU-0": 2000}
    assert chosen(cluster, asking({"hygon.com/hcunum": 1, "hygon.com/hcumem": 9, "hygon.com/hcucores": 9})) == ["HCU-0"]
    assert chosen(cluster, asking({"hygon.com/dcunum": 1})) == ["DCU-0"]


@pytest.mark.parametrize("domain", ["hami.io", "hygon.cn"])
def test_a_bad_device_id_is_blamed_on_the_register_that_has_it(domain):
    key = f"{domain}/node-hcu-register"
    twice = node(annotations={key: "HCU-0,4,65520,100,HCU-K100_AI,0,true,0,hami:" * 2})
    with pytest.raises(ga.Error, match=f'{key}: device id "HCU-0" is listed twice'):
        ga.vendors.Vendor("HCU").inventory(twice)


def test_what_is_not_known_of_a_request_of_2_11_is_said():
    cluster = cluster_of(gpu_node())
    enpu = asking(
        {"huawei.com/Ascend310P": 1, "huawei.com/Ascend310P-memory": 1000}, annotations={"huawei.com/vnpu-mode": "enpu"}
    )
    assert (
        admitted(cluster, enpu)["spec"]["containers"][0]["resources"]["limits"]["huawei.com/Ascend310P-memory"]
        == "1000"
    )
    for one, words in [(enpu, "enpu"), (asking({"hygon.com/hcunum": 1}), "hcucores")]:
        assert [words in found["message"] for found in cluster.explain(one).unread] == [True]


def test_the_gpus_of_a_remote_server_are_not_granted_and_are_said_to_be_unread():
    cluster = cluster_of(gpu_node(labels={"hami.io/lupine-server": ""}))
    assert (used(cluster), codes(cluster)) == ({}, ["unread"])


def s5000(cards):
    capacity = {"mthreads.com/sgpu-core": "48", "mthreads.com/sgpu-memory": "480"}
    return node(capacity=capacity, labels={"mthreads.com/sgpu.cores": cards})


def test_moore_threads_cards_have_the_indexes_of_the_label_and_the_sizes_of_the_configuration():
    cluster = cluster_of(s5000("0-2-3"), config={"mthreads": {"memoryPerCard": [96, 160]}})
    verdict = judged(cluster, asking({"mthreads.com/vgpu": 1}))
    assert (verdict.annotations["mthreads.com/gpu-index"], verdict.grants[0]["memory"]) == ("3", 160 * 512)
    allowed = [
        units
        for units in range(1, 300)
        if cluster.admit(asking({"mthreads.com/vgpu": 1, "mthreads.com/sgpu-memory": units})).allowed
    ]
    assert allowed == [2, 4, 8, 16, 32, 64, 96, 128, 160]
    assert not cluster.admit(asking({"mthreads.com/vgpu": 1, "mthreads.com/gpu": 1})).allowed
    assert codes(cluster_of(s5000("0-2"))) == ["unreadable"]


@pytest.mark.parametrize(("mode", "soft"), [("hami-core", True), ("hamiCore", True), ("template", False)])
def test_ascends_mode_overrides_its_flag(mode, soft):
    listed = node(annotations={"hami.io/node-register-Ascend310P": json.dumps([card("A", 21527)])})
    cluster = cluster_of(listed, config={"vnpus": {"hamiVnpuMode": mode, "hamiVnpuCore": not soft}})
    one = asking({"huawei.com/Ascend310P": 1}, annotations={"huawei.com/vnpu-mode": "hami-core"})
    assert judged(cluster, one).fits == soft


# Volcano

VOLCANO_NODE = node(
    annotations={"volcano.sh/node-vgpu-register": "V0,10,12288,RTX 3060,true,hami-core:V1,10,8,T4,true:"}
)


def volcano_pod(record, name="job"):
    made = pod(
        container(name="log"),
        container({"volcano.sh/vgpu-memory": 8000}),
        name=name,
        annotations={"volcano.sh/vgpu-ids-new": record},
    )
    made["spec"] |= {"nodeName": "n1", "schedulerName": "volcano"}
    return made | {"status": {"phase": "Running"}}


def test_volcanos_pods_hold_on_their_node_until_they_finish():
    first, second = (volcano_pod("V0,NVIDIA,8000,0:", name) for name in ("first", "second"))
    cluster = cluster_of(VOLCANO_NODE, first, second)
    assert (used(cluster), codes(cluster)) == ({"V0": 16000, "V1": 0}, ["overcommitted"])
    cluster.apply(event("MODIFIED", second | {"status": {"phase": "Succeeded"}}), now=NOW)
    assert (used(cluster), codes(cluster)) == ({"V0": 8000, "V1": 0}, [])
    assert [grant["container"] for grant in ga.vendors.Vendor("Volcano").grants(first)] == [1]


def test_all_of_a_volcano_pods_grants_on_one_device_count():
    twice = volcano_pod("V0[group1-0],NVIDIA,100,5:;V0[group1-1],NVIDIA,20,5:")
    assert devices(cluster_of(VOLCANO_NODE, twice))["V0"]["used"] == {"slots": 2, "memory": 120, "cores": 10}


@pytest.mark.parametrize(
    "config",
    [
        {"volcano": {"gpuMemoryFactor": 10}},
        {"nvidia": {"resourceCountName": "volcano.sh/vgpu-number", "gpuMemoryFactor": 10, "deviceSplitCount": 10}},
    ],
)
def test_volcanos_memory_is_in_units_of_its_factor(config):
    listed = devices(cluster_of(VOLCANO_NODE, volcano_pod("V1,NVIDIA,3,0:"), config=config))["V1"]
    assert (listed["total"]["memory"], listed["used"]["memory"]) == (80, 30)


def test_a_request_of_volcano_is_read_but_neither_claimed_nor_placed():
    one = asking({"volcano.sh/vgpu-memory": 3000, "volcano.sh/vgpu-memory-percentage": 50})
    assert ga.vendors.Vendor("Volcano").ask(one) == {
        "word": "Volcano",
        "count": 1,
        "memory": 0,
        "percent": 50,
        "cores": 0,
    }
    cluster = cluster_of(VOLCANO_NODE)
    assert cluster.admit(one).patch == []
    with pytest.raises(ga.Refused):
        cluster.place(one)
