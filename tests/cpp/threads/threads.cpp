#include <gpualloc/cluster.hpp>
#include <gpualloc/core/locked.hpp>
#include <gpualloc/tensor_fusion/host_ports.hpp>
#include <gpualloc/tensor_fusion/indices.hpp>
#include <gpualloc/vendors.hpp>
#include <set>
#include <thread>
#include <vector>

#include "support/check.hpp"

namespace {

using namespace gpualloc;

constexpr int thread_count = 8;
constexpr int turn_count = 40;

/// Calls `work(name, turn)` from eight threads, each time with a new name, and gathers the results.
template <class Work>
std::multiset<long> from_threads(Work work) {
  Locked<std::multiset<long>> results;
  std::vector<std::thread> threads;
  threads.reserve(thread_count);
  for (int thread = 0; thread < thread_count; ++thread) {
    threads.emplace_back([&, thread] {
      for (int turn = 0; turn < turn_count; ++turn) {
        const long result = work(detail::concat('p', thread, '-', turn), turn);
        results->insert(result);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  return results.with([](const std::multiset<long>& all) { return all; });
}

/// The numbers from `first` to `last`, each that many times.
std::multiset<long> each_of(long first, long last, int times = 1) {
  std::multiset<long> all;
  for (long number = first; number <= last; ++number) {
    for (int time = 0; time < times; ++time) all.insert(number);
  }
  return all;
}

Json stored(Json pod, const std::string& name) {
  pod["metadata"]["name"] = pod["metadata"]["uid"] = name;
  Json event;
  event["object"] = std::move(pod);
  return event;
}

}  // namespace

TEST_CASE("eight threads share a ring without a lock") {
  RingIndexAllocator<> ring(32);
  CHECK(from_threads([&](const std::string&, int) { return ring.next(); }) == each_of(1, 32, 10));
}

TEST_CASE("eight threads never get one port twice") {
  Locked<PortAllocator> ports(PortRange(40'000, 41'999), PortRange(42'000, 61'999));
  CHECK(from_threads([&](const std::string& name, int) {
          std::ignore = ports->assign({"other", name}, "n1");
          ports->release({"other", name});
          return *ports->assign({"ml", name});
        }) == each_of(42'000, 42'319));
  CHECK(ports->free_count("n1") == 2000);
}

TEST_CASE("eight threads admit, watch and list through one HostPorts") {
  const Json pod = parse_json(R"({
    "metadata": {"generateName": "p", "labels": {"tensor-fusion.ai/host-port": "auto", "tensor-fusion.ai/port-name": "a"}},
    "spec": {"containers": [{"ports": [{"name": "a"}]}]}})");
  Locked<tensor_fusion::HostPorts> ports;
  ports->sync(Json::array(), support::at(0));
  CHECK(from_threads([&](const std::string& name, int) {
          const Admission admission = ports->admit(pod, support::at(1));
          ports->apply(stored(admission.pod, name), support::at(1));
          ports->sync(Json::array(), support::at(1), {.at = support::at(0)});
          return kube::Pod::read(admission.pod).containers[0].ports[0].host_port;
        }) == each_of(42'000, 42'319));
  CHECK(ports->findings().empty());
}

TEST_CASE("of eight threads, one is handed each index") {
  const Json pod = parse_json(R"({"metadata": {"labels": {"tensor-fusion.ai/component": "worker"}},
                                  "spec": {"nodeName": "n1", "containers": [{}]}})");
  Locked<tensor_fusion::Indices> indices;
  indices->sync(Json::array(), support::at(0));
  auto handed = from_threads([&](const std::string& name, int turn) {
    const Admission admission = indices->admit_forwarded(pod, turn + 1);
    return indices->apply(stored(admission.pod, name), support::at(1)).empty() ? 0 : turn + 1;
  });
  handed.erase(0);
  CHECK(handed == each_of(1, turn_count));
}

TEST_CASE("eight threads fill a cluster's cards exactly") {
  const Json pod = parse_json(R"({"spec": {"containers": [
    {"resources": {"limits": {"nvidia.com/gpu": 1, "nvidia.com/gpumem": 1000}}}]}})");
  Locked<Cluster> cluster(hami::config());
  cluster->sync(
      parse_json(R"({"kind": "Node", "metadata": {"name": "n1", "annotations": {"hami.io/node-nvidia-register":
    "0,100,50000,100,NVIDIA-T4,0,true:1,100,50000,100,NVIDIA-T4,0,true:"}}})"),
      support::at(0));
  auto cards = from_threads([&](const std::string& name, int) {
    Json event = stored(pod, name);
    const Result<Placement> placed = cluster->place(kube::Pod::read(event["object"]), support::at(1));
    if (!placed) return -1;
    event["object"].merge_patch(placed->merge_patch());
    event["object"]["spec"]["nodeName"] = placed->node;
    cluster->apply(event, support::at(1));
    cluster->expire(support::at(2));
    return std::stoi(placed->grants.at(0).device);
  });
  cards.erase(-1);
  CHECK(cards == each_of(0, 1, 50));
}
