#pragma once

// A small API server, and a controller on HostPorts, Indices and Cluster that meets every mishap a watch allows.

#include <deque>
#include <gpualloc/cluster.hpp>
#include <gpualloc/tensor_fusion/host_ports.hpp>
#include <gpualloc/tensor_fusion/indices.hpp>
#include <gpualloc/vendors.hpp>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <stdexcept>

#include "support/check.hpp"

namespace simulation {

using namespace gpualloc;
using detail::concat;

/// A mistake that the controller makes on purpose.
enum class Fault : std::uint8_t {
  none,
  frees_terminating_pods,
  ignores_the_lock,
  never_trusts_a_listing,
  skips_the_rebuild
};

struct Violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A stored pod. The invariants read only these fields, never the library's view of them.
struct Pod {
  Json json;
  Port port = 0;
  std::int64_t memory = 0;
  std::uint32_t claim = 0;
  std::string node{};
  std::string device{};
  bool annotated = false;
  bool running = false;
  bool stopped = false;
  bool terminating = false;

  [[nodiscard]] Owner owner() const {
    const Json& metadata = json["metadata"];
    return {"ml", metadata["name"].get<std::string>(), metadata["uid"].get<std::string>()};
  }
  [[nodiscard]] bool starting() const { return !running && !stopped && !terminating; }
};

struct Controller {
  tensor_fusion::HostPorts ports{{.cluster_range = "42000-42005"}};
  tensor_fusion::Indices indices;
  Cluster cluster;

  explicit Controller(const Config& config) : cluster(config) {}
};

class World {
 public:
  World(std::uint64_t seed, Fault fault) : random_(seed), fault_(fault) { restart(); }

  /// How often the notable things happened, so that a test can tell that the run was not idle.
  std::map<std::string, long> counts;

  /// @throws Violation
  void step() {
    now_ += std::chrono::milliseconds(1);
    const std::size_t dice = below(1000);
    if (dice < 130) {
      admit();
    } else if (dice < 250) {
      schedule();
    } else if (dice < 470) {
      finish_write(below(5) != 0);
    } else if (dice < 590) {
      advance_pod();
    } else if (dice < 970) {
      deliver();
    } else if (dice < 988) {
      list();
    } else if (dice < 998) {
      wait_and_expire();
    } else {
      restart();
    }
    check_owners();
  }

  /// Lets the cluster come to rest, and compares the controller with a fresh one. @throws Violation
  void audit() {
    listing_.reset();
    for (bool busy = true; busy; busy = !writes_.empty()) {
      while (!writes_.empty()) finish_write(true);
      events_.clear();
      now_ += std::chrono::minutes(3);
      sync(*controller_, snapshot(), now_);
      expire();
      check_owners();
    }
    Controller fresh(config_);
    sync(fresh, snapshot(), now_);
    const auto live = std::count_if(pods_.begin(), pods_.end(), [](const auto& one) { return !one.second.stopped; });
    require(std::ssize(controller_->ports.ports().holdings()) == live, "a port has leaked");
    require(controller_->ports.ports().holdings() == fresh.ports.ports().holdings(), "the ports are not as rebuilt");
    require(writes_.empty() && controller_->indices.locks().holdings() == fresh.indices.locks().holdings(),
            "an index lock has leaked, or is not as rebuilt");
    require(waiters(*controller_) == waiters(fresh), "a waiter has leaked, or is not as rebuilt");
    require(controller_->cluster.fleet().holdings() == fresh.cluster.fleet().holdings() &&
                controller_->cluster.usage() == fresh.cluster.usage(),
            "a device has leaked, or is not as rebuilt");
  }

 private:
  static constexpr std::int64_t card_memory = 16'000;

  /// A request on its way to the API server.
  struct Write {
    enum class Kind : std::uint8_t { create, bind, annotate } kind;
    Owner target;
    Pod pod{};
    Json patch{};
  };

  std::size_t below(std::size_t bound) { return random_() % bound; }
  static void require(bool holds, const char* otherwise) {
    if (!holds) throw Violation(otherwise);
  }
  std::string any_name() { return concat('p', below(7)); }
  [[nodiscard]] bool is_pending(Write::Kind kind, const std::string& name) const {
    return std::ranges::any_of(writes_,
                               [&](const Write& one) { return one.kind == kind && one.target.name() == name; });
  }

