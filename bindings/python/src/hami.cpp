#include <gpualloc/vendors/hami.hpp>

#include "cluster.hpp"

namespace gpualloc::python {
namespace {

Json config_json(py::handle changes) {
  return py::isinstance<py::str>(changes) ? parse_json(changes.cast<std::string>(), {"configuration"})
                                          : to_json(changes);
}

}  // namespace

Config make_config(py::handle changes, bool strict) {
  if (py::isinstance<Config>(changes)) return changes.cast<Config>();
  return hami::config(config_json(changes), strict ? hami::UnknownKeys::refuse : hami::UnknownKeys::warn);
}
Vendor make_vendor(std::string_view word, py::handle changes) { return hami::vendor(word, config_json(changes)); }

}  // namespace gpualloc::python
