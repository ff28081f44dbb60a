#pragma once

#include <algorithm>
#include <cmath>
#include <deque>
#include <gpualloc/cluster/extender.hpp>
#include <gpualloc/kube/detail/extender_messages.hpp>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc {
namespace detail {

/// The pods that `filter` has seen and `bind` may still name.
class FilteredPods {
 public:
  void add(const kube::Pod& pod, Time now, Time until) {
    for (; !by_age_.empty() && by_age_.front().first <= now; by_age_.pop_front()) {
      const auto at = pods_.find(by_age_.front().second);
      if (at != pods_.end() && at->second.until <= now) pods_.erase(at);
    }
    pods_.insert_or_assign(pod.owner(), Filtered{pod, until});
    by_age_.emplace_back(until, pod.owner());
  }

  [[nodiscard]] const kube::Pod* find(const Owner& pod) const {
    const auto at = pods_.find(pod);
    return at == pods_.end() ? nullptr : &at->second.pod;
  }

 private:
  struct Filtered {
    kube::Pod pod;
    Time until;
  };

  std::map<Owner, Filtered> pods_;
  std::deque<std::pair<Time, Owner>> by_age_;
};

/// Why each node that does not fit does not. Each distinct refusal is worded once.
inline std::map<std::string, std::string> failures(const Report& report, const std::vector<std::string>& names) {
  std::map<std::string, std::string> failed;
  std::map<std::string, std::string> worded;
  for (std::size_t at = 0; at < report.size(); ++at) {
    if (report.fits(at)) continue;
    const auto [words, added] = worded.try_emplace(ExplanationAccess::tally(report, at));
    if (added) words->second = report.verdict(at).message;
    failed.emplace_hint(failed.end(), report.spec(at).name, words->second);
  }
  if (report.size() == names.size()) return failed;
  for (const std::string& name : names) {
    if (!report.find(name)) failed[name] = to_string(Misfit::unregistered);
  }
  return failed;
}

using TextPoints = std::map<std::string, std::int64_t>;

inline TextPoints points_for(const Cluster& cluster, const ExtenderArgs& args) {
  const Report report = cluster.explain(args.pod, args.names);
  const std::vector<std::string> best = report.best();
  TextPoints points;
  if (best.empty()) return points;
  const double top = report.score(*report.find(best.front()));
  double widest = 0;
  for (std::size_t at = 0; at < report.size(); ++at)
    widest = std::max(widest, report.fits(at) ? std::abs(report.score(at) - top) : 0);
  for (std::size_t at = 0; at < report.size(); ++at) {
    const double behind = widest > 0 && std::isfinite(widest) ? std::abs(report.score(at) - top) / widest : 0;
    if (report.fits(at)) points[report.spec(at).name] = 9 - static_cast<std::int64_t>(8 * behind);
  }
  const Allocation* reserved = cluster.fleet().allocation(args.pod.owner(), Stage::reserved);
  points[reserved != nullptr && points.contains(reserved->node) ? reserved->node : best.front()] = 10;
  return points;
}

}  // namespace detail

GPUALLOC_DECL Extender::Extender(Cluster& cluster)
    : cluster_(&cluster), filtered_(std::make_unique<detail::FilteredPods>()) {}
GPUALLOC_DECL Extender::Extender(const Extender& other)
    : cluster_(other.cluster_), filtered_(std::make_unique<detail::FilteredPods>(*other.filtered_)) {}
GPUALLOC_DECL Extender& Extender::operator=(const Extender& other) {
  if (this != &other) *this = Extender(other);
  return *this;
}
GPUALLOC_DECL Extender::Extender(Extender&& other) noexcept = default;
GPUALLOC_DECL Extender& Extender::operator=(Extender&& other) noexcept = default;
GPUALLOC_DECL Extender::~Extender() = default;

GPUALLOC_DECL Json Extender::filter(const Json& arguments, Time now) {
  try {
    const auto args = detail::ExtenderArgs::read(arguments);
    // Nodes that the scheduler sends whole are as good as watch events.
    for (std::size_t at = 0; args.nodes != nullptr && at < args.nodes->size(); ++at)
      cluster_->learn((*args.nodes)[at], "Node", now);
    std::map<std::string, std::string> failed;
    if (!cluster_->workload(args.pod).asks().empty()) {
      const Report report = cluster_->explain(args.pod, args.names);
      const auto best = detail::ExplanationAccess::first_best(report);
      const Result<Placement> placed = cluster_->place(
          args.pod, now, best ? std::span(&report.spec(*best).name, 1) : std::span<const std::string>());
      if (!placed && placed.refusal().reason != Reason::no_fit) return failure(placed.refusal().message);
      failed = detail::failures(report, args.names);
    }
    filtered_->add(args.pod, now, detail::after(now, cluster_->config().reservation));
    return args.answer(failed);
  } catch (const Error& error) {
    return failure(error.what());
  }
}

GPUALLOC_DECL Json Extender::prioritize(const Json& arguments) const {
  try {
    const auto args = detail::ExtenderArgs::read(arguments);
    const bool asks = !cluster_->workload(args.pod).asks().empty();
    const detail::TextPoints points = asks ? detail::points_for(*cluster_, args) : detail::TextPoints();
    Json::array_t scores;
    for (const std::string& name : args.names) {
      const auto at = points.find(name);
      scores.emplace_back(Json::object_t{{"Host", name}, {"Score", at == points.end() ? 0 : at->second}});
    }
    return scores;
  } catch (const Error&) {
    return Json::array();
  }
}

GPUALLOC_DECL BindAnswer Extender::bind(const Json& arguments, Time now) {
  try {
    const auto args = detail::ExtenderBindArgs::read(arguments);
    const kube::Pod* pod = filtered_->find(args.pod);
    if (pod == nullptr)
      return {.response = failure(detail::pod_label(args.pod) + ": was not filtered by this replica")};
    Result<Binding> writes = cluster_->bind(*pod, args.node, now);
    if (writes) return {*std::move(writes), failure("")};
    const bool grouped = !pod->group.empty() || detail::names_pod_group(pod->meta.labels);
    return {.response = failure(writes.refusal().message),
            .retry = grouped && writes.refusal().reason == Reason::taken,
            .reason = writes.refusal().reason};
  } catch (const Error& error) {
    return {.response = failure(error.what())};
  }
}

GPUALLOC_DECL std::optional<Action> Extender::abandon(const Json& arguments, const Json& node) {
  const auto args = detail::ExtenderBindArgs::read(arguments);
  const kube::Node seen = kube::Node::read(node);
  const kube::Pod* pod = filtered_->find(args.pod);
  cluster_->cancel(args.pod);
  return pod == nullptr ? std::nullopt : cluster_->unlock(*pod, seen);
}

GPUALLOC_DECL Json Extender::failure(std::string_view message) { return detail::extender_error(message); }

}  // namespace gpualloc
