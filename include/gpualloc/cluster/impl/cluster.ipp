#pragma once

#include <algorithm>
#include <gpualloc/cluster/cluster.hpp>
#include <gpualloc/cluster/detail/backends/dra/dra.hpp>
#include <gpualloc/cluster/detail/backends/hami/admit.hpp>
#include <gpualloc/cluster/detail/filling.hpp>
#include <gpualloc/cluster/detail/kinds.hpp>
#include <gpualloc/cluster/detail/reserving.hpp>

// The members of `Cluster` that follow objects, judge and place.
namespace gpualloc {
namespace detail {

GPUALLOC_DECL Report report_on(Scenario scenario, Subject subject, Candidates among, bool in_full) {
  return Reporter::write(scenario, std::move(subject), among, in_full);
}

GPUALLOC_DECL Capacity fill_with(Scenario& scenario, Subject copy, Candidates among, const FillLimits& limits) {
  Filling filling(scenario, std::move(copy), among, limits);
  Capacity room = filling.run();
  const Subject& subject = filling.filters().subject();
  const auto first = std::ranges::find_if(room.nodes, [](const NodeCapacity& node) { return node.count > 0; });
  const KnownNode* node =
      first == room.nodes.end() ? nullptr : &filling.filters().node(filling.filters().rank_of(first->node));
  room.notes = notes_on(filling.filters(), scenario.state(), node);
  for (const Finding& one : filling.filters().unread()) {
    if (!contains(room.message, without_label(one.message, subject.pod)))
      room.notes.push_back({one.code, without_label(one.message, subject.pod)});
  }
  const std::optional<Note> missing = missing_nodes(scenario.state(), among);
  if (!missing || subject.denial || room.reason == Misfit::quota) return room;
  room.unchecked.push_back(*missing);
  if (room.prospect != Prospect::fits) {
    room.prospect = Prospect::cannot_tell;
    room.message = concat(printable(subject.label), ": ", in_words(room.prospect), ": ", missing->message);
  }
  return room;
}

/// Reserves for each member in turn, or for none. Both calls are given the `Reserving` and a member's number.
template <class SetAside, class Reserve>
Result<std::vector<Placement>> reserve_group(ClusterState& state, Time now, const std::vector<std::size_t>& order,
                                             SetAside set_aside, Reserve reserve) {
  Reserving reserving(state, now);
  for (const std::size_t at : order) {
    if (auto refusal = set_aside(reserving, at)) return *std::move(refusal);
  }
  std::vector<Placement> all(order.size());
  for (const std::size_t at : order) {
    Result<Placement> placed = reserve(reserving, at);
    if (!placed) return placed.refusal();
    all[at] = *std::move(placed);
  }
  reserving.commit();
  return all;
}

/// Empty unless a plan keeps room for the pod.
inline std::optional<Result<Placement>> place_in_held_room(ClusterState& state, const Subject& subject,
                                                           Candidates among, Time now) {
  std::optional<Result<Allocation>> claimed = claim_held_room(state, subject, among, now);
  if (!claimed) return std::nullopt;
  if (!*claimed) return claimed->refusal();
  return placement_of(subject.pod, **std::move(claimed), state.vendors(), state.fleet, now);
}

/// Reserves for a group that did not fit one by one, if a search finds a way.
inline Result<std::vector<Placement>> reserve_by_search(ClusterState& state, const std::vector<Subject>& members,
                                                        Candidates among, Time now, const Refusal& refusal) {
  Seating seating = seat_together(state, members, among);
  if (seating.empty()) return refusal;
  std::vector<Placement> all;
  for (auto& [allocation, record] : seating) {
    const kube::Pod& pod = members[all.size()].pod;
    state.fleet.keep(pod.owner(), allocation, std::move(record), after(now, state.hami.config().reservation));
    all.push_back(placement_of(pod, std::move(allocation), state.vendors(), state.fleet, now));
  }
  return all;
}

/// What a pod asks for, to order a group by. A counted resource stands as so many devices.
inline Workload size_in_devices(const Subject& subject, const ClusterState& state) {
  Workload size = asks_of(subject.pod, state.vendors(), [&](const Vendor& vendor) {
    return subject.for_hami || state.hami.nodes.registered(vendor.word()) > 0;
  });
  if (!size.asks().empty()) return size;
  std::int64_t count = 0;
  for (const auto& [resource, amount] : total_requests(subject.pod))
    count = std::max(count, is_extended(resource) ? std::min<std::int64_t>(whole_units(amount), INT32_MAX) : 0);
  return count == 0 ? size : Workload(Sharing{"counted"}, {.count = count});
}

}  // namespace detail

GPUALLOC_DECL Cluster::Cluster(Config config)
    : state_(std::make_unique<detail::ClusterState>(std::move(config), store())) {
  follow(detail::followed_nodes(*state_));
  for (detail::FollowedKind& row : detail::followed_rules(*state_)) follow(std::move(row));
  follow(detail::followed_pods(*state_));
  for (detail::FollowedKind& row : detail::attach_dra(*state_)) follow(std::move(row));
}

GPUALLOC_DECL Cluster::Cluster(Cluster&& other) noexcept = default;
GPUALLOC_DECL Cluster& Cluster::operator=(Cluster&& other) noexcept = default;
GPUALLOC_DECL Cluster::~Cluster() = default;

GPUALLOC_DECL const Config& Cluster::config() const noexcept { return state_->hami.config(); }
GPUALLOC_DECL const Fleet& Cluster::fleet() const noexcept { return state_->fleet; }
GPUALLOC_DECL Fleet& Cluster::own_fleet() noexcept { return state_->fleet; }

GPUALLOC_DECL void Cluster::attach(std::shared_ptr<detail::Backend> backend) {
  state_->backends.push_back(std::move(backend));
}

GPUALLOC_DECL Admission Cluster::admit(const Json& pod, const AdmissionOptions& options) const {
  return detail::admit_with(pod, options, [&](kube::PodEdit& edit) {
    detail::admit_pod(edit, state_->hami, state_->fleet);
    return Result<>();
  });
}

GPUALLOC_DECL Workload Cluster::workload(const kube::Pod& pod) const {
  return detail::workload_of(pod, state_->vendors());
}

GPUALLOC_DECL Report Cluster::explain(const kube::Pod& pod, Candidates among) const {
  return detail::report_on(detail::Scenario(*state_), detail::bare_subject(pod, *state_), among, false);
}

GPUALLOC_DECL Result<Placement> Cluster::place(const kube::Pod& pod, Time now, Candidates among) {
  Workload asked = detail::asks_of(pod, state_->vendors());
  if (!ready()) return *unready(pod.title());
  const Owner owner = pod.owner();
  if (!state_->holds.empty()) {
    if (auto held = detail::place_in_held_room(*state_, detail::bare_subject(pod, *state_), among, now))
      return *std::move(held);
  }
  detail::Reserving reserving(*state_, now);
  if (auto refusal = reserving.set_aside(pod, owner, detail::is_stamped(pod))) return *std::move(refusal);
  Result<Placement> placed = reserving.reserve(pod, owner, std::move(asked), among);
  if (placed) reserving.commit();
  return placed;
}

GPUALLOC_DECL Result<Placement> Cluster::place(const Json& pod, Time now, Candidates among, bool scheduler_checks) {
  const auto with_reasons = [](Refusal refusal, const Report& report) {
    const std::vector<Note> unchecked =
        report.prospect() == Prospect::cannot_tell ? report.unchecked() : std::vector<Note>();
    if (report.size() > 0)
      refusal.message +=
          detail::concat(" (", report.summary(), unchecked.empty() ? "" : "; " + unchecked.front().message, ')');
    return refusal;
  };
  if (!scheduler_checks) {
    const kube::Pod read = kube::Pod::read(pod);
    Result<Placement> placed = place(read, now, among);
    if (placed || placed.refusal().reason != Reason::no_fit) return placed;
    return with_reasons(placed.refusal(), explain(read, among));
  }
  if (!state_->holds.empty() && ready()) {
    const detail::Subject subject = detail::subject_of(*state_, pod, {.scheduler_checks = true});
    if (auto held = detail::place_in_held_room(*state_, subject, among, now)) return *std::move(held);
  }
  const Result<std::vector<Placement>> placed = place_group(std::span(&pod, 1), now, among, true);
  if (placed) return placed->front();
  if (placed.refusal().reason != Reason::no_fit) return placed.refusal();
  return with_reasons(placed.refusal(), explain(pod, {.nodes = among, .scheduler_checks = true}));
}

GPUALLOC_DECL Result<std::vector<Placement>> Cluster::place_group(std::span<const kube::Pod> pods, Time now,
                                                                  Candidates among) {
  std::vector<GroupMember> members;
  members.reserve(pods.size());
  for (const kube::Pod& pod : pods) members.push_back({pod.owner(), detail::asks_of(pod, state_->vendors())});
  if (!ready() && !pods.empty()) return *unready(pods.front().title());
  const std::vector<std::size_t> order = detail::largest_first(members);
  Result<std::vector<Placement>> placed = detail::reserve_group(
      *state_, now, order,
      [&](detail::Reserving& reserving, std::size_t at) {
        return reserving.set_aside(pods[at], members[at].owner, detail::is_stamped(pods[at]));
      },
      [&](detail::Reserving& reserving, std::size_t at) {
        return reserving.reserve(pods[at], members[at].owner, members[at].workload, among);
      });
  if (placed || placed.refusal().reason != Reason::no_fit || pods.size() < 2) return placed;
  std::vector<detail::Subject> subjects;
  subjects.reserve(pods.size());
  for (const kube::Pod& pod : pods) subjects.push_back(detail::bare_subject(pod, *state_));
  return detail::reserve_by_search(*state_, subjects, among, now, placed.refusal());
}

GPUALLOC_DECL Result<std::vector<Placement>> Cluster::place_group(std::span<const Json> pods, Time now,
                                                                  Candidates among, bool scheduler_checks) {
  if (!scheduler_checks) {
    std::vector<kube::Pod> read;
    read.reserve(pods.size());
    for (const Json& pod : pods) read.push_back(kube::Pod::read(pod));
    return place_group(read, now, among);
  }
  std::vector<detail::Subject> subjects;
  std::vector<GroupMember> members;
  for (const Json& pod : pods) {
    const detail::Subject& subject =
        subjects.emplace_back(detail::subject_of(*state_, pod, {.scheduler_checks = true}));
    members.push_back({subject.pod.owner(), subject.denial ? Workload() : detail::size_in_devices(subject, *state_)});
  }
  if (!ready() && !pods.empty()) return *unready(subjects.front().label);
  const std::vector<std::size_t> order = detail::largest_first(members);
  Result<std::vector<Placement>> placed = detail::reserve_group(
      *state_, now, order,
      [&](detail::Reserving& reserving, std::size_t at) {
        return reserving.set_aside(subjects[at].pod, members[at].owner, subjects[at].stored);
      },
      [&](detail::Reserving& reserving, std::size_t at) { return reserving.reserve(subjects[at], among); });
  if (placed || placed.refusal().reason != Reason::no_fit || pods.size() < 2) return placed;
  return detail::reserve_by_search(*state_, subjects, among, now, placed.refusal());
}

GPUALLOC_DECL bool Cluster::cancel(const Owner& pod) {
  const bool had = state_->fleet.cancel(pod);
  detail::keep_held_room(*state_);
  return had;
}

GPUALLOC_DECL Result<Binding> Cluster::bind(const kube::Pod& pod, const std::string& node, Time now) {
  const Workload asked = workload(pod);
  return bind_with(pod, asked, node, now, [&]() -> Result<Placement> {
    const bool needs_no_device = asked.asks().empty() && !detail::why_unserved(pod, asked, state_->vendors());
    if (needs_no_device && state_->fleet.node(node) == nullptr) return Placement{.node = node};
    return place(pod, now, std::span(&node, 1));
  });
}

GPUALLOC_DECL Result<Binding> Cluster::bind(const Json& pod, const std::string& node, Time now, bool scheduler_checks) {
  if (!scheduler_checks) return bind(kube::Pod::read(pod), node, now);
  detail::Subject subject = detail::subject_of(*state_, pod, {.scheduler_checks = true});
  const kube::Pod read = subject.pod;
  const auto place_there = [&] { return place(pod, now, std::span(&node, 1), true); };
  const auto rank = state_->pods.rank_of(node);
  detail::Scenario scenario(*state_);
  scenario.remove(read.owner());
  detail::open_held_room(scenario, read, false);
  const bool denied = subject.denial.has_value();
  detail::Judgement judgement(scenario, std::move(subject));
  // A reservation on a node that a filter now rejects is not kept, and placing the pod there says why.
  if (!rank || denied || !judgement.passes_filters(*rank)) return place_there().refusal();
  return bind_with(read, judgement.filters()->hami().workload_on(*rank), node, now, place_there);
}

/// An earlier try may already have written the reservation, so it is kept while its devices can still serve.
GPUALLOC_DECL Result<Binding> Cluster::bind_with(const kube::Pod& pod, const Workload& asked, const std::string& node,
                                                 Time now, const std::function<Result<Placement>()>& place_there) {
  if (!ready()) return *unready(pod.title());
  const Owner owner = pod.owner();
  if (auto refusal = detail::settled(pod, detail::is_stamped(pod), *state_))
    return Refusal{refusal->reason, detail::concat(detail::pod_label(owner), ": ", refusal->message)};
  detail::ClusterFleet& fleet = state_->fleet;
  Binding writes;
  if (const detail::HamiNode* seen = state_->hami.nodes.find(node)) {
    const auto exists = [&](const Owner& holder) {
      return last_seen(holder) || fleet.allocation(holder, Stage::reserved) != nullptr;
    };
    auto lock = detail::lock_node(seen->meta, state_->vendors().lock_keys(asked, seen->made_up), owner, now,
                                  config().lock_expiry, exists);
    if (!lock) return lock.refusal();
    writes.lock = *std::move(lock);
  }
  const NodeState* devices = fleet.node(node);
  const Allocation* reserved = fleet.allocation(owner, Stage::reserved);
  if (devices != nullptr && reserved != nullptr && reserved->node == node &&
      detail::still_serves(*reserved, pod, *devices, state_->vendors())) {
    fleet.renew(owner, detail::after(now, config().reservation));
    writes.placement = detail::placement_of(pod, *reserved, state_->vendors(), fleet, now);
  } else {
    Result<Placement> placed = place_there();
    if (!placed) return placed.refusal();
    writes.placement = *std::move(placed);
  }
  const auto stored = last_seen(owner);
  detail::fill_binding(writes, pod, stored ? stored->version : 0, now);
  return writes;
}

GPUALLOC_DECL std::optional<Action> Cluster::unlock(const kube::Pod& pod, const kube::Node& node) const {
  return detail::unlock_node(node.meta, state_->vendors().lock_keys(workload(pod)), pod.owner());
}

GPUALLOC_DECL void Cluster::on_listing(bool begins, Time /*now*/) {
  for (const auto& backend : state_->backends) backend->on_listing(begins);
}

GPUALLOC_DECL void Cluster::on_expire(Time now) {
  state_->fleet.expire(now);
  state_->hami.nodes.withdraw_due(now, state_->fleet);
}

GPUALLOC_DECL std::vector<Action> Cluster::due(Time now, bool all) {
  std::vector<Action> writes = state_->hami.nodes.handshakes(now, all);
  for (Action& eviction : detail::follow_holds(*state_, now, all)) writes.push_back(std::move(eviction));
  return writes;
}

GPUALLOC_DECL std::vector<Finding> Cluster::current_findings() const {
  Findings found = state_->fleet.findings();
  detail::find_misuse(state_->fleet, state_->vendors(), found);
  for (const auto& backend : state_->backends) backend->add_findings(found);
  detail::account_for_holds(*state_, found);
  return found;
}

}  // namespace gpualloc
