#pragma once

#include <algorithm>
#include <gpualloc/kube/detail/conditions.hpp>
#include <gpualloc/kube/detail/repeated_writes.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace gpualloc::detail {

inline constexpr std::string_view committing_message = "Committing state before modifying underlying resources";
inline constexpr std::string_view reapplying_message = "Applying again, since a child differs from what was applied";

/// What the last pass over a parent's current generation did, as its `XReconciled` condition tells. The status is the
/// last write of a pass, so the condition proves the others. A write that is due again after it did not stay.
class LastPass {
 public:
  explicit LastPass(std::optional<Condition> reconciled) : reconciled_(std::move(reconciled)) {}

  [[nodiscard]] bool concluded() const { return reconciled_ && reconciled_->status != "Unknown"; }
  [[nodiscard]] bool committed() const { return says(committing_message); }

  /// Whether it applied every child, and whether that was for the second time.
  [[nodiscard]] bool applied() const {
    return reconciled_ && reconciled_->observed_generation && (reconciled_->is_true() || applied_again());
  }
  [[nodiscard]] bool applied_again() const { return says(reapplying_message) || says(not_stored_problem); }

  [[nodiscard]] bool says(std::string_view text) const { return reconciled_ && contains(reconciled_->message, text); }

 private:
  std::optional<Condition> reconciled_;
};

/// Whether `stored` is `written` with more members, at any depth.
inline bool only_adds_members(const Json& stored, const Json& written) {
  if (stored.is_array() && written.is_array()) return std::ranges::equal(stored, written, only_adds_members);
  if (!stored.is_object() || !written.is_object()) return stored == written;
  return std::ranges::all_of(written.get_ref<const Json::object_t&>(), [&](const auto& member) {
    return only_adds_members(member_of(stored, member.first), member.second);
  });
}

/// Whether the spec of a child is the one applied, with the defaults of its definition. A list has one owner, so only
/// this tells a default in it from a member to be removed.
inline bool is_applied_with_defaults(const Json& child, const Json& desired, std::string_view manager) {
  const Json& managers = member_of(member_of(child, "metadata"), "managedFields");
  const auto is_rival = [&](const Json& entry) {
    return member_of(entry, "manager") != Json(manager) && member_of(entry, "fieldsV1").contains("f:spec");
  };
  return !managers.empty() && std::ranges::none_of(managers, is_rival) &&
         only_adds_members(member_of(child, "spec"), member_of(desired, "spec"));
}

}  // namespace gpualloc::detail
