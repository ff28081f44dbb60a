#pragma once

#include <algorithm>
#include <gpualloc/core/note.hpp>
#include <gpualloc/kube/detail/scheduling.hpp>
#include <gpualloc/scheduling/detail/known_objects.hpp>
#include <gpualloc/scheduling/detail/validation.hpp>
#include <optional>
#include <string>
#include <vector>

// What the API server's own admission does to a manifest, before any webhook and after.
namespace gpualloc::detail {

struct PriorityClass {
  std::int32_t value = 0;
  bool is_default = false;

  static PriorityClass read(const Cursor& root) {
    return {static_cast<std::int32_t>(root["value"].integer(0, INT32_MIN, INT32_MAX)), root["globalDefault"].boolean()};
  }
};

struct RuntimeClass {
  TextMap overhead{};
  TextMap node_selector{};
  Json tolerations{};

  static RuntimeClass read(const Cursor& root) {
    const Cursor scheduling = root["scheduling"];
    for (const Cursor& one : scheduling["tolerations"].items()) std::ignore = Toleration::read(one);
    for (const auto& [resource, amount] : root["overhead"]["podFixed"].members()) std::ignore = amount.quantity();
    return {root["overhead"]["podFixed"].text_map(), scheduling["nodeSelector"].text_map(),
            scheduling["tolerations"].json()};
  }
};

/// The objects that the API server consults.
struct AdmissionRules {
  KnownObjects<LimitRange> limit_ranges{};
  KnownObjects<PriorityClass> priority_classes{};
  KnownObjects<RuntimeClass> runtime_classes{};
};

/// Makes a manifest into the pod that a webhook would be shown. The manifest and the rules must outlive it.
class Defaulting {
 public:
  /// `pod` is `object` as read. `doubts` gains what could not be told.
  Defaulting(Json& object, const kube::Pod& pod, const AdmissionRules& rules, std::vector<Note>& doubts)
      : object_(&object), pod_(&pod), label_(pod.title()), rules_(&rules), doubts_(&doubts) {}

  /// @throws Error if a field is malformed.
  MaybeDenial run() {
    std::ignore = NodeWishes::read(root());
    set_resources();
    tolerate_outages();
    if (auto denial = set_priority()) return denial;
    return set_runtime();
  }

 private:
  [[nodiscard]] Cursor root() const { return {*object_, {label_}}; }
  Json& spec() { return (*object_)["spec"]; }

  void set_resources() {
    for (const auto& [key, range] : rules_->limit_ranges.in(pod_->meta.ns)) {
      if (!range) doubts_->push_back({"limit-range", concat("LimitRange ", quote(key.second), " could not be read")});
    }
    const std::size_t inits = init_count(*pod_);
    for (std::size_t at = 0; at < pod_->containers.size(); ++at) {
      Json& resources = (at < inits ? spec()["initContainers"][at] : spec()["containers"][at - inits])["resources"];
      const kube::Container& container = pod_->containers[at];
      for (const auto& [resource, limit] : container.limits) {
        if (!container.requests.contains(resource)) resources["requests"][resource] = limit;
      }
      for (const auto& [key, range] : rules_->limit_ranges.in(pod_->meta.ns)) {
        if (range) range->set_defaults(resources);
      }
    }
  }

  void tolerate_outages() {
    const std::vector<Toleration> own = NodeWishes::read(root()).tolerations;
    for (const char* key : {"node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"}) {
      const auto covers = [&](const Toleration& one) {
        return (one.key.empty() || one.key == key) && (one.effect.empty() || one.effect == "NoExecute");
      };
      if (std::ranges::any_of(own, covers)) continue;
      Json& added = spec()["tolerations"].emplace_back();
      added["key"] = key;
      added["operator"] = "Exists";
      added["effect"] = "NoExecute";
    }
  }

  /// A class that the input lacks is a doubt, unless the pod already shows what the class gave it.
  template <class Class>
  MaybeDenial missing(const KnownObjects<Class>& classes, std::string_view kind, const std::string& name,
                      std::string_view field, bool applied) {
    if (classes.lacks("", name)) return Denial(field, concat(kind, ' ', quote(name), " does not exist"));
    if (!applied)
      doubts_->push_back({"class", concat(kind, ' ', quote(name), " is not in the input; add ", lower(kind), "es")});
    return std::nullopt;
  }

