#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/backends/hami/vendor_set.hpp>
#include <gpualloc/cluster/detail/cluster_fleet.hpp>
#include <gpualloc/kube/resource_quota.hpp>
#include <gpualloc/scheduling/detail/known_objects.hpp>
#include <gpualloc/scheduling/detail/quota.hpp>
#include <map>
#include <string>
#include <vector>

namespace gpualloc::detail {

/// HAMi's limits in the ResourceQuotas of each namespace. It keeps a fleet's limits at the smallest of those that
/// have no scope; one with a scope counts only the pods that it matches.
class QuotaTable {
 public:
  /// A limit that cannot be read becomes a finding and is left out.
  void set(const kube::ResourceQuota& quota, const ScopeSelector& scopes, const VendorSet& vendors, Fleet& fleet,
           std::vector<Finding>& findings) {
    const auto limit = [&](const std::string& resource, std::int64_t unit) -> std::optional<std::int64_t> {
      const auto text = resource.empty() ? std::nullopt : lookup(quota.hard, "limits." + resource);
      if (!text) return std::nullopt;
      try {
        const Milli amount = parse_milli(*text);
        if (amount < 0 || amount % 1000 != 0) throw Error({}, quote(*text) + " is not a whole number from 0");
        return static_cast<std::int64_t>(std::min<Int128>(amount / 1000 * unit, INT64_MAX - 1));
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
    scoped_.objects.erase({quota.meta.ns, quota.meta.name});
    if (!scopes.empty()) {
      const auto limited = [](const Quota& one) { return one != Quota{}; };
      if (std::ranges::any_of(limits, limited)) scoped_.objects[{quota.meta.ns, quota.meta.name}] = {scopes, limits};
      limits.assign(limits.size(), {});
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
    scoped_.objects.erase({ns, std::string(id.name())});
    by_namespace_[ns].erase(std::string(id.name()));
    publish(ns, nullptr, vendors, fleet);
    if (by_namespace_[ns].empty()) by_namespace_.erase(ns);
  }

  [[nodiscard]] bool has_scopes() const noexcept { return !scoped_.objects.empty(); }

  /// What is left of a vendor's memory and cores for a pod of that namespace and those scopes, once the fleet has had
  /// the `changes`. Under a quota with a scope, it takes time linear in the fleet's pods.
  [[nodiscard]] Headroom headroom(const std::string& ns, const QuotaScopes& pod, std::string_view word,
                                  const VendorSet& vendors, const ClusterFleet& fleet, const Changes& changes) const {
    Headroom room;
    if (const Tenant::Account* account = fleet.account(ns, word))
      room = Headroom::of(account->quota, account->used + changes.used(ns, word, {}));
    if (scoped_.objects.empty()) return room;
    const auto vendor = static_cast<std::size_t>(vendors.find(word) - vendors.all().data());
    for (const auto& [key, quota] : scoped_.in(ns)) {
      const Quota& limits = quota->limits[vendor];
      if (limits == Quota{} || !quota->scopes.matches(pod)) continue;
      const Headroom own =
          Headroom::of(limits, fleet.used_within(ns, word, quota->scopes) + changes.used(ns, word, quota->scopes));
      room = {std::min(room.memory, own.memory), std::min(room.cores, own.cores)};
    }
    return room;
  }

 private:
  struct Scoped {
    ScopeSelector scopes;
    std::vector<Quota> limits;  // For each vendor.
  };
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
  KnownObjects<Scoped> scoped_;
};

}  // namespace gpualloc::detail
