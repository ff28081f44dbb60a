#pragma once

#include <functional>
#include <gpualloc/cluster/detail/admit.hpp>
#include <gpualloc/cluster/detail/state.hpp>
#include <gpualloc/cluster/question.hpp>
#include <gpualloc/kube/detail/pod_template.hpp>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace gpualloc::detail {

/// The pod that a question is about.
struct Subject {
  Json object;  // After admission, if it went through that.
  kube::Pod pod;
  std::string label = pod.title();
  bool stored = false;
  std::optional<std::string> denial{};

  [[nodiscard]] Cursor root() const { return {object, {label}}; }
};

/// A pod is stored if the API server has stamped it, or if it is `known` and not offered as a manifest.
/// `quotas` is the fleet whose quotas admission tests. @throws Error if the pod or its request is malformed.
inline Subject subject_of(const Json& given, bool admit, const VendorSet& vendors, const Fleet& quotas,
                          const std::function<bool(const Owner&)>& known) {
  const std::optional<Json> templated = templated_pod(given);
  const Json& object = templated ? *templated : given;
  Subject subject{object, kube::Pod::read(object)};
  const kube::Meta& meta = subject.pod.meta;
  subject.stored =
      !meta.name.empty() && ((meta.created && !meta.uid.empty()) || (!admit && known(subject.pod.owner())));
  if (subject.stored || (!admit && !templated)) return subject;

  std::ignore = workload_of(subject.pod, vendors);  // A malformed request is bad input, not a denial.
  Admission admission = admit_with(object, {}, [&](kube::PodEdit& edit) {
    admit_pod(edit, vendors, quotas);
    return Result<>();
  });
  if (!admission.allowed) subject.denial = std::move(admission.message);
  subject.pod = kube::Pod::read(subject.object = std::move(admission.pod));
  return subject;
}

/// The names of the nodes that a question is about; empty for all. @throws Error if `without` names no node.
inline std::optional<std::vector<std::string>> nodes_asked(const Question& question, const Fleet& fleet) {
  if (!question.nodes && question.without.empty()) return std::nullopt;
  for (const std::string& name : question.without) {
    if (fleet.node(name) == nullptr) throw Error({"question", "without"}, quote(name) + " is not a node");
  }
  const std::set<std::string_view> left_out(question.without.begin(), question.without.end());
  const std::vector<const NodeState*> named =
      question.nodes ? fleet.nodes(*question.nodes) : std::vector<const NodeState*>();
  std::vector<std::string> names;
  for (const NodeState* node : question.nodes ? Nodes(named) : fleet.nodes()) {
    if (!left_out.contains(node->name())) names.push_back(node->name());
  }
  return names;
}

}  // namespace gpualloc::detail
