"""Printing. Everything that came from a user's file passes through `plain`, and none of it is read as markup."""

import json
import sys
import unicodedata
from collections.abc import Iterable, Sequence

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from .._types import Finding

#: Output that is not a terminal is never wrapped, so that a name can be found with grep.
_UNLIMITED_WIDTH = 100_000


def plain(value: object) -> str:
    """The value as text that no terminal acts on."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(ascii(letter)[1:-1] if unicodedata.category(letter)[0] == "C" else letter for letter in text)


def console() -> Console:
    width = None if sys.stdout.isatty() else _UNLIMITED_WIDTH
    return Console(width=width, markup=False, emoji=False, highlight=False)


def say(text: str = "", style: str = "") -> None:
    console().print(Text(plain(text), style=style), soft_wrap=True)


def warn(text: str) -> None:
    click.echo(f"warning: {plain(text)}", err=True)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[str] = ()) -> None:
    """A cell that is a list is shown one item a line. The columns named in `right` are right-aligned."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in headers:
        table.add_column(header, justify="right" if header in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text("\n".join(map(plain, cell)) if isinstance(cell, list) else plain(cell)) for cell in row))
    console().print(table)


def print_findings(findings: Iterable[Finding]) -> None:
    for finding in findings:
        warn(f"{finding['code']}: {finding['message']}")


def print_json(data: object) -> None:
    click.echo(json.dumps(data, indent=2))
