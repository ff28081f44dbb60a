"""Only a provably whole listing frees anything, and an event of an earlier pod ends nothing of its namesake's."""

import io
import json
import sys
import threading
import time

import pytest
import yaml

import gpualloc as ga
import tf_objects
import tf_pods
from gpualloc import tensor_fusion as tf
from hami_objects import cluster_of, codes, event, gpu, gpu_node, pod, running, used
from planning import merged
from support import DATA, data, run, save

NODE, POOL, GPU = gpu_node(), tf_objects.pool(), tf_objects.gpu("g")
#: One pod that holds a card, a port, an index and a GPU.
HOLDER = merged(
    tf_objects.worker("holder", "100/40Gi", on="n1", phase="Pending", gpu_ids="g", index=1, port_number=40000),
    {"metadata": {"resourceVersion": "200", "annotations": running("G0,NVIDIA,16000,0:;")["metadata"]["annotations"]}},
)
OTHER = tf_objects.worker("other", "100/40Gi")
#: How to make each, and whether it still counts the holder.
CACHES = {
    "Cluster": (ga.Cluster, lambda cluster: used(cluster).get("G0") == 16000),
    "HostPorts": (tf.HostPorts, lambda ports: bool(ports.holdings())),
    "Indices": (tf.Indices, lambda indices: bool(indices.holdings())),
    "GpuAllocator": (tf.GpuAllocator, lambda gpus: not gpus.explain(OTHER)["n1"]["fits"]),
    "Snapshot": (ga.Snapshot, lambda snapshot: snapshot.find("Pod", ("ml", "holder")) == HOLDER),
}


@pytest.fixture(params=CACHES)
def cache(request):
    make, holds = CACHES[request.param]
    made = make()
    made.sync([NODE, POOL, GPU, HOLDER])
    assert holds(made)
    return made, lambda: holds(made)


def typed(kind, *items, **metadata):
    return {"apiVersion": "v1", "kind": f"{kind}List", "metadata": metadata, "items": list(items)}


def at(version, one, **metadata):
    return merged(one, {"metadata": {"resourceVersion": str(version), **metadata}})


PAGE = typed("Pod", OTHER, resourceVersion="300", **{"continue": "more"})
NO_LISTINGS = {
    "error body": {"message": "Unauthorized"},
    "error body with metadata": {"metadata": {}, "message": "Forbidden", "code": 403},
    "error beside a list": [typed("Node", NODE), {"error": "timeout"}],
    "nothing beside a list": [typed("Node", NODE), None],
    "empty mapping": {},
    "cache by name": {"ml/holder": HOLDER},
    "its keys": ["ml/holder"],
    "watch events": [event("ADDED", HOLDER)],
    "table": {"kind": "Table", "metadata": {"resourceVersion": "300"}, "rows": []},
    "list without items": {"kind": "PodList", "metadata": {}},
    "cut before its kind": {"apiVersion": "v1", "items": [NODE]},
    "cut in its kind": {"apiVersion": "v1", "items": [NODE], "kind": "Li"},
    "to_dict": {"api_version": "v1", "kind": "PodList", "metadata": {"_continue": "more"}, "items": []},
    "page, then another kind": [PAGE, typed("Node", NODE)],
    "another kind, then a page": [typed("Node", NODE), PAGE],
    "page, then objects": [PAGE, NODE],
    "page, then another listing's": [PAGE, typed("Pod", resourceVersion="301")],
    "page inside a list": {"kind": "List", "items": [PAGE]},
    "untyped page, then another kind": [PAGE | {"kind": "List"}, {"kind": "List", "items": [NODE]}],
}


@pytest.mark.parametrize("given", NO_LISTINGS.values(), ids=NO_LISTINGS)
def test_what_is_no_whole_listing_is_an_error_and_frees_nothing(cache, given):
    made, holds = cache
    for kinds in (None, ["Pod"]):
        with pytest.raises(ga.Error, match="listing"):
            made.sync(given, kinds)
    assert holds()


@pytest.mark.parametrize("given", NO_LISTINGS.values(), ids=NO_LISTINGS)
def test_streams_and_files_refuse_the_same(given):
    for sort_keys in (False, True):
        with pytest.raises(ga.Error, match="listing"):
            ga.Cluster.load(io.StringIO(json.dumps(given, sort_keys=sort_keys)))
    assert run("audit", stdin=yaml.safe_dump(given)).exit_code == 2


@pytest.mark.parametrize("text", ["", json.dumps(typed("Pod", HOLDER))])
def test_an_open_file_is_no_listing(cache, text):
    made, holds = cache
    with pytest.raises(ga.Error, match="StringIO"):
        made.sync(io.StringIO(text))
    assert holds()


def test_a_typed_list_replaces_only_its_own_kind(cache):
    made, holds = cache
    made.sync(typed("Node", NODE))
    made.sync(typed("Node", NODE), ["Node", "Pod"])
    made.sync(typed("Pod") | {"apiVersion": "example.com/v1"})
    with pytest.raises(ga.Error, match="names Pod, but the listing is a list of Node"):
        made.sync(typed("Node", NODE), ["Pod"])
    assert holds()
    made.sync(typed("Pod"))
    assert not holds()


