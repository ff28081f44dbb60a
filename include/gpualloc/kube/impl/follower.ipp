#pragma once

#include <algorithm>
#include <deque>
#include <gpualloc/kube/detail/store.hpp>
#include <gpualloc/kube/follower.hpp>
#include <set>
#include <utility>

namespace gpualloc {

struct Listing::State {
  Follower* follower;
  detail::Scope scope;
  bool by_name = false;  // The caller named the kinds.
  bool at_once = false;
  std::string assumed_kind{};
  detail::ListingCheck check{};
  std::deque<detail::Observed> objects{};
  std::set<std::string> skipped{};
  std::vector<std::string> unfollowed{};  // The core kinds that were named for the host's other followers.

  /// A guess by shape knows only the core kinds, and would take a GPU for a Node.
  [[nodiscard]] bool assumes(const detail::TypeMeta& type) const {
    return type.kind.empty() || (type.guessed && !assumed_kind.empty() && !detail::is_core_kind(assumed_kind));
  }

  /// Narrows the scope to what the listing itself bears out.
  void narrow(const detail::Extent& extent) {
    const std::vector<detail::FollowedKind>& rows = follower->store_->table().rows();
    std::vector<std::string> lacking;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      const detail::Kind& kind = rows[row].kind;
      detail::Scope::Part& part = scope.parts[row];
      const bool has_list = extent.has_list_of(kind.group, kind.name);
      if (part.covered && extent.typed && !has_list) lacking.push_back(kind.name);
      part.covered = part.covered && (has_list || !extent.typed);
      part.named = part.covered && (by_name || has_list);
      part.typed = has_list && extent.typed;
      part.version = extent.version(kind.group, kind.name);
    }
    const bool borne_out =
        std::ranges::any_of(scope.parts, &detail::Scope::Part::covered) ||
        std::ranges::any_of(unfollowed, [&](const auto& kind) { return extent.has_list_of("", kind); });
    if (by_name && !lacking.empty() && !borne_out) throw extent.is_not_of(detail::join(lacking, ", "));
  }

  void begin() const {
    follower->store_->begin_listing(scope);
    follower->on_listing(true, scope.now);
  }
};

GPUALLOC_DECL Listing::Listing(std::unique_ptr<State> state) noexcept : state_(std::move(state)) {}
GPUALLOC_DECL Listing::Listing(Listing&& other) noexcept = default;
GPUALLOC_DECL Listing& Listing::operator=(Listing&& other) noexcept = default;
GPUALLOC_DECL Listing::~Listing() = default;

GPUALLOC_DECL Listing::State& Listing::open() const {
  if (state_ == nullptr) throw Error({"listing"}, "has already finished or failed; begin another");
  return *state_;
}

GPUALLOC_DECL void Listing::add(const Json& objects) {
  try {
    detail::walk_listing(objects, open().check, [&](const detail::Item& item) { add(item.object, item.type); });
  } catch (...) {
    state_.reset();
    throw;
  }
}

GPUALLOC_DECL void Listing::add(const Json& object, const detail::TypeMeta& type) {
  State& state = open();
  detail::Store& store = *state.follower->store_;
  std::optional<detail::Observed> seen = state.assumes(type)
                                             ? store.table().read(object, {state.assumed_kind, type.api_version})
                                             : store.table().read(object, type);
  if (!seen) {
    if (state.skipped.size() < 1024) state.skipped.insert(type.qualified());
    return;
  }
  if (seen->row && state.by_name && !state.scope.parts[*seen->row].covered) return;
  for (std::size_t row = 0; !seen->id && row < state.scope.parts.size(); ++row) {
    if (seen->row.value_or(row) == row) state.scope.parts[row].doubtful = true;
  }
  if (state.at_once) {
    store.add_listed(*state.follower, *std::move(seen), state.scope);
  } else {
    state.objects.push_back(*std::move(seen));
  }
}

GPUALLOC_DECL std::vector<Action> Listing::finish() { return finish(open().check.finish()); }

