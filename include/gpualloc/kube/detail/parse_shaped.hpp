#pragma once

#include <cstddef>
#include <cstdint>
#include <gpualloc/kube/detail/shape.hpp>
#include <gpualloc/kube/json.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc::detail {

/// nlohmann's SAX interface, for one value of which only some members are wanted.
class ShapedSax {
 public:
  ShapedSax(Json& root, const Shape& shape, const Field& field) : next_{&root, &shape}, field_(field) {
    open_.reserve(8);
  }

  bool null() { return scalar(nullptr); }
  bool boolean(bool value) { return scalar(value); }
  bool number_integer(std::int64_t value) { return scalar(value); }
  bool number_unsigned(std::uint64_t value) { return scalar(value); }
  bool number_float(double value, const std::string& /*text*/) { return scalar(value); }
  bool string(std::string& value) { return scalar(value); }
  static bool binary(Json::binary_t& /*value*/) { return false; }

  bool key(std::string& name) {
    if (skipped_ > 0) return true;
    next_.shape = open_.back().shape->find(name);
    next_.value = next_.shape == nullptr ? nullptr : &(*open_.back().value)[name];
    return true;
  }

  bool start_object(std::size_t /*size*/) { return open(Json::value_t::object); }
  bool start_array(std::size_t /*size*/) { return open(Json::value_t::array); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const std::exception& cause) {
    throw malformed_json(field_, cause);
  }

 private:
  struct Slot {
    Json* value = nullptr;  // Null if it is not wanted.
    const Shape* shape = nullptr;
  };

  Slot slot() {
    if (skipped_ > 0) return {};
    if (open_.empty() || open_.back().value->is_object()) return next_;
    return {&open_.back().value->emplace_back(), open_.back().shape};
  }

  template <class Value>
  bool scalar(const Value& value) {
    if (const Slot place = slot(); place.value != nullptr) *place.value = value;
    return true;
  }

  bool open(Json::value_t type) {
    if (skipped_ + std::ssize(open_) >= deepest_json) throw too_deep(field_);
    if (const Slot place = slot(); place.value != nullptr) {
      *place.value = Json(type);
      open_.push_back(place);
    } else {
      ++skipped_;
    }
    return true;
  }

  bool close() {
    if (skipped_ > 0) {
      --skipped_;
    } else {
      open_.pop_back();
    }
    return true;
  }

  std::vector<Slot> open_;
  Slot next_;
  std::ptrdiff_t skipped_ = 0;  // How deep in a value that is not wanted.
  Field field_;
};

/// `parse_json`, keeping only the members that `shape` names. The rest must be valid too.
inline Json parse_shaped(std::string_view text, const Shape& shape, const Field& field) {
  Json root;
  ShapedSax reader(root, shape, field);
  Json::sax_parse(text.begin(), text.end(), &reader);
  return root;
}

}  // namespace gpualloc::detail
