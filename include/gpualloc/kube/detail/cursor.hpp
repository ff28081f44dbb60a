#pragma once

#include <cmath>
#include <cstdint>
#include <gpualloc/core/detail/timestamp.hpp>
#include <gpualloc/core/quantity.hpp>
#include <gpualloc/core/text_map.hpp>
#include <gpualloc/kube/json.hpp>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// A position in a JSON document, for reading it with errors that name the object, the field and the value.
/// A missing member and `null` are both *absent*, and read as empty. A number or boolean reads as text, and a string
/// of digits as a number, because people write YAML both ways. The path is worked out only when something is wrong.
/// The document, the text of `origin` and every key must outlive the cursor.
class Cursor {
 public:
  /// `origin.object` names the document in errors; `origin.path`, if any, is where the document itself was found.
  Cursor(const Json& root, const Field& origin) : origin_(origin), root_(&root), value_(&root) {}
  Cursor(Json&&, const Field&) = delete;

  explicit operator bool() const noexcept { return missing_.empty() && !value_->is_null(); }

  Cursor operator[](std::string_view key) const {
    Cursor child = *this;
    if (!missing_.empty()) return child;
    if (!value_->is_null()) {
      const auto& members = object();
      if (const auto at = members.find(key); at != members.end()) return to(at->second);
    }
    child.missing_ = key;
    return child;
  }

  /// The value; `null` if absent.
  [[nodiscard]] const Json& json() const noexcept {
    static const Json null;
    return missing_.empty() ? *value_ : null;
  }

  /// @throws Error if the value is absent.
  [[nodiscard]] Cursor required() const {
    if (!*this) throw error("is missing");
    return *this;
  }

  [[nodiscard]] std::string text(std::string_view otherwise = {}) const {
    if (!*this) return std::string(otherwise);
    if (value_->is_string()) return value_->get_ref<const std::string&>();
    if (value_->is_structured()) throw expected("text");
    return value_->dump();
  }

  [[nodiscard]] std::int64_t integer(std::int64_t otherwise = 0,
                                     std::int64_t least = std::numeric_limits<std::int64_t>::min(),
                                     std::int64_t most = std::numeric_limits<std::int64_t>::max()) const {
    if (!*this) return otherwise;
    const auto number = as_integer();
    if (!number) throw expected("a whole number");
    if (*number < least || *number > most) throw expected(concat("a whole number from ", least, " to ", most));
    return *number;
  }

  [[nodiscard]] bool boolean(bool otherwise = false) const {
    if (!*this) return otherwise;
    if (value_->is_boolean()) return value_->get<bool>();
    if (const auto flag = value_->is_string() ? to_boolean(text()) : std::nullopt) return *flag;
    throw expected("true or false");
  }

  [[nodiscard]] Quantity quantity() const {
    return *this ? parse([](std::string_view value, const Field& field) { return Quantity(value, field); })
                 : Quantity();
  }

  [[nodiscard]] std::optional<Time> time() const {
    if (!*this) return std::nullopt;
    if (const auto parsed = parse_rfc3339(text())) return parsed;
    throw expected("an RFC 3339 time");
  }

  /// Reads the text with `parser(text, Field)`, and puts this position into any `Error` that it throws.
  template <class Parser>
  [[nodiscard]] std::invoke_result_t<Parser, std::string_view, Field> parse(Parser parser) const {
    const std::string value = text();
    try {
      return parser(std::string_view(value), Field{});
    } catch (const Error& cause) {
      throw error(cause.problem());
    }
  }

  /// The elements of a list.
  [[nodiscard]] std::vector<Cursor> items() const {
    std::vector<Cursor> all;
    if (!*this) return all;
    if (!value_->is_array()) throw expected("a list");
    all.reserve(value_->size());
    for (const Json& item : value_->get_ref<const Json::array_t&>()) all.push_back(to(item));
    return all;
  }

  /// The members of a mapping, sorted by key.
  [[nodiscard]] std::vector<std::pair<std::string_view, Cursor>> members() const {
    std::vector<std::pair<std::string_view, Cursor>> all;
    if (!*this) return all;
    for (const auto& [key, value] : object()) all.emplace_back(key, to(value));
    return all;
  }

  [[nodiscard]] TextMap text_map() const {
    TextMap map;
    if (!*this) return map;
    map.reserve(object().size());
    for (const auto& [key, value] : object()) map.emplace_hint(map.end(), key, to(value).text());
    return map;
  }

  /// `spec.containers[0].name`
  [[nodiscard]] std::string path() const {
    std::string inner;
    trace(*root_, inner, 0);
    if (!missing_.empty()) inner += concat('.', missing_);
    return origin_.path.empty() && inner.starts_with('.') ? inner.substr(1) : concat(origin_.path, inner);
  }

  [[nodiscard]] Error error(std::string_view problem) const { return {{origin_.object, path()}, problem}; }

  /// `"80a" is not <what>`
  [[nodiscard]] Error expected(std::string_view what) const {
    const Json& value = json();
    if (value.is_structured()) return error(concat(value.is_array() ? "a list" : "a mapping", " is not ", what));
    return error(concat(value.is_string() ? quote(text()) : value.dump(), " is not ", what));
  }

  /// The position of another value of the same document.
  [[nodiscard]] Cursor to(const Json& value) const noexcept {
    Cursor child = *this;
    child.value_ = &value;
    return child;
  }

 private:
  [[nodiscard]] const Json::object_t& object() const {
    if (!value_->is_object()) throw expected("a mapping");
    return value_->get_ref<const Json::object_t&>();
  }

  [[nodiscard]] std::optional<std::int64_t> as_integer() const {
    if (value_->is_number_unsigned() && value_->get<std::uint64_t>() > INT64_MAX) return std::nullopt;
    if (value_->is_number_integer()) return value_->get<std::int64_t>();
    if (value_->is_string()) return to_integer<std::int64_t>(trim(value_->get_ref<const std::string&>()));
    if (!value_->is_number_float()) return std::nullopt;
    const auto real = value_->get<double>();
    return std::abs(real) < 0x1p53 && std::trunc(real) == real ? std::optional(static_cast<std::int64_t>(real))
                                                               : std::nullopt;
  }

  /// Finds the value beneath `from` and puts the steps to it in front of `path`.
  bool trace(const Json& from, std::string& path, int depth) const {
    if (&from == value_) return true;
    if (!from.is_structured() || depth > deepest_json) return false;
    std::size_t position = 0;
    for (auto at = from.begin(); at != from.end(); ++at, ++position) {
      if (!trace(*at, path, depth + 1)) continue;
      path.insert(0, from.is_array() ? concat('[', position, ']') : concat('.', at.key()));
      return true;
    }
    return false;
  }

  Field origin_;
  const Json* root_;
  const Json* value_;         // If a key is missing, the nearest value above it.
  std::string_view missing_;  // The first key on the way here that was not there.
};

}  // namespace gpualloc::detail
