#pragma once

#include <algorithm>
#include <gpualloc/kube/detail/scheduling.hpp>
#include <gpualloc/scheduling/detail/filter.hpp>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

// The filters that read only the node itself: its name, its cordon, its taints and its labels.
namespace gpualloc::detail {

class NodeNameFilter final : public Filter {
 public:
  explicit NodeNameFilter(std::string wanted) : Filter("NodeName"), wanted_(std::move(wanted)) {}

  void check(const NodeInfo& node, Rank /*rank*/, Objections& found) override {
    if (node.known().name != wanted_) found.push_back({Misfit::node_selector, Cause::excluded});
  }
  [[nodiscard]] std::string word(const Objection& /*objection*/, const KnownNode& /*node*/) const override {
    return "nodeName names " + quote(wanted_);
  }

 private:
  std::string wanted_;
};

class CordonFilter final : public Filter {
 public:
  CordonFilter() : Filter("NodeUnschedulable") {}

  static bool is_tolerated(const NodeWishes& wishes) {
    return wishes.tolerates({"node.kubernetes.io/unschedulable", "", "NoSchedule"});
  }

  void check(const NodeInfo& node, Rank /*rank*/, Objections& found) override {
    if (node.known().unschedulable) found.push_back({Misfit::node_cordoned, Cause::excluded});
  }
  [[nodiscard]] std::string word(const Objection& /*objection*/, const KnownNode& /*node*/) const override {
    return "the node is cordoned";
  }
};

class TaintFilter final : public Filter {
 public:
  /// `perhaps` has the keys of the NoSchedule taints that the API server might let the pod tolerate.
  TaintFilter(NodeWishes wishes, const std::vector<std::string>& perhaps)
      : Filter("TaintToleration"), wishes_(std::move(wishes)) {
    for (const std::string& key : perhaps) {
      perhaps_[key] = doubt_that(
          {"toleration", concat("it does not tolerate the taint ", printable(key),
                                ", but the pods that ask for that resource suggest that the API server adds such a "
                                "toleration (ExtendedResourceToleration); add it to be sure")});
    }
  }

  void check(const NodeInfo& node, Rank /*rank*/, Objections& found) override {
    const std::vector<kube::Taint>& taints = node.known().taints;
    for (std::uint32_t at = 0; at < taints.size(); ++at) {
      if (wishes_.tolerates(taints[at])) continue;
      const auto unsure = taints[at].effect == "NoSchedule" ? perhaps_.find(taints[at].key) : perhaps_.end();
      found.push_back(unsure != perhaps_.end() ? unsure->second : Objection{Misfit::taint, Cause::excluded, at});
    }
  }

  [[nodiscard]] std::string word(const Objection& objection, const KnownNode& node) const override {
    const kube::Taint& taint = node.taints.at(objection.item);
    const std::string text = concat(taint.key, taint.value.empty() ? "" : "=", taint.value, ':', taint.effect);
    return concat(KnownNode::marks_down(taint) ? "the node is down: " : "", "taint ", printable(text),
                  " is not tolerated");
  }

 private:
  NodeWishes wishes_;
  std::map<std::string, Objection> perhaps_;
};

/// A pod's node selector and its required node affinity.
struct NodeSelection {
  TextMap labels{};
  std::optional<ObjectSelector> affinity{};

  [[nodiscard]] bool empty() const noexcept { return labels.empty() && !affinity; }

  /// The place of the first pair of the node selector that the node lacks; their number if it lacks none.
  [[nodiscard]] std::uint32_t first_missing(const KnownNode& node) const {
    const auto missing = [&](const auto& pair) { return node.label(pair.first) != pair.second; };
    return static_cast<std::uint32_t>(std::find_if(labels.begin(), labels.end(), missing) - labels.begin());
  }
  [[nodiscard]] bool meets_affinity(const KnownNode& node) const {
    return !affinity || affinity->matches(node.labels, node.name);
  }
  [[nodiscard]] bool selects(const KnownNode& node) const {
    return first_missing(node) == labels.size() && meets_affinity(node);
  }
};

class NodeAffinityFilter final : public Filter {
 public:
  explicit NodeAffinityFilter(NodeSelection selection) : Filter("NodeAffinity"), selection_(std::move(selection)) {}

  void check(const NodeInfo& node, Rank /*rank*/, Objections& found) override {
    const auto pairs = static_cast<std::uint32_t>(selection_.labels.size());
    if (const std::uint32_t missing = selection_.first_missing(node.known()); missing < pairs)
      found.push_back({Misfit::node_selector, Cause::excluded, missing});
    if (!selection_.meets_affinity(node.known())) found.push_back({Misfit::node_selector, Cause::excluded, pairs});
  }

  [[nodiscard]] std::string word(const Objection& objection, const KnownNode& node) const override {
    if (objection.item == selection_.labels.size()) return "no term of the required node affinity matches";
    const auto& [key, value] = *selection_.labels.nth(objection.item);
    const auto label = node.label(key);
    return concat("nodeSelector wants ", printable(concat(key, '=', value)), "; the node has ",
                  label ? quote(*label) : "no such label");
  }

 private:
  NodeSelection selection_;
};

}  // namespace gpualloc::detail
