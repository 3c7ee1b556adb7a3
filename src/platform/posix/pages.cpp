#include "platform/pages.h"

#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <new>

#include "base/alignment.h"

namespace dwell {

std::shared_ptr<void> map_pages(int64_t bytes) {
  const int64_t huge_bytes = bytes / kHugePage * kHugePage;
  // Pages that are never touched cost nothing, so the room to align in is free.
  size_t room = huge_bytes > 0 ? bytes + kHugePage : std::max<int64_t>(bytes, 1);
  void* start = mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  std::shared_ptr<void> mapping(start, [room](void* address) { munmap(address, room); });
  if (huge_bytes > 0) advise_huge_pages(std::align(kHugePage, bytes, start, room), huge_bytes);
  return {std::move(mapping), start};
}

void advise_huge_pages(void* start, size_t bytes) {
  madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
}

void trim_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace dwell
