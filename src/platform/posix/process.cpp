#include "platform/process.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

#include "base/never_destroyed.h"
#include "platform/cpu_features.h"
#include "platform/fork.h"
#include "platform/posix/system_files.h"

namespace dwell {

int process_id() { return getpid(); }

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::optional<int64_t> cpu_quota() { return cgroup_cpu_quota(); }

std::optional<int64_t> memory_quota() { return cgroup_memory_limit(); }

bool on_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  return pthread_atfork(before, in_parent, in_child) == 0;
}

bool request_tile_registers() {
#ifdef __x86_64__
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  return never_destroyed(
      [] { return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0; });
#else
  return false;
#endif
}

}  // namespace dwell
