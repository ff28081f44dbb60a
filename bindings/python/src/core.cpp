#include <pybind11/operators.h>

#include <gpualloc/core/owner.hpp>
#include <gpualloc/core/quantity.hpp>
#include <gpualloc/core/retry.hpp>

#include "json.hpp"

namespace gpualloc::python {
namespace {

Quantity to_quantity(const py::object& value) {
  if (py::isinstance<Quantity>(value)) return value.cast<Quantity>();
  if (value.is_none()) return {};
  return Quantity(std::string(py::bytes(py::str(value).attr("encode")("utf-8", "backslashreplace"))), {"quantity"});
}

void bind_quantity(py::module_& module) {
  const auto text = [](const Quantity& self) { return to_string(self); };
  // NOLINTBEGIN(misc-redundant-expression): pybind11 spells an operator with py::self on both sides.
  py::class_<Quantity>(module, "Quantity")
      .def(py::init(&to_quantity), "value"_a)
      .def_property_readonly("value", &Quantity::value)
      .def_property_readonly("milli_value", [](const Quantity& self) { return self.milli_value(); })
      .def_property_readonly("is_whole", &Quantity::is_whole)
      .def(py::self == py::self)
      .def(py::self < py::self)
      .def(py::self <= py::self)
      .def(py::self > py::self)
      .def(py::self >= py::self)
      .def(py::self + py::self)
      .def(py::self - py::self)
      .def("__hash__", &Quantity::value)
      .def("__int__", &Quantity::value)
      .def("__str__", text)
      .def("__repr__", [](const Quantity& self) { return "Quantity('" + to_string(self) + "')"; })
      .def("__reduce__", [text](const Quantity& self) {
        return py::make_tuple(py::type::of<Quantity>(), py::make_tuple(text(self)));
      });
  // NOLINTEND(misc-redundant-expression)
}

void bind_owner(py::module_& module) {
  const auto uid = [](const Owner& self) { return self.uid().empty() ? std::nullopt : std::optional(self.uid()); };
  // NOLINTBEGIN(misc-redundant-expression)
  py::class_<Owner>(module, "Owner")
      .def(py::init([](std::string_view ns, std::string_view name, std::optional<std::string_view> id) {
             return Owner(ns, name, id.value_or(""));
           }),
           "namespace"_a, "name"_a, "uid"_a = py::none())
      .def_static(
          "of", [](py::handle pod) { return to_owner_of("pod", pod); }, "pod"_a)
      .def_property_readonly("namespace", &Owner::ns)
      .def_property_readonly("name", &Owner::name)
      .def_property_readonly("uid", uid)
      .def(py::self == py::self)
      .def(py::self < py::self)
      .def("__hash__", &Owner::hash)
      .def("__str__", [](const Owner& self) { return to_string(self); })
      .def("__repr__",
           [uid](const Owner& self) {
             return py::str("Owner({!r}, {!r}, uid={!r})").format(self.ns(), self.name(), uid(self));
           })
      .def("__reduce__", [uid](const Owner& self) {
        return py::make_tuple(py::type::of<Owner>(), py::make_tuple(self.ns(), self.name(), uid(self)));
      });
  // NOLINTEND(misc-redundant-expression)
}

const Area core_area("core", 1, [](py::module_& module) {
  bind_quantity(module);
  bind_owner(module);
  // A pickle stores the name of the module, which must therefore be the public one.
  for (const char* name : {"Owner", "Quantity"}) module.attr(name).attr("__module__") = "gpualloc";
  py::class_<RetrySchedule>(module, "RetrySchedule")
      .def_readonly("first", &RetrySchedule::first)
      .def_readonly("factor", &RetrySchedule::factor)
      .def_readonly("jitter", &RetrySchedule::jitter)
      .def_readonly("lookups", &RetrySchedule::lookups)
      .def("wait", &RetrySchedule::wait, "attempt"_a, "random"_a = 0.0);
});

}  // namespace
}  // namespace gpualloc::python
