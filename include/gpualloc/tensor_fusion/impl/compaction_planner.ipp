#pragma once

#include <algorithm>
#include <gpualloc/tensor_fusion/compaction_planner.hpp>
#include <gpualloc/tensor_fusion/detail/bought_nodes.hpp>
#include <gpualloc/tensor_fusion/detail/duration.hpp>
#include <gpualloc/tensor_fusion/detail/labels.hpp>
#include <gpualloc/tensor_fusion/detail/membership.hpp>
#include <map>
#include <string>
#include <vector>

namespace gpualloc {
namespace detail {

struct TfCompactionPass : TfPass {
  /// It goes by the clock, not by events.
  static Names affected(const Keys& /*keys*/, const Change& /*change*/, const Snapshot& /*observed*/) { return {}; }

  void run() {
    const Cursor block = self["spec"]["nodeManagerConfig"]["nodeCompaction"];
    const Duration period = tf_duration(block ? block["period"].text("5m") : "").value_or(std::chrono::minutes(1));
    requeue(period);
    // The time is stored in whole seconds, so a shorter period would make every pass write.
    const auto last = self["status"]["lastCompactionTime"].time();
    const bool due = !last || after(*last, std::max<Duration>(period, std::chrono::seconds(1))) <= now;
    const auto manual = parse_rfc3339(self.meta.annotation(keys.manual_compaction).value_or(""));
    if (self.meta.deleting || !(due || (manual && after(*manual, tf_soon) > now)) || is_busy()) return;
    compact();
    if (!due) return;
    Json status;
    status["lastCompactionTime"] = format_rfc3339(now);
    write_status(self.json(), std::move(status), "compaction has run");
  }

 private:
  [[nodiscard]] bool is_busy() const {
    if (legacy) {
      return std::ranges::any_of(observed.labelled("GPUNode", keys.managed_by, self.meta.name), [](const Json* node) {
        return tf_awaits_node(*node) || (tf_is_bought(*node) && is_deleting(*node));
      });
    }
    return std::ranges::any_of(
        observed.labelled("GPUNodeClaim", keys.managed_by, self.meta.name),
        [](const Json* claim) { return is_deleting(*claim) || tf_peek(*claim, {"status", "phase"}) != "Bound"; });
  }

  [[nodiscard]] const Json* node_of(const Json& gpu_node) const {
    return observed.find("Node", {"", tf_node_name(gpu_node)});
  }

  [[nodiscard]] bool has_workers(const Json& node, const std::vector<std::string>& gpus) const {
    const auto works = [&](const Json* pod) {
      return peek_label_value(*pod, keys.component) == "worker" && !tf_has_stopped(*pod);
    };
    const auto is_held = [&](const std::string& gpu) { return !tf_holders_of(observed, gpu, keys).empty(); };
    return std::ranges::any_of(observed.labelled("Pod", bound_to, peek_meta(node, "name")), works) ||
           std::ranges::any_of(gpus, is_held);
  }

  /// Whether an earlier pass gave the GPUNode up, or it is going for another reason.
  [[nodiscard]] bool is_leaving(const std::string& name, bool claimed) const {
    const Json* gpu_node = observed.find("GPUNode", {"", name});
    const Json* node = gpu_node == nullptr ? nullptr : node_of(*gpu_node);
    if (node == nullptr || is_deleting(*node) || is_deleting(*gpu_node)) return true;
    const std::string claim = peek_label_value(*gpu_node, keys.node_provisioner);
    return peek_label_value(*node, keys.should_delete) == "true" ||
           (claimed && !legacy && !claim.empty() && observed.find("GPUNodeClaim", {"", claim}) == nullptr);
  }

  [[nodiscard]] bool is_idle(const TfObject& node, const std::vector<std::string>& gpus) const {
    const Json* core = node_of(node.json());
    const bool guarded =
        node.label_of(keys.do_not_disrupt) == "true" || peek_label_value(*core, keys.do_not_disrupt) == "true";
    const bool old = node.meta.created && after(*node.meta.created, std::chrono::minutes(5)) <= now;
    return node.phase() == "Running" && old && !guarded && node["status"]["totalGPUPods"].integer() == 0 &&
           !has_workers(*core, gpus);
  }

  void compact() {
    for (const char* kind : {"Node", "GPUNode", "Pod"}) std::ignore = observed.find(kind, {});  // All must be listed.
    const bool claimed = tf_provisioning_mode(self) != "AutoSelect";
    const TfResources least = TfResources::read(self["spec"]["capacityConfig"]["minResources"]);
    const TfResources warm = TfResources::read(self["spec"]["capacityConfig"]["warmResources"]);
    TfCapacity sum;
    std::map<std::string, std::vector<std::string>> gpus_of;  // Of the nodes that stay.
    for (const TfObject& gpu : read(observed.labelled("GPU", keys.gpu_pool, self.meta.name))) {
      attempt([&] {
        const Cursor status = gpu["status"];
        const std::string host = status["nodeSelector"][hostname_label].text();
        const std::string node(gpu.meta.label(keys.managed_by).value_or(host));
        const bool ours = status["usedBy"].text(legacy ? "tensor-fusion" : "") == "tensor-fusion";
        if (!ours || gpu.meta.deleting || is_leaving(node, claimed)) return;
        gpus_of[node].push_back(gpu.meta.name);
        if (gpu.meta.annotation(keys.gpu_missing_since)) return;
        sum = sum + TfCapacity{TfResources::read(status["capacity"]), TfResources::read(status["available"])};
      });
    }
    for (const TfObject& node : read(observed.labelled("GPUNode", keys.pool_prefix + self.meta.name, "true"))) {
      attempt([&] {
        const TfResources size = TfResources::read(node["status"], "total");
        const auto gpus = gpus_of.find(node.meta.name);
        if (gpus == gpus_of.end() || size.tflops <= Quantity() || size.vram <= Quantity()) return;
        if (!(sum.available - size).covers(warm) || !(sum.total - size).covers(least)) return;
        if (!is_idle(node, gpus->second) || !give_up(node, claimed)) return;
        sum.available = sum.available - size;
        sum.total = sum.total - size;
      });
    }
    if (!claimed || actions.empty()) return;
    Json body;
    body["metadata"]["annotations"][keys.last_sync] = format_rfc3339(now);
    patch(self.json(), std::move(body), "nodes were given up");
  }

  bool give_up(const TfObject& node, bool claimed) {
    const std::string why = concat("node ", printable(node.meta.name), " is idle, and the pool has enough without it");
    depends_on_release = true;
    if (!claimed) {
      Json body;
      body["metadata"]["labels"][keys.should_delete] = "true";
      return patch(*node_of(node.json()), std::move(body), why);
    }
    if (legacy && !tf_is_bought(node.json())) return false;
    const Json* order =
        legacy ? &node.json() : observed.find("GPUNodeClaim", {"", node.label_of(keys.node_provisioner)});
    if (order == nullptr || !remove(*order, why)) return false;
    event(self.json(), "Normal", "Compaction", why);
    return true;
  }
};

}  // namespace detail

namespace tensor_fusion {

GPUALLOC_DECL Planner compaction_planner(const Keys& keys) {
  return detail::tf_planner<detail::TfCompactionPass>(keys, "GPUPoolCompaction",
                                                      "GPUPool,GPUNode,GPU,Node,GPUNodeClaim,Pod");
}

}  // namespace tensor_fusion
}  // namespace gpualloc
