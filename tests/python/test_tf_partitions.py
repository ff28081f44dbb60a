"""Partitioned isolation, the dynamic policy, and the annotations that a placement gives."""

import json
import random

import pytest

import gpualloc as ga
from gpualloc import reports
from gpualloc import tensor_fusion as tf
from planning import NOW, MemoryStore, merged
from tf_objects import KEYS, MIG, amounts, gpu, partition, pool, pool_spec, provider, worker
from tf_pods import codes, reason_of

WHOLE = "312/80Gi"


def asking(name="new", request="0/0", template=None, **notes):
    return worker(name, request, phase="Pending", **({"isolation": "partitioned", "partition_id": template} | notes))


class Host:
    """An allocator whose writes are stored, and come back as events."""

    def __init__(self, *objects):
        self.store = MemoryStore([pool(), *objects])
        self.restart()

    def restart(self):
        self.gpus = tf.GpuAllocator()
        self._write(self.gpus.sync(self.store.objects(), now=NOW))

    def _write(self, writes):
        for write in writes:
            self.store.carry_out(write)
            assert self.gpus.apply({"object": self.store.get("GPU", write["name"])}, now=NOW) == []

    def place(self, pod):
        placed = self.gpus.place(pod, now=NOW)
        stored = self.store.create(merged(pod, {"metadata": {"annotations": placed.annotations}}))
        self._write(self.gpus.apply({"object": stored}, now=NOW))
        return placed

    def end(self, name):
        self.store.edit("Pod", name, {"status": {"phase": "Succeeded"}})
        self._write(self.gpus.apply({"object": self.store.get("Pod", name)}, now=NOW))

    def status(self, name="g"):
        return self.store.get("GPU", name)["status"]

    def entries(self, *fields, name="g"):
        found = self.status(name).get("allocatedPartitions", {}).values()
        return {one["podName"]: tuple(one.get(field) for field in fields) for one in found}

    def slots(self):
        return self.entries("allocatedSlotStart", "allocatedSlotEnd")


def test_a_worker_gets_the_closest_template_and_is_charged_for_it():
    host = Host(provider(), gpu("g", size=WHOLE))
    assert host.place(asking("a", "50/8Gi")).annotations == {KEYS.gpu_ids: "g", KEYS.partition_id: "2g.20gb"}
    assert host.status()["available"] == amounts("222860m/60Gi")
    assert host.status()["allocatedPartitions"]["uid-a"] == {
        "templateId": "2g.20gb",
        "podUid": "uid-a",
        "podName": "a",
        "namespace": "ml",
        "allocatedAt": "2026-01-01T00:00:00Z",
        "allocatedSlotStart": 0,
        "allocatedSlotEnd": 2,
    }
    host.place(asking("b", template="3g.40gb"))
    assert host.slots() == {"a": (0, 2), "b": (4, 8)}
    assert reason_of(host.place, asking(template="3g.40gb")) == "no-fit"
    host.end("a")
    assert (host.slots(), host.status()["available"]) == ({"b": (4, 8)}, amounts("178290m/40Gi"))


def test_seven_sevenths_fit_and_no_eighth():
    host = Host(provider(), gpu("g", size="989/80Gi"))
    for number in range(7):
        host.place(asking(f"w{number}", "1/1Gi"))
    assert (len(host.slots()), reason_of(host.place, asking())) == (7, "no-fit")


@pytest.mark.parametrize("text", ["1g.10gb", "MIG 1G_10gb", "mig-1g--10GB-"])
def test_a_template_is_named_whatever_its_case_and_punctuation(text):
    placed = Host(provider(), gpu("g", size=WHOLE)).place(asking(template=text))
    assert placed.annotations[KEYS.partition_id] == "1g.10gb"


@pytest.mark.parametrize(
    ("objects", "pod"),
    [
        ([gpu("g", size=WHOLE)], asking(request="10/10Gi")),
        ([provider(), gpu("g", size=WHOLE, gpuModel="T4")], asking()),
        ([provider(), gpu("g", size=WHOLE, vendor="AMD")], asking()),
        ([provider(), gpu("g", size=WHOLE)], asking(template="9g")),
        ([provider(), gpu("g", size=WHOLE)], asking(request="1/11Gi", template="1g.10gb")),
        ([provider(), gpu("g", size=WHOLE)], asking(request="1/41Gi")),
        ([provider(model={"partitionTemplateRefs": ["1g.10gb"]}), gpu("g", size=WHOLE)], asking(template="2g.20gb")),
    ],
)
def test_without_a_template_it_is_refused_and_never_given_the_whole_card(objects, pod):
    with pytest.raises(ga.Refused, match="no partition template"):
        Host(*objects).place(pod)


