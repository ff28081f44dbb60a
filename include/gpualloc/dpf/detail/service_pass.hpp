#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <gpualloc/dpf/detail/last_pass.hpp>
#include <gpualloc/dpf/detail/service.hpp>
#include <gpualloc/dpf/detail/service_status.hpp>
#include <gpualloc/dpf/selection.hpp>
#include <gpualloc/kube/detail/plan_builder.hpp>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// A DPU cluster, as one parent sees it.
struct Site {
  std::string name{};
  bool selected = false;
  std::optional<std::string> failure{};  ///< Why it could not be read. Nothing is written to it then.
  Snapshot::Objects children{};
  Json desired{};  ///< The child to keep there. Null leaves a selected cluster alone.
  bool changing = false;

  [[nodiscard]] bool is_stale() const noexcept { return !selected && !children.empty(); }
};

/// One pass over one parent: the steps that DPF's four reconcilers share.
class ServicePass {
 public:
  ServicePass(const Service& service, const Pass& pass)
      : service_(service),
        pass_(pass),
        parent_{pass.meta.ns, pass.meta.name},
        reconciled_(service.condition_prefix + "Reconciled"),
        status_(pass.object, pass.now, condition_types(service)),
        last_(status_.current(reconciled_)) {}

  Plan run() && {
    observe();
    const Json& parent = pass_.object.json();
    if (pass_.meta.deleting) {
      // The parent vanishes with its last finalizer, so it has no status left to write.
      if (clean_up() && finalizers_of(parent).size() == 1) return std::move(plan_);
    } else if (!plan_.add_finalizer(parent, service_.finalizer)) {
      reconcile();
    }
    judge_readiness();
    write_status();
    return std::move(plan_);
  }

  [[nodiscard]] const Pass& input() const noexcept { return pass_; }
  [[nodiscard]] const Service& service() const noexcept { return service_; }
  /// By name.
  [[nodiscard]] std::vector<Site>& sites() noexcept { return sites_; }
  [[nodiscard]] PlanBuilder& plan() noexcept { return plan_; }
  [[nodiscard]] ServiceStatus& status() noexcept { return status_; }
  [[nodiscard]] const LastPass& last_pass() const noexcept { return last_; }

  /// Keeps the same child in every selected cluster.
  void distribute(const Json& child) {
    for (Site& site : sites_) {
      if (site.selected) site.desired = child;
    }
    distribute();
  }

  /// Applies each selected cluster's `desired` child, and deletes the children of the others.
  void distribute() {
    std::vector<std::string> stale;
    for (Site& site : sites_) {
      if (site.selected && !site.failure && !site.desired.is_null()) converge(site);
      if (!site.is_stale()) continue;
      remove_children(site, "the cluster is not selected");
      for (const Json* child : site.children) stale.push_back(item(site, name_of(*child).name));
    }
    std::vector<std::string> problems;
    if (note_unreachable()) problems.push_back(*unreachable());
    if (!stale.empty()) {
      problems.push_back(list_message("Stale objects still exist across non matching DPUClusters", stale));
      plan_.requeue(deletion_wait);
    }
    if (!undone_.empty() && last_.applied_again()) {
      for (const Error& one : undone_) {
        plan_.findings.push_back(finding(not_stored_code, one));
        problems.emplace_back(one.what());
      }
      if (!plan_.error) plan_.error = Error({pass_.label}, undone_.front().what()).what();
    }
    if (!problems.empty()) return set_error(join(problems, "\n"));
    if (undone_.empty()) return status_.set_true(reconciled_);
    status_.set_false(reconciled_, "Pending", reapplying_message);
    plan_.requeue(std::chrono::seconds(1));
  }

  /// Ends the pass with a write of these status fields, and of nothing else.
  void commit(Json fields) {
    commitment_ = std::move(fields);
    status_.set_false(reconciled_, "Pending", committing_message);
    plan_.requeue(std::chrono::seconds(1));
  }

  /// Fails the pass, since these status fields did not stay. They are written again with every retry.
  void fail_to_commit(Json fields, const Error& cause) {
    commitment_ = std::move(fields);
    fail(not_stored_code, cause);
  }

  /// Status fields that are not worth a write of their own.
  void record_in_passing(Json fields) { in_passing_ = std::move(fields); }

  void remove_children(const Site& site, const std::string& reason) {
    plan_.in_cluster(site.name);
    for (const Json* child : site.children) plan_.remove(*child, reason);
    plan_.in_cluster({});
  }

