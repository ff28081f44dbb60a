#include <gpualloc/vendors/hami.hpp>

#include "cluster.hpp"

namespace gpualloc::python {
namespace {

Json config_json(py::handle changes) {
  return py::isinstance<py::str>(changes) ? parse_json(changes.cast<std::string>(), {"configuration"})
                                          : to_json(changes);
}

}  // namespace

Config make_config(py::handle changes) {
  return py::isinstance<Config>(changes) ? changes.cast<Config>() : hami::config(config_json(changes));
}
Vendor make_vendor(std::string_view word, py::handle changes) { return hami::vendor(word, config_json(changes)); }

}  // namespace gpualloc::python
