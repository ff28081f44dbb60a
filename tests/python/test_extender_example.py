"""examples/extender against a real control plane. `pytest -s` prints the figures that docs/extender.md quotes."""

import base64
import contextlib
import json
import random
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from control_plane import MERGE_PATCH, control_plane
from extender_nodes import (
    CORES,
    LOCK,
    MEMORY,
    SLOTS,
    Kubelets,
    annotations,
    asks,
    gpu_node,
    gpu_pod,
    gpu_pods,
    grants,
    node_of,
    overcommitted,
    usage,
)
from extender_site import LEASE_SECONDS, PROGRAM, Replica, Site, environment, require_extender, until
from support import ALIASES

VENDORS = ("NVIDIA", "MR-V100")


@pytest.fixture
def site(tmp_path):
    require_extender()
    with control_plane(tmp_path) as api, contextlib.ExitStack() as stack:
        yield Site(api, tmp_path, stack)


def create(site, objects):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(site.api.create, objects))


def locks(site):
    return {
        node["metadata"]["name"]: annotations(node)[LOCK]
        for node in site.api.list("v1", "Node")
        if LOCK in annotations(node)
    }


def refusal(pod):
    scheduled = [one for one in pod["status"].get("conditions", []) if one["type"] == "PodScheduled"]
    return scheduled[0]["message"] if scheduled and scheduled[0].get("reason") == "Unschedulable" else None


def audit(site, kubelets):
    """Each bound pod has what it asked for, on its own node; no device is over-committed; no lock is left."""
    until(lambda: not locks(site), "every node lock to be released")
    pods = gpu_pods(site.api.list("v1", "Pod"))
    for pod in pods:
        vendor, count, memory, cores = asks(pod)
        held = [(device.rpartition("/")[0], *share) for device, *share in grants(pod)]
        assert held == ([(f"{node_of(pod)}/{vendor}", memory, cores)] * count if node_of(pod) else [])
        assert len({device for device, *_ in grants(pod)}) == len(held)
    assert overcommitted(pods) == {}
    assert kubelets.faults == []
    return pods


def reported_memory(replica):
    prefix = "gpualloc_device_memory_used_mib{"
    samples = replica.metrics().items()
    return {name.split('"')[-2]: value for name, value in samples if name.startswith(prefix) and value}


