"""Taking over a running cluster of each release as docs/moving.md says: in memory, and on that release's real CRDs."""

import json
import random
from collections import Counter

import pytest

import gpualloc as ga
from control_plane import control_plane
from gpualloc import tensor_fusion as tf
from planning import ApiStore, MemoryStore
from support import run, save
from tf_objects import KEYS, amounts, client, gpu, partition, provider, spoiled
from tf_site import RELEASES, THEIRS, Site, definitions, label, real_site, template

IN_MEMORY = [pytest.param((release, False), id=release) for release in RELEASES]
REAL = [pytest.param((release, True), id=f"{release}-real", marks=pytest.mark.apiserver) for release in RELEASES]
everywhere = pytest.mark.parametrize("site", IN_MEMORY + REAL, indirect=True)
in_memory = pytest.mark.parametrize("site", IN_MEMORY, indirect=True)


@pytest.fixture(scope="module")
def old_apiserver(tmp_path_factory):
    """The two releases define the same kinds, so they cannot share a server."""
    with control_plane(tmp_path_factory.mktemp("v1.34.4")) as server:
        yield server


@pytest.fixture
def site(request):
    release, real = request.param
    if not real:
        yield Site(MemoryStore(), release)
        return
    server = request.getfixturevalue("apiserver" if release == "current" else "old_apiserver")
    server.install(definitions(release))
    with real_site(server, release) as made:
        yield made


def uids(site):
    return {one["metadata"]["uid"] for one in site.objects() if one["kind"] in ("Pod", "Node", "GPUNode", "GPU")}


def assert_at_rest(site):
    """A new process finds nothing to write and nothing to report."""
    site.plans.clear()
    site.start().run(0)
    assert {planner for planner, _ in site.plans} == {planner.name for planner in tf.planners()}
    assert {name: (plan.error, plan.findings) for name, plan in site.plans.items() if plan.findings} == {}
    assert {name: plan.actions for name, plan in site.plans.items() if not plan.settled} == {}


@everywhere
def test_a_running_cluster_is_taken_over_without_a_restart(site, tmp_path):
    dump = save(tmp_path, "dump.json", {"kind": "List", "items": site.objects()})
    options = save(tmp_path, "options.yaml", {"TensorFusion": site.options})
    assert run("audit", "-f", dump).exit_code == 0
    preview = run("plan", "-f", dump, "--complete", "--options", options)
    assert (preview.exit_code, "delete" in preview.output, "-hypervisor" in preview.output) == (0, False, False)

    before = uids(site)
    site.start().run(3600)
    assert (site.ended, uids(site)) == ([], before)
    assert not any(label(one, KEYS.should_delete) for one in site.store.all("Node"))
    assert [one["status"]["available"] for one in site.store.all("GPU")] == [amounts("10/4Gi")] * 6
    assert site.store.get("TensorFusionCluster", "c")["status"]["phase"] == "Running"
    assert_at_rest(site)

    site.add_workload("large", "c-own")
    site.add_workload("small", "c-own", request="10/4Gi")
    site.store.edit("TensorFusionWorkload", "w0", {"spec": {"replicas": 2}})
    site.run(10)
    bound = [label(one, KEYS.workload) for one in site.pods("worker") if one["spec"].get("nodeName")]
    assert (sorted(bound), site.ended) == (["small", "w0", "w1", "w2", "w3", "w4", "w5"], [])
    assert {label(one, KEYS.pod_template_hash) for one in site.pods("worker") if label(one, KEYS.workload) == "w0"} == {
        THEIRS
    }


@everywhere
def test_a_new_client_is_connected_to_an_adopted_worker(site):
    site.start().run(0)
    site.add(client(site.ns, annotations={KEYS.selected_workload: "w0"}))
    site.run(10)
    url = site.store.get("TensorFusionConnection", "c1")["status"]["connectionURL"]
    assert url.startswith(f"native+10.0.0.1+{40000 if site.legacy else 8000}+w0-tf-worker-x-")


