// What every vendor reads from a node and a stored pod: inventories, handshakes, allocation and MIG records.
// The input is {"node": ..., "pod": ...}.

#include <gpualloc/vendors/config.hpp>
#include <gpualloc/vendors/detail/mig.hpp>

#include "../document.hpp"

namespace fuzz::records {
namespace {

/// The same devices in the JSON register must read as they do from the CSV one.
void compare_registers(std::string_view text) {
  const auto devices = attempt([&] { return detail::read_csv_register(text, {}); });
  if (!devices) return;
  Json list = Json::array();
  for (const Device& one : *devices) {
    list.push_back(Json::object_t{{"id", one.id},
                                  {"count", one.slots},
                                  {"devmem", one.memory},
                                  {"devcore", one.cores},
                                  {"type", one.model},
                                  {"numa", one.numa},
                                  {"health", one.healthy},
                                  {"index", one.index},
                                  {"mode", one.mode}});
  }
  require(detail::read_json_register(list.dump(), {}, nullptr) == *devices, "both registers read alike");
}

void rewrite_record(std::string_view text) {
  std::vector<Grant> grants;
  if (!attempt([&] { return detail::read_record(text, "word", grants, {}); })) return;
  std::string record;
  std::size_t entries = 0;
  for (const Grant& grant : grants) {
    for (; entries < grant.container; ++entries) record += ';';
    detail::append_grant(record, grant.device, "word", grant.share.memory, grant.share.cores);
  }
  std::vector<Grant> again;
  detail::read_record(record, "word", again, {});
  require(again == grants, "a record reads back");
}

bool check(const Json& input) {
  static const Config config = hami_config(parse_json(R"({"iluvatar": {}})"));
  const kube::Node node = kube::Node::read(part(input, "node"));
  const kube::Pod pod = kube::Pod::read(part(input, "pod"));
  for (const auto& [key, value] : node.meta.annotations) compare_registers(value);
  for (const auto& [key, value] : pod.meta.annotations) rewrite_record(value);
  attempt([&] { return detail::read_mig_reservations(pod); });
  bool has_devices = false;
  for (const Vendor& vendor : config.vendors) {
    for (const Device& device : attempt([&] { return vendor.inventory(node); }).value_or(std::vector<Device>())) {
      has_devices = true;
      std::string record;
      std::vector<Grant> grants;
      detail::append_grant(record, device.id, vendor.word(), device.memory, device.cores);
      require(detail::read_record(record, vendor.word(), grants, {}) == 1 && grants.size() == 1 &&
                  grants[0].device == device.id,
              "a whole device fits in a record, and its id stays within it");
    }
    attempt([&] { return vendor.handshake(node); });
    attempt([&] { return vendor.grants(pod); });
  }
  return has_devices;
}

const Registration registration("records", on_document<check>);

}  // namespace
}  // namespace fuzz::records
