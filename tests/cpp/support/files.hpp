#pragma once

#include <string>
#include <vector>

namespace support {

/// The text of a file in tests/data.
std::string data_file(const std::string& name);

/// The lines of a file in tests/data.
std::vector<std::string> data_lines(const std::string& name);

/// The lines of tests/vectors/<name>.jsonl.gz.
std::vector<std::string> vector_lines(const std::string& name);

}  // namespace support
