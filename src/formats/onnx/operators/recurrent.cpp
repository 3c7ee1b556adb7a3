#include "ops/nn/recurrent.h"

#include <array>

#include "formats/onnx/operators.h"
#include "formats/shared_attributes.h"
#include "ops/math/matmul.h"

namespace dwell::onnx {
namespace {

using Cell = Recurrent::Cell;

/// Files often list the default activations, and no others are implemented.
void check_activations(Attributes& attributes, Cell cell) {
  std::vector<std::string_view> usual = {"Tanh"};
  if (cell != Cell::plain) usual.insert(usual.begin(), "Sigmoid");
  if (cell == Cell::lstm) usual.emplace_back("Tanh");
  for (size_t index = 0; const std::string_view given : attributes.strings("activations")) {
    require<UnsupportedError>(given == usual[index++ % usual.size()], "the activation '", given,
                              "' is not supported in this place");
  }
}

Recurrent recurrence_of(Attributes& attributes, Cell cell) {
  check_activations(attributes, cell);
  // The first two concern other activations. The last says which outputs are present.
  attributes.ignore({"activation_alpha", "activation_beta", "output_sequence"});
  if (cell == Cell::lstm) attributes.expect("input_forget", 0);
  return read_recurrent(attributes, cell);
}

template <Cell kCell>
Value* recurrent(Translation& node) {
  const Recurrent op = recurrence_of(node.attributes, kCell);
  const bool batch_first = node.attributes.flag("layout");
  const auto batch_second = [&](Value* x) {
    return batch_first && x != nullptr ? node.transpose(x, {1, 0, 2}) : x;
  };
  Value* weights = node.input(1);
  require(rank_of(*weights) == 3 && rank_of(*node.input(2)) == 3, "the weights must have rank 3");
  const int64_t units = node.input(2)->shape[2];
  require(is_free(units) || node.attributes.integer("hidden_size").value_or(units) == units,
          "'hidden_size' differs from the weights' ", units);
  weights =
      node.precompute(node.reshape_to(weights, {node.list({-1}), node.size_along(weights, 2)}));
  Value* projections =
      node.add(MatMul(), {batch_second(node.input(0)), node.transpose(weights, {1, 0})});

  Value* late_bias = nullptr;
  if (Value* biases = node.optional_input(3)) {
    Value* halves = node.reshape(biases, {0, 2, -1});
    Value* bias = node.reduce(Reduce::Kind::sum, halves, {1});
    if (kCell == Cell::gru && !op.resets_early) {
      bias = node.slice(halves, 1, 0, 1);
      late_bias = node.reshape(node.slice(halves, 1, 1, 2), {0, -1});
    }
    projections = node.combine(Function::add, projections, node.reshape(bias, {-1}));
  }

  const std::vector<Value*> outputs = node.add_all(
      op, {projections, node.input(2), late_bias, batch_second(node.optional_input(5)),
           batch_second(node.optional_input(6)), node.optional_input(4), node.optional_input(7)});
  for (Value* state : std::span(outputs).subspan(1)) {
    node.further_outputs.push_back(batch_second(state));
  }
  return node.transpose(outputs[0],
                        batch_first ? std::vector{1, 0, 2, 3} : std::vector{0, 2, 1, 3});
}

constexpr auto kRecurrentOperators = std::to_array<Operator>({
    {"GRU", recurrent<Cell::gru>},
    {"LSTM", recurrent<Cell::lstm>},
    {"RNN", recurrent<Cell::plain>},
});

}  // namespace

std::span<const Operator> recurrent_operators() { return kRecurrentOperators; }

}  // namespace dwell::onnx
