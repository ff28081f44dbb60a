"""Lists what the Python package and the command line promise. Run it to rewrite surface.txt."""

import ast
import importlib
import inspect
import json
import re
import types
import typing
from pathlib import Path

import click

import gpualloc
from dpf_objects import nad
from gpualloc import _types
from gpualloc._cli import main
from hami_objects import gpu, gpu_node, pod
from support import ROOT, run

SAVED = Path(__file__).with_name("surface.txt")
CLUSTER, POOL = ROOT / "tests/data/cluster.json", ROOT / "examples/dpu_pool.yaml"
#: Arguments with which each command prints an answer.
SAMPLE_RUNS = {
    "audit": ["-f", CLUSTER],
    "capacity": ["ml/train-big-0", "-f", CLUSTER],
    "consolidate": ["-f", CLUSTER],
    "drain": ["gpu-a100-1", "-f", CLUSTER],
    "explain": ["ml/train-big-0", "-f", CLUSTER],
    "ipam": ["-f", POOL],
    "pending": ["-f", CLUSTER],
    "plan": ["-f", POOL],
    "simulate": ["--strategy", "hami", "--runs", 1],
    "size": ["--like", "cpu-1", "-f", CLUSTER],
    "top": ["-f", CLUSTER],
}
OPERATOR = re.compile("__(add|bool|eq|getitem|[gl][et]|hash|int|iter|len|reduce|str|sub)__")


def parameters(arguments):
    """`(a, b=1, *, c=None)` from a syntax tree: no types, and no `self`."""
    for one in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs):
        one.annotation = None
    return "(" + re.sub(r"^self(, |$)", "", ast.unparse(arguments)).replace("'", '"') + ")"


def signature(function):
    """pybind11 gives a signature only as the first line of the documentation. A default object reads as `...`."""
    text = f"f{inspect.signature(function)}" if inspect.isfunction(function) else function.__doc__.splitlines()[0]
    return parameters(ast.parse(f"def {re.sub(r'<[^>]*>', '...', text)}: ...").body[0].args)


def _class(name, kind):
    made_by_users = not isinstance(kind.__init__, types.WrapperDescriptorType)
    yield name, signature(kind.__init__) if made_by_users else "", kind
    for member in sorted(vars(kind)):
        value = getattr(kind, member)
        if member == "__reduce__" and "Raises TypeError" in value.__doc__:
            continue
        if OPERATOR.fullmatch(member) or (isinstance(value, property) and not member.startswith("_")):
            yield f"{name}.{member}", "", value
        elif inspect.isclass(value) and not member.startswith("_"):
            yield from _class(f"{name}.{member}", value)
        elif not member.startswith("_"):
            yield f"{name}.{member}", signature(value), value
    if issubclass(kind, Exception):
        yield from ((f"{name}.{member}", "", None) for member in vars(kind("")))


def python_names(module=gpualloc):
    """Each public name in full, with its parameters if it takes a call, and its value."""
    for member in sorted(module.__all__):
        name, value = f"{module.__name__}.{member}", getattr(module, member)
        if inspect.ismodule(value):
            yield from python_names(importlib.import_module(name))
        elif inspect.isclass(value):
            yield from _class(name, value)
        else:
            yield name, signature(value) if callable(value) else "", value


def _python():
    for name, call, value in python_names():
        if name.rpartition(".")[2].isupper():
            fields = [field for field, kind in vars(type(value)).items() if isinstance(kind, property)]
            yield from (f"{name}.{field} = {json.dumps(getattr(value, field))}" for field in sorted(fields))
            yield from [] if fields else [f"{name} = {json.dumps(value)}"]
        elif name.endswith("_planner"):
            yield f"{name}{call}: {value().name}, with options {json.dumps(value().options)}"
        else:
            bases = [base.__name__ for base in getattr(value, "__bases__", ()) if "pybind11" not in base.__name__]
            yield name + call + "".join(f" extends {base}" for base in bases)


def _data():
    for name, shape in sorted(vars(_types).items()):
        if typing.is_typeddict(shape):
            yield f"dict {name}: {', '.join(shape.__annotations__)}"
    vendor, planner = gpualloc.vendors.Vendor("NVIDIA"), gpualloc.dpf.nad_planner()
    plans = gpualloc.reports.plan_all([nad()], [planner])
    samples = {
        "Action": gpualloc.tensor_fusion.announce_leader("leader"),
        "Planner.watches": planner.watches[0],
        "reports.plan_all": plans,
        "reports.plan_all, objects": plans["objects"][0],
        "Vendor.ask": vendor.ask(pod(gpu(1000))),
        "Vendor.description": vendor.description,
        "Vendor.handshake": vendor.handshake(gpu_node()),
        "Vendor.inventory": vendor.inventory(gpu_node())[0],
    }
    yield from (f"dict of {name}: {', '.join(sample)}" for name, sample in samples.items())


def _parameter(one):
    if isinstance(one, click.Argument):
        return f"{one.human_readable_name}{'...' if one.nargs < 0 else ''}{'' if one.required else ', optional'}"
    facts = one.to_info_dict()
    words = [
        "/".join(one.opts + one.secondary_opts),
        "flag" if one.is_flag else "|".join(facts["type"].get("choices", [one.type.name])),
        *(["repeatable"] if one.multiple else []),
        *([f"default {facts['default']}"] if facts["default"] is not None and not one.is_flag else []),
    ]
    return ", ".join(words)


def _command_line():
    context = click.Context(main)
    commands = {"gpualloc": main} | {
        f"gpualloc {name}": main.get_command(context, name) for name in main.list_commands(context)
    }
    for name, command in commands.items():
        yield f"$ {name}"
        yield from (f"$ {name} {text}" for text in sorted(map(_parameter, command.params)))
    for name in main.list_commands(context):
        answer = json.loads(run(name, *SAMPLE_RUNS[name], "-o", "json").stdout)
        yield f"dict of $ gpualloc {name} -o json: {', '.join(answer)}"


def lines():
    return [*_python(), *_data(), *_command_line()]


if __name__ == "__main__":
    SAVED.write_text("".join(line + "\n" for line in lines()))
