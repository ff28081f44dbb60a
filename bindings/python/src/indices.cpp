#include <gpualloc/indices.hpp>
#include <memory>

#include "holdings.hpp"

namespace gpualloc::python {
namespace {

using Ring = RingIndexAllocator<>;
using Locks = Shared<IndexLocks>;

void bind_locks(py::module_& module) {
  py::class_<Locks> type(module, "IndexLocks");
  py::class_<IndexLocks::Turn>(type, "Turn")
      .def_readonly("held", &IndexLocks::Turn::held)
      .def_readonly("handovers", &IndexLocks::Turn::handovers)
      .def("__bool__", [](const IndexLocks::Turn& self) { return self.held; });

  type.def(py::init([](Integer size) { return std::make_unique<Locks>(size.value); }), "size"_a = 128)
      .def(
          "occupy",
          [](Locks& self, const Owner& owner, std::string_view node, Integer index, Deadline deadline) {
            return self->occupy(owner, node, index, deadline.time);
          },
          "owner"_a, "node"_a, "index"_a, py::kw_only(), "deadline"_a = py::none())
      .def("confirm", locked<IndexLocks>(&IndexLocks::confirm), "owner"_a)
      .def("restore", locked<IndexLocks>(&IndexLocks::restore), "owner"_a, "node"_a, "index"_a)
      .def("release", locked<IndexLocks>(&IndexLocks::release), "owner"_a)
      .def(
          "expire", [](Locks& self, Now now) { return self->expire(clock(now)); }, "now"_a = py::none())
      .def("holders", locked<IndexLocks>(&IndexLocks::holders), "node"_a, "index"_a)
      .def("waiters", locked<IndexLocks>(&IndexLocks::waiters), "node"_a, "index"_a)
      .def("lock_of", locked<IndexLocks>(&IndexLocks::lock_of), "owner"_a)
      .def("holdings", locked<IndexLocks>(&IndexLocks::holdings))
      .def_property_readonly("findings", locked<IndexLocks>(&IndexLocks::findings));
}

const Area indices_area("indices", 2, [](py::module_& module) {
  py::class_<Ring>(module, "RingIndexAllocator")
      .def(py::init([](Integer size) { return std::make_unique<Ring>(size.value); }), "size"_a = 128)
      .def("next", &Ring::next)
      .def("reset", &Ring::reset)
      .def_property_readonly("size", &Ring::size);
  bind_locks(module);
  module.attr("INDEX_WAIT_SCHEDULE") = RetrySchedule(index_wait_schedule);
});

}  // namespace
}  // namespace gpualloc::python
