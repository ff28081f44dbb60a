"""The bitmap against three other sets, the allocator's time and memory, and the cost of including them."""

import json
import resource
import shlex
import subprocess
from collections.abc import Iterable
from pathlib import Path

from . import Figure, google_benchmark

PEERS = (("set", "`std::set`", 3), ("bitset", "`boost::dynamic_bitset`", 10), ("roaring", "CRoaring", None))


def compile_times(build: Path, *headers: str) -> list[float]:
    """The least processor time, in ns, to compile a file that includes only that header, as the benchmarks are."""
    entries = json.loads((build / "compile_commands.json").read_text())
    entry = next(entry for entry in entries if entry["file"].endswith("benchmarks/ports.cpp"))
    words = shlex.split(entry["command"])
    command = [*words[: words.index("-o")], "-x", "c++", "-c", "-", "-o", "one_header.o"]
    times: list[list[float]] = [[] for _ in headers]
    for _ in range(5):
        for header, taken in zip(headers, times, strict=True):
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            subprocess.run(command, input=f"#include <{header}>\n", text=True, check=True, cwd=entry["directory"])
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            taken.append(1e9 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime))
    return [min(taken) for taken in times]


def measure(build: Path) -> Iterable[Figure]:
    rows = google_benchmark(build, "ports")
    for mode, manner in (("single", "singly"), ("burst", "in bursts of 64")):
        for name, peer, faster in PEERS:
            if f"{name}/{mode}" in rows:
                work = f"`PortBitmap`: release and allocate, {manner}"
                yield Figure(work, rows[f"bitmap/{mode}"]["ns"], peer, rows[f"{name}/{mode}"]["ns"], faster=faster)

    few, many = rows["allocator/40"], rows["allocator/5000"]
    work = "`PortAllocator`, 80,000 owners"
    yield Figure(f"{work}: release and assign on 40 nodes", few["ns"], "on 5,000 nodes", many["ns"], at_most=1.2)
    for nodes, row in (("40", few), ("5,000", many)):
        if row["bytes"] > 0:
            yield Figure(f"{work}: memory an owner on {nodes} nodes", row["bytes"], "budget", 200, "bytes", at_most=1)

    ours, peer_time = compile_times(build, "gpualloc/ports.hpp", "nlohmann/json.hpp")
    yield Figure("Compiling `<gpualloc/ports.hpp>`", ours, "`<nlohmann/json.hpp>`", peer_time, at_most=0.8)
