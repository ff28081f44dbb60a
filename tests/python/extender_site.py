"""The extender example's surroundings: its replicas, their Service, kube-scheduler, and a gate that delays Bindings."""

import base64
import contextlib
import http.client
import http.server
import json
import os
import select
import socket
import socketserver
import ssl
import subprocess
import threading
import time
from pathlib import Path

import pytest
import yaml

from control_plane import PROGRAMS, ApiError, free_ports, program
from support import ROOT

EXAMPLE = ROOT / "examples" / "extender"
PROGRAM = Path(os.environ.get("GPUALLOC_BUILD_DIR", ROOT / "build" / "dev")) / "examples/extender/example_extender"
LEASE_SECONDS = 5


def require(path, advice):
    if not path.exists():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {path}; {advice}")


def require_extender():
    require(PROGRAM, "`make test-cpp` builds it if cpp-httplib, OpenSSL and yaml-cpp are installed")


def environment(**more):
    """Never the user's own cluster."""
    return {name: value for name, value in os.environ.items() if not name.startswith("KUBE")} | more


def until(check, what, seconds=180):
    deadline = time.monotonic() + seconds
    while True:
        with contextlib.suppress(ApiError, OSError, http.client.HTTPException):
            if found := check():
                return found
        assert time.monotonic() < deadline, f"still waiting for {what}"
        time.sleep(0.05)


class Endpoint:
    """The extender's HTTP, on `self.port`."""

    def call(self, path, body=None, timeout=60):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=timeout)) as connection:
            if body is None:
                connection.request("GET", path)
            else:
                connection.request("POST", path, json.dumps(body), {"Content-Type": "application/json"})
            answer = connection.getresponse()
            return answer.status, answer.read().decode()

    def verb(self, name, body):
        return json.loads(self.call(f"/{name}", body)[1])

    def ready(self):
        try:
            return self.call("/readyz", timeout=1)[0] == 200
        except OSError:
            return False

    def metrics(self):
        samples = (line.rsplit(" ", 1) for line in self.call("/metrics")[1].splitlines() if not line.startswith("#"))
        return {name: float(value) for name, value in samples}


class Replica(Endpoint):
    def __init__(self, site, arguments, variables):
        (self.port,) = free_ports(1)
        self._log = site.directory / f"extender-{self.port}.log"
        options = [f"--port={self.port}", "--page-size=7"]
        if site.brisk:
            options += [f"--lease-seconds={LEASE_SECONDS}", "--lock-wait-seconds=4"]
        with self._log.open("w") as log:
            self.process = subprocess.Popen([PROGRAM, *options, *arguments], stderr=log, env=environment(**variables))
        site.stack.callback(self.kill)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def log(self):
        return self._log.read_text()


