#include <gpualloc/vendors/stray_lock.hpp>

#include "cluster.hpp"

namespace gpualloc::python {
namespace {

py::dict describe_vendor(const VendorDescription& own) {
  return py::dict(
      "word"_a = own.word, "count_resource"_a = own.count_resource, "memory_resource"_a = own.memory_resource,
      "cores_resource"_a = own.cores_resource, "other_resources"_a = own.other_resources,
      "memory_unit"_a = own.memory_unit, "default_cores"_a = own.default_cores, "register_key"_a = own.register_key,
      "handshake_key"_a = own.handshake_key, "lock_key"_a = own.lock_key, "allow_ids_key"_a = own.allow_ids_key,
      "deny_ids_key"_a = own.deny_ids_key, "allow_models_key"_a = own.allow_models_key,
      "deny_models_key"_a = own.deny_models_key, "allocated_key"_a = own.allocated_key,
      "to_allocate_key"_a = own.to_allocate_key, "scheduler"_a = own.scheduler);
}

py::list vendor_inventory(const Vendor& self, py::handle node) {
  py::list all;
  for (const Device& one : self.inventory(to_node(node))) {
    all.append(py::dict("id"_a = to_str(one.id), "index"_a = one.index, "model"_a = to_str(one.model),
                        "slots"_a = one.slots, "memory"_a = one.memory, "cores"_a = one.cores, "numa"_a = one.numa,
                        "mode"_a = to_str(one.mode), "healthy"_a = one.healthy));
  }
  return all;
}

py::object vendor_ask(const Vendor& self, const kube::Pod& pod, Integer container) {
  if (container < 0 || container >= std::ssize(pod.containers))
    throw Error({pod.title(), "container"},
                detail::concat(container.value, " is not one of its ", pod.containers.size()));
  const auto ask = self.ask(pod, static_cast<std::size_t>(container.value));
  if (!ask) return py::none();
  const Request& asked = ask->request;
  return py::dict("word"_a = ask->policy.word(), "count"_a = asked.count, "memory"_a = asked.memory,
                  "percent"_a = asked.memory == 0 && asked.percent == 0 ? 100 : asked.percent, "cores"_a = asked.cores);
}

/// A cluster that knows only this vendor, this node and the pods on it.
Cluster cluster_of_one(const Vendor& vendor, py::handle node, py::handle pods, Time now) {
  Cluster cluster({.vendors = {vendor}});
  const kube::Node asked = to_node(node);  // Asked about one node, a malformed one is an error.
  if (asked.meta.name.empty()) throw Error({"node", "metadata.name"}, "is missing");
  std::ignore = vendor.inventory(asked);
  Listing listing = cluster.begin_load(now);
  detail::ListingCheck check;
  read_listing(pods, cluster.shapes(), check, [&](const detail::Item& item) {
    listing.add(item.object, item.type.kind.empty() ? detail::TypeMeta{"Pod"} : item.type);
  });
  listing.add(to_json(node, &cluster.shapes().of("Node")), {"Node"});
  listing.finish(check.finish());
  return cluster;
}

void bind_vendor(py::module_& module) {
  const auto now = "now"_a = py::none();
  const auto pods = "pods"_a = py::tuple();
  py::class_<Vendor> type(module, "Vendor");
  bind_admit(type, [](const Vendor& self, const Json& pod, const AdmissionOptions& options, Time /*now*/) {
    return Cluster({.vendors = {self}}).admit(pod, options);
  });
  type.def(py::init(&make_vendor), "word"_a, "config"_a = py::none())
      .def_property_readonly("word", &Vendor::word)
      .def_property_readonly("resources", &Vendor::resources)
      .def_property_readonly("description", [](const Vendor& self) { return describe_vendor(self.description()); })
      .def("inventory", &vendor_inventory, "node"_a)
      .def("ask", &vendor_ask, "pod"_a, "container"_a = 0)
      .def("admits_id", &Vendor::admits_id, "pod"_a, "id"_a)
      .def("grants", &Vendor::grants, "pod"_a)
      .def(
          "fit",
          [](const Vendor& self, const kube::Pod& pod, py::handle node, py::handle others, Now at) {
            return cluster_of_one(self, node, others, clock(at)).explain(pod).node(0);
          },
          "pod"_a, "node"_a, pods, py::kw_only(), now)
      .def(
          "annotate",
          [](const Vendor& self, const kube::Pod& pod, py::handle node, py::handle others, Now at) {
            return cluster_of_one(self, node, others, clock(at)).place(pod, clock(at))->annotations;
          },
          "pod"_a, "node"_a, pods, py::kw_only(), now)
      .def(
          "handshake",
          [](const Vendor& self, py::handle node) {
            const Handshake state = self.handshake(to_node(node));
            return py::dict("request_due"_a = state.request_due,
                            "withdrawn_from"_a = state.withdrawn_from == never ? Now() : state.withdrawn_from);
          },
          "node"_a)
      .def(
          "lock",
          [](const Vendor& self, py::handle node, const kube::Pod& pod, const py::object& exists, Now at) {
            return self.lock(to_node(node), pod.owner(), clock(at),
                             [&](const Owner& holder) { return exists.is_none() || py::bool_(exists(holder)); });
          },
          "node"_a, "pod"_a, "exists"_a = py::none(), py::kw_only(), now)
      .def(
          "unlock",
          [](const Vendor& self, py::handle node, const kube::Pod& pod) {
            return self.unlock(to_node(node), pod.owner());
          },
          "node"_a, "pod"_a)
      .def(
          "clean_up", [](const Vendor& self, py::handle node) { return self.clean_up(to_node(node)); }, "node"_a)
      .def("__repr__", [](const Vendor& self) { return "<Vendor " + detail::printable(self.word()) + '>'; });
}

void bind_config(py::module_& module) {
  py::class_<Config>(module, "Config")
      .def_property_readonly("vendors", [](const Config& self) { return self.vendors; })
      .def_readonly("scheduler_name", &Config::scheduler_name)
      .def_readonly("claim_default_scheduler", &Config::claim_default_scheduler)
      .def_readonly("node_policy", &Config::node_policy)
      .def_readonly("device_policy", &Config::device_policy)
      .def_readonly("reservation", &Config::reservation)
      .def_readonly("lock_expiry", &Config::lock_expiry)
      .def_property_readonly("warnings", [](const Config& self) { return self.warnings; });
  module.def("config", &make_config, "changes"_a = py::none(), py::kw_only(), "strict"_a = true);
}

void bind_stray_locks(py::module_& module) {
  module.def("lock_holder", [](py::handle node) { return hami::lock_holder(to_node(node)); }, "node"_a);
  module.def("fence_holder", [](py::handle node) { return hami::fence_holder(to_node(node)); }, "node"_a);
  module.def("call_off", &hami::call_off, "pod"_a);
  module.def(
      "revoke_lock",
      [](py::handle node, const std::optional<kube::Pod>& holder) {
        return hami::revoke_lock(to_node(node), holder ? &*holder : nullptr);
      },
      "node"_a, "holder"_a);
}

// Its answers are those of a Cluster, so it is bound after it.
const Area vendors_area("vendors", 5, [](py::module_& module) {
  bind_vendor(module);
  bind_config(module);
  bind_stray_locks(module);
  const std::initializer_list<std::pair<const char*, std::string_view>> keys{
      {"NODE_POLICY_KEY", hami::node_policy_key},
      {"DEVICE_POLICY_KEY", hami::device_policy_key},
      {"WEIGHTS_KEY", hami::weights_key},
      {"NUMA_BIND_KEY", hami::numa_bind_key},
      {"POD_GROUP_KEY", hami::pod_group_key},
      {"NODE_KEY", hami::node_key},
      {"TIME_KEY", hami::time_key},
      {"BIND_PHASE_KEY", hami::bind_phase_key},
      {"BIND_TIME_KEY", hami::bind_time_key},
      {"REVOKED_KEY", hami::revoked_key},
      {"LOCK_KEY", hami::lock_key},
      {"MODE_KEY", hami::mode_key},
      {"MIG_ALLOCATIONS_KEY", hami::mig_allocations_key},
      {"CORDON_KEY", hami::cordon_key},
      {"LINKS_KEY", hami::links_key}};
  for (const auto& [name, key] : keys) module.attr(name) = key;
});

}  // namespace
}  // namespace gpualloc::python
