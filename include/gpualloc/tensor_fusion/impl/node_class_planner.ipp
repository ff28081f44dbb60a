#pragma once

#include <gpualloc/tensor_fusion/detail/pass.hpp>
#include <gpualloc/tensor_fusion/node_class_planner.hpp>
#include <string>
#include <vector>

namespace gpualloc {
namespace detail {

struct TfNodeClassPass : TfPass {
  static std::string class_of(const Json& user) {
    if (kind_of(user) == "GPUPool") return tf_peek(user, {"spec", "nodeManagerConfig", "nodeProvisioner", "nodeClass"});
    if (tf_peek(user, {"spec", "nodeClassRef", "kind"}) != "GPUNodeClass") return {};
    return tf_peek(user, {"spec", "nodeClassRef", "name"});
  }
  static Names affected(const Keys& /*keys*/, const Change& change, const Snapshot& /*observed*/) {
    return {{"", class_of(*change.object)}};
  }

  void run() {
    check_spec(self["spec"]);
    for (const std::string& kind : tf_list(legacy ? "GPUPool" : "GPUPool,GPUNodeClaim")) {
      for (const Json* user : observed.list(kind)) {
        if (class_of(*user) == self.meta.name) check_user(*user, printable(peek_label(kind, *user)));
      }
    }
  }

 private:
  static void check_spec(const Cursor& spec) {
    tf_word(spec["osImageType"], {"Private", "Public", "System"});
    tf_word(spec["metadataOptions"]["httpTokens"], {"required", "optional"});
    for (const Cursor& disk : spec["blockDeviceMappings"].items()) {
      const Cursor size = disk["ebs"]["volumeSize"];
      if (size && size.quantity() <= Quantity()) throw size.expected("a positive size");
    }
    for (const char* terms : {"osImageSelectorTerms", "subnetSelectorTerms", "securityGroupSelectorTerms"}) {
      for (const Cursor& term : spec[terms].items()) {
        if (term["id"].text().empty() && term["name"].text().empty() && term["tags"].members().empty()) {
          throw term.error("selects nothing: it has no id, name or tags");
        }
      }
    }
  }

  void check_user(const Json& user, const std::string& label) {
    if (self.meta.deleting) warn("in-use", "InUse", "is being deleted while " + label + " names it");
    if (kind_of(user) == "GPUPool" &&
        tf_peek(user, {"spec", "nodeManagerConfig", "provisioningMode"}) != "Provisioned") {
      warn("unused", "UnusedReference", label + " names it, but its provisioningMode is not Provisioned");
    }
  }
};

}  // namespace detail

namespace tensor_fusion {

GPUALLOC_DECL Planner node_class_planner(const Keys& keys) {
  return detail::tf_planner<detail::TfNodeClassPass>(keys, "GPUNodeClass", "GPUNodeClass,GPUPool,GPUNodeClaim");
}

}  // namespace tensor_fusion
}  // namespace gpualloc
