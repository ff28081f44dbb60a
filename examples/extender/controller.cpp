#include "controller.hpp"

#include <gpualloc/vendors/stray_lock.hpp>
#include <stdexcept>

#include "log.hpp"

namespace extender {
namespace {

using namespace std::chrono_literals;
namespace hami = gpualloc::hami;
namespace kube = gpualloc::kube;

constexpr const char* not_serving = "this replica of the extender is not the leader, or is still taking over";

/// A clock that never jumps, for the Lease and for waits.
Time steady_now() {
  static const auto start = std::pair(now(), std::chrono::steady_clock::now());
  return start.first + (std::chrono::steady_clock::now() - start.second);
}

Json parse_arguments(const std::string& request) { return gpualloc::parse_json(request, {"extender arguments"}); }

std::string text_at(const Json& arguments, const std::string& pointer) {
  const Json::json_pointer where(pointer);
  if (arguments.contains(where) && arguments[where].is_string()) return arguments[where].get<std::string>();
  throw gpualloc::Error({"extender arguments", pointer}, "is missing, or is not text");
}

/// The pod's UID, for which the parser need not go on to the thousands of names after it.
std::string pod_uid(const std::string& request) {
  struct Found : std::runtime_error {
    using std::runtime_error::runtime_error;
  };
  std::array<Json, 4> keys;  // By depth.
  const auto watch = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > 3) return false;
    if (event == Json::parse_event_t::key) keys.at(static_cast<std::size_t>(depth)) = parsed;
    const bool is_text = event == Json::parse_event_t::value && depth == 3 && parsed.is_string();
    if (is_text && keys[1] == "Pod" && keys[2] == "metadata" && keys[3] == "uid")
      throw Found(parsed.get<std::string>());
    return true;
  };
  try {
    std::ignore = Json::parse(request, watch, false);
  } catch (const Found& found) {
    return found.what();
  }
  return text_at(parse_arguments(request), "/Pod/metadata/uid");
}

Json event(const char* type, const char* reason, const std::string& message) {
  return Json::object_t{{"type", type}, {"reason", reason}, {"message", message}};
}

}  // namespace

/// Marks a node, and perhaps a pod, as this thread's to write, and lets go of the mutex meanwhile.
class Controller::Claim {
 public:
  Claim(Controller& self, Lock& lock, std::string node, std::string pod = {})
      : self_(&self), lock_(&lock), node_(std::move(node)), pod_(std::move(pod)) {
    self.busy_nodes_.insert(node_);
    if (!pod_.empty()) self.busy_pods_.insert(pod_);
    lock.unlock();
  }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim() {
    lock_->lock();
    self_->busy_nodes_.erase(node_);
    self_->busy_pods_.erase(pod_);
    self_->changes_of(node_).notify_all();
  }

 private:
  Controller* self_;
  Lock* lock_;
  std::string node_;
  std::string pod_;
};

Controller::Controller(Api& api, Allocator& allocator, Events& events, gpualloc::Election election, Settings settings)
    : api_(&api),
      events_(&events),
      settings_(std::move(settings)),
      allocator_(&allocator),
      election_(std::move(election)) {}

std::vector<std::string> Controller::kinds() const {
  std::vector<std::string> all{"Node", "Pod", "ResourceQuota"};
  // A plan applies kube-scheduler's own checks, and keeps the disruption budgets.
  if (settings_.preempts)
    all.insert(all.end(),
               {"Namespace", "PersistentVolume", "PersistentVolumeClaim", "PodDisruptionBudget", "StorageClass"});
  return all;
}

bool Controller::serving(const Lock& /*lock*/) const {
  return election_.leading(steady_now()) && served_term_ == election_.term();
}

std::condition_variable& Controller::changes_of(const std::string& node) {
  return changes_.at(std::hash<std::string>()(node) % changes_.size());
}

/// kube-scheduler signs its Lease with its host name, which in one pod is this program's too.
bool Controller::scheduler_leads() {
  if (settings_.scheduler_lease.empty()) return true;
  const Json lease = api_->get("Lease", settings_.ns, settings_.scheduler_lease).found();
  return !lease.is_null() && lease.value("/spec/holderIdentity"_json_pointer, "").starts_with(settings_.host + '_');
}

