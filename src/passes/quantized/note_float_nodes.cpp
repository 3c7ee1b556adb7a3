#include <algorithm>

#include "ops/math/matmul.h"
#include "ops/nn/conv.h"
#include "ops/shape/reshape.h"
#include "passes/quantized/conversions.h"
#include "passes/quantized/list.h"
#include "passes/quantized/selection.h"

namespace dwell::passes {
namespace {

bool needs_note(const Node& node) {
  const bool is_plumbing =
      node.as<Dequantize>() != nullptr || is_rearrangement(node) || node.as<Slice>() != nullptr;
  const bool is_layer = node.as<Conv>() != nullptr || node.as<MatMul>() != nullptr;
  const bool sums_integers = is_layer && node.inputs[0]->dtype == DType::u8;
  return node.output()->dtype == DType::f32 && node.note.empty() && !is_plumbing && !sums_integers;
}

const char* reason_for(const Node& node) {
  const auto has_bytes = [](const Value* input) { return bytes_behind(input) != nullptr; };
  const auto data = data_inputs(node);
  if (std::ranges::none_of(data, has_bytes)) return "the file leaves its input in float";
  const auto quantizes = [](const Node* user) { return as_byte_quantize(*user) != nullptr; };
  const auto& users = node.output()->users;
  if (std::ranges::none_of(users, quantizes)) return "its result is not quantized to 8 bits";
  if (users.size() > 1 || node.output()->is_output) return "its result is needed in float too";
  if (node.as<MatMul>() != nullptr) return "only one of its sides is quantized to 8 bits";
  return "it has no exact 8-bit form";
}

}  // namespace

void note_float_nodes(Graph& graph) {
  for (Node* node : graph.snapshot()) {
    if (needs_note(*node)) node->note = reason_for(*node);
  }
}

}  // namespace dwell::passes
