"""The life of a placement, and the faults that users of other schedulers have met."""

import io
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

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
from support import DATA, data


def shortfall(verdict):
    [ruling] = verdict.devices
    return ruling["reason"], ruling["wanted"], ruling["free"]


def test_a_terminating_pod_still_holds_its_share_after_a_restart():
    leaving = running("G0,NVIDIA,12000,0:;", deletionTimestamp="2026-01-01T00:00:00Z")
    assert shortfall(judged(cluster_of(gpu_node(), leaving), pod(gpu(8000)))) == ("CardInsufficientMemory", 8000, 4000)


def test_cancelling_gives_back_the_device_and_the_quota():
    cluster = cluster_of(gpu_node(), quota({"nvidia.com/gpumem": 16000}))
    cluster.place(pod(gpu(16000), name="p"))
    assert not cluster.admit(pod(gpu(16000), name="q")).allowed
    assert [cluster.cancel(pod(name="p")) for _ in range(2)] == [True, False]
    assert cluster.place(admitted(cluster, pod(gpu(16000), name="q"))).node == "n1"


def test_a_listing_frees_and_reports_what_a_missed_delete_leaked():
    eight = gpu_node(*(card(f"G{at}") for at in range(8)))
    cluster = cluster_of(eight, running("".join(f"G{at},NVIDIA,16000,100:" for at in range(8)) + ";"))
    assert not judged(cluster, pod(gpu(count=8))).fits
    cluster.sync([eight], listed_at=NOW + 1, now=NOW + 2)
    assert [(one["code"], one["object"]) for one in cluster.findings] == [("leaked", "pod ml/old")]
    assert judged(cluster, pod(gpu(count=8))).fits


def test_a_listing_keeps_reservations_what_is_newer_and_the_kinds_that_it_does_not_cover():
    cluster = cluster_of(gpu_node())
    cluster.place(pod(gpu(1000)), now=NOW + 10)
    cluster.apply(event("ADDED", running("G0,NVIDIA,2000,0:;")), now=NOW + 10)
    cluster.sync([], ["Pod"], NOW + 9, now=NOW + 11)
    assert (used(cluster), cluster.findings) == ({"G0": 3000}, [])


def test_a_group_is_placed_whole_or_not_at_all():
    cluster = cluster_of(gpu_node())
    cluster.place(pod(gpu(1000), name="a"))
    with pytest.raises(ga.Refused, match="no node can give it") as refused:
        cluster.place_group([pod(gpu(9000), name="a"), pod(gpu(9000), name="b")])
    assert (refused.value.reason, used(cluster)) == ("no-fit", {"G0": 1000})
    placements = cluster.place_group([pod(gpu(6000), name="a"), pod(gpu(9000), name="b")])
    assert ([one.grants[0]["memory"] for one in placements], used(cluster)) == ([6000, 9000], {"G0": 15000})
    with pytest.raises(ga.Error, match="in the group twice"):
        cluster.place_group([pod(gpu(1)), pod(gpu(1))])


@pytest.mark.parametrize("threads", [1, 3])
def test_reservations_count_before_any_pod_is_bound(threads):
    cluster = cluster_of(gpu_node(card("G0", 24576)))

    def place(name):
        try:
            return cluster.place(pod(gpu(12288), name=name)).node
        except ga.Refused as refused:
            return refused.reason

    with ThreadPoolExecutor(threads) as pool:
        assert sorted(pool.map(place, "abc")) == ["n1", "n1", "no-fit"]


def test_each_container_takes_a_slot():
    cluster = cluster_of(gpu_node(card("G0", count=2)), running("G0,NVIDIA,1000,0:;" * 2, containers=2))
    assert judged(cluster, pod(gpu(1000))).reasons == {"CardTimeSlicingExhausted": 1}


