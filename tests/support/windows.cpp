#include <windows.h>

#include "base/errors.h"
#include "graph/shape.h"
#include "platform/windows/text.h"
#include "support/system.h"

namespace dwell::test {

void set_environment(const char* name, const std::string& value) {
  SetEnvironmentVariableW(to_utf16(name).c_str(),
                          value.empty() ? nullptr : to_utf16(value).c_str());
}

bool pin_this_thread() {
  DWORD_PTR allowed = 0;
  DWORD_PTR all = 0;
  return GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) &&
         SetThreadAffinityMask(GetCurrentThread(), allowed & -allowed) != 0;
}

std::shared_ptr<std::byte> map_guarded(int64_t size) {
  constexpr int64_t kPageBytes = 4096;
  const int64_t usable = round_up(size, kPageBytes);
  const int64_t total = usable + (2 * kPageBytes);
  void* start = VirtualAlloc(nullptr, total, MEM_RESERVE, PAGE_NOACCESS);
  require(start != nullptr, "cannot map ", total, " bytes");
  const std::shared_ptr<void> pages(start,
                                    [](void* address) { VirtualFree(address, 0, MEM_RELEASE); });
  std::byte* first = static_cast<std::byte*>(start) + kPageBytes;
  require(usable == 0 || VirtualAlloc(first, usable, MEM_COMMIT, PAGE_READWRITE) != nullptr,
          "cannot open ", usable, " bytes");
  return {pages, first + usable - size};
}

}  // namespace dwell::test
