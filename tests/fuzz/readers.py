"""Fuzzes the command line's own readers. Usage: readers.py yaml|csv [libFuzzer's arguments]"""

import json
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

import gpualloc as ga

with atheris.instrument_imports(include=["gpualloc", "yaml"]):
    from gpualloc._cli import documents, traces, yaml_dump

SEEDS = {
    "yaml": [
        "- a: 1\n  b: \"yes\"\n  c:\n  - x y\n  - {}\n  d: |\n    text\n  f:spec: 'it''s'\n  e: \"a\n    b\"\n",
        "- &a {b: [1.5, on, 0x1F]}\n- *a\n- <<: *a\n  ? k\n  : !!str >-\n    folded\n",
        '{"kind": "List", "items": [{"a": [1e3, null]}]}\n[]',
    ],
    "csv": [
        'cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time\n4000,8192,1,500,T4|A10,\n"4,000",1e3,2.0,0,,7\n'
    ],
}


def as_json(value):
    return json.dumps(json.loads(json.dumps(value)), sort_keys=True)


def read_yaml(data):
    """Only `Error` is raised, and what rapidyaml converts has PyYAML's values."""
    text = data.decode(errors="replace")
    converted = yaml_dump._converted(text) if text.startswith("- ") and "\n---" not in text else None
    try:
        whole = documents.parse_documents(text, "file")
    except ga.Error:
        return
    with suppress(json.JSONDecodeError):  # The library then refuses it, and the file is read whole.
        assert converted is None or as_json([json.loads(converted)]) == as_json(whole), (text, converted, whole)


def read_csv(data):
    """Only `Error` is raised, and every number is a whole one from 0."""
    with tempfile.NamedTemporaryFile() as file, suppress(ga.Error):
        file.write(data)
        file.flush()
        for row in traces.read_table(file.name, *traces.POD_COLUMNS, traces.TIME_COLUMNS):
            assert all(type(row[column]) is int and row[column] >= 0 for column in traces.POD_COLUMNS[0]), row


if __name__ == "__main__":
    target, corpus = sys.argv.pop(1), Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[target]):
        (corpus / f"seed-{number}").write_text(seed)
    atheris.Setup(sys.argv, {"yaml": read_yaml, "csv": read_csv}[target])
    atheris.Fuzz()
