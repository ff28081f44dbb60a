"""What examples/extender does beside binding, on a real API server. The tests are its scheduler."""

import contextlib
import gzip
import http.client
import json
import shutil
import signal
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from control_plane import MERGE_PATCH, control_plane, free_ports, make_certificate
from extender_nodes import LOCK, MEMORY, annotations, gpu_node, gpu_pod, node_of
from extender_site import EXAMPLE, PROGRAM, Site, require_extender, until
from support import data, save
from test_extender_example import bind_arguments, create


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    require_extender()
    folder = tmp_path_factory.mktemp("site")
    with control_plane(folder) as api, contextlib.ExitStack() as stack:
        site = Site(api, folder, stack)
        site.brisk, site.gate = True, site.start_gate()
        yield site


@pytest.fixture
def site(shared_site):
    yield shared_site
    for replica in shared_site.replicas:
        replica.process.terminate()  # So that it gives up the Lease.
        replica.process.wait()
    for collection in ("nodes", "namespaces/default/pods", "namespaces/default/events"):
        shared_site.api.request("DELETE", f"/api/v1/{collection}?gracePeriodSeconds=0")


def leader(site, *flags):
    site.start_replica(flags=flags)
    return site.leader()


def passed(replica, pod, *nodes):
    return replica.verb("filter", {"Pod": pod, "NodeNames": nodes})["NodeNames"]


def schedule(replica, pod, node="node"):
    assert passed(replica, pod, node) == [node]
    return replica.verb("bind", bind_arguments(pod, node))["Error"]


@pytest.mark.apiserver
def test_a_paused_leader_cannot_over_commit_a_vendor_that_has_no_lock(site):
    room = {"iluvatar.ai/vcuda-core": "100", "iluvatar.ai/vcuda-memory": "64"}
    site.api.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node"}, "status": {"capacity": room}})
    pods = [gpu_pod(name, "NVIDIA", 1) for name in ("late", "fresh")]
    for pod in pods:
        pod["spec"]["containers"][0]["resources"]["limits"] = {"iluvatar.ai/vgpu": "1"}
    late, fresh = create(site, pods)
    flags = ["--config", save(site.directory, "legacy.yaml", {"iluvatar": {}})]
    old = leader(site, *flags)
    site.start_replica(flags=flags)

    with ThreadPoolExecutor(1) as pool:
        site.gate.hold_next()
        outcome = pool.submit(schedule, old, late)
        until(lambda: site.gate.held, "the Binding")
        assert LOCK not in annotations(site.api.list("v1", "Node")[0])
        old.process.send_signal(signal.SIGSTOP)
        try:
            assert schedule(site.leader(but=old), fresh) == ""
        finally:
            site.gate.release()
            old.process.send_signal(signal.SIGCONT)
        assert "409" in outcome.result()
    assert [pod["metadata"]["name"] for pod in site.api.list("v1", "Pod") if node_of(pod)] == ["fresh"]


