// A DPUServiceIPAM, nv-ipam's pools, selectors, and whatever DPF's planners read.
// The input is {"objects": [...], "inside": [...]}; the second is what the DPU cluster d/a holds.

#include <gpualloc/dpf.hpp>

#include "../planning.hpp"

namespace fuzz::dpf {
namespace {

using namespace gpualloc::dpf;

void check_ipam(const Json& object, const Json& inside) {
  const std::vector<std::string> clusters{"d/a", "d/b"};
  const auto plan = attempt([&] { return plan_ipam(object, clusters); });
  if (!plan) return;
  if (!*plan) return require_plain(plan->refusal().message);
  require_plain_findings((*plan)->findings());

  Json stored = object;
  stored["status"] = Json::object_t{{"dpuClusterAllocations", (*plan)->allocations()}};
  const auto again = attempt([&] { return plan_ipam(stored, clusters); });
  require(again && *again && (*again)->committed(), "a plan reads back from the status, and stays");

  std::vector<ClusterPool> pools;
  for (const std::string& cluster : clusters) {
    Json pool = (*plan)->pool(cluster);
    if (pool.is_null()) continue;
    const auto nodes = attempt([&] { return assign_nodes(pool, Json::array({"n1", "n2"})); });
    require(nodes.has_value(), "a pool reads back");
    pool["status"]["allocations"] = nodes->allocations;
    require(assign_nodes(pool, Json::array({"n1", "n2"})).allocations == nodes->allocations, "nodes keep their blocks");
    attempt([&] { return assign_nodes(pool, inside); });
    pools.push_back({cluster, std::move(pool)});
  }
  for (const Json& other : inside) pools.push_back({"d/a", other});
  attempt([&] { return find_conflicts(pools); });
  attempt([&] { return plan_ipam(object, clusters, {.relocate = true, .pools = pools}); });
}

bool check(const Json& input) {
  const Json& objects = part(input, "objects");
  const Json& inside = part(input, "inside");
  Snapshot all(objects);
  all.sync(inside, {}, "d/a");
  all.sync(Json::array(), {}, "d/b");
  for (const Json& object : objects) {
    if (part(object, "kind") != "DPUServiceIPAM") continue;
    check_ipam(object, inside);
    attempt([&] {
      validate_ipam(object, objects.front());
      return true;
    });
  }
  return check_planners(planners(), objects, part(input, "options"), all);
}

const Registration registration("dpf", on_document<check>);

}  // namespace
}  // namespace fuzz::dpf
