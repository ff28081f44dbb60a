"""Reading Kubernetes objects: one event from Python, and a whole dump from a file."""

import copy
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

import gpualloc as ga

from . import Figure, google_benchmark, interleaved

NODES = 5_000
PODS = 80_000
DATA = Path(__file__).resolve().parents[2] / "tests" / "data"

#: The command line's way of loading, in a process of its own so that its peak memory can be read.
LOAD = """
import sys, time
from gpualloc._cli.clusters import load_cluster
def peak():
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM")) * 1024
before, start = peak(), time.process_time_ns()
cluster = load_cluster([sys.argv[1]], None).cluster
taken = time.process_time_ns() - start
print(taken, before, peak(), sum(device["used"]["slots"] for node in cluster.usage() for device in node["devices"]))
"""


def captured_pod() -> dict[str, Any]:
    """A running GPU pod as the API server sent it in a watch."""
    events: list[dict[str, dict[str, Any]]]
    events = [json.loads(line) for line in (DATA / "watch-pods.jsonl").read_text().splitlines()]
    return next(event["object"] for event in events if event["object"]["status"].get("phase") == "Running")


def device_id(node: int, index: int) -> str:
    return f"GPU-{node:08x}-0000-4000-8000-{index:012x}"


def make_nodes(count: int) -> Iterator[dict[str, Any]]:
    items = json.loads((DATA / "cluster.json").read_text())["items"]
    node = next(item for item in items if item["metadata"]["name"] == "gpu-a100-1")
    devices = json.loads(node["metadata"]["annotations"]["hami.io/node-nvidia-register"])
    for number in range(count):
        listed = [{**device, "id": device_id(number, index)} for index, device in enumerate(devices)]
        node["metadata"]["name"] = f"gpu-node-{number:05}"
        node["metadata"]["annotations"]["hami.io/node-nvidia-register"] = json.dumps(listed, separators=(",", ":"))
        yield node


def make_pods(count: int, nodes: int) -> Iterator[dict[str, Any]]:
    pod = captured_pod()
    metadata = pod["metadata"]
    for number in range(count):
        node = number % nodes
        metadata.update(name=f"infer-7d9c5b6f4-{number:05}", uid=f"{number:08x}-1a8f-4817-857c-81c102f590ad")
        pod["spec"]["nodeName"] = metadata["annotations"]["hami.io/vgpu-node"] = f"gpu-node-{node:05}"
        metadata["annotations"]["hami.io/vgpu-devices-allocated"] = (
            f"{device_id(node, number // nodes % 8)},NVIDIA,4096,10:;"
        )
        yield pod


def measure_apply() -> Figure:
    """Pods come and go, so that every event changes the books."""
    pods = [copy.deepcopy(pod) for pod in make_pods(2_000, 500)]
    cluster = ga.Cluster(copy.deepcopy(node) for node in make_nodes(500))
    for pod in pods:
        del pod["metadata"]["resourceVersion"]
    added, deleted = ([{"type": kind, "object": pod} for pod in pods] for kind in ("ADDED", "DELETED"))

    def follow(events: list[dict[str, Any]]) -> None:
        for event in events:
            cluster.apply(event)

    def dump() -> None:
        for pod in pods:
            json.dumps(pod)

    adding, _, peer = interleaved(lambda: follow(added), lambda: follow(deleted), dump)
    follow(added)
    if sum(device["used"]["slots"] for node in cluster.usage() for device in node["devices"]) != len(pods):
        raise SystemExit("the events were not all followed")
    return Figure(
        "Python `cluster.apply(event)`, a new pod", adding / len(pods), "`json.dumps`", peer / len(pods), at_most=1
    )


def write_dump(path: Path) -> None:
    with path.open("w") as file:
        separator = '{"apiVersion":"v1","items":['
        for source in (make_nodes(NODES), make_pods(PODS, NODES)):
            for one in source:
                file.write(separator + json.dumps(one, separators=(",", ":")))
                separator = ","
        file.write('],"kind":"List","metadata":{"resourceVersion":""}}')


def write_yaml_dump(path: Path) -> None:
    """The same objects. Writing YAML is slow, so a pod is written once and the others are made from its text."""

    def item(one: dict[str, Any]) -> str:
        return str(yaml.dump([one], Dumper=getattr(yaml, "CDumper", yaml.Dumper)))

    def varying(pod: dict[str, Any]) -> list[str]:
        metadata = pod["metadata"]
        record = metadata["annotations"]["hami.io/vgpu-devices-allocated"]
        return [metadata["name"], metadata["uid"], pod["spec"]["nodeName"], record]

    first = next(make_pods(1, NODES))
    template, old = item(first), varying(first)
    with path.open("w") as file:
        file.write("apiVersion: v1\nitems:\n")
        file.writelines(map(item, make_nodes(NODES)))
        for pod in make_pods(PODS, NODES):
            text = template
            for before, after in zip(old, varying(pod), strict=True):
                text = text.replace(before, after)
            file.write(text)
        file.write('kind: List\nmetadata:\n  resourceVersion: ""\n')


def load(path: Path, repetitions: int) -> tuple[float, float, float]:
    """The time, and the peak memory before and after."""
    outputs = [subprocess.check_output([sys.executable, "-c", LOAD, path]).split() for _ in range(repetitions)]
    taken, before, peak, held = (statistics.median(map(int, column)) for column in zip(*outputs, strict=True))
    if held != PODS:
        raise SystemExit(f"{path.name} loaded with {held} grants, not {PODS}")
    return taken, before, peak


def measure(build: Path) -> Iterator[Figure]:
    yield measure_apply()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "dump.json"
        write_dump(path)
        os.environ["GPUALLOC_BENCH_FILE"] = str(path)
        peer = google_benchmark(build, "sax")["bare_sax"]["ns"]
        taken, before, peak = load(path, 5)
        work = "Loading 5,000 nodes and 80,000 pods"
        yield Figure(work, taken, "bare SAX pass", peer, at_most=1.5)
        size = path.stat().st_size / 1e6
        yield Figure(f"{work}: memory beyond the interpreter", (peak - before) / 1e6, "the file", size, "MB", 0.33)
        write_yaml_dump(path.with_suffix(".yaml"))
        yield Figure(f"{work} from YAML", load(path.with_suffix(".yaml"), 1)[0], "from JSON", taken, at_most=5)