def test_the_second_best_template_serves_where_the_best_has_no_room():
    host = Host(provider(templates=[MIG[0] | {"maxInstances": 1}, *MIG[1:]], model={"maxPartitions": 2}))
    host.gpus.apply({"object": host.store.create(gpu("g", size=WHOLE))})
    assert [host.place(asking(name)).annotations[KEYS.partition_id] for name in "ab"] == ["1g.10gb", "2g.20gb"]
    assert reason_of(host.place, asking()) == "no-fit"


def test_a_pods_gpus_share_one_template():
    host = Host(provider(templates=[MIG[0] | {"maxInstances": 1}, MIG[1]]), *(gpu(one, size=WHOLE) for one in "gh"))
    host.place(asking("a"))
    assert host.place(asking("b", gpu_count=2)).annotations[KEYS.partition_id] == "2g.20gb"


def test_reservations_hold_their_slots_and_repeat_their_annotations():
    gpus = Host(provider(), gpu("g", size=WHOLE)).gpus
    first = gpus.place(asking("a", "1/30Gi")).annotations
    gpus.place(asking("b", "1/30Gi"))
    assert (gpus.place(asking("a", "1/30Gi")).annotations, reason_of(gpus.place, asking())) == (first, "no-fit")
    assert (gpus.cancel(asking("b")), reason_of(gpus.place, asking())) == (True, None)


def test_ascend_shares_groups_and_counts_extended_resources():
    templates = [
        partition("vir01", "5", 1, isolationGroupSharing="shared", extendedResources={"AICPU": 1, "OTHER": 99}),
        partition("vir02", "10", 2),
    ]
    model = {"maxIsolationGroups": 3, "totalExtendedResources": {"AICPU": 3}}
    host = Host(provider("Ascend", templates, model), gpu("g", vendor="Ascend"))
    for name, template in zip("abcd", ("vir01", "vir02", "vir01", "vir01"), strict=True):
        host.place(asking(name, template=template))
    assert host.entries("isolationGroupId") == {"a": (0,), "b": (1,), "c": (0,), "d": (2,)}
    assert [reason_of(host.place, asking(template=one)) for one in ("vir01", "vir02")] == ["no-fit"] * 2


def test_a_rebuild_keeps_stored_entries_adds_missing_ones_and_drops_the_rest():
    def entry(name, **more):
        return {f"uid-{name}": {"templateId": "1g.10gb", "podName": name, "allocatedAt": "2025-01-01T00:00:00Z"} | more}

    stored = entry("kept", allocatedSlotStart=0, allocatedSlotEnd=1) | entry("bare") | entry("gone")
    holders = [asking(name, template="1g.10gb", gpu_ids="g") for name in ("kept", "bare", "lost")]
    host = Host(provider(), gpu("g", size=WHOLE, allocatedPartitions=stored), *holders)
    assert host.slots() == {"kept": (0, 1), "bare": (None, None), "lost": (2, 3)}
    assert host.entries("allocatedAt")["kept"] == ("2025-01-01T00:00:00Z",)
    host.place(asking(template="1g.10gb"))
    assert host.slots()["new"] == (3, 4)


@pytest.mark.parametrize("template", ["7g.80gb", None])
def test_a_holder_of_an_unknown_template_has_the_whole_gpu(template):
    host = Host(provider(), gpu("g", size=WHOLE), asking("big", template=template, gpu_ids="g"))
    assert (host.status()["available"], codes(host.gpus)) == (amounts("0/0"), ["unknown-template"])
    assert {reason_of(host.place, asking(isolation=mode)) for mode in ("partitioned", "soft")} == {"no-fit"}


