#include <map>
#include <unordered_map>

#include "ops/shape/concat.h"
#include "passes/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

/// The inputs of a Concat by where they begin and by their size, as far as those are known.
using Parts = std::map<std::pair<int64_t, int64_t>, size_t>;

int axis_of(const Node& concat) {
  return normalize_axis(concat.as<Concat>()->axis, concat.output()->shape.size());
}

Parts locate_parts(const Node& concat) {
  const int axis = axis_of(concat);
  Parts parts;
  int64_t begin = 0;
  for (size_t index = 0; index < concat.inputs.size(); ++index) {
    const Value& part = *concat.inputs[index];
    if (!part.has_shape || is_free(part.shape[axis])) break;
    parts.try_emplace({begin, part.shape[axis]}, index);
    begin += part.shape[axis];
  }
  return parts;
}

/// The input of `concat` that `slice` takes out of it again, or null.
Value* part_taken(const Node& slice, const Node& concat, std::optional<Parts>& parts) {
  const Value& whole = *concat.output();
  const auto ranges = Slice::ranges(slice);
  if (!ranges) return nullptr;
  const int axis = axis_of(concat);
  for (int other = 0; other < whole.rank(); ++other) {
    if (other != axis && !is_whole((*ranges)[other], whole.shape[other])) return nullptr;
  }

  const auto [begin, count, step] = (*ranges)[axis];
  if (!parts) parts = locate_parts(concat);
  const auto part = parts->find({begin, count});
  return step == 1 && part != parts->end() ? concat.inputs[part->second] : nullptr;
}

}  // namespace

void cancel_concats(Graph& graph) {
  std::unordered_map<const Node*, std::optional<Parts>> parts;
  for (Node* node : graph.snapshot()) {
    if (node->as<Slice>() == nullptr || made_by<Concat>(node->inputs[0]) == nullptr) continue;
    const Node* concat = node->inputs[0]->producer;
    Value* part = part_taken(*node, *concat, parts[concat]);
    if (part != nullptr && part->quantization == node->output()->quantization) {
      bypass(graph, *node, part);
    }
  }
}

}  // namespace dwell::passes
