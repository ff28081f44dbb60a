#pragma once

#include <istream>
#include <streambuf>
#include <string>

#include "bind.hpp"

namespace gpualloc::python {

/// A path or an open Python file as a stream of UTF-8, from any of JSON's encodings. It takes the GIL only to fetch
/// each piece, so a reader can run without.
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
    const WithGil held;
    check_signals();
    try {
      for (piece_.clear(); piece_.empty() && !ended_;) fetch();
    } catch (const py::error_already_set& cause) {
      if (!cause.matches(PyExc_UnicodeError)) throw;
      throw Error({"listing"}, detail::printable(std::string(py::str(cause.value()))) + "; save it as UTF-8");
    }
    setg(piece_.data(), piece_.data(), piece_.data() + piece_.size());
    return piece_.empty() ? std::char_traits<char>::eof() : std::char_traits<char>::to_int_type(piece_.front());
  }

  void fetch() {
    py::object data = file_.attr("read")(1 << 18);
    ended_ = py::len(data) == 0;
    if (!decoder_) decoder_ = decoder_for(data);
    if (!decoder_.is_none()) data = decoder_.attr("decode")(data, ended_);
    piece_ = (py::isinstance<py::str>(data) ? data.attr("encode")() : data).cast<std::string>();
  }

  /// None if the file gives text or UTF-8.
  static py::object decoder_for(const py::object& head) {
    if (py::isinstance<py::str>(head)) return py::none();
    const auto encoding = py::module_::import("json").attr("detect_encoding")(head).cast<std::string>();
    if (encoding.starts_with("utf-8")) return py::none();
    return py::module_::import("codecs").attr("getincrementaldecoder")(encoding)();
  }

  py::object file_;
  py::object decoder_;  // Null before the first piece.
  std::string piece_;
  bool opened_;
  bool ended_ = false;
};

}  // namespace gpualloc::python
