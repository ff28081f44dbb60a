"""The command line, kopf's handlers, and the timers."""

import contextlib
import logging
import ssl
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click
import kopf

import gpualloc as ga
from candidate import Candidate
from kube_api import Api, ApiError
from pod_allocator import PodAllocator
from pool_reconciler import PLANNER, reconcile_pools

log = logging.getLogger("operator")

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
SECONDS = click.IntRange(min=1)


@contextlib.contextmanager
def repeating(work: Callable[[], float | None], seconds: float) -> Iterator[Callable[[], None]]:
    """Runs `work` in a thread of its own every `seconds`, or sooner if it returns less. Yields a way to wake it."""
    wake, stop = threading.Event(), threading.Event()

    def loop() -> None:
        while not stop.wait(0.1):  # A burst of events makes one pass.
            wake.clear()
            try:
                delay = work() or seconds
            except Exception as failure:
                log.error("%s", failure, exc_info=not isinstance(failure, ApiError))
                delay = 5
            if not stop.is_set():
                wake.wait(min(delay, seconds))

    thread = threading.Thread(target=loop)
    thread.start()
    try:
        yield wake.set
    finally:
        stop.set()
        wake.set()
        thread.join()


def serve(api: Api, server: kopf.WebhookServer, pods: PodAllocator, wake_pools: Callable[[], None] | None) -> None:
    @kopf.on.login()
    def login(**_: Any) -> kopf.ConnectionInfo:
        known = api.settings
        return kopf.ConnectionInfo(
            server=known.host,
            ca_path=known.ssl_ca_cert,
            token=(known.get_api_key_with_prefix("BearerToken") or "").rpartition(" ")[2] or None,
            certificate_path=known.cert_file,
            private_key_path=known.key_file,
        )

    @kopf.on.mutate("v1", "pods", id="admit", operations=["CREATE"])
    async def admit(body: kopf.Body, patch: kopf.Patch, dryrun: bool, **request: Any) -> None:
        if request["operation"] == "CREATE":  # kopf calls the handler for whatever the webhook is registered for.
            patch.update(pods.admit(body, dryrun))

    @kopf.on.event("v1", "pods")
    @kopf.on.event("v1", "nodes")
    @kopf.on.event("v1", "resourcequotas")
    def follow(event: kopf.RawEvent, **_: Any) -> None:
        pods.follow(event)

    for watch in PLANNER.watches:
        if wake_pools and not watch["remote"]:
            group, version = watch["api_version"].split("/")
            kopf.on.event(group=group, version=version, kind=watch["kind"], id="replan")(lambda **_: wake_pools())

    settings = kopf.OperatorSettings()
    settings.admission.server = server
    settings.posting.enabled = False  # These two would need more rights.
    settings.scanning.disabled = True
    kopf.run(settings=settings, standalone=True, clusterwide=True)


@click.command(context_settings={"show_default": True})
@click.option("--tls", type=FOLDER, required=True, help="Holds the webhook's tls.crt and tls.key.")
@click.option("--listen", default="127.0.0.1", help="The webhook's address.")
@click.option("--port", type=click.IntRange(1, 65535), default=9443, help="The webhook's port.")
@click.option("--host-ports", default="42000-62000", help="The ports to hand out; the end is excluded.")
@click.option("--device-config", type=FILE, help="Changes to HAMi's device configuration, as JSON.")
@click.option("--dpu-kubeconfigs", type=FOLDER, help="Holds a file NAMESPACE_NAME for each DPUCluster; turns pools on.")
@click.option("--namespace", default="gpualloc", help="Where the Lease is.")
@click.option("--lease", type=click.IntRange(min=2), default=15, help="Seconds until a silent leader is replaced.")
@click.option("--resync", type=SECONDS, default=30, help="Seconds between listings.")
@click.option("--reservation", type=SECONDS, default=120, help="Seconds that a port waits for its pod to be stored.")
def main(
    tls: Path,
    listen: str,
    port: int,
    host_ports: str,
    device_config: Path | None,
    dpu_kubeconfigs: Path | None,
    namespace: str,
    lease: int,
    resync: int,
    reservation: int,
) -> None:
    """An operator for GPU pods, host ports, index locks and DPU address pools."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    log.setLevel(logging.INFO)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(tls / "tls.crt", tls / "tls.key")
    except OSError as cause:
        raise click.BadParameter(f"{tls} needs a tls.crt and its tls.key: {cause}", param_hint="--tls") from cause
    try:
        ports = ga.tensor_fusion.HostPorts(None, host_ports, reservation=reservation)
        cluster = ga.Cluster(config=device_config.read_text(errors="replace") if device_config else None)
        api = Api()
        candidate = Candidate(Api(timeout=lease / 3), namespace, "gpualloc-operator", lease)
        candidate.check()
    except (ga.Error, ApiError) as cause:
        raise click.UsageError(str(cause)) from cause

    pods = PodAllocator(api, candidate, cluster, ports)
    server = kopf.WebhookServer(addr=listen, port=port, certfile=tls / "tls.crt", pkeyfile=tls / "tls.key")

    done: dict[str, ga.Plan] = {}

    def reconcile() -> float | None:
        return reconcile_pools(api, candidate, dpu_kubeconfigs, done) if dpu_kubeconfigs else None

    def campaign() -> None:
        if candidate.campaign():
            wake_pods()
            wake_pools()

    with (
        repeating(pods.sync, resync) as wake_pods,
        repeating(reconcile, resync) as wake_pools,
        repeating(campaign, candidate.period),
    ):
        serve(api, server, pods, wake_pools if dpu_kubeconfigs else None)


if __name__ == "__main__":
    main()
