#pragma once

#include <gpualloc/cluster/prospect.hpp>
#include <gpualloc/core/config.hpp>
#include <gpualloc/core/note.hpp>
#include <gpualloc/core/owner.hpp>
#include <gpualloc/kube/json.hpp>
#include <string>
#include <vector>

namespace gpualloc {

/// The pods that wait for one cause.
struct PendingGroup {
  Note cause{};
  Prospect prospect = Prospect::fits;
  std::vector<Owner> pods{};  ///< Sorted.
};

/// The pods that are bound to no node.
struct Pending {
  std::string message{};               ///< `7 pods wait, for 3 causes`
  std::vector<PendingGroup> groups{};  ///< The largest first.
};

/// What `gpualloc pending -o json` prints.
GPUALLOC_DECL void to_json(Json& out, const Pending& pending);

}  // namespace gpualloc
