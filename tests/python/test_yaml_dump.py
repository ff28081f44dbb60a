"""A large YAML dump is converted in pieces, and must mean what it means when it is read whole."""

import json
import random
import subprocess
import sys

import pytest
import yaml

import gpualloc as ga
from gpualloc._cli import yaml_dump
from gpualloc._cli.documents import parse_documents
from gpualloc._cli.streaming import LARGE_YAML
from support import DATA

SCALARS = [
    *("yes", "No", "on", "OFF", "True", "true", "null", "Null", "~", "", "y", "=", "<<", "inf", ".inf", "-.INF", "nan"),
    *("0", "-0", "7", "-7", "+7", "010", "09", "0x1F", "0o7", "0b1", "1_000", "1e3", "1.5e+3", "1.50", ".5", "5.", "-"),
    *(
        "10.0.0.1",
        "1:30",
        "2026-01-02",
        "2026-01-02T03:04:05Z",
        "9" * 19,
        "9" * 120,
        "1e",
        "e1",
        "0e12-4",
        "500m",
        "1E",
    ),
    *('"yes"', "'010'", '"a\\tb\\u00e9\\x01"', "'it''s'", "é ü", "a # b", "a#b", "a: b", "a:b", "[]", "{}", "[no, 1]"),
    *("{a: on}", "!!str 5", "!!int '5'", "*x", "? a", "@a", "a\tb", "a\x85b", "a \n    b", '"a \n\n    b"', "\n    no"),
    *("|\n    a: yes\n\n    b\n", "|-\n     a\n     b", ">\n    a\n    b\n\n    c", "|+\n    a\n", "|2\n      a"),
]
SCALARS += [".", "._", "_", "+", "e", ".e1", "E5", "-.", "p1"]
KEYS = ["a", "b", "c", "5", "on", '"on"', "f:spec", 'k:{"n":1}', ".", "a b", "1e3", "null"]


def in_pieces(text):
    file = yaml_dump.JsonOf(text)
    return json.loads(b"".join(iter(file.read, b"")))


def whole(text):
    return json.loads(json.dumps(parse_documents(text, "file")))


def random_item(draw):
    lines = [f"{key}: {draw.choice(SCALARS)}" for key in draw.sample(KEYS[: draw.choice([3, 3, 3, 12])], 2)]
    text = "- " + "\n  ".join(lines) + f"\n  list:\n  - {draw.choice(SCALARS)}\n" * draw.randrange(2)
    if draw.random() < 0.2:
        at = draw.randrange(2, len(text) - 1)
        text = text[:at] + draw.choice(["", " ", "\n", ":", "-", "'", '"', "#"]) + text[at + draw.randrange(2) :]
    return text.rstrip("\n") + "\n"


def test_pieces_have_the_values_of_the_whole_or_are_refused(monkeypatch):
    monkeypatch.setattr(yaml_dump, "PIECE", 1)
    draw = random.Random(1)
    by_rapidyaml = 0
    for _ in range(3000):
        item = random_item(draw)
        text = f"apiVersion: v1\nitems:\n- a: 1\n{item}kind: List\n"
        try:
            found = in_pieces(text)
        except (ga.Error, json.JSONDecodeError):
            continue
        try:
            assert json.dumps([found], sort_keys=True) == json.dumps(whole(text), sort_keys=True), item
        except ga.Error as problem:
            assert "given twice" in str(problem), item  # noqa: PT017
        by_rapidyaml += yaml_dump._converted(item) is not None
    assert by_rapidyaml > 150


def test_what_kubectl_writes_needs_no_second_reader():
    text = (DATA / "cluster.yaml").read_text()
    items = text[text.index("\n- ") + 1 : text.index("\nkind: List") + 1]
    assert json.loads(yaml_dump._converted(items)) == whole(text)[0]["items"]
    watched = [json.loads(line)["object"] for line in (DATA / "watch-pods.jsonl").read_text().splitlines()]
    assert json.loads(yaml_dump._converted(yaml.safe_dump(watched))) == watched


@pytest.fixture(scope="module")
def objects():
    found = json.loads((DATA / "cluster.json").read_text())["items"]
    padding = [
        {"kind": "Secret", "metadata": {"name": f"s{at}"}, "type": "x" * 1000} for at in range(LARGE_YAML // 400)
    ]
    return padding[::2] + found + padding[1::2]


def top(text):
    command = [sys.executable, "-c", "from gpualloc._cli import main; main()", "top", "-o", "json"]
    return subprocess.run(command, input=text, capture_output=True, text=True)


def as_list(objects):
    return yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": objects})


def with_an_anchor(objects):
    return as_list(objects).replace("- kind: Secret", "- kind: &k Secret", 1).replace("kind: Secret", "kind: *k")


def test_a_large_dump_answers_like_its_json(objects):
    expected = top(json.dumps({"kind": "List", "items": objects})).stdout
    listed = as_list(objects)
    for text in (listed, listed.replace("\n", "\r\n"), yaml.safe_dump_all(objects) + "---\n", with_an_anchor(objects)):
        assert top(text).stdout == expected != ""


def test_a_fault_in_a_large_dump_is_one_message_with_its_line(objects):
    listed = as_list(objects)
    broken = top(listed.replace("name: s1\n", "name: s1: x\n"))
    line = listed.count("\n", 0, listed.index("name: s1\n")) + 1
    assert (broken.returncode, broken.stderr.count("\n"), f"line {line}," in broken.stderr) == (2, 1, True)
    cut_short = top(listed[: listed.index("name: s1\n")])
    assert (cut_short.returncode, "cut short" in cut_short.stderr) == (2, True)
