"""Objects as a real cluster stores them, and the command line run on them."""

from support import run, save

GPU, MEMORY = "nvidia.com/gpu", "nvidia.com/gpumem"
HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"


def plain_node(name="n1", offers=None, labels=None, annotations=None, **spec):
    amounts = {"cpu": "32", "memory": "128Gi", "pods": "110"} | {key: str(n) for key, n in (offers or {}).items()}
    metadata = {"name": name, "labels": {HOSTNAME: name, **(labels or {})}, "annotations": annotations or {}}
    status = {"capacity": dict(amounts), "allocatable": amounts}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": spec, "status": status}


def hami_node(name="n1", cards=1, memory=16000, offers=None, **more):
    register = "".join(f"{name}-{at},10,{memory},100,NVIDIA-T4,0,true:" for at in range(cards))
    offers = {GPU: 10 * cards} if offers is None else offers
    return plain_node(name, offers, annotations={"hami.io/node-nvidia-register": register}, **more)


def template(limits=None, labels=None, annotations=None, **spec):
    resources = {"limits": {key: str(amount) for key, amount in (limits or {}).items()}}
    metadata = {"labels": labels or {}, "annotations": annotations or {}}
    return {"metadata": metadata, "spec": {"containers": [{"name": "main", "resources": resources}], **spec}}


def manifest(limits=None, name="new", **more):
    made = template(limits, **more)
    return {"apiVersion": "v1", "kind": "Pod", **made, "metadata": made["metadata"] | {"namespace": "ml", "name": name}}


def stored_pod(name, limits=None, on=None, record=None, status=None, **more):
    """With a `record`, HAMi has placed it."""
    made = manifest(limits, name, **more)
    made["metadata"] |= {"uid": f"uid-{name}", "resourceVersion": "3", "creationTimestamp": "2026-01-01T00:00:00Z"}
    resources = made["spec"]["containers"][0]["resources"]
    resources["requests"] = dict(resources["limits"])
    made["spec"] = {"schedulerName": "hami-scheduler" if record else "default-scheduler"} | made["spec"]
    if on:
        made["spec"]["nodeName"] = on
    if record:
        made["metadata"]["annotations"] |= {"hami.io/vgpu-node": on, "hami.io/vgpu-devices-allocated": record}
    return made | {"status": {"phase": "Running" if on else "Pending"} | (status or {})}


def workload(api_version, kind, spec, name="model", **metadata):
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"namespace": "ml", "name": name, **metadata},
        "spec": spec,
    }


def deployment(limits, replicas=1, name="model", **more):
    return workload("apps/v1", "Deployment", {"replicas": replicas, "template": template(limits, **more)}, name)


def used_quota(hard, used=None, name="budget", **spec):
    status = {"hard": hard, "used": dict.fromkeys(hard, "0") | (used or {})}
    return workload("v1", "ResourceQuota", {"hard": hard, **spec}, name) | {"status": status}


def apart_from(app, key=HOSTNAME, kind="podAntiAffinity"):
    term = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}
    return {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def spread_of(app, key=ZONE):
    selector = {"matchLabels": {"app": app}}
    return [{"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector}]


def ask(folder, command, objects, *arguments):
    """The exit status, and what is printed with its spaces squeezed. An argument that is not text is a manifest."""
    words = [one if isinstance(one, str) else save(folder, "manifest.json", one) for one in arguments]
    result = run(command, *words, "-f", save(folder, "dump.json", objects))
    return result.exit_code, " ".join(result.output.split())
