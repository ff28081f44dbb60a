// Every follower and a Snapshot hear one history in any order, as events and as listings of any age, with things that
// are no listing in between. For each name, each must then hold what was true at the latest version that it heard of.

#include <array>
#include <gpualloc/cluster.hpp>
#include <gpualloc/kube/snapshot.hpp>
#include <gpualloc/tensor_fusion/gpu_allocator.hpp>
#include <gpualloc/tensor_fusion/host_ports.hpp>
#include <gpualloc/tensor_fusion/indices.hpp>
#include <map>
#include <random>
#include <set>

#include "support/check.hpp"

namespace orders {
namespace {

using namespace gpualloc;
using detail::concat;

enum class Life : std::uint8_t { unbound, bound, stopped, gone };

/// An object as one write left it.
struct Version {
  std::uint64_t number = 0;
  Life life = Life::gone;
  Json object{};
};

/// Pod `p1` holds port 42001, index 2, and the only card and the only GPU of node `n1`. The Nodes and GPUs that come
/// and go are others.
struct Name {
  std::string kind;
  std::string name;
  std::size_t slot;
  std::vector<Version> history{Version()};
  std::uint64_t heard = 0;

  [[nodiscard]] const Version& at(std::uint64_t version) const {
    return *std::find_if(history.rbegin(), history.rend(), [&](const Version& one) { return one.number <= version; });
  }
};

constexpr std::size_t slots = 3;

Json node(const std::string& name) {
  Json made = parse_json(R"({"apiVersion": "v1", "kind": "Node"})");
  made["metadata"]["name"] = name;
  made["metadata"]["annotations"]["hami.io/node-nvidia-register"] = name + "-card,10,16000,100,NVIDIA-T4,0,true:";
  return made;
}

Json gpu(const std::string& name) {
  Json made = parse_json(R"({"apiVersion": "tensor-fusion.ai/v1", "kind": "GPU",
    "metadata": {"labels": {"tensor-fusion.ai/gpupool": "p"}},
    "status": {"phase": "Running", "capacity": {"tflops": "100", "vram": "40Gi"}}})");
  made["metadata"]["name"] = name;
  made["status"]["nodeSelector"]["kubernetes.io/hostname"] = name;
  return made;
}

Json pod(const std::string& name, std::size_t slot, Life life) {
  Json made = parse_json(R"({"apiVersion": "v1", "kind": "Pod",
    "metadata": {"namespace": "ml", "labels": {"tensor-fusion.ai/component": "worker"}, "annotations": {
      "tensor-fusion.ai/gpupool": "p", "tensor-fusion.ai/tflops-request": "100", "tensor-fusion.ai/vram-request": "40Gi"}},
    "spec": {"containers": [{"name": "main", "resources": {"limits": {"nvidia.com/gpu": "1"}}}]}})");
  made["metadata"]["name"] = name;
  Json& container = made["spec"]["containers"][0];
  container["resources"]["limits"]["tensor-fusion.ai/index_0"] = concat(slot + 1);
  if (life == Life::unbound) return made;
  const std::string on = concat('n', slot);
  Json& notes = made["metadata"]["annotations"];
  made["spec"]["nodeName"] = notes["hami.io/vgpu-node"] = notes["tensor-fusion.ai/gpu-ids"] = on;
  notes["hami.io/vgpu-devices-allocated"] = on + "-card,NVIDIA,16000,0:;";
  notes["tensor-fusion.ai/index"] = concat(slot + 1);
  container["ports"][0]["hostPort"] = 42000 + slot;
  made["status"]["phase"] = life == Life::stopped ? "Failed" : "Pending";
  return made;
}

class Hearing {
 public:
  explicit Hearing(std::uint64_t seed) : random_(seed) {
    Json all = parse_json(R"([{"kind": "GPUPool", "metadata": {"name": "p"}, "spec": {}}])");
    for (std::size_t slot = 0; slot < slots; ++slot) {
      names_.push_back({"Pod", concat('p', slot), slot});
      all.push_back(node(concat('n', slot)));
      all.push_back(gpu(concat('n', slot)));
    }
    names_.push_back({"Node", "spare", 0});
    names_.push_back({"GPU", "spare", 0});
    sync(all);
  }

