#include "runtime/runner_cache.h"

#include <algorithm>
#include <ranges>

namespace dwell {
namespace {

constexpr size_t kLargeConstantBytes = 2 << 20;

bool has_large_constants(Runner& runner) {
  const std::optional<Planned> planned = runner.planned();
  if (!planned) return false;
  size_t bytes = 0;
  for (const Node& node : planned->plan.graph.nodes()) {
    for (const Value* input : node.inputs) {
      if (input == nullptr || !input->is_specialized || !input->constant) continue;
      bytes += input->constant->byte_size();
    }
  }
  return bytes >= kLargeConstantBytes;
}

}  // namespace

RunnerCache::RunnerCache(Engine& engine, const Graph& graph, size_t capacity)
    : engine_(engine), graph_(graph), capacity_(capacity) {}

template <class Shapes>
std::shared_ptr<const Runner> RunnerCache::find(const Shapes& shapes) {
  std::list<Entry> expired;  // Destroyed after the lock is released.
  const std::scoped_lock lock(entries_mutex_);
  const auto found = std::ranges::find_if(
      entries_, [&](const Entry& entry) { return std::ranges::equal(entry.shapes, shapes); });
  if (found == entries_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found);
  if (found->last_used) found->last_used = idle_clock();
  move_expired_to(expired);
  return found->runner;
}

void RunnerCache::move_expired_to(std::list<Entry>& expired) {
  for (auto next = std::next(entries_.begin()); next != entries_.end();) {
    const auto entry = next++;
    if (entry->last_used && idle_clock() - *entry->last_used > kIdleLifetime) {
      expired.splice(expired.end(), entries_, entry);
    }
  }
}

std::shared_ptr<const Runner> RunnerCache::get(std::span<const Tensor> inputs) {
  const auto shapes = std::views::transform(inputs, &Tensor::shape);
  if (auto runner = find(shapes)) return runner;
  return get(std::vector<Shape>(shapes.begin(), shapes.end()));
}

std::shared_ptr<const Runner> RunnerCache::get(std::span<const Shape> shapes) {
  const std::scoped_lock engine_lock(engine_mutex_);
  if (auto runner = find(shapes)) return runner;
  const std::shared_ptr<Runner> runner = engine_.prepare(graph_, shapes);
  const auto last_used = has_large_constants(*runner) ? std::optional(idle_clock()) : std::nullopt;

  const std::scoped_lock entries_lock(entries_mutex_);
  entries_.push_front({{shapes.begin(), shapes.end()}, runner, last_used});
  if (entries_.size() > capacity_) entries_.pop_back();
  return runner;
}

}  // namespace dwell
