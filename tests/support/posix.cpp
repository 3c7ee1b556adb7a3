#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "base/errors.h"
#include "graph/shape.h"
#include "support/system.h"

namespace dwell::test {

void set_environment(const char* name, const std::string& value) {
  value.empty() ? unsetenv(name) : setenv(name, value.c_str(), 1);
}

bool pin_this_thread() {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  return sched_setaffinity(0, sizeof one, &one) == 0;
}

std::shared_ptr<std::byte> map_guarded(int64_t size) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t usable = round_up(size, page);
  const int64_t total = usable + (2 * page);
  void* start = mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(start != MAP_FAILED, "cannot map ", total, " bytes");
  const std::shared_ptr<void> pages(start, [total](void* address) { munmap(address, total); });
  std::byte* first = static_cast<std::byte*>(start) + page;
  require(usable == 0 || mprotect(first, usable, PROT_READ | PROT_WRITE) == 0, "cannot open ",
          usable, " bytes");
  return {pages, first + usable - size};
}

}  // namespace dwell::test
