#pragma once

#include <algorithm>
#include <gpualloc/dra/detail/asks.hpp>
#include <gpualloc/dra/detail/search/problem.hpp>
#include <map>
#include <span>
#include <tuple>
#include <vector>

namespace gpualloc::dra::detail {

/// Turns a pod's claims and a node into a `search::Problem`.
class Poser {
 public:
  /// `ignored` marks constraints to leave out, or is empty.
  Poser(const Asks& asks, const NodeView& node, const Overlay& overlay, std::vector<bool> ignored = {})
      : asks_(asks), node_(node), overlay_(overlay), ignored_(std::move(ignored)) {
    ignored_.resize(asks.constraints.size());
    for (const Constraint* constraint : asks.constraints)
      problem_.attribute_of_constraint.emplace_back(constraint->title);
    std::size_t devices = 0;
    std::size_t counters = 0;
    starts_.reserve(node.reaches.size());
    for (std::size_t at = 0; at < node.reaches.size(); ++at) {
      const Reach& reach = node.reaches[at];
      const bool same_pool = at > 0 && node.reaches[at - 1].pool == reach.pool;
      starts_.push_back({devices, same_pool ? starts_.back().counter : counters});
      devices += reach.layout->devices.size();
      counters += same_pool ? 0 : reach.pool->counters.size();
    }
    device_ids_.assign(devices, search::no_id);
    counter_ids_.assign(counters, search::no_id);
  }

  /// Makes the tallies exact. A request that no alternative can serve gets a want with no candidates.
  /// With `for_choosing`, the problem also has what `search::Preference` needs.
  search::Problem pose(std::span<Tally> tallies, bool for_choosing) && {
    problem_.wants.resize(asks_.requests);
    for (Id request = 0; request < asks_.requests; ++request) problem_.wants[request] = {request, 1};
    for (Id at = 0; at < asks_.all.size(); ++at) add_alternative(at, tallies[at]);
    mark_crowded_claims(tallies);
    if (for_choosing) {
      add_partitions();
      measure_devices();
    }
    return std::move(problem_);
  }

 private:
  using Id = search::Id;
  using Type = search::Resource::Type;
  struct Start {
    std::size_t device;
    std::size_t counter;
  };

  Id add_resource(Type type, std::string_view name, Amount left) {
    problem_.resources.push_back({type, name});
    problem_.left.push_back(left);
    return search::to_id(problem_.left.size() - 1);
  }

  void add_demand(Id resource, Amount amount) {
    if (amount > 0) problem_.demands.push_back({resource, amount});
  }

  [[nodiscard]] Id next_demand() const { return search::to_id(problem_.demands.size()); }

  search::Range add_counter_demands(std::size_t reach, const DeviceInUse& use) {
    const Id first = next_demand();
    for (const Consumption& one : use.device().consumes) {
      if (one.amount == 0) continue;
      const std::uint32_t counter = use.counter_of(one);
      Id& id = counter_ids_[starts_[reach].counter + counter];
      if (id == search::no_id) {
        id =
            add_resource(Type::counter, use.reach.pool->counters[counter]->name.name, use.usage.counters_left[counter]);
      }
      add_demand(id, one.amount);
    }
    return {first, next_demand()};
  }

  Id device_id(std::size_t reach, const DeviceInUse& use) {
    Id& id = device_ids_[starts_[reach].device + use.position];
    if (id != search::no_id) return id;
    id = search::to_id(problem_.devices.size());
    const Device& device = use.device();
    problem_.devices.push_back({.reach = search::to_id(reach),
                                .position = search::to_id(use.position),
                                .waits_for_binding = !device.binding_conditions.empty()});
    first_resource_.push_back(search::to_id(problem_.resources.size()));
    if (!device.shareable) {
      add_resource(Type::device, {}, 1);
      return id;
    }
    for (std::size_t at = 0; at < device.capacities.size(); ++at) {
      add_resource(Type::capacity, device.capacities[at].key, use.capacity_left(at));
    }
    if (!use.is_shared()) problem_.devices.back().first_share_demands = add_counter_demands(reach, use);
    return id;
  }

  void add_device_demands(const Ask& ask, Id id, std::size_t reach, const DeviceInUse& use) {
    const Device& device = use.device();
    if (device.shareable) {
      for (Id at = 0; at < device.capacities.size(); ++at) {
        add_demand(first_resource_[id] + at, nanos_of(*ask.criteria().share_of(device.capacities[at])));
      }
      return;
    }
    if (!ask.alternative->admin) add_demand(first_resource_[id], 1);
    if (ask.beside_admin) {
      const auto [at, added] = in_claim_.try_emplace({id, ask.claim});
      if (added) at->second = add_resource(Type::device_in_claim, {}, 1);
      add_demand(at->second, 1);
    }
    add_counter_demands(reach, use);
  }

  void add_value(std::size_t position, const DeviceInUse& use) {
    const Constraint& constraint = *asks_.constraints[position];
    const Attribute& value = *attribute_of(use.reach, use.position, constraint.attribute);
    const auto [at, added] = values_.try_emplace({position, value.type, value.text});
    if (constraint.distinct) {
      if (added) at->second = add_resource(Type::distinct_value, constraint.title, 1);
      add_demand(at->second, 1);
      return;
    }
    if (added) {
      at->second = search::to_id(problem_.constraint_of_value.size());
      problem_.constraint_of_value.push_back(search::to_id(position));
    }
    problem_.values.push_back(at->second);
  }

