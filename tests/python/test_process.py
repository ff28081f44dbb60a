"""Nothing that a Python program does with the library takes its process down or holds it up."""

import copy
import gc
import inspect
import io
import itertools
import json
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import click
import pytest

import gpualloc as ga
from dpf_objects import nad
from gpualloc import _cli, _core
from hami_objects import cluster_of, gpu, gpu_node, pod
from support import DATA, ROOT


def classes_of(holder):
    for value in vars(holder).values():
        if inspect.ismodule(value) or type(value) is type(ga.Cluster):
            yield from [value] * inspect.isclass(value)
            yield from classes_of(value)


each_class = pytest.mark.parametrize("kind", dict.fromkeys(classes_of(_core)), ids=lambda kind: kind.__qualname__)
PROTOCOLS = range(pickle.HIGHEST_PROTOCOL + 1)


@each_class
def test_an_object_cannot_be_used_before_its_init(kind):
    blank = kind.__new__(kind)
    for name, member in vars(kind).items():
        if isinstance(member, property):
            with pytest.raises(TypeError, match="not initialized"):
                getattr(blank, name)
            with pytest.raises(TypeError):
                member.fget(None)


def test_nor_by_a_subclass_or_as_an_argument():
    class Hasty(ga.PortAllocator):
        def __init__(self):
            with pytest.raises(TypeError, match="not initialized"):
                self.free_count()
            super().__init__()

    assert Hasty().assign(ga.Owner("ml", "p")) == 42000
    with pytest.raises(TypeError, match="not initialized"):
        ga.Extender(ga.Cluster.__new__(ga.Cluster))


@each_class
def test_pickling_and_copying_raise_unless_they_work(kind):
    value = {ga.Owner: ga.Owner("ml", "p", "u"), ga.Quantity: ga.Quantity("1.5Gi")}.get(kind)
    pickles = [lambda one, protocol=protocol: pickle.loads(pickle.dumps(one, protocol)) for protocol in PROTOCOLS]
    for duplicate in (copy.copy, copy.deepcopy, *pickles):
        if value is not None:
            assert duplicate(value) == value
            continue
        with pytest.raises(TypeError, match="cannot pickle"):
            duplicate(kind.__new__(kind))


class Saved(ga.PortBitmap):
    def __getstate__(self):
        return self.range

    def __setstate__(self, state):
        super().__init__(*state)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_subclass_may_pickle_itself(protocol):
    assert pickle.loads(pickle.dumps(Saved(5, 9), protocol)).range == (5, 9)


EXITING = """
import io, json, sys, threading, time
import gpualloc as ga
from hami_objects import gpu, gpu_node, pod
nodes, wanted = [gpu_node(name=f"n{at}") for at in range(50)], pod(gpu())
cluster, simulation = ga.Cluster(nodes), ga.Simulation()

def slowly():
    while True:
        yield time.sleep(0.001) or nodes[0]

class Trickle:
    def read(self, size):
        return time.sleep(0.001) or " "

def repeat(call):
    while True:
        call()

for call in (
    lambda: cluster.explain(wanted),
    lambda: cluster.sync(nodes),
    lambda: ga.Cluster.load(io.StringIO(json.dumps(nodes))),
    lambda: ga.Cluster.load(Trickle()),
    lambda: ga.Snapshot(slowly()),
    lambda: ga.reports.audit(nodes),
    lambda: simulation.run("fgd"),
):
    threading.Thread(target=repeat, args=[call], daemon=True).start()

class Farewell:
    def __del__(self, cluster=cluster, sleep=time.sleep):
        sleep(0.05)
        try:
            cluster.ready
        except RuntimeError:
            pass

sys.farewell = Farewell()
time.sleep(0.1)
"""


def test_exit_is_clean_with_daemon_threads_inside_calls():
    for _ in range(3):
        done = subprocess.run(
            [sys.executable, "-c", EXITING], cwd=Path(__file__).parent, capture_output=True, text=True, timeout=60
        )
        assert (done.returncode, done.stderr) == (0, "")


def test_the_bindings_leave_the_gil_to_one_file():
    sources = (ROOT / "bindings" / "python" / "src").iterdir()
    assert [path.name for path in sources if "py::gil_scoped" in path.read_text()] == []


class Stopped(Exception):
    pass


