#include "cpu/subnormals.h"

#include <algorithm>
#include <array>

#include "ops/math/elementwise.h"
#include "ops/math/matmul.h"
#include "ops/nn/attention.h"
#include "ops/nn/conv.h"
#include "ops/nn/recurrent.h"
#include "ops/nn/softmax.h"

namespace dwell::cpu {
namespace {

/// Whether the step makes an ordinary number of a subnormal, or the reverse.
bool spans_the_range(const Instruction& step) {
  using enum Function;
  return std::ranges::count(std::array{exp, softplus, log, sqrt, div, pow, floor, ceil},
                            step.function) > 0;
}

bool is_flushing_layer(const Node* node) {
  const auto* conv = node->as<Conv>();
  if (conv == nullptr) return node->as<Recurrent>() != nullptr;
  return !conv->exact && std::ranges::none_of(conv->epilogue, spans_the_range);
}

bool feeds_only(const Node& node, bool (*is_wanted)(const Node*)) {
  return !node.output()->is_output && std::ranges::all_of(node.output()->users, is_wanted);
}

bool flushes(const Node& node) {
  // A masked score of attention has a subnormal weight.
  if (node.as<Attention>() != nullptr) return true;
  if (node.as<Softmax>() != nullptr) {
    return feeds_only(node, [](const Node* user) { return user->as<MatMul>() != nullptr; });
  }
  // Bytes have no subnormals, and so need no change of mode.
  const auto is_byte = [](const Value* x) { return x == nullptr || x->dtype == DType::u8; };
  if (is_byte(node.output()) && std::ranges::all_of(node.inputs, is_byte)) return true;
  if (node.as<Elementwise>() == nullptr) return is_flushing_layer(&node);
  return std::ranges::none_of(program_of(node), spans_the_range) &&
         feeds_only(node, is_flushing_layer);
}

}  // namespace

Subnormals subnormals_in(const Node& node) {
  return flushes(node) ? Subnormals::flushed : Subnormals::kept;
}

}  // namespace dwell::cpu
