#pragma once

#include <gpualloc/kube/detail/shape.hpp>

namespace gpualloc::detail {

GPUALLOC_DECL void Shape::widen(const Shape& other) {
  unless_bound = unless_bound && other.unless_bound;
  if (other.members.empty()) members.clear();
  if (members.empty()) return;
  for (const Shape& wanted : other.members) {
    const auto own = std::ranges::find(members, wanted.key, &Shape::key);
    if (own == members.end()) {
      members.push_back(wanted);
    } else {
      own->widen(wanted);
    }
  }
}

inline Shape with_meta(Shape shape) {
  shape.widen(meta_shape());
  return shape;
}

GPUALLOC_DECL const Shape& meta_shape() {
  static const Shape shape{"",
                           {{"kind"},
                            {"apiVersion"},
                            {"api_version"},
                            {"metadata",
                             {{"name"},
                              {"namespace"},
                              {"generateName"},
                              {"uid"},
                              {"resourceVersion"},
                              {"labels"},
                              {"annotations"},
                              {"creationTimestamp"},
                              {"deletionTimestamp"}}}}};
  return shape;
}

GPUALLOC_DECL const Shape& pod_shape() {
  static const std::vector<Shape> container{
      {"name"},
      {"restartPolicy"},
      {"resources", {{"limits"}, {"requests"}}},
      {"ports", {{"name"}, {"hostPort"}, {"containerPort"}, {"protocol"}, {"hostIP"}}}};
  static const Shape shape =
      with_meta({"",
                 {{"metadata", {{"ownerReferences", {{"kind"}, {"uid"}, {"controller"}}}}},
                  {"spec",
                   {{"containers", container},
                    {"initContainers", container},
                    {"nodeName"},
                    {"nodeSelector"},
                    {"hostNetwork"},
                    {"schedulingGroup"},
                    {"resources"},
                    {"overhead"},
                    {"activeDeadlineSeconds"},
                    {"priority"},
                    {"priorityClassName"},
                    {"schedulerName"},
                    {"affinity", {{"podAffinity"}, {"podAntiAffinity"}}}}},
                  {"status",
                   {{"phase"},
                    {"nominatedNodeName"},
                    {"initContainerStatuses", {{"name"}, {"state", {{"terminated", {{"exitCode"}}}}}}}}}}});
  return shape;
}

GPUALLOC_DECL const Shape& node_shape() {
  static const Shape shape =
      with_meta({"", {{"spec", {{"taints"}, {"unschedulable"}}}, {"status", {{"capacity"}, {"allocatable"}}}}});
  return shape;
}

GPUALLOC_DECL const Shape& quota_shape() {
  static const Shape shape = with_meta({"", {{"spec", {{"hard"}}}}});
  return shape;
}

/// `other_` has what `ListingCheck` and a watch event's status need, and `any_` also what `kind_of` guesses by.
GPUALLOC_DECL Shapes::Shapes()
    : other_{"",
             {{"kind"},
              {"apiVersion"},
              {"api_version"},
              {"message"},
              {"code"},
              {"spec", {{"nodeName"}}},
              {"metadata", {{"name"}, {"namespace"}, {"generateName"}, {"uid"}, {"resourceVersion"}, {"continue"}}}}},
      any_(other_) {
  any_.widen(
      {"", {{"type"}, {"spec", {{"containers", {{"name"}}}, {"hard"}}}, {"status", {{"capacity"}, {"allocatable"}}}}});
}

GPUALLOC_DECL Shapes Shapes::whole() {
  Shapes all;
  all.other_ = all.any_ = {};
  return all;
}

GPUALLOC_DECL void Shapes::widen(std::string_view kind, const Shape& shape) {
  auto own = std::ranges::find(by_kind_, kind, &std::pair<std::string, Shape>::first);
  if (own == by_kind_.end()) own = by_kind_.emplace(own, kind, other_);
  own->second.widen(shape);
  any_.widen(shape);
}

GPUALLOC_DECL void Shapes::widen(const Shapes& other) {
  other_.widen(other.other_);
  any_.widen(other.any_);
  for (auto& [kind, shape] : by_kind_) shape.widen(other.other_);
  for (const auto& [kind, shape] : other.by_kind_) widen(kind, shape);
}

}  // namespace gpualloc::detail
