#pragma once

#include <cstdint>
#include <gpualloc/cluster/capacity.hpp>
#include <gpualloc/cluster/question.hpp>
#include <gpualloc/cluster/report.hpp>
#include <gpualloc/core/result.hpp>
#include <memory>
#include <string_view>

namespace gpualloc {

namespace detail {
class Scenario;
}  // namespace detail

class Cluster;

/// A cluster as it would be with some pods gone, some nodes closed and some pods added. It changes nothing in the
/// cluster, and copies only the nodes that it touches. Copy it to branch. The cluster must outlive it; once the
/// cluster's nodes or pods have changed, every call throws `Error`. It judges with kube-scheduler's checks.
/// Not thread-safe.
class Scenario {
 public:
  GPUALLOC_DECL explicit Scenario(const Cluster& cluster);

  /// Frees what a pod holds, whether the cluster has it or `place` added it. @throws Error if it is on no node.
  GPUALLOC_DECL void remove(const Owner& pod);

  /// The node takes no more pods, and keeps those that it has. @throws Error if there is no such node.
  GPUALLOC_DECL void close(std::string_view node);

  /// Puts a Pod on the best node. One that is on a node already leaves it first. Refused: `no_fit`.
  GPUALLOC_DECL Result<Allocation> place(const Json& pod, Candidates among = {});

  /// As `Cluster`'s, for a Pod. One that is on a node is judged as if it were to be placed again.
  [[nodiscard]] GPUALLOC_DECL Report explain(const Json& pod, Candidates among = {}) const;
  [[nodiscard]] GPUALLOC_DECL Capacity capacity(const Json& pod, Candidates among = {}) const;

 private:
  /// A copy to work on.
  [[nodiscard]] GPUALLOC_DECL detail::Scenario branch() const;

  std::shared_ptr<const detail::Scenario> changes_;
  std::uint64_t version_;
};

}  // namespace gpualloc
