"""Where the common pipeline, NVIDIA and Iluvatar differ from HAMi on purpose."""

import json

import pytest

import gpualloc as ga
from hami_objects import (
    LEGACY,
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
    iluvatar_node,
    judged,
    mr,
    node,
    pod,
    quota,
    running,
    stored,
    used,
)

SIDECAR = {"restartPolicy": "Always"}
MR_RECORD = "hami.io/MR-V100-devices-allocated"
FINISHED = {"phase": "Running", "initContainerStatuses": [{"name": "init", "state": {"terminated": {"exitCode": 0}}}]}


def mig_card(name="G0", **more):
    def profile(label, memory, cores, slices, size, starts):
        places = [{"start": start, "size": size} for start in starts]
        return {"name": label, "memoryMB": memory, "core": cores, "sliceCount": slices, "placements": places}

    profiles = [profile("2g.10gb", 9984, 29, 2, 2, [0, 2, 4]), profile("1g.5gb", 4864, 15, 1, 1, range(7))]
    return card(name, 40960, mode="mig", count=7, migProfiles=profiles) | more


def legacy_node():
    return node(capacity={"iluvatar.ai/vcuda-core": "200", "iluvatar.ai/vcuda-memory": "256"})


def test_a_record_has_one_entry_for_each_container():
    cluster = cluster_of(gpu_node())
    submitted = admitted(cluster, pod(gpu(1000, 10), container(name="log"), init=[container(name="init")]))
    placement = cluster.place(submitted)
    assert placement.annotations[NVIDIA_RECORD] == ";G0,NVIDIA,1000,10:;;"
    later = stored(submitted, placement) | {"status": FINISHED}
    assert ga.vendors.Vendor("NVIDIA").grants(later)[0]["container"] == 1
    assert used(cluster_of(gpu_node(), later)) == {"G0": 1000}


def test_a_record_with_too_few_entries_counts_as_app_grants():
    shifted = running("G0,NVIDIA,9000,10:;", init=[container(name="init")]) | {"status": FINISHED}
    assert used(cluster_of(gpu_node(), shifted)) == {"G0": 9000}


def test_a_node_with_two_vendors_gets_records_only_for_those_with_grants():
    both = gpu_node(annotations=iluvatar_node("A")["metadata"]["annotations"])
    cluster = cluster_of(both)
    assert set(judged(cluster, pod(mr(4))).annotations) == {MR_RECORD, "hami.io/MR-V100-devices-to-allocate"}

    two = admitted(cluster, pod(gpu(1000), mr(4, 10, name="second")))
    placement = cluster.place(two)
    assert placement.annotations[NVIDIA_RECORD] == "G0,NVIDIA,1000,0:;;"
    assert placement.annotations[MR_RECORD] == ";A,MR-V100,1024,10:;"
    assert used(cluster) == used(cluster_of(both, stored(two, placement))) == {"A": 1024, "G0": 1000}


def test_a_device_serves_the_policy_that_listed_it():
    cluster = cluster_of(gpu_node(card("G0", type="MR-V100")))
    assert judged(cluster, pod(mr(4))).reasons == {"NodeInsufficientDevice": 1}
    assert chosen(cluster, pod(gpu(1000))) == ["G0"]


def test_a_sidecar_and_an_app_container_add_up():
    cluster = cluster_of(gpu_node())
    assert judged(cluster, pod(gpu(9000), init=[gpu(9000, name="side", **SIDECAR)])).reasons == {
        "CardInsufficientMemory": 1
    }
    assert judged(cluster, pod(gpu(9000), init=[gpu(9000, name="init")])).fits


def test_usage_depends_only_on_the_objects():
    record = "G0,NVIDIA,8000,10:;G0,NVIDIA,3000,20:;G0,NVIDIA,3000,20:;"
    starting = running(record, containers=2, init=[container(name="init")], deletionTimestamp="2026-01-01T00:00:00Z")
    cluster = cluster_of(gpu_node(), starting)
    assert cluster.usage()[0]["devices"][0]["used"] == {"slots": 2, "memory": 8000, "cores": 40}
    cluster.apply(event("MODIFIED", starting | {"status": FINISHED}))
    assert used(cluster) == used(cluster_of(starting | {"status": FINISHED}, gpu_node())) == {"G0": 6000}