GPUALLOC_DECL std::vector<Action> Listing::finish(const detail::Extent& extent) {
  State& state = open();
  const std::unique_ptr<State> owner = std::move(state_);
  Follower& follower = *state.follower;
  detail::Store& store = *follower.store_;
  state.narrow(extent);
  if (!state.at_once) state.begin();
  for (; !state.objects.empty(); state.objects.pop_front())
    store.add_listed(follower, std::move(state.objects.front()), state.scope);
  store.end_listing(follower, state.scope);
  store.set_skipped(std::move(state.skipped), !state.by_name && !extent.typed);

  // A 410 names no kind, and may have been that of this listing. An event of what holds things will tell.
  if (follower.watch_ == Follower::Watch::expired) follower.watch_ = Follower::Watch::broken;
  for (std::size_t row = 0; row < state.scope.parts.size(); ++row) {
    if (state.scope.parts[row].covered && store.holds(row)) follower.watch_ = Follower::Watch::up;
  }
  follower.listed_ = store.awaited(detail::Requirement::fresh_listing) == nullptr &&
                     store.awaited(detail::Requirement::listing) == nullptr;
  follower.on_listing(false, state.scope.now);
  return follower.writes(state.scope.now, true);
}

GPUALLOC_DECL Follower::Follower(std::string assumed_kind)
    : store_(std::make_unique<detail::Store>()), assumed_kind_(std::move(assumed_kind)) {}
GPUALLOC_DECL Follower::Follower(Follower&& other) noexcept = default;
GPUALLOC_DECL Follower& Follower::operator=(Follower&& other) noexcept = default;
GPUALLOC_DECL Follower::~Follower() = default;

GPUALLOC_DECL void Follower::follow(detail::FollowedKind row) { store_->follow(std::move(row)); }

GPUALLOC_DECL const detail::Shapes& Follower::shapes() const noexcept { return store_->table().shapes(); }

GPUALLOC_DECL std::vector<Action> Follower::sync(const Json& objects, Time now, const Listed& listed) {
  Listing listing = begin_listing(now, listed);
  listing.add(objects);
  return listing.finish();
}

GPUALLOC_DECL Listing Follower::begin_listing(Time now, const Listed& listed) {
  const detail::KindTable& table = store_->table();
  const detail::Scope scope{{}, now, listed.at.value_or(never)};
  auto state =
      std::make_unique<Listing::State>(Listing::State{this, scope, listed.kinds.has_value(), false, assumed_kind_});
  state->scope.parts.assign(table.rows().size(), {.covered = !listed.kinds});
  for (const std::string& name : listed.kinds.value_or(std::vector<std::string>())) {
    std::string kind;
    // A host may give one listing to all its followers.
    for (const char* core : {"Pod", "Node", "ResourceQuota"}) {
      if (detail::names_kind(name, core)) kind = core;
    }
    if (const auto row = table.named(name)) {
      kind = table.rows()[*row].kind.name;
      state->scope.parts[*row].covered = true;
    } else if (!kind.empty()) {
      state->unfollowed.push_back(kind);
    } else {
      std::vector<std::string> names;
      for (const detail::FollowedKind& one : table.rows()) names.push_back(one.kind.name);
      throw Error({"listing", "kinds"}, detail::quote(name) + " is not one of " + detail::join(names, ", "));
    }
    if (listed.kinds->size() == 1) state->assumed_kind = kind;
  }
  return Listing(std::move(state));
}

GPUALLOC_DECL Listing Follower::begin_load(Time now) {
  Listing listing = begin_listing(now);
  listing.state_->at_once = true;
  listing.state_->begin();
  return listing;
}

