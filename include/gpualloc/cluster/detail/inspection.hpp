#pragma once

#include <gpualloc/core/finding.hpp>
#include <gpualloc/kube/meta.hpp>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// What an audit learns from a `Cluster`, beyond its findings.
struct Inspection {
  /// A host port that several pods have open on one node.
  struct PortClash {
    std::string node;
    std::int32_t number;
    std::string text;            // `host port 80/TCP`
    std::vector<Owner> holders;  // Sorted.
  };

  std::vector<Finding> problems{};
  std::vector<Finding> unchecked{};  // Accelerators that were not read.
  std::vector<Finding> notes{};      // What may be meant, and may be a mistake.
  std::vector<PortClash> port_clashes{};
  std::vector<kube::Meta> locked_nodes{};  // Their annotations are their locks.

  /// What is `unread` is unchecked, and anything else a problem.
  void add(Finding one) { (one.code == "unread" ? unchecked : problems).push_back(std::move(one)); }
};

}  // namespace gpualloc::detail
