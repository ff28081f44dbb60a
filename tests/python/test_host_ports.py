"""TensorFusion's host ports. P1 to P15 are the rows of "What differs" in docs/moving.md."""

import itertools

import pytest

import gpualloc as ga
from gpualloc import tensor_fusion as tf
from planning import ApiStore
from tf_pods import KEYS, asking, changed, codes, deleted, holding, owner, pod, port_of, reason_of, seen, stored, worker


def synced(*pods, **options):
    ports = tf.HostPorts(**options)
    ports.sync(pods, now=0)
    return ports


def taken(ports):
    return sorted((held["node"] or "", held["port"]) for held in ports.holdings())


def test_the_lowest_free_port_goes_first_on_each_node():
    ports = synced()
    assert [ports.assign(pod(name), "n1") for name in "abc"] == [40000, 40001, 40002]
    assert ports.release(pod("b"))
    assert [ports.assign(pod(name), "n1") for name in "de"] == [40001, 40003]
    assert ports.assign(pod("f"), node="n2") == 40000
    assert (ports.bitmap("n1").words()[0], ports.bitmap("n1").range) == (0b1111, (40000, 41999))
    assert (ports.free_count(), ports.bitmap().range) == (20000, (42000, 61999))


def test_admission_sets_only_the_host_port_and_two_annotations():
    entry = {"name": "ssh", "containerPort": 22, "protocol": "UDP", "hostIP": "10.0.0.1"}
    admission = synced().admit(asking("a", ports=[{"name": "http", "containerPort": 80}, entry]))
    assert admission.pod["spec"]["containers"][0]["ports"][1] == entry | {"hostPort": 42000}
    assert {step["path"] for step in admission.patch} == {
        "/metadata/annotations",
        "/spec/containers/0/ports/1/hostPort",
    }
    assert set(admission.pod["metadata"]["annotations"]) == {KEYS.port_number, KEYS.port_token}


def test_p1_only_the_owner_releases_a_port():
    ports = synced(holding("a", 42000))
    with pytest.raises(ga.Refused, match="held by ml/a") as refusal:
        ports.release(pod("b"), 42000)
    assert refusal.value.reason == "not-owner"
    assert ports.assign(pod("c")) == 42001
    assert ports.release(pod("a"), 42000)
    assert not ports.release(pod("a"), 42000)


def test_p2_a_repeated_release_never_touches_the_next_owner():
    first = holding("a", 42000)
    ports, gone = synced(first), deleted(first)
    ports.apply(gone)
    assert ports.assign(pod("b")) == 42000
    ports.apply(gone)
    assert not ports.release(first)
    assert ports.holders(42000) == [owner(pod("b"))]


@pytest.mark.parametrize("make", [holding, lambda name, port, **more: worker(name, port=port - 2000, **more)])
@pytest.mark.parametrize("phase", ["Succeeded", "Failed"])
def test_p3_p6_a_port_is_held_until_its_pod_stops(make, phase):
    one = make("a", 42000, node="n1", phase="Running")
    ports = synced(one)
    ports.apply(seen(changed(one, terminating=True)))
    assert len(taken(ports)) == len(taken(synced(changed(one, terminating=True)))) == 1
    ports.apply(seen(changed(one, phase=phase)))
    assert taken(ports) == taken(synced(changed(one, phase=phase))) == []


def test_p4_retries_of_a_named_pod_take_one_port():
    ports = synced()
    tries = [ports.admit(asking("a"), now=1) for _ in range(3)]
    assert {port_of(one) for one in tries} == {42000}
    assert len({one.pod["metadata"]["annotations"][KEYS.port_token] for one in tries}) == 3
    one = stored(tries[-1])
    ports.apply(seen(one))
    assert ports.holdings() == [{"owner": owner(one), "node": None, "port": 42000, "stage": "confirmed"}]


@pytest.mark.parametrize("name", ["a", None])
def test_p4_a_reservation_ends_by_expiry_or_cancelling(name):
    ports = synced(reservation=60)
    admission = ports.admit(asking(name), now=10)
    ports.expire(69)
    assert taken(ports) == [("", 42000)]
    assert ports.admit(admission.pod, now=69).patch == []
    ports.expire(128)
    assert taken(ports) == [("", 42000)]
    ports.expire(129)
    assert taken(ports) == []
    assert ports.cancel(ports.admit(asking(name)).pod)
    assert taken(ports) == []


def test_p4_a_dry_run_takes_and_prolongs_nothing():
    ports = synced()
    dry = ports.admit(asking("a"), dry_run=True)
    assert dry.pod["metadata"]["annotations"] == {KEYS.port_number: "42000"}
    assert taken(ports) == []
    ports.admit(ports.admit(asking("a"), now=0).pod, dry_run=True, now=100)
    ports.expire(120)
    assert taken(ports) == []