  /// Fails the pass. The condition is on the parent itself, so its text leaves the parent's name out.
  void fail(std::string_view code, const Error& cause) {
    const bool own = cause.object().empty() || cause.object() == printable(pass_.label);
    const Error named = own ? Error({pass_.label, cause.field()}, cause.problem()) : Error({pass_.label}, cause.what());
    plan_.error = named.what();
    plan_.findings.push_back(finding(code, named));
    if (const auto text = unreachable()) plan_.findings.push_back(finding("unreachable", {pass_.label}, *text));
    set_error(std::string_view(*plan_.error).substr(named.object().size() + 2));
  }

 private:
  static constexpr std::chrono::seconds deletion_wait{30};

  static std::vector<std::string> condition_types(const Service& service) {
    std::vector<std::string> types{service.condition_prefix + "Reconciled", service.condition_prefix + "Ready"};
    types.insert(types.end(), service.more_conditions.begin(), service.more_conditions.end());
    return types;
  }

  void write_status() {
    const Json& parent = pass_.object.json();
    Json status = status_.finish(service_.records_generation);
    const bool reports = patch_changes(member_of(parent, "status"), status);
    const bool commits = !commitment_.is_null();
    if (commits) status.update(commitment_);
    if (reports && !in_passing_.is_null()) status.update(in_passing_);
    const bool writes = plan_.patch_status(
        parent, std::move(status), commits ? "record the allocation before any pool uses it" : "report the conditions");
    if (writes && !reports && plan_.error) plan_.actions.back().counts_retry = true;
  }

  void observe() {
    std::optional<ObjectSelector> selector;
    try {
      const Cursor spec = pass_.object["spec"];
      selector = ObjectSelector::of_labels(spec["dpuClusterSelector"]);
      if (spec["clusterSelector"] && !spec["dpuClusterSelector"]) {
        plan_.findings.push_back(finding(
            "deprecated",
            spec["clusterSelector"].error("is not read, so every cluster is selected; use dpuClusterSelector")));
      }
    } catch (const Error& cause) {
      selection_error_ = cause;
    }
    std::map<std::string, const Json*> clusters;  // Null for one that has outlived its DPUCluster.
    for (const Json* cluster : pass_.observed->list("DPUCluster")) clusters[dpu_cluster_name(*cluster)] = cluster;
    if (service_.holders != nullptr) {
      for (const std::string& name : service_.holders(pass_.object.json())) {
        if (!name.empty() && pass_.observed->knows(name)) clusters.emplace(name, nullptr);
      }
    }
    for (const auto& [name, cluster] : clusters) {
      Site& site = sites_.emplace_back();
      site.name = name;
      site.selected = cluster != nullptr;  // Until its labels have been read.
      try {
        site.selected = cluster != nullptr && selector && selects_cluster(*selector, *cluster);
        site.children = service_.children(*pass_.observed, parent_, site.name);
      } catch (const Error& cause) {
        site.failure = cause.what();
      }
    }
  }

  /// Whether the finalizer is removed.
  bool clean_up() {
    std::size_t left = 0;
    for (const Site& site : sites_) {
      remove_children(site, "its parent is being deleted");
      left += site.children.size();
    }
    if (note_unreachable()) {
      set_error(*unreachable());
    } else if (left > 0) {
      status_.set_false(reconciled_, "AwaitingDeletion", concat(left, " objects still exist across all DPU clusters"));
    } else {
      return plan_.remove_finalizer(pass_.object.json(), service_.finalizer, "no child is left in any cluster");
    }
    plan_.requeue(deletion_wait);
    return false;
  }

  void reconcile() {
    if (selection_error_) return fail("invalid", *selection_error_);
    try {
      static_cast<void>(pass_.object["metadata"]["namespace"].required());
      service_.reconcile(*this);
    } catch (const Error& cause) {
      fail("invalid", cause);
    }
  }

  [[nodiscard]] bool has_namespace(const Site& site, const std::string& ns) const {
    const Snapshot& observed = *pass_.observed;
    return observed.listed("Namespace", site.name) && observed.find("Namespace", {{}, ns}, site.name) != nullptr;
  }

  /// A child of another name goes first, so that two pools never serve the same addresses.
  void converge(Site& site) {
    const Snapshot& observed = *pass_.observed;
    const ObjectName name = name_of(site.desired);
    const Json* current = observed.find(kind_of(site.desired), name, site.name);
    plan_.in_cluster(site.name);
    for (const Json* child : site.children) {
      if (name_of(*child) != name) plan_.remove(*child, "its name is now " + printable(name.name));
    }
    if (current == nullptr && site.children.empty() && !has_namespace(site, name.ns)) {
      plan_.create(child_object("v1", "Namespace", {}, name.ns), "the child needs its namespace");
    }
    site.changing = apply(site, current);
    for (const Json* child : site.children) {
      if (name_of(*child) == name && child != current) plan_.remove(*child, "its kind is now " + kind_of(site.desired));
    }
    plan_.in_cluster({});
  }

