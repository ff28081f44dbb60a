#pragma once

#include <algorithm>
#include <gpualloc/scheduling/detail/dismissed.hpp>
#include <gpualloc/scheduling/detail/node_filters.hpp>
#include <map>
#include <memory_resource>
#include <string>
#include <unordered_map>
#include <vector>

namespace gpualloc::detail {

/// A topology spread constraint that is `DoNotSchedule`.
struct SpreadConstraint {
  std::string topology_key{};
  PodSelector pods{};
  std::int64_t max_skew = 1;
  std::int64_t min_domains = 1;
  bool honors_affinity = true;
  bool honors_taints = false;

  /// @throws Error if one is malformed.
  static std::vector<SpreadConstraint> read_all(const Cursor& spec, const TextMap& own) {
    const auto one_of = [](const Cursor& field, std::string_view usual, std::string_view other) {
      const std::string text = field.text(usual);
      if (text != usual && text != other) throw field.expected(concat(usual, " or ", other));
      return text == usual;
    };
    std::vector<SpreadConstraint> all;
    for (const Cursor& source : spec["topologySpreadConstraints"].items()) {
      if (!one_of(source["whenUnsatisfiable"], "DoNotSchedule", "ScheduleAnyway")) continue;
      all.push_back({source["topologyKey"].required().text(), PodSelector::read(source, &own),
                     source["maxSkew"].required().integer(1, 1, INT32_MAX),
                     source["minDomains"].integer(1, 1, INT32_MAX),
                     one_of(source["nodeAffinityPolicy"], "Honor", "Ignore"),
                     !one_of(source["nodeTaintsPolicy"], "Ignore", "Honor")});
    }
    return all;
  }
};

class SpreadFilter final : public Filter {
 public:
  SpreadFilter(std::vector<SpreadConstraint> constraints, const kube::Meta& pod, const NodeSelection& selection,
               const NodeWishes& wishes, NodeInfos nodes)
      : Filter("PodTopologySpread"), ns_(pod.ns) {
    for (SpreadConstraint& constraint : constraints) {
      Spread& spread = spreads_.emplace_back(Spread{std::move(constraint)});
      spread.self = spread.rule.pods.matches(pod.labels) ? 1 : 0;
      spread.find_domains(nodes);
    }
    const auto tolerated = [&](const kube::Taint& taint) { return wishes.tolerates(taint); };
    const auto concerns = [&](const PodInfo& other) {
      return std::ranges::any_of(spreads_, [&](const Spread& spread) { return counts(spread, other); });
    };
    Dismissed dismissed(nodes);
    for (Rank rank = 0; rank < nodes.size(); ++rank) {
      const auto lacks_key = [&](const Spread& spread) { return spread.domain[rank] == no_domain; };
      if (std::ranges::any_of(spreads_, lacks_key)) continue;
      const KnownNode& node = nodes[rank]->known();
      for (Spread& spread : spreads_) {
        if (spread.rule.honors_affinity && !selection.selects(node)) continue;
        if (spread.rule.honors_taints && !std::ranges::all_of(node.taints, tolerated)) continue;
        spread.eligible[rank] = spread.counts[spread.domain[rank]].eligible = true;
        dismissed.sift(*nodes[rank], concerns, [&](const Resident& resident) {
          spread.counts[spread.domain[rank]].pods += counts(spread, *resident.pod) ? 1 : 0;
        });
      }
    }
    for (Spread& spread : spreads_) spread.tally();
  }

  void check(const NodeInfo& /*node*/, Rank rank, Objections& found) override {
    for (std::uint32_t at = 0; at < spreads_.size(); ++at) {
      const Spread& spread = spreads_[at];
      if (spread.domain[rank] == no_domain) return found.push_back({Misfit::spread, Cause::excluded, at});
      const std::int64_t skew = spread.counts[spread.domain[rank]].pods + spread.self - spread.least();
      if (skew > spread.rule.max_skew)
        return found.push_back({Misfit::spread, Cause::held, at, skew, spread.rule.max_skew});
    }
  }

  [[nodiscard]] bool looks_beyond_node() const noexcept override { return true; }
  bool add(const Resident& resident, const KnownNode& /*node*/, Rank rank) override { return count(resident, rank, 1); }
  void remove(const Resident& resident, const KnownNode& /*node*/, Rank rank) override { count(resident, rank, -1); }

  [[nodiscard]] std::vector<Owner> holders(const Objection& objection, const NodeInfo& node) const override {
    return largest_holders(node, [&](const PodInfo& pod) { return counts(spreads_.at(objection.item), pod) ? 1 : 0; });
  }

  [[nodiscard]] std::string word(const Objection& objection, const KnownNode& node) const override {
    const std::string& key = spreads_.at(objection.item).rule.topology_key;
    const auto value = node.label(key);
    if (!value) return "topology spread: the node has no label " + printable(key);
    return concat("topology spread: ", printable(concat(key, '=', *value)), " would have a skew of ", objection.wanted,
                  ", and ", objection.free, " is allowed");
  }

 private:
  static constexpr std::uint32_t no_domain = UINT32_MAX;

  struct Spread {
    struct Count {
      std::int64_t pods = 0;
      bool eligible = false;  // An eligible node has this value.
    };

    SpreadConstraint rule;
    std::int64_t self = 0;
    std::vector<std::uint32_t> domain{};  // By rank: the number of the node's value.
    std::vector<bool> eligible{};         // By rank.
    std::vector<Count> counts{};
    std::map<std::int64_t, std::int64_t> domains_with{};  // For each number of pods, how many domains have it.
    bool enough_domains = false;

    void find_domains(NodeInfos nodes) {
      std::pmr::monotonic_buffer_resource arena;
      std::pmr::unordered_map<std::string_view, std::uint32_t> numbers(nodes.size(), &arena);
      domain.reserve(nodes.size());
      for (const NodeInfo* node : nodes) {
        const auto value = node->known().label(rule.topology_key);
        const auto next = static_cast<std::uint32_t>(numbers.size());
        domain.push_back(value ? numbers.try_emplace(*value, next).first->second : no_domain);
      }
      eligible.resize(nodes.size());
      counts.resize(numbers.size());
    }

    void tally() {
      for (const Count& count : counts) {
        if (count.eligible) ++domains_with[count.pods];
      }
      enough_domains = std::ranges::count(counts, true, &Count::eligible) >= rule.min_domains;
    }

    [[nodiscard]] std::int64_t least() const noexcept { return enough_domains ? domains_with.begin()->first : 0; }
  };

  [[nodiscard]] bool counts(const Spread& spread, const PodInfo& pod) const {
    return !pod.terminating && !spread.rule.pods.selects_all && pod.ns == ns_ && spread.rule.pods.matches(pod.labels);
  }

  /// Returns whether the lowest count of some constraint rose.
  bool count(const Resident& resident, Rank rank, std::int64_t times) {
    bool rose = false;
    for (Spread& spread : spreads_) {
      if (!spread.eligible[rank] || !counts(spread, *resident.pod)) continue;
      const std::int64_t before = spread.least();
      std::int64_t& pods = spread.counts[spread.domain[rank]].pods;
      if (--spread.domains_with[pods] == 0) spread.domains_with.erase(pods);
      ++spread.domains_with[pods += times];
      rose = rose || spread.least() > before;
    }
    return rose;
  }

  std::string ns_;
  std::vector<Spread> spreads_;
};

}  // namespace gpualloc::detail
