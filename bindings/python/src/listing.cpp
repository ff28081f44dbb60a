#include <vector>

#include "follower.hpp"

namespace gpualloc::python {
namespace {

/// A file is iterable too, and an empty one would read as an empty listing.
bool is_sequence(py::handle value) {
  if (PyList_CheckExact(value.ptr())) return true;
  return !is_object(value) && py::isinstance<py::iterable>(value) && !PyUnicode_Check(value.ptr()) &&
         !PyBytes_Check(value.ptr()) && !py::hasattr(value, "read");
}

/// Converts the members that an object of its kind is read for.
Json to_shaped(py::handle value, const detail::Shapes& shapes, std::string_view list_kind) {
  const py::object own = member(value, "kind");
  const char* const kind = own && PyUnicode_Check(own.ptr()) ? PyUnicode_AsUTF8(own.ptr()) : "";
  if (kind == nullptr) PyErr_Clear();  // Converting it will say what is wrong.
  return to_json(value, &shapes.of(kind == nullptr || *kind == 0 ? list_kind : kind));
}

/// The Python side of `detail::walk_listing`.
class DataReader {
 public:
  /// Is given each object as it came, with the GIL.
  using Each = std::function<void(py::handle, const detail::TypeMeta&)>;

  DataReader(const detail::Shapes& shapes, detail::ListingCheck& check, const detail::ItemVisitor& visit,
             Each each = {})
      : shapes_(&shapes), check_(&check), visit_(&visit), each_(std::move(each)) {}

  void read(py::handle objects) && {
    if (!is_object(objects) && !is_sequence(objects)) {
      throw Error({"listing"}, detail::concat("a value of type ", Py_TYPE(objects.ptr())->tp_name,
                                              " is not an object or a list of objects"));
    }
    root_ = objects;
    walk(objects, {}, 0, 0);
    visit_batch();
  }

 private:
  /// About a millisecond's work. Each batch may cost a wait for the GIL.
  static constexpr std::size_t batch_size = 256;

  struct Entry {
    py::object source;
    Json object;
    detail::TypeMeta type;
  };

  void walk(py::handle value, const detail::TypeMeta& of_list, int nesting, std::size_t lists) {
    if (nesting > detail::deepest_json) throw detail::too_deep({"listing"});
    if (++visited_ == 200'000) require_few_repeats(root_);
    if (is_sequence(value)) {
      for (const py::handle item : value) walk(item, of_list, nesting + 1, lists);
      return;
    }
    if (!is_object(value) || !has_member(value, "items")) {
      add(value, to_shaped(value, *shapes_, of_list.kind), of_list, lists);
      return;
    }
    const py::object items = member(value, "items");
    Json head = to_json(value, &heads_.of("List"));
    head["items"] = !items ? Json() : is_sequence(items) ? Json::array() : to_json(items);
    if (detail::is_list(head)) {
      if (head["items"].is_array()) walk(items, detail::type_of_items(head), nesting + 1, lists + 1);
    } else {
      head.update(to_shaped(value, *shapes_, of_list.kind));
    }
    add(value, std::move(head), of_list, lists);
  }

  void add(py::handle source, Json value, const detail::TypeMeta& of_list, std::size_t lists) {
    if (detail::is_list(value)) return check_->list(value, lists);
    detail::TypeMeta type = detail::type_of(value, of_list);
    if (type.kind.empty() && value.empty() && PyDict_Check(source.ptr()) && py::len(source) > 0)
      value[to_json(py::str(*source.begin())).get<std::string>()] = nullptr;  // For the error to name.
    check_->item(value, type, lists);
    batch_.push_back({py::reinterpret_borrow<py::object>(source), std::move(value), std::move(type)});
    if (batch_.size() == batch_size) visit_batch();
  }

  void visit_batch() {
    for (const Entry& entry : batch_) {
      if (each_) each_(entry.source, entry.type);
    }
    without_gil([&] {
      for (Entry& entry : batch_) {
        const auto whole = [&entry] {
          const WithGil held;
          return to_json(entry.source);
        };
        (*visit_)({entry.object, entry.type, whole});
        entry.object = nullptr;
      }
    });
    batch_.clear();
  }

  static inline const detail::Shapes heads_;
  const detail::Shapes* shapes_;
  detail::ListingCheck* check_;
  const detail::ItemVisitor* visit_;
  Each each_;
  std::vector<Entry> batch_;
  py::handle root_;
  std::size_t visited_ = 0;
};

}  // namespace

void read_listing(py::handle objects, const detail::Shapes& shapes, detail::ListingCheck& check,
                  const detail::ItemVisitor& visit) {
  DataReader(shapes, check, visit).read(objects);
}

detail::Extent add_listing(Listing& listing, py::handle objects, const detail::Shapes& shapes) {
  detail::ListingCheck check;
  read_listing(objects, shapes, check, [&](const detail::Item& item) { listing.add(item.object, item.type); });
  return check.finish();
}

py::list items_of(py::handle objects) {
  py::list items;
  const detail::Shapes shapes;
  const detail::ItemVisitor nothing = [](const detail::Item&) {};
  detail::ListingCheck check;
  DataReader(shapes, check, nothing, [&](py::handle object, const detail::TypeMeta& type) {
    items.append(py::make_tuple(object, to_str(type.kind), to_str(type.api_version)));
  }).read(objects);
  std::ignore = check.finish();
  return items;
}

Json to_event(py::handle event, const detail::Shapes& shapes) {
  if (!is_object(event)) return to_json(event);
  Json read = Json::object();
  if (const py::object type = member(event, "type")) read["type"] = to_json(type);
  if (const py::object object = member(event, "object")) read["object"] = to_shaped(object, shapes, "");
  return read;
}

}  // namespace gpualloc::python
