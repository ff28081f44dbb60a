"""Where the other vendors differ from HAMi on purpose, and the configuration."""

import json

import pytest
import yaml

import gpualloc as ga
from hami_objects import (
    admitted,
    card,
    chosen,
    cluster_of,
    container,
    gpu,
    gpu_node,
    judged,
    node,
    pod,
    quota,
    registered,
    running,
    stored,
    used,
)
from support import shared

MUTEX = {"hami.io/gpu-scheduler-policy": "mutex"}
NEURON_RECORD = "hami.io/aws-neuron-devices-allocated"


def asking(limits, **more):
    return pod(container(limits), **more)


def ascend_node(word, networks):
    cards = [
        card(f"a{at}", 65536, type=word, devcore=20, custominfo={"NetworkID": one}) for at, one in enumerate(networks)
    ]
    return registered(f"hami.io/node-register-{word}", cards)


def vastai_node(cards):
    dies = [
        card(f"v{at}", type="Vastai", custominfo={"DeviceStrategy": "die", "AIC": one}) for at, one in enumerate(cards)
    ]
    return registered("hami.io/node-va-register", dies)


def metax_node(zones, qos=""):
    listed = [
        {
            "uuid": f"m{at}",
            "totalDevCount": 16,
            "totalVRam": 65536,
            "totalCompute": 100,
            "healthy": True,
            "linkZone": zone,
            "qosPolicy": qos,
        }
        for at, zone in enumerate(zones)
    ]
    return node(annotations={"metax-tech.com/node-gpu-devices": json.dumps(listed)})


def neuron_node(devices, each, name="n1"):
    capacity = {"aws.amazon.com/neuron": str(devices), "aws.amazon.com/neuroncore": str(devices * each)}
    return node(name, capacity=capacity, labels={"node.kubernetes.io/instance-type": "inf2.24xlarge"})


def kunlun_busy(*indexes):
    record = "".join(f"n1-kunlun-{at},kunlun,98304,100:" for at in indexes)
    return running(record + ";", key="hami.io/kunlun-allocated")


def ascend_config(**changes):
    chips = [{"commonWord": word, "memoryAllocatable": 65536} | changes for word in ("Ascend910B2", "Ascend910B3")]
    return {"vnpus": {"configs": chips}}


def test_a_word_takes_no_devices_of_a_longer_one():
    cluster = cluster_of(ascend_node("Ascend910B4-1", [0]))
    assert judged(cluster, asking({"huawei.com/Ascend910B4": 1})).reasons == {"NodeInsufficientDevice": 1}


def test_amd_and_hygon_serve_any_model_and_keep_their_empty_entries():
    amd = registered(
        "hami.io/node-amd-register", [card("g0", 196608, type="MI300X", devcore=304)], capacity={"amd.com/gpu": "1"}
    )
    two = pod(container(), container({"amd.com/gpu": 1, "amd.com/gpumem": 16384, "amd.com/gpucores": 25}))
    assert judged(cluster_of(amd), two).annotations["hami.io/amd-devices-allocated"] == ";g0,MI300X,16384,76:;"
    hygon = node(annotations={"hami.io/node-dcu-register": "d0,4,65536,100,K100,0,true:"})
    two = pod(container(), container({"hygon.com/dcunum": 1, "hygon.com/dcumem": 2000}))
    assert judged(cluster_of(hygon), two).annotations["hami.io/dcu-devices-allocated"] == ";d0,DCU,2000,100:;"


def test_no_model_can_break_out_of_a_record():
    amd = registered("hami.io/node-amd-register", [card("g0", type="x,0,0:g1,y")], capacity={"amd.com/gpu": "1"})
    assert (
        judged(cluster_of(amd), asking({"amd.com/gpu": 1})).annotations["hami.io/amd-devices-allocated"]
        == "g0,x 0 0 g1 y,16000,100:;"
    )


