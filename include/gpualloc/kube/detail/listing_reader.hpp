#pragma once

#include <deque>
#include <gpualloc/core/detail/interruption.hpp>
#include <gpualloc/kube/detail/objects.hpp>
#include <gpualloc/kube/detail/shape.hpp>
#include <gpualloc/kube/meta.hpp>
#include <streambuf>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// Passes another buffer's text on, and keeps it from a mark onwards, so that the last object can be read again.
class MarkedInput : public std::streambuf {
 public:
  explicit MarkedInput(std::streambuf& source) : source_(&source) {}

  /// Marks the last letter read.
  void mark() noexcept { mark_ = gptr() - 1; }
  void unmark() noexcept { mark_ = nullptr; }
  [[nodiscard]] bool marked() const noexcept { return mark_ != nullptr; }
  [[nodiscard]] std::string_view since_mark() const noexcept {
    return {mark_, static_cast<std::size_t>(gptr() - mark_)};
  }

 private:
  int_type underflow() override {
    constexpr std::size_t piece = 1 << 16;
    const std::size_t kept = mark_ == nullptr ? 0 : since_mark().size();
    text_.erase(0, text_.size() - kept);
    text_.resize(kept + piece);
    text_.resize(kept + static_cast<std::size_t>(source_->sgetn(text_.data() + kept, piece)));
    if (mark_ != nullptr) mark_ = text_.data();
    setg(text_.data(), text_.data() + kept, text_.data() + text_.size());
    return text_.size() == kept ? traits_type::eof() : traits_type::to_int_type(*gptr());
  }

  std::streambuf* source_;
  std::string text_;
  const char* mark_ = nullptr;
};

/// nlohmann's SAX interface, as `walk_listing` for a stream.
class ListingSax {
 public:
  ListingSax(MarkedInput& input, const Shapes& shapes, ListingCheck& check, const ItemVisitor& visit)
      : input_(&input), shapes_(&shapes), check_(&check), visit_(&visit) {}

  bool null() { return scalar(nullptr); }
  bool boolean(bool value) { return scalar(value); }
  bool number_integer(std::int64_t value) { return scalar(value); }
  bool number_unsigned(std::uint64_t value) { return scalar(value); }
  bool number_float(double value, const std::string& /*text*/) { return scalar(value); }
  bool string(std::string& value) { return scalar(value); }
  static bool binary(Json::binary_t& /*value*/) { return false; }

  GPUALLOC_NOINLINE bool key(std::string& name) {
    if (skipped_ > 0) return true;
    Frame& frame = frames_.back();
    if (frame.is_object_root && last_was_kind_) frame.shape = &shapes_->of(kind_so_far());
    last_was_kind_ = frame.is_object_root && name == "kind";
    const bool items = frame.is_object_root && name == "items";
    next_is_items_ = items && (own_kind(*frame.value).empty() || own_kind(*frame.value).ends_with("List"));
    next_shape_ = next_is_items_ ? frame.shape : frame.shape->find(name);
    next_ = nullptr;
    if (next_shape_ == nullptr || (next_shape_->unless_bound && next_shape_ != frame.shape && is_bound())) {
      if (items) (*frame.value)["items"] = Json::array();  // That it has them shows that it is no object.
      return true;
    }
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

  GPUALLOC_NOINLINE static bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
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
    bool is_items = false;
  };

  [[nodiscard]] bool between_objects() const noexcept { return frames_.empty() || frames_.back().value == nullptr; }

  [[nodiscard]] const TypeMeta& list_type() const noexcept { return lists_.back(); }

  [[nodiscard]] std::string_view kind_so_far() const {
    const std::string_view own = text_in(roots_.back(), "kind");
    return own.empty() ? std::string_view(list_type().kind) : own;
  }

  [[nodiscard]] bool is_bound() const {
    const auto spec = roots_.back().find("spec");
    return spec != roots_.back().end() && !text_in(*spec, "nodeName").empty();
  }

  void hand_over(const Json& object, const TypeMeta& type, const std::function<Json()>& whole) {
    interruption_point();
    check_->item(object, type, lists_.size() - 1);
    (*visit_)({object, type, whole});
  }

  /// Where the next value goes, or null if it is not wanted.
  Json* slot() {
    const Frame& frame = frames_.back();
    if (!frame.is_array) return next_;
    next_shape_ = frame.shape;
    next_is_items_ = false;
    return &frame.value->emplace_back();
  }

  template <class Value>
  GPUALLOC_NOINLINE bool scalar(const Value& value) {
    if (skipped_ > 0) return true;
    if (between_objects()) {
      Json stray(value);
      if (frames_.empty()) throw Cursor(stray, {"listing"}).expected("an object or a list of objects");
      hand_over(stray, {}, [&] { return stray; });
    } else if (Json* place = slot()) {
      *place = value;
    }
    return true;
  }

  GPUALLOC_NOINLINE bool open(Json::value_t type) {
    if (skipped_ + std::ssize(frames_) >= deepest_json) throw too_deep({"listing"});
    const bool array = type == Json::value_t::array;
    Json* place = skipped_ > 0 || between_objects() ? nullptr : slot();
    if (skipped_ > 0 || (!between_objects() && place == nullptr)) {
      ++skipped_;
    } else if (between_objects()) {
      if (!array) input_->mark();
      frames_.push_back({array ? nullptr : &roots_.emplace_back(type), &shapes_->of(list_type().kind), array, !array});
    } else {
      *place = Json(type);
      // The API server writes a list's kind before its items. Otherwise an item is known by its own kind or shape.
      const bool items = array && next_is_items_;
      if (items) lists_.push_back(type_of_items(roots_.back()));
      frames_.push_back({items ? nullptr : place, next_shape_, array, false, items});
    }
    return true;
  }

  GPUALLOC_NOINLINE bool close() {
    if (skipped_ > 0) {
      --skipped_;
      return true;
    }
    const Frame closed = frames_.back();
    frames_.pop_back();
    if (closed.is_items) lists_.pop_back();
    if (!closed.is_object_root) return true;
    const Json& object = roots_.back();
    if (is_list(object)) {
      check_->list(object, lists_.size() - 1);
    } else {
      hand_over(object, type_of(object, list_type()), [this] { return read_again(); });
    }
    input_->unmark();
    roots_.pop_back();
    return true;
  }

  /// The mark is gone if the object had `items` of its own.
  [[nodiscard]] Json read_again() const {
    return input_->marked() ? parse_json(input_->since_mark(), {"listing"}) : roots_.back();
  }

  MarkedInput* input_;
  const Shapes* shapes_;
  ListingCheck* check_;
  const ItemVisitor* visit_;
  std::vector<TypeMeta> lists_{TypeMeta()};  // The type of the items of each open list, after one for what is in none.
  std::deque<Json> roots_;                   // The object being built, and the lists around it.
  std::vector<Frame> frames_;
  Json* next_ = nullptr;
  const Shape* next_shape_ = nullptr;
  std::ptrdiff_t skipped_ = 0;  // How deep in a value that is not wanted.
  bool next_is_items_ = false;
  bool last_was_kind_ = false;
};

}  // namespace gpualloc::detail
