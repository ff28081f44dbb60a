#pragma once

#include <gpualloc/core/note.hpp>

#include "bind.hpp"

namespace gpualloc::python {

inline py::object to_python(const Note& note) {
  return py::dict("code"_a = note.code, "message"_a = to_str(note.message));
}

}  // namespace gpualloc::python

GPUALLOC_RESULT_CASTER(gpualloc::Note, "dict");
