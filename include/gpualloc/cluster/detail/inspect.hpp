#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/backends/hami/inspect.hpp>
#include <gpualloc/cluster/detail/unread_filter.hpp>
#include <gpualloc/cluster/detail/usage.hpp>
#include <gpualloc/scheduling/detail/ports_filter.hpp>
#include <map>
#include <set>
#include <string>
#include <vector>

// What the cluster's usage leaves out, and what an audit finds in it.
namespace gpualloc::detail {

/// Whether a backend reads what another scheduler hands out, or the caller does.
inline bool is_read(std::string_view sharer, const ClusterState& state, std::string_view audited_apart) {
  return sharer == audited_apart || state.has_backend(sharer);
}

/// One finding for each other scheduler that shares the node's accelerators.
inline void find_other_sharers(const ClusterState& state, const NodeInfo& node, std::string_view audited_apart,
                               std::vector<Finding>& found) {
  struct Signs {
    std::string resource{};
    std::set<std::string> pods{};
  };
  std::map<std::string_view, Signs> sharers;
  for (const KnownNode::Offer& offer : node.known().offers) {
    const SharerSign* sign = sign_of(SharerSign::In::resource, offer.resource, SharerSign::Means::holds);
    if (sign != nullptr && offer.capacity > 0) sharers[sign->sharer].resource = offer.resource;
  }
  for (const Resident& resident : node.pods()) {
    for (const Uncounted& use : resident.pod->uncounted) {
      if (use.kind == Uncounted::Kind::other_sharer) sharers[use.what].pods.insert(pod_label(*resident.owner));
    }
  }
  for (const auto& [sharer, signs] : sharers) {
    if (is_read(sharer, state, audited_apart)) continue;
    const std::string shown = signs.pods.empty() ? printable(signs.resource) : printable(join(signs.pods, ", "));
    found.push_back(finding("unread", {node.known().title()},
                            concat("the shares that ", sharer, " hands out (", shown, ") are not read"),
                            {signs.pods.begin(), signs.pods.end()}));
  }
}

inline std::vector<Finding> unchecked_in(const ClusterState& state, std::string_view audited_apart = {}) {
  std::vector<Finding> found;
  for (const NodeInfo* node : state.pods.listed()) {
    find_unread(state.hami, state.fleet, *node, found);
    find_other_sharers(state, *node, audited_apart, found);
  }
  for (const std::string_view kind : {"ResourceClaim", "ResourceSlice"}) {
    if (state.omits(kind))
      found.push_back(finding("unread", {concat("kind ", kind)}, "pods hold devices by DRA, and the input has none"));
  }
  for (const std::string& kind : state.store->skipped()) {
    const SharerSign* sign = sign_of(SharerSign::In::kind, kind, SharerSign::Means::holds);
    if (sign == nullptr || is_read(sign->sharer, state, audited_apart)) continue;
    found.push_back(
        finding("unread", {"kind " + printable(kind)}, concat("the devices of ", sign->sharer, " are not read")));
  }
  return found;
}

/// A plain device plugin's resource of which the node's pods hold more than it has.
inline void find_overdrawn(const ClusterState& state, const NodeInfo& node, std::vector<Finding>& found) {
  for (const KnownNode::Offer* offer : counted_offers(state, node)) {
    const NodeInfo::Counter counter = node.counter(offer->id);
    if (counter.free() >= 0) continue;
    std::set<std::string> pods;
    for (const Resident& resident : node.pods()) {
      if (resident.pod->use_of(offer->id) > 0) pods.insert(pod_label(*resident.owner));
    }
    // Devices that turn unhealthy leave the allocatable count, and their pods keep them.
    const bool unhealthy = counter.used <= offer->capacity || offer->capacity == 0;
    found.push_back(finding(
        unhealthy ? "unhealthy" : "overcommitted", {node.known().title(), offer->resource},
        concat(used_of(counter), " held of ", offer->allocatable, " allocatable, by ", printable(join(pods, ", "))),
        {pods.begin(), pods.end()}));
  }
}

inline Inspection inspection_of(const ClusterState& state, std::string_view audited_apart) {
  Inspection found;
  for (Finding& one : unchecked_in(state, audited_apart)) found.add(std::move(one));
  for (Rank rank = 0; rank < state.pods.listed().size(); ++rank) {
    const NodeInfo& node = *state.pods.listed()[rank];
    const NodeSpec& spec = state.fleet.nodes()[rank]->spec();
    find_overdrawn(state, node, found.problems);
    find_miscounts(state.hami, spec, node.known(), found.problems);
    find_unregistered(state.hami, spec, node, found.notes);
    if (const kube::Meta& meta = state.hami.nodes.find(spec.name)->meta; !meta.annotations.empty())
      found.locked_nodes.push_back(meta);
  }
  state.pods.each_node([&](const std::string& name, const NodeInfo& node) {
    each_port_clash(node, [&](const HostPort& port, const std::vector<Owner>& holders) {
      found.port_clashes.push_back({name, port.number, port.text(), holders});
    });
  });
  for (const auto& [owner, waiting] : state.waiting) {
    try {
      const kube::Pod pod = kube::Pod::read(waiting.object);
      if (state.hami.is_shown()) std::ignore = asks_of(pod, state.vendors());
      std::ignore = total_requests(pod);
    } catch (const Error& error) {
      found.problems.push_back(finding("unreadable", error));
    }
  }
  for (const auto& backend : state.backends) backend->inspect(found);
  return found;
}

}  // namespace gpualloc::detail