GPUALLOC_DECL std::vector<Action> Follower::apply(const Json& event, Time now) {
  const detail::Cursor root(event, {"watch event"});
  const std::string type = root["type"].text("MODIFIED");
  if (type == "ERROR") {
    if (root["object"]["code"].integer() == 410) watch_ = Watch::expired;
    if (watch_ == Watch::up) watch_ = Watch::broken;
    return {};
  }
  const bool bookmark = type == "BOOKMARK";
  if (!bookmark && type != "ADDED" && type != "MODIFIED" && type != "DELETED")
    throw root["type"].expected("ADDED, MODIFIED, DELETED, BOOKMARK or ERROR");
  const Json& object = bookmark ? root["object"].json() : root["object"].required().json();
  if (!bookmark && !object.is_object()) throw root["object"].expected("an object");

  detail::TypeMeta shown = detail::type_of(object);
  const auto row = store_->table().find(shown);
  if (watch_ == Watch::broken && (shown.kind.empty() || (row && store_->holds(*row)))) watch_ = Watch::up;
  if (bookmark) return {};
  if (shown.kind.empty()) shown.kind = assumed_kind_;
  auto seen = store_->table().read(object, shown);
  if (!seen || !store_->hear(*this, *std::move(seen), type == "DELETED", now)) return {};
  return writes(now, false);
}

GPUALLOC_DECL void Follower::learn(const Json& object, std::string_view kind, Time now) {
  if (auto seen = store_->table().read(object, {std::string(kind)})) store_->hear(*this, *std::move(seen), false, now);
}

GPUALLOC_DECL std::vector<Action> Follower::expire(Time now) {
  if (watch_ == Watch::up) on_expire(now);
  return writes(now, true);
}

GPUALLOC_DECL std::vector<Finding> Follower::findings() const {
  std::vector<Finding> found = current_findings();
  store_->add_findings(found);
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

GPUALLOC_DECL void Follower::set_leader(bool leader) noexcept {
  if (std::exchange(leader_, leader) == leader) return;
  store_->await_fresh_listings();
  listed_ = listed_ && store_->awaited(detail::Requirement::fresh_listing) == nullptr;
}

GPUALLOC_DECL std::optional<Refusal> Follower::unready(std::string_view who) const {
  if (!leader_) return Refusal{Reason::not_leader, detail::printable(who) + ": this replica is not the leader"};
  if (listed_) return std::nullopt;
  const detail::Kind* kind = store_->awaited(detail::Requirement::fresh_listing);
  if (kind == nullptr) kind = store_->awaited(detail::Requirement::listing);
  const std::string lacking = kind == nullptr       ? "listing"
                              : kind->name == "Pod" ? "complete listing of pods"
                                                    : detail::concat("listing of ", kind->name, " objects");
  return Refusal{Reason::not_ready,
                 detail::concat(detail::printable(who), ": not ready: no ", lacking, " is loaded yet")};
}

GPUALLOC_DECL std::optional<detail::LastSeen> Follower::last_seen(const Owner& id, std::string_view kind) const {
  const detail::Versions::Sighting* seen = store_->versions(kind).find(id);
  return seen == nullptr ? std::nullopt : std::optional(detail::LastSeen{seen->version, seen->bound});
}

GPUALLOC_DECL bool Follower::is_gone(const Owner& id, std::string_view kind) const {
  return store_->versions(kind).is_gone(id);
}

GPUALLOC_DECL void Follower::note_pod(const kube::Pod& pod, Time now) {
  detail::Versions& pods = store_->versions("Pod");
  const Owner id = pod.owner();
  if (pods.find(id) == nullptr)
    pods.note(id, detail::to_integer<std::uint64_t>(pod.meta.resource_version).value_or(0), now);
}

GPUALLOC_DECL std::vector<Action> Follower::writes(Time now, bool all) {
  std::vector<Action> actions = due(now, all);
  if (!leader_ || store_->awaited(detail::Requirement::fresh_listing) != nullptr) actions.clear();
  return actions;
}

GPUALLOC_DECL detail::PodFollower::PodFollower() : Follower("Pod") {
  // Only this class adds the row, so the follower that the handlers are given is one of it.
  follow(followed(
      pod_kind(), &kube::Pod::read,
      [](const kube::Pod& pod, const Arrival& at) { static_cast<PodFollower&>(at.follower).on_pod(pod, at); },
      [](const Departure& at) { return static_cast<PodFollower&>(at.follower).on_gone(at.id, at.missed); }));
}

}  // namespace gpualloc