@pytest.mark.apiserver
def test_300_pods_on_20_nodes(site):
    nodes = {f"node-{number}": VENDORS[number % 2] for number in range(20)}
    create(site, [gpu_node(name, vendor, 4) for name, vendor in nodes.items()])
    team = site.api.new_namespace()
    quota = {"metadata": {"name": "gpus", "namespace": team}, "spec": {"hard": {"limits.nvidia.com/gpumem": "4096"}}}
    site.api.create({"apiVersion": "v1", "kind": "ResourceQuota", **quota})
    rng = random.Random(1)
    offered = [gpu_pod(f"quota-{number}", "NVIDIA", 2048, namespace=team) for number in range(4)]
    offered += [gpu_pod(f"huge-{vendor.lower()}", vendor, 2 * MEMORY) for vendor in VENDORS]
    offered += [gpu_pod(f"pair-{number}", "NVIDIA", 2048, count=2) for number in range(10)]
    for number in range(300 - len(offered)):
        share = rng.choice([2048, 4096, 4096, 8192]), rng.choice([10, 20, 30])
        offered.append(gpu_pod(f"pod-{number}", rng.choice(VENDORS), *share))
    site.start_replica()
    site.start_replica(in_cluster=True)
    leader = site.leader()

    def fits(pod, pods, used):
        vendor, count, memory, cores = asks(pod)
        if pod["metadata"]["namespace"] == team:
            return sum(bool(node_of(other)) for other in pods if other["metadata"]["namespace"] == team) < 2
        for node in (name for name in nodes if nodes[name] == vendor):
            uses = (used[f"{node}/{vendor}/{index}"] for index in range(4))
            if sum(a + memory <= MEMORY and b + cores <= CORES and c < SLOTS for a, b, c in uses) >= count:
                return True
        return False

    def settled():
        before = len(kubelets.started)
        time.sleep(1)
        if len(kubelets.started) != before:
            return False
        pods = site.api.list("v1", "Pod")
        used = usage(pods)
        return all(
            pod["status"]["phase"] == "Running" or (not node_of(pod) and refusal(pod) and not fits(pod, pods, used))
            for pod in pods
        )

    with Kubelets(site.api) as kubelets:
        site.start_scheduler()
        create(site, offered[:4])
        until(lambda: len(kubelets.started) == 2, "the quota to be used while there is room")
        create(site, offered[4:])
        until(settled, "every pod that fits to run")
        pods = audit(site, kubelets)

    refused = {pod["metadata"]["name"]: refusal(pod) for pod in pods if not node_of(pod)}
    over_quota = [name for name in refused if name.startswith("quota-")]
    assert len(over_quota) == 2
    assert all("ResourceQuotaNotFit" in refused.pop(name) for name in over_quota)
    assert all("CardInsufficientMemory" in refused.pop(f"huge-{vendor.lower()}") for vendor in VENDORS)
    assert not any("forbidden" in replica.log() for replica in site.replicas)
    assert refused, "the pods were meant to fill the devices"
    assert all("CardInsufficient" in why for why in refused.values())
    assert all(pod["metadata"]["labels"] == {"hami.io/vgpu-node": node_of(pod)} for pod in pods if node_of(pod))
    assert sum(replica.metrics()["gpualloc_binds_total"] for replica in site.replicas) == len(kubelets.bound_at)
    assert reported_memory(leader) == {device: use[0] for device, use in usage(pods).items()}
    times = sorted(kubelets.bound_at.values())[2:]
    span = times[-1] - times[0]
    print(f"\n{len(times)} of the other 296 pods bound in {span:.1f} s: {(len(times) - 1) / span:.1f} a second")


