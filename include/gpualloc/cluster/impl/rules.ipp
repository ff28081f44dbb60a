#pragma once

#include <gpualloc/cluster/detail/kinds.hpp>
#include <gpualloc/kube/resource_quota.hpp>
#include <string>
#include <utility>
#include <vector>

// The kinds that bear on scheduling, and hold nothing.
namespace gpualloc::detail {

/// A row that keeps what `read(cursor)` makes of each object. One that cannot be read is kept as such, and is a
/// finding.
template <class Object, class Read>
FollowedKind kept_in(KnownObjects<Object>& known, Kind kind, Read read) {
  struct Stored {
    std::optional<Object> object{};
    std::optional<Error> flaw{};
  };
  const auto key = [](const Owner& id) { return typename KnownObjects<Object>::Key(id.ns(), id.name()); };
  const auto read_one = [read, name = lower(kind.name), ns = kind.namespaced ? "default" : ""](const Json& object) {
    const std::string label = peek_label(name, object, ns);
    try {
      return Stored{read(Cursor(object, {label}))};
    } catch (const Error& error) {
      return Stored{.flaw = error};
    }
  };
  return followed(
      std::move(kind), read_one,
      [&known, key](Stored& stored, const Arrival& at) {
        if (stored.flaw) at.findings.push_back(finding("unreadable", *stored.flaw));
        known.objects[key(at.id)] = std::move(stored.object);
      },
      [&known, key](const Departure& at) { known.objects.erase(key(at.id)); });
}

/// HAMi reads the spec of a ResourceQuota, and the API server its status.
inline FollowedKind followed_hami_quotas(ClusterState& state) {
  Kind kind = quota_kind();
  kind.shape.widen({"", {{"spec", {{"scopes"}, {"scopeSelector"}}}}});
  return followed(
      std::move(kind),
      [](const Json& object) {
        kube::ResourceQuota quota = kube::ResourceQuota::read(object);
        const std::string label = quota.title();
        return std::pair(std::move(quota), ScopeSelector::read(Cursor(object, {label})["spec"]));
      },
      [&state](const std::pair<kube::ResourceQuota, ScopeSelector>& quota, const Arrival& at) {
        state.hami.quotas.set(quota.first, quota.second, state.vendors(), state.fleet, at.findings);
      },
      [&state](const Departure& at) { state.hami.quotas.remove(at.id, state.vendors(), state.fleet); });
}

inline FollowedKind followed_namespaces(ClusterState& state) {
  return followed(
      Kind{"", "Namespace", false, Requirement::nothing, meta_shape()},
      [](const Json& object) { return Cursor(object, {})["metadata"]["labels"].text_map(); },
      [&state](TextMap& labels, const Arrival& at) {
        labels.try_emplace(std::string(AffinityTerm::name_label), at.id.name());
        state.namespaces[std::string(at.id.name())] = std::move(labels);
      },
      [&state](const Departure& at) { state.namespaces.erase(std::string(at.id.name())); });
}

GPUALLOC_DECL std::vector<FollowedKind> followed_rules(ClusterState& state) {
  std::vector<FollowedKind> rows{followed_hami_quotas(state), followed_namespaces(state)};
  const auto keep = [&](auto& known, const char* group, const char* name, bool namespaced, std::vector<Shape> members,
                        auto read) {
    known.listed = [store = state.store, name] { return store->shown(name); };
    rows.push_back(kept_in(known, {group, name, namespaced, Requirement::nothing, {"", std::move(members)}}, read));
  };
  keep(state.quotas, "", "ResourceQuota", true,
       {{"spec", {{"scopes"}, {"scopeSelector"}}}, {"status", {{"hard"}, {"used"}}}}, &KnownQuota::read);
  keep(state.rules.limit_ranges, "", "LimitRange", true, {{"spec", {{"limits"}}}}, &LimitRange::read);
  keep(state.rules.priority_classes, "scheduling.k8s.io", "PriorityClass", false, {{"value"}, {"globalDefault"}},
       &PriorityClass::read);
  keep(state.rules.runtime_classes, "node.k8s.io", "RuntimeClass", false, {{"overhead"}, {"scheduling"}},
       &RuntimeClass::read);
  keep(state.storage.claims, "", "PersistentVolumeClaim", true,
       {{"spec", {{"volumeName"}, {"storageClassName"}, {"accessModes"}}}, {"status", {{"phase"}}}},
       &VolumeClaim::read);
  keep(state.storage.volumes, "", "PersistentVolume", false, {{"spec", {{"nodeAffinity"}}}}, &Volume::read);
  keep(state.storage.classes, "storage.k8s.io", "StorageClass", false, {{"volumeBindingMode"}}, &StorageClass::read);
  keep(state.budgets, "policy", "PodDisruptionBudget", true,
       {{"metadata", {{"generation"}}},
        {"spec", {{"selector"}}},
        {"status", {{"disruptionsAllowed"}, {"observedGeneration"}}}},
       &DisruptionBudget::read);
  const auto whole = [](const Cursor& root) { return root.json(); };
  for (const char* kind : {"TrainingRuntime", "ClusterTrainingRuntime"})
    keep(state.blueprints[kind], "trainer.kubeflow.org", kind, kind[0] == 'T', {{"spec", {{"template"}, {"mlPolicy"}}}},
         whole);
  return rows;
}

}  // namespace gpualloc::detail
