#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/backends/dra/claims_filter.hpp>
#include <gpualloc/cluster/detail/backends/dra/dra.hpp>
#include <gpualloc/cluster/detail/backends/dra/usage.hpp>
#include <gpualloc/cluster/detail/usage.hpp>
#include <iterator>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::dra::detail {

/// Dynamic Resource Allocation in a `Cluster`. It only advises: kube-scheduler allocates, and the claims tell what.
class ClaimsBackend final : public Backend {
 public:
  explicit ClaimsBackend(const ClusterState& state) : state_(&state) {}

  /// The books are told of nodes only once there is a slice, so that a cluster without DRA pays nothing for them.
  std::vector<FollowedKind> rows() {
    std::vector<FollowedKind> all = books_.rows();
    const auto nothing = [](const Json& /*object*/) { return false; };
    all.push_back(followed(
        {"", "Node", false, Requirement::nothing, meta_shape()}, nothing,
        [this](bool /*read*/, const Arrival& at) {
          if (const auto rank = has_nodes_ ? state_->pods.rank_of(at.id.name()) : std::nullopt)
            put_node(*state_->pods.listed()[*rank]);
        },
        [this](const Departure& at) { books_.erase_node(at.id.name()); }));
    all.push_back(followed(
        {std::string(keys::group), "ResourceSlice", false, Requirement::nothing, meta_shape()}, nothing,
        [this](bool /*read*/, const Arrival& /*at*/) {
          if (std::exchange(has_nodes_, true)) return;
          for (const NodeInfo* node : state_->pods.listed()) put_node(*node);
        },
        [](const Departure& /*at*/) {}));
    return all;
  }

  [[nodiscard]] std::string_view name() const noexcept override { return "DRA"; }
  void on_listing(bool begins) override { books_.set_listing(begins); }

  void admit(Subject& subject, const Companions& companions) const override {
    for (const Json* object : companions) {
      const std::string_view kind = text_in(*object, "kind");
      if (kind == "ResourceClaim" || kind == "ResourceClaimTemplate" || kind == "DeviceClass")
        subject.claim_objects.push_back(*object);
    }
    if (!has_nodes_ || state_->store->shown("ResourceClaim") || state_->omits("ResourceClaim")) return;
    const PodClaims asked = ClaimFinder(books_, *state_, subject).find();
    if (asked.doubt || (asked.claims.empty() && asked.resources.empty())) return;
    subject.notes.push_back(
        {"missing-kind", "the input has no ResourceClaim objects, so every device of DRA counts as idle"});
  }

  [[nodiscard]] std::unique_ptr<DeviceFilter> prepare(const Subject& subject, Scenario& scenario) const override {
    PodClaims asked = ClaimFinder(books_, *state_, subject).find();
    if (!asked.asks_by_name() && asked.resources.empty()) return nullptr;
    return std::make_unique<ClaimsFilter>(std::move(asked), books_, subject, scenario, scenario.overlay(*this));
  }

  [[nodiscard]] bool serves(std::string_view resource, const KnownNode& node) const override {
    const Inventory& inventory = *books_.inventory();
    NodeView spare;
    return inventory.class_serving(resource) != nullptr &&
           is_left_to_class(resource, node, view_of(inventory, node, spare));
  }

  void add_usage(Json::array_t& nodes) const override {
    each_device_entry(books_, [&](const std::string& node, Json entry) {
      const std::optional<Rank> rank = state_->pods.rank_of(node);
      Json& devices = (node.empty() ? shared_entry(nodes) : usage_entry(nodes, node))["devices"];
      const std::string status = entry["status"];
      std::string_view closed = rank ? closed_by(*state_->pods.listed()[*rank]) : "";
      if (status != "ready") closed = status;
      if (!closed.empty() && (entry["holders"].empty() || entry["free"]["memory"] > 0)) {
        Json& stranded = entry["stranded"] = entry["free"];
        stranded.erase("slots");
        stranded["reason"] = closed;
      }
      entry["index"] = devices.size();
      devices.push_back(std::move(entry));
    });
  }

  void add_namespaces(Json::array_t& rows) const override { add_namespace_rows(books_, rows); }
  void add_findings(std::vector<Finding>& found) const override {
    std::ranges::move(books_.findings(), std::back_inserter(found));
  }

  void inspect(Inspection& found) const override {
    const Store& store = *state_->store;
    if (!store.shown("Pod")) return;
    for (const auto& [id, claim] : books_.claims()) {
      for (const Consumer& one : claim.reserved_for) {
        if (!one.is_pod() || store.versions("Pod").find({id.ns(), one.name, one.uid}) != nullptr) continue;
        const std::string pod = object_label("pod", id.ns(), one.name);
        found.problems.push_back(finding("leaked", {claim.title(), "status.reservedFor"},
                                         concat("it is reserved for ", printable(pod), ", which is gone"), {pod}));
      }
    }
  }

 private:
  void put_node(const NodeInfo& node) { books_.put_node(node.known().name, node.known().labels); }

  /// For the devices that several nodes reach.
  static Json& shared_entry(Json::array_t& nodes) {
    Json& entry = usage_entry(nodes, "(shared)");
    entry["status"] = "ready";
    return entry;
  }

  const ClusterState* state_;
  Books books_{false};
  bool has_nodes_ = false;
};

}  // namespace gpualloc::dra::detail

GPUALLOC_DECL std::vector<gpualloc::detail::FollowedKind> gpualloc::detail::attach_dra(ClusterState& state) {
  const auto backend = std::make_shared<dra::detail::ClaimsBackend>(state);
  state.backends.push_back(backend);
  return backend->rows();
}
