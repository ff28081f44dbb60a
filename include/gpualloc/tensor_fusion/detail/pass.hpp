#pragma once

#include <chrono>
#include <gpualloc/kube/detail/plan_builder.hpp>
#include <gpualloc/kube/planner.hpp>
#include <gpualloc/tensor_fusion/detail/hash.hpp>
#include <gpualloc/tensor_fusion/detail/release.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpualloc::detail {

inline constexpr Duration tf_soon = std::chrono::seconds(3);
inline constexpr Duration tf_later = std::chrono::seconds(6);

inline std::string tf_api_version(std::string_view kind, const tensor_fusion::Keys& keys) {
  if (kind == "Deployment" || kind == "ReplicaSet" || kind == "StatefulSet" || kind == "DaemonSet") return "apps/v1";
  if (kind == "Pod" || kind == "Node") return "v1";
  return kind == "Job" ? "batch/v1" : keys.api_version;
}

/// One pass of a TensorFusion reconciler: its inputs, the plan so far, and what all twelve do alike.
/// Each derives from it and has `run()`, `static affected(keys, change, observed)` and `static check(options)`.
class TfPass : public PlanBuilder {
 public:
  using Keys = tensor_fusion::Keys;
  using Names = std::vector<ObjectName>;

  TfPass(const Pass& pass, const Keys& names)
      : PlanBuilder(names.api_version),
        keys(names),
        self(pass.object.json()),
        observed(*pass.observed),
        now(pass.now),
        options(pass.options),
        legacy(options["legacy_status"].boolean()) {}

  static void check(const Cursor& /*options*/) {}

  /// Runs a step that reads another object. If that is malformed it becomes a finding, and this returns false.
  template <class Step>
  bool attempt(Step step) {
    try {
      step();
      return true;
    } catch (const Error& cause) {
      report("unreadable", cause);
      all_read = false;
      return false;
    }
  }

  /// Those of the objects that can be read.
  template <class Object = TfObject>
  std::vector<Object> read(const Snapshot::Objects& objects) {
    std::vector<Object> all;
    for (const Json* object : objects) attempt([&] { all.emplace_back(*object); });
    return all;
  }

  void report(std::string_view code, const Error& problem) {
    report(finding(code, problem.object().empty() ? Error({self.label, problem.field()}, problem.problem()) : problem));
  }
  void report(const Finding& one) {
    if (std::ranges::find(findings, one) == findings.end()) findings.push_back(one);
  }

  /// A finding about the subject, and a Warning event on it.
  void warn(std::string_view code, std::string_view event_code, const std::string& message) {
    report(code, Error({self.label}, message));
    event(self.json(), "Warning", event_code, message);
  }

  /// Ends the pass in an error, and keeps the actions so far.
  void fail(const Error& cause) {
    report("unreadable", cause);
    error = cause.object().empty() ? Error({self.label, cause.field()}, cause.problem()).what() : cause.what();
  }

  /// @throws Error, naming the subject's field `through`, if there is no such object.
  [[nodiscard]] TfObject referenced(std::string_view kind, const ObjectName& name, std::string_view through) const {
    if (const Json* object = observed.find(kind, name)) return TfObject(*object);
    throw Error({self.label, through}, name.name.empty() ? "is missing" : concat(quote(name.name), " is no ", kind));
  }

  /// Ends the pass. If the objects are another release's than the options say, that is a finding, and a plan that
  /// would create or delete something fails instead.
  void check_release() {
    const auto wrong = is_concerned ? tf_wrong_release(observed, keys, legacy) : std::nullopt;
    if (!wrong) return;
    report(*wrong);
    const auto is_final = [](const Action& one) { return one.verb == Verb::create || one.verb == Verb::remove; };
    if (!depends_on_release && std::ranges::none_of(actions, is_final)) return;
    actions.clear();
    error = wrong->message;
  }

  /// Patches a status, unless it is so already. A first write gets every field that the kind's schema requires.
  bool write_status(const Json& object, Json status, std::string reason) {
    const Json& before = member_of(object, "status");
    bool changes = false;
    for (auto& [key, value] : status.get_ref<Json::object_t&>()) {
      const Json& old = member_of(before, key);
      if ((key.ends_with("TFlops") || key.ends_with("VRAM")) && tf_same_quantity(old, value)) value = old;
      const bool omitted = old.is_null() && value == 0;  // Go drops most zeros.
      changes = changes || (!omitted && patch_changes(old, value));
    }
    if (!changes) return false;
    for (const std::string& key : tf_list(tf_required_status(kind_of(object), legacy))) {
      if (!status.contains(key) && member_of(before, key).is_null()) status[key] = tf_blank_status(key);
    }
    return patch_status(object, std::move(status), std::move(reason));
  }

