#pragma once

// What a node's hypervisor pod should be like.

#include <algorithm>
#include <array>
#include <gpualloc/tensor_fusion/detail/revisions.hpp>
#include <gpualloc/tensor_fusion/detail/sha256.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc::detail {

inline constexpr std::string_view tf_hypervisor_prefix = "hypervisor-";

/// The name that the current release gives a GPUNode's hypervisor pod, and v1.34.4's, which is never shortened.
inline std::array<std::string, 2> tf_hypervisor_names(std::string_view gpu_node) {
  const std::string whole = concat(tf_hypervisor_prefix, gpu_node);
  if (whole.size() <= 63) return {whole, whole};
  const std::string_view start = gpu_node.substr(0, 43);
  const std::string digest = tf_hex(sha256_prefix(gpu_node)).substr(8);
  return {concat(tf_hypervisor_prefix, start.substr(0, start.find_last_not_of('-') + 1), '-', digest), whole};
}

/// A GPUNode's hypervisor under either name: the one that it owns, wherever that is; or else one in `ns`, or
/// without that in any namespace.
inline std::optional<TfObject> tf_find_hypervisor(const Snapshot& observed, const TfObject& gpu_node,
                                                  const std::optional<std::string>& ns) {
  std::optional<TfObject> found;
  int best = 0;
  for (const std::string& name : tf_hypervisor_names(gpu_node.meta.name)) {
    for (const Json* object : tf_with_field(observed, "Pod", "metadata.name", name)) {
      const Json& owners = member_of(member_of(*object, "metadata"), "ownerReferences");
      const bool owned = std::any_of(owners.begin(), owners.end(), [&](const Json& owner) {
        return tf_peek(owner, {"kind"}) == "GPUNode" && tf_peek(owner, {"uid"}) == gpu_node.meta.uid;
      });
      const int rank = (owned ? 2 : 0) + (!ns || peek_meta(*object, "namespace") == *ns ? 1 : 0);
      if (rank <= best) continue;
      best = rank;
      found.emplace(*object);
    }
  }
  return found;
}

/// The value of an argument of a pod's first container, written `--name=value` or `--name value`; empty if none.
inline std::string tf_argument(const TfObject& pod, std::string_view name) {
  const std::vector<Cursor> containers = pod["spec"]["containers"].items();
  std::string value;
  std::string before;
  for (const Cursor& item : containers.empty() ? containers : containers.front()["args"].items()) {
    const std::string word = item.text();
    if (before == name) value = word;
    if (word.starts_with(concat(name, '='))) value = word.substr(name.size() + 1);
    before = word;
  }
  return value;
}

/// The hypervisors of one pool.
class TfHypervisors {
 public:
  /// How a pod differs from the one that its node should have.
  struct Difference {
    bool hash = false;
    bool arguments = false;
    bool mislabelled = false;  // It lacks something that its replacement would lack too.
  };

  TfHypervisors(const TfPass& pass, const TfObject& pool, TextMap revisions)
      : pass_(&pass), pool_(&pool), revisions_(std::move(revisions)) {
    judged_ =
        pool["spec"]["schedulingConfigTemplate"].text().empty() || pass.observed.listed("SchedulingConfigTemplate");
    if (const Json* config = judged_ ? tf_template_of(pool.json(), pass.observed) : nullptr) {
      scheduling_ = member_of(member_of(*config, "spec"), "hypervisor");
    }
    settings_ = tf_settings(block()) + dump(tf_pruned(scheduling_));
    const Cursor manager = pool["spec"]["nodeManagerConfig"];
    const Cursor rules = manager["isolationModeRules"];
    const std::string inputs = concat(settings_, tf_revisions_text(revisions_), default_mode(),
                                      rules.items().empty() ? "" : dump(tf_pruned(rules.json())));
    version_ = tf_component_version(pool, "hypervisor", tf_hash(inputs), pass.keys, pass.now);
  }

  [[nodiscard]] Cursor block() const { return (*pool_)["spec"]["componentConfig"]["hypervisor"]; }
  [[nodiscard]] const TfVersion& version() const noexcept { return version_; }

  /// Whether the pool stores the version that its spec gives, and has rolled it out.
  [[nodiscard]] bool synced() const {
    const Cursor status = (*pool_)["status"]["componentStatus"];
    return judged_ && status["hypervisor"].text() == version_.hash && status["hypervisorConfigSynced"].boolean();
  }

