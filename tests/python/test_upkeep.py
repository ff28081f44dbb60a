"""What is kept up to date, so that it need not be worked out afresh, agrees with working it out afresh."""

import random
import subprocess
import sys

import gpualloc as ga
from support import ROOT

RECORD = "hami.io/vgpu-devices-allocated"


def node(name, cards):
    register = "".join(f"{name}-{at},10,1000,100,T4,0,true:" for at in range(cards))
    return {"kind": "Node", "metadata": {"name": name, "annotations": {"hami.io/node-nvidia-register": register}}}


def running(name, on, record):
    metadata = {"name": name, "annotations": {"hami.io/vgpu-node": on, RECORD: record}}
    spec = {"nodeName": on, "containers": [{"name": "main"}]}
    return {"kind": "Pod", "metadata": metadata, "spec": spec, "status": {"phase": "Running"}}


def quota(name, memory):
    hard = {"limits.nvidia.com/gpumem": memory} if memory else {}
    return {"kind": "ResourceQuota", "metadata": {"name": name, "namespace": "default"}, "spec": {"hard": hard}}


def wanting(memory, **spec):
    limits = {"nvidia.com/gpu": 1, "nvidia.com/gpumem": memory}
    return {"metadata": {"name": "new"}, "spec": {"containers": [{"resources": {"limits": limits}}], **spec}}


def test_findings_and_quotas_after_any_events_are_those_of_a_fresh_listing():
    draw = random.Random(5)
    cluster, stored, codes = ga.Cluster([node("spare", 1)]), {"spare": node("spare", 1)}, set()
    for _ in range(400):
        on = draw.choice("ab")
        record = f"{on}-{draw.randrange(2)},NVIDIA,{draw.choice(['100', '600', 'x'])},0:;"
        one = draw.choice(
            [
                node(on, draw.randint(1, 2)),
                running(f"{on}{draw.randrange(3)}", on, record),
                quota(f"q{draw.randrange(3)}", draw.choice([None, "500", "1500", "2000", "oops"])),
            ]
        )
        name = one["metadata"]["name"]
        was = stored.pop(name, None)
        if was and (one["kind"] == "Pod" or draw.random() < 0.3):
            cluster.apply({"type": "DELETED", "object": was})
        else:
            one["metadata"]["uid"] = was["metadata"]["uid"] if was else str(draw.random())
            stored[name] = one
            cluster.apply({"type": "MODIFIED", "object": one})
        fresh = ga.Cluster(stored.values())
        assert cluster.findings == fresh.findings
        assert cluster.explain(wanting(400)).prospect == fresh.explain(wanting(400)).prospect
        codes |= {finding["code"] for finding in fresh.findings}
    assert codes >= {"stale", "overcommitted", "unreadable"}


def test_a_node_affinity_of_many_terms_takes_each_of_their_nodes():
    def term(key, operator, *values):
        field = "matchFields" if key == "metadata.name" else "matchExpressions"
        return {field: [{"key": key, "operator": operator, "values": list(values)}]}

    nodes = [node(name, 1) for name in "abcdefg"]
    for one in nodes:
        one["metadata"]["labels"] = {"rack": one["metadata"]["name"]}
    terms = [term("metadata.name", "In", name) for name in "eb"]
    terms += [term("rack", "In", "g", "a"), term("rack", "In", "c"), term("rack", "NotIn", *"gfedcba")]
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
    report = ga.Cluster(nodes).explain(wanting(1, affinity=affinity), scheduler_checks=True)
    assert [name for name, verdict in sorted(report.nodes.items()) if verdict.fits] == list("abceg")


def test_a_port_of_many_holders_is_restored_once_for_each_and_dropped_with_its_node():
    ports = ga.PortAllocator()
    owners = sorted(ga.Owner("ml", f"p{at}", str(at)) for at in range(100))
    for owner in owners * 2:
        ports.restore(owner, 40000, "a")
        ports.restore(owner, 40001, "a")
    kept = ports.assign(owners[0], "b")
    assert ports.holders(40001, "a") == owners
    assert ports.drop_node("a") == owners
    assert [(held["node"], held["port"]) for held in ports.holdings()] == [("b", kept)]


def test_the_benchmarks_fail_on_a_ratio_that_is_worse_than_the_saved_one(tmp_path):
    def bench(ratio, *arguments):
        program = f"""
import run, figures.ports
figures.ports.measure = lambda build: [run.Figure("work", {ratio}, "peer", 1)]
run.main()"""
        command = [sys.executable, "-c", program, "build", "--only", "ports", *arguments]
        return subprocess.run(command, cwd=ROOT / "benchmarks", capture_output=True, text=True)

    saved = tmp_path / "run.json"
    assert bench(2, "--save", saved).returncode == 0
    assert bench(2.5, "--compare", saved).returncode == 0
    worse = bench(3, "--compare", saved)
    assert (worse.returncode, "work (peer): 3.00x, and was 2.00x" in worse.stderr) == (1, True)
