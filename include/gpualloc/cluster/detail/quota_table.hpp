#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/vendor_set.hpp>
#include <gpualloc/kube/resource_quota.hpp>
#include <gpualloc/placement/fleet.hpp>
#include <map>
#include <string>
#include <vector>

namespace gpualloc::detail {

/// The ResourceQuotas of each namespace. It keeps a fleet's limits at the smallest of them.
class QuotaTable {
 public:
  /// A limit that cannot be read becomes a finding and is left out.
  void set(const kube::ResourceQuota& quota, const VendorSet& vendors, Fleet& fleet, std::vector<Finding>& findings) {
    const auto limit = [&](const std::string& resource, std::int64_t unit) -> std::optional<std::int64_t> {
      const auto text = resource.empty() ? std::nullopt : lookup(quota.hard, "limits." + resource);
      if (!text) return std::nullopt;
      try {
        const Quantity amount(*text);
        if (amount < Quantity() || !amount.is_whole()) throw Error({}, quote(*text) + " is not a whole number from 0");
        return static_cast<std::int64_t>(std::min<Int128>(Int128{amount.value()} * unit, INT64_MAX - 1));
      } catch (const Error& error) {
        findings.push_back(finding("unreadable", {quota.title(), "spec.hard.limits." + resource}, error.problem()));
        return std::nullopt;
      }
    };
    std::vector<Quota> limits;
    for (const Vendor& vendor : vendors.all()) {
      const VendorDescription& own = vendor.description();
      limits.push_back({limit(own.memory_resource, own.memory_unit), limit(own.cores_resource, 1)});
    }
    Quotas& all = by_namespace_[quota.meta.ns];
    const auto [known, added] = all.try_emplace(quota.meta.name);
    if (known->second == limits) return;
    known->second = std::move(limits);
    // A new one can only lower the limits, which spares a listing from going through the others for each.
    publish(quota.meta.ns, added ? &known->second : nullptr, vendors, fleet);
  }

  void remove(const Owner& id, const VendorSet& vendors, Fleet& fleet) {
    const std::string ns(id.ns());
    by_namespace_[ns].erase(std::string(id.name()));
    publish(ns, nullptr, vendors, fleet);
    if (by_namespace_[ns].empty()) by_namespace_.erase(ns);
  }

 private:
  using Quotas = std::map<std::string, std::vector<Quota>>;  // By name; a limit for each vendor.

  void publish(const std::string& ns, const std::vector<Quota>* added, const VendorSet& vendors, Fleet& fleet) {
    const auto lower_to = [](std::optional<std::int64_t>& least, const std::optional<std::int64_t>& other) {
      if (other && (!least || *other < *least)) least = other;
    };
    for (std::size_t at = 0; at < vendors.all().size(); ++at) {
      const std::string& word = vendors.all()[at].word();
      Quota least = added != nullptr ? fleet.quota(ns, word) : Quota();
      const auto lower = [&](const std::vector<Quota>& limits) {
        lower_to(least.memory, limits[at].memory);
        lower_to(least.cores, limits[at].cores);
      };
      if (added != nullptr) {
        lower(*added);
      } else {
        for (const auto& [name, limits] : by_namespace_[ns]) lower(limits);
      }
      if (fleet.quota(ns, word) != least) fleet.set_quota(ns, word, least);
    }
  }

  std::map<std::string, Quotas> by_namespace_;
};

}  // namespace gpualloc::detail
