#pragma once

#include <gpualloc/tensor_fusion/detail/gpu_book.hpp>
#include <gpualloc/tensor_fusion/detail/lookups.hpp>
#include <gpualloc/tensor_fusion/detail/shown_ports.hpp>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// What the pods of a snapshot hold of one pool's GPUs and of the node ports. Reading that costs as much as the
/// snapshot is large, so the passes over one snapshot share it, and each leaves it as it was.
class TfPinnedPool {
  /// The outcome of a search: one node, or none and the end of the refusal's message.
  struct Choice {
    std::vector<std::string> node{};
    std::string why_none{};
  };

 public:
  TfPinnedPool(const Snapshot& observed, const std::string& pool, const tensor_fusion::Keys& keys, PortRange ports)
      : book_(keys, 0), ports_(ports, std::nullopt) {
    book_.set_providers(tf_provider_configs(observed));
    for (const Json* gpu : observed.labelled("GPU", keys.gpu_pool, pool)) attempt([&] { add_gpu(*gpu); });
    for (const Json* pod : observed.list("Pod")) {
      if (!tf_has_stopped(*pod)) add_pod(*pod, keys);
    }
  }

  /// Why objects could not be read.
  [[nodiscard]] const std::vector<Error>& problems() const noexcept { return problems_; }

  struct Grant {
    TfGpuBook::Record gpus;
    Port port;
  };

  /// One pass's workers, which all ask for the same. They hold what they get until this ends.
  class Trial {
   public:
    /// `nodes` are those that they may go to, and `affinity` is a text that tells that set from others.
    Trial(TfPinnedPool& pool, kube::Meta worker, Candidates nodes, std::string affinity)
        : pool_(&pool), lock_(pool.in_use_), worker_(std::move(worker)), nodes_(nodes) {
      for (const auto& [key, value] : worker_.annotations) {
        if (!contains(key, "/gang-")) affinity += concat(key, '=', value.size(), ':', value);
      }
      choices_ = &pool.choices_[affinity];
    }
    Trial(const Trial&) = delete;
    Trial& operator=(const Trial&) = delete;
    ~Trial() {
      for (const Owner& id : owners_) {
        pool_->book_.release(id);
        pool_->ports_.release(id);
      }
    }

    [[nodiscard]] const TfGpuBook& book() const noexcept { return pool_->book_; }

    /// The next worker's GPUs and port. After a refusal there is no next worker.
    Result<Grant> add(const Snapshot& observed) {
      const std::size_t turn = owners_.size();
      const Owner& id = owners_.emplace_back(worker_.ns, concat('#', turn));
      const Result<TfGpuBook::Record> gpus = reserve(id, turn, observed);
      const Result<Port> port = gpus ? pool_->ports_.assign(id, gpus->node) : gpus.refusal();
      if (port) return Grant{*gpus, *port};
      pool_->book_.release(id);
      return port.refusal();
    }

   private:
    /// The same request finds the same nodes in every pass, so only the first searches. Quota is checked in each.
    Result<TfGpuBook::Record> reserve(const Owner& id, std::size_t turn, const Snapshot& observed) {
      const bool known = turn < choices_->size();
      const Candidates among = known ? Candidates((*choices_)[turn].node) : nodes_;
      Result<TfGpuBook::Record> held = pool_->book_.reserve(id, worker_, observed, never, among, "CompactFirst");
      if (held && !known) choices_->push_back({.node = {held->node}});
      if (held || held.refusal().reason != Reason::no_fit) return held;
      Refusal refusal = held.refusal();
      const std::string who = printable(object_label("pod", worker_));
      if (!known) choices_->push_back({.why_none = refusal.message.substr(who.size())});
      refusal.message = who + (*choices_)[turn].why_none;
      return refusal;
    }

    TfPinnedPool* pool_;
    std::scoped_lock<std::mutex> lock_;
    kube::Meta worker_;
    Candidates nodes_;
    std::vector<Choice>* choices_;
    std::vector<Owner> owners_;
  };

 private:
  template <class Step>
  bool attempt(Step step) {
    try {
      step();
      return true;
    } catch (const Error& cause) {
      problems_.push_back(cause);
      return false;
    }
  }

  void add_gpu(const Json& gpu) {
    if (const std::string ns = peek_meta(gpu, "namespace"); !ns.empty()) {
      throw Error({peek_label("GPU", gpu), "metadata.namespace"}, quote(ns) + " is set, and a GPU has none");
    }
    book_.set_gpu(peek_meta(gpu, "name"), &gpu);
  }

  /// A worker whose metadata cannot be read has its GPUs whole.
  void add_pod(const Json& pod, const tensor_fusion::Keys& keys) {
    kube::Meta meta;
    if (!attempt([&] { meta = TfObject(pod).meta; })) {
      meta.ns = peek_meta(pod, "namespace");
      meta.name = peek_meta(pod, "name");
      meta.labels[keys.component] = peek_label_value(pod, keys.component);
      meta.annotations[keys.gpu_ids] = join(tf_peek_gpus(pod, keys.gpu_ids, keys.gpu), ",");
      meta.annotations[keys.isolation] = "shared";
    }
    attempt([&] {
      const Owner id = owner_of("pod", meta);
      attempt([&] { book_.show(id, meta, tf_peek(pod, {"spec", "nodeName"})); });
      for (const auto& [node, port] : ShownPorts(kube::Pod::read(pod), keys, ports_).ports) {
        if (!node.empty()) ports_.restore(id, port, node).value();
      }
    });
  }

  std::mutex in_use_;
  TfGpuBook book_;
  PortAllocator ports_;
  std::vector<Error> problems_;
  std::map<std::string, std::vector<Choice>> choices_;  // By request, for its first worker, its second and so on.
};

}  // namespace gpualloc::detail
