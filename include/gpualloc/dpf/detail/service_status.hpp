#pragma once

#include <cstdint>
#include <gpualloc/kube/detail/conditions.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc::detail {

/// A title, and a line for each item.
inline std::string list_message(std::string_view title, const std::vector<std::string>& items) {
  return concat(title, ":\n* ", join(items, "\n* "));
}

/// The conditions of one of DPF's parents, by DPF's conventions.
class ServiceStatus {
 public:
  /// Appends `Ready`, and then each of `types`, where it is missing.
  ServiceStatus(const Cursor& object, Time now, const std::vector<std::string>& types)
      : generation_(object["metadata"]["generation"] ? std::optional(object["metadata"]["generation"].integer())
                                                     : std::nullopt),
        conditions_(object["status"]["conditions"], now, generation_),
        lacks_generation_(!object["status"]["observedGeneration"]),
        stored_(conditions_.json()) {
    ensure("Ready");
    for (const std::string& type : types) ensure(type);
  }

  /// The condition, if it was set for the current generation.
  [[nodiscard]] std::optional<Condition> current(std::string_view type) const {
    const Condition* one = conditions_.find(type);
    return one != nullptr && one->observed_generation == generation_ ? std::optional(*one) : std::nullopt;
  }

  void set_true(std::string_view type) { conditions_.set(type, true, "Success"); }
  void set_false(std::string_view type, std::string_view reason, std::string_view message) {
    conditions_.set(type, false, reason, message);
  }

  /// Sums the other conditions up in `Ready`, and returns the status to merge.
  Json finish(bool with_generation) {
    summarize();
    Json status;
    status["conditions"] = conditions_.json();
    // These conditions were written with the generation, so if it is missing now, the definition has no such field.
    const bool dropped = lacks_generation_ && status["conditions"] == stored_;
    if (with_generation && generation_ && !dropped) status["observedGeneration"] = *generation_;
    return status;
  }

 private:
  void ensure(std::string_view type) {
    if (conditions_.find(type) == nullptr) conditions_.set(type, std::nullopt, "Pending");
  }

  void summarize() {
    std::vector<std::string> waiting;
    std::string_view reason = "Pending";
    bool all_current = true;
    for (const Condition& one : conditions_.all()) {
      if (one.type == "Ready") continue;
      const bool current = !generation_ || one.observed_generation == generation_;
      all_current = all_current && current;
      if (!current || one.is_true()) continue;
      waiting.push_back(one.type);
      if (one.reason == "AwaitingDeletion") reason = "AwaitingDeletion";
      if (one.reason == "Failure" && reason == "Pending") reason = "Failure";
    }
    if (!waiting.empty()) {
      set_false("Ready", reason, list_message("The following conditions are not ready", waiting));
    } else if (!all_current) {
      set_false("Ready", reason, "Reconciliation is in progress");
    } else {
      set_true("Ready");
    }
  }

  std::optional<std::int64_t> generation_;
  Conditions conditions_;
  bool lacks_generation_;
  Json stored_;  // The conditions as they were observed.
};

}  // namespace gpualloc::detail
