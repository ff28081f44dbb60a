#include "controller.hpp"

#include <cstdio>
#include <gpualloc/vendors/stray_lock.hpp>
#include <stdexcept>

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

std::string text_at(const Json& arguments, const std::string& pointer) {
  const Json::json_pointer where(pointer);
  if (arguments.contains(where) && arguments[where].is_string()) return arguments[where].get<std::string>();
  throw gpualloc::Error({"extender arguments", pointer}, "is missing, or is not text");
}

}  // namespace

void log(const std::string& message) {
  std::fprintf(stderr, "%s\n", Json(message).dump(-1, ' ', false, Json::error_handler_t::replace).c_str());
}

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

Controller::Controller(Api& api, const Json& config, gpualloc::Election election, gpualloc::Duration lock_wait)
    : api_(&api), lock_wait_(lock_wait), allocator_(config), election_(std::move(election)) {}

bool Controller::serving(const Lock& /*lock*/) const {
  return election_.leading(steady_now()) && served_term_ == election_.term();
}

std::condition_variable& Controller::changes_of(const std::string& node) {
  return changes_.at(std::hash<std::string>()(node) % changes_.size());
}

void Controller::elect(const std::string& ns, const std::string& lease) {
  const Json stored = api_->get("Lease", ns, lease).found();
  Lock lock(mutex_);
  const std::optional<Action> write = election_.step(stored, steady_now());
  lock.unlock();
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
  allocator_.sync(kind, pages, asked);
  for (std::size_t at = 0; kind == "Node" && at < pages.size(); ++at) {
    for (const Json& node : pages[at]["items"]) note_lock(node, true, lock);
  }
  ++counters_.listings;
  return pages;
}

void Controller::follow(const std::string& kind, std::string& version) {
  if (version.empty()) version = load(kind).back().at("metadata").at("resourceVersion").get<std::string>();
  const bool current = api_->watch(kind, version, [&](const Json& event) {
    if (event["type"] == "BOOKMARK") return;
    const Lock lock(mutex_);
    allocator_.apply(event);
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
  if (!object.is_null()) allocator_.apply(Json::object_t{{"type", "MODIFIED"}, {"object", object}});
  return object;
}

void Controller::maintain() {
  Lock lock(mutex_);
  const std::vector<Action> handshakes = allocator_.expire();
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
  for (const Action& handshake : handshakes) learn(api_->write(handshake).found());
}

void Controller::take_over() {
  Lock lock(mutex_);
  const std::int64_t term = election_.term();
  lock.unlock();
  for (Json& page : load("Node")) {
    for (const Json& node : page["items"]) {
      if (const kube::Node seen = kube::Node::read(node); hami::lock_holder(seen)) revoke(seen.meta.name);
    }
  }
  load("ResourceQuota");
  load("Pod");
  lock.lock();
  served_term_ = term;
  log("serving as the leader");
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

Json Controller::filter(const Json& arguments) {
  ++counters_.filters;
  const std::string pod = text_at(arguments, "/Pod/metadata/uid");
  const Lock lock(mutex_);
  if (!serving(lock)) throw std::runtime_error(not_serving);
  // Filtering would move the reservation from under a Binding that may yet land.
  if (busy_pods_.contains(pod)) throw std::runtime_error("an earlier bind of this pod has not finished");
  return allocator_.filter(arguments);
}

Json Controller::prioritize(const Json& arguments) {
  const Lock lock(mutex_);
  return allocator_.prioritize(arguments);
}

Json Controller::bind(const Json& arguments) {
  try {
    bind_in_turn(arguments);
  } catch (const std::exception&) {
    ++counters_.failed_binds;
    throw;
  }
  ++counters_.binds;
  return Json::object_t{{"Error", ""}};
}

/// A locked node is waited for, because the scheduler would back off for far longer than a device plugin takes.
void Controller::bind_in_turn(const Json& arguments) {
  const std::string node = text_at(arguments, "/Node");
  const std::string pod = text_at(arguments, "/PodUID");
  const Time start = steady_now();
  const gpualloc::Duration group_wait = gpualloc::node_lock_schedule.first * gpualloc::node_lock_schedule.lookups;
  gpualloc::Duration patience = lock_wait_;
  Lock lock(mutex_);
  std::string obstacle;
  while (serving(lock)) {
    const bool still_locked = !obstacle.empty() && locked_nodes_.contains(node);
    if (!still_locked && !busy_nodes_.contains(node) && !busy_pods_.contains(pod)) {
      const Allocator::Decision decision = allocator_.bind(arguments);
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
    const std::optional<Action> unlock = allocator_.abandon(arguments, stored);
    const bool leads = serving(lock);  // If not, the lock may by now be the new leader's.
    lock.unlock();
    if (unlock && leads) learn(api_->write(*unlock).body);
  }
  if (!bound.ok()) throw std::runtime_error(bound.problem);
  return true;
}

bool Controller::ready() { return serving(Lock(mutex_)); }

std::string Controller::metrics() {
  Lock lock(mutex_);
  const Json usage = allocator_.usage();
  lock.unlock();
  return exposition(counters_, ready(), usage);
}

}  // namespace extender
