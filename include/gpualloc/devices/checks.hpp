#pragma once

#include <gpualloc/devices/search.hpp>

namespace gpualloc::detail {

/// The cores that the policy takes a device to have.
template <class Trial>
constexpr std::int64_t cores_of(const Trial& trial) noexcept {
  if constexpr (requires { trial.policy.cores_of(trial.device); }) {
    return trial.policy.cores_of(trial.device);
  } else {
    return trial.device.total.cores;
  }
}

}  // namespace gpualloc::detail

/// The checks that policies list. One of your own is a struct with the same static `test`, given a `Trial`.
namespace gpualloc::check {

constexpr Checked fail_if(bool failed, const Shortfall& why) noexcept { return failed ? Checked(why) : std::nullopt; }

/// The device is healthy and not cordoned.
struct Health {
  static constexpr Checked test(const auto& trial) noexcept {
    if (!trial.device.healthy) return Shortfall{Misfit::not_healthy};
    return fail_if(trial.device.cordoned, {Misfit::cordoned});
  }
};

struct Model {
  static Checked test(const auto& trial) { return fail_if(!trial.search.admits_model(trial.device), {Misfit::model}); }
};

struct Id {
  static Checked test(const auto& trial) { return fail_if(!trial.search.admits_id(trial.device), {Misfit::id}); }
};

struct Slots {
  static constexpr Checked test(const auto& trial) noexcept {
    return fail_if(trial.device.free().slots <= 0, {Misfit::slots, 1, trial.device.free().slots});
  }
};

/// The device is not in use.
struct Idle {
  static constexpr Checked test(const auto& trial) noexcept {
    return fail_if(!trial.device.idle(), {Misfit::exclusive});
  }
};

/// The same, if the pod's device policy has `mutex`.
struct Mutex {
  static constexpr Checked test(const auto& trial) noexcept {
    return trial.search.device_policy().mutex ? Idle::test(trial) : std::nullopt;
  }
};

struct WithinQuota {
  static Checked test(const auto& trial) noexcept { return trial.search.test_quota(trial.position, trial.share); }
};

struct Memory {
  static constexpr Checked test(const auto& trial) noexcept {
    const std::int64_t free = trial.device.free().memory;
    return fail_if(free < trial.share.memory, {Misfit::memory, trial.share.memory, free});
  }
};

struct Cores {
  static constexpr Checked test(const auto& trial) noexcept {
    const std::int64_t free = detail::cores_of(trial) - trial.device.used.cores;
    return fail_if(free < trial.share.cores, {Misfit::cores, trial.share.cores, free});
  }
};

/// All 100 cores of a device go only to a container that has it to itself.
struct Whole {
  static constexpr Checked test(const auto& trial) noexcept {
    const bool wants_all = trial.share.cores == 100 && detail::cores_of(trial) == 100;
    return wants_all ? Idle::test(trial) : std::nullopt;
  }
};

/// Even a request for no cores needs some to be left.
struct Spent {
  static constexpr Checked test(const auto& trial) noexcept {
    const std::int64_t total = detail::cores_of(trial);
    const bool spent = total > 0 && trial.device.used.cores == total;
    return fail_if(trial.share.cores == 0 && spent, {Misfit::cores_spent});
  }
};

/// No earlier container of the pod has another device. Init containers are compared with init containers, app with app.
struct Same {
  static Checked test(const auto& trial) noexcept {
    for (const Pick& pick : trial.search.earlier()) {
      const bool alike = (pick.role == Role::app) == (trial.search.role() == Role::app);
      if (alike && trial.search.owns(pick.position) && pick.position != trial.position) {
        return Shortfall{Misfit::custom_rule};
      }
    }
    return {};
  }
};

}  // namespace gpualloc::check
