#pragma once

#include <gpualloc/cluster/detail/kinds.hpp>
#include <set>
#include <string>
#include <vector>

namespace gpualloc::detail {

/// Nodes that were sent whole and that no listing or event has shown, such as an autoscaler's templates. They are in
/// the cluster only while this lasts, so that they are judged as any other node is, and leave no trace.
class Guests {
 public:
  Guests(Follower& cluster, ClusterState& state) : cluster_(&cluster), state_(&state) {}
  Guests(const Guests&) = delete;
  Guests& operator=(const Guests&) = delete;
  ~Guests() {
    for (auto name = names_.rbegin(); name != names_.rend(); ++name) forget_node(*state_, *name);
  }

  /// False, with nothing done, if the cluster knows the node. One that cannot be read has no devices.
  bool take_in(const Json& node, const std::string& name, Time now) {
    const Owner id("", name);
    if (state_->store->versions("Node").find(id) != nullptr) return false;
    names_.insert(name);
    std::vector<Finding> unheard;
    see_node(*state_, StoredNode::read(node), {*cluster_, id, now, true, unheard});
    return true;
  }

  [[nodiscard]] bool has(std::string_view name) const { return names_.contains(name); }

 private:
  Follower* cluster_;
  ClusterState* state_;
  std::set<std::string, std::less<>> names_;
};

}  // namespace gpualloc::detail