def test_a_running_sidecar_adds_to_its_app_container():
    holder = running("G0,NVIDIA,4000,0:;" * 2, init=[container(name="side", restartPolicy="Always")])
    assert shortfall(judged(cluster_of(gpu_node(card("G0", 10000)), holder), pod(gpu(3000)))) == (
        "CardInsufficientMemory",
        3000,
        2000,
    )


def test_every_spelling_of_a_number_means_the_same():
    cluster = cluster_of(gpu_node(annotations=iluvatar_node("A")["metadata"]["annotations"]))
    assert [judged(cluster, pod(one)).grants[0]["memory"] for one in (gpu("5k"), gpu(5000), mr(64))] == [
        5000,
        5000,
        16384,
    ]


@pytest.mark.parametrize("percent", [101, 150])
def test_a_percentage_above_100_is_denied_as_out_of_range(percent):
    admission = cluster_of(gpu_node()).admit(
        pod(container({"nvidia.com/gpu": 1, "nvidia.com/gpumem-percentage": percent}))
    )
    assert f'"{percent}" is not a whole number of percent from 0 to 100' in admission.message


def test_both_forms_of_the_nvidia_register_load():
    key = "hami.io/node-nvidia-register"
    terse = '[{"id":"G1","count":10,"devmem":16000,"devcore":100,"type":"NVIDIA-T4"}]'
    cluster = cluster_of(node("n1", {key: "G0,10,16000,100,NVIDIA-T4,0,true:"}), node("n2", {key: terse}))
    assert [one["devices"][0]["status"] for one in cluster.usage()] == ["ready", "unhealthy"]


@pytest.mark.parametrize("key", ["nvidia.com/use-gpuuuid", "nvidia.com/nouse-gputype"])
def test_a_blank_selector_is_no_constraint(key):
    assert chosen(cluster_of(gpu_node()), pod(gpu(), annotations={key: ""})) == ["G0"]


def test_a_grant_on_a_device_that_is_gone_is_reported_and_charges_only_the_quota():
    cluster = cluster_of(gpu_node(), running("G9,NVIDIA,9000,0:;"), quota({"nvidia.com/gpumem": 10000}))
    assert (codes(cluster), used(cluster)) == (["stale"], {"G0": 0})
    assert "1000 free" in cluster.admit(pod(gpu(2000))).message
    cluster.apply(event("MODIFIED", gpu_node(card("G0"), card("G9"))))
    assert (codes(cluster), used(cluster)) == ([], {"G0": 0, "G9": 9000})


def test_an_overcommitted_device_is_reported_with_its_holders():
    [finding] = cluster_of(gpu_node(), running("G0,NVIDIA,9000,0:;", "a"), running("G0,NVIDIA,9000,0:;", "b")).findings
    assert (finding["code"], finding["others"]) == ("overcommitted", ["pod ml/a", "pod ml/b"])
    assert "18000 of 16000 MiB" in finding["message"]


def test_every_rejected_node_has_its_reason_even_when_another_fits():
    a100 = card("G0", 40960, type="NVIDIA-A100")
    cluster = cluster_of(
        gpu_node(), gpu_node(a100, name="n2"), gpu_node(a100, name="n3"), running("G0,NVIDIA,32960,0:;", on="n2")
    )
    before = cluster.usage()
    report = cluster.explain(pod(gpu(20000), annotations={"nvidia.com/use-gputype": "A100"}))
    assert report.best == ["n3"]
    assert shortfall(report.nodes["n1"])[0] == "CardTypeMismatch"
    assert shortfall(report.nodes["n2"]) == ("CardInsufficientMemory", 20000, 8000)
    assert cluster.usage() == before


def test_a_request_beyond_the_hardware_says_so():
    cluster = cluster_of(gpu_node(card("G0", 10240), card("G1", 10240)))
    assert judged(cluster, pod(gpu(count=4))).objections[0]["message"] == "4 distinct devices wanted, 2 present"
    assert "it has only 10240" in judged(cluster, pod(gpu(12288))).devices[0]["message"]


