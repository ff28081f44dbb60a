#pragma once

#include <gpualloc/kube/pod.hpp>
#include <map>
#include <string>
#include <vector>

// The messages of a scheduler extender. Requests capitalise their keys.
namespace gpualloc::detail {

/// The arguments of `filter` and of `prioritize`.
struct ExtenderArgs {
  kube::Pod pod;
  std::vector<std::string> names{};
  const Json* nodes = nullptr;  // The Node objects, in the order of `names`, if the scheduler sent them whole.

  /// `args` must outlive the result. @throws Error if it is malformed.
  static ExtenderArgs read(const Json& args) {
    const Cursor root(args, {"extender arguments"});
    ExtenderArgs read{kube::Pod::read(root["Pod"].required().json())};
    if (root["Nodes"]) {
      static const Json none = Json::array();
      const Cursor items = root["Nodes"]["items"];
      for (const Cursor& node : items.items()) read.names.push_back(node["metadata"]["name"].required().text());
      read.nodes = items ? &items.json() : &none;
    } else {
      for (const Cursor& name : root["NodeNames"].required().items()) read.names.push_back(name.text());
    }
    return read;
  }

  /// The answer to `filter`, in the form in which the nodes came: every node but those in `failed` passes.
  [[nodiscard]] Json answer(const std::map<std::string, std::string>& failed) const {
    Json::array_t passed;
    for (const std::string& name : names) {
      if (failed.contains(name)) continue;
      passed.push_back(nodes == nullptr ? Json(name)
                                        : Json(Json::object_t{{"metadata", Json::object_t{{"name", name}}}}));
    }
    Json result = Json::object_t{{"FailedNodes", failed}};
    (nodes == nullptr ? result["NodeNames"] : result["Nodes"]["items"]) = std::move(passed);
    return result;
  }
};

struct ExtenderBindArgs {
  Owner pod;
  std::string node;

  /// @throws Error if `args` is malformed.
  static ExtenderBindArgs read(const Json& args) {
    const Cursor root(args, {"extender arguments"});
    return {Owner(root["PodNamespace"].text("default"), root["PodName"].required().text(), root["PodUID"].text()),
            root["Node"].required().text()};
  }
};

inline Json extender_error(std::string_view message) { return Json::object_t{{"Error", message}}; }

}  // namespace gpualloc::detail
