#pragma once

#include <cstdint>

namespace dwell {

inline constexpr int kMaxThreads = 256;

/// Whether to take more threads than there are CPUs for them. That only costs time, so it is for
/// tests of large teams on small machines.
enum class Oversubscription : uint8_t { avoided, allowed };

/// The logical CPUs that the calling thread's affinity mask and the process's quota leave.
int usable_cpus();

/// The least of `usable_cpus` and the physical cores in the mask.
int usable_cores();

/// DWELL_THREADS, or else `usable_cores`.
int default_thread_count();

}  // namespace dwell
