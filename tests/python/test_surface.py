"""Every public name is a promise, so none changes unnoticed."""

import ast
import difflib
import inspect
from pathlib import Path

import gpualloc as ga
import surface


def test_the_surface_is_the_saved_one():
    changes = [
        line for line in difflib.ndiff(surface.SAVED.read_text().splitlines(), surface.lines()) if line[0] in "+-"
    ]
    assert not changes, (
        "\n".join(changes)
        + "\nA line that goes breaks a promise. If every change is meant, and is in docs/api.md, run:"
        "\n    .venv/bin/python tests/python/surface.py"
    )


def test_a_public_module_has_no_public_name_beside_its_list():
    for module in (ga, *(getattr(ga, name) for name in ga.__all__ if inspect.ismodule(getattr(ga, name)))):
        assert {name for name in vars(module) if not name.startswith("_")} == set(module.__all__)


def stubbed(body, classes, prefix=""):
    """The parameters of each function of a stub, and of each method that its classes have or inherit."""
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from stubbed(inherited(node, classes), classes, f"{prefix}{node.name}.")
        elif isinstance(node, ast.FunctionDef):
            yield f"{prefix}{node.name}".removesuffix(".__init__"), surface.parameters(node.args)


def inherited(node, classes):
    return [
        part for base in node.bases if base.id in classes for part in inherited(classes[base.id], classes)
    ] + node.body


def test_the_stubs_have_the_parameters_and_defaults_of_the_module():
    """stubtest compares only the names, since it cannot read pybind11's signatures."""
    package = Path(ga.__file__).parent
    shared = {
        node.name: node
        for node in ast.parse((package / "_native.pyi").read_text()).body
        if isinstance(node, ast.ClassDef)
    }
    declared = {}
    for stub in (package / "_core").glob("*.pyi"):
        declared |= {(stub.stem, name): call for name, call in stubbed(ast.parse(stub.read_text()).body, shared)}
    compiled = {}
    for name, call, value in surface.python_names():
        module = (value.__init__ if inspect.isclass(value) and call else value).__module__ if call else ""
        if module.startswith("gpualloc._core."):
            parts = name.split(".")
            start = next((at for at, part in enumerate(parts) if part[0].isupper()), -1)
            compiled[module.rpartition(".")[2], ".".join(parts[start:])] = call
    assert len(compiled) > 100
    assert {key: declared.get(key) for key in compiled} == compiled
