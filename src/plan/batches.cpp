#include "plan/batches.h"

#include <algorithm>
#include <unordered_set>

#include "base/limits.h"
#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "ops/nn/conv.h"
#include "ops/nn/pool.h"
#include "ops/nn/resize.h"
#include "ops/nn/softmax.h"
#include "ops/shape/concat.h"
#include "ops/shape/gather.h"
#include "ops/shape/reshape.h"
#include "ops/shape/slice.h"
#include "plan/work.h"

namespace dwell {
namespace {

using Values = std::unordered_set<const Value*>;

bool leads_with(const Value& value, int64_t batch) {
  return value.rank() > 0 && value.shape[0] == batch && std::ranges::count(value.shape, batch) == 1;
}

/// For a node whose output still leads with the batch, which rules out most ways to mix images.
bool keeps_images_apart(const Node& node, const Values& batched) {
  const Value& output = *node.output();
  if (node.as<Reshape>() != nullptr) {
    // The target may be computed from the batch size, so nothing else may depend on it.
    const Value* target = node.input(1);
    return target == nullptr || target->constant || is_static(std::span(output.shape).subspan(1));
  }
  const auto* softmax = node.as<Softmax>();
  const bool is_known =
      softmax != nullptr ? normalize_axis(softmax->axis, output.rank()) != 0
                         : node.as<Conv>() != nullptr || node.as<Elementwise>() != nullptr ||
                               node.as<Lookup>() != nullptr || node.as<Pool>() != nullptr ||
                               node.as<Reduce>() != nullptr || node.as<ArgExtreme>() != nullptr ||
                               node.as<Resize>() != nullptr || node.as<Transpose>() != nullptr ||
                               node.as<Concat>() != nullptr || node.as<Slice>() != nullptr ||
                               node.as<Gather>() != nullptr;
  const auto is_apart = [&](const Value* input) {
    if (input == nullptr) return true;
    if (batched.contains(input)) return input == node.inputs[0] || input->rank() == output.rank();
    return input->constant.has_value();
  };
  return is_known && batched.contains(node.inputs[0]) && std::ranges::all_of(node.inputs, is_apart);
}

/// Side by side, each thread needs an arena, and streams all the weights by itself.
bool suits_one_thread(const Plan& single, int64_t images, int threads) {
  constexpr int64_t kMostArenaBytes = 256 << 20;
  constexpr int64_t kLeastWorkPerWeightByte = 4;
  if (single.arena_bytes * images > std::min(kMostArenaBytes, MemoryLimit::bytes() / 4) / threads) {
    return false;
  }
  int64_t work = 0;
  int64_t weight_bytes = 0;
  for (const Node& node : single.graph.nodes()) {
    const Value* weights = node.as<Conv>() != nullptr ? node.inputs[Conv::kWeights] : nullptr;
    if (weights == nullptr || !weights->constant) continue;
    work += multiply_adds(node);
    weight_bytes += static_cast<int64_t>(weights->constant->byte_size());
  }
  return work >= kLeastWorkPerWeightByte * weight_bytes / images;
}

}  // namespace

bool splits_by_image(const Graph& graph) {
  if (graph.inputs().empty() || graph.inputs()[0]->rank() == 0) return false;
  const int64_t batch = graph.inputs()[0]->shape[0];
  if (!is_free(batch)) return false;
  Values batched;
  for (const Value* input : graph.inputs()) {
    if (!leads_with(*input, batch)) return false;
    batched.insert(input);
  }
  for (const Node& node : graph.nodes()) {
    const bool reads_images =
        node.as<ShapeOf>() == nullptr && std::ranges::any_of(node.inputs, [&](const Value* input) {
          return batched.contains(input);
        });
    if (!reads_images) continue;
    if (!leads_with(*node.output(), batch) || !keeps_images_apart(node, batched)) return false;
    batched.insert(node.output());
  }
  return std::ranges::all_of(graph.outputs(),
                             [&](const Output& output) { return batched.contains(output.value); });
}

std::array<BatchPart, 3> split_batch(int64_t batch, const Plan& single, int threads,
                                     int64_t cached_arena_bytes) {
  // A team on one image gets about this share of what its members do on one each.
  constexpr double kTeamEfficiency = 0.6;
  const int64_t arena_bytes = std::max<int64_t>(single.arena_bytes, 1);
  const int64_t each = std::max<int64_t>(cached_arena_bytes / arena_bytes, 1);
  const int64_t together = std::max<int64_t>(threads * cached_arena_bytes / arena_bytes, 1);
  BatchPart apart{.images = each, .rounds = 0, .is_side_by_side = true};
  if (batch > together && threads > 1 && suits_one_thread(single, each, threads)) {
    apart.rounds = batch / each;
    const int64_t last_wave = apart.rounds % threads;
    if (static_cast<double>(last_wave) < kTeamEfficiency * threads) apart.rounds -= last_wave;
  }
  const int64_t first = apart.rounds * each;
  const int64_t remainder = (batch - first) % together;
  return {apart,
          {.images = together, .rounds = (batch - first) / together, .first_image = first},
          {.images = remainder, .rounds = remainder > 0 ? 1 : 0, .first_image = batch - remainder}};
}

}  // namespace dwell
