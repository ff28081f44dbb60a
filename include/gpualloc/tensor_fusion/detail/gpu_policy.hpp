#pragma once

// TensorFusion's filters and strategies, as a vendor policy and a strategy of `Fleet`. A pool is a vendor there, VRAM
// is memory in bytes, and TFLOPS are cores in thousandths.

#include <algorithm>
#include <bit>
#include <gpualloc/placement/fleet.hpp>
#include <gpualloc/tensor_fusion/detail/holder.hpp>
#include <gpualloc/tensor_fusion/detail/labels.hpp>
#include <set>
#include <string>

namespace gpualloc::detail {

/// The isolation modes that a GPU's hardware and policy allow, as a mask.
inline unsigned tf_allowed_modes(const TfObject& gpu, const tensor_fusion::Keys& keys) {
  const auto bit = [](TfIsolation mode) { return static_cast<unsigned>(mode); };
  const Cursor status = gpu["status"];
  unsigned modes = 15;
  if (const auto text = gpu.meta.annotation(keys.virtualization_capabilities); text && !text->empty()) {
    const Field field{gpu.label, keys.virtualization_capabilities};
    const Json parsed = parse_json(*text, field);
    const Cursor supports(parsed, field);
    if (!supports["SupportsSoftIsolation"].boolean()) modes &= ~bit(TfIsolation::soft);
    if (!supports["SupportsHardIsolation"].boolean()) modes &= ~bit(TfIsolation::hard);
    if (!supports["SupportsPartitioning"].boolean()) modes &= ~bit(TfIsolation::partitioned);
  }
  if (!status["allocatedPartitions"].members().empty()) modes &= ~bit(TfIsolation::shared);
  if (tf_word(status["isolationPolicy"], {"Static", "Dynamic"}) == "Dynamic") {
    return status["dynamicIsolationConflict"].boolean() ? 0 : modes & ~bit(TfIsolation::partitioned);
  }
  if (status["isolationMode"].text().empty()) return modes;
  return modes & (bit(status["isolationMode"].parse(tf_isolation)) | bit(TfIsolation::shared));
}

/// A GPU object as a device. `group` is its allowed modes, and `mode` its isolation policy.
/// @throws Error if it is malformed, or names no node or pool.
inline Device tf_device(const TfObject& gpu, const tensor_fusion::Keys& keys) {
  const Cursor status = gpu["status"];
  Device device{.id = gpu.meta.name,
                .vendor = gpu.label_of(keys.gpu_pool),
                .model = status["gpuModel"].text(),
                .index = static_cast<std::int32_t>(status["index"].integer(-1, 0, INT32_MAX)),
                .slots = 60'000,  // No more than a device can count of one mark.
                .memory = tf_amount(status["capacity"]["vram"].required(), false),
                .cores = tf_amount(status["capacity"]["tflops"].required(), true),
                .mode = status["isolationPolicy"].text(),
                .healthy = gpu.phase() == "Running",
                .cordoned = gpu.meta.deleting || gpu.meta.annotation(keys.gpu_missing_since) ||
                            (!status["usedBy"].text().empty() && status["usedBy"].text() != "tensor-fusion"),
                .group = static_cast<std::int32_t>(tf_allowed_modes(gpu, keys))};
  const Cursor node = status["nodeSelector"][hostname_label];
  if (node.text().empty()) throw node.error("is missing");
  if (device.vendor.empty()) throw Error({gpu.label, keys.gpu_pool}, "is missing");
  if (tf_list(device.id) != std::vector{device.id}) throw gpu["metadata"]["name"].expected("fit for a list of GPUs");
  device.labels["node"] = node.text();
  device.labels["vendor"] = status["vendor"].text("NVIDIA");
  return device;
}

/// One worker's request, as a policy.
struct TfPolicy {
  TfRequest wanted;
  const std::set<std::string>* full_nodes = nullptr;  // Those at the worker cap.

  [[nodiscard]] std::string_view word() const noexcept { return wanted.pool; }

  /// A GPU that is held whole is marked as `shared` ones are.
  [[nodiscard]] Share share_of(const TfCharge& charge) const noexcept {
    const unsigned whole = charge.whole ? static_cast<unsigned>(TfIsolation::shared) : 0;
    return {.memory = charge.vram,
            .cores = charge.tflops,
            .marks = static_cast<std::uint8_t>(static_cast<unsigned>(wanted.isolation) | whole)};
  }
  [[nodiscard]] Share share(const Request& /*request*/, const DeviceState& gpu) const {
    return share_of(TfCharge::of(wanted, nullptr, gpu.total.cores, gpu.total.memory));
  }

