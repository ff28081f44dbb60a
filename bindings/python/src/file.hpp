#pragma once

#include <istream>
#include <streambuf>
#include <string>

#include "bind.hpp"

namespace gpualloc::python {

/// A path or an open Python file as a stream. It takes the GIL only to fetch each piece, so a reader can run without.
class FileStream : private std::streambuf, public std::istream {
 public:
  explicit FileStream(py::handle file) : std::istream(this) {
    opened_ = !py::hasattr(file, "read");
    file_ = opened_ ? py::module_::import("io").attr("open")(file, "rb") : py::reinterpret_borrow<py::object>(file);
  }
  FileStream(const FileStream&) = delete;
  FileStream& operator=(const FileStream&) = delete;
  ~FileStream() override {
    if (opened_) Py_XDECREF(PyObject_CallMethod(file_.ptr(), "close", nullptr));
  }

 private:
  std::streambuf::int_type underflow() override {
    const py::gil_scoped_acquire held;
    piece_ = file_.attr("read")(1 << 18).cast<std::string>();
    setg(piece_.data(), piece_.data(), piece_.data() + piece_.size());
    return piece_.empty() ? std::char_traits<char>::eof() : std::char_traits<char>::to_int_type(piece_.front());
  }

  py::object file_;
  std::string piece_;
  bool opened_;
};

}  // namespace gpualloc::python
