#include "platform/thread_pool.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <thread>
#include <utility>

#include "platform/affinity.h"
#include "platform/float_mode.h"
#include "platform/fork.h"
#include "platform/load.h"
#include "platform/threads.h"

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

/// A member's tasks, and where it sleeps. Others take the tasks only after their own, so a member
/// usually finds its part of the previous step in its cache, and a late worker delays nobody.
class alignas(64) Seat {
 public:
  void deal(uint64_t begin, uint64_t end) {
    tasks_.store((end << 32) | begin, std::memory_order_release);
  }
  bool has_tasks() const { return !is_spent(tasks_.load()); }

  std::optional<int64_t> take() {
    uint64_t tasks = tasks_.load(std::memory_order_relaxed);
    while (!is_spent(tasks)) {
      if (tasks_.compare_exchange_weak(tasks, tasks + 1)) return static_cast<uint32_t>(tasks);
    }
    return std::nullopt;
  }

  /// The owner keeps the tasks that follow on from its last.
  std::optional<int64_t> take_last() {
    constexpr uint64_t kOneOffTheEnd = uint64_t{1} << 32;
    uint64_t tasks = tasks_.load(std::memory_order_relaxed);
    while (!is_spent(tasks)) {
      if (tasks_.compare_exchange_weak(tasks, tasks - kOneOffTheEnd)) return (tasks >> 32) - 1;
    }
    return std::nullopt;
  }

  void wake() {
    if (asleep_.load() != 0 && asleep_.exchange(0) != 0) wake_sleeper(asleep_);
  }

  template <class Ready>
  void sleep_unless(Ready is_ready) {
    // This and the worker that wakes the caller each store and then load what the other stores.
    // Only sequential consistency makes sure that one of them sees the other.
    asleep_ = 1;
    if (!is_ready()) sleep_while(asleep_, 1);
    asleep_ = 0;
  }

 private:
  static bool is_spent(uint64_t tasks) { return static_cast<uint32_t>(tasks) == tasks >> 32; }

  std::atomic<uint64_t> tasks_ = 0;
  alignas(64) std::atomic<int> asleep_ = 0;
};

struct Worker {
  Seat seat;
  std::atomic<bool> is_leased = false;
  /// Whether its latest run followed at once on the one before.
  std::atomic<bool> lingers = false;
  /// The worker reads these two only while it has a task.
  Crew* crew = nullptr;
  int member = 0;
  Clock::time_point given_back;
  /// Which of the callers' masks it has.
  int64_t mask = 0;
  ThreadHandle thread = {};
};

}  // namespace

/// The workers of a team, and their job. The last worker to finish still touches it when the run
/// may have ended, so it belongs to the pool.
class Crew {
 public:
  void start() { size_ = 1; }
  void add(Worker& worker) {
    worker.crew = this;
    worker.member = size_;
    workers_[size_++] = &worker;
  }
  std::span<Worker* const> workers() const { return std::span(workers_).subspan(1, size_ - 1); }

  void run(int64_t tasks, const void* body, Team::Call call) {
    // Dealing releases these six, and taking a task acquires them.
    body_ = body;
    call_ = call;
    subnormals_ = FloatMode::current();
    members_ = static_cast<int>(std::min<int64_t>(size_, tasks));
    has_spare_tasks_ = tasks > members_;
    unfinished_.store(tasks, std::memory_order_relaxed);
    for (int member = members_ - 1; member >= 0; --member) {
      seat(member).deal(tasks * member / members_, tasks * (member + 1) / members_);
    }
    // No fence comes between, so that the stores overlap. The caller does the tasks of a worker
    // that falls asleep just now.
    for (int member = 1; member < members_; ++member) seat(member).wake();
    work(0, caller_.take());
    const auto has_ended = [&] { return unfinished_ == 0; };
    if (spin_until(has_ended, [](auto waited) { return waited > kSpinInRun; })) return;
    while (!has_ended()) caller_.sleep_unless(has_ended);
  }

  /// A job cannot end until its tasks are counted, which comes last. So a worker that has taken one
  /// never strays into a later job, whose team may have no place for it.
  void work(int member, std::optional<int64_t> task) {
    const FloatMode mode(subnormals_);
    int64_t done = 0;
    for (; task; task = seat(member).take(), ++done) call_(body_, *task, member, done > 0);
    // Looking at a seat costs a cache miss, so with one task each only the caller covers for
    // others.
    const int turns = has_spare_tasks_ || member == 0 ? members_ : 1;
    for (int turn = 1; turn < turns; ++turn) {
      Seat& other = seat((member + turn) % members_);
      for (; (task = other.take_last()); ++done) call_(body_, *task, member, false);
    }
    if (unfinished_.fetch_sub(done) == done) caller_.wake();
  }

