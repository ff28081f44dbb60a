#pragma once

#include <gpualloc/dra/detail/search/problem.hpp>
#include <span>
#include <tuple>
#include <vector>

namespace gpualloc::dra::detail::search {

/// Chooses among candidates that fit. In order: one that need not wait for binding conditions, the smallest, the one
/// that rules out the fewest other partitions, the shared device that is left fullest, the first.
class Preference {
 public:
  explicit Preference(const Problem& problem)
      : problem_(problem), users_(problem.resources.size()), counted_in_(problem.partitions.size()) {
    for (Id partition = 0; partition < problem.partitions.size(); ++partition) {
      for (const Demand& demand : problem.demands_in(problem.partitions[partition])) {
        users_[demand.resource].push_back({partition, demand.amount});
      }
    }
  }

  /// A position in `candidates`, or their number if none fits.
  std::size_t best(std::span<const Id> candidates, const Stock& stock) {
    possible_.clear();
    for (const Range partition : problem_.partitions) possible_.push_back(stock.covers(partition));
    std::size_t chosen = candidates.size();
    std::tuple<bool, double, Id, double> lowest;
    for (std::size_t at = 0; at < candidates.size(); ++at) {
      const Id id = candidates[at];
      if (!stock.fits(id)) continue;
      const UsableDevice& device = problem_.device_of(id);
      const std::tuple cost(device.waits_for_binding, device.size, ruled_out(id, stock), room_left(id, stock));
      if (chosen < candidates.size() && cost >= lowest) continue;
      chosen = at;
      lowest = cost;
    }
    return chosen;
  }

 private:
  struct User {
    Id partition;
    Amount amount;
  };

  Id ruled_out(Id candidate, const Stock& stock) {
    ++round_;
    Id count = 0;
    const Range first_share = stock.is_shared(candidate) ? Range{} : problem_.device_of(candidate).first_share_demands;
    for (const Range demands : {problem_.candidates[candidate].demands, first_share}) {
      for (const Demand& demand : problem_.demands_in(demands)) {
        const Amount left = stock.left(demand.resource) - demand.amount;
        for (const User& user : users_[demand.resource]) {
          if (user.amount <= left || !possible_[user.partition] || counted_in_[user.partition] == round_) continue;
          counted_in_[user.partition] = round_;
          ++count;
        }
      }
    }
    return count;
  }

  /// How many more such shares its capacities would hold, added up.
  [[nodiscard]] double room_left(Id candidate, const Stock& stock) const {
    double room = 0;
    for (const Demand& demand : problem_.demands_of(candidate)) {
      if (problem_.resources[demand.resource].type != Resource::Type::capacity) continue;
      room += static_cast<double>(stock.left(demand.resource) - demand.amount) / static_cast<double>(demand.amount);
    }
    return room;
  }

  const Problem& problem_;
  std::vector<std::vector<User>> users_;  // Of each resource.
  std::vector<bool> possible_;            // For each partition, whether it still fits.
  std::vector<std::size_t> counted_in_;
  std::size_t round_ = 0;
};

}  // namespace gpualloc::dra::detail::search
