#pragma once

#include <random>
#include <vector>

#include "document.hpp"

namespace fuzz {

/// Changes JSON value by value, JSON within strings too, since few changes of bytes get past the syntax.
class Mutator {
 public:
  using MutateBytes = std::string (*)(std::string);
  Mutator(unsigned seed, MutateBytes bytes) : random_(seed), bytes_(bytes) {}

  std::string mutate(std::string text) {
    Json document = structure_of(text);
    if (document.is_null() || below(16) == 0) return bytes_(std::move(text));
    std::vector<Json*> values;
    collect(document, values);
    change(*values[below(values.size())], *values[below(values.size())]);
    return detail::dump(document);
  }

  /// Puts a member of `other` into the mapping of `text` that is most like its own.
  std::string cross(std::string_view text, std::string_view other) {
    Json document = structure_of(text);
    Json donor = structure_of(other);
    if (document.is_null() || donor.is_null()) {
      return detail::concat(text.substr(0, below(text.size() + 1)), other.substr(below(other.size() + 1)));
    }
    std::vector<Json*> places;
    std::vector<Json*> gifts;
    collect(document, places);
    collect(donor, gifts);
    std::erase_if(gifts, [](const Json* gift) { return !gift->is_object() || gift->empty(); });
    if (gifts.empty()) return std::string(text);
    const Json& gift = *gifts[below(gifts.size())];
    std::erase_if(places, [&](const Json* place) { return !is_like(*place, gift); });
    const auto member = std::next(gift.begin(), static_cast<std::ptrdiff_t>(below(gift.size())));
    if (!places.empty()) (*places[below(places.size())])[member.key()] = *member;
    return detail::dump(document);
  }

 private:
  std::size_t below(std::size_t bound) { return random_() % bound; }

  /// Null unless `text` is a JSON list or mapping.
  static Json structure_of(std::string_view text) {
    if (!text.starts_with('{') && !text.starts_with('[')) return nullptr;
    return attempt([&] { return parse_json(text); }).value_or(Json());
  }

  static void collect(Json& value, std::vector<Json*>& values) {
    values.push_back(&value);
    if (!value.is_structured()) return;
    for (Json& child : value) collect(child, values);
  }

  static bool is_like(const Json& place, const Json& gift) {
    for (auto at = gift.begin(); at != gift.end(); ++at) {
      if (place.contains(at.key())) return true;
    }
    return false;
  }

  void change(Json& value, Json sibling) {
    static const Json extremes = parse_json(
        R"([null, true, false, [], {}, "", 0, 1, -1, 2, 3, 63, 64, 100, 101, 1024, 1025, 65536, 2147483647, 2147483648,
            281474976710656, 9223372036854775807, -9223372036854775808, 18446744073709551615, 0.5, 1e300, "0", "2", "8Ei",
            "9223372036854775807", "1n", "a,b", "a:b;", "\"\\", " a\n", "\u001b[2J\u202e", "9999-12-31T23:59:59Z"])");
    const std::size_t choice = below(8);
    if (choice < 2) {
      value = extremes[below(extremes.size())];
    } else if (choice == 2) {
      value = std::move(sibling);
    } else if (value.is_string()) {
      value = mutate(value.get<std::string>());
    } else if (!value.is_structured() || value.empty()) {
      value = attempt([&] { return parse_json(bytes_(value.dump())); }).value_or(Json(below(128)));
    } else {
      const auto child = std::next(value.begin(), static_cast<std::ptrdiff_t>(below(value.size())));
      Json copy = *child;
      if (choice < 6) {
        value.erase(child);
      } else if (value.is_array()) {
        value.push_back(std::move(copy));
      } else {
        value[bytes_(child.key())] = std::move(copy);
      }
    }
  }

  std::minstd_rand random_;
  MutateBytes bytes_;
};

}  // namespace fuzz
