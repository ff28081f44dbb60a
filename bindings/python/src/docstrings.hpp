#pragma once

#include <pybind11/pybind11.h>

namespace gpualloc::python {

/// Call it once, when everything is bound.
void add_docstrings(pybind11::handle module);

}  // namespace gpualloc::python
