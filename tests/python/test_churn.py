"""Packing where pods also leave: the experiment, what strategies learn of it, and `gpualloc simulate --load`."""

import json
import random

import pytest

import gpualloc as ga
from cluster_objects import GPU, MEMORY, ask, hami_node, plain_node, stored_pod
from gpualloc._cli.traces import NODE_COLUMNS, POD_COLUMNS, TIME_COLUMNS, read_table
from hami_objects import card, cluster_of, gpu, gpu_node, pod, quota
from support import run, shared

HOUR = 3600


def nodes(count, gpus=8):
    return [{"cpu_milli": 12_000 * gpus, "memory_mib": 4096, "gpu": gpus}] * count


def pods(gpus, share, cpus=1, life=HOUR, times=1):
    asked = {"cpu_milli": 1000 * cpus, "memory_mib": 1, "num_gpu": gpus, "gpu_milli": share}
    return [asked | ({} if life is None else {"creation_time": 5, "deletion_time": 5 + life})] * times


def mixed(count):
    shapes = pods(1, 1000, 10, times=20) + pods(1, 600, 4, times=10) + pods(1, 300, 4, times=12)
    return ga.Simulation(nodes(count), shapes + pods(0, 0, 16, times=5) + pods(8, 1000, 80))


@pytest.mark.parametrize("life", [600, None])
def test_whole_gpus_are_lost_as_erlang_says(life):
    blocked = 1.0
    for servers in range(1, 9):
        blocked = 8 * blocked / (servers + 8 * blocked)
    simulation = ga.Simulation(nodes(1), pods(1, 1000, life=life))
    runs = [simulation.churn("hami", 1, seed) for seed in range(20 if life else 100)]
    assert sum(one.offered for one in runs) / len(runs) == pytest.approx(100, abs=4)
    assert sum(one.lost for one in runs) / len(runs) == pytest.approx(100 * blocked, abs=2)
    assert sum(one.allocated for one in runs) / len(runs) == pytest.approx(100 * (1 - blocked), abs=2)
    assert (runs[0].undated, list(runs[0].lost_by_size)) == (life is None, ["1"])


def test_a_lifetime_runs_from_scheduling_and_is_held_in_bounds():
    def arrivals(**times):
        return ga.Simulation(nodes(1, 2), [pods(1, 1000, life=None)[0] | times]).churn("hami").pods

    short = arrivals(creation_time=0, deletion_time=60)
    assert short == pytest.approx(2 * 12 * 60, rel=0.1)
    assert arrivals(creation_time=0, scheduled_time=HOUR, deletion_time=HOUR + 1) == short
    assert arrivals(creation_time="0", scheduled_time="", deletion_time="60") == short
    assert arrivals(creation_time=0, deletion_time=10**9) == arrivals(creation_time=0, deletion_time=6 * HOUR)


def test_a_queue_and_moves_save_pods_of_the_same_arrivals():
    simulation = mixed(8)
    plain, queued, moved = (simulation.churn("hami", 0.85, **terms) for terms in ({}, {"queue": True}, {"moves": 0.2}))
    assert plain.offered == queued.offered == moved.offered
    assert plain.allocated < min(queued.allocated, moved.allocated)
    assert plain.lost_by_size["8"] > max(queued.lost_by_size["8"], moved.lost_by_size["8"])
    assert (plain.wait, plain.moves) == (0, 0)
    assert 0 < queued.wait < HOUR
    assert 0 < moved.moves <= 20


def test_a_move_frees_a_gpu_of_the_same_node_and_never_overfills_one():
    simulation = ga.Simulation(nodes(1, 2), pods(1, 500, life=600, times=3) + pods(1, 1000, life=600))
    plain = simulation.churn("best-fit", 0.9)
    moved = simulation.churn("best-fit", 0.9, moves=1)
    assert moved.moves > 0
    assert moved.lost_by_size["1"] < plain.lost_by_size["1"]
    assert ga.Simulation(nodes(1, 2), pods(1, 600)).churn("best-fit", 5, moves=1).moves == 0


def test_adaptive_lets_nodes_run_empty_for_large_pods():
    simulation = mixed(24)
    lost = {name: simulation.churn(name, 0.75).lost_by_size["8"] for name in ("adaptive", "fgd", "best-fit")}
    assert lost["adaptive"] <= min(lost.values()) + 10


