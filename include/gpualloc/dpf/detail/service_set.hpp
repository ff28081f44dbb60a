#pragma once

// What chains and interfaces share: their child is a set made from the parent's `spec.template`.

#include <cstdint>
#include <gpualloc/dpf/detail/service_pass.hpp>
#include <string_view>

namespace gpualloc::detail {

inline Json render_set(const Pass& pass, std::string_view kind) {
  const Cursor from = pass.object["spec"]["template"].required();
  Json set = child_object(dpf::api_version, kind, pass.meta.ns, pass.meta.name, read_labels(from["metadata"]["labels"]),
                          from["metadata"]["annotations"].text_map());
  if (!from["spec"].required().json().is_object()) throw from["spec"].expected("a mapping");
  set["spec"] = from["spec"].json();
  return set;
}

/// Its own `Ready` is True, for the spec that it has and is to keep. A status that cannot be read is not ready.
inline bool is_set_ready(const Json& set, bool changing) {
  try {
    const Cursor root(set, {});
    const Conditions conditions(root["status"]["conditions"]);
    if (changing || !conditions.is_true("Ready")) return false;
    const std::int64_t generation = root["metadata"]["generation"].integer();
    const std::int64_t of_status = root["status"]["observedGeneration"].integer(generation);
    return conditions.find("Ready")->observed_generation.value_or(of_status) >= generation;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace gpualloc::detail
