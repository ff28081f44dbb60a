"""The chart takes HAMi's place on a real control plane, by the commands of docs/moving.md."""

import contextlib
import json
import shlex
import signal
import subprocess

import pytest
import yaml

import gpualloc as ga
from control_plane import MERGE_PATCH, PROGRAMS, ApiError, control_plane, require_programs
from extender_chart import NAME, NAMESPACE, ChartPod, client, stored
from extender_nodes import LOCK, MEMORY, Kubelets, asks, gpu_node, gpu_pod, node_of, usage
from extender_site import EXAMPLE, LEASE_SECONDS, Site, environment, require_extender, until
from support import ROOT, run, save, shared
from test_docs import listings
from test_extender_example import audit, create, locks, refusal

SHARE = MEMORY // 4
VALUES = f"--set=replicas=2,leaseSeconds={LEASE_SECONDS},nodeLabelSelector.gpu=on"


@pytest.fixture
def site(tmp_path):
    require_extender()
    with control_plane(tmp_path) as api, contextlib.ExitStack() as stack:
        yield Site(api, tmp_path, stack, manifests=False)


def submitted(name, memory=SHARE, **spec):
    """It names no scheduler, so only the webhook brings it to ours."""
    pod = gpu_pod(name, "NVIDIA", memory)
    pod["spec"] = {"containers": pod["spec"]["containers"], "terminationGracePeriodSeconds": 0, **spec}
    return pod


def placed_by_hami(name, node, bound):
    """HAMi records the grant when it filters, and binds later."""
    pod, record = gpu_pod(name, "NVIDIA", SHARE), f"{node}/NVIDIA/0,NVIDIA,{SHARE},10:;"
    pod["metadata"]["labels"] = {"hami.io/vgpu-node": node}
    pod["metadata"]["annotations"] |= {
        "hami.io/vgpu-node": node,
        "hami.io/vgpu-time": "1767225600",
        "hami.io/vgpu-devices-allocated": record,
        "hami.io/vgpu-devices-to-allocate": ";" if bound else record,
        "hami.io/bind-phase": "success" if bound else "allocating",
    }
    pod["spec"] |= {"terminationGracePeriodSeconds": 0} | ({"nodeName": node} if bound else {})
    return pod | {"status": {"phase": "Running" if bound else "Pending"}}


def plain_pod(name, **spec):
    container = {"name": "main", "image": "none", "resources": {"requests": {"cpu": "3"}}}
    metadata = {"name": name, "namespace": "default"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container], **spec}}


def install_hami(site):
    """What HAMi's chart and scheduler leave in a cluster, in the middle of a bind. Of 16 shares, 4 are taken."""
    nodes = [gpu_node(name, "NVIDIA", 2) for name in ("gpu-0", "gpu-1", "unmanaged")]
    for node in nodes[:2]:
        node["metadata"]["labels"] = {"gpu": "on"}
    nodes[1]["metadata"]["annotations"][LOCK] = "2999-01-01T00:00:00Z,default,halfway"
    room = {"capacity": {"cpu": "4", "memory": "16Gi", "pods": "110"}}
    nodes += [
        {"apiVersion": "v1", "kind": "Node", "metadata": {"name": f"cpu-{at}"}, "status": room} for at in range(4)
    ]
    pods = [placed_by_hami(f"old-{at}", "gpu-0", True) for at in range(3)] + [placed_by_hami("halfway", "gpu-1", False)]
    pods += [plain_pod(f"batch-{at}", nodeName=f"cpu-{at}") for at in range(4)]
    own = {"name": "hami-scheduler", "namespace": NAMESPACE}
    template = {"metadata": {"labels": {"app": "hami"}}, "spec": plain_pod("")["spec"]}
    lease = {"holderIdentity": "hami-scheduler-5d8f7_1", "leaseDurationSeconds": 3600}
    parts = [
        yaml.safe_load(shared("data/hami/device-configmap-v2.10.0.yaml").read_text()),
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": own,
            "spec": {"selector": {"matchLabels": {"app": "hami"}}, "template": template},
        },
        {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": own, "spec": lease},
        {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": "hami-webhook"},
        },
        {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "urgent"}, "value": 1000},
    ]
    create(site, nodes + pods + parts)


