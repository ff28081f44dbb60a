#include <gpualloc/dpf.hpp>

#include "support/check.hpp"
#include "support/files.hpp"

using namespace gpualloc;

TEST_CASE("address plans agree with DPF's") {
  const auto lines = support::vector_lines("ipam");
  REQUIRE(lines.size() == 600);
  for (const std::string& line : lines) {
    const Json vector = Json::parse(line);
    CAPTURE(vector["id"].dump());
    const auto clusters = vector["clusters"].get<std::vector<std::string>>();
    const auto plan = dpf::plan_ipam(vector["object"], clusters, {.relocate = true});
    Json answer;
    if (plan) {
      answer["allocations"] = plan->allocations();
      answer["exclusions"] = Json::object();
      for (const std::string& cluster : clusters) answer["exclusions"][cluster] = plan->exclusions(cluster);
    } else {
      answer["error"] = to_string(plan.refusal().reason);
    }
    CHECK(answer.dump() == vector["expect"].dump());
  }
}

TEST_CASE("the IPAM planner commits, then applies pools that give nodes their blocks") {
  Json parent = parse_json(R"({"kind": "DPUServiceIPAM",
    "metadata": {"name": "p", "namespace": "ns", "resourceVersion": "7",
                 "finalizers": ["svc.dpu.nvidia.com/dpuserviceipam"]},
    "spec": {"network": {"network": "10.0.0.0/16", "prefixSize": 24, "gatewayIndex": 1, "subnetsPerDPUCluster": 2}}})");
  Snapshot observed(parse_json(R"([{"kind": "DPUCluster", "metadata": {"name": "a", "namespace": "d"}},
                                   {"kind": "DPUCluster", "metadata": {"name": "b", "namespace": "d"}}])"));
  for (const char* cluster : {"d/a", "d/b"}) observed.sync(Json::array(), {}, cluster);
  const Planner planner = dpf::ipam_planner();

  const Plan first = planner.plan(parent, observed, support::at(0));
  REQUIRE(first.actions.size() == 1);
  CHECK(first.actions[0].verb == Verb::patch_status);
  CHECK(first.actions[0].precondition.resource_version == "7");
  parent.merge_patch(first.actions[0].body);

  std::vector<dpf::ClusterPool> pools;
  for (const Action& action : planner.plan(parent, observed, support::at(1)).actions) {
    if (action.verb != Verb::apply) continue;
    pools.push_back({action.cluster, action.body});
    pools.back().pool["status"]["allocations"] = dpf::assign_nodes(action.body, parse_json(R"(["n"])")).allocations;
  }
  REQUIRE(pools.size() == 2);
  CHECK(pools[1].pool["status"]["allocations"][0]["gateway"] == "10.0.2.1");
  CHECK(dpf::find_conflicts(pools).empty());
  pools[1].pool = pools[0].pool;
  CHECK(dpf::find_conflicts(pools).size() == 2);
}
