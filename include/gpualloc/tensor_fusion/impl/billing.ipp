#pragma once

#include <algorithm>
#include <gpualloc/tensor_fusion/billing.hpp>
#include <gpualloc/tensor_fusion/detail/duration.hpp>
#include <gpualloc/tensor_fusion/detail/holder.hpp>
#include <gpualloc/tensor_fusion/detail/release.hpp>
#include <map>
#include <string>

namespace gpualloc {
namespace detail {

class TfBiller {
 public:
  TfBiller(const Snapshot& observed, Duration period, Time now, const tensor_fusion::BillingOptions& options)
      : observed_(&observed),
        keys_(options.domain),
        legacy_(options.legacy_status),
        period_(period),
        now_(now),
        models_(tf_provider_configs(observed)) {
    if (period < Duration::zero()) throw Error({"billing", "period"}, concat(period.count(), " ns is negative"));
    for (const Cursor& entry : Cursor(options.gpu_infos, {"billing", "gpu_infos"}).items()) {
      if (entry["costPerHour"]) prices_[entry["fullModelName"].required().text()] = money(entry["costPerHour"]);
    }
  }

  tensor_fusion::Billing run() && {
    for (const char* kind : {"GPU", "TensorFusionWorkload"}) std::ignore = observed_->find(kind, {});  // To be listed.
    bill_.findings = models_.findings();
    if (const auto wrong = tf_wrong_release(*observed_, keys_, legacy_)) bill_.findings.push_back(*wrong);
    each(observed_->labelled("Pod", keys_.component, "worker"), &TfBiller::add_worker);
    each(observed_->list("GPUNode"), &TfBiller::add_node);
    each(observed_->list("GPUPool"), &TfBiller::add_pool);
    std::ranges::sort(bill_.findings);
    bill_.findings.erase(std::unique(bill_.findings.begin(), bill_.findings.end()), bill_.findings.end());
    return std::move(bill_);
  }

 private:
  using Line = tensor_fusion::BillingLine;
  static constexpr double gibibyte = 1 << 30;

  /// Whole TFLOPS and bytes.
  struct Amount {
    double tflops = 0;
    double vram = 0;

    static Amount of(std::int64_t thousandths, std::int64_t bytes) {
      return {static_cast<double>(thousandths) / 1000, static_cast<double>(bytes)};
    }
    static Amount of(const TfResources& both) { return of(both.tflops.milli_value(), both.vram.value()); }
  };

  void each(const Snapshot::Objects& objects, void (TfBiller::*add)(const TfObject&)) {
    for (const Json* object : objects) {
      try {
        (this->*add)(TfObject(*object));
      } catch (const Error& cause) {
        const Error named({peek_label(kind_of(*object), *object)}, cause.problem());
        bill_.findings.push_back(finding("unreadable", cause.object().empty() ? named : cause));
      }
    }
  }

  /// A decimal number, which may follow a `$`.
  static double money(const Cursor& value, std::string_view otherwise = "0") {
    const std::string text = value.text().empty() ? std::string(otherwise) : value.text();
    const Json number = Json::parse(text.substr(text.starts_with('$') ? 1 : 0), nullptr, false);
    if (!number.is_number() || number.get<double>() < 0) throw value.expected("a price such as 0.5 or $0.5");
    return number.get<double>();
  }

  /// How much of the period the object existed, up to its deletion. Empty if it went before, or came after.
  [[nodiscard]] std::optional<double> hours_of(const TfObject& object) const {
    const Time begin = now_ < Time::min() + period_ ? Time::min() : now_ - period_;
    const Time first = std::max(begin, object.meta.created.value_or(begin));
    const Time last = std::min(now_, object["metadata"]["deletionTimestamp"].time().value_or(now_));
    if (last < first) return std::nullopt;
    return std::chrono::duration<double, std::ratio<3600>>(last - first).count();
  }

  void tag_name(Line& line, std::string_view what, const std::string& name) const {
    line.tags[concat(what, legacy_ ? "_name" : "")] = name;
  }