@pytest.mark.apiserver
def test_events_metrics_and_retry_after(site):
    hard = {"limits.nvidia.com/gpumem": "100000"}
    quota = {"metadata": {"name": "gpus", "namespace": site.api.new_namespace()}, "spec": {"hard": hard}}
    instance = {
        "containerIndex": 0,
        "deviceIndex": 0,
        "gpuUUID": "node/NVIDIA/0",
        "profile": "1g.5gb",
        "migUUID": "MIG-1",
    }
    instance |= {"placement": {"start": 2, "size": 1}, "gpuInstanceID": 9, "computeInstanceID": 0}
    sliced = gpu_pod("sliced", "NVIDIA", 1)
    sliced["metadata"]["annotations"]["hami.io/vgpu-mig-allocations"] = json.dumps([instance])
    sliced["spec"]["nodeName"] = "node"
    others = [gpu_node("node", "NVIDIA", 1), sliced, {"apiVersion": "v1", "kind": "ResourceQuota", **quota}]
    small, large, *_ = create(site, [gpu_pod("small", "NVIDIA", 4096), gpu_pod("large", "NVIDIA", MEMORY), *others])
    replica = leader(site)

    site.gate.ask_to_wait = 1
    began = time.monotonic()
    assert schedule(replica, small) == ""
    assert (site.gate.ask_to_wait, time.monotonic() - began >= 1) == (0, True)
    for _ in range(2):
        assert passed(replica, large, "node", "other") == []
    assert replica.verb("bind", bind_arguments(large, "other"))["Error"]

    until(
        lambda: any(one["reason"] == "BindingFailed" for one in site.api.list("v1", "Event", "default")),
        "the last Event",
    )
    events = site.api.list("v1", "Event", "default")
    assert {(one["source"]["component"], one["involvedObject"]["uid"]) for one in events} == {
        ("hami-scheduler", pod["metadata"]["uid"]) for pod in (small, large)
    }
    assert sorted(
        (one["type"], one["reason"], one["message"]) for one in events if one["reason"] != "BindingFailed"
    ) == [
        ("Normal", "BindingSucceed", "Successfully binding node [node] to default/small"),
        ("Normal", "FilteringSucceed", "find fit node(node), 0 nodes not fit, 1 nodes fit"),
        ("Warning", "FilteringFailed", "1 nodes CardInsufficientMemory(node)"),
        ("Warning", "FilteringFailed", "1 nodes NodeUnregistered(other)"),
        ("Warning", "FilteringFailed", "no available node, 2 nodes do not meet"),
    ]

    card = 'zone="vGPU",node="node",device_uuid="node/NVIDIA/0"'
    device, pod = (
        f'{card},device_index="0",device_type="NVIDIA-T4"',
        f'{card},namespace="default",pod="small",container_index="0"',
    )
    team = f'zone="vGPU",namespace="{quota["metadata"]["namespace"]}",quota_name="nvidia.com/gpumem"'
    mig = 'mig_uuid="MIG-1",profile="1g.5gb",gpu_instance_id="9",compute_instance_id="0",'
    mig += 'placement_start="2",placement_size="1"'
    shown = {name: value for name, value in replica.metrics().items() if name.startswith("hami_")}
    assert [shown.pop(name) for name in list(shown) if name.startswith("hami_build_info{")] == [1]
    assert shown == {
        f"hami_gpu_memory_limit_bytes{{{device}}}": MEMORY << 20,
        f'hami_gpu_memory_allocated_bytes{{{device},device_cores="100"}}': 4096 << 20,
        f"hami_gpu_core_limit_ratio{{{device}}}": 100,
        f"hami_gpu_core_allocated_ratio{{{device}}}": 10,
        f"hami_gpu_shared_count{{{device}}}": 1,
        f'hami_node_gpu_overview{{{device},device_cores="100",device_memory_limit="{MEMORY}"}}': 4096 << 20,
        f"hami_node_gpu_memory_allocated_ratio{{{device}}}": 0.25,
        f"hami_vgpu_memory_allocated_bytes{{{pod}}}": 4096 << 20,
        f"hami_vgpu_core_allocated_ratio{{{pod}}}": 10,
        f'hami_node_gpu_mig_instance_info{{{card},device_index="0",{mig}}}': 1,
        'hami_resource_quota_used{zone="vGPU",namespace="default",quota_name="nvidia.com/gpumem",limit="0"}': 4096,
        'hami_resource_quota_used{zone="vGPU",namespace="default",quota_name="nvidia.com/gpucores",limit="0"}': 10,
        f'hami_resource_quota_used{{{team},limit="100000"}}': 0,
        f"hami_resource_quota_limit{{{team}}}": 100000,
    }


@pytest.mark.apiserver
def test_a_node_is_read_for_as_long_as_it_has_the_labels(site):
    pod, _ = create(site, [gpu_pod("web", "NVIDIA", 1), gpu_node("node", "NVIDIA", 1)])
    replica = leader(site, "--node-label-selector=gpu=on,example.com/pool=a")
    assert passed(replica, pod, "node") == []
    for value, nodes in (("on", ["node"]), ("off", []), ("on", ["node"])):
        labels = {"gpu": value, "example.com/pool": "a"}
        site.api.request("PATCH", "/api/v1/nodes/node", {"metadata": {"labels": labels}}, MERGE_PATCH)
        until(lambda: passed(replica, pod, "node") == nodes, f"gpu={value} to count", 20)  # noqa: B023


