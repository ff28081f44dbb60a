#pragma once

// What ProviderConfigs say of each GPU model: how it can be partitioned, and what it costs.

#include <algorithm>
#include <gpualloc/tensor_fusion/detail/gpu_request.hpp>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc::detail {

using TfCounts = std::map<std::string, std::int64_t>;

inline TfCounts tf_counts(const Cursor& mapping) {
  TfCounts counts;
  for (const auto& [key, value] : mapping.members()) counts.emplace(key, value.integer(0, 0, INT32_MAX));
  return counts;
}

/// A count that Go cannot tell from an absent one when it is 0.
inline std::int64_t tf_count_or(const Cursor& value, std::int64_t otherwise) {
  const std::int64_t count = value.integer(0, 0, INT32_MAX);
  return count == 0 ? otherwise : count;
}

/// An entry of `spec.virtualizationTemplates`.
struct TfTemplate {
  std::string id;
  std::string name;
  std::int64_t percent;  // Of the GPU's TFLOPS, in millionths.
  std::int64_t vram;
  std::int64_t max_instances;
  std::int64_t slots;
  std::vector<std::int64_t> starts{};
  bool shares_group;
  std::int64_t max_in_group;
  TfCounts extended;

  explicit TfTemplate(const Cursor& entry)
      : id(entry["id"].required().text()),
        name(entry["name"].text()),
        percent(tf_millionths(entry["computePercent"].required())),
        vram(entry["memoryGigabytes"].required().integer(0, 0, largest_amount >> 30) << 30),
        max_instances(tf_count_or(entry["maxInstances"], INT32_MAX)),
        slots(tf_count_or(entry["placementOffset"], 0)),
        shares_group(tf_word(entry["isolationGroupSharing"], {"exclusive", "shared"}) == "shared"),
        max_in_group(tf_count_or(entry["maxPartitionsPerIsolationGroup"], 2)),
        extended(tf_counts(entry["extendedResources"])) {
    if (id.empty()) throw entry["id"].error("is missing");
    if (percent > 100'000'000) throw entry["computePercent"].expected("a percentage from 0 to 100");
    for (const Cursor& start : entry["placementLimit"].items()) starts.push_back(start.integer(0, 0, INT32_MAX));
  }

  /// In thousandths, as `capacity` is. It is rounded down to a hundredth, so that seven sevenths fit any GPU.
  [[nodiscard]] std::int64_t tflops_on(std::int64_t capacity) const noexcept {
    return static_cast<std::int64_t>(Int128{capacity} * percent / 1'000'000'000) * 10;
  }

  [[nodiscard]] bool covers(const TfAmount& request, std::int64_t capacity) const noexcept {
    return tflops_on(capacity) >= request.tflops_on(capacity) && vram >= request.vram;
  }

  /// How far it exceeds a request that it covers.
  [[nodiscard]] double waste(const TfAmount& request, std::int64_t capacity) const noexcept {
    const auto excess = [](std::int64_t cost, std::int64_t wanted, std::int64_t unit) {
      return static_cast<double>(cost - wanted) / static_cast<double>(std::max(wanted, unit));
    };
    return (0.6 * excess(tflops_on(capacity), request.tflops_on(capacity), 1000)) +
           (0.4 * excess(vram, request.vram, 1));
  }
};

/// An entry of `spec.hardwareMetadata`, with the templates that it refers to.
struct TfModel {
  std::vector<TfTemplate> templates{};
  std::int64_t max_partitions;
  std::int64_t groups;
  TfCounts extended;
  std::string price;  // For an hour, as written.

  TfModel(const Cursor& entry, const std::vector<TfTemplate>& all)
      : max_partitions(tf_count_or(entry["maxPartitions"], 7)),
        groups(tf_count_or(entry["maxIsolationGroups"], tf_count_or(entry["maxPlacementSlots"], 4))),
        extended(tf_counts(entry["totalExtendedResources"])),
        price(entry["costPerHour"].text()) {
    for (const Cursor& reference : entry["partitionTemplateRefs"].items()) {
      const auto found = std::ranges::find(all, reference.text(), &TfTemplate::id);
      if (found != all.end()) templates.push_back(*found);
    }
  }

  /// The template that a `partition-id` names: exactly, or else whatever its case and punctuation. Null if none.
  [[nodiscard]] const TfTemplate* named(std::string_view text) const {
    if (text.empty()) return nullptr;
    for (const auto member : {&TfTemplate::id, &TfTemplate::name}) {
      const auto found = std::ranges::find(templates, text, member);
      if (found != templates.end()) return &*found;
    }
    const std::string wanted = plain(text);
    const auto matches = [&](const std::string& known) {
      return !known.empty() && (plain(known) == wanted || "mig-" + plain(known) == wanted);
    };
    for (const TfTemplate& one : templates) {
      if (matches(one.id) || matches(one.name)) return &one;
    }
    return nullptr;
  }

 private:
  /// In lower case, with one dash between words.
  static std::string plain(std::string_view text) {
    std::string out;
    for (const char letter : text) {
      const bool separates = contains("._/- ", {&letter, 1});
      if (!separates || !out.ends_with('-')) out += separates ? '-' : lower(letter);
    }
    return std::string(trim(out, "-"));
  }
};

/// The ProviderConfigs. They are optional, so there are none if nobody listed them.
inline Snapshot::Objects tf_provider_configs(const Snapshot& observed) {
  return observed.listed("ProviderConfig") ? observed.list("ProviderConfig") : Snapshot::Objects();
}

/// The models of all ProviderConfigs. The first object by name to list a model has it.
class TfModels {
 public:
  TfModels() = default;

  /// An object that is malformed gives no model, and is a finding.
  explicit TfModels(const Snapshot::Objects& providers) {
    for (const Json* provider : providers) {
      try {
        add(TfObject(*provider));
      } catch (const Error& error) {
        findings_.push_back(finding("unreadable", error));
      }
    }
  }

  /// By a GPU's `status.gpuModel`. Null if it is not known.
  [[nodiscard]] const TfModel* find(const std::string& name) const {
    const auto at = models_.find(name);
    return at == models_.end() ? nullptr : &at->second;
  }

  [[nodiscard]] const std::vector<Finding>& findings() const noexcept { return findings_; }

 private:
  void add(const TfObject& provider) {
    std::vector<TfTemplate> templates;
    for (const Cursor& entry : provider["spec"]["virtualizationTemplates"].items()) templates.emplace_back(entry);
    std::map<std::string, TfModel> own;
    for (const Cursor& entry : provider["spec"]["hardwareMetadata"].items()) {
      const TfModel model(entry, templates);
      for (const char* key : {"model", "fullModelName"}) {
        if (!entry[key].text().empty()) own.emplace(entry[key].text(), model);
      }
    }
    models_.merge(own);
  }

  std::map<std::string, TfModel> models_;
  std::vector<Finding> findings_;
};

}  // namespace gpualloc::detail