@pytest.mark.parametrize(
    "record", ["G0,NVIDIA,lots,10:;", "G0,NVIDIA,10:;", "G0,NVIDIA,-5,0:;", "G0,NVIDIA,1,2147483648:;"]
)
def test_an_invalid_record_is_reported_and_its_vendors_devices_are_not_used(record):
    cluster = cluster_of(gpu_node(card("G0"), card("G1")), running(record))
    [finding] = cluster.findings
    assert (finding["code"], finding["object"], finding["field"]) == ("unreadable", "pod ml/old", NVIDIA_RECORD)
    assert judged(cluster, pod(gpu(1000))).reasons == {"CardNotHealth": 2}
    cluster.apply(event("DELETED", running(record)))
    assert judged(cluster, pod(gpu(1000))).fits
    assert cluster.findings == []


@pytest.mark.parametrize(
    ("asking", "words"),
    [
        (gpu("16Gi"), 'nvidia.com/gpumem: "16Gi" is not a whole number of MiB'),
        (mr("16Gi"), 'vMem: "16Gi" is not a whole number of units of 256 MiB'),
        (gpu(1000, 4294967246), 'gpucores: "4294967246" is not a whole number of cores'),
        (gpu(1000, -50), '"-50" is not a whole number of cores'),
        (gpu(count=4294967297), '"4294967297" is not a whole number of devices'),
        (gpu(count="500m"), '"500m" is not a whole number of devices'),
        (gpu("4GB"), '"4GB" is not a whole number of MiB'),
    ],
)
def test_a_request_that_cannot_be_expressed_is_invalid(asking, words):
    cluster = cluster_of(gpu_node())
    admission = cluster.admit(pod(asking))
    assert not admission.allowed
    assert admission.message.startswith("pod ml/new: spec.containers[0].resources.limits.")
    assert words in admission.message
    for call in (cluster.explain, cluster.place):
        with pytest.raises(ga.Error, match="is not a whole number"):
            call(pod(asking))
    assert used(cluster) == {"G0": 0}


@pytest.mark.parametrize(
    ("register", "words"),
    [
        (json.dumps([card("G0"), card("G0")]), '"G0" is listed twice'),
        ("[null]", "null is not a device"),
        (json.dumps([card("G0", -1)]), "[0].devmem: -1 is not"),
        (json.dumps([card("G0;G1")]), "has one of , : ;"),
        (json.dumps([card(f"G{at}") for at in range(1025)]), "more than the limit of 1024"),
        ("[" * 1000, "nested more than 200"),
        ("G0,10,16000,100,T4,0,maybe:", '"maybe" is not true or false'),
        ("G0,10,16000,100,T4,0,true", "each ending in ':'"),
    ],
    ids=lambda value: value[:24],
)
def test_an_invalid_register_is_reported_and_the_rest_loads(register, words):
    cluster = cluster_of(node("bad", {"hami.io/node-nvidia-register": register}), gpu_node())
    [finding] = cluster.findings
    assert finding["message"].startswith("node bad: hami.io/node-nvidia-register")
    assert words in finding["message"]
    assert cluster.explain(pod(gpu(1000))).best == ["n1"]


def test_a_node_that_claims_two_billion_devices_is_refused_at_once():
    cluster = cluster_of(node(capacity={"enflame.com/gcu": "2000000000"}))
    assert "2000000000 devices are more than the limit" in cluster.findings[0]["message"]


def test_the_smallest_of_several_quotas_applies():
    for quotas in ([quota({"nvidia.com/gpumem": 2000}, "a"), quota({"nvidia.com/gpumem": "9k"}, "b")],) * 2:
        quotas.reverse()
        cluster = cluster_of(gpu_node(), *quotas)
        assert "3000 MiB wanted, 2000 free" in cluster.admit(pod(gpu(3000))).message
    cluster.apply(event("DELETED", quota({}, "a")))
    assert cluster.admit(pod(gpu(3000))).allowed


def test_iluvatar_is_held_to_its_quota():
    cluster = cluster_of(iluvatar_node("A", "B"), quota({"iluvatar.ai/MR-V100.vMem": 64}))
    assert judged(cluster, pod(mr())).reasons == {"ResourceQuotaNotFit": 2}
    with pytest.raises(ga.Refused, match="over the quota") as refused:
        cluster.place(pod(mr()))
    assert (refused.value.wanted, refused.value.free) == (32768, 16384)
    by_cores = cluster_of(iluvatar_node("A", "B"), quota({"iluvatar.ai/MR-V100.vCore": 200}))
    assert judged(by_cores, pod(mr(count=2))).fits


