#include "cpu/pages.h"

#include <sys/mman.h>

#include <algorithm>
#include <memory>
#include <new>

#include "graph/alignment.h"
#include "graph/limits.h"
#include "graph/shape.h"

namespace dwell::cpu {
namespace {

// AddressSanitizer guards what comes from the heap, but not a mapping or a part of one.
#ifdef __SANITIZE_ADDRESS__
constexpr bool kUsesHeap = true;
#else
constexpr bool kUsesHeap = false;
#endif

Tensor map_pages(int64_t bytes) {
  const bool huge = bytes >= kHugePage / 8;
  const int64_t size = huge ? round_up(bytes, kHugePage) : std::max<int64_t>(bytes, 1);
  // Pages that are never touched cost nothing, so the room to align in is free.
  size_t room = huge ? size + kHugePage : size;
  void* start = mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  const std::shared_ptr<void> mapping(start, [room](void* address) { munmap(address, room); });
  if (huge) madvise(std::align(kHugePage, size, start, room), size, MADV_HUGEPAGE);
  return {DType::u8, {size}, std::shared_ptr<void>(mapping, start)};
}

}  // namespace

Tensor allocate_pages(int64_t bytes) {
  if (kUsesHeap) return {DType::u8, {bytes}};
  MemoryLimit::claim(bytes);
  return map_pages(bytes);
}

Tensor Slab::allocate(Shape shape) {
  constexpr int64_t kBlockBytes = 16 * kHugePage;
  if (kUsesHeap) return {DType::u8, std::move(shape)};
  const int64_t bytes = round_up(element_count(shape), kCacheLine);
  MemoryLimit::claim(bytes);
  if (block_.data() == nullptr || used_ + bytes > static_cast<int64_t>(block_.size())) {
    block_ = map_pages(std::max(bytes, kBlockBytes));
    used_ = 0;
  }
  void* data = static_cast<std::byte*>(block_.data()) + used_;
  used_ += bytes;
  return {DType::u8, std::move(shape), std::shared_ptr<void>(data, [block = block_](void*) {})};
}

}  // namespace dwell::cpu
