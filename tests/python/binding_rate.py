"""Prints how fast the chart binds pods beside plain kube-scheduler, on one control plane, and the API calls for each.

`make binding-rate` builds the program and runs this. It is no test, and asserts no rate.
"""

import collections
import contextlib
import json
import os
import re
import tempfile
import time
from pathlib import Path

import click

from control_plane import control_plane, program
from extender_chart import NAME, NAMESPACE, ChartPod, client
from extender_nodes import MEMORY, Kubelets, gpu_node, gpu_pod, overcommitted
from extender_site import EXAMPLE, Site, until
from test_extender_example import create

CALL = re.compile(
    r'^apiserver_request_total\{code="(\d+)".*?resource="(\w+)".*?subresource="(\w*)",verb="(\w+)".*\} (\d+)$', re.M
)


class Observers(Kubelets):
    """A plain device plugin makes no call, so for plain pods they only note the time of each Binding."""

    def _start(self, pod):
        return pod["spec"]["schedulerName"] != "hami-scheduler" or super()._start(pod)


def calls(site):
    made = collections.Counter()
    for code, resource, subresource, verb, count in CALL.findall(site.api.request("GET", "/metrics")):
        if resource in ("pods", "nodes", "events") and verb not in ("LIST", "WATCH"):
            made[f"{verb} {resource}/{subresource}".rstrip("/") + ("" if code < "300" else f" ({code})")] += int(count)
    return made


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(site, label, scheduler, count, start):
    """The pods are created first. `start` starts their scheduler, and returns its processes by name."""
    pods = [gpu_pod(f"pod-{number}", "NVIDIA", MEMORY // 4) for number in range(count)]
    for pod in pods:
        pod["spec"]["schedulerName"] = scheduler
        if scheduler != "hami-scheduler":
            pod["spec"]["containers"][0]["resources"]["limits"] = {"nvidia.com/gpu": "1"}
    create(site, pods)
    with Observers(site.api) as kubelets, contextlib.ExitStack() as stack:
        before = calls(site)
        watched = {"API server": site.api.process.pid, "device plugins and observer": os.getpid()} | start(stack)
        until(lambda: kubelets.bound_at, "the first Binding")
        spent = {name: cpu_seconds(pid) for name, pid in watched.items()}
        until(lambda: len(kubelets.bound_at) == count, "every pod to be bound", 600)
        spent = {name: cpu_seconds(pid) - spent[name] for name, pid in watched.items()}
        time.sleep(2)  # For the last Events.
        made = calls(site) - before
    assert (kubelets.faults, overcommitted(site.api.list("v1", "Pod"))) == ([], {})
    times = sorted(kubelets.bound_at.values())
    print(f"{label}: {(count - 1) / (times[-1] - times[0]):.0f} pods a second")
    print("  calls a pod:", ", ".join(f"{call} {total / count:.2f}" for call, total in sorted(made.items())))
    print(
        "  CPU ms a pod:",
        ", ".join(f"{name} {seconds / count * 1000:.1f}" for name, seconds in spent.items()),
        flush=True,
    )
    site.api.request("DELETE", "/api/v1/namespaces/default/pods?gracePeriodSeconds=0")


@click.command(help=__doc__)
@click.option("--nodes", default=100)
@click.option("--pods", default=600)
@click.option("--qps", multiple=True, type=int, default=(50, 5000), help="kube-scheduler's limit; 50 is its default.")
@click.option("--set", "values", default="events=all", help="Values of the chart.")
def main(nodes, pods, qps, values):
    with tempfile.TemporaryDirectory() as folder, control_plane(Path(folder)) as api, contextlib.ExitStack() as stack:
        site = Site(api, Path(folder), stack, manifests=False)
        create(site, [gpu_node(f"node-{number}", "NVIDIA", 4) for number in range(nodes)])

        def start_plain(running):
            config = {
                "apiVersion": "kubescheduler.config.k8s.io/v1",
                "kind": "KubeSchedulerConfiguration",
                "clientConnection": {"kubeconfig": str(api.kubeconfig), "qps": limit, "burst": 2 * limit},
                "leaderElection": {"leaderElect": False},
            }
            (site.directory / "plain.json").write_text(json.dumps(config))
            flags = "--config=plain.json", "--secure-port=0"
            return {"kube-scheduler": running.enter_context(program(site.directory, "kube-scheduler", *flags)).pid}

        def start_chart(running):
            pod = ChartPod(site)
            running.callback(lambda: [(one.terminate(), one.wait()) for one in pod.processes])
            return {"extender": pod.processes[1].pid, "kube-scheduler": pod.processes[2].pid}

        for limit in qps:
            chart = ["gpualloc", EXAMPLE / "chart", "-n", NAMESPACE, f"--set=image=none,schedulerQPS={limit},{values}"]
            client(site, "helm", "upgrade", "--install", *chart)
            client(site, "kubectl", "delete", "mutatingwebhookconfiguration", NAME)
            measure(site, f"plain kube-scheduler, qps {limit}", "default-scheduler", pods, start_plain)
            measure(site, f"the chart, qps {limit}", "hami-scheduler", pods, start_chart)


if __name__ == "__main__":
    main()
