#pragma once

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <gpualloc/scheduling/detail/affinity_term.hpp>
#include <gpualloc/scheduling/detail/known_node.hpp>
#include <map>
#include <memory>
#include <span>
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

  friend auto operator<=>(const HostPort&, const HostPort&) = default;
};

/// Those of the app containers and sidecars, sorted. An init container's are closed before the pod runs.
inline std::vector<HostPort> host_ports_of(const kube::Pod& pod) {
  std::vector<HostPort> ports;
  for (const kube::Container& container : pod.containers) {
    for (const kube::ContainerPort& port : container.ports) {
      if (port.host_port == 0 || container.role == Role::init) continue;
      ports.push_back({port.host_port, port.protocol.empty() ? "TCP" : port.protocol,
                       port.host_ip == "0.0.0.0" ? "" : port.host_ip});
    }
  }
  std::sort(ports.begin(), ports.end());
  return ports;
}

/// What decides which of a namespace's quotas count a pod.
struct QuotaScopes {
  std::string priority_class{};
  bool terminating = false;  // It has a deadline. This has nothing to do with deletion.
  bool best_effort = false;
  bool cross_namespace = false;

  /// `requests` is the pod's total.
  static QuotaScopes of(const kube::Pod& pod, const Resources& requests) {
    const auto computes = [](const Resources& total) { return total.of("cpu") > 0 || total.of("memory") > 0; };
    const bool asks = computes(requests) && (pod.overhead.empty() || computes(sum_containers(pod, requests_of)) ||
                                             computes(pod_level_requests(pod)));
    return {pod.priority_class, pod.has_deadline, !asks && !computes(total_limits(pod)),
            crosses_namespaces(pod.pod_affinity) || crosses_namespaces(pod.pod_anti_affinity)};
  }

  friend bool operator==(const QuotaScopes&, const QuotaScopes&) = default;
};

/// Amounts by the keys of a ResourceQuota.
using QuotaAmounts = std::map<std::string, Milli, std::less<>>;

/// Something that a pod uses, or may use, and that nothing here counts.
struct Uncounted {
  enum class Kind : std::uint8_t {
    no_record,          // `what` is the vendor that it asks.
    unreadable_record,  // `what` is the vendor.
    unread_record,      // `what` is the annotation, which no enabled vendor reads.
    other_sharer,       // `what` is the scheduler that gave it a share.
    unreadable,         // `what` is empty.
  };
  Kind kind;
  std::string what;

  friend bool operator==(const Uncounted&, const Uncounted&) = default;
};

/// What made a bound pod, and what it would make again. The pods of one template share one.
struct Origin {
  std::string controller{};  // Its UID.
  std::string recipe{};      // JSON of the `spec`, `volumes` and `annotations`. Empty if nothing would replace the pod.
  bool daemon = false;
  bool mirror = false;
  bool grouped = false;
  bool refuses = false;  // An annotation forbids moving it, or with `consents` allows that.
  bool consents = false;
  bool local_data = false;

  [[nodiscard]] std::size_t hash() const noexcept {
    return TextHash{}(controller) ^ TextHash {}(recipe);
  }
  friend bool operator==(const Origin&, const Origin&) = default;
};

/// What the filters need of a pod that is on a node. It has no name, so that replicas can share one.
struct PodInfo {
  struct Use {
    ResourceId id;
    std::int64_t amount;  // In counted units, above 0.

    friend bool operator==(const Use&, const Use&) = default;
  };

  std::string ns{};
  TextMap labels{};
  boost::container::small_vector<Use, 6> uses{};
  std::vector<HostPort> ports{};
  std::vector<AffinityTerm> repels{};  // Its required anti-affinity.
  std::string repels_text{};
  QuotaScopes scopes{};
  QuotaAmounts quota_charge{};  // Only for a pod that the API server has not charged yet.
  std::vector<Uncounted> uncounted{};
  std::string elsewhere{};                 // Its node, if its devices are recorded on another.
  std::string last_toleration{};           // The key, if that is an extended resource that it asks for.
  std::shared_ptr<const Origin> origin{};  // Null unless it is bound and could be read.
  std::int32_t priority = 0;
  bool bound = false;
  bool terminating = false;
  bool has_claims = false;       // It is bound, and has ResourceClaims.
  bool shows_scheduler = false;  // It is a sign that the scheduler of the configuration is installed.