def test_identical_unnamed_pods_get_different_ports():
    ports = synced()
    first, second = ports.admit(asking(), now=1), ports.admit(asking(), now=1)
    assert (port_of(first), port_of(second)) == (42000, 42001)
    ports.apply(seen(stored(second, "web-x")))
    assert [(held["port"], held["stage"]) for held in ports.holdings()] == [(42000, "reserved"), (42001, "confirmed")]
    assert ports.findings == []


def test_a_later_webhook_may_name_the_pod():
    ports = synced()
    assert port_of(ports.admit(changed(ports.admit(asking()).pod, name="chosen"))) == 42000
    assert len(taken(ports)) == 1


@pytest.mark.parametrize("name", ["a", None])
def test_a_token_copied_from_a_stored_pod_is_a_new_request(name):
    ports = synced()
    admission = ports.admit(asking(name))
    ports.apply(seen(stored(admission, "a")))
    assert port_of(ports.admit(admission.pod)) == 42001
    assert port_of(ports.admit(changed(asking(), annotations={KEYS.port_token: "x" * 300}))) == 42002


def test_a_retry_does_not_share_the_port_of_a_try_that_was_stored():
    ports = synced()
    first = ports.admit(asking("a"))
    ports.admit(asking("a"))
    ports.apply(seen(stored(first)))
    assert ports.findings == []
    assert port_of(ports.admit(asking("a"))) == 42001


def test_a_retry_keeps_the_reservation_of_a_try_whose_port_another_pod_shows():
    ports, ghost = synced(), holding("ghost", 42000)
    ports.admit(asking("a"))  # It may be stored, with its event still to come.
    ports.apply(seen(ghost))
    assert port_of(ports.admit(asking("a"))) == 42001
    ports.apply(deleted(ghost))
    assert port_of(ports.admit(asking("b"))) == 42002


def test_events_about_an_older_namesake_leave_a_reservation():
    old = holding("a", 42000)
    ports = synced(old)
    assert port_of(ports.admit(asking("a"))) == 42001
    ports.apply(deleted(old))
    assert taken(ports) == [("", 42001)]


def test_an_event_without_the_port_leaves_its_reservation():
    one = worker("a")
    ports = synced(one)
    ports.assign(one, "n1")
    ports.apply(seen(changed(one)))
    ports.sync([])
    assert taken(ports) == [("n1", 40000)]


def test_a_pod_stored_after_its_reservation_expired_still_holds_the_port():
    ports = synced()
    late = ports.admit(asking("a"), now=0)
    ports.expire(1000)
    ports.apply(seen(stored(ports.admit(asking("b")))))
    ports.apply(seen(stored(late)))
    assert (codes(ports), len(ports.holders(42000))) == (["duplicate"], 2)


def test_p5_a_listing_frees_and_reports_what_vanished():
    ports = synced(holding("a", 42000), holding("b", 42001))
    ports.sync([holding("b", 42001)], now=1)
    assert taken(ports) == [("", 42001)]
    assert [(one["code"], one["object"]) for one in ports.findings] == [("leaked", "pod ml/a")]


def test_p7_another_uid_under_the_name_frees_the_old_port():
    old = holding("a", 42000, uid="old")
    ports, late = synced(old), deleted(old)
    ports.apply(seen(holding("a", 42001, uid="new")))
    assert taken(ports) == [("", 42001)]
    for event in (late, seen(old)):
        ports.apply(event)
        assert taken(ports) == [("", 42001)]


def test_p8_deferred_releases_are_independent_and_never_dropped():
    ports = ga.PortAllocator()
    stuck, done, replaced = (ga.Owner("ml", name, uid="1") for name in "abc")
    for one in (stuck, done, replaced):
        ports.assign(one)
        ports.release_when_gone(one)
    assert not any(ports.looked_up(stuck, "1") for _ in range(200))
    assert ports.looked_up(done, None)
    assert ports.looked_up(replaced, "2")
    assert ports.leaving() == ports.holders(42000) == [stuck]
    schedule = ga.PORT_RELEASE_SCHEDULE
    assert [schedule.wait(0), schedule.wait(2), schedule.wait(0, 0.5)] == pytest.approx([10, 12.1, 10.5])
    assert schedule.wait(10_000) == schedule.wait(99)


def test_p9_nothing_is_served_before_a_listing_or_on_a_follower():
    ports = tf.HostPorts()
    with pytest.raises(ga.Error, match="failed request"):
        ports.sync({"kind": "Status", "message": "timeout"})
    for step, reason in [
        (lambda: None, "not-ready"),
        (lambda: ports.sync([holding("a", 42000)]), None),
        (lambda: ports.set_leader(False), "not-leader"),
        (lambda: ports.set_leader(True), "not-ready"),
        (lambda: ports.sync([]), None),
    ]:
        step()
        assert reason_of(ports.assign, pod("b")) == ports.admit(asking("c"), dry_run=True).reason == reason
        assert ports.admit(pod("plain")).allowed
    assert ports.holders(42000) == []


