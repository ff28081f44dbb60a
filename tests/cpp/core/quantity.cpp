#include <gpualloc/core/quantity.hpp>
#include <nlohmann/json.hpp>

#include "support/check.hpp"
#include "support/files.hpp"

using gpualloc::Quantity;

TEST_CASE("quantities agree with the API server") {
  int equal = 0;
  int respelt = 0;
  const auto lines = support::vector_lines("quantity");
  REQUIRE(lines.size() == 410);
  for (const std::string& line : lines) {
    CAPTURE(line);
    const auto vector = nlohmann::json::parse(line);
    const std::string text = vector["text"];
    if (!vector["valid"]) {
      CHECK_ERROR(Quantity(text), "is not a quantity");
      continue;
    }
    const std::string canonical = vector["canonical"];
    try {
      const Quantity parsed(text);
      CHECK(parsed == Quantity(canonical));
      CHECK(Quantity(to_string(parsed)) == parsed);
      ++equal;
      // The server leaves some odd spellings as they came.
      if (to_string(parsed) != canonical) {
        CHECK(canonical == text);
        ++respelt;
      }
    } catch (const gpualloc::Error& error) {
      CHECK_MENTIONS(error.what(), "out of the 64-bit range");
      CHECK_ERROR(Quantity(canonical), "out of the 64-bit range");
    }
  }
  CHECK(equal == 271);
  CHECK(respelt <= 20);
}

TEST_CASE("what Kubernetes misreads is an error") {
  for (const char* text : {"Gi", "m", "+", ".", "e3"}) CHECK_ERROR(Quantity(text), "is not a quantity");
  for (const char* text : {"8Ei", "-8Ei", "1024Ei", "1000E", "1000000000000000000000", "1e4294967297"}) {
    CHECK_ERROR(Quantity(text), "out of the 64-bit range");
  }
}

TEST_CASE("an error names the object, the field and the value, with nothing that a terminal acts on") {
  CHECK_ERROR(Quantity("4G\x1b[2J\xff", {"pod ml/a", "memory"}),
              R"(pod ml/a: memory: "4G\x1b[2J\xff" is not a quantity)");
}

TEST_CASE("integers round away from zero") {
  CHECK(Quantity("1500m").value() == 2);
  CHECK(Quantity("-1n").value() == -1);
  CHECK(Quantity("0.0001").milli_value() == 1);
  CHECK(Quantity("-9223372036854775808").value() == INT64_MIN);
  CHECK_ERROR(Quantity("1E").milli_value(), "in thousandths");
}

TEST_CASE("sums are exact and keep their suffix family") {
  CHECK(to_string(Quantity() + Quantity("40Gi") + Quantity("512Mi")) == "41472Mi");
  CHECK(to_string(Quantity("1k") - Quantity("1m")) == "999999m");
  CHECK_ERROR(Quantity("9E") + Quantity("9E"), "leaves the 64-bit range");
}
