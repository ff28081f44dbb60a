#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/kube/follower.hpp>
#include <gpualloc/kube/pod_edit.hpp>
#include <gpualloc/tensor_fusion/detail/port_entry.hpp>
#include <gpualloc/tensor_fusion/detail/shown_ports.hpp>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc::tensor_fusion {

struct HostPortOptions {
  /// As in the operator's flags, the end is excluded. Without a range, that level is off.
  std::optional<std::string> node_range = "40000-42000";
  std::optional<std::string> cluster_range = "42000-62000";
  std::vector<Port> excluded{};
  std::string domain{default_domain};
  Duration reservation = default_reservation;  ///< How long a port waits for a stored pod to show it.
};

/// TensorFusion's host ports, kept in step with the pods. A port is reserved when it is handed out, confirmed when a
/// stored pod shows it, and free again when that pod has stopped or is gone. Ports that pods set by hand count too.
/// Not thread-safe.
class HostPorts : public detail::PodFollower {
 public:
  using Node = PortAllocator::Node;

  /// @throws Error if a range is malformed, the two overlap, or the reservation is not positive.
  explicit HostPorts(const HostPortOptions& options = {})
      : keys_(options.domain),
        ports_(range_of(options.node_range, "node_range"), range_of(options.cluster_range, "cluster_range"),
               options.excluded),
        reservation_(options.reservation) {
    if (reservation_ <= Duration::zero()) {
      throw Error({"host ports", "reservation"}, detail::concat(reservation_.count(), " ns is not positive"));
    }
  }

  /// Gives a pod labelled `host-port: auto` a cluster-level port, and a token by which it is known until it has a UID.
  /// A reinvocation, or another try under the same name, gets the same port. Any other pod passes unchanged.
  [[nodiscard]] Admission admit(const Json& pod, Time now, const AdmissionOptions& options = {}) {
    return detail::admit_with(pod, options, [&](kube::PodEdit& edit) { return examine(edit, now, options.dry_run); });
  }

  /// Reserves a port for the host to write to the pod's `port-number`. A pod with a name gets the same one again.
  /// Refused: `not_leader`, `not_ready`, `exhausted`.
  Result<Port> assign(const kube::Pod& pod, Time now, Node node = {}) {
    if (auto refusal = unready(pod.title())) return *std::move(refusal);
    if (const auto held = pod.meta.uid.empty() ? earlier_try(pod, node) : by_token(pod, node)) {
      return ports_.take(held->owner, held->port, node, deadline(now));
    }
    if (pod.meta.name.empty()) return ports_.assign(nameless(pod.meta, mint(now), unstored), node, deadline(now));
    return ports_.assign({pod.meta.ns, pod.meta.name, pod.meta.uid.empty() ? unstored : pod.meta.uid}, node,
                         deadline(now));
  }

  /// The leader's side of `host_port_route`. That call names no namespace, so each one reserves a new port.
  Result<Port> assign_forwarded(std::string_view pod_name, Time now) {
    const kube::Meta pod{.generate_name = std::string(pod_name)};
    if (auto refusal = unready(detail::object_label("pod", pod))) return *std::move(refusal);
    return ports_.assign(nameless(pod, mint(now), unstored), {}, deadline(now));
  }

  /// The follower's side: admits a pod with the port that the leader answered.
  [[nodiscard]] Admission admit_forwarded(const Json& pod, Port port) const {
    return detail::admit_with(pod, {}, [&](kube::PodEdit& edit) -> Result<> {
      if (!asks(edit.pod())) return {};
      if (!ports_.bitmap().range().contains(port)) {
        throw Error({edit.pod().title(), "hostPort"},
                    detail::concat(port, " is outside the cluster range ", to_string(ports_.bitmap().range())));
      }
      write(edit, {edit.pod(), keys_}, port);
      edit.remove_annotation(keys_.port_token);
      return {};
    });
  }

  /// Frees what was reserved for a pod whose write failed. False if that was nothing.
  bool cancel(const kube::Pod& pod) {
    const auto held = pod.meta.uid.empty() ? earlier_try(pod, {}) : by_token(pod, {});
    const bool admitted = held && ports_.cancel(held->owner);
    return (!pod.meta.name.empty() && ports_.cancel(pod.owner())) || admitted;
  }

  /// Frees all of a pod's ports now. Events do that by themselves. False if it had none.
  bool release(const kube::Pod& pod) {
    const bool reserved = cancel(pod);
    return (!pod.meta.name.empty() && ports_.release(pod.owner())) || reserved;
  }

