#pragma once

#include <algorithm>
#include <gpualloc/tensor_fusion/detail/hypervisor.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace gpualloc::detail {

/// The part of a GPUNode's pass that has the host create, replace or remove the node's hypervisor pod.
class TfHypervisorCare {
 public:
  static void check(const Cursor& options) {
    std::ignore = options["hypervisor_namespace"].required().text();
    std::ignore = options["hypervisor_max_crash_count"].integer(0, 0);
    std::ignore = options["wait_for_device_plugin"].boolean();
    tf_word(options["isolation_policy"], {"static", "dynamic"});
  }

  static bool is_device_plugin(const Json& pod) {
    return peek_label_value(pod, "app") == "nvidia-device-plugin-daemonset";
  }

  TfHypervisorCare(TfPass& pass, const TfObject& node, const TfObject& pool)
      : pass_(&pass), node_(&node), wanted_(pass, pool, tf_revisions(pool, pass.keys)) {
    const auto names = tf_hypervisor_names(pass.self.meta.name);
    name_ = {pass.options["hypervisor_namespace"].text(), names[pass.legacy ? 1 : 0]};
    const auto found = tf_find_hypervisor(pass.observed, pass.self, name_.ns);
    if (!found) return;
    pod_.emplace(found->json());
    if (pod_->meta.ns == name_.ns) return;
    pass.report("namespace",
                Error({pod_->label}, concat("is not in ", quote(name_.ns),
                                            ", the option hypervisor_namespace, where its replacement would go")));
  }

  /// Why the node cannot serve; empty if it can.
  std::string run() {
    const bool node_ready = Conditions((*node_)["status"]["conditions"]).is_true("Ready");
    if (!node_ready) {
      if (pass_->legacy) tend();
      // The limiters of the node's workers depend on a running hypervisor, and the node may be back in a moment.
      return do_without(!pass_->legacy && pod_ && pod_->state != "Running", "the node is not ready");
    }
    return lacks_device_plugin() ? do_without(pod_.has_value(), "the node's device plugin is not running") : tend();
  }

 private:
  std::string do_without(bool remove, std::string why) {
    if (remove && !pod_->meta.deleting) ask_host("remove-hypervisor", why);
    pass_->requeue(tf_soon);
    return why;
  }

  [[nodiscard]] bool lacks_device_plugin() const {
    if (pass_->legacy || !pass_->options["wait_for_device_plugin"].boolean()) return false;
    const auto serves = [](const Json* pod) {
      return is_device_plugin(*pod) && tf_peek(*pod, {"status", "phase"}) == "Running";
    };
    return wanted_.vendor_of(pass_->self) == "nvidia" &&
           std::ranges::none_of(pass_->observed.labelled("Pod", bound_to, node_->meta.name), serves);
  }

  std::string tend() {
    if (!pod_) {
      if (!wanted_.block()) pass_->fail(wanted_.block().error("is missing, and a node needs a hypervisor"));
      return ask_host("create-hypervisor", "the node has no hypervisor");
    }
    if (const std::string why = why_replace(); !why.empty()) return ask_host("replace-hypervisor", why);
    return pod_->ready() ? "" : "the node's hypervisor is not ready";
  }

  /// Empty if the pod stays. A running node keeps an outdated one until the pool's rollout makes it `Pending`.
  std::string why_replace() {
    if (pod_->meta.deleting) return "the node's hypervisor is ending";
    const std::int64_t most = pass_->legacy ? 0 : pass_->options["hypervisor_max_crash_count"].integer();
    if (const std::int64_t count = restarts(); most > 0 && count > most) {
      std::string why = concat("the node's hypervisor has restarted ", count, " times");
      pass_->warn("crash-loop", "HypervisorCrashLoopRecreate", why);
      return why;
    }
    const bool running = pass_->self.phase() == "Running";
    const auto difference = wanted_.compare(*pod_, pass_->self, node_->meta, pass_->options["isolation_policy"].text());
    if (difference.mislabelled) pass_->report("mislabelled", tf_mislabelled(*pod_, pass_->keys));
    if (difference.arguments && (!running || wanted_.synced())) return "the node's hypervisor has another isolation";
    if (running) return {};
    if (pod_->stopped()) return "the node's hypervisor has stopped";
    return difference.hash ? "the node's hypervisor is out of date" : "";
  }

  [[nodiscard]] std::int64_t restarts() const {
    std::int64_t most = pod_->restarts;
    for (const Cursor& container : (*pod_)["status"]["initContainerStatuses"].items()) {
      most = std::max(most, container["restartCount"].integer());
    }
    return most;
  }

  /// The option's, or else the one that the node has had so far.
  [[nodiscard]] std::string policy() const {
    std::string known = pass_->options["isolation_policy"].text();
    if (known.empty() && pod_) known = tf_argument(*pod_, "--isolation-policy");
    for (const Json* gpu : pass_->observed.labelled("GPU", pass_->keys.managed_by, pass_->self.meta.name)) {
      if (known.empty()) known = tf_peek(*gpu, {"status", "isolationPolicy"});
    }
    return lower(known) == "dynamic" ? "dynamic" : "static";
  }

  std::string ask_host(std::string_view work, std::string why) {
    Json arguments = wanted_.recipe(pass_->self, node_->meta, policy());
    arguments["namespace"] = pod_ ? pod_->meta.ns : name_.ns;
    arguments["name"] = pod_ ? pod_->meta.name : name_.name;
    if (pod_) arguments["uid"] = pod_->meta.uid;
    pass_->host(pass_->self.json(), work, std::move(arguments), why);
    pass_->depends_on_release = true;
    pass_->requeue(tf_soon);
    return why;
  }

  TfPass* pass_;
  const TfObject* node_;
  TfHypervisors wanted_;
  ObjectName name_;
  std::optional<TfPod> pod_;
};

}  // namespace gpualloc::detail
