"""The Python API explains itself."""

import ast
import inspect
import json
import time
from datetime import timedelta
from pathlib import Path

import pytest

import gpualloc as ga
import surface
from hami_objects import gpu, gpu_node, pod

PUBLIC = [(name, value) for name, _, value in surface.python_names() if not name.endswith("__")]
CLASSES = [value for _, value in PUBLIC if inspect.isclass(value)]


def test_help_has_a_sentence_for_every_class_function_and_property():
    described = [(name, value) for name, value in PUBLIC if callable(value) or isinstance(value, property)]
    assert [name for name, value in described if not (value.__doc__ or "").rstrip().endswith(".")] == []


def test_so_do_the_stubs():
    bare = [
        f"{stub.stem}: {one.name}"
        for stub in (Path(ga.__file__).parent / "_core").glob("*.pyi")
        for one in ast.walk(ast.parse(stub.read_text()))
        if isinstance(one, ast.ClassDef | ast.FunctionDef) and one.name[0] != "_" and not ast.get_docstring(one)
    ]
    assert bare == []


def test_every_class_with_something_to_show_has_a_repr():
    plain = {kind.__name__ for kind in CLASSES if kind.__repr__ is object.__repr__}
    assert plain == {"ExclusionCalculator", "IndexLocks", "Scenario", "Snapshot"}
    assert repr(ga.PortBitmap(5, 9)) == "<PortBitmap range=(5, 9) free_count=5>"
    assert repr(ga.Cluster([gpu_node()])) == "<Cluster leader=True ready=True>"


def test_every_answer_has_a_dict():
    answers = [kind for kind in CLASSES if type(kind.__init__).__name__ == "wrapper_descriptor"]
    assert {kind.__name__ for kind in answers if not hasattr(kind, "to_dict")} == {"Config", "Planner", "RetrySchedule"}


def test_a_dict_is_plain_data_all_the_way_down():
    cluster, wanting = ga.Cluster([gpu_node()]), pod(gpu(1000))
    template = cluster.explain_all([wanting]).templates[0]
    assert json.loads(json.dumps(template.to_dict()))["report"] == template.report.to_dict()
    assert cluster.admit(wanting).to_dict()["allowed"] is True

    locks, first, second = ga.IndexLocks(), ga.Owner("ml", "a"), ga.Owner("ml", "b", "2")
    locks.occupy(first, "n", 1)
    locks.occupy(second, "n", 1)
    (handover,) = locks.occupy(first, "n", 2).to_dict()["handovers"]
    assert handover["owner"] == {"namespace": "ml", "name": "b", "uid": "2"}


def test_an_owner_is_made_from_a_pod():
    assert ga.Owner.of({"metadata": {"namespace": "ml", "name": "a", "uid": "1"}}) == ga.Owner("ml", "a", "1")
    assert ga.Owner.of({"metadata": {"name": "a"}}) == ga.Owner("default", "a")
    with pytest.raises(ga.Error, match=r"metadata\.name"):
        ga.Owner.of({"metadata": {"generateName": "a-"}})


def test_a_timedelta_is_a_deadline_from_now():
    ports, locks, owner = ga.PortAllocator(), ga.IndexLocks(), ga.Owner("ml", "a")
    ports.assign(owner, deadline=timedelta(hours=1))
    locks.occupy(owner, "n", 1, deadline=timedelta(hours=1))
    assert (ports.expire(), locks.expire(), locks.holders("n", 1)) == ([], [], [owner])
    later = time.time() + 3601
    assert (ports.expire(later), locks.expire(later), locks.holders("n", 1)) == ([owner], [], [])
