#include "runtime/plan_cache.h"

#include <algorithm>
#include <string_view>

#include "graph/tensors.h"
#include "ops/copy.h"

namespace dwell {
namespace {

constexpr int64_t kLargePlanBytes = 2 << 20;
constexpr int64_t kRoomForLargest = 4;

std::span<const Tensor> shaped_inputs(const PlanKey& key) {
  return key.inputs.first(key.inputs.size() - key.region.fixed_inputs);
}

std::span<const Tensor> fixed_inputs(const PlanKey& key) {
  return key.inputs.last(key.region.fixed_inputs);
}

/// The sizes that count, after any that `images` stands for.
std::span<const int64_t> own_sizes(const Shape& shape, const PlanKey& key) {
  return std::span(shape).subspan(key.images > 0 ? 1 : 0);
}

size_t hash_of(const PlanKey& key) {
  size_t hash = std::hash<const void*>()(&key.region);
  const auto add = [&](size_t number) { hash = (hash ^ number) * 0x100000001b3; };
  add(key.threads);
  for (const Tensor& input : shaped_inputs(key)) {
    if (key.images > 0) add(key.images);
    std::ranges::for_each(own_sizes(input.shape(), key), add);
  }
  for (const Tensor& input : fixed_inputs(key))
    add(std::hash<std::string_view>()(raw_bytes(input)));
  return hash;
}

/// What the graph, the steps and the tasks take, roughly, and the plan's own constants.
int64_t estimate_bytes(const Plan& plan) {
  constexpr int64_t kBytesPerNode = 3 << 10;
  int64_t bytes = kBytesPerNode * (1 + std::ssize(plan.graph.nodes()));
  const auto count = [&](const Value* value) {
    if (value == nullptr || !value->is_specialized || !value->constant) return;
    bytes += static_cast<int64_t>(value->constant->byte_size());
  };
  for (const Node& node : plan.graph.nodes()) std::ranges::for_each(node.inputs, count);
  for (const Output& output : plan.graph.outputs()) count(output.value);
  return bytes;
}

}  // namespace

bool PlanCache::Entry::matches(const PlanKey& key) const {
  const auto has_shape = [&](const Shape& shape, const Tensor& input) {
    return shape.size() == input.shape().size() && (key.images == 0 || shape[0] == key.images) &&
           std::ranges::equal(own_sizes(shape, key), own_sizes(input.shape(), key));
  };
  const auto is_equal = [](const Tensor& a, const Tensor& b) {
    return a.shape() == b.shape() && raw_bytes(a) == raw_bytes(b);
  };
  return region == &key.region && threads == key.threads &&
         std::ranges::equal(shapes, shaped_inputs(key), has_shape) &&
         std::ranges::equal(fixed, fixed_inputs(key), is_equal);
}

std::shared_ptr<const CompiledPlan> PlanCache::get(const PlanKey& key, const Backend& backend) {
  if (auto compiled = find(key)) return compiled;
  make_room();
  Entries dropped;  // Destroyed after the lock is released.
  const std::scoped_lock lock(planning_mutex_);
  if (auto compiled = find(key)) return compiled;
  Entries one = make_entry(key, backend);
  std::shared_ptr<const CompiledPlan> compiled = one.front().compiled;
  dropped = insert(std::move(one));
  return compiled;
}

std::unique_ptr<Executable> PlanCache::compile(const Plan& plan, const Backend& backend) {
  const std::scoped_lock lock(planning_mutex_);
  return backend.device->compile(plan);
}

std::shared_ptr<const CompiledPlan> PlanCache::find(const PlanKey& key) {
  Entries expired;  // Destroyed after the lock is released.
  const std::scoped_lock lock(entries_mutex_);
  const auto [begin, end] = by_hash_.equal_range(hash_of(key));
  const auto found =
      std::find_if(begin, end, [&](const auto& each) { return each.second->matches(key); });
  if (found == end) return nullptr;
  const Entries::iterator entry = found->second;
  entries_.splice(entries_.begin(), entries_, entry);
  if (large_.empty()) return entry->compiled;
  const IdleTime now = entry->last_used = idle_clock();
  for (size_t index = large_.size(); index-- > 0;) {
    const Entries::iterator other = large_[index];
    if (other->region == entry->region && now - other->last_used > kIdleLifetime)
      drop(other, expired);
  }
  return entry->compiled;
}

PlanCache::Entries PlanCache::make_entry(const PlanKey& key, const Backend& backend) {
  Entries one;
  Entry& entry =
      one.emplace_back(Entry{.region = &key.region, .threads = key.threads, .hash = hash_of(key)});
  for (const Tensor& input : shaped_inputs(key)) {
    Shape& shape = entry.shapes.emplace_back(input.shape());
    if (key.images > 0) shape[0] = key.images;
  }
  // A caller's tensor may change, or be gone.
  for (const Tensor& input : fixed_inputs(key)) entry.fixed.push_back(duplicate(input));
  const auto compiled = std::make_shared<const CompiledPlan>(
      backend, make_plan(key.region.graph, {entry.shapes, entry.fixed, key.threads},
                         *backend.device, backend.options));
  entry.bytes = estimate_bytes(compiled->plan);
  for (const Tensor& input : entry.fixed) entry.bytes += static_cast<int64_t>(input.byte_size());
  entry.compiled = compiled;
  entry.last_used = idle_clock();
  return one;
}

PlanCache::Entries PlanCache::insert(Entries one) {
  const auto entry = one.begin();
  const std::scoped_lock lock(entries_mutex_);
  // Nothing can fail after these two.
  large_.reserve(large_.size() + 1);
  by_hash_.emplace(entry->hash, entry);
  if (entry->bytes >= kLargePlanBytes) large_.push_back(entry);
  bytes_ += entry->bytes;
  entries_.splice(entries_.begin(), one);
  return trim(0);
}

void PlanCache::make_room() {
  Entries dropped;  // Destroyed after the lock is released.
  const std::scoped_lock lock(entries_mutex_);
  if (!entries_.empty()) dropped = trim(entries_.front().bytes);
}

PlanCache::Entries PlanCache::trim(int64_t spare) {
  const auto room = [&] {
    int64_t largest = entries_.front().bytes;
    for (const auto& each : large_) largest = std::max(largest, each->bytes);
    return std::max(budget_, kRoomForLargest * largest);
  };
  Entries dropped;
  while (bytes_ + spare > room()) drop(std::prev(entries_.end()), dropped);
  return dropped;
}

void PlanCache::drop(Entries::iterator entry, Entries& dropped) {
  const auto [begin, end] = by_hash_.equal_range(entry->hash);
  by_hash_.erase(std::find_if(begin, end, [&](const auto& each) { return each.second == entry; }));
  std::erase(large_, entry);
  bytes_ -= entry->bytes;
  dropped.splice(dropped.end(), entries_, entry);
}

}  // namespace dwell
