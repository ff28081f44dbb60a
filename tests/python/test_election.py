import pytest

import gpualloc as ga
from control_plane import MERGE_PATCH, ApiError


@pytest.mark.apiserver
def test_the_api_server_lets_one_replica_take_the_lease(apiserver):
    namespace = apiserver.new_namespace()
    path = apiserver.path("coordination.k8s.io/v1", "Lease", namespace, "lead")
    first, second = (ga.Election(namespace, "lead", name, duration=6) for name in ("first", "second"))
    assert first.period == 0.75

    late = second.step(None, now=100)
    lease = apiserver.create(first.step(None, now=100)["body"])
    first.confirm(lease, now=100)
    with pytest.raises(ApiError, match="409"):
        apiserver.create(late["body"])
    assert (first.leading(now=103), first.leading(now=104), first.term) == (True, False, 1)

    renewal = first.step(lease, now=101)
    assert second.step(lease, now=101) is None
    second.confirm(apiserver.request("PATCH", path, second.step(lease, now=107)["body"], MERGE_PATCH), now=107)
    with pytest.raises(ApiError, match="409"):
        apiserver.request("PATCH", path, renewal["body"], MERGE_PATCH)
    assert second.leading(now=107)

    freed = apiserver.request("PATCH", path, second.resign()["body"], MERGE_PATCH)
    assert first.step(freed, now=108)["body"]["spec"]["leaseTransitions"] == 2
