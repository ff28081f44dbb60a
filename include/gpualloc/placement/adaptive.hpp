#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <gpualloc/placement/detail/outlook.hpp>
#include <gpualloc/placement/detail/prefetch.hpp>
#include <gpualloc/placement/detail/turnover.hpp>
#include <gpualloc/placement/strategy.hpp>
#include <span>
#include <vector>

namespace gpualloc::strategy {

/// Packs by what past arrivals say of future ones. It takes the placement that least raises a node's expected *waste*,
/// in thousandths of a device:
///
/// - the part of each device's leftover that no later pod will fill;
/// - the free share that is stranded because the node is short of CPU or memory for it;
/// - less a reserve for each shape of several devices that the node still has room for, by how scarce that room is;
/// - less, while few pods have been seen, a reserve for a node that is wholly idle;
/// - less a reserve for each idle device, once leftovers pile up that pods wanting whole devices cannot use;
///
/// and it charges a price for a model that pods with model selectors are running short of.
///
/// Where pods also leave, room for a large pod comes about only when all the pods of a node or a device have gone, and
/// a newcomer of any size puts that off. So, as far as it sees departures, it also charges for joining a node or a
/// device that is on its way to empty, by the demand for such room, and a rent on nodes that large pods are short of.
///
/// A node is taken to have devices of one kind.
class Adaptive {
 public:
  static constexpr bool local = true;

  [[nodiscard]] double score(const NodeState& node, const Workload& workload, std::span<const Pick> picks) const {
    if (node.devices().empty()) return 0;
    const detail::Outlook& outlook = outlook_of(node);
    detail::FreeShares shares = detail::free_shares(node);
    const auto before = detail::Room::of(outlook, shares);
    detail::take_shares(shares, node, picks);
    const auto after = detail::Room::of(outlook, shares);
    const std::uint32_t model = node.devices().front().keys.model_key;
    const double price = model < scarcity_.prices.size() ? scarcity_.prices[model] : 0;
    const double taken = before.free - after.free;
    const double waste_before = waste(outlook, before, node.host_free());
    const double waste_after = waste(outlook, after, host_after(node, workload));
    double gain = waste_before - waste_after - (price * taken);
    for (const Pick& pick : picks) gain -= leftover_charge(outlook, shares[pick.position]);
    if (scarcity_.churn == 0) return gain;
    return gain - node_delay(outlook, before, after) - (rent(outlook, node) * taken);
  }

  void rank(const NodeState& node, const Workload& workload, std::span<const Pick> candidates,
            std::span<double> ranks) const {
    const auto as_first = [&](const Pick& one) {
      return detail::same_use(node.devices()[one.position], node.devices()[candidates[0].position]);
    };
    if (std::all_of(candidates.begin(), candidates.end(), as_first)) return;
    const detail::Outlook& outlook = outlook_of(node);
    const detail::FreeShares shares = detail::free_shares(node);
    const auto before = detail::Room::of(outlook, shares);
    for (std::size_t at = 0; at < candidates.size(); ++at) {
      const DeviceState& device = node.devices()[candidates[at].position];
      if (at > 0 && detail::same_use(device, node.devices()[candidates[at - 1].position])) {
        ranks[at] = ranks[at - 1];
        continue;
      }
      detail::Room after = before;
      after.add(outlook, shares[candidates[at].position], -1);
      const int left = detail::free_share(device, candidates[at].share.amounts());
      after.add(outlook, left);
      ranks[at] = -waste(outlook, after, host_after(node, workload)) - leftover_charge(outlook, left);
    }
  }

  /// Every change makes the fleet score its nodes again, so scarcity is taken up only once it has moved enough.
  bool observe(const Workload& workload, Nodes nodes) {
    turnover_.arrive(nodes.size());
    const bool grown = mix_.add(detail::Mix::shape_of(workload, true), nodes.size());
    if (grown) {
      shapes_ = mix_.shapes();
      outlooks_.clear();
    } else if (++unchecked_ < 16 + (nodes.size() / 16)) {
      return false;
    }
    unchecked_ = 0;
    Scarcity now = scarcity_of(nodes);
    if (!grown && !has_moved(now)) return false;
    scarcity_ = std::move(now);
    return true;
  }

  /// The next arrivals take it up.
  bool observe_departure() noexcept {
    turnover_.depart();
    return false;
  }

 private:
  static constexpr double cpu_weight = 0.75;  // The part of the usable share that is stranded with no CPU left.
  static constexpr double memory_weight = 0.6;
  static constexpr double steepness = 2.8;  // How fast that falls as the host has more.
  static constexpr double reserve_per_device = 20;
  static constexpr double idle_reserve = 160;  // It rises to this between these ratios of leftovers to idle share.
  static constexpr double backlog_from = 0.015;
  static constexpr double backlog_to = 0.05;
  static constexpr double unbroken_reserve = 20;  // It falls e-fold with this many arrivals.
  static constexpr double unbroken_arrivals = 400;
  static constexpr double price_weight = 0.5;
  static constexpr double reserve_margin = 30;  // Smaller changes are not worth scoring the nodes again.
  static constexpr double price_margin = 0.04;
  static constexpr double churn_margin = 0.1;
  static constexpr double joining_weight = 15;     // For each pod, times the square of the node's free devices.
  static constexpr double taking_weight = 10;      // Times the fall in that square.
  static constexpr double large_demand = 0.1;      // The part of the demand at which large pods get all of those two,
  static constexpr double least_for_large = 0.15;  // and the part of them that is kept for those not seen yet.
  static constexpr double rent_weight = 4;
  static constexpr double leftover_weight = 0.6;
  static constexpr double stranding_relief = 0.5;  // CPU and memory come back as pods leave.

