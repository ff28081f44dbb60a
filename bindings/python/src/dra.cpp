#include <gpualloc/dra.hpp>
#include <gpualloc/kube/meta.hpp>
#include <memory>

#include "follower.hpp"

namespace gpualloc::python {
namespace {

/// One claim, or any iterable of them.
Json::array_t to_claims(py::handle source) {
  Json claims = to_json(source);
  return claims.is_array() ? std::move(claims.get_ref<Json::array_t&>()) : Json::array_t(1, claims);
}

void bind_dra_verdicts(py::module_& module) {
  using dra::Reservation;
  using Self = dra::Verdict;
  py::class_<Self>(module, "Verdict")
      .def_property_readonly(
          "result", [](const Self& self) { return to_string(self.result); },
          "`allocated`, `unfit`, `invalid-pool`, `error` or `undecided`.")
      .def_readonly("cause", &Self::cause)
      .def_readonly("message", &Self::message)
      .def_readonly("score", &Self::score)
      .def_readonly("allocations", &Self::allocations)
      .def_property_readonly("reasons", [](const Self& self) { return Json(self).at("reasons"); })
      .def("to_dict", [](const Self& self) { return Json(self); })
      .def("__bool__", [](const Self& self) { return self.result == dra::Outcome::allocated; })
      .def("__repr__", [](const Self& self) {
        return detail::concat("<Verdict ", to_string(self.result), ": ", self.message, '>');
      });

  py::class_<Reservation, Self>(module, "Reservation")
      .def_readonly("node", &Reservation::node)
      .def_readonly("actions", &Reservation::actions)
      .def("to_dict", [](const Reservation& self) { return Json(self); });
}

void bind_dra_allocator(py::module_& module) {
  using Self = Shared<dra::Allocator>;
  const dra::AllocatorOptions defaults;
  const auto now = "now"_a = py::none();
  py::class_<Self> type(module, "Allocator");
  bind_follower(type);
  type.def(py::init([](py::handle objects, bool first_fit, Integer budget, Duration reservation, const Now& at) {
             auto made = std::make_unique<Self>(dra::AllocatorOptions{{first_fit, budget}, reservation});
             if (!objects.is_none()) sync(*made, objects, {}, {}, at);
             return made;
           }),
           "objects"_a = py::none(), py::kw_only(), "first_fit"_a = false, "budget"_a = defaults.search.budget,
           "reservation"_a = defaults.reservation, now,
           "`objects` is a first listing. With `first_fit` it picks what Kubernetes would; otherwise the smallest "
           "device, "
           "and the partition that rules out the fewest others. A search gives up after `budget` steps on one node.")
      .def(
          "explain",
          [](const Self& self, py::handle claims, const std::string& node) {
            const Json::array_t all = to_claims(claims);
            return without_gil([&] { return self->explain(all, node); });
          },
          "claims"_a, "node"_a)
      .def(
          "survey",
          [](const Self& self, py::handle claims) {
            const Json::array_t all = to_claims(claims);
            py::dict outcomes;
            for (const dra::NodeOutcome& one : without_gil([&] { return self->survey(all); }))
              outcomes[to_str(one.node)] = py::dict("result"_a = to_string(one.result), "score"_a = one.score);
            return outcomes;
          },
          "claims"_a)
      .def(
          "allocate",
          [](Self& self, py::handle claims, const std::string& node, py::handle pod, const Now& at) {
            const Json::array_t all = to_claims(claims);
            const auto consumer = pod.is_none() ? std::nullopt : std::optional(to_owner_of("pod", pod));
            return without_gil([&] { return self->allocate(all, node, clock(at), consumer); });
          },
          "claims"_a, "node"_a, "pod"_a = py::none(), py::kw_only(), now)
      .def(
          "cancel",
          [](Self& self, py::handle claim) {
            const Owner owner = to_owner_of("resourceclaim", claim);
            return self->cancel(owner);
          },
          "claim"_a);
}

const Area dra_area("dra", 3, [](py::module_& module) {
  module.attr("GROUP") = dra::keys::group;
  module.attr("FINALIZER") = dra::keys::finalizer;
  module.attr("CLASS_RESOURCE_PREFIX") = dra::keys::class_resource_prefix;
  py::class_<dra::Selector>(module, "Selector")
      .def(py::init<const std::string&>(), "expression"_a)
      .def_property_readonly("expression", &dra::Selector::expression)
      .def("matches", &dra::Selector::matches, "driver"_a, "device"_a);
  bind_dra_verdicts(module);
  bind_dra_allocator(module);
});

}  // namespace
}  // namespace gpualloc::python
