#pragma once

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <gpualloc/scheduling/detail/pod_info.hpp>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

// The pods of each node, and running sums of what they use.
namespace gpualloc::detail {

/// A node's place among the listed nodes, by name.
using Rank = std::uint32_t;

/// A pod that is bound to a node or reserved on it.
struct Resident {
  const Owner* owner;
  const PodInfo* pod;
};

/// One node and the pods on it. A copy may be changed, to ask what if.
class NodeInfo {
 public:
  struct Counter {
    ResourceId id;
    bool listed = false;
    std::int64_t allocatable = 0;
    Int128 used = 0;

    [[nodiscard]] std::int64_t free() const noexcept {
      return static_cast<std::int64_t>(std::max<Int128>(allocatable - used, -INT64_MAX));
    }
  };

  /// Requires a node that is listed.
  [[nodiscard]] const KnownNode& known() const noexcept { return *known_; }
  [[nodiscard]] bool listed() const noexcept { return known_ != nullptr; }
  [[nodiscard]] const std::vector<Resident>& pods() const noexcept { return pods_; }
  [[nodiscard]] bool has_ports() const noexcept { return with_ports_ > 0; }
  [[nodiscard]] bool has_repelling() const noexcept { return repelling_ > 0; }
  [[nodiscard]] bool has_uncounted() const noexcept { return uncounted_ > 0; }

  [[nodiscard]] Counter counter(ResourceId id) const noexcept {
    for (Counter one : counters_) {
      if (one.id != id) continue;
      if (id == ResourceIds::pods) one.used = std::ssize(pods_);
      return one;
    }
    return {id};
  }

  template <class Visit>
  void each_counter(Visit visit) const {
    for (const Counter& one : counters_) visit(one.id == ResourceIds::pods ? counter(one.id) : one);
  }

  /// Null if the node is no longer listed.
  void set_known(const KnownNode* known) {
    known_ = known;
    for (Counter& one : counters_) one = {.id = one.id, .used = one.used};
    if (known == nullptr) return;
    for (const KnownNode::Offer& offer : known->offers) {
      Counter& one = open(offer.id);
      one.listed = true;
      one.allocatable = offer.allocatable;
    }
  }

  void add(const Resident& resident) {
    pods_.push_back(resident);
    count(*resident.pod, 1);
  }

  /// False if it is not here.
  bool remove(const Resident& resident) {
    const auto same = [&](const Resident& one) { return one.owner == resident.owner && one.pod == resident.pod; };
    const auto at = std::find_if(pods_.rbegin(), pods_.rend(), same);
    if (at == pods_.rend()) return false;
    remove_at(static_cast<std::size_t>(pods_.rend() - at) - 1);
    return true;
  }

  /// The last pod takes its place.
  void remove_at(std::size_t place) {
    count(*pods_[place].pod, -1);
    pods_[place] = pods_.back();
    pods_.pop_back();
  }

 private:
  Counter& open(ResourceId id) {
    for (Counter& one : counters_) {
      if (one.id == id) return one;
    }
    return counters_.emplace_back(Counter{id});
  }

  void count(const PodInfo& pod, int times) {
    for (const PodInfo::Use& use : pod.uses) open(use.id).used += Int128{use.amount} * times;
    if (!pod.ports.empty()) with_ports_ += times;
    if (!pod.repels.empty()) repelling_ += times;
    if (!pod.uncounted.empty()) uncounted_ += times;
  }

  const KnownNode* known_ = nullptr;
  std::vector<Resident> pods_;
  std::int32_t with_ports_ = 0;
  std::int32_t repelling_ = 0;
  std::int32_t uncounted_ = 0;
  boost::container::small_vector<Counter, 8> counters_;
};

/// By rank.
using NodeInfos = std::span<const NodeInfo* const>;
using KnownNodes = std::vector<std::shared_ptr<const KnownNode>>;

/// The place that a node of this name has, or would have.
inline Rank rank_among(const KnownNodes& nodes, std::string_view name) {
  const auto before = [&](const std::shared_ptr<const KnownNode>& node) { return node->name < name; };
  return static_cast<Rank>(std::partition_point(nodes.begin(), nodes.end(), before) - nodes.begin());
}

/// Every node, and every pod that is on one. A pod may arrive before its node does, and outlast it.
class PodsByNode {
 public:
  [[nodiscard]] NodeInfos listed() const noexcept { return listed_; }

  /// The listed nodes as they now are, whatever changes later.
  [[nodiscard]] std::shared_ptr<const KnownNodes> snapshot() const noexcept { return known_; }

