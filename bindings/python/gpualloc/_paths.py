"""Where the wheel keeps the C++ library."""

from pathlib import Path

from . import _core


def get_include() -> str:
    """The directory to put on a C++ compiler's include path."""
    return str(Path(_core.__file__).parent / "include")


def get_cmake_dir() -> str:
    """The directory to set `gpualloc_DIR` to, for `find_package(gpualloc)`."""
    return str(Path(_core.__file__).parent / "share" / "cmake" / "gpualloc")
