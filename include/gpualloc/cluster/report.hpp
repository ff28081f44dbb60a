#pragma once

#include <gpualloc/cluster/prospect.hpp>
#include <gpualloc/core/config.hpp>
#include <gpualloc/core/finding.hpp>
#include <gpualloc/core/note.hpp>
#include <gpualloc/kube/json.hpp>
#include <gpualloc/placement/explanation.hpp>
#include <gpualloc/vendors/config.hpp>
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
  /// The filters of kube-scheduler that reject it, by the names of their plugins and in their order.
  std::vector<std::string> filters{};
  std::vector<std::string> insufficient{};  ///< The counted resources of which it has too little, sorted.
  bool unresolvable = false;                ///< One of those filters would reject it whichever pods were evicted.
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
class Filters;
class Reporter;
}  // namespace detail

/// How a pod fares on every candidate node: an `Explanation`, with what `Cluster` knows beside.
class Report : public Explanation {
 public:
  /// By number, or by name. @throws Error if no node of that name was judged.
  [[nodiscard]] GPUALLOC_DECL NodeReport node(std::size_t at) const;
  [[nodiscard]] GPUALLOC_DECL NodeReport node(std::string_view name) const;

  /// The best of the nodes' prospects, where `cannot_tell` comes after `fits`. With no node judged: `fits` for a pod
  /// that is bound or has finished, `excluded` for one that admission denies, `cannot_tell` if no listing has shown
  /// nodes, and otherwise `never_fits`.
  [[nodiscard]] GPUALLOC_DECL Prospect prospect() const;

  /// The answer in a sentence: `pod ml/train-0: does not fit now`.
  [[nodiscard]] GPUALLOC_DECL std::string message() const;

  /// The main reason why the pod is not running, without its name or amounts, so that pods can be grouped by it.
  [[nodiscard]] GPUALLOC_DECL Note cause() const;

  /// What a stored pod and its node show of how far it has got.
  [[nodiscard]] const std::vector<Note>& state() const noexcept { return state_; }

  /// What bears on this pod and was not read or judged.
  [[nodiscard]] GPUALLOC_DECL std::vector<Note> unchecked() const;

  /// What the answer takes for granted, and the pod's settings that look like mistakes.
  [[nodiscard]] const std::vector<Note>& notes() const noexcept { return notes_; }

  /// Only for a pod that does not fit now.
  [[nodiscard]] const std::optional<NearestMiss>& nearest_miss() const noexcept { return nearest_miss_; }

  /// The pod's accelerator resources that get it no device, each with the setting that would change that.
  [[nodiscard]] const std::vector<Finding>& unread() const noexcept { return unread_; }

 private:
  friend detail::Reporter;

  Report() = default;

  [[nodiscard]] GPUALLOC_DECL Prospect prospect_at(std::size_t at) const;
  [[nodiscard]] GPUALLOC_DECL std::string answer() const;
  [[nodiscard]] GPUALLOC_DECL Note commonest_lack(Prospect overall) const;

  std::string label_;
  std::shared_ptr<const detail::Filters> filters_;  // Null if it is settled.
  std::vector<Finding> unread_;
  std::vector<Note> state_;
  std::vector<Note> notes_;
  std::optional<Note> missing_nodes_;
  std::optional<NearestMiss> nearest_miss_;
  std::optional<std::pair<Prospect, std::string>> settled_;  // The answer, if it takes no judging.
};

/// What `gpualloc explain -o json` prints.
GPUALLOC_DECL void to_json(Json& out, const NearestMiss& nearest);
GPUALLOC_DECL void to_json(Json& out, const NodeReport& node);
GPUALLOC_DECL void to_json(Json& out, const Report& report);

}  // namespace gpualloc