def test_p10_a_duplicate_stays_taken_until_every_holder_is_gone():
    a, b = holding("a", 42000), holding("b", 42000)
    ports = synced(a, b, holding("c", "80a"), holding("d", 80))
    assert codes(ports) == ["duplicate", "out-of-range", "unreadable"]
    assert ports.findings[0]["others"] == ["pod ml/b"]
    assert ports.findings[2]["message"] == f'pod ml/c: {KEYS.port_number}: "80a" is not a port from 1 to 65535'
    ports.apply(deleted(a))
    assert ports.holders(42000) == [owner(b)]
    ports.apply(deleted(b))
    assert ports.assign(pod("e")) == 42000


def test_an_annotation_that_turns_unreadable_frees_nothing():
    one = holding("a", 42000)
    ports = synced(one)
    ports.apply(seen(changed(one, annotations={KEYS.port_number: "?"})))
    assert (taken(ports), codes(ports)) == ([("", 42000)], ["unreadable"])


def test_p11_ports_set_by_hand_are_not_given_out():
    def manual(name, node):
        entries = [{"hostPort": port} for port in (80, 40000, 42000)]
        return pod(name, node=node, containers=[{"name": "main", "ports": entries}])

    ports = synced(manual("a", "n1"))
    ports.apply(seen(manual("b", "n2")))
    assert [ports.assign(pod("c"), node) for node in (None, "n2", "n3")] == [42001, 40001, 40000]
    assert ports.findings == []
    ports.apply(seen(holding("d", 42000)))
    assert codes(ports) == ["duplicate"]


def test_a_pod_does_not_get_a_port_that_it_set_by_hand_elsewhere():
    entries = [{"name": "ssh", "containerPort": 22}, {"containerPort": 80, "hostPort": 42000}]
    assert port_of(synced().admit(asking("a", ports=entries))) == 42001


@pytest.mark.parametrize("port", [80, 39999, 42010, 50000])
def test_p12_a_release_out_of_range_changes_nothing(port):
    one = worker("a", port=40000, node="n1")
    ports = synced(one)
    assert reason_of(ports.release, one, port, "n1") == "out-of-range"
    assert taken(ports) == [("n1", 40000)]


@pytest.mark.parametrize(
    "text", ["70000-70010", "65000-70000", "40000", "a-b", "42000-40000", "0-10", "5-5", "1-2-3", " 1-2", "+1-2", ""]
)
def test_p13_a_bad_range_is_named(text):
    for level in ("node_range", "cluster_range"):
        with pytest.raises(ga.Error) as error:
            tf.HostPorts(**{level: text})
        assert f'{level}: "{text}"' in str(error.value)


def test_p13_the_ranges_are_disjoint_and_may_reach_the_last_port():
    with pytest.raises(ga.Error, match="overlaps"):
        tf.HostPorts("40000-42001", "42000-62000")
    assert synced(cluster_range="65535-65536").assign(pod("a")) == 65535


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (asking("a", port_name=None, ports=[{"containerPort": 22}]), "port-name: is missing"),
        (asking("a", port_name="http"), '"http" names 0 ports'),
        (asking("a", ports=[{"name": "ssh"}] * 2), '"ssh" names 2 ports'),
        (asking("a", ports=[], initContainers=[{"name": "i", "ports": [{"name": "ssh"}]}]), '"ssh" names 0 ports'),
        (asking("a", hostNetwork=True), "spec.hostNetwork"),
        (asking("a", ports="ssh"), "spec.containers[0].ports[0]"),
    ],
)
def test_p14_a_pod_that_cannot_take_a_port_is_denied_by_name(bad, words):
    ports = synced()
    admission = ports.admit(bad)
    assert (admission.allowed, admission.reason, admission.patch, taken(ports)) == (False, None, [], [])
    assert admission.message.startswith("pod ml/a: ")
    assert words in admission.message


def test_p15_unbound_workers_and_removed_nodes():
    pinned = worker("a", port=40000, nodeSelector={"kubernetes.io/hostname": "n1"})
    ports = synced(pinned, worker("b", port=40001))
    assert (taken(ports), codes(ports)) == ([("n1", 40000)], ["unbound"])
    assert ports.drop_node("n1") == [owner(pinned)]
    assert ports.free_count("n1") == 2000


