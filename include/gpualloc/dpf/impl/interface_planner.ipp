#pragma once

#include <gpualloc/dpf/detail/service_set.hpp>
#include <gpualloc/dpf/interface_planner.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpualloc {
namespace detail {

inline constexpr std::string_view prerequisites_condition = "ServiceInterfacePreReqsReady";

/// Empty if the interface has none.
inline std::string virtual_network_of(const Cursor& parent) {
  const Cursor spec = parent["spec"]["template"]["spec"]["template"]["spec"];
  const std::string type = spec["interfaceType"].text();
  for (const std::string_view known : {"pf", "vf", "service"}) {
    if (type == known) return spec[known]["virtualNetwork"].text();
  }
  return {};
}

/// Follows a virtual network to its VPC, to that one's isolation class, and to that one's provisioner.
/// Empty, with the condition set, at the first object that is missing.
inline std::optional<std::string> find_provisioner(ServicePass& pass, std::string name) {
  using Link = std::pair<std::string_view, std::string_view>;
  const std::string& ns = pass.input().meta.ns;
  for (const auto& [kind, next] : {Link{"DPUVirtualNetwork", "vpcName"}, Link{"DPUVPC", "isolationClassName"},
                                   Link{"IsolationClass", "provisioner"}}) {
    const Json* object = pass.input().observed->find(kind, {kind == "IsolationClass" ? "" : ns, name});
    if (object == nullptr) {
      pass.status().set_false(prerequisites_condition, "Pending",
                              concat("waiting for creation of ", kind, ' ', printable(ns), '/', printable(name)));
      return std::nullopt;
    }
    const std::string label = peek_label(kind, *object);
    const Cursor link = Cursor(*object, {label})["spec"][next].required();
    name = link.text();
    if (next == "provisioner" && !is_label_value(name)) throw link.expected("a label value");
  }
  return name;
}

inline void reconcile_interface(ServicePass& pass) {
  Json set = render_set(pass.input(), "ServiceInterfaceSet");
  if (const std::string network = virtual_network_of(pass.input().object); !network.empty()) {
    const auto provisioner = find_provisioner(pass, network);
    if (!provisioner) return;
    Json patch;
    patch["spec"]["template"]["metadata"]["labels"][dpf::provisioner_label] = *provisioner;
    set["metadata"]["labels"][dpf::provisioner_label] = *provisioner;
    pass.plan().patch(pass.input().object.json(), std::move(patch), "name the provisioner of its virtual network");
  }
  pass.status().set_true(prerequisites_condition);
  pass.distribute(set);
}

/// The interfaces with a virtual network and no provisioner yet. A malformed one waits for nothing.
inline std::vector<ObjectName> waiting_interfaces(const Snapshot& observed) {
  const auto waits = [](const Cursor& parent) {
    try {
      return !virtual_network_of(parent).empty() &&
             parent["spec"]["template"]["metadata"]["labels"][dpf::provisioner_label].text().empty();
    } catch (const Error&) {
      return false;
    }
  };
  Snapshot::Objects all = observed.list("DPUServiceInterface");
  std::erase_if(all, [&](const Json* parent) { return !waits(Cursor(*parent, {})); });
  return names_of(all);
}

}  // namespace detail

namespace dpf {

GPUALLOC_DECL Planner interface_planner() {
  const std::string vpc = "vpc.dpu.nvidia.com/v1alpha1";
  detail::Reconciler reconciler =
      detail::service_reconciler({.kind = "DPUServiceInterface",
                                  .finalizer = interface_finalizer,
                                  .field_manager = "dpuserviceinterfacecontroller",
                                  .condition_prefix = "ServiceInterfaceSet",
                                  .more_conditions = {std::string(detail::prerequisites_condition)},
                                  .child_api_version = api_version,
                                  .child_kinds = {"ServiceInterfaceSet"},
                                  .reconcile = detail::reconcile_interface,
                                  .is_ready = detail::is_set_ready},
                                 {{vpc, "DPUVirtualNetwork"}, {vpc, "DPUVPC"}, {vpc, "IsolationClass"}});
  reconciler.affected = [others = reconciler.affected](const detail::Change& change, const Snapshot& observed) {
    if (change.kind != "DPUVirtualNetwork" && change.kind != "DPUVPC" && change.kind != "IsolationClass") {
      return others(change, observed);
    }
    return change.created ? detail::waiting_interfaces(observed) : std::vector<ObjectName>();
  };
  return Planner(std::move(reconciler));
}

}  // namespace dpf
}  // namespace gpualloc
