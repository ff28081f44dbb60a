#pragma once

// Python data to JSON and back.

#include <gpualloc/core/owner.hpp>
#include <gpualloc/core/text_map.hpp>
#include <gpualloc/kube/action.hpp>
#include <gpualloc/kube/detail/shape.hpp>
#include <gpualloc/kube/json.hpp>

#include "bind.hpp"

namespace gpualloc::python {

/// Takes any mapping or iterable, the official client's models, and YAML's dates. With a `shape`, it converts only
/// those members. @throws Error for anything else, and for data nested too deep.
Json to_json(py::handle source, const detail::Shape* shape = nullptr);

/// @throws Error if references to the same lists and dicts multiply, as YAML's aliases can.
void require_few_repeats(py::handle source);

/// Whether `to_json` makes a JSON object of `source`.
bool is_object(py::handle source);

/// A member of a mapping or model, by its JSON key, which is a literal; null if there is none.
py::object member(py::handle source, const char* key);

/// Whether a mapping or model has that member, even as None.
bool has_member(py::handle source, const char* key);

/// An `Owner` as it is, or that of an object, which errors call by its `kind`.
Owner to_owner_of(std::string_view kind, py::handle source);

bool load(py::handle source, Json& out);
bool load(py::handle source, TextMap& out);
py::object to_python(const Json& value);
py::object to_python(const TextMap& map);
py::object to_python(const Action& action);

}  // namespace gpualloc::python

GPUALLOC_CASTER(gpualloc::Json, "object");
GPUALLOC_CASTER(gpualloc::TextMap, "dict[str, str]");
GPUALLOC_RESULT_CASTER(gpualloc::Action, "dict");
