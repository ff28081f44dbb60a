"""Copies the docstrings of the stubs, which editors show, into a table that the module gives to `help()`.

Usage: docstrings.py PACKAGE OUTPUT
"""

import ast
import json
import sys
from collections.abc import Iterator
from pathlib import Path

Definition = ast.ClassDef | ast.FunctionDef


def definitions(body: list[ast.stmt]) -> dict[str, Definition]:
    """By name. Of a function's overloads, the last counts."""
    return {one.name: one for one in body if isinstance(one, Definition)}


def members(of: ast.ClassDef, shared: dict[str, Definition]) -> dict[str, Definition]:
    """With those of its `shared` bases, which exist only in the stubs."""
    found: dict[str, Definition] = {}
    for base in (shared.get(ast.unparse(one)) for one in of.bases):
        if isinstance(base, ast.ClassDef):
            found |= members(base, shared)
    return found | definitions(of.body)


def documented(path: str, found: dict[str, Definition], shared: dict[str, Definition]) -> Iterator[tuple[str, str]]:
    for name, one in found.items():
        if text := ast.get_docstring(one):
            yield f"{path}.{name}", text
        if isinstance(one, ast.ClassDef):
            yield from documented(f"{path}.{name}", members(one, shared), shared)


def read(stub: Path) -> dict[str, Definition]:
    return definitions(ast.parse(stub.read_bytes()).body)


def main(package: Path, output: Path) -> None:
    shared = read(package / "_native.pyi")
    rows = [row for stub in sorted(package.glob("_core/*.pyi")) for row in documented(stub.stem, read(stub), shared)]
    output.write_text("".join(f"{{{json.dumps(path)}, {json.dumps(text)}}},\n" for path, text in rows))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
