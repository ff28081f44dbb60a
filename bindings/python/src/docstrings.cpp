// Gives every class, method and property the docstring that its stub has.

#include "docstrings.hpp"

#include <cstdlib>
#include <cstring>
#include <gpualloc/core/detail/text.hpp>
#include <initializer_list>
#include <string>

namespace py = pybind11;

namespace gpualloc::python {
namespace {

struct Docstring {
  const char* path;  // From the module, as in "cluster.Cluster.place".
  const char* text;
};

const std::initializer_list<Docstring> docstrings = {
#include "docstrings.inc"
};

/// A compiled function's `__doc__` cannot be assigned. It is pybind11's signature, in memory that it frees.
void append_to_signature(py::handle function, const char* text) {
  const char*& signature = reinterpret_cast<PyCFunctionObject*>(function.ptr())->m_ml->ml_doc;
  const std::string both = detail::concat(signature, '\n', text, '\n');
  std::free(const_cast<char*>(signature));
  signature = strdup(both.c_str());
}

}  // namespace

void add_docstrings(py::handle module) {
  for (const auto& [path, text] : docstrings) {
    auto found = py::reinterpret_borrow<py::object>(module);
    for (const std::string_view name : detail::split(path, '.')) found = py::getattr(found, py::str(name), py::none());
    if (const py::handle function = py::detail::get_function(found); PyCFunction_Check(function.ptr())) {
      append_to_signature(function, text);
    } else if (!found.is_none()) {  // Else the package adds it, in Python.
      found.attr("__doc__") = text;
    }
  }
}

}  // namespace gpualloc::python
