#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <gpualloc/placement/explanation.hpp>
#include <string_view>

namespace gpualloc {

/// What it would take for a pod to fit, from the least to the most; or that this cannot be told.
enum class Prospect : std::uint8_t {
  fits,
  not_now,      ///< Other pods would have to leave, or devices come back into service.
  excluded,     ///< The hardware would do, but a cordon, a taint, a selector or admission keeps the pod off it.
  never_fits,   ///< The hardware would not do, even if it were idle and healthy.
  cannot_tell,  ///< Something that was not read or judged could turn the answer either way.
};

/// `fits`, `not-now`, `excluded`, `never-fits` or `cannot-tell`.
constexpr std::string_view to_string(Prospect prospect) noexcept {
  return std::array{"fits", "not-now", "excluded", "never-fits", "cannot-tell"}[static_cast<std::size_t>(prospect)];
}

namespace detail {

constexpr std::string_view in_words(Prospect prospect) noexcept {
  return std::array{"fits", "does not fit now", "is kept off every node whose hardware would do",
                    "never fits this hardware", "cannot tell whether it fits"}[static_cast<std::size_t>(prospect)];
}

/// Of two nodes, the prospect of the pod that may go to either: a doubt beats any "no".
constexpr Prospect better(Prospect a, Prospect b) noexcept {
  const auto order = [](Prospect one) { return one == Prospect::cannot_tell ? 1 : 2 * static_cast<int>(one); };
  return order(b) < order(a) ? b : a;
}

/// Whether `a` is the worse news for two pods that must both fit: any "no" is worse than a doubt.
constexpr bool is_worse(Prospect a, Prospect b) noexcept { return better(a, b) != a; }

}  // namespace detail
}  // namespace gpualloc