@pytest.mark.parametrize("vendor", ga.vendors.config({"iluvatar": {}}).vendors, ids=lambda vendor: vendor.word)
def test_no_count_wraps_and_no_amount_is_negative(vendor):
    own = vendor.description
    cluster = cluster_of(config={"iluvatar": {}})
    cases = [(own["count_resource"], {own["count_resource"]: 2**32 + 1})]
    for resource in filter(None, (own["memory_resource"], own["cores_resource"])):
        # Their other resources are not read beside a count, and Mthreads replaces cores that come without memory.
        beside = {"AWSNeuron": {}, "Enflame": {}, "Mthreads": {own["count_resource"]: 1, own["memory_resource"]: 2}}
        cases.append((resource, beside.get(vendor.word, {own["count_resource"]: 1}) | {resource: -1}))
    for resource, limits in cases:
        admission = cluster.admit(asking(limits))
        assert not admission.allowed
        assert f'{resource}: "{limits[resource]}"' in admission.message


def test_only_a_vendor_with_grants_adds_its_score_term():
    both = gpu_node(
        capacity={"metax-tech.com/gpu": "2"}, annotations={"metax-tech.com/gpu.topology.losses": '{"2":120}'}
    )
    assert judged(cluster_of(both), pod(gpu())).score == 0
    assert judged(cluster_of(both), asking({"metax-tech.com/gpu": 2})).score == 1880


@pytest.mark.parametrize(
    ("listed", "count", "memory"),
    [
        (
            node(annotations={"hami.io/node-dcu-register": "d0,4,65536,100,K100,0,true:"}),
            "hygon.com/dcunum",
            "hygon.com/dcumem",
        ),
        (metax_node([0]), "metax-tech.com/sgpu", "metax-tech.com/vmemory"),
        (
            registered("hami.io/node-amd-register", [card("g0")], capacity={"amd.com/gpu": "1"}),
            "amd.com/gpu",
            "amd.com/gpumem",
        ),
    ],
)
def test_a_whole_device_does_not_escape_the_memory_quota(listed, count, memory):
    assert judged(cluster_of(listed, quota({memory: 8})), asking({count: 1})).reasons == {"ResourceQuotaNotFit": 1}


def test_kunlun_wings_go_by_index():
    cluster = cluster_of(node(capacity={"kunlunxin.com/xpu": "8"}), kunlun_busy(0, 1, 6, 7))
    assert judged(cluster, asking({"kunlunxin.com/xpu": 4})).message == "1/8 NumaNotFit"


def test_kunlun_indexes_above_7_are_in_no_shape():
    cluster = cluster_of(node(capacity={"kunlunxin.com/xpu": "12"}), kunlun_busy(*range(7)))
    assert chosen(cluster, asking({"kunlunxin.com/xpu": 1})) == ["n1-kunlun-7"]
    assert judged(cluster, asking({"kunlunxin.com/xpu": 4})).reasons == {"NumaNotFit": 1}


def test_xpu_memory_above_a_device_is_invalid():
    too_much = asking({"kunlunxin.com/vxpu": 1, "kunlunxin.com/vxpu-memory": 98305})
    assert '"98305" is not a whole number of MiB from 0 to 98304' in cluster_of().admit(too_much).message
    with pytest.raises(ga.Error, match="98305"):
        cluster_of().explain(too_much)


def test_neuron_runs_go_by_index_and_obey_selectors():
    cluster = cluster_of(neuron_node(4, 2), running("n1-AWSNeuron-0,AWSNeuron,0,3:;", key=NEURON_RECORD))
    assert (
        judged(cluster, asking({"aws.amazon.com/neuron": 2}, annotations=MUTEX)).annotations["AWS_NEURON_IDS"] == "1,2"
    )
    without_2 = {"aws.amazon.com/nouse-neuron-uuid": "n1-AWSNeuron-2"}
    assert judged(cluster, asking({"aws.amazon.com/neuron": 2}, annotations=without_2)).reasons == {"NumaNotFit": 1}


def test_each_neuron_node_has_its_own_number_of_cores():
    cluster = cluster_of(neuron_node(3, 2, "a"), neuron_node(2, 4))
    assert (
        judged(cluster, asking({"aws.amazon.com/neuron": 1})).annotations[NEURON_RECORD]
        == "n1-AWSNeuron-1,AWSNeuron,0,15:;"
    )
    assert judged(cluster, asking({"aws.amazon.com/neuroncore": 2})).annotations["AWS_NEURON_IDS"] == "4,5"
    assert len(chosen(cluster, asking({"aws.amazon.com/neuroncore": 8}))) == 2
    assert judged(cluster, asking({"aws.amazon.com/neuroncore": 6})).reasons == {"ModeNotFit": 1}
    assert len(chosen(cluster, asking({"aws.amazon.com/neuroncore": 6}), on="a")) == 3


