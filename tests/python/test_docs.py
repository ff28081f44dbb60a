"""The listings of the README and the docs run, or are quoted from programs that do. See also test_docs_shell.py."""

import re
import runpy
import subprocess
import sys

import pytest

from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def listings(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if listings(page, "python")], ids=lambda page: page.name)
def test_the_python_listings_run(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    exec(compile("\n".join(listings(page, "python")), page.name, "exec"), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_cpp_listings_are_quoted_from_the_examples(page):
    programs = ["".join(path.read_text().split()) for path in (ROOT / "examples").rglob("*.[ch]pp")]
    for listing in listings(page, "cpp"):
        assert any("".join(listing.split()) in program for program in programs), listing


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        headings = re.findall(r"^#+ (.+)", path.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in {re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings}, (target, anchor)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_listing_is_of_a_kind_that_goes_unchecked(page):
    assert set(re.findall(r"^ *```(.*)", page.read_text(), re.MULTILINE)[::2]) <= {"python", "cpp", "sh", "console"} | (
        {"go", "c"} if page.name == "go.md" else set()
    )


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name)
def test_the_python_examples_run(path):
    runpy.run_path(str(path))


def test_importing_the_library_loads_nothing_of_the_command_line():
    loaded = subprocess.check_output([sys.executable, "-c", "import sys, gpualloc; print(*sys.modules)"], text=True)
    assert {"click", "rich", "yaml", "matplotlib"}.isdisjoint(loaded.split())
