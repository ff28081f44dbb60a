#pragma once

#include <gpualloc/reports/cluster.hpp>
#include <gpualloc/reports/detail/fusion/backend.hpp>
#include <memory>
#include <utility>

namespace gpualloc {
namespace detail {

/// Only a constructor may add kinds to a follower. All that this one adds is in the `Cluster`.
struct ClusterWithFusion : Cluster {
  explicit ClusterWithFusion(Config config) : Cluster(std::move(config)) {
    auto backend = std::make_shared<FusionBackend>(store());
    for (FollowedKind& kind : backend->kinds()) follow(std::move(kind));
    attach(std::move(backend));
  }
};

}  // namespace detail

GPUALLOC_DECL Cluster reports::make_cluster(Config config) { return detail::ClusterWithFusion(std::move(config)); }

}  // namespace gpualloc
