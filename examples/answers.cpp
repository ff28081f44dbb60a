// Asks of a dump what an operator would: why a pod is pending, how many more fit, and whether anything is wrong.

#include <fstream>
#include <gpualloc/reports/audit.hpp>
#include <gpualloc/vendors/hami.hpp>
#include <iostream>

int main(int count, char** arguments) {
  using namespace gpualloc;
  std::ifstream file(count > 1 ? arguments[1] : "tests/data/cluster.json");
  const Json dump = Json::parse(file);
  const Time now = std::chrono::system_clock::now();
  Cluster cluster(hami::config());
  cluster.sync(dump, now);

  for (const Json& object : dump.at("items")) {
    if (object.at("kind") != "Pod" || object.at("spec").contains("nodeName")) continue;
    const Report report = cluster.explain(object, {.scheduler_checks = true});
    std::cout << report.message() << '\n';
    for (const Note& note : report.state()) std::cout << "  " << note.message << '\n';
    if (const auto& nearest = report.nearest_miss())
      std::cout << "  nearest: " << nearest->node << ", " << nearest->obstacles.front().message << '\n';
  }

  const Json job = Json::parse(R"({"kind": "Job", "metadata": {"name": "batch"}, "spec": {"template": {"spec":
      {"containers": [{"resources": {"limits": {"nvidia.com/gpu": 1, "nvidia.com/gpumem": 40000}}}]}}}})");
  std::cout << cluster.capacity(job).message << '\n';

  const reports::Audit audit = reports::audit(dump, hami::config(), now);
  for (const reports::Problem& problem : audit.problems) std::cout << problem.message << ' ' << problem.remedy << '\n';
  std::cout << audit.problems.size() << " problems\n";
}
