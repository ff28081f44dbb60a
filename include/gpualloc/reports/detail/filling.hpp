#pragma once

#include <cmath>
#include <cstdint>
#include <gpualloc/reports/detail/experiment.hpp>
#include <gpualloc/reports/packing.hpp>
#include <random>
#include <string>
#include <vector>

// The experiment in which a cluster only fills.
namespace gpualloc::detail {

/// The pods, shuffled, and thinned or padded until they ask for 130% of the GPUs.
inline std::vector<std::size_t> filling_order(const Experiment& experiment, std::mt19937_64& random) {
  const std::vector<Trace::Pod>& pods = experiment.trace().pods;
  const std::int64_t limit = experiment.capacity() * 13 / 10;
  std::vector<std::size_t> order = shuffled(pods.size(), random);
  std::int64_t total = 0;
  for (const Trace::Pod& pod : pods) total += pod.demand();
  if (total > limit) {
    std::vector<bool> dropped(pods.size());
    for (const std::size_t pod : shuffled(pods.size(), random)) {
      if (total <= limit) break;
      total -= pods[pod].demand();
      dropped[pod] = true;
    }
    std::erase_if(order, [&](std::size_t pod) { return dropped[pod]; });
    return order;
  }
  for (std::size_t pod = below(pods.size(), random); total + pods[pod].gpu_milli <= limit;
       pod = below(pods.size(), random)) {
    order.push_back(pod);
    total += pods[pod].demand();
  }
  return order;
}

inline Packing run_filling(const Experiment& experiment, Fleet& fleet, std::uint64_t seed) {
  const auto percent = [&](std::int64_t share) {
    return 100 * static_cast<double>(share) / static_cast<double>(experiment.capacity());
  };
  std::mt19937_64 random(seed);
  const std::vector<std::size_t> order = filling_order(experiment, random);
  Experiment::add_nodes(fleet, experiment.trace().nodes, random);
  Packing result{.allocated = std::vector<double>(131), .pods = order.size()};
  std::vector<double> records(result.allocated.size());
  Outcomes all;
  Outcomes large;
  std::int64_t arrived = 0;
  std::int64_t allocated = 0;
  for (std::size_t at = 0; at < order.size(); ++at) {
    interruption_point();
    const Trace::Pod& pod = experiment.trace().pods[order[at]];
    const bool placed =
        static_cast<bool>(fleet.place(Owner("trace", std::to_string(at)), experiment.workloads()[order[at]]));
    arrived += pod.demand();
    allocated += placed ? pod.demand() : 0;
    all.add(placed);
    if (pod.gpus > 1) large.add(placed);
    if (const auto step = static_cast<std::size_t>(std::llround(percent(arrived))); step < records.size()) {
      result.allocated[step] += percent(allocated);
      records[step] += 1;
    }
    if (arrived > experiment.capacity()) continue;
    result.rejected_100 = all.rejected();
    result.large_rejected_100 = large.rejected();
  }
  result.rejected_130 = all.rejected();
  result.large_rejected_130 = large.rejected();
  for (std::size_t step = 0; step < records.size(); ++step) {  // On a small cluster, one pod can skip a step.
    if (records[step] > 0) {
      result.allocated[step] /= records[step];
    } else if (step > 0) {
      result.allocated[step] = result.allocated[step - 1];
    }
  }
  return result;
}

}  // namespace gpualloc::detail
