#pragma once

#include <algorithm>
#include <gpualloc/tensor_fusion/detail/bought_nodes.hpp>
#include <gpualloc/tensor_fusion/detail/membership.hpp>
#include <gpualloc/tensor_fusion/detail/purchase.hpp>
#include <string>
#include <vector>

namespace gpualloc::detail {

/// The part of a pool's pass that buys nodes. What is on order is read from the claims, or in v1.34.4 from
/// the GPUNodes, and never remembered.
class TfProvisioning {
 public:
  static std::vector<TfInstanceType> catalogue(const Cursor& options) {
    std::vector<TfInstanceType> types;
    for (const Cursor& entry : options["instance_types"].items()) types.emplace_back(entry);
    return types;
  }

  explicit TfProvisioning(TfPass& pass)
      : pass_(&pass), provisioner_(pass.self["spec"]["nodeManagerConfig"]["nodeProvisioner"]) {
    const char* kind = pass.legacy ? "GPUNode" : "GPUNodeClaim";
    for (const TfObject& one : pass.read(pass.observed.labelled(kind, pass.keys.managed_by, pass.self.meta.name))) {
      if (!one.meta.deleting) pass.attempt([&] { pass.legacy ? count_gpu_node(one) : count_claim(one); });
    }
  }

  /// Whether a claim is still to be bound, those of this pass included.
  [[nodiscard]] bool waiting() const noexcept { return waiting_; }

  void run(const TfCapacity& have, bool running) {
    const Cursor config = pass_->self["spec"]["capacityConfig"];
    const TfSizes total = tf_sizes(have.total + pending_);
    TfSizes gap = shortfall(config["minResources"], total);
    if (gap == TfSizes{} && running) gap = shortfall(config["warmResources"], tf_sizes(have.available + pending_));
    if (gap == TfSizes{} || !pass_->all_read) return;

    TfSizes room = shortfall(config["maxResources"], total);
    if (!config["maxResources"]["tflops"]) room[0] = INT64_MAX;
    if (!config["maxResources"]["vram"]) room[1] = INT64_MAX;
    if (room[0] == 0 || room[1] == 0) return report_maximum(gap);
    const TfRequirements wanted(provisioner_["gpuRequirements"], pass_->keys);
    const std::vector<TfInstanceType> types = catalogue(pass_->options);
    const auto purchase = TfPurchase::choose(types, wanted, gap, room);
    if (!purchase) {
      throw provisioner_["gpuRequirements"].error("no priced type in the option instance_types meets them");
    }
    const std::int64_t count = std::min<std::int64_t>(purchase->count, 100);
    check_budget(hourly_cost_ + (Int128{count} * purchase->price));
    order(*purchase, count, wanted);
    if (purchase->covered < 1) {
      for (std::size_t at = 0; at < 2; ++at) gap[at] -= std::min(gap[at], purchase->count * purchase->type->sizes[at]);
      report_maximum(gap);
    }
  }

 private:
  void count_claim(const TfObject& claim) {
    hourly_cost_ += tf_millionths(claim["metadata"]["annotations"][pass_->keys.hourly_pricing]);
    if (claim.phase() == "Bound") return;
    waiting_ = true;
    pending_ =
        pending_ + TfResources{claim["spec"]["tflopsOffered"].quantity(), claim["spec"]["vramOffered"].quantity()};
  }

  /// From its first status on, what it offers is in the pool's total.
  void count_gpu_node(const TfObject& gpu_node) {
    if (!gpu_node["spec"]["costPerHour"].text().empty()) hourly_cost_ += tf_millionths(gpu_node["spec"]["costPerHour"]);
    if (!tf_is_bought(gpu_node.json()) || !gpu_node.phase().empty()) return;
    const Json offered = tf_offered_status(gpu_node);
    pending_ = pending_ + TfResources::read(Cursor(offered, {}), "total");
  }

  static TfSizes shortfall(const Cursor& bound, const TfSizes& have) {
    TfSizes gap = tf_sizes(TfResources::read(bound));
    for (std::size_t at = 0; at < 2; ++at) {
      if (gap[at] < 0) throw bound[at == 0 ? "tflops" : "vram"].expected("an amount from 0");
      gap[at] -= std::clamp<std::int64_t>(have[at], 0, gap[at]);
    }
    return gap;
  }

  void report_maximum(const TfSizes& missing) const {
    pass_->warn("shortfall", "MaxResourceConstraintReached",
                concat("maxResources leaves it short by ", missing[0], " TFLOPS and ", to_string(tf_bytes(missing[1])),
                       " of VRAM"));
  }

  void check_budget(Int128 hourly) const {
    const Cursor budget = provisioner_["budget"];
    if (budget["budgetExceedStrategy"].text("AlertOnly") != "AlertOnly") {
      throw budget["budgetExceedStrategy"].expected("AlertOnly, the only supported strategy");
    }
    for (const auto& [key, hours] :
         {std::pair("budgetPerDay", 24), {"budgetPerMonth", 730}, {"budgetPerQuarter", 2190}}) {
      if (!budget[key] || hourly * hours <= tf_millionths(budget[key])) continue;
      pass_->warn("over-budget", "BudgetExceeded",
                  concat("its nodes would cost more than its ", key, ", ", quote(budget[key].text())));
    }
  }