@pytest.mark.parametrize("ids", ["AB", "BA"])
@pytest.mark.parametrize(("policy", "expected"), [("binpack", "B"), ("spread", "A")])
def test_binpack_takes_the_fuller_card_and_spread_the_emptier(ids, policy, expected):
    wishes = {"hami.io/gpu-scheduler-policy": policy}
    nvidia = cluster_of(gpu_node(*map(card, ids)), running("A,NVIDIA,4000,25:B,NVIDIA,8000,50:;"))
    assert chosen(nvidia, pod(gpu(1600, 10), annotations=wishes)) == [expected]
    holder = running("A,MR-V100,8192,25:B,MR-V100,16384,50:;", key="hami.io/MR-V100-devices-allocated")
    assert chosen(cluster_of(iluvatar_node(*ids), holder), pod(mr(12, 10), annotations=wishes)) == [expected]


@pytest.mark.parametrize("numas", [(0, 0, 1, 1), (1, 1, 0, 0)])
def test_numa_only_breaks_ties(numas):
    cards = [card(f"G{full}", numa=numa) for full, numa in zip((90, 70, 30, 10), numas, strict=True)]
    holder = running("".join(f"G{full},NVIDIA,{160 * full},{full}:" for full in (90, 70, 30, 10)) + ";")
    assert chosen(cluster_of(gpu_node(*cards), holder), pod(gpu(800, 5))) == ["G10"]


def test_an_allow_list_and_a_deny_list_both_apply():
    cluster = cluster_of(gpu_node(card("small", type="NVIDIA-A10"), card("large", type="NVIDIA-A100")))
    wishes = {"nvidia.com/use-gputype": "A10"}
    assert sorted(chosen(cluster, pod(gpu(count=2), annotations=wishes))) == ["large", "small"]
    assert chosen(cluster, pod(gpu(), annotations=wishes | {"nvidia.com/nouse-gputype": "A100"})) == ["small"]


def test_a_reservation_expires_unless_a_stored_pod_shows_it():
    cluster = cluster_of(gpu_node())
    kept, lost = pod(gpu(1000), name="kept"), pod(gpu(2000), name="lost")
    placement = cluster.place(kept, now=NOW)
    cluster.place(lost, now=NOW)
    cluster.apply(event("ADDED", kept), now=NOW)
    cluster.expire(NOW + 119)
    assert used(cluster) == {"G0": 3000}
    cluster.apply(event("MODIFIED", stored(kept, placement)), now=NOW)
    cluster.apply(event("MODIFIED", kept), now=NOW)  # From before the bind.
    cluster.expire(NOW + 120)
    assert used(cluster) == {"G0": 1000}
    with pytest.raises(ga.Refused) as refused:
        cluster.place(kept)
    assert refused.value.reason == "already-bound"


def test_a_pod_that_is_placed_again_gives_up_what_it_held_until_that_is_cancelled():
    cluster = cluster_of(gpu_node(), gpu_node(card("H0"), name="n2"))
    asking = pod(gpu(9000))
    written = stored(asking, cluster.place(asking), bound=False)
    cluster.apply(event("MODIFIED", written))
    assert cluster.place(written, ["n2", "unknown"]).node == "n2"
    cluster.apply(event("MODIFIED", written))
    assert used(cluster) == {"G0": 0, "H0": 9000}
    with pytest.raises(ga.Refused):
        cluster.place(written, [])
    assert used(cluster) == {"G0": 0, "H0": 9000}
    cluster.cancel(written)
    assert used(cluster) == {"G0": 9000, "H0": 0}


