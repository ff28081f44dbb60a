"""docs/api.md lists every public name, and no other."""

import re

import pytest

import headers
import surface
from support import ROOT

CPP = headers.public_names()
PYTHON = {name: call for name, call, _ in surface.python_names() if not name.endswith("__")}


class Column:
    """The names in one language's cells. Bold ones are owners, and those with a dot are members of the last owners."""

    def __init__(self, known, separator):
        self.known, self.separator, self.owners, self.entries = known, separator, [], []

    def read(self, names, prefix):
        last = None
        for name, call in names:
            if name.startswith("."):
                self.entries += [(owner, name[1:], call) for owner in ([last] if last else self.owners)]
                continue
            self.owners = [*(self.owners if last else []), last := self.qualified(name, prefix)]
            self.entries.append((last, None, call))

    def qualified(self, name, prefix):
        names = [prefix + name, f"gpualloc{self.separator}{name}"]
        return next((one for one in names if one in self.known), names[0])


def in_cpp(name):
    return (
        (name.lower() if name.isupper() else name)
        .replace("tensor_fusion.", "tensor_fusion::")
        .replace("reports.", "reports::")
    )


@pytest.fixture(scope="module")
def columns():
    python, cpp, prefixes = Column(PYTHON, "."), Column(CPP, "::"), None
    for line in (ROOT / "docs" / "api.md").read_text().splitlines():
        if found := re.match(r"In `(gpualloc\S*)` and `(\S+)`", line):
            prefixes = found[1] + ".", found[2]
        elif prefixes and line.startswith("| "):
            cells = line.split("|")[1:3]
            left, right = (re.findall(r"`([\w.:]+)(\(.*?\))?`", cell) for cell in cells)
            python.read(left, prefixes[0])
            cpp.read([(in_cpp(name), "") for name, _ in left] * cells[1].startswith(" same") + right, prefixes[1])
    return python.entries, cpp.entries


def test_it_has_every_python_name_with_its_parameters(columns):
    listed = {}
    for owner, member, call in columns[0]:
        name = f"{owner}.{member}" if member else owner
        listed[name] = call or listed.get(name, "")
    assert listed == PYTHON


def test_it_has_every_cpp_name(columns):
    assert {owner for owner, _, _ in columns[1]} == CPP.keys()


def test_every_cpp_member_that_it_lists_is_public(columns):
    assert [(owner, member) for owner, member, _ in columns[1] if member and member not in CPP.get(owner, ())] == []
