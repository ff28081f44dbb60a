#pragma once

#include <cstdint>
#include <gpualloc/cluster/report.hpp>
#include <optional>
#include <string>
#include <vector>

namespace gpualloc {

/// How the pods of one template of a manifest fare.
struct TemplateReport {
  Report report;                       ///< Of one pod.
  std::int64_t replicas = 1;           ///< How many the manifest wants.
  std::optional<std::int64_t> room{};  ///< How many would fit alone. Empty unless one fits and several are wanted.
  std::int64_t together = 0;           ///< How many of the replicas fit beside those of the other templates.
};

/// How the pods of a file of manifests fare.
struct ManifestReport {
  Prospect prospect = Prospect::fits;  ///< That of the template that fares worst. A partial fit is still `fits`.
  std::string message{};               ///< Whether all the replicas fit together, or how many. Empty for one pod.
  std::vector<TemplateReport> templates{};
  std::vector<Note> unchecked{};  ///< The objects that hold pod specs and are of no known kind.
};

/// What `gpualloc explain -o json` prints.
GPUALLOC_DECL void to_json(Json& out, const ManifestReport& report);

}  // namespace gpualloc
