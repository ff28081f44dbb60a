#pragma once

// Where the partitions of one GPU lie, and whether another has room.

#include <algorithm>
#include <gpualloc/tensor_fusion/detail/providers.hpp>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace gpualloc::detail {

/// An instance of a template on a GPU.
struct TfPartition {
  std::string template_id{};
  std::int64_t first_slot = 0;
  std::int64_t end_slot = 0;  // Excluded. Equal to the first if it takes no slots.
  std::optional<std::int64_t> group{};
  std::string allocated_at{};

  /// From an entry of `status.allocatedPartitions`.
  static TfPartition read(const Cursor& entry) {
    TfPartition made{.template_id = entry["templateId"].text(), .allocated_at = entry["allocatedAt"].text()};
    made.end_slot = entry["allocatedSlotEnd"].integer(0, 0, INT32_MAX);
    made.first_slot = std::min(entry["allocatedSlotStart"].integer(0, 0, INT32_MAX), made.end_slot);
    made.group = entry["isolationGroupId"].integer(0, 0, INT32_MAX);
    return made;
  }

  [[nodiscard]] bool has_slots() const noexcept { return first_slot < end_slot; }
};

/// By the UID of the pod.
using TfPartitions = std::map<std::string, TfPartition>;

inline TfPartitions tf_stored_partitions(const TfObject& gpu) {
  TfPartitions all;
  for (const auto& [uid, entry] : gpu["status"]["allocatedPartitions"].members()) {
    all.emplace(uid, TfPartition::read(entry));
  }
  return all;
}

/// The partitions of one GPU. NVIDIA and its likes place them in slots, and Ascend in isolation groups.
class TfLayout {
 public:
  /// `model` may be null: nothing then has room.
  TfLayout(const TfModel* model, std::string_view vendor)
      : model_(model),
        by_slots_(vendor == "NVIDIA" || vendor == "PPU" || vendor == "Example"),
        by_groups_(vendor == "Ascend") {}

  /// Records a partition that exists, whether or not it has room. Where it lacks a position it gets the first free.
  TfPartition add(TfPartition partition) {
    if (const TfTemplate* known = model_ == nullptr ? nullptr : model_->named(partition.template_id)) {
      partition.template_id = known->id;
      if (by_slots_ && !partition.has_slots()) take_slots(*known, partition);
      if (by_groups_ && !partition.group) partition.group = free_group(*known);
      for (const auto& [key, count] : known->extended) extended_[key] += count;
    }
    return partitions_.emplace_back(std::move(partition));
  }

  /// Where one more instance of a template of this GPU's model would go. TFLOPS and VRAM are the caller's to check.
  [[nodiscard]] std::optional<TfPartition> room_for(const TfTemplate& wanted) const {
    if (std::ssize(partitions_) >= model_->max_partitions ||
        std::ranges::count(partitions_, wanted.id, &TfPartition::template_id) >= wanted.max_instances) {
      return std::nullopt;
    }
    TfPartition made{.template_id = wanted.id};
    if (by_groups_ && has_extended_resources(wanted)) made.group = free_group(wanted);
    const bool placed = by_slots_ ? take_slots(wanted, made) : made.group.has_value();
    return placed ? std::optional(made) : std::nullopt;
  }

 private:
  /// False if the template needs slots, and none of its starts is free.
  bool take_slots(const TfTemplate& wanted, TfPartition& partition) const {
    if (wanted.starts.empty() || wanted.slots == 0) return true;
    for (const std::int64_t start : wanted.starts) {
      const auto overlaps = [&](const TfPartition& other) {
        return other.has_slots() && other.first_slot < start + wanted.slots && start < other.end_slot;
      };
      if (std::ranges::any_of(partitions_, overlaps)) continue;
      partition.first_slot = start;
      partition.end_slot = start + wanted.slots;
      return true;
    }
    return false;
  }

  [[nodiscard]] bool has_extended_resources(const TfTemplate& wanted) const {
    const auto count_in = [](const TfCounts& counts, const std::string& key) {
      return counts.contains(key) ? counts.at(key) : 0;
    };
    return std::ranges::all_of(model_->extended, [&](const auto& total) {
      return count_in(extended_, total.first) + count_in(wanted.extended, total.first) <= total.second;
    });
  }

  /// The lowest group that the template can share with its own kind, or else the lowest empty one.
  [[nodiscard]] std::optional<std::int64_t> free_group(const TfTemplate& wanted) const {
    std::map<std::int64_t, std::int64_t> room;  // In each group that is in use.
    for (const TfPartition& other : partitions_) {
      std::int64_t& left = room.emplace(other.group.value_or(0), wanted.max_in_group).first->second;
      left = wanted.shares_group && other.template_id == wanted.id ? left - 1 : 0;
    }
    for (const auto& [group, left] : room) {
      if (left > 0 && group < model_->groups) return group;
    }
    std::int64_t empty = 0;
    while (room.contains(empty)) ++empty;
    return empty < model_->groups ? std::optional(empty) : std::nullopt;
  }

  const TfModel* model_;
  bool by_slots_;
  bool by_groups_;
  std::vector<TfPartition> partitions_;
  TfCounts extended_;
};

}  // namespace gpualloc::detail
