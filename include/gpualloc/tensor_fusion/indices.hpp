#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/indices.hpp>
#include <gpualloc/kube/follower.hpp>
#include <gpualloc/kube/pod_edit.hpp>
#include <gpualloc/tensor_fusion/claims.hpp>
#include <gpualloc/tensor_fusion/detail/labels.hpp>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpualloc::tensor_fusion {

/// TensorFusion's ring indices and their locks, kept in step with the pods. On one node, at most one pending worker is
/// annotated with an index; the others wait in order. The writes that `sync`, `apply`, `expire` and `release` return
/// are *handovers*: merge patches that annotate a bound pod with the lock that it now holds. `sync` and `expire` repeat
/// each until a stored pod shows it. Not thread-safe.
class Indices : public detail::PodFollower {
 public:
  explicit Indices(std::string_view domain = default_domain) : keys_(domain) {}

  /// The next of 1, 2, ... 128, 1, ..., from 1 under a new leader. Refused: `not_leader`, `not_ready`.
  Result<std::uint32_t> next() {
    if (auto refusal = unready("index ring")) return *std::move(refusal);
    return ring_->next();
  }

  /// Puts one claim on a worker's injected containers and sidecar, and removes any `index` annotation that it came
  /// with. A claim that it already has is kept. Any other pod passes unchanged.
  [[nodiscard]] Admission admit(const Json& pod, const AdmissionOptions& options = {}) {
    return detail::admit_with(pod, options, [&](kube::PodEdit& edit) {
      return claim(edit, [&]() -> Result<std::int64_t> {
        if (auto refusal = unready(edit.pod().title())) return *std::move(refusal);
        return options.dry_run ? 1 : ring_->next();
      });
    });
  }

  /// The follower's side of `index_route`: admits a pod with the index that the leader answered.
  [[nodiscard]] Admission admit_forwarded(const Json& pod, std::int64_t index) const {
    return detail::admit_with(
        pod, {}, [&](kube::PodEdit& edit) { return claim(edit, [&]() -> Result<std::int64_t> { return index; }); });
  }

  /// For a scheduler about to bind: whether the pod holds the lock on its claim at `node` (default: its own).
  /// If so, write the `index` annotation with the binding. If not, bind without it, and a handover follows.
  /// Refused: `not_leader`, `not_ready`. @throws Error if the pod has no name, node or readable claim.
  Result<bool> occupy(const kube::Pod& pod, Time now, std::optional<std::string_view> node = {}) {
    const Owner id = pod.owner();
    const std::string_view where = node.value_or(pod.node_name);
    const auto index = decode_claim(pod, keys_);
    if (!index)
      throw Error({pod.title(), "resources.limits"}, detail::concat("has no ", keys_.index_resource, " claim"));
    if (where.empty()) throw Error({pod.title(), "spec.nodeName"}, "is missing, and no node is given");
    if (auto refusal = unready(pod.title())) return *std::move(refusal);
    if (is_gone(id) || !is_starting(pod)) return false;
    if (const auto seen = last_seen(id); !seen || !seen->bound) {
      note_pod(pod, now);
      take(id, where, *index);
    }
    const auto lock = locks_.lock_of(id);
    return lock && lock->node == where && lock->index == *index && (lock->stage == Stage::confirmed || is_first(*lock));
  }

  /// Gives up a pod's lock or its place in the queue, as after a failed binding. Returns the handovers.
  std::vector<Action> release(const kube::Pod& pod) {
    drop(pod.owner());
    std::vector<Action> handovers = due({}, false);
    if (!ready()) handovers.clear();
    return handovers;
  }

  /// Who holds and who awaits each lock.
  [[nodiscard]] const IndexLocks& locks() const noexcept { return locks_; }

 private:
  using Ring = RingIndexAllocator<index_count>;
  struct Waiter {
    Time created;
    Owner id;
    std::string node;
    std::uint32_t index;

    friend auto operator<=>(const Waiter&, const Waiter&) = default;
  };
  /// What a listing puts off until every annotated pod is known.
  struct Deferred {
    std::vector<Owner> leavers;
    std::vector<Waiter> waiters;
  };

  /// Until then the device plugin may still look for it.
  static bool is_starting(const kube::Pod& pod) {
    return pod.phase != "Running" && !pod.stopped() && !pod.meta.deleting;
  }

  [[nodiscard]] std::vector<std::size_t> injected(const kube::Pod& pod) const {
    const std::size_t first = detail::init_count(pod);
    if (first == pod.containers.size()) throw Error({pod.title(), "spec.containers"}, "is missing");
    const auto position = [&](std::string_view name) {
      return static_cast<std::size_t>(std::ranges::find(pod.containers, name, &kube::Container::name) -
                                      pod.containers.begin());
    };
    std::vector<std::size_t> chosen;
    for (const std::string_view name : detail::split(pod.meta.annotation(keys_.inject_container).value_or(""), ',')) {
      if (detail::trim(name).empty()) continue;
      chosen.push_back(position(detail::trim(name)));
      if (chosen.back() == pod.containers.size()) {
        throw Error({pod.title(), keys_.inject_container}, detail::quote(name) + " is not a container of the pod");
      }
    }
    if (chosen.empty()) chosen.push_back(first);
    if (const std::size_t sidecar = position("tensorfusion-worker"); sidecar < pod.containers.size()) {
      chosen.push_back(sidecar);
    }
    return chosen;
  }