def admits(site, pod):
    path = site.api.path("v1", "Pod", pod["metadata"]["namespace"]) + "?dryRun=All"
    return site.api.request("POST", path, pod)["spec"]["schedulerName"] == "hami-scheduler"


def start_pods(site, count):
    pods = [ChartPod(site) for _ in range(count)]
    pods[0].serve_webhook()
    until(lambda: admits(site, submitted("probe")), "the webhook to be in force")
    return pods


def check_webhook(site):
    ignored = {"hami.io/webhook": "ignore"}
    site.api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "ignored", "labels": ignored}})
    for change in ({"labels": ignored}, {"namespace": "ignored"}):
        pod = submitted("probe")
        assert not admits(site, pod | {"metadata": pod["metadata"] | change})
    assert not admits(site, plain_pod("probe"))
    with pytest.raises(ApiError, match="would skip the scheduler"):
        admits(site, submitted("probe", nodeName="gpu-0"))


def by_name(site):
    return {pod["metadata"]["name"]: pod for pod in site.api.list("v1", "Pod")}


@pytest.mark.apiserver
def test_the_chart_takes_the_place_of_hami(site):
    install_hami(site)
    (commands,) = (text for text in listings(ROOT / "docs" / "moving.md", "sh") if "helm" in text)
    install, wait, unhook, stop = (shlex.split(line, comments=True) for line in commands.splitlines())
    dump = client(site, "kubectl", "get", "nodes,pods,resourcequotas", "-A", "-o", "json")
    config = save(site.directory, "hami.json", stored(site, "v1", "ConfigMap", "hami-scheduler-device"))
    assert "gpu-0/NVIDIA/0" in run("top", "-o", "json", "--config", config, stdin=dump).stdout
    gate = site.start_gate()
    kubelets = site.stack.enter_context(Kubelets(site.api))

    # Until HAMi's scheduler has gone, the new one admits pods and binds none.
    client(site, *install, VALUES)
    pods = start_pods(site, 2)
    check_webhook(site)
    managed = pods[0].scheduler_config["extenders"][0]["managedResources"]
    devices = yaml.safe_load(json.loads(config.read_text())["data"]["device-config.yaml"])
    switches = {"scheduler": {"enableAscend": False, "enableIluvatar": False}}
    assert managed == [
        {"name": name, "ignoredByScheduler": True}
        for name in ga.Extender(ga.Cluster([], devices | switches)).managed_resources
    ]
    rolled_out = dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), 2)
    path = site.api.path("apps/v1", "Deployment", NAMESPACE, NAME) + "/status"
    site.api.request("PATCH", path, {"status": rolled_out | {"observedGeneration": 1}}, MERGE_PATCH)
    client(site, *wait)
    create(site, [submitted(f"early-{at}") for at in range(4)])
    client(site, *unhook)
    client(site, *stop)
    assert not any(pod.ready() for pod in pods)
    assert sorted(kubelets.bound_at) == ["old-0", "old-1", "old-2"]
    assert stored(site, "apps/v1", "Deployment", "hami-scheduler")["spec"]["replicas"] == 0
    path = site.api.path("coordination.k8s.io/v1", "Lease", NAMESPACE, "hami-scheduler")
    site.api.request("PATCH", path, {"spec": {"holderIdentity": ""}}, MERGE_PATCH)  # As its kube-scheduler exits.
    until(lambda: len(kubelets.started) == 8, "the waiting pods to run")

    # Two more waves fill the devices exactly, so a leak leaves a pod out and a double grant over-commits.
    for wave, number, total in (("killed", signal.SIGKILL, 12), ("paused", signal.SIGSTOP, 16)):
        old = site.leader()
        gate.hold_next()
        create(site, [submitted(f"{wave}-{at}") for at in range(4)])
        held = until(lambda: gate.held, "a Binding")
        assert locks(site)[held["target"]["name"]].endswith("," + held["metadata"]["name"])
        old.signal(number)
        if wave == "killed":
            old.kill()
            start_pods(site, 1)
        site.leader(but=old)
        until(lambda: len(kubelets.started) == total, "the wave to run")  # noqa: B023
        gate.release()
        old.signal(signal.SIGCONT)
    assert [use[0] for use in usage(audit(site, kubelets)).values()] == [MEMORY] * 4

    # The scheduler would evict the pods of the nodes that have no device, and cannot see which hold a card.
    until(lambda: admits(site, submitted("probe")), "the webhook to be in force")
    urgent = submitted("urgent", 2 * SHARE, priorityClassName="urgent")
    urgent["spec"]["containers"][0]["resources"]["requests"] = {"cpu": "2"}
    before = set(by_name(site))
    site.api.create(urgent)
    why = until(lambda: refusal(by_name(site)["urgent"]), "the urgent pod to be refused")
    assert ("CardInsufficientMemory" in why, "Insufficient cpu" in why) == (True, True)
    assert "nominatedNodeName" not in by_name(site)["urgent"]["status"]
    assert not any("deletionTimestamp" in pod["metadata"] for pod in by_name(site).values())
    assert set(by_name(site)) == before | {"urgent"}
    assert not any("forbidden" in pod.log() for pod in site.replicas if pod is not old), site.leader().log()

    # With `preempt`, exactly the two pods that must go do. The upgrade keeps the certificate.
    secret = stored(site, "v1", "Secret")["data"]
    for pod in site.replicas:
        pod.signal(signal.SIGTERM)
    upgrade = ["--reuse-values", "--set=preempt=true", "--force-conflicts"]
    site.api.request("DELETE", site.api.path("v1", "Service", NAMESPACE, NAME))
    client(site, "helm", "upgrade", "gpualloc", EXAMPLE / "chart", "-n", NAMESPACE, *upgrade)
    assert stored(site, "v1", "Secret")["data"] == secret
    (last,) = start_pods(site, 1)
    until(lambda: "urgent" in kubelets.started, "the urgent pod to run")
    left = by_name(site)
    assert len(before - set(left)) == last.metrics()["gpualloc_evictions_total"] == 2
    assert all(node_of(left[f"batch-{at}"]) for at in range(4))
    assert sum(asks(pod)[2] for pod in audit(site, kubelets)) == 4 * MEMORY
    assert "forbidden" not in last.log()

    spec = stored(site, "apps/v1", "Deployment")["spec"]["template"]
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    site.api.request("PATCH", "/api/v1/namespaces/ignored", {"metadata": {"labels": labels}}, MERGE_PATCH)
    assert not admits(site, spec | {"metadata": spec["metadata"] | {"name": "restricted", "namespace": "ignored"}})


