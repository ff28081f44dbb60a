#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/devices/matcher.hpp>
#include <gpualloc/devices/node_state.hpp>
#include <tuple>
#include <utility>
#include <vector>

namespace gpualloc {

/// One container's request of one vendor.
struct Ask {
  AnyPolicy policy;
  Request request{};
  std::uint16_t container = 0;  ///< Its position in the pod, init containers first.
  Role role = Role::app;

  friend bool operator==(const Ask&, const Ask&) = default;
};

/// All that one pod asks for. It goes on one node, whole or not at all.
class Workload {
 public:
  Workload() = default;

  /// A pod of one container.
  Workload(AnyPolicy policy, Request request) { add({std::move(policy), std::move(request)}); }

  /// @throws Error if an amount is out of range, or the container already asks that vendor.
  void add(Ask ask) {
    const Request& request = ask.request;
    if (request.count < 1 || request.count > INT32_MAX) {
      throw Error({"request", "count"}, detail::concat(request.count, " is not from 1 to ", INT32_MAX));
    }
    if (request.percent < 0 || request.percent > 100) {
      throw Error({"request", "percent"}, detail::concat(request.percent, " is not from 0 to 100"));
    }
    detail::require_amount(request.memory, {"request", "memory"});
    detail::require_amount(request.cores, {"request", "cores"});
    const auto key = [](const Ask& one) {
      return std::tuple(one.role != Role::sidecar, one.role == Role::app, one.container, one.policy.word());
    };
    const auto at = std::find_if(asks_.begin(), asks_.end(), [&](const Ask& other) { return key(other) >= key(ask); });
    if (at != asks_.end() && key(*at) == key(ask)) {
      throw Error({"request", "container"},
                  detail::concat(ask.container, " already asks for ", detail::quote(ask.policy.word())));
    }
    if (asks_.size() == detail::most_grants) throw Error({"workload", "requests"}, "there are more than 4096");
    detail::sort_ids(ask.request.ids);
    asks_.insert(at, std::move(ask));
  }

  /// In the order in which they are placed: sidecars, init containers, app containers; within one, by word.
  /// The ids of their selectors are sorted.
  [[nodiscard]] const std::vector<Ask>& asks() const noexcept { return asks_; }

  Preferences preferences{};
  HostAmounts host{};       ///< Charged to the node, and seen by strategies.
  bool check_host = false;  ///< Whether a node must have `host` free. In Kubernetes, kube-scheduler checks that.

  friend bool operator==(const Workload&, const Workload&) = default;

 private:
  std::vector<Ask> asks_;
};

}  // namespace gpualloc
