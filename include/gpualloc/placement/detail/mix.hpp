#pragma once

#include <algorithm>
#include <cstddef>
#include <gpualloc/devices/workload.hpp>
#include <optional>
#include <vector>

namespace gpualloc::detail {

/// The shapes of the pods that have arrived, and how often each has. Its size is bounded, and old arrivals fade.
class Mix {
 public:
  /// A pod's CPU and memory, and its request for the most devices.
  struct Shape {
    HostAmounts host;
    std::optional<Ask> ask;
    double weight = 0;
  };

  [[nodiscard]] const std::vector<Shape>& shapes() const noexcept { return shapes_; }

  /// With `by_memory` false, pods that differ only in host memory are one shape.
  static Shape shape_of(const Workload& workload, bool by_memory) {
    Shape shape{{workload.host.cpu, by_memory ? workload.host.memory : 0}, std::nullopt, 1};
    for (const Ask& ask : workload.asks()) {
      if (!shape.ask || ask.request.count > shape.ask->request.count) shape.ask = Ask{ask.policy, ask.request};
    }
    if (shape.ask) shape.ask->request.ids = {};
    return shape;
  }

  /// Counts an arrival. Returns whether so many have come since it last said so that tables are worth making again:
  /// half as many again as before, and never more than a few thousand, or a few for each of the `nodes` that must
  /// then be scored again.
  bool add(Shape shape, std::size_t nodes) {
    const auto same = [&](const Shape& other) { return other.host == shape.host && other.ask == shape.ask; };
    if (const auto known = std::find_if(shapes_.begin(), shapes_.end(), same); known != shapes_.end()) {
      known->weight += 1;
    } else if (shapes_.size() < most_shapes) {
      shapes_.push_back(std::move(shape));
    } else {
      *std::ranges::min_element(shapes_, {}, &Shape::weight) = std::move(shape);
    }
    if (++arrivals_ % half_life == 0) {
      for (Shape& old : shapes_) old.weight /= 2;
    }
    if (arrivals_ < next_refresh_) return false;
    next_refresh_ = arrivals_ + std::clamp<std::size_t>(arrivals_ / 2, 1, std::max<std::size_t>(4096, 3 * nodes));
    return true;
  }

 private:
  static constexpr std::size_t most_shapes = 1024;
  static constexpr std::size_t half_life = 32'768;

  std::vector<Shape> shapes_;
  std::size_t arrivals_ = 0;
  std::size_t next_refresh_ = 0;
};

}  // namespace gpualloc::detail
