#include "json.hpp"

#include <chrono>
#include <cmath>
#include <gpualloc/kube/detail/cursor.hpp>
#include <gpualloc/kube/meta.hpp>
#include <unordered_map>
#include <utility>

namespace gpualloc::python {
namespace {

constexpr std::size_t most_values = 50'000'000;
/// Past this many values, data is checked for references that multiply.
constexpr std::size_t many_values = 1'000'000;

std::string type_name(py::handle source) { return Py_TYPE(source.ptr())->tp_name; }

std::string_view text_of(py::handle source) {
  Py_ssize_t size = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(source.ptr(), &size);
  if (bytes == nullptr) {
    PyErr_Clear();
    throw Error({}, detail::printable(std::string(py::repr(source))) + " is not valid Unicode text");
  }
  return {bytes, static_cast<std::size_t>(size)};
}

bool is_model(py::handle source) { return py::hasattr(py::type::handle_of(source), "attribute_map"); }
bool is_mapping(py::handle source) { return py::hasattr(source, "keys") && py::hasattr(source, "items"); }

/// A literal as an interned string, so that looking it up in a dict hashes nothing. They live for ever.
PyObject* key_of(const char* literal) {
  static std::unordered_map<const char*, PyObject*> keys;
  PyObject*& key = keys[literal];
  if (key == nullptr) key = PyUnicode_InternFromString(literal);
  return key;
}

/// Every 64 letters of a text count as one more value.
std::size_t weight_of(PyObject* value) {
  return 1 + (PyUnicode_Check(value) ? static_cast<std::size_t>(PyUnicode_GET_LENGTH(value)) / 64 : 0);
}

/// Counts the values that the repeated references in plain Python data stand for, visiting each object once.
class Repeats {
 public:
  /// The number of values in `value`, repeats included. @throws Error once the repeats are too many.
  std::size_t count(PyObject* value, int depth) {
    std::size_t size = weight_of(value);
    const bool sequence = PyList_Check(value) || PyTuple_Check(value);
    if (size == 1 && !sequence && !PyDict_Check(value)) return size;
    if (depth > detail::deepest_json) throw detail::too_deep({"input"});
    if (const auto known = sizes_.find(value); known != sizes_.end()) {
      repeated_ += known->second;
      if (repeated_ <= most_values) return known->second;
      throw Error({"input"}, detail::concat("its shared references stand for more than ", most_values, " values"));
    }
    for (Py_ssize_t at = 0; sequence && at < PySequence_Fast_GET_SIZE(value); ++at) {
      size += count(PySequence_Fast_GET_ITEM(value, at), depth + 1);
    }
    PyObject* key = nullptr;
    PyObject* item = nullptr;
    for (Py_ssize_t at = 0; PyDict_Check(value) && PyDict_Next(value, &at, &key, &item) != 0;) {
      size += count(key, depth + 1) - 1 + count(item, depth + 1);
    }
    if (Py_REFCNT(value) > 1) sizes_.emplace(value, size);
    return size;
  }

 private:
  std::unordered_map<const PyObject*, std::size_t> sizes_;
  std::size_t repeated_ = 0;
};

class Converter {
 public:
  explicit Converter(py::handle root) : object_(root), root_(root) {}

  Json convert(py::handle source, const detail::Shape* shape, int depth) {
    PyObject* raw = source.ptr();
    tally(raw);
    if (PyUnicode_Check(raw)) return text_of(source);
    if (raw == Py_None) return nullptr;
    if (PyBool_Check(raw)) return raw == Py_True;
    if (PyLong_Check(raw)) return integer(source);
    if (PyFloat_Check(raw)) return real(source);
    if (depth >= detail::deepest_json) throw detail::too_deep({"input"});
    if (shape != nullptr && shape->members.empty()) shape = nullptr;
    if (PyDict_CheckExact(raw))
      return shape == nullptr ? whole_dict(source, depth) : some_of_dict(source, *shape, depth);
    if (PyList_Check(raw) || PyTuple_Check(raw)) return array(source, shape, depth);
    return unusual(source, shape, depth);
  }

