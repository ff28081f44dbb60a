"""The example operator as its own process, under its own RBAC. Its invariants are read from the API servers."""

import contextlib
import importlib
import ipaddress
import itertools
import json
import signal
import socket
import subprocess

import pytest
import yaml

from control_plane import MERGE_PATCH, ApiError
from dpf_objects import conditions, dpu_cluster, network, selecting, subnet
from gpualloc import dpf
from gpualloc import tensor_fusion as tf
from operator_rig import (
    EXAMPLE,
    History,
    Replica,
    account,
    clusters,
    command,
    controller_manager,
    make_certificate,
    manifest,
    until,
)
from planning import merged
from support import shared
from tf_pods import KEYS, asking

apiserver = pytest.mark.apiserver
DPU_CLUSTER = ("provisioning.dpu.nvidia.com/v1alpha1", "DPUCluster")
IPAM = (dpf.API_VERSION, "DPUServiceIPAM")
POOLS = [(dpf.POOL_API_VERSION, "IPPool"), (dpf.POOL_API_VERSION, "CIDRPool")]
NOT_LEADER = "this replica is not the leader"


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with clusters(tmp_path_factory.mktemp("operator"), 3) as servers:
        yield servers


@pytest.fixture(scope="module")
def home(servers):
    return servers[0]


@pytest.fixture(scope="module")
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


def patch(server, one, change, subresource=""):
    path = server.path(one["apiVersion"], one["kind"], one["metadata"]["namespace"], one["metadata"]["name"])
    return server.request("PATCH", path + subresource, change, MERGE_PATCH)


def delete(server, one):
    path = server.path(one["apiVersion"], one["kind"], one["metadata"]["namespace"], one["metadata"]["name"])
    server.request("DELETE", path, {"gracePeriodSeconds": 0})


def offer(server, pod, query=""):
    """The created pod, or the refusal. Like any client it tries again while no leader answers."""

    def attempt():
        try:
            return server.request("POST", server.path("v1", "Pod", pod["metadata"]["namespace"]) + query, pod)
        except ApiError as refusal:
            return None if NOT_LEADER in str(refusal) or "failed calling webhook" in str(refusal) else refusal

    return until(attempt, "a leader's answer")


def dry_run(server, pod):
    return offer(server, pod, "?dryRun=All")


def port_of(pod):
    return pod["spec"]["containers"][0]["ports"][0].get("hostPort")


def leading(replica):
    """Makes the replica the webhook, and waits until the API server admits through it."""
    replica.register()
    until(lambda: (replica.review(asking()) or {}).get("allowed"), "the replica to lead")
    until(lambda: port_of(dry_run(replica.server, asking(ns="default"))), "the webhook to take effect")
    return replica


def limited(pod, limits):
    return merged(pod, {"spec": {"containers": [pod["spec"]["containers"][0] | {"resources": {"limits": limits}}]}})


def limit_quota(server, namespace, hard):
    """With the status that a quota controller would write."""
    metadata = {"namespace": namespace, "name": "quota"}
    status = {"hard": hard, "used": dict.fromkeys(hard, "0")}
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": hard}}
    server.create(quota | {"status": status})


@apiserver
def test_one_admission_gives_a_scheduler_a_claim_and_a_port(home, start, tmp_path):
    config = tmp_path / "devices.json"
    config.write_text(json.dumps({"scheduler": {"name": "gpus"}}))
    operator = leading(start("--host-ports=30000-30010", f"--device-config={config}", as_pod=True))
    namespace = home.new_namespace()
    pod = merged(asking("w", ns=namespace), {"metadata": {"labels": {KEYS.component: "worker"}}})
    pod = limited(merged(pod, {"metadata": {"annotations": {KEYS.index: "99"}}}), {"nvidia.com/gpumem": "3000"})

    stored = offer(home, pod)
    assert stored["spec"]["schedulerName"] == "gpus"
    assert stored["spec"]["containers"][0]["resources"]["limits"] == {
        "nvidia.com/gpu": "1",
        "nvidia.com/gpumem": "3k",
        "tensor-fusion.ai/index_0": "1",
    }
    assert (port_of(stored), stored["metadata"]["annotations"][KEYS.port_number]) == (30000, "30000")
    assert KEYS.index not in stored["metadata"]["annotations"]

    refusal = offer(home, merged(pod, {"metadata": {"name": "pinned"}, "spec": {"nodeName": "n1"}}))
    assert (refusal.code, "would skip the scheduler" in str(refusal)) == (403, True)
    assert port_of(dry_run(home, asking(ns=namespace))) == 30001

    limit_quota(home, namespace, {"limits.nvidia.com/gpumem": "1000"})
    unlabelled = merged(pod, {"metadata": {"name": "large", "labels": None}})
    until(lambda: "exceeds the quota of namespace" in str(dry_run(home, unlabelled)), "the quota to count")

    operator.process.terminate()
    assert operator.process.wait(120) == 0
    bare = {"metadata": {"namespace": namespace, "name": "bare"}, "spec": asking()["spec"]}
    assert home.request("POST", home.path("v1", "Pod", namespace), bare)["spec"]["schedulerName"] == "default-scheduler"
    with pytest.raises(ApiError, match="failed calling webhook"):
        home.create(asking(ns=namespace))


