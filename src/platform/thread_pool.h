// One pool of workers serves every model. A run borrows it whole as a team, and wakes it once. A
// run that finds it taken works alone, which is right when callers already fill the cores.
#pragma once

#include <cstdint>

#include "platform/thread_count.h"

namespace dwell {

class WorkerPool;

class Team {
 public:
  /// At most `threads` take part, the caller among them, on the CPUs that the caller may use now.
  explicit Team(int threads, Oversubscription oversubscription = Oversubscription::allowed);
  ~Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  /// Calls `body(task, member)` once for each task, and returns when all have ended. `member` is
  /// below the team's size, and the same only for calls that do not overlap. `body` must not throw.
  /// All members treat subnormals as the caller does.
  template <class Body>
  void for_each(int64_t tasks, const Body& body) {
    if (pool_ == nullptr || tasks <= 1) {
      for (int64_t task = 0; task < tasks; ++task) body(task, 0);
      return;
    }
    share(tasks, &body, [](const void* erased, int64_t task, int member) {
      (*static_cast<const Body*>(erased))(task, member);
    });
  }

 private:
  void share(int64_t tasks, const void* body, void (*call)(const void*, int64_t, int));

  WorkerPool* pool_ = nullptr;
};

}  // namespace dwell
