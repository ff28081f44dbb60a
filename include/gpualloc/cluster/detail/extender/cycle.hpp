#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <gpualloc/cluster/detail/extender/refusals.hpp>
#include <gpualloc/cluster/detail/questions.hpp>
#include <gpualloc/kube/detail/extender_messages.hpp>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// The rank of each name of a call, or `NameRanks::none`.
inline std::vector<Rank> ranks_in(const NodeCall& call, ClusterFleet& fleet) {
  const NameRanks& listed = fleet.names();
  std::vector<Rank> ranks(call.names().size());
  std::ranges::transform(call.names(), ranks.begin(), [&](std::string_view name) { return listed.find(name); });
  return ranks;
}

/// How one pod fares on the nodes of one scheduling cycle. Both `filter` and `prioritize` answer from it.
class Cycle {
 public:
  /// `ranks` is `ranks_in` the call. Each node is judged once, as `Cluster::explain` would.
  /// @throws Error if the pod is malformed.
  Cycle(ClusterState& state, const kube::Pod& pod, std::vector<Rank> ranks, RefusalWords& words)
      : pod_(pod.owner()), ranks_(std::move(ranks)), outcomes_(state.fleet.nodes().size()) {
    for (const Rank rank : ranks_) {
      if (rank != NameRanks::none) outcomes_[rank] = {.refusal = RefusalWords::held_elsewhere, .kind = Kind::hopeless};
    }
    Scenario scenario(state);
    scenario.remove(pod_);
    if (!state.holds.empty()) open_held_room(scenario, pod, true);
    Judgement judgement(scenario, bare_subject(pod, state));
    lowest_wins_ = judgement.filters()->hami().lowest_wins();
    EvictionTest eviction(judgement, state.fleet);
    const Nodes devices = scenario.devices();
    for (const Rank rank : scenario.open({})) {
      Outcome& own = outcomes_[rank];
      if (own.kind == Kind::unasked) continue;
      prefetch_ahead(devices, rank);
      if (const std::optional<double> score = judgement.judge(rank); score && !judgement.barred()) {
        own = {.score = *score, .kind = Kind::fits};
      } else {
        own = {.refusal = words.number_of(judgement, rank, score),
               .kind = eviction.might_help(rank) ? Kind::refused : Kind::hopeless};
      }
    }
  }

  [[nodiscard]] const Owner& pod() const noexcept { return pod_; }

  /// Whether all these nodes were judged.
  [[nodiscard]] bool covers(const std::vector<Rank>& ranks) const noexcept {
    return std::ranges::none_of(ranks, [&](Rank rank) { return outcome(rank).kind == Kind::unasked; });
  }

  /// Whether the node in that place of the call fits.
  [[nodiscard]] bool fits(std::size_t at) const noexcept { return outcome(ranks_[at]).kind == Kind::fits; }

  /// The place of the node that wins among `ranks`; of those that tie, the first by name.
  [[nodiscard]] std::optional<std::size_t> best(const std::vector<Rank>& ranks) const noexcept {
    std::optional<std::size_t> first;
    std::pair<double, Rank> least;
    for (std::size_t at = 0; at < ranks.size(); ++at) {
      const Outcome& own = outcome(ranks[at]);
      const std::pair<double, Rank> key(lowest_wins_ ? own.score : -own.score, ranks[at]);
      if (own.kind != Kind::fits || (first && key >= least)) continue;
      first = at;
      least = key;
    }
    return first;
  }
  [[nodiscard]] std::optional<std::size_t> best() const noexcept { return best(ranks_); }

  [[nodiscard]] bool lacks_room() const noexcept {
    return !best() && std::ranges::find(outcomes_, Kind::refused, &Outcome::kind) != outcomes_.end();
  }

