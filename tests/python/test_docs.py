"""The listings of the README and the docs run, or are quoted from programs that do."""

import re
import runpy
import subprocess
import sys

import pytest

from support import ROOT, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def listings(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if listings(page, "python")], ids=lambda page: page.name)
def test_the_python_listings_run(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    exec(compile("\n".join(listings(page, "python")), page.name, "exec"), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_cpp_listings_are_quoted_from_the_examples_and_links_lead_somewhere(page):
    programs = ["".join(path.read_text().split()) for path in (ROOT / "examples").rglob("*.[ch]pp")]
    for listing in listings(page, "cpp"):
        assert any("".join(listing.split()) in program for program in programs), listing
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name)
def test_the_python_examples_run(path):
    runpy.run_path(str(path))


def test_importing_the_library_loads_nothing_of_the_command_line():
    loaded = subprocess.check_output([sys.executable, "-c", "import sys, gpualloc; print(*sys.modules)"], text=True)
    assert {"click", "rich", "yaml", "matplotlib"}.isdisjoint(loaded.split())


def test_the_command_line_prints_what_its_page_shows(monkeypatch):
    monkeypatch.chdir(ROOT)
    sessions = listings(ROOT / "docs" / "cli.md", "console")
    assert sessions
    for session in sessions:
        command, shown = session.split("\n", 1)
        assert run(*command.split()[2:]).stdout == shown
