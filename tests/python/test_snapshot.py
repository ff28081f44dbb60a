import pytest

import gpualloc as ga
from control_plane import ApiError
from planning import ApiStore, MemoryStore


def thing(name, kind="ConfigMap", **metadata):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": "ns", **metadata}}


def test_it_tells_none_from_not_listed():
    snapshot = ga.Snapshot([thing("a"), thing("s", "Secret")], kinds=["ConfigMap", "Pod"])
    assert snapshot.find("ConfigMap", ("ns", "a")) == thing("a")
    assert snapshot.find("Pod", ("ns", "a")) is None
    with pytest.raises(ga.Error, match="no listing of Secret objects"):
        snapshot.find("Secret", ("ns", "s"))
    assert not ga.Snapshot().listed("Pod")
    assert ga.Snapshot([]).listed("Pod")
    assert not ga.Snapshot([]).listed("Pod", cluster="d/a")


def test_a_listing_replaces_only_its_kinds_and_cluster():
    snapshot = ga.Snapshot([thing("a"), thing("s", "Secret")])
    snapshot.sync([thing("b")], cluster="d/a")
    snapshot.sync({"kind": "ConfigMapList", "items": [{"metadata": {"name": "c"}}]}, ["ConfigMap"])
    assert snapshot.find("ConfigMap", ("ns", "a")) is None
    assert snapshot.find("ConfigMap", (None, "c"))["kind"] == "ConfigMap"
    assert snapshot.find("Secret", ("ns", "s"))
    assert snapshot.find("ConfigMap", ("ns", "b"), cluster="d/a")


def test_an_unreachable_cluster_has_nothing_listed_until_it_is_synced():
    snapshot = ga.Snapshot()
    snapshot.sync([thing("a")], cluster="d/a")
    snapshot.mark_unreachable("d/a", "timed out")
    with pytest.raises(ga.Error, match="cluster d/a: timed out"):
        snapshot.find("ConfigMap", ("ns", "a"), cluster="d/a")
    snapshot.sync([], cluster="d/a")
    assert snapshot.listed("ConfigMap", cluster="d/a")


def test_listing_one_kind_of_an_unreachable_cluster_revives_no_other():
    snapshot = ga.Snapshot()
    snapshot.sync([thing("a"), thing("s", "Secret")], cluster="d/a")
    snapshot.mark_unreachable("d/a")
    snapshot.sync([thing("c"), thing("b")], ["ConfigMap"], cluster="d/a")
    assert snapshot.list("ConfigMap", cluster="d/a") == [thing("b"), thing("c")]
    assert (snapshot.listed("Secret", cluster="d/a"), snapshot.knows("d/a")) == (False, True)
    snapshot.forget("d/a")
    assert (snapshot.listed("ConfigMap", cluster="d/a"), snapshot.knows("d/a")) == (False, False)


@pytest.mark.parametrize("kind", ["MODIFIED", "DELETED"])
def test_an_event_older_than_the_object_known_is_dropped(kind):
    snapshot = ga.Snapshot([thing("a", resourceVersion="10")])
    snapshot.apply({"type": kind, "object": thing("a", resourceVersion="9")})
    assert snapshot.list("ConfigMap") == [thing("a", resourceVersion="10")]


def test_a_late_deletion_spares_a_namesake():
    snapshot = ga.Snapshot([])
    snapshot.apply({"type": None, "object": thing("a", uid="new", labels={"k": "v"})})
    snapshot.apply({"type": "BOOKMARK", "object": {"metadata": {}}})
    snapshot.apply({"type": "DELETED", "object": thing("a", uid="old")})
    assert snapshot.find("ConfigMap", ("ns", "a"))
    snapshot.apply({"type": "DELETED", "object": thing("a", uid="new")})
    assert snapshot.find("ConfigMap", ("ns", "a")) is None


@pytest.mark.parametrize(
    ("listing", "problem"),
    [
        ([{"metadata": {"name": "a"}}], "object a: kind: is missing"),
        ({"kind": "List", "items": [], "metadata": {"continue": "x"}}, "one page"),
        ({"kind": "Status", "message": "forbidden"}, "failed request"),
    ],
)
def test_a_bad_listing_changes_nothing(listing, problem):
    snapshot = ga.Snapshot([thing("a")])
    with pytest.raises(ga.Error, match=problem):
        snapshot.sync(listing)
    assert snapshot.find("ConfigMap", ("ns", "a"))


def test_a_nameless_object_is_a_finding():
    snapshot = ga.Snapshot([{"kind": "Pod", "metadata": 7}, 3, thing("a", labels=[1])])
    assert [finding["code"] for finding in snapshot.findings] == ["unreadable"] * 2
    assert snapshot.find("ConfigMap", ("ns", "a"))


@pytest.mark.apiserver
@pytest.mark.parametrize("real", [False, True])
def test_the_model_store_acts_like_the_api_server(apiserver, real):
    store = ApiStore(apiserver, [{"api_version": "v1", "kind": "ConfigMap"}]) if real else MemoryStore()
    namespace = apiserver.new_namespace()
    where = ("v1", "ConfigMap", namespace, "model")
    body = thing("model", namespace=namespace)
    store.apply(where, body | {"data": {"a": "1", "b": "2"}}, "me")
    stale = store.get("ConfigMap", "model")["metadata"]["resourceVersion"]
    store.edit("ConfigMap", "model", {"data": {"c": "3"}, "metadata": {"finalizers": ["example.com/hold"]}})
    store.apply(where, body | {"data": {"a": "1"}}, "me")
    assert store.get("ConfigMap", "model")["data"] == {"a": "1", "c": "3"}
    with pytest.raises(ApiError, match="409"):
        store.patch(where, {"metadata": {"resourceVersion": stale}, "data": {"a": "9"}})
    with pytest.raises(ApiError, match="409"):
        store.delete(where, {"preconditions": {"uid": "another"}})
    store.remove("ConfigMap", "model")
    assert store.get("ConfigMap", "model")["metadata"]["deletionTimestamp"]
    store.edit("ConfigMap", "model", {"metadata": {"finalizers": []}})
    assert store.get("ConfigMap", "model") is None
