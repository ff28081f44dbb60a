#pragma once

#include <algorithm>
#include <gpualloc/kube/detail/selector.hpp>
#include <gpualloc/tensor_fusion/detail/pass.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail {

inline std::string tf_provisioning_mode(const TfObject& pool) {
  return tf_word(pool["spec"]["nodeManagerConfig"]["provisioningMode"], {"AutoSelect", "Provisioned", "Karpenter"});
}

/// How one pool selects its nodes.
struct TfNodeRule {
  TfObject pool;
  std::vector<std::pair<std::string, ObjectSelector>> vendors{};  // By name.
  std::string hash{};
  bool by_vendor = false;

  /// @throws Error if a selector is malformed, or the pool has no `nodeManagerConfig`, which v1.34.4 allows.
  TfNodeRule(const Json& object, bool legacy) : pool(object) {
    const Cursor config = pool["spec"]["nodeManagerConfig"];
    if (!legacy) std::ignore = config.required();
    for (const auto& [vendor, selector] : config["multiVendorNodeSelector"].members()) {
      vendors.emplace_back(vendor, ObjectSelector::of_nodes(selector));
    }
    by_vendor = !vendors.empty();
    if (by_vendor) {
      hash = tf_hash(dump(tf_pruned(config["multiVendorNodeSelector"].json())));
    } else {
      const std::string vendor = config["defaultVendor"].text();
      vendors.emplace_back(vendor.empty() ? "NVIDIA" : vendor, ObjectSelector::of_nodes(config["nodeSelector"]));
      hash = tf_hash(dump(tf_pruned(config["nodeSelector"].json())) + vendors.front().first);
    }
  }

  /// The first vendor whose selector takes the node.
  [[nodiscard]] std::optional<std::string> vendor_of(const kube::Meta& node) const {
    for (const auto& [vendor, selector] : vendors) {
      if (selector.matches(node)) return vendor;
    }
    return std::nullopt;
  }
};

/// Which pool each node belongs in.
class TfMembership {
 public:
  struct Choice {
    const TfNodeRule* rule = nullptr;  // Null for no pool.
    std::vector<std::string> matching{};
    bool known = true;  // False if the node is in a pool that cannot be read, and so must stay as it is.
  };

  explicit TfMembership(TfPass& pass) : pass_(&pass) {
    for (const Json* pool : pass.observed.list("GPUPool")) {
      if (is_deleting(*pool) || pass.attempt([&] { rules_.emplace_back(*pool, pass.legacy); })) continue;
      unreadable_.push_back(peek_meta(*pool, "name"));
    }
  }

  /// The pool that a GPUNode is in, even if it is otherwise malformed.
  [[nodiscard]] std::string pool_of(const Json& gpu_node) const {
    const std::string pool = peek_label_value(gpu_node, pass_->keys.managed_by);
    return pool.empty() ? tf_pool_of(TfObject(gpu_node).meta, pass_->keys) : pool;
  }

  /// The pool that the node is in, while that still selects it; otherwise the first by name that does.
  [[nodiscard]] Choice choose(const kube::Meta& node) const {
    const Json* gpu_node = pass_->observed.find("GPUNode", {"", node.name});
    const std::string current = gpu_node == nullptr ? "" : pool_of(*gpu_node);
    Choice choice{.known = std::ranges::find(unreadable_, current) == unreadable_.end()};
    for (const TfNodeRule& rule : rules_) {
      if (!rule.vendor_of(node)) continue;
      choice.matching.push_back(rule.pool.label);
      if (choice.rule == nullptr || rule.pool.meta.name == current) choice.rule = &rule;
    }
    return choice;
  }

  [[nodiscard]] bool complete() const noexcept { return unreadable_.empty(); }

 private:
  const TfPass* pass_;
  std::vector<TfNodeRule> rules_;
  std::vector<std::string> unreadable_;
};

/// The labels that tie a GPUNode or a claim to its pool.
inline Json tf_pool_labels(const std::string& pool, const tensor_fusion::Keys& keys) {
  Json labels;
  labels[keys.managed_by] = pool;
  labels[keys.pool_prefix + pool] = "true";
  return labels;
}

}  // namespace gpualloc::detail
