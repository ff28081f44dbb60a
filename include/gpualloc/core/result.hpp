#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

namespace gpualloc {

/// Why a valid call could not be granted.
enum class Reason : std::uint8_t {
  exhausted,       ///< The range or pool has too little left.
  no_fit,          ///< No node has room.
  taken,           ///< Another owner holds the value asked for.
  out_of_range,    ///< The value is outside the allocator's range.
  not_owner,       ///< The value belongs to someone else.
  not_held,        ///< The owner holds nothing: its reservation was cancelled or has expired.
  not_ready,       ///< No complete listing has been loaded.
  not_leader,      ///< This replica is a follower.
  already_bound,   ///< The pod is on a node and cannot be placed again.
  quota_required,  ///< Several clusters share a pool that has no quota.
  overlap,         ///< Two clusters hold the same addresses.
};

/// The reason as Python and the command line spell it: `no-fit`.
constexpr std::string_view to_string(Reason reason) noexcept {
  switch (reason) {
    case Reason::exhausted: return "exhausted";
    case Reason::no_fit: return "no-fit";
    case Reason::taken: return "taken";
    case Reason::out_of_range: return "out-of-range";
    case Reason::not_owner: return "not-owner";
    case Reason::not_held: return "not-held";
    case Reason::not_ready: return "not-ready";
    case Reason::not_leader: return "not-leader";
    case Reason::already_bound: return "already-bound";
    case Reason::quota_required: return "quota-required";
    case Reason::overlap: return "overlap";
  }
  return "unknown";
}

/// A reason as data, the amounts behind it (0 where there are none) and one sentence for a person.
struct Refusal {
  Reason reason{};
  std::string message{};
  std::int64_t wanted = 0;
  std::int64_t free = 0;
};

/// Thrown only by reading the value of a refused `Result`.
class Refused : public std::runtime_error {
 public:
  explicit Refused(Refusal refusal) : std::runtime_error(refusal.message), refusal_(std::move(refusal)) {}
  [[nodiscard]] const Refusal& refusal() const noexcept { return refusal_; }

 private:
  Refusal refusal_;
};

/// A value, or the refusal that stands in its place. `Result<>` has no value.
template <class T = std::monostate>
class [[nodiscard]] Result {
 public:
  Result() = default;
  Result(T value) : outcome_(std::move(value)) {}
  Result(Refusal refusal) : outcome_(std::move(refusal)) {}

  explicit operator bool() const noexcept { return outcome_.index() == 0; }

  /// @throws Refused if there is no value, as do `*` and `->`.
  const T& value() const& {  // NOLINT(modernize-use-nodiscard): calling it only to throw is a fair use.
    require();
    return std::get<0>(outcome_);
  }
  T value() && {
    require();
    return std::get<0>(std::move(outcome_));
  }
  const T& operator*() const& { return value(); }
  T operator*() && { return std::move(*this).value(); }
  const T* operator->() const { return &value(); }

  /// Requires a refused result.
  [[nodiscard]] const Refusal& refusal() const { return std::get<1>(outcome_); }

 private:
  void require() const {
    if (!*this) throw Refused(refusal());
  }

  std::variant<T, Refusal> outcome_;
};

}  // namespace gpualloc