class Site:
    """One control plane with the example's manifests applied. `stack` ends whatever is started."""

    def __init__(self, api, directory, stack, manifests=True):
        self.api, self.directory, self.stack = api, directory, stack
        self.replicas = []
        self.brisk = False  # Whether to shorten the Lease and the timeouts.
        for manifest in yaml.safe_load_all((EXAMPLE / "manifests.yaml").read_text()) if manifests else ():
            api.create(manifest)

    def token(self, account, namespace="gpualloc"):
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        return self.api.request("POST", path, {"spec": {}})["status"]["token"]

    def kubeconfig(self, name, user, authority=None):
        data = base64.b64encode((authority or self.api.certificate).read_bytes()).decode()
        config = json.loads(self.api.kubeconfig.read_text())
        config["clusters"][0]["cluster"] = {"server": self.api.url, "certificate-authority-data": data}
        config["users"][0]["user"] = user
        path = self.directory / f"{name}.kubeconfig"
        path.write_text(yaml.safe_dump(config))
        return path

    def start_replica(self, in_cluster=False, flags=()):
        token = self.token("gpualloc-extender")
        name = f"replica-{len(self.replicas)}"
        if in_cluster:
            mount = self.directory / name
            mount.mkdir()
            (mount / "token").write_text(token)
            (mount / "ca.crt").write_bytes(self.api.certificate.read_bytes())
            address = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": self.api.url.split(":")[-1]}
            replica = Replica(self, ["--service-account", mount, *flags], address)
        else:
            replica = Replica(self, ["--kubeconfig", self.kubeconfig(name, {"token": token}), *flags], {})
        self.replicas.append(replica)
        return replica

    def leader(self, but=None):
        return until(lambda: next((one for one in self.replicas if one is not but and one.ready()), None), "a leader")

    def _serve(self, server):
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        self.stack.callback(server.server_close)
        self.stack.callback(server.shutdown)
        return server.server_address[1]

    def _start_service(self):
        """What a Service and a readiness probe do: each new connection goes to a replica that was ready just now."""
        endpoint, stop = [None], threading.Event()

        def probe():
            while not stop.wait(0.2):
                if not (endpoint[0] and endpoint[0].ready()):
                    endpoint[0] = None
                    endpoint[0] = next((one for one in self.replicas if one.ready()), None)

        class Forward(socketserver.BaseRequestHandler):
            def handle(self):
                if (replica := endpoint[0]) is None:
                    return
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", replica.port)) as behind:
                    other = {self.request: behind, behind: self.request}
                    while data := (end := select.select(list(other), [], [])[0][0]).recv(65536):
                        other[end].sendall(data)

        class Service(socketserver.ThreadingTCPServer):
            request_queue_size = 512

        threading.Thread(target=probe, daemon=True).start()
        self.stack.callback(stop.set)
        port = self._serve(Service(("127.0.0.1", 0), Forward))
        until(lambda: endpoint[0], "the Service to have an endpoint")
        return port

    def start_scheduler(self):
        require(PROGRAMS / "kube-scheduler", "`make control-plane` installs it")
        account = {"name": "scheduler", "namespace": "gpualloc"}
        self.api.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account})
        for role in ("kube-scheduler", "volume-scheduler"):
            self.api.create(
                {
                    "apiVersion": "rbac.authorization.k8s.io/v1",
                    "kind": "ClusterRoleBinding",
                    "metadata": {"name": f"gpualloc-{role}"},
                    "roleRef": {"kind": "ClusterRole", "name": f"system:{role}"},
                    "subjects": [{"kind": "ServiceAccount", **account}],
                }
            )
        config = yaml.safe_load((EXAMPLE / "scheduler.yaml").read_text())
        config["clientConnection"] = {
            "kubeconfig": str(self.kubeconfig("scheduler", {"token": self.token("scheduler")}))
        }
        config["extenders"][0]["urlPrefix"] = f"http://127.0.0.1:{self._start_service()}"
        if self.brisk:
            config["extenders"][0]["httpTimeout"] = "6s"
            config["podMaxBackoffSeconds"] = 3
        (self.directory / "scheduler.yaml").write_text(yaml.safe_dump(config))
        flags = ["--config=scheduler.yaml", "--secure-port=0", "--bind-address=127.0.0.1"]
        self.stack.enter_context(program(self.directory, "kube-scheduler", *flags))

    def restart_apiserver(self, *flags):
        old = self.api.process
        old.kill()
        old.wait()
        self.api.process = self.stack.enter_context(program(self.directory, "kube-apiserver", *old.args[1:], *flags))
        until(lambda: self.api.request("GET", "/readyz"), "the API server")

    def start_gate(self):
        gate = Gate()
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), gate.handler())
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.api.certificate, self.api.key)
        server.socket.listen(128)
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        webhook = {
            "name": "gate.gpualloc.test",
            "clientConfig": {
                "url": f"https://127.0.0.1:{self._serve(server)}/",
                "caBundle": base64.b64encode(self.api.certificate.read_bytes()).decode(),
            },
            "rules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods/binding"], "operations": ["CREATE"]}
            ],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
        }
        self.stack.callback(gate.release)
        kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
        self.api.create({**kind, "metadata": {"name": "gate"}, "webhooks": [webhook]})

        def in_force():
            binding = {"metadata": {"name": "nobody"}, "target": {"kind": "Node", "name": "nowhere"}}
            with contextlib.suppress(ApiError):
                self.api.request("POST", "/api/v1/namespaces/default/pods/nobody/binding", binding)
            return gate.reached

        until(in_force, "the webhook to be in force")
        return gate


class Gate:
    """An admission webhook that keeps one Binding inside the API server, after its sender has taken the node lock."""

    def __init__(self):
        self.reached = False
        self.held = None
        self.ask_to_wait = 0  # So many Bindings get a 429, with a Retry-After of one second.
        self._wanted = threading.Semaphore(0)
        self._open = threading.Event()

    def hold_next(self):
        self.held, self._open = None, threading.Event()
        self._wanted.release()

    def release(self):
        self._open.set()

    def review(self, request):
        self.reached = True
        if self.ask_to_wait:
            self.ask_to_wait -= 1
            status = {"code": 429, "details": {"retryAfterSeconds": 1}}
            return {"uid": request["uid"], "allowed": False, "status": status}
        if self._wanted.acquire(blocking=False):
            opened, self.held = self._open, request["object"]
            opened.wait()
        return {"uid": request["uid"], "allowed": True}

    def handler(self):
        review = self.review

        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def handle(self):
                with contextlib.suppress(OSError):
                    super().handle()

            def do_POST(self):
                message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                message["response"] = review(message.pop("request"))
                body = json.dumps(message).encode()
                self.send_response(200)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        return Handler
