"""A real etcd and kube-apiserver on loopback, and a small client for them."""

import contextlib
import itertools
import json
import os
import secrets
import socket
import ssl
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(os.environ.get("GPUALLOC_CONTROL_PLANE", ROOT / "build" / "control-plane")) / "bin"
DRA_FEATURES = ("ConsumableCapacity", "DeviceBindingConditions", "DeviceTaints", "PartitionableDevices")
DRA_GATES = ",".join(f"DRA{feature}=true" for feature in DRA_FEATURES)
MERGE_PATCH = "application/merge-patch+json"


class ApiError(Exception):
    """The API server's refusal; `code` is the HTTP status."""

    def __init__(self, code, message):
        super().__init__(f"{code}: {message}")
        self.code = code


class ApiServer:
    """Everything is done as the administrator. `kubeconfig` is a file for other programs."""

    def __init__(self, url, token, directory):
        self.url, self.token = url, token
        self.certificate, self.key = directory / "tls.crt", directory / "tls.key"
        self.kubeconfig = directory / "kubeconfig"
        cluster = {"server": url, "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.kubeconfig.write_text(json.dumps(config))
        tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=self.certificate))
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), tls)
        self._resources = {}
        self._numbers = itertools.count(1)

    def request(self, method, path, body=None, content_type="application/json"):
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": content_type}
        data = None if body is None else json.dumps(body, separators=(",", ":")).encode()
        try:
            with self._opener.open(
                urllib.request.Request(self.url + path, data, headers, method=method), timeout=60
            ) as answer:
                text = answer.read()
        except urllib.error.HTTPError as refusal:
            with refusal:
                raise ApiError(refusal.code, refusal.read().decode()) from None
        return json.loads(text) if text.startswith(b"{") else text.decode()

    def path(self, api_version, kind, namespace="", name=""):
        group = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
        if (api_version, kind) not in self._resources:
            for resource in self.request("GET", group)["resources"]:
                if "/" not in resource["name"]:
                    self._resources[api_version, resource["kind"]] = resource["name"]
        parts = [group, namespace and f"namespaces/{namespace}", self._resources[api_version, kind], name]
        return "/".join(part for part in parts if part)

    def create(self, body):
        """Creates the object with its status, which most kinds take only in a second write."""
        where = body["apiVersion"], body["kind"], body["metadata"].get("namespace", "")
        made = self.request("POST", self.path(*where) + "?fieldValidation=Strict", body)
        if not body.get("status"):
            return made
        status = self.path(*where, made["metadata"]["name"]) + "/status?fieldValidation=Strict"
        return self.request("PATCH", status, {"status": body["status"]}, MERGE_PATCH)

    def list(self, api_version, kind, namespace=""):
        items = self.request("GET", self.path(api_version, kind, namespace))["items"]
        return [{"apiVersion": api_version, "kind": kind, **item} for item in items]

    def new_namespace(self):
        """No controller runs to empty a deleted namespace, so each test takes a new one."""
        name = f"test-{next(self._numbers)}"
        self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        return name

    def install(self, definitions):
        """Creates the CustomResourceDefinitions that are missing, and waits until their kinds are served."""
        definitions = list(definitions)
        for definition in definitions:
            try:
                self.create({**definition, "status": None})
            except ApiError as refusal:
                if refusal.code != 409:
                    raise
        for spec in (definition["spec"] for definition in definitions):
            version = f"{spec['group']}/{spec['versions'][0]['name']}"
            _wait_for(lambda: self.list(version, spec["names"]["kind"]))  # noqa: B023

    def uninstall(self, definitions):
        """Deletes the CustomResourceDefinitions of these names that exist, and waits until they are gone."""
        collection = self.path("apiextensions.k8s.io/v1", "CustomResourceDefinition")
        wanted = {definition["metadata"]["name"] for definition in definitions}

        def left():
            return wanted & {one["metadata"]["name"] for one in self.request("GET", collection)["items"]}

        def require_gone():
            if names := left():
                raise ApiError(409, f"{names} are still being deleted")

        for name in left() if wanted else ():
            self.request("DELETE", f"{collection}/{name}")
        if wanted:
            _wait_for(require_gone)


def definition(api_version, kind):
    """A namespaced CustomResourceDefinition with a status and no schema."""
    group, version = api_version.split("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    served = {"name": version, "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{names['plural']}.{group}"},
        "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": [served]},
    }


def _wait_for(call, processes=()):
    deadline = time.monotonic() + 120
    while True:
        try:
            return call()
        except (ApiError, OSError, KeyError):
            if time.monotonic() > deadline or any(process.poll() is not None for process in processes):
                raise
            time.sleep(0.1)


def free_ports(count):
    with contextlib.ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]


@contextlib.contextmanager
def program(directory, name, *arguments):
    """Runs one of the control plane's programs, with its output in `<name>.log`."""
    with (directory / f"{name}.log").open("w") as log:
        process = subprocess.Popen([PROGRAMS / name, *arguments], cwd=directory, stdout=log, stderr=log)
        try:
            yield process
        finally:
            process.kill()
            process.wait()


def make_certificate(folder):
    command = """openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -addext subjectAltName=IP:127.0.0.1
        -keyout tls.key -out tls.crt"""
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)


def require_programs(*names):
    if missing := [name for name in names if not (PROGRAMS / name).exists()]:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"needs {' and '.join(missing)} in {PROGRAMS}; `make control-plane` installs them")


@contextlib.contextmanager
def api_servers(*folders):
    """A separate API server for each folder. They share one etcd, so resource versions put all writes in one order."""
    require_programs("etcd", "kube-apiserver")
    client_port, peer_port, *ports = free_ports(2 + len(folders))
    client, peer = f"http://127.0.0.1:{client_port}", f"http://127.0.0.1:{peer_port}"
    etcd = f"""--data-dir=etcd --listen-client-urls={client} --advertise-client-urls={client} --listen-peer-urls={peer}
        --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"""
    with contextlib.ExitStack() as stack:
        store, servers = stack.enter_context(program(folders[0], "etcd", *etcd.split())), []
        for folder, port in zip(folders, ports, strict=True):
            make_certificate(folder)
            server = ApiServer(f"https://127.0.0.1:{port}", secrets.token_hex(16), folder)
            (folder / "tokens.csv").write_text(f"{server.token},admin,admin,system:masters\n")
            flags = f"""--etcd-servers={client} --etcd-prefix=/{port} --bind-address=127.0.0.1 --secure-port={port}
                --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --tls-cert-file=tls.crt
                --tls-private-key-file=tls.key --token-auth-file=tokens.csv --authorization-mode=RBAC
                --service-account-issuer=https://127.0.0.1 --service-account-key-file=tls.key
                --service-account-signing-key-file=tls.key --service-cluster-ip-range=10.96.0.0/24
                --feature-gates=WatchList=false,{DRA_GATES} --runtime-config=resource.k8s.io/v1alpha3=true
                --disable-admission-plugins=ServiceAccount,TaintNodesByCondition"""
            server.process = stack.enter_context(program(folder, "kube-apiserver", *flags.split()))
            servers.append(server)
        try:
            processes = [store, *(server.process for server in servers)]
            _wait_for(lambda: [server.request("GET", "/readyz") for server in servers], processes)
        except (ApiError, OSError) as cause:
            logs = "\n".join(log.read_text()[-2000:] for folder in folders for log in folder.glob("*.log"))
            pytest.fail(f"the control plane did not start: {cause}\n{logs}")
        yield servers


@contextlib.contextmanager
def control_plane(directory):
    with api_servers(directory) as (server,):
        yield server
