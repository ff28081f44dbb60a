#pragma once

#include <algorithm>
#include <gpualloc/kube/detail/resources.hpp>
#include <map>
#include <optional>

namespace gpualloc::detail {

/// What the status of a pod says that it was given, where a resize has made that differ from its spec.
class Resizing {
 public:
  /// @throws Error if a field is malformed.
  static Resizing read(const kube::Pod& pod, const Cursor& status) {
    Resizing resizing;
    for (const std::string_view list : {"initContainerStatuses", "containerStatuses"}) {
      for (const Cursor& shown : status[list].items()) {
        if (!shown["allocatedResources"] && !shown["resources"]["requests"]) continue;
        const auto container = std::ranges::find(pod.containers, shown["name"].text(), &kube::Container::name);
        if (container == pod.containers.end()) continue;
        Given given = Given::read(shown);
        if (given.allocated.value_or(container->requests) == container->requests &&
            given.actual.value_or(container->requests) == container->requests) {
          continue;
        }
        resizing.containers_.emplace(static_cast<std::size_t>(container - pod.containers.begin()), std::move(given));
      }
    }
    resizing.pod_ = Given::read(status);
    resizing.shows_pod_level_ = static_cast<bool>(status["resources"]);
    if (!resizing.under_way()) return resizing;
    for (const Cursor& condition : status["conditions"].items())
      resizing.infeasible_ = resizing.infeasible_ || condition["reason"].text() == "Infeasible";
    return resizing;
  }

  /// What the pod holds of its node: the largest of its spec, of what the kubelet allocated, and of what its
  /// containers run with. A resize that is infeasible is left out. Both must outlive the result.
  /// @throws Error if an amount is malformed.
  [[nodiscard]] Resources held_by(const kube::Pod& pod) const {
    if (!under_way()) return total_requests(pod);
    return naming(pod, [&] {
      Resources total = infeasible_ ? Resources() : sum_containers(pod, requests_of);
      const bool of_whole_pod = pod_.allocated && pod_.actual;
      total.raise_to(of_whole_pod ? parse(pod_.allocated) : sum_given(pod, false));
      total.raise_to(of_whole_pod ? parse(pod_.actual) : sum_given(pod, true));
      take_pod_level(pod_level_held(pod), total);
      total.add(overhead_of(pod));
      return total;
    });
  }

 private:
  struct Given {
    std::optional<TextMap> allocated{};
    std::optional<TextMap> actual{};

    static Given read(const Cursor& shown) {
      const auto amounts = [](const Cursor& map) { return map ? std::optional(map.text_map()) : std::nullopt; };
      return {amounts(shown["allocatedResources"]), amounts(shown["resources"]["requests"])};
    }
  };

  [[nodiscard]] bool under_way() const noexcept { return !containers_.empty() || pod_.allocated || pod_.actual; }

  static Resources parse(const std::optional<TextMap>& amounts) {
    return amounts ? Resources::read(*amounts, [] { return "status.resources"; }) : Resources();
  }

  [[nodiscard]] Resources sum_given(const kube::Pod& pod, bool actual) const {
    return sum_containers(pod, [&](const kube::Pod& /*pod*/, std::size_t container) {
      const auto at = containers_.find(container);
      if (at != containers_.end() && actual && at->second.actual) return parse(at->second.actual);
      if (at != containers_.end() && at->second.allocated) return parse(at->second.allocated);
      return requests_of(pod, container);
    });
  }

  [[nodiscard]] Resources pod_level_held(const kube::Pod& pod) const {
    Resources asked = pod_level_requests(pod);
    if (asked.empty() || !shows_pod_level_) return asked;
    Resources held = infeasible_ ? Resources() : asked;
    held.raise_to(parse(pod_.allocated));
    held.raise_to(parse(pod_.actual));
    return held;
  }

  std::map<std::size_t, Given> containers_;  // By position.
  Given pod_;
  bool shows_pod_level_ = false;
  bool infeasible_ = false;
};

}  // namespace gpualloc::detail
