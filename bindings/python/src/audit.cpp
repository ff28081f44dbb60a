#include <gpualloc/reports/audit.hpp>
#include <gpualloc/reports/cluster.hpp>
#include <memory>

#include "cluster.hpp"
#include "file.hpp"

namespace gpualloc::python {
namespace {

using PoolsByCluster = std::optional<std::map<std::string, std::vector<Json>>>;

/// A file is streamed, and a list is converted an item at a time.
reports::Audit audit_source(py::handle source, Config config, Time now, const reports::AuditOptions& options) {
  if (py::isinstance<py::str>(source) || py::hasattr(source, "__fspath__") || py::hasattr(source, "read")) {
    FileStream input(source);
    return without_gil([&] { return reports::audit(input, std::move(config), now, options); });
  }
  return detail::audit_listing(data_reader(source), std::move(config), now, options);
}

py::list with_remedies(const std::vector<reports::Problem>& problems) {
  py::list entries;
  for (const reports::Problem& problem : problems) {
    const py::object entry = to_python(problem);
    entry["remedy"] = problem.remedy;
    entries.append(entry);
  }
  return entries;
}

py::dict audit_objects(py::handle source, py::handle config, std::optional<std::string> node_range,
                       std::optional<std::string> cluster_range, std::string domain, const PoolsByCluster& pools,
                       const Now& now) {
  reports::AuditOptions options{
      {.node_range = std::move(node_range), .cluster_range = std::move(cluster_range), .domain = std::move(domain)}};
  for (const auto& [cluster, own] : pools.value_or(PoolsByCluster::value_type())) {
    for (const Json& pool : own) options.pools.push_back({cluster, pool});
  }
  const reports::Audit found = audit_source(source, make_config(config), clock(now), options);
  py::dict kinds;
  for (const auto& [kind, count] : found.kinds) kinds[to_str(kind)] = count;
  return py::dict("problems"_a = with_remedies(found.problems), "kinds"_a = kinds,
                  "unchecked"_a = with_remedies(found.unchecked), "notes"_a = with_remedies(found.notes));
}

std::unique_ptr<Shared<Cluster>> make_whole_cluster(py::handle objects, py::handle config, const Now& now) {
  auto cluster = std::make_unique<Shared<Cluster>>(reports::make_cluster(make_config(config)));
  if (!objects.is_none()) sync(*cluster, objects, {}, {}, now);
  return cluster;
}

const Area audit_area("audit", 6, [](py::module_& module) {
  const tensor_fusion::HostPortOptions defaults;
  module.def("audit", &audit_objects, "objects"_a, "config"_a = py::none(), py::kw_only(),
             "node_range"_a = defaults.node_range, "cluster_range"_a = defaults.cluster_range,
             "domain"_a = defaults.domain, "pools"_a = py::none(), "now"_a = py::none());
  module.def("make_cluster", &make_whole_cluster, "objects"_a = py::none(), "config"_a = py::none(), py::kw_only(),
             "now"_a = py::none());
});

}  // namespace
}  // namespace gpualloc::python