def test_a_list_of_nodes_makes_no_follower_ready():
    assert not ga.Cluster(typed("Node", NODE)).ready
    assert ga.Cluster([typed("Node", NODE), typed("Pod")]).ready


@pytest.mark.parametrize("entry", [5, {"kind": "Pod", "metadata": {}}])
def test_an_entry_without_a_name_might_be_the_holder(cache, entry):
    made, holds = cache
    made.sync([NODE, POOL, GPU, entry])
    assert (holds(), codes(made)) == (True, ["unreadable"])


EARLIER = at(150, HOLDER) | {"spec": {"containers": [{"name": "w"}]}, "status": {"phase": "Failed"}}


@pytest.mark.parametrize(
    "older",
    [
        typed("Pod", resourceVersion="190"),
        typed("Pod", EARLIER, resourceVersion="190"),
        [EARLIER],
        [at(150, EARLIER, uid="namesake")],
    ],
)
def test_an_older_listing_says_nothing_of_a_newer_pod(cache, older):
    made, holds = cache
    made.sync(older, ["Pod"], **({} if isinstance(made, ga.Snapshot) else {"listed_at": time.time() + 1}))
    assert holds()


def test_a_listing_before_the_last_is_ignored_with_a_finding(cache):
    made, holds = cache
    made.sync(typed("Pod", resourceVersion="300"))
    made.sync(typed("Pod", HOLDER, resourceVersion="250"))
    assert (holds(), codes(made)) == (False, ["outdated"])


def test_a_deleted_object_stays_gone(cache):
    made, holds = cache
    made.apply(event("DELETED", at(201, HOLDER)))
    made.sync([NODE, POOL, GPU])
    made.apply(event("MODIFIED", HOLDER))
    made.sync([NODE, POOL, GPU, HOLDER])
    assert not holds()


def test_a_deleted_gpu_stays_gone_and_is_forgotten_in_time():
    gpus = tf.GpuAllocator()
    gpus.sync([POOL, at(5, GPU)], now=0)
    gpus.apply(event("DELETED", at(6, GPU)), now=1)
    gpus.sync([POOL], listed_at=2, now=3)
    gpus.apply(event("MODIFIED", at(5, GPU)), now=4)
    assert gpus.explain(OTHER) == {}
    gpus.apply(event("MODIFIED", at(5, GPU)), now=602)
    assert list(gpus.explain(OTHER)) == ["n1"]


def test_a_snapshot_remembers_only_so_many_deletions():
    snapshot = ga.Snapshot([])
    things = [{"kind": "Secret", "metadata": {"name": str(number), "resourceVersion": "2"}} for number in range(10_001)]
    for thing in things:
        snapshot.apply(event("DELETED", thing))
    for thing in things[0], things[1]:
        snapshot.apply(event("ADDED", at(1, thing)))
    assert snapshot.list("Secret") == [at(1, things[0])]


@pytest.mark.parametrize("read", [ga.Cluster, lambda objects: ga.Cluster.load(io.StringIO(json.dumps(objects)))])
def test_a_node_of_another_group_is_no_machine(read):
    foreign = {"apiVersion": "longhorn.io/v1beta2", "kind": "Node", "metadata": {"name": "n1", "resourceVersion": "20"}}
    cluster = read([at(10, NODE), foreign])
    cluster.apply(event("DELETED", foreign))
    assert (used(cluster), cluster.findings) == ({"G0": 0}, [])
    assert ga.reports.audit([NODE, foreign])["kinds"] == {"Node": 1, "Node.longhorn.io": 1}
    assert ga.Snapshot([NODE, foreign]).list("Node") == [NODE]


def test_a_snapshot_keeps_groups_apart_and_a_planner_sees_only_its_own():
    foreign = GPU | {"apiVersion": "example.com/v1"}
    snapshot = ga.Snapshot([GPU, foreign, POOL | {"apiVersion": "example.com/v1"}])
    assert snapshot.list("GPU.tensor-fusion.ai") == [GPU]
    with pytest.raises(ga.Error, match=r"ask for GPU\.tensor-fusion\.ai or GPU\.example\.com"):
        snapshot.list("GPU")
    assert tf.gpu_planner().affected(event("ADDED", foreign), snapshot) == []
    assert [one["kind"] for one in ga.reports.plan_all(snapshot, tf.planners())["objects"]] == ["GPU"]
    snapshot.sync({"apiVersion": "example.com/v1", "kind": "GPUList", "items": []})
    assert snapshot.list("GPU") == [GPU]


def unstored(one):
    return merged(one, {"metadata": {"uid": None, "resourceVersion": None}})


