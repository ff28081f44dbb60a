#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/backends/hami/unread.hpp>
#include <gpualloc/cluster/detail/backends/hami/usage.hpp>
#include <gpualloc/cluster/detail/inspection.hpp>
#include <string>
#include <vector>

// Where a node and its pods disagree with HAMi's registers and records.
namespace gpualloc::detail {

/// The registers and records on the node that were not read, and its pods that have none.
inline void find_unread(const Hami& backend, const Fleet& fleet, const NodeInfo& node, std::vector<Finding>& found) {
  const std::string where = node.known().title();
  if (const auto at = backend.nodes.troubles().find(node.known().name); at != backend.nodes.troubles().end()) {
    for (const HamiNode::Trouble& trouble : at->second) {
      if (trouble.finding.code == "unread") found.push_back(trouble.finding);
    }
  }
  for (const Vendor& vendor : backend.vendors->all()) {
    const VendorDescription& own = vendor.description();
    if (own.scheduler.empty() || node.known().allocatable(own.count_resource) == 0 ||
        shares(backend, fleet, node, own.word))
      continue;
    found.push_back(finding("unread", {where, own.count_resource}, concat("has no readable ", own.register_key)));
  }
  if (!node.has_uncounted()) return;
  for (const Resident& resident : node.pods()) {
    for (const Uncounted& use : resident.pod->uncounted) {
      const std::string pod = pod_label(*resident.owner);
      if (use.kind == Uncounted::Kind::unread_record) {
        found.push_back(finding("unread", {pod, use.what},
                                concat("is a record that no enabled vendor reads", origin_of_record(use.what)),
                                {where}));
      } else if (use.kind == Uncounted::Kind::no_record && shares(backend, fleet, node, use.what)) {
        found.push_back(finding("unrecorded", {pod, backend.vendors->find(use.what)->description().allocated_key},
                                concat("is missing, so what it uses on ", where, " can be given again"), {where}));
      }
    }
  }
}

/// The kubelet admits a pod by the allocatable count, so one below the register's slots fails pods that HAMi placed.
inline void find_miscounts(const Hami& backend, const NodeSpec& spec, const KnownNode& node,
                           std::vector<Finding>& found) {
  for (const std::string& word : backend.nodes.find(node.name)->registers) {
    const VendorDescription& own = backend.vendors->find(word)->description();
    const KnownNode::Offer* offer = node.offer(own.count_resource);
    std::int64_t slots = 0;
    for (const Device& device : spec.devices) {
      // How many instances a partitioned device has depends on how it is cut.
      if (device.vendor == word && device.healthy) slots += device.partitioned ? 1 : device.slots;
    }
    if (offer == nullptr || offer->allocatable >= slots || node.down) continue;
    found.push_back(
        finding("miscounted", {node.title(), "status.allocatable." + own.count_resource},
                concat("is ", offer->allocatable, ", and ", own.register_key, " has ", counted(slots, "slot"),
                       offer->allocatable == 0 ? "; the device plugin is down" : "")));
  }
}

/// With HAMi installed, its webhook sends every pod for such a resource to its scheduler, which leaves the node idle.
/// HAMi 2.3 shares Ascend's chips without a register.
inline void find_unregistered(const Hami& backend, const NodeSpec& spec, const NodeInfo& info,
                              std::vector<Finding>& found) {
  const auto is_old = [](const Resident& one) {
    return std::ranges::any_of(one.pod->uncounted, is_old_ascend_record, &Uncounted::what);
  };
  if (!backend.is_shown() || (info.has_uncounted() && std::ranges::any_of(info.pods(), is_old))) return;
  const KnownNode& node = info.known();
  for (const Vendor& vendor : backend.vendors->all()) {
    const VendorDescription& own = vendor.description();
    if (!own.scheduler.empty() || node.allocatable(own.count_resource) == 0 || own.register_key.empty() ||
        backend.nodes.find(node.name)->has_register(own.word) || lists_devices(spec, own.word)) {
      continue;
    }
    found.push_back(
        finding("unregistered", {node.title(), own.register_key},
                concat("is missing, so its ", own.count_resource, " serves only pods that HAMi leaves alone")));
  }
}

}  // namespace gpualloc::detail
