// What the system tells of this process, and ways to put it under load.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace dwell::test {

/// A sanitizer is slow, holds on to freed memory, and may be locked in the child of a `fork`.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool kIsSanitized = true;
#else
inline constexpr bool kIsSanitized = false;
#endif

/// Calls `work(index)` on `count` threads that start together, and waits for them.
void on_threads(int count, const std::function<void(int)>& work);
/// Calls `work` on a thread that may use only the CPU that it starts on.
void on_one_cpu(const std::function<void()>& work);
/// Whether `check` returns true in a forked child, which has a minute for it.
bool holds_in_child(const std::function<bool()>& check);
/// Whether `is_so` comes true within a minute.
bool eventually(const std::function<bool()>& is_so);

/// A field of a thread's file `status` in /proc.
std::string status_of(pid_t thread, const std::string& field);
int64_t resident_kilobytes();
int64_t open_files();

/// The threads of the pool.
std::vector<pid_t> workers();
bool is_asleep(pid_t thread);
/// Calls `work` once all workers sleep, and counts those that it wakes.
int workers_woken_by(const std::function<void()>& work);

}  // namespace dwell::test
