#pragma once

#include <cstdint>
#include <gpualloc/cluster/prospect.hpp>
#include <gpualloc/core/note.hpp>
#include <gpualloc/devices/verdict.hpp>
#include <gpualloc/kube/json.hpp>
#include <optional>
#include <string>
#include <vector>

namespace gpualloc {

/// How many more of a pod one node takes.
struct NodeCapacity {
  std::string node{};
  std::int64_t count = 0;
  Ruling limit{};  ///< What the next one would lack.
};

/// How many more of a pod fit.
struct Capacity {
  std::int64_t count = 0;
  /// What runs out first: the quota, or else what stops the most of the nodes that could take the pod.
  /// Empty if there is no node, or admission denies the pod.
  std::optional<Misfit> reason{};
  std::string message{};  ///< `pod ml/web: 12 more fit, on 2 nodes; the first to run out is device memory`
  std::vector<NodeCapacity> nodes{};
  Prospect prospect = Prospect::never_fits;  ///< Of the first of them.
  std::vector<Note> unchecked{};             ///< What was not read or judged, and could change the count.
  std::vector<Note> notes{};                 ///< What the count takes for granted, and what looks like a mistake.
};

/// What `gpualloc capacity -o json` prints.
GPUALLOC_DECL void to_json(Json& out, const Capacity& capacity);

}  // namespace gpualloc
