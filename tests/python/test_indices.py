"""TensorFusion's indices. I1 to I7 are the rows of "What differs" in docs/moving.md."""

import itertools

import pytest

import gpualloc as ga
from gpualloc import tensor_fusion as tf
from tf_pods import KEYS, changed, codes, deleted, owner, pod, reason_of, seen, worker

INDEX = KEYS.index_resource


def synced(*pods):
    indices = tf.Indices()
    indices.sync(pods, now=0)
    return indices


def granted(actions):
    return [(action["name"], action["body"]["metadata"]["annotations"][KEYS.index]) for action in actions]


def five(name, node="n1", **fields):
    return worker(name, claim=5, node=node, **fields)


@pytest.mark.parametrize(("index", "digit", "amount"), [(1, 0, 1), (8, 0, 8), (9, 1, 1), (83, "a", 3), (128, "f", 8)])
def test_claims(index, digit, amount):
    assert tf.encode_claim(index) == {f"tensor-fusion.ai/index_{digit}": str(amount)}


def test_i1_every_admitted_claim_decodes_and_is_offered():
    indices = synced()
    pods = [indices.admit(worker("a")).pod for _ in range(130)]
    assert [tf.decode_claim(one) for one in pods] == [*range(1, 129), 1, 2]
    offered = {resource: int(amount) for resource, amount in tf.index_capacity().items()}
    for one in pods[:128]:
        for resource, amount in one["spec"]["containers"][0]["resources"]["limits"].items():
            offered[resource] -= int(amount)
    assert set(offered.values()) == {0}


@pytest.mark.parametrize(
    "limits",
    [
        {"0": "9"},
        {"0": "0"},
        {"f": "100"},
        {"0": "1500m"},
        {"0": "x"},
        {"1_x": "1"},
        {"10": "1"},
        {"A": "1"},
        {"": "1"},
        {"0": "1", "1": "1"},
    ],
)
def test_i2_a_malformed_claim_is_an_error(limits):
    bad = worker("a", node="n1", claim={INDEX + suffix: amount for suffix, amount in limits.items()})
    with pytest.raises(ga.Error, match=r"pod ml/a: spec.containers\[0\].resources.limits.tensor-fusion.ai/index_"):
        tf.decode_claim(bad)
    indices = synced(bad, five("b"))
    assert not indices.admit(bad).allowed
    assert (codes(indices), [held["owner"].name for held in indices.holdings()]) == (["unreadable"], ["b"])


@pytest.mark.parametrize("index", [0, 129, 999])
def test_i2_an_index_out_of_range_is_an_error(index):
    with pytest.raises(ga.Error, match="from 1 to 128"):
        ga.IndexLocks().occupy(ga.Owner("ml", "a"), "n1", index)
    with pytest.raises(ga.Error, match="from 1 to 128"):
        tf.encode_claim(index)


def test_admission_claims_on_injected_containers_and_the_sidecar():
    indices = synced()
    one = worker("a", shows=9, containers=[{"name": name} for name in ("x", "y", "z", "tensorfusion-worker")])
    one = changed(one, annotations={KEYS.inject_container: "y, z"})
    assert tf.decode_claim(indices.admit(one, dry_run=True).pod) == 1
    admitted = indices.admit(one).pod
    assert [each.get("resources") for each in admitted["spec"]["containers"]] == [None] + [
        {"limits": {INDEX + "0": "1"}}
    ] * 3
    assert KEYS.index not in admitted["metadata"]["annotations"]
    assert indices.admit(admitted).patch == indices.admit(pod("plain")).patch == []
    assert '"w" is not a container' in indices.admit(changed(one, annotations={KEYS.inject_container: "w"})).message
    assert indices.next() == 2


def test_a_lock_is_handed_over_when_its_holder_runs():
    a, b = five("a"), five("b")
    indices = synced()
    assert granted(indices.apply(seen(a))) == [("a", "5")]
    assert indices.apply(seen(b)) == []
    assert granted(indices.apply(seen(five("c", "n2")))) == [("c", "5")]
    (handover,) = indices.apply(seen(changed(a, phase="Running")))
    assert (handover["verb"], handover["kind"], handover["namespace"]) == ("patch", "Pod", "ml")
    assert handover["body"] == {"metadata": {"uid": "uid-b", "annotations": {KEYS.index: "5"}}}


def test_a_handover_is_repeated_until_a_stored_pod_shows_it():
    one = five("a")
    indices = synced(one)
    assert granted(indices.expire()) == granted(indices.sync([one])) == [("a", "5")]
    assert indices.apply(seen(changed(one, annotations={KEYS.index: "5"}))) == indices.expire() == []


@pytest.mark.parametrize("ending", ["released", "deleted", "bound elsewhere", "unlisted"])
def test_i3_an_unbound_holder_keeps_its_lock(ending):
    a, b = five("a", None), five("b")
    indices = synced()
    assert indices.occupy(a, "n1", now=1)
    assert indices.apply(seen(b), now=2) == indices.sync([b], listed_at=0, now=3) == indices.expire(1e8) == []
    assert not indices.occupy(b)
    endings = {
        "released": lambda: indices.release(a),
        "deleted": lambda: indices.apply(deleted(a)),
        "bound elsewhere": lambda: indices.apply(seen(changed(a, node="n2"))),
        "unlisted": lambda: indices.sync([b], now=1e9),
    }
    assert ("b", "5") in granted(endings[ending]())


