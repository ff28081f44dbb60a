#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <gpualloc/placement/detail/mix.hpp>
#include <gpualloc/placement/detail/shares.hpp>
#include <gpualloc/placement/strategy.hpp>
#include <span>
#include <tuple>
#include <vector>

namespace gpualloc::strategy {

/// Fragmentation Gradient Descent (Weng et al., USENIX ATC 2023): the placement that adds least to the free share that
/// a pod drawn from a target mix could not use. A node is taken to have devices of one kind, and a request for several
/// devices to want them whole.
class Fgd {
 public:
  static constexpr bool local = true;

  /// Learns the mix from the pods as they arrive.
  Fgd() = default;

  /// As published: the mix is the commonest shapes that cover 95% of `pods`, known in advance.
  explicit Fgd(std::span<const Workload> pods) : learns_(false) {
    std::vector<Shape> all;
    all.reserve(pods.size());
    for (const Workload& pod : pods) all.push_back(detail::Mix::shape_of(pod, false));
    const auto key = [](const Shape& shape) {
      static const Request none{.count = 0};
      const Request& asked = shape.ask ? shape.ask->request : none;
      return std::tie(shape.weight, shape.host.cpu, asked.memory, asked.percent, asked.cores, asked.count,
                      asked.models.allow);
    };
    const auto descending = [&](const Shape& a, const Shape& b) { return key(b) < key(a); };
    std::stable_sort(all.begin(), all.end(), descending);
    for (Shape& shape : all) {
      if (target_.empty() || target_.back().host != shape.host || target_.back().ask != shape.ask) {
        target_.push_back(std::move(shape));
      } else {
        target_.back().weight += 1;
      }
    }
    std::stable_sort(target_.begin(), target_.end(), descending);
    auto kept = target_.begin();
    for (double covered = 0; covered < 0.95 * static_cast<double>(pods.size()); ++kept) covered += kept->weight;
    target_.erase(kept, target_.end());
  }

  [[nodiscard]] double score(const NodeState& node, const Workload& workload, std::span<const Pick> picks) const {
    if (node.devices().empty()) return squashed(0);
    const Table& table = table_of(node);
    detail::FreeShares shares = detail::free_shares(node);
    const double before = table.for_cpu(node.host_free().cpu).fragments(shares);
    detail::take_shares(shares, node, picks);
    const double after = table.for_cpu(node.host_free().cpu - workload.host.cpu).fragments(shares);
    return squashed(before - after);
  }

  void rank(const NodeState& node, const Workload& workload, std::span<const Pick> candidates,
            std::span<double> ranks) const {
    const Table& table = table_of(node);
    detail::FreeShares shares = detail::free_shares(node);
    const double before = table.for_cpu(node.host_free().cpu).fragments(shares);
    const Row after = table.for_cpu(node.host_free().cpu - workload.host.cpu);
    for (std::size_t at = 0; at < candidates.size(); ++at) {
      const Position position = candidates[at].position;
      const DeviceState& device = node.devices()[position];
      if (at > 0 && detail::same_use(device, node.devices()[candidates[at - 1].position])) {
        ranks[at] = ranks[at - 1];
        continue;
      }
      const int left = detail::free_share(device, candidates[at].share.amounts());
      const int was = std::exchange(shares[position], left);
      ranks[at] = squashed(before - after.fragments(shares));
      shares[position] = was;
    }
  }

  bool observe(const Workload& workload, Nodes nodes) {
    if (!learns_ || !seen_.add(detail::Mix::shape_of(workload, false), nodes.size())) return false;
    target_ = seen_.shapes();
    tables_.clear();
    return true;
  }

 private:
  using Shape = detail::Mix::Shape;
  struct Table;

  /// A shape that wants more than one device.
  struct Several {
    std::int64_t count;
    std::int64_t cpu;
    double weight;
  };

