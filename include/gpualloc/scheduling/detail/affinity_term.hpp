#pragma once

#include <algorithm>
#include <gpualloc/kube/detail/selector.hpp>
#include <map>
#include <optional>
#include <string>
#include <vector>

// How pod affinity terms and spread constraints select pods.
namespace gpualloc::detail {

/// The `labelSelector` of a term or a constraint.
struct PodSelector {
  std::optional<ObjectSelector> labels{};  // Without one, it selects no pod.
  bool selects_all = false;                // It is `{}`.

  /// With `own`, the labels of a pod that is still to be placed, it merges `matchLabelKeys` and `mismatchLabelKeys`
  /// in, unless the API server has done so. @throws Error if it is malformed.
  static PodSelector read(const Cursor& term, const TextMap* own) {
    const Cursor given = term["labelSelector"];
    if (!given) return {};
    PodSelector selector{ObjectSelector::of_labels(given)};
    selector.selects_all = given["matchLabels"].json().empty() && given["matchExpressions"].json().empty();
    if (own == nullptr) return selector;
    const std::vector<Cursor> expressions = given["matchExpressions"].items();
    for (const bool wanted : {true, false}) {
      for (const Cursor& listed : term[wanted ? "matchLabelKeys" : "mismatchLabelKeys"].items()) {
        const std::string key = listed.text();
        const auto value = lookup(*own, key);
        const auto tests_key = [&](const Cursor& expression) { return expression["key"].text() == key; };
        if (!value || std::ranges::any_of(expressions, tests_key)) continue;
        selector.labels->require(key, std::string(*value), wanted);
        selector.selects_all = false;
      }
    }
    return selector;
  }

  [[nodiscard]] bool matches(const TextMap& pod) const { return labels && labels->matches(pod); }
};

/// The labels of each Namespace.
using NamespaceLabels = std::map<std::string, TextMap, std::less<>>;

/// A required term of pod affinity or anti-affinity.
struct AffinityTerm {
  static constexpr std::string_view name_label = "kubernetes.io/metadata.name";

  std::string topology_key{};
  PodSelector pods{};
  std::vector<std::string> namespaces{};
  std::optional<ObjectSelector> namespace_selector{};

  /// `rules` is a pod's `podAffinity` or `podAntiAffinity`. @throws Error if a term is malformed.
  static std::vector<AffinityTerm> read_required(const Cursor& rules, const std::string& ns, const TextMap* own) {
    std::vector<AffinityTerm> terms;
    for (const Cursor& source : rules["requiredDuringSchedulingIgnoredDuringExecution"].items()) {
      AffinityTerm& term = terms.emplace_back();
      term.topology_key = source["topologyKey"].required().text();
      term.pods = PodSelector::read(source, own);
      for (const Cursor& name : source["namespaces"].items()) term.namespaces.push_back(name.text());
      if (const Cursor selector = source["namespaceSelector"]) {
        term.namespace_selector = ObjectSelector::of_labels(selector);
      } else if (term.namespaces.empty()) {
        term.namespaces.push_back(ns);
      }
    }
    return terms;
  }

  /// Empty if that depends on the labels of a namespace that is not known.
  [[nodiscard]] std::optional<bool> matches(const std::string& ns, const TextMap& labels,
                                            const NamespaceLabels& known) const {
    const bool named = std::ranges::find(namespaces, ns) != namespaces.end();
    if ((!named && !namespace_selector) || !pods.matches(labels)) return false;
    if (named) return true;
    if (const auto at = known.find(ns); at != known.end()) return namespace_selector->matches(at->second);
    if (!namespace_selector->reads_only(name_label)) return std::nullopt;
    return namespace_selector->matches(single_entry(std::string(name_label), ns));
  }
};

/// Whether a term of `rules`, required or preferred, looks beyond the pod's own namespace. It never throws.
inline bool crosses_namespaces(const Json& rules) {
  if (!rules.is_structured()) return false;
  const auto names = rules.find("namespaces");
  const auto selector = rules.find("namespaceSelector");
  if ((names != rules.end() && names->is_array() && !names->empty()) ||
      (selector != rules.end() && selector->is_object())) {
    return true;
  }
  return std::any_of(rules.begin(), rules.end(), crosses_namespaces);
}

}  // namespace gpualloc::detail