 private:
  bool is_wanted(const detail::Shape& shape) {
    if (!shape.unless_bound) return true;
    if (!bound_) {
      const py::object spec = member(object_, "spec");
      const py::object node = spec ? member(spec, "nodeName") : py::object();
      bound_ = node && PyUnicode_Check(node.ptr()) && PyUnicode_GET_LENGTH(node.ptr()) > 0;
    }
    return !*bound_;
  }

  /// A thread that has waited for 5 ms has asked for the GIL, and is then sure to get it.
  void let_others_run() {
    const auto now = std::chrono::steady_clock::now();
    if (!held_since_) held_since_ = now;
    if (now - *held_since_ < std::chrono::milliseconds(10)) return;
    without_gil([] {});
    held_since_ = std::chrono::steady_clock::now();
  }

  void tally(PyObject* value) {
    values_ += weight_of(value);
    if (values_ < many_values) return;
    if (root_) require_few_repeats(std::exchange(root_, {}));
    if (values_ > most_values) throw Error({"input"}, detail::concat("has more than ", most_values, " values"));
  }

  /// One beyond 64 bits keeps its digits as text, which a reader reports with the field's name.
  static Json integer(py::handle source) {
    int overflow = 0;
    const std::int64_t number = PyLong_AsLongLongAndOverflow(source.ptr(), &overflow);
    if (overflow == 0) return number;
    if (source.attr("bit_length")().cast<std::size_t>() > 1024) throw Error({"input"}, "a number has over 300 digits");
    const std::string digits = py::str(source);
    const auto large = detail::to_integer<std::uint64_t>(digits);
    return large ? Json(*large) : Json(digits);
  }

  static Json real(py::handle source) {
    const double number = PyFloat_AsDouble(source.ptr());
    return std::isfinite(number) ? Json(number) : Json(std::string(py::str(source)));
  }

  Json whole_dict(py::handle source, int depth) {
    Json::object_t members;
    for (const auto& [key, value] : py::reinterpret_borrow<py::dict>(source)) add(members, key, value, nullptr, depth);
    return members;
  }

  Json some_of_dict(py::handle source, const detail::Shape& shape, int depth) {
    Json::object_t members;
    for (const detail::Shape& wanted : shape.members) {
      const auto value = py::reinterpret_borrow<py::object>(PyDict_GetItem(
          source.ptr(),
          key_of(wanted.key.data())));  // NOLINT(bugprone-suspicious-stringview-data-usage): it is a literal.
      if (value && is_wanted(wanted)) members.emplace(wanted.key, convert(value, &wanted, depth + 1));
    }
    return members;
  }

  Json array(py::handle source, const detail::Shape* shape, int depth) {
    Json::array_t items;
    for (const py::handle item : source) {
      if (depth < 2) check_signals();  // Only a listing is long.
      if (depth < 2 && items.size() % 64 == 63) let_others_run();
      items.push_back(convert(item, shape, depth + 1));
    }
    return items;
  }

  void add(Json::object_t& members, py::handle key, py::handle value, const detail::Shape* shape, int depth) {
    const auto held = py::reinterpret_borrow<py::object>(value);
    values_ += weight_of(key.ptr()) - 1;
    std::string name(PyUnicode_Check(key.ptr()) ? std::string(text_of(key)) : scalar_key(key, depth));
    const detail::Shape* inner = shape == nullptr ? nullptr : shape->find(name);
    if (shape == nullptr || (inner != nullptr && is_wanted(*inner)))
      members.emplace(std::move(name), convert(held, inner, depth + 1));
  }

  std::string scalar_key(py::handle key, int depth) {
    const Json value = convert(key, nullptr, depth + 1);
    return detail::Cursor(value, {"input", "a key"}).text("null");
  }