  [[nodiscard]] std::string vendor_of(const TfObject& gpu_node) const {
    std::string vendor = gpu_node.label_of(pass_->keys.hardware_vendor);
    if (vendor.empty()) vendor = (*pool_)["spec"]["nodeManagerConfig"]["defaultVendor"].text();
    return vendor.empty() ? "nvidia" : lower(vendor);
  }

  /// What a host needs to make a node's pod. `policy` is `static` or `dynamic`.
  [[nodiscard]] Json recipe(const TfObject& gpu_node, const kube::Meta& node, const std::string& policy) const {
    const tensor_fusion::Keys& keys = pass_->keys;
    Json recipe;
    recipe["pool"] = pool_->meta.name;
    recipe["node"] = node.name;
    recipe["labels"][keys.component] = "hypervisor";
    recipe["labels"][keys.pool_prefix + pool_->meta.name] = "true";
    recipe["labels"][keys.pod_template_hash] = hash_of(gpu_node);
    recipe["env"] = Json::object();
    if (!scheduling_.is_null()) recipe["env"]["TF_HYPERVISOR_SCHEDULING_CONFIG"] = dump(scheduling_);
    Json& arguments = recipe["args"] = Json::array();
    if (pass_->legacy) return recipe;
    arguments.push_back("--isolation-policy=" + policy);
    arguments.push_back("--isolation-mode=" + mode_of(node, policy));
    return recipe;
  }

  /// An empty `policy` stands for the pod's own. Until the version first changes, a pod's hash is current whatever it
  /// is, and it need not have arguments.
  [[nodiscard]] Difference compare(const TfObject& pod, const TfObject& gpu_node, const kube::Meta& node,
                                   const std::string& policy) const {
    const std::string hash = pod.label_of(pass_->keys.pod_template_hash);
    const std::string own_policy = lower(tf_argument(pod, "--isolation-policy"));
    const std::string own_mode = tf_argument(pod, "--isolation-mode");
    const std::string& wanted = policy.empty() ? own_policy : policy;
    const bool changed = judged_ && version_.since;
    const bool other_hash = changed && hash != hash_of(gpu_node) && hash != version_.hash;
    const bool lacks = changed && !pass_->legacy && (own_policy.empty() || own_mode.empty());
    if ((other_hash || lacks) && version_.predates(pod.meta, pass_->now)) return {.mislabelled = true};
    const bool contradicts =
        (!own_policy.empty() && own_policy != wanted) || (!own_mode.empty() && own_mode != mode_of(node, wanted));
    return {.hash = other_hash, .arguments = lacks || (contradicts && !pass_->legacy)};
  }

 private:
  /// It leaves out the revisions of other vendors, whose changes are no reason to replace this pod.
  [[nodiscard]] std::string hash_of(const TfObject& gpu_node) const {
    if (pass_->legacy) return version_.hash;
    return tf_hash(concat(settings_, lookup(revisions_, vendor_of(gpu_node)).value_or("")));
  }

  [[nodiscard]] std::string_view default_mode() const {
    return tf_name((*pool_)["spec"]["nodeManagerConfig"]["defaultIsolationMode"].parse(tf_isolation));
  }

  [[nodiscard]] std::string mode_of(const kube::Meta& node, const std::string& policy) const {
    if (policy == "dynamic") return "soft";
    for (const Cursor& rule : (*pool_)["spec"]["nodeManagerConfig"]["isolationModeRules"].items()) {
      if (ObjectSelector::of_labels(rule["selector"]).matches(node)) {
        return std::string(tf_name(rule["mode"].parse(tf_isolation)));
      }
    }
    return std::string(default_mode());
  }

  const TfPass* pass_;
  const TfObject* pool_;
  TextMap revisions_;
  Json scheduling_;
  std::string settings_;
  TfVersion version_;
  bool judged_ = true;  // False if an input is not listed, so that the version cannot be told.
};

inline Error tf_mislabelled(const TfObject& pod, const tensor_fusion::Keys& keys) {
  return {{pod.label, keys.pod_template_hash},
          "the pod was made after its pool's version changed, and does not have that version. Its replacement would "
          "not either, so it is kept: mend what creates it, then delete it"};
}

}  // namespace gpualloc::detail
