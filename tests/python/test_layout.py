"""The folders of the headers are floors, and each includes only from those below."""

import re

from support import ROOT

FLOORS = {
    "core": 1,
    "ports": 2,
    "indices": 2,
    "ip": 2,
    "devices": 2,
    "kube": 2,
    "dra": 3,
    "placement": 3,
    "scheduling": 3,
    "vendors": 3,
    "cluster": 4,
    "tensor_fusion": 5,
    "dpf": 5,
    "reports": 6,
}
HEADERS = ROOT / "include" / "gpualloc"


def includes(path):
    return re.findall(r"^#include <(.+?)>", path.read_text(), re.MULTILINE)


def folder(path):
    return path.split("/")[0].removesuffix(".hpp")


def reached(name, seen):
    if name not in seen:
        seen.add(name)
        for other in includes(HEADERS.parent / name) if name.startswith("gpualloc/") else ():
            reached(other, seen)
    return seen


def test_a_folder_includes_only_from_lower_floors():
    for path in HEADERS.rglob("*.[hi]pp"):
        own = folder(path.relative_to(HEADERS).as_posix())
        others = {folder(name.removeprefix("gpualloc/")) for name in includes(path) if name.startswith("gpualloc/")}
        assert [other for other in others - {own} if FLOORS[other] >= FLOORS[own]] == [], path


def test_an_umbrella_header_has_all_of_its_folder():
    assert {path.name for path in HEADERS.iterdir() if path.is_dir()} == FLOORS.keys()
    for name in FLOORS:
        public = {f"gpualloc/{name}/{path.name}" for path in (HEADERS / name).glob("*.hpp")}
        assert not public or public <= reached(f"gpualloc/{name}.hpp", set())


def test_the_allocators_and_the_policies_know_no_json():
    policies = [
        f"vendors/{path.stem}" for path in (HEADERS / "vendors").glob("*.hpp") if "VendorPolicy<" in path.read_text()
    ]
    assert len(policies) == 11
    for name in ["core", "ports", "indices", "ip", "devices", "placement", *policies]:
        assert not any("nlohmann" in header for header in reached(f"gpualloc/{name}.hpp", set())), name


def mentions(pattern, *folders):
    paths = (path for one in folders for path in one.rglob("*.[chi]pp"))
    return [path for path in paths if re.search(pattern, path.read_text())]


def test_only_its_backend_knows_hami():
    assert [
        path for path in mentions(r"\bhami::(?!config\(\)\);)", HEADERS / "cluster") if "backends" not in path.parts
    ] == []


def test_the_bindings_reach_into_no_class():
    assert mentions(r"\wAccess\b", ROOT / "bindings") == []


def test_amounts_are_parsed_on_entry():
    assert mentions(r"\bQuantity[( ]", HEADERS / "cluster", HEADERS / "scheduling") == []


def test_no_macro_leaks():
    shared = {HEADERS / "core" / "config.hpp", HEADERS / "core" / "detail" / "optional_member.hpp"}
    for path in set(HEADERS.rglob("*.[hi]pp")) - shared:
        text = path.read_text()
        assert re.findall(r"^#define (\w+)", text, re.MULTILINE) == re.findall(r"^#undef (\w+)", text, re.MULTILINE), (
            path
        )
