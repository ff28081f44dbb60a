#include <gpualloc/dpf.hpp>
#include <utility>

#include "planning.hpp"

namespace gpualloc::python {
namespace {

using ClusterNames = std::vector<std::string>;

/// A mapping from cluster to a pool or a list of pools.
std::vector<dpf::ClusterPool> to_cluster_pools(const Json& mapping) {
  std::vector<dpf::ClusterPool> pools;
  for (const auto& entry : detail::Cursor(mapping, {{}, "pools"}).members()) {
    if (!entry.second) continue;
    detail::for_each_object(entry.second.json(), [&](const Json& pool, const std::string& kind) {
      pools.push_back({std::string(entry.first), pool});
      if (pool.is_object()) pools.back().pool["kind"] = kind;
    });
  }
  return pools;
}

void bind_dpf_keys(py::module_& module) {
  const std::initializer_list<std::pair<const char*, std::string_view>> keys{
      {"API_VERSION", dpf::api_version},
      {"POOL_API_VERSION", dpf::pool_api_version},
      {"OPERATOR_NAMESPACE", dpf::operator_namespace},
      {"CHAIN_FINALIZER", dpf::chain_finalizer},
      {"INTERFACE_FINALIZER", dpf::interface_finalizer},
      {"IPAM_FINALIZER", dpf::ipam_finalizer},
      {"NAD_FINALIZER", dpf::nad_finalizer},
      {"IPAM_NAME_LABEL", dpf::ipam_name_label},
      {"IPAM_NAMESPACE_LABEL", dpf::ipam_namespace_label},
      {"NAD_NAME_LABEL", dpf::nad_name_label},
      {"NAD_NAMESPACE_LABEL", dpf::nad_namespace_label},
      {"PROVISIONER_LABEL", dpf::provisioner_label},
      {"POOL_NAME_ANNOTATION", dpf::pool_name_annotation},
      {"TRUSTED_SFS_ANNOTATION", dpf::trusted_sfs_annotation},
      {"RESOURCE_NAME_ANNOTATION", dpf::resource_name_annotation},
      {"SF_RESOURCE", dpf::sf_resource},
      {"TRUSTED_SF_RESOURCE", dpf::trusted_sf_resource},
      {"VF_RESOURCE", dpf::vf_resource}};
  for (const auto& [name, key] : keys) module.attr(name) = key;
}

void bind_ipam(py::module_& module) {
  using dpf::IpamPlan;
  py::class_<IpamPlan>(module, "IpamPlan")
      .def_property_readonly("allocations", &IpamPlan::allocations)
      .def_property_readonly("committed", &IpamPlan::committed)
      .def_property_readonly("recordable", &IpamPlan::recordable)
      .def_property_readonly("findings", &IpamPlan::findings)
      .def_property_readonly("free_blocks", &IpamPlan::free_blocks)
      .def("exclusions", &IpamPlan::exclusions, "cluster"_a)
      .def("pool", &IpamPlan::pool, "cluster"_a)
      .def("blocks", &IpamPlan::blocks, "cluster"_a)
      .def("capacity", &IpamPlan::capacity, "cluster"_a);
  module.def(
      "plan_ipam",
      [](const Json& object, const ClusterNames& clusters, bool relocate, ClusterNames draining, const Json& pools) {
        const dpf::IpamOptions options{relocate, std::move(draining), to_cluster_pools(pools)};
        return without_gil([&] { return dpf::plan_ipam(object, clusters, options); });
      },
      "object"_a, "clusters"_a, "relocate"_a = false, py::kw_only(), "draining"_a = py::tuple(),
      "pools"_a = py::none());
  module.def("validate_ipam", &dpf::validate_ipam, "object"_a, "previous"_a = py::none(), py::kw_only(),
             "required_namespace"_a = "");
  module.def("select_clusters", &dpf::select_clusters, "parent"_a, "objects"_a);
}

void bind_pools(py::module_& module) {
  using dpf::NodeAssignment;
  py::class_<NodeAssignment>(module, "NodeAssignment")
      .def_readonly("allocations", &NodeAssignment::allocations)
      .def_readonly("unserved", &NodeAssignment::unserved)
      .def_readonly("event", &NodeAssignment::event)
      .def_property_readonly("usable", [](const NodeAssignment& self) {
        Json all = Json::object();
        for (const auto& [node, addresses] : self.usable) all[node] = detail::ranges_json(addresses.ranges());
        return all;
      });
  module.def("assign_nodes", &dpf::assign_nodes, "pool"_a, "nodes"_a, py::call_guard<WithoutGil>());
  module.def(
      "find_conflicts",
      [](const Json& pools) { return without_gil([&] { return dpf::find_conflicts(to_cluster_pools(pools)); }); },
      "pools"_a);
  module.def(
      "find_shared_spaces",
      [](const Json& objects) { return without_gil([&] { return dpf::find_shared_spaces(objects); }); }, "objects"_a);
}

const Area dpf_area("dpf", 5, [](py::module_& module) {
  bind_dpf_keys(module);
  bind_ipam(module);
  bind_pools(module);
  module.def("chain_planner", &dpf::chain_planner);
  module.def("interface_planner", &dpf::interface_planner);
  module.def("ipam_planner", &dpf::ipam_planner);
  module.def("nad_planner", &dpf::nad_planner);
  module.def("planners", &dpf::planners);
});

}  // namespace
}  // namespace gpualloc::python
