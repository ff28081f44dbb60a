#pragma once

#include <algorithm>
#include <gpualloc/kube/detail/satisfied.hpp>
#include <gpualloc/kube/plan.hpp>
#include <gpualloc/kube/snapshot.hpp>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpualloc::detail {

inline bool is_deleting(const Json& object) {
  return !member_of(member_of(object, "metadata"), "deletionTimestamp").is_null();
}

/// @throws Error if `metadata.finalizers` is malformed.
inline std::vector<std::string> finalizers_of(const Json& object) {
  const std::string label = peek_label(kind_of(object), object);
  std::vector<std::string> all;
  for (const Cursor& item : Cursor(object, {label})["metadata"]["finalizers"].items()) all.push_back(item.text());
  return all;
}

inline bool has_finalizer(const Json& object, std::string_view finalizer) {
  const std::vector<std::string> all = finalizers_of(object);
  return std::ranges::find(all, finalizer) != all.end();
}

/// A plan being written. Each method takes the object as it was observed, leaves out a write that the object already
/// satisfies, and returns whether it added one.
///
/// A plan's first patch of an object is conditional on its `resourceVersion`. That patch changes the version, so
/// later ones, like every deletion, are conditional on the UID.
class PlanBuilder : public Plan {
 public:
  /// `api_version` stands in where an object has none, as the items of a typed list do not; Pods, Nodes and
  /// Namespaces are known to be `v1`.
  explicit PlanBuilder(std::string_view api_version) : api_version_(api_version) {}

  /// The cluster that the following actions go to.
  void in_cluster(std::string_view cluster) { cluster_ = cluster; }

  void create(Json object, std::string reason) {
    Action& action = add(Verb::create, object, std::move(reason));
    action.body = std::move(object);
  }

  /// A forced server-side apply of metadata and `spec`. `observed` is null if the object does not exist.
  bool apply(const Json* observed, Json desired, std::string_view manager, std::string reason) {
    if (observed != nullptr && !apply_changes(*observed, desired, manager)) return false;
    Action& action = add(Verb::apply, desired, std::move(reason));
    action.field_manager = manager;
    action.body = std::move(desired);
    return true;
  }

  /// `body` is a merge patch; see `replacing` for one that also removes members.
  bool patch(const Json& object, Json body, std::string reason) {
    return add_patch(Verb::patch, object, std::move(body), std::move(reason));
  }

  /// `status` is a merge patch of the status. It is sent whole, so that a first write has every required field.
  bool patch_status(const Json& object, Json status, std::string reason) {
    Json body;
    body["status"] = std::move(status);
    return add_patch(Verb::patch_status, object, std::move(body), std::move(reason));
  }

  bool add_finalizer(const Json& object, std::string_view finalizer) {
    if (has_finalizer(object, finalizer)) return false;
    std::vector<std::string> all = finalizers_of(object);
    all.emplace_back(finalizer);
    return set_finalizers(object, all, "add the finalizer, so that clean-up comes before deletion");
  }

  bool remove_finalizer(const Json& object, std::string_view finalizer, std::string reason) {
    std::vector<std::string> all = finalizers_of(object);
    return std::erase(all, finalizer) > 0 && set_finalizers(object, all, std::move(reason));
  }

  /// Nothing, if the object is already being deleted.
  bool remove(const Json& object, std::string reason) {
    if (is_deleting(object)) return false;
    Action& action = add(Verb::remove, object, std::move(reason));
    action.precondition.uid = peek_meta(object, "uid");
    action.body = Json::object();
    if (!action.precondition.uid.empty()) action.body["preconditions"]["uid"] = action.precondition.uid;
    return true;
  }

  /// `type` is `Normal` or `Warning`, and `code` the Event's reason, such as `WorkerSelected`.
  void event(const Json& object, std::string_view type, std::string_view code, const std::string& message) {
    Json& body = add(Verb::event, object, message).body;
    body["type"] = type;
    body["reason"] = code;
    body["message"] = message;
  }

  void host(const Json& object, std::string_view work, Json arguments, std::string reason) {
    Action& action = add(Verb::host, object, std::move(reason));
    action.work = work;
    action.body = std::move(arguments);
  }

  /// The shortest delay asked for wins.
  void requeue(Duration delay) { requeue_after = std::min(requeue_after.value_or(delay), delay); }

 private:
  Action& add(Verb verb, const Json& object, std::string reason) {
    std::string kind = kind_of(object);
    const Json& version = member_of(object, "apiVersion");
    const bool core = kind == "Pod" || kind == "Node" || kind == "Namespace";
    ObjectName name = name_of(object);
    actions.push_back({.verb = verb,
                       .api_version = version.is_string() ? version.get<std::string>()
                                      : core              ? "v1"
                                                          : api_version_,
                       .kind = std::move(kind),
                       .ns = std::move(name.ns),
                       .name = std::move(name.name),
                       .reason = std::move(reason),
                       .cluster = cluster_});
    return actions.back();
  }

  bool add_patch(Verb verb, const Json& object, Json body, std::string reason) {
    if (!patch_changes(object, body)) return false;
    Action& action = add(verb, object, std::move(reason));
    Precondition& guard = action.precondition;
    if (patched_.insert(concat(cluster_, ' ', action.kind, ' ', action.ns, '/', action.name)).second) {
      guard.resource_version = peek_meta(object, "resourceVersion");
    }
    if (guard.resource_version.empty()) guard.uid = peek_meta(object, "uid");
    if (!guard.resource_version.empty()) body["metadata"]["resourceVersion"] = guard.resource_version;
    if (!guard.uid.empty()) body["metadata"]["uid"] = guard.uid;
    action.body = std::move(body);
    return true;
  }

  bool set_finalizers(const Json& object, const std::vector<std::string>& all, std::string reason) {
    Json body;
    body["metadata"]["finalizers"] = all;
    return patch(object, std::move(body), std::move(reason));
  }

  std::string api_version_;
  std::string cluster_;
  std::set<std::string> patched_;
};

}  // namespace gpualloc::detail