  /// Appends the two members of the answer to `filter` that list the refused nodes, and ends the answer.
  void write_refusals(std::string& out, const NodeCall& call, const RefusalWords& words) const {
    std::string hopeless = R"(,"FailedAndUnresolvableNodes":{)";
    out += R"(,"FailedNodes":{)";
    for (std::size_t at = 0; at < ranks_.size(); ++at) {
      const Outcome& own = outcome(ranks_[at]);
      if (own.kind == Kind::fits) continue;
      const std::size_t begin = out.size();
      call.write_name(out, "\"", at, words[own.refusal].member);
      if (own.kind == Kind::hopeless) hopeless.append(out, begin);
    }
    close_with(out, '}');
    close_with(out += hopeless, '}');
    out += '}';
  }

  /// The points of each of `ranks`: 10 for `favourite` if it fits, or else for the best; 1 to 9 for the others that
  /// fit.
  [[nodiscard]] std::vector<std::uint8_t> points(const std::vector<Rank>& ranks, Rank favourite) const {
    std::vector<std::uint8_t> all(ranks.size());
    const std::optional<std::size_t> first = best(ranks);
    if (!first) return all;
    const double top = outcome(ranks[*first]).score;
    if (outcome(favourite).kind != Kind::fits || std::ranges::find(ranks, favourite) == ranks.end())
      favourite = ranks[*first];
    double widest = 0;
    for (const Rank rank : ranks)
      widest = std::max(widest, outcome(rank).kind == Kind::fits ? std::abs(outcome(rank).score - top) : 0);
    for (std::size_t at = 0; at < ranks.size(); ++at) {
      const Outcome& own = outcome(ranks[at]);
      const double behind = widest > 0 && std::isfinite(widest) ? std::abs(own.score - top) / widest : 0;
      if (own.kind == Kind::fits)
        all[at] = ranks[at] == favourite ? 10 : static_cast<std::uint8_t>(9 - static_cast<int>(8 * behind));
    }
    return all;
  }

  /// The type, reason and message of each Event that HAMi would record. `call` is the one that was judged.
  [[nodiscard]] std::vector<std::array<std::string, 3>> events(const NodeCall& call, const RefusalWords& words) const {
    if (const std::optional<std::size_t> first = best()) {
      const auto fitting = std::ranges::count(outcomes_, Kind::fits, &Outcome::kind);
      const std::string name = printable(call.names()[*first]);
      return {{"Normal", "FilteringSucceed",
               concat("find fit node(", name, "), ", std::ssize(ranks_) - fitting, " nodes not fit, ", fitting,
                      " nodes fit")}};
    }
    constexpr std::size_t most_named = 10;  // An Event's message is short.
    std::map<std::string_view, std::int64_t> counts;
    TextMap named;
    for (std::size_t at = 0; at < ranks_.size(); ++at) {
      for (const std::string_view reason : words[outcome(ranks_[at]).refusal].reasons) {
        const auto before = static_cast<std::size_t>(counts[reason]++);
        if (before > most_named) continue;
        named[std::string(reason)] +=
            concat(before == 0 ? "" : ",", before == most_named ? "..." : printable(call.names()[at]));
      }
    }
    std::vector<std::array<std::string, 3>> all;
    for (const auto& [reason, nodes] : named)
      all.push_back({"Warning", "FilteringFailed", concat(counts[reason], " nodes ", reason, '(', nodes, ')')});
    all.push_back({"Warning", "FilteringFailed", concat("no available node, ", ranks_.size(), " nodes do not meet")});
    return all;
  }

 private:
  enum class Kind : std::uint8_t { unasked, fits, refused, hopeless };  // No eviction would help where it is hopeless.
  struct Outcome {
    double score = 0;
    std::uint32_t refusal = RefusalWords::unregistered;
    Kind kind = Kind::unasked;
  };

  [[nodiscard]] const Outcome& outcome(Rank rank) const noexcept {
    static constexpr Outcome unlisted{0, RefusalWords::unregistered, Kind::hopeless};
    return rank == NameRanks::none ? unlisted : outcomes_[rank];
  }

  Owner pod_;
  std::vector<Rank> ranks_;        // In the order of the call.
  std::vector<Outcome> outcomes_;  // By rank.
  bool lowest_wins_ = false;
};

}  // namespace gpualloc::detail
