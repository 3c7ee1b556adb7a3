#include <algorithm>
#include <tuple>
#include <unordered_map>

#include "ops/math/elementwise.h"
#include "ops/nn/conv.h"
#include "ops/nn/resize.h"
#include "ops/shape/pad.h"
#include "passes/arithmetic.h"
#include "passes/list.h"

namespace dwell::passes {
namespace {

/// How much is saved if an Elementwise node runs as part of what makes its input 0.
enum class Saving : uint8_t { none, some, pad, epilogue, resize };

struct Producer {
  size_t position = 0;
  Saving saving = Saving::none;
};

using Producers = std::unordered_map<const Value*, Producer>;

Producer producer_of(const Value* value, const Producers& producers) {
  const auto found = producers.find(value);
  return found != producers.end() ? found->second : Producer();
}

Saving saving_of(const Node& node, const Producers& producers) {
  if (node.output()->only_user() == nullptr) return Saving::none;
  if (node.as<Resize>() != nullptr) return Saving::resize;
  if (node.as<Pad>() != nullptr) return Saving::pad;
  if (node.as<Conv>() != nullptr && node.inputs[0]->dtype == DType::f32) return Saving::epilogue;
  if (is_float_arithmetic(node) && !applies_gate(node)) {
    return std::max(Saving::some, producer_of(node.inputs[0], producers).saving);
  }
  return Saving::some;
}

auto merit(const Value* value, const Producers& producers) {
  const auto long_axes = value->rank() - std::ranges::count(value->shape, 1);
  const Producer producer = producer_of(value, producers);
  return std::tuple(!value->constant, !value->has_shape, long_axes, producer.saving,
                    producer.position);
}

}  // namespace

void order_operands(Graph& graph) {
  Producers producers;
  for (Node* node : graph.snapshot()) {
    const auto* op = node->as<Elementwise>();
    if (op != nullptr && !op->program.empty() && is_binary(op->program[0].function) &&
        merit(node->inputs[op->program[0].operand], producers) >
            merit(node->inputs[0], producers)) {
      swap_operands(*node);
    }
    const Producer producer = {producers.size() + 1, saving_of(*node, producers)};
    producers[node->output()] = producer;
  }
}

}  // namespace dwell::passes
