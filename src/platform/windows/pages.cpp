#include "platform/pages.h"

#include <malloc.h>
#include <windows.h>

#include <algorithm>
#include <new>

namespace dwell {

std::shared_ptr<void> map_pages(int64_t bytes) {
  void* const start =
      VirtualAlloc(nullptr, std::max<int64_t>(bytes, 1), MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  if (start == nullptr) throw std::bad_alloc();
  return {start, [](void* address) { VirtualFree(address, 0, MEM_RELEASE); }};
}

// Windows gives large pages only to a user with the right to lock memory, and not on advice.
void advise_huge_pages(void* /*start*/, size_t /*bytes*/) {}

void trim_heap() { _heapmin(); }

}  // namespace dwell