def test_adaptive_leads_on_the_public_trace():
    folder = shared("data/alibaba-gpu-2023")
    simulation = ga.Simulation(
        read_table(str(folder / "openb_node_list_gpu_node.csv"), *NODE_COLUMNS),
        read_table(str(folder / "openb_pod_list_default.csv"), *POD_COLUMNS, TIME_COLUMNS),
    )
    adaptive, fgd = (simulation.churn(name, 0.9, most_nodes=50) for name in ("adaptive", "fgd"))
    assert (adaptive.nodes, adaptive.undated) == (49, 0)
    assert adaptive.allocated >= fgd.allocated - 0.3
    assert adaptive.lost_by_size["8"] <= fgd.lost_by_size["8"] + 5


@pytest.mark.parametrize("strategy", ["fgd", "adaptive"])
def test_a_retried_pod_changes_no_decision(strategy):
    def decisions(retries):
        machines = (gpu_node(*(card(f"G{at}") for at in range(4)), name=f"n{number}") for number in range(6))
        cluster = cluster_of(*machines, quota({MEMORY: 0}, namespace="full"), strategy=strategy)
        chance, made = random.Random(1), []
        for number in range(30):
            for _ in range(retries if number else 1):
                with pytest.raises(ga.Refused):
                    cluster.place(pod(gpu(800), name="stuck", namespace="full"))
            placed = cluster.place(pod(gpu(1600 * chance.choice([3, 4, 6, 7, 10])), name=f"p{number}"))
            made.append((placed.node, placed.grants))
        return made

    assert decisions(5) == decisions(0)


def test_the_command_gives_a_row_for_each_load_and_strategy(tmp_path):
    options = ["--load", "1,80%", "--queue", "--moves", "--most-nodes", 6, "--runs", 1, "--strategy", "best-fit"]
    result = run("simulate", *options, "-o", "json", "--plot", tmp_path / "chart.png")
    answer = json.loads(result.stdout)
    own = ga.Simulation().churn("best-fit", 0.8, queue=True, moves=0.05, most_nodes=6)
    assert [one["load"] for one in answer["loads"]] == [0.8, 1]
    assert answer["loads"][0]["strategies"]["best-fit"]["allocated"] == own.allocated
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")
    shown = run("simulate", *options).stdout
    assert f"{own.allocated:.2f}" in shown
    assert "It ran on 6 of the 400 nodes" in shown


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--load", "80"], "load: 80 is not above 0 and at most 10"),
        (["--load", "nan"], "load: nan is not"),
        (["--load", "high"], "--load: 'high' is not a number"),
        (["--load", "1", "--moves", "20"], "moves: 20 is not from 0 to 1"),
        (["--queue"], "need --load"),
    ],
)
def test_bad_terms_are_refused_by_name(options, words):
    result = run("simulate", *options)
    assert (result.exit_code, words in result.stderr) == (2, True), result.stderr


def test_a_dump_runs_as_the_trace_that_it_amounts_to(tmp_path):
    dump = [
        hami_node("n1", cards=4),
        hami_node("n2", cards=4),
        plain_node("cpu-only", {"rdma/hca": 1000}),
        plain_node("unused-model", {"amd.com/gpu": 8}),
        stored_pod("a", {GPU: 1, MEMORY: 4800, "cpu": 7}, on="n1", record="n1-0,NVIDIA,4800,10:;"),
        stored_pod("b", {GPU: 2, "cpu": 2}, on="n2", record="n2-0,NVIDIA,16000,0:n2-1,NVIDIA,16000,0:;"),
        stored_pod("agent", {"cpu": 12}, on="n1"),
        stored_pod("store", {"rdma/hca": 1}, on="cpu-only"),
    ]
    same = ga.Simulation(
        [{"cpu_milli": cpu, "memory_mib": 131072, "gpu": 4} for cpu in (20_000, 32_000)],
        [one | {"memory_mib": 0} for one in pods(1, 300, 7, None) + pods(2, 1000, 2, None)],
    )
    status, text = ask(tmp_path, "simulate", dump, "--load", "0.9", "--runs", "1", "-o", "json")
    assert status == 0
    for name, figures in json.loads(text)["loads"][0]["strategies"].items():
        assert figures["allocated"] == same.churn(name, 0.9).allocated


def test_a_dump_of_plain_gpus_runs_and_an_idle_one_says_why_not(tmp_path):
    machine = plain_node("n1", {GPU: 8})
    status, text = ask(tmp_path, "simulate", [machine, stored_pod("a", {GPU: 3}, on="n1")], "--strategy", "hami")
    assert (status, "hami 75.00 ± 0.00 75.00" in text) == (0, True), text
    status, text = ask(tmp_path, "simulate", [machine])
    assert (status, "none holds a GPU" in text) == (2, True), text
