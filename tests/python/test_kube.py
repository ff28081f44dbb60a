"""The Kubernetes edge: admission reviews, listings, watch events, and the objects that Python's clients hand out."""

import base64
import copy
import json
import pickle
import types
from concurrent.futures import ThreadPoolExecutor

import jsonpatch
import kopf
import pytest
from kubernetes import client

import gpualloc as ga
from gpualloc import tensor_fusion as tf
from support import data
from tf_pods import KEYS, asking, changed, codes, deleted, holding, pod, port_of, seen, stored, worker


@pytest.fixture
def ports():
    made = tf.HostPorts()
    made.sync([], now=0)
    return made


def held(ports):
    return sorted(one["port"] for one in ports.holdings())


def reviewed(request, *chain):
    """The pod as the API server would have it after our answer."""
    response = ga.review(request, chain, now=1)["response"]
    assert (response["uid"], response["allowed"]) == (request["request"]["uid"], True)
    patch = json.loads(base64.b64decode(response["patch"])) if "patch" in response else []
    return jsonpatch.apply_patch(request["request"]["object"], patch)


def merged(target, patch):
    if not isinstance(patch, dict):
        return patch
    kept = {key: value for key, value in (target or {}).items() if key not in patch}
    return kept | {key: merged((target or {}).get(key), value) for key, value in patch.items() if value is not None}


@pytest.mark.parametrize(("name", "holds"), [("named", 1), ("generatename", 1), ("dryrun", 0), ("reinvoked", 1)])
def test_captured_reviews(ports, name, holds):
    request = data(f"admission-{name}.json")
    after = reviewed(request, ports)
    assert after["spec"]["containers"][0]["ports"][0]["hostPort"] == 42000
    assert after["metadata"]["annotations"][KEYS.port_number] == "42000"
    request["request"] |= {"uid": "again", "object": after}
    assert reviewed(request, ports) == after
    assert len(held(ports)) == holds


def test_the_answer_is_the_one_that_the_server_accepted_plus_a_token(ports):
    request, accepted = data("admission-named.json"), data("admission-named-response.json")
    ours = reviewed(request, ports)
    del ours["metadata"]["annotations"][KEYS.port_token]
    patch = json.loads(base64.b64decode(accepted["response"]["patch"]))
    assert ours == jsonpatch.apply_patch(request["request"]["object"], patch)


def test_a_review_lends_the_namespace_and_ignores_other_operations(ports):
    request = data("admission-named.json")
    request["request"]["namespace"] = "team"
    del request["request"]["object"]["metadata"]["namespace"]
    assert "namespace" not in reviewed(request, ports)["metadata"]
    assert ports.holders(42000)[0].namespace == "team"
    request["request"]["operation"] = "UPDATE"
    assert reviewed(request, ports) == request["request"]["object"]
    with pytest.raises(ga.Error, match="request: is missing"):
        ga.review({}, [ports])


def test_a_denial_stops_the_chain(ports):
    def deny(one, **_):
        return ga.Admission(one, denial="no")

    for first, code in ((tf.HostPorts(), 503), (deny, 403)):
        response = ga.review(data("admission-named.json"), [first, ports])["response"]
        assert (response["allowed"], response["status"]["code"], "patch" in response) == (False, code, False)
    assert ports.admit(deny(asking("a"))).message == "no"
    assert held(ports) == []


def test_chained_admissions_give_one_patch_of_either_kind(ports):
    indices = tf.Indices()
    indices.sync([])
    one = changed(asking("a"), annotations={KEYS.index: "9", "kept": "~/"})
    one["metadata"]["labels"][KEYS.component] = "worker"
    before = copy.deepcopy(one)
    admission = indices.admit(ports.admit(one))
    assert (port_of(admission), tf.decode_claim(admission.pod), one) == (42000, 1, before)
    assert jsonpatch.apply_patch(one, admission.patch) == merged(one, admission.merge_patch) == admission.pod


def test_the_captured_watch(ports):
    indices, history = tf.Indices(), []
    indices.sync([])
    for event in data("watch-pods.jsonl"):
        if event["type"] != "BOOKMARK":
            metadata = event["object"]["metadata"]
            metadata.setdefault("labels", {}).update({KEYS.host_port: "auto", KEYS.component: "worker"})
            metadata.setdefault("annotations", {})[KEYS.port_number] = "42007"
            event["object"]["spec"]["containers"][0]["resources"]["limits"] |= tf.encode_claim(3)
        ports.apply(event)
        indices.apply(event)
        history.append((len(held(ports)), len(indices.holdings())))
    assert history == [(1, 0), (1, 1), (1, 1), (1, 0), (1, 0), (1, 0), (0, 0), (1, 0), (1, 0), (0, 0), (0, 0), (0, 0)]


