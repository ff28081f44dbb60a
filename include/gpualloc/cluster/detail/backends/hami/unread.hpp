#pragma once

#include <algorithm>
#include <array>
#include <gpualloc/cluster/detail/backends/hami/vendor_set.hpp>
#include <gpualloc/core/finding.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Accelerator requests that no enabled vendor reads. Such a pod would fit anywhere and get nothing.
namespace gpualloc::detail {

/// The section of the configuration for each of HAMi's vendors, by the domain of its resources.
inline std::string_view section_for(std::string_view resource) noexcept {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 16> sections{
      {{"iluvatar.ai/vgpu", "iluvatar"},
       {"iluvatar.ai/vcuda", "iluvatar"},
       {"iluvatar.ai/", "iluvatars"},
       {"nvidia.com/gpu", "nvidia"},
       {"nvidia.com/vgpu", "nvidia"},
       {"nvidia.com/mig", "nvidia"},
       {"amd.com/gpu", "amd"},
       {"huawei.com/Ascend", "vnpus.configs"},
       {"aws.amazon.com/neuron", "awsneuron"},
       {"birentech.com/", "biren"},
       {"cambricon.com/", "cambricon"},
       {"enflame.com/", "enflame"},
       {"hygon.com/", "hygon"},
       {"kunlunxin.com/", "kunlun"},
       {"metax-tech.com/", "metax"},
       {"mthreads.com/", "mthreads"}}};
  for (const auto& [prefix, section] : sections) {
    if (resource.starts_with(prefix)) return section;
  }
  return resource.starts_with("vastaitech.com/") ? "vastai" : "";
}

/// The flag that turns on the chips of a resource or a register; empty for those that need none.
inline std::string_view switch_for(std::string_view key) noexcept {
  if (contains(key, "Ascend")) return "enable-ascend";
  return section_for(key) == "iluvatars" ? "enable-iluvatar" : "";
}

/// To follow advice on the configuration.
inline std::string switch_advice(std::string_view key) {
  return switch_for(key).empty() ? "" : concat(", and leave --", switch_for(key), " on");
}

inline bool is_old_ascend_record(std::string_view key) noexcept {
  return key == "hami.io/ascend310p-devices-allocated" || key == "hami.io/ascend-devices-allocated";
}

/// To follow "a record that no enabled vendor reads": whose it is, if that is known.
inline std::string_view origin_of_record(std::string_view key) noexcept {
  if (is_old_ascend_record(key)) return "; it is of HAMi 2.3's Ascend, which is not supported";
  return key == "hami.io/iluvatar-vgpu-devices-allocated"
             ? "; it is of Iluvatar up to HAMi 2.7.0, which needs that release's configuration"
             : "";
}

/// A guess from the name. It words hints and picks what to doubt; what is counted never depends on it.
inline bool looks_like_accelerator(std::string_view resource) {
  if (!contains(resource, "/")) return false;
  const std::string name = lower(resource);
  const auto named = [&](std::string_view part) { return contains(name, part); };
  return !section_for(resource).empty() ||
         std::ranges::any_of(std::array{"gpu", "/npu", "/tpu", "/xpu", "cuda", "gaudi", "accel"}, named);
}

/// An `unread` finding, naming the setting, for each accelerator resource that no vendor reads and for which
/// `is_counted(resource)` does not hold; and an `uncounted` one for each container that names a vendor's memory or
/// cores and asks it for no device.
template <class IsCounted>
std::vector<Finding> unread_requests(const kube::Pod& pod, const Workload& workload, const VendorSet& vendors,
                                     IsCounted is_counted) {
  std::vector<Finding> found;
  for (std::size_t at = 0; at < pod.containers.size(); ++at) {
    const Demand demand(pod, at);
    const bool asks = std::ranges::any_of(workload.asks(), [&](const Ask& ask) { return ask.container == at; });
    for (const TextMap* side : {&demand.container().limits, &demand.container().requests}) {
      for (const auto& [resource, amount] : *side) {
        if (amount == "0" || vendors.reads(resource) || !looks_like_accelerator(resource) || is_counted(resource))
          continue;
        const std::string_view section = section_for(resource);
        found.push_back(finding(
            "unread",
            demand.error(resource,
                         concat("is read by no enabled vendor; if HAMi shares it, name it in the configuration's `",
                                section.empty() ? "customVendors" : section, "` section", switch_advice(resource)))));
      }
    }
    for (const Vendor* vendor : asks ? VendorSet::Some() : vendors.named_by(demand.container())) {
      const VendorDescription& own = vendor->description();
      if (demand.limits().has(own.count_resource)) continue;
      for (const std::string& resource : {own.count_resource, own.memory_resource, own.cores_resource}) {
        if (demand.text(resource).value_or("0") == "0" || is_counted(resource)) continue;
        found.push_back(finding(
            "uncounted", demand.error(resource, concat("asks for no device without a limit on ", own.count_resource))));
      }
    }
  }
  for (const Ask& ask : workload.asks()) {
    for (Finding& one : vendors.find(ask.policy.word())->unread(pod)) found.push_back(std::move(one));
  }
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

/// Of those findings, one for a resource that nobody reads, if the pod asks for nothing else; otherwise null.
inline const Finding* only_unread(const Workload& asked, const std::vector<Finding>& unread) {
  const auto found = std::ranges::find(unread, "unread", &Finding::code);
  return asked.asks().empty() && found != unread.end() ? &*found : nullptr;
}

/// The message of that finding, where no resource is counted.
inline std::optional<std::string> why_unserved(const kube::Pod& pod, const Workload& asked, const VendorSet& vendors) {
  const std::vector<Finding> unread = unread_requests(pod, asked, vendors, [](std::string_view) { return false; });
  const Finding* first = only_unread(asked, unread);
  return first == nullptr ? std::nullopt : std::optional(first->message);
}

}  // namespace gpualloc::detail
