#pragma once

#include <type_traits>

#include "base/errors.h"

namespace dwell {

/// For choosing a library's file.
#ifdef _WIN32
inline constexpr bool kIsWindows = true;
#else
inline constexpr bool kIsWindows = false;
#endif

/// A shared library, which stays loaded.
class Library {
 public:
  /// Throws `DeviceError` with the system's reason.
  Library(const char* purpose, const char* file);

  template <class Signature>
  Signature* find(const char* name) const {
    auto* const function = find_optional<Signature>(name);
    require<DeviceError>(function != nullptr, "the driver is too old to have ", name);
    return function;
  }

  template <class Signature>
  Signature* find_optional(const char* name) const {
    return reinterpret_cast<Signature*>(address_of(name));
  }

  /// Null unless something in the process has loaded `file`.
  template <class Signature>
  static Signature* find_if_loaded(const char* file, const char* name) {
    return reinterpret_cast<Signature*>(address_if_loaded(file, name));
  }

 private:
  void* address_of(const char* name) const;
  static void* address_if_loaded(const char* file, const char* name);

  void* handle_;
};

/// Declares a member that points to the function `name` of the member `library`.
#define DWELL_IMPORT(name, ...) \
  std::add_pointer_t<__VA_ARGS__> name = library.find<__VA_ARGS__>(#name)
/// The same, but null if the library lacks it.
#define DWELL_IMPORT_OPTIONAL(name, ...) \
  std::add_pointer_t<__VA_ARGS__> name = library.find_optional<__VA_ARGS__>(#name)

}  // namespace dwell
