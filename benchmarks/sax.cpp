// The yardstick for loading: nlohmann/json reads the file named by $GPUALLOC_BENCH_FILE, and nothing is built.

#include <benchmark/benchmark.h>

#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>

namespace {

struct Counter {
  std::size_t objects = 0;

  static bool null() { return true; }
  static bool boolean(bool /*value*/) { return true; }
  static bool number_integer(std::int64_t /*value*/) { return true; }
  static bool number_unsigned(std::uint64_t /*value*/) { return true; }
  static bool number_float(double /*value*/, const std::string& /*text*/) { return true; }
  static bool string(std::string& /*value*/) { return true; }
  static bool binary(nlohmann::json::binary_t& /*value*/) { return true; }
  static bool key(std::string& /*name*/) { return true; }
  bool start_object(std::size_t /*size*/) { return ++objects > 0; }
  static bool start_array(std::size_t /*size*/) { return true; }
  static bool end_object() { return true; }
  static bool end_array() { return true; }
  static bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const std::exception& /*cause*/) {
    return false;
  }
};

void bare_sax(benchmark::State& state) {
  const char* path = std::getenv("GPUALLOC_BENCH_FILE");
  for ([[maybe_unused]] auto step : state) {
    std::ifstream file(path == nullptr ? "" : path);
    Counter counter;
    if (!nlohmann::json::sax_parse(file, &counter) || counter.objects == 0) state.SkipWithError("the file is not JSON");
  }
}

BENCHMARK(bare_sax)->Iterations(1);

}  // namespace
