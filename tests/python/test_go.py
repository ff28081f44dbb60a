"""The installed C library, as a user meets it: the docs' programs, and the example controller on a real API server.

`make test-go` runs these, with PKG_CONFIG_PATH set. They need no Python module.
"""

import collections
import contextlib
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from control_plane import MERGE_PATCH, ROOT, api_servers

pytestmark = pytest.mark.skipif("GPUALLOC_TEST_GO" not in os.environ, reason="`make test-go` runs these")
PAGE = (ROOT / "docs" / "go.md").read_text()
DECLARED = set(re.findall(r"^\w+ (gpualloc_\w+)\(", (ROOT / "bindings/c/include/gpualloc.h").read_text(), re.MULTILINE))
LOCK = "hami.io/mutex.lock"
PORT = "tensor-fusion.ai/port-number"


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def listings(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(("library", "table"), [("libgpualloc.a", "--extern-only"), ("libgpualloc.so", "--dynamic")])
def test_only_the_headers_functions_are_visible(library, table):
    folder = Path(output("pkg-config", "--variable=libdir", "gpualloc").strip())
    assert set(re.findall(r"^\w+ \w (\S+)", output("nm", "--defined-only", table, folder / library), re.M)) == DECLARED


@pytest.mark.parametrize("pattern", ["tests/c/*.c", "bindings/go/*.go"])
def test_every_function_is_used(pattern):
    assert DECLARED - {name for path in ROOT.glob(pattern) for name in re.findall(r"\w+", path.read_text())} == set()


@pytest.mark.parametrize(
    ("language", "name", "script", "printed"), [("go", "main.go", 1, "n1 GPU-0\n"), ("c", "ports.c", 2, "40000\n" * 2)]
)
def test_the_docs_program_builds_outside_the_checkout(language, name, script, printed, tmp_path):
    """The first script, which installs the library, is what `make test-go` has done in its own build."""
    (tmp_path / name).write_text(*listings(language))
    environment = os.environ | {"GPUALLOC": str(ROOT)}
    assert output("bash", "-ec", listings("sh")[script], cwd=tmp_path, env=environment) == printed


class Site:
    """Two nodes of two cards, each with room for four of these pods, and a stand-in for their device plugins."""

    def __init__(self, server):
        self.server, self.namespace = server, server.new_namespace()
        for name in ("n1", "n2"):
            register = "".join(f"{name}-{at},10,16000,100,NVIDIA-T4,0,true:" for at in range(2))
            metadata = {"name": name, "annotations": {"hami.io/node-nvidia-register": register}}
            status = {"allocatable": {"pods": "110", "nvidia.com/gpu": "20"}}
            server.create({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status})

    def submit(self, name):
        limits = {"nvidia.com/gpu": "1", "nvidia.com/gpumem": "4000"}
        containers = [{"name": "main", "image": "app", "resources": {"limits": limits}}]
        metadata = {"namespace": self.namespace, "name": name, "labels": {"tensor-fusion.ai/host-port": "auto"}}
        spec = {"schedulerName": "hami-scheduler", "containers": containers}
        self.server.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})

    def bound(self):
        """The annotations of each pod that is on a node."""
        pods = self.server.list("v1", "Pod", self.namespace)
        return {pod["metadata"]["name"]: pod["metadata"]["annotations"] for pod in pods if "nodeName" in pod["spec"]}

    def serve_until(self, count):
        """Releases the lock of each pod that is bound. That of a pod whose controller died first is its own to use."""
        deadline = time.monotonic() + 120
        while True:
            nodes, bound = self.server.list("v1", "Node"), self.bound()
            for metadata in (node["metadata"] for node in nodes):
                if metadata["annotations"].get(LOCK, "").rpartition(",")[2] in bound:
                    patch = {"metadata": {"annotations": {LOCK: None}}}
                    self.server.request("PATCH", f"/api/v1/nodes/{metadata['name']}", patch, MERGE_PATCH)
            if len(bound) >= count:
                return bound
            assert time.monotonic() < deadline, sorted(bound)
            time.sleep(0.02)


@pytest.mark.apiserver
def test_the_example_gives_nothing_twice_across_restarts(tmp_path):
    program, log = tmp_path / "go-controller", tmp_path / "controller.txt"
    subprocess.run(["go", "build", "-o", program], cwd=ROOT / "examples" / "go-controller", check=True)
    with api_servers(tmp_path) as (server,), log.open("w") as written:

        @contextlib.contextmanager
        def controller():
            with subprocess.Popen([program, "-kubeconfig", server.kubeconfig], stderr=written) as process:
                try:
                    yield process
                finally:
                    process.kill()
                    print(log.read_text())

        site = Site(server)
        for number in range(18):
            site.submit(f"p{number}")
        seen = {}
        for count in (3, 7, 11, 16):
            with controller():
                seen |= site.serve_until(count)

        with controller() as process:
            name, gone = seen.popitem()
            server.request("DELETE", server.path("v1", "Pod", site.namespace, name) + "?gracePeriodSeconds=0")
            bound = site.serve_until(16)
            time.sleep(1)  # For the pod that has no room to be tried again.
            assert site.bound() == bound
            process.terminate()
            assert process.wait(30) == 0

    assert seen.items() <= bound.items()
    assert sorted(int(one[PORT]) for one in bound.values()) == list(range(42000, 42016))
    cards = collections.Counter(one["hami.io/vgpu-devices-allocated"] for one in bound.values())
    assert cards == {f"{card},NVIDIA,4000,0:;": 4 for card in ("n1-0", "n1-1", "n2-0", "n2-1")}
    assert [one[PORT] for name, one in bound.items() if name not in seen] == [gone[PORT]]
    assert "DATA RACE" not in log.read_text()
