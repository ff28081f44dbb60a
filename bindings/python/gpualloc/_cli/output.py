"""Printing. Everything that came from a user's file passes through `plain`, and none of it is read as markup."""

import json
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest

import click
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from .._types import Finding

#: Output that is not a terminal is never wrapped, so that a name can be found with grep.
_UNLIMITED_WIDTH = 100_000
#: A longer cell sticks out, rather than padding every other row to its width.
_WIDEST_COLUMN = 320
#: Controls, formats such as those of direction, surrogates, private and unassigned letters, and breaks of lines.
_ACTIVE = {"Cc", "Cf", "Cs", "Co", "Cn", "Zl", "Zp"}


def plain(value: object) -> str:
    """The value as text that no terminal acts on."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(ascii(letter)[1:-1] if unicodedata.category(letter) in _ACTIVE else letter for letter in text)


def console() -> Console:
    width = None if sys.stdout.isatty() else _UNLIMITED_WIDTH
    return Console(width=width, markup=False, emoji=False, highlight=False)


def say(text: str = "", style: str = "") -> None:
    if style and sys.stdout.isatty():
        console().print(Text(plain(text), style=style), soft_wrap=True)
    else:
        click.echo(plain(text))


def warn(text: str) -> None:
    click.echo(f"warning: {plain(text)}", err=True)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[str] = ()) -> None:
    """A cell that is a list is shown one item a line. The columns named in `right` are right-aligned."""
    cells = [[list(map(plain, cell)) if isinstance(cell, list) else [plain(cell)] for cell in row] for row in rows]
    widths = [
        max(width for width in map(cell_len, chain([header], *(row[at] for row in cells))) if width <= _WIDEST_COLUMN)
        for at, header in enumerate(headers)
    ]

    def line(texts: Sequence[str]) -> str:
        gaps = (" " * (width - cell_len(text)) for text, width in zip(texts, widths, strict=True))
        columns = zip(headers, texts, gaps, strict=True)
        return "  ".join(gap + text if header in right else text + gap for header, text, gap in columns).rstrip()

    # Laid out here, as kubectl does: rich's Table folds ids in a narrow terminal, and takes minutes for 40,000 rows.
    say(line(headers), "bold")
    click.echo("".join(line(texts) + "\n" for row in cells for texts in zip_longest(*row, fillvalue="")), nl=False)


def print_findings(findings: Iterable[Finding]) -> None:
    for finding in findings:
        warn(f"{finding['code']}: {finding['message']}")


def print_json(data: object) -> None:
    click.echo(json.dumps(data, indent=2))
