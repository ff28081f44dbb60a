"""Admits GPU pods, gives them host ports and index claims, and hands over index locks."""

import logging
import time

import kopf

import gpualloc as ga
from candidate import Candidate
from kube_api import Api, ApiError, Json

log = logging.getLogger("operator")


class PodAllocator:
    def __init__(self, api: Api, candidate: Candidate, cluster: ga.Cluster, ports: ga.tensor_fusion.HostPorts) -> None:
        self._api, self._candidate, self._cluster, self._ports = api, candidate, cluster, ports
        self._indices = ga.tensor_fusion.Indices()
        self._synced_term: int | None = None
        self._problems: set[str] = set()

    @property
    def leads(self) -> bool:
        """Whether this replica leads, and has listed everything since it began to."""
        return self._synced_term is not None and self._synced_term == self._candidate.term

    def admit(self, pod: kopf.Body, dry_run: bool) -> Json:
        """The merge patch for a new pod."""
        if not self.leads:
            raise kopf.AdmissionError("this replica is not the leader, or is still listing pods; try again", 503)
        admission = self._cluster.admit(pod, dry_run)
        admission = self._indices.admit(admission, dry_run)
        admission = self._ports.admit(admission, dry_run)  # Last, so that a pod which the others deny reserves none.
        if not admission.allowed:
            raise kopf.AdmissionError(admission.message, 503 if admission.reason else 403)
        return admission.merge_patch

    def follow(self, event: kopf.RawEvent) -> None:
        self._cluster.apply(event)  # Its writes, to nodes, are the scheduler's to make.
        self._ports.apply(event)
        self._hand_over(self._indices.apply(event))

    def sync(self) -> None:
        """Lists everything. When kopf has to list again, it says nothing of the objects that went in the meantime."""
        term, listed_at = self._candidate.term, time.time()
        objects = [one for kind in ("Node", "ResourceQuota", "Pod") for one in self._api.list("v1", kind)]
        self._cluster.sync(objects, listed_at=listed_at)
        self._ports.sync(objects, listed_at=listed_at)
        handovers = self._indices.sync(objects, listed_at=listed_at)
        # Only here and as of the listing, so that a watch that lags or is down cannot cost a stored pod its port.
        self._ports.expire(listed_at)
        self._synced_term = term
        self._hand_over(handovers)
        findings = self._cluster.findings + self._ports.findings + self._indices.findings
        problems = {f"{finding['code']}: {finding['message']}" for finding in findings}
        for problem in sorted(problems - self._problems):
            log.warning("%s", problem)
        self._problems = problems

    def _hand_over(self, handovers: list[Json]) -> None:
        for handover in handovers:
            if not self.leads:
                return
            try:
                self._api.carry_out(handover)
            except ApiError as failure:
                log.warning("%s", failure)  # The next sync repeats it.
