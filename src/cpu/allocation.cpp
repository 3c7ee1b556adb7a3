#include "cpu/allocation.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/alignment.h"
#include "base/limits.h"
#include "graph/shape.h"
#include "platform/pages.h"

namespace dwell::cpu {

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
  if (kUsesHeap || source_ == Source::heap) return {DType::u8, std::move(shape)};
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