def test_an_unbound_waiter_is_annotated_only_once_it_is_bound():
    a, b = five("a", shows=5), five("b", None)
    indices = synced(a, b)
    assert not indices.occupy(b, "n1")
    assert indices.apply(deleted(a)) == indices.expire() == []
    assert granted(indices.apply(seen(changed(b, node="n1")))) == [("b", "5")]


def test_a_stale_copy_of_a_pod_takes_no_lock():
    a, b = five("a", None), five("b", None)
    indices = synced(a, b)
    indices.apply(deleted(a))
    indices.apply(seen(changed(b, node="n1", phase="Running")))
    assert (indices.occupy(a, "n1"), indices.occupy(b, "n1"), indices.holdings()) == (False, False, [])


def test_i4_the_order_of_a_listing_does_not_matter():
    pods = [five("late", created=9), five("holder", shows=5, created=30), five("b", created=1), five("a", created=1)]
    for order in itertools.permutations(pods):
        indices = tf.Indices()
        assert indices.sync(order) == []
        assert [one.name for one in indices.holders("n1", 5) + indices.waiters("n1", 5)] == ["holder", "a", "b", "late"]


def test_i4_a_relisting_grants_nothing_that_another_pod_shows():
    holder, waiter = five("holder", shows=5), five("waiter")
    for order in itertools.permutations([changed(holder, phase="Running"), waiter, five("new", shows=5)]):
        indices = synced(holder, waiter)
        assert (indices.sync(order), indices.findings) == ([], [])


def test_i4_two_annotated_holders_are_reported_and_both_block():
    a, b = five("a", shows=5), five("b", shows=5)
    indices = synced(a, b, five("c"))
    assert codes(indices) == ["duplicate"]
    assert indices.apply(deleted(a)) == []
    assert granted(indices.apply(deleted(b))) == [("c", "5")]


def test_a_handover_pauses_while_another_pod_shows_the_index():
    other = five("b", shows=5)
    indices = synced(five("a"))
    assert indices.apply(seen(other)) == indices.expire() == []
    assert granted(indices.apply(deleted(other))) == [("a", "5")]


def test_an_annotation_unlike_the_claim_is_reported():
    indices = tf.Indices()
    assert granted(indices.sync([worker("a", node="n1", claim=4, shows=5), five("b"), five("c", "n2", shows="x")])) == [
        ("c", "5")
    ]
    assert codes(indices) == ["mismatch", "mismatch"]


def test_i5_the_longest_waiter_is_served_in_the_same_call():
    holder, *waiters = five("holder", shows=5), *(five(name) for name in "zyxwv")
    indices = synced(holder)
    for event in [*map(seen, waiters), deleted(waiters[0]), seen(changed(waiters[1], terminating=True))]:
        assert indices.apply(event, now=1) == []
    indices.apply(seen(changed(waiters[2], phase="Failed")))
    assert indices.expire(1e9) == []
    assert granted(indices.apply(deleted(holder))) == [("w", "5")]
    assert indices.waiters("n1", 5) == [owner(waiters[4])]
    assert ga.INDEX_WAIT_SCHEDULE.wait(1) == pytest.approx(4.2)


def test_i6_a_recreated_pod_frees_its_predecessors_lock():
    indices = synced(five("a", shows=5), five("b"))
    assert granted(indices.apply(seen(worker("a", uid="new", node="n1", claim=6)))) == [("b", "5"), ("a", "6")]


def test_i7_readiness_and_leadership():
    indices = tf.Indices()
    assert reason_of(indices.occupy, five("a")) == reason_of(indices.next) == "not-ready"
    assert (indices.admit(worker("a")).reason, indices.apply(seen(five("a")))) == ("not-ready", [])
    for expected in (1, 2):
        indices.sync([])
        assert indices.next() == expected
    indices.set_leader(False)
    assert (indices.sync([five("b")]), reason_of(indices.next)) == ([], "not-leader")
    assert tf.decode_claim(indices.admit_forwarded(worker("a"), 17).pod) == 17
    indices.set_leader(True)
    assert (granted(indices.sync([five("b")])), indices.next()) == ([("b", "5")], 1)


def test_after_a_restart_a_lock_waits_for_its_holder_to_fail():
    holder = worker("p", node="n1", claim=7, shows=7)
    indices, second = synced(holder), worker("q", claim=7)
    assert (indices.occupy(second, "n1"), indices.occupy(worker("r", claim=7), "n2")) == (False, True)
    indices.apply(seen(changed(holder, phase="Failed")))
    assert indices.occupy(second, "n1")


def test_a_node_whose_plugin_is_down_offers_no_indices():
    nodes = [{"status": {"allocatable": amounts}} for amounts in ({}, {INDEX + "0": "36"}, {INDEX + "0": "0"})]
    assert [tf.offers_indices(node) for node in nodes] == [True, True, False]


def test_the_ring_and_the_locks_work_alone():
    ring, locks, a, b = ga.RingIndexAllocator(3), ga.IndexLocks(), ga.Owner("ml", "a"), ga.Owner("ml", "b")
    assert [ring.next() for _ in range(4)] == [1, 2, 3, 1]
    assert locks.occupy(a, "n1", 5, deadline=10)
    assert not locks.occupy(b, "n1", 5)
    assert locks.expire(10) == [{"owner": b, "node": "n1", "index": 5, "stage": "reserved"}]
    assert (reason_of(locks.confirm, a), reason_of(locks.confirm, b)) == ("not-held", None)


def test_an_index_beyond_64_bits_is_an_error():
    with pytest.raises(ga.Error, match="out of the 64-bit range"):
        ga.IndexLocks().holders("n1", 2**64)