  /// A client may try a name again once its last try has failed, and may copy the annotations of a stored pod.
  void admit() {
    const std::string name = below(2) == 0 ? any_name() : "";
    if (is_pending(Write::Kind::create, name)) return;
    Pod pod{template_};
    pod.memory = 4000 * static_cast<std::int64_t>(1 + below(4));
    pod.claim = static_cast<std::uint32_t>(1 + below(2));
    pod.json["metadata"][name.empty() ? "generateName" : "name"] = name.empty() ? "p" : name;
    pod.json["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpumem"] = concat(pod.memory);
    if (const auto other = pods_.find(any_name()); other != pods_.end() && events_.empty() && !lost_ && below(2) == 0) {
      pod.json["metadata"]["annotations"][keys_.port_token] =
          other->second.json["metadata"]["annotations"][keys_.port_token];
    }
    const AdmissionOptions options{.dry_run = below(10) == 0};
    Admission admission = controller_->ports.admit(pod.json, now_, options);
    if (admission.allowed && !options.dry_run && below(4) == 0) {
      require(controller_->ports.admit(admission.pod, now_).pod == admission.pod, "a reinvocation changed the pod");
    }
    ++counts[admission.allowed ? "admitted" : "exhausted"];
    if (!admission.allowed || options.dry_run) return;
    pod.json = controller_->indices.admit_forwarded(admission.pod, pod.claim).pod;
    pod.port = pod.json["spec"]["containers"][0]["ports"][0]["hostPort"].get<Port>();
    writes_.push_back({Write::Kind::create, {"ml", name.empty() ? "?" : name}, std::move(pod)});
  }

  /// The scheduler has its own watch, so it may ask about a pod that the controller has not seen yet.
  void schedule() {
    const auto at = pods_.find(any_name());
    if (at == pods_.end() || !at->second.node.empty() || is_pending(Write::Kind::bind, at->first)) return;
    const kube::Pod pod = kube::Pod::read(at->second.json);
    if (below(4) == 0) std::ignore = controller_->cluster.place(pod, now_);
    const Result<Placement> placed = controller_->cluster.place(pod, now_);
    ++counts[placed ? "placed" : "no fit"];
    if (!placed) return;
    Write write{Write::Kind::bind, pod.owner(), at->second, placed->merge_patch()};
    write.pod.node = placed->node;
    write.pod.device = placed->grants.at(0).device;
    write.pod.annotated = *controller_->indices.occupy(pod, now_, placed->node) || fault_ == Fault::ignores_the_lock;
    write.patch["spec"]["nodeName"] = placed->node;
    if (write.pod.annotated) write.patch["metadata"]["annotations"][keys_.index] = concat(write.pod.claim);
    writes_.push_back(std::move(write));
  }

  void finish_write(bool succeeds) {
    if (writes_.empty()) return;
    std::swap(writes_[below(writes_.size())], writes_.back());
    Write write = std::move(writes_.back());
    writes_.pop_back();
    const std::string name = write.target.name() == "?" ? any_name() : std::string(write.target.name());
    const auto at = pods_.find(name);
    if (write.kind == Write::Kind::create) {
      if (!succeeds || at != pods_.end()) return;  // The webhook is never told.
      write.pod.json["metadata"]["name"] = name;
      write.pod.json["metadata"]["uid"] = concat("uid-", version_);
      return publish("ADDED", pods_.emplace(name, std::move(write.pod)).first->second);
    }
    if (succeeds && at != pods_.end() && at->second.owner() == write.target) {
      Pod& pod = at->second;
      pod.json.merge_patch(write.patch);
      pod.annotated = write.kind == Write::Kind::annotate || write.pod.annotated;
      if (write.kind == Write::Kind::bind) std::tie(pod.node, pod.device) = std::tie(write.pod.node, write.pod.device);
      ++counts[write.kind == Write::Kind::bind ? "bound" : "handed over"];
      publish("MODIFIED", pod);
    } else if (write.kind == Write::Kind::bind) {
      controller_->cluster.cancel(write.target);
      send(controller_->indices.release(kube::Pod::read(write.pod.json)));
    }
  }

