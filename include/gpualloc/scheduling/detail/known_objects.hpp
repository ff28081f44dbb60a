#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace gpualloc::detail {

/// The objects of one kind that bear on scheduling, by namespace and name. Those of the cluster have no namespace.
template <class Object>
struct KnownObjects {
  using Key = std::pair<std::string, std::string>;

  /// An empty value is an object that could not be read.
  std::map<Key, std::optional<Object>> objects{};
  /// Whether the input has shown this kind. If not, an object that is missing may well exist.
  std::function<bool()> listed = [] { return false; };

  /// Null if it is missing or could not be read.
  [[nodiscard]] const Object* find(std::string_view ns, std::string_view name) const {
    const auto at = objects.find(Key(ns, name));
    return at == objects.end() || !at->second ? nullptr : &*at->second;
  }

  /// Whether it is sure that there is no such object.
  [[nodiscard]] bool lacks(std::string_view ns, std::string_view name) const {
    return listed() && !objects.contains(Key(ns, name));
  }

  /// The entries of one namespace, by name.
  [[nodiscard]] auto in(const std::string& ns) const {
    struct Range {
      typename decltype(objects)::const_iterator first, last;
      [[nodiscard]] auto begin() const { return first; }
      [[nodiscard]] auto end() const { return last; }
    };
    return Range{objects.lower_bound({ns, ""}), objects.lower_bound({ns + '\0', ""})};
  }
};

}  // namespace gpualloc::detail
