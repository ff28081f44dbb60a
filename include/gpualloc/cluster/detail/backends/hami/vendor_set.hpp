#pragma once

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <gpualloc/vendors/config.hpp>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace gpualloc::detail {

/// A configuration, with its vendors in the byte order of their words and found by resource or by record.
class VendorSet {
 public:
  using Some = boost::container::small_vector<const Vendor*, 2>;

  /// @throws Error if two vendors have one word or one record, or a duration is not positive.
  explicit VendorSet(Config config) : config_(std::move(config)) {
    if (config_.reservation <= Duration() || config_.lock_expiry <= Duration()) {
      throw Error({"configuration", "scheduler"}, "the reservation and the lock's expiry must be positive");
    }
    std::vector<Vendor>& all = config_.vendors;
    std::sort(all.begin(), all.end(), [](const Vendor& a, const Vendor& b) { return a.word() < b.word(); });
    for (const Vendor& vendor : all) {
      const std::string& record = vendor.description().allocated_key;
      if (find(vendor.word()) != &vendor)
        throw Error({"configuration", "word"}, quote(vendor.word()) + " names two vendors");
      if (!by_record_.emplace(record, &vendor).second)
        throw Error({"configuration", "allocatedKey"}, quote(record) + " is the record of two vendors");
      for (const std::string& key : vendor.description().other_record_keys) by_record_.emplace(key, &vendor);
      for (const std::string& key : register_keys_of(vendor.description())) by_register_.emplace(key, &vendor);
      if (!vendor.description().scheduler.empty()) {  // It is never asked.
        placed_by_others_.push_back(&vendor);
        continue;
      }
      for (const std::string& resource : vendor.resources()) {
        by_resource_[resource].push_back(&vendor);
        shortest_resource_ = std::min(shortest_resource_, resource.size());
      }
    }
    defaults_ = {config_.node_policy == "spread", DevicePolicy::parse(config_.device_policy)};
  }
  VendorSet(const VendorSet&) = delete;
  VendorSet& operator=(const VendorSet&) = delete;
  ~VendorSet() = default;

  [[nodiscard]] const Config& config() const noexcept { return config_; }
  [[nodiscard]] const std::vector<Vendor>& all() const noexcept { return config_.vendors; }
  [[nodiscard]] const Preferences& default_preferences() const noexcept { return defaults_; }

  /// Null if there is none.
  [[nodiscard]] const Vendor* find(std::string_view word) const noexcept {
    const auto at =
        std::partition_point(all().begin(), all().end(), [&](const Vendor& one) { return one.word() < word; });
    return at == all().end() || at->word() != word ? nullptr : &*at;
  }

  [[nodiscard]] bool reads(std::string_view resource) const {
    return by_resource_.find(resource) != by_resource_.end();
  }

  [[nodiscard]] bool reads_record(std::string_view key) const { return by_record_.find(key) != by_record_.end(); }
  [[nodiscard]] bool reads_register(std::string_view key) const { return by_register_.find(key) != by_register_.end(); }

  /// The vendors that read one of the container's resources, by word.
  [[nodiscard]] Some named_by(const kube::Container& container) const {
    Some some;
    for (const TextMap* side : {&container.limits, &container.requests}) {
      for (const auto& [resource, amount] : *side) {
        if (resource.size() < shortest_resource_ || (side == &container.requests && lookup(container.limits, resource)))
          continue;
        const auto at = by_resource_.find(resource);
        if (at == by_resource_.end()) continue;
        for (const Vendor* vendor : at->second) add(some, vendor);
      }
    }
    return some;
  }

  /// The same, and those that another scheduler places.
  [[nodiscard]] Some used_by(const kube::Container& container) const {
    Some some = named_by(container);
    for (const Vendor* vendor : placed_by_others_) {
      const VendorDescription& own = vendor->description();
      if (lookup(container.limits, own.count_resource) || lookup(container.limits, own.memory_resource))
        add(some, vendor);
    }
    return some;
  }

  /// The vendors that have a record on the pod, by word.
  [[nodiscard]] Some recorded_on(const kube::Pod& pod) const {
    Some some;
    for (const auto& [key, value] : pod.meta.annotations) {
      if (const auto at = by_record_.find(key); at != by_record_.end()) add(some, at->second);
    }
    return some;
  }

  /// The node locks that the workload's vendors take. `made_up` are the vendors whose devices on the node come from
  /// its capacity: if such a vendor has a register too, the plugin there is not HAMi's and would release no lock.
  [[nodiscard]] std::vector<std::string> lock_keys(const Workload& asked,
                                                   std::span<const std::string> made_up = {}) const {
    std::vector<std::string> keys;
    for (const Ask& ask : asked.asks()) {
      const VendorDescription& own = find(ask.policy.word())->description();
      if (!own.made_up && std::ranges::count(made_up, own.word) > 0) continue;
      const std::string& key = own.lock_key;
      if (!key.empty() && std::ranges::find(keys, key) == keys.end()) keys.push_back(key);
    }
    return keys;
  }

  /// The vendors' own annotations for grants on a node.
  void annotate(const kube::Pod& pod, const NodeSpec& node, const std::vector<Grant>& grants, std::optional<Time> now,
                TextMap& annotations) const {
    Some granting;
    for (const Grant& grant : grants) {
      if (granting.empty() || granting.back()->word() != grant.vendor) add(granting, find(grant.vendor));
    }
    for (const Vendor* vendor : granting) {
      std::vector<Grant> own;
      if (granting.size() > 1)
        std::copy_if(grants.begin(), grants.end(), std::back_inserter(own),
                     [&](const Grant& one) { return one.vendor == vendor->word(); });
      vendor->annotate({pod, node, granting.size() > 1 ? own : grants, now}, annotations);
    }
  }

 private:
  template <class Value>
  using ByText = std::unordered_map<std::string, Value, TextHash, std::equal_to<>>;

  static void add(Some& some, const Vendor* vendor) {
    const auto at = std::lower_bound(some.begin(), some.end(), vendor);
    if (at == some.end() || *at != vendor) some.insert(at, vendor);
  }

  Config config_;
  ByText<std::vector<const Vendor*>> by_resource_;
  ByText<const Vendor*> by_record_;
  ByText<const Vendor*> by_register_;
  Some placed_by_others_;
  std::size_t shortest_resource_ = SIZE_MAX;  // Spares looking up `cpu` and `memory`.
  Preferences defaults_;
};

}  // namespace gpualloc::detail