def test_quota_at_placement_knows_the_init_containers():
    cluster = cluster_of(gpu_node(), quota({"nvidia.com/gpumem": 10000}))
    part = container({"nvidia.com/gpu": 1, "nvidia.com/gpumem-percentage": 40})
    assert judged(cluster, pod(part, part, init=[gpu(100)])).reasons == {"ResourceQuotaNotFit": 1}
    assert judged(cluster, pod(part, init=[part])).fits


def test_quota_is_tested_with_the_mig_profile():
    cluster = cluster_of(gpu_node(mig_card()), quota({"nvidia.com/gpumem": 9000}))
    assert judged(cluster, pod(gpu(8000))).reasons == {"ResourceQuotaNotFit": 1}


def test_iluvatar_admission_raises_the_request_with_the_limit():
    asking = mr(cores=30, count=2)
    asking["resources"]["requests"] = dict(asking["resources"]["limits"])
    resources = admitted(cluster_of(), pod(asking))["spec"]["containers"][0]["resources"]
    assert resources["limits"] == resources["requests"]
    assert resources["limits"]["iluvatar.ai/MR-V100.vCore"] == "200"


def test_topology_with_numa_binding_takes_the_first_numa_node_that_is_large_enough():
    cards = [card("G0", numa=0), card("G1", numa=1), card("G2", numa=1), card("G3", numa=1)]
    links = json.dumps([{"uuid": "G3", "score": {"G1": 400, "G2": 10}}])
    cluster = cluster_of(gpu_node(*cards, annotations={"hami.io/node-nvidia-score": links}))
    wishes = {"hami.io/gpu-scheduler-policy": "topology-aware", "nvidia.com/numa-bind": "true"}
    assert chosen(cluster, pod(gpu(count=2), annotations=wishes)) == ["G3", "G1"]


