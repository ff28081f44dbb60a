#pragma once

#include <algorithm>
#include <bit>
#include <deque>
#include <gpualloc/cluster/detail/origin.hpp>
#include <gpualloc/cluster/detail/room/holes.hpp>
#include <gpualloc/core/detail/interruption.hpp>
#include <map>
#include <memory_resource>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail::room {

/// Where every pod is while a plan is searched for. Nodes and their pods are read when first needed, and every change
/// can be undone.
class Layout {
 public:
  using Seats = std::vector<std::pair<Pod*, Spot>>;

  /// Only the `open` nodes take pods. With `careful`, the judgement is asked about every place.
  Layout(const ClusterState& state, const Movable& movable, const std::vector<Rank>& open, bool careful)
      : state_(&state), disruption_(state, movable), sites_(state.pods.listed().size()), careful_(careful) {
    shut_.assign(sites_.size(), true);
    for (const Rank rank : open) shut_[rank] = false;
    for (const auto& entry : state.nominees) {
      if (const auto rank = state.pods.rank_of(entry.second.node)) site(*rank).plain = false;
    }
  }
  Layout(const Layout&) = delete;
  Layout& operator=(const Layout&) = delete;
  ~Layout() = default;

  [[nodiscard]] const ClusterState& state() const noexcept { return *state_; }
  [[nodiscard]] Rank size() const noexcept { return static_cast<Rank>(sites_.size()); }
  [[nodiscard]] const std::string& name_of(const Site& one) const { return state_->fleet.nodes()[one.rank]->name(); }

  /// The pods that are not at home, and those of them that are nowhere.
  [[nodiscard]] const Pods& displaced() const noexcept { return displaced_; }
  [[nodiscard]] const Pods& lifted() const noexcept { return lifted_; }

  /// The steps taken so far. One is about the cost of looking at a node's amounts.
  [[nodiscard]] std::int64_t work() const noexcept { return work_; }
  void spend(std::int64_t steps) noexcept { work_ += steps; }

  Site& site(Rank rank) { return sites_[rank] != nullptr ? *sites_[rank] : read_site(rank); }

  /// With its pods, by name.
  Site& loaded(Site& one) {
    if (!one.loaded) load(one);
    return one;
  }

