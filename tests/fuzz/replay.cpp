// Runs each target on its seeds, with no fuzzer: `fuzz_replay <the folder of seeds>`.

#include <fstream>

#include "target.hpp"

int main(int count, char** arguments) {
  fuzz::require(count == 2 && !fuzz::targets().empty(), "there are targets, and a folder of seeds is named");
  for (const auto& [name, target] : fuzz::targets()) {
    const std::string path = gpualloc::detail::concat(arguments[1], '/', name, ".txt");
    std::ifstream seeds(path);
    int number = 0;
    for (std::string line; std::getline(seeds, line);) {
      fuzz::require(target(line), gpualloc::detail::concat(path, ':', ++number, " is accepted"));
    }
    fuzz::require(number > 0, path + " has seeds");
    std::cout << name << ": " << number << " seeds\n";
  }
}
