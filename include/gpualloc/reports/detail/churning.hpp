#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <gpualloc/reports/detail/residents.hpp>
#include <gpualloc/reports/packing.hpp>
#include <map>
#include <random>
#include <string>
#include <tuple>
#include <vector>

namespace gpualloc::detail {

/// One run of the experiment in which pods also leave. Times are in seconds from its start.
class Churning {
 public:
  /// The experiment and the fleet must outlive it.
  Churning(const Experiment& experiment, const Churn& terms, Fleet& fleet, std::uint64_t seed)
      : pods_(&experiment.trace().pods),
        terms_(checked(terms)),
        random_(seed),
        nodes_(sample(experiment.trace().nodes, terms.most_nodes)),
        residents_(experiment, fleet, Experiment::add_nodes(fleet, nodes_, random_)) {
    for (const Trace::Node& node : nodes_) capacity_ += static_cast<double>(node.gpus * whole_share);
    choose_pods();
  }

  SteadyState run() {
    double arrival = exponential(gap_);
    double round = terms_.queue ? retry_period : end;
    while (std::min(arrival, round) < end) {
      interruption_point();
      advance_to(std::min(arrival, round));
      if (round <= arrival) {
        retry();
        round += retry_period;
      } else {
        arrive();
        arrival += exponential(gap_);
      }
    }
    for (const auto& [size, outcomes] : by_size_) {
      const auto [gpus, whole] = size;
      result_.lost_by_size.emplace_back(whole ? std::to_string(gpus) : "share", outcomes.rejected());
    }
    result_.lost = all_.rejected();
    result_.moves *= 100 / std::max(static_cast<double>(result_.pods), 1.0);
    result_.wait /= std::max(all_.offered - all_.refused, 1.0);
    result_.nodes = nodes_.size();
    return result_;
  }

 private:
  static constexpr double hour = 3600;
  static constexpr double warm_up = 6 * hour;
  static constexpr double end = 18 * hour;
  static constexpr double shortest_life = 60;
  static constexpr double longest_life = 6 * hour;
  static constexpr double retry_period = 30;
  static constexpr double patience = hour;
  static constexpr double most_balance = 32;  // Moves that can be saved up.

  struct Offer {
    Residents::Pod pod;
    double arrival = 0;
    double lifetime = 0;
  };

  /// A pod of the trace that may be drawn, and the first that asks for the same.
  struct Choice {
    const Trace::Pod* pod;
    std::size_t row;
  };

  static std::string shown(double number) {
    std::array<char, 32> text{};
    return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
  }

  static Churn checked(const Churn& terms) {
    if (!(terms.load > 0 && terms.load <= 10))
      throw Error({{}, "load"}, concat(shown(terms.load), " is not above 0 and at most 10; 1 asks for all the GPUs"));
    if (!(terms.moves >= 0 && terms.moves <= 1))
      throw Error({{}, "moves"}, concat(shown(terms.moves), " is not from 0 to 1; 0.05 is one move for 20 arrivals"));
    Experiment::require({}, "most_nodes", terms.most_nodes, 1, 1'000'000);
    return terms;
  }

  static std::vector<Trace::Node> sample(const std::vector<Trace::Node>& all, std::int64_t most) {
    const std::size_t stride = ((all.size() - 1) / static_cast<std::size_t>(most)) + 1;
    std::vector<Trace::Node> some;
    for (std::size_t at = 0; at < all.size(); at += stride) some.push_back(all[at]);
    return some;
  }

  /// Finds the pods that fit an empty node, and the gap between arrivals at which they make up the load.
  void choose_pods() {
    const double drawn_life =
        shortest_life + (hour * (std::exp(-shortest_life / hour) - std::exp(-longest_life / hour)));
    const auto by_request = [](const Trace::Pod* a, const Trace::Pod* b) {
      return std::tie(a->gpus, a->gpu_milli, a->cpu_milli, a->memory_mib, a->models) <
             std::tie(b->gpus, b->gpu_milli, b->cpu_milli, b->memory_mib, b->models);
    };
    std::map<const Trace::Pod*, std::size_t, decltype(by_request)> rows;
    double work = 0;
    for (std::size_t row = 0; row < pods_->size(); ++row) {
      interruption_point();
      const Trace::Pod& pod = (*pods_)[row];
      const auto holds = [&](const Trace::Node& node) {
        return pod.gpus <= node.gpus && pod.cpu_milli <= node.cpu_milli && pod.memory_mib <= node.memory_mib &&
               Residents::accepts(pod, node);
      };
      if (std::ranges::none_of(nodes_, holds)) continue;
      choices_.push_back({&pod, rows.try_emplace(&pod, row).first->second});
      by_size_[size_of(pod)];
      work += static_cast<double>(pod.demand()) * (pod.lifetime ? held_in_bounds(*pod.lifetime) : drawn_life);
      if (!pod.lifetime) ++result_.undated;
    }
    result_.left_out = pods_->size() - choices_.size();
    if (work == 0) throw Error({"trace", "pods"}, "none that asks for a GPU fits one of the nodes taken");
    gap_ = work / static_cast<double>(choices_.size()) / (terms_.load * capacity_);
    Experiment::require("trace", "pods in a run", std::llround(end / gap_), 0, Experiment::most_pods);
  }

