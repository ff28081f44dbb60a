#pragma once

#include <functional>
#include <vector>

#include "controller.hpp"
#include "options.hpp"

namespace extender {

/// Opens the ports that the options name, and returns for each the call that serves it. The controller must outlive
/// those. @throws gpualloc::Error if a port cannot be opened.
std::vector<std::function<void()>> open_ports(const Options& options, Controller& controller);

}  // namespace extender
