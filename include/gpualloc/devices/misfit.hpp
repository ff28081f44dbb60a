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
};

/// A failed check, with the amounts behind it where it has any.
struct Shortfall {
  Misfit misfit{};
  std::int64_t wanted = 0;
  std::int64_t free = 0;
};

/// The result of a check: empty if it passes.
using Checked = std::optional<Shortfall>;

/// HAMi's name for the reason, where it has one: `CardInsufficientMemory`.
constexpr std::string_view to_string(Misfit misfit) noexcept {
  constexpr std::array<std::string_view, 23> names{"CardNotHealth",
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
                                                   "RequestNotRead"};
  static_assert(names.size() == static_cast<std::size_t>(Misfit::request_not_read) + 1);
  return names[static_cast<std::size_t>(misfit)];
}

}  // namespace gpualloc
