#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace gpualloc {

/// Why a device or a node cannot serve a request.
enum class Misfit : std::uint8_t {
  not_healthy,
  reported_unhealthy,  ///< Metax's name for the same.
  cordoned,
  model,
  id,
  slots,
  exclusive,
  quota,
  memory,
  cores,
  cores_spent,
  no_instance,
  app_class,
  qos,
  custom_rule,  ///< Also for a check of your own.
  topology,
  mode,
  too_few_eligible,
  too_few_devices,
  unregistered,
  host_cpu,
  host_memory,
  request_not_read,
  node_cordoned,  ///< This and the rest are kube-scheduler's.
  taint,
  node_selector,
  host_port,
  pod_count,
};

/// A failed check, with the amounts behind it where it has any.
struct Shortfall {
  Misfit misfit{};
  std::int64_t wanted = 0;
  std::int64_t free = 0;
};

/// The result of a check: empty if it passes.
/// It reads like a `std::optional<Shortfall>`, which compilers would keep out of registers.
class Checked {
 public:
  constexpr Checked() noexcept = default;
  constexpr Checked(std::nullopt_t /*passes*/) noexcept {}
  constexpr Checked(const Shortfall& why) noexcept
      : misfit_(static_cast<int>(why.misfit)), wanted_(why.wanted), free_(why.free) {}

  constexpr explicit operator bool() const noexcept { return misfit_ >= 0; }
  constexpr Shortfall operator*() const noexcept { return {static_cast<Misfit>(misfit_), wanted_, free_}; }

 private:
  std::int64_t misfit_ = -1;
  std::int64_t wanted_ = 0;
  std::int64_t free_ = 0;
};

/// HAMi's name for the reason, where it has one: `CardInsufficientMemory`.
constexpr std::string_view to_string(Misfit misfit) noexcept {
  constexpr std::array<std::string_view, 28> names{"CardNotHealth",
                                                   "CardUnhealthy",
                                                   "CardCordoned",
                                                   "CardTypeMismatch",
                                                   "CardUuidMismatch",
                                                   "CardTimeSlicingExhausted",
                                                   "ExclusiveDeviceAllocateConflict",
                                                   "ResourceQuotaNotFit",
                                                   "CardInsufficientMemory",
                                                   "CardInsufficientCore",
                                                   "CardComputeUnitsExhausted",
                                                   "CardMigTopologyInfeasible",
                                                   "CardAppClassMismatch",
                                                   "CardQosPolicyMismatch",
                                                   "CardNotFoundCustomFilterRule",
                                                   "NumaNotFit",
                                                   "ModeNotFit",
                                                   "AllocatedCardsInsufficientRequest",
                                                   "NodeInsufficientDevice",
                                                   "NodeUnregistered",
                                                   "NodeInsufficientCPU",
                                                   "NodeInsufficientMemory",
                                                   "RequestNotRead",
                                                   "NodeUnschedulable",
                                                   "NodeTaintNotTolerated",
                                                   "NodeNotSelected",
                                                   "NodeHostPortInUse",
                                                   "NodeTooManyPods"};
  static_assert(names.size() == static_cast<std::size_t>(Misfit::pod_count) + 1);
  return names[static_cast<std::size_t>(misfit)];
}

}  // namespace gpualloc
