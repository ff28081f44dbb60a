"""What `Extender` answers kube-scheduler, as data and as text."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpualloc as ga
from hami_objects import (
    LEGACY,
    NOW,
    admitted,
    card,
    cluster_of,
    container,
    event,
    gpu,
    gpu_node,
    node,
    pod,
    quota,
    running,
    stored,
    used,
)
from support import data

FENCE = "gpualloc.io/last-bind"


def bind(extender, on="n1", name="new", now=NOW):
    call = {"PodName": name, "PodNamespace": "ml", "PodUID": f"uid-{name}", "Node": on}
    return extender.bind(json.dumps(call).encode(), now=now)


def whole(asking, *nodes):
    return {"Pod": asking, "Nodes": {"items": list(nodes)}, "NodeNames": None}


def scores(extender, call):
    return {one["Host"]: one["Score"] for one in extender.prioritize(call)}


def kept(extender, asking, **victims):
    lists = {
        on: {"Pods": [{"UID": f"uid-{one}"} for one in those], "NumPDBViolations": 0} for on, those in victims.items()
    }
    answer = extender.preempt({"Pod": asking, "NodeNameToVictims": None, "NodeNameToMetaVictims": lists})
    assert answer["NodeNameToMetaVictims"].items() <= lists.items()
    return sorted(answer["NodeNameToMetaVictims"])


class TestPreempt:
    @pytest.fixture
    def cluster(self):
        held = [running("G0,NVIDIA,8000,0:;", name) for name in "ab"]
        return cluster_of(node("cpu"), gpu_node(), gpu_node(card("H0"), name="n2"), *held)

    def test_only_nodes_whose_devices_would_fit_are_kept(self, cluster):
        extender = ga.Extender(cluster)
        assert kept(extender, pod(gpu(9000)), cpu=["x"], n1=["a"], n2=["y"], unknown=["z"]) == ["n2"]
        assert kept(extender, pod(gpu(9000)), n1=["a", "b"]) == ["n1"]
        assert used(cluster) == {"G0": 16000, "H0": 0}

    def test_one_nodes_victims_free_no_quota_for_another(self, cluster):
        cluster.apply(event("ADDED", quota({"nvidia.com/gpumem": 16000})))
        assert kept(ga.Extender(cluster), pod(gpu(8000)), n1=["a"], n2=["y"]) == ["n1"]

    def test_a_pod_without_devices_is_left_to_the_scheduler(self, cluster):
        assert kept(ga.Extender(cluster), pod(container()), cpu=["x"], unknown=["z"]) == ["cpu", "unknown"]

    def test_whole_victims_are_answered_by_uid(self, cluster):
        victims = {on: {"Pods": [running("", "a")], "NumPDBViolations": 1} for on in ("cpu", "n1")}
        call = {"Pod": pod(gpu(8000)), "NodeNameToVictims": victims, "NodeNameToMetaVictims": None}
        assert json.loads(ga.Extender(cluster).preempt(json.dumps(call).encode())) == {
            "NodeNameToMetaVictims": {"n1": {"Pods": [{"UID": "uid-a"}], "NumPDBViolations": 1}}
        }

    def test_after_a_problem_nobody_is_evicted(self, cluster):
        assert kept(ga.Extender(cluster), pod(gpu("16Gi")), n2=["y"]) == []
        assert ga.Extender(cluster).preempt(b"{") == b'{"NodeNameToMetaVictims":{}}'
        cluster.set_leader(False)
        assert kept(ga.Extender(cluster), pod(gpu(1)), n2=["y"]) == []


class TestWholeNodes:
    @pytest.mark.parametrize("listed", [False, True])
    def test_they_come_back_as_they_were_sent(self, listed):
        sent = gpu_node(labels={"zone": "é"}) | {"spec": {"taints": [{"key": "spot", "effect": "PreferNoSchedule"}]}}
        extender = ga.Extender(cluster_of(*[sent] * listed))
        answer = extender.filter(whole(pod(gpu()), node("cpu"), sent))
        assert (answer["Nodes"]["items"], list(answer["FailedNodes"])) == ([sent], ["cpu"])
        assert scores(extender, whole(pod(gpu()), sent)) == {"n1": 10}

    def test_a_template_takes_no_quota_and_serves_no_other_pod(self):
        cluster = cluster_of(gpu_node(), quota({"nvidia.com/gpumem": 30000}))
        extender, template = ga.Extender(cluster), gpu_node(card("T0", 48000), name="template")
        assert extender.filter(whole(pod(gpu(24000)), template))["Nodes"]["items"] == [template]
        assert (used(cluster), cluster.findings) == ({"G0": 0}, [])
        assert [write["name"] for write in cluster.expire()] == ["n1"]
        assert cluster.admit(pod(gpu(8000), name="small")).allowed
        assert extender.filter({"Pod": pod(gpu(1), name="small"), "NodeNames": ["template"]})["NodeNames"] == []
        assert bind(extender, "template", "small").reason == "no-fit"
        assert "Quota" in extender.filter(whole(pod(gpu(30001)), template))["FailedNodes"]["template"]

    def test_a_bind_to_a_node_that_the_watch_has_yet_to_show_works(self):
        cluster = cluster_of(running("G0,NVIDIA,6000,0:;"))
        extender = ga.Extender(cluster)
        for name in ("new", "second"):
            assert extender.filter(whole(pod(gpu(6000), name=name), gpu_node()), now=NOW)["Nodes"]["items"]
        extender.filter(whole(pod(gpu(6000)), gpu_node(name="template")), now=NOW)
        assert bind(extender).writes.placement.node == "n1"
        assert used(cluster) == {"G0": 12000}
        assert bind(extender, name="second").reason == "no-fit"

    def test_a_listed_node_is_brought_up_to_date(self):
        cluster = cluster_of(gpu_node(resourceVersion="5"))
        for version, device in (("6", "newer"), ("4", "older")):
            ga.Extender(cluster).filter(whole(pod(gpu(1)), gpu_node(card(device), resourceVersion=version)))
        assert used(cluster) == {"newer": 1}


def test_what_filter_passes_without_a_grant_is_bound():
    room = {"nvidia.com/mig-1g.10gb": "7"}
    cluster = cluster_of(node(capacity=room, allocatable=room))
    extender = ga.Extender(cluster)
    asking = admitted(cluster, pod(container({"nvidia.com/gpu": 0, "nvidia.com/mig-1g.10gb": 1})))
    for on in ("n1", "unlisted"):
        assert extender.filter({"Pod": asking, "NodeNames": [on]}, now=NOW)["NodeNames"] == [on]
        writes = bind(extender, on).writes
        assert (writes.bind["body"]["target"]["name"], writes.lock, writes.placement.grants) == (on, None, [])


def test_a_pod_that_waited_ten_minutes_for_its_volume_is_bound():
    extender = ga.Extender(cluster_of(gpu_node()))
    extender.filter({"Pod": pod(gpu(1)), "NodeNames": ["n1"]}, now=NOW)
    extender.filter({"Pod": pod(gpu(1), name="later"), "NodeNames": ["n1"]}, now=NOW + 600)
    assert bind(extender, now=NOW + 600).writes
    extender.filter({"Pod": pod(gpu(1), name="later"), "NodeNames": ["n1"]}, now=NOW + 3600)
    assert "was not filtered" in bind(extender, now=NOW + 3600).response["Error"]


def test_winner_only_passes_the_node_that_it_reserves():
    cluster = cluster_of(
        gpu_node(), gpu_node(card("H0"), name="n2"), running("H0,NVIDIA,1000,0:;", on="n2"), node("cpu")
    )
    extender = ga.Extender(cluster, winner_only=True)
    answer = extender.filter({"Pod": pod(gpu(1000)), "NodeNames": ["cpu", "n1", "n2"]})
    assert (answer["NodeNames"], list(answer["FailedNodes"])) == (["n2"], ["cpu"])
    assert used(cluster) == {"G0": 0, "H0": 2000}
    assert extender.filter({"Pod": pod(container()), "NodeNames": ["cpu", "n1"]})["NodeNames"] == ["cpu", "n1"]


def test_prioritize_sees_what_has_changed_since_filter():
    cluster = cluster_of(gpu_node(), gpu_node(card("H0"), name="n2"), gpu_node(card("I0"), name="n3"))
    extender, call = ga.Extender(cluster), {"Pod": pod(gpu(9000)), "NodeNames": ["n1", "n2"]}
    extender.filter(call)
    assert scores(extender, call | {"NodeNames": ["n3", "n2"]}) == {"n2": 10, "n3": 9}
    assert scores(extender, call | {"Pod": pod(gpu(9000), name="other")}) == {"n1": 0, "n2": 10}
    cluster.apply(event("ADDED", running("H0,NVIDIA,9000,0:;", on="n2")))
    assert scores(extender, call) == {"n1": 10, "n2": 0}
    cluster.apply(event("DELETED", gpu_node()))
    assert scores(extender, call) == {"n1": 0, "n2": 0}


def random_pod(draw, name):
    notes = draw.choice([{}, {}, {"nvidia.com/use-gputype": "A10"}, {"nvidia.com/nouse-gpuuuid": "n3-0,n4-0"}])
    shares = [
        gpu(draw.choice([2000, 9000, 20000]), draw.choice([0, 40, 100]), draw.choice([1, 1, 2, 3]), name=one)
        for one in "ab"
    ]
    return pod(*shares[: draw.choice([1, 1, 2])], name=name, annotations=notes)


@pytest.mark.parametrize("seed", range(6))
def test_filter_agrees_with_explain_and_calls_unresolvable_what_an_idle_node_refuses(seed):
    draw = random.Random(seed)
    kinds = [{"devmem": 16000}, {"devmem": 24000, "type": "NVIDIA-A10"}, {"health": False}]
    nodes = [
        gpu_node(*(card(f"n{at}-{one}") | draw.choice(kinds) for one in range(1 + at % 3)), name=f"n{at}")
        for at in range(70)
    ] + [node("cpu"), quota({"nvidia.com/gpumem": [10**7, 50000][seed % 2]})]
    cluster, idle = cluster_of(*nodes), cluster_of(*nodes)
    extender, resolvable = ga.Extender(cluster), 0
    for number in range(40):
        asking = random_pod(draw, f"p{number}")
        names = draw.sample([one["name"] for one in cluster.usage()], 66)
        report, empty = cluster.explain(asking, names), idle.explain(asking, names)
        answer = extender.filter({"Pod": asking, "NodeNames": names})
        assert answer["NodeNames"] == [name for name in names if report.nodes[name].fits]
        assert answer["FailedNodes"] == {name: one.message for name, one in report.nodes.items() if not one.fits}
        hopeless = {name: why for name, why in answer["FailedNodes"].items() if not empty.nodes[name].fits}
        assert answer["FailedAndUnresolvableNodes"] == hopeless
        resolvable += len(answer["FailedNodes"]) - len(hopeless)
        points = scores(extender, {"Pod": asking, "NodeNames": answer["NodeNames"]})
        assert points == scores(ga.Extender(cluster), {"Pod": asking, "NodeNames": answer["NodeNames"]})
        assert [name for name, score in points.items() if score == 10] == report.best[:1]
    assert resolvable > 0


def test_a_long_list_that_was_seen_before_follows_the_nodes_and_its_own_changes():
    cluster = cluster_of(*(gpu_node(card(f"G{at}"), name=f"n{at}") for at in range(100, 200)))
    names = [f"n{at}" for at in range(199, 109, -1)] + ["n105", "late"]

    def best():
        placed = cluster.place(pod(gpu()), names).node
        assert [placed] == cluster.explain(pod(gpu()), names).best[:1]
        return placed

    assert [best(), best()] == ["n105"] * 2
    names[-2] = "n106"
    assert best() == "n106"
    cluster.apply(event("DELETED", node("n106")))
    assert best() == "n110"
    cluster.apply(event("ADDED", gpu_node(name="late")))
    assert best() == "late"
    with pytest.raises(TypeError):
        cluster.place(pod(gpu()), "n110")


class TestText:
    def test_the_captured_calls(self):
        as_data, as_text = (ga.Extender(ga.Cluster(data("cluster.json"))) for _ in range(2))
        for verb, file in (("filter", "filter"), ("prioritize", "prioritize"), ("filter", "filter-nodes")):
            call = data(f"extender-{file}.json")
            for style in ({"separators": (",", ":")}, {"indent": "\t"}):
                assert json.loads(getattr(as_text, verb)(json.dumps(call, **style).encode())) == getattr(as_data, verb)(
                    call
                )

    @settings(max_examples=60, derandomize=True, deadline=None)
    @given(st.lists(st.text('n1"\\],é\n ', max_size=3) | st.just("n1"), unique=True), st.booleans())
    def test_any_name_comes_back_as_it_went(self, names, escaped):
        decoy = pod(gpu(), annotations={"NodeNames": '"NodeNames":["x"]'}) | {"NodeNames": ["y"]}
        text = json.dumps({"Pod": decoy, "Note": "NodeNames", "NodeNames": names}, ensure_ascii=escaped).encode()
        extender = ga.Extender(cluster_of(gpu_node()))
        answer = json.loads(extender.filter(text))
        assert answer["NodeNames"] == [name for name in names if name == "n1"]
        assert answer["FailedNodes"] == {name: "NodeUnregistered" for name in names if name != "n1"}
        assert json.loads(extender.prioritize(text)) == [{"Host": name, "Score": 10 * (name == "n1")} for name in names]

    @pytest.mark.parametrize(
        "names", ['["n1",]}', '["n1" "n2"]}', '["n1"]', '["n1', '["n1"]}x', '["\udcff"]}', '["\n"]}']
    )
    def test_malformed_text_is_an_error_that_changes_nothing(self, names):
        cluster = cluster_of(gpu_node())
        text = f'{{"Pod":{json.dumps(pod(gpu()))},"NodeNames":{names}'.encode(errors="surrogateescape")
        extender = ga.Extender(cluster)
        assert "not valid JSON" in json.loads(extender.filter(text))["Error"]
        assert "not valid JSON" in extender.bind(text).response["Error"]
        assert (extender.prioritize(text), used(cluster)) == (b"[]", {"G0": 0})


def test_a_fence_names_the_pod_where_no_lock_does():
    plain = node(
        "old", capacity={"iluvatar.ai/vcuda-core": "100", "iluvatar.ai/vcuda-memory": "64"}, resourceVersion="7"
    )
    cluster = cluster_of(plain, gpu_node(), config=LEGACY)
    asking = admitted(cluster, pod(container({"iluvatar.ai/vgpu": 1}), resourceVersion="3"))
    for fence in (False, True):
        extender = ga.Extender(cluster, fence=fence)
        extender.filter({"Pod": asking, "NodeNames": ["old"]}, now=NOW)
        writes = bind(extender, "old").writes
        assert (writes.lock is not None) == fence
    assert writes.lock["body"] == {"metadata": {"resourceVersion": "7", "annotations": {FENCE: "ml/new"}}}
    assert ga.vendors.fence_holder(node(annotations={FENCE: "ml/new"})) == ga.Owner("ml", "new")
    assert ga.vendors.fence_holder(node(annotations={FENCE: "ml/"})) is None
    assert ga.vendors.call_off(asking)["precondition"] == {"resource_version": "3"}
    assert ga.vendors.call_off(stored(asking, writes.placement)) is None

    extender.filter({"Pod": pod(gpu(), name="locked"), "NodeNames": ["n1"]}, now=NOW)
    assert FENCE not in bind(extender, name="locked").writes.lock["body"]["metadata"]["annotations"]


def test_the_managed_resources_include_hamis_and_leave_what_the_scheduler_can_count():
    hamis = {
        "nvidia.com": "gpu gpumem gpucores gpumem-percentage priority",
        "cambricon.com": "vmlu",
        "hygon.com": "dcunum dcumem dcucores",
        "metax-tech.com": "gpu sgpu vcore vmemory",
        "mthreads.com": "vgpu",
        "enflame.com": "drs-gcu gcu-memory gcu-core gcu",
        "kunlunxin.com": "xpu vxpu vxpu-memory",
        "aws.amazon.com": "neuron neuroncore",
        "vastaitech.com": "va",
        "birentech.com": "gpu",
        "amd.com": "gpu gpumem gpucores",
    }
    managed = set(ga.Extender(cluster_of()).managed_resources)
    assert {f"{domain}/{name}" for domain, names in hamis.items() for name in names.split()} - managed == set()
    assert {name for name in managed if name.startswith(("cambricon", "mthreads", "volcano"))} == {
        "cambricon.com/vmlu",
        "mthreads.com/vgpu",
    }
