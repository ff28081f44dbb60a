#pragma once

#include <gpualloc/cluster/detail/backends/hami/node_table.hpp>
#include <gpualloc/cluster/detail/backends/hami/quota_table.hpp>
#include <memory>
#include <string>

namespace gpualloc::detail {

/// What is known of HAMi in a cluster, beside the devices and grants that are in its fleet.
struct Hami {
  std::shared_ptr<const VendorSet> vendors;
  NodeTable nodes{};
  QuotaTable quotas{};
  std::int64_t pods_showing_it = 0;

  [[nodiscard]] const Config& config() const noexcept { return vendors->config(); }

  /// Whether the configuration or the objects say that HAMi, or a scheduler in its place, is installed.
  [[nodiscard]] bool is_shown() const noexcept {
    return !config().assumed || nodes.shows_hami() || pods_showing_it > 0;
  }

  /// Whether some node has the register of a vendor that reads the resource.
  [[nodiscard]] bool has_register_for(std::string_view resource) const {
    return std::ranges::any_of(vendors->all(), [&](const Vendor& vendor) {
      return nodes.registered(vendor.word()) > 0 && std::ranges::count(vendor.resources(), resource) > 0;
    });
  }

  [[nodiscard]] Headroom headroom(const std::string& ns, const QuotaScopes& pod, std::string_view word,
                                  const ClusterFleet& fleet, const Changes& changes) const {
    return quotas.headroom(ns, pod, word, *vendors, fleet, changes);
  }
};

}  // namespace gpualloc::detail