  void add_worker(const TfObject& object) {
    const TfPod pod(object.json());
    const auto hours = hours_of(pod);
    if (pod.stopped() || !hours) return;
    const TfHolder holder = TfHolder::of(pod.meta, keys_);
    const TfRequest asked = TfRequest::read(pod.meta, keys_);
    // v1.34.4's workers name no pool, QoS or count.
    static const Json none;
    const Json* workload = observed_->find("TensorFusionWorkload", {pod.meta.ns, holder.workload});
    const Json& spec = workload == nullptr ? none : member_of(*workload, "spec");
    const std::string pool = asked.pool.empty() ? tf_peek(spec, {"poolName"}) : asked.pool;
    std::string qos = tf_annotation(pod.json(), keys_.qos);
    if (qos.empty()) qos = tf_peek(spec, {"qos"});
    if (qos.empty()) qos = "medium";
    const std::int64_t count = holder.gpus.empty() ? asked.count : std::ssize(holder.gpus);

    const TfAmount capacity = capacity_of(holder);
    const Amount request = Amount::of(asked.request.tflops_on(capacity.tflops), asked.request.vram);
    const std::int64_t vram_limit = asked.limit.vram == 0 && !legacy_ ? capacity.vram : asked.limit.vram;
    const Amount limit = Amount::of(asked.limit.tflops_on(capacity.tflops), vram_limit);
    Line line{.measurement = "tf_worker_resources"};
    line.tags["namespace"] = pod.meta.ns;
    line.tags["qos"] = qos;
    tag_name(line, "pool", pool);
    tag_name(line, "worker", pod.meta.name);
    tag_name(line, "workload", holder.workload);
    line.fields["gpu_count"] = count;
    line.fields["tflops_request"] = request.tflops;
    line.fields["tflops_limit"] = limit.tflops;
    line.fields["vram_bytes_request"] = request.vram;
    line.fields["vram_bytes_limit"] = limit.vram;
    line.fields["raw_cost"] = *hours * static_cast<double>(count) * hourly_price(pod, pool, qos, request, limit);
    if (!legacy_) line.fields["ready"] = pod.ready();
    bill_.lines.push_back(std::move(line));
    if (!pod.meta.deleting) ++workers_[pool];
  }

  /// That of its first GPU; nothing while it has none.
  [[nodiscard]] TfAmount capacity_of(const TfHolder& holder) const {
    const Json* gpu = holder.gpus.empty() ? nullptr : observed_->find("GPU", {"", holder.gpus.front()});
    if (gpu == nullptr) return {};
    const TfObject known(*gpu);
    const Cursor capacity = known["status"]["capacity"];
    return {.tflops = tf_amount(capacity["tflops"], true), .vram = tf_amount(capacity["vram"], false)};
  }

  /// For one GPU. What the limit exceeds the request by is charged at the ratio `limitsOverRequests`.
  double hourly_price(const TfPod& pod, const std::string& pool_name, const std::string& qos, const Amount& request,
                      const Amount& limit) {
    const Json* found = observed_->find("GPUPool", {"", pool_name});
    if (found == nullptr) return unpriced({pod.label, keys_.gpu_pool}, quote(pool_name) + " is no GPUPool");
    const TfObject pool(*found);
    const Cursor config = pool["spec"]["qosConfig"];
    for (const Cursor& entry : config["pricing"].items()) {
      if (entry["qos"].text() != qos) continue;
      const double ratio = money(entry["limitsOverRequests"], "1");
      const auto charged = [&](double least, double most) { return least + (ratio * std::max(most - least, 0.0)); };
      const double price =
          (money(entry["requests"]["perFP16TFlopsPerHour"]) * charged(request.tflops, limit.tflops)) +
          (money(entry["requests"]["perGBOfVRAMPerHour"]) * charged(request.vram, limit.vram) / gibibyte);
      if (legacy_ || qos == "critical" || !is_protected(pod)) return price;
      const double surcharge = money(config["evictionProtectionPriceRatio"]);
      return price * (surcharge < 1 ? 1.2 : surcharge);
    }
    return unpriced({pool.label, "spec.qosConfig.pricing"}, "has no price for the QoS " + quote(qos));
  }

