"""TensorFusion's objects, and the other controllers that its planners work with."""

from gpualloc import tensor_fusion as tf
from planning import merged

KEYS = tf.KEYS
READY = {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "2025-12-31T00:00:00Z"}]}
GPU_NODES = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "gpu", "operator": "In", "values": ["true"]}]}]}
WORKER_CONFIG = {
    "worker": {"image": "worker:1", "podTemplate": {"template": {"spec": {"containers": [{"name": "w"}]}}}}
}
CATALOGUE = [
    {"type": "small", "gpu_count": 1, "fp16_tflops": 65, "vram": "16Gi", "price": 1.00, "os": "linux"},
    {"type": "big", "gpu_count": 4, "fp16_tflops": 125, "vram": "24Gi", "price": 3.50, "spot_price": 1.234567},
]


def amounts(text):
    """`100/40Gi` is 100 TFLOPS and 40Gi of VRAM."""
    return dict(zip(("tflops", "vram"), text.split("/"), strict=True))


def sizes(status, stem):
    return f"{status[stem + 'TFlops']}/{status[stem + 'VRAM']}"


def make(kind, name, *, ns=None, labels=None, annotations=None, deleting=False, metadata=None, **parts):
    finalized = kind in ("TensorFusionCluster", "GPUPool", "GPUNode", "TensorFusionWorkload", "Pod")
    head = {
        "name": name,
        "namespace": ns,
        "uid": f"uid-{name}",
        "creationTimestamp": "2025-12-31T00:00:00Z",
        "deletionTimestamp": "2026-01-01T00:00:00Z" if deleting else None,
        "labels": labels,
        "annotations": annotations,
        "finalizers": [KEYS.finalizer] if finalized else None,
    }
    version = "v1" if kind in ("Pod", "Node") else KEYS.api_version
    return merged({}, {"apiVersion": version, "kind": kind, "metadata": head | (metadata or {}), **parts})


def pool_spec(*, capacity=None, template=None, **manager):
    spec = {"nodeManagerConfig": {"nodeSelector": GPU_NODES} | manager, "componentConfig": WORKER_CONFIG}
    return merged(spec, {"capacityConfig": capacity, "schedulingConfigTemplate": template})


def pool(name="p", spec=None, **fields):
    return make("GPUPool", name, spec=spec or pool_spec(), **fields)


def in_pool(name="p", claim=None):
    return {KEYS.managed_by: name, KEYS.pool_prefix + name: "true", KEYS.node_provisioner: claim}


def node(name="n1", labels=None, status=READY, **fields):
    return make("Node", name, labels={"gpu": "true"} | (labels or {}), status=status, **fields)


def gpu_node(name="n1", total="0/0", available=None, phase="Running", labels=None, **fields):
    status = {"phase": phase, "totalGPUs": 2, "managedGPUs": 2}
    for stem, text in (("total", total), ("available", available or total)):
        status[stem + "TFlops"], status[stem + "VRAM"] = text.split("/")
    return make("GPUNode", name, labels=labels or in_pool(), status=status | fields.pop("status", {}), **fields)


def gpu(name, on="n1", size="100/40Gi", available=None, pool="p", annotations=None, **status):
    status = {
        "phase": "Running",
        "uuid": f"GPU-{name}",
        "gpuModel": "A100",
        "vendor": "NVIDIA",
        "message": "",
        "usedBy": "tensor-fusion",
        "capacity": amounts(size),
        "available": amounts(available or size),
        "nodeSelector": {"kubernetes.io/hostname": on},
    } | status
    return make("GPU", name, labels={KEYS.managed_by: on, KEYS.gpu_pool: pool}, annotations=annotations, status=status)


def partition(id, percent, gigabytes, **more):
    return {"id": id, "name": id, "computePercent": percent, "memoryGigabytes": gigabytes} | more