def test_a_rebuild_keeps_every_holder_in_any_order():
    for pods in itertools.permutations([pod("p"), holding("q", 42001), holding("r", 42000)]):
        ports = synced(*pods, cluster_range="42000-42002")
        assert (ports.assign(pod("q")), ports.assign(pod("r"))) == (42001, 42000)
        assert reason_of(ports.assign, pod("p")) == ports.admit(asking("s")).reason == "exhausted"


def test_an_older_listing_keeps_what_came_after_it():
    ports = synced()
    ports.assign(pod("p"), now=10)
    ports.apply(seen(holding("q", 42001)), now=10)
    ports.sync([], listed_at=9, now=11)
    assert (taken(ports), ports.findings) == ([("", 42000), ("", 42001)], [])


def test_namesakes_in_two_namespaces_are_two_owners():
    first = holding("web", 42000, ns="team-a")
    ports = synced(first, holding("web", 42001, ns="team-b"))
    ports.apply(deleted(first))
    assert taken(ports) == [("", 42001)]


@pytest.mark.parametrize("one", [pod("a"), asking("a")])
def test_a_handler_that_runs_twice_gets_one_port(one):
    ports = synced()
    assert ports.assign(one) == ports.assign(one) == 42000
    ports.apply(seen(holding("a", 42000)))
    assert [held["stage"] for held in ports.holdings()] == ["confirmed"]


def test_a_cancelled_reservation_cannot_be_committed():
    ports, a, b = ga.PortAllocator(), ga.Owner("ml", "a"), ga.Owner("ml", "b")
    ports.assign(a)
    assert ports.cancel(a)
    assert ports.assign(b) == 42000
    assert (reason_of(ports.confirm, a), reason_of(ports.take, a, 42000)) == ("not-held", "taken")
    assert ports.holders(42000) == [b]


def test_every_port_of_a_range_is_served_and_no_other():
    ports = synced(node_range="40000-40065", excluded=[42000])
    assert [ports.assign(pod(f"p{number}"), "n1") for number in range(65)] == list(range(40000, 40065))
    assert reason_of(ports.assign, pod("last"), "n1") == "exhausted"
    assert ports.assign(pod("last")) == 42001


def test_a_follower_admits_with_the_leaders_answer():
    leader, follower = synced(), tf.HostPorts()
    follower.set_leader(False)
    address = tf.leader_address(tf.announce_leader("fd00::7")["body"])
    assert (
        tf.forward_url(tf.HOST_PORT_ROUTE, address, "a&b") == "http://[fd00::7]:8080/api/assign-host-port?podName=a%26b"
    )
    assert [leader.assign_forwarded("a"), leader.assign_forwarded("a")] == [42000, 42001]
    leader.apply(seen(stored(follower.admit_forwarded(asking("a"), 42000))))
    assert (leader.holders(42000), leader.findings) == ([owner(pod("a"))], [])
    assert reason_of(follower.assign_forwarded) == "not-leader"
    assert "outside the cluster range" in follower.admit_forwarded(asking("a"), 80).message
    assert tf.leader_address({"data": {}}) is None
    with pytest.raises(ga.Error, match="leader-ip"):
        tf.leader_address({"data": {"leader-ip": "host/path"}})


def test_another_domain():
    keys, ports = tf.Keys("gpu.example.com"), synced(domain="gpu.example.com")
    assert ports.admit(asking("a")).patch == []
    one = changed(asking("a"), labels={keys.host_port: "auto", keys.port_name: "ssh"})
    assert ports.admit(one).pod["metadata"]["annotations"]["gpu.example.com/port-number"] == "42000"
    with pytest.raises(ga.Error, match='domain: "a/b"'):
        tf.Keys("a/b")


def test_a_level_without_a_range_is_off():
    ports = synced(worker("w", port=40000, node="n1"), holding("a", 1), node_range=None, cluster_range="1-65536")
    assert (taken(ports), codes(ports), port_of(ports.admit(asking("b")))) == ([("", 1)], [], 2)
    with pytest.raises(ga.Error, match="node_range: is not set"):
        ports.assign(pod("c"), "n1")

    ports = synced(worker("w", port=40000, node="n1"), holding("a", 42000), cluster_range=None)
    assert (taken(ports), codes(ports)) == ([("n1", 40000)], [])
    assert "cluster_range: is not set" in ports.admit(asking("b")).message
    assert ga.PortAllocator(None, "7-8").node_range is None


@pytest.mark.apiserver
def test_the_api_server_takes_the_leaders_announcement(apiserver):
    store, namespace = ApiStore(apiserver, [{"api_version": "v1", "kind": "ConfigMap"}]), apiserver.new_namespace()
    for address in ("10.0.0.1", "10.0.0.2"):
        store.carry_out(tf.announce_leader(address, namespace))
        assert tf.leader_address(store.get("ConfigMap", tf.LEADER_CONFIG_MAP)) == address
