#pragma once

#include <algorithm>
#include <gpualloc/dra/detail/objects.hpp>
#include <gpualloc/dra/detail/search/exhaustive.hpp>
#include <gpualloc/dra/detail/search/matching.hpp>
#include <gpualloc/dra/detail/search/preference.hpp>
#include <optional>
#include <utility>
#include <vector>

namespace gpualloc::dra::detail::search {

/// Solves one problem. It settles the alternatives first, in order, and then the matching values; wants that have
/// nothing in common are solved apart. Then it picks greedily, and only if that fails does it search exhaustively.
/// A false answer is proof only if the budget is not spent.
class Search {
 public:
  Search(const Problem& problem, std::int64_t steps)
      : problem_(problem), budget_(steps), stock_(problem), bounds_(problem, budget_) {}

  /// Finds any devices for the earliest alternatives that can be served.
  bool find_any() { return solve(problem_.wants); }

  /// The same, with the devices that `Preference` likes.
  bool find_preferred() {
    preference_.emplace(problem_);
    return find_any();
  }

  /// Finds what a depth-first search in Kubernetes' order would: each pick is the first that leaves a solution.
  bool find_first() {
    Wants wants = problem_.wants;
    std::vector<Pick> picks;
    if (!solve(wants)) return false;
    for (std::size_t at = 0; at < problem_.wants.size(); ++at) {
      if (!fix_first(wants, at, picks)) return false;
    }
    picks_ = std::move(picks);
    return true;
  }

  /// A kind of resource of which the wants together need more than there is, if the bounds show one.
  std::optional<Resource> shortage(const Wants& wants) {
    std::vector<Need> needs;
    for (const Want& want : wants) needs.push_back({want.count, 1, want.candidates});
    return bounds_.shortage(needs);
  }

  [[nodiscard]] const std::vector<Pick>& picks() const noexcept { return picks_; }
  [[nodiscard]] bool gave_up() const noexcept { return budget_.spent(); }

 private:
  bool solve(Wants wants) {
    std::size_t size = 0;
    for (const Want& want : wants) size += 8 + want.candidates.size() + (problem_.constraint_of_value.size() / 8);
    if (!budget_.spend(size + (problem_.resources.size() / 8))) return false;
    drop_hopeless_values(problem_, wants);
    if (!counts_allow(wants)) return false;
    const std::vector<bool> unsettled = unsettled_constraints(problem_, wants);
    const std::size_t picked = picks_.size();
    for (Wants& part : independent_parts(std::move(wants), unsettled)) {
      if (solve_part(std::move(part))) continue;
      picks_.resize(picked);
      return false;
    }
    return true;
  }

  [[nodiscard]] bool counts_allow(const Wants& wants) const {
    for (const Want& want : wants) {
      if (want.candidates.size() < want.count) return false;
      const Id claim = problem_.crowded_claim_of_request[want.request];
      if (claim == no_id) continue;
      std::size_t results = 0;
      for (const Want& other : wants)
        results += problem_.crowded_claim_of_request[other.request] == claim ? other.count : 0;
      if (results > most_results) return false;
    }
    return true;
  }

  [[nodiscard]] std::vector<Wants> independent_parts(Wants wants, const std::vector<bool>& unsettled) const {
    std::vector<Wants> parts;
    if (wants.size() == 1) {
      parts.push_back(std::move(wants));
      return parts;
    }
    const std::size_t first_constraint = problem_.resources.size();
    const std::size_t first_claim = first_constraint + unsettled.size();
    Components sharing(wants.size(), first_claim + problem_.wants.size());
    for (Id at = 0; at < wants.size(); ++at) {
      const Id claim = problem_.crowded_claim_of_request[wants[at].request];
      if (claim != no_id) sharing.touch(at, first_claim + claim);
      for (const Id candidate : wants[at].candidates) {
        problem_.for_each_resource(candidate, [&](Id resource) { sharing.touch(at, resource); });
        for (const Id value : problem_.values_of(candidate)) {
          const Id constraint = problem_.constraint_of_value[value];
          if (unsettled[constraint]) sharing.touch(at, first_constraint + constraint);
        }
      }
    }
    parts.resize(wants.size());
    for (Id at = 0; at < wants.size(); ++at) parts[sharing.root(at)].push_back(std::move(wants[at]));
    std::erase_if(parts, [](const Wants& part) { return part.empty(); });
    return parts;
  }

  bool solve_part(Wants wants) {
    if (const auto open = std::ranges::find_if(wants, &Want::open); open != wants.end()) {
      return !shortage(wants) && try_alternatives(wants, *open);
    }
    const std::vector<bool> unsettled = unsettled_constraints(problem_, wants);
    for (Id constraint = 0; constraint < unsettled.size(); ++constraint) {
      if (unsettled[constraint]) return try_values(wants, constraint, unsettled);
    }
    if (pick_greedily(wants)) return true;
    return !shortage(wants) && Exhaustive(problem_, wants, stock_, bounds_, budget_).solve(picks_);
  }

