#include "platform/child_process.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <memory>

namespace dwell {
namespace {

/// It lies in shared memory. A pipe would stay open in any child that another thread forks.
struct Reply {
  bool is_complete;
  size_t size;
  std::array<char, size_t{1} << 20> characters;
};

/// `fork` would run every library's handlers, and OpenBLAS's hangs if a product is under way.
/// `_Fork` came with glibc 2.34. The bare system call leaves the parent's ID in the thread's
/// record.
pid_t fork_without_handlers() {
  if (void* const fork = dlsym(RTLD_DEFAULT, "_Fork")) return reinterpret_cast<pid_t (*)()>(fork)();
  return static_cast<pid_t>(syscall(SYS_clone, SIGCHLD, nullptr, nullptr, nullptr, nullptr));
}

/// Whatever the parent has done to the signal.
void end_process_after(std::chrono::seconds limit) {
  sigset_t alarms;
  sigemptyset(&alarms);
  sigaddset(&alarms, SIGALRM);
  std::signal(SIGALRM, SIG_DFL);
  pthread_sigmask(SIG_UNBLOCK, &alarms, nullptr);
  alarm(static_cast<unsigned>(limit.count()));
}

[[noreturn]] void reply_and_exit(const std::function<std::string()>& task, Reply& reply) {
  try {
    const std::string result = task();
    reply.size = result.copy(reply.characters.data(), reply.characters.size());
    reply.is_complete = reply.size == result.size();
  } catch (...) {
    _exit(EXIT_FAILURE);
  }
  _exit(EXIT_SUCCESS);
}

}  // namespace

std::optional<std::string> call_in_child(const std::function<std::string()>& task,
                                         std::chrono::seconds limit) {
  void* const pages =
      mmap(nullptr, sizeof(Reply), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return std::nullopt;
  const std::shared_ptr<Reply> reply(static_cast<Reply*>(pages),
                                     [](Reply* done) { munmap(done, sizeof(Reply)); });
  const pid_t child = fork_without_handlers();
  if (child < 0) return std::nullopt;
  if (child == 0) {
    end_process_after(limit);
    reply_and_exit(task, *reply);
  }
  // The status is no guide, as the application may reap children itself.
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
  if (!reply->is_complete) return std::nullopt;
  return std::string(reply->characters.data(), reply->size);
}

}  // namespace dwell