@pytest.mark.parametrize("site", [IN_MEMORY[0], REAL[0]], indirect=True)
def test_workers_of_every_isolation_are_accepted_and_recorded(site):
    mounts = [{"name": "driver", "hostPath": "/usr/local/Ascend", "mountPath": "/ascend"}]
    model = {"model": "910B", "fullModelName": "Ascend 910B"}
    site.add(provider("Ascend", [partition("vir02", "25", 8)], model, {"hypervisor": {"hostPathMounts": mounts}}))
    if isinstance(site.store, ApiStore):
        runtime = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "ascend"}}
        site.store.create(runtime | {"handler": "ascend"})
    cards = {
        "mig": ({"isolationMode": "partitioned"}, {"isolation": "partitioned", "vendor": "NVIDIA"}),
        "npu": (
            {"isolationMode": "partitioned", "vendor": "Ascend", "gpuModel": "910B"},
            {"isolation": "partitioned", "vendor": "Ascend"},
        ),
        "dynamic": ({"isolationPolicy": "Dynamic", "gpuModel": "L4"}, {"isolation": "hard", "gpuModel": "L4"}),
    }
    for name, (status, spec) in cards.items():
        site.add(gpu(name, "n0", pool="c-own", **status))
        site.add_workload(name, "c-own", request="10/4Gi")
        site.store.edit("TensorFusionWorkload", name, {"spec": spec})
    site.start().run(10)
    mig, npu, dynamic = (site.store.get("GPU", name)["status"] for name in cards)
    assert [(one["templateId"], one["allocatedSlotEnd"]) for one in mig["allocatedPartitions"].values()] == [
        ("1g.10gb", 1)
    ]
    assert [one["isolationGroupId"] for one in npu["allocatedPartitions"].values()] == [0]
    assert dynamic["activeIsolationMode"] == "hard"
    assert_at_rest(site)
    for name in cards:
        site.store.remove("TensorFusionWorkload", name)
    site.run(10)
    for status in (site.store.get("GPU", name)["status"] for name in cards):
        assert (status["available"], status.get("allocatedPartitions", {}), status.get("activeIsolationMode")) == (
            amounts("100/40Gi"),
            {},
            None,
        )


CHANGES = {
    "hypervisor": {"hypervisor": template("new")},
    "worker": {"worker": template("new")},
    "client": {"client": {"operatorEndpoint": "http://new"}},
}


def batches(site):
    """The sizes of the groups of deletions, which are ten minutes apart or more."""
    groups = []
    for at, kind, _ in site.ended:
        assert kind == "Pod"
        if not groups or at - groups[-1][0] >= 600:
            groups.append([])
        groups[-1].append(at)
    assert all(group[-1] - group[0] < 30 for group in groups)
    return [len(group) for group in groups]


def progress(site, component):
    status = site.store.get("GPUPool", "c-own")["status"]["componentStatus"]
    return status[f"{component}UpdateProgress"], status[f"{component}ConfigSynced"]


@everywhere
def test_three_batches_with_a_restart_in_the_middle(site):
    site.start().run(10)
    for component, change in CHANGES.items():
        others = {one["metadata"]["uid"] for name in CHANGES.keys() - {component} for one in site.pods(name)}
        site.ended.clear()
        site.change_pool("own", {"componentConfig": change})
        site.run(300)
        assert (batches(site), progress(site, component)) == ([2], (40, False))
        site.start().run(200)
        assert batches(site) == [2]
        site.run(200)
        assert (batches(site), progress(site, component)) == ([2, 2], (80, False))
        site.run(700)
        assert (batches(site), progress(site, component)) == ([2, 2, 1], (100, True))
        assert Counter(label(one, KEYS.pod_template_hash) == THEIRS for one in site.pods(component))[False] == 5
        assert others <= uids(site)
        assert_at_rest(site)


@in_memory
@pytest.mark.parametrize("component", CHANGES)
def test_a_rollout_keeps_its_batches_when_the_process_is_killed_anywhere(site, component):
    dice = random.Random(component)
    site.start().run(10, dice)
    site.change_pool("own", {"componentConfig": CHANGES[component]})
    site.run(2700, dice)
    assert (batches(site), progress(site, component)) == ([2, 2, 1], (100, True))


