// The LSTM that Keras converts to.
#include "ops/nn/recurrent.h"

#include "formats/composites.h"
#include "formats/tflite/translators.h"
#include "ops/math/matmul.h"
#include "ops/shape/concat.h"
#include "ops/shape/reshape.h"

namespace dwell::tflite {
namespace {

// Where each group of inputs starts.
constexpr int kInputWeights = 1;
constexpr int kRecurrentWeights = 5;
constexpr int kPeepholeWeights = 9;
constexpr int kGateBiases = 12;
constexpr int kProjection = 16;
constexpr int kStates = 18;
constexpr int kLayerNorms = 20;

/// The inputs from `first` on, joined in Dwell's order of the gates.
Value* joined_gates(Operation& op, int first, std::initializer_list<int> order = {0, 3, 1, 2}) {
  const Builder builder = op.builder();
  std::vector<Value*> gates;
  for (const int gate : order) gates.push_back(builder.precompute(op.real(first + gate)));
  return builder.precompute(builder.add(Concat(0), gates));
}

}  // namespace

void sequence_lstm(Operation& op) {
  const auto& options = op.options<schema::UnidirectionalSequenceLSTMOptions>();
  require<UnsupportedError>(!op.is_quantized(0), "a quantized input is not supported");
  require<UnsupportedError>(op.has_input(kInputWeights),
                            "coupled input and forget gates are not supported");
  require<UnsupportedError>(!op.has_input(kProjection), "a projection is not supported");
  require<UnsupportedError>(!op.has_input(kLayerNorms + 1), "layer normalisation is not supported");
  require<UnsupportedError>(!options.diagonal_recurrent_tensors(),
                            "diagonal weights are not supported");
  for (const int state : {kStates, kStates + 1}) op.claim_state(state);
  Recurrent lstm;
  lstm.activation = lstm.output_activation = activation_step(options.activation());
  if (options.cell_clip() > 0) lstm.cell_limit = options.cell_clip();

  const Builder builder = op.builder();
  const auto reordered = [&](Value* x) {
    return options.time_major() ? x : builder.transpose(x, {1, 0, 2});
  };
  const auto for_one_direction = [&](Value* x) {
    return builder.precompute(builder.unsqueeze(x, {0}));
  };
  Value* products = builder.add(
      MatMul(),
      {reordered(op.stored(0)), transpose_matrices(builder, joined_gates(op, kInputWeights))});
  std::vector<Value*> inputs(Recurrent::kPeepholes + 1);
  inputs[Recurrent::kProjections] =
      builder.combine(Function::add, products, joined_gates(op, kGateBiases));
  inputs[Recurrent::kWeights] = for_one_direction(joined_gates(op, kRecurrentWeights));
  if (op.has_input(kPeepholeWeights)) {
    inputs[Recurrent::kPeepholes] =
        for_one_direction(joined_gates(op, kPeepholeWeights, {0, 2, 1}));
  }
  op.set_stored(reordered(
      builder.add(Reshape(Reshape::Rule::squeeze, {2}), {builder.add_all(lstm, inputs)[0]})));
}

}  // namespace dwell::tflite
