#pragma once

#include <cstdint>
#include <gpualloc/core/config.hpp>
#include <gpualloc/kube/json.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc::dra {

/// What becomes of a pod's claims on one node.
enum class Outcome : std::uint8_t {
  allocated,     ///< There are devices for all of them.
  unfit,         ///< There are not.
  invalid_pool,  ///< There are not, and the node sees a pool that contradicts itself.
  error,         ///< Kubernetes would end the pod's whole attempt, whatever the other nodes have.
  undecided,     ///< The search ran out of steps, or the answer depends on something that is not supported.
};

constexpr std::string_view to_string(Outcome outcome) noexcept {
  switch (outcome) {
    case Outcome::allocated: return "allocated";
    case Outcome::unfit: return "unfit";
    case Outcome::invalid_pool: return "invalid-pool";
    case Outcome::error: return "error";
    case Outcome::undecided: return "undecided";
  }
  return "unknown";
}

struct SearchOptions {
  /// Pick what Kubernetes would. Otherwise: the smallest device, and the partition that rules out the fewest others.
  bool first_fit = false;
  /// The most steps that the search may take on one node.
  std::int64_t budget = 5'000'000;
};

/// The devices of a node that one check keeps from a request. Each device counts for the first check that it fails.
struct Rejection {
  /// In order: `class`, `selector`, `selector-error`, `size`, `unsupported`, `in-use`, `capacity`, `counter`, `taint`,
  /// `constraint`.
  std::string check{};
  std::string subject{};  ///< Which class, selector, capacity, counters, taint or attribute.
  std::int64_t devices = 0;
  std::vector<std::string> holders{};  ///< The claims that hold those devices, or what they need.
  std::string message{};
};

/// What a node has for one request, or one alternative of it, taken alone.
struct RequestReasons {
  std::string request{};  ///< `claim/request` or `claim/request/alternative`
  std::int64_t wanted = 0;
  std::int64_t available = 0;
  std::vector<Rejection> rejections{};
  std::string message{};
};

struct Verdict {
  Outcome result{};
  std::string cause{};  ///< Empty if allocated, or one word such as `in-use`, `taint`, `constraint` or `missing-class`.
  std::string message{};
  /// Higher is better. The whole part is Kubernetes' score for the alternatives used; the fraction is how many of the
  /// selected devices are already unavailable, so that the best node is the fullest.
  double score = 0;
  std::vector<Json> allocations{};  ///< If allocated, a `status.allocation` for each claim.
  std::vector<RequestReasons> reasons{};
};

/// A verdict without its devices and reasons.
struct NodeOutcome {
  std::string node{};
  Outcome result{};
  double score = 0;
};

GPUALLOC_DECL void to_json(Json& out, const RequestReasons& reasons);
GPUALLOC_DECL void to_json(Json& out, const Verdict& verdict);

}  // namespace gpualloc::dra

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/dra/impl/verdict.ipp>
#endif
