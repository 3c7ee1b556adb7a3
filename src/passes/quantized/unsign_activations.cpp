// Each node that makes int8 is replaced by one that makes uint8 and a Lookup back to int8. Its
// users then read the uint8 value, so that the Lookup survives only where int8 is really needed.
#include <unordered_map>

#include "passes/quantized/conversions.h"
#include "passes/quantized/list.h"
#include "passes/quantized/selection.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

constexpr int32_t kShift = 128;

bool is_signed_activation(const Value& value) {
  return value.dtype == DType::i8 && !value.constant && value.quantization &&
         is_per_tensor(*value.quantization);
}

std::optional<Quantization> shifted(std::optional<Quantization> quantization) {
  if (quantization) {
    for (int32_t& zero_point : quantization->zero_points) zero_point += kShift;
  }
  return quantization;
}

Value* add_sign_flip(Graph& graph, Value* x, Node& before) {
  Lookup flip;
  flip.output_type = x->dtype == DType::i8 ? DType::u8 : DType::i8;
  for (int byte = 0; byte < kByteValues; ++byte) {
    flip.table[byte] = static_cast<uint8_t>(byte ^ kShift);
  }
  return graph.add(flip, {x}, {}, &before);
}

class Unsigner {
 public:
  explicit Unsigner(Graph& graph) : graph_(graph) {}

  void rewrite(Node& node) {
    const bool makes_signed = is_signed_activation(*node.output());
    const auto convert = [&](Value* x) { return unsigned_twin(x, node); };
    if (node.as<Quantize>() != nullptr && makes_signed) {
      const Quantization parameters = shifted(node.output()->quantization).value();
      replace(node, add_quantize(graph_, node.inputs[0], parameters, node.sources, node));
    } else if (is_selection(node) && makes_signed) {
      replace(node, add_converted(graph_, node, convert, fill_of(node).value_or(0) + kShift));
    } else if (ignores_scale(node) && is_signed_activation(*node.inputs[0])) {
      Graph::set_input(node, 0, convert(node.inputs[0]));
    } else if (node.as<Dequantize>() != nullptr && is_signed_activation(*node.inputs[0])) {
      Graph::set_input(node, 0, convert(node.inputs[0]));
      set_op(node, Dequantize(node.inputs[0]->quantization.value()));
    }
  }

 private:
  Value* unsigned_twin(Value* x, Node& before) {
    Value*& twin = twins_[x];
    if (twin == nullptr) {
      twin = fold_if_constant(graph_, *add_sign_flip(graph_, x, before)->producer);
      twin->quantization = shifted(x->quantization);
    }
    return twin;
  }

  void replace(Node& node, Value* twin) {
    twin->quantization = shifted(node.output()->quantization);
    Value* restored = add_sign_flip(graph_, twin, node);
    supersede(graph_, node, restored);
    twins_[restored] = twin;
  }

  Graph& graph_;
  std::unordered_map<const Value*, Value*> twins_;
};

}  // namespace

void unsign_activations(Graph& graph) {
  Unsigner unsigner(graph);
  for (Node* node : graph.snapshot()) unsigner.rewrite(*node);
}

}  // namespace dwell::passes
