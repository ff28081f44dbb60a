#pragma once

#include <array>
#include <gpualloc/placement/adaptive.hpp>
#include <gpualloc/placement/best_fit.hpp>
#include <gpualloc/placement/fgd.hpp>
#include <string_view>

namespace gpualloc {

/// `hami` is HAMi's own node and device policies, and the default.
inline constexpr std::array<std::string_view, 4> strategy_names{"hami", "best-fit", "fgd", "adaptive"};

/// Gives a `Fleet` or a `Cluster` the strategy of that name. @throws Error if there is none.
template <class Target>
void set_strategy(Target& target, std::string_view name) {
  if (name == "hami") {
    target.reset_strategy();
  } else if (name == "best-fit") {
    target.set_strategy(strategy::BestFit());
  } else if (name == "fgd") {
    target.set_strategy(strategy::Fgd());
  } else if (name == "adaptive") {
    target.set_strategy(strategy::Adaptive());
  } else {
    throw Error({{}, "strategy"},
                detail::concat(detail::quote(name), " is not one of ", detail::join(strategy_names, ", ")));
  }
}

}  // namespace gpualloc
