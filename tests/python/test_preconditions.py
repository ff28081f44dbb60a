"""Every conditional write repeats its condition in `precondition`, and the API server honours it."""

import pytest

import gpualloc as ga
from control_plane import MERGE_PATCH, ApiError, definition
from gpualloc import tensor_fusion as tf
from hami_objects import NOW, cluster_of, gpu, gpu_node, pod
from planning import merged
from tf_pods import seen, worker

LOCKED = {"metadata": {"resourceVersion": "7", "annotations": {ga.vendors.LOCK_KEY: "2026-01-05T10:20:43Z,ml,web"}}}


def stored_pod():
    return merged(pod(gpu(1000)), {"metadata": {"namespace": "ml", "name": "web", "uid": "u", "resourceVersion": "9"}})


def test_a_bind_states_its_conditions():
    cluster = cluster_of(merged(gpu_node(), {"metadata": {"resourceVersion": "7"}}))
    writes = cluster.bind(stored_pod(), gpu_node()["metadata"]["name"], now=NOW)
    assert [write["precondition"] for write in (writes.lock, writes.bind, writes.label)] == [
        {"resource_version": "7"},
        {"uid": "u", "resource_version": "9"},
        {"uid": "u"},
    ]


def test_a_stray_lock_is_revoked_on_conditions():
    node = merged(gpu_node(), LOCKED)
    assert (ga.vendors.lock_holder(node), ga.vendors.lock_holder(gpu_node())) == (ga.Owner("ml", "web"), None)
    call_off, unlock = ga.vendors.revoke_lock(node, stored_pod())
    assert call_off["body"]["metadata"]["annotations"] == {ga.vendors.REVOKED_KEY: "9"}
    assert (call_off["precondition"], unlock["precondition"]) == ({"resource_version": "9"}, {"resource_version": "7"})
    assert ga.vendors.revoke_lock(node, None) == [unlock]


def test_a_handover_and_a_renewal_state_their_conditions():
    indices = tf.Indices()
    indices.sync([])
    (handover,) = indices.apply(seen(worker("w", claim=1, node="n1")))
    assert handover["precondition"] == {"uid": "uid-w"}
    renewal = ga.Election("ml", "lead", "a").step({"metadata": {"resourceVersion": "3"}})
    assert renewal["precondition"] == {"resource_version": "3"}


@pytest.mark.apiserver
def test_only_a_resource_version_guards_the_status_of_a_custom_resource(apiserver):
    """So a plan's first patch of an object carries that. The manual warns of the later ones."""
    apiserver.install([definition("example.com/v1", "Guarded")])
    metadata = {"namespace": apiserver.new_namespace(), "name": "g"}
    made = apiserver.create({"apiVersion": "example.com/v1", "kind": "Guarded", "metadata": metadata})
    path = apiserver.path("example.com/v1", "Guarded", **metadata)

    def refusal(where, **condition):
        try:
            apiserver.request(
                "PATCH", where, {"metadata": condition, "spec": {"a": 1}, "status": {"a": 1}}, MERGE_PATCH
            )
        except ApiError as failure:
            return failure.code

    assert (refusal(path, uid="another"), refusal(f"{path}/status", uid="another")) == (422, None)
    assert refusal(f"{path}/status", resourceVersion=made["metadata"]["resourceVersion"]) == 409
