#pragma once

// Which cloud instances close a pool's gap in capacity.

#include <algorithm>
#include <array>
#include <cstdint>
#include <gpualloc/tensor_fusion/detail/gpu_request.hpp>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace gpualloc::detail {

/// Whole TFLOPS and bytes of VRAM.
using TfSizes = std::array<std::int64_t, 2>;

inline TfSizes tf_sizes(const TfResources& amounts) { return {amounts.tflops.value(), amounts.vram.value()}; }

inline std::string tf_six_decimals(std::int64_t millionths) {
  return concat(millionths / 1'000'000, '.', std::to_string(1'000'000 + (millionths % 1'000'000)).substr(1));
}

/// One entry of the host's catalogue.
struct TfInstanceType {
  TextMap traits;  // By the catalogue's own field names.
  std::int64_t gpus;
  TfSizes sizes;
  std::int64_t price;
  std::int64_t spot_price;

  explicit TfInstanceType(const Cursor& entry)
      : gpus(entry["gpu_count"].integer(0, 0, 1024)),
        sizes{tf_amount(entry["fp16_tflops"], true) * gpus / 1000, tf_amount(entry["vram"], false) * gpus},
        price(tf_millionths(entry["price"])),
        spot_price(entry["spot_price"] ? tf_millionths(entry["spot_price"]) : price) {
    traits["type"] = entry["type"].required().text();
    for (const char* key : {"architecture", "gpu_architecture", "vendor", "os", "family", "size"})
      traits[key] = entry[key].text();
  }
};

/// A pool's `gpuRequirements`.
class TfRequirements {
 public:
  /// @throws Error for a key or an operator that would otherwise be ignored.
  TfRequirements(const Cursor& list, const tensor_fusion::Keys& keys) {
    const std::map<std::string, std::string> known{{"node.kubernetes.io/instance-type", "type"},
                                                   {"kubernetes.io/arch", "architecture"},
                                                   {"kubernetes.io/os", "os"},
                                                   {keys.gpu_vendor, "vendor"},
                                                   {"tensor-fusion.ai/gpu-arch", "gpu_architecture"},
                                                   {"tensor-fusion.ai/gpu-instance-family", "family"},
                                                   {"tensor-fusion.ai/gpu-instance-size", "size"},
                                                   {"karpenter.sh/capacity-type", "capacity"},
                                                   {"topology.kubernetes.io/region", "region"},
                                                   {"topology.kubernetes.io/zone", "zone"}};
    for (const Cursor& one : list.items()) {
      const auto trait = known.find(one["key"].required().text());
      if (trait == known.end()) throw one["key"].expected("a supported requirement");
      if (one["operator"].text("In") != "In") throw one["operator"].expected("In, the only supported operator");
      std::vector<std::string> values;
      for (const Cursor& value : one["values"].items()) values.push_back(value.text());
      if (const auto earlier = allowed_.find(trait->second); earlier != allowed_.end()) {
        std::erase_if(values,
                      [&](const std::string& value) { return std::ranges::count(earlier->second, value) == 0; });
      }
      if (values.empty()) throw one["values"].error("allows no value");
      allowed_[trait->second] = std::move(values);
    }
  }

  [[nodiscard]] bool admit(const TfInstanceType& type) const {
    return std::ranges::all_of(type.traits, [&](const auto& trait) {
      return !allowed_.contains(trait.first) || std::ranges::count(allowed_.at(trait.first), trait.second) > 0;
    });
  }

  /// The values listed for `capacity`, `region` or `zone`.
  [[nodiscard]] std::vector<std::string> values(const std::string& trait) const {
    return allowed_.contains(trait) ? allowed_.at(trait) : std::vector<std::string>();
  }
  [[nodiscard]] bool spot() const {
    return std::ranges::any_of(values("capacity"), [](const std::string& value) { return lower(value) == "spot"; });
  }

 private:
  std::map<std::string, std::vector<std::string>> allowed_;
};

/// Some instances of one type.
struct TfPurchase {
  const TfInstanceType* type = nullptr;
  std::int64_t count = 0;
  std::int64_t price = 0;  // Of one, an hour.
  double covered = 0;      // The share of the gap that it closes, in the dimension where that is least.

  /// The cheapest way to close `gap` within `room`, the earlier type on a tie. If there is none, the one that comes
  /// nearest. Empty if no type is usable at all.
  static std::optional<TfPurchase> choose(const std::vector<TfInstanceType>& catalogue, const TfRequirements& wanted,
                                          const TfSizes& gap, const TfSizes& room) {
    std::optional<TfPurchase> best;
    for (const TfInstanceType& type : catalogue) {
      TfPurchase one{.type = &type, .price = wanted.spot() ? type.spot_price : type.price, .covered = 1};
      if (one.price == 0 || type.sizes[0] == 0 || type.sizes[1] == 0 || !wanted.admit(type)) continue;
      for (std::size_t at = 0; at < 2; ++at) {
        if (gap[at] > 0) one.count = std::max(one.count, ((gap[at] - 1) / type.sizes[at]) + 1);
      }
      for (std::size_t at = 0; at < 2; ++at) one.count = std::min(one.count, room[at] / type.sizes[at]);
      for (std::size_t at = 0; at < 2; ++at) {
        const std::int64_t bought = one.count * type.sizes[at];
        if (bought < gap[at])
          one.covered = std::min(one.covered, static_cast<double>(bought) / static_cast<double>(gap[at]));
      }
      if (!best || one.covered > best->covered || (one.covered == best->covered && one.cost() < best->cost()))
        best = one;
    }
    return best;
  }

  [[nodiscard]] Int128 cost() const noexcept { return Int128{count} * price; }
};

}  // namespace gpualloc::detail
