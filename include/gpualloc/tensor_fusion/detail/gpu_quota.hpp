#pragma once

#include <gpualloc/core/result.hpp>
#include <gpualloc/tensor_fusion/detail/gpu_request.hpp>
#include <optional>
#include <string>

namespace gpualloc::detail {

/// What counts against a GPUResourceQuota: thousandths of TFLOPS, and bytes.
struct TfUsage {
  Int128 tflops_requests = 0;
  Int128 vram_requests = 0;
  Int128 tflops_limits = 0;
  Int128 vram_limits = 0;
  std::int64_t workers = 0;

  /// Of one GPU, which has `capacity` thousandths of TFLOPS.
  static TfUsage of(const TfRequest& asked, std::int64_t capacity) noexcept {
    return {asked.request.tflops_on(capacity), asked.request.vram, asked.limit.tflops_on(capacity), asked.limit.vram};
  }

  void add(const TfUsage& other, std::int64_t times = 1) noexcept {
    tflops_requests += other.tflops_requests * times;
    vram_requests += other.vram_requests * times;
    tflops_limits += other.tflops_limits * times;
    vram_limits += other.vram_limits * times;
    workers += other.workers * times;
  }
};

/// The first bound of `quota` that a worker would pass: `out_of_range` for a `single` one, which is final, and
/// `exhausted` for a `total` one. `capacities` has the TFLOPS of each of its GPUs, or 0 where that is not yet known.
inline std::optional<Refusal> tf_check_quota(const TfObject& quota, std::string_view who, const TfRequest& asked,
                                             const std::vector<std::int64_t>& capacities, const TfUsage& used) {
  std::optional<Refusal> refusal;
  const auto check = [&](const std::string& name, Int128 more, Int128 held, std::int64_t bound) {
    const bool single = name.starts_with("single");
    if (refusal || held + more <= bound || (single && bound == 0)) return;
    const auto wanted = static_cast<std::int64_t>(more);
    const auto free = static_cast<std::int64_t>(std::max<Int128>(bound - held, 0));
    const auto show = [&](std::int64_t amount) {
      return to_string(contains(name, "tflops") ? tf_thousandths(amount)
                       : contains(name, "vram") ? tf_bytes(amount)
                                                : Quantity(amount));
    };
    refusal = Refusal{single ? Reason::out_of_range : Reason::exhausted,
                      concat(printable(who), ": over ", name, " of ", printable(quota.label), ": ", show(wanted),
                             " wanted, ", show(free), single ? " allowed" : " free"),
                      wanted, free};
  };
  const auto check_all = [&](const std::string& stem, const Cursor& requests, const Cursor& limits, const TfUsage& more,
                             const TfUsage& held) {
    const auto bound = [](const Cursor& value, bool thousandths) {
      return value ? tf_amount(value, thousandths) : INT64_MAX;
    };
    check(stem + "tflops.request", more.tflops_requests, held.tflops_requests, bound(requests["tflops"], true));
    check(stem + "vram.request", more.vram_requests, held.vram_requests, bound(requests["vram"], false));
    check(stem + "tflops.limit", more.tflops_limits, held.tflops_limits, bound(limits["tflops"], true));
    check(stem + "vram.limit", more.vram_limits, held.vram_limits, bound(limits["vram"], false));
  };
  const Cursor each = quota["spec"]["single"];
  const Cursor total = quota["spec"]["total"];
  TfUsage sum;
  for (const std::int64_t capacity : capacities) {
    check_all("single.max.", each["maxRequests"], each["maxLimits"], TfUsage::of(asked, capacity), {});
    sum.add(TfUsage::of(asked, capacity));
  }
  check("single.max.gpuCount.limit", asked.count, 0, each["maxGPUCount"].integer(0, 0));
  check_all("total.max.", total["requests"], total["limits"], sum, used);
  check("total.max.workers.limit", 1, used.workers, total["maxWorkers"].integer(32768, 0));
  return refusal;
}

}  // namespace gpualloc::detail