  struct Scarcity {
    std::vector<double> reserves;  // By shape.
    std::vector<double> prices;    // By model key, for each thousandth taken.
    double idle = 0;               // The reserve for each idle device.
    double unbroken = 0;           // And for each device of an idle node, against large shapes that have not come yet.
    double churn = 0;              // From 0 on a cluster that only fills, to 1 on one where pods come and go.
  };

  /// The usable share of all the devices of one model.
  struct Supply {
    const DeviceState* like = nullptr;
    double usable = 0;

    [[nodiscard]] int share_for(const Ask& ask) const {
      return like == nullptr ? detail::unservable : detail::share_wanted(ask, *like);
    }
  };

  static HostAmounts host_after(const NodeState& node, const Workload& workload) noexcept {
    return {node.host_free().cpu - workload.host.cpu, node.host_free().memory - workload.host.memory};
  }

  [[nodiscard]] const detail::Outlook& outlook_of(const NodeState& node) const {
    return outlooks_.get(node.devices().front(),
                         [&](const DeviceState& like) { return detail::Outlook(shapes_, like); });
  }

  [[nodiscard]] double waste(const detail::Outlook& outlook, const detail::Room& room,
                             const HostAmounts& host) const noexcept {
    const double usable = room.usable();
    // It nears 1 as the host's amount falls short of what pods that fill the usable share would ask for.
    const auto short_of = [&](std::int64_t amount, double per_share) {
      const double wanted = usable * per_share;
      const auto left = static_cast<double>(std::max<std::int64_t>(amount, 0));
      return wanted > 1e-9 ? std::exp(-steepness * left / wanted) : 0;
    };
    const double at_stake = usable * (1 - (stranding_relief * scarcity_.churn));
    const double for_cpu = cpu_weight * short_of(host.cpu, outlook.cpu_per_share);
    const double for_memory = memory_weight * short_of(host.memory, outlook.memory_per_share);
    const double stranded = at_stake * (for_cpu + for_memory);
    const bool unbroken = room.idle == room.devices && room.idle > 1;
    const double per_idle_device = scarcity_.idle + (unbroken ? scarcity_.unbroken : 0);
    const double idle_reserves = per_idle_device * static_cast<double>(room.idle);
    return room.loss + stranded - idle_reserves - reserves_of(outlook, room, host);
  }

  [[nodiscard]] double reserves_of(const detail::Outlook& outlook, const detail::Room& room,
                                   const HostAmounts& host) const noexcept {
    double sum = 0;
    for (const detail::Outlook::Large& shape : outlook.large) {
      if (shape.count > room.idle) break;
      if (room.holds(shape, host)) sum += scarcity_.reserves[shape.shape];
    }
    return sum;
  }

  /// The charge for keeping a node from running empty. It is convex, so pods gather on the nodes that are far from it.
  [[nodiscard]] double node_delay(const detail::Outlook& outlook, const detail::Room& before,
                                  const detail::Room& after) const noexcept {
    const auto squared = [](double share) { return share * share / (detail::whole_share * detail::whole_share); };
    const double for_large = std::min(1.0, least_for_large + (outlook.wants_several / large_demand));
    const double joining = joining_weight * squared(before.free);
    const double taking = taking_weight * (squared(before.free) - squared(after.free));
    return scarcity_.churn * for_large * (joining + taking);
  }

  /// For each thousandth taken: the reserves that the node would earn if it were empty. So the nodes that scarce large
  /// shapes need are the last to be filled again.
  [[nodiscard]] double rent(const detail::Outlook& outlook, const NodeState& node) const noexcept {
    const detail::Room empty{.idle = std::ssize(node.devices())};
    const auto all_shares = static_cast<double>(empty.idle * detail::whole_share);
    return scarcity_.churn * rent_weight * reserves_of(outlook, empty, node.host()) / all_shares;
  }

  /// The charge for leaving `left` free on a device. Where pods leave, that device is kept from running empty; and
  /// where leftovers pile up, they are less likely to be filled than the outlook says.
  [[nodiscard]] double leftover_charge(const detail::Outlook& outlook, int left) const noexcept {
    const double unlikely_filled = std::max(scarcity_.churn, scarcity_.idle / idle_reserve);
    return unlikely_filled * leftover_weight * outlook.wants_most * left;
  }

