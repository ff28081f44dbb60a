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
  node_cordoned,  ///< From here to `claim`, they are kube-scheduler's.
  taint,
  node_selector,
  host_port,
  pod_count,
  resource,  ///< Any other resource that a node counts, such as a plain device plugin's.
  volume,
  spread,
  pod_affinity,
  pod_anti_affinity,
  claim,
  unchecked,  ///< Something that bears on the answer was not read or judged.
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

namespace detail {

struct MisfitTraits {
  std::string_view name;
  std::string_view lack;  // Completes "for lack of ...".
  bool by_use;            // Whether evicting pods can lift it.
};

inline constexpr std::size_t misfit_count = static_cast<std::size_t>(Misfit::unchecked) + 1;

constexpr MisfitTraits traits_of(Misfit misfit) noexcept {
  constexpr auto table = std::to_array<MisfitTraits>({
      {"CardNotHealth", "eligible devices", false},
      {"CardUnhealthy", "eligible devices", false},
      {"CardCordoned", "eligible devices", false},
      {"CardTypeMismatch", "eligible devices", false},
      {"CardUuidMismatch", "eligible devices", false},
      {"CardTimeSlicingExhausted", "device slots", true},
      {"ExclusiveDeviceAllocateConflict", "idle devices", true},
      {"ResourceQuotaNotFit", "the namespace's quota", true},
      {"CardInsufficientMemory", "device memory", true},
      {"CardInsufficientCore", "device cores", true},
      {"CardComputeUnitsExhausted", "device cores", true},
      {"CardMigTopologyInfeasible", "eligible devices", true},
      {"CardAppClassMismatch", "eligible devices", true},
      {"CardQosPolicyMismatch", "eligible devices", true},
      {"CardNotFoundCustomFilterRule", "eligible devices", true},
      {"NumaNotFit", "eligible devices", true},
      {"ModeNotFit", "eligible devices", false},
      {"AllocatedCardsInsufficientRequest", "eligible devices", false},
      {"NodeInsufficientDevice", "eligible devices", false},
      {"NodeUnregistered", "registered devices", false},
      {"NodeInsufficientCPU", "CPU", true},
      {"NodeInsufficientMemory", "host memory", true},
      {"RequestNotRead", "a vendor that reads the request", false},
      {"NodeUnschedulable", "nodes that are not cordoned", false},
      {"NodeTaintNotTolerated", "nodes whose taints it tolerates", false},
      {"NodeNotSelected", "nodes that it selects", false},
      {"NodeHostPortInUse", "its host port", true},
      {"NodeTooManyPods", "room for pods", true},
      {"NodeInsufficientResource", "a counted resource", true},
      {"NodeVolumeNotAvailable", "nodes that reach its volumes", false},
      {"NodeSpreadNotKept", "nodes that keep its topology spread", true},
      {"NodePodAffinityNotMet", "nodes that meet its pod affinity", false},
      {"NodePodAntiAffinityNotMet", "nodes that anti-affinity allows", true},
      {"ResourceClaimNotFit", "devices for its claims", true},
      {"NotChecked", "what it would take to tell", false},
  });
  static_assert(table.size() == misfit_count);
  return table[static_cast<std::size_t>(misfit)];
}

}  // namespace detail

/// HAMi's name for the reason, where it has one: `CardInsufficientMemory`.
constexpr std::string_view to_string(Misfit misfit) noexcept { return detail::traits_of(misfit).name; }

}  // namespace gpualloc
