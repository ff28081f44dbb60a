"""Turns a file, as people save it, into JSON data: JSON or YAML, one document or several, in any usual encoding."""

import json
import re
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import yaml

from .. import Error

LARGEST_FILE = 2 << 30
DEEPEST = 200
#: How many values the aliases of one YAML file may stand for.
MOST_ALIASED_VALUES = 1_000_000

_BaseLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_BLANKS = re.compile(r"[ \t\r\n\ufeff]*")
#: How kubectl's output for people begins.
_PRINTED = {
    "a table": re.compile(r"(NAMESPACE|NAME)[ \t]+[A-Z]{2}"),
    "the output of `kubectl describe`": re.compile(r"Name:[ \t]{2}"),
}


class _Loader(_BaseLoader):  # type: ignore[misc]
    """Keeps as text what YAML 1.1 would make a date or a base-60 number of, as kubectl does."""


def _number(loader: Any, node: yaml.ScalarNode) -> Any:
    if ":" in node.value or len(node.value) > 100:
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
            data = _read_all(sys.stdin.buffer, source)
        elif Path(source).stat().st_size > LARGEST_FILE:
            raise _too_large(source)
        else:
            with Path(source).open("rb") as file:
                data = _read_all(file, source)
    except OSError as cause:
        raise Error(f"{label(source)}: {cause.strerror}") from None
    text = _decode(data, label(source))
    if re.match(r"\s*```", text):
        raise Error(f"{label(source)}: is a block of Markdown; remove the lines with ```")
    return text


def read_documents(source: str) -> list[Any]:
    """The documents of a file that are not empty."""
    return parse_documents(read_text(source), label(source))


def parse_documents(text: str, name: str) -> list[Any]:
    for what, start in _PRINTED.items():
        if start.match(text.lstrip()):
            raise Error(f"{name}: is {what}, not objects; use `kubectl get ... -o json`")
    json_problem = None
    try:
        if text.lstrip().startswith(("{", "[", "//", "/*")):
            try:
                return _parse_json(text, name)
            except json.JSONDecodeError as cause:
                json_problem = f"line {cause.lineno}, column {cause.colno}: not valid JSON: {cause.msg}"
                if text.startswith(("//", "/*"), cause.pos):
                    raise Error(f"{name}: line {cause.lineno}: is a comment, and JSON has none") from None
        _check_yaml(text, name)
        return [document for document in yaml.load_all(text, _Loader) if document is not None]
    except yaml.MarkedYAMLError as cause:
        if "nesting depth" in str(cause.problem):  # Some releases of libyaml have a limit of their own.
            raise _too_deep(name) from None
        raise Error(f"{name}: {json_problem or _yaml_problem(text, cause)}") from None
    except RecursionError:
        raise _too_deep(name) from None
    except Error:
        raise
    except (yaml.YAMLError, ValueError, LookupError, TypeError) as cause:
        raise Error(f"{name}: {json_problem or 'not valid JSON or YAML: ' + ' '.join(str(cause).split())}") from None


def _yaml_problem(text: str, cause: yaml.MarkedYAMLError) -> str:
    """Quotes the line and the one before it, since the cause is often a tab or a space that cannot be seen."""
    mark = cause.problem_mark
    if mark is None:
        return f"not valid YAML: {cause.problem}"
    near = "\n".join(line[:60] for line in text.split("\n", mark.line + 1)[max(mark.line - 1, 0) : mark.line + 1])
    return f"line {mark.line + 1}, column {mark.column + 1}: not valid YAML: {cause.problem}, in {near!r}"


def _read_all(file: IO[bytes], source: str) -> bytearray:
    """A pipe has no size to ask for, and one large read would take the whole limit of memory at once."""
    data = bytearray()
    while piece := file.read(1 << 20):
        data += piece
        if len(data) > LARGEST_FILE:
            raise _too_large(source)
    return data


def _too_large(source: str) -> Error:
    return Error(f"{label(source)}: larger than the limit of {LARGEST_FILE >> 30} GiB")


def _too_deep(name: str) -> Error:
    return Error(f"{name}: nested more than {DEEPEST} levels deep")


def _decode(data: bytearray, name: str) -> str:
    if data.startswith((b"\x1f\x8b", b"PK\x03\x04")):
        raise Error(f"{name}: is compressed, or a workbook; unpack it, or save it as text")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as cause:
        raise Error(f"{name}: byte {cause.start} is not valid {cause.encoding}; save the file as UTF-8") from None


def _parse_json(text: str, name: str) -> list[Any]:
    """One value, or several in a row, as from `cat` or `jq`."""

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        made = dict(pairs)
        if len(made) < len(pairs):
            raise Error(f"{name}: the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} is given twice")
        return made

    decoder = json.JSONDecoder(object_pairs_hook=mapping)
    documents = []
    at = 0
    while (blanks := _BLANKS.match(text, at)) and blanks.end() < len(text):
        document, at = decoder.raw_decode(text, blanks.end())
        documents.append(document)
    level: list[Any] = [documents]
    for _ in range(DEEPEST + 1):
        inner = (value for one in level for value in (one.values() if isinstance(one, dict) else one))
        level = [value for value in inner if isinstance(value, (dict, list))]
        if not level:
            return documents
    raise _too_deep(name)


@dataclass
class _Open:
    """A YAML list or mapping that has begun and not ended."""

    anchor: str | None
    values_before: int
    #: None for a list.
    keys: set[str] | None
    children: int = 0
    height: int = 1


def _check_yaml(text: str, name: str) -> None:
    """Reads events before anything is built: the builder recurses, multiplies aliases and hides a repeated key."""
    anchored: dict[str | None, tuple[int, int]] = {}  # How many values, and how many levels.
    opened = [_Open(None, 0, None)]
    values = aliased = 0
    for event in yaml.parse(text, _Loader):
        parent, height = opened[-1], 0
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append(_Open(event.anchor, values, set() if isinstance(event, yaml.MappingStartEvent) else None))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            height = opened.pop().height
            anchored[parent.anchor] = values - parent.values_before, height
        elif isinstance(event, yaml.ScalarEvent):
            size = 1 + len(event.value) // 64
            values += size
            anchored[event.anchor] = size, 0
            _note_key(parent, event, name)
        elif isinstance(event, yaml.AliasEvent):
            if any(one.anchor == event.anchor for one in opened):
                raise Error(f"{name}: the YAML alias *{event.anchor} contains itself")
            size, height = anchored.get(event.anchor, (1, 0))
            values += size
            aliased += size
            if aliased > MOST_ALIASED_VALUES:
                raise Error(f"{name}: its YAML aliases stand for more than {MOST_ALIASED_VALUES} values")
        parent.children += isinstance(event, yaml.NodeEvent)
        if height >= opened[-1].height:
            opened[-1].height = height + 1
        if len(opened) - 1 + height > DEEPEST:
            raise _too_deep(name)


def _note_key(parent: _Open, event: yaml.ScalarEvent, name: str) -> None:
    if parent.keys is None or parent.children % 2 or event.value == "<<":
        return
    if event.value in parent.keys:
        line = event.start_mark.line + 1 if event.start_mark else 0
        hint = "; put --- between documents" if event.value in ("apiVersion", "kind") else ""
        raise Error(f"{name}: line {line}: the key {event.value!r} is given twice{hint}")
    parent.keys.add(event.value)
