"""What several test modules share."""

import gzip
import json
import os
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from gpualloc._cli import main

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "tests" / "data"
PLACEMENT_FILES = sorted(path.name.removesuffix(".jsonl.gz") for path in (ROOT / "tests/vectors/placement").iterdir())
#: YAML that stands for 2^61 values.
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{at + 1}: &a{at + 1} [*a{at}, *a{at}]\n" for at in range(60))


def data(name):
    """A captured payload; a list of them for a .jsonl file."""
    stored = (DATA / name).read_bytes()
    text = (gzip.decompress(stored) if name.endswith(".gz") else stored).decode()
    return [json.loads(line) for line in text.splitlines()] if name.endswith(".jsonl") else json.loads(text)


def vectors(name):
    with gzip.open(ROOT / "tests" / "vectors" / f"{name}.jsonl.gz", "rt") as lines:
        return [json.loads(line) for line in lines]


def shared(name):
    """Other people's files are not in the repository. A test that reads one skips without it, or fails in CI."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"needs {name}, a third-party file that is kept outside the repository, in ../shared")
    return path


def run(*arguments, stdin=None):
    """Runs the command line. Any exception that would reach a user as a traceback fails the test."""
    return CliRunner().invoke(main, [str(argument) for argument in arguments], input=stdin, catch_exceptions=False)


def save(folder, name, content):
    """Writes text as it is, and anything else as YAML or JSON, by the name."""
    write = str if isinstance(content, str) else yaml.safe_dump if name.endswith(".yaml") else json.dumps
    (folder / name).write_text(write(content))
    return folder / name
