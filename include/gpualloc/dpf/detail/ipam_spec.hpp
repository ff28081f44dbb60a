#pragma once

#include <cstdint>
#include <gpualloc/dpf/detail/child.hpp>
#include <gpualloc/dpf/detail/ip_json.hpp>
#include <gpualloc/dpf/keys.hpp>
#include <gpualloc/ip/exclusion_calculator.hpp>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpualloc::detail {

inline constexpr OwnerLabels ipam_owner{dpf::ipam_name_label, dpf::ipam_namespace_label};

/// A DPUServiceIPAM's spec, read and checked. The constructor throws `Error` if it is invalid.
class IpamSpec {
 public:
  explicit IpamSpec(const Cursor& object)
      : key_(find_key(object)),
        layout_(read_layout(object["spec"][key_])),
        calculator_(checked(object["spec"][key_])),
        pool_(render(object)) {}

  [[nodiscard]] bool shared() const noexcept { return key_ == "subnet" || key_ == "ipv4Subnet"; }
  [[nodiscard]] const IpLayout<>& layout() const noexcept { return layout_; }
  [[nodiscard]] const ExclusionCalculator<>& calculator() const noexcept { return calculator_; }
  /// What all its pools share: everything but the exclusions.
  [[nodiscard]] const Json& pool() const noexcept { return pool_; }

  /// The key under `spec` that holds the layout, and that layout's keys.
  [[nodiscard]] std::string_view key() const noexcept { return key_; }
  [[nodiscard]] std::string_view space_key() const noexcept { return shared() ? "subnet" : "network"; }
  [[nodiscard]] std::string_view size_key() const noexcept { return shared() ? "perNodeIPCount" : "prefixSize"; }
  [[nodiscard]] std::string_view quota_key() const noexcept {
    return shared() ? "blocksPerDPUCluster" : "subnetsPerDPUCluster";
  }

 private:
  static std::string_view find_key(const Cursor& object) {
    require_kind(object, "DPUServiceIPAM");
    const Cursor spec = object["spec"].required();
    std::vector<std::string_view> keys;
    for (const std::string_view key : {"subnet", "network", "ipv4Subnet", "ipv4Network"}) {
      if (spec[key]) keys.push_back(key);
    }
    if (keys.size() == 1) return keys.front();
    throw spec.error("must have exactly one of subnet, network, ipv4Subnet and ipv4Network, but has " +
                     (keys.empty() ? "none" : join(keys, " and ")));
  }

  [[nodiscard]] IpLayout<> read_layout(const Cursor& mode) const {
    IpLayout<> layout{.space = read_prefix(mode[space_key()]),
                      .quota = read_optional(mode[quota_key()]),
                      .excluded = read_ranges(mode["excludeRanges"])};
    (shared() ? layout.block_size : layout.prefix_size) = mode[size_key()].required().integer();
    if (shared()) {
      layout.gateway = read_address(mode["gateway"]);
      return layout;
    }
    if (const Cursor index = mode["gatewayIndex"]) layout.gateway_index = index.integer(0, 0, INT32_MAX);
    for (const Cursor& item : mode["exclusions"].items()) {
      const IpAddress<> address = read_address(item);
      layout.excluded.push_back({address, address});
    }
    for (const auto& [node, prefix] : mode["allocations"].members()) {
      layout.static_prefixes.emplace(node, read_prefix(prefix));
    }
    return layout;
  }

  /// The calculator names a member of the layout; the user needs the field of the object.
  [[nodiscard]] ExclusionCalculator<> checked(const Cursor& mode) const {
    try {
      return ExclusionCalculator<>(layout_);
    } catch (const Error& cause) {
      const std::string_view field = cause.field();
      if (field.starts_with("excluded[")) {
        std::vector<Cursor> items = mode["excludeRanges"].items();
        for (const Cursor& item : mode["exclusions"].items()) items.push_back(item);
        throw items.at(to_integer<std::size_t>(trim(field.substr(8), "[]")).value_or(0)).error(cause.problem());
      }
      for (const auto& [node, prefix] : mode["allocations"].members()) {
        if (field == printable(concat("static_prefixes.", node))) throw prefix.error(cause.problem());
      }
      const std::map<std::string_view, std::string_view> keys{
          {"space", space_key()}, {"quota", quota_key()}, {"gateway", "gateway"}, {"gateway_index", "gatewayIndex"}};
      throw mode[keys.contains(field) ? keys.at(field) : size_key()].error(cause.problem());
    }
  }

  [[nodiscard]] Json render(const Cursor& object) const {
    const Cursor spec = object["spec"];
    const Cursor mode = spec[key_];
    const Cursor other_name = object["metadata"]["annotations"][dpf::pool_name_annotation];
    if (!other_name.text().empty() && !is_dns_name(other_name.text())) throw other_name.expected("an object's name");
    Json pool =
        child_object(dpf::pool_api_version, shared() ? "IPPool" : "CIDRPool", object["metadata"]["namespace"].text(),
                     (other_name.text().empty() ? object["metadata"]["name"] : other_name).text(),
                     ipam_owner.added_to(read_labels(spec["metadata"]["labels"]), object),
                     spec["metadata"]["annotations"].text_map());
    Json& out = pool["spec"];
    out[shared() ? "subnet" : "cidr"] = mode[space_key()].text();
    out[shared() ? "perNodeBlockSize" : "perNodeNetworkPrefix"] = mode[size_key()].integer();
    if (shared()) out["gateway"] = mode["gateway"].text();
    if (layout_.gateway_index) out["gatewayIndex"] = *layout_.gateway_index;
    for (const auto& [node, prefix] : layout_.static_prefixes) {
      Json& entry = out["staticAllocations"].emplace_back();
      entry["nodeName"] = node;
      entry["prefix"] = to_string(prefix);
    }
    static_cast<void>(ObjectSelector::of_labels(spec["dpuClusterSelector"]));
    if (const Cursor selector = spec["nodeSelector"]) {
      static_cast<void>(ObjectSelector::of_nodes(selector));
      static_cast<void>(selector["nodeSelectorTerms"].required());
      out["nodeSelector"] = selector.json();
    }
    render_routes(mode, out);
    return pool;
  }

  void render_routes(const Cursor& mode, Json& out) const {
    const bool is_default = mode["defaultGateway"].boolean();
    if (is_default) out["defaultGateway"] = true;
    for (const Cursor& route : mode["routes"].items()) {
      const IpPrefix<> target = read_prefix(route["dst"]);
      if (target.address.is_ipv4() != layout_.space.address.is_ipv4()) {
        throw route["dst"].expected("of the family of " + to_string(layout_.space));
      }
      if (is_default && target.length == 0) throw route["dst"].expected("allowed beside defaultGateway");
      out["routes"].emplace_back()["dst"] = route["dst"].text();
    }
    for (const std::string_view key : {"defaultGateway", "routes"}) {
      if (out.contains(key) && !shared() && !layout_.gateway_index) throw mode[key].error("needs a gatewayIndex");
    }
  }

  std::string_view key_;
  IpLayout<> layout_;
  ExclusionCalculator<> calculator_;
  Json pool_;
};

}  // namespace gpualloc::detail
