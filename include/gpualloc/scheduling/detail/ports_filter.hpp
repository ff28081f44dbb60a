#pragma once

#include <algorithm>
#include <gpualloc/scheduling/detail/filter.hpp>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail {

class PortsFilter final : public Filter {
 public:
  explicit PortsFilter(std::vector<HostPort> wanted) : Filter("NodePorts"), wanted_(std::move(wanted)) {}

  void check(const NodeInfo& node, Rank /*rank*/, Objections& found) override {
    if (!node.has_ports()) return;
    for (const HostPort& port : wanted_) {
      const Owner* first = nullptr;
      for (const Resident& resident : node.pods()) {
        if (resident.pod->blocks(port) && (first == nullptr || *resident.owner < *first)) first = resident.owner;
      }
      if (first == nullptr) continue;
      found.push_back({Misfit::host_port, Cause::held, static_cast<std::uint32_t>(clashes_.size()), port.number});
      clashes_.push_back({&port, *first});
    }
  }

  [[nodiscard]] std::vector<Owner> holders(const Objection& objection, const NodeInfo& node) const override {
    const HostPort& port = *clashes_.at(objection.item).port;
    return largest_holders(node, [&](const PodInfo& pod) { return pod.blocks(port) ? 1 : 0; });
  }

  [[nodiscard]] std::string word(const Objection& objection, const KnownNode& /*node*/) const override {
    const Clash& clash = clashes_.at(objection.item);
    return concat(clash.port->text(), " is in use by ", pod_label(clash.holder));
  }

 private:
  struct Clash {
    const HostPort* port;
    Owner holder;
  };

  std::vector<HostPort> wanted_;
  std::vector<Clash> clashes_;
};

/// Calls `visit(port, holders)` for each port that several bound pods use on the node. The holders are sorted.
template <class Visit>
void each_port_clash(const NodeInfo& node, Visit visit) {
  if (!node.has_ports()) return;
  using ByAddress = std::map<std::string, std::vector<Owner>>;
  std::map<std::pair<std::int32_t, std::string>, ByAddress> users;  // By number and protocol.
  for (const Resident& resident : node.pods()) {
    if (!resident.pod->bound) continue;
    for (const HostPort& port : resident.pod->ports)
      users[{port.number, port.protocol}][port.address].push_back(*resident.owner);
  }
  for (auto& [port, addresses] : users) {
    // A port that is open on every address clashes with all the others.
    while (addresses.size() > 1 && addresses.begin()->first.empty()) {
      const std::vector<Owner> others = std::move(addresses.extract(std::next(addresses.begin())).mapped());
      addresses.begin()->second.insert(addresses.begin()->second.end(), others.begin(), others.end());
    }
    for (auto& [address, owners] : addresses) {
      std::sort(owners.begin(), owners.end());
      owners.erase(std::unique(owners.begin(), owners.end()), owners.end());
      if (owners.size() > 1) visit(HostPort{port.first, port.second, address}, owners);
    }
  }
}

}  // namespace gpualloc::detail
