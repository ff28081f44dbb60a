#include <gpualloc/kube/stream.hpp>
#include <gpualloc/tensor_fusion/indices.hpp>
#include <sstream>

#include "support/check.hpp"

using namespace gpualloc;

namespace {

bool loads(const std::string& text) {
  std::istringstream input(text);
  return load(tensor_fusion::Indices(), input, support::at(0)).ready();
}

}  // namespace

TEST_CASE("JSON may be nested 200 levels deep, and no more") {
  const auto nested = [](std::size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  CHECK(parse_json(nested(200)).is_array());
  CHECK(loads(nested(200)));
  for (const std::size_t depth : {201U, 1'000'000U}) {
    CHECK_ERROR(parse_json(nested(depth)), "nested more than 200");
    CHECK_ERROR(loads(nested(depth)), "nested more than 200");
    CHECK_ERROR(loads(R"({"unread": )" + nested(depth) + '}'), "nested more than 200");
  }
}

TEST_CASE("A stream that is not JSON in UTF-8 is refused with its cause") {
  CHECK(loads("\xEF\xBB\xBF[]\r\n\xEF\xBB\xBF[]"));
  CHECK_ERROR(loads({"\xFF\xFE[\0]\0", 6}), "is UTF-16");
  CHECK_ERROR(loads("NAME  READY\nweb   1/1\n"), "\"NAME  READY\" is not an object or a list of objects in JSON");
  CHECK_ERROR(loads(R"({"metadata": {"name": "a", "name": "b"}})"), "object a: metadata.name: is given twice");
}
