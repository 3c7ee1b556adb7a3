#include "platform/windows/text.h"

#include <windows.h>

#include <array>

#include "base/never_destroyed.h"

namespace dwell {
namespace {

class WindowsCategory : public std::error_category {
 public:
  const char* name() const noexcept override { return "windows"; }

  std::string message(int code) const override {
    std::array<wchar_t, 512> buffer = {};
    const DWORD length = FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS,
                                        nullptr, code, 0, buffer.data(), buffer.size(), nullptr);
    if (length == 0) return "Windows error " + std::to_string(code);
    std::string sentence = to_utf8({buffer.data(), length});
    return sentence.erase(sentence.find_last_not_of(". \r\n") + 1);
  }
};

}  // namespace

std::wstring to_utf16(std::string_view utf8) {
  const int size = static_cast<int>(utf8.size());
  std::wstring utf16(size, L'\0');
  utf16.resize(MultiByteToWideChar(CP_UTF8, 0, utf8.data(), size, utf16.data(), size));
  return utf16;
}

std::string to_utf8(std::wstring_view utf16) {
  constexpr int kMostBytesPerUnit = 3;
  const int size = static_cast<int>(utf16.size());
  std::string utf8(utf16.size() * kMostBytesPerUnit, '\0');
  utf8.resize(WideCharToMultiByte(CP_UTF8, 0, utf16.data(), size, utf8.data(),
                                  size * kMostBytesPerUnit, nullptr, nullptr));
  return utf8;
}

std::error_code last_windows_error() {
  const int code = static_cast<int>(GetLastError());
  return {code, never_destroyed([] { return WindowsCategory(); })};
}

}  // namespace dwell
