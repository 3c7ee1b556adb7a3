#include "cpu/pages.h"

#include <sys/mman.h>

#include <algorithm>
#include <memory>
#include <new>
#include <utility>

#include "base/alignment.h"
#include "base/limits.h"
#include "graph/shape.h"

namespace dwell::cpu {

std::shared_ptr<void> map_pages(int64_t bytes) {
  const int64_t huge_bytes = bytes / kHugePage * kHugePage;
  // Pages that are never touched cost nothing, so the room to align in is free.
  size_t room = huge_bytes > 0 ? bytes + kHugePage : std::max<int64_t>(bytes, 1);
  void* start = mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  std::shared_ptr<void> mapping(start, [room](void* address) { munmap(address, room); });
  if (huge_bytes > 0) madvise(std::align(kHugePage, bytes, start, room), huge_bytes, MADV_HUGEPAGE);
  return {std::move(mapping), start};
}

std::shared_ptr<void> allocate_pages(int64_t bytes) {
  if (kUsesHeap) {
    const auto tensor = std::make_shared<Tensor>(DType::u8, Shape{bytes});
    return {tensor, tensor->data()};
  }
  MemoryLimit::claim(bytes);
  return map_pages(bytes >= kHugePage / 8 ? round_up(bytes, kHugePage) : bytes);
}

Tensor Slab::allocate(Shape shape) {
  constexpr int64_t kBlockBytes = 16 * kHugePage;
  if (kUsesHeap) return {DType::u8, std::move(shape)};
  const int64_t bytes = round_up(element_count(shape), kCacheLine);
  MemoryLimit::claim(bytes);
  if (block_.data() == nullptr || used_ + bytes > static_cast<int64_t>(block_.size())) {
    const int64_t size = round_up(std::max(bytes, kBlockBytes), kHugePage);
    block_ = {DType::u8, {size}, map_pages(size)};
    used_ = 0;
  }
  void* data = static_cast<std::byte*>(block_.data()) + used_;
  used_ += bytes;
  return {DType::u8, std::move(shape), std::shared_ptr<void>(data, [block = block_](void*) {})};
}

}  // namespace dwell::cpu