@pytest.mark.parametrize("kind", ["MODIFIED", "DELETED"])
@pytest.mark.parametrize("known", [True, False])
def test_an_earlier_pod_does_not_end_the_reservation_of_one_without_a_uid(kind, known):
    old = HOLDER | {"status": {"phase": "Succeeded"}}
    cluster, gpus = ga.Cluster(), tf.GpuAllocator()
    for follower, new in ((cluster, pod(gpu(), name="holder")), (gpus, tf_objects.worker("holder"))):
        follower.sync([NODE, POOL, GPU, *[old] * known])
        follower.place(unstored(new))
        follower.apply(event(kind, at(201, old)))
        assert follower.cancel(unstored(new))


def test_its_own_deletion_does_end_it():
    cluster, gpus = ga.Cluster(), tf.GpuAllocator()
    for follower, new in ((cluster, pod(gpu())), (gpus, OTHER)):
        follower.sync([NODE, POOL, GPU])
        follower.place(unstored(new))
        follower.apply(event("ADDED", at(1, new)))
        follower.apply(event("DELETED", at(2, new)))
        assert not follower.cancel(unstored(new))


def test_a_finished_pod_does_not_end_the_next_reservation_of_its_port():
    old = tf_pods.holding("a", 42000, phase="Succeeded")
    ports = tf.HostPorts()
    ports.sync([old])
    assert ports.assign(tf_pods.asking("a")) == 42000
    ports.apply(tf_pods.seen(tf_pods.changed(old)))
    assert ports.assign(tf_pods.asking("b")) == 42001


def test_an_earlier_pod_does_not_take_the_index_of_its_namesake():
    old = tf_pods.worker("w", claim=1, uid="old", node="n1", phase="Running")
    ended = tf_pods.changed(old, phase="Succeeded")
    late = [tf_pods.seen(ended), tf_pods.deleted(ended)]
    new = tf_pods.worker("w", claim=1, uid="new")
    indices = tf.Indices()
    indices.sync([old])
    assert indices.occupy(new, "n1")
    for one in (*late, tf_pods.seen(new)):
        indices.apply(one)
        assert not indices.occupy(tf_pods.worker("other", claim=1), "n1")


def test_other_threads_run_while_sync_reads_plain_dicts():
    """With no timer to take the GIL away, the other thread runs only if `sync` gives it up."""
    pods, seen, done = [running("G0,NVIDIA,1,0:;", name=f"p{number}") for number in range(3_000)], set(), False
    rest = iter(pods)

    def watch():
        while not done:
            seen.add(rest.__length_hint__())
            time.sleep(0.0001)

    cluster, thread, interval = cluster_of(), threading.Thread(target=watch), sys.getswitchinterval()
    sys.setswitchinterval(100)
    try:
        thread.start()
        cluster.sync(rest)
    finally:
        done = True
        sys.setswitchinterval(interval)
        thread.join()
    assert seen - {0, len(pods)}


@pytest.mark.parametrize("command", ["top", "audit", "plan"])
def test_a_yaml_dump_that_was_cut_short_is_refused(command):
    whole = (DATA / "cluster.yaml").read_text()
    for end in (whole.index("\n- ", 100), whole.index("\nkind: List") + 9, whole.index("items:") + 6):
        result = run(command, stdin=whole[:end])
        assert (result.exit_code, result.stdout) == (2, "")
    assert "cut short" in run(command, stdin=whole[: whole.index("\nkind: List")]).stderr


def test_a_directory_stands_for_its_own_json_and_yaml_files(tmp_path):
    items = data("cluster.json")["items"]
    (tmp_path / "inner.yaml").mkdir()
    assert "is a directory with no .json, .yaml, .yml file" in run("top", "-f", tmp_path).stderr
    save(tmp_path, "a.yml", yaml.safe_dump_all(items[:7])), save(tmp_path, "b.json", items[7:])
    (
        save(tmp_path, "empty.yaml", "# Nothing yet.\n"),
        save(tmp_path, "README.md", "{"),
        save(tmp_path / "inner.yaml", "c.json", "{"),
    )
    for command in ("top", "audit"):
        assert run(command, "-f", tmp_path).stdout == run(command, "-f", DATA / "cluster.json").stdout != ""
    save(tmp_path, "values.yaml", "replicas: 3\n")
    assert "values.yaml: holds a mapping that is no Kubernetes object" in run("top", "-f", tmp_path).stderr


@pytest.mark.parametrize(
    ("changes", "asked"),
    [
        ({"kind": "GPUPol"}, "is GPUPool meant?"),
        ({"kind": "\uff27PUPool"}, "a kind has only ASCII letters and digits"),
        ({"apiVersion": "tensorfusion.ai/v1"}, "is the group tensor-fusion.ai meant?"),
    ],
)
def test_a_slip_in_a_kind_or_its_group_is_pointed_out(changes, asked):
    gpus = tf.GpuAllocator()
    gpus.sync([POOL | changes])
    assert [asked in one["message"] for one in gpus.findings] == [True]
    assert asked in run("plan", stdin=json.dumps(POOL | changes)).stderr
