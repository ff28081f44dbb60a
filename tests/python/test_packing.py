"""The strategies, and `gpualloc simulate`."""

import json
import random

import pytest

import gpualloc as ga
from cluster_objects import plain_node, stored_pod
from hami_objects import card, cluster_of, gpu, gpu_node, pod, running
from support import run, shared

NODES = "sn,cpu_milli,memory_mib,gpu,model\n" + "".join(
    f"n{at},64000,262144,4,{'A10' if at % 2 else 'A100'}\n" for at in range(6)
)
PODS = """name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec
a,4000,8192,1,300,
b,8000,16384,1,1000,A10|T4
c,16000,1024,2,1000,
d,1000,1024,0,0,
"""

#: The published means of best fit and FGD, and the least that our own must reach: each at 100% and at 130% of the GPUs.
TRACES = {
    "default": (92.86, 93.08, 95.23, 95.39, 96.02, 96.14),
    "gpushare100": (84.62, 85.01, 86.64, 86.90, 87.93, 88.32),
    "multigpu40": (95.10, 95.23, 96.91, 96.99, 97.27, 97.35),
    "gpuspec33": (80.39, 93.09, 87.84, 94.55, 95.08, 95.76),
    "cpu250": (91.21, 91.45, 93.20, 93.41, 95.23, 95.46),
}


def simulate(folder, *arguments, nodes=NODES, pods=PODS):
    for name, text in (("nodes.csv", nodes), ("pods.csv", pods)):
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return run("simulate", "--nodes", folder / "nodes.csv", "--pods", folder / "pods.csv", "--runs", 2, *arguments)


@pytest.mark.parametrize("trace", TRACES)
def test_the_published_results_are_matched_and_beaten(trace):
    folder = shared("data/alibaba-gpu-2023")
    files = ["--nodes", folder / "openb_node_list_gpu_node.csv", "--pods", folder / f"openb_pod_list_{trace}.csv"]
    result = run(
        "simulate", *files, "--strategy", "best-fit", "--strategy", "fgd", "--strategy", "adaptive", "-o", "json"
    )
    best_fit, fgd, adaptive = json.loads(result.stdout)["strategies"].values()
    assert [one[at] for one in (best_fit, fgd) for at in ("a100", "a130")] == pytest.approx(TRACES[trace][:4], abs=0.3)
    for at, least in zip(("a100", "a130"), TRACES[trace][4:], strict=True):
        assert adaptive[at] >= least > fgd[at]
    assert adaptive["large_rejected_100"] <= fgd["large_rejected_100"] + 3


def test_the_synthetic_workload_ranks_the_strategies_and_draws(tmp_path):
    result = run("simulate", "--runs", 2, "-o", "json", "--plot", tmp_path / "chart.png")
    figures = json.loads(result.stdout)["strategies"]
    assert figures["adaptive"]["a100"] > figures["fgd"]["a100"] > 90
    assert max(figures, key=lambda name: figures[name]["a130"]) == "adaptive"
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")


def test_adaptive_keeps_idle_nodes_for_large_pods_that_it_has_not_seen_yet():
    simulation = ga.Simulation()
    assert min(simulation.run("adaptive", seed).a100 for seed in range(10)) > 96


def test_a_run_depends_on_its_seed_and_not_on_the_order_of_the_pods(tmp_path):
    header, *rows = PODS.splitlines()
    shown = simulate(tmp_path).stdout
    assert simulate(tmp_path, pods="\n".join([header, *reversed(rows)])).stdout == shown
    assert simulate(tmp_path, "--seed", 7).stdout != shown


def test_a_model_in_a_trace_must_match_whole():
    nodes = [{"cpu_milli": 1000, "memory_mib": 1000, "gpu": 8, "model": "A100"}]
    pods = [{"cpu_milli": 1, "memory_mib": 1, "num_gpu": 1, "gpu_milli": 100, "gpu_spec": "A10"}]
    assert ga.Simulation(nodes, pods).run("best-fit").rejected_130 == 100


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace(",", ";").replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace(",", "\t").encode("utf-16"),
        lambda text: f"Trace,,\n\n{text},,,\n".replace("cpu_milli", " CPU milli "),
        lambda text: text.replace(",4000,", ',"4,000",').replace(",64000,", ",64000.0,"),
        lambda text: text.replace(",64000,", ",6.4000E+04,"),
    ],
)
def test_a_trace_from_a_spreadsheet_reads_like_a_clean_one(tmp_path, save):
    assert simulate(tmp_path, nodes=save(NODES), pods=save(PODS)).stdout == simulate(tmp_path).stdout != ""


@pytest.mark.parametrize(
    ("pods", "words"),
    [
        (PODS.replace(",300,", ",0.3,"), "line 2: gpu_milli: '0.3' is not a whole number"),
        (PODS.replace(",300,", ",3000,"), "pod a: gpu_milli: 3000 is not from 1 to 1000"),
        (PODS + "Total,29000,26624,4,300,\n", "line 6: 'Total' looks like a row of totals"),
        (PODS.replace(",4000,", ",4.000,"), "'4.000' could be ones or thousands"),
        (PODS.replace("num_gpu", "gpus"), "no header row has the columns"),
        (PODS.splitlines()[0], "none asks for a GPU"),
    ],
)
def test_a_bad_trace_is_refused_by_name(tmp_path, pods, words):
    result = simulate(tmp_path, pods=pods)
    assert (result.exit_code, words in result.stderr) == (2, True), result.stderr


