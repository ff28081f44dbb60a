#pragma once

#include <algorithm>
#include <gpualloc/dra/detail/search/problem.hpp>
#include <tuple>
#include <vector>

// The constraints that ask for matching values. One is settled once the candidates have only one value for it.
namespace gpualloc::dra::detail::search {

/// Drops the candidates whose value some want could not go along with.
inline void drop_hopeless_values(const Problem& problem, Wants& wants) {
  const std::size_t values = problem.constraint_of_value.size();
  if (values == 0) return;
  std::vector<bool> hopeless(values);
  std::vector<Id> with_value;
  std::vector<Id> constrained;
  for (const Want& want : wants) {
    with_value.assign(values, 0);
    constrained.assign(problem.attribute_of_constraint.size(), 0);
    for (const Id candidate : want.candidates) {
      for (const Id value : problem.values_of(candidate)) {
        ++with_value[value];
        ++constrained[problem.constraint_of_value[value]];
      }
    }
    for (std::size_t value = 0; value < values; ++value) {
      const std::size_t unconstrained = want.candidates.size() - constrained[problem.constraint_of_value[value]];
      if (unconstrained + with_value[value] < want.count) hopeless[value] = true;
    }
  }
  for (Want& want : wants) {
    std::erase_if(want.candidates, [&](Id candidate) {
      return std::ranges::any_of(problem.values_of(candidate), [&](Id value) { return hopeless[value]; });
    });
  }
}

/// For each constraint, whether it still has to be settled.
inline std::vector<bool> unsettled_constraints(const Problem& problem, const Wants& wants) {
  std::vector<bool> unsettled(problem.attribute_of_constraint.size());
  std::vector<Id> first(problem.attribute_of_constraint.size(), no_id);
  for (const Want& want : wants) {
    for (const Id candidate : want.candidates) {
      for (const Id value : problem.values_of(candidate)) {
        const Id constraint = problem.constraint_of_value[value];
        if (first[constraint] == no_id) first[constraint] = value;
        if (first[constraint] != value) unsettled[constraint] = true;
      }
    }
  }
  return unsettled;
}

/// The values of a constraint: first that of the preferred device, then that which the fewest candidates have, which
/// keeps the larger groups for larger requests.
inline std::vector<Id> values_to_try(const Problem& problem, const Wants& wants, Id constraint) {
  struct Tally {
    std::pair<bool, double> best{};
    Id candidates = 0;
  };
  std::vector<Tally> tallies(problem.constraint_of_value.size());
  std::vector<Id> values;
  for (const Want& want : wants) {
    for (const Id candidate : want.candidates) {
      const Id value = problem.value_of(candidate, constraint);
      if (value == no_id) continue;
      const std::pair cost(problem.device_of(candidate).waits_for_binding, problem.device_of(candidate).size);
      Tally& tally = tallies[value];
      if (tally.candidates++ == 0) values.push_back(value);
      tally.best = tally.candidates == 1 ? cost : std::min(tally.best, cost);
    }
  }
  std::ranges::sort(values, {},
                    [&](Id value) { return std::tuple(tallies[value].best, tallies[value].candidates, value); });
  return values;
}

inline void keep_only_value(const Problem& problem, Wants& wants, Id value) {
  for (Want& want : wants) {
    std::erase_if(want.candidates, [&](Id candidate) {
      const Id own = problem.value_of(candidate, problem.constraint_of_value[value]);
      return own != no_id && own != value;
    });
  }
}

/// The positions of the wants that a constraint covers; none if another that is unsettled covers one of them too.
inline std::vector<std::size_t> wants_only_under(const Problem& problem, const Wants& wants, Id constraint,
                                                 const std::vector<bool>& unsettled) {
  std::vector<std::size_t> covered;
  for (std::size_t at = 0; at < wants.size(); ++at) {
    const Id candidate = wants[at].candidates[0];
    if (problem.value_of(candidate, constraint) == no_id) continue;
    for (const Id value : problem.values_of(candidate)) {
      const Id other = problem.constraint_of_value[value];
      if (other != constraint && unsettled[other]) return {};
    }
    covered.push_back(at);
  }
  return covered;
}

/// The wants of a constraint, and of those that could trade places with it, as those of eight pairs of a GPU and a NIC
/// can. A value that fails for one fails for all. Requires wants that are not open.
inline std::vector<std::vector<std::size_t>> interchangeable_wants(const Problem& problem, const Wants& wants,
                                                                   Id constraint, const std::vector<bool>& unsettled) {
  std::vector<std::vector<std::size_t>> found;
  const std::vector<std::size_t> own = wants_only_under(problem, wants, constraint, unsettled);
  for (Id other = constraint; !own.empty() && other < problem.attribute_of_constraint.size(); ++other) {
    if (!unsettled[other] || problem.attribute_of_constraint[other] != problem.attribute_of_constraint[constraint])
      continue;
    std::vector<std::size_t> theirs = wants_only_under(problem, wants, other, unsettled);
    const auto alike = [&](std::size_t a, std::size_t b) { return problem.are_alike(wants[a], wants[b]); };
    if (std::ranges::equal(own, theirs, alike)) found.push_back(std::move(theirs));
  }
  return found;
}

}  // namespace gpualloc::dra::detail::search
