"""Its manifests, credentials and flags."""

import contextlib
import importlib
import json
import socket
import subprocess
import sys

import pytest
import yaml

from control_plane import MERGE_PATCH, ApiError, make_certificate
from extender_site import until
from planning import merged
from support import save

from .rig import (
    EXAMPLE,
    command,
    manifest,
)


@pytest.mark.apiserver
def test_the_deployment_is_valid_and_restricted(home, kubeconfig):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    home.request("PATCH", home.path("v1", "Namespace", name="gpualloc"), {"metadata": {"labels": labels}}, MERGE_PATCH)
    deployment, service = manifest("deployment")
    pod = merged({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}}, deployment["spec"]["template"])
    for one in (deployment, service, pod):
        path = home.path(one["apiVersion"], one["kind"], "gpualloc")
        assert home.request("POST", f"{path}?dryRun=All&fieldValidation=Strict", one)["kind"] == one["kind"]


@pytest.mark.apiserver
def test_only_pods_that_ask_for_a_configured_resource_wait_for_the_printed_webhook(home, tmp_path):
    config = save(tmp_path, "config.json", {"nvidia": {"resourceCountName": "example.com/gpu"}})
    webhook = yaml.safe_load(
        subprocess.check_output([sys.executable, EXAMPLE / "print_webhook.py", "--device-config", config])
    )
    ordinary, exempt = home.new_namespace(), home.new_namespace()
    ignored = {"labels": {"hami.io/webhook": "ignore"}}
    home.request("PATCH", home.path("v1", "Namespace", name=exempt), {"metadata": ignored}, MERGE_PATCH)

    def waits(resource, namespace=ordinary, **metadata):
        container = {"name": "main", "image": "none", "resources": {"limits": {resource: "1"}}}
        pod = {"metadata": {"name": "p", **metadata}, "spec": {"containers": [container]}}
        try:
            home.request("POST", home.path("v1", "Pod", namespace) + "?dryRun=All", pod)
        except ApiError as refusal:
            return "failed calling webhook" in str(refusal)
        return False

    path = home.path(webhook["apiVersion"], webhook["kind"], name=webhook["metadata"]["name"])
    with contextlib.suppress(ApiError):
        home.request("DELETE", path)
    home.create(webhook)  # Its Service does not exist, so whatever it matches is refused.
    try:
        until(lambda: waits("example.com/gpu"), "the webhook to be in force")
        assert [waits("example.com/nic"), waits("example.com/gpu", exempt), waits("example.com/gpu", **ignored)] == [
            False
        ] * 3
    finally:
        home.request("DELETE", path)


@pytest.mark.apiserver
def test_a_listing_has_every_page(home, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    with contextlib.closing(importlib.import_module("kube_api").Api(str(home.kubeconfig))) as api:
        assert len(listed := api.list("v1", "Namespace", limit="1")) > 1
    assert listed == home.list("v1", "Namespace")


@pytest.mark.apiserver
def test_a_server_with_another_certificate_is_not_trusted(home, kubeconfig, tmp_path):
    make_certificate(tmp_path)
    other = tmp_path / "kubeconfig"
    other.write_text(kubeconfig.read_text().replace(str(home.certificate), str(tmp_path / "tls.crt")))
    assert "CERTIFICATE_VERIFY_FAILED" in complaint(other, f"--tls={tmp_path}")


def complaint(kubeconfig, *flags):
    result = subprocess.run(**command(kubeconfig, *flags), capture_output=True, text=True, timeout=120)
    assert (result.returncode, "Traceback" in result.stderr) == (2, False), result.stderr
    return result.stderr


@pytest.mark.parametrize(
    ("scheme", "cluster", "flags", "message"),
    [
        ("https", {"insecure-skip-tls-verify": True}, [], "without insecure-skip-tls-verify"),
        ("http", {}, [], "must use https"),
        ("https", {"certificate-authority": "absent"}, [], "kubeconfig: File does not exist"),
        ("https", {}, ["--host-ports=70000-70010"], "70000"),
        ("https", {}, [f"--tls={EXAMPLE}"], "needs a tls.crt and its tls.key"),
    ],
    ids=["unverified", "plain", "malformed", "range", "certificate"],
)
def test_bad_settings_stop_it_with_a_message(tmp_path, scheme, cluster, flags, message):
    make_certificate(tmp_path)
    with socket.socket() as nobody:
        nobody.bind(("127.0.0.1", 0))
        server = f"{scheme}://127.0.0.1:{nobody.getsockname()[1]}"
        config = {
            "clusters": [{"name": "c", "cluster": {"server": server, **cluster}}],
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "current-context": "c",
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        assert message in complaint(tmp_path / "kubeconfig", f"--tls={tmp_path}", *flags)