  std::map<std::string, int> counts;

  void step() {
    now_ += std::chrono::milliseconds(1);
    Name& name = names_[below(names_.size())];
    const std::size_t dice = below(20);
    if (dice < 7) {
      write(name);
    } else if (dice < 15) {
      hear(name, name.history[name.history.size() - 1 - below(std::min<std::size_t>(name.history.size(), 5))]);
    } else if (dice < 16) {
      list(name.kind);
    } else if (dice < 17) {
      offer_no_listing(name.kind);
    } else if (dice < 18) {
      hear_of_another_group(name);
    } else if (name.kind == "Pod") {
      serve_the_next_pod(name);
    }
    for (const Name& one : names_) check(one);
  }

 private:
  std::size_t below(std::size_t bound) { return random_() % bound; }
  std::array<Follower*, 4> followers() { return {&cluster_, &ports_, &indices_, &gpus_}; }

  void write(Name& name) {
    const Version last = name.history.back();
    Life life = last.life == Life::gone ? Life::unbound : static_cast<Life>(static_cast<int>(last.life) + 1);
    if (last.life != Life::gone && below(4) == 0) life = below(2) == 0 ? Life::gone : last.life;
    Json object = life == Life::gone    ? last.object
                  : name.kind == "Pod"  ? pod(name.name, name.slot, life)
                  : name.kind == "Node" ? node(name.name)
                                        : gpu(name.name);
    object["metadata"]["resourceVersion"] = concat(++version_);
    object["metadata"]["uid"] =
        last.life == Life::gone ? Json(concat("uid-", version_)) : last.object["metadata"]["uid"];
    name.history.push_back({version_, life, std::move(object)});
  }

  void apply(const Json& object, bool deleted) {
    Json event;
    event["type"] = deleted ? "DELETED" : "MODIFIED";
    event["object"] = object;
    for (Follower* follower : followers()) follower->apply(event, now_);
    snapshot_.apply(event);
  }

  void hear(Name& name, const Version& version) {
    if (version.number == 0) return;
    ++counts[version.number <= name.heard ? "late event" : "news"];
    apply(version.object, version.life == Life::gone);
    name.heard = std::max(name.heard, version.number);
  }

  void hear_of_another_group(const Name& name) {
    if (name.history.size() == 1) return;
    Json object = name.history.back().object;
    object["apiVersion"] = "example.com/v1";
    object["metadata"]["resourceVersion"] = concat(version_ + 100);
    apply(object, below(2) == 0);
  }

  void sync(const Json& objects) {
    for (Follower* follower : followers()) follower->sync(objects, now_, {.at = now_});
    snapshot_.sync(objects);
  }

  [[nodiscard]] Json page(const std::string& kind, std::uint64_t version) const {
    Json list;
    list["apiVersion"] = kind == "GPU" ? "tensor-fusion.ai/v1" : "v1";
    list["kind"] = kind + "List";
    list["metadata"]["resourceVersion"] = concat(version);
    list["items"] = Json::array();
    return list;
  }

  /// From a cache that may lag, in two pages.
  void list(const std::string& kind) {
    const std::uint64_t version = version_ - below(8);
    Json pages = Json::array({page(kind, version), page(kind, version)});
    pages[0]["metadata"]["continue"] = "more";
    for (std::size_t slot = 0; kind != "Pod" && slot < slots; ++slot)
      pages[0]["items"].push_back((kind == "Node" ? node : gpu)(concat('n', slot)));
    for (Name& name : names_) {
      if (name.kind != kind) continue;
      if (name.at(version).life != Life::gone) pages[below(2)]["items"].push_back(name.at(version).object);
      if (name.heard > version) ++counts["old listing"];
      name.heard = std::max(name.heard, version);
    }
    sync(pages);
  }

