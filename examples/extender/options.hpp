#pragma once

#include <map>
#include <string>
#include <vector>

namespace extender {

/// The command line. Every member throws `gpualloc::Error` for what it cannot read.
class Options {
 public:
  explicit Options(const std::vector<std::string>& words);

  static std::string help();

  const std::string& operator[](const std::string& name) const { return values_.at(name); }
  [[nodiscard]] int number(const std::string& name, int least, int most) const;
  [[nodiscard]] const std::string& one_of(const std::string& name, const std::vector<std::string>& choices) const;
  [[nodiscard]] bool is_on(const std::string& name) const { return one_of(name, {"true", "false"}) == "true"; }

 private:
  std::map<std::string, std::string> values_;
};

}  // namespace extender
