#pragma once

#include <string>

namespace gpualloc {

/// One fact about a pod that bears on why it is not running.
struct Note {
  std::string code{};     ///< For programs: `bound`, `gated`, `node-lock`, ...
  std::string message{};  ///< One sentence, which leaves out the pod's own name.

  friend bool operator==(const Note&, const Note&) = default;
};

}  // namespace gpualloc
