#include "platform/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <memory>
#include <optional>
#include <thread>

#include "platform/affinity.h"
#include "platform/float_mode.h"

namespace dwell {
namespace {

using Clock = std::chrono::steady_clock;

/// How long an idle member spins. Waking one takes tens of microseconds, which a run cannot pay at
/// every step. Between runs a worker spins only while they follow each other at once.
constexpr auto kSpinInRun = std::chrono::milliseconds(2);
constexpr auto kSpinBetweenRuns = std::chrono::microseconds(100);
/// A longer wait may mean that another member has lost its CPU, perhaps to this one.
constexpr auto kSpinBeforeYielding = std::chrono::microseconds(100);
constexpr int kSpinsPerCheck = 64;

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  // `yield` does nothing on a core with one thread. This stalls about as long as x86's `pause`.
  asm volatile("isb");
#endif
}

/// Whether `is_ready` came true before `is_too_long` did for the time waited.
template <class Ready, class TooLong>
bool spin_until(Ready is_ready, TooLong is_too_long) {
  if (is_ready()) return true;
  const auto start = Clock::now();
  while (true) {
    for (int spins = 0; spins < kSpinsPerCheck; ++spins) {
      if (is_ready()) return true;
      relax();
    }
    const auto waited = Clock::now() - start;
    if (is_too_long(waited)) return false;
    if (waited > kSpinBeforeYielding) std::this_thread::yield();
  }
}

/// The tasks dealt to one member. Others take them only after their own, so a member usually finds
/// its part of the previous step in its cache, and a late worker delays nobody.
class alignas(64) Share {
 public:
  void deal(uint64_t begin, uint64_t end) { tasks_.store((end << 32) | begin); }
  bool is_empty() const { return is_spent(tasks_.load()); }

  std::optional<int64_t> take() {
    uint64_t tasks = tasks_.load(std::memory_order_relaxed);
    while (!is_spent(tasks)) {
      if (tasks_.compare_exchange_weak(tasks, tasks + 1)) return static_cast<uint32_t>(tasks);
    }
    return std::nullopt;
  }

 private:
  static bool is_spent(uint64_t tasks) { return static_cast<uint32_t>(tasks) == tasks >> 32; }

  std::atomic<uint64_t> tasks_ = 0;
};

}  // namespace

class WorkerPool {
 public:
  bool borrow(int threads, const Affinity& cpus) {
    if (borrowed_.exchange(true)) return false;
    lingers_.store(Clock::now() - given_back_ < kSpinBetweenRuns, std::memory_order_relaxed);
    // Otherwise workers would keep the mask of whichever thread started them.
    if (cpus != cpus_) {
      cpus_ = cpus;
      for (int member = 1; member < started_; ++member) cpus.apply_to(workers_[member].thread);
    }
    start_workers(threads);
    members_ = std::min(threads, started_);
    for (int member = 1; member < members_; ++member) wake(member);
    return true;
  }

  void give_back() {
    given_back_ = Clock::now();
    borrowed_ = false;
  }

  void run(int64_t tasks, const void* body, void (*call)(const void*, int64_t, int)) {
    // Dealing a share releases these four, and taking a task acquires them.
    body_ = body;
    call_ = call;
    subnormals_ = FloatMode::current();
    unfinished_.store(tasks, std::memory_order_relaxed);
    const int64_t members = std::min<int64_t>(members_, tasks);
    for (int member = static_cast<int>(members) - 1; member >= 0; --member) {
      shares_[member].deal(tasks * member / members, tasks * (member + 1) / members);
      wake(member);
    }
    work(0);
    const auto has_ended = [&] { return unfinished_ == 0; };
    if (spin_until(has_ended, [](auto waited) { return waited > kSpinInRun; })) return;
    while (!has_ended()) sleep_unless(0, has_ended);
  }

 private:
  struct Worker {
    WorkerPool* pool = nullptr;
    int member = 0;
    pthread_t thread = {};
  };

  static void* enter(void* place) {
    const auto* worker = static_cast<const Worker*>(place);
    worker->pool->serve(worker->member);
  }