  /// Under the dynamic policy a GPU is in the mode of its holders.
  [[nodiscard]] bool isolates(const DeviceState& gpu) const noexcept {
    const auto mode = static_cast<unsigned>(wanted.isolation);
    if ((static_cast<unsigned>(gpu.device->group) & mode) == 0) return false;
    if (gpu.device->mode != "Dynamic") return true;
    const auto mark = static_cast<std::size_t>(std::countr_zero(mode));
    return gpu.marks[mark] == gpu.used.slots;
  }

  /// The filters that come before the amounts, and those that come after.
  [[nodiscard]] Checked filter_mode(const DeviceState& gpu) const {
    const auto& indices = wanted.indices;
    if (!indices.empty() && std::ranges::count(indices, gpu.device->index) == 0) return Shortfall{Misfit::id};
    if (!isolates(gpu)) return Shortfall{Misfit::mode};
    constexpr auto shared = static_cast<std::size_t>(std::countr_zero(static_cast<unsigned>(TfIsolation::shared)));
    const bool whole = wanted.isolation == TfIsolation::shared || gpu.marks[shared] > 0;
    return check::fail_if(whole && !gpu.idle(), {Misfit::exclusive});
  }
  [[nodiscard]] Checked filter_product(const DeviceState& state) const {
    const Device& gpu = *state.device;
    if ((!wanted.model.empty() && wanted.model != gpu.model) ||
        (!wanted.vendor.empty() && lookup(gpu.labels, "vendor") != wanted.vendor)) {
      return Shortfall{Misfit::model};
    }
    const bool full = full_nodes != nullptr && !full_nodes->empty() && full_nodes->contains(gpu.labels.at("node"));
    return check::fail_if(full, {Misfit::slots, 1, 0});
  }
  [[nodiscard]] Checked filter(const DeviceState& gpu) const {
    const Checked failed = filter_mode(gpu);
    return failed ? failed : filter_product(gpu);
  }

  struct Mode {
    static Checked test(const Trial<TfPolicy>& trial) { return trial.policy.filter_mode(trial.device); }
  };
  struct Product {
    static Checked test(const Trial<TfPolicy>& trial) { return trial.policy.filter_product(trial.device); }
  };
  using Checks = gpualloc::Checks<check::Health, Mode, check::Slots, check::Memory, check::Cores, Product>;
  static constexpr bool prunable = true;
};
static_assert(VendorPolicy<TfPolicy>);

/// The three placement modes: whether the fuller or the emptier node wins, and likewise the GPU.
struct TfStrategy {
  TfPolicy policy;
  bool fill_nodes;
  bool fill_gpus;

  /// 0.7 of the VRAM's percentage and 0.3 of the TFLOPS', used or free, with halves rounded up.
  static std::int64_t load(const DeviceState& gpu, bool used) noexcept {
    const Amounts part = used ? gpu.used : gpu.free();
    const Int128 vram = std::max<std::int64_t>(gpu.total.memory, 1);
    const Int128 tflops = std::max<std::int64_t>(gpu.total.cores, 1);
    const Int128 sum = (70 * tflops * part.memory) + (30 * vram * part.cores);
    const Int128 whole = vram * tflops;
    const Int128 percent = ((2 * sum) + whole) / (2 * whole);
    return static_cast<std::int64_t>(std::clamp<Int128>(percent, 0, 100));
  }

  [[nodiscard]] double score(const NodeState& node, const Workload& /*workload*/,
                             std::span<const Pick> /*picks*/) const {
    std::int64_t sum = 0;
    std::int64_t count = 0;
    for (const DeviceState& gpu : node.devices()) {
      if (gpu.device->vendor != policy.word() || !policy.isolates(gpu)) continue;
      sum += load(gpu, fill_nodes);
      ++count;
    }
    const std::int64_t mean = sum / std::max<std::int64_t>(count, 1);
    return static_cast<double>(mean);
  }

  void rank(const NodeState& node, const Workload& /*workload*/, std::span<const Pick> candidates,
            std::span<double> ranks) const {
    for (std::size_t at = 0; at < candidates.size(); ++at) {
      ranks[at] = static_cast<double>(load(node.devices()[candidates[at].position], fill_gpus));
    }
  }
};
static_assert(Strategy<TfStrategy>);

}  // namespace gpualloc::detail
