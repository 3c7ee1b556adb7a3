#pragma once

#include <new>

#include "dwell/error.h"

namespace dwell {

/// It needs no memory for its message.
[[noreturn]] void throw_out_of_memory();

/// Makes running out of memory in `work` an `Error`.
template <class Work>
auto report_out_of_memory(Work work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    throw_out_of_memory();
  }
}

}  // namespace dwell
