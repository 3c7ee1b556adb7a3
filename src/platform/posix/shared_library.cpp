#include "platform/shared_library.h"

#include <dlfcn.h>

namespace dwell {

Library::Library(const char* purpose, const char* file)
    : handle_(dlopen(file, RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) fail<DeviceError>("found no ", purpose, " (", dlerror(), ")");
}

void* Library::address_of(const char* name) const { return dlsym(handle_, name); }

void* Library::address_if_loaded(const char* file, const char* name) {
  void* const handle = dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
  return handle != nullptr ? dlsym(handle, name) : nullptr;
}

}  // namespace dwell