  /// A pod that waits. What it has reserved no longer counts. Call it before any node is loaded.
  Pod& add(Subject subject) {
    const Owner& owner = aside_.emplace_back(subject.self());
    state_->fleet.each_booking(owner, [&](const Booking& booking) {
      const auto rank = state_->pods.rank_of(booking.allocation.node);
      if (!rank) return;
      Site& held = site(*rank);
      charge({&owner, &pod_of(booking)}, {&held, 0, &booking}, -1);
      held.plain = false;
    });
    Replica& replica = prepare(std::move(subject), owner);
    Pod& pod = pods_.emplace_back(Pod{&owner, replica.judgement->filters()->info(state_->pods.ids()).get()});
    pod.replica = &replica;
    if (replica.ask != nullptr) {
      const Request& request = replica.ask->request;
      pod.size = static_cast<double>(request.count * request.memory_of(80'000)) / 80'000;
    }
    pod.displaced = true;
    displaced_.push_back(&pod);
    lifted_.push_back(&pod);
    return pod;
  }
  [[nodiscard]] const std::deque<Owner>& set_aside() const noexcept { return aside_; }

  /// Of a pod that may move. One whose replacement cannot be read is admitted nowhere.
  Replica& replica_of(Pod& pod) {
    if (pod.replica != nullptr) return *pod.replica;
    std::string key = pod.info->ns + pod.info->origin->recipe;
    for (const auto& [name, value] : pod.info->labels) {
      if (!is_outcome(name)) key += concat(',', name, '=', value);
    }
    Replica*& known = alike_[key];
    try {
      if (known == nullptr) known = &prepare(replacement_of(*state_, *pod.owner, *pod.info), *pod.owner);
    } catch (const Error& error) {
      known = &prepare({.pod = {.meta = {.ns = pod.info->ns}}, .denial = std::string(error.problem())}, *pod.owner);
    }
    return *(pod.replica = known);
  }

  const CardNeed& need(Replica& replica, const Card& card) {
    while (replica.needs.size() <= card.kind) replica.needs.push_back(need_of(replica, kinds_[replica.needs.size()]));
    return replica.needs[card.kind];
  }

  /// The least memory and cores that it needs free on a card of any kind. Every node must have been read.
  Amounts least_need(Replica& replica) {
    Amounts least{1, vast, vast};
    for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
      const CardNeed& own = need(replica, {.kind = kind});
      if (own.possible)
        least = {1, std::min({least.memory, own.memory, own.share.memory}), std::min(least.cores, own.cores)};
    }
    return least;
  }

  const Holes& holes() { return holes_ ? *holes_ : holes_.emplace(*state_, true); }

  /// By rank: 0 for the nodes whose cards had no room for it before any move.
  std::vector<std::uint8_t> nodes_with_holes(Replica& replica) {
    if (replica.count == 0 || !replica.judgement->filters()->hami().is_same_everywhere())
      return std::vector<std::uint8_t>(size(), 1);
    for (auto rank = static_cast<Rank>(unplain_.size()); rank < size(); ++rank)
      unplain_.push_back(site(rank).plain ? 0 : 1);
    std::vector<std::uint8_t> found = unplain_;
    const Amounts least = least_need(replica);
    holes().mark(least.memory, least.cores, found);
    work_ += holes().size() / 32;
    return found;
  }

  /// Moves a pod, whether it fits or not.
  void put(Pod& pod, const Spot& spot) {
    log_.emplace_back(&pod, pod.at);
    shift(pod, spot);
  }
  void lift(Pod& pod) { put(pod, {}); }

  /// Each change so far, and where its pod was before it.
  [[nodiscard]] const Seats& log() const noexcept { return log_; }
  void undo_to(std::size_t size) {
    for (; log_.size() > size; log_.pop_back()) shift(*log_.back().first, log_.back().second);
  }

  [[nodiscard]] Seats seats() const {
    Seats all;
    for (Pod* pod : displaced_) all.emplace_back(pod, pod->at);
    return all;
  }
  /// Everybody else goes home. It forgets the log.
  void restore(const Seats& all) {
    for (Pod* pod : Pods(displaced_)) shift(*pod, pod->home);
    for (const auto& [pod, spot] : all) shift(*pod, spot);
    log_.clear();
  }

  /// Changes only the amounts.
  void charge(const Pod& pod, const Spot& spot, std::int64_t times) {
    if (spot.site == nullptr) return;
    Site& own = *spot.site;
    for (const PodInfo::Use& use : pod.info->uses) {
      if (use.id < own.free.size()) own.free[use.id] -= std::min(use.amount, vast >> 12) * times;
    }
    own.free[ResourceIds::pods] -= times;
    const auto take = [&](Card& card, const Amounts& taken) {
      card.free = times > 0 ? card.free - taken : card.free + taken;
    };
    if (spot.booking != nullptr) {
      for (const Charge& one : spot.booking->charges) {
        const auto position = static_cast<std::size_t>(one.position);
        if (position < own.cards.size()) take(own.cards[position], one.amounts);
      }
      return;
    }
    for (Cards rest = spot.cards; rest != 0; rest &= rest - 1) {
      Card& card = own.cards[static_cast<std::size_t>(std::countr_zero(rest))];
      take(card, need(*pod.replica, card).share.amounts());
    }
  }

  static Spot spot_of(Site& own, const Booking& booking) noexcept {
    Spot spot{&own, 0, &booking};
    for (const Charge& one : booking.charges) {
      const auto position = static_cast<std::size_t>(one.position);
      if (position < own.cards.size()) spot.cards |= card_bit(position);
    }
    return spot;
  }

 private:
  static constexpr std::int64_t vast = INT64_MAX / 4;
  static constexpr const char* required = "requiredDuringSchedulingIgnoredDuringExecution";

  Site& read_site(Rank rank) {
    Site& own = read_.emplace_back();
    const NodeInfo& node = *state_->pods.listed()[rank];
    const std::span<const DeviceState> devices = state_->fleet.nodes()[rank]->devices();
    own.rank = rank;
    own.closed = shut_[rank];
    own.plain = !careful_ && devices.size() <= 64;
    own.free.resize(ResourceIds::pods + 1, vast);
    node.each_counter([&](const NodeInfo::Counter& counter) {
      if (!counter.listed) return;
      if (own.free.size() <= counter.id) own.free.resize(counter.id + 1, vast);
      own.free[counter.id] = std::clamp(counter.free(), -vast, vast);
      if (counter.id == ResourceIds::cpu) own.cpu = std::max(1.0, static_cast<double>(counter.allocatable));
    });
    for (const DeviceState& device : devices.first(devices.size() <= 64 ? devices.size() : 0)) {
      std::size_t kind = 0;
      const auto is_like = [&](const DeviceState& other) {
        return other.keys.model_key == device.keys.model_key && other.total == device.total &&
               other.partitioned == device.partitioned;
      };
      while (kind < kinds_.size() && !is_like(kinds_[kind])) ++kind;
      if (kind == kinds_.size())
        kinds_.push_back({device.total, {}, 0, device.device, {}, device.keys, true, false, device.partitioned});
      own.cards.push_back(
          {device.free(), device.total.slots, kind, device.healthy && !device.cordoned ? device.device : nullptr});
      own.plain = own.plain && !device.partitioned && device.parts == 0 && device.marks == decltype(device.marks){};
    }
    return *(sites_[rank] = &own);
  }

  void load(Site& own) {
    own.loaded = true;
    const NodeInfo& node = *state_->pods.listed()[own.rank];
    own.pods.reserve(node.pods().size() + 2);
    state_->fleet.each_booking_on(own.rank, [&](const Booking& booking) {
      if (std::any_of(aside_.begin(), aside_.end(), [&](const Owner& one) { return one.is(*booking.owner); })) return;
      const PodInfo& info = pod_of(booking);
      Pod& pod = pods_.emplace_back(Pod{booking.owner, &info, disruption_.standing_of(info), spot_of(own, booking)});
      for (const Charge& one : booking.charges) {
        const auto position = static_cast<std::size_t>(one.position);
        if (position >= own.cards.size()) continue;
        const Amounts& total = kinds_[own.cards[position].kind].total;
        pod.size += (part(one.amounts.memory, total.memory) + part(one.amounts.cores, total.cores)) / 2;
      }
      const double cpu = static_cast<double>(info.use_of(ResourceIds::cpu)) / own.cpu;
      pod.size += cpu * static_cast<double>(std::max<std::size_t>(own.cards.size(), 1)) / 4;
      own.pods.push_back(&pod);
    });
    for (const Resident& resident : node.pods()) {
      if (!resident.pod->elsewhere.empty())
        own.pods.push_back(&pods_.emplace_back(Pod{resident.owner, resident.pod, {Pin::unreadable}, {&own}}));
    }
    std::sort(own.pods.begin(), own.pods.end(), [](const Pod* a, const Pod* b) { return *a->owner < *b->owner; });
  }

  static double part(std::int64_t amount, std::int64_t whole) noexcept {
    return whole > 0 ? static_cast<double>(amount) / static_cast<double>(whole) : 0;
  }

  /// Its claims and its quota are read as they would be without `owner`.
  Replica& prepare(Subject subject, const Owner& owner) {
    interruption_point();
    work_ += 700 + (size() / 16);
    Replica& replica = replicas_.emplace_back(*state_, std::move(subject));
    const Json& object = replica.subject.object;
    if (!object.is_null() && replica.subject.root()["spec"]["resourceClaims"]) replica.scenario.remove(owner);
    Judgement& judgement = replica.judgement.emplace(replica.scenario, replica.subject);
    Filters& filters = *judgement.filters();
    const Workload& workload = filters.hami().workload();
    const auto bulk = [](const Ask& ask) {
      return std::pair(ask.request.count, ask.request.memory_of(largest_amount));
    };
    for (const Ask& ask : workload.asks()) {
      if (replica.ask == nullptr || bulk(ask) > bulk(*replica.ask)) replica.ask = &ask;
      replica.quota = replica.quota || filters.hami().headroom(ask.policy.word()).limited();
    }
    if (replica.quota) {
      replica.scenario.remove(owner);
      filters.hami().read_quotas();
    }
    const bool prunes = replica.ask == nullptr || matcher_of(replica.ask->policy).prunes();
    const DevicePolicy& policy = workload.preferences.devices;
    replica.count = replica.ask != nullptr && prunes ? replica.ask->request.count : 0;
    replica.picks_cards = prunes && workload.asks().size() <= 1 && !policy.numa_bind && !policy.topology_aware;
    replica.afresh = !filters.backends().empty();
    replica.seeks_company = replica.subject.pod.pod_affinity.contains(required) ||
                            (replica.subject.scheduler_checks && has_hard_spread(replica.subject));
    replica.plain = !replica.seeks_company && replica.picks_cards && !replica.afresh &&
                    filters.info(state_->pods.ids())->ports.empty() && !depends_on_others(judgement);
    replica.admitted.assign(size(), replica.subject.denial ? -1 : 0);
    return replica;
  }

  static bool has_hard_spread(const Subject& subject) {
    return !SpreadConstraint::read_all(subject.root()["spec"], subject.pod.meta.labels).empty();
  }

  bool depends_on_others(Judgement& judgement) {
    const Filters& filters = *judgement.filters();
    const kube::Pod& pod = filters.subject().pod;
    if (std::ranges::none_of(filters.all(), [](const auto& filter) { return filter->looks_beyond_node(); }))
      return false;
    if (pod.pod_anti_affinity.contains(required)) return true;
    work_ += size();
    for (Rank rank = 0; rank < size(); ++rank) {
      if (judgement.kept_off_by_others(rank)) return true;
    }
    return false;
  }

  static CardNeed need_of(Replica& replica, const DeviceState& kind) {
    if (replica.ask == nullptr || replica.ask->policy.word() != kind.device->vendor) return {};
    const Workload& workload = replica.judgement->filters()->hami().workload();
    Scratch scratch;
    const Judge judge(workload, scratch, [](std::string_view) { return Headroom{}; });
    const Need least = judge.need(static_cast<std::size_t>(replica.ask - workload.asks().data()), {&kind, 1});
    if (least.possible && least.usable + least.idle > 0)
      replica.count = std::min(replica.count, std::max(least.usable, least.idle));
    Share share = replica.ask->policy.share(replica.ask->request, kind);
    share.slots = 1;
    return {least.possible && least.memory <= kind.total.memory && least.cores <= kind.total.cores,
            least.idle > 0,
            least.memory,
            least.cores > 0 ? least.cores : -vast,
            share,
            part(1, kind.total.memory),
            part(1, kind.total.cores)};
  }

  static void drop(Pods& pods, const Pod& pod) { pods.erase(std::find(pods.begin(), pods.end(), &pod)); }

  void shift(Pod& pod, const Spot& spot) {
    work_ += 2;
    charge(pod, pod.at, -1);
    drop(pod.at.site != nullptr ? pod.at.site->pods : lifted_, pod);
    (spot.site != nullptr ? loaded(*spot.site).pods : lifted_).push_back(&pod);
    charge(pod, pod.at = spot, 1);
    const bool away = spot.site == nullptr || spot.booking == nullptr || spot.booking != pod.home.booking;
    if (std::exchange(pod.displaced, away) == away) return;
    if (pod.standing.budget != nullptr) pod.standing.budget->left -= away ? 1 : -1;
    if (away) return displaced_.push_back(&pod);
    drop(displaced_, pod);
  }

  const ClusterState* state_;
  Disruption disruption_;
  std::vector<Site*> sites_;  // By rank; null until it is read.
  std::vector<bool> shut_;
  std::pmr::monotonic_buffer_resource arena_;
  std::pmr::deque<Site> read_{&arena_};
  std::pmr::deque<Pod> pods_{&arena_};
  std::optional<Holes> holes_;
  std::vector<std::uint8_t> unplain_;  // By rank, once every node has been read.
  std::deque<Replica> replicas_;
  std::deque<Owner> aside_;
  std::map<std::string, Replica*> alike_;
  std::vector<DeviceState> kinds_;  // An idle card of each.
  Pods displaced_;
  Pods lifted_;
  Seats log_;
  std::int64_t work_ = 0;
  bool careful_;
};

}  // namespace gpualloc::detail::room
