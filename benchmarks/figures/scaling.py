"""What ten times the input costs each command, for inputs that grow in different ways."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from gpualloc import STRATEGY_NAMES, dpf, tensor_fusion

from . import Figure

Objects = list[dict[str, Any]]

#: Runs a command in a process of its own, and prints its status, processor time and growth in peak memory.
RUN = """
import contextlib, os, sys, time
from gpualloc._cli import main
def peak():
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM")) * 1024
main.get_command(None, sys.argv[1])
before, start = peak(), time.process_time_ns()
with open(os.devnull, "w") as null, contextlib.redirect_stdout(null), contextlib.redirect_stderr(null):
    status = main(sys.argv[1:], standalone_mode=False)
print(status or 0, time.process_time_ns() - start, peak() - before)
"""
LIMITS = {"nvidia.com/gpu": "1", "nvidia.com/gpumem": "1", "nvidia.com/gpucores": "0"}


def make(kind: str, name: str, metadata: dict[str, Any], **parts: Any) -> dict[str, Any]:
    return {"kind": kind, "metadata": {"name": name, **metadata}, **parts}


def node(number: int) -> dict[str, Any]:
    register = "".join(f"GPU-{number}-{at},1000000,1000000,100,T4,0,true:" for at in range(4))
    return make("Node", f"n{number:06}", {"annotations": {"hami.io/node-nvidia-register": register}})


def pod(name: str, on: int | None, namespace: str = "ml", **notes: str) -> dict[str, Any]:
    spec: dict[str, Any] = {"containers": [{"name": "main", "resources": {"limits": LIMITS}}]}
    if on is not None:
        spec["nodeName"] = notes["hami.io/vgpu-node"] = f"n{on:06}"
        notes["hami.io/vgpu-devices-allocated"] = f"GPU-{on}-0,NVIDIA,1,0:;"
    metadata = {"namespace": namespace, "uid": f"{namespace}-{name}", "annotations": notes}
    return make("Pod", name, metadata, spec=spec, status={"phase": "Pending" if on is None else "Running"})


def spread(count: int) -> Objects:
    """Pods before their nodes, and the nodes against the order of their names."""
    pods = [pod(f"p{at}", at // 10, f"team-{at % 100}") for at in range(count)]
    return [*pods, *(node(at) for at in reversed(range(count // 10))), pod("new", None)]


def movable(count: int) -> Objects:
    owner = {"kind": "ReplicaSet", "name": "r", "uid": "r", "controller": True}
    objects = spread(count)
    for one in objects:
        if one["kind"] == "Pod":
            one["metadata"]["ownerReferences"] = [owner]
    return objects


def crowded(count: int) -> Objects:
    return [node(0), *(pod(f"p{at}", 0) for at in range(count)), pod("new", None)]


def daemons(count: int) -> Objects:
    spec = {"containers": [{"name": "main", "ports": [{"hostPort": 42000}]}]}
    return [make("Pod", f"p{at}", {}, spec=spec | {"nodeName": f"n{at}"}) for at in range(count)]


def namesakes(count: int) -> Objects:
    return [node(0), *(pod("p", 0, f"team-{at}") for at in range(count))]


def annotated(count: int) -> Objects:
    return [node(0), pod("new", None, **{f"example.com/note-{at}": "text" for at in range(count)})]


def unreadable(count: int) -> Objects:
    return [node(0), *(make("Pod", f"p{at}", {}, spec={"containers": 1}) for at in range(count))]


def quotas(count: int) -> Objects:
    hard = {"hard": {"limits.nvidia.com/gpumem": "1000"}}
    return [node(0), *(make("ResourceQuota", f"q{at}", {"namespace": "ml"}, spec=hard) for at in range(count))]


def exclusions(count: int) -> Objects:
    ranges = [dict.fromkeys(("startIP", "endIP"), f"fd00::{at >> 8:x}:{at & 255:x}0") for at in range(1, count)]
    mode = {"subnet": "fd00::/64", "gateway": "fd00::1", "perNodeIPCount": 64, "excludeRanges": ranges}
    return [make("DPUServiceIPAM", "p", {"namespace": dpf.OPERATOR_NAMESPACE}, spec={"subnet": mode})]


def pools(count: int) -> Objects:
    specs = ({"cidr": f"10.{at >> 8}.{at & 255}.0/24", "perNodeNetworkPrefix": 26} for at in range(count))
    return [make("CIDRPool", f"p{at}", {}, apiVersion=dpf.POOL_API_VERSION, spec=spec) for at, spec in enumerate(specs)]


def workers(count: int) -> Objects:
    """Those of one workload, each on a GPUNode of its own."""
    keys = tensor_fusion.KEYS
    metadata = {"namespace": "ml", "finalizers": [keys.finalizer]}
    worker = metadata | {"labels": {keys.component: "worker", keys.workload: "w"}}
    member = {"finalizers": [keys.finalizer], "labels": {keys.managed_by: "p", keys.pool_prefix + "p": "true"}}
    objects = [
        make("GPUPool", "p", {}, apiVersion=keys.api_version, spec={}),
        make("TensorFusionWorkload", "w", metadata, apiVersion=keys.api_version, spec={"poolName": "p"}),
    ]
    status = {"capacity": {"tflops": "100", "vram": "40Gi"}}
    for name in (f"n{at}" for at in range(count)):
        objects += [
            make("Node", name, {}),
            make("GPUNode", name, member, apiVersion=keys.api_version),
            make("GPU", name, {"labels": {keys.managed_by: name}}, apiVersion=keys.api_version, status=status),
            make("Pod", name, worker, spec={"nodeName": name, "containers": [{"name": "w"}]}),
        ]
    return objects


def workloads(count: int) -> Objects:
    """A running pool. Each node has a GPU, a hypervisor, and the connected worker of a workload that wants one more."""
    keys = tensor_fusion.KEYS
    kept = {"finalizers": [keys.finalizer]}
    ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    size = {"tflops": "100", "vram": "40Gi"}
    template = {"template": {"spec": {"containers": [{"name": "w", "image": "worker"}]}}}
    selector = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "gpu", "operator": "Exists"}]}]}
    spec = {"nodeManagerConfig": {"nodeSelector": selector}, "componentConfig": {"worker": {"podTemplate": template}}}

    def own(kind: str, name: str, metadata: dict[str, Any], **parts: Any) -> dict[str, Any]:
        return make(kind, name, metadata, apiVersion=keys.api_version, **parts)

    objects = [own("GPUPool", "p", kept, spec=spec)]
    for at in range(count):
        name, ns = f"n{at}", {"namespace": f"team-{at % 100}"}
        request = {"tflops": str(10 * (1 + at % 8)), "vram": "4Gi"}
        labels = {keys.component: "worker", keys.workload: name, keys.pod_template_hash: "h"}
        notes = {keys.gpu_ids: name, keys.port_number: "40000", keys.tflops_request: request["tflops"]}
        on_node = {"nodeName": name, "containers": [{"name": "w"}]}
        found = {"uuid": name, "gpuModel": "A100", "nodeSelector": {"kubernetes.io/hostname": name}}
        status = found | {"phase": "Running", "capacity": size, "available": size}
        wanted = {"poolName": "p", "replicas": 2, "resources": {"requests": request, "limits": request}}
        connected = {"phase": "Running", "workerName": name}
        objects += [
            make("Node", name, {"labels": {"gpu": "true"}}, status=ready),
            own("GPUNode", name, kept | {"labels": {keys.managed_by: "p", keys.pool_prefix + "p": "true"}}),
            own("GPU", name, {"labels": {keys.managed_by: name, keys.gpu_pool: "p"}}, status=status),
            make("Pod", f"hypervisor-{name}", {"namespace": "tensor-fusion-sys"}, spec=on_node, status=ready),
            own("TensorFusionWorkload", name, ns | kept, spec=wanted, status={"podTemplateHash": "h"}),
            make(
                "Pod",
                name,
                ns | kept | {"labels": labels, "annotations": notes},
                spec=on_node,
                status=ready | {"podIP": "10.0.0.7"},
            ),
            own("TensorFusionConnection", name, ns | {"labels": {keys.workload: name}}, status=connected),
        ]
    return objects


def as_json(objects: Callable[[int], Objects]) -> Callable[[int], str]:
    return lambda count: json.dumps({"kind": "List", "items": objects(count)})


def as_yaml(count: int) -> str:
    return str(yaml.dump_all(json.loads(json.dumps(spread(count))), Dumper=getattr(yaml, "CDumper", yaml.Dumper)))


def trace(count: int) -> str:
    """Serves as both files: a node of one GPU, and a pod of half of one."""
    return "cpu_milli,memory_mib,gpu,num_gpu,gpu_milli\n" + "0,0,1,1,500\n" * count


def short_of_cpu(count: int) -> str:
    """Likewise: nodes of eight GPUs, and pods of which most use up a node's CPU with a part of them."""
    rows = ("8000,0,8,1,500\n", "16000,0,8,1,1000\n", "32000,0,8,2,1000\n", "64000,0,8,8,1000\n", "4000,0,8,0,0\n")
    return "cpu_milli,memory_mib,gpu,num_gpu,gpu_milli\n" + "".join(rows) * (count // len(rows))


@dataclass(frozen=True)
class Case:
    command: str
    what: str
    count: int
    text: Callable[[int], str]
    #: The content of the file `{options}`.
    options: dict[str, Any] | None = None


PINNED = {"TensorFusion": {"pin_workers": True, "gpu_infos": [{"fullModelName": "A100", "fp16TFlops": 100}]}}


CASES = [
    Case("top -f {}", "pods, ten a node", 5_000, as_json(spread)),
    Case("top -f {}", "pods in YAML", 1_000, as_yaml),
    Case("explain ml/new -f {}", "pods, ten a node", 5_000, as_json(spread)),
    Case("capacity ml/new -f {}", "pods, ten a node", 2_000, as_json(spread)),
    Case("pending -f {}", "pods, ten a node", 2_000, as_json(spread)),
    Case("size --like n000001 -f {}", "pods, ten a node", 2_000, as_json(spread)),
    Case("drain n000001 -f {}", "pods, ten a node", 2_000, as_json(movable)),
    Case("consolidate -f {}", "pods, ten a node", 2_000, as_json(movable)),
    Case("audit -f {}", "pods, ten a node", 5_000, as_json(spread)),
    Case("audit -f {}", "pods with one host port", 5_000, as_json(daemons)),
    Case("audit -f {}", "address pools", 2_000, as_json(pools)),
    Case("top -f {}", "pods on one device", 5_000, as_json(crowded)),
    Case("explain ml/new -f {}", "pods on one device", 5_000, as_json(crowded)),
    Case("top -f {}", "namespaces with a pod of one name", 5_000, as_json(namesakes)),
    Case("top -f {}", "unreadable pods", 5_000, as_json(unreadable)),
    Case("top -f {}", "quotas in one namespace", 2_000, as_json(quotas)),
    Case("explain ml/new -f {}", "annotations on a pod", 20_000, as_json(annotated)),
    Case("ipam -f {}", "excluded ranges", 2_000, as_json(exclusions)),
    Case("plan -f {}", "workers, each on its GPUNode", 500, as_json(workers)),
    Case("plan -f {} --complete -o json", "workloads that each add a worker", 300, as_json(workloads)),
    Case(
        "plan -f {} --complete -o json --options {options}",
        "workloads that each pin a worker",
        300,
        as_json(workloads),
        PINNED,
    ),
    *(
        Case(f"simulate --nodes {{}} --pods {{}} --strategy {name} --runs 1", f"{what}, `{name}`", count, text)
        for what, count, text in (("nodes and pods", 2_000, trace), ("nodes short of CPU", 1_000, short_of_cpu))
        for name in STRATEGY_NAMES
    ),
]


def cost(case: Case, count: int, repetitions: int = 3) -> tuple[int, int]:
    """The least time and memory of a few runs."""
    with tempfile.NamedTemporaryFile("w") as file, tempfile.NamedTemporaryFile("w") as options:
        file.write(case.text(count))
        file.flush()
        json.dump(case.options, options)
        options.flush()
        command = [
            sys.executable,
            "-c",
            RUN,
            *(word.format(file.name, options=options.name) for word in case.command.split()),
        ]
        runs = [[int(word) for word in subprocess.check_output(command).split()] for _ in range(repetitions)]
    statuses, times, sizes = zip(*runs, strict=True)
    if max(statuses) > 1:
        raise SystemExit(f"`{case.command}` refused {count} {case.what}")
    return min(times), min(sizes)


def measure(build: Path) -> Iterator[Figure]:
    for case in CASES:
        (time, size), (tenfold_time, tenfold_size) = cost(case, case.count), cost(case, 10 * case.count)
        work = f"`{case.command.split()[0]}`, {10 * case.count:,} {case.what}"
        yield Figure(work, tenfold_time, "a tenth", time, at_most=15)
        yield Figure(f"{work}: memory", tenfold_size / 1e6, "a tenth", size / 1e6, "MB", at_most=15)
