#pragma once

#include <list>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "plan/block_pool.h"
#include "platform/fork.h"
#include "runtime/engine.h"

namespace dwell {

/// The runners for the input shapes that were used last. Any number of threads may ask at once. A
/// runner that is dropped lives on until its last run has ended. One that has computed large
/// constants for its shapes is dropped early, once it has been idle for some seconds.
class RunnerCache {
 public:
  /// `engine` and `graph` must outlive the cache and its runners.
  RunnerCache(Engine& engine, const Graph& graph, size_t capacity);

  /// Allocates nothing if the runner is there.
  std::shared_ptr<const Runner> get(std::span<const Tensor> inputs);
  std::shared_ptr<const Runner> get(std::span<const Shape> shapes);

 private:
  struct Entry {
    std::vector<Shape> shapes;
    std::shared_ptr<const Runner> runner;
    /// Only for a runner with large constants.
    std::optional<IdleTime> last_used;
  };

  template <class Shapes>
  std::shared_ptr<const Runner> find(const Shapes& shapes);

  void move_expired_to(std::list<Entry>& expired);

  Engine& engine_;
  const Graph& graph_;
  size_t capacity_;
  /// Held while planning, which so never holds up a run of a shape that is cached.
  ForkSafeMutex engine_mutex_;
  ForkSafeMutex entries_mutex_;
  /// The latest first.
  std::list<Entry> entries_;
};

}  // namespace dwell
