"""Which replica leads. kopf's peering cannot say: it tells handlers nothing, and a paused peer serves webhooks."""

import logging
import socket
import time
import uuid

import gpualloc as ga
from kube_api import Api

log = logging.getLogger("operator")


class Candidate:
    """This replica's bid for a Lease that exists. Call `campaign` every `period` seconds.

    It never resigns: the wait for its Lease to lapse lets the pods that it has just admitted be stored."""

    def __init__(self, api: Api, namespace: str, name: str, seconds: int) -> None:
        self._api, self._lease = api, ("coordination.k8s.io/v1", "Lease", namespace, name)
        self._election = ga.Election(namespace, name, f"{socket.gethostname()}_{uuid.uuid4()}", duration=seconds)
        self._epoch = time.time() - time.monotonic()
        self.period = self._election.period

    @property
    def term(self) -> int | None:
        """The number of this unbroken spell of leading, or None. Between two terms another replica may have led."""
        return self._election.term if self._election.leading(now=self._now()) else None

    def check(self) -> None:
        """Raises ApiError unless the Lease can be read."""
        self._api.get(*self._lease)

    def campaign(self) -> bool:
        """Tries to take or renew the Lease. True if that began a term."""
        before = self._election.term
        if write := self._election.step(self._api.get(*self._lease), now=self._now()):
            self._election.confirm(self._api.carry_out(write, logging.DEBUG), now=self._now())
        if begins := self._election.term != before:
            log.info("leading, in term %d", self._election.term)
        return begins

    def _now(self) -> float:
        return self._epoch + time.monotonic()  # The system's clock may jump.
