import pytest

from control_plane import control_plane

pytest.register_assert_rewrite("planning")


@pytest.fixture(scope="session")
def apiserver(tmp_path_factory):
    """One real API server for the whole session. Mark the tests that use it `apiserver`."""
    with control_plane(tmp_path_factory.mktemp("control-plane")) as server:
        yield server
