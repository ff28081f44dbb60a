#pragma once

#include <gpualloc/dra/detail/cel/evaluator.hpp>
#include <gpualloc/dra/detail/cel/parser.hpp>
#include <gpualloc/dra/detail/program.hpp>

namespace gpualloc::dra::detail {

GPUALLOC_DECL Program::Program(std::string_view text) : text_(text) {
  for (const std::string_view line : split(text, '\n')) {
    if (const std::string_view words = trim(line); !words.empty())
      on_one_line_ += concat(on_one_line_.empty() ? "" : " ", words);
  }
  try {
    root_ = std::make_shared<const cel::Expression>(cel::Parser(text).parse());
  } catch (const cel::Fault& fault) {
    failure_ = {fault.what(), fault.unsupported()};
  }
}

GPUALLOC_DECL Answer Program::run(const Devices& devices, std::size_t device, ColumnsRead& read) const {
  if (failure_) return {.failure = failure_};
  try {
    const cel::Value result = cel::Evaluator({devices, device, read}).evaluate(*root_);
    if (const bool* selected = result.get<bool>()) return {.selected = *selected};
    return {.failure = Failure{concat("the result is of type ", result.type_name(), ", not bool")}};
  } catch (const cel::Fault& fault) {
    return {.failure = Failure{fault.what(), fault.unsupported()}};
  }
}

}  // namespace gpualloc::dra::detail
