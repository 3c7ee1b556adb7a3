#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace dwell {

// AddressSanitizer guards what comes from the heap, but not a mapping or a part of one.
#ifdef __SANITIZE_ADDRESS__
inline constexpr bool kUsesHeap = true;
#else
inline constexpr bool kUsesHeap = false;
#endif

/// Bytes that go back to the system when they are freed, on huge pages as far as they fill them.
std::shared_ptr<void> map_pages(int64_t bytes);

/// Asks for huge pages as far as the bytes fill them. `start` must be aligned to one.
void advise_huge_pages(void* start, size_t bytes);

/// Gives the heap's free pages back to the system.
void trim_heap();

}  // namespace dwell
