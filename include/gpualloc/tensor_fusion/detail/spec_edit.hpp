#pragma once

// Edits to the pod spec of a template.

#include <algorithm>
#include <gpualloc/kube/pod.hpp>
#include <gpualloc/tensor_fusion/detail/objects.hpp>
#include <string>
#include <string_view>

namespace gpualloc::detail {

/// Reads every part of a pod template that is edited later, so that a malformed one is an `Error` with its path.
inline void tf_check_template(const Cursor& pod) {
  const auto check_list = [](const Cursor& list) {
    for (const Cursor& item : list.items()) std::ignore = item.members();
  };
  for (const char* part : {"labels", "annotations"}) std::ignore = pod["metadata"][part].text_map();
  for (const char* list : {"tolerations", "volumes", "initContainers"}) check_list(pod["spec"][list]);
  std::ignore = pod["spec"]["nodeSelector"].text_map();
  for (const Cursor& container : pod["spec"]["containers"].items()) {
    read_container(container, Role::app, false);
    for (const char* list : {"env", "volumeMounts"}) check_list(container[list]);
    for (const char* side : {"requests", "limits"}) std::ignore = container["resources"][side].members();
  }
}

/// Appends an item whose `key` is `value`, in place of any that the list has, and returns it.
inline Json& tf_put(Json& list, const char* key, std::string_view value) {
  if (list.is_array()) {
    std::erase_if(list.get_ref<Json::array_t&>(), [&](const Json& old) { return tf_peek(old, {key}) == value; });
  }
  Json& item = list.emplace_back();
  item[key] = value;
  return item;
}

/// The variable of that name, emptied. It keeps its place, since a later one may refer to it.
inline Json& tf_variable(Json& container, std::string_view name) {
  Json& all = container["env"];
  Json* found = nullptr;
  for (Json& variable : all) {
    if (tf_peek(variable, {"name"}) == name) found = &variable;
  }
  Json& variable = found == nullptr ? all.emplace_back() : *found;
  variable = Json::object();
  variable["name"] = name;
  return variable;
}

inline void tf_set_env(Json& container, std::string_view name, std::string_view value) {
  tf_variable(container, name)["value"] = value;
}

inline void tf_set_env_from(Json& container, std::string_view name, std::string_view field_path) {
  tf_variable(container, name)["valueFrom"]["fieldRef"]["fieldPath"] = field_path;
}

inline void tf_add_host_path(Json& spec, std::string_view volume, std::string_view path, std::string_view type) {
  Json& source = tf_put(spec["volumes"], "name", volume)["hostPath"];
  source["path"] = path;
  source["type"] = type;
}

inline Json& tf_add_mount(Json& container, std::string_view volume, std::string_view path) {
  Json& mount = tf_put(container["volumeMounts"], "mountPath", path);
  mount["name"] = volume;
  return mount;
}

}  // namespace gpualloc::detail