  /// Empty if the node is not listed.
  [[nodiscard]] std::optional<Rank> rank_of(std::string_view name) const {
    const Rank rank = rank_among(*known_, name);
    return rank < known_->size() && (*known_)[rank]->name == name ? std::optional(rank) : std::nullopt;
  }

  /// Of those names, the ranks of the listed nodes, ascending and each once.
  [[nodiscard]] std::vector<Rank> ranks_of(std::span<const std::string> names) const {
    std::vector<bool> named(listed_.size());
    Rank next = 0;  // Names often come in order.
    for (const std::string& name : names) {
      const bool in_order = next < listed_.size() && (*known_)[next]->name == name;
      const std::optional<Rank> rank = in_order ? next : rank_of(name);
      if (!rank) continue;
      named[*rank] = true;
      next = *rank + 1;
    }
    std::vector<Rank> ranks;
    for (Rank rank = 0; rank < named.size(); ++rank) {
      if (named[rank]) ranks.push_back(rank);
    }
    return ranks;
  }

  [[nodiscard]] const ResourceIds& ids() const noexcept { return ids_; }
  [[nodiscard]] ResourceIds& ids() noexcept { return ids_; }

  /// Whether any pod uses something that is not counted.
  [[nodiscard]] bool has_uncounted() const noexcept { return uncounted_ > 0; }
  /// Whether any pod has a required anti-affinity.
  [[nodiscard]] bool has_repelling() const noexcept { return repelling_ > 0; }

  void set_node(KnownNode node) {
    const Rank rank = rank_among(*known_, node.name);
    NodeInfo& info = nodes_[node.name];
    KnownNodes& known = own_known();
    if (!info.listed()) {
      listed_.insert(listed_.begin() + rank, &info);
      known.emplace(known.begin() + rank);
    }
    known[rank] = std::make_shared<const KnownNode>(std::move(node));
    info.set_known(known[rank].get());
  }

  void remove_node(std::string_view name) {
    const auto rank = rank_of(name);
    if (!rank) return;
    const auto at = nodes_.find(name);
    at->second.set_known(nullptr);
    if (at->second.pods().empty()) nodes_.erase(at);
    listed_.erase(listed_.begin() + *rank);
    KnownNodes& known = own_known();
    known.erase(known.begin() + *rank);
  }

  void add(const std::string& node, const Resident& resident) {
    NodeInfo& info = nodes_[node];
    if (info.pods().size() >= few_pods) far_places_[resident.owner] = info.pods().size();
    info.add(resident);
    if (!resident.pod->uncounted.empty()) ++uncounted_;
    if (!resident.pod->repels.empty()) ++repelling_;
  }

  void remove(const std::string& node, const Resident& resident) {
    const auto at = nodes_.find(node);
    const std::vector<Resident>& pods = at->second.pods();
    const std::size_t place = take_place(pods, resident.owner);
    if (place + 1 < pods.size() && pods.size() > few_pods) {
      far_places_.erase(pods.back().owner);
      if (place >= few_pods) far_places_[pods.back().owner] = place;
    }
    at->second.remove_at(place);
    if (!resident.pod->uncounted.empty()) --uncounted_;
    if (!resident.pod->repels.empty()) --repelling_;
    if (!at->second.listed() && at->second.pods().empty()) nodes_.erase(at);
  }

  /// Calls `visit(name, node)` for each node that is listed or has pods, in no order.
  template <class Visit>
  void each_node(Visit visit) const {
    for (const auto& [name, node] : nodes_) visit(name, node);
  }

 private:
  static constexpr std::size_t few_pods = 128;  // So many of a node's are searched, and the others looked up.

  /// Finds the place of an owner among the pods of its node, and forgets it.
  std::size_t take_place(const std::vector<Resident>& pods, const Owner* owner) {
    if (const auto far = far_places_.extract(owner)) return far.mapped();
    std::size_t place = std::min(pods.size(), few_pods) - 1;
    while (pods[place].owner != owner) --place;
    return place;
  }

  /// Copied first if an answer shares it.
  KnownNodes& own_known() {
    if (known_.use_count() != 1) known_ = std::make_shared<KnownNodes>(*known_);
    return *known_;
  }

  ResourceIds ids_;
  std::unordered_map<std::string, NodeInfo, TextHash, std::equal_to<>> nodes_;
  std::unordered_map<const Owner*, std::size_t> far_places_;
  std::vector<const NodeInfo*> listed_;
  std::shared_ptr<KnownNodes> known_ = std::make_shared<KnownNodes>();
  std::int64_t uncounted_ = 0;
  std::int64_t repelling_ = 0;
};

}  // namespace gpualloc::detail
