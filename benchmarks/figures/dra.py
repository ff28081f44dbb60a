"""Claims on every node beside Kubernetes' own allocator, the hard cases, and what choosing partitions gains."""

import gzip
import json
import random
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gpualloc import dra

from . import Figure

Object = dict[str, Any]

ROOT = Path(__file__).resolve().parents[2]
DRIVER = "gpu.nvidia.com"
NUMA = "resource.kubernetes.io/numaNode"
#: An A100's MIG profiles: compute slices, GiB, memory slices, and the memory slices at which one may start.
PROFILES = {
    "1g.5gb": (1, 5, 1, range(7)),
    "1g.5gb+me": (1, 5, 1, range(7)),
    "1g.10gb": (1, 10, 2, (0, 2, 4, 6)),
    "2g.10gb": (2, 10, 2, (0, 2, 4)),
    "3g.20gb": (3, 20, 4, (0, 4)),
    "4g.20gb": (4, 20, 4, (0,)),
    "7g.40gb": (7, 40, 8, (0,)),
}


def make(kind: str, name: str, spec: Object) -> Object:
    return {"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def selecting(*expressions: str) -> list[Object]:
    return [{"cel": {"expression": text}} for text in expressions]


CLASSES = [
    make(
        "DeviceClass",
        name,
        {"selectors": selecting(f"device.driver == '{DRIVER}' && device.attributes['{DRIVER}'].type == '{name}'")},
    )
    for name in ("gpu", "mig")
]


def values(amounts: Object) -> Object:
    return {name: {"value": str(amount)} for name, amount in amounts.items()}


def gpu(node: str, number: int) -> Object:
    texts = {
        "type": "gpu",
        "uuid": f"{node}-{number}",
        "productName": "NVIDIA A100-SXM4-40GB",
        "architecture": "Ampere",
    }
    attributes: Object = {name: {"string": text} for name, text in texts.items()}
    attributes |= {"cudaComputeCapability": {"version": "8.0.0"}, NUMA: {"int": number // 4}}
    return {"name": f"gpu-{number}", "attributes": attributes, "capacity": values({"memory": "40Gi"})}


def engines(compute: int, gib: int, start: int, size: int, media: bool) -> Object:
    amounts = {"memory": f"{gib}Gi", "multiprocessors": 14 * compute, "copy-engines": compute, "encoders": 0}
    amounts |= {"decoders": 5 if compute == 7 else max(compute // 2 if compute != 3 else 2, int(media))}
    amounts |= dict.fromkeys(("jpeg-engines", "ofa-engines"), int(media or compute == 7))
    return values(amounts | {f"memory-slice-{at}": 1 for at in range(start, start + size)})


def partitions(node: str, number: int) -> list[Object]:
    """The whole GPU and every profile at every start, sorted by name, as NVIDIA's driver lists them."""

    def consuming(counters: Object) -> Object:
        return {"consumesCounters": [{"counterSet": f"gpu-{number}", "counters": counters}]}

    whole = gpu(node, number)
    devices = [whole | consuming(engines(7, 40, 0, 8, True))]
    for profile, (compute, gib, size, starts) in PROFILES.items():
        attributes = whole["attributes"] | {"type": {"string": "mig"}, "profile": {"string": profile}}
        attributes["parentUUID"] = attributes.pop("uuid")
        for start in starts:
            name = f"gpu-{number}-mig-{profile.replace('.', '').replace('+', '-')}-{start}"
            capacity = values({"memory": f"{gib}Gi", "multiprocessors": 14 * compute})
            used = consuming(engines(compute, gib, start, size, profile.endswith("+me")))
            devices.append({"name": name, "attributes": attributes, "capacity": capacity} | used)
    return sorted(devices, key=lambda device: str(device["name"]))


def slices(node: str, contents: list[Object]) -> list[Object]:
    spec = {
        "driver": DRIVER,
        "nodeName": node,
        "pool": {"name": node, "generation": 1, "resourceSliceCount": len(contents)},
    }
    return [make("ResourceSlice", f"{node}-{at}", spec | content) for at, content in enumerate(contents)]


def mig_slices(node: str) -> list[Object]:
    sets = [{"name": f"gpu-{at}", "counters": engines(7, 40, 0, 8, True)} for at in range(8)]
    return slices(node, [*({"devices": partitions(node, at)} for at in range(8)), {"sharedCounters": sets}])


def claim(name: str, device_class: str, *expressions: str, count: int = 1, **rest: Any) -> Object:
    exactly = {
        "deviceClassName": device_class,
        "selectors": selecting(*expressions),
        "allocationMode": "ExactCount",
        "count": count,
    }
    return make("ResourceClaim", name, {"devices": {"requests": [{"name": "gpu", "exactly": exactly}], **rest}})


def mig_claim(name: str, profile: str) -> Object:
    return claim(name, "mig", f"device.attributes['{DRIVER}'].profile == '{profile}'")


def scenes(nodes: int) -> Iterator[tuple[str, Object]]:
    def scene(published: list[Object], wanted: Object, taken: int, repetitions: int = 5) -> Object:
        chance = random.Random(1)
        in_use = [[f"gpu-{at}" for at in chance.sample(range(8), taken)] for _ in range(nodes)]
        return {
            "classes": CLASSES,
            "slices": published,
            "taken": in_use,
            "claims": [wanted],
            "repetitions": repetitions,
        }

    def by_memory(least: str) -> Object:
        return claim("new", "gpu", f"device.capacity['{DRIVER}'].memory.compareTo(quantity('{least}')) >= 0")

    whole = slices("NODE", [{"devices": [gpu("NODE", at) for at in range(8)]}])
    yield "one GPU by memory, half taken", scene(whole, by_memory("32Gi"), 4)
    yield "one GPU by memory, none large enough", scene(whole, by_memory("64Gi"), 4)
    yield (
        "four GPUs on one NUMA node, one taken",
        scene(whole, claim("new", "gpu", count=4, constraints=[{"matchAttribute": NUMA}]), 1),
    )
    yield (
        "one `3g.20gb` by dynamic MIG, half the GPUs taken",
        scene(mig_slices("NODE"), mig_claim("new", "3g.20gb"), 4, 1),
    )


def run(program: Path, scene: Object) -> Object:
    return dict(
        json.loads(
            subprocess.run([program], input=json.dumps(scene).encode(), check=True, stdout=subprocess.PIPE).stdout
        )
    )


def on_every_node(ours: Path, peer: Path | None) -> Iterator[Figure]:
    for (name, scene), (_, tenth) in zip(scenes(5000), scenes(500), strict=True):
        large, small, work = run(ours, scene), run(ours, tenth), f"`survey`, 5,000 nodes: {name}"
        if peer:
            upstream = run(peer, scene)
            if upstream["fits"] != large["fits"]:
                raise SystemExit(f"{name}: it fits on {large['fits']} nodes, and for Kubernetes on {upstream['fits']}")
            yield Figure(work, large["ns"], "Kubernetes", upstream["ns"], faster=100)
        yield Figure(work, large["ns"], "500 nodes", small["ns"], at_most=15)
        yield Figure(f"{work}: loading", large["load_ns"], "500 nodes", small["load_ns"], at_most=15)
        yield Figure(f"{work}: memory", large["kib"] / 1024, "500 nodes", small["kib"] / 1024, "MiB", at_most=15)


def hard_cases(ours: Path) -> Iterator[Figure]:
    with gzip.open(ROOT / "tests" / "vectors" / "dra" / "hard.jsonl.gz", "rt") as lines:
        for case in map(json.loads, lines):
            for node, expected in case["expect"].items():
                found = run(ours, case | {"node": node})
                if found["result"] != expected["result"]:
                    raise SystemExit(f"{case['id']}: {found['result']}, not {expected['result']}")
                yield Figure(f"`explain` of claims, {case['id']}", found["ns"], "the limit", 10e6, at_most=1)


def served(seed: int, first_fit: bool) -> Iterator[str]:
    """The profiles of the claims served on one node, of 400 that come and go and want about all that it has."""
    chance = random.Random(seed)
    allocator = dra.Allocator(
        [{"kind": "Node", "metadata": {"name": "n"}}, *CLASSES, *mig_slices("n")], first_fit=first_fit
    )
    mix = {"1g.5gb": 35, "1g.10gb": 10, "2g.10gb": 20, "3g.20gb": 15, "4g.20gb": 12, "7g.40gb": 8}
    leaving: dict[int, list[Object]] = {}
    for step in range(400):
        for old in leaving.pop(step, []):
            allocator.cancel(old)
        (profile,), stay = chance.choices(list(mix), list(mix.values())), 1 + int(chance.expovariate(1 / 24))
        wanted = mig_claim(f"c{step}", profile)
        if allocator.survey([wanted])["n"]["result"] == "allocated":
            allocator.allocate([wanted], "n")
            leaving.setdefault(step + stay, []).append(wanted)
            yield profile


def mig_workload() -> Iterator[Figure]:
    ours, first = (Counter(one for seed in range(10) for one in served(seed, way)) for way in (False, True))
    for work, weights, unit in (
        ("Served of 4,000 mixed MIG claims", dict.fromkeys(PROFILES, 1), "claims"),
        ("Of those, `4g.20gb` and `7g.40gb`", {"4g.20gb": 1, "7g.40gb": 1}, "claims"),
        ("Compute slices of all those served", {name: sizes[0] for name, sizes in PROFILES.items()}, "slices"),
    ):
        totals = [sum(counts[name] * weight for name, weight in weights.items()) for counts in (ours, first)]
        yield Figure(work, totals[0], "first fit", totals[1], unit)


def measure(build: Path) -> Iterator[Figure]:
    ours, peer = build / "benchmarks" / "bench_dra", None
    if go := shutil.which("go"):
        peer = build.resolve() / "benchmarks" / "dra_peer_go"
        subprocess.run([go, "build", "-o", peer, "."], cwd=ROOT / "benchmarks" / "dra_peer", check=True)
    yield from hard_cases(ours)
    yield from on_every_node(ours, peer)
    yield from mig_workload()
