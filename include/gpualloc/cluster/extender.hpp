#pragma once

#include <gpualloc/cluster/cluster.hpp>
#include <memory>
#include <optional>
#include <string_view>

namespace gpualloc {

namespace detail {
class FilteredPods;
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

/// A scheduler extender without the HTTP: the JSON of each verb in, the JSON to answer with out.
/// It serves both settings of `nodeCacheCapable`. A problem becomes the answer's `Error`; nothing is thrown for one.
///
/// `filter` passes every node that fits and reserves the best, so that pods filtered before any is bound do not count
/// on the same room. `prioritize` gives that node 10. `bind` moves the reservation if the scheduler chose another.
/// The cluster must outlive it, and they share one lock.
class Extender {
 public:
  GPUALLOC_DECL explicit Extender(Cluster& cluster);
  GPUALLOC_DECL Extender(const Extender& other);
  GPUALLOC_DECL Extender& operator=(const Extender& other);
  GPUALLOC_DECL Extender(Extender&& other) noexcept;
  GPUALLOC_DECL Extender& operator=(Extender&& other) noexcept;
  GPUALLOC_DECL ~Extender();

  GPUALLOC_DECL Json filter(const Json& arguments, Time now);

  /// 10 for the node that `filter` reserved, or else the best; 1 to 9 for the others that fit, by their scores; else 0.
  /// The answer has no room for an error, so a pod that cannot be read gets no scores.
  [[nodiscard]] GPUALLOC_DECL Json prioritize(const Json& arguments) const;

  /// The call names the pod without its spec, so `filter` must have seen it here: after a failover the scheduler gets
  /// an error, and starts that pod again.
  GPUALLOC_DECL BindAnswer bind(const Json& arguments, Time now);

  /// After a Binding that is known to have failed: cancels the reservation, and returns the write that releases the
  /// node lock. `node` is the Node as the lock's patch returned it, or as just read.
  /// @throws Error if either is malformed.
  GPUALLOC_DECL std::optional<Action> abandon(const Json& arguments, const Json& node);

  /// The answer to `filter` or `bind` that reports a problem.
  GPUALLOC_DECL static Json failure(std::string_view message);

 private:
  Cluster* cluster_;
  std::unique_ptr<detail::FilteredPods> filtered_;
};

}  // namespace gpualloc

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/cluster/impl/extender.ipp>
#endif
