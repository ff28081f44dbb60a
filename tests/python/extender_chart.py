"""The chart's Deployment, run on this host as a kubelet would run it."""

import base64
import re
import subprocess

import yaml

from control_plane import MERGE_PATCH, PROGRAMS, free_ports, require_programs
from extender_site import PROGRAM, Endpoint, environment, until
from support import ROOT

NAMESPACE, NAME = "kube-system", "gpualloc-scheduler"
#: Runs a command under a host name of its own, by which a pod's extender knows its scheduler.
AS_HOST = ["unshare", "--map-root-user", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"']


def client(site, name, *arguments):
    """Runs helm or kubectl on the test's control plane."""
    require_programs(name)
    variables = environment(KUBECONFIG=str(site.api.kubeconfig), HOME=str(site.directory))
    done = subprocess.run([PROGRAMS / name, *arguments], cwd=ROOT, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def stored(site, api_version, kind, name=NAME):
    return site.api.request("GET", site.api.path(api_version, kind, NAMESPACE, name))


class ChartPod(Endpoint):
    """Only what a pod has of its own is changed: its ports and address, where its volumes are, and its credentials."""

    def __init__(self, site):
        spec = stored(site, "apps/v1", "Deployment")["spec"]["template"]["spec"]
        self.site, self.processes = site, []
        self.ports = dict(zip(("8888", "9395", "9443"), free_ports(3), strict=True))
        self.port, self.name = self.ports["9395"], f"{NAME}-{len(site.replicas)}"
        self.folder = site.directory / self.name
        site.replicas.append(self)
        site.stack.callback(self.kill)
        for volume in spec["volumes"]:
            self._mount(volume)
        (first,), (extender, scheduler) = spec["initContainers"], spec["containers"]
        kubeconfig = site.kubeconfig(self.name, {"token": site.token(spec["serviceAccountName"], NAMESPACE)})

        assert self._start(first, PROGRAM).wait() == 0, self.log()
        written = self.folder / "scheduler" / "scheduler.yaml"
        self.scheduler_config = yaml.safe_load(written.read_text())
        written.write_text(
            written.read_text().replace("clientConnection: {", f"clientConnection: {{kubeconfig: {kubeconfig}, ")
        )
        self._start(extender, PROGRAM, f"--kubeconfig={kubeconfig}")
        self._start(scheduler, PROGRAMS / scheduler["command"][0])
        self._probe = extender["readinessProbe"]["httpGet"]

    def _own(self, text):
        return re.sub(r"\b(8888|9395|9443)\b", lambda port: str(self.ports[port[0]]), text).replace(
            "0.0.0.0", "127.0.0.1"
        )

    def _mount(self, volume):
        files = {}
        if "configMap" in volume:
            files = stored(self.site, "v1", "ConfigMap", volume["configMap"]["name"])["data"]
        elif "secret" in volume:
            data = stored(self.site, "v1", "Secret", volume["secret"]["secretName"])["data"]
            files = {name: base64.b64decode(text).decode() for name, text in data.items()}
        (self.folder / volume["name"]).mkdir(parents=True)
        for name, text in files.items():
            (self.folder / volume["name"] / name).write_text(self._own(text) if name == "scheduler.yaml" else text)

    def _start(self, container, *command):
        arguments = [self._own(one) for one in container["args"]]
        for mount in container["volumeMounts"]:
            arguments = [
                one.replace(f"={mount['mountPath']}/", f"={self.folder / mount['name']}/") for one in arguments
            ]
        with (self.folder / "log").open("a") as log:
            self.processes.append(
                subprocess.Popen([*AS_HOST, self.name, *command, *arguments], stderr=log, env=environment())
            )
        return self.processes[-1]

    def log(self):
        return (self.folder / "log").read_text()

    def signal(self, number):
        for process in self.processes:
            process.send_signal(number)

    def kill(self):
        for process in self.processes:
            process.kill()
            process.wait()

    def serve_webhook(self):
        """Once it is ready, leads the Service to it. The API server still verifies the Service's name."""
        assert self.ports[str(self._probe["port"])] == self.port
        until(lambda: self.call(self._probe["path"])[0] == 200, "the pod to be ready")
        api = self.site.api
        outside = {"type": "ExternalName", "externalName": "127.0.0.1", "clusterIP": None, "clusterIPs": None}
        api.request("PATCH", api.path("v1", "Service", NAMESPACE, NAME), {"spec": outside}, MERGE_PATCH)
        port = [{"op": "replace", "path": "/webhooks/0/clientConfig/service/port", "value": self.ports["9443"]}]
        path = api.path("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", name=NAME)
        api.request("PATCH", path, port, "application/json-patch+json")
