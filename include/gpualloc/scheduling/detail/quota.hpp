#pragma once

#include <algorithm>
#include <array>
#include <gpualloc/scheduling/detail/pod_info.hpp>
#include <optional>
#include <string>
#include <vector>

// Kubernetes' own ResourceQuota, as the API server applies it to a new pod.
namespace gpualloc::detail {

/// What a new pod is charged, by every key that a quota may have. @throws Error if an amount is malformed.
inline QuotaAmounts quota_charge_of(const kube::Pod& pod) {
  QuotaAmounts charge;
  charge["pods"] = charge["count/pods"] = 1000;
  for (const auto& [resource, amount] : total_requests(pod)) {
    const bool native = resource == "cpu" || is_in_bytes(resource);
    if (native) charge[std::string(resource)] = amount;
    if (native || is_extended(resource)) charge[concat("requests.", resource)] = amount;
  }
  for (const auto& [resource, amount] : total_limits(pod)) {
    if (resource == "cpu" || resource == "memory" || resource == "ephemeral-storage")
      charge[concat("limits.", resource)] = amount;
  }
  return charge;
}

/// Which pods of its namespace a quota counts.
class ScopeSelector {
 public:
  /// @throws Error if it is malformed.
  static ScopeSelector read(const Cursor& spec) {
    ScopeSelector selector;
    for (const Cursor& scope : spec["scopes"].items()) selector.tests_.push_back({scope.text(), "Exists"});
    for (const Cursor& source : spec["scopeSelector"]["matchExpressions"].items()) {
      Test& test = selector.tests_.emplace_back(Test{source["scopeName"].required().text(), source["operator"].text()});
      for (const Cursor& value : source["values"].items()) test.values.push_back(value.text());
    }
    return selector;
  }

  [[nodiscard]] bool empty() const noexcept { return tests_.empty(); }
  [[nodiscard]] bool matches(const QuotaScopes& pod) const {
    return std::ranges::all_of(tests_, [&](const Test& test) { return test.holds(pod); });
  }

 private:
  struct Test {
    std::string scope;
    std::string test;
    std::vector<std::string> values{};

    [[nodiscard]] bool holds(const QuotaScopes& pod) const {
      if (scope == "Terminating" || scope == "NotTerminating") return pod.terminating == (scope == "Terminating");
      if (scope == "BestEffort" || scope == "NotBestEffort") return pod.best_effort == (scope == "BestEffort");
      if (scope == "CrossNamespacePodAffinity") return pod.cross_namespace;
      if (scope != "PriorityClass") return false;  // A scope of another kind of object.
      const bool has_class = !pod.priority_class.empty();
      if (test == "Exists" || test == "DoesNotExist") return has_class == (test == "Exists");
      return (has_class && std::ranges::find(values, pod.priority_class) != values.end()) == (test == "In");
    }
  };

  std::vector<Test> tests_;
};

/// Admission goes by a quota's status alone, so one that has none yet refuses nothing.
struct KnownQuota {
  std::string name{};
  ScopeSelector scopes{};
  QuotaAmounts hard{};
  QuotaAmounts used{};

  /// @throws Error if it is malformed.
  static KnownQuota read(const Cursor& root) {
    KnownQuota quota{root["metadata"]["name"].text(), ScopeSelector::read(root["spec"])};
    const auto amount = [](std::string_view text, const Field& /*field*/) { return parse_milli(text); };
    for (const auto& [key, value] : root["status"]["hard"].members()) quota.hard.emplace(key, value.parse(amount));
    for (const auto& [key, value] : root["status"]["used"].members()) quota.used.emplace(key, value.parse(amount));
    return quota;
  }

  /// Why it refuses the pod whatever is free; empty if it does not.
  [[nodiscard]] std::string fault_of(const kube::Pod& pod) const {
    std::vector<std::string> unspecified;
    std::vector<std::string> unknown;
    for (const auto& [key, most] : hard) {
      if (lacks_amount(pod, key)) unspecified.push_back(key);
      if (counts_pods(key) && !used.contains(key)) unknown.push_back(key);
    }
    if (!unspecified.empty())
      return concat("quota ", quote(name), " makes every container specify ", printable(join(unspecified, ", ")));
    if (!unknown.empty())
      return concat("quota ", quote(name), " has no status yet for ", printable(join(unknown, ", ")));
    return {};
  }

  struct Room {
    std::int64_t copies = INT64_MAX;
    std::string message{};  // What the copy after those would exceed.
  };

  /// How many pods with that `charge` it takes. `unseen` is charged too, and is not in its status yet.
  [[nodiscard]] Room room_for(const QuotaAmounts& charge, const QuotaAmounts& unseen) const {
    const auto amount_in = [](const QuotaAmounts& amounts, const std::string& key) {
      const auto at = amounts.find(key);
      return at == amounts.end() ? Milli{0} : at->second;
    };
    Room room;
    std::vector<std::string> exceeded;
    for (const auto& [key, most] : hard) {
      const Milli wanted = amount_in(charge, key);
      if (wanted <= 0) continue;
      const Milli free = std::max<Milli>(most - amount_in(used, key) - amount_in(unseen, key), 0);
      const auto copies = static_cast<std::int64_t>(std::min<Milli>(free / wanted, INT64_MAX));
      if (copies > room.copies) continue;
      if (copies < room.copies) exceeded.clear();
      room.copies = copies;
      const bool bytes = is_in_bytes(resource_of(key));
      exceeded.push_back(concat(printable(key), ": ", format_milli(wanted, bytes), " wanted, ",
                                format_milli(free - (wanted * copies), bytes), " free of ", format_milli(most, bytes)));
    }
    room.message = concat("exceeds quota ", quote(name), ": ", join(exceeded, "; "));
    return room;
  }

 private:
  static std::string_view resource_of(std::string_view key) noexcept {
    const bool sided = key.starts_with("requests.") || key.starts_with("limits.");
    return sided ? key.substr(key.find('.') + 1) : key;
  }

  static bool counts_pods(std::string_view key) noexcept {
    const std::string_view resource = resource_of(key);
    if (key == "pods" || key == "count/pods" || resource == "cpu") return true;
    if (is_huge_pages(resource)) return !key.starts_with("limits.");
    return is_in_bytes(resource) || (key.starts_with("requests.") && is_extended(resource));
  }

  /// A pod with resources of its own is exempt.
  static bool lacks_amount(const kube::Pod& pod, std::string_view key) {
    const std::string_view resource = resource_of(key);
    if ((resource != "cpu" && resource != "memory") || !pod.limits.empty() || !pod.requests.empty()) return false;
    return std::ranges::any_of(pod.containers, [&](const kube::Container& container) {
      return !lookup(container.limits, resource) &&
             (key.starts_with("limits.") || !lookup(container.requests, resource));
    });
  }
};

}  // namespace gpualloc::detail
