#pragma once

#include <algorithm>
#include <gpualloc/scheduling/detail/dismissed.hpp>
#include <gpualloc/scheduling/detail/filter.hpp>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// The pod's required affinity and anti-affinity, and the anti-affinity of the pods that are there.
class AffinityFilter final : public Filter {
 public:
  /// `pod` and `namespaces` must outlive the judging. `namespaces_listed` says that no other namespace exists.
  AffinityFilter(std::vector<AffinityTerm> attracts, const PodInfo& pod, const NamespaceLabels& namespaces,
                 bool namespaces_listed, NodeInfos nodes)
      : Filter("InterPodAffinity"),
        attracts_(std::move(attracts)),
        pod_(&pod),
        namespaces_(&namespaces),
        namespaces_listed_(namespaces_listed),
        partners_(attracts_.size()) {
    own_partner_ = is_partner(pod);
    const bool has_terms = !attracts_.empty() || !pod.repels.empty();
    Dismissed dismissed(nodes);
    for (const NodeInfo* node : nodes) {
      if (!has_terms && !node->has_repelling()) continue;
      dismissed.sift(
          *node, [&](const PodInfo& other) { return concerns(other); },
          [&](const Resident& resident) { count(resident, node->known(), 1); });
    }
  }

  void check(const NodeInfo& node, Rank /*rank*/, Objections& found) override {
    if (const auto objection = first_objection(node.known())) {
      // A pod that is known to repel it does so whatever the others do.
      if (!unsure_ || objection->reason == Misfit::pod_anti_affinity) return found.push_back(*objection);
    }
    if (unsure_) found.push_back(*unsure_);
  }

  [[nodiscard]] bool looks_beyond_node() const noexcept override { return true; }
  bool add(const Resident& resident, const KnownNode& node, Rank /*rank*/) override { return count(resident, node, 1); }
  void remove(const Resident& resident, const KnownNode& node, Rank /*rank*/) override { count(resident, node, -1); }

  [[nodiscard]] std::vector<Owner> holders(const Objection& objection, const NodeInfo& /*node*/) const override {
    if (objection.reason == Misfit::pod_affinity) return {};
    return {blamed_.at(objection.item).pod};
  }

  [[nodiscard]] std::string word(const Objection& objection, const KnownNode& node) const override {
    const auto place = [&](const std::string& key) {
      return printable(concat(key, '=', node.label(key).value_or("")));
    };
    if (objection.reason == Misfit::pod_affinity) {
      const std::string& key = attracts_.at(objection.item).topology_key;
      return node.label(key) ? "pod affinity: no pod that it must be with is in " + place(key)
                             : "pod affinity: the node has no label " + printable(key);
    }
    const Blame& blame = blamed_.at(objection.item);
    return blame.own_term ? concat("anti-affinity: it avoids ", pod_label(blame.pod), " in ", place(blame.key))
                          : concat("anti-affinity: ", pod_label(blame.pod), " keeps it out of ", place(blame.key));
  }

 private:
  /// A pod that keeps this one out of a domain.
  struct Blame {
    Owner pod;
    std::string key;
    bool own_term;
  };
  struct Repelling {
    std::vector<const Owner*> pods{};
    std::optional<std::uint32_t> blame{};
  };
  /// By the value of one topology key.
  template <class Value>
  using ByDomain = std::unordered_map<std::string_view, Value>;
  using Repellers = std::map<std::string, ByDomain<Repelling>, std::less<>>;

  bool matches(const AffinityTerm& term, const PodInfo& pod) {
    const std::optional<bool> answer = term.matches(pod.ns, pod.labels, *namespaces_);
    if (!answer && !namespaces_listed_ && !unsure_) {
      unsure_ = doubt_that({"namespace", concat("pod affinity selects namespaces by label, and the input has no "
                                                "Namespace objects to say whether ",
                                                quote(pod.ns), " is one")});
    }
    return answer.value_or(false);
  }

  bool is_partner(const PodInfo& pod) {
    const auto matched = [&](const AffinityTerm& term) { return matches(term, pod); };
    return !attracts_.empty() && std::ranges::all_of(attracts_, matched);
  }

  bool concerns(const PodInfo& other) {
    const auto repels = [&](const PodInfo& one, const PodInfo& target) {
      return std::ranges::any_of(one.repels, [&](const AffinityTerm& term) { return matches(term, target); });
    };
    return repels(*pod_, other) || repels(other, *pod_) || is_partner(other);
  }

  static void repel(Repellers& all, const std::string& key, const Resident& resident, const KnownNode& node,
                    int times) {
    const auto value = node.label(key);
    if (!value) return;
    Repelling& domain = all[key][*value];
    domain.blame.reset();
    if (times > 0) return domain.pods.push_back(resident.owner);
    domain.pods.erase(std::ranges::find(domain.pods, resident.owner));
  }

  /// Returns whether a domain got its first partner.
  bool count(const Resident& resident, const KnownNode& node, int times) {
    const PodInfo& other = *resident.pod;
    for (const AffinityTerm& term : pod_->repels) {
      if (matches(term, other)) repel(avoided_, term.topology_key, resident, node, times);
    }
    for (const AffinityTerm& term : other.repels) {
      if (matches(term, *pod_)) repel(avoiding_, term.topology_key, resident, node, times);
    }
    if (!is_partner(other)) return false;
    bool opened = false;
    for (std::size_t at = 0; at < attracts_.size(); ++at) {
      const auto value = node.label(attracts_[at].topology_key);
      if (!value) continue;
      opened = (partners_[at][*value] += times) == 1 || opened;
      all_partners_ += times;
    }
    return opened;
  }

  std::optional<Objection> first_objection(const KnownNode& node) {
    const bool first_of_its_kind = all_partners_ == 0 && own_partner_;
    for (std::uint32_t at = 0; at < attracts_.size(); ++at) {
      const auto value = node.label(attracts_[at].topology_key);
      const auto domain = value ? partners_[at].find(*value) : partners_[at].end();
      const bool together = domain != partners_[at].end() && domain->second > 0;
      if (!value || (!together && !first_of_its_kind)) return Objection{Misfit::pod_affinity, Cause::excluded, at};
    }
    if (auto objection = repelled(avoided_, node)) return objection;
    return repelled(avoiding_, node);
  }

  std::optional<Objection> repelled(Repellers& all, const KnownNode& node) {
    for (auto& [key, domains] : all) {
      const auto value = node.label(key);
      const auto at = value ? domains.find(*value) : domains.end();
      if (at == domains.end() || at->second.pods.empty()) continue;
      Repelling& domain = at->second;
      if (!domain.blame) {
        domain.blame = static_cast<std::uint32_t>(blamed_.size());
        const Owner* first = std::ranges::min(domain.pods, [](const Owner* a, const Owner* b) { return *a < *b; });
        blamed_.push_back({*first, key, &all == &avoided_});
      }
      return Objection{Misfit::pod_anti_affinity, Cause::held, *domain.blame};
    }
    return std::nullopt;
  }

  std::vector<AffinityTerm> attracts_;
  const PodInfo* pod_;
  const NamespaceLabels* namespaces_;
  bool namespaces_listed_;
  bool own_partner_ = false;
  std::vector<ByDomain<std::int64_t>> partners_;  // For each term of `attracts_`.
  std::int64_t all_partners_ = 0;
  Repellers avoided_;   // The pods that its own terms match.
  Repellers avoiding_;  // The pods whose terms match it.
  std::vector<Blame> blamed_;
  std::optional<Objection> unsure_;
};

}  // namespace gpualloc::detail
