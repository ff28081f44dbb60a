#pragma once

#include <algorithm>
#include <gpualloc/core/finding.hpp>
#include <gpualloc/core/time.hpp>
#include <gpualloc/kube/action.hpp>
#include <optional>
#include <string>
#include <vector>

namespace gpualloc {

/// What one pass of a reconciler would do. It holds no write that the observed objects already satisfy.
/// Carry out the actions in order; if one fails, stop, observe and plan again.
struct Plan {
  std::vector<Action> actions{};
  std::optional<Duration> requeue_after{};  ///< Empty: plan again only on an event.
  std::optional<std::string> error{};       ///< The pass failed. Carry out its actions, then retry with back-off.
  std::vector<Finding> findings{};

  /// Whether only a delay, events, host work or a retry count remain.
  [[nodiscard]] bool settled() const {
    return std::ranges::all_of(actions, [](const Action& action) {
      return action.verb == Verb::event || action.verb == Verb::host || action.counts_retry;
    });
  }

  friend bool operator==(const Plan&, const Plan&) = default;
};

}  // namespace gpualloc
