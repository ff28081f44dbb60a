#pragma once

// What every area's bindings share. Bindings convert and lock; they decide nothing.

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstdint>
#include <gpualloc/core/detail/interruption.hpp>
#include <gpualloc/core/finding.hpp>
#include <gpualloc/core/locked.hpp>
#include <gpualloc/core/result.hpp>
#include <gpualloc/core/time.hpp>
#include <optional>
#include <string>
#include <type_traits>

#include "process.hpp"

namespace py = pybind11;

namespace gpualloc::python {

using namespace pybind11::literals;

/// Adds an area's bindings to the submodule `_core.<name>`. Areas are bound by rising `floor`, as the headers'
/// folders are layered, so that a class exists before another's signature names it. Define one for each source file.
struct Area {
  Area(const char* name, int floor, void (*bind)(py::module_&));
};

/// The type to bind for a class with state: Python objects are safe to share between threads.
template <class T>
using Shared = Locked<T, Mutex>;

/// A Python `int` parameter. One beyond 64 bits is an `Error` rather than a `TypeError`.
struct Integer {
  std::int64_t value = 0;
  operator std::int64_t() const noexcept { return value; }
};

template <class Parameter>
using FromPython = std::conditional_t<std::is_same_v<Parameter, std::int64_t>, Integer, Parameter>;

/// Adapts a member function whose parameters and result Python already understands.
template <class T, class Value, class Base, class... Parameters, bool NoThrow>
auto locked(Value (Base::*member)(Parameters...) noexcept(NoThrow)) {
  return [member](Shared<T>& self, FromPython<Parameters>... arguments) {
    return self.with([&](T& value) { return (value.*member)(arguments...); });
  };
}
template <class T, class Value, class Base, class... Parameters, bool NoThrow>
auto locked(Value (Base::*member)(Parameters...) const noexcept(NoThrow)) {
  return [member](const Shared<T>& self, FromPython<Parameters>... arguments) {
    return self.with([&](const T& value) { return (value.*member)(arguments...); });
  };
}

/// Runs bulk work without the GIL. It must touch no Python object.
template <class Work>
auto without_gil(Work work) {
  const WithoutGil released;
  return work();
}

/// A `now=` parameter, which defaults to the system clock.
using Now = std::optional<Time>;
inline Time clock(const Now& now) { return now ? *now : Time(std::chrono::system_clock::now()); }

/// A `deadline=` parameter.
struct Deadline {
  Time time = never;
};

/// Text from C++, with any stray byte replaced.
py::str to_str(std::string_view text);

bool load(py::handle source, Integer& out);
bool load(py::handle source, Time& out);      // Unix seconds or a datetime.
bool load(py::handle source, Duration& out);  // Seconds or a timedelta.
bool load(py::handle source, Deadline& out);  // None, a time, or a timedelta from now.
py::object to_python(Deadline deadline);
py::object to_python(Integer number);
py::object to_python(Time time);
py::object to_python(Duration span);
py::object to_python(const Finding& finding);
py::object to_python(Reason reason);

}  // namespace gpualloc::python

/// Makes a type convertible by the overloads of `load` and `to_python` declared before it.
#define GPUALLOC_CASTER(Type, hint)                                                  \
  template <>                                                                        \
  struct pybind11::detail::type_caster<Type> {                                       \
    PYBIND11_TYPE_CASTER(Type, const_name(hint));                                    \
    bool load(handle source, bool) { return gpualloc::python::load(source, value); } \
    static handle cast(const Type& source, return_value_policy, handle) {            \
      return gpualloc::python::to_python(source).release();                          \
    }                                                                                \
  }

/// The same, for a type that only goes out to Python.
#define GPUALLOC_RESULT_CASTER(Type, hint)                                \
  template <>                                                             \
  struct pybind11::detail::type_caster<Type> {                            \
    static constexpr auto name = const_name(hint);                        \
    static handle cast(const Type& source, return_value_policy, handle) { \
      return gpualloc::python::to_python(source).release();               \
    }                                                                     \
  }

GPUALLOC_CASTER(gpualloc::python::Integer, "int");
GPUALLOC_CASTER(gpualloc::Time, "float");
GPUALLOC_CASTER(gpualloc::Duration, "float");
GPUALLOC_CASTER(gpualloc::python::Deadline, "float | datetime | timedelta | None");
GPUALLOC_RESULT_CASTER(gpualloc::Finding, "dict");
GPUALLOC_RESULT_CASTER(gpualloc::Reason, "str");

/// A `Result` becomes its value, or raises `Refused`.
template <class T>
struct pybind11::detail::type_caster<gpualloc::Result<T>> {
  static constexpr auto name = make_caster<T>::name;
  static handle cast(gpualloc::Result<T> source, return_value_policy, handle parent) {
    return make_caster<T>::cast(std::move(source).value(), return_value_policy::move, parent);
  }
};
