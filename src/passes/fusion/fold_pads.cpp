#include <algorithm>

#include "ops/math/elementwise.h"
#include "ops/nn/pool.h"
#include "passes/arithmetic.h"
#include "passes/list.h"
#include "passes/rewrite.h"
#include "passes/weights.h"

namespace dwell::passes {
namespace {

Window widened(WindowAxes axes, const Shape& pads) {
  for (int index = 0; index < 2; ++index) {
    axes[index].pad_begin += pads[2 + index];
    axes[index].pad_end += pads[6 + index];
  }
  return {.axes = axes};
}

bool fold_into_conv(Node& node, const Shape& pads) {
  const std::optional<WindowAxes> axes = explicit_window(node);
  Conv conv = *node.as<Conv>();
  if (!axes || !conv.pieces.empty() || !conv.zero_points.empty()) return false;
  conv.window = widened(*axes, pads);
  set_op(node, std::move(conv));
  return true;
}

bool is_never_negative(const Value& value) {
  if (value.dtype == DType::u8 && stored_zero(value) == 0) return true;
  const bool has_float_program =
      made_by<Elementwise>(&value) != nullptr && value.dtype == DType::f32;
  if (!has_float_program && made_by<Conv>(&value) == nullptr) return false;
  const Operations operations = operations_of(*value.producer);
  if (operations.empty() || !operations.back().is(Function::clamp)) return false;
  const Instruction& clamp = operations.back().step;
  return std::min(clamp.alpha, clamp.beta) >= stored_zero(value);
}

/// A pool does not read its own padding as zeros, so this holds only where zeros make no
/// difference.
bool fold_into_pool(Node& node, const Shape& pads, const Value& x) {
  Pool pool = *node.as<Pool>();
  if (pool.window.padding != Padding::fixed || pool.ceil_mode) return false;
  const bool had_pads = std::ranges::any_of(pool.window.axes, &WindowAxis::is_padded);
  pool.window = widened(pool.window.axes, pads);
  const bool always_meets_x = std::ranges::all_of(pool.window.axes, [](const WindowAxis& axis) {
    return axis.dilation == 1 && std::max(axis.pad_begin, axis.pad_end) < axis.size;
  });
  if (!always_meets_x) return false;

  if (pool.kind == Pool::Kind::average) {
    if (had_pads && !pool.count_padding) return false;
    pool.count_padding = true;
  } else if (!is_never_negative(x)) {
    return false;
  }
  set_op(node, pool);
  return true;
}

}  // namespace

void fold_pads(Graph& graph) {
  for (Node* node : graph.snapshot()) {
    if (node->as<Conv>() == nullptr && node->as<Pool>() == nullptr) continue;
    while (Node* pad = node->inputs[0]->producer) {
      const std::optional<Shape> pads = zero_pads(*pad);
      if (!pads || (*pads)[0] + (*pads)[1] + (*pads)[4] + (*pads)[5] != 0) break;
      Value* x = pad->inputs[0];
      const bool folded = node->as<Conv>() != nullptr ? fold_into_conv(*node, *pads)
                                                      : fold_into_pool(*node, *pads, *x);
      if (!folded) break;
      absorb_sources(*node, *pad);
      Graph::set_input(*node, 0, x);
      Graph::remove(*pad);
    }
  }
}

}  // namespace dwell::passes