MIG = [
    partition("1g.10gb", "14.2857", 10, placementLimit=list(range(7)), placementOffset=1),
    partition("2g.20gb", "28.5714", 20, placementLimit=[0, 2, 4], placementOffset=2),
    partition("3g.40gb", "42.8571", 40, placementLimit=[0, 4], placementOffset=4),
]


def provider(vendor="NVIDIA", templates=MIG, model=None, spec=None, **fields):
    """A ProviderConfig with one model, `A100`."""
    entry = {"model": "A100", "fullModelName": "NVIDIA A100", "fp16TFlops": "312"}
    entry |= {"partitionTemplateRefs": [one["id"] for one in templates]} | (model or {})
    own = {"vendor": vendor, "images": {"middleware": "limiter:1"}}
    own |= {"hardwareMetadata": [entry], "virtualizationTemplates": templates}
    return make("ProviderConfig", vendor.lower(), spec=own | (spec or {}), **fields)


def claim(name, size="100/40Gi", phase="Bound", **fields):
    spec = {"gpuDeviceOffered": 1} | {key + "Offered": value for key, value in amounts(size).items()}
    return make("GPUNodeClaim", name, labels=in_pool(), spec=spec, status={"phase": phase}, **fields)


def hypervisor(on="n1", ns="tensor-fusion-sys", phase="Running", **fields):
    spec = {"nodeName": on, "containers": [{"name": "h", "image": "hypervisor:1"}]}
    return make("Pod", f"hypervisor-{on}", ns=ns, spec=spec, status={"phase": phase, **READY}, **fields)


def worker(name, request="10/4Gi", *, ns="ml", on=None, phase="Running", hash=None, status=None, fields=None, **notes):
    """`notes` are annotations, by their names in `Keys`."""
    notes = {"gpu_pool": "p"} | {key + "_request": value for key, value in amounts(request).items()} | notes
    return make(
        "Pod",
        name,
        ns=ns,
        labels={KEYS.component: "worker", KEYS.workload: "wl", KEYS.pod_template_hash: hash},
        annotations={getattr(KEYS, key): value and str(value) for key, value in notes.items()},
        spec={"nodeName": on, "containers": [{"name": "w", "image": "worker:1"}]},
        status={"phase": phase, "podIP": "10.0.0.7"} | (READY if phase == "Running" else {}) | (status or {}),
        **(fields or {}),
    )


def workload(name="wl", ns="ml", hash="h", fields=None, **spec):
    resources = {"requests": amounts("30/10Gi"), "limits": amounts("60/20Gi")}
    spec = {"poolName": "p", "resources": resources} | spec
    status = hash and {"podTemplateHash": hash, "workerCount": 0}
    return make("TensorFusionWorkload", name, ns=ns, spec=spec, status=status, **(fields or {}))


def connection(name="c", to=None, ns="ml", of="wl", **fields):
    status = to and {"phase": "Running", "workerName": to, "connectionURL": "url"}
    spec = {"workloadName": of, "clientPod": "app"}
    return make("TensorFusionConnection", name, ns=ns, labels={KEYS.workload: of}, spec=spec, status=status, **fields)


def client(ns="ml", annotations=None, **fields):
    env = [
        {"name": f"TENSOR_FUSION_CONNECTION_{key}", "value": value}
        for key, value in (("NAME", "c1"), ("NAMESPACE", ns))
    ]
    return make(
        "Pod",
        "app",
        ns=ns,
        labels={KEYS.component: "client"},
        annotations={KEYS.selected_workload: "wl"} | (annotations or {}),
        spec={"containers": [{"name": "app", "image": "app:1", "env": env}]},
        **({"metadata": {"finalizers": None}} | fields),
    )


def spoiled(value, dice):
    """A copy with one part replaced by a value of any type."""
    if not isinstance(value, dict | list) or not value or dice.random() < 0.12:
        return dice.choice([None, -1, "x", [7], {"x": []}, 1e30])
    key = dice.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy = value.copy()
    copy[key] = spoiled(value[key], dice)
    return copy