/// A replica that may not lead still watches the Lease, so that it has waited that out by the time it may.
void Controller::elect() {
  const bool may_lead = scheduler_leads();
  const Json stored = api_->get("Lease", settings_.ns, settings_.lease).found();
  Lock lock(mutex_);
  const std::optional<Action> write = election_.step(stored, steady_now());
  lock.unlock();
  if (!may_lead) return resign();
  if (!write) return;
  const Json written = api_->write(*write).value();
  lock.lock();
  election_.confirm(written, steady_now());
}

void Controller::resign() {
  Lock lock(mutex_);
  const std::optional<Action> write = election_.resign();
  lock.unlock();
  if (write) std::ignore = api_->write(*write).value();
}

Json Controller::load(const std::string& kind) {
  const Time asked = now();
  Json pages = api_->list(kind);
  const Lock lock(mutex_);
  allocator_->sync(kind, pages, asked);
  sightings_.clear(kind);
  for (Json& page : pages) {
    for (const Json& object : page["items"]) {
      sightings_.see(kind, object, true);
      if (kind == "Node") note_lock(object, true, lock);
    }
  }
  listed_.insert(kind);
  ++counters_.listings;
  return pages;
}

void Controller::follow(const std::string& kind, std::string& version) {
  if (version.empty()) version = load(kind).back().at("metadata").at("resourceVersion").get<std::string>();
  const bool current = api_->watch(kind, version, [&](const Json& event) {
    if (event["type"] == "BOOKMARK") return;
    const Lock lock(mutex_);
    allocator_->apply(event);
    sightings_.see(kind, event["object"], event["type"] != "DELETED");
    if (kind == "Node") note_lock(event["object"], event["type"] != "DELETED", lock);
  });
  if (current) return;
  log("the watch of " + kind + " has expired; listing again");
  version.clear();
}

void Controller::note_lock(const Json& node, bool exists, const Lock& /*lock*/) {
  const kube::Node seen = kube::Node::read(node);
  if (exists && hami::lock_holder(seen)) {
    locked_nodes_[seen.meta.name] = steady_now();
  } else {
    locked_nodes_.erase(seen.meta.name);
    changes_of(seen.meta.name).notify_all();
  }
}

/// Tells the allocator of an object that was just read or written, ahead of the watch.
Json Controller::learn(Json object) {
  const Lock lock(mutex_);
  if (!object.is_null()) allocator_->apply(Json::object_t{{"type", "MODIFIED"}, {"object", object}});
  return object;
}

void Controller::maintain() {
  Lock lock(mutex_);
  const std::vector<Action> writes = allocator_->expire();
  if (!serving(lock)) {
    const bool due = election_.leading(steady_now()) && busy_nodes_.empty();
    lock.unlock();
    if (due) take_over();
    return;
  }
  for (const auto& [node, seen] : std::map(locked_nodes_)) {
    if (steady_now() < seen + 2s || busy_nodes_.contains(node) || !serving(lock)) continue;
    locked_nodes_[node] = steady_now();
    const Claim claim(*this, lock, node);
    revoke(node);
  }
  lock.unlock();
  carry_out(writes);
}

/// Each stays due until the watch shows its effect, so an eviction that was refused is tried again, after 5 s.
void Controller::carry_out(const std::vector<Action>& due) {
  std::erase_if(evicted_at_, [](const auto& tried) { return steady_now() > tried.second + 5s; });
  for (const Action& write : due) {
    if (write.kind != "Eviction") {
      learn(api_->write(write).found());
    } else if (!evicted_at_.contains(write.precondition.uid) && ready()) {
      const Reply reply = api_->write(write);
      log(reply.ok() ? "evicted pod " + write.ns + '/' + write.name + ", to " + write.reason : reply.problem);
      if (reply.ok()) {
        ++counters_.evictions;
        events_->record({write.ns, write.name, write.precondition.uid},
                        event("Normal", "Preempted", "Evicted to " + write.reason));
      }
      evicted_at_[write.precondition.uid] = steady_now();
    }
  }
}

