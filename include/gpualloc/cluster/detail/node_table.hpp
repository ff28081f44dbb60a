#pragma once

#include <gpualloc/cluster/detail/workloads.hpp>
#include <gpualloc/placement/fleet.hpp>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// What is kept of a Node beside its devices.
struct KnownNode {
  kube::Meta meta{};  // Its name, version and labels, and of its annotations the locks.
  std::vector<kube::Taint> taints{};
  bool unschedulable = false;
  std::optional<std::int64_t> most_pods{};
  std::vector<std::string> made_up{};  // The vendors whose devices come from its capacity, and from no register.
};

/// Keeps a fleet's nodes in step with the Node objects, and beside them what HAMi's protocol needs: each node's
/// version and locks, the handshakes to write, and the devices to withdraw once their plugin's time is up.
class NodeTable {
 public:
  /// A vendor whose inventory cannot be read has no devices on the node, and a finding says why.
  void set(const kube::Node& node, Time now, const VendorSet& vendors, Fleet& fleet, std::vector<Finding>& findings) {
    const std::string& name = node.meta.name;
    forget(name);
    KnownNode& kept = known_[name] = {
        .meta = {.name = name, .resource_version = node.meta.resource_version, .labels = node.meta.labels},
        .taints = node.taints,
        .unschedulable = node.unschedulable};
    if (const auto pods = lookup(node.allocatable, "pods")) {
      try {
        kept.most_pods = Quantity(*pods, {node.title(), "status.allocatable.pods"}).value();
      } catch (const Error& error) {
        findings.push_back(finding("unreadable", error));
      }
    }
    NodeSpec spec{.name = name,
                  .host = {host_capacity(node, "cpu", findings), host_capacity(node, "memory", findings)}};
    for (const Vendor& vendor : vendors.all()) {
      const VendorDescription& own = vendor.description();
      if (const auto lock = node.meta.annotation(own.lock_key)) kept.meta.annotations[own.lock_key] = *lock;
      try {
        std::vector<Device> devices = vendor.inventory(node);
        for (Finding& one : vendor.unread(node)) findings.push_back(std::move(one));
        if (devices.empty()) {
          keep_implied(node, vendor);
          continue;
        }
        if (!vendor.registered_on(node)) kept.made_up.push_back(own.word);
        require_few_devices(spec.devices.size() + devices.size(), {node.title(), vendor.word()});
        const Handshake handshake = vendor.handshake(node);
        if (handshake.request_due) handshakes_[name].push_back(own.handshake_key);
        if (handshake.withdrawn_from != never && handshake.withdrawn_from > now)
          withdrawals_.emplace(name, std::pair(own.word, handshake.withdrawn_from));
        for (Device& device : devices) {
          device.withdrawn = device.withdrawn || handshake.withdrawn_from <= now;
          spec.devices.push_back(std::move(device));
        }
      } catch (const Error& error) {
        findings.push_back(finding("unreadable", error));
      }
    }
    try {
      fleet.set_node(std::move(spec));
    } catch (const Error& error) {  // Only a dialect of the user's own can get here.
      findings.push_back(finding("unreadable", error));
      fleet.set_node({.name = name});
    }
    last_set_ = name;
    revise_implied(name, fleet);
  }

  /// Call it after what a stored pod holds has changed. See `revise_implied`.
  void follow_records(const Owner& pod, Fleet& fleet) {
    if (const auto former = implying_.extract(pod)) revise_implied(former.mapped(), fleet);
    const Allocation* held = implied_.empty() ? nullptr : fleet.allocation(pod, Stage::confirmed);
    if (held != nullptr && !held->grants.empty()) revise_implied(std::string(held->node), fleet);
  }

  void remove(std::string_view name, Fleet& fleet) {
    forget(std::string(name));
    fleet.remove_node(name);
  }

  /// Null if the node is not listed.
  [[nodiscard]] const KnownNode* find(const std::string& name) const {
    const auto at = known_.find(name);
    return at == known_.end() ? nullptr : &at->second;
  }

