// Times the allocator of claims on a scene from standard input, which figures/dra.py makes.

#include <algorithm>
#include <ctime>
#include <fstream>
#include <gpualloc/dra.hpp>
#include <iostream>
#include <string>
#include <vector>

namespace {

using namespace gpualloc;

double processor_ns() {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return (static_cast<double>(time.tv_sec) * 1e9) + static_cast<double>(time.tv_nsec);
}

template <class Work>
double median_ns(Work work) {
  std::vector<double> times;
  for (int repetition = 0; repetition < 9; ++repetition) {
    const double start = processor_ns();
    work();
    times.push_back(processor_ns() - start);
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

std::int64_t resident_kib() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmRSS:") continue;
  std::int64_t kib = 0;
  status >> kib;
  return kib;
}

/// The strings that name the node, each with its text as given.
void find_names(Json& value, std::vector<std::pair<std::string*, std::string>>& names) {
  if (auto* text = value.get_ptr<std::string*>(); text != nullptr && text->starts_with("NODE"))
    names.emplace_back(text, *text);
  if (!value.is_structured()) return;
  for (Json& inner : value) find_names(inner, names);
}

Json named(const char* kind, const std::string& name) {
  Json object;
  object["kind"] = kind;
  object["metadata"]["name"] = name;
  return object;
}

/// `slices` are those of one node, and `taken` has the devices in use on each.
void load_nodes(Listing& listing, Json& scene) {
  std::vector<std::pair<std::string*, std::string>> names;
  find_names(scene["slices"], names);
  for (std::size_t number = 0; number < scene["taken"].size(); ++number) {
    const std::string node = 'n' + std::to_string(1'000'000 + number).substr(1);
    for (const auto& [text, given] : names) *text = node + given.substr(4);
    listing.add(named("Node", node));
    listing.add(scene["slices"]);
    for (const Json& device : scene["taken"][number]) {
      Json claim = named("ResourceClaim", node + '-' + device.get<std::string>());
      Json& result = claim["status"]["allocation"]["devices"]["results"][0];
      result["driver"] = scene["slices"][0]["spec"]["driver"];
      result["pool"] = node;
      result["device"] = device;
      listing.add(claim);
    }
  }
}

Json measure(Json scene) {
  const Json::array_t claims = scene["claims"];
  Json figures;
  dra::Allocator allocator;
  if (scene.contains("objects")) {
    allocator.sync(scene["objects"], Time());
    const std::string node = scene["node"];
    figures["ns"] = median_ns([&] { figures["result"] = to_string(allocator.explain(claims, node).result); });
    return figures;
  }
  const std::int64_t before = resident_kib();
  const double start = processor_ns();
  Listing listing = allocator.begin_load(Time());
  listing.add(scene["classes"]);
  load_nodes(listing, scene);
  listing.finish();
  figures["load_ns"] = processor_ns() - start;
  figures["kib"] = resident_kib() - before;
  figures["ns"] = median_ns([&] {
    figures["fits"] = std::ranges::count(allocator.survey(claims), dra::Outcome::allocated, &dra::NodeOutcome::result);
  });
  return figures;
}

}  // namespace

int main() try { std::cout << measure(Json::parse(std::cin)) << '\n'; } catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
