"""Hands a command's input to the library, as a stream where it can, so that a large dump is never held as objects."""

import codecs
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from typing import Any, TypeVar

from .. import Error
from .documents import label, read_text
from .dump import documents_of, read_listing, sources

Answer = TypeVar("Answer")

#: YAML of fewer letters is read whole in a moment.
LARGE_YAML = 1 << 18


def feed(files: Sequence[str], resources: str, read: Callable[[Any], Answer]) -> Answer:
    """What `read` makes of the input, which it is given as a file of JSON or as a list of documents."""
    names = sources(files, resources)
    source = names[0]
    if len(names) > 1 or not _is_one_file(source):
        return read(read_listing(names, resources))
    if (answer := _from_json(source, read)) is not None:
        return answer
    text = read_text(source)
    if len(text) >= LARGE_YAML:
        from .yaml_dump import JsonOf

        with suppress(Error):  # Reading it whole finds the same fault, and knows its line.
            return read(JsonOf(text))
    return read(documents_of(source, text))


def _is_one_file(source: str) -> bool:
    with suppress(OSError):
        return source == "-" or Path(source).is_file()
    return False


def _from_json(source: str, read: Callable[[BufferedReader], Answer]) -> Answer | None:
    """None, with nothing consumed, unless it is JSON in UTF-8."""
    try:
        if source == "-":
            stdin = sys.stdin.buffer
            return read(stdin) if isinstance(stdin, BufferedReader) and _starts_like_json(stdin) else None
        with Path(source).open("rb") as file:
            return read(file) if _starts_like_json(file) else None
    except OSError as cause:
        raise Error(f"{label(source)}: {cause.strerror}") from None
    except Error as problem:
        raise Error(f"{label(source)}: {str(problem).removeprefix('listing: ')}") from None


def _starts_like_json(file: BufferedReader) -> bool:
    """Whether it opens a JSON object with a key, or a list of such."""
    head = file.peek(256)[:256].removeprefix(codecs.BOM_UTF8)
    return b"".join(head.split()).lstrip(b"[").startswith(b'{"')