def test_a_part_of_a_910c_is_denied_since_it_comes_in_pairs():
    part = asking({"huawei.com/Ascend910C": 1, "huawei.com/Ascend910C-memory": 16384})
    assert "each of 2 devices must be whole" in cluster_of().admit(part).message


def test_an_ascend_memory_factor_is_a_configuration_error():
    with pytest.raises(ga.Error, match=r"vnpus\.configs\[0\]\.memoryFactor: 1024"):
        cluster_of(config=ascend_config(memoryFactor=1024))


def test_ascend_hides_its_devices_once_and_only_without_a_request():
    two = pod(container(), container({"huawei.com/Ascend910B3": 1}))
    plain, claimed = admitted(cluster_of(config=ascend_config(overwriteEnv=True)), two)["spec"]["containers"]
    assert plain["env"] == [{"name": "ASCEND_VISIBLE_DEVICES"}]
    assert "env" not in claimed


def test_equal_groups_rank_by_their_best_device():
    assert chosen(cluster_of(ascend_node("Ascend910B3", [0, 1, 1, 0])), asking({"huawei.com/Ascend910B3": 2})) == [
        "a3",
        "a0",
    ]
    assert chosen(cluster_of(vastai_node("ABBA")), asking({"vastaitech.com/va": 2})) == ["v3", "v0"]
    assert chosen(cluster_of(metax_node([1, 2, 2, 1])), asking({"metax-tech.com/sgpu": 2})) == ["m3", "m0"]


def test_a_device_without_a_group_never_shortens_a_grant():
    assert chosen(cluster_of(ascend_node("Ascend910B3", [0, "x", "x", 0])), asking({"huawei.com/Ascend910B3": 3})) == [
        "a3",
        "a2",
        "a1",
    ]
    assert chosen(cluster_of(vastai_node(["A", None, None, "A"])), asking({"vastaitech.com/va": 3})) == [
        "v3",
        "v2",
        "v1",
    ]


def test_an_enflame_profile_needs_its_slices():
    listed = {"devices": [{"index": "0", "capacity": 3}], "profiles": {"3g.20gb": "1", "6g.40gb": "2"}}
    cluster = cluster_of(node(annotations={"enflame.com/gcu-drs-capacity": json.dumps(listed)}))
    assert judged(cluster, asking({"enflame.com/drs-gcu": 6})).reasons == {"CardTimeSlicingExhausted": 1}
    cluster.place(asking({"enflame.com/drs-gcu": 3}, name="first"))
    assert judged(cluster, asking({"enflame.com/drs-gcu": 3})).reasons == {"CardTimeSlicingExhausted": 1}


def test_mthreads_admission_sets_requests_too():
    both = container({"mthreads.com/vgpu": 2, "mthreads.com/sgpu-core": 1, "mthreads.com/sgpu-memory": 2})
    both["resources"]["requests"] = dict(both["resources"]["limits"])
    resources = admitted(cluster_of(), pod(both))["spec"]["containers"][0]["resources"]
    assert resources["requests"] == resources["limits"]
    assert resources["limits"]["mthreads.com/sgpu-memory"] == "192"


def test_a_metax_devices_qos_survives_a_restart():
    def share(qos, name):
        limits = {"metax-tech.com/sgpu": 1, "metax-tech.com/vmemory": 4, "metax-tech.com/vcore": 20}
        return asking(limits, name=name, annotations={"metax-tech.com/sgpu-qos-policy": qos})

    listed = metax_node([0], qos="best-effort")
    first = share("fixed-share", "first")
    restarted = cluster_of(listed, stored(first, cluster_of(listed).place(first)))
    assert judged(restarted, share("best-effort", "next")).reasons == {"CardQosPolicyMismatch": 1}
    assert judged(restarted, share("fixed-share", "next")).fits


@pytest.mark.parametrize(
    ("text", "mib"), [("4", 4096), ("4Gi", 4096), ("4096Mi", 4096), ("512Ki", None), ("1000", None), ("1k", None)]
)
def test_metax_memory_is_gib_or_bytes_and_never_reads_as_nothing(text, mib):
    cluster = cluster_of(metax_node([0]))
    admission = cluster.admit(asking({"metax-tech.com/sgpu": 1, "metax-tech.com/vmemory": text}))
    assert (cluster.place(admission.pod).grants[0]["memory"] if admission.allowed else None) == mib


