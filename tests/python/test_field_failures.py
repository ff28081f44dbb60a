"""Faults that users of other Kubernetes allocators have met, by kind. Port ranges exclude their end."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

import gpualloc as ga
import tf_pods
from dpf_objects import codes as codes_in
from dpf_objects import held, holding, served, short, subnet
from gpualloc import dpf
from gpualloc import tensor_fusion as tf
from hami_objects import (
    NOW,
    NVIDIA_RECORD,
    admitted,
    card,
    chosen,
    cluster_of,
    codes,
    container,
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
from tf_pods import reason_of

A, B = "d/a", "d/b"
DELETING = {"deletionTimestamp": "2026-01-01T00:00:00Z", "finalizers": ["example.com/keep"]}


def blocks_of_64(space="10.0.0.0/24"):
    return subnet(space, size=64, quota=1)


def host_ports(*pods, cluster_range="42000-42002"):
    ports = tf.HostPorts(cluster_range=cluster_range)
    ports.sync(pods, now=0)
    return ports


def only_ruling(verdict):
    [ruling] = verdict.devices
    return ruling["reason"], ruling["wanted"], ruling["free"]


def fits(cluster, submitted):
    return reason_of(cluster.place, admitted(cluster, submitted), now=NOW) is None


class TestDoubleAllocationAfterARestart:
    @pytest.mark.parametrize("order", [[A, B], [B, A]])
    def test_a_holder_keeps_its_block_whoever_is_listed_first(self, order):
        plan = dpf.plan_ipam(holding(blocks_of_64(), {B: short("1-64")}), order)
        assert held(plan) == {A: short("65-128"), B: short("1-64")}

    def test_a_pod_that_wants_a_port_gets_none_of_those_listed_after_it(self):
        wanting = tf_pods.pod("p", labels={tf.KEYS.host_port: "auto"})
        for order in itertools.permutations([wanting, tf_pods.holding("q", 42001), tf_pods.holding("r", 42000)]):
            ports = host_ports(*order)
            assert reason_of(ports.assign, wanting, now=1) == "exhausted"
            assert [ports.holders(port)[0].name for port in (42000, 42001)] == ["r", "q"]

    def test_a_pending_pod_keeps_its_index_until_it_fails(self):
        first, indices = tf_pods.worker("p", claim=7, shows=7, node="n1"), tf.Indices()
        indices.sync([first])
        second = tf_pods.worker("q", claim=7)
        assert not indices.occupy(second, "n1")
        assert indices.occupy(tf_pods.worker("r", claim=7), "n2")
        indices.apply(tf_pods.seen(tf_pods.changed(first, phase="Failed")))
        assert indices.occupy(second, "n1")


class TestReleasedWhileStillInUse:
    def test_a_block_is_free_only_once_its_holder_is_gone(self):
        ipam = holding(subnet("10.0.0.0/25", size=100, quota=1), {A: short("1-100")})
        assert reason_of(dpf.plan_ipam, ipam, [B], draining=[A]) == "exhausted"
        assert held(dpf.plan_ipam(ipam, [B])) == {B: short("1-100")}

    def test_a_port_is_free_only_once_its_holder_is_gone(self):
        leaving = tf_pods.changed(tf_pods.holding("a", 42000), terminating=True, finalizers=["example.com/keep"])
        ports = host_ports(leaving, cluster_range="42000-42001")
        assert reason_of(ports.assign, tf_pods.pod("b"), now=1) == "exhausted"
        ports.apply(tf_pods.deleted(leaving), now=2)
        assert ports.assign(tf_pods.pod("b"), now=3) == 42000

    def test_a_terminating_pod_holds_its_memory_after_a_restart(self):
        cluster = cluster_of(gpu_node(), running("G0,NVIDIA,12000,0:;", **DELETING))
        assert only_ruling(judged(cluster, pod(gpu(8000)))) == ("CardInsufficientMemory", 8000, 4000)

    def test_an_older_listing_does_not_end_a_reservation(self):
        ports = host_ports()
        assert ports.assign(tf_pods.pod("p"), now=10) == 42000
        ports.sync([], listed_at=9, now=11)
        assert ([one.name for one in ports.holders(42000)], ports.findings) == (["p"], [])


class TestWrongOwnerAndRepeatedCalls:
    def test_a_namesake_in_another_namespace_keeps_its_port(self):
        one, other = tf_pods.holding("web", 42000, ns="team-a"), tf_pods.holding("web", 42001, ns="team-b")
        ports = host_ports(one, other)
        ports.apply(tf_pods.deleted(one), now=1)
        assert (ports.holders(42000), ports.holders(42001)) == ([], [tf_pods.owner(other)])

    def test_a_handler_that_runs_twice_gets_one_port(self):
        ports, asking = host_ports(), tf_pods.pod("p")
        with ThreadPoolExecutor(4) as threads:
            assert set(threads.map(lambda _: ports.assign(asking, now=1), range(8))) == {42000}
        assert ports.free_count() == 1

    def test_a_cancelled_reservation_cannot_be_committed(self):
        ports, a, b = ga.PortAllocator(), ga.Owner("ml", "a"), ga.Owner("ml", "b")
        port = ports.assign(a)
        assert ports.cancel(a)
        assert ports.assign(b) == port
        assert reason_of(ports.confirm, a) == "not-held"
        assert ports.holders(port) == [b]


class TestLeaks:
    def test_a_cancelled_placement_gives_back_the_card_and_the_quota(self):
        cluster = cluster_of(gpu_node(), quota({"nvidia.com/gpumem": 16000}))
        assert fits(cluster, pod(gpu(16000), name="p"))
        assert cluster.cancel(pod(name="p"))
        assert fits(cluster, pod(gpu(16000), name="q"))

    def test_a_listing_frees_and_reports_a_missed_delete(self):
        eight = gpu_node(*(card(f"G{at}") for at in range(8)))
        cluster = cluster_of(eight, running("".join(f"G{at},NVIDIA,16000,100:" for at in range(8)) + ";", "p"))
        assert not fits(cluster, pod(gpu(count=8)))
        cluster.sync([eight], now=NOW + 1)
        assert [(one["code"], one["object"]) for one in cluster.findings] == [("leaked", "pod ml/p")]
        assert fits(cluster, pod(gpu(count=8)))

    def test_a_group_that_does_not_fit_holds_nothing(self):
        cluster = cluster_of(gpu_node())
        assert reason_of(cluster.place_group, [pod(gpu(9000), name=name) for name in "ab"]) == "no-fit"
        assert used(cluster) == {"G0": 0}


class TestOverCommit:
    @pytest.mark.parametrize("threads", [1, 3])
    def test_reservations_count_before_any_pod_is_bound(self, threads):
        cluster = cluster_of(gpu_node(card("G0", 24576)))
        with ThreadPoolExecutor(threads) as pool:
            assert sum(pool.map(lambda name: fits(cluster, pod(gpu(12288), name=name)), "abc")) == 2
        assert used(cluster) == {"G0": 24576}

    def test_a_batch_filtered_before_any_bind_passes_two(self):
        extender = ga.Extender(cluster_of(gpu_node(card("G0", 24576))))
        calls = [{"Pod": pod(gpu(12288), name=name), "NodeNames": ["n1"]} for name in "abc"]
        assert [extender.filter(call, now=NOW)["NodeNames"] for call in calls] == [["n1"], ["n1"], []]

    def test_each_container_takes_a_slot(self):
        cluster = cluster_of(gpu_node(card("G0", count=2)), running("G0,NVIDIA,1000,0:;" * 2, containers=2))
        assert only_ruling(judged(cluster, pod(gpu(1000)))) == ("CardTimeSlicingExhausted", 1, 0)

    def test_a_sidecar_adds_to_the_app_container(self):
        holder = running("G0,NVIDIA,4000,0:;" * 2, init=[container(restartPolicy="Always")])
        cluster = cluster_of(gpu_node(card("G0", 10000)), holder)
        assert only_ruling(judged(cluster, pod(gpu(3000)))) == ("CardInsufficientMemory", 3000, 2000)


class TestUnits:
    @pytest.mark.parametrize(("asking", "field"), [(gpu("16Gi"), "nvidia.com/gpumem"), (mr("16Gi"), "MR-V100.vMem")])
    def test_a_value_that_would_wrap_is_invalid_on_an_idle_card(self, asking, field):
        cluster = cluster_of(gpu_node(), iluvatar_node("I0", name="n2"))
        assert not cluster.admit(pod(asking)).allowed
        with pytest.raises(ga.Error, match=f'{field}.*"16Gi".*MiB'):
            cluster.place(pod(asking))

    @pytest.mark.parametrize(("asking", "memory"), [(gpu("5k"), 5000), (gpu("5000"), 5000), (mr(64), 16384)])
    def test_every_spelling_counts_in_the_vendors_unit(self, asking, memory):
        cluster = cluster_of(gpu_node(), iluvatar_node("I0", name="n2"))
        assert cluster.place(admitted(cluster, pod(asking))).grants[0]["memory"] == memory

    @pytest.mark.parametrize("percent", [101, 150])
    def test_a_percentage_above_100_is_out_of_range(self, percent):
        asking = pod(container({"nvidia.com/gpu": 1, "nvidia.com/gpumem-percentage": percent}))
        admission = cluster_of(gpu_node()).admit(asking)
        assert not admission.allowed
        assert f'gpumem-percentage: "{percent}" is not' in admission.message
        assert "to 100" in admission.message


class TestAnnotationDrift:
    def test_both_forms_of_the_register_load(self):
        key = "hami.io/node-nvidia-register"
        cluster = cluster_of(
            node("n1", {key: "G0,10,16000,100,NVIDIA-T4,0,true:"}),
            node("n2", {key: '[{"id":"G1","count":10,"devmem":16000,"devcore":100,"type":"NVIDIA-T4"}]'}),
        )
        shown = {device["id"]: device["status"] for one in cluster.usage() for device in one["devices"]}
        assert (shown, cluster.findings) == ({"G0": "ready", "G1": "unhealthy"}, [])

    def test_empty_positions_are_written_and_read(self):
        cluster = cluster_of(gpu_node())
        three = admitted(cluster, pod(container(name="a"), gpu(1000, 10, name="b"), container(name="c")))
        placement = cluster.place(three)
        assert placement.annotations[NVIDIA_RECORD] == ";G0,NVIDIA,1000,10:;;"
        assert [grant["container"] for grant in ga.vendors.Vendor("NVIDIA").grants(stored(three, placement))] == [1]

    @pytest.mark.parametrize("key", ["nvidia.com/use-gpuuuid", "nvidia.com/nouse-gputype"])
    def test_an_empty_selector_is_no_constraint(self, key):
        assert chosen(cluster_of(gpu_node()), pod(gpu(1000), annotations={key: ""})) == ["G0"]


class TestRangeEdges:
    def test_every_port_of_the_range_and_no_other(self):
        ports = tf.HostPorts(node_range="40000-40065")
        ports.sync([])
        assert [ports.assign(tf_pods.pod(f"p{at}"), "n1") for at in range(65)] == list(range(40000, 40065))
        assert reason_of(ports.assign, tf_pods.pod("last"), "n1") == "exhausted"

    @pytest.mark.parametrize("text", ["40000", "a-b", "42000-40000", "0-10", "65000-70000"])
    def test_a_bad_range_is_rejected_when_it_is_configured(self, text):
        with pytest.raises(ga.Error, match=f'node_range: "{text}"'):
            tf.HostPorts(node_range=text)

    def test_never_the_network_or_the_broadcast_address(self):
        calculator = ga.ExclusionCalculator("192.168.21.100/30", block_size=1, quota=1)
        given = calculator.allocate(["a", "b"])
        assert [given[name] for name in "ab"] == [single("192.168.21.101"), single("192.168.21.102")]
        assert reason_of(calculator.allocate, {**given, "c": []}) == "exhausted"

    def test_an_exclusion_is_not_walked(self):
        calculator = ga.ExclusionCalculator("10.0.0.0/8", block_size=1, quota=1, excluded=["10.0.0.0-10.255.255.253"])
        assert calculator.allocate(["a"]) == {"a": single("10.255.255.254")}
        assert reason_of(calculator.allocate, ["a", "b"]) == "exhausted"
        wide = ga.ExclusionCalculator("fd00::/64", block_size=1, quota=1, excluded=["fd00::-fd00::ffff:ffff:ffff:ffff"])
        assert reason_of(wide.allocate, ["a"]) == "exhausted"


def single(address):
    return [{"startIP": address, "endIP": address}]


class TestThePoolChanges:
    def test_a_holder_outside_a_smaller_pool_is_named_and_moved_only_on_request(self):
        before = {A: short("1-64"), B: short("129-192")}
        plan = dpf.plan_ipam(holding(blocks_of_64("10.0.0.0/25"), before), [A, B])
        assert held(plan) == before
        assert [one["others"] for one in plan.findings if one["code"] == "outside"] == [[f"cluster {B}"]]
        moved = dpf.plan_ipam(
            holding(subnet("10.0.0.0/25", 32, 1), {A: short("1-32"), B: short("129-160")}), [A, B], True
        )
        assert held(moved) == {A: short("1-32"), B: short("33-64")}

    def test_a_pool_made_again_leaves_a_live_holder_its_block(self):
        alive = served(dpf.plan_ipam(blocks_of_64(), ["d/z"]).pool("d/z"), ["n1"])
        plan = dpf.plan_ipam(blocks_of_64(), [B, "d/z"], pools={"d/z": alive})
        assert held(plan) == {"d/z": short("1-64"), B: short("65-128")}
        assert codes_in(plan.findings) == ["recovered"]

    def test_a_grant_on_a_card_that_is_gone_is_reported_and_charged_to_no_other(self):
        cluster = cluster_of(gpu_node(), running("G9,NVIDIA,4000,0:;"))
        assert (codes(cluster), used(cluster)) == (["stale"], {"G0": 0})


class TestReasons:
    def test_every_node_gets_its_reason_even_when_another_fits(self):
        cluster = cluster_of(
            gpu_node(card("T0"), name="n1"),
            gpu_node(card("A0", 40960, type="NVIDIA-A100"), name="n2"),
            gpu_node(card("A1", 40960, type="NVIDIA-A100"), name="n3"),
            running("A0,NVIDIA,32960,0:;", on="n2"),
        )
        before = cluster.usage()
        report = cluster.explain(pod(gpu(20000), annotations={"nvidia.com/use-gputype": "A100"}))
        assert report.best == ["n3"]
        assert (report.nodes["n1"].reasons, report.nodes["n1"].prospect) == ({"CardTypeMismatch": 1}, "never-fits")
        assert only_ruling(report.nodes["n2"]) == ("CardInsufficientMemory", 20000, 8000)
        assert (report.nodes["n2"].prospect, cluster.usage()) == ("not-now", before)

    def test_slots_are_not_cards(self):
        two = gpu_node(card("G0"), card("G1"), allocatable={"nvidia.com/gpu": "20"})
        verdict = judged(cluster_of(two), pod(gpu(1000, count=4)))
        assert (verdict.prospect, verdict.objections[0]["message"]) == (
            "never-fits",
            "4 distinct devices wanted, 2 present",
        )

    def test_the_memory_of_two_cards_does_not_add_up(self):
        verdict = judged(cluster_of(gpu_node(card("G0", 10240), card("G1", 10240))), pod(gpu(12288)))
        assert verdict.prospect == "never-fits"
        assert {one["message"] for one in verdict.devices} == {"memory: 12288 wanted, 10240 free; it has only 10240"}


class TestPolicies:
    @pytest.mark.parametrize("order", [("quarter", "half"), ("half", "quarter")])
    @pytest.mark.parametrize(("policy", "taken"), [("binpack", "half"), ("spread", "quarter")])
    def test_binpack_takes_the_fuller_card_and_spread_the_emptier(self, order, policy, taken):
        wishes = {"hami.io/gpu-scheduler-policy": policy}
        nvidia = cluster_of(
            gpu_node(*map(card, order)),
            running("quarter,NVIDIA,4000,25:;", "a"),
            running("half,NVIDIA,8000,50:;", "b"),
        )
        assert chosen(nvidia, pod(gpu(1600, 10), annotations=wishes)) == [taken]
        key = "hami.io/MR-V100-devices-allocated"
        iluvatar = cluster_of(
            iluvatar_node(*order),
            running("quarter,MR-V100,8192,25:;", "a", key=key),
            running("half,MR-V100,16384,50:;", "b", key=key),
        )
        assert chosen(iluvatar, pod(mr(13, 10), annotations=wishes)) == [taken]

    @pytest.mark.parametrize("full_numa", [0, 1])
    def test_numa_only_breaks_ties(self, full_numa):
        loads = {90: full_numa, 70: full_numa, 30: 1 - full_numa, 10: 1 - full_numa}
        cluster = cluster_of(
            gpu_node(*(card(f"G{load}", numa=numa) for load, numa in loads.items())),
            *(running(f"G{load},NVIDIA,{160 * load},{load}:;", f"p{load}") for load in loads),
        )
        assert chosen(cluster, pod(gpu(800, 5), annotations={"hami.io/gpu-scheduler-policy": "spread"})) == ["G10"]

    def test_the_allow_list_and_the_deny_list_both_apply(self):
        cluster = cluster_of(gpu_node(card("G0", type="NVIDIA-A10"), card("G1", type="NVIDIA-A100")))
        allowed = {"nvidia.com/use-gputype": "A10"}
        assert sorted(chosen(cluster, pod(gpu(1000, count=2), annotations=allowed))) == ["G0", "G1"]
        both = {**allowed, "nvidia.com/nouse-gputype": "A100"}
        assert chosen(cluster, pod(gpu(1000), annotations=both)) == ["G0"]
        assert not judged(cluster, pod(gpu(1000, count=2), annotations=both)).fits
