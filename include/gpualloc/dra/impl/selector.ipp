#pragma once

#include <gpualloc/dra/detail/objects.hpp>
#include <gpualloc/dra/detail/program.hpp>
#include <gpualloc/dra/selector.hpp>

namespace gpualloc::dra {

GPUALLOC_DECL Selector::Selector(std::string_view expression)
    : program_(std::make_shared<const detail::Program>(expression)) {
  if (const auto& failure = program_->failure()) {
    throw Error({"selector " + detail::quote(expression)}, failure->message);
  }
}

GPUALLOC_DECL bool Selector::matches(std::string_view driver, const Json& device) const {
  const detail::Devices devices = detail::read_lone_device(driver, device);
  detail::ColumnsRead read;
  const detail::Answer answer = program_->run(devices, 0, read);
  if (answer.failure) throw Error({"selector " + detail::quote(expression())}, answer.failure->message);
  return answer.selected;
}

GPUALLOC_DECL const std::string& Selector::expression() const noexcept { return program_->text(); }

}  // namespace gpualloc::dra