  void withdraw_due(Time now, Fleet& fleet) {
    for (auto at = withdrawals_.begin(); at != withdrawals_.end();) {
      const auto& [word, from] = at->second;
      if (from > now) {
        ++at;
        continue;
      }
      NodeSpec spec = fleet.node(at->first)->spec();
      for (Device& device : spec.devices) device.withdrawn = device.withdrawn || device.vendor == word;
      fleet.set_node(std::move(spec));
      at = withdrawals_.erase(at);
    }
  }

  /// The handshakes to write: of every node, or only of the one that was last set.
  std::vector<Action> handshakes(Time now, bool all) {
    std::vector<Action> writes;
    const std::string last = std::exchange(last_set_, {});
    for (auto at = all ? handshakes_.begin() : handshakes_.find(last); at != handshakes_.end();
         at = all ? std::next(at) : handshakes_.end()) {
      Json annotations;
      for (const std::string& key : at->second) annotations[key] = "Requesting_" + format_civil(now, ' ');
      writes.push_back(patch_metadata("Node", "", at->first, {{"annotations", std::move(annotations)}},
                                      "ask the device plugin to report"));
    }
    return writes;
  }

 private:
  void forget(const std::string& name) {
    known_.erase(name);
    handshakes_.erase(name);
    withdrawals_.erase(name);
    implied_.erase(name);
  }

  void keep_implied(const kube::Node& node, const Vendor& vendor) {
    try {
      std::vector<Device> devices = dialect_of(vendor).implied(node);
      if (!devices.empty()) implied_[node.meta.name] = std::move(devices);
    } catch (const Error&) {  // A capacity that no release of HAMi could have made devices of implies none.
      return;
    }
  }

  /// A node of HAMi 2.7.1 to 2.9 with AMD's devices looks like one without HAMi. Unless the configuration says which it
  /// is, it has those devices exactly while a grant names one.
  void revise_implied(const std::string& name, Fleet& fleet) {
    const auto at = implied_.find(name);
    if (at == implied_.end()) return;
    const std::vector<Device>& devices = at->second;
    const std::string& word = devices.front().vendor;
    const auto names_one = [&](const Grant& grant) {
      return grant.vendor == word && std::ranges::count(devices, grant.device, &Device::id) > 0;
    };
    bool named = false;
    for (const DeviceHolding& holding : fleet.holdings(name)) {
      if (std::ranges::none_of(holding.allocation.grants, names_one)) continue;
      named = true;
      if (holding.stage == Stage::confirmed) implying_.emplace(holding.owner, name);
    }
    std::vector<std::string>& made_up = known_.at(name).made_up;
    if (named == (std::ranges::count(made_up, word) > 0)) return;
    NodeSpec spec = fleet.node(name)->spec();
    if (!named) {
      std::erase(made_up, word);
      std::erase_if(spec.devices, [&](const Device& device) { return device.vendor == word; });
    } else if (spec.devices.size() + devices.size() <= most_devices) {
      made_up.push_back(word);
      spec.devices.insert(spec.devices.end(), devices.begin(), devices.end());
    }
    fleet.set_node(std::move(spec));
  }

  static std::int64_t host_capacity(const kube::Node& node, std::string_view resource, std::vector<Finding>& findings) {
    const auto allocatable = lookup(node.allocatable, resource);
    try {
      return host_amount(allocatable.value_or(lookup(node.capacity, resource).value_or("0")), resource == "cpu");
    } catch (const Error& error) {
      findings.push_back(finding(
          "unreadable", {node.title(), concat(allocatable ? "status.allocatable." : "status.capacity.", resource)},
          error.problem()));
      return 0;
    }
  }

  std::unordered_map<std::string, KnownNode> known_;
  std::map<std::string, std::vector<std::string>> handshakes_;  // The keys to write, by node.
  std::multimap<std::string, std::pair<std::string, Time>> withdrawals_;
  std::map<std::string, std::vector<Device>> implied_;  // By node.
  std::map<Owner, std::string> implying_;  // The stored pods whose grants name such a device, and their nodes.
  std::string last_set_;
};

}  // namespace gpualloc::detail