  /// Returns whether the child has to be written, and notes a spec that was written before.
  bool apply(const Site& site, const Json* current) {
    const std::string_view manager = service_.field_manager;
    if (current == nullptr) return plan_.apply(nullptr, site.desired, manager, "the cluster is selected and has none");
    if (last_.applied()) {
      const Json& stored = member_of(*current, "spec");
      if (is_applied_with_defaults(*current, site.desired, manager)) {
        Json defaulted = site.desired;
        defaulted["spec"] = stored;
        if (!apply_changes(*current, defaulted, manager)) return false;
      } else if (const std::string field = first_change(stored, site.desired["spec"]); !field.empty()) {
        const std::string label = concat(peek_label(kind_of(site.desired), *current), " in cluster ", site.name);
        undone_.emplace_back(Field{label, "spec." + field}, not_stored_problem);
      }
    }
    return plan_.apply(current, site.desired, manager, "it differs from what its parent asks for");
  }

  [[nodiscard]] std::optional<std::string> unreachable() const {
    std::vector<std::string> failures;
    for (const Site& site : sites_) {
      if (site.failure) failures.push_back(*site.failure);
    }
    return failures.empty() ? std::nullopt : std::optional(join(failures, "; "));
  }

  bool note_unreachable() {
    const auto text = unreachable();
    if (!text) return false;
    plan_.findings.push_back(finding("unreachable", {pass_.label}, *text));
    plan_.error = plan_.findings.back().message;
    return true;
  }

  void set_error(std::string_view text) { status_.set_false(reconciled_, "Error", concat("Error occurred: ", text)); }

  void judge_readiness() {
    const std::string type = service_.condition_prefix + "Ready";
    if (selection_error_) return status_.set_false(type, "Error", "Error occurred: the selected clusters are unknown");
    std::vector<std::string> waiting;
    for (const Site& site : sites_) {
      if (!site.selected) continue;
      const bool rendered = !site.desired.is_null();
      const auto is_wanted = [&](const Json* child) {
        return !rendered || (name_of(*child) == name_of(site.desired) && kind_of(*child) == kind_of(site.desired));
      };
      const auto child = std::ranges::find_if(site.children, is_wanted);
      if (child == site.children.end()) {
        waiting.push_back(item(site, rendered ? name_of(site.desired).name : parent_.name));
      } else if (is_deleting(**child) || !service_.is_ready(**child, site.changing)) {
        waiting.push_back(item(site, name_of(**child).name));
      }
    }
    if (waiting.empty()) return status_.set_true(type);
    status_.set_false(type, "Pending", list_message("Objects are not ready", waiting));
  }

  [[nodiscard]] std::string item(const Site& site, std::string_view child) const {
    return concat("Cluster: ", printable(site.name), "\n  Object: ", printable(parent_.ns), '/', printable(child));
  }

  const Service& service_;
  const Pass& pass_;
  ObjectName parent_;
  std::string reconciled_;
  ServiceStatus status_;
  LastPass last_;
  PlanBuilder plan_{dpf::api_version};
  std::vector<Site> sites_;
  std::optional<Error> selection_error_;
  Json commitment_;
  Json in_passing_;
  std::vector<Error> undone_;  // The children whose spec is no longer what the last pass applied.
};

/// The reconciler of a service. A change of a kind among `more_watches` concerns every parent.
inline Reconciler service_reconciler(const Service& service, const std::vector<Watch>& more_watches = {}) {
  Reconciler made{.name = service.kind,
                  .subject = {std::string(dpf::api_version), service.kind},
                  .watches = {{"provisioning.dpu.nvidia.com/v1alpha1", "DPUCluster"}}};
  made.watches.insert(made.watches.end(), more_watches.begin(), more_watches.end());
  for (const std::string& kind : service.child_kinds) {
    made.watches.push_back({std::string(service.child_api_version), kind, true});
  }
  made.watches.push_back({"v1", "Namespace", true});
  made.plan = [service](const Pass& pass) { return ServicePass(service, pass).run(); };
  made.affected = [service](const Change& change, const Snapshot& observed) -> std::vector<ObjectName> {
    if (change.kind == service.kind || change.kind == "Namespace") return {};
    if (change.cluster.empty()) return names_of(observed.list(service.kind));
    return {service.parent_of(*change.object)};
  };
  return made;
}

}  // namespace gpualloc::detail