  /// `id_of(resource)` gives an optional id. @throws Error if its anti-affinity is malformed.
  template <class IdOf>
  void fill(const kube::Pod& pod, const Resources& held, IdOf id_of) {
    ns = pod.meta.ns;
    if (!pod.meta.labels.empty()) labels = pod.meta.labels;
    for (const auto& [resource, amount] : held) {
      if (const std::optional<ResourceId> id = amount > 0 ? id_of(resource) : std::nullopt)
        uses.push_back({*id, counted_units(resource, amount)});
    }
    ports = host_ports_of(pod);
    priority = pod.priority;
    terminating = pod.meta.deleting;
    scopes = QuotaScopes::of(pod, held);
    if (pod.pod_anti_affinity.is_null()) return;
    const std::string label = pod.title();
    const Cursor rules(pod.pod_anti_affinity, {label, "spec.affinity.podAntiAffinity"});
    repels = AffinityTerm::read_required(rules, ns, bound ? nullptr : &labels);
    if (!repels.empty()) repels_text = dump(pod.pod_anti_affinity);
  }

  [[nodiscard]] std::int64_t use_of(ResourceId id) const noexcept {
    const auto at = std::find_if(uses.begin(), uses.end(), [&](const Use& use) { return use.id == id; });
    return at == uses.end() ? 0 : at->amount;
  }

  [[nodiscard]] bool blocks(const HostPort& wanted) const {
    const auto same_number = std::ranges::equal_range(ports, wanted.number, {}, &HostPort::number);
    return std::ranges::any_of(same_number, [&](const HostPort& own) { return own.clashes(wanted); });
  }

  [[nodiscard]] std::size_t hash() const noexcept {
    std::size_t sum = static_cast<std::size_t>(priority);
    const auto mix = [&](std::size_t part) { sum = (sum * 1'000'003) ^ part; };
    for (const std::string* text : {&ns, &repels_text, &elsewhere, &scopes.priority_class}) mix(TextHash{}(*text));
    for (const auto& [key, value] : labels) mix(TextHash{}(key) + TextHash{}(value));
    for (const Use& use : uses) mix(use.id + static_cast<std::size_t>(use.amount));
    for (const HostPort& port : ports) mix(static_cast<std::size_t>(port.number) + TextHash{}(port.address));
    for (const Uncounted& one : uncounted) mix(TextHash{}(one.what));
    mix(std::hash<const Origin*>{}(origin.get()));
    return sum;
  }

  friend bool operator==(const PodInfo& a, const PodInfo& b) {
    const auto members = [](const PodInfo& pod) {
      return std::tie(pod.ns, pod.labels, pod.uses, pod.ports, pod.repels_text, pod.scopes, pod.quota_charge,
                      pod.uncounted, pod.elsewhere, pod.last_toleration, pod.priority, pod.bound, pod.terminating,
                      pod.has_claims, pod.shows_scheduler, pod.origin);
    };
    return members(a) == members(b);
  }
};

/// Gives equal pods one record between them.
template <class Record>
class RecordPool {
 public:
  std::shared_ptr<const Record> share(Record pod) {
    const std::size_t hash = pod.hash();
    for (auto [at, last] = records_.equal_range(hash); at != last; ++at) {
      if (auto known = at->second.lock(); known && *known == pod) return known;
    }
    if (records_.size() >= sweep_at_) {
      std::erase_if(records_, [](const auto& entry) { return entry.second.expired(); });
      sweep_at_ = (2 * records_.size()) + 64;
    }
    auto made = std::make_shared<const Record>(std::move(pod));
    records_.emplace(hash, made);
    return made;
  }

 private:
  std::unordered_multimap<std::size_t, std::weak_ptr<const Record>> records_;
  std::size_t sweep_at_ = 64;
};

}  // namespace gpualloc::detail
