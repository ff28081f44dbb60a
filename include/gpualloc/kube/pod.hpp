#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/core/role.hpp>
#include <gpualloc/kube/meta.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc::kube {

struct ContainerPort {
  std::string name{};
  std::int32_t host_port = 0;  ///< 0 is none. On the host's network it is the container's port.
  std::string protocol{};      ///< Of a host port; empty means TCP.
  std::string host_ip{};       ///< Of a host port; empty means every address.
};

struct Container {
  std::string name{};
  Role role = Role::app;
  TextMap limits{};  ///< Quantities stay text until something reads them.
  TextMap requests{};
  std::vector<ContainerPort> ports{};
};

/// What the allocators read of a pod.
struct Pod {
  Meta meta{};
  std::vector<Container> containers{};  ///< Init containers first.
  std::string node_name{};
  TextMap node_selector{};
  TextMap limits{};  ///< `spec.resources`, of the pod as a whole.
  TextMap requests{};
  TextMap overhead{};
  std::string phase{};
  std::string group{};  ///< `spec.schedulingGroup.podGroupName`
  bool host_network = false;
  bool initialized = false;   ///< Every init container but the sidecars has finished successfully.
  bool has_deadline = false;  ///< It has `activeDeadlineSeconds`.
  std::int32_t priority = 0;
  std::string priority_class{};
  std::string scheduler{};       ///< Empty if it names none.
  std::string nominated_node{};  ///< Where it waits for the pods that it preempted to leave.
  Json pod_affinity{};           ///< `spec.affinity.podAffinity`, as it is; null if there is none.
  Json pod_anti_affinity{};
  std::string controller_kind{};  ///< Of the owner that would make it again; empty if it has none.
  std::string controller_uid{};

  /// @throws Error if a field is malformed.
  static Pod read(const Json& object);

  /// `Succeeded` or `Failed`: it holds nothing any more. A terminating pod still does.
  [[nodiscard]] bool stopped() const noexcept { return phase == "Succeeded" || phase == "Failed"; }

  /// @throws Error if the pod has no name yet.
  [[nodiscard]] Owner owner() const { return gpualloc::detail::owner_of("pod", meta); }

  /// `pod ml/train-0`
  [[nodiscard]] std::string title() const { return gpualloc::detail::object_label("pod", meta); }
};

}  // namespace gpualloc::kube

namespace gpualloc::detail {

inline constexpr std::size_t most_containers = 1024;

inline std::size_t init_count(const kube::Pod& pod) noexcept {
  return static_cast<std::size_t>(
      std::ranges::count_if(pod.containers, [](const kube::Container& one) { return one.role != Role::app; }));
}

/// `spec.initContainers[0]`, for a position in `Pod::containers`.
inline std::string container_path(const kube::Pod& pod, std::size_t position) {
  const std::size_t inits = init_count(pod);
  return position < inits ? concat("spec.initContainers[", position, ']')
                          : concat("spec.containers[", position - inits, ']');
}

inline kube::ContainerPort read_port(const Cursor& source, bool host_network) {
  std::int64_t port = source["hostPort"].integer(0, 0, 65535);
  if (port == 0 && host_network) port = source["containerPort"].integer(0, 0, 65535);
  if (port == 0) return {source["name"].text()};
  return {source["name"].text(), static_cast<std::int32_t>(port), source["protocol"].text(), source["hostIP"].text()};
}

inline kube::Container read_container(const Cursor& source, Role role, bool host_network) {
  const Cursor resources = source.required()["resources"];
  kube::Container container{
      .name = source["name"].text(),
      .role = role == Role::init && source["restartPolicy"].text() == "Always" ? Role::sidecar : role,
      .limits = resources["limits"].text_map(),
      .requests = resources["requests"].text_map()};
  for (const Cursor& port : source["ports"].items()) container.ports.push_back(read_port(port, host_network));
  return container;
}

inline bool read_initialized(const Cursor& statuses, const std::vector<kube::Container>& containers) {
  const std::vector<Cursor> all = statuses.items();
  return !all.empty() && std::ranges::all_of(all, [&](const Cursor& status) {
    const Cursor terminated = status["state"]["terminated"];
    if (terminated && terminated["exitCode"].integer() == 0) return true;
    const auto container = std::ranges::find(containers, status["name"].text(), &kube::Container::name);
    return container != containers.end() && container->role == Role::sidecar;
  });
}

}  // namespace gpualloc::detail

inline gpualloc::kube::Pod gpualloc::kube::Pod::read(const Json& object) {
  const std::string label = detail::peek_label("pod", object, "default");
  const detail::Cursor root(object, {label});
  detail::require_kind(root, "Pod");
  const detail::Cursor spec = root["spec"];
  Pod pod{.meta = detail::read_meta(root, "default"),
          .node_name = spec["nodeName"].text(),
          .node_selector = spec["nodeSelector"].text_map(),
          .limits = spec["resources"]["limits"].text_map(),
          .requests = spec["resources"]["requests"].text_map(),
          .overhead = spec["overhead"].text_map(),
          .phase = root["status"]["phase"].text(),
          .group = spec["schedulingGroup"]["podGroupName"].text(),
          .host_network = spec["hostNetwork"].boolean(),
          .has_deadline = static_cast<bool>(spec["activeDeadlineSeconds"]),
          .priority = static_cast<std::int32_t>(spec["priority"].integer(0, INT32_MIN, INT32_MAX)),
          .priority_class = spec["priorityClassName"].text(),
          .scheduler = spec["schedulerName"].text(),
          .nominated_node = root["status"]["nominatedNodeName"].text()};
  if (const detail::Cursor affinity = spec["affinity"]) {
    pod.pod_affinity = affinity["podAffinity"].json();
    pod.pod_anti_affinity = affinity["podAntiAffinity"].json();
  }
  for (const detail::Cursor& owner : root["metadata"]["ownerReferences"].items()) {
    if (!owner["controller"].boolean()) continue;
    pod.controller_kind = owner["kind"].text();
    pod.controller_uid = owner["uid"].text();
  }
  if (const std::size_t count = spec["initContainers"].json().size() + spec["containers"].json().size();
      count > detail::most_containers) {
    throw spec.error(detail::concat(count, " containers are more than the limit of ", detail::most_containers));
  }
  for (const auto& one : spec["initContainers"].items())
    pod.containers.push_back(detail::read_container(one, Role::init, pod.host_network));
  for (const auto& one : spec["containers"].items())
    pod.containers.push_back(detail::read_container(one, Role::app, pod.host_network));
  pod.initialized = detail::read_initialized(root["status"]["initContainerStatuses"], pod.containers);
  return pod;
}
