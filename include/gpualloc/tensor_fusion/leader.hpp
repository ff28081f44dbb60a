#pragma once

#include <algorithm>
#include <gpualloc/kube/action.hpp>
#include <gpualloc/kube/meta.hpp>
#include <gpualloc/ports/range.hpp>
#include <gpualloc/tensor_fusion/claims.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace gpualloc::detail {

/// @throws Error if `address` has anything that an IP address or a host name cannot, which could redirect a URL.
inline void require_host(std::string_view address, const Field& field) {
  const auto is_allowed = [](char letter) {
    return is_digit(letter) || (lower(letter) >= 'a' && lower(letter) <= 'z') || contains(".-:", {&letter, 1});
  };
  if (address.empty() || address.size() > 253 || !std::ranges::all_of(address, is_allowed)) {
    throw Error(field, quote(address) + " is not an IP address or a host name");
  }
}

}  // namespace gpualloc::detail

namespace gpualloc::tensor_fusion {

/// A follower POSTs here; the leader answers with `HostPorts::assign_forwarded`, as plain text.
inline constexpr std::string_view host_port_route = "/api/assign-host-port";
/// A follower GETs this; the leader answers with `Indices::next`, as plain text.
inline constexpr std::string_view index_route = "/api/assign-index";
/// Where the leader publishes its address.
inline constexpr std::string_view leader_config_map = "tensor-fusion-operator-leader-info";

/// The write by which a new leader publishes its address. @throws Error if that is malformed.
inline Action announce_leader(std::string_view address, std::string_view ns = "tensor-fusion-sys") {
  detail::require_host(address, {"leader", "address"});
  Json body;
  body["apiVersion"] = "v1";
  body["kind"] = "ConfigMap";
  body["metadata"]["name"] = leader_config_map;
  body["metadata"]["namespace"] = ns;
  body["data"]["leader-ip"] = address;
  return {.verb = Verb::apply,
          .api_version = "v1",
          .kind = "ConfigMap",
          .ns = std::string(ns),
          .name = std::string(leader_config_map),
          .body = std::move(body),
          .reason = "this replica now leads",
          .field_manager = "gpualloc"};
}

/// The address in that ConfigMap; empty while there is none. @throws Error if it is malformed.
inline std::optional<std::string> leader_address(const Json& config_map) {
  const std::string label = detail::peek_label("configmap", config_map);
  std::string address = detail::Cursor(config_map, {label})["data"]["leader-ip"].text();
  if (address.empty()) return std::nullopt;
  detail::require_host(address, {label, "data.leader-ip"});
  return address;
}

/// The URL of one of the two routes on the leader. @throws Error for another route or a malformed address.
inline std::string forward_url(std::string_view route, std::string_view address, std::string_view pod_name = {},
                               Port port = 8080) {
  detail::require_host(address, {"leader", "address"});
  if (route != host_port_route && route != index_route) {
    throw Error({"leader", "route"},
                detail::concat(detail::quote(route), " is not ", host_port_route, " or ", index_route));
  }
  const bool ipv6 = detail::contains(address, ":");
  std::string url = detail::concat("http://", ipv6 ? "[" : "", address, ipv6 ? "]:" : ":", port, route, "?podName=");
  for (const char letter : pod_name) {
    const auto byte = static_cast<unsigned char>(letter);
    if (detail::is_digit(letter) || (letter >= 'a' && letter <= 'z') || letter == '-' || letter == '.') {
      url += letter;
    } else {
      url += {'%', detail::hex_digits[byte >> 4U], detail::hex_digits[byte & 15U]};
    }
  }
  return url;
}

}  // namespace gpualloc::tensor_fusion