  /// Frees one of a pod's ports now. False if it was free. Refused: `out_of_range`, `not_owner`.
  Result<bool> release(const kube::Pod& pod, Port port, Node node = {}) {
    const auto held = by_token(pod, node);
    return ports_.release(held && held->port == port ? held->owner : pod.owner(), port, node);
  }

  /// Frees every port of a node that is gone, and returns the owners that lost one.
  std::vector<Owner> drop_node(std::string_view node) { return ports_.drop_node(node); }

  /// Who holds what, and what is free. The UID of a pod that is not stored yet reads `token:...` or `unstored`.
  [[nodiscard]] const PortAllocator& ports() const noexcept { return ports_; }

 private:
  // These stand in for a UID, so that no event about an older pod of the same name can end the reservation.
  static constexpr std::string_view token_mark = "token:";
  static constexpr std::string_view unstored = "unstored";  // The pod will carry no token.

  static PortAllocator::Range range_of(const std::optional<std::string>& flag, std::string_view option) {
    return flag ? std::optional(detail::parse_port_flag(*flag, {"host ports", option})) : std::nullopt;
  }

  [[nodiscard]] bool asks(const kube::Pod& pod) const { return pod.meta.label(keys_.host_port) == "auto"; }
  [[nodiscard]] Time deadline(Time now) const noexcept { return detail::after(now, reservation_); }
  std::string mint(Time now) { return detail::concat(now.time_since_epoch().count(), '-', ++tokens_); }
  static Node level(const std::string& node) { return node.empty() ? Node() : Node(node); }

  /// No stored pod has a `#` in its name.
  static Owner nameless(const kube::Meta& pod, std::string_view token, std::string_view uid) {
    return {pod.ns, detail::concat(detail::printable(pod.generate_name, 58), '#', token), uid};
  }

  /// The reservation that the pod's token stands for. A token that was copied from a stored pod stands for none.
  [[nodiscard]] std::optional<PortHolding> by_token(const kube::Pod& pod, Node node) const {
    const auto token = pod.meta.annotation(keys_.port_token);
    if (node || !token || token->size() > 64) return std::nullopt;
    const std::string uid = detail::concat(token_mark, *token);
    std::vector<Owner> owners{nameless(pod.meta, *token, uid)};
    if (!pod.meta.name.empty()) owners.emplace_back(pod.meta.ns, pod.meta.name, uid);
    for (const Owner& owner : owners) {
      for (const PortHolding& held : ports_.holdings(owner)) {
        if (held.owner == owner && held.stage == Stage::reserved) return held;
      }
    }
    return std::nullopt;
  }

  /// The reservation of an earlier call for a pod that is not stored. Only one pod of a name can be, so they may share.
  /// A reservation on a port that a stored pod also shows is left where it is, for the try that it was made for.
  [[nodiscard]] std::optional<PortHolding> earlier_try(const kube::Pod& pod, Node node) const {
    if (auto held = by_token(pod, node); held || pod.meta.name.empty()) return held;
    for (const PortHolding& held : ports_.holdings(Owner(pod.meta.ns, pod.meta.name))) {
      const bool provisional = held.owner.uid() == unstored || held.owner.uid().starts_with(token_mark);
      if (!provisional || held.stage != Stage::reserved || level(held.node) != node) continue;
      if (ports_.holders(held.port, node).size() == 1) return held;
    }
    return std::nullopt;
  }

  /// The lowest free port that no other entry of the pod has set by hand.
  [[nodiscard]] std::optional<Port> lowest_free(const kube::Pod& pod, const detail::PortEntry& target) const {
    PortBitmap<> free = ports_.bitmap();
    const kube::ContainerPort* const own = &pod.containers[target.container].ports[target.position];
    for (const kube::Container& container : pod.containers) {
      for (const kube::ContainerPort& entry : container.ports) {
        if (&entry != own) std::ignore = free.take(static_cast<Port>(entry.host_port));
      }
    }
    return free.allocate();
  }

