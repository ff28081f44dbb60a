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

/// One write for the host to make. `body` is ready to send, and carries the write's precondition, if it has one.
struct Action {
  Verb verb{};
  std::string api_version{};
  std::string kind{};
  std::string ns{};  ///< Empty for a cluster-scoped object.
  std::string name{};
  Json body{};
  std::string reason{};  ///< Why, for a person.

  friend bool operator==(const Action&, const Action&) = default;
};

inline void to_json(Json& out, const Action& action) {
  out = {{"verb", to_string(action.verb)},
         {"apiVersion", action.api_version},
         {"kind", action.kind},
         {"namespace", action.ns},
         {"name", action.name},
         {"body", action.body},
         {"reason", action.reason}};
}

namespace detail {

/// A merge patch of the `metadata` of a Pod or Node.
inline Action patch_metadata(std::string_view kind, std::string_view ns, std::string_view name, Json metadata,
                             std::string reason) {
  return {.verb = Verb::patch,
          .api_version = "v1",
          .kind = std::string(kind),
          .ns = std::string(ns),
          .name = std::string(name),
          .body = {{"metadata", std::move(metadata)}},
          .reason = std::move(reason)};
}

}  // namespace detail
}  // namespace gpualloc
