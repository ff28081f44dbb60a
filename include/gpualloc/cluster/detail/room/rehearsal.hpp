#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/judgement.hpp>
#include <gpualloc/cluster/room.hpp>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

// Taking a step in a scenario. No plan is returned or held before all its steps have passed here.
namespace gpualloc::detail::room {

/// What a pod got.
struct Landing {
  Allocation allocation;
  std::shared_ptr<const PodInfo> record;
  std::vector<std::string> devices{};  // The ids of HAMi's, and then of a backend's.
};

inline std::vector<std::string> device_ids(const Allocation& allocation) {
  std::vector<std::string> ids;
  for (const Grant& grant : allocation.grants) {
    const auto at = std::lower_bound(ids.begin(), ids.end(), grant.device);
    if (at == ids.end() || *at != grant.device) ids.insert(at, grant.device);
  }
  return ids;
}

/// Puts the pod on the node, and on those of its devices if any are named. Empty if it does not fit there.
inline std::optional<Landing> land(Scenario& scenario, Subject subject, Rank rank, const std::vector<std::string>& ids,
                                   const Owner* name = nullptr) {
  if (subject.denial) return std::nullopt;
  if (subject.is_new && QuotaRoom::of(subject.pod, scenario.state(), scenario.changes()).copies == 0)
    return std::nullopt;
  Judgement judgement(scenario, std::move(subject));
  NodeState devices = *scenario.devices()[rank];
  for (DeviceState& card : NodeAccess::states(devices))
    card.healthy = card.healthy && (ids.empty() || std::find(ids.begin(), ids.end(), card.device->id) != ids.end());
  if (!judgement.judge(devices, *scenario.nodes()[rank], rank) || judgement.barred()) return std::nullopt;
  Filters& filters = *judgement.filters();
  Landing landing{filters.hami().allocation(devices, rank), filters.info(scenario.state().pods.ids())};
  landing.devices = device_ids(landing.allocation);
  Verdict others;
  others.fits = true;
  for (const DeviceFilter* backend : filters.backends()) backend->describe(others, rank);
  for (const Ruling& one : others.devices) {
    if (!one.reason && !one.device.empty()) landing.devices.push_back(one.device);
  }
  if (name != nullptr) judgement.name(*name);
  judgement.take(rank);
  return landing;
}

}  // namespace gpualloc::detail::room
