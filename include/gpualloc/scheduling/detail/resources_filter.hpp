#pragma once

#include <algorithm>
#include <functional>
#include <gpualloc/scheduling/detail/filter.hpp>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// Who counts an extended resource on a node.
enum class Counting : std::uint8_t {
  scheduler,  // kube-scheduler does, as for any plain device plugin.
  kubelet,    // Another scheduler shares it out. The kubelet still counts it, if the node lists it.
  nobody,
};

/// CPU, memory, the number of pods and every other counted resource, a plain device plugin's included.
class ResourcesFilter final : public Filter {
 public:
  /// It is asked only about a resource, other than CPU, memory and pods, of which the node has too little.
  using CountingOf = std::function<Counting(std::string_view resource, Rank rank)>;

  ResourcesFilter(const Resources& requests, const ResourceIds& ids, CountingOf counting_of)
      : Filter("NodeResourcesFit"), counting_of_(std::move(counting_of)) {
    for (const auto& [resource, amount] : requests) {
      if (amount == 0) continue;
      const ResourceId id = ids.find(resource).value_or(UINT32_MAX);
      wanted_.push_back({std::string(resource), id, counted_units(resource, amount), is_extended(resource)});
    }
    wanted_.push_back({"pods", ResourceIds::pods, 1, false});
  }

  void check(const NodeInfo& node, Rank rank, Objections& found) override {
    for (std::uint32_t at = 0; at < wanted_.size(); ++at) {
      const Wanted& wanted = wanted_[at];
      const NodeInfo::Counter counter = node.counter(wanted.id);
      if (wanted.amount <= counter.free() || (!counter.listed && wanted.id <= ResourceIds::pods)) continue;
      const Counting counting =
          wanted.id > ResourceIds::pods ? counting_of_(wanted.resource, rank) : Counting::scheduler;
      if (counting == Counting::nobody || (counting == Counting::kubelet && !counter.listed)) continue;
      Objection objection{reason_for(wanted.id), Cause::held, at, wanted.amount, counter.free()};
      if (wanted.amount > counter.allocatable) {
        const bool mendable = counting == Counting::kubelet || is_out_of_service(wanted, node.known());
        objection.cause = mendable ? Cause::out_of_service : Cause::hardware;
      }
      if (is_in_bytes(wanted.resource)) to_mebibytes(objection);
      found.push_back(objection);
    }
  }

  [[nodiscard]] const std::string& resource(const Objection& objection) const {
    return wanted_.at(objection.item).resource;
  }

  [[nodiscard]] std::vector<Owner> holders(const Objection& objection, const NodeInfo& node) const override {
    const ResourceId id = wanted_.at(objection.item).id;
    return largest_holders(node, [&](const PodInfo& pod) { return id == ResourceIds::pods ? 1 : pod.use_of(id); });
  }

  [[nodiscard]] std::string word(const Objection& objection, const KnownNode& node) const override {
    const Wanted& wanted = wanted_.at(objection.item);
    const std::string_view unit = wanted.id == ResourceIds::cpu ? "m" : is_in_bytes(wanted.resource) ? "Mi" : "";
    const std::string asked = concat(noun_for(objection), ": ", objection.wanted, unit, " wanted, ");
    const std::string free = concat(std::max<std::int64_t>(objection.free, 0), unit, " free");
    if (!wanted.extended) return asked + free;
    const KnownNode::Offer* offer = node.offer(wanted.resource);
    const std::int64_t allocatable = offer == nullptr ? 0 : offer->allocatable;
    if (objection.cause == Cause::held) return concat(asked, free, " of ", allocatable, " allocatable");
    if (objection.cause == Cause::out_of_service && allocatable == 0)
      return asked + "none allocatable; its device plugin is down, or every device is unhealthy";
    if (objection.cause == Cause::out_of_service) {
      return concat(asked, "only ", allocatable, " allocatable",
                    offer->capacity > allocatable ? concat(" of ", offer->capacity, "; the rest are unhealthy") : "");
    }
    if (allocatable > 0) return concat(asked, "and the node has only ", allocatable);
    const std::vector<std::string> others = related(wanted.resource, node);
    return asked + (others.empty() ? "and the node has none" : "and the node has " + printable(join(others, ", ")));
  }

  [[nodiscard]] std::string lack(const Objection& objection) const override {
    return objection.reason == Misfit::resource ? printable(resource(objection)) : Filter::lack(objection);
  }

 private:
  struct Wanted {
    std::string resource;
    ResourceId id;
    std::int64_t amount;
    bool extended;
  };

  static constexpr Misfit reason_for(ResourceId id) noexcept {
    if (id == ResourceIds::cpu) return Misfit::host_cpu;
    if (id == ResourceIds::memory) return Misfit::host_memory;
    return id == ResourceIds::pods ? Misfit::pod_count : Misfit::resource;
  }

  [[nodiscard]] std::string noun_for(const Objection& objection) const {
    return objection.reason == Misfit::pod_count ? "pods" : lack(objection);
  }

  /// Bytes were compared. Rounding what is wanted up and what is free down keeps the one above the other.
  static void to_mebibytes(Objection& objection) noexcept {
    objection.wanted = ((objection.wanted - 1) >> 20) + 1;
    objection.free >>= 20;
  }

  /// What the node offers in the same domain, as under another name or cut into MIG instances.
  static std::vector<std::string> related(std::string_view resource, const KnownNode& node) {
    std::vector<std::string> names;
    for (const KnownNode::Offer& offer : node.offers) {
      if (offer.capacity > 0 && offer.resource.starts_with(domain_of(resource))) names.push_back(offer.resource);
    }
    return names;
  }

  /// Whether the node has the devices, and they are unhealthy or their plugin is down. A plugin that has been down for
  /// some minutes leaves a capacity of 0, and one that never ran leaves only feature discovery's labels.
  static bool is_out_of_service(const Wanted& wanted, const KnownNode& node) {
    if (!wanted.extended) return false;
    const KnownNode::Offer* offer = node.offer(wanted.resource);
    if (offer != nullptr && offer->capacity > 0) return wanted.amount <= offer->capacity;
    const bool shown = offer != nullptr || discovered(node, wanted.resource, "present") == "true" ||
                       discovered(node, wanted.resource, "product");
    return shown && related(wanted.resource, node).empty();
  }

  std::vector<Wanted> wanted_;
  CountingOf counting_of_;
};

}  // namespace gpualloc::detail
