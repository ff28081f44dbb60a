// The CEL of device selectors.

#include <gpualloc/dra/selector.hpp>

#include "../target.hpp"

namespace fuzz {
namespace {

const Json& sample_device() {
  static const Json device = parse_json(R"({"name": "gpu-0", "allowMultipleAllocations": true,
    "attributes": {"type": {"string": "gpu"}, "productName": {"string": "NVIDIA H100 80GB"}, "index": {"int": 3},
      "healthy": {"bool": true}, "driverVersion": {"version": "580.1.2-rc.1"}, "example.com/numa": {"int": 1}},
    "capacity": {"memory": {"value": "80Gi"}}})");
  return device;
}

std::optional<bool> selects(const std::string& expression) {
  return attempt([&] { return dra::Selector(expression).matches("gpu.nvidia.com", sample_device()); });
}

/// The input is an expression. Its negation never has the same value.
bool check_selector(std::string_view input) {
  const std::string expression(input);
  const std::optional<bool> selected = selects(expression);
  if (selected) require(selects("!(" + expression + "\n)") != selected, "the negation differs");
  return selected.has_value();
}

const Registration selector_target("cel", check_selector);

}  // namespace
}  // namespace fuzz
