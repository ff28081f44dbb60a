"""Nodes and pods for the extender example, and their kubelet and device plugin. Nothing here uses gpualloc."""

import collections
import contextlib
import http.client
import json
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from control_plane import MERGE_PATCH, ApiError
from extender_site import until

LOCK = "hami.io/mutex.lock"
MEMORY, CORES, SLOTS = 16384, 100, 10
RECORDS = {"NVIDIA": "hami.io/vgpu-devices", "MR-V100": "hami.io/MR-V100-devices"}
RESOURCES = {
    "NVIDIA": ("nvidia.com/gpu", "nvidia.com/gpumem", "nvidia.com/gpucores"),
    "MR-V100": ("iluvatar.ai/MR-V100-vgpu", "iluvatar.ai/MR-V100.vMem", "iluvatar.ai/MR-V100.vCore"),
}
MIB_PER_UNIT = {"NVIDIA": 1, "MR-V100": 256}


def gpu_node(name, vendor, count):
    ids = [f"{name}/{vendor}/{index}" for index in range(count)]
    if vendor == "NVIDIA":
        device = {"count": SLOTS, "devmem": MEMORY, "devcore": CORES, "type": "NVIDIA-T4", "health": True}
        register = {"hami.io/node-nvidia-register": json.dumps([{"id": one, **device} for one in ids])}
    else:
        rows = (f"{one},{SLOTS},{MEMORY},{CORES},MR-V100,0,true,{index},hami-core:" for index, one in enumerate(ids))
        register = {"hami.io/node-MR-V100-register": "".join(rows)}
    capacity = {"cpu": "64", "memory": "256Gi", "pods": "110", RESOURCES[vendor][0]: str(count * SLOTS)}
    metadata = {"name": name, "annotations": register}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"capacity": capacity}}


def gpu_pod(name, vendor, memory, cores=10, count=1, namespace="default"):
    limits = dict(zip(RESOURCES[vendor], map(str, (count, memory // MIB_PER_UNIT[vendor], cores)), strict=True))
    metadata = {
        "name": name,
        "namespace": namespace,
        "annotations": {"asks": json.dumps([vendor, count, memory, cores])},
    }
    container = {"name": "main", "image": "none", "resources": {"limits": limits}}
    spec = {"schedulerName": "hami-scheduler", "containers": [container]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def annotations(stored):
    return stored["metadata"].get("annotations", {})


def asks(pod):
    """Vendor, devices, and MiB and cores of each, as `gpu_pod` noted them."""
    return json.loads(annotations(pod)["asks"])


def gpu_pods(pods):
    return [pod for pod in pods if "asks" in annotations(pod)]


def node_of(pod):
    return pod["spec"].get("nodeName")


def grants(pod):
    record = annotations(pod).get(RECORDS[asks(pod)[0]] + "-allocated", "")
    fields = (grant.split(",") for grant in record.replace(";", "").split(":") if grant)
    return [(device, int(memory), int(cores)) for device, _, memory, cores in fields]


def usage(pods):
    """MiB, cores and slots in use, by device."""
    used = collections.defaultdict(lambda: (0, 0, 0))
    for pod in pods:
        for device, memory, cores in grants(pod) if pod["status"]["phase"] != "Succeeded" else ():
            used[device] = used[device][0] + memory, used[device][1] + cores, used[device][2] + 1
    return used


def overcommitted(pods):
    return {device: use for device, use in usage(pods).items() if use[0] > MEMORY or use[1] > CORES or use[2] > SLOTS}


class Kubelets:
    """Starts every bound pod as a kubelet and HAMi's device plugin would, and audits each version of the pods."""

    def __init__(self, api):
        self.api = api
        self.bound_at = {}  # By pod name.
        self.started = set()
        self.faults = []
        self._pods = {}
        self._connections = {}
        self._tls = ssl.create_default_context(cafile=api.certificate)
        self._stop = threading.Event()
        self._workers = ThreadPoolExecutor(8)
        self._watcher = threading.Thread(target=self._follow)

    def __enter__(self):
        self._watcher.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._watcher.join()
        self._workers.shutdown(cancel_futures=True)
        for connection in self._connections.values():
            connection.close()

    def _send(self, method, path, body=None):
        """Each thread keeps its connection, since a TLS handshake costs more than the request."""
        thread = threading.get_ident()
        if thread not in self._connections:
            address = self.api.url.removeprefix("https://")
            self._connections[thread] = http.client.HTTPSConnection(address, context=self._tls, timeout=30)
        connection = self._connections[thread]
        headers = {"Authorization": f"Bearer {self.api.token}", "Content-Type": MERGE_PATCH}
        try:
            connection.request(method, path, body and json.dumps(body), headers)
            answer = connection.getresponse()
            if answer.status != 200:
                raise ApiError(answer.status, answer.read())
        except (OSError, http.client.HTTPException):
            connection.close()
            raise
        return answer

    def _follow(self):
        while not self._stop.wait(0.1):
            with contextlib.suppress(ApiError, OSError, http.client.HTTPException, ValueError):
                listing = json.load(self._send("GET", "/api/v1/pods"))
                self._pods = {pod["metadata"]["name"]: pod for pod in gpu_pods(listing["items"])}
                for pod in self._pods.values():
                    self._see(pod)
                version = listing["metadata"]["resourceVersion"]
                while version and not self._stop.is_set():
                    version = self._watch(version)

    def _watch(self, version):
        events = self._send("GET", f"/api/v1/pods?watch=1&timeoutSeconds=2&resourceVersion={version}")
        for event in map(json.loads, events):
            if event["type"] == "ERROR":
                return None
            pod = event["object"]
            version = pod["metadata"]["resourceVersion"]
            if event["type"] == "DELETED":
                self._pods.pop(pod["metadata"]["name"], None)
            elif gpu_pods([pod]):
                self._pods[pod["metadata"]["name"]] = pod
                self._see(pod)
        return version

    def _see(self, pod):
        name = pod["metadata"]["name"]
        if not node_of(pod) or name in self.bound_at:
            return
        self.bound_at[name] = time.monotonic()
        if too_much := overcommitted(other for other in self._pods.values() if node_of(other) == node_of(pod)):
            self.faults.append(f"{name} over-commits {too_much}")
        self._workers.submit(until, lambda: self._stop.is_set() or self._start(pod), f"{name} to start")

    def _start(self, pod):
        """Safe to repeat after a failure at any point."""
        namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
        node_path, pod_path = f"/api/v1/nodes/{node_of(pod)}", f"/api/v1/namespaces/{namespace}/pods/{name}"
        node = json.load(self._send("GET", node_path))
        holds_lock = annotations(node).get(LOCK, "").endswith(f",{namespace},{name}")
        if annotations(pod)["hami.io/bind-phase"] == "allocating":
            if not holds_lock:
                self.faults.append(f"{name} was bound under the lock {annotations(node).get(LOCK)}")
            served = {"hami.io/bind-phase": "success", RECORDS[asks(pod)[0]] + "-to-allocate": ";"}
            patch = {"metadata": {"annotations": served}, "status": {"phase": "Running"}}
            pod["metadata"] = json.load(self._send("PATCH", pod_path + "/status", patch))["metadata"]
        if holds_lock:
            metadata = {"resourceVersion": node["metadata"]["resourceVersion"], "annotations": {LOCK: None}}
            self._send("PATCH", node_path, {"metadata": metadata}).read()
        self.started.add(name)
        return True
