"""The operator's requests to one API server: complete listings, and the writes that gpualloc asks for."""

import json
import logging
import os
from typing import Any

import urllib3
from kubernetes import client, config

log = logging.getLogger("operator")

Json = dict[str, Any]
MERGE_PATCH = "application/merge-patch+json"


class ApiError(Exception):
    """A request that failed, or credentials that are of no use. `status` is the HTTP status, if there was one."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Api:
    """The official client, with a time limit on every request, for objects of any kind as plain dicts."""

    def __init__(self, kubeconfig: str | None = None, timeout: float = 10) -> None:
        """Without `kubeconfig`: $KUBECONFIG if it is set, else the pod's service account, else ~/.kube/config."""
        settings = client.Configuration(retries=False)
        kubeconfig = kubeconfig or os.environ.get("KUBECONFIG")
        source = kubeconfig or "the default credentials"
        try:
            if not kubeconfig and "KUBERNETES_SERVICE_HOST" in os.environ:
                config.load_incluster_config(settings)
            else:
                config.load_kube_config(kubeconfig, None, settings, persist_config=False)
        except Exception as cause:  # The loader has no one exception for a malformed file.
            raise ApiError(f"{source}: {cause}") from cause
        if not settings.verify_ssl or not settings.host.startswith("https://"):
            raise ApiError(f"{source}: server {settings.host!r} must use https, without insecure-skip-tls-verify")
        self.settings = settings
        self._client = client.ApiClient(settings)
        self._timeout = timeout
        self._plurals: dict[tuple[str, str], str] = {}

    def close(self) -> None:
        self._client.close()

    def get(self, api_version: str, kind: str, namespace: str, name: str) -> Any:
        return self._request("GET", f"{self._path(api_version, kind, namespace)}/{name}", {})

    def list(self, api_version: str, kind: str, **query: str) -> list[Json]:
        """Every object of a kind, in all namespaces."""
        path, items = self._path(api_version, kind), list[Json]()
        while True:
            page = self._request("GET", path, {"limit": "500"} | query)
            items += ({"apiVersion": api_version, "kind": kind, **item} for item in page["items"])
            if not page["metadata"].get("continue"):
                return items
            query["continue"] = page["metadata"]["continue"]

    def carry_out(self, action: Json, level: int = logging.INFO) -> Any:
        """Makes one write, and returns the server's answer. The write's precondition is in its body."""
        verb, body, answer = action["verb"], action["body"], None
        collection = self._path(action["api_version"], action["kind"], action["namespace"])
        path = f"{collection}/{action['name']}"
        try:
            match verb:
                case "create":
                    answer = self._request("POST", collection, {}, body)
                case "apply":
                    query = {"fieldManager": action["field_manager"], "force": "true"}
                    answer = self._request("PATCH", path, query, body, "application/apply-patch+yaml")
                case "patch":
                    answer = self._request("PATCH", path, {}, body, MERGE_PATCH)
                case "patch-status":
                    answer = self._request("PATCH", f"{path}/status", {}, body, MERGE_PATCH)
                case "delete":
                    answer = self._request("DELETE", path, {}, body)
                case _:
                    raise ValueError(f"{path}: this operator has no way to carry out {verb!r}")
            log.log(level, "%s %s%s: %s", verb, self.settings.host, path, action["reason"])
        except ApiError as failure:
            if (verb, failure.status) not in {("create", 409), ("delete", 404)}:  # Those are done already.
                raise
        return answer

    def _path(self, api_version: str, kind: str, namespace: str = "") -> str:
        group = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
        if (api_version, kind) not in self._plurals:
            served = self._request("GET", group, {})["resources"]
            self._plurals |= {(api_version, one["kind"]): one["name"] for one in served if "/" not in one["name"]}
        if (api_version, kind) not in self._plurals:
            raise ApiError(f"GET {group}: {kind} is not served")
        return "/".join([group, *(["namespaces", namespace] if namespace else []), self._plurals[api_version, kind]])

    def _request(
        self, method: str, path: str, query: dict[str, str], body: Json | None = None, media: str = "application/json"
    ) -> Any:
        headers = {"Accept": "application/json", "Content-Type": media}
        request = self._client.param_serialize(
            method, path, None, [*query.items()], headers, body, auth_settings=["BearerToken"]
        )
        try:
            answer = self._client.call_api(*request, _request_timeout=self._timeout)
            text = answer.read()
        except (urllib3.exceptions.HTTPError, client.ApiException, OSError) as cause:
            # The cause's text can differ on each try, and a status that quoted it would never stop changing.
            log.warning("%s %s%s: %s", method, self.settings.host, path, cause)
            raise ApiError(f"no answer from {self.settings.host}") from cause
        if answer.status >= 300:
            is_status = answer.getheader("Content-Type") == "application/json"
            problem = json.loads(text).get("message") if is_status else answer.reason
            raise ApiError(f"{method} {path}: {answer.status} {problem}", answer.status)
        return json.loads(text)
