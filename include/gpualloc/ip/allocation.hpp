#pragma once

#include <cstddef>
#include <cstdint>
#include <gpualloc/ip/range.hpp>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc {
namespace detail {
template <class Family>
class Allotment;
}  // namespace detail

/// A cluster and what it holds now.
template <IpFamily Family = AnyIp>
struct ClusterBlocks {
  std::string name{};
  std::vector<IpRange<Family>> ranges{};  ///< In any order. Empty for a new cluster.
  bool draining = false;                  ///< It is on its way out: it keeps its ranges, and gets no more.
};

/// What each cluster is to hold, in the order that the clusters were given.
template <IpFamily Family = AnyIp>
class IpAllocation {
 public:
  [[nodiscard]] std::size_t size() const noexcept { return parts_.size(); }

  /// One cluster's ranges: ascending, with touching ones joined.
  [[nodiscard]] std::span<const IpRange<Family>> operator[](std::size_t cluster) const noexcept {
    return {ranges_.data() + parts_[cluster].first, parts_[cluster].second};
  }

 private:
  friend class detail::Allotment<Family>;

  std::vector<IpRange<Family>> ranges_;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> parts_;  // Each cluster's offset and length in ranges_.
};

}  // namespace gpualloc