def test_late_events_in_any_order_change_nothing(ports):
    old = holding("a", 42000, uid="old")
    events = [seen(old), seen(changed(old, node="n1")), deleted(old), seen(holding("a", 42001, uid="new"))]
    for event in events:
        ports.apply(event, now=1)
    for event in events + events[::-1]:
        ports.apply(event, now=2)
        assert held(ports) == [42001]


def test_a_listing_does_not_bring_back_a_pod_deleted_since(ports):
    one = holding("a", 42000)
    ports.apply(deleted(one), now=10)
    ports.sync([one], listed_at=9, now=11)
    assert held(ports) == []


def test_nothing_expires_while_the_watch_is_down(ports):
    ports.admit(asking("a"), now=0)
    for event in [*data("watch-expired.jsonl"), seen(pod("b"))]:
        ports.apply(event, now=1)
        ports.expire(1000)
        assert held(ports) == [42000]
    ports.sync([], now=1000)
    ports.expire(1000)
    assert held(ports) == []


def test_an_incomplete_listing_changes_nothing(ports):
    ports.sync(data("cluster.json"))
    assert (held(ports), ports.findings) == ([42000, 42001, 42002], [])
    for bad in (data("list-page.json"), data("list-expired.json"), "pods", None, {"kind": "PodList", "items": 3}):
        with pytest.raises(ga.Error, match="listing"):
            ports.sync(bad)
    ports.sync([], kinds=["Node"])
    assert held(ports) == [42000, 42001, 42002]
    ports.sync([data("list-page.json"), {"kind": "PodList", "items": [holding("a", 42009)]}])
    assert 42009 in held(ports)


def test_an_unreadable_pod_keeps_its_port_and_stops_no_other(ports):
    one = holding("a", 42000)
    ports.sync([one])
    ports.sync([changed(one) | {"spec": {"containers": 7}}, 5, holding("b", 42001)])
    assert (held(ports), codes(ports)) == ([42000, 42001], ["unreadable"] * 2)


@pytest.mark.parametrize("event", [{"type": "GONE", "object": {}}, {"type": "ADDED"}, {"object": []}, 7])
def test_a_malformed_event_is_an_error(ports, event):
    with pytest.raises(ga.Error, match="watch event"):
        ports.apply(event)


def model(one, kind="V1Pod"):
    return client.ApiClient().deserialize(json.dumps(one), kind, "application/json")


@pytest.mark.parametrize("wrap", [kopf.Body, types.MappingProxyType, model])
def test_mappings_and_client_models_read_as_dicts_do(ports, wrap):
    ports.sync(wrap(one) for one in [holding("a", 42000)])
    ports.apply({"type": None, "object": wrap(holding("b", 42001))})
    admission = ports.admit(wrap(asking("c")))
    assert (port_of(admission), ports.assign(wrap(pod("d")))) == (42002, 42003)
    assert jsonpatch.apply_patch(asking("c"), admission.patch) == json.loads(json.dumps(admission.pod))


def test_a_client_list_reads_and_its_to_dict_is_refused(ports):
    ports.sync(model({"kind": "PodList", "items": [holding("a", 42000)]}, "V1PodList"))
    assert held(ports) == [42000]
    assert "pass the model itself" in ports.admit({"api_version": "v1", "metadata": {"name": "b"}}).message


def test_eight_threads_share_ports_and_indices(ports):
    indices, ring = tf.Indices(), ga.RingIndexAllocator(8)
    indices.sync([])

    def work(thread):
        results = []
        for turn in range(50):
            name = f"p{thread}-{turn}"
            admission = ports.admit(asking(), now=1)
            ports.apply(seen(stored(admission, name)), now=1)
            ports.sync([], listed_at=0, now=1)
            results.append((port_of(admission), ring.next(), indices.occupy(worker(name, claim=turn + 1), "n1")))
        return results

    with ThreadPoolExecutor(8) as pool:
        numbers, turns, wins = zip(*(one for batch in pool.map(work, range(8)) for one in batch), strict=True)
    assert sorted(numbers) == held(ports) == list(range(42000, 42400))
    assert (sorted(turns), sum(wins)) == (sorted([*range(1, 9)] * 50), 50)


@pytest.mark.parametrize("value", [ga.Owner("ml", "a", "6f1c"), ga.Quantity("1.5Gi")], ids=repr)
def test_a_pickle_names_no_private_module(value):
    assert (pickle.loads(pickle.dumps(value)), b"_core" in pickle.dumps(value)) == (value, False)
