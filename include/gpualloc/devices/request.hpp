#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/core/config.hpp>
#include <gpualloc/core/detail/text.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc {

/// An allow list and a deny list. Both apply.
struct Selector {
  std::optional<std::vector<std::string>> allow{};  ///< Without one, everything is allowed.
  std::vector<std::string> deny{};

  [[nodiscard]] bool empty() const noexcept { return !allow && deny.empty(); }

  /// For ids: an item must equal it.
  [[nodiscard]] bool admits_id(std::string_view id) const {
    return admits([&](const std::string& item) { return item == id; });
  }

  /// For models: an item must be part of it, in either case.
  [[nodiscard]] bool admits_model(std::string_view model) const {
    const auto alike = [](char a, char b) { return detail::lower(a) == detail::lower(b); };
    return admits([&](const std::string& item) {
      return !item.empty() && std::search(model.begin(), model.end(), item.begin(), item.end(), alike) != model.end();
    });
  }

  friend bool operator==(const Selector&, const Selector&) = default;

 private:
  template <class Matches>
  [[nodiscard]] bool admits(Matches matches) const {
    if (allow && std::none_of(allow->begin(), allow->end(), matches)) return false;
    return std::none_of(deny.begin(), deny.end(), matches);
  }
};

namespace detail {

inline void sort_ids(Selector& ids) {
  if (ids.allow) std::sort(ids.allow->begin(), ids.allow->end());
  std::sort(ids.deny.begin(), ids.deny.end());
}

/// `ids.admits_id(id)`, after `sort_ids`.
GPUALLOC_NOINLINE inline bool sorted_ids_admit(const Selector& ids, const std::string& id) {
  if (ids.allow && !std::binary_search(ids.allow->begin(), ids.allow->end(), id)) return false;
  return !std::binary_search(ids.deny.begin(), ids.deny.end(), id);
}

}  // namespace detail

/// What one container asks of one vendor: `count` devices and, of each, memory and cores.
struct Request {
  std::int64_t count = 1;
  std::int64_t memory = 0;   ///< 0 means `percent` of the device.
  std::int64_t percent = 0;  ///< With no memory either, 0 means all of the device.
  std::int64_t cores = 0;
  Selector ids{};
  Selector models{};

  /// The memory that it means on a device that has `total`.
  [[nodiscard]] constexpr std::int64_t memory_of(std::int64_t total) const noexcept {
    if (memory > 0) return memory;
    return percent > 0 ? total * percent / 100 : total;
  }

  friend bool operator==(const Request&, const Request&) = default;
};

}  // namespace gpualloc
