#pragma once

#include <gpualloc/cluster/detail/backends/hami/unread.hpp>
#include <gpualloc/cluster/detail/backends/hami/workloads.hpp>
#include <gpualloc/placement/fleet.hpp>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// What HAMi's protocol needs of a Node beside its devices.
struct HamiNode {
  /// Something on the node that puts an answer about its devices in doubt.
  struct Trouble {
    std::string vendor;  // Empty for a register that no enabled vendor reads.
    Finding finding;
    bool doubts_fit;  // False if it can only hide devices that would do.
  };

  kube::Meta meta{};                     // Its name and version, and of its annotations the locks.
  std::vector<std::string> registers{};  // HAMi's vendors that have a register here, readable or not.
  std::vector<std::string> made_up{};    // The vendors whose devices come from its capacity, and from no register.
  std::vector<std::string> counted{};    // Those of them whose devices a plain plugin may be handing out.
  bool shows_hami = false;

  [[nodiscard]] bool has_register(std::string_view word) const {
    return std::ranges::find(registers, word) != registers.end();
  }
};

/// Whether an annotation of a node is a register, in the naming of any release.
inline bool is_register(std::string_view key, std::string_view value) {
  const std::string_view name = key.substr(key.find('/') + 1);
  return name.starts_with("node-") && contains(name, "register") && contains(value, ",");
}

/// Keeps a fleet's nodes in step with the Node objects, and beside them what HAMi's protocol needs: each node's
/// version and locks, the handshakes to write, and the devices to withdraw once their plugin's time is up.
class NodeTable {
 public:
  /// A vendor whose inventory cannot be read has no devices on the node, and a finding says why.
  void set(const kube::Node& node, const KnownNode& known, Time now, const VendorSet& vendors, Fleet& fleet,
           std::vector<Finding>& findings) {
    const std::string& name = node.meta.name;
    forget(name);
    HamiNode& kept = known_[name] = {.meta = {.name = name, .resource_version = node.meta.resource_version}};
    NodeSpec spec{.name = name,
                  .host = host_amounts(known.allocatable("cpu"), Milli{known.allocatable("memory")} * 1000)};
    read_signs(node, vendors, kept);
    for (const Vendor& vendor : vendors.all()) {
      const VendorDescription& own = vendor.description();
      if (const auto lock = node.meta.annotation(own.lock_key)) kept.meta.annotations[own.lock_key] = *lock;
      if (own.scheduler.empty() && is_registered_on(node, own)) {
        kept.registers.push_back(own.word);
        ++registered_[own.word];
      }
      try {
        std::vector<Device> devices = vendor.inventory(node);
        for (const Finding& one : vendor.unread(node)) {
          troubles_[name].push_back({own.word, one, !vendors.reads_register(one.field)});
          findings.push_back(one);
        }
        if (devices.empty()) {
          keep_implied(node, vendor);
          continue;
        }
        if (!is_registered_on(node, own)) {
          kept.made_up.push_back(own.word);
          if (lookup(node.allocatable, own.count_resource)) kept.counted.push_back(own.word);
        }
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
        troubles_[name].push_back({own.word, findings.back(), false});
      }
    }
    kept.shows_hami = kept.shows_hami || !kept.registers.empty();
    showing_hami_ += kept.shows_hami ? 1 : 0;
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
  [[nodiscard]] const HamiNode* find(const std::string& name) const {
    const auto at = known_.find(name);
    return at == known_.end() ? nullptr : &at->second;
  }

  /// On how many nodes a vendor has its register.
  [[nodiscard]] std::size_t registered(std::string_view word) const {
    const auto at = registered_.find(word);
    return at == registered_.end() ? 0 : at->second;
  }

  [[nodiscard]] bool shows_hami() const noexcept { return showing_hami_ > 0; }

  /// By node.
  [[nodiscard]] const std::map<std::string, std::vector<HamiNode::Trouble>>& troubles() const noexcept {
    return troubles_;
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
    if (const HamiNode* old = find(name)) {
      for (const std::string& word : old->registers) --registered_[word];
      showing_hami_ -= old->shows_hami ? 1 : 0;
    }
    known_.erase(name);
    troubles_.erase(name);
    handshakes_.erase(name);
    withdrawals_.erase(name);
    implied_.erase(name);
  }

  void read_signs(const kube::Node& node, const VendorSet& vendors, HamiNode& kept) {
    for (const auto& [key, value] : node.meta.annotations) {
      kept.shows_hami = kept.shows_hami || key.starts_with("hami.io/node-");
      if (!is_register(key, value) || vendors.reads_register(key)) continue;
      const std::string problem =
          "is a register that no enabled vendor reads; give HAMi's own configuration" + switch_advice(key);
      troubles_[node.meta.name].push_back({"", finding("unread", {node.title(), key}, problem), true});
    }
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

  std::unordered_map<std::string, HamiNode> known_;
  std::map<std::string, std::size_t, std::less<>> registered_;  // By vendor.
  std::map<std::string, std::vector<HamiNode::Trouble>> troubles_;
  std::int64_t showing_hami_ = 0;
  std::map<std::string, std::vector<std::string>> handshakes_;  // The keys to write, by node.
  std::multimap<std::string, std::pair<std::string, Time>> withdrawals_;
  std::map<std::string, std::vector<Device>> implied_;  // By node.
  std::map<Owner, std::string> implying_;  // The stored pods whose grants name such a device, and their nodes.
  std::string last_set_;
};

}  // namespace gpualloc::detail
