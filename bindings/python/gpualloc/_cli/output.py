"""Printing. Everything that came from a user's file passes through `plain`, and none of it is read as markup."""

import json
import sys
import unicodedata
from collections.abc import Iterable, Sequence

import click
from rich.console import Console
from rich.text import Text

from .._types import Finding

#: A sentence is never wrapped unless on a terminal, so that a name can be found with grep.
_UNLIMITED_WIDTH = 100_000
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


def say_apart(lines: Sequence[str]) -> None:
    """After an empty line, if there are any."""
    if lines:
        say()
    for line in lines:
        say(line)


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def warn(text: str) -> None:
    click.echo(f"warning: {plain(text)}", err=True)


def print_findings(findings: Iterable[Finding]) -> None:
    for finding in findings:
        warn(f"{finding['code']}: {finding['message']}")


def print_json(data: object) -> None:
    click.echo(json.dumps(data, indent=2))