  Result<> examine(kube::PodEdit& edit, Time now, bool dry_run) {
    const kube::Pod& pod = edit.pod();
    if (!asks(pod)) return {};
    const detail::PortEntry entry(pod, keys_);
    if (auto refusal = unready(pod.title())) return *std::move(refusal);
    const auto earlier = earlier_try(pod, {});
    const auto port = earlier ? earlier->port : lowest_free(pod, entry);
    if (!port) {
      return Refusal{Reason::exhausted,
                     detail::concat(detail::printable(pod.title()), ": no available port on the cluster in ",
                                    to_string(ports_.bitmap().range())),
                     1, 0};
    }
    if (earlier && by_token(pod, {})) {
      if (!dry_run) ports_.take(earlier->owner, *port, {}, deadline(now)).value();
    } else if (dry_run) {
      edit.remove_annotation(keys_.port_token);
    } else {
      const std::string token = mint(now);
      const std::string uid = detail::concat(token_mark, token);
      const Owner owner =
          pod.meta.name.empty() ? nameless(pod.meta, token, uid) : Owner(pod.meta.ns, pod.meta.name, uid);
      if (earlier) ports_.cancel(earlier->owner);
      ports_.take(owner, *port, {}, deadline(now)).value();
      edit.annotate(keys_.port_token, token);
    }
    write(edit, entry, *port);
    return {};
  }

  void write(kube::PodEdit& edit, const detail::PortEntry& entry, Port port) const {
    edit.set_host_port(entry.container, entry.position, port);
    edit.annotate(keys_.port_number, std::to_string(port));
  }

  /// Ends the reservation on one port that was made, with no token, for this pod before it was stored.
  void end_provisional(const detail::Arrival& at, const kube::Pod& pod, Port port, Node node) {
    if (pod.stopped() && !at.first) return;                // Its port was free, and may have been given to a later pod.
    const Owner* first = ports_.first_holder(port, node);  // A reservation takes a free port.
    if (first == nullptr || first->uid() != unstored) return;
    const Owner holder = *first;
    if (holder.is_namesake(at.id) || detail::contains(holder.name(), "#"))
      std::ignore = ports_.release(holder, port, node);
  }

  void on_pod(const kube::Pod& pod, const detail::Arrival& at) override {
    const Owner& id = at.id;
    const detail::ShownPorts shown(pod, keys_, ports_);
    if (const auto held = by_token(pod, {}); held && shown.ports.contains({"", held->port})) ports_.cancel(held->owner);
    for (const auto& [node, port] : shown.ports) end_provisional(at, pod, port, level(node));
    if (pod.stopped()) {
      on_gone(id, false);
      return;
    }
    for (const auto& [node, port] : shown.ports) ports_.restore(id, port, level(node)).value();
    if (shown.problem) {
      at.findings.push_back(*shown.problem);
      return;
    }
    for (const PortHolding& held : confirmed(id)) {
      if (!shown.ports.contains({held.node, held.port})) std::ignore = ports_.release(id, held.port, level(held.node));
    }
    by_hand_.erase(id);
    if (!shown.assigned && !shown.ports.empty()) by_hand_.insert(id);
  }

  std::string on_gone(const Owner& id, bool missed) override {
    by_hand_.erase(id);
    std::vector<std::string> freed;
    for (const PortHolding& held : confirmed(id)) freed.push_back(detail::concat("port ", held.port));
    ports_.release(id, Stage::confirmed);
    if (!missed) ports_.cancel(id);
    return detail::join(freed, ", ");
  }

  [[nodiscard]] std::vector<PortHolding> confirmed(const Owner& id) const {
    std::vector<PortHolding> all = ports_.holdings(id);
    std::erase_if(all, [&](const PortHolding& held) { return held.stage != Stage::confirmed || !held.owner.is(id); });
    return all;
  }

  void on_expire(Time now) override { ports_.expire(now); }

  /// Pods that all chose one number by hand, as those of a DaemonSet do, are the scheduler's to keep apart.
  [[nodiscard]] Findings current_findings() const override {
    std::set<std::string> manual;
    for (const Owner& id : by_hand_) manual.insert(detail::pod_label(id));
    const auto is_manual = [&](const std::string& label) { return manual.contains(label); };
    Findings found = ports_.findings();
    const auto all_manual = [&](const Finding& one) {
      return is_manual(one.object) && std::ranges::all_of(one.others, is_manual);
    };
    std::erase_if(found, all_manual);
    return found;
  }

  Keys keys_;
  PortAllocator ports_;
  Duration reservation_;
  std::set<Owner> by_hand_;  // The pods that hold only ports of their own choice.
  std::uint64_t tokens_ = 0;
};

}  // namespace gpualloc::tensor_fusion
