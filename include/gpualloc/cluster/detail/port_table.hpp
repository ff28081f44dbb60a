#pragma once

#include <algorithm>
#include <gpualloc/core/finding.hpp>
#include <gpualloc/kube/pod.hpp>
#include <map>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

namespace gpualloc::detail {

/// A host port as kube-scheduler compares them.
struct HostPort {
  std::int32_t number = 0;
  std::string protocol{};
  std::string address{};  // Empty for every address.

  [[nodiscard]] bool clashes(const HostPort& other) const noexcept {
    return number == other.number && protocol == other.protocol &&
           (address.empty() || other.address.empty() || address == other.address);
  }
  [[nodiscard]] std::string text() const { return concat("host port ", number, '/', printable(protocol)); }
};

/// Those of the app containers and sidecars. An init container's are closed before the pod runs.
inline std::vector<HostPort> host_ports_of(const kube::Pod& pod) {
  std::vector<HostPort> ports;
  for (const kube::Container& container : pod.containers) {
    for (const kube::ContainerPort& port : container.ports) {
      if (port.host_port == 0 || container.role == Role::init) continue;
      ports.push_back({port.host_port, port.protocol.empty() ? "TCP" : port.protocol,
                       port.host_ip == "0.0.0.0" ? "" : port.host_ip});
    }
  }
  return ports;
}

/// The host ports that bound pods use on each node, whoever chose them.
class PortTable {
 public:
  PortTable() = default;
  PortTable(PortTable&&) noexcept = default;  // A copy would point into the original.
  PortTable& operator=(PortTable&&) noexcept = default;
  ~PortTable() = default;

  void set(const Owner& id, const kube::Pod& pod) {
    remove(id);
    if (pod.stopped() || pod.node_name.empty()) return;
    for (HostPort& port : host_ports_of(pod)) {
      const Key key{pod.node_name, port.number};
      by_owner_.emplace(id, uses_.emplace(key, Use{id, std::move(port)}));
    }
  }

  void remove(const Owner& id) {
    for (auto [at, end] = by_owner_.equal_range(id); at != end;) {
      const bool own = at->first.is(id);
      if (own) uses_.erase(at->second);
      at = own ? by_owner_.erase(at) : std::next(at);
    }
  }

  /// The pods that keep `port` from being opened on the node, sorted.
  [[nodiscard]] std::vector<Owner> holders(const std::string& node, const HostPort& port) const {
    std::vector<Owner> owners;
    for (auto [at, end] = uses_.equal_range({node, port.number}); at != end; ++at) {
      if (at->second.port.clashes(port)) owners.push_back(at->second.owner);
    }
    std::ranges::sort(owners);
    owners.erase(std::unique(owners.begin(), owners.end()), owners.end());
    return owners;
  }

  /// Calls `visit(node, port, holders)` for each port that several pods use on one node.
  template <class Visit>
  void each_clash(Visit visit) const {
    for (auto first = uses_.begin(), last = first; first != uses_.end(); first = last) {
      last = uses_.upper_bound(first->first);
      std::map<std::string, std::map<std::string, std::vector<Owner>>> users;  // By protocol and address.
      for (auto at = first; at != last; ++at)
        users[at->second.port.protocol][at->second.port.address].push_back(at->second.owner);
      for (auto& [protocol, addresses] : users) {
        for (auto& [address, owners] : addresses) {
          const HostPort port{first->first.second, protocol, address};
          std::ranges::sort(owners);
          const std::vector<Owner> all = address.empty() ? holders(first->first.first, port) : owners;
          if (all.front() != all.back()) visit(first->first.first, port, all);
          if (address.empty()) break;  // It clashes with every other.
        }
      }
    }
  }

 private:
  using Key = std::pair<std::string, std::int32_t>;
  struct Use {
    Owner owner;
    HostPort port;
  };
  using Uses = std::multimap<Key, Use>;

  Uses uses_;
  std::unordered_multimap<Owner, Uses::iterator, ByName, ByName> by_owner_;
};

}  // namespace gpualloc::detail