void Controller::take_over() {
  Lock lock(mutex_);
  const std::int64_t term = election_.term();
  lock.unlock();
  std::set<gpualloc::Owner> fenced;
  for (Json& page : load("Node")) {
    for (const Json& node : page["items"]) {
      const kube::Node seen = kube::Node::read(node);
      if (hami::lock_holder(seen)) revoke(seen.meta.name);
      if (const auto pod = hami::fence_holder(seen)) fenced.insert(*pod);
    }
  }
  load("ResourceQuota");
  if (call_off(fenced, load("Pod"))) load("Pod");
  lock.lock();
  served_term_ = term;
  log("serving as the leader");
}

/// Calls off the Bindings of the fenced pods that a listing shows unbound. Returns whether there were any.
bool Controller::call_off(const std::set<gpualloc::Owner>& fenced, const Json& pods) {
  bool any = false;
  for (const Json& page : pods) {
    for (const Json& pod : page.at("items")) {
      const Json& metadata = pod.at("metadata");
      if (!fenced.contains({metadata.value("namespace", ""), metadata.value("name", "")})) continue;
      const std::optional<Action> write = hami::call_off(kube::Pod::read(pod));
      if (!write) continue;
      any = true;
      // After a 409 the pod has changed, which does as well.
      if (const Reply reply = api_->write(*write); reply.status != 409) std::ignore = reply.found();
    }
  }
  return any;
}

/// Takes back the node's lock, unless its holder is bound there and the device plugin has yet to release it.
void Controller::revoke(const std::string& node) {
  const Json stored = learn(api_->get("Node", "", node).found());
  const kube::Node seen = stored.is_null() ? kube::Node() : kube::Node::read(stored);
  const auto holder = hami::lock_holder(seen);
  if (!holder) {
    const Lock lock(mutex_);
    locked_nodes_.erase(node);
    return;
  }
  const Json found = learn(api_->get("Pod", std::string(holder->ns()), std::string(holder->name())).found());
  const kube::Pod pod = found.is_null() ? kube::Pod() : kube::Pod::read(found);
  const std::vector<Action> writes = hami::revoke_lock(seen, found.is_null() ? nullptr : &pod);
  if (writes.empty()) return;
  if (const Lock lock(mutex_); !election_.leading(steady_now())) throw std::runtime_error(not_serving);
  for (const Action& write : writes) learn(api_->write(write).value());
  ++counters_.revoked_locks;
  log("took back the lock of node " + node);
}

std::string Controller::review(const std::string& request) {
  const Json asked = gpualloc::parse_json(request, {"AdmissionReview"});
  const Lock lock(mutex_);
  return dump(allocator_->review(asked));
}

std::string Controller::filter(const std::string& request) {
  ++counters_.filters;
  const std::string pod = pod_uid(request);
  const Lock lock(mutex_);
  if (!serving(lock)) throw std::runtime_error(not_serving);
  // Filtering would move the reservation from under a Binding that may yet land.
  if (busy_pods_.contains(pod)) throw std::runtime_error("an earlier bind of this pod has not finished");
  Allocator::Filtered filtered = allocator_->filter(request);
  for (Action& one : filtered.events) events_->record({one.ns, one.name, pod}, std::move(one.body));
  if (filtered.lacks_room) make_room(request, lock);
  return std::move(filtered.answer);
}

std::string Controller::prioritize(const std::string& request) {
  const Lock lock(mutex_);
  return allocator_->prioritize(request);
}

/// If CPU is short on every node, this is the only verb that the scheduler calls.
std::string Controller::preempt(const std::string& request) {
  const Lock lock(mutex_);
  if (!serving(lock)) throw std::runtime_error(not_serving);
  std::string answer = allocator_->preempt(request);
  if (Json::parse(answer).at("NodeNameToMetaVictims").empty()) make_room(request, lock);
  return answer;
}

void Controller::make_room(const std::string& request, const Lock& /*lock*/) {
  if (!settings_.preempts || listed_.size() < kinds().size()) return;
  if (const auto plan = allocator_->make_room(parse_arguments(request).at("Pod"))) log(*plan);
}