  void add_candidate(Id alternative, std::size_t reach, const DeviceInUse& use) {
    const Ask& ask = asks_.all[alternative];
    search::Candidate candidate{device_id(reach, use), alternative};
    candidate.demands.first = next_demand();
    candidate.values.first = search::to_id(problem_.values.size());
    add_device_demands(ask, candidate.device, reach, use);
    for (const std::size_t constraint : ask.constraints) {
      if (!ignored_[constraint]) add_value(constraint, use);
    }
    candidate.demands.end = next_demand();
    candidate.values.end = search::to_id(problem_.values.size());
    problem_.candidates.push_back(candidate);
  }

  void add_alternative(Id alternative, Tally& tally) {
    problem_.count_of_alternative.push_back(static_cast<Id>(tally.wanted));
    if (!tally.enough() || tally.wanted > static_cast<std::int64_t>(most_results)) return;
    const Ask& ask = asks_.all[alternative];
    const Id first = search::to_id(problem_.candidates.size());
    for (std::size_t at = 0; at < node_.reaches.size(); ++at) {
      const Reach& reach = node_.reaches[at];
      const Offer& offer = ask.selection->offer(reach);
      const DeviceSet selected = (offer.selected & reach.devices) - offer.tainted;
      if (reach.unread || !selected.any()) continue;
      const Usage& usage = overlay_.usage_of(*reach.pool);
      for (const std::size_t position : reach.current().slice->listed) {
        if (!selected.has(position)) continue;
        const DeviceInUse use{reach, position, usage};
        const Obstacle obstacle = use.obstacle(asks_, ask);
        if (obstacle == Obstacle::none) add_candidate(alternative, at, use);
        tally.obstacle = std::max(tally.obstacle, obstacle);
      }
    }
    const Id end = search::to_id(problem_.candidates.size());
    tally.available = end - first;
    if (!tally.enough()) return;
    search::Want& want = problem_.wants[ask.request];
    const Id count = problem_.count_of_alternative.back();
    want.open = !want.candidates.empty();
    want.count = want.open ? std::min(want.count, count) : count;
    want.candidates.reserve(want.candidates.size() + end - first);
    for (Id candidate = first; candidate < end; ++candidate) want.candidates.push_back(candidate);
  }

  /// A crowded claim goes by the number of its first request.
  void mark_crowded_claims(std::span<const Tally> tallies) {
    problem_.crowded_claim_of_request.assign(asks_.requests, search::no_id);
    for (std::size_t first = 0, end = 0; first < asks_.all.size(); first = end) {
      std::int64_t most = 0;  // Too high if there are alternatives, which costs only time.
      for (; end < asks_.all.size() && asks_.all[end].claim == asks_.all[first].claim; ++end) {
        most += tallies[end].enough() ? tallies[end].wanted : 0;
      }
      for (std::size_t at = first; most > static_cast<std::int64_t>(most_results) && at < end; ++at) {
        problem_.crowded_claim_of_request[asks_.all[at].request] = search::to_id(asks_.all[first].request);
      }
    }
  }

  void add_partitions() {
    if (std::ranges::find(problem_.resources, Type::counter, &search::Resource::type) == problem_.resources.end())
      return;
    for (std::size_t at = 0; at < node_.reaches.size(); ++at) {
      const Reach& reach = node_.reaches[at];
      const Usage& usage = overlay_.usage_of(*reach.pool);
      for (const std::size_t position : reach.layout->consuming & reach.devices) {
        const DeviceInUse use{reach, position, usage};
        if (use.is_held() || use.is_shared() || use.lacks_counters()) continue;
        problem_.partitions.push_back(add_counter_demands(at, use));
      }
    }
  }

  void measure_devices() {
    std::vector<const Capacity*> largest;
    const auto capacities = [&](const search::UsableDevice& one) -> const std::vector<Capacity>& {
      return node_.reaches[one.reach].layout->devices[one.position].capacities;
    };
    const auto largest_like = [&](const Capacity& capacity) -> const Capacity*& {
      const auto at = std::ranges::find(largest, capacity.key, &Capacity::key);
      return at == largest.end() ? largest.emplace_back(&capacity) : *at;
    };
    for (const search::UsableDevice& device : problem_.devices) {
      for (const Capacity& capacity : capacities(device)) {
        if (const Capacity*& most = largest_like(capacity); most->value < capacity.value) most = &capacity;
      }
    }
    for (search::UsableDevice& device : problem_.devices) {
      for (const Capacity& capacity : capacities(device)) {
        const Amount most = nanos_of(largest_like(capacity)->value);
        if (most > 0) device.size += static_cast<double>(nanos_of(capacity.value)) / static_cast<double>(most);
      }
    }
  }

  const Asks& asks_;
  const NodeView& node_;
  const Overlay& overlay_;
  std::vector<bool> ignored_;
  search::Problem problem_;
  std::vector<Start> starts_;  // Where each reach begins in the next two.
  std::vector<Id> device_ids_;
  std::vector<Id> counter_ids_;
  std::vector<Id> first_resource_;  // Of each usable device: itself, or its first capacity.
  std::map<std::pair<Id, std::size_t>, Id> in_claim_;
  std::map<std::tuple<std::size_t, Attribute::Type, std::string_view>, Id> values_;
};

}  // namespace gpualloc::dra::detail
