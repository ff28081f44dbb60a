#pragma once

#include <gpualloc/dpf/detail/ipam_spec.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace gpualloc {
namespace detail {

inline void require_namespace(const Cursor& object, std::string_view required) {
  const Cursor ns = object["metadata"]["namespace"];
  if (!required.empty() && ns.text() != required) throw ns.expected(printable(required));
}

inline void check_ipam_update(const Cursor& object, const IpamSpec& next, const IpamSpec& previous) {
  const Cursor mode = object["spec"][next.key()];
  const IpLayout<>& now = next.layout();
  const IpLayout<>& before = previous.layout();
  if (next.shared() != previous.shared()) throw mode.error(concat("cannot replace ", previous.key()));
  const Cursor space = mode[next.space_key()];
  if (now.space.address.is_ipv4() != before.space.address.is_ipv4()) {
    throw space.expected("of the family of " + to_string(before.space));
  }
  if (now.block_size != before.block_size || now.prefix_size != before.prefix_size) {
    const auto old_size = before.block_size ? before.block_size : before.prefix_size;
    throw mode[next.size_key()].error(concat("cannot change from ", *old_size, " to ", mode[next.size_key()].text()));
  }
  if (!now.space.range().contains(before.space.range())) {
    throw space.error(concat(to_string(now.space), " does not contain ", to_string(before.space)));
  }
  const Cursor quota = mode[next.quota_key()];
  if (now.quota.has_value() != before.quota.has_value()) {
    throw quota.error(now.quota ? "cannot be added later" : "cannot be removed");
  }
  if (now.quota < before.quota) throw quota.error(concat("cannot be lowered from ", *before.quota, " to ", *now.quota));
  const Uint128 growth = before.space.range().first.value - now.space.range().first.value;
  if (now.block_size && growth % static_cast<Uint128>(*now.block_size) != 0) {
    throw space.error(concat("grid-shift: growing from ", to_string(before.space), " to ", to_string(now.space),
                             " would move every block of ", *now.block_size,
                             ", and renumber nodes under running pods"));
  }
}

}  // namespace detail

namespace dpf {

/// Checks a DPUServiceIPAM, as an admission webhook would. With the `previous` object it is checked as an update, which
/// must keep the mode, the family, the block size and the grid, and may only grow the space and the quota. A previous
/// object that is itself invalid restricts nothing, so that it can be repaired.
/// @throws Error for the first fault, or if a `required_namespace` is given and the object is elsewhere.
inline void validate_ipam(const Json& object, const Json& previous = nullptr,
                          std::string_view required_namespace = {}) {
  const std::string label = detail::peek_label("DPUServiceIPAM", object);
  const detail::Cursor root(object, {label});
  const detail::IpamSpec spec(root);
  detail::require_namespace(root, required_namespace);
  if (previous.is_null()) return;
  std::optional<detail::IpamSpec> before;
  try {
    before.emplace(detail::Cursor(previous, {}));
  } catch (const Error&) {
    return;
  }
  detail::check_ipam_update(root, spec, *before);
}

}  // namespace dpf
}  // namespace gpualloc
