"""Objects of resource.k8s.io for tests."""

from support import data

API = "resource.k8s.io/v1"
DRIVER = "gpu.example.com"


def captured():
    """A real control plane after its scheduler placed twelve pods. Seven more wait."""
    return data("dra-cluster.json.gz")["items"]


def named(objects, kind, prefix):
    return next(one for one in objects if one["kind"] == kind and one["metadata"]["name"].startswith(prefix))


def node(name, labels=None, **allocatable):
    amounts = {"cpu": "64", "memory": "512Gi", "pods": "110", **allocatable}
    status = {"capacity": amounts, "allocatable": amounts}
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels or {}}, "status": status}


def selectors(*expressions):
    return [{"cel": {"expression": text}} for text in expressions]


def device_class(name="gpu", *expressions, **spec):
    spec["selectors"] = selectors(*expressions)
    return {"apiVersion": API, "kind": "DeviceClass", "metadata": {"name": name}, "spec": spec}


def device(name, memory="16Gi", attributes=None, **rest):
    types = {int: "int", bool: "bool", str: "string"}
    typed = {key: {types[type(value)]: value} for key, value in (attributes or {}).items()}
    return {"name": name, "attributes": typed, "capacity": {"memory": {"value": memory}}, **rest}


def counters(**amounts):
    return {name: {"value": str(amount)} for name, amount in amounts.items()}


def partition(name, memory="16Gi", attributes=None, **amounts):
    return device(name, memory, attributes, consumesCounters=[{"counterSet": "card", "counters": counters(**amounts)}])


def resource_slice(on, devices, *, name=None, pool=None, generation=1, count=1, **spec):
    """`on` is a node's name, or None if `spec` selects the nodes."""
    spec |= {"driver": DRIVER, "devices": devices} | ({"nodeName": on} if on else {})
    spec["pool"] = {"name": pool or on, "generation": generation, "resourceSliceCount": count}
    return {"apiVersion": API, "kind": "ResourceSlice", "metadata": {"name": name or pool or on}, "spec": spec}


def gpus(on, count):
    return [node(on), resource_slice(on, [device(f"gpu-{at}", attributes={"index": at}) for at in range(count)])]


def request(*expressions, name="gpu", **exactly):
    return {"name": name, "exactly": {"deviceClassName": "gpu", "selectors": selectors(*expressions), **exactly}}


def claim(name, *requests, version=1, **devices):
    metadata = {"namespace": "ml", "name": name, "uid": f"uid-{name}", "resourceVersion": str(version)}
    spec = {"devices": {"requests": list(requests) or [request()], **devices}}
    return {"apiVersion": API, "kind": "ResourceClaim", "metadata": metadata, "spec": spec}


def template(name, *requests):
    spec = {"spec": claim(name, *requests)["spec"]}
    return {
        "apiVersion": API,
        "kind": "ResourceClaimTemplate",
        "metadata": {"namespace": "ml", "name": name},
        "spec": spec,
    }


def holding(name, on, *devices, pods=(), version=2):
    """An allocated claim."""
    results = [{"request": "gpu", "driver": DRIVER, "pool": on, "device": one} for one in devices]
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [on]}]}
    status = {
        "allocation": {"devices": {"results": results}, "nodeSelector": {"nodeSelectorTerms": [term]}},
        "reservedFor": [{"resource": "pods", "name": one, "uid": f"uid-{one}"} for one in pods],
    }
    return claim(name, request(count=len(devices)), version=version) | {"status": status}


def picked(verdict):
    return [result["device"] for allocation in verdict.allocations for result in allocation["devices"]["results"]]
