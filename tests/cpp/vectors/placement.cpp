// HAMi's recorded answers. This program is also built with -O3 -march=native, where scores must not change.

#include <gpualloc/cluster.hpp>

#include "support/check.hpp"
#include "support/files.hpp"

namespace {

using namespace gpualloc;

/// Quantities compare by value, and the recorder's JSON leaves out what is empty.
Json normalised(Json spec) {
  for (const char* list : {"initContainers", "containers"}) {
    if (!spec.contains(list)) continue;
    for (Json& container : spec[list]) {
      for (const char* side : {"limits", "requests"}) {
        Json& amounts = container["resources"][side];
        if (amounts.empty()) amounts = nullptr;
        for (Json& amount : amounts) amount = Quantity(amount.get<std::string>()).milli_value();
      }
    }
  }
  return spec;
}

void check_node(const NodeReport& node, const Json& expected) {
  CAPTURE(node.node);
  CAPTURE(node.message);
  CHECK(node.fits == expected["fits"].get<bool>());
  if (node.fits != expected["fits"].get<bool>()) return;
  if (node.fits) {
    CHECK(node.score == static_cast<double>(expected["score"].get<float>()));
    std::map written(node.annotations.begin(), node.annotations.end());
    written.erase("CAMBRICON_DSMLU_ASSIGHED");  // HAMi writes one spelling of this key.
    CHECK(Json(written) == expected.value("annotations", Json::object()));
  } else if (expected.contains("reasons")) {
    CHECK(Json(node.reasons) == expected["reasons"]);
  }
}

void check_case(const Json& vector) {
  INFO(vector["id"].get<std::string>());
  static const Config defaults = hami::config();
  const Json& expect = vector["expect"];
  Cluster cluster(vector.contains("config") ? hami::config(vector["config"]) : defaults);
  cluster.sync(vector["objects"], support::at(0));

  const Admission admission = cluster.admit(vector["pod"]);
  CAPTURE(admission.message);
  CHECK(admission.allowed != expect["admission"]["denied"].get<bool>());
  if (!admission.allowed || expect["admission"]["denied"].get<bool>()) return;
  CHECK(normalised(admission.pod["spec"]) == normalised(expect["admission"]["spec"]));
  const Json submitted = vector["pod"]["metadata"].value("annotations", Json());
  CHECK(admission.pod["metadata"].value("annotations", Json()) == expect["admission"].value("annotations", submitted));

  const kube::Pod pod = kube::Pod::read(admission.pod);
  if (expect.value("error", false)) {
    CHECK_ERROR(cluster.explain(pod), "hami.io/device-scoring-weights");
    return;
  }
  const Report report = cluster.explain(pod);
  CHECK(Json(report.best()) == expect["best"]);
  CHECK(report.size() == expect["nodes"].size());
  for (const auto& [name, expected] : expect["nodes"].items()) check_node(report.node(name), expected);

  const Result<Placement> placed = cluster.place(pod, support::at(0));
  CHECK((placed ? placed->node : "") == (expect["best"].empty() ? "" : expect["best"][0].get<std::string>()));
}

}  // namespace

TEST_CASE("placement agrees with HAMi") {
  std::size_t cases = 0;
  for (const std::string name :
       {"iluvatar", "iluvatar-legacy", "nvidia", "nvidia-topology", "nvidia-mig", "quota", "amd", "ascend", "awsneuron",
        "biren", "cambricon", "enflame", "hygon", "kunlun", "metax", "mthreads", "vastai"}) {
    for (const std::string& line : support::vector_lines("placement/" + name)) {
      CHECK_NOTHROW_MESSAGE(check_case(Json::parse(line)), line.substr(0, 30));
      ++cases;
    }
  }
  CHECK(cases == 2160);
}