  [[nodiscard]] Scarcity scarcity_of(Nodes nodes) const {
    std::vector<Supply> supplies;
    std::vector<double> room_for(shapes_.size());
    double free = 0;
    double idle = 0;
    double leftovers = 0;  // Usable, each weighed by the part of the demand that wants whole devices.
    for (std::size_t rank = 0; rank < nodes.size(); ++rank) {
      detail::prefetch_ahead(nodes, rank);
      const NodeState* node = nodes[rank];
      if (node->devices().empty()) continue;
      const detail::Outlook& outlook = outlook_of(*node);
      const auto room = detail::Room::of(outlook, detail::free_shares(*node));
      const DeviceState& like = node->devices().front();
      const std::uint32_t model = like.keys.model_key;
      if (model >= supplies.size()) supplies.resize(model + 1);
      supplies[model].like = &like;
      supplies[model].usable += room.usable();
      const auto idle_share = static_cast<double>(room.idle * detail::whole_share);
      free += room.free;
      idle += idle_share;
      leftovers += outlook.wants_whole * (room.usable() - idle_share);
      for (const detail::Outlook::Large& shape : outlook.large) {
        if (shape.count > room.idle) break;
        if (room.holds(shape, node->host_free())) room_for[shape.shape] += idle_share;
      }
    }

    const std::vector<double> demand = demand_by_shape(supplies);
    Scarcity scarcity{std::vector<double>(shapes_.size()), prices_of(supplies, demand)};
    scarcity.churn = turnover_.churn();
    double arrivals = 0;
    for (const detail::Mix::Shape& shape : shapes_) arrivals += shape.weight;
    scarcity.unbroken = unbroken_reserve * std::exp(-arrivals / unbroken_arrivals);
    const double backlog = leftovers / std::max(idle, 1.0);
    scarcity.idle = idle_reserve * std::clamp((backlog - backlog_from) / (backlog_to - backlog_from), 0.0, 1.0);
    for (std::size_t at = 0; at < shapes_.size(); ++at) {
      const std::int64_t count = shapes_[at].ask ? shapes_[at].ask->request.count : 0;
      if (count < 2) continue;
      const double pressure = room_for[at] > 0 ? std::min(1.0, demand[at] * free / room_for[at]) : 1;
      scarcity.reserves[at] = reserve_per_device * static_cast<double>(count) * std::sqrt(pressure);
    }
    return scarcity;
  }

  /// Each shape's fraction of all the share that has been asked for.
  [[nodiscard]] std::vector<double> demand_by_shape(const std::vector<Supply>& supplies) const {
    std::vector<double> demand(shapes_.size());
    double total = 0;
    for (std::size_t at = 0; at < shapes_.size(); ++at) {
      const auto& [host, ask, weight] = shapes_[at];
      if (!ask) continue;
      for (const Supply& supply : supplies) {
        const int share = supply.share_for(*ask);
        if (share == detail::unservable) continue;
        demand[at] = weight * share * static_cast<double>(ask->request.count);
        total += demand[at];
        break;
      }
    }
    for (double& part : demand) part /= std::max(total, 1.0);
    return demand;
  }

  /// A shape that only some models serve presses on each of them by its demand over their part of the supply.
  [[nodiscard]] std::vector<double> prices_of(const std::vector<Supply>& supplies,
                                              const std::vector<double>& demand) const {
    std::vector<double> pressure(supplies.size());
    double all = 0;
    for (const Supply& supply : supplies) all += supply.usable;
    for (std::size_t at = 0; at < shapes_.size(); ++at) {
      const std::optional<Ask>& ask = shapes_[at].ask;
      if (!ask || ask->request.models.empty()) continue;
      std::vector<std::size_t> serving;
      double theirs = 0;
      for (std::size_t model = 0; model < supplies.size(); ++model) {
        if (supplies[model].share_for(*ask) == detail::unservable) continue;
        serving.push_back(model);
        theirs += supplies[model].usable;
      }
      for (const std::size_t model : serving) pressure[model] += demand[at] * all / std::max(theirs, 1.0);
    }
    for (double& price : pressure) price = price_weight * std::min(2.0, price);
    return pressure;
  }

  [[nodiscard]] bool has_moved(const Scarcity& now) const noexcept {
    const bool same_churn = std::abs(now.churn - scarcity_.churn) <= churn_margin;
    const bool same_idle = std::abs(now.idle - scarcity_.idle) <= reserve_margin;
    if (!same_churn || !same_idle) return true;
    return differ(now.reserves, scarcity_.reserves, reserve_margin) ||
           differ(now.prices, scarcity_.prices, price_margin);
  }

  static bool differ(const std::vector<double>& a, const std::vector<double>& b, double margin) noexcept {
    return !std::ranges::equal(a, b, [&](double x, double y) { return std::abs(x - y) <= margin; });
  }

  detail::Mix mix_;
  detail::Turnover turnover_;
  std::vector<detail::Mix::Shape> shapes_;  // The mix as of the last refresh.
  mutable detail::ByKind<detail::Outlook> outlooks_;
  Scarcity scarcity_;
  std::size_t unchecked_ = 0;
};
static_assert(Strategy<Adaptive>);

}  // namespace gpualloc::strategy
