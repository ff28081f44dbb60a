#pragma once

#include <string_view>
#include <vector>

namespace gpualloc::detail {

/// The members of an object that a reader needs. One without `members` is needed whole; lists are looked through.
struct Shape {
  std::string_view key{};
  std::vector<Shape> members{};

  /// The shape of one member, or null if it is not needed.
  [[nodiscard]] const Shape* find(std::string_view name) const noexcept {
    if (members.empty()) return this;
    for (const Shape& member : members) {
      if (member.key == name) return &member;
    }
    return nullptr;
  }
};

/// All that `Pod::read`, `Node::read`, `ResourceQuota::read` and `for_each_object` look at, in one object.
inline const Shape& followed_shape() {
  static const std::vector<Shape> container{
      {"name"},
      {"restartPolicy"},
      {"resources", {{"limits"}, {"requests"}}},
      {"ports", {{"name"}, {"hostPort"}, {"containerPort"}, {"protocol"}, {"hostIP"}}}};
  static const Shape shape{"object",
                           {{"kind"},
                            {"api_version"},
                            {"message"},
                            {"metadata",
                             {{"name"},
                              {"namespace"},
                              {"generateName"},
                              {"uid"},
                              {"resourceVersion"},
                              {"labels"},
                              {"annotations"},
                              {"creationTimestamp"},
                              {"deletionTimestamp"},
                              {"continue"}}},
                            {"spec",
                             {{"containers", container},
                              {"initContainers", container},
                              {"nodeName"},
                              {"nodeSelector"},
                              {"hostNetwork"},
                              {"schedulingGroup"},
                              {"resources"},
                              {"overhead"},
                              {"taints"},
                              {"unschedulable"},
                              {"hard"}}},
                            {"status",
                             {{"phase"},
                              {"capacity"},
                              {"allocatable"},
                              {"initContainerStatuses", {{"name"}, {"state", {{"terminated", {{"exitCode"}}}}}}}}}}};
  return shape;
}

/// The same, and what scheduling.hpp reads. Every pod has tolerations and conditions, so it is slower to read.
inline const Shape& explained_shape() {
  static const Shape shape = [] {
    Shape wider = followed_shape();
    for (Shape& part : wider.members) {
      if (part.key == "status")
        part.members.push_back({"conditions", {{"type"}, {"status"}, {"message"}, {"lastTransitionTime"}}});
      if (part.key != "spec") continue;
      part.members.insert(part.members.end(), {{"schedulerName"}, {"schedulingGates"}, {"tolerations"}, {"affinity"}});
    }
    return wider;
  }();
  return shape;
}

}  // namespace gpualloc::detail
