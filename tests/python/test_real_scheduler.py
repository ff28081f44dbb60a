"""`explain` against the real kube-scheduler, on a seeded cluster of many kinds of node."""

import contextlib
import json
import random
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import gpualloc as ga
from control_plane import control_plane, program, require_programs

pytestmark = pytest.mark.apiserver

ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
GPU, SHARED = "nvidia.com/gpu", "nvidia.com/gpu.shared"
SMALL, LARGE = "nvidia.com/mig-1g.5gb", "nvidia.com/mig-3g.20gb"
#: What each kind of node has besides CPU and memory.
HARDWARE = {
    "whole": {GPU: 4},
    "sliced": {GPU: 8},
    "renamed": {GPU: 0, SHARED: 6},
    "mig": {GPU: 1, SMALL: 4, LARGE: 1},
    "cpu": {},
}
APPS, ZONES, NAMESPACES, CLAIMS = ["web", "db", "train"], "abc", ["red", "blue"], ["local", "zonal", "anywhere"]
TAINTS = [
    {"key": GPU, "value": "present", "effect": "NoSchedule"},
    {"key": "team", "value": "red", "effect": "NoExecute"},
    {"key": "spot", "effect": "PreferNoSchedule"},
]
TOLERATIONS = [
    {"key": GPU, "operator": "Exists"},
    {"key": "team", "value": "red"},
    {"key": "team", "value": "blue"},
    {"operator": "Exists", "effect": "NoSchedule"},
    {"operator": "Exists"},
]


def made(kind, name, namespace=None, labels=None, **fields):
    metadata = {"name": name, "namespace": namespace or "", "labels": labels or {}}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields}


def one_term(key, operator, *values):
    return {"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}]}


class Maker(random.Random):
    def chance(self, share):
        return self.random() < share

    def node(self, name, kind):
        labels = {HOST: name, "kind": kind, "rack": str(self.randrange(6))}
        if self.chance(0.9):
            labels[ZONE] = self.choice(ZONES)
        amounts = {"cpu": self.choice(["4", "7900m", "16"]), "memory": self.choice(["16Gi", "32G"]), "pods": "8"}
        amounts |= {resource: str(count) for resource, count in HARDWARE[kind].items()}
        spec = {"taints": [taint for taint in TAINTS if self.chance(0.15)], "unschedulable": self.chance(0.1)}
        return made("Node", name, labels=labels, spec=spec, status={"capacity": amounts, "allocatable": amounts})

    def volume(self, namespace, claim):
        """A claim, and the volume that it is bound to."""
        name, modes, size = f"{namespace}-{claim}", ["ReadWriteOnce"], {"storage": "1Gi"}
        spec = {"accessModes": modes, "capacity": size, "hostPath": {"path": "/data"}}
        if claim == "local":
            spec["nodeAffinity"] = {"required": one_term("rack", "In", *self.sample("012345", 3))}
        labels = {ZONE: "__".join(self.sample(ZONES, 2))} if claim == "zonal" else {}
        wish = {"accessModes": modes, "resources": {"requests": size}, "volumeName": name}
        bound = made("PersistentVolumeClaim", claim, namespace, spec=wish, status={"phase": "Bound"})
        bound["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
        return [made("PersistentVolume", name, labels=labels, spec=spec), bound]

    def container(self, name, resources):
        requests = {"cpu": self.choice(["0", "500m", "1", "2"]), "memory": self.choice(["100M", "2Gi", "6Gi"])}
        limits = {self.choice(resources): self.choice("112")} if resources and self.chance(0.5) else {}
        return {"name": name, "image": "example", "resources": {"requests": requests, "limits": limits}}

    def pod_term(self):
        term = {"topologyKey": self.choice([ZONE, HOST, HOST, "rack"]), "labelSelector": self.selector()}
        others = [{}, {}, {"namespaces": NAMESPACES}, {"namespaceSelector": {"matchLabels": {"colour": "red"}}}]
        return term | self.choice(others)

    def selector(self):
        expression = {"key": "app", "operator": self.choice(["In", "In", "NotIn"]), "values": [self.choice(APPS)]}
        return {"matchExpressions": [expression]}

    def spread(self, key):
        options = {"minDomains": 4, "nodeAffinityPolicy": "Ignore", "nodeTaintsPolicy": "Honor"}
        rule = {"topologyKey": key, "maxSkew": self.choice([1, 1, 2]), "labelSelector": self.selector()}
        if self.chance(0.1):
            return rule | {"whenUnsatisfiable": "ScheduleAnyway"}
        chosen = {name: value for name, value in options.items() if self.chance(0.25)}
        return rule | chosen | {"whenUnsatisfiable": "DoNotSchedule"}

    def pod(self, name, resources, repels):
        spec = {"containers": [self.container("main", resources)], "affinity": {}}
        if self.chance(0.2):
            sidecar = {"restartPolicy": "Always"} if self.chance(0.5) else {}
            spec["initContainers"] = [self.container("first", []) | sidecar, self.container("second", resources)]
        if self.chance(0.3):
            address = self.choice([{}, {}, {"protocol": "UDP"}, {"hostIP": "10.0.0.1"}, {"hostIP": "10.0.0.2"}])
            spec["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 8080, **address}]
        if self.chance(repels):
            spec["affinity"]["podAntiAffinity"] = {"requiredDuringSchedulingIgnoredDuringExecution": [self.pod_term()]}
        return made("Pod", name, self.choice(NAMESPACES), {"app": self.choice(APPS)}, spec=spec)

    def resident(self, name, node):
        pod = self.pod(name, list(HARDWARE[node["metadata"]["labels"]["kind"]]), repels=0.06)
        pod["spec"]["nodeName"] = node["metadata"]["name"]
        return pod | {"status": {"phase": self.choice(["Running"] * 5 + ["Pending", "Succeeded", "Failed"])}}

    def newcomer(self, name):
        pod = self.pod(name, [GPU, GPU, SHARED, SMALL, LARGE], repels=0.25)
        spec, required = pod["spec"], "requiredDuringSchedulingIgnoredDuringExecution"
        spec["tolerations"] = self.sample(TOLERATIONS, self.randrange(3))
        if self.chance(0.1):
            spec["nodeSelector"] = {ZONE: self.choice(ZONES)}
        if self.chance(0.2):
            terms = [("kind", "NotIn", "cpu"), ("rack", "Gt", "1"), (ZONE, "In", "a", "b"), (ZONE, "DoesNotExist")]
            spec["affinity"]["nodeAffinity"] = {required: one_term(*self.choice(terms))}
        if self.chance(0.25):
            spec["affinity"]["podAffinity"] = {required: [self.pod_term() for _ in range(self.choice([1, 1, 2]))]}
        if self.chance(0.3):
            keys = self.sample([ZONE, HOST, "rack"], self.choice([1, 1, 2]))
            spec["topologySpreadConstraints"] = [self.spread(key) for key in keys]
        if self.chance(0.25):
            spec["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": self.choice(CLAIMS)}}]
        return pod

    def cluster(self):
        nodes = [self.node(f"{kind}-{number}", kind) for kind in HARDWARE for number in range(4)]
        namespaces = [made("Namespace", name, labels={"colour": name}) for name in NAMESPACES]
        volumes = [one for namespace in NAMESPACES for claim in CLAIMS for one in self.volume(namespace, claim)]
        return namespaces + nodes + volumes + [self.resident(f"old-{at}", self.choice(nodes)) for at in range(50)]


@contextlib.contextmanager
def witness():
    """An extender that notes the nodes which passed the scheduler's own filters, and lets none of them have the pod.
    Yields its address, and those nodes by pod."""
    passed = {}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            passed[call["Pod"]["metadata"]["name"]] = set(call["NodeNames"])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"NodeNames": []}')

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.05])
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", passed
        finally:
            server.shutdown()
            thread.join()


