#pragma once

#include <algorithm>
#include <cmath>
#include <deque>
#include <gpualloc/cluster/cluster.hpp>
#include <gpualloc/kube/detail/extender_messages.hpp>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc {

/// What to do with one call of `bind`.
struct BindAnswer {
  /// The writes to make before sending `response`. Empty if the call has already failed.
  std::optional<Binding> writes{};
  /// `{"Error": ""}`, or why not. If a write fails, send `Extender::failure` instead.
  Json response{};
  /// The node is locked and the pod is in a pod group: call again, on `node_lock_schedule`, before giving up.
  bool retry = false;
  /// Why `Cluster::bind` refused, if it did. `taken` means that the node is locked, which a host may wait out.
  std::optional<Reason> reason{};
};

/// A scheduler extender without the HTTP: the JSON of each verb in, the JSON to answer with out.
/// It serves both settings of `nodeCacheCapable`. A problem becomes the answer's `Error`; nothing is thrown for one.
///
/// `filter` passes every node that fits and reserves the best, so that pods filtered before any is bound do not count
/// on the same room. `prioritize` gives that node 10. `bind` moves the reservation if the scheduler chose another.
/// The cluster must outlive it, and they share one lock.
class Extender {
 public:
  explicit Extender(Cluster& cluster) : cluster_(&cluster) {}

  Json filter(const Json& arguments, Time now) {
    try {
      const auto args = detail::ExtenderArgs::read(arguments);
      learn_nodes(args, now);
      std::map<std::string, std::string> failed;
      if (!cluster_->workload(args.pod).asks().empty()) {
        const Result<Placement> placed = cluster_->place(args.pod, now, args.names);
        if (!placed && placed.refusal().reason != Reason::no_fit) return failure(placed.refusal().message);
        const Report report = cluster_->explain(args.pod, args.names);
        for (const std::string& name : args.names) {
          const auto at = report.find(name);
          if (!at || !report.fits(*at))
            failed[name] = at ? report.verdict(*at).message : std::string(to_string(Misfit::unregistered));
        }
      }
      remember(args.pod, now);
      return args.answer(failed);
    } catch (const Error& error) {
      return failure(error.what());
    }
  }

  /// 10 for the node that `filter` reserved, or else the best; 1 to 9 for the others that fit, by their scores; else 0.
  /// The answer has no room for an error, so a pod that cannot be read gets no scores.
  [[nodiscard]] Json prioritize(const Json& arguments) const {
    try {
      const auto args = detail::ExtenderArgs::read(arguments);
      const bool asks = !cluster_->workload(args.pod).asks().empty();
      const TextPoints points = asks ? points_for(args) : TextPoints();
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

  /// The call names the pod without its spec, so `filter` must have seen it here: after a failover the scheduler gets
  /// an error, and starts that pod again.
  BindAnswer bind(const Json& arguments, Time now) {
    try {
      const auto args = detail::ExtenderBindArgs::read(arguments);
      const kube::Pod* pod = filtered(args.pod);
      if (pod == nullptr)
        return {.response = failure(detail::pod_label(args.pod) + ": was not filtered by this replica")};
      Result<Binding> writes = cluster_->bind(*pod, args.node, now);
      if (writes) return {*std::move(writes), failure("")};
      const bool grouped = !pod->group.empty() || !pod->meta.label(hami::pod_group_key).value_or("").empty();
      return {.response = failure(writes.refusal().message),
              .retry = grouped && writes.refusal().reason == Reason::taken,
              .reason = writes.refusal().reason};
    } catch (const Error& error) {
      return {.response = failure(error.what())};
    }
  }

  /// After a Binding that is known to have failed: cancels the reservation, and returns the write that releases the
  /// node lock. `node` is the Node as the lock's patch returned it, or as just read.
  /// @throws Error if either is malformed.
  std::optional<Action> abandon(const Json& arguments, const Json& node) {
    const auto args = detail::ExtenderBindArgs::read(arguments);
    const kube::Node seen = kube::Node::read(node);
    const kube::Pod* pod = filtered(args.pod);
    cluster_->cancel(args.pod);
    return pod == nullptr ? std::nullopt : cluster_->unlock(*pod, seen);
  }

  /// The answer to `filter` or `bind` that reports a problem.
  static Json failure(std::string_view message) { return detail::extender_error(message); }

 private:
  using TextPoints = std::map<std::string, std::int64_t>;
  struct Filtered {
    kube::Pod pod;
    Time until;
  };

  /// Nodes that the scheduler sends whole are as good as watch events.
  void learn_nodes(const detail::ExtenderArgs& args, Time now) {
    for (std::size_t at = 0; args.nodes != nullptr && at < args.nodes->size(); ++at) {
      detail::FollowerAccess::note(*cluster_, *detail::observe((*args.nodes)[at], "Node"), now);
    }
  }

  [[nodiscard]] TextPoints points_for(const detail::ExtenderArgs& args) const {
    const Report report = cluster_->explain(args.pod, args.names);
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
    const Allocation* reserved = cluster_->fleet().allocation(args.pod.owner(), Stage::reserved);
    points[reserved != nullptr && points.contains(reserved->node) ? reserved->node : best.front()] = 10;
    return points;
  }

  void remember(const kube::Pod& pod, Time now) {
    for (; !by_age_.empty() && by_age_.front().first <= now; by_age_.pop_front()) {
      const auto at = filtered_.find(by_age_.front().second);
      if (at != filtered_.end() && at->second.until <= now) filtered_.erase(at);
    }
    const Time until = detail::after(now, cluster_->config().reservation);
    filtered_.insert_or_assign(pod.owner(), Filtered{pod, until});
    by_age_.emplace_back(until, pod.owner());
  }

  [[nodiscard]] const kube::Pod* filtered(const Owner& pod) const {
    const auto at = filtered_.find(pod);
    return at == filtered_.end() ? nullptr : &at->second.pod;
  }

  Cluster* cluster_;
  std::map<Owner, Filtered> filtered_;
  std::deque<std::pair<Time, Owner>> by_age_;
};

}  // namespace gpualloc
