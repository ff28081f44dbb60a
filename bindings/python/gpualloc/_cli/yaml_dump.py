"""Turns a large YAML dump into JSON, some objects at a time, with rapidyaml.

kubectl reads YAML 1.1, as PyYAML does, and rapidyaml reads 1.2. They agree on what kubectl itself writes. A piece with
anything else in it, such as a bare `yes`, a tag or a tab, is left to PyYAML.
"""

import io
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ryml

from .. import Error
from .documents import parse_documents

#: How many letters are converted at a time.
PIECE = 1 << 18

_WORD = r"[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF|True|TRUE|False|FALSE|Null|NULL|~|=|<<|-?\.?(?i:inf|infinity|nan)"
_NUMBER = r"(?=[-+._]*+\d)[-+]?(?:0[BOXbox]\w*|[\d_]*\.?[\d_]*(?:[EePp][-+]?\d*)?)"
_PLAIN_INTEGER = r"(?:0|-?[1-9]\d{0,17})[ :\n]"
_DISPUTED = rf"(?:[!&*?%@`:,]|\[(?!\]\n)|\{{(?!\}}\n)|(?!{_PLAIN_INTEGER})(?=\S)(?:{_WORD}|{_NUMBER})(?: *+[:\n]| +#))"
#: Two patterns, since a search is several times faster if it begins with a literal.
_DISPUTES = re.compile(rf"\n *+(?:- ++)*+(?!---\n){_DISPUTED}"), re.compile(rf": ++{_DISPUTED}")
_ANCHOR = re.compile(r"&(?<![^\s\[{,]&)[\w-]")
_ITEMS = re.compile(r"^items:\n(?=- )", re.MULTILINE)
_AFTER_ITEMS = re.compile(r"\n(?!- )[^\s#]")


class JsonOf(io.RawIOBase):
    """A file of the JSON that a YAML text stands for. Reading raises `Error` if it cannot be taken in pieces."""

    def __init__(self, text: str) -> None:
        self._pieces = _json_pieces(text.replace("\r\n", "\n"))

    def read(self, size: int = -1, /) -> bytes:
        return next(self._pieces, "").encode()


def _json_pieces(text: str) -> Iterator[str]:
    if _ANCHOR.search(text):
        raise Error("an anchor may be used in another piece")
    if "\n---\n" in text:
        yield from _joined(map(_documents_in, _cut(text, "---\n", 0, len(text))))
        return
    items = _ITEMS.search(text)
    after = items and _AFTER_ITEMS.search(text, items.end())
    if not items or not after:
        raise Error("it is no List")
    around = parse_documents(f"{text[: items.start()]}items: []{text[after.start() :]}", "")
    if len(around) != 1 or not isinstance(around[0], dict) or around[0].get("items") != []:
        raise Error("it is no List")
    # The kind of a typed list must come before its items.
    yield _dumped({key: value for key, value in around[0].items() if key != "items"})[:-1] + ',"items":'
    yield from _joined(map(_items_in, _cut(text, "- ", items.end(), after.start() + 1)))
    yield "}"


def _cut(text: str, opening: str, start: int, end: int) -> Iterator[str]:
    """Pieces of `text[start:end]`, each cut before a line that begins with `opening`."""
    while cut := text.find("\n" + opening, start + PIECE, end) + 1:
        yield text[start:cut]
        start = cut
    yield text[start:end]


def _joined(arrays: Iterator[str]) -> Iterator[str]:
    """One JSON array with the values of them all."""
    for at, array in enumerate(arrays):
        yield ("," if at else "[") + array.strip()[1:-1]
    yield "]"


def _documents_in(piece: str) -> str:
    converted = _converted(piece if piece.startswith("---\n") else "---\n" + piece)
    return converted or _dumped(parse_documents(piece, ""))


def _items_in(piece: str) -> str:
    return _converted(piece) or _dumped(parse_documents(piece, "")[0])


def _dumped(value: Any) -> str:
    try:
        return json.dumps(value)
    except TypeError as cause:
        raise Error(str(cause)) from None


def _converted(piece: str) -> str | None:
    """None unless rapidyaml is sure to give PyYAML's values."""
    lines = "\n" + piece
    if not piece.endswith("\n") or not piece.replace("\n", "").isprintable():
        return None
    if any(pattern.search(lines) for pattern in _DISPUTES):
        return None
    try:
        with _no_standard_error():
            return str(ryml.emit_json(ryml.parse_in_arena(piece.encode())))
    except ryml.ExceptionBasic:
        return None


@contextmanager
def _no_standard_error() -> Iterator[None]:
    """rapidyaml prints each error, with a place in its own source, before it raises it."""
    kept = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