def test_placing_again_removes_the_mig_instances_of_the_earlier_placement():
    earlier = pod(gpu(1000), annotations={"hami.io/vgpu-mig-allocations": "[]", NVIDIA_RECORD: "X,NVIDIA,1,1:;"})
    patch = cluster_of(gpu_node()).place(earlier, now=NOW).merge_patch["metadata"]
    assert patch["labels"] == {"hami.io/vgpu-node": "n1"}
    assert patch["annotations"]["hami.io/vgpu-mig-allocations"] is None
    assert (patch["annotations"][NVIDIA_RECORD], patch["annotations"]["hami.io/vgpu-time"]) == (
        "G0,NVIDIA,1000,0:;",
        str(NOW),
    )


def test_nothing_is_placed_before_a_listing_or_by_a_follower():
    cluster = ga.Cluster()
    for reason in ("not-ready", "not-leader"):
        with pytest.raises(ga.Refused) as refused:
            cluster.place(pod(gpu()))
        assert refused.value.reason == reason
        cluster.sync([gpu_node()])
        cluster.set_leader(False)


def test_the_captured_watch_runs_through():
    cluster = ga.Cluster(item for item in data("cluster.json")["items"] if item["kind"] == "Node")
    held = []
    for one in data("watch-pods.jsonl"):
        cluster.apply(one)
        held.append(sum(used(cluster).values()))
    assert held == [0, *[4096] * 5, *[0] * 6]


def test_a_streamed_file_loads_as_the_same_objects_do():
    whole = ga.Cluster(data("cluster.json"))
    assert whole.findings == []
    items = data("cluster.json")["items"]
    bare = [{key: value for key, value in item.items() if key != "kind"} for item in items]
    lists = [
        {"kind": f"{kind}List", "items": [one for one, item in zip(bare, items, strict=True) if item["kind"] == kind]}
        for kind in ("Pod", "Node")
    ]
    texts = [
        json.dumps(bare),
        "\n".join(map(json.dumps, lists)),
        "\ufeff" + json.dumps({"items": lists}),
        "".join(map(json.dumps, items)),
    ]
    for source in (DATA / "cluster.json", *(io.BytesIO(text.encode()) for text in texts)):
        streamed = ga.Cluster.load(source)
        assert (streamed.usage(), streamed.findings) == (whole.usage(), [])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"items":[{"kind":"Pod"', "not valid JSON"),
        ("[" * 1_000_000, "nested more than 200"),
        ('{"items":[],"metadata":{"continue":"x"}}', "one page of a listing"),
        ('{"kind":"Status","message":"Forbidden"}', "Forbidden"),
        (" ", "is empty"),
    ],
    ids=lambda value: value[:16],
)
def test_a_stream_that_is_no_complete_listing_is_an_error(text, words):
    with pytest.raises(ga.Error, match=words):
        ga.Cluster.load(io.BytesIO(text.encode()))


def test_only_the_watch_of_pods_can_say_that_it_is_back():
    cluster = cluster_of(gpu_node())
    cluster.place(pod(gpu(1000)), now=NOW)
    cluster.apply(event("ERROR", {"kind": "Status", "code": 500}))
    for kind, held in (("Node", 1000), ("Pod", 0)):
        cluster.apply(event("MODIFIED", gpu_node()), now=NOW)
        cluster.apply(event("BOOKMARK", {"kind": kind}))
        cluster.expire(NOW + 999)
        assert used(cluster) == {"G0": held}


@pytest.mark.parametrize("code", [410, 500])
def test_a_listing_of_another_kind_does_not_say_that_the_watch_of_pods_is_back(code):
    cluster = cluster_of(gpu_node())
    cluster.place(pod(gpu(1000)), now=NOW)
    cluster.apply(event("ERROR", {"kind": "Status", "code": code}))
    cluster.sync([gpu_node()], ["Node"], now=NOW)
    cluster.expire(NOW + 999)
    assert used(cluster) == {"G0": 1000}
    cluster.apply(event("BOOKMARK", {"kind": "Pod"}))
    cluster.expire(NOW + 999)
    assert used(cluster) == {"G0": 0}
