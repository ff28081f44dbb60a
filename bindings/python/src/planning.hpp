#pragma once

// Planners need no bindings of their own: an area binds a function that returns a `Planner`.

#include <gpualloc/kube/planner.hpp>

#include "json.hpp"

namespace gpualloc::python {

using SharedSnapshot = Shared<Snapshot>;

/// Calls `work`, without the GIL, with a Python `Snapshot` or with one made from a complete listing.
template <class Work>
auto with_snapshot(const py::object& observed, Work work) {
  if (py::isinstance<SharedSnapshot>(observed)) {
    const auto& shared = observed.cast<const SharedSnapshot&>();
    return without_gil([&] { return shared.with(work); });
  }
  Json objects = to_json(observed);
  return without_gil([&] { return work(Snapshot(std::move(objects))); });
}

bool load(py::handle source, ObjectName& out);  // A pair of namespace and name.
py::object to_python(const ObjectName& name);

}  // namespace gpualloc::python

GPUALLOC_CASTER(gpualloc::ObjectName, "tuple[str, str]");
