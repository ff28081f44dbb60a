#pragma once

#include <gpualloc/core/note.hpp>
#include <gpualloc/devices/detail/objection.hpp>
#include <gpualloc/scheduling/detail/pods.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// One rule about nodes, prepared for one pod.
///
/// An answer keeps its filters after the cluster has changed, so the const members that word an objection must use
/// only what the filter owns.
class Filter {
 public:
  using Cause = Objection::Cause;
  using Excuse = Objection::Excuse;

  /// `name` is that of kube-scheduler's plugin, or empty if the rule is none of those.
  explicit Filter(std::string_view name) noexcept : name_(name) {}
  Filter(const Filter&) = delete;
  Filter& operator=(const Filter&) = delete;
  virtual ~Filter() = default;

  /// Appends what it holds against the node.
  virtual void check(const NodeInfo& node, Rank rank, Objections& found) = 0;

  /// Whether pods on other nodes bear on a node. Only such a filter is told of `add` and `remove`.
  [[nodiscard]] virtual bool looks_beyond_node() const noexcept { return false; }
  /// Counts one more pod. Returns whether that may have lifted an objection to another node.
  virtual bool add(const Resident& /*resident*/, const KnownNode& /*node*/, Rank /*rank*/) { return false; }
  virtual void remove(const Resident& /*resident*/, const KnownNode& /*node*/, Rank /*rank*/) {}

  /// The pods that an objection is about, the largest first.
  [[nodiscard]] virtual std::vector<Owner> holders(const Objection& /*objection*/, const NodeInfo& /*node*/) const {
    return {};
  }

  /// An objection that is no doubt, in a sentence.
  [[nodiscard]] virtual std::string word(const Objection& objection, const KnownNode& node) const = 0;

  /// What completes "for lack of ...". It has no amounts, so that pods which wait for one thing can be grouped by it.
  [[nodiscard]] virtual std::string lack(const Objection& objection) const {
    return std::string(traits_of(objection.reason).lack);
  }

  [[nodiscard]] std::string_view name() const noexcept { return name_; }

  /// What could not be judged, for an objection that `is_doubt`.
  [[nodiscard]] const Note& doubt(const Objection& objection) const { return doubts_.at(objection.item); }

 protected:
  /// The objection that says that something could not be judged. It may be raised against any number of nodes.
  Objection doubt_that(Note note, Excuse excuse = Excuse::none) {
    doubts_.push_back(std::move(note));
    return {.reason = Misfit::unchecked,
            .cause = Cause::unknown,
            .item = static_cast<std::uint32_t>(doubts_.size() - 1),
            .excuse = excuse};
  }

 private:
  std::string_view name_;
  std::vector<Note> doubts_;
};

/// The owners of the node's pods for which `stake(pod)` is above 0, the largest first.
template <class Stake>
std::vector<Owner> largest_holders(const NodeInfo& node, Stake stake) {
  std::vector<std::pair<std::int64_t, Owner>> stakes;
  for (const Resident& resident : node.pods()) {
    if (const std::int64_t amount = stake(*resident.pod); amount > 0) stakes.emplace_back(-amount, *resident.owner);
  }
  std::sort(stakes.begin(), stakes.end());
  std::vector<Owner> owners;
  owners.reserve(stakes.size());
  for (auto& [amount, owner] : stakes) owners.push_back(std::move(owner));
  return owners;
}

}  // namespace gpualloc::detail
