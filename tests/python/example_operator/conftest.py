import pytest

from control_plane import MERGE_PATCH, api_servers

from .rig import (
    Replica,
    account,
)


@pytest.fixture(scope="package")
def servers(tmp_path_factory):
    with api_servers(*(tmp_path_factory.mktemp("operator") for _ in range(3))) as servers:
        yield servers


@pytest.fixture(scope="package")
def home(servers):
    return servers[0]


@pytest.fixture(scope="package")
def kubeconfig(home):
    file = home.kubeconfig.with_name("operator.kubeconfig")
    file.write_text(account(home, "rbac"))
    return file


@pytest.fixture
def start(home, kubeconfig, tmp_path):
    """Starts a replica. The first finds the Lease free."""
    replicas = []

    def start(*flags, as_pod=False):
        replicas.append(Replica(home, kubeconfig, tmp_path / f"replica-{len(replicas)}.log", *flags))
        if as_pod:
            replicas[-1].as_pod(tmp_path)
        return replicas[-1].start()

    home.request("PATCH", lease_path(home), {"spec": None}, MERGE_PATCH)
    yield start
    for replica in replicas:
        replica.kill()
        print(replica.log.read_text()[-5000:])
    for namespace in {pod["metadata"]["namespace"] for pod in home.list("v1", "Pod")}:
        home.request("DELETE", home.path("v1", "Pod", namespace), {"gracePeriodSeconds": 0})
    assert not any("is forbidden" in replica.log.read_text() for replica in replicas)


def lease_path(home):
    return home.path("coordination.k8s.io/v1", "Lease", "gpualloc", "gpualloc-operator")
