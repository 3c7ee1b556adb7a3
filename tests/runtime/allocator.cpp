#include "runtime/allocator.h"

#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace {

std::atomic<int64_t> blocks_made = 0;
std::atomic<int64_t> blocks_freed = 0;
thread_local dwell::test::Shortage* current_shortage = nullptr;

void* try_allocate(size_t bytes, size_t alignment = alignof(std::max_align_t)) {
  if (current_shortage != nullptr && current_shortage->refuses()) return nullptr;
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, bytes) != 0) return nullptr;
  ++blocks_made;
  return memory;
}

void* or_throw(void* memory) { return memory != nullptr ? memory : throw std::bad_alloc(); }

void deallocate(void* memory) {
  if (memory != nullptr) ++blocks_freed;
  std::free(memory);
}

}  // namespace

void* operator new(size_t bytes) { return or_throw(try_allocate(bytes)); }
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return try_allocate(bytes);
}
void* operator new(size_t bytes, std::align_val_t alignment) {
  return or_throw(try_allocate(bytes, static_cast<size_t>(alignment)));
}
void operator delete(void* memory) noexcept { deallocate(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { deallocate(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { deallocate(memory); }
void operator delete(void* memory, size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  deallocate(memory);
}

namespace dwell::test {

int64_t allocations_made() { return blocks_made; }
int64_t allocations_alive() { return blocks_made - blocks_freed; }

Shortage::Shortage(int64_t first, bool persists) : left_(first), persists_(persists) {
  current_shortage = this;
}

Shortage::~Shortage() { current_shortage = nullptr; }

}  // namespace dwell::test
