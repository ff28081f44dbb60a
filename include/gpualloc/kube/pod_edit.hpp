#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <gpualloc/kube/admission.hpp>
#include <gpualloc/kube/pod.hpp>
#include <string>
#include <string_view>

namespace gpualloc::kube {

/// A copy of a pod under admission. Each change is made to the JSON and to the typed pod alike.
/// Containers are named by their position in `Pod::containers`.
class PodEdit {
 public:
  /// @throws Error if the pod is malformed.
  explicit PodEdit(const Json& object) : pod_(Pod::read(object)), label_(pod_.title()), json_(object) {}

  [[nodiscard]] const Pod& pod() const noexcept { return pod_; }

  /// A field of `spec` as text.
  [[nodiscard]] std::string spec(std::string_view key) const { return root()["spec"][key].text(); }
  void set_spec(const std::string& key, std::string_view value) { json_["spec"][key] = value; }

  void annotate(const std::string& key, const std::string& value) {
    json_["metadata"]["annotations"][key] = value;
    pod_.meta.annotations[key] = value;
  }
  void remove_annotation(const std::string& key) {
    if (pod_.meta.annotations.erase(key) > 0) json_["metadata"]["annotations"].erase(key);
  }

  /// Sets a limit, and the request too if there is one: Kubernetes wants them equal for an extended resource.
  void set_limit(std::size_t container, const std::string& resource, std::int64_t amount) {
    set(container, "limits", pod_.containers[container].limits, resource, amount);
    if (pod_.containers[container].requests.contains(resource)) set_request(container, resource, amount);
  }
  void set_request(std::size_t container, const std::string& resource, std::int64_t amount) {
    set(container, "requests", pod_.containers[container].requests, resource, amount);
  }

  /// Appends a variable, unless the container has one of that name.
  void add_env(std::size_t container, std::string_view name, std::string_view value) {
    if (!last_env(container, name)) append_env(container, name, value);
  }

  /// Appends a variable, unless that is already its value. Kubernetes lets the last of a name win.
  void override_env(std::size_t container, std::string_view name, std::string_view value) {
    const auto last = last_env(container, name);
    if (!last || (*last)["valueFrom"] || (*last)["value"].text() != value) append_env(container, name, value);
  }

  void set_host_port(std::size_t container, std::size_t entry, std::int32_t port) {
    json(container)["ports"][entry]["hostPort"] = port;
    pod_.containers[container].ports[entry].host_port = port;
  }

  [[nodiscard]] bool is_privileged(std::size_t container) const {
    return cursor(container)["securityContext"]["privileged"].boolean();
  }

  /// The pod as it now is.
  [[nodiscard]] Json take() && { return std::move(json_); }

 private:
  [[nodiscard]] detail::Cursor root() const { return {json_, {label_}}; }
  [[nodiscard]] detail::Cursor cursor(std::size_t container) const {
    const std::size_t inits = detail::init_count(pod_);
    return container < inits ? root()["spec"]["initContainers"].items()[container]
                             : root()["spec"]["containers"].items()[container - inits];
  }
  Json& json(std::size_t container) {
    const std::size_t inits = detail::init_count(pod_);
    return container < inits ? json_["spec"]["initContainers"][container]
                             : json_["spec"]["containers"][container - inits];
  }

  [[nodiscard]] std::optional<detail::Cursor> last_env(std::size_t container, std::string_view name) const {
    std::optional<detail::Cursor> last;
    for (const detail::Cursor& variable : cursor(container)["env"].items()) {
      if (variable["name"].text() == name) last = variable;
    }
    return last;
  }
  void append_env(std::size_t container, std::string_view name, std::string_view value) {
    Json variable = {{"name", name}};
    if (!value.empty()) variable["value"] = value;
    json(container)["env"].push_back(std::move(variable));
  }

  /// Leaves another spelling of the same amount alone, so that admitting a stored pod changes nothing.
  void set(std::size_t container, const char* side, TextMap& amounts, const std::string& resource,
           std::int64_t amount) {
    if (amounts.contains(resource) && cursor(container)["resources"][side][resource].quantity() == Quantity(amount))
      return;
    json(container)["resources"][side][resource] = amounts[resource] = std::to_string(amount);
  }

  Pod pod_;
  std::string label_;
  Json json_;
};

}  // namespace gpualloc::kube

namespace gpualloc::detail {

/// Runs `examine(PodEdit&)`, which returns a `Result<>`. A refusal or an `Error` becomes a denial.
template <class Examine>
Admission admit_with(const Json& pod, const AdmissionOptions& options, Examine examine) {
  if (!examines(options)) return Admission::unchanged(pod);
  try {
    kube::PodEdit edit(pod);
    if (const Result<> outcome = examine(edit); !outcome) {
      return Admission::denied(pod, outcome.refusal().message, outcome.refusal().reason);
    }
    return {.original = pod, .pod = std::move(edit).take()};
  } catch (const Error& error) {
    return Admission::denied(pod, error.what());
  }
}

}  // namespace gpualloc::detail
