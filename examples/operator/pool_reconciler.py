"""Keeps an nv-ipam pool in each DPU cluster for each DPUServiceIPAM, by carrying out gpualloc's plans."""

import contextlib
import logging
from pathlib import Path

import gpualloc as ga
from candidate import Candidate
from kube_api import Api, ApiError, Json

log = logging.getLogger("operator")

PLANNER = ga.dpf.ipam_planner()
HOME = ""  # How a snapshot and an action name the cluster that the operator runs in.


def reconcile_pools(home: Api, candidate: Candidate, kubeconfigs: Path, done: dict[str, ga.Plan]) -> float | None:
    """One pass over every object, from new listings. Returns the seconds until the next is due, if a plan says.

    `done` keeps, by UID, the plans that the last pass carried out in full, which show up a write that does not stay.
    """
    term, previous = candidate.term, dict(done)
    done.clear()
    if term is None:
        return None
    with contextlib.ExitStack() as connections:
        one_pass = _Pass(home, candidate, term, kubeconfigs, connections)
        delays = [one_pass.reconcile(ipam, previous.get(ipam["metadata"]["uid"])) for ipam in one_pass.observe()]
    done.update(one_pass.done)
    return min((delay for delay in delays if delay is not None), default=None)


class _Pass:
    def __init__(
        self, home: Api, candidate: Candidate, term: int, kubeconfigs: Path, connections: contextlib.ExitStack
    ) -> None:
        self._candidate, self._term, self._connections = candidate, term, connections
        self._apis = {HOME: home}
        self._files = {file.name.replace("_", "/", 1): file for file in kubeconfigs.iterdir()}
        self._snapshot = ga.Snapshot()
        self.done: dict[str, ga.Plan] = {}

    def observe(self) -> list[Json]:
        """Fills the snapshot, and returns the DPUServiceIPAM objects."""
        self._list(HOME)
        ipams = self._snapshot.list(PLANNER.kind)
        clusters = {"{namespace}/{name}".format(**one["metadata"]) for one in self._snapshot.list("DPUCluster")}
        # A cluster that has lost its DPUCluster but not its kubeconfig may still have pools, which the plan deletes.
        entries = (entry for ipam in ipams for entry in ipam.get("status", {}).get("dpuClusterAllocations") or [])
        for cluster in clusters | (self._files.keys() & {str(entry.get("dpuCluster")) for entry in entries}):
            self._visit(cluster)
        return ipams

    def reconcile(self, ipam: Json, previous: ga.Plan | None) -> float | None:
        try:
            return self._carry_out_plan(ipam, previous)
        except ApiError as failure:
            log.warning("%s %s/%s: %s", PLANNER.kind, ipam["metadata"]["namespace"], ipam["metadata"]["name"], failure)
            return 1 if failure.status == 409 else None

    def _carry_out_plan(self, ipam: Json, previous: ga.Plan | None) -> float | None:
        plan = PLANNER.plan(ipam, self._snapshot, previous=previous)
        for action in plan.actions:  # In order: each may count on those before it.
            try:
                self._write(action["cluster"], action)
            except ApiError as failure:
                if action["cluster"] == HOME or self._candidate.term != self._term:
                    raise
                # The next plan writes nothing there, serves the other clusters and puts the failure in the status.
                self._snapshot.mark_unreachable(action["cluster"], str(failure))
                try:
                    return self._carry_out_plan(ipam, previous)
                finally:
                    self._visit(action["cluster"])  # It may have refused only this object's pool.
        for finding in plan.findings:
            log.warning("%s: %s", finding["code"], finding["message"])
        self.done[ipam["metadata"]["uid"]] = plan
        in_vain = any(finding["code"] == "not-stored" for finding in plan.findings)
        return plan.requeue_after if plan.settled or in_vain else 1

    def _visit(self, cluster: str) -> None:
        try:
            self._list(cluster)
        except ApiError as failure:
            self._snapshot.mark_unreachable(cluster, str(failure))

    def _list(self, cluster: str) -> None:
        watches = [watch for watch in PLANNER.watches if watch["remote"] == (cluster != HOME)]
        objects = [one for watch in watches for one in self._api(cluster).list(watch["api_version"], watch["kind"])]
        self._snapshot.sync(objects, [watch["kind"] for watch in watches], cluster=cluster)

    def _write(self, cluster: str, action: Json) -> None:
        if self._candidate.term != self._term:
            raise ApiError("the term in which this was planned has ended")
        self._api(cluster).carry_out(action)

    def _api(self, cluster: str) -> Api:
        if cluster not in self._apis:
            if cluster not in self._files:
                raise ApiError(f"has no kubeconfig: no file is named {cluster.replace('/', '_')}")
            self._apis[cluster] = Api(str(self._files[cluster]))
            self._connections.callback(self._apis[cluster].close)
        return self._apis[cluster]
