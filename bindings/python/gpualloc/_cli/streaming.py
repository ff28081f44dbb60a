"""Hands one JSON file to a reader that never holds it whole."""

import codecs
import sys
from collections.abc import Callable, Sequence
from io import BufferedReader
from pathlib import Path
from typing import TypeVar

from .. import Error
from .documents import label

Answer = TypeVar("Answer")


def stream(names: Sequence[str], read: Callable[[BufferedReader], Answer]) -> Answer | None:
    """What `read` makes of the input. None, with nothing consumed, unless that is one file of JSON in UTF-8."""
    if len(names) != 1:
        return None
    source = names[0]
    try:
        if source == "-":
            stdin = sys.stdin.buffer
            answer = read(stdin) if isinstance(stdin, BufferedReader) and _starts_like_json(stdin) else None
        elif Path(source).is_file():
            with Path(source).open("rb") as file:
                answer = read(file) if _starts_like_json(file) else None
        else:
            return None
    except OSError as cause:
        raise Error(f"{label(source)}: {cause.strerror}") from None
    except Error as problem:
        raise Error(f"{label(source)}: {str(problem).removeprefix('listing: ')}") from None
    return answer


def _starts_like_json(file: BufferedReader) -> bool:
    """Whether it opens a JSON object with a key, or a list of such."""
    head = file.peek(256)[:256].removeprefix(codecs.BOM_UTF8)
    return b"".join(head.split()).lstrip(b"[").startswith(b'{"')
