"""Installing, outside the checkout. The Python builds take minutes, so they run only by `make test-install`."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import DATA, ROOT
from test_docs import listings

#: As on a system that has neither Boost nor nlohmann/json.
HIDE_SYSTEM = "-DCMAKE_IGNORE_PREFIX_PATH=/usr;/usr/local;/"
WAYS = {
    "find_package": "find_package(gpualloc 0.1 CONFIG REQUIRED)",
    "add_subdirectory": f"add_subdirectory({ROOT} gpualloc)",
    "FetchContent": f"""include(FetchContent)
        FetchContent_Declare(gpualloc SOURCE_DIR {ROOT})
        FetchContent_MakeAvailable(gpualloc)""",
}


def call(*command, **more):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **more)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


def roots(*names):
    import pgm_build_deps

    folder = Path(next(iter(pgm_build_deps.__path__)))
    return [f"-D{name}_ROOT={folder / name.lower()}" for name in names]


def consumer(folder, way, *options):
    """The command that configures a project of its own around the README's C++ example."""
    lines = [
        "cmake_minimum_required(VERSION 3.22)",
        "project(user CXX)",
        WAYS[way],
        "add_executable(user main.cpp)",
        "target_link_libraries(user PRIVATE gpualloc::gpualloc)",
    ]
    (folder / "CMakeLists.txt").write_text("\n".join(lines))
    (folder / "main.cpp").write_text(listings(ROOT / "README.md", "cpp")[0])
    return ["cmake", "-S", folder, "-B", folder / "build", *options]


def build_and_run(folder):
    call("cmake", "--build", folder / "build")
    assert call(folder / "build" / "user") == "GPU-0 40000\n"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    call("cmake", "-S", ROOT, "-B", folder / "build", *roots("Boost", "nlohmann_json"))
    call("cmake", "--install", folder / "build", "--prefix", folder / "prefix")
    return folder / "prefix"


@pytest.mark.parametrize("way", WAYS)
def test_a_cmake_project_builds_against_the_library(tmp_path, prefix, way):
    without_json = way == "add_subdirectory"
    options = [*roots("Boost"), "-DGPUALLOC_WITH_JSON=OFF"] if without_json else roots("Boost", "nlohmann_json")
    call(*consumer(tmp_path, way, f"-DCMAKE_PREFIX_PATH={prefix}", *options))
    build_and_run(tmp_path)


@pytest.mark.parametrize("way", ["find_package", "add_subdirectory"])
@pytest.mark.parametrize(("name", "package"), [("Boost", "libboost1.81-dev"), ("nlohmann_json", "nlohmann-json3-dev")])
def test_a_missing_dependency_names_the_package_to_install(tmp_path, prefix, way, name, package):
    command = consumer(tmp_path, way, f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON")
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode != 0, package in result.stderr) == (True, True)


def test_an_optional_member_with_a_wrong_signature_does_not_compile():
    headers = [f"-isystem{root.partition('=')[2]}/include" for root in roots("Boost", "nlohmann_json")]
    command = [
        "c++",
        "-std=c++20",
        "-fsyntax-only",
        f"-I{ROOT}/include",
        *headers,
        ROOT / "tests/cpp/wrong_members.cpp",
    ]
    errors = subprocess.run(command, capture_output=True, text=True).stderr
    assert set(re.findall(r"the optional member `(\w+)`", errors)) == {
        *("choose", "score", "fewest", "cores_of", "prunable", "scores_share"),
        *("rank", "observe", "local"),
        *("inventory", "request", "admit", "charge", "write", "annotate", "read", "capacity"),
    }


@pytest.mark.packaging
@pytest.mark.parametrize("source", ["sdist", "git"])
def test_it_installs_into_a_clean_environment_and_runs_the_readme(tmp_path, source):
    quick = {"SKBUILD_CMAKE_BUILD_TYPE": "None", "CMAKE_ARGS": HIDE_SYSTEM}
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"} | quick
    tools = tmp_path / "venv" / "bin"
    call(sys.executable, "-m", "venv", tools.parent)
    target = f"git+file://{ROOT}"
    if source == "sdist":
        call("make", "wheel", f"DIST={tmp_path / 'dist'}", cwd=ROOT, env=environment)  # It builds from the sdist.
        [target] = (tmp_path / "dist").glob("*manylinux*.whl")
        environment["PATH"] = str(tools)  # There is no compiler.
    here = {"env": environment, "cwd": tmp_path}
    call(tools / "pip", "install", target, **here)

    call(tools / "python", "-c", listings(ROOT / "README.md", "python")[0], **here)
    assert "train-llm-0" in call(tools / "kubectl-gpualloc", "top", "-f", DATA / "cluster.yaml", **here)
    include, package = call(
        tools / "python", "-c", "import gpualloc as g; print(g.get_include(), g.get_cmake_dir())", **here
    ).split()
    assert (Path(include) / "gpualloc" / "ports.hpp").exists()
    assert (Path(include).parent / "py.typed").exists()
    call(*consumer(tmp_path, "find_package", f"-Dgpualloc_DIR={package}", *roots("Boost", "nlohmann_json")))
    build_and_run(tmp_path)