def test_hamis_own_configuration_is_accepted_and_equals_the_defaults():
    chart = yaml.safe_load(shared("vectors/placement/device-config.yaml").read_text())
    described = [[vendor.description for vendor in ga.vendors.config(config).vendors] for config in (chart, None)]
    assert described[0] == described[1]
    for chip in chart["vnpus"]["configs"]:
        for memory in (
            1,
            chip["memoryCapacity"],
            *(one["memory"] + more for one in chip["templates"] for more in (0, 1)),
        ):
            sized = asking({chip["resourceName"]: 1, chip["resourceMemoryName"]: memory})
            listed = ascend_node(chip["commonWord"], [0, 0])
            answers = [
                (one.admit(sized).patch, one.explain(sized).nodes["n1"].annotations)
                for one in (cluster_of(listed, config=chart), cluster_of(listed))
            ]
            assert answers[0] == answers[1]


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"nvidia": {"defaultMemroy": 1}}, "nvidia.defaultMemroy: is not a known key"),
        ({"nvdia": {}}, "nvdia: is not a known key"),
        ({"iluvatars": [{"commonWord": "X", "chip": 1}]}, "iluvatars[0].chip: is not a known key"),
        (ascend_config(templates=[{"name": "a", "mem": 1}]), "vnpus.configs[0].templates[0].mem: is not a known key"),
        ({"nvidia": {"defaultCores": "many"}}, 'nvidia.defaultCores: "many" is not a whole number'),
        ({"nvidia": []}, "nvidia: a list is not a mapping"),
        ({"scheduler": {"nodePolicy": "pack"}}, 'scheduler.nodePolicy: "pack" is not binpack or spread'),
        ({"iluvatars": [{"commonWord": "NVIDIA"}]}, '"NVIDIA" names two vendors'),
        ("{", "not valid JSON"),
    ],
)
def test_a_bad_configuration_is_reported_with_its_path(config, words):
    with pytest.raises(ga.Error) as raised:
        cluster_of(config=config)
    assert words in str(raised.value)


def test_the_schedulers_own_settings_apply():
    settings = {"scheduler": {"name": "ours", "nodePolicy": "spread", "devicePolicy": "binpack"}, "hygon": False}
    cluster = cluster_of(
        gpu_node(card("G0"), card("G1")), gpu_node(name="n2"), running("G0,NVIDIA,1000,0:;"), config=settings
    )
    assert admitted(cluster, pod(gpu()))["spec"]["schedulerName"] == "ours"
    assert cluster.explain(pod(gpu(1000))).best == ["n2"]
    assert chosen(cluster, pod(gpu(1000))) == ["G0"]
    assert "`hygon`" in cluster.explain(asking({"hygon.com/dcunum": 1})).unread[0]["message"]


def test_a_vendor_described_as_data_can_take_its_devices_from_capacity():
    acme = {
        "word": "Acme",
        "resourceCountName": "acme.example/card",
        "resourceMemoryName": "acme.example/gib",
        "memoryUnit": 1024,
        "devices": {"slots": 4, "memory": 8192},
    }
    cluster = cluster_of(node(capacity={"acme.example/card": "2"}), config={"customVendors": [acme]})
    placement = cluster.place(admitted(cluster, asking({"acme.example/card": 1, "acme.example/gib": 2})))
    assert placement.annotations["hami.io/Acme-devices-allocated"] == "n1-Acme-1,Acme,2048,0:;"
    assert used(cluster) == {"n1-Acme-0": 0, "n1-Acme-1": 2048}


def test_a_configuration_is_read_once_and_given_to_a_cluster():
    config = ga.vendors.config({"scheduler": {"name": "gpus", "reservationSeconds": 7}})
    assert (config.scheduler_name, config.reservation, config.node_policy) == ("gpus", 7, "binpack")
    asking = {"spec": {"containers": [{"resources": {"limits": {"nvidia.com/gpu": 1}}}]}}
    assert ga.Cluster([], config).admit(asking).pod["spec"]["schedulerName"] == "gpus"
    chained = ga.vendors.Iluvatar().admit(ga.vendors.Vendor("NVIDIA").admit(asking))
    assert chained.merge_patch["spec"]["schedulerName"] == "hami-scheduler"