def test_holders_are_charged_again_when_their_provider_comes_or_goes():
    gpus = Host(gpu("g", size=WHOLE), asking("a", template="3g.40gb", gpu_ids="g")).gpus
    (write,) = gpus.apply({"type": "ADDED", "object": provider()})
    assert (write["body"]["status"]["available"]["vram"], codes(gpus)) == ("40Gi", [])
    gpus.apply({"type": "DELETED", "object": provider()})
    assert (reason_of(gpus.place, asking(isolation="soft")), codes(gpus)) == ("no-fit", ["unknown-template"])


def test_an_audit_does_not_guess_that_partitions_overcommit():
    objects = [
        gpu("g", size=WHOLE),
        *(asking(name, template="3g.40gb", gpu_ids="g", status={"podIP": None}) for name in "abc"),
    ]

    def found(*objects):
        return {one["code"] for one in reports.audit(objects)["problems"]}

    assert (found(*objects), found(provider(), *objects[:3])) == ({"unknown-template"}, set())
    assert found(provider(), *objects) == {"overcommitted"}


def test_slots_never_overlap_across_restarts():
    dice, live, placed = random.Random(2), [], 0
    host = Host(provider(), gpu("g", size=WHOLE))
    for step in range(150):
        before = host.slots()
        if dice.random() < 0.2:
            host.restart()
            assert host.slots() == before
        elif live and dice.random() < 0.4:
            host.end(live.pop(dice.randrange(len(live))))
        elif reason_of(host.place, asking(f"w{step}", template=dice.choice(MIG)["id"])) is None:
            live.append(f"w{step}")
            placed += 1
        taken = [slot for start, end in host.slots().values() for slot in range(start, end)]
        assert (len(taken), sorted(host.slots())) == (len(set(taken)), sorted(live))
    assert placed > 20


@pytest.mark.parametrize(
    ("status", "isolation"),
    [
        ({"isolationPolicy": "Dynamic", "dynamicIsolationConflict": True}, "soft"),
        ({"isolationPolicy": "Dynamic", "activeIsolationMode": "hard"}, "soft"),
        ({"allocatedPartitions": {"gone": {"templateId": "1g.10gb"}}}, "shared"),
    ],
)
def test_an_idle_gpu_is_usable_again(status, isolation):
    assert Host(gpu("g", **status)).place(asking(isolation=isolation)).gpus == ["g"]


def test_the_dynamic_mode_and_its_conflict_follow_the_holders():
    host = Host(
        gpu("g", isolationPolicy="Dynamic"), *(worker(one, gpu_ids="g", isolation=one) for one in ("soft", "hard"))
    )

    def state():
        return host.status().get("activeIsolationMode"), host.status().get("dynamicIsolationConflict")

    assert state() == (None, True)
    host.end("soft")
    assert state() == ("hard", None)
    host.end("hard")
    assert state() == (None, None)


def test_containers_get_their_own_gpus():
    gpus = Host(*map(gpu, "wxyz")).gpus
    pod = asking(isolation="soft", gpu_count=4, container_gpu_count='{"b": 2, "a": 1, "c": 0}')
    first = gpus.place(pod).annotations
    assert json.loads(first[KEYS.container_gpus]) == {"a": ["w"], "b": ["x", "y"], "c": []}
    assert gpus.place(pod).annotations == first


@pytest.mark.parametrize("counts", ["{", '{"a": -1}', '{"a": 1, "b": 1}', "[1]"])
def test_bad_container_counts_are_an_error_and_reserve_nothing(counts):
    gpus = Host(gpu("g")).gpus
    with pytest.raises(ga.Error, match=f"pod ml/new: {KEYS.container_gpu_count}"):
        gpus.place(asking(isolation="soft", container_gpu_count=counts))
    assert not gpus.cancel(asking())


@pytest.mark.parametrize(("limit", "percent"), [(50, "17"), ("1m", "1"), (999, "100"), (None, None)])
def test_a_hard_limit_becomes_a_percentage(limit, percent):
    placed = Host(gpu("g", size=WHOLE)).place(asking(isolation="hard", tflops_limit=limit))
    assert placed.annotations.get(KEYS.effective_hard_sm_percent) == percent


def test_a_missing_scheduling_template_is_the_default_mode_and_a_finding():
    gpus = tf.GpuAllocator()
    gpus.sync([pool(spec=pool_spec(template="t")), gpu("a"), gpu("b"), worker("w", gpu_ids="a")])
    assert (gpus.place(asking(isolation="soft")).gpus, codes(gpus)) == (["b"], ["missing"])
