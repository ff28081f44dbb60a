#pragma once

#include <concepts>
#include <gpualloc/core/detail/optional_member.hpp>
#include <gpualloc/devices/detail/judge.hpp>
#include <gpualloc/placement/detail/arrivals.hpp>
#include <limits>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace gpualloc {

/// The listed nodes of a fleet, by name.
using Nodes = std::span<const NodeState* const>;

/// How to choose among the nodes that fit, in place of HAMi's node and device policies: a plain struct.
/// It decides nothing about what fits. The highest score wins; among equals, the smallest name.
///
/// - `score(node, workload, picks)` scores a node, as it is before the pod, with the devices chosen on it.
///
/// These are optional:
///
/// - `rank(node, workload, candidates, ranks)` gives each candidate `Pick` a rank in the `std::span<double>`. The
///   highest goes first; among equals, register order. Without it, the pod's device policy orders the devices.
///   Where those ranks leave a later container no room, the pod's device policy gets a try too.
/// - `observe(workload, nodes)` is called after each arrival, placed or not, and returns whether scores have changed.
///   A pod arrives once, however often it is offered.
/// - `observe_departure()` is called when a pod's last holding ends: released, cancelled or expired. It returns the
///   same. A pod departs once, and one that is confirmed, is placed again or belongs to a refused group has not
///   departed.
/// - `local = true` promises that a score depends only on the arguments, names and ids apart, and on what those two
///   have announced. It is then worked out again only for the nodes that changed. Without it, every node that survives
///   pruning is judged.
template <class S>
concept Strategy = std::move_constructible<S> && requires(const S& strategy, const NodeState& node,
                                                          const Workload& workload, std::span<const Pick> picks) {
  { strategy.score(node, workload, picks) } -> std::convertible_to<double>;
};

namespace detail {

/// A strategy that is chosen at run time.
class AnyStrategy {
 public:
  AnyStrategy() = default;
  AnyStrategy(const AnyStrategy&) = delete;
  AnyStrategy& operator=(const AnyStrategy&) = delete;
  virtual ~AnyStrategy() = default;

  /// Empty if the workload does not fit the node.
  [[nodiscard]] virtual std::optional<double> assess(const Judge& judge, const NodeState& node) const = 0;
  [[nodiscard]] virtual bool local() const noexcept = 0;

  /// Both return whether scores have changed.
  bool offered(const Owner& pod, const Workload& workload, Nodes nodes) {
    return arrivals_.arrive(pod) && observe(workload, nodes);
  }
  bool departed(const Owner& pod, bool for_good) {
    const bool first = arrivals_.depart(pod);
    if (for_good) arrivals_.forget(pod);
    return first && observe_departure();
  }

 private:
  virtual bool observe(const Workload& workload, Nodes nodes) = 0;
  virtual bool observe_departure() = 0;

  Arrivals arrivals_;
};

/// Whether taking one device can spoil the choice of another, so that a node may fit in one order and not in the next.
inline bool order_matters(const Judge& judge) {
  const std::vector<Ask>& asks = judge.workload().asks();
  if (asks.size() != 1) return !asks.empty();
  return !matcher_of(asks.front().policy).prunes() || (asks.front().request.count > 1 && judge.under_quota());
}

template <Strategy S>
class StrategyOf final : public AnyStrategy {
 public:
  explicit StrategyOf(S strategy) : strategy_(std::move(strategy)) {}

  [[nodiscard]] std::optional<double> assess(const Judge& judge, const NodeState& node) const override {
    const Workload& workload = judge.workload();
    [[maybe_unused]] const Context context{strategy_, node, workload};
    GPUALLOC_CHECK_OPTIONAL_CALL(S, strategy_, rank, node, workload, std::span<const Pick>(), std::span<double>());
    if constexpr (requires { strategy_.rank(node, workload, std::span<const Pick>(), std::span<double>()); }) {
      const auto rank = [](const void* erased, std::span<const Pick> candidates, std::span<double> ranks) {
        const auto& [strategy, state, wanted] = *static_cast<const Context*>(erased);
        strategy.rank(state, wanted, candidates, ranks);
      };
      // Binding to one NUMA node relies on the order that the pod's device policy gives.
      if (!workload.preferences.devices.numa_bind) judge.scratch().ranker = {rank, &context};
    }
    bool fits = judge.fits(node);
    const bool ranked = std::exchange(judge.scratch().ranker, {}).rank != nullptr;
    if (!fits && ranked && order_matters(judge)) fits = judge.fits(node);
    if (!fits) return std::nullopt;
    return ordered(strategy_.score(node, workload, std::span<const Pick>(judge.scratch().picks)));
  }

  [[nodiscard]] bool local() const noexcept override {
    GPUALLOC_CHECK_OPTIONAL_FLAG(S, local);
    return requires { requires S::local; };
  }

 private:
  struct Context {
    const S& strategy;
    const NodeState& node;
    const Workload& workload;
  };

  bool observe([[maybe_unused]] const Workload& workload, [[maybe_unused]] Nodes nodes) override {
    GPUALLOC_CHECK_OPTIONAL_CALL(S, strategy_, observe, workload, nodes);
    if constexpr (requires { strategy_.observe(workload, nodes); }) {
      return strategy_.observe(workload, nodes);
    } else {
      return false;
    }
  }

  bool observe_departure() override {
    GPUALLOC_CHECK_OPTIONAL_CALL(S, strategy_, observe_departure, );
    if constexpr (requires { strategy_.observe_departure(); }) {
      return strategy_.observe_departure();
    } else {
      return false;
    }
  }

  /// A NaN or an infinity would break the order, or pass for "does not fit".
  static double ordered(double value) noexcept {
    constexpr double most = std::numeric_limits<double>::max();
    return value >= -most ? std::min(value, most) : -most;
  }

  S strategy_;
};

/// The score of a node under a strategy, or HAMi's without one. Empty if the workload does not fit.
inline std::optional<double> assess(const AnyStrategy* strategy, const Judge& judge, const NodeState& node) {
  if (strategy != nullptr) return strategy->assess(judge, node);
  return judge.fits(node) ? std::optional<double>(judge.score(node)) : std::nullopt;
}

}  // namespace detail
}  // namespace gpualloc
