#pragma once

#include <algorithm>
#include <gpualloc/dra/detail/devices.hpp>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

// What the readers of slices and of claims share.
namespace gpualloc::dra::detail {

/// The first thing in an object that is not supported.
struct Unsupported {
  std::string sentence{};

  void note(const Cursor& field, std::string_view problem = "is not supported") {
    if (sentence.empty()) sentence = field.error(problem).what();
  }

  /// A field from a later release may change what is valid, so none is ignored.
  void note_other_fields(const Cursor& mapping, std::initializer_list<std::string_view> known) {
    for (const auto& [key, value] : mapping.members()) {
      if (!value.json().empty() && std::ranges::find(known, key) == known.end()) note(value);
    }
  }
};

/// @throws Error if the list or mapping has more than `most` entries.
inline Cursor at_most(std::size_t most, const Cursor& entries) {
  const std::size_t size = entries.json().size();
  if (size > most) throw entries.error(concat(size, " entries are more than the limit of ", most));
  return entries;
}

inline std::vector<std::string> read_texts(const Cursor& list) {
  std::vector<std::string> texts;
  for (const Cursor& item : list.items()) texts.push_back(item.text());
  return texts;
}

inline Quantity read_amount(const Cursor& field) {
  const Quantity amount = field.required().quantity();
  if (amount < Quantity()) throw field.expected("an amount of 0 or more");
  return amount;
}

}  // namespace gpualloc::dra::detail
