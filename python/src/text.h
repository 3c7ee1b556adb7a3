// Names in a model are bytes, and need not be UTF-8. As with Python's file names, the bytes that
// are not become lone surrogates, so that every name makes the round trip.
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>

namespace dwell::python {

namespace nb = nanobind;

inline nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

inline nb::object to_str(std::string_view text) {
  return checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
}

/// Anything but a string gives what `str()` makes of it.
inline std::string from_str(nb::handle text) {
  const auto bytes = nb::borrow<nb::bytes>(
      checked(PyUnicode_AsEncodedString(nb::str(text).ptr(), "utf-8", "surrogateescape")));
  return {bytes.c_str(), bytes.size()};
}

/// From `os.fsencode`. `Kind` is the error that a missing file of this name would give.
template <class Kind>
std::string to_path(const nb::bytes& bytes) {
  std::string path(bytes.c_str(), bytes.size());
  if (path.find('\0') != std::string::npos) throw Kind("a path cannot hold a null byte");
  return path;
}

}  // namespace dwell::python
