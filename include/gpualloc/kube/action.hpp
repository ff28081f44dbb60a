#pragma once

#include <cstdint>
#include <gpualloc/kube/json.hpp>
#include <string>
#include <string_view>

namespace gpualloc {

enum class Verb : std::uint8_t {
  apply,         ///< Server-side apply of `body`, forced.
  create,        ///< Create `body`.
  patch,         ///< `body` is a JSON merge patch.
  patch_status,  ///< The same, on the status subresource.
  remove,        ///< Delete the object.
  event,         ///< Record an Event about the object.
  host,          ///< Work that only the host can do.
};

constexpr std::string_view to_string(Verb verb) noexcept {
  switch (verb) {
    case Verb::apply: return "apply";
    case Verb::create: return "create";
    case Verb::patch: return "patch";
    case Verb::patch_status: return "patch-status";
    case Verb::remove: return "delete";
    case Verb::event: return "event";
    case Verb::host: return "host";
  }
  return "unknown";
}

/// What must still be true of the stored object for a write to be right. An empty part asks nothing.
struct Precondition {
  std::string uid{};
  std::string resource_version{};

  friend bool operator==(const Precondition&, const Precondition&) = default;
};

/// One write for the host to make. `body` is ready to send, and carries the write's precondition, if it has one.
struct Action {
  Verb verb{};
  std::string api_version{};
  std::string kind{};
  std::string ns{};  ///< Empty for a cluster-scoped object.
  std::string name{};
  Json body{};
  std::string reason{};         ///< Why, for a person.
  std::string cluster{};        ///< Where to write. Empty for the cluster that the controller runs in.
  Precondition precondition{};  ///< What `body` carries, for a host that builds its own requests.
  std::string field_manager{};  ///< For `Verb::apply`.
  std::string work{};  ///< For `Verb::host`: what to do, such as `test-cloud-connection`. `body` has its arguments.
  bool counts_retry = false;  ///< The write only counts or makes a retry, so it is due again on every pass.

  friend bool operator==(const Action&, const Action&) = default;
};

inline void to_json(Json& out, const Action& action) {
  out = {{"verb", to_string(action.verb)},
         {"api_version", action.api_version},
         {"kind", action.kind},
         {"namespace", action.ns},
         {"name", action.name},
         {"body", action.body},
         {"reason", action.reason}};
  out["cluster"] = action.cluster;
  Json& precondition = out["precondition"] = Json::object();
  if (!action.precondition.uid.empty()) precondition["uid"] = action.precondition.uid;
  if (const std::string& version = action.precondition.resource_version; !version.empty()) {
    precondition["resource_version"] = version;
  }
  out["field_manager"] = action.field_manager;
  out["work"] = action.work;
  out["counts_retry"] = action.counts_retry;
}

namespace detail {

/// The precondition that the `metadata` of a write's body carries.
inline Precondition precondition_in(const Json& metadata) {
  return {metadata.value("uid", ""), metadata.value("resourceVersion", "")};
}

/// A merge patch of the `metadata` of a Pod or Node.
inline Action patch_metadata(std::string_view kind, std::string_view ns, std::string_view name, Json metadata,
                             std::string reason) {
  Precondition precondition = precondition_in(metadata);
  return {.verb = Verb::patch,
          .api_version = "v1",
          .kind = std::string(kind),
          .ns = std::string(ns),
          .name = std::string(name),
          .body = {{"metadata", std::move(metadata)}},
          .reason = std::move(reason),
          .precondition = std::move(precondition)};
}

}  // namespace detail
}  // namespace gpualloc
