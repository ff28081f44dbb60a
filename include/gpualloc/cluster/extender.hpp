#pragma once

#include <concepts>
#include <gpualloc/cluster/cluster.hpp>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc {

namespace detail {
struct ExtenderState;

/// A string is text, though it also converts to `Json`.
template <class T>
concept RequestText = !std::same_as<T, Json> && std::convertible_to<const T&, std::string_view>;
}  // namespace detail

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

struct ExtenderOptions {
  /// `filter` passes only the node that it reserves, as HAMi does, so that packing needs no `prioritize`.
  bool winner_only = false;
  /// `Binding::lock` names the pod on the node even if its vendors' lock does not: see `fence_holder`.
  bool fence = false;
};

/// What `filter` made of a pod.
struct FilterNews {
  /// The Events that HAMi would record on the pod, each a `Verb::event`.
  std::vector<Action> events{};
  /// No node fits, and on some an eviction might help. kube-scheduler cannot see that: ask `Cluster::plan_preemption`.
  bool lacks_room = false;
};

/// A scheduler extender without the HTTP: each verb's request in, the answer out, as JSON or, much faster, as text.
/// It serves both settings of `nodeCacheCapable`. A problem becomes the answer's `Error`; nothing is thrown for one.
///
/// `filter` passes every node that fits and reserves the best, so that pods filtered before any is bound do not count
/// on the same room. `prioritize` gives that node 10. `bind` moves the reservation if the scheduler chose another.
/// The cluster must outlive it, and they share one lock.
class Extender {
 public:
  GPUALLOC_DECL explicit Extender(Cluster& cluster, const ExtenderOptions& options = {});
  GPUALLOC_DECL Extender(const Extender& other);
  GPUALLOC_DECL Extender& operator=(const Extender& other);
  GPUALLOC_DECL Extender(Extender&& other) noexcept;
  GPUALLOC_DECL Extender& operator=(Extender&& other) noexcept;
  GPUALLOC_DECL ~Extender();

  /// A refusal that no eviction would lift is in `FailedAndUnresolvableNodes` as well as `FailedNodes`. Whole Nodes
  /// come back whole. One that no listing or event has shown is judged, but nothing is reserved on it, and it joins the
  /// cluster only when this pod is bound to it.
  GPUALLOC_DECL Json filter(const Json& arguments, Time now);

  /// 10 for the node that `filter` reserved, or else the best; 1 to 9 for the others that fit, by their scores; else 0.
  /// The answer has no room for an error, so a pod that cannot be read gets no scores.
  [[nodiscard]] GPUALLOC_DECL Json prioritize(const Json& arguments) const;

  /// Keeps the nodes where the pod's devices would fit once the scheduler's victims are gone. It changes nothing.
  /// The answer has no room for an error, so after one it keeps no node, and nobody is evicted.
  [[nodiscard]] GPUALLOC_DECL Json preempt(const Json& arguments) const;

  /// The call names the pod without its spec, so `filter` must have seen it here: after a failover the scheduler gets
  /// an error, and starts that pod again.
  GPUALLOC_DECL BindAnswer bind(const Json& arguments, Time now);

  /// The same four for the text of a request. Node names never become a JSON tree, in the request or in the answer.
  /// `news`, unless null, is filled in.
  template <detail::RequestText Text>
  std::string filter(const Text& request, Time now, FilterNews* news = nullptr) {
    return filter_text(request, now, news);
  }
  template <detail::RequestText Text>
  [[nodiscard]] std::string prioritize(const Text& request) const {
    return prioritize_text(request);
  }
  template <detail::RequestText Text>
  [[nodiscard]] std::string preempt(const Text& request) const {
    return preempt_text(request);
  }
  template <detail::RequestText Text>
  BindAnswer bind(const Text& request, Time now) {
    return bind_text(request, now);
  }

  /// After a Binding that is known to have failed: cancels the reservation, and returns the write that releases the
  /// node lock. `node` is the Node as the lock's patch returned it, or as just read.
  /// @throws Error if either is malformed.
  GPUALLOC_DECL std::optional<Action> abandon(const Json& arguments, const Json& node);

  /// What to list in kube-scheduler's `managedResources`, each with `ignoredByScheduler`. Sorted.
  [[nodiscard]] GPUALLOC_DECL std::vector<std::string> managed_resources() const;

  /// The answer to `filter` or `bind` that reports a problem.
  GPUALLOC_DECL static Json failure(std::string_view message);

 private:
  GPUALLOC_DECL std::string filter_text(std::string_view request, Time now, FilterNews* news);
  [[nodiscard]] GPUALLOC_DECL std::string prioritize_text(std::string_view request) const;
  [[nodiscard]] GPUALLOC_DECL std::string preempt_text(std::string_view request) const;
  GPUALLOC_DECL BindAnswer bind_text(std::string_view request, Time now);

  Cluster* cluster_;
  std::unique_ptr<detail::ExtenderState> state_;
};

}  // namespace gpualloc

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/cluster/impl/extender.ipp>
#endif
