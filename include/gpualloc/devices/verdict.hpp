#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/devices/detail/judge.hpp>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpualloc {

/// What was decided about one device, or held against the node as a whole.
struct Ruling {
  std::string device{};            ///< Its id; empty for the node.
  std::optional<Misfit> reason{};  ///< Empty for a device that was chosen.
  std::int64_t wanted = 0;         ///< The amounts behind the reason, where it has any.
  std::int64_t free = 0;
  std::string message{};  ///< `memory: 20000 wanted, 8000 free`
};

/// Whether a workload fits one node, and with what or why not.
struct Verdict {
  std::string node{};
  bool fits = false;
  double score = 0;  ///< HAMi's is a float32, held exactly.
  std::vector<Grant> grants{};
  std::map<std::string_view, std::int64_t> reasons{};  ///< HAMi's tally, by `to_string(Misfit)`. Empty if it fits.
  std::vector<Ruling> devices{};     ///< Those that the last request passed over, and those that were chosen.
  std::vector<Ruling> objections{};  ///< To the node as a whole.
  std::string message{};             ///< As HAMi prints it: `1/2 CardInsufficientCore, 1/2 CardNotHealth`.
};

namespace detail {

inline std::string describe(const Miss& miss, const Device* device) {
  const auto amounts = [&](std::string_view what) {
    return concat(what, ": ", miss.wanted, " wanted, ", std::max<std::int64_t>(miss.free, 0), " free");
  };
  switch (miss.misfit) {
    case Misfit::not_healthy:
    case Misfit::reported_unhealthy:
      return device != nullptr && device->healthy ? "a pod's record of its grants cannot be trusted" : "unhealthy";
    case Misfit::cordoned: return "cordoned";
    case Misfit::model: {
      if (device == nullptr) return "model not selected";
      const std::string mode = device->mode.empty() ? "" : " in mode " + quote(device->mode);
      return concat("model ", quote(device->model), mode, " is not selected");
    }
    case Misfit::id: return "its id is not selected";
    case Misfit::slots: return amounts("slots");
    case Misfit::exclusive: return "in use, and an idle device is wanted";
    case Misfit::quota: return amounts("namespace quota");
    case Misfit::memory:
      if (device == nullptr || miss.wanted <= device->memory) return amounts("memory");
      return concat(amounts("memory"), "; it has only ", device->memory);
    case Misfit::cores: return amounts("cores");
    case Misfit::cores_spent: return "all its cores are in use";
    case Misfit::no_instance: return concat("no instance with memory ", miss.wanted, " can be placed");
    case Misfit::app_class: return "in use by pods of another class";
    case Misfit::qos: return "in use under another QoS policy";
    case Misfit::custom_rule: return "ruled out by the vendor's own rule";
    case Misfit::topology:
      return concat("no set of ", counted(miss.wanted, "device"), " is free in the topology wanted");
    case Misfit::mode: return "the node does not offer the mode or size wanted";
    case Misfit::too_few_eligible: return concat(counted(miss.wanted, "device"), " wanted, ", miss.free, " eligible");
    case Misfit::too_few_devices:
      return concat(counted(miss.wanted, "distinct device"), " wanted, ", miss.free, " present");
    case Misfit::unregistered: return "no device is registered";
    case Misfit::host_cpu: return amounts("CPU");
    case Misfit::host_memory: return amounts("host memory");
    case Misfit::request_not_read: return "no enabled vendor reads the request";
    default: return concat("it lacks ", traits_of(miss.misfit).lack);
  }
}

inline Ruling ruling_of(const Miss& miss, const Device* device = nullptr) {
  return {device == nullptr ? "" : device->id, miss.misfit, miss.wanted, miss.free, describe(miss, device)};
}

/// The device that a miss is about; null for the node.
inline const Device* device_of(const Miss& miss, const NodeSpec& node) noexcept {
  return miss.position < 0 ? nullptr : &node.devices[static_cast<std::size_t>(miss.position)];
}

inline Verdict verdict_of(const NodeSpec& node, bool fits, double score, std::span<const Pick> picks,
                          std::span<const Miss> misses, std::int64_t out_of) {
  Verdict verdict{.node = node.name, .fits = fits, .score = score};
  if (fits) verdict.grants = grants_of(node, picks);
  for (const Miss& miss : misses) {
    const Device* device = device_of(miss, node);
    if (fits && device == nullptr) continue;
    (device == nullptr ? verdict.objections : verdict.devices).push_back(ruling_of(miss, device));
    if (!fits && miss.count != Miss::untallied) verdict.reasons[to_string(miss.misfit)] += miss.count;
  }
  for (const Grant& grant : verdict.grants) {
    std::string message = concat("chosen: memory ", grant.share.memory, ", cores ", grant.share.cores);
    verdict.devices.push_back({.device = grant.device, .message = std::move(message)});
  }
  std::vector<std::string> parts;
  parts.reserve(verdict.reasons.size());
  for (const auto& [reason, count] : verdict.reasons) {
    parts.push_back(out_of == 0 ? std::string(reason) : concat(count, '/', out_of, ' ', reason));
  }
  std::sort(parts.begin(), parts.end());
  verdict.message = join(parts, ", ");
  return verdict;
}

}  // namespace detail

/// Judges one node alone, with no quota. Nothing is reserved.
inline Verdict fit(const NodeState& node, const Workload& workload) {
  detail::Scratch scratch;
  const detail::Judge judge(workload, scratch, [](std::string_view) { return detail::Headroom{}; });
  const bool fits = judge.fits(node);
  const float score = fits ? judge.score(node) : 0;
  return detail::verdict_of(node.spec(), fits, score, scratch.picks, scratch.misses, scratch.out_of);
}

}  // namespace gpualloc
