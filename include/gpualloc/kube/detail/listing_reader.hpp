#pragma once

#include <deque>
#include <gpualloc/kube/detail/objects.hpp>
#include <gpualloc/kube/detail/shape.hpp>
#include <gpualloc/kube/meta.hpp>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// nlohmann's SAX interface, as `for_each_object` for a stream. It builds one object at a time, with only the members
/// that `shape` names, and hands it to `visit(object, kind)`.
template <class Visit>
class ListingSax {
 public:
  ListingSax(const Shape& shape, Visit& visit) : shape_(&shape), visit_(&visit) {}

  [[nodiscard]] bool more_pages() const noexcept { return more_pages_; }

  bool null() { return scalar(nullptr); }
  bool boolean(bool value) { return scalar(value); }
  bool number_integer(std::int64_t value) { return scalar(value); }
  bool number_unsigned(std::uint64_t value) { return scalar(value); }
  bool number_float(double value, const std::string& /*text*/) { return scalar(value); }
  bool string(std::string& value) { return scalar(value); }
  static bool binary(Json::binary_t& /*value*/) { return false; }

  [[gnu::noinline]] bool key(std::string& name) {
    if (skipped_ > 0) return true;
    Frame& frame = frames_.back();
    next_is_items_ =
        frame.is_object_root && name == "items" && (is_list(*frame.value) || own_kind(*frame.value).empty());
    next_shape_ = next_is_items_ ? shape_ : frame.shape->find(name);
    next_ = nullptr;
    if (next_shape_ == nullptr) return true;
    const auto [member, added] = frame.value->template get_ref<Json::object_t&>().try_emplace(name);
    if (!added) {
      throw Error({peek_label("object", roots_.back()), Cursor(roots_.back(), {}).to(member->second).path()},
                  "is given twice");
    }
    next_ = &member->second;
    return true;
  }

  bool start_object(std::size_t /*size*/) { return open(Json::value_t::object); }
  bool start_array(std::size_t /*size*/) { return open(Json::value_t::array); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  [[gnu::noinline]] static bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                                            const std::exception& cause) {
    throw malformed_json({"listing"}, cause);
  }

 private:
  /// An open object or array. One without a `value` is a list of whole objects.
  struct Frame {
    Json* value;
    const Shape* shape;
    bool is_array;
    bool is_object_root;
  };

  [[nodiscard]] bool between_objects() const noexcept { return frames_.empty() || frames_.back().value == nullptr; }

  /// Where the next value goes, or null if it is not wanted.
  Json* slot() {
    const Frame& frame = frames_.back();
    if (!frame.is_array) return next_;
    next_shape_ = frame.shape;
    next_is_items_ = false;
    return &frame.value->emplace_back();
  }

  template <class Value>
  [[gnu::noinline]] bool scalar(const Value& value) {
    if (skipped_ > 0) return true;
    if (between_objects()) {
      const Json stray(value);
      if (frames_.empty()) throw Cursor(stray, {"listing"}).expected("an object or a list of objects");
      (*visit_)(stray, std::string());
    } else if (Json* place = slot()) {
      *place = value;
    }
    return true;
  }

  [[gnu::noinline]] bool open(Json::value_t type) {
    if (skipped_ + std::ssize(frames_) >= deepest_json) throw too_deep({"listing"});
    const bool array = type == Json::value_t::array;
    Json* place = skipped_ > 0 || between_objects() ? nullptr : slot();
    if (skipped_ > 0 || (!between_objects() && place == nullptr)) {
      ++skipped_;
    } else if (between_objects()) {
      frames_.push_back({array ? nullptr : &roots_.emplace_back(type), shape_, array, !array});
    } else {
      *place = Json(type);
      frames_.push_back({array && next_is_items_ ? nullptr : place, next_shape_, array, false});
    }
    return true;
  }

  [[gnu::noinline]] bool close() {
    if (skipped_ > 0) {
      --skipped_;
      return true;
    }
    const bool whole = frames_.back().is_object_root;
    frames_.pop_back();
    if (!whole) return true;
    const Json& object = roots_.back();
    if (is_list(object)) {
      std::ignore = kind_of_items(object);
      more_pages_ = has_more_pages(object);
    } else {
      // The API server writes a list's kind before its items. Otherwise an item is known by its own kind or shape.
      (*visit_)(object, item_kind(object, roots_.size() > 1 ? kind_of_items(roots_[roots_.size() - 2]) : ""));
    }
    roots_.pop_back();
    return true;
  }

  const Shape* shape_;
  Visit* visit_;
  std::deque<Json> roots_;  // The object being built, and the lists around it.
  std::vector<Frame> frames_;
  Json* next_ = nullptr;
  const Shape* next_shape_ = nullptr;
  std::ptrdiff_t skipped_ = 0;  // How deep in a value that is not wanted.
  bool next_is_items_ = false;
  bool more_pages_ = false;
};

}  // namespace gpualloc::detail