  /// The part of the mix that a node has the CPU for.
  struct Row {
    const Table* table;
    const double* by_share;  // The weight of the one-device shapes that a free share of each level can serve.
    std::int64_t cpu;

    [[nodiscard]] double fragments(const detail::FreeShares& shares) const noexcept {
      double lost = 0;
      int idle = 0;
      for (const int share : shares) {
        lost += share * (1 - by_share[table->share_level[static_cast<std::size_t>(share)]]);
        idle += share == detail::whole_share ? 1 : 0;
      }
      for (const Several& shape : table->several) {
        if (shape.count <= idle && shape.cpu <= cpu) lost -= shape.weight * idle * detail::whole_share;
      }
      return lost;
    }
  };

  /// The mix on one kind of device, summed up so that a node costs one lookup for each device.
  struct Table {
    std::vector<std::int64_t> cpus;                                    // Distinct and ascending.
    std::array<std::uint16_t, detail::whole_share + 1> share_level{};  // How many distinct shares are at most this.
    std::vector<double> weights;                                       // By CPU level, then share level; cumulative.
    std::vector<Several> several;

    [[nodiscard]] std::size_t cpu_level(std::int64_t cpu) const noexcept {
      return static_cast<std::size_t>(std::upper_bound(cpus.begin(), cpus.end(), cpu) - cpus.begin());
    }
    [[nodiscard]] std::size_t width() const noexcept { return std::size_t{share_level.back()} + 1; }
    [[nodiscard]] Row for_cpu(std::int64_t cpu) const noexcept {
      cpu = std::max<std::int64_t>(cpu, 0);
      return {this, &weights[cpu_level(cpu) * width()], cpu};
    }
  };

  /// The published score: a change of fragmentation, through a sigmoid, in whole percent.
  static double squashed(double gain) noexcept {
    return std::abs(gain) < 1e-6 ? 50 : std::floor(100 / (1 + std::exp(-gain / detail::whole_share)));
  }

  [[nodiscard]] const Table& table_of(const NodeState& node) const {
    return tables_.get(node.devices().front(), [&](const DeviceState& like) { return make_table(like); });
  }

  [[nodiscard]] Table make_table(const DeviceState& like) const {
    Table table;
    double total = 0;
    for (const Shape& shape : target_) total += shape.weight;
    std::vector<std::pair<const Shape*, std::size_t>> singles;
    for (const Shape& shape : target_) {
      const int share = shape.ask ? detail::share_wanted(*shape.ask, like) : detail::unservable;
      if (share == detail::unservable) continue;
      if (shape.ask->request.count > 1) {
        table.several.push_back({shape.ask->request.count, shape.host.cpu, shape.weight / total});
        continue;
      }
      singles.emplace_back(&shape, static_cast<std::size_t>(share));
      table.share_level[singles.back().second] = 1;
      if (std::ranges::find(table.cpus, shape.host.cpu) == table.cpus.end()) table.cpus.push_back(shape.host.cpu);
    }
    std::sort(table.cpus.begin(), table.cpus.end());
    for (std::size_t share = 1; share < table.share_level.size(); ++share)
      table.share_level[share] += table.share_level[share - 1];

    const std::size_t width = table.width();
    table.weights.resize((table.cpus.size() + 1) * width);
    for (const auto& [shape, share] : singles) {
      const std::size_t row = table.cpu_level(shape->host.cpu) * width;
      table.weights[row + table.share_level[share]] += shape->weight / total;
    }
    // Sum along each row, then down each column.
    for (std::size_t at = 1; at < table.weights.size(); ++at) {
      if (at % width != 0) table.weights[at] += table.weights[at - 1];
    }
    for (std::size_t at = width; at < table.weights.size(); ++at) table.weights[at] += table.weights[at - width];
    return table;
  }

  std::vector<Shape> target_;
  detail::Mix seen_;
  mutable detail::ByKind<Table> tables_;
  bool learns_ = true;
};
static_assert(Strategy<Fgd>);

}  // namespace gpualloc::strategy
