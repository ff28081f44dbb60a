// GPUALLOC_SIMULATION_STEPS and GPUALLOC_SIMULATION_SEED choose a longer or another run.

#include <cstdlib>

#include "simulation/world.hpp"

namespace {

using simulation::Fault;
using simulation::World;

std::uint64_t setting(const char* name, std::uint64_t otherwise) {
  const char* text = std::getenv(name);
  if (text == nullptr) return otherwise;
  const auto number = gpualloc::detail::to_integer<std::uint64_t>(text);
  REQUIRE_MESSAGE(number.has_value(), std::string(name), " is not a whole number");
  return number.value_or(otherwise);
}

/// The first violation; empty if there is none.
std::string run(World& world, std::uint64_t steps) {
  for (std::uint64_t step = 1; step <= steps; ++step) {
    try {
      world.step();
      if (step % 1000 == 0 || step == steps) world.audit();
    } catch (const simulation::Violation& violation) {
      return gpualloc::detail::concat("step ", step, ": ", violation.what());
    }
  }
  return {};
}

}  // namespace

TEST_CASE("nothing has two owners and nothing leaks, whatever happens to events, writes and the controller") {
  World world(setting("GPUALLOC_SIMULATION_SEED", 1), Fault::none);
  REQUIRE(run(world, setting("GPUALLOC_SIMULATION_STEPS", 10'000)) == "");
  for (const std::string what :
       {"admitted", "exhausted", "bound", "no fit", "handed over", "lost", "expired", "restarts"}) {
    CAPTURE(what);
    CHECK(world.counts[what] > 1);
  }
}

TEST_CASE("the simulation catches a controller's faults") {
  for (const auto& [fault, symptom] : {std::pair(Fault::frees_terminating_pods, "has two owners"),
                                       {Fault::ignores_the_lock, "an index has two owners"},
                                       {Fault::never_trusts_a_listing, "has leaked"},
                                       {Fault::skips_the_rebuild, "has two owners"}}) {
    World world(1, fault);
    CHECK_MENTIONS(run(world, 50'000), symptom);
  }
}
