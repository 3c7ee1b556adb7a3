#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace dwell::cli {

/// Makes items 0 to `count` on other threads, and hands them out in order. No more than `lead` are
/// waiting or under way, so memory does not grow with `count`.
template <class Item>
class ReadAhead {
 public:
  ReadAhead(size_t count, size_t lead, int threads, std::function<Item(size_t)> make)
      : count_(count), lead_(lead), make_(std::move(make)) {
    try {
      for (int thread = 0; thread < threads; ++thread) workers_.emplace_back([this] { work(); });
    } catch (...) {
      stop();
      throw;
    }
  }
  ~ReadAhead() { stop(); }

  /// The next item, or what making it threw. It may not be ready yet.
  std::future<Item> next() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !items_.empty(); });
    std::future<Item> item = std::move(items_.front());
    items_.pop_front();
    changed_.notify_all();
    return item;
  }

 private:
  /// Not through a `std::stop_token`, whose callbacks can hang with MinGW's libstdc++ 12.
  void stop() {
    const std::scoped_lock lock(mutex_);
    count_ = started_;
    changed_.notify_all();
  }

  void work() {
    while (true) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return started_ == count_ || items_.size() < lead_; });
      if (started_ == count_) return;
      std::packaged_task<Item(size_t)> task(make_);
      const size_t index = started_++;
      items_.push_back(task.get_future());
      changed_.notify_all();
      lock.unlock();
      task(index);
    }
  }

  size_t count_;
  size_t lead_;
  std::function<Item(size_t)> make_;
  std::mutex mutex_;
  std::condition_variable changed_;
  size_t started_ = 0;
  std::deque<std::future<Item>> items_;
  /// Last, so that they stop before the rest is destroyed.
  std::vector<std::jthread> workers_;
};

}  // namespace dwell::cli