std::string Controller::bind(const std::string& request) {
  const Json arguments = parse_arguments(request);
  const std::string node = text_at(arguments, "/Node");
  const std::string name = text_at(arguments, "/PodName");
  const std::string ns = arguments.value("PodNamespace", "default");
  const gpualloc::Owner pod(ns, name, text_at(arguments, "/PodUID"));
  try {
    bind_in_turn(request, arguments);
  } catch (const std::exception& problem) {
    ++counters_.failed_binds;
    events_->record(pod, event("Warning", "BindingFailed", problem.what()));
    throw;
  }
  ++counters_.binds;
  events_->record(pod,
                  event("Normal", "BindingSucceed", "Successfully binding node [" + node + "] to " + ns + '/' + name));
  return R"({"Error":""})";
}

/// A locked node is waited for, because the scheduler would back off for far longer than a device plugin takes.
void Controller::bind_in_turn(const std::string& request, const Json& arguments) {
  const std::string node = text_at(arguments, "/Node");
  const std::string pod = text_at(arguments, "/PodUID");
  const Time start = steady_now();
  const gpualloc::Duration group_wait = gpualloc::node_lock_schedule.first * gpualloc::node_lock_schedule.lookups;
  gpualloc::Duration patience = settings_.lock_wait;
  Lock lock(mutex_);
  std::string obstacle;
  while (serving(lock)) {
    const bool still_locked = !obstacle.empty() && locked_nodes_.contains(node);
    if (!still_locked && !busy_nodes_.contains(node) && !busy_pods_.contains(pod)) {
      const Allocator::Decision decision = allocator_->bind(request);
      obstacle = decision.response.at("Error").get<std::string>();
      if (decision.writes) {
        const Claim claim(*this, lock, node, pod);
        if (commit(arguments, *decision.writes)) return;
        if (steady_now() < start + patience + 1s) continue;
      } else if (!decision.node_locked) {
        throw std::runtime_error(obstacle);
      }
      if (decision.in_group) patience = std::max(patience, group_wait);
    }
    if (steady_now() >= start + patience) {
      throw std::runtime_error(obstacle.empty() ? "node " + node + " is busy with other binds" : obstacle);
    }
    changes_of(node).wait_for(lock, 1s);
  }
  throw std::runtime_error(not_serving);
}

/// Makes the writes of one bind. False if the node has changed since the decision, which must be made again.
bool Controller::commit(const Json& arguments, const gpualloc::Binding& writes) {
  const std::string& node = writes.placement.node;
  if (writes.lock) {
    const Reply locked = api_->write(*writes.lock);
    learn((locked.status == 409 ? api_->get("Node", "", node) : locked).value());
    if (!locked.ok()) return false;
  }
  if (!ready()) throw std::runtime_error(not_serving);

  const Reply bound = api_->write(writes.bind);
  Reply pod = bound.ok() && writes.label ? api_->write(*writes.label) : Reply();
  if (!pod.ok()) pod = api_->get("Pod", writes.bind.ns, writes.bind.name);
  learn(pod.body);
  if ((!bound.ok() && !bound.refused()) || (!pod.ok() && pod.status != 404)) {
    // Nobody knows what the pod holds. That is how a new leader finds things, so do as it does.
    const Lock lock(mutex_);
    served_term_ = 0;
  } else if (bound.refused()) {
    if (pod.ok() && kube::Pod::read(pod.body).node_name == node) return true;  // An earlier try won.
    const Json stored = api_->get("Node", "", node).value();
    Lock lock(mutex_);
    const std::optional<Action> unlock = allocator_->abandon(arguments, stored);
    const bool leads = serving(lock);  // If not, the lock may by now be the new leader's.
    lock.unlock();
    if (unlock && leads) learn(api_->write(*unlock).body);
  }
  if (!bound.ok()) throw std::runtime_error(bound.problem);
  return true;
}

bool Controller::ready() { return serving(Lock(mutex_)); }

bool Controller::listed() {
  const Lock lock(mutex_);
  return listed_.size() == kinds().size();
}

/// HAMi's dashboards add up whatever is scraped, so only the leader has its metrics.
std::string Controller::metrics() {
  Lock lock(mutex_);
  const bool leads = serving(lock);
  const Json usage = allocator_->usage();
  const Json quotas = leads ? allocator_->quotas(sightings_.namespaces()) : Json();
  const Json instances = sightings_.instances();
  lock.unlock();
  return exposition(counters_, leads, usage) + (leads ? hami_exposition(usage, quotas, instances) : "");
}

}  // namespace extender
