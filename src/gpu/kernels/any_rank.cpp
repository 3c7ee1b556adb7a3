// The kernels that make each element of a tensor of any rank and type from those at its own place.
#include <algorithm>

#include "gpu/code/formula.h"
#include "gpu/kernels/kernel.h"
#include "graph/tensors.h"
#include "ops/math/elementwise.h"
#include "ops/shape/reshape.h"
#include "ops/shape/slice.h"
#include "plan/pitches.h"

namespace dwell::gpu {
namespace {

/// Where the two lie in different orders, a work-item takes a quad along the innermost axis of one,
/// and its neighbours follow the other. Both are then read or written in runs.
Walk walk_between(const Descriptor& from, const Descriptor& to) {
  if (from.block == 1 && to.block == 1 && !to.shape.empty()) {
    for (const auto& [quads, others] : {std::pair(&from, &to), {&to, &from}}) {
      const int axis = in_memory_order(*quads).back();
      if (quads->shape[axis] % 4 == 0) return {{in_memory_order(*others)}, axis};
    }
  }
  return {{in_memory_order(to)}};
}

Dispatch map_elements(std::span<const Descriptor> inputs, const Descriptor& output,
                      const Call* formula, const CodegenContext& context) {
  // An input that broadcasts says nothing of the order that suits the others.
  const auto whole = std::ranges::max_element(
      inputs, {}, [](const Descriptor& input) { return -std::ranges::count(input.pitches, 0); });
  const Walk walk = walk_between(*whole, output);
  Source source(context);
  add_reader(source, "produce", inputs, walk, formula);
  add_tensor(source, "output", output, walk);
  source.write("INLINE void compute(const Args a, uint item) {\n  produce_NUMBER v[4];\n",
               "  produce(a, item, v);\n  write_output(a, output_at(a, item), v);\n}\n");
  return finish_items(source, walk.count(0, output.shape));
}

Refusal refuse_copy(const Node& node) {
  const auto* reshape = node.as<Reshape>();
  if (reshape == nullptr || reshape->rule != Reshape::Rule::identity) return kOtherOperator;
  return std::nullopt;
}

std::vector<Dispatch> lower_copy(FusedCalls fused_calls, const CodegenContext& context) {
  const Call& call = *fused_calls[0].call;
  return {map_elements(call.inputs, call.outputs[0], nullptr, context)};
}

Refusal refuse_reversal(const Node& node) {
  return node.as<Slice>() != nullptr && Slice::ranges(node) ? Refusal() : kOtherOperator;
}

/// A Slice that steps backwards is no view, as the planner has no negative pitches.
std::vector<Dispatch> lower_reversal(FusedCalls fused_calls, const CodegenContext& context) {
  const Call& call = *fused_calls[0].call;
  Descriptor from = call.inputs[0];
  const std::vector<SliceRange> ranges = Slice::ranges(*call.node).value();
  for (size_t axis = 0; axis < ranges.size(); ++axis) {
    from.offset += ranges[axis].begin * from.pitches[axis];
    from.pitches[axis] *= ranges[axis].count > 1 ? ranges[axis].step : 1;
  }
  from.shape = call.outputs[0].shape;
  return {map_elements({&from, 1}, call.outputs[0], nullptr, context)};
}

Refusal refuse_formula(const Node& node) {
  if (!has_formula(node)) return kOtherOperator;
  const auto* elementwise = node.as<Elementwise>();
  if (elementwise != nullptr && !is_float(node.output()->dtype) &&
      !elementwise->output_quantization &&
      std::ranges::count(elementwise->program, Function::pow, &Instruction::function) > 0) {
    return "it is a power of integers";
  }
  return refuse_doubles_and_empties(node);
}

std::vector<Dispatch> lower_formula(FusedCalls fused_calls, const CodegenContext& context) {
  const Call& call = *fused_calls[0].call;
  std::vector<Descriptor> inputs;
  inputs.reserve(call.inputs.size());
  for (const Descriptor& input : call.inputs) {
    inputs.push_back(expanded(input, call.outputs[0].shape).value());
  }
  return {map_elements(inputs, call.outputs[0], &call, context)};
}

}  // namespace

const Kernel::Entry kCopy = {"copy", Role::alone, refuse_copy, lower_copy, /*rank=*/1};
const Kernel::Entry kReversal = strided_entry("reversal", refuse_reversal, lower_reversal);
const Kernel::Entry kFormula = strided_entry("formula", refuse_formula, lower_formula);

}  // namespace dwell::gpu
