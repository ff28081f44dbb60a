#pragma once

// Which template a partitioned worker gets on each GPU, as a vendor policy of `Fleet`.

#include <gpualloc/tensor_fusion/detail/gpu_policy.hpp>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// A partition that a GPU has room for.
struct TfOffer {
  TfPartition partition;
  TfCharge charge;
};

/// The offers of one GPU, the best first: by waste, then by the template's id.
using TfRankedOffers = std::map<std::pair<double, std::string>, TfOffer>;

/// The templates that cover the request and have room on the GPU; if the request names one, only that.
inline TfRankedOffers tf_offers(const TfRequest& asked, const DeviceState& gpu, const TfModel& model,
                                const TfLayout& layout) {
  TfRankedOffers offers;
  const TfTemplate* named = model.named(asked.partition);
  for (const TfTemplate& one : model.templates) {
    if ((!asked.partition.empty() && &one != named) || !one.covers(asked.request, gpu.total.cores)) continue;
    const TfCharge charge{one.tflops_on(gpu.total.cores), one.vram};
    if (charge.tflops > gpu.free().cores || charge.vram > gpu.free().memory) continue;
    if (auto partition = layout.room_for(one)) {
      offers.emplace(std::pair(one.waste(asked.request, gpu.total.cores), one.id),
                     TfOffer{*std::move(partition), charge});
    }
  }
  return offers;
}

/// The best template that `count` of a node's GPUs all offer; empty if there is none.
inline std::string tf_common_template(const std::map<std::string, TfRankedOffers>& gpus, std::int64_t count) {
  std::map<std::string, std::int64_t> offered_by;
  for (const auto& [gpu, offers] : gpus) {
    for (const auto& [rank, offer] : offers) ++offered_by[rank.second];
  }
  const TfRankedOffers::key_type* best = nullptr;
  for (const auto& [gpu, offers] : gpus) {
    for (const auto& [rank, offer] : offers) {
      if (offered_by[rank.second] >= count && (best == nullptr || rank < *best)) best = &rank;
    }
  }
  return best == nullptr ? "" : best->second;
}

/// A partitioned worker's request. Its share depends on what else is on the GPU, so the index cannot prune for it.
struct TfPartitionPolicy {
  TfPolicy filters;
  const std::map<std::string, TfOffer>* offers;  // By GPU.

  [[nodiscard]] std::string_view word() const noexcept { return filters.word(); }

  [[nodiscard]] Share share(const Request& /*request*/, const DeviceState& gpu) const {
    const auto offer = offers->find(gpu.device->id);
    return filters.share_of(offer == offers->end() ? TfCharge() : offer->second.charge);
  }

  struct Room {
    static Checked test(const Trial<TfPartitionPolicy>& trial) {
      if (const Checked failed = trial.policy.filters.filter(trial.device)) return failed;
      return check::fail_if(!trial.policy.offers->contains(trial.device.device->id), {Misfit::no_instance});
    }
  };
  using Checks = gpualloc::Checks<check::Health, Room>;
};
static_assert(VendorPolicy<TfPartitionPolicy>);

}  // namespace gpualloc::detail
