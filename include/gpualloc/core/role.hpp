#pragma once

#include <cstdint>

namespace gpualloc {

/// When a container runs, which decides how its use adds up with that of the others in its pod.
enum class Role : std::uint8_t {
  app,      ///< With the other app containers and the sidecars.
  init,     ///< Alone with the sidecars, before the app containers.
  sidecar,  ///< All the time: an init container with `restartPolicy: Always`.
};

}  // namespace gpualloc