  [[nodiscard]] bool is_protected(const TfPod& pod) const {
    const auto span = tf_duration(pod.meta.annotation(keys_.eviction_protection).value_or(""));
    return span && pod.meta.created && now_ < after(*pod.meta.created, *span);
  }

  double unpriced(const Field& field, const std::string& problem) {
    bill_.findings.push_back(finding("unpriced", field, problem + ", so the cost is 0"));
    return 0;
  }

  double hourly_price(const TfObject& gpu) {
    const std::string name = gpu["status"]["gpuModel"].text();
    if (const TfModel* model = models_.find(name); model != nullptr && !model->price.empty()) {
      const Json price = model->price;
      return money(Cursor(price, {"GPU model " + printable(name), "costPerHour"}));
    }
    if (prices_.contains(name)) return prices_.at(name);
    return unpriced({"GPU model " + printable(name), "costPerHour"}, "is in no ProviderConfig and not in gpu_infos");
  }

  void add_node(const TfObject& node) {
    const auto hours = hours_of(node);
    if (!hours) return;
    const TfCapacity sums = TfCapacity::read(node["status"]);
    const Amount allocated = Amount::of(sums.total - sums.available);
    const Amount total = Amount::of(sums.total);
    const Amount oversold = Amount::of(sums.oversold);
    const Snapshot::Objects gpus = observed_->labelled("GPU", keys_.managed_by, node.meta.name);
    double price = 0;
    for (const Json* gpu : gpus) price += hourly_price(TfObject(*gpu));

    const auto percent = [](double part, double whole) { return whole > 0 ? 100 * part / whole : 0; };
    const std::string pool = tf_pool_of(node.meta, keys_);
    Line line{.measurement = "tf_node_metrics"};
    tag_name(line, "node", node.meta.name);
    tag_name(line, "pool", pool);
    if (!legacy_) line.tags["phase"] = node.phase();
    line.fields["allocated_tflops"] = allocated.tflops;
    line.fields["allocated_vram_bytes"] = allocated.vram;
    line.fields["allocated_tflops_percent"] = percent(allocated.tflops, total.tflops);
    line.fields["allocated_vram_percent"] = percent(allocated.vram, total.vram);
    line.fields["allocated_tflops_percent_virtual"] = percent(allocated.tflops, oversold.tflops);
    line.fields["allocated_vram_percent_virtual"] = percent(allocated.vram, oversold.vram);
    line.fields["gpu_count"] = std::ssize(gpus);
    line.fields["raw_cost"] = *hours * price * (legacy_ ? allocated.tflops : 1);
    bill_.lines.push_back(std::move(line));
    ++nodes_[pool];
  }

  void add_pool(const TfObject& pool) {
    Line line{.measurement = "tf_system_metrics"};
    tag_name(line, "pool", pool.meta.name);
    line.fields["total_workers_cnt"] = workers_[pool.meta.name];
    line.fields["total_nodes_cnt"] = nodes_[pool.meta.name];
    bill_.lines.push_back(std::move(line));
  }

  const Snapshot* observed_;
  tensor_fusion::Keys keys_;
  bool legacy_;
  Duration period_;
  Time now_;
  TfModels models_;
  std::map<std::string, double> prices_;  // By model, from the options.
  TfCounts workers_;                      // By pool.
  TfCounts nodes_;
  tensor_fusion::Billing bill_;
};

}  // namespace detail

namespace tensor_fusion {

GPUALLOC_DECL Billing billing(const Snapshot& observed, Duration period, Time now, const BillingOptions& options) {
  return detail::TfBiller(observed, period, now, options).run();
}

}  // namespace tensor_fusion
}  // namespace gpualloc
