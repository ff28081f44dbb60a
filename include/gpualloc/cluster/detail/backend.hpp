#pragma once

#include <gpualloc/cluster/detail/inspection.hpp>
#include <gpualloc/cluster/detail/subject.hpp>
#include <gpualloc/core/result.hpp>
#include <gpualloc/devices/verdict.hpp>
#include <gpualloc/scheduling/detail/resources_filter.hpp>
#include <memory>
#include <optional>
#include <string_view>

// How another way of sharing devices than HAMi's joins a cluster's judgement.
namespace gpualloc::detail {

class Scenario;

/// A backend, prepared for one pod that asks for its devices.
class DeviceFilter : public Filter {
 public:
  using Filter::Filter;

  /// Who counts one of the pod's extended resources on that node.
  [[nodiscard]] virtual Counting counting(std::string_view /*resource*/, Rank /*rank*/) const {
    return Counting::scheduler;
  }

  /// A copy of the pod goes to the node that `check` has just passed. It changes only the scenario.
  virtual void take(Rank rank) = 0;

  /// `Cluster::place` asks before it judges any node, and reserves nothing of this backend's. Returns why the pod
  /// cannot be placed that way, if so. Otherwise only the nodes that need no such reservation pass from now on.
  [[nodiscard]] virtual std::optional<std::string> objection_to_placing() = 0;

  /// Adds the devices that the pod would get, or that were passed over. As `word`, it uses only what the filter owns.
  virtual void describe(Verdict& /*verdict*/, Rank /*rank*/) const {}
};

class Backend {
 public:
  virtual ~Backend() = default;

  /// As `other_sharers.hpp` names it. The pods that it recognises for this name are then no longer in doubt.
  [[nodiscard]] virtual std::string_view name() const noexcept = 0;

  /// Its webhook, or whatever else makes the pod that is judged out of the one that is given. It may change the
  /// subject's `object`, and must then read its `pod` again; deny it; or add doubts and notes.
  virtual void admit(Subject& /*subject*/, const Companions& /*companions*/) const {}

  /// Null if the pod asks for nothing of it. Both arguments outlive the judging, and the subject the filter too.
  /// @throws Error if the request is malformed.
  [[nodiscard]] virtual std::unique_ptr<DeviceFilter> prepare(const Subject& subject, Scenario& scenario) const = 0;

  /// Whether it hands out an extended resource on that node, so that the node's own count says nothing.
  [[nodiscard]] virtual bool serves(std::string_view /*resource*/, const KnownNode& /*node*/) const { return false; }

  /// Brackets a listing.
  virtual void on_listing(bool /*begins*/) {}

  /// Adds to the `devices` of the entries of `Cluster::usage`, which are sorted by `name`. It may add entries.
  virtual void add_usage(Json::array_t& /*nodes*/) const {}

  virtual void add_namespaces(Json::array_t& /*rows*/) const {}
  virtual void add_findings(std::vector<Finding>& /*found*/) const {}

  /// Adds what an audit should report.
  virtual void inspect(Inspection& /*found*/) const {}
};

}  // namespace gpualloc::detail
