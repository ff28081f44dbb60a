"""What the example operator's tests run on: its accounts, its processes, and the history of what it wrote."""

import base64
import contextlib
import json
import os
import ssl
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import yaml

from control_plane import MERGE_PATCH, free_ports, program, require_programs
from support import ROOT

EXAMPLE = ROOT / "examples" / "operator"
APPLY = "application/apply-patch+yaml"
AS_POD = """
import sys
from kubernetes.config import incluster_config as pod
sys.path[0], pod.SERVICE_TOKEN_FILENAME, pod.SERVICE_CERT_FILENAME = sys.argv[1:4]
from main import main
main(sys.argv[4:])
"""
MARKS = {
    "Pod": {"containers": [{"name": "main", "image": "app"}]},
    "IPPool": {"subnet": "192.0.2.0/24", "perNodeBlockSize": 8},
    "CIDRPool": {"cidr": "192.0.2.0/24", "perNodeNetworkPrefix": 28},
}


def until(check, what):
    """Polls until `check` returns something true, and returns that. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + 120
    while not (result := check()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)
    return result


def manifest(name):
    return list(yaml.safe_load_all((EXAMPLE / "manifests" / f"{name}.yaml").read_text()))


def controller_manager(server):
    require_programs("kube-controller-manager")
    flags = f"""--kubeconfig={server.kubeconfig} --secure-port=0 --bind-address=127.0.0.1 --leader-elect=false
        --controllers=deployment-controller,replicaset-controller --kube-api-burst=5"""
    return program(server.kubeconfig.parent, "kube-controller-manager", *flags.split())


def account(server, name):
    """Creates a manifest's objects, and returns the text of a kubeconfig for its ServiceAccount."""
    (metadata,) = (one["metadata"] for one in map(server.create, manifest(name)) if one["kind"] == "ServiceAccount")
    path = server.path("v1", "ServiceAccount", metadata["namespace"], metadata["name"])
    config = json.loads(server.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": server.request("POST", f"{path}/token", {"spec": {}})["status"]["token"]}
    return json.dumps(config)


def _open(server, request):
    tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=server.certificate))
    return urllib.request.build_opener(urllib.request.ProxyHandler({}), tls).open(request, timeout=60)


class History:
    """Every state that some objects of a new namespace go through. A source is a server, an apiVersion and a kind."""

    def __init__(self, sources, namespace):
        self._sources = []
        for server, version, kind in sources:
            path = server.path(version, kind, namespace)
            listing = server.request("GET", path)
            assert listing["items"] == []
            self._sources.append((server, path, listing["metadata"]["resourceVersion"]))

    def states(self):
        """The objects that existed after each write so far, in order. Call it when the writes are over."""
        events = [event for source in self._sources for event in _events(*source)]
        state = {}
        for event in sorted(events, key=lambda event: int(event["object"]["metadata"]["resourceVersion"])):
            uid = event["object"]["metadata"]["uid"]
            state[uid] = event["object"]
            if event["type"] == "DELETED":
                del state[uid]
            yield list(state.values())


def _events(server, path, since):
    """Replays a watch. An object made for the purpose, and deleted again, marks the present."""
    url = f"{server.url}{path}?watch=1&resourceVersion={since}"
    listing = server.request("GET", path)
    mark = {
        "apiVersion": listing["apiVersion"],
        "kind": listing["kind"].removesuffix("List"),
        "metadata": {"name": "end"},
    }
    server.request("POST", path, mark | {"spec": MARKS[mark["kind"]]})
    server.request("DELETE", f"{path}/end")
    with _open(server, urllib.request.Request(url, headers={"Authorization": f"Bearer {server.token}"})) as lines:
        while (event := json.loads(lines.readline()))["object"]["metadata"].get("name") != "end":
            assert event["type"] != "ERROR", event
            yield event


def command(kubeconfig, *arguments):
    """The operator's command and environment, which offers it no other credentials and no proxy."""
    environment = {name: os.environ[name] for name in ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH") if name in os.environ}
    return {
        "args": [sys.executable, EXAMPLE / "main.py", *map(str, arguments)],
        "env": environment | {"KUBECONFIG": str(kubeconfig), "USER": "operator"},
    }


class Replica:
    """One process of the operator, which can be started again on the same port."""

    def __init__(self, server, kubeconfig, log, *flags):
        self.server, self.log, self.process = server, log, None
        (self.port,) = free_ports(1)
        self.url = f"https://127.0.0.1:{self.port}/admit"
        tls = server.certificate.parent
        self._command = command(kubeconfig, f"--tls={tls}", f"--port={self.port}", "--lease=4", "--resync=1", *flags)

    def as_pod(self, folder):
        """Offers it a pod's credentials instead of a kubeconfig; in `folder`, since their real path is the host's."""
        environment = self._command["env"]
        config = json.loads(Path(environment.pop("KUBECONFIG")).read_text())
        (folder / "token").write_text(config["users"][0]["user"]["token"])
        environment |= {
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": self.server.url.split(":")[2],
        }
        self._command["args"][1:2] = ["-c", AS_POD, EXAMPLE, folder / "token", self.server.certificate]

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(**self._command, stdout=log, stderr=log)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def review(self, pod, operation="CREATE"):
        """Its own answer to a dry run, or None while it does not listen."""
        assert self.process.poll() is None, "the operator ended"
        resource = {"group": "", "version": "v1", "resource": "pods"}
        asked = {"uid": "1", "operation": operation, "dryRun": True, "userInfo": {}, "resource": resource}
        request = urllib.request.Request(self.url, json.dumps({"request": asked | {"object": pod}}).encode())
        with contextlib.suppress(OSError), _open(self.server, request) as answer:
            return json.load(answer)["response"]

    def register(self):
        """Applies the example's webhook, pointed at this replica."""
        (webhook,) = manifest("webhook")
        bundle = base64.b64encode(self.server.certificate.read_bytes()).decode()
        webhook["webhooks"][0]["clientConfig"] = {"url": self.url, "caBundle": bundle}
        path = self.server.path(webhook["apiVersion"], webhook["kind"], name=webhook["metadata"]["name"])
        self.server.request("PATCH", f"{path}?fieldManager=test&fieldValidation=Strict", webhook, APPLY)
        return self


def patch(server, one, change, subresource=""):
    path = server.path(one["apiVersion"], one["kind"], one["metadata"]["namespace"], one["metadata"]["name"])
    return server.request("PATCH", path + subresource, change, MERGE_PATCH)


def delete(server, one):
    path = server.path(one["apiVersion"], one["kind"], one["metadata"]["namespace"], one["metadata"]["name"])
    server.request("DELETE", path, {"gracePeriodSeconds": 0})
