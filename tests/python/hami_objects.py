"""Small Kubernetes objects in HAMi's formats."""

import json

import gpualloc as ga

NOW = 1_767_225_600  # 2026-01-01T00:00:00Z
NVIDIA_RECORD = "hami.io/vgpu-devices-allocated"
LEGACY = {"iluvatar": {}}


def card(name, memory=16000, **more):
    return {"id": name, "count": 10, "devmem": memory, "devcore": 100, "type": "NVIDIA-T4", "health": True} | more


def node(name="n1", annotations=None, capacity=None, allocatable=None, **metadata):
    status = {"capacity": capacity or {}, "allocatable": allocatable or {}}
    return {"kind": "Node", "metadata": {"name": name, "annotations": annotations or {}, **metadata}, "status": status}


def registered(key, cards, name="n1", annotations=None, **more):
    listed = [{"index": at} | one for at, one in enumerate(cards)]
    return node(name, {key: json.dumps(listed), **(annotations or {})}, **more)


def gpu_node(*cards, **more):
    return registered("hami.io/node-nvidia-register", cards or [card("G0")], **more)


def iluvatar_node(*ids, name="n1", annotations=None, **more):
    register = "".join(f"{one},10,32768,100,MR-V100,0,true,{at},hami-core:" for at, one in enumerate(ids))
    return node(name, {"hami.io/node-MR-V100-register": register, **(annotations or {})}, **more)


def container(limits=None, name="main", **more):
    return {"name": name, "resources": {"limits": {key: str(value) for key, value in (limits or {}).items()}}} | more


def gpu(memory=None, cores=None, count=1, **more):
    limits = {"nvidia.com/gpu": count, "nvidia.com/gpumem": memory, "nvidia.com/gpucores": cores}
    return container({key: value for key, value in limits.items() if value is not None}, **more)


def mr(units=None, cores=None, count=1, **more):
    limits = {"iluvatar.ai/MR-V100-vgpu": count, "iluvatar.ai/MR-V100.vMem": units, "iluvatar.ai/MR-V100.vCore": cores}
    return container({key: value for key, value in limits.items() if value is not None}, **more)


def pod(*containers, name="new", init=(), annotations=None, namespace="ml", **metadata):
    spec = {"containers": list(containers)} | ({"initContainers": list(init)} if init else {})
    metadata = {"name": name, "namespace": namespace, "uid": f"uid-{name}", **metadata}
    return {"kind": "Pod", "metadata": metadata | ({"annotations": annotations} if annotations else {}), "spec": spec}


def running(record, name="old", on="n1", key=NVIDIA_RECORD, containers=1, annotations=None, **more):
    annotations = {"hami.io/vgpu-node": on, key: record, **(annotations or {})}
    made = pod(*(container(name=f"c{at}") for at in range(containers)), name=name, annotations=annotations, **more)
    made["spec"]["nodeName"] = on
    return made | {"status": {"phase": "Running"}}


def stored(admitted, placement, bound=True):
    """The pod as the API server has it after the placement is written."""
    metadata = admitted["metadata"]
    metadata = metadata | {"annotations": metadata.get("annotations", {}) | placement.annotations}
    return admitted | {"metadata": metadata, "spec": admitted["spec"] | ({"nodeName": placement.node} if bound else {})}


def quota(hard, name="q", namespace="ml"):
    limits = {f"limits.{key}": str(value) for key, value in hard.items()}
    return {"kind": "ResourceQuota", "metadata": {"name": name, "namespace": namespace}, "spec": {"hard": limits}}


def cluster_of(*objects, config=None, **more):
    return ga.Cluster(objects, config, now=NOW, **more)


def admitted(cluster, submitted):
    admission = cluster.admit(submitted)
    assert admission.allowed, admission.message
    return admission.pod


def judged(cluster, submitted, on="n1"):
    return cluster.explain(admitted(cluster, submitted)).nodes[on]


def chosen(cluster, submitted, on="n1"):
    verdict = judged(cluster, submitted, on)
    assert verdict.fits, verdict.message
    return [grant["device"] for grant in verdict.grants]


def used(cluster, what="memory"):
    return {device["id"]: device["used"][what] for one in cluster.usage() for device in one["devices"]}


def codes(cluster):
    return [finding["code"] for finding in cluster.findings]


def event(kind, one):
    return {"type": kind, "object": one}


def with_spec(one, **spec):
    return one | {"spec": one.get("spec", {}) | spec}


def host(cpu="8", memory="16Gi", pods="110"):
    """A node's `allocatable`."""
    return {"cpu": cpu, "memory": memory, "pods": pods}


def listening(port, **more):
    return container(ports=[{"containerPort": 80, "hostPort": port, **more}])