@apiserver
def test_50_replicas_get_50_ports_and_nothing_leaks(home, start):
    every_port = list(range(42000, 42060))
    operator = leading(start("--host-ports=42000-42060", "--reservation=8"))
    namespace, full = home.new_namespace(), home.new_namespace()
    history = History([(home, "v1", "Pod")], namespace)
    template = asking(ns=namespace)
    template = {"metadata": {"labels": template["metadata"]["labels"]}, "spec": template["spec"]}
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": namespace, "name": "web"}}
    spec = {"replicas": 50, "selector": {"matchLabels": template["metadata"]["labels"]}, "template": template}
    nudges = itertools.count()

    def pods():
        return home.list("v1", "Pod", namespace)

    def ports_at(replicas):
        def scaled():  # Each change ends the ReplicaSet's back-off, which grows while the webhook is away.
            notes = {"annotations": {"nudge": str(next(nudges) // 5)}}
            patch(home, deployment, {"metadata": notes, "spec": {"replicas": replicas}})
            return len(pods()) == replicas

        until(scaled, f"{replicas} pods")
        return sorted(map(port_of, pods()))

    assert {port_of(dry_run(home, asking(ns=namespace))) for _ in range(len(every_port) + 1)} == {42000}

    with controller_manager(home):
        home.create(deployment | {"spec": spec})
        until(lambda: len(pods()) >= 10, "the first pods")
        operator.kill()
        operator.start()
        ports = ports_at(50)
        assert len(set(ports)) == 50
        assert set(ports) < set(every_port)

        # The webhook is not told of these refusals, so their reservations use up the range, until they expire.
        limit_quota(home, full, {"pods": "0"})
        until(lambda: "exceeded quota" in str(dry_run(home, asking(ns=full))), "the quota to count")
        until(lambda: "no available port" in str(offer(home, asking(ns=full))), "the range to be used up")
        assert home.list("v1", "Pod", full) == []
        assert ports_at(60) == every_port

        operator.kill()
        for pod in pods()[::4]:
            delete(home, pod)
        operator.start()
        assert ports_at(60) == every_port
        assert "no available port" in str(offer(home, asking(ns=namespace)))

    for state in history.states():
        assert len({port_of(pod) for pod in state}) == len(state)


@apiserver
def test_only_the_leader_admits_and_index_locks_outlive_it(home, start):
    flags = "--host-ports=50000-50010", "--lease=8"
    first = leading(start(*flags))
    namespace = home.new_namespace()
    history = History([(home, "v1", "Pod")], namespace)

    def refusal(replica):
        answer = until(lambda: replica.review(asking()), "the replica to listen")
        return answer["allowed"], answer["status"]["code"], NOT_LEADER in answer["status"]["message"]

    def bound_worker(name, node):
        pod = merged(asking(name, ns=namespace), {"metadata": {"labels": {KEYS.component: "worker"}}})
        stored = offer(home, limited(pod, tf.encode_claim(5)))
        binding = {"metadata": {"name": name}, "target": {"kind": "Node", "name": node}}
        home.request("POST", home.path("v1", "Pod", namespace, name) + "/binding", binding)
        return stored

    def holders(pods):
        pending = (pod for pod in pods if pod["status"]["phase"] == "Pending")
        return {
            pod["metadata"]["name"]: (pod["spec"]["nodeName"], pod["metadata"]["annotations"][KEYS.index])
            for pod in pending
            if KEYS.index in pod["metadata"]["annotations"]
        }

    def expect(**nodes):
        wanted = {name: (node, "5") for name, node in nodes.items()}
        until(lambda: holders(home.list("v1", "Pod", namespace)) == wanted, f"the locks to be {wanted}")

    a = bound_worker("a", "n1")
    expect(a="n1")
    b = bound_worker("b", "n1")
    bound_worker("elsewhere", "n2")
    expect(a="n1", elsewhere="n2")
    patch(home, a, {"status": {"phase": "Running"}}, "/status")
    expect(b="n1", elsewhere="n2")
    bound_worker("c", "n1")

    second = start(*flags)
    assert refusal(second) == (False, 503, True)
    first.process.send_signal(signal.SIGSTOP)
    delete(home, b)
    expect(c="n1", elsewhere="n2")
    first.process.send_signal(signal.SIGCONT)
    assert refusal(first) == (False, 503, True)
    assert port_of(offer(leading(second).server, asking("d", ns=namespace))) == port_of(b)

    for state in history.states():
        assert len(set(holders(state).values())) == len(holders(state))
        assert len({port_of(pod) for pod in state}) == len(state)


def definition(api_version, kind):
    group, version = api_version.split("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    served = {"name": version, "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{names['plural']}.{group}"},
        "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": [served]},
    }


def pool_definition(api_version, kind):
    """nv-ipam's own where it is at hand. The test is worth running without its schema too."""
    try:
        return yaml.safe_load(shared(f"data/dpf/nv-ipam.nvidia.com_{kind.lower()}s.yaml").read_text())
    except pytest.skip.Exception:
        return definition(api_version, kind)


def open_addresses(pool):
    """What nv-ipam may hand out from the pool."""
    spec = pool["spec"]
    space = ipaddress.ip_network(spec.get("subnet") or spec["cidr"])
    addresses = {int(address) for address in (space.hosts() if "subnet" in spec else space)}
    for closed in spec.get("exclusions", []):
        first, last = (int(ipaddress.ip_address(closed[end])) for end in ("startIP", "endIP"))
        addresses -= set(range(first, last + 1))
    return addresses - ({int(ipaddress.ip_address(spec["gateway"]))} if "gateway" in spec else set())


@apiserver
def test_no_two_pools_share_an_address_as_clusters_come_and_go(home, servers, start, tmp_path):
    namespace, dpus = home.new_namespace(), dict(zip("abc", servers, strict=True))  # The home cluster is `a` too.
    folder = tmp_path / "kubeconfigs"
    folder.mkdir()
    home.install([definition(*DPU_CLUSTER), definition(*IPAM)])
    credentials = {name: account(server, "dpu-cluster-rbac") for name, server in dpus.items()}
    for name, server in dpus.items():
        server.install(pool_definition(*kind) for kind in POOLS)
        (folder / f"{namespace}_{name}").write_text(credentials[name])
    history = History([(server, *kind) for server in servers for kind in POOLS], namespace)

    def add(name):
        return home.create(dpu_cluster(name, namespace, on="yes"))

    def pools():
        found = {name: [pool for kind in POOLS for pool in dpus[name].list(*kind, namespace)] for name in dpus}
        return {name: [open_addresses(pool) for pool in some] for name, some in found.items() if some}

    def ipams():
        return [
            ipam for ipam in home.list(*IPAM, namespace) if "status" in ipam and ipam["metadata"]["name"] in parents
        ]

    def settled(names):
        def check():
            held = [
                "".join(entry["dpuCluster"][-1] for entry in ipam["status"].get("dpuClusterAllocations", []))
                for ipam in ipams()
                if conditions(ipam)["DPUIPAMObjectReconciled"][0] == "True"
            ]
            found = pools()
            return (
                held == [names] * 2 and {name: len(found[name]) for name in found} == dict.fromkeys(names, 2) and found
            )

        return until(check, f"pools in {names}")

    def reported(text):
        until(lambda: [text in conditions(one)["DPUIPAMObjectReconciled"][2] for one in ipams()] == [True] * 2, text)

    # Each has room for two clusters, so a third can only have the blocks of one that left.
    parents = {"ips": subnet("10.0.0.0/26", size=10, quota=3), "prefixes": network("10.1.0.0/24", size=26, quota=2)}
    for name, parent in parents.items():
        home.create(merged(selecting(parent, on="yes"), {"metadata": {"namespace": namespace, "name": name}}))
    # The DPU clusters refuse this one's pools, and it is planned first.
    bad = merged(subnet("10.2.0.0/24", gateway="10.2.0.1"), {"spec": {"metadata": {"labels": {"k": "not a label"}}}})
    bad = home.create(merged(bad, {"metadata": {"namespace": namespace, "name": "bad"}}))
    a, b = add("a"), add("b")
    operator = start(f"--dpu-kubeconfigs={folder}")
    before = settled("ab")
    path = home.path(*IPAM, namespace, "bad")
    until(lambda: "not a label" in str(home.request("GET", path).get("status")), "the refusal to be reported")
    delete(home, bad)

    # While no operator runs, one cluster is deleted, its API server and pools living on, and another is added.
    operator.kill()
    delete(home, a)
    c = add("c")
    (folder / f"{namespace}_a").write_text(credentials["a"].replace('"token": "', '"token": "wrong'))
    operator.start()
    until(lambda: "401 Unauthorized" in operator.log.read_text(), "the deleted cluster to be tried")
    assert pools() == before
    (folder / f"{namespace}_a").write_text(credentials["a"])
    assert settled("bc") == {"b": before["b"], "c": before["a"]}

    # A cluster is deselected while it cannot be reached: its blocks wait for its pools.
    (folder / f"{namespace}_b").unlink()
    patch(home, b, {"metadata": {"labels": None}})
    reported(f"cluster {namespace}/b: has no kubeconfig")
    operator.kill()
    add("a")
    operator.start()
    reported(f"no free block left for cluster {namespace}/a")
    assert pools() == {"b": before["b"], "c": before["a"]}
    (folder / f"{namespace}_b").write_text(credentials["b"])
    assert settled("ac") == {"a": before["b"], "c": before["a"]}

    # The operator is killed in the middle of a change.
    patch(home, c, {"metadata": {"labels": None}})
    patch(home, b, {"metadata": {"labels": {"on": "yes"}}})
    until(lambda: len(pools().get("c", [])) < 2, "the first deletion")
    operator.kill()
    operator.start()
    assert settled("ab") == {"a": before["b"], "b": before["a"]}

    for ipam in ipams():
        delete(home, ipam)
    until(lambda: not ipams(), "the finalizers to go")
    assert pools() == {}
    operator.kill()

    most = 0
    for state in history.states():
        addresses = [open_addresses(pool) for pool in state]
        assert all(addresses)
        assert not any(one & other for one, other in itertools.combinations(addresses, 2)), state
        most = max(most, len(state))
    assert most == 4


@apiserver
def test_the_deployment_is_valid_and_restricted(home, kubeconfig):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    home.request("PATCH", home.path("v1", "Namespace", name="gpualloc"), {"metadata": {"labels": labels}}, MERGE_PATCH)
    deployment, service = manifest("deployment")
    pod = merged({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}}, deployment["spec"]["template"])
    for one in (deployment, service, pod):
        path = home.path(one["apiVersion"], one["kind"], "gpualloc")
        assert home.request("POST", f"{path}?dryRun=All&fieldValidation=Strict", one)["kind"] == one["kind"]


@apiserver
def test_a_listing_has_every_page(home, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    with contextlib.closing(importlib.import_module("kube_api").Api(str(home.kubeconfig))) as api:
        assert len(listed := api.list("v1", "Namespace", limit="1")) > 1
    assert listed == home.list("v1", "Namespace")


@apiserver
def test_a_server_with_another_certificate_is_not_trusted(home, kubeconfig, tmp_path):
    make_certificate(tmp_path)
    other = tmp_path / "kubeconfig"
    other.write_text(kubeconfig.read_text().replace(str(home.certificate), str(tmp_path / "tls.crt")))
    assert "CERTIFICATE_VERIFY_FAILED" in complaint(other, f"--tls={tmp_path}")


def complaint(kubeconfig, *flags):
    result = subprocess.run(**command(kubeconfig, *flags), capture_output=True, text=True, timeout=120)
    assert (result.returncode, "Traceback" in result.stderr) == (2, False), result.stderr
    return result.stderr


@pytest.mark.parametrize(
    ("scheme", "cluster", "flags", "message"),
    [
        ("https", {"insecure-skip-tls-verify": True}, [], "without insecure-skip-tls-verify"),
        ("http", {}, [], "must use https"),
        ("https", {"certificate-authority": "absent"}, [], "kubeconfig: File does not exist"),
        ("https", {}, ["--host-ports=70000-70010"], "70000"),
        ("https", {}, [f"--tls={EXAMPLE}"], "needs a tls.crt and its tls.key"),
    ],
    ids=["unverified", "plain", "malformed", "range", "certificate"],
)
def test_bad_settings_stop_it_with_a_message(tmp_path, scheme, cluster, flags, message):
    make_certificate(tmp_path)
    with socket.socket() as nobody:
        nobody.bind(("127.0.0.1", 0))
        server = f"{scheme}://127.0.0.1:{nobody.getsockname()[1]}"
        config = {
            "clusters": [{"name": "c", "cluster": {"server": server, **cluster}}],
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "current-context": "c",
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        assert message in complaint(tmp_path / "kubeconfig", f"--tls={tmp_path}", *flags)
