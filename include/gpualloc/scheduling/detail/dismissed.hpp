#pragma once

#include <bit>
#include <cstdint>
#include <gpualloc/scheduling/detail/pods.hpp>
#include <vector>

namespace gpualloc::detail {

/// For a pass over all pods: the records that were found to be of no concern. Replicas share a record, so most pods
/// need no look of their own. It may forget one.
class Dismissed {
 public:
  explicit Dismissed(NodeInfos nodes) : records_(std::bit_ceil(4 * nodes.size())) {}

  /// Calls `visit(resident)` for each pod of the node for whose record `concerns` holds.
  template <class Concerns, class Visit>
  void sift(const NodeInfo& node, Concerns concerns, Visit visit) {
    for (const Resident& resident : node.pods()) {
      const PodInfo*& remembered = slot_of(resident.pod);
      if (remembered == resident.pod) continue;
      if (concerns(*resident.pod)) {
        visit(resident);
      } else {
        remembered = resident.pod;
      }
    }
  }

 private:
  const PodInfo*& slot_of(const PodInfo* record) noexcept {
    const std::uint64_t mixed = std::bit_cast<std::uintptr_t>(record) * 0x9E3779B97F4A7C15U;
    return records_[(mixed >> 32U) & (records_.size() - 1)];
  }

  std::vector<const PodInfo*> records_;
};

}  // namespace gpualloc::detail
