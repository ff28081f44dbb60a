#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <gpualloc/core/detail/optional_member.hpp>
#include <gpualloc/devices/choosers.hpp>
#include <gpualloc/devices/detail/order.hpp>
#include <gpualloc/devices/policy.hpp>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

namespace gpualloc {
namespace detail {

/// The least that a node of one kind must have free to be worth judging. The default asks for nothing.
struct Need {
  bool possible = true;
  std::int64_t usable = 0;  // Healthy devices with a free slot and, on each, `memory` and `cores`.
  std::int64_t idle = 0;    // Healthy devices that are not in use.
  std::int64_t memory = 0;
  std::int64_t cores = 0;
  Amounts charged{};  // To the quota, over all the devices.
};

/// A matcher whose policy is chosen at run time: one indirect call for a node and a request.
class AnyMatcher {
 public:
  AnyMatcher(const AnyMatcher&) = delete;
  AnyMatcher& operator=(const AnyMatcher&) = delete;
  virtual ~AnyMatcher() = default;

  [[nodiscard]] std::string_view word() const noexcept { return word_; }
  [[nodiscard]] bool adds_to_score() const noexcept { return adds_to_score_; }
  [[nodiscard]] bool prunes() const noexcept { return prunes_; }
  [[nodiscard]] bool checks_ids() const noexcept { return prunes_ && checks_ids_; }

  /// Orders the vendor's devices and appends the picks for one request. False, with the misses, if it cannot.
  virtual bool match(const Job& job, Scratch& scratch) const = 0;
  [[nodiscard]] virtual float score(const Outcome& outcome) const = 0;
  /// `kinds` has one idle device of each kind that the node has.
  [[nodiscard]] virtual Need need(const Job& job, Scratch& scratch, std::span<const DeviceState> kinds) const = 0;
  [[nodiscard]] virtual Share share(const Request& request, const DeviceState& device) const = 0;
  /// Whether equal policies can be known to judge alike, so that a verdict holds until its node changes.
  [[nodiscard]] virtual bool comparable() const noexcept = 0;
  [[nodiscard]] virtual bool equals(const AnyMatcher& other) const = 0;
  /// An address that stands for the policy's type, so that no RTTI is needed.
  [[nodiscard]] virtual const void* type() const noexcept = 0;

 protected:
  AnyMatcher(std::string_view word, bool adds_to_score, bool prunes, bool checks_ids)
      : word_(word), adds_to_score_(adds_to_score), prunes_(prunes), checks_ids_(checks_ids) {}

 private:
  std::string word_;
  bool adds_to_score_;
  bool prunes_;
  bool checks_ids_;
};

/// The one engine, for one policy.
template <VendorPolicy Policy>
class Matcher final : public AnyMatcher {
 public:
  explicit Matcher(Policy policy)
      : AnyMatcher(policy.word(), has_score, prunable, checks<check::Id>), policy_(std::move(policy)) {}

  bool match(const Job& job, Scratch& scratch) const override {
    Search<Policy> search(policy_, job, scratch);
    const Request& request = *job.request;
    const std::int64_t present = std::ssize(search.devices());
    scratch.out_of = present;
    const std::int64_t wanted = present == 0 ? request.count : fewest(request, search.devices());
    if (wanted > present) return search.refuse({Misfit::too_few_devices, wanted, present});
    if (job.followed) std::ignore = search.order();
    GPUALLOC_CHECK_OPTIONAL_CALL(Policy, policy_, choose, search);
    if constexpr (requires { policy_.choose(search); }) {
      return policy_.choose(search);
    } else {
      return choose::first(search);
    }
  }

  [[nodiscard]] float score([[maybe_unused]] const Outcome& outcome) const override {
    GPUALLOC_CHECK_OPTIONAL_CALL(Policy, policy_, score, outcome);
    if constexpr (has_score) {
      return rounded(policy_.score(outcome));
    } else {
      return 0;
    }
  }

  [[nodiscard]] Need need(const Job& job, Scratch& scratch, std::span<const DeviceState> kinds) const override {
    if constexpr (prunable) {
      const SearchBase search(job, scratch);
      const std::int64_t count = fewest(*job.request, kinds);
      Need least{.possible = false};
      for (const DeviceState& kind : kinds) {
        if (checks<check::Model> && !search.admits_model(kind)) continue;
        const Need one = need_of(*job.request, kind, count, job.preferences->devices.mutex);
        least = least.possible ? smaller(least, one) : one;
      }
      return least;
    } else {
      return {};
    }
  }