  void offer_no_listing(const std::string& kind) {
    Json first = page(kind, version_);
    first["metadata"]["continue"] = "more";
    const Json other = page("Secret", version_);
    const std::array wrong{Json::array({first, other}),
                           Json::array({other, first}),
                           Json::array({first, page(kind, version_ + 1)}),
                           Json::object(),
                           parse_json(R"({"apiVersion": "v1", "items": []})"),
                           parse_json(R"([{"kind": "NodeList", "items": []}, {"message": "Unauthorized"}])"),
                           parse_json(R"([{"type": "ADDED", "object": {"kind": "Pod"}}])")};
    const Json& given = wrong.at(below(wrong.size()));
    for (Follower* follower : followers()) REQUIRE_THROWS_AS(follower->sync(given, now_), Error);
    REQUIRE_THROWS_AS(snapshot_.sync(given), Error);
  }

  /// The name's last pod is known to have stopped, and its successor is served before the rest of its events come.
  void serve_the_next_pod(Name& name) {
    if (name.at(name.heard).life != Life::stopped) return;
    if (name.history.back().life == Life::stopped) write(name);
    if (name.history.back().object["metadata"]["uid"] != name.at(name.heard).object["metadata"]["uid"]) return;
    const kube::Pod unstored = kube::Pod::read(pod(name.name, name.slot, Life::unbound));
    kube::Pod stored = unstored;
    stored.meta.uid = concat("next-", now_.time_since_epoch().count());
    stored.meta.resource_version = below(2) == 0 ? "" : concat(version_ + 1);
    const std::vector<std::string> on{concat('n', name.slot)};
    REQUIRE(cluster_.place(unstored, now_, on));
    REQUIRE(gpus_.place(unstored, now_, on));
    REQUIRE(ports_.assign(unstored, now_));
    REQUIRE(indices_.occupy(stored, now_, on.front()).value());

    for (const Version& version : name.history) {
      if (version.number >= name.at(name.heard).number) hear(name, version);
    }
    REQUIRE(cluster_.cancel(unstored.owner()));
    REQUIRE(gpus_.cancel(unstored));
    REQUIRE(ports_.cancel(unstored));
    REQUIRE(indices_.locks().lock_of(stored.owner()));
    indices_.release(stored);
    ++counts["namesake"];
  }

  void check(const Name& name) {
    const Version& truth = name.at(name.heard);
    CAPTURE(name.kind);
    CAPTURE(name.name);
    const bool exists = truth.life != Life::gone;
    const std::string kind = name.kind == "GPU" ? "GPU.tensor-fusion.ai" : name.kind;
    const Json* kept = snapshot_.find(kind, {name.kind == "Pod" ? "ml" : "", name.name});
    REQUIRE((exists ? kept != nullptr && *kept == truth.object : kept == nullptr));
    if (name.kind == "Node") {
      REQUIRE((cluster_.fleet().node(name.name) != nullptr) == exists);
    } else if (name.kind == "GPU") {
      REQUIRE(has_free_gpu(name.name) == exists);
    } else {
      const bool holds = truth.life == Life::bound;
      const Owner anyone("ml", name.name);
      REQUIRE((cluster_.fleet().allocation(anyone, Stage::confirmed) != nullptr) == holds);
      REQUIRE(ports_.ports().holdings(anyone).size() == (holds ? 1U : 0U));
      REQUIRE(indices_.locks().lock_of(anyone).has_value() == holds);
      REQUIRE(has_free_gpu(concat('n', name.slot)) == !holds);
    }
  }

  bool has_free_gpu(const std::string& on) { return !gpus_.explain(probe_, std::span(&on, 1)).value().best().empty(); }

  std::mt19937_64 random_;
  Time now_ = support::at(1);
  std::uint64_t version_ = 10;
  std::vector<Name> names_;
  kube::Pod probe_ = kube::Pod::read(pod("probe", 0, Life::unbound));
  Cluster cluster_{hami::config()};
  tensor_fusion::HostPorts ports_;
  tensor_fusion::Indices indices_;
  tensor_fusion::GpuAllocator gpus_;
  Snapshot snapshot_;
};

}  // namespace

TEST_CASE("whatever the order of events and listings, every follower and a snapshot hold the latest that they heard") {
  Hearing hearing(1);
  for (int step = 0; step < 10'000; ++step) {
    CAPTURE(step);
    hearing.step();
  }
  for (const std::string what : {"news", "late event", "old listing", "namesake"}) {
    CAPTURE(what);
    CHECK(hearing.counts[what] > 10);
  }
}

}  // namespace orders