  template <class Draw>
  Result<> claim(kube::PodEdit& edit, Draw draw) const {
    if (!detail::is_tf_worker(edit.pod().meta, keys_)) return {};
    const std::vector<std::size_t> containers = injected(edit.pod());
    const auto own = decode_claim(edit.pod(), keys_);
    const Result<std::int64_t> index = own ? Result<std::int64_t>(*own) : draw();
    if (!index) return index.refusal();
    const Claim limit = encode_claim(*index, keys_);
    for (const std::size_t container : containers) edit.set_limit(container, limit.resource, limit.amount);
    edit.remove_annotation(keys_.index);
    return {};
  }

  void touch(const Owner& id) {
    if (const auto lock = locks_.lock_of(id)) touched_.emplace(lock->node, lock->index);
  }
  void take(const Owner& id, std::string_view node, std::uint32_t index) {
    touch(id);
    locks_.occupy(id, node, index);
    touch(id);
  }
  void drop(const Owner& id) {
    if (deferred_) {
      deferred_->leavers.push_back(id);
      return;
    }
    touch(id);
    unannotated_.erase(id);
    locks_.release(id);
  }

  void on_pod(const kube::Pod& pod, const detail::Arrival& at) override {
    if (!is_starting(pod)) {
      drop(at.id);
    } else if (detail::is_tf_worker(pod.meta, keys_)) {
      on_starting_worker(at.id, pod, at.findings);
    }
  }

  void on_starting_worker(const Owner& id, const kube::Pod& pod, Findings& findings) {
    std::uint32_t claimed = 0;  // None.
    try {
      claimed = decode_claim(pod, keys_).value_or(0);
    } catch (const Error& error) {
      findings.push_back(detail::finding("unreadable", error));
    }
    if (pod.node_name.empty()) return;
    const auto text = pod.meta.annotation(keys_.index);
    const std::uint32_t shown = detail::to_integer<std::uint32_t>(text.value_or("")).value_or(0);
    if (text && claimed != 0 && shown != claimed) {
      findings.push_back(detail::finding("mismatch", {pod.title(), keys_.index},
                                         detail::concat(detail::quote(*text), " is not its claim, ", claimed)));
    }
    if (shown >= 1 && shown <= index_count) {  // The device plugin goes by the annotation, whatever the claim.
      touch(id);
      unannotated_.erase(id);
      locks_.restore(id, pod.node_name, shown);
    } else if (claimed != 0) {
      unannotated_.insert(id);
      if (deferred_) {
        deferred_->waiters.push_back({pod.meta.created.value_or(never), id, pod.node_name, claimed});
      } else {
        take(id, pod.node_name, claimed);
      }
    }
  }

  std::string on_gone(const Owner& id, bool /*missed*/) override {
    const auto lock = locks_.lock_of(id);
    drop(id);
    return lock ? detail::concat("index ", lock->index, " on node ", detail::printable(lock->node)) : "";
  }

  void on_listing(bool begins, Time /*now*/) override {
    if (begins) {
      if (!ready()) ring_->reset();
      deferred_.emplace();
      return;
    }
    Deferred deferred = std::exchange(deferred_, std::nullopt).value_or(Deferred{});
    for (const Owner& id : deferred.leavers) drop(id);
    std::ranges::sort(deferred.waiters);
    for (const Waiter& waiter : deferred.waiters) {
      unannotated_.insert(waiter.id);
      take(waiter.id, waiter.node, waiter.index);
    }
  }

  void on_expire(Time /*now*/) override {}  // Waiting has no limit.

  /// Whether the holder may be annotated: it is alone, or the first of several none of which is or may be.
  [[nodiscard]] bool is_first(const IndexLock& lock) const {
    const std::vector<Owner> holders = locks_.holders(lock.node, lock.index);
    const auto is_unannotated = [&](const Owner& other) { return unannotated_.contains(other); };
    return holders.front() == lock.owner && std::all_of(holders.begin() + 1, holders.end(), is_unannotated);
  }

  std::vector<Action> due(Time /*now*/, bool all) override {
    if (all) {
      for (const Owner& id : unannotated_) touch(id);
    }
    std::vector<Action> handovers;
    for (const auto& [node, index] : std::exchange(touched_, {})) {
      for (const Owner& id : locks_.holders(node, index)) {
        if (!unannotated_.contains(id) || !is_first({id, node, index, {}})) continue;
        Json metadata;
        metadata["annotations"][keys_.index] = std::to_string(index);
        if (!id.uid().empty()) metadata["uid"] = id.uid();
        handovers.push_back(
            detail::patch_metadata("Pod", id.ns(), id.name(), std::move(metadata),
                                   detail::concat("it holds index ", index, " on node ", detail::printable(node))));
      }
    }
    return handovers;
  }

  [[nodiscard]] Findings current_findings() const override { return locks_.findings(); }

  Keys keys_;
  std::unique_ptr<Ring> ring_ = std::make_unique<Ring>();  // An atomic cannot be moved, and `load` moves a follower.
  IndexLocks locks_{index_count};
  std::set<Owner> unannotated_;                              // The bound, pending workers that show no index.
  std::set<std::pair<std::string, std::uint32_t>> touched_;  // The locks whose holder may be due a handover.
  std::optional<Deferred> deferred_;
};

}  // namespace gpualloc::tensor_fusion
