#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/vendor_set.hpp>
#include <gpualloc/cluster/prospect.hpp>
#include <gpualloc/core/note.hpp>
#include <gpualloc/placement/explanation.hpp>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpualloc {

/// How a pod fares on one node.
struct NodeReport : Verdict {
  Prospect prospect = Prospect::fits;
  TextMap annotations{};  ///< The vendors' own, as `place` would write them, but for those that hold a time.
};

/// Something that a node lacks, and the pods that hold it.
struct Obstacle : Ruling {
  std::vector<Owner> holders{};  ///< The largest first.
};

/// The node that comes closest to fitting, and what would have to be freed there.
struct NearestMiss {
  std::string node{};
  std::vector<Obstacle> obstacles{};
};

namespace detail {
class Inquiry;
}  // namespace detail

/// How a pod fares on every candidate node: an `Explanation`, with what `Cluster` knows beside.
class Report : public Explanation {
 public:
  /// By number, or by name. @throws Error if no node of that name was judged.
  [[nodiscard]] NodeReport node(std::size_t at) const {
    NodeReport report{verdict(at), prospect_at(at)};
    vendors_->annotate(pod_, spec(at), report.grants, std::nullopt, report.annotations);
    return report;
  }
  [[nodiscard]] NodeReport node(std::string_view name) const {
    if (const auto at = find(name)) return node(*at);
    throw Error({"report", "node"}, detail::quote(name) + " is not among the nodes that were judged");
  }

  /// The best of the nodes' prospects. With no node judged: `fits` for a pod that is bound or has finished, `excluded`
  /// for one that admission denies, and otherwise `never_fits`.
  [[nodiscard]] Prospect prospect() const {
    if (settled_) return settled_->first;
    Prospect least = best().empty() ? Prospect::never_fits : Prospect::fits;
    for (std::size_t at = 0; at < size() && least > Prospect::not_now; ++at) least = std::min(least, prospect_at(at));
    return least;
  }

  /// The answer in a sentence: `pod ml/train-0: does not fit now`.
  [[nodiscard]] std::string message() const { return detail::concat(detail::printable(pod_.title()), ": ", answer()); }

  /// What a stored pod and its node show of how far it has got.
  [[nodiscard]] const std::vector<Note>& state() const noexcept { return state_; }

  /// Only for a pod that does not fit now.
  [[nodiscard]] const std::optional<NearestMiss>& nearest_miss() const noexcept { return nearest_miss_; }

  /// The pod's accelerator resources that get it no device, each with the setting that would change that.
  /// If no vendor reads any of them, no node fits; otherwise the nodes are judged by what is read.
  [[nodiscard]] const std::vector<Finding>& unread() const noexcept { return unread_; }

 private:
  friend detail::Inquiry;

  Report(kube::Pod pod, Workload workload, std::shared_ptr<const detail::VendorSet> vendors)
      : pod_(std::move(pod)), workload_(std::move(workload)), vendors_(std::move(vendors)) {}

  [[nodiscard]] Prospect prospect_at(std::size_t at) const {
    using Access = detail::ExplanationAccess;
    return fits(at) ? Prospect::fits
                    : detail::prospect_of(spec(at), workload_, Access::bars(*this, at), Access::served(*this, at));
  }

  [[nodiscard]] std::string answer() const {
    if (settled_) return settled_->second;
    if (size() == 0) return "has no node to go to";
    if (const Prospect overall = prospect(); overall != Prospect::fits) return std::string(detail::in_words(overall));
    return workload_.asks().empty() ? "fits, and asks for no device, so kube-scheduler alone chooses its node"
                                    : "would go to " + detail::printable(best().front());
  }

  kube::Pod pod_;
  Workload workload_;
  std::shared_ptr<const detail::VendorSet> vendors_;
  std::vector<Finding> unread_;
  std::vector<Note> state_;
  std::optional<NearestMiss> nearest_miss_;
  std::optional<std::pair<Prospect, std::string>> settled_;  // The answer, if it takes no judging.
};

}  // namespace gpualloc