  [[nodiscard]] Share share(const Request& request, const DeviceState& device) const override {
    GPUALLOC_CHECK_OPTIONAL_CALL(Policy, policy_, cores_of, device);
    return policy_.share(request, device);
  }

  [[nodiscard]] bool comparable() const noexcept override {
    return std::equality_comparable<Policy> || std::is_empty_v<Policy>;
  }

  [[nodiscard]] bool equals(const AnyMatcher& other) const override {
    if (&other == this) return true;
    if (other.type() != type()) return false;
    if constexpr (std::equality_comparable<Policy>) {
      return policy_ == static_cast<const Matcher&>(other).policy_;
    } else {
      return std::is_empty_v<Policy>;
    }
  }

  [[nodiscard]] const void* type() const noexcept override {
    static char tag = 0;  // Not const, so that no linker merges it with another policy's.
    return &tag;
  }

 private:
  GPUALLOC_CHECK_OPTIONAL_FLAG(Policy, prunable);
  GPUALLOC_CHECK_OPTIONAL_FLAG(Policy, scores_share);

  using List = typename Policy::Checks;
  template <class Check>
  static constexpr bool checks = List::template has<Check>;
  static constexpr bool has_score = requires(const Policy& policy, const Outcome& outcome) { policy.score(outcome); };
  static constexpr bool prunable = requires { requires Policy::prunable; };

  [[nodiscard]] std::int64_t fewest(const Request& request,
                                    [[maybe_unused]] std::span<const DeviceState> devices) const {
    GPUALLOC_CHECK_OPTIONAL_CALL(Policy, policy_, fewest, request, devices);
    if constexpr (requires { policy_.fewest(request, devices); }) {
      return policy_.fewest(request, devices);
    } else {
      return request.count;
    }
  }

  [[nodiscard]] Need need_of(const Request& request, const DeviceState& kind, std::int64_t count, bool mutex) const {
    const Share wanted = policy_.share(request, kind);
    Need need;
    if constexpr (checks<check::Health>) {
      bool own_cores = true;
      if constexpr (requires { policy_.cores_of(kind); }) own_cores = policy_.cores_of(kind) == kind.total.cores;
      const bool all_cores = own_cores && wanted.cores == 100 && kind.total.cores == 100;
      const bool alone = checks<check::Idle> || (checks<check::Mutex> && mutex) || (checks<check::Whole> && all_cores);
      if (alone) need.idle = count;
      if (checks<check::Slots>) need.usable = count;
      if (checks<check::Memory>) need.memory = wanted.memory;
      if (checks<check::Cores> && own_cores) {
        const std::int64_t least = checks<check::Spent> && kind.total.cores > 0 ? 1 : 0;
        need.cores = std::max(wanted.cores, least);
      }
    }
    // An instance of a partitioned device is charged by its profile, not by what was asked for.
    if (checks<check::WithinQuota> && !kind.partitioned) {
      const auto times = std::min<std::int64_t>(count, most_devices);
      need.charged = {0, wanted.memory * times, wanted.cores * times};
    }
    return need;
  }

  static constexpr Need smaller(const Need& a, const Need& b) noexcept {
    return {true,
            std::min(a.usable, b.usable),
            std::min(a.idle, b.idle),
            std::min(a.memory, b.memory),
            std::min(a.cores, b.cores),
            {0, std::min(a.charged.memory, b.charged.memory), std::min(a.charged.cores, b.charged.cores)}};
  }

  Policy policy_;
};

}  // namespace detail

/// Any `VendorPolicy` behind one type, with the matcher that is compiled for it. Copies share it.
class AnyPolicy {
 public:
  template <class Policy>
    requires(!std::same_as<Policy, AnyPolicy>) && VendorPolicy<Policy>
  AnyPolicy(Policy policy) : matcher_(std::make_shared<const detail::Matcher<Policy>>(std::move(policy))) {}

  [[nodiscard]] std::string_view word() const noexcept { return matcher_->word(); }
  [[nodiscard]] Share share(const Request& request, const DeviceState& device) const {
    return matcher_->share(request, device);
  }

  friend bool operator==(const AnyPolicy& a, const AnyPolicy& b) { return a.matcher_->equals(*b.matcher_); }

  /// For the library's own use.
  friend const detail::AnyMatcher& matcher_of(const AnyPolicy& policy) noexcept { return *policy.matcher_; }

 private:
  std::shared_ptr<const detail::AnyMatcher> matcher_;
};

}  // namespace gpualloc
