#pragma once

#include <gpualloc/kube/pod.hpp>
#include <map>
#include <memory>
#include <string>
#include <utility>

namespace gpualloc::detail {

/// The pods that `filter` has seen and `bind` may still name.
class FilteredPods {
 public:
  /// A node that was sent whole with the pod, passed, and is not listed.
  struct Guest {
    std::shared_ptr<const std::string> text;
    Time until;
  };
  struct Filtered {
    kube::Pod pod;
    Time until;
    std::map<std::string, Guest> guests;
  };

  /// A pod that is filtered again keeps its guests, since an autoscaler may ask between a scheduler's two calls.
  void add(const kube::Pod& pod, Time now, Time until) {
    for (; !by_end_.empty() && by_end_.begin()->first <= now; by_end_.erase(by_end_.begin())) {
      const auto at = pods_.find(by_end_.begin()->second);
      if (at != pods_.end() && at->second.until <= now) pods_.erase(at);
    }
    Filtered& own = pods_[pod.owner()];
    own.pod = pod;
    std::erase_if(own.guests, [&](const auto& guest) { return guest.second.until <= now; });
    keep(pod.owner(), until);
    std::erase_if(texts_, [](const auto& text) { return text.second.expired(); });
  }

  /// Pods that were sent the same node share its text. Requires that the pod was added.
  void add_guest(const Owner& pod, const std::string& name, std::string node) {
    std::shared_ptr<const std::string> text = texts_[name].lock();
    if (!text || *text != node) texts_[name] = text = std::make_shared<const std::string>(std::move(node));
    Filtered& own = pods_.at(pod);
    own.guests[name] = {std::move(text), own.until};
  }

  /// Requires that the pod was added.
  void keep(const Owner& pod, Time until) {
    pods_.at(pod).until = until;
    by_end_.emplace(until, pod);
  }

  [[nodiscard]] const Filtered* find(const Owner& pod) const {
    const auto at = pods_.find(pod);
    return at == pods_.end() ? nullptr : &at->second;
  }

 private:
  std::map<Owner, Filtered> pods_;
  std::multimap<Time, Owner> by_end_;
  std::map<std::string, std::weak_ptr<const std::string>> texts_;  // The newest of each guest.
};

}  // namespace gpualloc::detail