  bool set_phase(const Json& object, std::string_view phase, std::string reason) {
    Json status;
    status["phase"] = phase;
    return write_status(object, std::move(status), std::move(reason));
  }

  /// An object to create, which `owner` controls.
  [[nodiscard]] Json child(std::string_view kind, std::string_view name, const TfObject& owner) const {
    Json object;
    object["apiVersion"] = tf_api_version(kind, keys);
    object["kind"] = kind;
    if (!name.empty()) object["metadata"]["name"] = name;
    if (!owner.meta.ns.empty()) object["metadata"]["namespace"] = owner.meta.ns;
    object["metadata"]["ownerReferences"].push_back(reference_to(owner));
    return object;
  }

  /// The owner references of `object` with `owner` as their controller. @throws Error if it has another.
  [[nodiscard]] Json controlled_by(const TfObject& object, const TfObject& owner) const {
    Json all = Json::array();
    for (const Cursor& one : object["metadata"]["ownerReferences"].items()) {
      if (one["kind"].text() == kind_of(owner.json()) && one["name"].text() == owner.meta.name) {
        if (one["controller"].boolean() && one["uid"].text() == owner.meta.uid) {
          return object["metadata"]["ownerReferences"].json();
        }
      } else if (one["controller"].boolean()) {
        throw one.error(
            concat(quote(one["name"].text()), " already controls it, so ", printable(owner.label), " cannot"));
      } else {
        all.push_back(one.json());
      }
    }
    all.push_back(reference_to(owner));
    return all;
  }

  /// The object that controls `object`, with its `apiVersion`. Null if it is gone, or its kind is not listed.
  [[nodiscard]] Json controller_of(const TfObject& object) const {
    const auto reference = object.controller();
    if (!reference) return {};
    const std::string kind = (*reference)["kind"].text();
    const ObjectName name{object.meta.ns, (*reference)["name"].text()};
    const Json* found = SnapshotAccess::owner(observed, kind, name, (*reference)["uid"].text());
    if (found == nullptr) return {};
    Json owner = *found;
    owner["apiVersion"] = (*reference)["apiVersion"].text();
    return owner;
  }

  /// A number that looks random, and depends only on the option `seed`, the subject and `salt`.
  [[nodiscard]] std::uint64_t dice(std::string_view salt) const {
    return tf_scatter(concat(options["seed"].integer(), ' ', self.label, ' ', self.meta.uid, ' ', salt));
  }

  // NOLINTBEGIN(misc-non-private-member-variables-in-classes): the steps of a pass are given the pass.
  const Keys& keys;
  const TfObject self;
  const Snapshot& observed;
  const Time now;
  const Cursor options;
  const bool legacy;                // The objects are v1.34.4's.
  bool all_read = true;             // False once an object was passed over: sums are then too low to buy or free by.
  bool depends_on_release = false;  // An action gives or takes something, though it neither creates nor deletes.
  bool is_concerned = true;         // False if the subject is none of TensorFusion's business.
                                    // NOLINTEND(misc-non-private-member-variables-in-classes)

 private:
  [[nodiscard]] Json reference_to(const TfObject& owner) const {
    Json reference;
    reference["kind"] = kind_of(owner.json());
    reference["apiVersion"] = tf_api_version(kind_of(owner.json()), keys);
    reference["name"] = owner.meta.name;
    reference["uid"] = owner.meta.uid;
    reference["controller"] = reference["blockOwnerDeletion"] = true;
    return reference;
  }
};

/// A planner from its pass. `kinds` is the subject's and then the others that it reads, comma-separated.
/// Each has the option `legacy_status`.
template <class Steps>
Planner tf_planner(const tensor_fusion::Keys& keys, std::string name, std::string_view kinds,
                   std::string_view options = "{}") {
  Reconciler self{.name = std::move(name), .options = parse_json(options)};
  self.options["legacy_status"] = false;
  for (std::string& kind : tf_list(kinds)) {
    Watch& watch = self.subject.kind.empty() ? self.subject : self.watches.emplace_back();
    watch.api_version = tf_api_version(kind, keys);
    watch.kind = std::move(kind);
  }
  self.plan = [keys](const Pass& pass) {
    Steps steps{{pass, keys}};
    try {
      steps.run();
    } catch (const Error& cause) {
      steps.actions.clear();
      steps.requeue_after.reset();
      steps.findings.clear();
      steps.fail(cause);
    }
    steps.check_release();
    return std::move(static_cast<Plan&>(steps));
  };
  self.affected = [keys](const Change& change, const Snapshot& all) { return Steps::affected(keys, change, all); };
  self.check_options = [](const Cursor& given) {
    std::ignore = given["legacy_status"].boolean();
    Steps::check(given);
  };
  return Planner(std::move(self));
}

}  // namespace gpualloc::detail