@pytest.mark.parametrize(("size", "count"), [(16, 8), (128, 16)])
def test_a_linked_set_is_found_among_many_devices(size, count):
    island = {f"G{at}" for at in range(1, size, size // count)}
    ids = [f"G{at}" for at in range(size)]
    links = [{"uuid": a, "score": {b: 100 if {a, b} <= island else 10 for b in ids}} for a in ids]
    cluster = cluster_of(gpu_node(*map(card, ids), annotations={"hami.io/node-nvidia-score": json.dumps(links)}))
    assert (
        set(chosen(cluster, pod(gpu(count=count), annotations={"hami.io/gpu-scheduler-policy": "topology-aware"})))
        == island
    )


def test_mig_instances_are_cut_as_hami_cuts_them():
    cluster = cluster_of(gpu_node(mig_card()))
    first = admitted(cluster, pod(gpu(8000, count=2), gpu(4000, name="second")))
    placement = cluster.place(first)
    instances = json.loads(placement.annotations["hami.io/vgpu-mig-allocations"])
    assert [(one["profile"], one["placement"]["start"]) for one in instances] == [
        ("2g.10gb", 0),
        ("2g.10gb", 2),
        ("1g.5gb", 6),
    ]
    restarted = cluster_of(gpu_node(mig_card()), stored(first, placement))
    assert '"start":4' in judged(restarted, pod(gpu(8000), name="next")).annotations["hami.io/vgpu-mig-allocations"]


def test_one_request_takes_no_more_mig_instances_than_the_device_has_slots():
    verdict = judged(cluster_of(gpu_node(mig_card(count=2))), pod(gpu(1000, count=3)))
    assert verdict.reasons == {"AllocatedCardsInsufficientRequest": 2, "CardMigTopologyInfeasible": 1}


@pytest.mark.parametrize(("on", "distrusted"), [(None, {"G0"}), ("G2", {"G0", "G2"}), ("G9", {"G0", "G1"})])
def test_mig_annotations_that_disagree_make_devices_unhealthy(on, distrusted):
    instance = [{"gpuUUID": on, "profile": "1g.5gb", "placement": {"start": 0, "size": 1}}]
    holder = running("G0,NVIDIA,4864,15:;", annotations={"hami.io/vgpu-mig-allocations": json.dumps(instance)})
    cluster = cluster_of(gpu_node(mig_card("G0"), mig_card("G1"), card("G2")), holder)
    assert {one["id"] for one in cluster.usage()[0]["devices"] if one["status"] == "distrusted"} == distrusted
    assert "unreadable" in codes(cluster)


def test_ties_are_deterministic():
    cards = [card(f"G{at}") for at in range(20)]
    cluster = cluster_of(*(gpu_node(*cards, name=name) for name in ("n3", "n1", "n2")))
    assert chosen(cluster, pod(gpu(count=3))) == ["G19", "G18", "G17"]
    assert cluster.explain(pod(gpu())).best == ["n1", "n2", "n3"]
    assert cluster.place(pod(gpu())).node == "n1"


def test_legacy_iluvatar_numbers_from_0_and_charges_the_device_that_it_granted():
    whole = container({"iluvatar.ai/vgpu": 1})
    verdict = judged(cluster_of(legacy_node(), config=LEGACY), pod(whole, container(name="log"), whole))
    assert (
        verdict.annotations["hami.io/iluvatar-vgpu-devices-allocated"]
        == "n1-iluvatar-1,Iluvatar,32768,0:;;n1-iluvatar-0,Iluvatar,32768,0:;"
    )
    assert [verdict.annotations.get(f"iluvatar.ai/predicate-gpu-idx-{at}") for at in range(3)] == ["1", None, "0"]


def test_legacy_iluvatar_has_init_containers_quota_privilege_and_reasons():
    cluster = cluster_of(legacy_node(), quota({"iluvatar.ai/vcuda-memory": 64}), config=LEGACY)
    whole = container({"iluvatar.ai/vgpu": 1})
    assert judged(cluster, pod(container(), init=[whole])).message == "2/2 ResourceQuotaNotFit"
    assert "privileged" in cluster.admit(pod(whole | {"securityContext": {"privileged": True}})).message


def test_iluvatar_works_alone_with_an_equivalent_of_each_hami_method():
    legacy = ga.vendors.Iluvatar("Iluvatar", {"iluvatar": {"resourceCountName": "example.com/card"}})
    asking = pod(container({"example.com/card": 2}), annotations={"iluvatar.ai/nouse-gpuuuid": "x"})
    assert (legacy.word, legacy.resources[0]) == ("Iluvatar", "example.com/card")
    assert legacy.description["allocated_key"] == "hami.io/iluvatar-vgpu-devices-allocated"
    assert [(one["id"], one["memory"]) for one in legacy.inventory(legacy_node())] == [
        ("n1-iluvatar-0", 32768),
        ("n1-iluvatar-1", 32768),
    ]
    changed = legacy.admit(asking).pod
    assert legacy.ask(changed) == {"word": "Iluvatar", "count": 2, "memory": 0, "percent": 100, "cores": 200}
    assert legacy.ask(pod(gpu())) is None
    assert [legacy.admits_id(asking, one) for one in ("x", "y")] == [False, True]
    assert legacy.fit(changed, legacy_node()).fits
    assert legacy.annotate(changed, legacy_node(), now=NOW)["iluvatar.ai/predicate-time"] == f"{NOW}000000000"
    assert legacy.handshake(legacy_node()) == {"request_due": False, "withdrawn_from": None}
    assert (
        legacy.lock(legacy_node(), asking)
        is legacy.unlock(legacy_node(), asking)
        is legacy.clean_up(legacy_node())
        is None
    )

    today = ga.vendors.Iluvatar()
    busy = running("B,MR-V100,8192,30:;", key=MR_RECORD)
    verdict = today.fit(pod(container(), mr(16, 20)), iluvatar_node("A", "B"), [busy])
    assert (verdict.score, verdict.annotations[MR_RECORD]) == (3.25, ";A,MR-V100,4096,20:;")
    asked = iluvatar_node("A", annotations={"hami.io/node-handshake-MR-V100": "Reported"})
    assert today.clean_up(asked)["body"]["metadata"]["annotations"] == {"hami.io/node-handshake-MR-V100": None}


@pytest.mark.parametrize(
    ("resource", "setting"), [("iluvatar.ai/vgpu", "`iluvatar`"), ("gpu.intel.com/i915", "`customVendors`")]
)
def test_an_accelerator_that_no_vendor_reads_fits_nowhere(resource, setting):
    cluster = cluster_of(gpu_node())
    report = cluster.explain(pod(container({resource: 1})))
    assert (report.best, report.reasons) == ([], {"RequestNotRead": 1})
    assert setting in report.unread[0]["message"]
    with pytest.raises(ga.Refused, match="no enabled vendor"):
        cluster.place(pod(container({resource: 1})))
    assert cluster.explain(pod(container({"nvidia.com/mlnxnics": 1, "cpu": 1}))).best == ["n1"]
