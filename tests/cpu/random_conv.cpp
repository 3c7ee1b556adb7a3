#include "cpu/random_conv.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/math/cast.h"
#include "ops/nn/conv.h"
#include "ops/nn/pool.h"

namespace dwell::test {
namespace {

int32_t random_zero_point(DType dtype, Random& random) {
  return static_cast<int32_t>(random.integer(0, 255)) - (dtype == DType::i8 ? 128 : 0);
}

Value* add_byte_weights(Graph& graph, const ConvCase& conv, const Shape& shape, Random& random) {
  if (const auto& extremes = conv.extremes) {
    return graph.add_constant(
        random.integers(extremes->weight_type, shape, extremes->weight, extremes->weight),
        Quantization{{1}, {extremes->weight_zero_point}});
  }
  const DType dtype = random.pick({DType::i8, DType::u8});
  const bool symmetric = random.chance();
  Quantization quantization;
  for (int64_t count = random.chance() ? shape[0] : 1; count > 0; --count) {
    quantization.scales.push_back(random.real(0.5F, 1));
    const int32_t middle = dtype == DType::u8 ? 128 : 0;
    quantization.zero_points.push_back(symmetric ? middle : random_zero_point(dtype, random));
  }
  return graph.add_constant(random.tensor(dtype, shape), quantization);
}

Shape output_shape(const Conv& op, const std::vector<Value*>& inputs) {
  Value output;
  Node node;
  node.inputs = inputs;
  node.outputs = {&output};
  op.infer(node);
  return output.shape;
}

void add_float_epilogue(Graph& graph, Conv& op, std::vector<Value*>& inputs, Random& random) {
  const Shape shape = output_shape(op, inputs);
  const auto operand = [&](Value* value) {
    inputs.push_back(value);
    return static_cast<int>(inputs.size()) - 1;
  };
  const auto image = [&](int64_t channels) {
    return operand(
        graph.add_input("operand", DType::f32, {shape[0], channels, shape[2], shape[3]}));
  };
  const auto per_channel = [&] {
    return operand(graph.add_constant(random.floats({1, shape[1], 1, 1})));
  };
  for (int64_t steps = random.integer(0, 3); steps > 0; --steps) {
    Instruction step;
    switch (random.integer(0, 9)) {
      case 0:
      case 1: step = {.function = Function::add, .operand = image(shape[1])}; break;
      case 2:
        step = {.function = Function::add,
                .operand = image(random.integer(1, shape[1])),
                .zero_extended = true};
        break;
      case 3: step = {Function::clamp, -0.5F, INFINITY}; break;
      case 4: step = {Function::clamp, -1, 1.5F}; break;
      case 5: step = {Function::hard_swish}; break;
      case 6: step = {Function::leaky_relu, 0.1F}; break;
      case 7: step = {.function = Function::prelu, .operand = per_channel()}; break;
      case 8: step = {.function = Function::mul, .operand = per_channel()}; break;
      default: step = {Function::silu};
    }
    op.epilogue.push_back(step);
  }
}

/// Starts with a bias, a residual or neither, and ends in a range and zero point for each channel,
/// a range alone, one factor, or none.
void add_activation(Graph& graph, Conv& op, Function activation, std::vector<Value*>& inputs,
                    Random& random) {
  const Shape shape = {1, inputs[Conv::kWeights]->shape[0], 1, 1};
  const auto step = [&](Function function, const Tensor& operand) {
    op.epilogue.push_back({.function = function, .operand = static_cast<int>(inputs.size())});
    inputs.push_back(graph.add_constant(operand));
  };
  if (op.groups == 1 && random.chance(0.4)) {
    const Shape image = output_shape(op, inputs);
    op.epilogue.push_back({.function = Function::add, .operand = static_cast<int>(inputs.size())});
    inputs.push_back(graph.add_input("residual", DType::f32, image));
  } else if (random.chance(0.4)) {
    step(Function::add, random.floats(shape));
  }
  if (activation == Function::prelu) {
    step(activation, random.floats(shape));
  } else {
    op.epilogue.push_back({activation, -0.5F, 2});
  }
  // A scale of 1 leaves all the work to the channels' own.
  const float scale = random.pick({0.02F, 0.031F, 1.F, 1.F});
  const float least = scale == 1 ? 25 : 0.5F;
  const bool makes_bytes = is_exact(activation) && random.chance(0.8);
  if (random.chance(0.7)) {
    step(random.pick({Function::mul, Function::mul, Function::div}),
         random.floats(shape, least, 4 * least));
    if (random.chance()) {
      op.epilogue.push_back({Function::round});
      step(Function::add,
           cast(random.integers(DType::i32, shape, random.pick({-1, 0, 0}), 3), DType::f32));
    }
  } else if (makes_bytes && random.chance()) {
    op.epilogue.push_back({Function::affine, least, -0.F});
  }
  if (makes_bytes) {
    op.output_quantization = {{scale}, {random_zero_point(DType::u8, random)}};
    op.divides = random.chance();
  } else if (op.epilogue.back().function == Function::add) {
    // An approximate function's last bit may change what a rounding decides.
    op.epilogue.resize(op.epilogue.size() - 2);
    inputs.pop_back();
  }
}

}  // namespace

WindowAxis random_axis(Random& random) {
  return {random.pick({1, 2, 3, 3, 4, 5, 7}), random.pick({1, 1, 2, 3}), random.pick({1, 1, 2}),
          random.integer(0, 3), random.integer(0, 3)};
}

Graph make_conv(const ConvCase& conv, Random& random) {
  Graph graph;
  Conv op;
  op.window.axes = conv.axes;
  op.groups = conv.groups;
  op.transposed = conv.transposed;
  op.dequantizes = conv.dequantizes;
  Shape image = {random.pick({1, 1, 2}), 0, random.integer(1, 6),
                 random.integer(1, conv.transposed ? 9 : 23)};
  if (conv.fully_connected) image = {random.integer(2, 20), 0, 1, random.pick({1, 1, 2, 7})};
  if (conv.image_size) std::ranges::copy(*conv.image_size, image.begin() + 2);
  for (size_t axis = 0; axis < 2; ++axis) {
    const WindowAxis& window = conv.axes.at(axis);
    const int64_t pads = window.pad_begin + window.pad_end;
    const int64_t least = conv.transposed ? pads + 2 - window.extent() : window.extent() - pads;
    image[axis + 2] += std::max<int64_t>(least - 1, 0);
    if (conv.transposed) op.output_padding.at(axis) = random.integer(0, window.stride - 1);
  }

  const bool is_float = conv.dtype == DType::f32;
  const int32_t zero_point =
      conv.extremes ? conv.extremes->input_zero_point : random_zero_point(DType::u8, random);
  std::vector<Value*> inputs(3);
  for (int64_t piece = 0, left = conv.groups * conv.inputs; piece < conv.pieces; ++piece) {
    image[1] =
        piece + 1 == conv.pieces ? left : random.integer(1, left - (conv.pieces - piece - 1));
    left -= image[1];
    if (piece > 0) op.pieces.push_back(static_cast<int>(inputs.size()));
    Value*& input = piece == 0 ? inputs[0] : inputs.emplace_back();
    input = graph.add_input("x", conv.dtype, image);
    if (!is_float) input->quantization = {{conv.gain}, {zero_point}};
    if (conv.copies_inputs) {
      const Value* given = std::exchange(input, graph.add(Pool(), {input}));
      input->quantization = given->quantization;
    }
  }

  const Shape weights = {conv.groups * conv.outputs, conv.inputs, conv.axes[0].size,
                         conv.axes[1].size};
  const auto terms = static_cast<float>(weights[1] * weights[2] * weights[3]);
  // Sums of about 1 land on both sides of the activations' bounds.
  const float bound = 3 / std::sqrt(terms);
  inputs[Conv::kWeights] = is_float ? graph.add_constant(random.floats(weights, -bound, bound))
                                    : add_byte_weights(graph, conv, weights, random);
  if (random.chance(0.8)) {
    inputs[Conv::kBias] =
        graph.add_constant(is_float ? random.floats({weights[0]})
                                    : random.integers(DType::i32, {weights[0]}, -9000, 9000));
  }
  if (is_float && conv.with_epilogue) add_float_epilogue(graph, op, inputs, random);
  const bool makes_bytes = !is_float && !conv.dequantizes;
  if (makes_bytes && random.chance())
    op.epilogue = {{Function::clamp, 9, random.pick({240.F, 255.F})}};

  if (conv.activation) add_activation(graph, op, *conv.activation, inputs, random);
  for (int64_t channel = 0; conv.has_zero_points && channel < conv.groups; ++channel) {
    op.zero_points.push_back(random_zero_point(DType::u8, random));
  }
  if (!is_float) {
    Node node;
    node.inputs = inputs;
    op.small_sums = has_small_sums(node);
  }

  Value* output = graph.add(op, inputs);
  output->quantization = op.output_quantization;
  if (makes_bytes) {
    // Extremes get a scale at which the largest sum is still inside the range.
    const float scale = conv.extremes ? 600 * terms : 150 * std::sqrt(terms);
    output->quantization = {{scale}, {conv.extremes ? 128 : random_zero_point(DType::u8, random)}};
  }
  graph.set_outputs({{"y", output}});
  return graph;
}

}  // namespace dwell::test
