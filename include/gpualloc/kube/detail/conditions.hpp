#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/kube/detail/cursor.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpualloc::detail {

struct Condition {
  std::string type{};
  std::string status{};  ///< `True`, `False` or `Unknown`.
  std::string reason{};
  std::string message{};
  std::optional<std::int64_t> observed_generation{};
  std::string last_transition_time{};

  [[nodiscard]] bool is_true() const noexcept { return status == "True"; }
};

/// The `status.conditions` of an object, to read and to change.
class Conditions {
 public:
  /// `set` stamps `now`, and `generation` if there is one. @throws Error if `list` is malformed.
  explicit Conditions(const Cursor& list, Time now = {}, std::optional<std::int64_t> generation = {})
      : now_(now), generation_(generation) {
    for (const Cursor& item : list.items()) {
      const Cursor seen = item["observedGeneration"];
      // YAML reads an unquoted True as a boolean.
      const Json& status = item["status"].json();
      all_.push_back({item["type"].required().text(),
                      status.is_boolean() ? word(status.get<bool>()) : item["status"].text("Unknown"),
                      item["reason"].text(), item["message"].text(),
                      seen ? std::optional(seen.integer()) : std::nullopt, item["lastTransitionTime"].text()});
    }
  }

  [[nodiscard]] const std::vector<Condition>& all() const noexcept { return all_; }

  [[nodiscard]] const Condition* find(std::string_view type) const {
    const auto at = std::ranges::find(all_, type, &Condition::type);
    return at == all_.end() ? nullptr : &*at;
  }

  [[nodiscard]] bool is_true(std::string_view type) const {
    const Condition* one = find(type);
    return one != nullptr && one->is_true();
  }

  /// Replaces the condition, or appends it. An empty `status` is `Unknown`. The transition time moves only with it.
  void set(std::string_view type, std::optional<bool> status, std::string_view reason, std::string_view message = {}) {
    constexpr std::size_t longest_message = 32768;  // The limit in the schema of a condition.
    auto at = std::ranges::find(all_, type, &Condition::type);
    if (at == all_.end()) at = all_.insert(at, {.type = std::string(type)});
    std::string text = status ? word(*status) : "Unknown";
    if (at->status != text || at->last_transition_time.empty()) at->last_transition_time = format_rfc3339(now_);
    at->status = std::move(text);
    at->reason = reason;
    at->message = message;
    if (message.size() > longest_message) {
      std::size_t end = longest_message - 3;
      while (end > 0 && (static_cast<unsigned char>(message[end]) & 0xC0U) == 0x80) --end;
      at->message = concat(message.substr(0, end), "...");
    }
    if (generation_) at->observed_generation = generation_;
  }

  [[nodiscard]] Json json() const {
    Json list = Json::array();
    for (const Condition& one : all_) {
      Json& item = list.emplace_back();
      item["type"] = one.type;
      item["status"] = one.status;
      item["reason"] = one.reason;
      item["message"] = one.message;
      if (one.observed_generation) item["observedGeneration"] = *one.observed_generation;
      if (!one.last_transition_time.empty()) item["lastTransitionTime"] = one.last_transition_time;
    }
    return list;
  }

 private:
  static std::string word(bool status) { return status ? "True" : "False"; }

  std::vector<Condition> all_;
  Time now_;
  std::optional<std::int64_t> generation_;
};

}  // namespace gpualloc::detail
