#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <gpualloc/placement/explanation.hpp>
#include <string_view>
#include <utility>

namespace gpualloc {

/// What it would take for a pod to fit, from the least to the most.
enum class Prospect : std::uint8_t {
  fits,
  not_now,     ///< Other pods would have to leave, or devices come back into service.
  excluded,    ///< The hardware would do, but a cordon, a taint, a selector or admission keeps the pod off it.
  never_fits,  ///< The hardware would not do, even if it were idle and healthy.
};

/// `fits`, `not-now`, `excluded` or `never-fits`.
constexpr std::string_view to_string(Prospect prospect) noexcept {
  return std::array{"fits", "not-now", "excluded", "never-fits"}[static_cast<std::size_t>(prospect)];
}

namespace detail {

constexpr std::string_view in_words(Prospect prospect) noexcept {
  return std::array{"fits", "does not fit now", "is kept off every node whose hardware would do",
                    "never fits this hardware"}[static_cast<std::size_t>(prospect)];
}

/// Whether no pod's leaving would lift the objection.
constexpr bool keeps_off(Misfit reason) noexcept {
  return reason == Misfit::node_cordoned || reason == Misfit::taint || reason == Misfit::node_selector;
}

/// Of a node that does not fit. `bars` are the objections to it, and `served` says whether its devices would do now.
inline Prospect prospect_of(const NodeSpec& node, const Workload& workload, std::span<const Ruling> bars, bool served) {
  Prospect prospect = Prospect::not_now;
  for (const Ruling& bar : bars) {
    if (bar.reason == Misfit::request_not_read || (bar.reason == Misfit::host_cpu && bar.wanted > node.host.cpu) ||
        (bar.reason == Misfit::host_memory && bar.wanted > node.host.memory)) {
      return Prospect::never_fits;
    }
    if (keeps_off(*bar.reason)) prospect = Prospect::excluded;
  }
  if (served) return prospect;
  NodeSpec sound = node;
  for (Device& device : sound.devices) {
    device.healthy = true;
    device.cordoned = device.withdrawn = false;
  }
  Scratch scratch;
  const Judge judge(workload, scratch, [](std::string_view) { return Headroom{}; });
  return judge.fits(NodeState(std::move(sound))) ? prospect : Prospect::never_fits;
}

}  // namespace detail
}  // namespace gpualloc
