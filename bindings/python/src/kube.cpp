#include <gpualloc/kube/election.hpp>

#include "follower.hpp"

namespace gpualloc::python {
namespace {

/// A step is an object with `admit`, or a callable like that method.
Json review_with(const Json& request, const py::iterable& chain, const Now& now) {
  std::vector<Admitter> steps;
  for (const py::handle step : chain) {
    const py::object call = py::getattr(step, "admit", step);
    steps.emplace_back([call, now](const Json& pod, const AdmissionOptions& options) {
      py::dict extras("dry_run"_a = options.dry_run, "operation"_a = options.operation);
      if (now) extras["now"] = *now;
      return call(pod, **extras).cast<Admission>();
    });
  }
  return review(request, steps);
}

void bind_election(py::module_& module) {
  using Self = Shared<Election>;
  py::class_<Self>(module, "Election")
      .def(py::init<std::string, std::string, std::string, Duration>(), "namespace"_a, "name"_a, "identity"_a,
           py::kw_only(), "duration"_a = 15)
      .def_property_readonly("period", locked<Election>(&Election::period))
      .def_property_readonly("term", locked<Election>(&Election::term))
      .def(
          "step", [](Self& self, const Json& lease, const Now& now) { return self->step(lease, clock(now)); },
          "lease"_a, py::kw_only(), "now"_a = py::none())
      .def(
          "confirm", [](Self& self, const Json& lease, const Now& now) { self->confirm(lease, clock(now)); }, "lease"_a,
          py::kw_only(), "now"_a = py::none())
      .def(
          "leading", [](const Self& self, const Now& now) { return self->leading(clock(now)); }, py::kw_only(),
          "now"_a = py::none())
      .def("resign", locked<Election>(&Election::resign));
}

const Area kube_area("kube", 2, [](py::module_& module) {
  bind_election(module);
  py::class_<Admission>(module, "Admission")
      .def(py::init([](const Json& original, const Json& pod, std::optional<std::string> denial) {
             if (denial) return Admission::denied(original, *std::move(denial));
             return Admission{.original = original, .pod = pod.is_null() ? original : pod};
           }),
           "original"_a, "pod"_a = py::none(), py::kw_only(), "denial"_a = py::none())
      .def_readonly("allowed", &Admission::allowed)
      .def_readonly("message", &Admission::message)
      .def_readonly("reason", &Admission::reason)
      .def_readonly("pod", &Admission::pod)
      .def_property_readonly("patch", &Admission::patch)
      .def_property_readonly("merge_patch", &Admission::merge_patch)
      .def("__bool__", &Admission::operator bool)
      .def("then", &Admission::then, "next"_a)
      .def("__repr__", [](const Admission& self) {
        return self.allowed ? "<Admission allowed>" : "<Admission denied: " + self.message + '>';
      });
  module.def("_items", &items_of, "objects"_a);
  module.def("review", &review_with, "request"_a, "chain"_a, py::kw_only(), "now"_a = py::none());
});

}  // namespace

kube::Pod to_pod(py::handle pod) { return kube::Pod::read(to_json(pod, &detail::pod_shape())); }

}  // namespace gpualloc::python
