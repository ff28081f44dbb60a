#pragma once

#include <gpualloc/dpf/detail/service_pass.hpp>
#include <gpualloc/dpf/nad_planner.hpp>
#include <string>
#include <string_view>
#include <utility>

namespace gpualloc {
namespace detail {

inline constexpr OwnerLabels nad_owner{dpf::nad_name_label, dpf::nad_namespace_label};

inline std::string_view nad_resource(const Pass& pass) {
  const Cursor type = pass.object["spec"]["resourceType"].required();
  if (type.text() == "sf") {
    return pass.meta.annotation(dpf::trusted_sfs_annotation) ? dpf::trusted_sf_resource : dpf::sf_resource;
  }
  if (type.text() == "vf") return dpf::vf_resource;
  if (type.text() == "veth") return "";
  throw type.expected("sf, vf or veth");
}

inline Json chained_plugin(const Cursor& entry) {
  if (entry["type"].required().text() != "rdma") throw entry["type"].expected("rdma");
  Json plugin;
  plugin["type"] = entry["type"].text();
  for (const auto& [key, value] : entry["config"].members()) {
    if (key == "type") throw value.error("would replace the plugin's type");
    plugin[key] = value.json();
  }
  return plugin;
}

/// The CNI configuration, as text.
inline std::string nad_config(const Pass& pass) {
  const Cursor spec = pass.object["spec"];
  Json ovs;
  ovs["type"] = "ovs";
  ovs["interface_type"] = "dpdk";
  ovs["bridge"] = spec["bridge"].text();
  ovs["mtu"] = spec["serviceMTU"].integer(default_service_mtu, 1280, 9216);
  if (spec["ipam"].boolean()) ovs["ipam"]["type"] = "nv-ipam";
  Json config;
  if (const auto chained = spec["chainedCNIs"].items(); chained.empty()) {
    config = std::move(ovs);
  } else {
    config["plugins"].push_back(std::move(ovs));
    for (const Cursor& entry : chained) config["plugins"].push_back(chained_plugin(entry));
  }
  config["cniVersion"] = "0.3.1";
  config["name"] = pass.meta.name;
  return config.dump(2, ' ', false, Json::error_handler_t::replace);
}

inline void reconcile_nad(ServicePass& pass) {
  const Pass& input = pass.input();
  TextMap annotations = input.meta.annotations;
  annotations.erase("kubectl.kubernetes.io/last-applied-configuration");
  annotations[std::string(dpf::resource_name_annotation)] = nad_resource(input);
  Json child = child_object(pass.service().child_api_version, "NetworkAttachmentDefinition", input.meta.ns,
                            input.meta.name, nad_owner.added_to(input.meta.labels, input.object), annotations);
  child["spec"]["config"] = nad_config(input);
  pass.distribute(child);
}

}  // namespace detail

namespace dpf {

GPUALLOC_DECL Planner nad_planner() {
  return Planner(detail::service_reconciler({.kind = "DPUServiceNAD",
                                             .finalizer = nad_finalizer,
                                             .field_manager = "dpuservicenadcontroller",
                                             .condition_prefix = "DPUNADObject",
                                             .records_generation = false,
                                             .child_api_version = "k8s.cni.cncf.io/v1",
                                             .child_kinds = {"NetworkAttachmentDefinition"},
                                             .owner_labels = detail::nad_owner,
                                             .reconcile = detail::reconcile_nad,
                                             .is_ready = [](const Json&, bool) { return true; }}));
}

}  // namespace dpf
}  // namespace gpualloc
