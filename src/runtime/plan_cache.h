#pragma once

#include <list>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "plan/block_pool.h"
#include "plan/regions.h"
#include "platform/fork.h"
#include "runtime/backend.h"
#include "runtime/team_choice.h"

namespace dwell {

struct CompiledPlan {
  CompiledPlan(const Backend& owner, Plan made)
      : backend(owner), plan(std::move(made)), executable(owner.device->compile(plan)) {}

  const Backend& backend;
  Plan plan;
  std::unique_ptr<Executable> executable;
  mutable TeamChoice team_choice;
};

/// Which plan of a region a run needs.
struct PlanKey {
  const Region& region;
  /// Only their shapes count, and the elements of those that are fixed.
  std::span<const Tensor> inputs;
  /// If not 0, it stands for the size of each input's first axis.
  int64_t images = 0;
  int threads = 1;
};

/// The plans that were used last, up to a number of bytes. Any number of threads may ask at once. A
/// plan that is dropped lives on until its last run has ended. A large one is dropped early, once
/// its region has run on other shapes for some seconds.
class PlanCache {
 public:
  /// It always has room for a few of its largest plan, as one run may need several.
  explicit PlanCache(int64_t bytes) : budget_(bytes) {}

  /// Allocates nothing if the plan is there. The region and the backend must outlive the cache.
  std::shared_ptr<const CompiledPlan> get(const PlanKey& key, const Backend& backend);
  /// Null if the plan is not there.
  std::shared_ptr<const CompiledPlan> find(const PlanKey& key);
  /// Prepares a plan that was made elsewhere, and does not keep it.
  std::unique_ptr<Executable> compile(const Plan& plan, const Backend& backend);

 private:
  struct Entry {
    const Region* region;
    int threads;
    std::vector<Shape> shapes;
    std::vector<Tensor> fixed;
    size_t hash;
    std::shared_ptr<const CompiledPlan> compiled;
    int64_t bytes = 0;
    /// Only kept up for a large one.
    IdleTime last_used;

    bool matches(const PlanKey& key) const;
  };
  using Entries = std::list<Entry>;

  static Entries make_entry(const PlanKey& key, const Backend& backend);
  /// Returns the entries that had to go.
  Entries insert(Entries one);
  /// Drops old plans ahead of making one, which then finds their memory in the processor's cache.
  void make_room();
  /// Returns the entries that had to go, to leave `spare` bytes.
  Entries trim(int64_t spare);
  void drop(Entries::iterator entry, Entries& dropped);

  const int64_t budget_;
  /// Held while planning, which so never holds up a run whose plans are there.
  ForkSafeMutex planning_mutex_;
  ForkSafeMutex entries_mutex_;
  /// The latest first.
  Entries entries_;
  std::unordered_multimap<size_t, Entries::iterator> by_hash_;
  std::vector<Entries::iterator> large_;
  int64_t bytes_ = 0;
};

}  // namespace dwell