def rendered(*values):
    require_programs("helm")
    command = [PROGRAMS / "helm", "template", "gpus", EXAMPLE / "chart", "--kube-version=v1.34.3-eks-1", *values]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True)
    return {one["kind"]: one for one in yaml.safe_load_all(done.stdout)} or done.stderr


def test_the_charts_other_values():
    assert "set image to one that you built" in rendered()
    values = "webhook.certManager=true,webhook.excludedNamespaces={ci},metrics.serviceMonitor=true,winnerOnly=false"
    objects = rendered(f"--set=image=mine,schedulerImage=mirror:5000/kube-scheduler,{values}")
    assert ("Secret" in objects, "ServiceMonitor" in objects) == (False, True)
    assert objects["Certificate"]["spec"]["dnsNames"] == ["gpus-scheduler.default.svc"]
    (webhook,) = objects["MutatingWebhookConfiguration"]["webhooks"]
    assert [one["values"] for one in webhook["namespaceSelector"]["matchExpressions"]] == [["ignore"], ["ci"]]
    assert "prioritizeVerb" in yaml.safe_load(objects["ConfigMap"]["data"]["scheduler.yaml"])["extenders"][0]
    containers = objects["Deployment"]["spec"]["template"]["spec"]["containers"]
    assert [one["image"] for one in containers] == ["mine", "mirror:5000/kube-scheduler:v1.34.3"]
