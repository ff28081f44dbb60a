#pragma once

#include <filesystem>
#include <gpualloc/kube/json.hpp>
#include <string>
#include <vector>

// Each throws `gpualloc::Error`, naming the file, if that cannot be read or is malformed.
namespace extender {

std::string read_file(const std::filesystem::path& file);

gpualloc::Json read_yaml(const std::filesystem::path& file);

/// A KubeSchedulerConfiguration, with these as its first extender's `managedResources`.
std::string with_managed_resources(const std::filesystem::path& file, const std::vector<std::string>& resources);

}  // namespace extender
