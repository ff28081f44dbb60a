#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <gpualloc/cluster/detail/judgement.hpp>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

// What an extender says of the nodes that it refuses.
namespace gpualloc::detail {

struct NodeRefusal {
  std::string member;                     // What follows a node's name in `FailedNodes`: `":"1/2 CardNotHealth",`
  std::vector<std::string_view> reasons;  // HAMi's names for them.

  NodeRefusal(std::string_view message, std::vector<std::string_view> names)
      : member(concat("\":", dump(Json(message)), ',')), reasons(std::move(names)) {}
};

/// Words each distinct refusal once, for all pods.
class RefusalWords {
 public:
  static constexpr std::uint32_t unregistered = 0;
  static constexpr std::uint32_t held_elsewhere = 1;

  RefusalWords() {
    all_.push_back({to_string(Misfit::unregistered), {to_string(Misfit::unregistered)}});
    all_.push_back({"its room is held on another node", {"RoomHeldElsewhere"}});
  }

  [[nodiscard]] const NodeRefusal& operator[](std::uint32_t number) const noexcept { return all_[number]; }

  /// Bounds its memory. It may void the numbers given so far.
  void trim() {
    if (all_.size() > 10'000) *this = {};
  }

  /// The number of the refusal of the node that was judged last. `score` is what the judgement returned.
  std::uint32_t number_of(const Judgement& judgement, Rank rank, std::optional<double> score) {
    const Scratch& scratch = judgement.filters()->hami().scratch(rank);
    const std::optional<std::uint64_t> key = judgement.barred() ? std::nullopt : tally_of(scratch);
    if (const auto known = key ? numbers_.find(*key) : numbers_.end(); known != numbers_.end()) return known->second;

    Explanation one;
    ExplanationAccess::add(one, *judgement.scenario().devices()[rank], score, scratch, judgement.objections());
    const Verdict verdict = one.verdict(0);
    std::vector<std::string_view> reasons;
    reasons.reserve(verdict.reasons.size());
    for (const auto& [reason, count] : verdict.reasons) reasons.push_back(reason);
    const auto number = static_cast<std::uint32_t>(all_.size());
    all_.emplace_back(verdict.message, std::move(reasons));
    if (key) numbers_.emplace(*key, number);
    return number;
  }

 private:
  /// Equal for two nodes only if their verdicts have one message: a mark and 7 bits for the number of devices, then 6
  /// bits for each reason and 7 for its count. Empty if that takes more than 64.
  static std::optional<std::uint64_t> tally_of(const Scratch& scratch) noexcept {
    static_assert(misfit_count <= 64);
    std::array<std::uint8_t, 64> counts{};
    std::uint64_t given = 0;
    std::int64_t most = scratch.out_of;
    std::int64_t sum = 0;
    for (const Miss& miss : scratch.misses) {
      if (miss.count == Miss::untallied) continue;
      const auto reason = static_cast<std::size_t>(miss.misfit);
      counts[reason] = static_cast<std::uint8_t>(counts[reason] + miss.count);
      given |= std::uint64_t{1} << reason;
      most = std::max(most, sum += miss.count);
    }
    std::uint64_t key = 128 | static_cast<std::uint64_t>(scratch.out_of);
    int reasons = 0;
    for (; given != 0; given &= given - 1, ++reasons) {
      const auto reason = static_cast<std::size_t>(std::countr_zero(given));
      key = (((key << 6U) | reason) << 7U) | counts[reason];
    }
    return most < 128 && reasons <= 4 ? std::optional(key) : std::nullopt;
  }

  std::vector<NodeRefusal> all_;
  std::unordered_map<std::uint64_t, std::uint32_t> numbers_;
};

/// Tells the refusals that an eviction might lift from those that none would.
class EvictionTest {
 public:
  /// The judgement must outlive it.
  EvictionTest(const Judgement& judgement, ClusterFleet& fleet) : judgement_(&judgement), twins_(fleet.twins()) {
    const HamiMatching& hami = judgement.filters()->hami();
    const std::string& ns = judgement.filters()->subject().pod.meta.ns;
    judge_.emplace(hami.workload(), scratch_,
                   [&](std::string_view word) { return Headroom::of(fleet.quota(ns, word), {}); });
    const auto blind_to_ids = [](const Ask& ask) { return ask.request.ids.empty() && matcher_of(ask.policy).prunes(); };
    shares_ = std::ranges::all_of(hami.workload().asks(), blind_to_ids);
  }
  EvictionTest(const EvictionTest&) = delete;
  EvictionTest& operator=(const EvictionTest&) = delete;
  ~EvictionTest() = default;

  /// Whether the node that has just been refused would do if it were idle and the namespace used none of its quota.
  bool might_help(Rank rank) {
    std::optional<bool>& known = by_twin_[shares_ ? twins_[rank] : rank];
    if (known) return *known;
    // A device is also unhealthy while it has a record that cannot be trusted.
    const auto by_use = [](const Miss& miss) {
      return traits_of(miss.misfit).by_use || miss.misfit == Misfit::not_healthy;
    };
    if (!shares_ && std::ranges::none_of(judgement_->filters()->hami().scratch(rank).misses, by_use)) return false;
    idle_ = *judgement_->scenario().devices()[rank];
    NodeAccess::clear(*idle_);
    return known.emplace(judge_->fits(*idle_));
  }

 private:
  const Judgement* judgement_;
  std::span<const std::uint32_t> twins_;
  std::vector<std::optional<bool>> by_twin_ = std::vector<std::optional<bool>>(twins_.size());
  bool shares_ = false;  // Nodes that differ only in names and ids have one answer.
  Scratch scratch_;
  std::optional<Judge> judge_;
  std::optional<NodeState> idle_;
};

}  // namespace gpualloc::detail