  Json unusual(py::handle source, const detail::Shape* shape, int depth) {
    Json::object_t members;
    if (is_model(source)) {
      for (const auto& [attribute, key] : py::dict(source.attr("attribute_map"))) {
        if (const py::object value = source.attr(attribute); !value.is_none()) add(members, key, value, shape, depth);
      }
      return members;
    }
    if (is_mapping(source)) {
      for (const py::handle key : source.attr("keys")()) add(members, key, source[key], shape, depth);
      return members;
    }
    if (py::hasattr(source, "isoformat")) return timestamp(source);
    const bool is_file = py::hasattr(source, "read");
    if (py::isinstance<py::iterable>(source) && !PyBytes_Check(source.ptr()) && !is_file)
      return array(source, shape, depth);
    throw Error({}, "a value of type " + type_name(source) + " is not JSON data");
  }

  static Json timestamp(py::handle source) {
    std::string text = py::str(source.attr("isoformat")());
    if (text.ends_with("+00:00")) text.replace(text.size() - 6, 6, "Z");
    const bool zoneless = py::hasattr(source, "tzinfo") && source.attr("tzinfo").is_none();
    return zoneless ? text + 'Z' : text;
  }

  py::handle object_;
  std::optional<bool> bound_;
  std::optional<std::chrono::steady_clock::time_point> held_since_;
  py::handle root_;  // Null once it has been checked.
  std::size_t values_ = 0;
};

}  // namespace

Json to_json(py::handle source, const detail::Shape* shape) {
  check_signals();
  return Converter(source).convert(source, shape, 0);
}

void require_few_repeats(py::handle source) { Repeats().count(source.ptr(), 0); }

bool is_object(py::handle source) { return PyDict_Check(source.ptr()) || is_model(source) || is_mapping(source); }

py::object member(py::handle source, const char* key) {
  py::object value = py::none();
  if (PyDict_CheckExact(source.ptr())) {
    value = py::reinterpret_borrow<py::object>(PyDict_GetItem(source.ptr(), key_of(key)));
  } else if (is_model(source)) {
    for (const auto& [attribute, name] : py::dict(source.attr("attribute_map"))) {
      if (text_of(name) == key) value = source.attr(attribute);
    }
  } else if (is_mapping(source) && source.contains(key)) {
    value = source[key];
  }
  return value && value.is_none() ? py::object() : value;
}

bool has_member(py::handle source, const char* key) {
  if (PyDict_CheckExact(source.ptr())) return PyDict_GetItem(source.ptr(), key_of(key)) != nullptr;
  return is_model(source) ? static_cast<bool>(member(source, key)) : source.contains(key);
}

Owner to_owner_of(std::string_view kind, py::handle source) {
  if (py::isinstance<Owner>(source)) return source.cast<Owner>();
  const Json object = to_json(source, &detail::meta_shape());
  return detail::owner_of(kind, detail::read_meta({object, {kind}}, "default"));
}

bool load(py::handle source, Json& out) {
  out = to_json(source);
  return true;
}

bool load(py::handle source, TextMap& out) {
  const Json value = to_json(source);
  out = detail::Cursor(value, {}).text_map();
  return true;
}

py::object to_python(const Json& value) {
  switch (value.type()) {
    case Json::value_t::string: return to_str(value.get_ref<const std::string&>());
    case Json::value_t::boolean: return py::bool_(value.get<bool>());
    case Json::value_t::number_integer: return py::int_(value.get<std::int64_t>());
    case Json::value_t::number_unsigned: return py::int_(value.get<std::uint64_t>());
    case Json::value_t::number_float: return py::float_(value.get<double>());
    case Json::value_t::array: {
      py::list items;
      for (const Json& item : value) items.append(to_python(item));
      return std::move(items);
    }
    case Json::value_t::object: {
      py::dict members;
      for (const auto& [key, item] : value.get_ref<const Json::object_t&>()) members[to_str(key)] = to_python(item);
      return std::move(members);
    }
    default: return py::none();
  }
}

py::object to_python(const TextMap& map) {
  py::dict members;
  for (const auto& [key, value] : map) members[to_str(key)] = to_str(value);
  return std::move(members);
}

py::object to_python(const Action& action) { return to_python(Json(action)); }

}  // namespace gpualloc::python
