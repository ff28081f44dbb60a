#include "files.hpp"

#include <yaml-cpp/yaml.h>

#include <fstream>
#include <iterator>

namespace extender {
namespace {

using gpualloc::Error;
using gpualloc::Json;

/// Numbers stay text, which the library reads as well.
Json yaml_to_json(const YAML::Node& node, std::size_t& values, int depth = 0) {
  values += 1 + (node.IsScalar() ? node.Scalar().size() / 64 : 0);
  if (values > 1'000'000) throw YAML::Exception(node.Mark(), "more than a million values, with the aliases expanded");
  if (depth > 100) throw YAML::Exception(node.Mark(), "nested more than 100 levels deep");
  if (node.IsNull()) return nullptr;
  if (node.IsScalar()) {
    const bool flag = node.Tag() == "?" && (node.Scalar() == "true" || node.Scalar() == "false");
    return flag ? Json(node.Scalar() == "true") : Json(node.Scalar());
  }
  Json all = node.IsMap() ? Json::object() : Json::array();
  for (const auto& item : node) {
    (node.IsMap() ? all[item.first.Scalar()] : all.emplace_back()) =
        yaml_to_json(node.IsMap() ? item.second : YAML::Node(item), values, depth + 1);
  }
  return all;
}

}  // namespace

std::string read_file(const std::filesystem::path& file) {
  std::ifstream stream(file);
  if (!stream || std::filesystem::is_directory(file)) throw Error({file.string()}, "is not a file that can be read");
  return {std::istreambuf_iterator<char>(stream), {}};
}

Json read_yaml(const std::filesystem::path& file) {
  try {
    std::size_t values = 0;
    return yaml_to_json(YAML::Load(read_file(file)), values);
  } catch (const YAML::Exception& cause) {
    throw Error({file.string()}, cause.what());
  }
}

std::string with_managed_resources(const std::filesystem::path& file, const std::vector<std::string>& resources) {
  if (const Json config = read_yaml(file); !config.contains("/extenders/0/urlPrefix"_json_pointer))
    throw Error({file.string(), "extenders[0].urlPrefix"}, "is missing; expected a KubeSchedulerConfiguration");
  YAML::Node managed(YAML::NodeType::Sequence);
  for (const std::string& name : resources) {
    YAML::Node one;
    one["name"] = name;
    one["ignoredByScheduler"] = true;
    one.SetStyle(YAML::EmitterStyle::Flow);
    managed.push_back(one);
  }
  YAML::Node config = YAML::Load(read_file(file));
  config["extenders"][0]["managedResources"] = managed;
  return YAML::Dump(config);
}

}  // namespace extender
