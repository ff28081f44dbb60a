"""What calling from Go adds: to a port, and to a placement. It is left out where Go is not installed."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from . import Figure
from .objects import DATA, write_dump


def measure(build: Path) -> Iterator[Figure]:
    if shutil.which("go") is None:
        return
    pod = json.loads((DATA / "watch-pods.jsonl").read_text().splitlines()[0])["object"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        install = ["cmake", "--install", str(build), "--component", "c", "--prefix", name]
        subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
        write_dump(folder / "dump.json")
        # Go's cache sees neither the library nor pkg-config, but it does see a new flag.
        found = {"PKG_CONFIG_PATH": str(next(folder.rglob("pkgconfig"))), "CGO_CPPFLAGS": f"-I{folder}/include"}
        command = ["go", "run", ".", str(folder / "dump.json"), json.dumps(pod)]
        ns = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[1] / "go", env=os.environ | found))
    work = "Go `PortAllocator.Assign`"
    yield Figure(work, ns["port"], "in C++", ns["cpp_port"])
    yield Figure(f"{work}: more than in C++", ns["port"] - ns["cpp_port"], "an empty cgo call", ns["empty"], at_most=3)
    yield Figure("Go `Cluster.Place`, 5,000 nodes", ns["place"], "`json.Marshal` of its pod", ns["marshal"], at_most=5)
