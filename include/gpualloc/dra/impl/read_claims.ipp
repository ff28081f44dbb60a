#pragma once

#include <algorithm>
#include <gpualloc/dra/detail/fields.hpp>
#include <gpualloc/dra/detail/objects.hpp>
#include <gpualloc/kube/detail/objects.hpp>
#include <utility>

namespace gpualloc::dra::detail {

inline std::vector<std::string> read_selectors(const Cursor& list, Unsupported& unsupported) {
  std::vector<std::string> expressions;
  for (const Cursor& selector : at_most(32, list).items()) {
    unsupported.note_other_fields(selector, {"cel"});
    if (unsupported.sentence.empty()) expressions.push_back(selector["cel"]["expression"].required().text());
  }
  return expressions;
}

inline DeviceToleration read_device_toleration(const Cursor& source) {
  DeviceToleration toleration{source["key"].text(), source["effect"].text()};
  const std::string test = source["operator"].text();
  if (test.empty() || test == "Equal") {
    toleration.value = source["value"].text();
  } else if (test != "Exists") {
    throw source["operator"].expected("Equal or Exists");
  }
  return toleration;
}

inline Alternative read_alternative(std::string name, const Cursor& source, Unsupported& unsupported) {
  unsupported.note_other_fields(source, {"name", "deviceClassName", "selectors", "allocationMode", "count",
                                         "adminAccess", "tolerations", "capacity"});
  unsupported.note_other_fields(source["capacity"], {"requests"});
  const std::string mode = source["allocationMode"].text("ExactCount");
  if (mode != "ExactCount" && mode != "All")
    unsupported.note(source["allocationMode"], quote(mode) + " is not supported");
  Alternative alternative{
      .name = std::move(name),
      .criteria = {source["deviceClassName"].required().text(), read_selectors(source["selectors"], unsupported)},
      .count = mode == "All" ? 1 : source["count"].integer(1, 1, INT32_MAX),
      .all = mode == "All",
      .admin = source["adminAccess"].boolean(),
      .tolerations = source["tolerations"].json()};
  for (const auto& [key, amount] : at_most(32, source["capacity"]["requests"]).members()) {
    alternative.criteria.capacity.emplace_back(key, read_amount(amount));
  }
  for (const Cursor& one : at_most(16, source["tolerations"]).items()) {
    alternative.criteria.tolerations.push_back(read_device_toleration(one));
  }
  return alternative;
}

/// @throws Error if an earlier item of the list has the same name.
inline std::string read_unique_name(const Cursor& item, std::vector<std::string>& earlier) {
  std::string name = item["name"].required().text();
  if (name.empty() || contains(name, "/")) throw item["name"].expected("a name");
  if (std::ranges::find(earlier, name) != earlier.end()) throw item["name"].error(quote(name) + " is used twice");
  return earlier.emplace_back(std::move(name));
}

inline Request read_request(const std::string& name, const Cursor& source, Unsupported& unsupported) {
  const std::vector<Cursor> listed = at_most(most_alternatives, source["firstAvailable"]).items();
  Request request{.prioritized = !listed.empty()};
  if (const Cursor exactly = source["exactly"]) {
    if (request.prioritized) throw source.error("must have exactly or firstAvailable, not both");
    unsupported.note_other_fields(source, {"name", "exactly"});
    request.alternatives.push_back(read_alternative(name, exactly, unsupported));
  } else if (!request.prioritized) {  // Version v1beta1 has those fields in the request itself.
    if (!source["deviceClassName"]) throw source.error("must have exactly or firstAvailable");
    request.alternatives.push_back(read_alternative(name, source, unsupported));
  }
  std::vector<std::string> names;
  for (const Cursor& one : listed) {
    if (one["adminAccess"]) throw one["adminAccess"].error("is not allowed in firstAvailable");
    request.alternatives.push_back(read_alternative(concat(name, '/', read_unique_name(one, names)), one, unsupported));
  }
  return request;
}

inline std::vector<std::string> read_request_names(const Cursor& list, const ClaimSpec& spec) {
  std::vector<std::string> names;
  for (const Cursor& item : at_most(32, list).items()) {
    const std::vector<std::string> name(1, item.text());
    const auto has_it = [&](const Request& request) {
      return std::ranges::any_of(request.alternatives, [&](const Alternative& one) { return one.is_among(name); });
    };
    if (std::ranges::none_of(spec.requests, has_it)) throw item.expected("a request of this claim");
    names.push_back(name[0]);
  }
  return names;
}

inline Constraint read_constraint(const Cursor& source, const ClaimSpec& spec) {
  const bool distinct = static_cast<bool>(source["distinctAttribute"]);
  if (distinct && source["matchAttribute"])
    throw source.error("must have matchAttribute or distinctAttribute, not both");
  const std::string_view field = distinct ? "distinctAttribute" : "matchAttribute";
  const std::string name = source[field].required().text();
  if (!contains(name, "/")) throw source[field].expected("a name with its domain, such as gpu.nvidia.com/parentUUID");
  return {distinct, QualifiedName::of(name, {}), read_request_names(source["requests"], spec),
          concat(field, ' ', name)};
}

inline ClaimSpec read_claim_spec(const Cursor& source) {
  ClaimSpec spec;
  Unsupported unsupported;
  const Cursor devices = source["devices"];
  unsupported.note_other_fields(source, {"devices"});
  unsupported.note_other_fields(devices, {"requests", "constraints", "config"});
  std::vector<std::string> names;
  for (const Cursor& one : at_most(32, devices["requests"]).items()) {
    spec.requests.push_back(read_request(read_unique_name(one, names), one, unsupported));
  }
  for (const Cursor& one : at_most(32, devices["constraints"]).items()) {
    unsupported.note_other_fields(one, {"requests", "matchAttribute", "distinctAttribute"});
    if (unsupported.sentence.empty()) spec.constraints.push_back(read_constraint(one, spec));
  }
  for (const Cursor& one : at_most(32, devices["config"]).items()) {
    unsupported.note_other_fields(one, {"requests", "opaque"});
    spec.config.push_back({read_request_names(one["requests"], spec), one["opaque"].json()});
  }
  spec.unread = std::move(unsupported.sentence);
  return spec;
}

/// A stored claim holds its devices whatever its spec says.
inline std::shared_ptr<const ClaimSpec> read_stored_spec(const Cursor& source) {
  try {
    return std::make_shared<const ClaimSpec>(read_claim_spec(source));
  } catch (const Error& error) {
    return std::make_shared<const ClaimSpec>(ClaimSpec{.unread = error.what()});
  }
}

GPUALLOC_DECL std::shared_ptr<const Allocation> read_allocation(const Cursor& source, bool keep_written) {
  Allocation allocation;
  for (const Cursor& result : source["devices"]["results"].items()) {
    Held held{.request = result["request"].text(),
              .driver = result["driver"].required().text(),
              .pool = result["pool"].required().text(),
              .device = result["device"].required().text(),
              .admin = result["adminAccess"].boolean(),
              .shared = static_cast<bool>(result["shareID"])};
    for (const auto& [key, amount] : result["consumedCapacity"].members()) {
      held.consumed.emplace_back(key, read_amount(amount));
    }
    allocation.results.push_back(std::move(held));
  }
  if (const Cursor nodes = source["nodeSelector"]) allocation.nodes = ObjectSelector::of_nodes(nodes);
  if (keep_written) allocation.written = source.json();
  return std::make_shared<const Allocation>(std::move(allocation));
}

inline Claim read_claim_but_spec(const Cursor& root, bool keep_written) {
  Claim claim{.meta = read_meta(root, "default"),
              .api_version = root["apiVersion"].text("resource.k8s.io/v1"),
              .finalizers = read_texts(root["metadata"]["finalizers"])};
  claim.meta.labels = TextMap();
  claim.meta.annotations = TextMap();
  if (const Cursor allocation = root["status"]["allocation"])
    claim.allocation = read_allocation(allocation, keep_written);
  for (const Cursor& one : root["status"]["reservedFor"].items()) {
    for (const std::string_view key : {"name", "uid"}) {
      if (const std::size_t size = one[key].text().size(); size > 253 || (size == 0 && key == "name"))
        throw one[key].expected("a name of 1 to 253 bytes");
    }
    claim.reserved_for.push_back(
        {one["apiGroup"].text(), one["resource"].text(), one["name"].text(), one["uid"].text()});
  }
  return claim;
}

GPUALLOC_DECL Claim read_claim(const Json& object, bool keep_written) {
  const std::string label = peek_label("resourceclaim", object, "default");
  const Cursor root(object, {label});
  require_kind(root, "ResourceClaim");
  Claim claim = read_claim_but_spec(root, keep_written);
  claim.spec = read_stored_spec(root["spec"]);
  return claim;
}

GPUALLOC_DECL Claim read_asked_claim(const Json& object) {
  const bool is_template = text_in(object, "kind") == "ResourceClaimTemplate";
  const std::string label = peek_label(is_template ? "resourceclaimtemplate" : "resourceclaim", object, "default");
  const Cursor root(object, {label});
  if (!is_template) require_kind(root, "ResourceClaim");
  Claim claim = read_claim_but_spec(root, true);
  if (is_template) claim.meta = {.ns = claim.meta.ns, .generate_name = claim.meta.name};
  claim.spec =
      std::make_shared<const ClaimSpec>(read_claim_spec((is_template ? root["spec"] : root)["spec"].required()));
  return claim;
}

GPUALLOC_DECL ClaimTemplate read_claim_template(const Json& object) {
  const std::string label = peek_label("resourceclaimtemplate", object, "default");
  const Cursor root(object, {label});
  require_kind(root, "ResourceClaimTemplate");
  return {read_stored_spec(root["spec"]["spec"])};
}

GPUALLOC_DECL DeviceClass read_class(const Json& object) {
  const std::string label = peek_label("deviceclass", object);
  const Cursor root(object, {label});
  require_kind(root, "DeviceClass");
  const kube::Meta meta = read_meta(root);
  DeviceClass device_class{.name = meta.name, .created = meta.created};
  try {
    const Cursor spec = root["spec"];
    Unsupported unsupported;
    device_class.extended_resource = spec["extendedResourceName"].text();
    unsupported.note_other_fields(spec, {"selectors", "config", "extendedResourceName"});
    for (const std::string& text : read_selectors(spec["selectors"], unsupported))
      device_class.selectors.emplace_back(text);
    for (const Cursor& one : at_most(32, spec["config"]).items()) {
      unsupported.note_other_fields(one, {"opaque"});
      device_class.config.push_back(one["opaque"].json());
    }
    device_class.unread = std::move(unsupported.sentence);
  } catch (const Error& error) {
    device_class.unread = error.what();
  }
  return device_class;
}

}  // namespace gpualloc::dra::detail
