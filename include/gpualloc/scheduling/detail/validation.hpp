#pragma once

#include <algorithm>
#include <gpualloc/scheduling/detail/limit_range.hpp>
#include <string>

// The API server's validation of a pod's resources. Each function throws `Error` for a malformed amount.
namespace gpualloc::detail {

inline MaybeDenial check_amounts(const std::string& path, const Resources& requests, const Resources& limits) {
  for (const auto& [resource, request] : requests) {
    const auto limit = limits.find(resource);
    const bool bytes = is_in_bytes(resource);
    const auto denial = [&, name = resource](std::string_view problem) {
      return Denial(concat(path, ".requests.", name), problem);
    };
    const std::string shown = format_milli(request, bytes);
    if (resource != "cpu" && !bytes && !contains(resource, "/"))
      return denial("is no standard resource, and has no domain as an extended one must");
    const bool exact = is_extended(resource) || is_huge_pages(resource);
    if (exact && !limit) return denial(concat(shown, " has no limit, which must be given and equal"));
    if (exact && *limit != request)
      return denial(concat(shown, " must equal its limit, ", format_milli(*limit, bytes)));
    if (limit && request > *limit) return denial(concat(shown, " is above its limit, ", format_milli(*limit, bytes)));
    if (is_extended(resource) && request % 1000 != 0) return denial(shown + " is not a whole number");
    if (!is_huge_pages(resource)) continue;
    const Milli page = parse_milli(resource.substr(resource.find('-') + 1));
    if (page <= 0 || request % page != 0) return denial(shown + " is not a whole number of pages");
    if (!requests.find("cpu") && !requests.find("memory")) return denial("huge pages need CPU or memory beside them");
  }
  return std::nullopt;
}

inline MaybeDenial check_pod_level(const kube::Pod& pod) {
  const Resources requests = pod_level_requests(pod);
  const Resources limits = pod_level_limits(pod);
  const Resources total = sum_containers(pod, requests_of);
  for (const Resources* side : {&requests, &limits}) {
    for (const auto& [resource, amount] : *side) {
      if (!is_pod_level(resource))
        return Denial("spec.resources", concat(printable(resource), " belongs in a container's resources"));
    }
  }
  for (const auto& [resource, request] : requests) {
    const std::string field = concat("spec.resources.requests.", resource);
    if (request < total.of(resource)) return Denial(field, "is below what the containers request together");
    if (request > limits.find(resource).value_or(request)) return Denial(field, "is above its limit");
  }
  for (const auto& [resource, limit] : limits) {
    for (std::size_t at = init_count(pod); at < pod.containers.size(); ++at) {
      if (limits_of(pod, at).of(resource) > limit)
        return Denial(concat("spec.resources.limits.", resource), "is below the limit of " + container_path(pod, at));
    }
  }
  return std::nullopt;
}

inline MaybeDenial validate(const kube::Pod& pod) {
  if (init_count(pod) == pod.containers.size()) return Denial("spec.containers", "is empty");
  return naming(pod, [&]() -> MaybeDenial {
    for (std::size_t at = 0; at < pod.containers.size(); ++at) {
      if (auto denial = check_amounts(container_path(pod, at) + ".resources", requests_of(pod, at), limits_of(pod, at)))
        return denial;
    }
    return pod.limits.empty() && pod.requests.empty() ? std::nullopt : check_pod_level(pod);
  });
}

}  // namespace gpualloc::detail
