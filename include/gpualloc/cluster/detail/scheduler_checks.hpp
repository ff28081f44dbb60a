#pragma once

#include <gpualloc/cluster/detail/state.hpp>
#include <gpualloc/kube/detail/scheduling.hpp>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// kube-scheduler's basic filters, for one pod. The state and the pod must outlive it.
class SchedulerChecks {
 public:
  /// What a node has left for the pod.
  struct Room {
    HostAmounts host;
    std::int64_t pods;
    std::int64_t copies = 0;  // Of the pod itself, that are counted.
  };

  /// What `self` holds counts as free. @throws Error if the tolerations or the affinity are malformed.
  SchedulerChecks(const ClusterState& state, const kube::Pod& pod, const Cursor& object, const Owner* self)
      : state_(&state),
        pod_(&pod),
        self_(self),
        wishes_(NodeWishes::read(object)),
        host_(host_use(pod)),
        ports_(host_ports_of(pod)) {}

  [[nodiscard]] Room room(const NodeState& node) const {
    Room left{node.host(), state_->nodes.find(node.name())->most_pods.value_or(INT32_MAX)};
    FleetAccess::each_holding(node, [&](const Owner& owner, const Booking& booking) {
      if (!is_self(owner)) take(left, booking.allocation.host);
    });
    return left;
  }

  void add_copy(Room& left) const noexcept {
    take(left, host_);
    ++left.copies;
  }

  /// The objections that the node's labels, taints and cordon raise.
  [[nodiscard]] std::vector<Ruling> exclusions(const NodeState& node) const {
    const KnownNode& known = *state_->nodes.find(node.name());
    std::vector<Ruling> found;
    const auto object = [&](Misfit reason, std::string message) {
      found.push_back({.reason = reason, .message = std::move(message)});
    };
    const kube::Taint cordon{"node.kubernetes.io/unschedulable", "", "NoSchedule"};
    if (known.unschedulable && !wishes_.tolerates(cordon))
      found.push_back(ruling_of({.misfit = Misfit::node_cordoned}));
    for (const kube::Taint& taint : known.taints) {
      if (wishes_.tolerates(taint) || (known.unschedulable && taint.key == cordon.key)) continue;
      const std::string text = concat(taint.key, taint.value.empty() ? "" : "=", taint.value, ':', taint.effect);
      object(Misfit::taint, concat("taint ", printable(text), " is not tolerated"));
    }
    if (!pod_->node_name.empty() && pod_->node_name != node.name())
      object(Misfit::node_selector, "nodeName names " + quote(pod_->node_name));
    for (const auto& [key, value] : pod_->node_selector) {
      const auto label = known.meta.label(key);
      if (label == value) continue;
      object(Misfit::node_selector, concat("nodeSelector wants ", printable(concat(key, '=', value)), "; the node has ",
                                           label ? quote(*label) : "no such label"));
      break;
    }
    if (wishes_.affinity && !wishes_.affinity->matches(known.meta))
      object(Misfit::node_selector, "no term of the required node affinity matches");
    return found;
  }

  /// The objections that other pods raise. A node that lists no CPU or no memory is not checked for it.
  [[nodiscard]] std::vector<Ruling> shortages(const NodeState& node, const Room& left) const {
    std::vector<Ruling> found;
    const auto test = [&](Misfit reason, std::string_view what, std::int64_t wanted, std::int64_t free,
                          std::string_view unit) {
      if (wanted <= 0 || wanted <= free) return;
      found.push_back({"", reason, wanted, free,
                       concat(what, ": ", wanted, unit, " wanted, ", std::max<std::int64_t>(free, 0), unit, " free")});
    };
    if (node.host().cpu > 0) test(Misfit::host_cpu, "CPU", host_.cpu, left.host.cpu, "m");
    if (node.host().memory > 0) test(Misfit::host_memory, "host memory", host_.memory, left.host.memory, "Mi");
    test(Misfit::pod_count, "pods", 1, left.pods, "");
    for (const HostPort& port : ports_) {
      const std::vector<Owner> others = holders(node, port);
      if (others.empty() && left.copies == 0) continue;
      const std::string holder = others.empty() ? "the same pod's last copy" : pod_label(others.front());
      found.push_back({"", Misfit::host_port, port.number, 0, concat(port.text(), " is in use by ", holder)});
    }
    return found;
  }

  [[nodiscard]] std::vector<Ruling> objections(const NodeState& node) const {
    std::vector<Ruling> found = exclusions(node);
    for (Ruling& one : shortages(node, room(node))) found.push_back(std::move(one));
    return found;
  }

  /// The pods that use one of the pod's host ports on the node.
  [[nodiscard]] std::vector<Owner> port_holders(const NodeState& node, std::int64_t number) const {
    std::set<Owner> all;
    for (const HostPort& port : ports_) {
      if (port.number != number) continue;
      for (Owner& owner : holders(node, port)) all.insert(std::move(owner));
    }
    return {all.begin(), all.end()};
  }

 private:
  [[nodiscard]] bool is_self(const Owner& owner) const noexcept { return self_ != nullptr && owner.is(*self_); }

  [[nodiscard]] std::vector<Owner> holders(const NodeState& node, const HostPort& port) const {
    std::vector<Owner> owners = state_->ports.holders(node.name(), port);
    std::erase_if(owners, [&](const Owner& owner) { return is_self(owner); });
    return owners;
  }

  /// It stops at the bottom of the range, since a node may hold any number of pods.
  static void take(Room& left, const HostAmounts& used) noexcept {
    left.host = {std::max(left.host.cpu - used.cpu, -largest_amount),
                 std::max(left.host.memory - used.memory, -largest_amount)};
    --left.pods;
  }

  const ClusterState* state_;
  const kube::Pod* pod_;
  const Owner* self_;
  NodeWishes wishes_;
  HostAmounts host_;
  std::vector<HostPort> ports_;
};

}  // namespace gpualloc::detail
