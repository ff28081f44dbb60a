#pragma once

#include <functional>
#include <gpualloc/core/result.hpp>
#include <gpualloc/kube/detail/cursor.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpualloc {

/// What an admission is asked about, beside the pod.
struct AdmissionOptions {
  bool dry_run = false;              ///< Answer as usual, but hold nothing.
  std::string operation = "CREATE";  ///< Any other operation passes unchanged.
};

/// The verdict on a pod, and the pod as it should be stored.
struct Admission {
  bool allowed = true;
  std::string message{};           ///< Why it was denied.
  std::optional<Reason> reason{};  ///< Set if it was denied for now rather than for good, as with `not_ready`.
  Json original{};
  Json pod{};  ///< Equal to `original` if it was denied.

  static Admission unchanged(const Json& pod) { return {.original = pod, .pod = pod}; }
  static Admission denied(const Json& pod, std::string message, std::optional<Reason> reason = {}) {
    return {false, std::move(message), reason, pod, pod};
  }

  /// Whether it was allowed.
  explicit operator bool() const noexcept { return allowed; }

  /// From `original` to `pod` as a JSON Patch, for an AdmissionReview.
  [[nodiscard]] Json patch() const { return Json::diff(original, pod); }

  /// The same as a JSON merge patch, for kopf.
  [[nodiscard]] Json merge_patch() const;

  /// Chains admissions: `next` is the verdict on this one's `pod`, and the result's patches cover both.
  [[nodiscard]] Admission then(Admission next) const {
    if (!allowed) return *this;
    next.original = original;
    if (!next.allowed) next.pod = original;
    return next;
  }
};

namespace detail {

/// The JSON merge patch that turns `from` into `to`.
inline Json merge_diff(const Json& from, const Json& to) {
  if (!from.is_object() || !to.is_object()) return to;
  Json patch = Json::object();
  for (auto at = from.begin(); at != from.end(); ++at) {
    if (!at->is_null() && !to.contains(at.key())) patch[at.key()] = nullptr;
  }
  for (auto at = to.begin(); at != to.end(); ++at) {
    const auto before = from.find(at.key());
    if (before == from.end()) {
      patch[at.key()] = *at;
    } else if (*before != *at) {
      patch[at.key()] = merge_diff(*before, *at);
    }
  }
  return patch;
}

inline std::string base64(std::string_view bytes) {
  constexpr std::string_view letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string out;
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    const std::size_t size = std::min<std::size_t>(3, bytes.size() - at);
    std::size_t bits = 0;
    for (std::size_t byte = 0; byte < 3; ++byte) {
      bits = (bits << 8U) | (byte < size ? static_cast<unsigned char>(bytes[at + byte]) : 0U);
    }
    for (std::size_t place = 0; place < 4; ++place)
      out += place <= size ? letters[(bits >> (18 - (6 * place))) & 63U] : '=';
  }
  return out;
}

/// Whether the operation is one that admission examines. @throws Error if Kubernetes has no such operation.
inline bool examines(const AdmissionOptions& options) {
  for (const std::string_view other : {"UPDATE", "DELETE", "CONNECT"}) {
    if (options.operation == other) return false;
  }
  if (options.operation == "CREATE") return true;
  throw Error({"admission", "operation"}, quote(options.operation) + " is not CREATE, UPDATE, DELETE or CONNECT");
}

}  // namespace detail

inline Json Admission::merge_patch() const { return detail::merge_diff(original, pod); }

/// One step of a webhook, such as a call of `Cluster::admit`.
using Admitter = std::function<Admission(const Json& pod, const AdmissionOptions& options)>;

/// Answers an AdmissionReview: passes its pod through `chain`, stopping at the first denial, and returns the
/// AdmissionReview to send back. Anything but the creation of a pod is allowed unchanged.
/// @throws Error if `request` is not an AdmissionReview.
inline Json review(const Json& request, const std::vector<Admitter>& chain) {
  const detail::Cursor root(request, {"AdmissionReview"});
  const detail::Cursor asked = root["request"].required();
  Json response = {{"uid", asked["uid"].required().text()}, {"allowed", true}};
  const AdmissionOptions options{asked["dryRun"].boolean(), asked["operation"].text("CREATE")};
  if (detail::examines(options) && asked["kind"]["kind"].text("Pod") == "Pod" && asked["subResource"].text().empty()) {
    // The object may lack the namespace that the request names. The chain needs it, and the patch must not add it.
    const Json& sent = asked["object"].required().json();
    const detail::Cursor metadata = asked["object"]["metadata"];
    const bool lend_namespace = metadata && !metadata["namespace"] && asked["namespace"];
    Admission verdict = Admission::unchanged(sent);
    if (lend_namespace) verdict.pod["metadata"]["namespace"] = asked["namespace"].text();
    for (const Admitter& step : chain) {
      if (verdict.allowed) verdict = verdict.then(step(verdict.pod, options));
    }
    if (!verdict.allowed) {
      response["allowed"] = false;
      response["status"] = {{"code", verdict.reason ? 503 : 403}, {"message", verdict.message}};
    } else {
      if (lend_namespace) verdict.pod["metadata"].erase("namespace");
      if (const Json patch = verdict.patch(); !patch.empty()) {
        response["patchType"] = "JSONPatch";
        response["patch"] = detail::base64(detail::dump(patch));
      }
    }
  }
  return {{"apiVersion", root["apiVersion"].text("admission.k8s.io/v1")},
          {"kind", "AdmissionReview"},
          {"response", response}};
}

}  // namespace gpualloc
