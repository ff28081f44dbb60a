#pragma once

// The members that every class that follows Kubernetes objects has.

#include <functional>
#include <gpualloc/kube/admission.hpp>
#include <gpualloc/kube/follower.hpp>

#include "json.hpp"

namespace gpualloc::python {

using Kinds = std::optional<std::vector<std::string>>;

/// Converts only the members that the allocators read. @throws Error if `pod` is malformed.
kube::Pod to_pod(py::handle pod);

/// Reads a listing of Python data, which is never held whole as JSON. Call it with the GIL. It converts some objects,
/// visits them without the GIL, and so on.
void read_listing(py::handle objects, const detail::Shapes& shapes, detail::ListingCheck& check,
                  const detail::ItemVisitor& visit);

inline detail::ListingReader data_reader(py::handle objects) {
  return [objects](const auto& shapes, auto& check, const auto& visit) { read_listing(objects, shapes, check, visit); };
}

/// Adds all of `objects` to the listing, in the same way, and returns what to finish it with.
detail::Extent add_listing(Listing& listing, py::handle objects, const detail::Shapes& shapes);

/// Each object of a whole listing, with its kind and API version.
py::list items_of(py::handle objects);

/// An event with only the members that `shapes` names.
Json to_event(py::handle event, const detail::Shapes& shapes);

/// Only the last step takes the lock for long.
template <class T>
std::vector<Action> sync(Shared<T>& self, py::handle objects, const Kinds& kinds, const Now& listed_at,
                         const Now& now) {
  Listing listing = self->begin_listing(clock(now), {kinds, listed_at});
  const detail::Shapes& shapes = self->shapes();
  const detail::Extent extent = add_listing(listing, objects, shapes);
  return without_gil([&] { return self.with([&](T&) { return listing.finish(extent); }); });
}

/// Binds `admit`, which takes a pod or an earlier admission. `admit(self, pod, options, now)` makes the call.
template <class Self, class Admit>
void bind_admit(py::class_<Self>& type, Admit admit) {
  type.def(
      "admit",
      [admit](Self& self, py::handle pod, bool dry_run, std::string operation, Now at) {
        Admission before = py::isinstance<Admission>(pod) ? pod.cast<Admission>() : Admission::unchanged(to_json(pod));
        if (!before.allowed) return before;
        return before.then(admit(self, before.pod, AdmissionOptions{dry_run, std::move(operation)}, clock(at)));
      },
      "pod"_a, "dry_run"_a = false, "operation"_a = "CREATE", py::kw_only(), "now"_a = py::none());
}

/// Binds `sync`, `apply`, `expire`, `findings`, `ready`, `leader` and `set_leader`.
template <class T>
void bind_follower(py::class_<Shared<T>>& type) {
  using Self = Shared<T>;
  const auto now = "now"_a = py::none();
  type.def("sync", &sync<T>, "objects"_a, "kinds"_a = py::none(), "listed_at"_a = py::none(), py::kw_only(), now)
      .def(
          "apply",
          [](Self& self, py::handle event, Now at) {
            const detail::Shapes& shapes = self->shapes();
            const Json read = to_event(event, shapes);
            return self->apply(read, clock(at));
          },
          "event"_a, py::kw_only(), now)
      .def(
          "expire", [](Self& self, Now at) { return self->expire(clock(at)); }, now)
      .def(
          "set_leader", [](Self& self, bool leader) { self->set_leader(leader); }, "leader"_a)
      .def_property_readonly("leader", [](Self& self) { return self->leader(); })
      .def_property_readonly("ready", [](Self& self) { return self->ready(); })
      .def_property_readonly("findings", [](Self& self) { return self->findings(); });
}

/// The same, and `admit`, which is given the object under its lock.
template <class T, class Admit>
void bind_follower(py::class_<Shared<T>>& type, Admit admit) {
  using Self = Shared<T>;
  bind_follower(type);
  bind_admit(type, [admit](Self& self, const Json& pod, const AdmissionOptions& options, Time at) {
    return self.with([&](T& value) { return admit(value, pod, options, at); });
  });
}

}  // namespace gpualloc::python

/// A pod as a parameter. It is read before the call, and so before any lock is taken.
template <>
struct pybind11::detail::type_caster<gpualloc::kube::Pod> {
  PYBIND11_TYPE_CASTER(gpualloc::kube::Pod, const_name("object"));
  bool load(handle source, bool /*convert*/) {
    value = gpualloc::python::to_pod(source);
    return true;
  }
};
