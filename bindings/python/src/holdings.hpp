#pragma once

// Holdings of ports and index locks, as dicts.

#include <gpualloc/indices/locks.hpp>
#include <gpualloc/ports/allocator.hpp>

#include "bind.hpp"

namespace gpualloc::python {

/// A Python `int` as a port. @throws Error unless it is from 1 to 65535.
inline Port to_port(Integer number) { return parse_port(std::to_string(number.value), {{}, "port"}); }

inline std::vector<Port> to_ports(const py::iterable& numbers, const Field& field) {
  std::vector<Port> ports;
  for (const py::handle port : numbers) ports.push_back(parse_port(std::string(py::str(port)), field));
  return ports;
}

inline const char* stage_name(Stage stage) { return stage == Stage::reserved ? "reserved" : "confirmed"; }

inline py::object to_python(const PortHolding& held) {
  return py::dict("owner"_a = held.owner, "node"_a = held.node.empty() ? std::nullopt : std::optional(held.node),
                  "port"_a = held.port, "stage"_a = stage_name(held.stage));
}

inline py::object to_python(const IndexLock& lock) {
  return py::dict("owner"_a = lock.owner, "node"_a = lock.node, "index"_a = lock.index,
                  "stage"_a = stage_name(lock.stage));
}

inline py::object to_python(const PortRange& range) { return py::make_tuple(range.first(), range.last()); }

}  // namespace gpualloc::python

GPUALLOC_RESULT_CASTER(gpualloc::PortHolding, "dict");
GPUALLOC_RESULT_CASTER(gpualloc::IndexLock, "dict");
GPUALLOC_RESULT_CASTER(gpualloc::PortRange, "tuple[int, int]");
