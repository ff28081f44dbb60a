#pragma once

// What the bindings of Cluster, the extender and the vendors share.

#include <gpualloc/cluster/cluster.hpp>
#include <gpualloc/vendors/detail/memory_unit.hpp>

#include "follower.hpp"

namespace gpualloc::python {

/// HAMi's configuration with `changes`: a mapping, JSON text, a `Config` or None.
/// Only one file compiles all the vendors.
Config make_config(py::handle changes, bool strict = true);
Vendor make_vendor(std::string_view word, py::handle changes);

/// Sets a strategy: a name, or a function that scores. None or `hami` goes back to HAMi's policies.
void choose_strategy(Cluster& cluster, py::handle strategy);

inline kube::Node to_node(py::handle node) { return kube::Node::read(to_json(node, &detail::node_shape())); }

inline py::object to_python(const Grant& grant) {
  py::dict out =
      py::dict("vendor"_a = to_str(grant.vendor), "device"_a = to_str(grant.device), "container"_a = grant.container,
               "memory"_a = grant.share.memory, "cores"_a = grant.share.cores);
  if (detail::has_memory_in_percent(grant.vendor, grant.device)) out["memory_unit"] = "%";
  return out;
}

inline std::optional<std::string_view> name_of(std::optional<Misfit> reason) {
  return reason ? std::optional(to_string(*reason)) : std::nullopt;
}

inline py::object to_python(const Ruling& ruling) {
  return py::dict("device"_a = ruling.device.empty() ? py::object(py::none()) : to_str(ruling.device),
                  "reason"_a = name_of(ruling.reason), "wanted"_a = ruling.wanted, "free"_a = ruling.free,
                  "message"_a = to_str(ruling.message));
}

}  // namespace gpualloc::python

GPUALLOC_RESULT_CASTER(gpualloc::Grant, "dict");
GPUALLOC_RESULT_CASTER(gpualloc::Ruling, "dict");