@pytest.mark.apiserver
def test_the_ports_their_limits_and_a_new_certificate(site):
    first, second, mounted = (site.directory / name for name in ("first", "second", "mounted"))
    for folder in (first, second):
        folder.mkdir()
        make_certificate(folder)
    shutil.copytree(first, mounted)
    webhook, metrics = free_ports(2)
    files = [f"--tls-cert-file={mounted}/tls.crt", f"--tls-key-file={mounted}/tls.key"]
    replica = leader(site, f"--webhook-port={webhook}", f"--metrics-port={metrics}", "--max-body-mib=1", *files)

    def post(port, path, body=b"", trusting=None, **headers):
        tls = trusting and ssl.create_default_context(cafile=trusting / "tls.crt")
        connection = (
            http.client.HTTPSConnection("127.0.0.1", port, context=tls)
            if tls
            else http.client.HTTPConnection("127.0.0.1", port)
        )
        with contextlib.closing(connection):
            connection.request("POST", path, body, {name.replace("_", "-"): value for name, value in headers.items()})
            answer = connection.getresponse()
            return answer.status, answer.read()

    def allowed(trusting):
        review = json.dumps(data("admission-named.json"))
        return json.loads(post(webhook, "/webhook?timeout=10s", review, trusting)[1])["response"]["allowed"]

    assert allowed(first)
    shutil.copy(second / "tls.crt", mounted)
    assert allowed(first), "the key has not come yet"
    shutil.copy(second / "tls.key", mounted)
    assert allowed(second)

    for verb in ("/filter", "/prioritize", "/preempt", "/bind"):
        assert (post(metrics, verb)[0], post(webhook, verb, trusting=second)[0]) == (404, 404)
    assert post(webhook, "/webhook", b"{}", second) == (400, b"AdmissionReview: request: is missing\n")
    large = b" " * ((1 << 20) + 1)
    assert post(replica.port, "/filter", large) == (413, b"the body is over 1 MiB\n")
    assert post(replica.port, "/filter", gzip.compress(large), Content_Encoding="gzip")[0] == 413
    assert "not valid JSON" in json.loads(post(replica.port, "/filter", large[1:])[1])["Error"]


@pytest.mark.apiserver
def test_preemption_keeps_a_disruption_budget(site):
    rules = [
        {"apiGroups": ["", "policy", "storage.k8s.io"], "resources": ["*"], "verbs": ["list", "watch"]},
        {"apiGroups": [""], "resources": ["pods/eviction"], "verbs": ["create"]},
    ]
    path = site.api.path("rbac.authorization.k8s.io/v1", "ClusterRole", name="gpualloc-extender")
    site.api.request("PATCH", path, {"rules": site.api.request("GET", path)["rules"] + rules}, MERGE_PATCH)
    site.api.create(
        {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 9}
    )
    pods = [gpu_pod(name, "NVIDIA", MEMORY) for name in ("victim", "urgent", "sneaky")]
    pods[1]["spec"]["priorityClassName"] = "high"
    budget = {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": "all", "namespace": "default"},
    }
    victim, urgent, sneaky, *_ = create(
        site, [*pods, gpu_node("node", "NVIDIA", 1), budget | {"spec": {"selector": {}, "minAvailable": 1}}]
    )
    replica = leader(site, "--preempt")
    until(lambda: replica.call("/listed")[0] == 200, "the budgets to be listed")
    assert schedule(replica, victim) == ""
    victim_path = "/api/v1/namespaces/default/pods/victim"
    site.api.request("PATCH", victim_path + "/status", {"status": {"phase": "Running"}}, MERGE_PATCH)

    assert passed(replica, urgent, "node") == []
    assert "evict" not in replica.log()
    site.api.request("DELETE", site.api.path("policy/v1", "PodDisruptionBudget", "default", "all"))
    until(
        lambda: (
            passed(replica, urgent, "node") or "deletionTimestamp" in site.api.request("GET", victim_path)["metadata"]
        ),
        "the eviction",
    )
    assert passed(replica, urgent, "node") == []
    site.api.request("DELETE", victim_path + "?gracePeriodSeconds=0")
    until(lambda: not any('pod="victim"' in name for name in replica.metrics()), "the victim to be gone")
    assert passed(replica, sneaky, "node") == []
    assert schedule(replica, urgent) == ""


def test_the_scheduler_is_told_the_resources_of_the_configuration(tmp_path):
    require_extender()
    config = save(tmp_path, "config.yaml", {"nvidia": {"resourceCountName": "example.com/gpu", "newKey": 1}})
    changes = save(tmp_path, "changes.yaml", {"amd": False})
    command = [
        PROGRAM,
        "--config",
        config,
        "--config-changes",
        changes,
        "--print-scheduler-config",
        EXAMPLE / "scheduler.yaml",
    ]
    assert "newKey" in subprocess.run(command, capture_output=True, text=True).stderr
    printed = yaml.safe_load(subprocess.check_output([*command, "--unknown-keys=warn"]))
    names = {one["name"] for one in printed["extenders"][0].pop("managedResources")}
    assert names & {"example.com/gpu", "nvidia.com/gpu", "nvidia.com/gpumem", "amd.com/gpu"} == {
        "example.com/gpu",
        "nvidia.com/gpumem",
    }
    given = yaml.safe_load((EXAMPLE / "scheduler.yaml").read_text())
    del given["extenders"][0]["managedResources"]
    assert printed == given