def stop(*_):
    raise Stopped


def signalled(call, handler=stop):
    """Runs `call` while a signal comes every 5 ms of its processor time. Returns how often the handler ran."""
    runs = []
    before = signal.signal(signal.SIGPROF, lambda *_: runs.append(handler()))
    gc.disable()  # Hypothesis has a callback there, in which the handler's exception would be lost.
    signal.setitimer(signal.ITIMER_PROF, 0.005, 0.005)
    try:
        call()
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)
        gc.enable()
    return len(runs)


def stop_at_third():
    """A signal that waits for the end of a call is handled once, so a third run shows that the call looks for them."""
    runs = itertools.count(1)
    return lambda: next(runs) == 3 and stop()


def long_calls():
    nodes = [gpu_node()] * 1_000_000
    shares = [{"cpu_milli": 1, "memory_mib": 1, "num_gpu": 1, "gpu_milli": 1 + at} for at in range(500)]
    simulation = ga.Simulation([{"cpu_milli": 64000, "memory_mib": 256000, "gpu": 8}] * 3000, shares)
    text = io.StringIO("[" + ",".join([json.dumps(nodes[0])] * 100_000) + "]")
    planners = [ga.dpf.nad_planner()] * 50_000
    snapshot = ga.Snapshot([nad()])
    return {
        "run": lambda: simulation.run("adaptive"),
        "load": lambda: ga.Cluster.load(text),
        "sync": lambda: ga.Cluster().sync(nodes),
        "snapshot": lambda: ga.Snapshot(nodes),
        "audit": lambda: ga.reports.audit(nodes),
        "plan_all": lambda: ga.reports.plan_all(snapshot, planners),
    }


def test_a_signal_stops_a_long_call():
    for call in long_calls().values():
        with pytest.raises(Stopped):
            signalled(call, stop_at_third())


def test_an_interrupted_sync_changes_nothing():
    cluster = cluster_of(gpu_node(name="kept"))
    others = [gpu_node()] * 1_000_000
    with pytest.raises(Stopped):
        signalled(lambda: cluster.sync(others), stop_at_third())
    assert cluster.place(pod(gpu())).node == "kept"


def test_a_signal_handler_cannot_deadlock_on_the_call_that_it_interrupts():
    snapshot, planners = ga.Snapshot([nad()]), [ga.dpf.nad_planner()] * 20_000
    with pytest.raises(RuntimeError, match="in use by a call that this one has interrupted"):
        signalled(lambda: ga.reports.plan_all(snapshot, planners), lambda: snapshot.knows("any"))


@pytest.mark.parametrize("call", ["fit", "annotate"])
@pytest.mark.parametrize("name", [None, "n" * 254])
def test_a_vendor_refuses_a_node_without_a_usable_name(call, name):
    with pytest.raises(ga.Error, match=r"metadata\.name"):
        getattr(ga.vendors.Vendor("NVIDIA"), call)(pod(gpu()), {"kind": "Node", "metadata": {"name": name}})


def test_a_denied_admission_is_false():
    assert ga.Admission(pod(gpu()))
    assert not cluster_of(gpu_node()).admit(pod(gpu(securityContext={"privileged": True})))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("arguments", [["--help"], ["top", "-f", DATA / "cluster.json"]], ids=["help", "top"])
def test_a_full_disk_is_one_line_and_not_the_answer_no(arguments):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([sys.executable, "-m", "gpualloc", *arguments], stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (2, b"gpualloc: No space left on device\n")


@pytest.mark.parametrize(
    ("raised", "status", "said"), [(KeyboardInterrupt(), 130, "interrupted"), (KeyError("\x1b"), 2, "KeyError")]
)
def test_nor_is_ctrl_c_or_a_fault_of_the_program(capsys, monkeypatch, raised, status, said):
    def fail():
        raise raised

    monkeypatch.setattr(_cli.main, "get_command", lambda *_: click.Command("top", callback=fail))
    for stream in ("stdout", "stderr"):  # The program lets go of both as it ends.
        monkeypatch.setattr(sys, stream, getattr(sys, stream))
    with pytest.raises(SystemExit) as ended:
        _cli.main(["top"])
    [line] = capsys.readouterr().err.splitlines()
    assert (ended.value.code, said in line, line.isprintable()) == (status, True, True)
