#pragma once

#include <gpualloc/cluster/detail/backends/hami/notes.hpp>
#include <gpualloc/cluster/detail/other_sharers.hpp>
#include <gpualloc/cluster/detail/subject.hpp>
#include <string>
#include <vector>

// Settings that stand where nothing reads them.
namespace gpualloc::detail {

inline Note misplaced(std::string_view what, std::string_view key, std::string_view belongs) {
  return {"misplaced", concat(what, ' ', printable(key), " has no effect there; it belongs in ", belongs)};
}

inline bool is_read_of_a_pod(SharerSign::In in, std::string_view key, const VendorSet& vendors) {
  return sign_of(in, key, SharerSign::Means::asks) != nullptr ||
         (in == SharerSign::In::annotation && reads_annotation(key, vendors));
}

/// Those of the pod itself.
inline void note_misplaced(Subject& subject, const VendorSet& vendors) {
  const kube::Meta& meta = subject.pod.meta;
  constexpr std::string_view limits = "a container's resources.limits";
  for (const auto& [key, value] : meta.annotations) {
    if (vendors.reads(key) && !reads_annotation(key, vendors))
      subject.notes.push_back(misplaced("the annotation", key, limits));
  }
  for (const auto& [key, value] : meta.labels) {
    if (vendors.reads(key)) subject.notes.push_back(misplaced("the label", key, limits));
    if (!meta.annotation(key) && is_read_of_a_pod(SharerSign::In::annotation, key, vendors))
      subject.notes.push_back(misplaced("the label", key, "the pod's annotations"));
  }
  const Cursor spec = subject.root()["spec"];
  for (const std::string_view list : {"initContainers", "containers"}) {
    for (const Cursor& container : spec[list].items()) {
      for (const std::string_view key :
           {"nodeSelector", "tolerations", "affinity", "runtimeClassName", "schedulerName"}) {
        if (container[key]) subject.notes.push_back(misplaced("the field", container[key].path(), "the pod's spec"));
      }
      for (const std::string_view key : {"limits", "requests"}) {
        if (container[key]) subject.notes.push_back(misplaced("the field", container[key].path(), "its resources"));
      }
      for (const auto& [key, value] : container["resources"].members()) {
        if (key != "limits" && key != "requests" && key != "claims")
          subject.notes.push_back(misplaced("the field", value.path(), "resources.limits"));
      }
    }
  }
}

/// Those that a workload has itself, and that its pods never get.
inline void note_misplaced(Subject& subject, const Json& workload, const VendorSet& vendors) {
  const std::string label = peek_label("workload", workload, "default");
  const Cursor root(workload, {label});
  const kube::Meta own = read_meta(root);
  for (const auto& [key, value] : own.annotations) {
    if (subject.pod.meta.annotation(key)) continue;
    if (is_read_of_a_pod(SharerSign::In::annotation, key, vendors)) {
      subject.notes.push_back(misplaced("the workload's annotation", key, "its pod template's annotations"));
    } else if (vendors.reads(key)) {
      subject.notes.push_back(misplaced("the workload's annotation", key, "a container's resources.limits"));
    }
  }
  for (const auto& [key, value] : own.labels) {
    const bool read = is_read_of_a_pod(SharerSign::In::label, key, vendors) || key == "hami.io/webhook";
    if (read && !subject.pod.meta.label(key))
      subject.notes.push_back(misplaced("the workload's label", key, "its pod template's labels"));
  }
  for (const std::string_view key : {"nodeSelector", "tolerations", "affinity", "topologySpreadConstraints"}) {
    if (root["spec"][key] && root["spec"]["template"])
      subject.notes.push_back(misplaced("the workload's field", root["spec"][key].path(), "its pod template's spec"));
  }
}

}  // namespace gpualloc::detail