 private:
  Seat& seat(int member) { return member == 0 ? caller_ : workers_[member]->seat; }

  Seat caller_;
  alignas(64) std::atomic<int64_t> unfinished_ = 0;
  alignas(64) const void* body_ = nullptr;
  Team::Call call_ = nullptr;
  Subnormals subnormals_ = Subnormals::kept;
  /// Those that the job was dealt to.
  int members_ = 0;
  bool has_spare_tasks_ = false;
  int size_ = 0;
  std::array<Worker*, kMaxThreads> workers_ = {};
};

namespace {

void* serve(void* place) {
  Worker& worker = *static_cast<Worker*>(place);
  // As most jobs want it.
  const FloatMode mode(Subnormals::flushed);
  const auto has_work = [&] { return worker.seat.has_tasks(); };
  const auto is_too_long = [&](Clock::duration waited) {
    if (worker.is_leased) return waited > kSpinInRun;
    return !worker.lingers || waited > kSpinBetweenRuns;
  };
  while (true) {
    if (!spin_until(has_work, is_too_long)) {
      worker.seat.sleep_unless(has_work);
    } else if (const std::optional<int64_t> task = worker.seat.take()) {
      worker.crew->work(worker.member, task);
    }
  }
}

// None of the pool has a destructor, as its workers outlive `main`. A team uses the crew that has
// the index of its first worker.
constinit std::array<Worker, kMaxThreads - 1> the_workers;
constinit std::array<Crew, kMaxThreads - 1> the_crews;

class Pool {
 public:
  /// Null if the caller is to work alone.
  Crew* lease(int threads, int cores, const Affinity& cpus) {
    const auto now = Clock::now();
    const std::scoped_lock lock(mutex_);
    if (cpus != cpus_) {
      cpus_ = cpus;
      ++mask_;
    }
    int missing = load_.enter(threads, cores, now) - 1;
    Crew* crew = nullptr;
    for (size_t index = 0; missing > 0 && (index < started_ || start_worker()); ++index) {
      Worker& worker = the_workers[index];
      if (worker.is_leased) continue;
      if (crew == nullptr) (crew = &the_crews[index])->start();
      crew->add(worker);
      --missing;
      worker.is_leased = true;
      worker.lingers = now - worker.given_back < kSpinBetweenRuns;
      // Otherwise it would keep the mask of whichever thread started it.
      if (std::exchange(worker.mask, mask_) != mask_) cpus.apply_to(worker.thread);
    }
    load_.give_back(missing);
    return crew;
  }

  void give_back(std::span<Worker* const> workers) {
    const auto now = Clock::now();
    const std::scoped_lock lock(mutex_);
    for (Worker* worker : workers) {
      worker->given_back = now;
      worker->is_leased = false;
    }
    load_.leave(static_cast<int>(workers.size()) + 1, now);
  }

 private:
  /// If the system refuses a thread, fewer will do, and the next run asks again.
  bool start_worker() {
    if (started_ == the_workers.size()) return false;
    // The parent of a fork may have left anything in them.
    Worker& worker = *std::construct_at(&the_workers[started_]);
    std::construct_at(&the_crews[started_]);
    worker.mask = mask_;
    const std::optional<ThreadHandle> thread = start_thread(serve, &worker);
    if (!thread) return false;
    worker.thread = *thread;
    ++started_;
    return true;
  }

  StaticMutex mutex_;
  Load load_;
  size_t started_ = 0;
  /// The latest caller's mask, and how often that has changed.
  Affinity cpus_;
  int64_t mask_ = 0;
};

constinit Pool the_pool;

/// A child has none of the workers, and none of the runs.
[[maybe_unused]] const bool kResetAfterFork =
    on_fork(nullptr, nullptr, [] { std::construct_at(&the_pool); });

}  // namespace

void Team::lease(int threads, CoreBudget budget) {
  if (threads <= 1 || has_leased_) return;
  const Affinity cpus = Affinity::of_this_thread();
  const bool is_bounded = budget.oversubscription == Oversubscription::avoided;
  crew_ = the_pool.lease(threads, is_bounded ? std::min(budget.cores, cpus.count()) : budget.cores,
                         cpus);
  has_leased_ = true;
  if (crew_ != nullptr) size_ += static_cast<int>(crew_->workers().size());
}

Team::~Team() {
  if (has_leased_) the_pool.give_back(crew_ != nullptr ? crew_->workers() : std::span<Worker*>());
}

void Team::wake(int members) {
  if (crew_ == nullptr) return;
  for (Worker* worker : crew_->workers().first(std::min(members, size_) - 1)) worker->seat.wake();
}

void Team::share(int64_t tasks, const void* body, Team::Call call) {
  crew_->run(tasks, body, call);
}

}  // namespace dwell