  static double held_in_bounds(double lifetime) { return std::clamp(lifetime, shortest_life, longest_life); }
  static std::pair<std::int64_t, bool> size_of(const Trace::Pod& pod) noexcept {
    return {pod.gpus, pod.gpus != 1 || pod.gpu_milli == whole_share};
  }
  double exponential(double mean) { return -mean * std::log1p(-static_cast<double>(random_() >> 11U) * 0x1p-53); }

  void advance_to(double time) {
    now_ = time;
    for (; !departures_.empty() && departures_.begin()->first <= now_; departures_.erase(departures_.begin()))
      residents_.remove(departures_.begin()->second);
  }

  void arrive() {
    const auto [pod, row] = choices_[below(choices_.size(), random_)];
    const Offer offer{{arrivals_++, row}, now_, held_in_bounds(pod->lifetime.value_or(exponential(hour)))};
    result_.offered += share_of_time(offer);
    if (now_ >= warm_up) ++result_.pods;
    balance_ = std::min(balance_ + terms_.moves, most_balance);
    if (start(offer)) return;
    if (terms_.queue) {
      waiting_.push_back(offer);
    } else {
      count(offer, false);
    }
  }

  /// Nothing leaves during a round, so the like of a pod that has just been refused is not offered.
  void retry() {
    std::vector<bool> refused(pods_->size());
    std::vector<Offer> still;
    for (const Offer& offer : waiting_) {
      if (now_ - offer.arrival > patience) {
        count(offer, false);
      } else if (refused[offer.pod.row] || !start(offer)) {
        refused[offer.pod.row] = true;
        still.push_back(offer);
      }
    }
    waiting_ = std::move(still);
  }

  bool start(const Offer& offer) {
    if (!residents_.place(offer.pod) && !(make_room(offer) && residents_.place(offer.pod))) return false;
    departures_.emplace(now_ + offer.lifetime, offer.pod);
    result_.allocated += share_of_time(offer);
    count(offer, true);
    return true;
  }

  bool make_room(const Offer& offer) {
    const auto budget = static_cast<std::size_t>(balance_ + 1e-9);  // Twenty times 0.05 must make one.
    if (budget == 0 || (*pods_)[offer.pod.row].gpus == 0) return false;
    const auto moves = static_cast<double>(residents_.make_room(offer.pod, budget));
    balance_ = std::max(balance_ - moves, 0.0);
    if (now_ >= warm_up) result_.moves += moves;
    return moves > 0;
  }

  /// The percentage of the measured GPU time that the pod takes if it starts now.
  [[nodiscard]] double share_of_time(const Offer& offer) const {
    const double seconds = std::max(std::min(now_ + offer.lifetime, end) - std::max(now_, warm_up), 0.0);
    return 100 * static_cast<double>((*pods_)[offer.pod.row].demand()) * seconds / (capacity_ * (end - warm_up));
  }

  void count(const Offer& offer, bool placed) {
    if (now_ < warm_up) return;
    all_.add(placed);
    by_size_[size_of((*pods_)[offer.pod.row])].add(placed);
    if (placed) result_.wait += now_ - offer.arrival;
  }

  const std::vector<Trace::Pod>* pods_;
  Churn terms_;
  std::mt19937_64 random_;
  std::vector<Trace::Node> nodes_;
  Residents residents_;
  std::vector<Choice> choices_;
  double capacity_ = 0;
  double gap_ = 0;  // The mean time between arrivals.

  double now_ = 0;
  double balance_ = 0;
  std::size_t arrivals_ = 0;
  std::multimap<double, Residents::Pod> departures_;
  std::vector<Offer> waiting_;
  Outcomes all_;
  std::map<std::pair<std::int64_t, bool>, Outcomes> by_size_;
  SteadyState result_;  // Its means are sums until the end.
};

}  // namespace gpualloc::detail