@pytest.mark.parametrize("site", [IN_MEMORY[0]], indirect=True)
def test_a_changed_provider_or_scheduling_template_rolls_only_hypervisors(site):
    site.start().run(10)
    site.store.edit("SchedulingConfigTemplate", "t", {"spec": {"placement": {"mode": "LowLoadFirst"}}})
    assert site.run(60).ended == []
    for kind, name, spec in (
        ("SchedulingConfigTemplate", "t", {"hypervisor": {"autoFreezeAndResume": {"autoFreeze": [{"qos": "low"}]}}}),
        ("ProviderConfig", "nvidia", {"images": {"middleware": "limiter:2"}}),
    ):
        site.ended.clear()
        site.store.edit(kind, name, {"spec": spec})
        site.run(1400)
        assert (batches(site), {name.split("-")[0] for _, _, name in site.ended}) == ([2, 2, 1], {"hypervisor"})
    revisions = site.store.get("GPUPool", "c-own")["metadata"]["annotations"][KEYS.provider_config_revisions]
    stamp = site.store.get("ProviderConfig", "nvidia")["metadata"]["annotations"][KEYS.provider_config_hash]
    assert (json.loads(revisions), stamp == THEIRS) == ({"nvidia": stamp}, False)


@pytest.mark.parametrize("site", [IN_MEMORY[1], REAL[1]], indirect=True)
def test_v1_34_4_buys_discovers_and_terminates_a_node(site):
    site.start().run(10)
    site.change_pool("cloud", {"capacityConfig": {"minResources": amounts("150/1Gi")}})
    site.run(120)
    (name,) = site.instances - {"c-cloud-abcdefgh"}
    status = site.store.get("GPUNode", name)["status"]
    assert (status["phase"], status["kubernetesNodeName"]) == ("Running", f"ip-{name}")
    assert site.store.get("Node", f"ip-{name}")["metadata"]["ownerReferences"][0]["name"] == name
    assert site.store.get("Pod", f"hypervisor-{name}")["spec"]["nodeName"] == f"ip-{name}"
    assert_at_rest(site)
    site.store.remove("Job", f"node-discovery-{name}")
    site.change_pool("cloud", {"capacityConfig": {"minResources": amounts("100/1Gi")}})
    site.run(400)
    assert ([one[1:] for one in site.ended], site.instances) == ([("GPUNode", name)], {"c-cloud-abcdefgh"})
    assert site.store.get("GPUNode", name) is None


@in_memory
def test_the_other_releases_options_grant_and_delete_nothing(site):
    site.options["legacy_status"] = not site.legacy
    site.add_workload("new", "c-own", request="10/4Gi")
    site.store.remove("Node", "n0")
    before = uids(site)
    site.start().run(600)
    assert (site.ended, uids(site)) == ([], before)
    for name in (("TensorFusionWorkload", "new"), ("GPUNode", "n0")):
        assert "legacy_status" in site.plans[name].error
        assert "release" in [finding["code"] for finding in site.plans[name].findings]


@in_memory
def test_a_malformed_object_in_the_middle_of_a_rollout_raises_nothing(site):
    site.start().run(10)
    site.change_pool("own", {"componentConfig": {name: change[name] for name, change in CHANGES.items()}})
    site.run(0)
    site.store.edit("TensorFusionWorkload", "w4", {"spec": {"replicas": 2}})
    site.store.remove("Pod", "hypervisor-n4")
    everything, dice, failures = site.objects(), random.Random(4), 0
    snapshot = ga.Snapshot(everything)
    subjects = [(one, snapshot.list(one.kind)[-1]["metadata"]) for one in site.planners]
    kinds = sorted({one["kind"] for one in everything})
    for _ in range(150):
        whole = snapshot.list(dice.choice(kinds))[-1]
        part = dice.choice([key for key in ("spec", "status") if key in whole])
        snapshot.apply({"object": whole | {part: spoiled(whole[part], dice)}})
        for planner, meta in subjects:
            subject = snapshot.find(planner.kind, (meta.get("namespace", ""), meta["name"]))
            failures += planner.plan(subject, snapshot, site.now).error is not None
        tf.billing(snapshot, 60, legacy_status=site.legacy, now=site.now)
        snapshot.apply({"object": whole})
    assert failures > 0
