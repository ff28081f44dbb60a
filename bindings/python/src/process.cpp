#include "process.hpp"

#include <chrono>
#include <stdexcept>
#include <string>
#include <utility>

#ifdef GPUALLOC_WRAPS_RUNTIME
#include <unistd.h>
#include <unwind.h>
#endif

namespace py = pybind11;

namespace gpualloc::python {
namespace {

/// How often work without the GIL takes it to look for signals.
constexpr std::chrono::milliseconds signal_period(100);

/// Set exactly while this thread has given up the GIL.
thread_local PyThreadState* suspended = nullptr;

bool has_gil() noexcept { return suspended == nullptr; }
void release_gil() noexcept { suspended = PyEval_SaveThread(); }
void acquire_gil() noexcept { PyEval_RestoreThread(std::exchange(suspended, nullptr)); }
bool is_exiting() noexcept { return Py_IsInitialized() == 0; }

/// pybind11 asks for memory this way only for an object that no constructor has filled, and would use it as it is.
void* refuse_uninitialized(std::size_t /*size*/) {
  throw py::type_error("the object is not initialized: its __init__() has not run, or has failed");
}

/// A method whose parameters have no names would take None for `self`, as a null pointer.
void require_self(py::handle method) {
  const py::handle function = py::detail::get_function(method);
  if (!function || !PyCFunction_Check(function.ptr())) return;
  PyObject* const record = PyCFunction_GET_SELF(function.ptr());
  auto* overload = record == nullptr ? nullptr : py::detail::function_record_ptr_from_PyObject(record);
  for (; overload != nullptr; overload = overload->next) {
    if (!overload->is_method || overload->nargs == 0 || !overload->args.empty()) continue;
    overload->args.assign(overload->nargs, {nullptr, nullptr, {}, /*convert=*/true, /*none=*/true});
    overload->args.front().none = false;
  }
}

/// What protocol 2 does by itself. Left to protocols 0 and 1, Python instantiates pybind11's base class, which aborts.
py::tuple reduce_object(py::handle self) {
  if (!py::hasattr(self, "__setstate__")) {
    throw py::type_error("cannot pickle '" + std::string(Py_TYPE(self.ptr())->tp_name) + "' object");
  }
  const py::object make = py::module_::import("copyreg").attr("__newobj__");
  return py::make_tuple(make, py::make_tuple(py::type::of(self)), self.attr("__getstate__")());
}

}  // namespace

WithoutGil::WithoutGil() noexcept : had_(has_gil()) {
  if (had_) release_gil();
}
WithoutGil::~WithoutGil() {
  if (had_) acquire_gil();
}

WithGil::WithGil() noexcept : had_(has_gil()) {
  if (!had_) acquire_gil();
}
WithGil::~WithGil() {
  if (!had_) release_gil();
}

void Mutex::lock() {
  const std::thread::id self = std::this_thread::get_id();
  if (holder_.load(std::memory_order_relaxed) == self) {
    throw std::runtime_error("the object is in use by a call that this one has interrupted");
  }
  if (!mutex_.try_lock()) {
    const WithoutGil released;
    while (!mutex_.try_lock_for(signal_period)) {
      if (is_exiting()) throw std::runtime_error("the object is in use by a daemon thread, and Python is exiting");
      check_signals();
    }
  }
  holder_.store(self, std::memory_order_relaxed);
}

void Mutex::unlock() {
  holder_.store({}, std::memory_order_relaxed);
  mutex_.unlock();
}

void check_signals() {
  if (!has_gil()) {
    thread_local std::chrono::steady_clock::time_point due;
    const auto now = std::chrono::steady_clock::now();
    if (now < due) return;
    due = now + signal_period;
  }
  const WithGil held;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

void guard_classes(py::handle module) {
  for (const py::handle type : module.attr("__dict__").attr("values")()) {
    if (!PyType_Check(type.ptr())) continue;
    py::detail::type_info* bound = py::detail::get_type_info(reinterpret_cast<PyTypeObject*>(type.ptr()));
    if (bound == nullptr || bound->operator_new == &refuse_uninitialized) continue;
    bound->operator_new = &refuse_uninitialized;
    if (!type.attr("__dict__").contains("__reduce__")) {
      type.attr("__reduce__") = py::cpp_function(&reduce_object, py::name("__reduce__"), py::is_method(type),
                                                 "Raises TypeError, unless a subclass defines __setstate__.");
    }
    for (const py::handle member : type.attr("__dict__").attr("values")()) {
      require_self(member);
      for (const char* accessor : {"fget", "fset"}) require_self(py::getattr(member, accessor, py::none()));
    }
    guard_classes(type);
  }
}

}  // namespace gpualloc::python

// A daemon thread may be anywhere in this module when the process exits. The linker's --wrap sends the module's own
// uses of two functions of the C++ runtime here; no other code in the process is affected.
#ifdef GPUALLOC_WRAPS_RUNTIME
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker decides these names.
extern "C" {

_Unwind_Reason_Code __real___gxx_personality_v0(int, _Unwind_Action, _Unwind_Exception_Class, _Unwind_Exception*,
                                                _Unwind_Context*);

/// Called for each frame that is unwound. Before 3.14, an exiting Python ends a thread that asks for the GIL with
/// pthread_exit, which in glibc runs destructors, without the GIL. Such a thread sleeps instead, as it does in 3.14.
_Unwind_Reason_Code __wrap___gxx_personality_v0(int version, _Unwind_Action actions, _Unwind_Exception_Class kind,
                                                _Unwind_Exception* exception, _Unwind_Context* context) {
  while ((actions & _UA_FORCE_UNWIND) != 0 && gpualloc::python::is_exiting()) pause();
  return __real___gxx_personality_v0(version, actions, kind, exception, context);
}

/// Static objects are never destroyed, since a thread that works without the GIL may still be reading them.
int __wrap___cxa_atexit(void (* /*destroy*/)(void*), void* /*object*/, void* /*library*/) { return 0; }

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
#endif
