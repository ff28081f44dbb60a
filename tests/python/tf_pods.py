"""Pods as TensorFusion's port and index allocators see them."""

import copy
import itertools

import gpualloc as ga
from gpualloc import tensor_fusion as tf

KEYS = tf.KEYS
_versions = itertools.count(1)


def pod(name, *, ns="ml", uid="", node=None, phase="Pending", labels=(), annotations=(), created=0, **spec):
    """A stored pod. Its UID is made from its name unless one is given."""
    metadata = {
        "namespace": ns,
        "name": name,
        "uid": uid or f"uid-{name}",
        "resourceVersion": str(next(_versions)),
        "creationTimestamp": f"2026-01-01T00:00:{created:02}Z",
        "labels": dict(labels),
        "annotations": dict(annotations),
    }
    spec = {"containers": [{"name": "main", "image": "app"}], **spec, **({"nodeName": node} if node else {})}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": {"phase": phase}}


def asking(name=None, *, ns="ml", ports=({"name": "ssh", "containerPort": 22},), port_name="ssh", **spec):
    """A pod that asks for a host port, as a webhook sees it."""
    labels = {KEYS.host_port: "auto", **({KEYS.port_name: port_name} if port_name else {})}
    metadata = {"namespace": ns, "labels": labels, **({"name": name} if name else {"generateName": "web-"})}
    containers = [{"name": "main", "image": "app", "ports": copy.deepcopy(list(ports))}]
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": containers, **spec}}


def holding(name, port, **fields):
    """A stored pod with a cluster-level port."""
    return pod(name, labels={KEYS.host_port: "auto"}, annotations={KEYS.port_number: str(port)}, **fields)


def worker(name, *, port=None, claim=None, shows=None, **fields):
    notes = {key: str(value) for key, value in ((KEYS.port_number, port), (KEYS.index, shows)) if value is not None}
    made = pod(name, labels={KEYS.component: "worker"}, annotations=notes, **fields)
    if claim is not None:
        limits = tf.encode_claim(claim) if isinstance(claim, int) else claim
        made["spec"]["containers"][0]["resources"] = {"limits": limits}
    return made


def changed(before, *, phase=None, node=None, terminating=False, annotations=(), **metadata):
    """The next version of a pod."""
    after = copy.deepcopy(before)
    after["metadata"] |= {"resourceVersion": str(next(_versions)), **metadata}
    after["metadata"].setdefault("annotations", {}).update(annotations)
    if terminating:
        after["metadata"]["deletionTimestamp"] = "2026-01-01T01:00:00Z"
    if node:
        after["spec"]["nodeName"] = node
    if phase:
        after["status"] = {"phase": phase}
    return after


def stored(admission, name=None, uid=None):
    name = name or admission.pod["metadata"]["name"]
    return changed(admission.pod, name=name, uid=uid or f"uid-{name}", phase="Pending")


def seen(one):
    return {"type": "MODIFIED", "object": one}


def deleted(one):
    return {"type": "DELETED", "object": changed(one)}


def owner(one):
    return ga.Owner(one["metadata"]["namespace"], one["metadata"]["name"], one["metadata"].get("uid"))


def port_of(admission):
    assert admission.allowed, admission.message
    return int(admission.pod["metadata"]["annotations"][KEYS.port_number])


def codes(follower):
    return [finding["code"] for finding in follower.findings]


def reason_of(call, *arguments, **keywords):
    """Why the call is refused; None if it is not."""
    try:
        call(*arguments, **keywords)
    except ga.Refused as refusal:
        return refusal.reason
    return None
