#pragma once

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <gpualloc/core/detail/amount.hpp>
#include <gpualloc/kube/pod.hpp>
#include <optional>
#include <string_view>

// Amounts of resources, parsed, and the one rule that adds up a pod.
namespace gpualloc::detail {

/// A name with a domain outside Kubernetes' own, as every device plugin's is.
constexpr bool is_extended(std::string_view resource) noexcept {
  return contains(resource, "/") && !contains(resource, "kubernetes.io/") && !resource.starts_with("requests.");
}
constexpr bool is_huge_pages(std::string_view resource) noexcept { return resource.starts_with("hugepages-"); }
constexpr bool is_in_bytes(std::string_view resource) noexcept {
  return resource == "memory" || resource == "ephemeral-storage" || is_huge_pages(resource);
}
/// Whether a pod may ask for it as a whole, in `spec.resources`.
constexpr bool is_pod_level(std::string_view resource) noexcept {
  return resource == "cpu" || resource == "memory" || is_huge_pages(resource);
}

/// An amount of each of some resources, by name. The names refer to the text that they were read from.
class Resources {
 public:
  struct Entry {
    std::string_view resource;
    Milli amount;
  };

  // It is copied and never moved, since GCC 12 sees an overread in the move of a small_vector of plain entries.
  Resources() = default;
  Resources(const Resources&) = default;
  Resources& operator=(const Resources&) = default;

  /// `path()` names the map in errors. @throws Error if an amount is malformed or negative.
  template <class Path>
  static Resources read(const TextMap& amounts, Path path) {
    Resources all;
    all.fill_in(amounts, path);
    return all;
  }

  /// Reads the resources that are not there yet.
  template <class Path>
  void fill_in(const TextMap& amounts, Path path) {
    for (const auto& [resource, text] : amounts) {
      if (find(resource)) continue;
      try {
        const Milli amount = parse_milli(text);
        if (amount < 0) throw Error({}, quote(text) + " is negative");
        (*this)[resource] = amount;
      } catch (const Error& error) {
        throw Error({{}, concat(path(), '.', resource)}, error.problem());
      }
    }
  }

  [[nodiscard]] std::optional<Milli> find(std::string_view resource) const noexcept {
    const auto named = [&](const Entry& entry) { return entry.resource == resource; };
    const auto at = entries_.size() <= 16 ? std::find_if(begin(), end(), named) : place_of(resource);
    return at != end() && named(*at) ? std::optional(at->amount) : std::nullopt;
  }
  [[nodiscard]] Milli of(std::string_view resource) const noexcept { return find(resource).value_or(0); }

  /// Adds the resource, at 0, if it is not there.
  Milli& operator[](std::string_view resource) {
    if (entries_.empty() || entries_.back().resource < resource)
      return entries_.emplace_back(Entry{resource, 0}).amount;
    const auto at = entries_.begin() + (place_of(resource) - begin());
    return at->resource == resource ? at->amount : entries_.insert(at, {resource, 0})->amount;
  }

  void add(const Resources& other) {
    if (entries_.empty()) {
      entries_ = other.entries_;
      return;
    }
    for (const auto& [resource, amount] : other) (*this)[resource] += amount;
  }
  void raise_to(const Resources& other) {
    for (const auto& [resource, amount] : other) {
      Milli& own = (*this)[resource];
      own = std::max(own, amount);
    }
  }

  [[nodiscard]] bool empty() const noexcept { return entries_.empty(); }
  [[nodiscard]] const Entry* begin() const noexcept { return entries_.data(); }
  [[nodiscard]] const Entry* end() const noexcept { return entries_.data() + entries_.size(); }

 private:
  [[nodiscard]] const Entry* place_of(std::string_view resource) const noexcept {
    return std::partition_point(begin(), end(), [&](const Entry& entry) { return entry.resource < resource; });
  }

  boost::container::small_vector<Entry, 6> entries_;
};

/// A container's limits. These three throw `Error`, with a field and no object, for a malformed amount.
inline Resources limits_of(const kube::Pod& pod, std::size_t container) {
  return Resources::read(pod.containers[container].limits,
                         [&] { return container_path(pod, container) + ".resources.limits"; });
}

/// A container's requests. One that is missing is the limit, as the API server would make it.
inline Resources requests_of(const kube::Pod& pod, std::size_t container) {
  const kube::Container& own = pod.containers[container];
  Resources all = Resources::read(own.requests, [&] { return container_path(pod, container) + ".resources.requests"; });
  all.fill_in(own.limits, [&] { return container_path(pod, container) + ".resources.limits"; });
  return all;
}

/// For each resource, the larger of the app containers with all sidecars, and any other init container with the
/// sidecars before it. `amounts_of(pod, container)` gives one container's.
template <class AmountsOf>
Resources sum_containers(const kube::Pod& pod, AmountsOf amounts_of) {
  if (pod.containers.size() == 1) return amounts_of(pod, 0);
  Resources running;
  Resources peak;
  for (std::size_t at = 0; at < pod.containers.size(); ++at) {
    Resources own = amounts_of(pod, at);
    if (pod.containers[at].role == Role::init) {
      own.add(running);
      peak.raise_to(own);
    } else {
      running.add(own);
    }
  }
  running.raise_to(peak);
  return running;
}

/// Lets what the pod asks for as a whole replace its containers' `total`.
inline void take_pod_level(const Resources& own, Resources& total) {
  for (const auto& [resource, amount] : own) {
    if (is_pod_level(resource)) total[resource] = amount;
  }
}

inline Resources pod_level_requests(const kube::Pod& pod) {
  return Resources::read(pod.requests, [] { return "spec.resources.requests"; });
}
inline Resources pod_level_limits(const kube::Pod& pod) {
  return Resources::read(pod.limits, [] { return "spec.resources.limits"; });
}
inline Resources overhead_of(const kube::Pod& pod) {
  return Resources::read(pod.overhead, [] { return "spec.overhead"; });
}

/// Runs `read`, and names the pod in any `Error` of its.
template <class Read>
auto naming(const kube::Pod& pod, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    throw Error({pod.title(), error.field()}, error.problem());
  }
}

/// What the pod requests, as kube-scheduler adds it up. The pod must outlive the result.
/// @throws Error if an amount is malformed or negative.
inline Resources total_requests(const kube::Pod& pod) {
  return naming(pod, [&] {
    Resources total = sum_containers(pod, requests_of);
    if (pod.limits.empty() && pod.requests.empty() && pod.overhead.empty()) return total;
    for (const auto& [resource, limit] : pod_level_limits(pod)) {
      if (is_pod_level(resource) && !total.find(resource)) total[resource] = limit;
    }
    take_pod_level(pod_level_requests(pod), total);
    total.add(overhead_of(pod));
    return total;
  });
}

/// The same over its limits. Overhead is added only to a limit above 0.
inline Resources total_limits(const kube::Pod& pod) {
  return naming(pod, [&] {
    Resources total = sum_containers(pod, limits_of);
    take_pod_level(pod_level_limits(pod), total);
    for (const auto& [resource, amount] : overhead_of(pod)) {
      if (total.of(resource) > 0) total[resource] += amount;
    }
    return total;
  });
}

}  // namespace gpualloc::detail