  /// If the system refuses a thread, fewer will do, and the next run asks again.
  void start_workers(int threads) {
    if (started_ >= threads) return;
    // Signals are for the application's own threads. A blocked fault would bypass its handler.
    sigset_t blocked;
    sigset_t saved;
    sigfillset(&blocked);
    for (const int fault : {SIGBUS, SIGFPE, SIGILL, SIGSEGV}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_SETMASK, &blocked, &saved);
    for (; started_ < threads; ++started_) {
      Worker& worker = workers_[started_] = {.pool = this, .member = started_};
      if (pthread_create(&worker.thread, nullptr, enter, &worker) != 0) break;
      pthread_setname_np(worker.thread, "dwell");
      pthread_detach(worker.thread);
    }
    pthread_sigmask(SIG_SETMASK, &saved, nullptr);
  }

  void wake(int member) {
    if (asleep_[member].load() != 0 && asleep_[member].exchange(0) != 0) {
      asleep_[member].notify_one();
    }
  }

  template <class Ready>
  void sleep_unless(int member, Ready is_ready) {
    // This and whoever calls `wake` each store and then load what the other stores. Only sequential
    // consistency makes sure that one of them sees the other.
    asleep_[member] = 1;
    if (!is_ready()) asleep_[member].wait(1);
    asleep_[member] = 0;
  }

  void work(int member) {
    // A job cannot end until its tasks are counted, which comes last. So a worker never strays into
    // a later job, whose team may have no place for it.
    auto task = shares_[member].take();
    if (!task && member != 0) return;
    const FloatMode mode(subnormals_);
    const int members = members_;
    int64_t done = 0;
    for (int turn = 0; turn < members; ++turn) {
      Share& share = shares_[(member + turn) % members];
      if (turn > 0) task = share.take();
      for (; task; task = share.take(), ++done) call_(body_, *task, member);
    }
    if (unfinished_.fetch_sub(done) == done) wake(0);
  }

  [[noreturn]] void serve(int member) {
    // As most jobs want it.
    const FloatMode mode(Subnormals::flushed);
    const auto has_work = [&] { return !shares_[member].is_empty(); };
    const auto is_too_long = [&](Clock::duration waited) {
      if (borrowed_ && member < members_) return waited > kSpinInRun;
      return !lingers_ || waited > kSpinBetweenRuns;
    };
    while (true) {
      spin_until(has_work, is_too_long) ? work(member) : sleep_unless(member, has_work);
    }
  }

  std::array<Share, kMaxThreads> shares_;
  std::array<std::atomic<int>, kMaxThreads> asleep_ = {};
  std::atomic<bool> borrowed_ = false;
  std::atomic<int> members_ = 1;
  /// Whether the latest run followed at once on the one before.
  std::atomic<bool> lingers_ = false;
  Clock::time_point given_back_;
  int started_ = 1;
  std::array<Worker, kMaxThreads> workers_;
  Affinity cpus_;
  alignas(64) std::atomic<int64_t> unfinished_ = 0;
  const void* body_ = nullptr;
  void (*call_)(const void*, int64_t, int) = nullptr;
  Subnormals subnormals_ = Subnormals::kept;
};

namespace {

/// It has no destructor, as its workers outlive `main`.
constinit WorkerPool the_pool;

/// A child has none of the workers, and none of the runs.
[[maybe_unused]] const int kResetAfterFork =
    pthread_atfork(nullptr, nullptr, [] { std::construct_at(&the_pool); });

}  // namespace

Team::Team(int threads, Oversubscription oversubscription) {
  if (threads <= 1) return;
  const Affinity cpus = Affinity::of_this_thread();
  if (oversubscription == Oversubscription::avoided) threads = std::min(threads, cpus.count());
  if (threads > 1 && the_pool.borrow(threads, cpus)) pool_ = &the_pool;
}

Team::~Team() {
  if (pool_ != nullptr) pool_->give_back();
}

void Team::share(int64_t tasks, const void* body, void (*call)(const void*, int64_t, int)) {
  pool_->run(tasks, body, call);
}

}  // namespace dwell
