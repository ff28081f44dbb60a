#pragma once

#include <gpualloc/kube/detail/resources.hpp>
#include <string>
#include <vector>

namespace gpualloc::detail {

/// Why the API server would refuse a pod. It is no `Error`: the manifest was read, and the answer is "no".
struct Denial {
  std::string message;

  Denial(std::string_view field, std::string_view problem) : message(concat(printable(field), ": ", problem)) {}
};
using MaybeDenial = std::optional<Denial>;

class LimitRange {
 public:
  /// @throws Error if it is malformed.
  static LimitRange read(const Cursor& root) {
    const auto amounts = [](const Cursor& map) {
      for (const auto& [resource, amount] : map.members()) std::ignore = amount.quantity();
      return map.text_map();
    };
    LimitRange range;
    range.name_ = root["metadata"]["name"].text();
    for (const Cursor& source : root["spec"]["limits"].items()) {
      const std::string type = source["type"].text();
      if (type != "Container" && type != "Pod") continue;
      Item& item = range.items_.emplace_back(Item{type == "Pod", amounts(source["min"]), amounts(source["max"]),
                                                  amounts(source["maxLimitRequestRatio"]), amounts(source["default"]),
                                                  amounts(source["defaultRequest"])});
      fall_back(item.default_limits, item.max);
      fall_back(item.default_requests, item.default_limits);
      fall_back(item.default_requests, item.min);
    }
    return range;
  }

  /// Gives one container's `resources` the limits and requests that it lacks.
  void set_defaults(Json& resources) const {
    const auto fill = [&](const char* side, const TextMap& defaults) {
      for (const auto& [resource, amount] : defaults) {
        if (Json& own = resources[side][resource]; own.is_null()) own = amount;
      }
    };
    // Of several items for one resource, the last counts.
    for (auto item = items_.rbegin(); item != items_.rend(); ++item) {
      if (item->of_pod) continue;
      fill("limits", item->default_limits);
      fill("requests", item->default_requests);
    }
  }

  [[nodiscard]] MaybeDenial check(const kube::Pod& pod) const {
    for (const Item& item : items_) {
      for (std::size_t at = 0; !item.of_pod && at < pod.containers.size(); ++at) {
        if (auto denial = check(item, container_path(pod, at), requests_of(pod, at), limits_of(pod, at))) return denial;
      }
      if (!item.of_pod) continue;
      Resources requests = sum_containers(pod, requests_of);
      Resources limits = sum_containers(pod, limits_of);
      take_pod_level(pod_level_requests(pod), requests);
      take_pod_level(pod_level_limits(pod), limits);
      if (auto denial = check(item, "spec", requests, limits)) return denial;
    }
    return std::nullopt;
  }

 private:
  struct Item {
    bool of_pod;
    TextMap min;
    TextMap max;
    TextMap ratio;
    TextMap default_limits;
    TextMap default_requests;
  };

  static void fall_back(TextMap& amounts, const TextMap& others) {
    for (const auto& [resource, amount] : others) amounts.try_emplace(resource, amount);
  }

  [[nodiscard]] MaybeDenial check(const Item& item, const std::string& path, const Resources& requests,
                                  const Resources& limits) const {
    const auto denial = [&](std::string_view wants, const std::string& bound, const std::string& resource) {
      const auto shown = [&](const Resources& side) {
        const auto amount = side.find(resource);
        return amount ? format_milli(*amount, is_in_bytes(resource)) : "none";
      };
      return Denial(
          path, concat("LimitRange ", quote(name_), " wants ", wants, ' ', printable(bound), " for ",
                       printable(resource), "; the request is ", shown(requests), " and the limit ", shown(limits)));
    };
    for (const auto& [resource, text] : item.min) {
      const Milli least = parse_milli(text);
      if (requests.find(resource).value_or(least - 1) < least || limits.find(resource).value_or(least) < least)
        return denial("at least", text, resource);
    }
    for (const auto& [resource, text] : item.max) {
      const Milli most = parse_milli(text);
      if (limits.find(resource).value_or(most + 1) > most || requests.of(resource) > most)
        return denial("a limit of at most", text, resource);
    }
    for (const auto& [resource, text] : item.ratio) {
      const Milli request = requests.of(resource);
      const Milli limit = limits.of(resource);
      const Milli ratio = std::min<Milli>(parse_milli(text), INT32_MAX);
      if (request == 0 || limit == 0 || limit * 1000 > request * ratio)
        return denial("a ratio of limit to request of at most", text, resource);
    }
    return std::nullopt;
  }

  std::string name_;
  std::vector<Item> items_;
};

}  // namespace gpualloc::detail
