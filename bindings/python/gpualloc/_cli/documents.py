"""Turns a file, as people save it, into JSON data: JSON or YAML, one document or several, in any usual encoding."""

import codecs
import json
import re
import sys
from pathlib import Path
from typing import Any

import yaml

from .. import Error

LARGEST_FILE = 2 << 30
DEEPEST = 200
#: How many values the aliases of one YAML file may stand for.
MOST_ALIASED_VALUES = 1_000_000

_BaseLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]
_BLANKS = re.compile(r"[ \t\r\n\ufeff]*")


class _Loader(_BaseLoader):  # type: ignore[misc]
    """Keeps as text what YAML 1.1 would make a date or a base-60 number of, as kubectl does."""


def _number(loader: Any, node: yaml.ScalarNode) -> Any:
    if ":" in node.value:
        return node.value
    return loader.construct_yaml_int(node) if node.tag.endswith("int") else loader.construct_yaml_float(node)


for _tag in ("timestamp", "value", "binary"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node: loader.construct_scalar(node))
for _tag in ("int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _number)


def label(source: str) -> str:
    return "standard input" if source == "-" else source


def read_text(source: str) -> str:
    """The text of a file, or of standard input for `-`."""
    try:
        if source == "-":
            data = sys.stdin.buffer.read(LARGEST_FILE + 1)
        elif Path(source).stat().st_size > LARGEST_FILE:
            raise _too_large(source)
        else:
            data = Path(source).read_bytes()
    except OSError as cause:
        raise Error(f"{label(source)}: {cause.strerror}") from None
    if len(data) > LARGEST_FILE:
        raise _too_large(source)
    return _decode(data, label(source))


def read_documents(source: str) -> list[Any]:
    """The documents of a file that are not empty."""
    return parse_documents(read_text(source), label(source))


def parse_documents(text: str, name: str) -> list[Any]:
    json_problem = None
    try:
        if text.lstrip()[:1] in ("{", "["):
            try:
                return _parse_json(text)
            except json.JSONDecodeError as cause:
                json_problem = f"line {cause.lineno}, column {cause.colno}: not valid JSON: {cause.msg}"
        _check_yaml_limits(text, name)
        return [document for document in yaml.load_all(text, _Loader) if document is not None]
    except yaml.MarkedYAMLError as cause:
        mark = cause.problem_mark
        where = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        raise Error(f"{name}: {json_problem or f'{where}not valid YAML: {cause.problem}'}") from None
    except RecursionError:
        raise _too_deep(name) from None
    except Error:
        raise
    except (yaml.YAMLError, ValueError) as cause:
        raise Error(f"{name}: {json_problem or 'not valid JSON or YAML: ' + ' '.join(str(cause).split())}") from None


def _too_large(source: str) -> Error:
    return Error(f"{label(source)}: larger than the limit of {LARGEST_FILE >> 30} GiB")


def _too_deep(name: str) -> Error:
    return Error(f"{name}: nested more than {DEEPEST} levels deep")


def _decode(data: bytes, name: str) -> str:
    if data.startswith(b"\x1f\x8b"):
        raise Error(f"{name}: compressed with gzip; unpack it first")
    encoding = next((encoding for mark, encoding in _MARKS if data.startswith(mark)), None)
    if encoding is None and b"\0" in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    try:
        return data.decode(encoding or "utf-8-sig")
    except UnicodeDecodeError as cause:
        raise Error(f"{name}: byte {cause.start} is not valid {cause.encoding}; save the file as UTF-8") from None


def _parse_json(text: str) -> list[Any]:
    """One value, or several in a row, as from `cat` or `jq`."""
    decoder = json.JSONDecoder()
    documents = []
    at = 0
    while (blanks := _BLANKS.match(text, at)) and blanks.end() < len(text):
        document, at = decoder.raw_decode(text, blanks.end())
        documents.append(document)
    return documents


def _check_yaml_limits(text: str, name: str) -> None:
    """Counts events before anything is built: the builder recurses, and aliases multiply when they are read."""
    sizes: dict[str, int] = {}
    opened: list[tuple[str | None, int]] = []
    values = aliased = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise Error(f"{name}: the YAML alias *{event.anchor} contains itself")
            size = sizes.get(event.anchor or "", 1)
            values += size
            aliased += size
            if aliased > MOST_ALIASED_VALUES:
                raise Error(f"{name}: its YAML aliases stand for more than {MOST_ALIASED_VALUES} values")
        elif isinstance(event, yaml.ScalarEvent):
            size = 1 + len(event.value) // 64
            values += size
            if event.anchor:
                sizes[event.anchor] = size
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            values += 1
            if len(opened) > DEEPEST:
                raise _too_deep(name)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            if anchor:
                sizes[anchor] = values - before
