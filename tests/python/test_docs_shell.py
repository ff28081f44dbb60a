"""The shell commands of the README and the docs run, as far as they can without a cluster or a fresh machine."""

import json
import re
import shlex
import subprocess

import pytest
import yaml

from support import DATA, ROOT, run, shared
from test_docs import PAGES, listings

NODES = "cpu_milli,memory_mib,gpu\n64000,262144,8\n32000,131072,2\n"
PODS = "cpu_milli,memory_mib,num_gpu,gpu_milli\n4000,8192,1,500\n8000,16384,2,1000\n"
COMMANDS = [
    shlex.split(line, comments=True)
    for page in PAGES
    if page.name != "go.md"  # test_go.py runs those.
    for text in listings(page, "sh")
    for line in text.splitlines()
]
SESSIONS = [
    part.split("\n", 1)
    for page in PAGES
    for text in listings(page, "console")
    for part in f"\n{text}".split("\n$ ")[1:]
]


@pytest.fixture(autouse=True)
def _clone(tmp_path, monkeypatch):
    """A folder that looks like the clone, with a user's own trace in it, and where a command may write."""
    for name in ("tests", "examples"):
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / "nodes.csv").write_text(NODES)
    (tmp_path / "pods.csv").write_text(PODS)
    monkeypatch.chdir(tmp_path)


def kubectl_get(resources, *flags):
    """What kubectl would print for the sample objects."""
    assert flags in (("-A", "-o", "json"), ("-A", "-o", "yaml"))
    objects = json.loads((DATA / "cluster.json").read_text())["items"]
    objects += yaml.safe_load_all((ROOT / "examples" / "dpu_pool.yaml").read_text())
    items = [one for one in objects if one["kind"].lower() + "s" in resources.split(",")]
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": items})


def gpualloc(words):
    stdin = None
    if "|" in words:
        assert words[:2] == ["kubectl", "get"]
        stdin, words = kubectl_get(*words[2 : words.index("|")]), words[words.index("|") + 1 :]
    arguments = [shared(f"data/alibaba-gpu-2023/{word}") if word.startswith("openb_") else word for word in words[1:]]
    result = run(*arguments, stdin=stdin)
    assert (result.exit_code in (0, 1), bool(result.stdout)) == (True, True), result.stderr
    return result.stdout


@pytest.mark.parametrize(("command", "shown"), SESSIONS, ids=[command for command, _ in SESSIONS])
def test_a_session_prints_what_its_page_shows(command, shown):
    assert gpualloc(shlex.split(command)).rstrip() == shown.rstrip()


# test_install.py installs the package.
@pytest.mark.parametrize("words", [words for words in COMMANDS if words != ["pip", "install", "."]], ids=" ".join)
def test_a_command_works(words):
    match words:
        case ["gpualloc", "simulate", *rest]:  # Its runs differ only in their seed, and the full trace is slow.
            gpualloc([*words, "--runs", "1", *(["--strategy", "best-fit"] if "openb_" in " ".join(rest) else [])])
        case ["gpualloc", *_] | ["kubectl", "get", *_]:
            gpualloc(words)
        case ["make", *_]:  # These are what runs the tests, so here they are only planned.
            subprocess.run([*words, "--dry-run"], cwd=ROOT, check=True, capture_output=True)
        case ["pip", "install", "-r", path] | ["kubectl", "apply", "-f", path]:  # The examples' tests use these files.
            assert (ROOT / path).is_file()
        case ["python", path, *flags]:
            assert set(flags[::2]) <= set(re.findall(r"--[\w-]+", (ROOT / path).read_text()))
        case ["build/dev/examples/extender/example_extender", *flags]:
            assert set(flags[::2]) <= set(re.findall(r"--[\w-]+", (ROOT / "examples/extender/options.cpp").read_text()))
        case ["helm", "install", *_] | [
            "kubectl",
            "-n" | "delete",
            *_,
        ]:  # test_extender_chart.py runs those of that page.
            assert " ".join(words) in (ROOT / "docs/moving.md").read_text()
        case ["docker", "build", "-f", path, *_]:  # No image can be built here.
            assert (ROOT / path).is_file()
        case _:
            pytest.fail("no test knows how to check this command")
