#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/devices/device.hpp>
#include <gpualloc/tensor_fusion/detail/objects.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc::detail {

/// A quantity in whole units, or in thousandths, rounded up. @throws Error unless that is from 0 to 2^48.
inline std::int64_t tf_amount(std::string_view text, const Field& field, bool thousandths) {
  const Quantity quantity(text, field);
  if (quantity < Quantity() || quantity > Quantity(largest_amount / (thousandths ? 1000 : 1))) {
    throw Error(field, quote(text) + (quantity < Quantity() ? " is negative" : " is too large"));
  }
  return thousandths ? quantity.milli_value() : quantity.value();
}
inline std::int64_t tf_amount(const Cursor& value, bool thousandths) {
  const auto read = [&](std::string_view text, const Field& field) { return tf_amount(text, field, thousandths); };
  return value ? value.parse(read) : 0;
}

/// A price or a percentage, in millionths, rounded up. @throws Error unless it is from 0 to 10^9.
inline std::int64_t tf_millionths(const Cursor& value) {
  const Quantity amount = value.quantity();
  if (amount < Quantity() || amount > Quantity(1'000'000'000)) throw value.expected("an amount from 0 to 10^9");
  return static_cast<std::int64_t>((nanos_of(amount) + 999) / 1000);
}

inline Quantity tf_thousandths(std::int64_t amount) { return Quantity(concat(amount, 'm')); }

/// With a binary suffix, where one fits.
inline Quantity tf_bytes(std::int64_t amount) {
  return amount % 1024 == 0 ? Quantity(concat(amount / 1024, "Ki")) : Quantity(amount);
}

/// A request or a limit, for each GPU.
struct TfAmount {
  std::int64_t tflops = 0;   // In thousandths.
  std::int64_t percent = 0;  // Of the GPU's TFLOPS, in thousandths; then `tflops` is 0.
  std::int64_t vram = 0;

  /// In thousandths, on a GPU that has `capacity` of them. It is rounded up, so a share never costs nothing.
  [[nodiscard]] constexpr std::int64_t tflops_on(std::int64_t capacity) const noexcept {
    return tflops + static_cast<std::int64_t>(((Int128{capacity} * percent) + 99'999) / 100'000);
  }

  /// From `{tflops, compute, vram}`.
  static TfAmount read(const Cursor& amounts) {
    const TfAmount made{tf_amount(amounts["tflops"], true), tf_amount(amounts["compute"], true),
                        tf_amount(amounts["vram"], false)};
    if (const char* problem = made.problem()) {
      throw amounts["compute"].error(concat(quote(amounts["compute"].text()), problem));
    }
    return made;
  }

  /// From three annotations.
  static TfAmount read(const kube::Meta& pod, const std::string& tflops_key, const std::string& percent_key,
                       const std::string& vram_key) {
    const std::string label = object_label("pod", pod);
    const auto amount = [&](const std::string& key, bool thousandths) {
      return tf_amount(pod.annotation(key).value_or("0"), {label, key}, thousandths);
    };
    const TfAmount made{amount(tflops_key, true), amount(percent_key, true), amount(vram_key, false)};
    if (const char* problem = made.problem()) {
      throw Error({label, percent_key}, concat(quote(pod.annotation(percent_key).value_or("")), problem));
    }
    return made;
  }

  static TfAmount limit_of(const kube::Meta& pod, const tensor_fusion::Keys& keys) {
    return read(pod, keys.tflops_limit, keys.compute_percent_limit, keys.vram_limit);
  }

 private:
  [[nodiscard]] const char* problem() const noexcept {
    if (percent > 100'000) return " is more than 100 percent";
    return percent > 0 && tflops > 0 ? " is given beside TFLOPS; give only one" : nullptr;
  }
};

/// Each is a bit, so that a set of them is a mask and a GPU can count the holders of each.
enum class TfIsolation : std::uint8_t { soft = 1, hard = 2, shared = 4, partitioned = 8 };

constexpr std::string_view tf_name(TfIsolation mode) noexcept {
  if (mode == TfIsolation::soft || mode == TfIsolation::hard) return mode == TfIsolation::soft ? "soft" : "hard";
  return mode == TfIsolation::shared ? "shared" : "partitioned";
}

inline TfIsolation tf_isolation(std::string_view text, const Field& field) {
  for (const auto mode : {TfIsolation::soft, TfIsolation::hard, TfIsolation::shared, TfIsolation::partitioned}) {
    if (text.empty() || text == tf_name(mode)) return mode;
  }
  throw Error(field, quote(text) + " is not soft, hard, shared or partitioned");
}

/// What a worker's annotations ask for.
struct TfRequest {
  std::string pool{};
  std::int64_t count = 1;
  TfAmount request{};
  TfAmount limit{};
  TfIsolation isolation = TfIsolation::soft;
  std::string model{};
  std::string vendor{};
  std::vector<std::int32_t> indices{};
  std::string partition{};  // The template that it names, if any.

  /// @throws Error, naming the pod, the key and the value.
  static TfRequest read(const kube::Meta& pod, const tensor_fusion::Keys& keys) {
    const std::string label = object_label("pod", pod);
    const auto text = [&](const std::string& key) { return std::string(pod.annotation(key).value_or("")); };
    TfRequest made{.pool = text(keys.gpu_pool),
                   .count = to_integer<std::int64_t>(pod.annotation(keys.gpu_count).value_or("1")).value_or(0),
                   .request = TfAmount::read(pod, keys.tflops_request, keys.compute_percent_request, keys.vram_request),
                   .limit = TfAmount::limit_of(pod, keys),
                   .isolation = tf_isolation(text(keys.isolation), {label, keys.isolation}),
                   .model = text(keys.gpu_model),
                   .vendor = text(keys.vendor),
                   .partition = text(keys.partition_id)};
    if (made.count < 1 || made.count > 128) {
      throw Error({label, keys.gpu_count}, quote(text(keys.gpu_count)) + " is not a whole number from 1 to 128");
    }
    for (const std::string& index : tf_list(pod.annotation(keys.gpu_indices))) {
      made.indices.push_back(to_integer<std::int32_t>(index).value_or(-1));
      if (made.indices.back() < 0) throw Error({label, keys.gpu_indices}, quote(index) + " is not the index of a GPU");
    }
    return made;
  }
};

}  // namespace gpualloc::detail
