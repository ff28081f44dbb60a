#include <algorithm>
#include <cmath>
#include <vector>

#include "bind.hpp"
#include "docstrings.hpp"

namespace gpualloc::python {
namespace {

struct Registered {
  const char* name;
  int floor;
  void (*bind)(py::module_&);
};

std::vector<Registered>& areas() {
  static std::vector<Registered> all;
  return all;
}

Duration from_seconds(py::handle source, std::string_view what) {
  const double seconds = PyFloat_AsDouble(source.ptr());
  if (PyErr_Occurred() != nullptr || std::isnan(seconds) || std::abs(seconds) > 9e9) {
    PyErr_Clear();
    throw Error({{}, what}, detail::printable(std::string(py::repr(source))) + " is not a number of seconds up to 9e9");
  }
  const double whole = std::floor(seconds);
  return std::chrono::seconds(static_cast<std::int64_t>(whole)) + Duration(std::llround((seconds - whole) * 1e9));
}

bool is_number(py::handle source) { return PyFloat_Check(source.ptr()) || PyLong_Check(source.ptr()); }

void raise(const char* name, const py::tuple& arguments) {
  const py::object type = py::module_::import("gpualloc._errors").attr(name);
  py::set_error(type, type(*arguments));
}

void translate(std::exception_ptr thrown) {  // NOLINT(performance-unnecessary-value-param): pybind11's signature.
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const Error& error) {
    raise("Error", py::make_tuple(to_str(error.what()), to_str(error.object()), to_str(error.field())));
  } catch (const Refused& refused) {
    const Refusal& why = refused.refusal();
    raise("Refused", py::make_tuple(to_str(why.message), why.reason, why.wanted, why.free));
  }
}

}  // namespace

Area::Area(const char* name, int floor, void (*bind)(py::module_&)) {
  areas().insert(std::ranges::upper_bound(areas(), floor, {}, &Registered::floor), {name, floor, bind});
}

py::str to_str(std::string_view text) {
  PyObject* made = PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace");
  if (made == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::str>(made);
}

bool load(py::handle source, Integer& out) {
  if (PyIndex_Check(source.ptr()) == 0) return false;
  int overflow = 0;
  out.value = PyLong_AsLongLongAndOverflow(source.ptr(), &overflow);
  if (PyErr_Occurred() != nullptr) throw py::error_already_set();
  if (overflow != 0) throw Error({}, detail::printable(std::string(py::repr(source))) + " is out of the 64-bit range");
  return true;
}

bool load(py::handle source, Time& out) {
  if (is_number(source)) {
    out = Time(from_seconds(source, "time"));
    return true;
  }
  if (!py::hasattr(source, "timestamp")) return false;
  out = Time(from_seconds(source.attr("timestamp")(), "time"));
  return true;
}

bool load(py::handle source, Duration& out) {
  if (!is_number(source) && !py::hasattr(source, "total_seconds")) return false;
  out = is_number(source) ? from_seconds(source, "duration") : from_seconds(source.attr("total_seconds")(), "duration");
  return true;
}

bool load(py::handle source, Deadline& out) {
  if (source.is_none()) return true;
  if (Duration span; !is_number(source) && load(source, span)) {
    out.time = detail::after(clock({}), span);
    return true;
  }
  return load(source, out.time);
}

py::object to_python(Deadline deadline) { return deadline.time == never ? py::none() : to_python(deadline.time); }
py::object to_python(Integer number) { return py::int_(number.value); }
py::object to_python(Time time) { return to_python(time.time_since_epoch()); }
py::object to_python(Duration span) { return py::float_(std::chrono::duration<double>(span).count()); }
py::object to_python(Reason reason) { return to_str(to_string(reason)); }

py::object to_python(const Finding& finding) {
  return py::dict("code"_a = finding.code, "object"_a = to_str(finding.object), "field"_a = to_str(finding.field),
                  "message"_a = to_str(finding.message), "others"_a = finding.others);
}

}  // namespace gpualloc::python

PYBIND11_MODULE(_core, module) {
  using namespace gpualloc::python;
  py::register_local_exception_translator(translate);
  gpualloc::detail::interruption_check = &check_signals;
  for (const Registered& area : areas()) {
    py::module_ submodule = module.def_submodule(area.name);
    area.bind(submodule);
    guard_classes(submodule);
  }
  add_docstrings(module);
}
