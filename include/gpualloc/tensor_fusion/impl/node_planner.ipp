#pragma once

#include <gpualloc/tensor_fusion/detail/bought_nodes.hpp>
#include <gpualloc/tensor_fusion/detail/membership.hpp>
#include <gpualloc/tensor_fusion/node_planner.hpp>
#include <string>
#include <vector>

namespace gpualloc {
namespace detail {

struct TfNodePass : TfPass {
  static void check(const Cursor& given) { ObjectSelector::of_labels(given["node_selector"]); }

  static Names affected(const Keys& names, const Change& change, const Snapshot& all) {
    if (change.kind == "GPUPool") return names_of(all.list("Node"));
    if (change.kind == "Node") return {};
    Names nodes = names_of(all.labelled("Node", names.node_provisioner, peek_meta(*change.object, "name")));
    if (change.kind == "GPUNode") nodes.push_back({"", tf_node_name(*change.object)});
    return nodes;
  }

  void run() {
    if (const std::string name = self.label_of(keys.node_provisioner); legacy && !name.empty()) {
      return tie_to_gpu_node(name);
    }
    const bool looked_at = ObjectSelector::of_labels(options["node_selector"]).matches(self.meta);
    if (!looked_at || self["spec"]["unschedulable"].boolean()) return;
    const TfMembership membership(*this);
    const TfMembership::Choice choice = membership.choose(self.meta);
    if (choice.matching.size() > 1) {
      findings.push_back(finding("overlap", {self.label},
                                 concat("is selected by ", printable(join(choice.matching, " and ")), "; it is in ",
                                        printable(choice.rule->pool.label)),
                                 choice.matching));
    }
    drop_old_taint();
    const Json* gpu_node = observed.find("GPUNode", {"", self.meta.name});
    if (choice.known && choice.rule != nullptr) {
      join_pool(*choice.rule, gpu_node,
                gpu_node != nullptr && membership.pool_of(*gpu_node) != choice.rule->pool.meta.name);
    } else if (choice.known && gpu_node != nullptr) {
      remove(*gpu_node, "no pool selects its node");
    }
    if (!reasons.empty()) patch(self.json(), std::move(edits), join(reasons, "; "));
  }

  // The Node gets one patch, so that its resource version guards the two lists that it may replace.
  Json edits = Json::object();
  std::vector<std::string> reasons{};

 private:
  void edit(const Json& more, std::string reason) {
    if (!patch_changes(self.json(), more)) return;
    edits.merge_patch(more);
    reasons.push_back(std::move(reason));
  }

  void label_node(const std::string& key, std::string_view value, std::string reason) {
    Json body;
    body["metadata"]["labels"][key] = value;
    edit(body, std::move(reason));
  }

  void drop_old_taint() {
    Json body;
    Json& kept = body["spec"]["taints"] = Json::array();
    for (const Cursor& taint : self["spec"]["taints"].items()) {
      const bool old = taint["key"].text() == keys.used_by && taint["value"].text() == keys.prefix &&
                       taint["effect"].text() == "NoSchedule";
      if (!old) kept.push_back(taint.json());
    }
    if (!self.meta.deleting) edit(body, "remove the NoSchedule taint of earlier releases");
  }

  void join_pool(const TfNodeRule& rule, const Json* gpu_node, bool moved) {
    if (moved || (gpu_node != nullptr && is_deleting(*gpu_node))) {
      remove(*gpu_node, "its node now belongs in " + printable(rule.pool.label));
      return requeue(tf_soon);
    }
    const std::string claim = self.label_of(keys.node_provisioner);
    const std::string mode = tf_provisioning_mode(rule.pool);
    Json labels;
    const auto vendor = self.meta.label(keys.hardware_vendor);
    if (vendor || gpu_node != nullptr) labels[keys.hardware_vendor] = vendor ? Json(*vendor) : Json();
    if (!claim.empty() && (gpu_node == nullptr || mode != "AutoSelect")) labels[keys.node_provisioner] = claim;
    if (gpu_node != nullptr) {
      Json body;
      body["metadata"]["labels"] = std::move(labels);
      patch(*gpu_node, std::move(body), "it carries its node's vendor and claim");
      if (self.meta.deleting) set_phase(*gpu_node, "Destroying", "its node is being deleted");
      if (legacy) record_name(*gpu_node, Json::object());
    } else if (!self.meta.deleting) {
      create_gpu_node(rule.pool, labels, claim.empty() ? "AutoSelect" : "Provisioned");
    }
    if (self.meta.deleting || legacy) return;
    label_node(keys.node_selector_hash, rule.hash, "record the selector that matched");
    if (!claim.empty() && mode != "AutoSelect") tie_to_claim(claim, mode == "Provisioned");
  }

  void create_gpu_node(const TfObject& pool, const Json& labels, std::string_view mode) {
    Json made = child("GPUNode", self.meta.name, pool);
    made["metadata"]["labels"] = tf_pool_labels(pool.meta.name, keys);
    if (!labels.is_null()) made["metadata"]["labels"].merge_patch(labels);
    made["spec"]["manageMode"] = mode;
    create(made, printable(pool.label) + " selects the node");
    Json status;
    status["phase"] = "Pending";
    if (legacy) status["kubernetesNodeName"] = self.meta.name;
    write_status(made, std::move(status), "it is new");
  }

  /// `status` has what else the GPUNode lacks.
  void record_name(const Json& gpu_node, Json status) {
    if (self.meta.deleting) return;
    status["kubernetesNodeName"] = self.meta.name;
    write_status(gpu_node, std::move(status), "it records its node");
  }

  /// A node that v1.34.4 bought belongs to its GPUNode, whatever the pools select.
  void tie_to_gpu_node(const std::string& name) {
    const Json* found = observed.find("GPUNode", {"", name});
    if (found == nullptr)
      return report("orphaned", Error({self.label, keys.node_provisioner}, quote(name) + " is no GPUNode"));
    if (is_deleting(*found)) return;
    const TfObject gpu_node(*found);
    const std::string other = gpu_node["status"]["kubernetesNodeName"].text();
    if (!other.empty() && other != self.meta.name) {
      throw Error({self.label, keys.node_provisioner}, concat(quote(name), " is the GPUNode of node ", quote(other)));
    }
    record_name(*found, gpu_node.phase().empty() ? tf_offered_status(gpu_node) : Json::object());
    attempt([&] {
      Json body;
      body["metadata"]["ownerReferences"] = controlled_by(self, gpu_node);
      patch(self.json(), std::move(body), "its GPUNode owns it");
    });
  }

  void tie_to_claim(const std::string& name, bool as_owner) {
    const Json* claim = observed.find("GPUNodeClaim", {"", name});
    if (claim == nullptr) return label_node(keys.orphan, "true", "its claim is gone");
    if (!as_owner) return;
    attempt([&] {
      Json body;
      body["metadata"]["ownerReferences"] = controlled_by(self, TfObject(*claim));
      edit(body, "its claim owns it");
    });
  }
};

}  // namespace detail

namespace tensor_fusion {

GPUALLOC_DECL Planner node_planner(const Keys& keys) {
  return detail::tf_planner<detail::TfNodePass>(keys, "Node", "Node,GPUPool,GPUNode,GPUNodeClaim",
                                                R"({"node_selector": {}})");
}

}  // namespace tensor_fusion
}  // namespace gpualloc