  /// The want once for each of its alternatives, in order.
  [[nodiscard]] Wants alternatives_of(const Want& want) const {
    Wants alternatives;
    Id last = no_id;
    for (const Id candidate : want.candidates) {
      const Id alternative = problem_.candidates[candidate].alternative;
      if (alternative != last) alternatives.push_back({want.request, problem_.count_of_alternative[alternative]});
      alternatives.back().candidates.push_back(candidate);
      last = alternative;
    }
    return alternatives;
  }

  bool try_alternatives(const Wants& wants, Want& open) {
    for (Want& alternative : alternatives_of(open)) {
      open = std::move(alternative);
      if (solve(wants)) return true;
    }
    return false;
  }

  bool try_values(Wants& wants, Id constraint, const std::vector<bool>& unsettled) {
    if (wants.size() > 1 && shortage(wants)) return false;
    const auto alike = interchangeable_wants(problem_, wants, constraint, unsettled);
    for (const Id value : values_to_try(problem_, wants, constraint)) {
      Wants narrowed = wants;
      keep_only_value(problem_, narrowed, value);
      if (solve(std::move(narrowed))) return true;
      if (gave_up()) return false;
      drop_value(wants, alike, constraint, value);
    }
    return false;
  }

  /// Takes from interchangeable wants, the first of which are the constraint's own, the devices that have a value.
  void drop_value(Wants& wants, const std::vector<std::vector<std::size_t>>& alike, Id constraint, Id value) const {
    if (alike.size() < 2) return;
    std::vector<bool> has_value(problem_.devices.size());
    for (const std::size_t at : alike[0]) {
      for (const Id candidate : wants[at].candidates) {
        has_value[problem_.candidates[candidate].device] = problem_.value_of(candidate, constraint) == value;
      }
    }
    for (const std::vector<std::size_t>& covered : alike) {
      for (const std::size_t at : covered) {
        std::erase_if(wants[at].candidates,
                      [&](Id candidate) { return has_value[problem_.candidates[candidate].device]; });
      }
    }
  }

  /// Serves the wants with the least choice first, and never goes back. The stock is left as it was.
  bool pick_greedily(const Wants& wants) {
    std::vector<const Want*> order;
    const auto choice = [](const Want* want) { return want->candidates.size() - want->count; };
    for (const Want& want : wants) order.insert(std::ranges::upper_bound(order, choice(&want), {}, choice), &want);
    const std::size_t picked = picks_.size();
    const bool served = std::ranges::all_of(order, [&](const Want* want) { return pick_greedily(*want); });
    for (std::size_t at = picked; at < picks_.size(); ++at) stock_.put_back(picks_[at].candidate);
    if (!served) picks_.resize(picked);
    return served;
  }

  bool pick_greedily(const Want& want) {
    std::vector<Id> rest = want.candidates;
    for (Id pick = 0; pick < want.count; ++pick) {
      const auto chosen = preference_ ? rest.begin() + static_cast<std::ptrdiff_t>(preference_->best(rest, stock_))
                                      : std::ranges::find_if(rest, [&](Id one) { return stock_.fits(one); });
      budget_.spend(preference_ ? rest.size() + problem_.partitions.size() : 1 + (rest.size() / 8));
      if (chosen == rest.end()) return false;
      stock_.take(*chosen);
      picks_.push_back({want.request, *chosen});
      rest.erase(chosen);
    }
    return true;
  }

  /// Narrows the want at `at` to the first alternative, and then the first devices, that leave a solution.
  bool fix_first(Wants& wants, std::size_t at, std::vector<Pick>& picks) {
    const Wants alternatives = alternatives_of(wants[at]);
    const auto serves = [&](const Want& alternative) {
      wants[at] = alternative;
      return solve(wants);
    };
    if (alternatives.size() == 1) wants[at] = alternatives[0];
    if (alternatives.size() > 1 && std::ranges::none_of(alternatives, serves)) return false;
    // The want keeps the candidates not yet tried, and a new one those that are chosen.
    wants.push_back({wants[at].request});
    Want& rest = wants[at];
    Want& chosen = wants.back();
    while (rest.count > 0 && !rest.candidates.empty() && !gave_up()) {
      chosen.candidates.push_back(rest.candidates.front());
      rest.candidates.erase(rest.candidates.begin());
      ++chosen.count, --rest.count;
      Wants trial = wants;
      std::erase_if(trial, [](const Want& want) { return want.count == 0; });
      if (solve(std::move(trial))) continue;
      chosen.candidates.pop_back();
      --chosen.count, ++rest.count;
    }
    if (rest.count > 0) return false;
    for (const Id candidate : chosen.candidates) picks.push_back({chosen.request, candidate});
    rest = std::move(chosen);
    wants.pop_back();
    return true;
  }

  const Problem& problem_;
  Budget budget_;
  Stock stock_;
  Bounds bounds_;
  std::optional<Preference> preference_;
  std::vector<Pick> picks_;
};

}  // namespace gpualloc::dra::detail::search
