// libFuzzer's entry points: `fuzz --target=<name> <libFuzzer's arguments>`.

#include <cstdint>

#include "mutator.hpp"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

namespace {

fuzz::Target chosen = nullptr;

std::string_view text_of(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

std::string mutate_bytes(std::string text) {
  const std::size_t size = text.size();
  text.resize(size + 32);
  text.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(text.data()), size, text.size()));
  return text;
}

std::size_t write_out(const std::string& text, std::uint8_t* out, std::size_t room) {
  const std::size_t size = std::min(text.size(), room);
  std::copy_n(text.begin(), size, out);
  return size;
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  for (int at = 1; at < *count; ++at) {
    for (const auto& [name, target] : fuzz::targets()) {
      if ((*arguments)[at] == "--target=" + name) chosen = target;
    }
  }
  fuzz::require(chosen != nullptr, "--target=<name> names a file of tests/fuzz/targets");
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input = text_of(data, size);
  chosen(input.substr(0, size - (input.ends_with('\n') ? 1 : 0)));  // A seed is a line.
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t room, unsigned seed) {
  return write_out(fuzz::Mutator(seed, mutate_bytes).mutate(std::string(text_of(data, size))), data, room);
}

extern "C" std::size_t LLVMFuzzerCustomCrossOver(const std::uint8_t* data, std::size_t size, const std::uint8_t* other,
                                                 std::size_t other_size, std::uint8_t* out, std::size_t room,
                                                 unsigned seed) {
  return write_out(fuzz::Mutator(seed, mutate_bytes).cross(text_of(data, size), text_of(other, other_size)), out, room);
}
// NOLINTEND(readability-identifier-naming)
