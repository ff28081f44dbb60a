#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/backends/hami/vendor_set.hpp>
#include <gpualloc/cluster/detail/cluster_fleet.hpp>
#include <gpualloc/kube/resource_quota.hpp>
#include <gpualloc/scheduling/detail/known_objects.hpp>
#include <gpualloc/scheduling/detail/quota.hpp>
#include <map>
#include <set>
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
    replace(quota.meta.ns, quota.meta.name, std::move(limits), vendors, fleet);
  }

  void remove(const Owner& id, const VendorSet& vendors, Fleet& fleet) {
    const std::string ns(id.ns());
    const std::string name(id.name());
    scoped_.objects.erase({ns, name});
    replace(ns, name, {}, vendors, fleet);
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
  /// Every limit on one amount, so that the least is known after any change.
  struct Limits {
    std::multiset<std::int64_t> all;

    void replace(std::optional<std::int64_t> before, std::optional<std::int64_t> after) {
      if (before) all.erase(all.find(*before));
      if (after) all.insert(*after);
    }
    [[nodiscard]] std::optional<std::int64_t> least() const {
      return all.empty() ? std::nullopt : std::optional(*all.begin());
    }
  };
  struct Namespace {
    std::map<std::string, std::vector<Quota>> quotas;  // By name. These three have an entry for each vendor.
    std::vector<Limits> memory;
    std::vector<Limits> cores;
  };

  /// With no `limits`, the quota is gone.
  void replace(const std::string& ns, const std::string& name, std::vector<Quota> limits, const VendorSet& vendors,
               Fleet& fleet) {
    const std::size_t count = vendors.all().size();
    Namespace& known = by_namespace_[ns];
    std::vector<Quota>& before = known.quotas[name];
    const bool gone = limits.empty();
    limits.resize(count);
    before.resize(count);
    known.memory.resize(count);
    known.cores.resize(count);
    for (std::size_t at = 0; at < count; ++at) {
      if (before[at] == limits[at]) continue;
      known.memory[at].replace(before[at].memory, limits[at].memory);
      known.cores[at].replace(before[at].cores, limits[at].cores);
      fleet.set_quota(ns, vendors.all()[at].word(), {known.memory[at].least(), known.cores[at].least()});
    }
    before = std::move(limits);
    if (gone) known.quotas.erase(name);
    if (known.quotas.empty()) by_namespace_.erase(ns);
  }

  std::map<std::string, Namespace> by_namespace_;
  KnownObjects<Scoped> scoped_;
};

}  // namespace gpualloc::detail
