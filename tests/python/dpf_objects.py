"""Builders of DPF's objects, and the controllers that run beside its reconcilers."""

from gpualloc import dpf
from planning import MemoryStore, World

NAMESPACE = dpf.OPERATOR_NAMESPACE


def made(kind, name, spec, api_version=dpf.API_VERSION, namespace=NAMESPACE, **metadata):
    where = {"namespace": namespace} if namespace else {}
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **where, **metadata}, "spec": spec}


def dpu_cluster(name, namespace="d", /, **labels):
    return made("DPUCluster", name, {}, "provisioning.dpu.nvidia.com/v1alpha1", namespace, labels=labels)


def real_dpu_cluster(name, namespace, /, **labels):
    """With what the published definition requires."""
    return dpu_cluster(name, namespace, **labels) | {"spec": {"type": "static"}}


def ranges(text, prefix=""):
    """`ranges("1-10 21", "10.0.0.")` in DPF's shape."""
    pairs = [part.split("-") for part in text.split()]
    return [{"startIP": prefix + pair[0], "endIP": prefix + pair[-1]} for pair in pairs]


def short(text):
    return ranges(text, "10.0.0.")


def subnet(space="10.0.0.0/24", size=10, quota=3, gateway="10.0.0.1", **more):
    mode = {"subnet": space, "gateway": gateway, "perNodeIPCount": size, "blocksPerDPUCluster": quota, **more}
    return made("DPUServiceIPAM", "p", {"subnet": {key: value for key, value in mode.items() if value is not None}})


def network(space="192.168.0.0/20", size=24, quota=4, index=1, **more):
    mode = {"network": space, "prefixSize": size, "gatewayIndex": index, "subnetsPerDPUCluster": quota, **more}
    return made("DPUServiceIPAM", "p", {"network": {key: value for key, value in mode.items() if value is not None}})


def holding(ipam, held):
    """The object with a status: a plan's allocations, or a mapping from cluster to ranges."""
    if isinstance(held, dict):
        held = [{"dpuCluster": cluster, "ipRanges": some} for cluster, some in held.items()]
    return {**ipam, "status": {"dpuClusterAllocations": held}}


def held(plan):
    return {entry["dpuCluster"]: entry["ipRanges"] for entry in plan.allocations}


def codes(findings):
    return [finding["code"] for finding in findings]


def served(pool, nodes):
    """The pool after nv-ipam has seen these nodes."""
    return {**pool, "status": {"allocations": dpf.assign_nodes(pool, nodes).allocations}}


VPC_API = "vpc.dpu.nvidia.com/v1alpha1"


def templated(kind, inner, **metadata):
    return made(kind, "p", {"template": {"metadata": metadata, "spec": {"template": {"spec": inner}}}})


def chain(mtu=None, **metadata):
    return templated(
        "DPUServiceChain", {"switches": [{"ports": [], **({"serviceMTU": mtu} if mtu else {})}]}, **metadata
    )


def interface(virtual_network=None, kind="vf"):
    member = {"virtualNetwork": virtual_network} if virtual_network else {"pfID": 0}
    return templated("DPUServiceInterface", {"interfaceType": kind, kind: member})


def nad(**spec):
    return made("DPUServiceNAD", "p", {"resourceType": "sf", "bridge": "br-sfc", **spec})


def vpc_objects(namespace=NAMESPACE):
    return [
        made("DPUVirtualNetwork", "net", {"vpcName": "vpc"}, VPC_API, namespace),
        made("DPUVPC", "vpc", {"isolationClassName": "class"}, VPC_API, namespace),
        made("IsolationClass", "class", {"provisioner": "ovn"}, VPC_API, None),
    ]


def selecting(parent, **labels):
    return {**parent, "spec": {**parent["spec"], "dpuClusterSelector": {"matchLabels": labels}}}


def world_of(*objects, clusters="ab"):
    """DPU clusters `d/a`, `d/b`, ..., each labelled with its `name` and with `on: yes`."""
    home = MemoryStore([*objects, *(dpu_cluster(name, name=name, on="yes") for name in clusters)])
    return World(home, {f"d/{name}": MemoryStore() for name in clusters})


def conditions(parent):
    return {one["type"]: (one["status"], one["reason"], one["message"]) for one in parent["status"]["conditions"]}


def other_controllers(world):
    """In each DPU cluster, nv-ipam serves two nodes and every set becomes ready. True if that changed anything."""
    changed = False
    for store in world.remote.values():
        for child in store.objects():
            if child["kind"].endswith("Pool"):
                status = served(child, ["n1", "n2"])["status"]
            elif child["kind"].endswith("Set"):
                ready = {"type": "Ready", "status": "True", "observedGeneration": child["metadata"]["generation"]}
                required = {"reason": "Success", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}
                status = {"conditions": [ready | required]}
            else:
                continue
            if child.get("status") != status:
                where = child["apiVersion"], child["kind"], child["metadata"]["namespace"], child["metadata"]["name"]
                store.patch(where, {"status": status}, status=True)
                changed = True
    return changed


def as_published(ipam):
    """The published definitions have only the older spellings, and no quota."""
    ((key, mode),) = ipam["spec"].items()
    return ipam | {"spec": {"ipv4" + key.title(): mode}}
