#pragma once

#include <bit>
#include <gpualloc/cluster/detail/backends/hami/holders.hpp>
#include <gpualloc/cluster/detail/backends/hami/vendor_set.hpp>
#include <gpualloc/vendors/detail/geometry.hpp>
#include <string>
#include <vector>

// Whether a device holds more than it has.
namespace gpualloc::detail {

/// What is wrong with the use of one device, in words; empty if nothing.
inline std::string misuse(const DeviceState& state, const Amounts& most, const std::vector<DeviceHolder>& holders) {
  std::vector<std::string> problems;
  const auto test = [&](std::string_view what, std::int64_t used, std::int64_t limit) {
    if (used > limit) problems.push_back(concat(used, " of ", limit, ' ', what, " held"));
  };
  test("slots", state.used.slots, most.slots);
  test("MiB", state.used.memory, most.memory);
  test("cores", state.used.cores, most.cores);
  int parts = 0;
  for (const DeviceHolder& holder : holders) parts += std::popcount(holder.charge.parts);
  if (parts > std::popcount(state.parts)) problems.emplace_back("the same part held twice");
  return join(problems, ", ");
}

/// An `overcommitted` finding for each device that holds more than its policy allows, and an `unreadable` one for each
/// pod whose MIG instances disagree with a device's mode.
inline void find_misuse(const Fleet& fleet, const VendorSet& vendors, std::vector<Finding>& findings) {
  for (const NodeState* node : fleet.nodes()) {
    bool& sound = static_cast<const FleetNode*>(node)->sound.fits_all_held;
    if (sound) continue;
    const std::size_t before = findings.size();
    std::vector<DeviceHolding> holdings;
    std::vector<std::vector<DeviceHolder>> holders;
    for (std::size_t at = 0; at < node->spec().devices.size(); ++at) {
      const DeviceState& state = device_at(*node, at);
      const Vendor& vendor = *vendors.find(state.device->vendor);
      const Amounts most = vendor.capacity(*state.device);
      if (state.parts == 0 && state.healthy && misuse(state, most, {}).empty()) continue;
      if (holders.empty()) holders = holders_by_device(*node, holdings = fleet.holdings(node->name()));
      const std::string label = "node " + printable(node->name());
      const std::string device = "device " + quote(state.device->id);
      std::vector<std::string> pods;
      for (const auto& [holding, charge] : holders[at]) {
        pods.push_back(pod_label(holding->owner));
        if (charge.partition == state.partitioned) continue;
        // Up to HAMi 2.9 the instance is in the record itself.
        const bool in_record = geometry_of(Share{.marks = charge.marks}) || cut_by_geometry(*state.device);
        findings.push_back(finding(
            "unreadable", {pods.back(), in_record ? vendor.description().allocated_key : hami::mig_allocations_key},
            concat(state.partitioned ? "is invalid or has no instance for MIG " : "has an instance for the whole ",
                   device),
            {label}));
      }
      if (const std::string_view problem = dialect_of(vendor).contradiction(state); !problem.empty())
        findings.push_back(finding("unreadable", {label, device}, concat(problem, ", so it takes no more"), pods));
      if (const std::string problem = misuse(state, most, holders[at]); !problem.empty()) {
        findings.push_back(
            finding("overcommitted", {label, device}, concat(problem, ", by ", printable(join(pods, ", "))), pods));
      }
    }
    sound = findings.size() == before;
  }
}

}  // namespace gpualloc::detail
