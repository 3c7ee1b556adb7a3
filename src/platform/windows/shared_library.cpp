#include "platform/shared_library.h"

#include <windows.h>

#include <array>
#include <string>

#include "platform/process.h"
#include "platform/windows/text.h"

namespace dwell {
namespace {

/// Looks beside the program, in the system's folder and on PATH. The usual search would also take
/// a library from the current folder, which may hold a stranger's files.
HMODULE load_library(const std::wstring& file) {
  constexpr DWORD kFolders = LOAD_LIBRARY_SEARCH_DEFAULT_DIRS;
  if (const HMODULE module = LoadLibraryExW(file.c_str(), nullptr, kFolders)) return module;
  const DWORD reason = GetLastError();
  const std::wstring folders = to_utf16(environment("PATH"));
  std::array<wchar_t, MAX_PATH> found = {};
  if (!folders.empty())
    SearchPathW(folders.c_str(), file.c_str(), nullptr, found.size(), found.data(), nullptr);
  if (found[0] != L'\0')
    return LoadLibraryExW(found.data(), nullptr, kFolders | LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR);
  SetLastError(reason);
  return nullptr;
}

void* address_in(void* module, const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(module), name));
}

}  // namespace

Library::Library(const char* purpose, const char* file) : handle_(load_library(to_utf16(file))) {
  if (handle_ != nullptr) return;
  const std::error_code error = last_windows_error();
  fail<DeviceError>("found no ", purpose, " (", file, ": ", error.message(), ")");
}

void* Library::address_of(const char* name) const { return address_in(handle_, name); }

void* Library::address_if_loaded(const char* file, const char* name) {
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN, to_utf16(file).c_str(), &module);
  return module != nullptr ? address_in(module, name) : nullptr;
}

}  // namespace dwell
