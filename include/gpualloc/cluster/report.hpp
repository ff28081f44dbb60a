#pragma once

#include <gpualloc/cluster/detail/vendor_set.hpp>
#include <gpualloc/placement/explanation.hpp>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

namespace gpualloc {

/// How a pod fares on one node.
struct NodeReport : Verdict {
  TextMap annotations{};  ///< The vendors' own, as `place` would write them, but for those that hold a time.
};

/// How a pod fares on every candidate node: an `Explanation`, with what `Cluster` knows beside.
class Report : public Explanation {
 public:
  /// Made by `Cluster::explain`.
  Report(Explanation nodes, kube::Pod pod, std::vector<Finding> unread,
         std::shared_ptr<const detail::VendorSet> vendors)
      : Explanation(std::move(nodes)), pod_(std::move(pod)), unread_(std::move(unread)), vendors_(std::move(vendors)) {}

  /// By number, or by name. @throws Error if no node of that name was judged.
  [[nodiscard]] NodeReport node(std::size_t at) const {
    NodeReport report{verdict(at)};
    vendors_->annotate(pod_, spec(at), report.grants, std::nullopt, report.annotations);
    return report;
  }
  [[nodiscard]] NodeReport node(std::string_view name) const {
    if (const auto at = find(name)) return node(*at);
    throw Error({"report", "node"}, detail::quote(name) + " is not among the nodes that were judged");
  }

  /// The pod's accelerator resources that get it no device, each with the setting that would change that.
  /// If no vendor reads any of them, no node fits; otherwise the nodes are judged by what is read.
  [[nodiscard]] const std::vector<Finding>& unread() const noexcept { return unread_; }

 private:
  kube::Pod pod_;
  std::vector<Finding> unread_;
  std::shared_ptr<const detail::VendorSet> vendors_;
};

}  // namespace gpualloc
