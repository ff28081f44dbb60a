#pragma once

#include <algorithm>
#include <functional>
#include <gpualloc/kube/detail/repeated_writes.hpp>
#include <gpualloc/kube/detail/satisfied.hpp>
#include <gpualloc/kube/plan.hpp>
#include <gpualloc/kube/snapshot.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpualloc {

namespace detail {

/// What one pass of a reconciler is given. `object` and `options` name their fields in errors.
struct Pass {
  Cursor object;
  kube::Meta meta;
  std::string_view label;  ///< `GPUPool p`
  const Snapshot* observed;
  Time now;
  Cursor options;
};

/// One reconciler. Its functions report a malformed or missing input by throwing `Error`.
struct Reconciler {
  std::string name{};
  Watch subject{};
  std::vector<Watch> watches{};   ///< Besides the subject.
  Json options = Json::object();  ///< Every option, with its default.
  std::function<Plan(const Pass&)> plan{};
  /// The objects that a change concerns, besides a changed subject itself. It may be left out.
  std::function<std::vector<ObjectName>(const Change&, const Snapshot&)> affected{};
  /// Throws `Error` for options that `plan` could not read. It may be left out.
  std::function<void(const Cursor&)> check_options{};
};

inline std::vector<ObjectName> names_of(const Snapshot::Objects& objects) {
  std::vector<ObjectName> names;
  names.reserve(objects.size());
  for (const Json* object : objects) names.push_back(name_of(*object));
  return names;
}

}  // namespace detail

/// A reconciler as a pure function from the objects observed and the time to a `Plan`. Each operator's `planners()`
/// lists its own. It is immutable, so threads may share it.
class Planner {
 public:
  explicit Planner(detail::Reconciler reconciler) : self_(std::move(reconciler)) {
    self_.watches.insert(self_.watches.begin(), self_.subject);
  }

  /// The name of the operator's reconciler.
  [[nodiscard]] const std::string& name() const noexcept { return self_.name; }
  /// The kind that it plans.
  [[nodiscard]] const std::string& kind() const noexcept { return self_.subject.kind; }
  /// Every kind that it reads, its own first.
  [[nodiscard]] const std::vector<Watch>& watches() const noexcept { return self_.watches; }
  [[nodiscard]] const Json& options() const noexcept { return self_.options; }

  /// A copy with some options replaced. @throws Error for an option that is unknown or malformed.
  [[nodiscard]] Planner with_options(const Json& options) const {
    Planner copy = *this;
    const std::string label = self_.name + " options";
    for (const auto& [key, value] : detail::Cursor(options, {label}).members()) {
      if (!self_.options.contains(key)) {
        throw value.error("is not an option; those are " + detail::dump(self_.options));
      }
      copy.self_.options[std::string(key)] = value.json();
    }
    if (self_.check_options) self_.check_options(detail::Cursor(copy.self_.options, {label}));
    return copy;
  }

  /// The next pass for `object`; nothing if that is null. A malformed or missing input is not thrown: it is the
  /// plan's `error`.
  [[nodiscard]] Plan plan(const Json& object, const Snapshot& observed, Time now) const {
    if (object.is_null()) return {};
    const std::string label = detail::peek_label(kind(), object);
    const std::string options_label = self_.name + " options";
    try {
      if (object.is_object() && detail::member_of(object, "kind").is_null()) {  // An item of a typed list.
        Json named = object;
        named["kind"] = kind();
        return plan(named, observed, now);
      }
      const detail::Cursor root(object, {label});
      detail::require_kind(root, kind());
      kube::Meta meta = detail::read_meta(root);
      if (meta.name.empty()) throw Error({label, "metadata.name"}, "is missing");
      const Snapshot watched(observed, watches());
      return self_.plan({root, std::move(meta), label, &watched, now, {self_.options, {options_label}}});
    } catch (const Error& cause) {
      const Error error = cause.object().empty() ? Error({label, cause.field()}, cause.problem()) : cause;
      return {.error = error.what(), .findings = {detail::finding("unreadable", error)}};
    }
  }

  /// The same, after every action of `previous`, the object's last plan, has succeeded and `observed` shows the
  /// results. A write that is due again did not stay, and the plan's `error` names its field.
  [[nodiscard]] Plan plan(const Json& object, const Snapshot& observed, Time now, const Plan& previous) const {
    Plan next = plan(object, observed, now);
    detail::report_repeated_writes(next, previous, observed);
    return next;
  }

  /// The objects of `kind()` to plan again after a watch event in `cluster`, sorted. If the event's object is too
  /// malformed to tell, that is all of them. @throws Error if the event itself is malformed.
  [[nodiscard]] std::vector<ObjectName> affected(const Json& event, const Snapshot& observed,
                                                 std::string_view cluster = {}) const {
    const auto change = detail::read_change(event, cluster);
    const auto is_watched = [&](const Watch& watch) {
      return detail::type_of(*change->object).is(detail::group_of(watch.api_version), watch.kind) &&
             watch.remote != cluster.empty();
    };
    if (!change || std::ranges::none_of(self_.watches, is_watched)) return {};
    const Snapshot watched(observed, watches());
    std::vector<ObjectName> names;
    try {
      if (self_.affected) names = self_.affected(*change, watched);
    } catch (const Error&) {
      if (watched.listed(kind())) names = detail::names_of(watched.list(kind()));
    }
    if (is_watched(self_.subject)) names.push_back(detail::name_of(*change->object));
    std::erase_if(names, [](const ObjectName& one) { return one.name.empty(); });
    std::ranges::sort(names);
    names.erase(std::unique(names.begin(), names.end()), names.end());
    return names;
  }

 private:
  detail::Reconciler self_;
};

}  // namespace gpualloc