@pytest.mark.apiserver
def test_scheduling_goes_on_through_a_kill_a_pause_and_an_api_server_restart(site):
    """Four waves of pods fill the devices exactly, so a leak leaves a pod out and a double grant over-commits."""
    create(site, [gpu_node(f"node-{number}", VENDORS[number % 2], 4) for number in range(6)])
    site.brisk = True
    gate = site.start_gate()
    for in_cluster in (True, False, True):
        site.start_replica(in_cluster)
    site.start_scheduler()
    kubelets = site.stack.enter_context(Kubelets(site.api))

    def offer(wave):
        """Returns the leader, caught between taking a node's lock and hearing how its Binding went."""
        gate.hold_next()
        create(site, [gpu_pod(f"{wave}-{number}", VENDORS[number % 2], MEMORY // 4) for number in range(24)])
        held = until(lambda: gate.held, "a Binding")
        assert locks(site)[held["target"]["name"]].endswith("," + held["metadata"]["name"])
        return site.leader()

    def wait_for_pods(count):
        until(lambda: len(kubelets.started) == count, f"{count} pods to run")

    def recover(event, count, old=None):
        began = time.monotonic()
        new = site.leader(but=old)
        served = time.monotonic() - began
        gate.release()
        if old:
            old.process.send_signal(signal.SIGCONT)
        wait_for_pods(count)
        bound = max(kubelets.bound_at.values()) - began
        print(f"\n{event}: a leader served after {served:.1f} s, and the wave was bound after {bound:.1f} s")
        return new

    first = offer("killed")
    first.kill()
    recover(f"SIGKILL, with a Lease of {LEASE_SECONDS} s", 24, first)

    second = offer("paused")
    second.process.send_signal(signal.SIGSTOP)
    third = recover("SIGSTOP", 48, second)
    assert third.metrics()["gpualloc_revoked_locks_total"] >= 1

    offer("restarted")
    site.restart_apiserver()
    recover("API server ready again", 72)
    until(lambda: all("has expired; listing again" in one.log() for one in (second, third)), "a 410 on each replica")

    last = offer("stopped")
    last.process.terminate()
    assert last.process.wait(60) == 0
    recover("SIGTERM", 96, last)
    assert [use[0] for use in usage(audit(site, kubelets)).values()] == [MEMORY] * 24

    # What a finished or deleted pod held is granted again, and only that.
    site.api.request("DELETE", "/api/v1/namespaces/default/pods/killed-0?gracePeriodSeconds=0")
    finished = {"status": {"phase": "Succeeded"}}
    site.api.request("PATCH", "/api/v1/namespaces/default/pods/paused-0/status", finished, MERGE_PATCH)
    until(lambda: sum(reported_memory(site.leader()).values()) == 94 * MEMORY // 4, "two shares to be free")
    create(site, [gpu_pod(f"extra-{number}", "NVIDIA", MEMORY // 4) for number in range(3)])
    wait_for_pods(98)
    until(lambda: any(refusal(pod) for pod in site.api.list("v1", "Pod")), "the third to be refused")
    assert sum(not node_of(pod) for pod in audit(site, kubelets)) == 1


def bind_arguments(pod, node):
    metadata = pod["metadata"]
    return {"PodName": metadata["name"], "PodNamespace": metadata["namespace"], "PodUID": metadata["uid"], "Node": node}


@pytest.mark.apiserver
def test_a_paused_leaders_binding_cannot_land_on_a_device_granted_since(site):
    """The test is the scheduler here, so nothing but the new leader can stop the late Binding."""
    site.api.create(gpu_node("node", "NVIDIA", 1))
    stale, late, fresh = create(site, [gpu_pod(name, "NVIDIA", MEMORY) for name in ("stale", "late", "fresh")])
    site.brisk = True
    gate = site.start_gate()
    site.start_replica()
    site.start_replica()
    old = site.leader()

    def schedule(replica, pod):
        assert replica.verb("filter", {"Pod": pod, "NodeNames": ["node"]})["NodeNames"] == ["node"]
        return replica.verb("bind", bind_arguments(pod, "node"))["Error"]

    # A Binding that the API server refuses gives back both the lock and the device.
    stale["metadata"]["resourceVersion"] = str(int(stale["metadata"]["resourceVersion"]) + 1000)
    assert "409" in schedule(old, stale)
    assert (locks(site), reported_memory(old)) == ({}, {})

    with ThreadPoolExecutor(1) as pool:
        gate.hold_next()
        outcome = pool.submit(schedule, old, late)
        until(lambda: gate.held, "the Binding")
        old.process.send_signal(signal.SIGSTOP)
        try:
            assert schedule(site.leader(but=old), fresh) == ""
            gate.release()
        finally:
            old.process.send_signal(signal.SIGCONT)
        assert "409" in outcome.result()

    assert [pod["metadata"]["name"] for pod in site.api.list("v1", "Pod") if node_of(pod)] == ["fresh"]
    assert locks(site)["node"].endswith(",default,fresh")
    assert "not the leader" in old.verb("filter", {"Pod": late, "NodeNames": ["node"]})["Error"]
    assert (old.call("/healthz")[0], old.call("/readyz")[0]) == (200, 503)


@pytest.mark.apiserver
def test_credentials_bad_calls_and_odd_text(site):
    stranger, key = site.directory / "stranger.crt", site.directory / "stranger.key"
    command = "req -x509 -newkey rsa:2048 -nodes -subj /CN=robot -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *command.split(), "-keyout", key, "-out", stranger], check=True, capture_output=True)
    user = {"token": site.token("gpualloc-extender")}

    # Only the kubeconfig's authority counts, even if the system trusts the server.
    wrong = site.kubeconfig("wrong", user, authority=stranger)
    doubter = Replica(site, ["--kubeconfig", wrong], {"SSL_CERT_FILE": str(site.api.certificate)})
    until(lambda: "verification" in doubter.log().lower(), "a TLS failure")
    assert not doubter.ready()
    doubter.kill()

    site.restart_apiserver(f"--client-ca-file={stranger}")
    for kind, scope in (("ClusterRoleBinding", ""), ("RoleBinding", "gpualloc")):
        path = site.api.path("rbac.authorization.k8s.io/v1", kind, scope, "gpualloc-extender")
        site.api.request("PATCH", path, {"subjects": [{"kind": "User", "name": "robot"}]}, MERGE_PATCH)
    user = {"client-certificate": stranger.name, "client-key-data": base64.b64encode(key.read_bytes()).decode()}
    node = gpu_node("node", "NVIDIA", 1)
    node["metadata"]["annotations"] = {
        "hami.io/node-nvidia-register": json.dumps([{"id": 'a"b\\c', "count": 1, "devmem": 100, "health": True}]),
        LOCK: "2026-01-05T10:20:43Z,../..,nodes/node",
    }
    site.api.create(node)
    config = site.directory / "devices.yaml"
    config.write_text("nvidia:\n  resourceCountName: example.com/gpu\n  defaultMemory: 60\namd: false\n")
    replica = Replica(site, ["--config", config], {"KUBECONFIG": str(site.kubeconfig("robot", user))})
    until(replica.ready, "the client certificate to be accepted")
    assert locks(site) == {}
    until(lambda: "hami.io/node-handshake" in annotations(site.api.list("v1", "Node")[0]), "the handshake")

    pod = gpu_pod("renamed", "NVIDIA", 1)
    pod["spec"]["containers"][0]["resources"]["limits"] = {"example.com/gpu": "1"}
    pod = site.api.create(pod)
    assert replica.verb("filter", {"Pod": pod, "NodeNames": ["node"]})["NodeNames"] == ["node"]
    assert replica.metrics()[r'gpualloc_device_memory_used_mib{node="node",vendor="NVIDIA",device="a\"b\\c"}'] == 60
    assert "/Pod/metadata/uid: is missing" in replica.verb("filter", [])["Error"]
    assert "/Node: is missing" in replica.verb("bind", {"Node": 3})["Error"]
    assert "was not filtered" in replica.verb("bind", bind_arguments(pod, "node") | {"PodName": "other"})["Error"]


KUBECONFIG = """
current-context: c
contexts: [{name: c, context: {cluster: k, user: u}}]
clusters: [{name: k, cluster: {server: "https://127.0.0.1:1"}}]
users: [{name: u, user: {token: t}}]
"""


@pytest.mark.parametrize(
    ("arguments", "change", "message"),
    [
        (["--prot=1"], None, "--prot: is not an option"),
        (["--port", "80a"], None, "--port: 80a: is not a number from 1 to 65535"),
        (["--events=some"], None, "--events: some: is not all or warnings or none"),
        (["--winner-only=yes"], None, "--winner-only: yes: is not true or false"),
        (["--webhook-port=1"], None, "needs --tls-cert-file and --tls-key-file"),
        (["--webhook-port=1", "--tls-cert-file=kubeconfig", "--tls-key-file=kubeconfig"], None, "no PEM certificate"),
        (["--print-scheduler-config=kubeconfig"], None, "expected a KubeSchedulerConfiguration"),
        (["--kubeconfig="], None, "this is not a pod"),
        (["--config=missing.yaml"], None, "missing.yaml: is not a file that can be read"),
        (["--config=kubeconfig"], None, "configuration: clusters"),
        ([], ("contexts:", ALIASES + "contexts:"), "more than a million values"),
        ([], ("https", "http"), "is not https://HOST"),
        ([], ("{server", "{insecure-skip-tls-verify: true, server"), "insecure-skip-tls-verify: is not supported"),
        ([], ("token: t", "exec: {command: login}"), "exec: is not supported"),
        ([], ("user: u", "user: v"), 'users: has no entry named "v"'),
        ([], ("{server", "{certificate-authority-data: YWJj, server"), "holds no PEM certificate"),
    ],
)
def test_bad_settings_are_named(tmp_path, arguments, change, message):
    require_extender()
    (tmp_path / "kubeconfig").write_text(KUBECONFIG.replace(*change) if change else KUBECONFIG)
    command = [PROGRAM, "--kubeconfig=kubeconfig", *arguments]
    done = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert message in done.stderr