  MaybeDenial set_priority() {
    const bool given = static_cast<bool>(root()["spec"]["priority"]);
    std::string name = pod_->priority_class;
    std::optional<std::int32_t> value;
    if (name == "system-cluster-critical" || name == "system-node-critical") {
      value = name == "system-node-critical" ? 2'000'001'000 : 2'000'000'000;
    } else if (const PriorityClass* named = rules_->priority_classes.find("", name)) {
      value = named->value;
    } else if (!name.empty()) {
      return missing(rules_->priority_classes, "PriorityClass", name, "spec.priorityClassName", given);
    } else {
      for (const auto& [key, one] : rules_->priority_classes.objects) {
        if (!one || !one->is_default || (value && *value <= one->value)) continue;
        name = key.second;
        value = one->value;
      }
    }
    if (given && pod_->priority != value.value_or(0) && (value || rules_->priority_classes.listed()))
      return Denial("spec.priority", concat(pod_->priority, " is not that of its class, ", value.value_or(0)));
    if (!value) return std::nullopt;
    spec()["priorityClassName"] = name;
    spec()["priority"] = *value;
    return std::nullopt;
  }

  MaybeDenial set_runtime() {
    const std::string name = root()["spec"]["runtimeClassName"].text();
    if (name.empty()) return std::nullopt;
    const RuntimeClass* runtime = rules_->runtime_classes.find("", name);
    if (runtime == nullptr)
      return missing(rules_->runtime_classes, "RuntimeClass", name, "spec.runtimeClassName", !pod_->overhead.empty());
    const auto same = [](const auto& a, const auto& b) {
      return a.first == b.first && parse_milli(a.second) == parse_milli(b.second);
    };
    if (!pod_->overhead.empty() && !std::ranges::equal(pod_->overhead, runtime->overhead, same))
      return Denial("spec.overhead", "is not that of RuntimeClass " + quote(name));
    for (const auto& [resource, amount] : runtime->overhead) spec()["overhead"][resource] = amount;
    for (const auto& [key, value] : runtime->node_selector) {
      if (lookup(pod_->node_selector, key).value_or(value) != value)
        return Denial("spec.nodeSelector." + key, concat("RuntimeClass ", quote(name), " wants ", quote(value)));
      spec()["nodeSelector"][key] = value;
    }
    for (const Json& toleration : runtime->tolerations) spec()["tolerations"].push_back(toleration);
    return std::nullopt;
  }

  Json* object_;
  const kube::Pod* pod_;
  std::string label_;
  const AdmissionRules* rules_;
  std::vector<Note>* doubts_;
};

/// Fills in the CPU and memory that a pod with resources of its own leaves out of them.
inline void default_pod_level(kube::Pod& pod) {
  if (pod.limits.empty() && pod.requests.empty()) return;
  for (const char* resource : {"cpu", "memory"}) {
    auto request = pod_level_requests(pod).find(resource);
    if (!request) request = sum_containers(pod, requests_of).find(resource);
    if (!request) request = pod_level_limits(pod).find(resource);
    if (request) pod.requests.try_emplace(resource, format_milli(*request));
    const auto limited = [&](const kube::Container& container) { return container.limits.contains(resource); };
    if (std::ranges::all_of(pod.containers, limited)) {
      const Milli limit = std::max(sum_containers(pod, limits_of).of(resource), request.value_or(0));
      pod.limits.try_emplace(resource, format_milli(limit));
    }
  }
}

/// What follows the webhooks, but for the quota. @throws Error if an amount is malformed.
inline MaybeDenial finish_admission(kube::Pod& pod, const AdmissionRules& rules) {
  naming(pod, [&] { default_pod_level(pod); });
  if (auto denial = validate(pod)) return denial;
  for (const auto& [key, range] : rules.limit_ranges.in(pod.meta.ns)) {
    if (auto denial = range ? range->check(pod) : std::nullopt) return denial;
  }
  return std::nullopt;
}

}  // namespace gpualloc::detail