@contextlib.contextmanager
def scheduler(server, folder, witness_url, *more_flags):
    """The default profile, without preemption, which would ask the extender again."""
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(server.kubeconfig), "qps": 1000, "burst": 1000},
        "leaderElection": {"leaderElect": False},
        "profiles": [{"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}],
        "extenders": [{"urlPrefix": witness_url, "filterVerb": "filter", "nodeCacheCapable": True}],
    }
    (folder / "scheduler.json").write_text(json.dumps(config))
    flags = ["--config=scheduler.json", "--secure-port=0", "--bind-address=127.0.0.1", *more_flags]
    with program(folder, "kube-scheduler", *flags) as process:
        yield process


def wait_until_all_are_tried(server, process):
    def untried():
        waiting = server.request("GET", "/api/v1/pods?fieldSelector=spec.nodeName=")["items"]
        return [pod["metadata"]["name"] for pod in waiting if not pod["status"].get("conditions")]

    deadline = time.monotonic() + 120
    while left := untried():
        assert process.poll() is None, "kube-scheduler has stopped"
        assert time.monotonic() < deadline, f"kube-scheduler has not tried {left}"
        time.sleep(0.3)


def test_explain_passes_the_nodes_that_kube_scheduler_does(tmp_path):
    require_programs("kube-scheduler")
    maker = Maker(1)
    objects, manifests = maker.cluster(), [maker.newcomer(f"new-{at}") for at in range(200)]
    with control_plane(tmp_path) as server, witness() as (url, passed):
        for one in objects + manifests:
            server.create(one)
        with scheduler(server, tmp_path, url) as process:
            wait_until_all_are_tried(server, process)
        listing = [one for kind in {one["kind"] for one in objects} for one in server.list("v1", kind)]

    cluster = ga.Cluster(listing)
    stored = {one["metadata"]["name"]: one for one in listing if one["kind"] == "Pod"}
    deciding = Counter()
    for manifest in manifests:
        name = manifest["metadata"]["name"]
        for pod in (stored[name], manifest):
            report = cluster.explain(pod, scheduler_checks=True)
            assert {node for node, one in report.nodes.items() if one.fits} == passed.get(name, set()), pod
            assert report.prospect != "cannot-tell", report.unchecked
        assert (cluster.capacity(manifest, scheduler_checks=True).count > 0) == (name in passed)
        deciding.update(" ".join(one.filters) for one in report.nodes.values())

    # The cluster is a fair test: many nodes pass, and each filter is the only one to reject some.
    alone = """NodeUnschedulable TaintToleration NodeAffinity NodePorts NodeResourcesFit VolumeBinding VolumeZone
        PodTopologySpread InterPodAffinity"""
    assert deciding[""] > 300
    assert [name for name in alone.split() if deciding[name] < 5] == []