def test_adaptive_packs_more_real_pods_than_hami():
    def allocated(strategy):
        chance = random.Random(1)
        host = {"cpu": "32", "memory": "128Gi"}
        cluster = cluster_of(
            *(
                gpu_node(*(card(f"G{at}", 40000) for at in range(4)), name=f"n{number}", allocatable=host)
                for number in range(40)
            ),
            strategy=strategy,
        )
        for number in range(430):
            percent = chance.choice([15, 25, 30, 45, 60, 70, 100])
            asking = gpu(400 * percent, chance.choice([percent, percent // 2]))
            asking["resources"]["limits"] |= {"cpu": f"{60 * percent}m", "memory": "4Gi"}
            if cluster.explain(candidate := pod(asking, name=f"p{number}")).best:
                cluster.place(candidate)
        return sum(device["used"]["memory"] for one in cluster.usage() for device in one["devices"])

    assert allocated("adaptive") > allocated("hami")


def test_a_strategy_is_chosen_by_name():
    cluster = cluster_of(gpu_node(card("G0"), card("G1")), running("G0,NVIDIA,8000,0:;"))
    assert cluster.place(pod(gpu(4000))).grants[0]["device"] == "G1"
    cluster.set_strategy("best-fit")
    assert cluster.place(pod(gpu(4000))).grants[0]["device"] == "G0"
    with pytest.raises(ga.Error, match='"worst" is not one of hami, best-fit, fgd, adaptive'):
        cluster.set_strategy("worst")


@pytest.mark.parametrize("strategy", ga.STRATEGY_NAMES[1:])
def test_no_strategy_refuses_what_the_pods_own_policy_places(strategy):
    chance, placed = random.Random(1), 0
    for _ in range(150):
        held = "".join(f"G{at},NVIDIA,{2000 * chance.randrange(5)},0:" for at in range(3))
        cluster = cluster_of(gpu_node(*(card(f"G{at}") for at in range(3))), running(held + ";"))
        asks = (gpu(2000 * chance.randint(1, 7), name=f"c{at}") for at in range(4))
        policy = {"hami.io/gpu-scheduler-policy": chance.choice(["binpack", "spread"])}
        if cluster.explain(asking := pod(*asks, annotations=policy)).best:
            cluster.set_strategy(strategy)
            assert cluster.explain(asking).best == [cluster.place(asking).node]
            placed += 1
    assert placed > 20


def roomiest(node, _devices):
    return sum(device["free"]["memory"] for device in node["devices"])


def test_a_function_scores_each_node_that_fits_with_its_chosen_devices():
    seen = {}

    def score(node, devices):
        seen[node["name"]] = (node, devices)
        return roomiest(node, devices)

    machines = [
        gpu_node(card(f"G{size}", 1000 * size), name=f"n{size}", allocatable={"cpu": "8"}) for size in (2, 5, 9)
    ]
    cluster = cluster_of(*machines, strategy=score)
    asking = gpu(4000)
    asking["resources"]["requests"] = {"cpu": "500m"}
    assert {name: one.score for name, one in cluster.explain(pod(asking)).nodes.items() if one.fits} == {
        "n5": 5000,
        "n9": 9000,
    }
    placed = cluster.place(pod(asking))
    node, devices = seen["n9"]
    assert (sorted(seen), placed.node, devices) == (["n5", "n9"], "n9", placed.grants)
    assert node["cpu"] == {"total": 8000, "free": 8000, "wanted": 500}


@pytest.mark.parametrize(
    ("score", "error", "words"),
    [
        (lambda _node, _devices: 1 / 0, ZeroDivisionError, "by zero"),
        (lambda _node, _devices: None, ga.Error, "node n1: strategy: None is not a score"),
    ],
)
def test_a_function_that_fails_changes_nothing(score, error, words):
    cluster = cluster_of(gpu_node())
    cluster.place(pod(gpu(4000)))
    before = cluster.usage()
    cluster.set_strategy(score)
    with pytest.raises(error, match=words):
        cluster.place(pod(gpu(8000)))
    assert cluster.usage() == before
    cluster.set_strategy(lambda _node, _devices: len(cluster.usage()))
    with pytest.raises(RuntimeError, match="in use"):
        cluster.place(pod(gpu(8000)))
    with pytest.raises(TypeError, match="7 is neither a name nor a function"):
        cluster.set_strategy(7)


def test_a_function_is_simulated_and_a_local_one_is_asked_less():
    def outcome(local):
        calls = []

        def fullest(node, devices):
            calls.append(node["name"])
            return -roomiest(node, devices)

        fullest.local = local
        return simulation.run(fullest).allocated, len(calls)

    simulation = ga.Simulation(
        [{"cpu_milli": 0, "memory_mib": 0, "gpu": 2}] * 12,
        [{"cpu_milli": 0, "memory_mib": 0, "num_gpu": n, "gpu_milli": share} for n, share in ((1, 500), (2, 1000))],
    )
    (curve, calls), (local_curve, local_calls) = outcome(False), outcome(True)
    assert (local_curve, local_calls < calls) == (curve, True)
    assert curve[100] > simulation.run(roomiest).a100
    assert 0 < simulation.churn(roomiest, 0.5).allocated < 70


def test_pods_leave_a_crowded_node_in_any_order():
    pods = [stored_pod(f"p{at}", {"example.com/seat": 1}, on="n1") for at in range(400)]
    cluster = ga.Cluster([plain_node("n1", {"example.com/seat": 400}), *pods])
    random.Random(1).shuffle(pods)
    while pods:
        for _ in range(50):
            cluster.apply({"type": "DELETED", "object": pods.pop()})
        (seats,) = cluster.usage()[0]["resources"]
        assert sorted(one["name"] for one in seats["holders"]) == sorted(one["metadata"]["name"] for one in pods)