  [[nodiscard]] TfObject gpu_node_class() const {
    const Cursor name = provisioner_["nodeClass"];
    return pass_->referenced("GPUNodeClass", {"", name.text()}, name.path());
  }

  [[nodiscard]] Json node_class() const {
    if (tf_provisioning_mode(pass_->self) == "Karpenter")
      return provisioner_["karpenterNodeClassRef"].required().json();
    Json reference;
    reference["group"] = tensor_fusion::default_domain;
    reference["version"] = "v1";
    reference["kind"] = "GPUNodeClass";
    reference["name"] = gpu_node_class().meta.name;
    return reference;
  }

  /// The names come in a fixed order. A pass that has not yet seen the last one's claims tries to create those again,
  /// and fails, instead of buying twice.
  std::string unused_name() {
    for (;;) {
      std::string name = pass_->self.meta.name + '-';
      std::uint64_t bits = pass_->dice(concat("claim ", names_++));
      for (int letter = 0; letter < 8; ++letter, bits /= 26) {
        name += static_cast<char>('a' + (bits % 26));
      }
      const auto exists = [&](const char* kind) { return pass_->observed.find(kind, {"", name}) != nullptr; };
      if (!exists(pass_->legacy ? "GPUNode" : "GPUNodeClaim") && !exists("Node")) return name;
    }
  }

  void order(const TfPurchase& purchase, std::int64_t count, const TfRequirements& wanted) {
    if (count == 0) return;
    const tensor_fusion::Keys& keys = pass_->keys;
    Json claim = pass_->child("GPUNodeClaim", "", pass_->self);
    Json& labels = claim["metadata"]["labels"] = tf_pool_labels(pass_->self.meta.name, keys);
    Json& spec = claim["spec"];
    if (const std::string name = pass_->self.label_of(keys.managed_by); !name.empty()) {
      const TfObject cluster = pass_->referenced("TensorFusionCluster", {"", name}, keys.managed_by);
      const Cursor params = cluster["spec"]["computingVendor"]["params"];
      labels[keys.cluster] = name;
      if (params["defaultRegion"]) spec["region"] = params["defaultRegion"].text();
      for (const auto& [key, value] : params["extraParams"].text_map()) spec["extraParams"][key] = value;
    }
    if (const auto regions = wanted.values("region"); !regions.empty()) spec["region"] = regions.front();
    if (const auto zones = wanted.values("zone"); !zones.empty()) {
      spec["zone"] = zones[pass_->dice(concat("zone ", unix_seconds(pass_->now))) % zones.size()];
    }
    const std::string type = purchase.type->traits.at("type");
    spec["instanceType"] = type;
    spec["capacityType"] = wanted.spot() ? "Spot" : "OnDemand";
    spec["tflopsOffered"] = to_string(Quantity(purchase.type->sizes[0]));
    spec["vramOffered"] = to_string(tf_bytes(purchase.type->sizes[1]));
    spec["gpuDeviceOffered"] = purchase.type->gpus;
    spec["nodeClassRef"] = node_class();
    labels[keys.node_class] = tf_peek(spec, {"nodeClassRef", "name"});
    claim["metadata"]["annotations"][keys.hourly_pricing] = tf_six_decimals(purchase.price);
    for (std::int64_t made = 0; made < count; ++made) {
      claim["metadata"]["name"] = spec["nodeName"] = unused_name();
      const std::string why =
          concat("the pool is short of capacity, and ", printable(type), " is the cheapest way to add it");
      pass_->legacy ? create_gpu_node(claim, why) : pass_->create(claim, why);
    }
    waiting_ = true;
  }

  /// v1.34.4's form of a claim.
  void create_gpu_node(const Json& claim, const std::string& why) {
    const Json& spec = claim["spec"];
    Json parameters;
    for (const std::string& key : tf_list(
             "NodeName,Region,Zone,InstanceType,CapacityType,TFlopsOffered,VRAMOffered,GPUDeviceOffered,ExtraParams")) {
      for (const auto& [name, value] : spec.get_ref<const Json::object_t&>()) {
        if (lower(name) == lower(key)) parameters[key] = value;
      }
    }
    parameters["NodeClass"] = gpu_node_class().json();
    parameters["NodeClass"]["metadata"].erase("managedFields");
    Json made = pass_->child("GPUNode", peek_meta(claim, "name"), pass_->self);
    made["metadata"]["labels"] = claim["metadata"]["labels"];
    made["metadata"]["finalizers"].push_back(pass_->keys.finalizer);
    made["spec"]["manageMode"] = "Provisioned";
    made["spec"]["costPerHour"] = tf_annotation(claim, pass_->keys.hourly_pricing);
    made["spec"]["cloudVendorParam"] = dump(parameters);
    pass_->create(made, why);
    pass_->write_status(made, tf_offered_status(TfObject(made)), "it is new");
  }

  TfPass* pass_;
  Cursor provisioner_;
  TfResources pending_;
  Int128 hourly_cost_ = 0;
  std::uint64_t names_ = 0;
  bool waiting_ = false;
};

}  // namespace gpualloc::detail