  /// What kubelets and users do.
  void advance_pod() {
    const auto at = pods_.find(any_name());
    if (at == pods_.end()) return;
    Pod& pod = at->second;
    const std::size_t dice = below(6);
    if (dice == 0 || (dice < 4 && (pod.terminating || pod.stopped))) {
      publish("DELETED", pod);
      pods_.erase(at);
      return;
    }
    if (pod.node.empty() || pod.stopped) return;
    if (dice == 1) {
      pod.terminating = true;
      pod.json["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z";
    } else if (dice == 2 || pod.annotated) {
      (dice == 2 ? pod.stopped : pod.running) = true;
      pod.json["status"]["phase"] = dice == 2 ? "Failed" : "Running";
    }
    publish("MODIFIED", pod);
  }

  void publish(const char* type, Pod& pod) {
    pod.json["metadata"]["resourceVersion"] = concat(++version_);
    Json& event = events_.emplace_back();
    event["type"] = pod.terminating && fault_ == Fault::frees_terminating_pods ? "DELETED" : type;
    event["object"] = pod.json;
  }

  /// The next event, or a later one first, or an old one again; or it is lost.
  void deliver() {
    const std::size_t dice = below(20);
    if (dice == 0 && !history_.empty()) return apply(history_[below(history_.size())]);
    if (events_.empty()) return;
    if (dice < 5) std::swap(events_.front(), events_[below(events_.size())]);
    if (dice == 19) {
      lost_ = true;
      ++counts["lost"];
    } else {
      apply(events_.front());
    }
    history_.push_back(std::move(events_.front()));
    events_.pop_front();
    if (history_.size() > 30) history_.pop_front();
  }

  void apply(const Json& event) {
    controller_->ports.apply(event, now_);
    controller_->cluster.apply(event, now_);
    send(controller_->indices.apply(event, now_));
  }

  void send(const std::vector<Action>& handovers) {
    for (const Action& one : handovers) {
      writes_.push_back(
          {Write::Kind::annotate, {one.ns, one.name, one.body["metadata"]["uid"].get<std::string>()}, {}, one.body});
    }
  }

  [[nodiscard]] Json snapshot() const {
    Json all = nodes_;
    for (const auto& [name, pod] : pods_) all.push_back(pod.json);
    return all;
  }

  void sync(Controller& controller, const Json& objects, Time taken) {
    const bool distrusts = fault_ == Fault::never_trusts_a_listing && &controller == controller_.get();
    const Listed listed{.at = distrusts ? support::at(0) : taken};
    controller.ports.sync(objects, now_, listed);
    controller.cluster.sync(objects, now_, listed);
    send(controller.indices.sync(objects, now_, listed));
  }

  /// A listing is taken in one step and arrives in a later one. It makes up for the events lost before it was taken.
  void list() {
    if (!listing_) {
      listing_.emplace(snapshot(), now_);
      listed_losses_ = counts["lost"];
      return;
    }
    sync(*controller_, listing_->first, listing_->second);
    lost_ = counts["lost"] != listed_losses_;
    listing_.reset();
  }

  /// No request outlives a reservation. By then a watch has caught up, or has said that it lost events.
  void wait_and_expire() {
    while (!writes_.empty()) finish_write(below(2) == 0);
    while (!events_.empty()) deliver();
    now_ += std::chrono::seconds(30 + below(120));
    if (lost_) apply(parse_json(R"({"type": "ERROR", "object": {"code": 410}})"));
    const std::size_t before = controller_->ports.ports().free_count();
    expire();
    if (controller_->ports.ports().free_count() > before) ++counts["expired"];
  }

  void expire() {
    controller_->ports.expire(now_);
    controller_->cluster.expire(now_);
    send(controller_->indices.expire(now_));
  }

  /// The old leader has stopped before the new one lists, so its requests have ended one way or the other.
  void restart() {
    while (!writes_.empty()) finish_write(below(2) == 0);
    controller_ = std::make_unique<Controller>(config_);
    listing_.reset();
    lost_ = false;
    sync(*controller_, fault_ == Fault::skips_the_rebuild ? nodes_ : snapshot(), now_);
    ++counts["restarts"];
  }

  void check_owners() const {
    for (auto one = pods_.begin(); one != pods_.end(); ++one) {
      const Pod& pod = one->second;
      if (pod.stopped) continue;
      std::int64_t memory = pod.memory;
      for (auto next = std::next(one); next != pods_.end(); ++next) {
        const Pod& other = next->second;
        if (other.stopped) continue;
        require(other.port != pod.port, "a port has two owners");
        if (pod.node.empty() || other.node != pod.node) continue;
        const bool both_shown = pod.annotated && pod.starting() && other.annotated && other.starting();
        require(!both_shown || other.claim != pod.claim, "an index has two owners");
        if (other.device == pod.device) memory += other.memory;
      }
      require(memory <= card_memory, "a device's memory has two owners");
    }
  }

  static std::set<Owner> waiters(const Controller& controller) {
    std::set<Owner> all;
    for (const IndexLock& lock : controller.indices.locks().holdings()) {
      for (const Owner& owner : controller.indices.locks().waiters(lock.node, lock.index)) all.insert(owner);
    }
    return all;
  }

  const tensor_fusion::Keys keys_;
  const Config config_ = hami::config();
  const Json nodes_ = parse_json(R"([
    {"kind": "Node", "metadata": {"name": "n1", "annotations": {
      "hami.io/node-nvidia-register": "G0,10,16000,100,NVIDIA-T4,0,true:G1,10,16000,100,NVIDIA-T4,0,true:"}}},
    {"kind": "Node", "metadata": {"name": "n2", "annotations": {
      "hami.io/node-nvidia-register": "G2,10,16000,100,NVIDIA-T4,0,true:"}}}])");
  const Json template_ = parse_json(R"({"kind": "Pod",
    "metadata": {"namespace": "ml", "labels": {
      "tensor-fusion.ai/component": "worker", "tensor-fusion.ai/host-port": "auto", "tensor-fusion.ai/port-name": "a"}},
    "spec": {"containers": [{"ports": [{"name": "a"}], "resources": {"limits": {"nvidia.com/gpu": "1"}}}]}})");

  std::mt19937_64 random_;
  Fault fault_;
  Time now_ = support::at(1);
  std::map<std::string, Pod> pods_;
  std::uint64_t version_ = 0;
  std::vector<Write> writes_;
  std::deque<Json> events_;
  std::deque<Json> history_;
  std::optional<std::pair<Json, Time>> listing_;
  long listed_losses_ = 0;
  bool lost_ = false;  // Since the last listing.
  std::unique_ptr<Controller> controller_;
};

}  // namespace simulation
