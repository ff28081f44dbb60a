#pragma once

#include <cstdint>
#include <gpualloc/devices/misfit.hpp>
#include <vector>

namespace gpualloc::detail {

/// Something held against a node as a whole. It has no text: the filter that raised it words it on demand.
struct Objection {
  enum class Cause : std::uint8_t {
    held,            // Other pods would have to leave.
    out_of_service,  // Devices would have to come back.
    excluded,        // The pod is kept off the node, whatever is free on it.
    hardware,        // The node would not do even if it were idle and healthy.
    unknown,         // It could not be judged, so the pod does not go there.
    caveat,          // It could not be judged, and nobody asked for it to be: the node's verdict stands.
  };
  /// Which refusals by the node's devices an `unknown` or a `caveat` puts in doubt.
  enum class Excuse : std::uint8_t { none, use, all };

  Misfit reason{};
  Cause cause{};
  std::uint32_t item = 0;  // The filter's own: which taint, resource or term.
  std::int64_t wanted = 0;
  std::int64_t free = 0;
  Excuse excuse = Excuse::none;
  bool doubts_fit = true;   // False for a `caveat` that could only turn a "no" into a "yes".
  std::uint8_t filter = 0;  // Its place in the list of filters. The judgement fills it in.

  [[nodiscard]] constexpr bool bars() const noexcept { return cause != Cause::caveat; }
  [[nodiscard]] constexpr bool is_doubt() const noexcept { return cause >= Cause::unknown; }
};

using Objections = std::vector<Objection>;

}  // namespace gpualloc::detail
