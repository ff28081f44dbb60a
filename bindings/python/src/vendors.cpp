#include "cluster.hpp"

namespace gpualloc::python {
namespace {

py::dict describe_vendor(const VendorDescription& own) {
  return py::dict("word"_a = own.word, "count_resource"_a = own.count_resource,
                  "memory_resource"_a = own.memory_resource, "cores_resource"_a = own.cores_resource,
                  "other_resources"_a = own.other_resources, "memory_unit"_a = own.memory_unit,
                  "default_cores"_a = own.default_cores, "register_key"_a = own.register_key,
                  "handshake_key"_a = own.handshake_key, "lock_key"_a = own.lock_key,
                  "allow_ids_key"_a = own.allow_ids_key, "deny_ids_key"_a = own.deny_ids_key,
                  "allow_models_key"_a = own.allow_models_key, "deny_models_key"_a = own.deny_models_key,
                  "allocated_key"_a = own.allocated_key, "to_allocate_key"_a = own.to_allocate_key);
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

py::object vendor_request(const Vendor& self, py::handle object, std::size_t container) {
  const kube::Pod pod = to_pod(object);
  if (container >= pod.containers.size())
    throw Error({pod.label(), "container"}, detail::concat(container, " is not one of its ", pod.containers.size()));
  const auto ask = self.ask(pod, container);
  if (!ask) return py::none();
  const Request& asked = ask->request;
  return py::dict("word"_a = ask->policy.word(), "count"_a = asked.count, "memory"_a = asked.memory,
                  "percent"_a = asked.memory == 0 && asked.percent == 0 ? 100 : asked.percent, "cores"_a = asked.cores);
}

/// A cluster that knows only this vendor, this node and the pods on it.
Cluster cluster_of_one(const Vendor& vendor, py::handle node, py::handle pods, Time now) {
  Cluster cluster({.vendors = {vendor}});
  std::vector<detail::Observed> objects = read_listing(pods, "Pod");
  objects.push_back(*detail::observe(to_json(node, &detail::followed_shape()), "Node"));
  std::ignore = vendor.inventory(to_node(node));  // Asked about one node, a malformed one is an error.
  detail::FollowerAccess::sync(cluster, objects, detail::FollowerAccess::scope(cluster, {}, now));
  return cluster;
}

void bind_vendor(py::module_& module) {
  const auto now = "now"_a = py::none();
  const auto pods = "pods"_a = py::tuple();
  py::class_<Vendor>(module, "Vendor", "One vendor's policy and dialect, on its own.")
      .def(py::init(&make_vendor), "word"_a, "config"_a = py::none())
      .def_property_readonly("word", &Vendor::word)
      .def_property_readonly("resources", &Vendor::resources)
      .def_property_readonly("description", [](const Vendor& self) { return describe_vendor(self.description()); })
      .def("inventory", &vendor_inventory, "node"_a)
      .def("request", &vendor_request, "pod"_a, "container"_a = 0)
      .def(
          "admits_id",
          [](const Vendor& self, py::handle pod, std::string_view id) { return self.admits_id(to_pod(pod), id); },
          "pod"_a, "id"_a)
      .def(
          "grants", [](const Vendor& self, py::handle pod) { return self.grants(to_pod(pod)); }, "pod"_a)
      .def(
          "admit",
          [](const Vendor& self, const Json& pod, bool dry_run, std::string operation, const Now&) {
            return Cluster({.vendors = {self}}).admit(pod, {dry_run, std::move(operation)});
          },
          "pod"_a, "dry_run"_a = false, "operation"_a = "CREATE", py::kw_only(), now)
      .def(
          "fit",
          [](const Vendor& self, py::handle pod, py::handle node, py::handle others, Now at) {
            return cluster_of_one(self, node, others, clock(at)).explain(to_pod(pod)).node(0);
          },
          "pod"_a, "node"_a, pods, py::kw_only(), now)
      .def(
          "annotations",
          [](const Vendor& self, py::handle pod, py::handle node, py::handle others, Now at) {
            return cluster_of_one(self, node, others, clock(at)).place(to_pod(pod), clock(at))->annotations;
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
          [](const Vendor& self, py::handle node, py::handle pod, const py::object& exists, Now at) {
            return self.lock(to_node(node), to_pod(pod).owner(), clock(at),
                             [&](const Owner& holder) { return exists.is_none() || py::bool_(exists(holder)); });
          },
          "node"_a, "pod"_a, "exists"_a = py::none(), py::kw_only(), now)
      .def(
          "unlock",
          [](const Vendor& self, py::handle node, py::handle pod) {
            return self.unlock(to_node(node), to_pod(pod).owner());
          },
          "node"_a, "pod"_a)
      .def(
          "clean_up", [](const Vendor& self, py::handle node) { return self.clean_up(to_node(node)); }, "node"_a)
      .def("__repr__", [](const Vendor& self) { return "<Vendor " + detail::printable(self.word()) + '>'; });
}

// Its answers are those of a Cluster, so it is bound after it.
const Area vendors_area("vendors", 5, [](py::module_& module) {
  bind_vendor(module);
  module.def(
      "configured", [](py::handle config) { return make_config(config).vendors; }, "config"_a = py::none(),
      "The vendors of a configuration.");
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
      {"LOCK_KEY", hami::lock_key},
      {"MODE_KEY", hami::mode_key},
      {"MIG_ALLOCATIONS_KEY", hami::mig_allocations_key},
      {"CORDON_KEY", hami::cordon_key},
      {"LINKS_KEY", hami::links_key}};
  for (const auto& [name, key] : keys) module.attr(name) = key;
});

}  // namespace
}  // namespace gpualloc::python
