#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>

#include <fstream>
#include <sstream>
#include <stdexcept>

#include "support/files.hpp"

namespace support {
namespace {

std::string text_of(const std::string& path) {
  const std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

}  // namespace

std::string data_file(const std::string& name) { return text_of(GPUALLOC_SOURCE_DIR "/tests/data/" + name); }
std::vector<std::string> data_lines(const std::string& name) { return lines_of(data_file(name)); }
std::vector<std::string> vector_lines(const std::string& name) {
  return lines_of(text_of(GPUALLOC_VECTORS_DIR "/" + name + ".jsonl"));
}

}  // namespace support
