#include "support/random_networks.h"

#include <algorithm>
#include <cmath>

#include "graph/tensors.h"
#include "ops/math/elementwise.h"
#include "ops/math/quantize.h"
#include "ops/nn/conv.h"
#include "ops/nn/pool.h"
#include "ops/nn/resize.h"
#include "ops/shape/pad.h"
#include "ops/shape/reshape.h"
#include "support/networks.h"

namespace dwell::test {
namespace {

/// Single layers, in float or between conversions.
class Layers : public Builder {
 public:
  Layers(uint32_t seed, bool quantized) : Builder(seed), quantized_(quantized) {}

  /// Ends a layer. Now and then its result is also an output of the graph.
  Value* layer(Value* real) {
    Value* result = quantized_ ? rounded(real, any_quantization()) : real;
    if (random.chance(0.03)) keep(result);
    return result;
  }

  /// Ends a layer that only selects elements of `source`.
  Value* moved(Value* real, const Value* source) {
    return quantized_ ? rounded(real, quantization_of(source)) : real;
  }

  void keep(Value* result) {
    Value* stored = quantized_ ? result->producer->inputs[0] : result;
    if (std::ranges::count(outputs, stored) == 0) outputs.push_back(stored);
  }

  /// Without `layer`, so that a clamp may follow before the rounding.
  Value* filter(Value* x, int64_t channels, const ConvOptions& options = {}) {
    if (quantized_) return quantized_conv(x, channels, options);
    Value* y = conv(x, channels, options);
    if (random.chance(0.7)) return y;
    return add(mul(y, constant({channels, 1, 1}, 0.5F, 1.5F)), constant({1, channels, 1, 1}));
  }

  Value* activate(Value* sum) {
    switch (random.integer(0, 5)) {
      case 0: return layer(relu(sum));
      case 1: return layer(relu6(sum));
      case 2: return layer(node(unary(Function::leaky_relu, 0.1F), {layer(sum)}));
      case 3: {
        Value* slopes = constant({sum->shape[1], 1, 1});
        return layer(node(binary(Function::prelu), {layer(sum), slopes}));
      }
      case 4: {
        Value* x = layer(sum);
        return layer(mul(x, node(unary(Function::sigmoid), {x})));
      }
      default: {
        Value* x = layer(sum);
        Value* product = mul(x, relu6(add(x, constant(make_scalar(3.0F)))));
        return layer(node(binary(Function::div), {product, constant(make_scalar(6.0F))}));
      }
    }
  }

  std::vector<Value*> outputs;

 private:
  static Quantization quantization_of(const Value* real) {
    return real->producer->as<Dequantize>()->quantization;
  }

  /// Few choices, so that tensors often share one.
  Quantization any_quantization() {
    return {{random.pick({0.02F, 0.031F})}, {random.pick({90, 128})}};
  }

  Value* rounded(Value* real, const Quantization& quantization) {
    return node(Dequantize(quantization), {node(Quantize(quantization, DType::u8), {real})});
  }

  /// With int8 weights per channel, or uint8 weights per tensor.
  Value* quantized_conv(Value* x, int64_t channels, const ConvOptions& options) {
    const Shape shape = {channels, x->shape[1] / options.groups, options.size, options.size};
    const float step = std::sqrt(3.0F / static_cast<float>(shape[1] * shape[2] * shape[3])) / 127;
    const bool per_channel = random.chance(0.7);
    Quantization of_weights;
    Quantization of_bias;
    for (int64_t index = 0; index < (per_channel ? channels : 1); ++index) {
      of_weights.scales.push_back(step * random.real(0.7F, 1.3F));
      of_weights.zero_points.push_back(per_channel ? 0 : random.pick({121, 128, 133}));
      of_bias.scales.push_back(of_weights.scales.back() * quantization_of(x).scales[0]);
      of_bias.zero_points.push_back(0);
    }
    Value* weights = constant(random.tensor(per_channel ? DType::i8 : DType::u8, shape));
    Value* bias = constant(random.integers(DType::i32, {channels}, -2000, 2000));
    weights = node(Dequantize(of_weights), {weights});
    bias = node(Dequantize(of_bias), {bias});
    Value* y = conv(x, channels, options);
    Graph::set_inputs(*y->producer, {x, weights, bias});
    return y;
  }

  bool quantized_;
};

class Blocks : public Layers {
 public:
  Blocks(uint32_t seed, const NetworkOptions& options)
      : Layers(seed, options.quantized), most_channels_(options.most_channels) {}

  Value* stem(Value* x) {
    return activate(filter(x, width(), {.size = 3, .stride = random.pick({1, 2})}));
  }

  Value* any(Value* x) {
    switch (random.integer(0, 8)) {
      case 0:
      case 1: return inverted_residual(x);
      case 2: return activate(filter(activate(spatial(x, stride())), width()));
      case 3:
      case 4: return shuffle_stage(x);
      case 5: return padded_shortcut(x);
      case 6: return split_convolutions(x);
      case 7: return strided_pair(x);
      default: return upsample_and_add(x);
    }
  }

  Value* classifier(Value* x) {
    Value* scores = layer(filter(layer(mean(x)), width()));
    return moved(reshape(scores, {0, -1}), scores);
  }

 private:
  int64_t width() { return 2 * random.integer(2, most_channels_ / 2); }
  int64_t stride() { return random.chance(0.25) ? 2 : 1; }

  Value* spatial(Value* x, int64_t stride) {
    const int64_t channels = x->shape[1];
    ConvOptions options = {.size = random.pick({3, 3, 5}), .stride = stride, .groups = channels};
    if (stride == 1 && random.chance(0.15)) options.dilation = 2;
    if (stride == 2 && random.chance()) {
      const int64_t pad = options.size / 2;
      x = moved(node(Pad(), {x, integers({0, 0, pad, pad, 0, 0, pad, pad})}), x);
      options.pad = 0;
    }
    return filter(x, channels, options);
  }

  Value* squeeze_and_excite(Value* x) {
    Value* squeezed = layer(relu(filter(layer(mean(x)), random.integer(2, 9))));
    const Function bend = random.pick({Function::sigmoid, Function::hard_sigmoid});
    Value* gate = layer(node(unary(bend, 0.2F, 0.5F), {layer(filter(squeezed, x->shape[1]))}));
    Value* product = layer(random.chance() ? mul(x, gate) : mul(gate, x));
    return random.chance(0.25) ? layer(add(x, product)) : product;
  }

  Value* inverted_residual(Value* x) {
    const int64_t step = stride();
    const int64_t channels = x->shape[1];
    Value* y = activate(spatial(activate(filter(x, channels * random.integer(1, 3))), step));
    if (random.chance(0.4)) y = squeeze_and_excite(y);
    if (step > 1) return layer(filter(y, width()));
    y = layer(filter(y, channels));
    return layer(random.chance() ? add(x, y) : add(y, x));
  }

  Value* shuffled(Value* a, Value* b) {
    Value* x = layer(concat({a, b}));
    Value* swapped = transpose(reshape(x, {0, 2, a->shape[1], -1}), {0, 2, 1, 3});
    return moved(node(Reshape(Reshape::Rule::target), {swapped, node(ShapeOf(), {x})}), x);
  }

  Value* shuffle_branch(Value* x, int64_t channels, int64_t step) {
    return activate(filter(layer(spatial(activate(filter(x, channels)), step)), channels));
  }

  Value* shuffle_stage(Value* x) {
    const int64_t half = width() / 2;
    const int64_t step = stride();
    Value* side = activate(filter(layer(spatial(x, step)), half));
    x = shuffled(side, shuffle_branch(x, half, step));
    for (int64_t unit = random.integer(0, 3); unit > 0; --unit) {
      Value* kept = moved(slice(x, 1, 0, half), x);
      x = shuffled(kept, shuffle_branch(moved(slice(x, 1, half, 2 * half), x), half, 1));
    }
    return x;
  }

  Value* padded_shortcut(Value* x) {
    const int64_t step = stride();
    const int64_t extra = 2 * random.integer(1, 4);
    Value* y = layer(filter(layer(spatial(x, step)), x->shape[1] + extra));
    if (step > 1) {
      Pool pool;
      const WindowAxis axis = {.size = 3, .stride = 2, .pad_begin = 1, .pad_end = 1};
      pool.window.axes = {axis, axis};
      x = moved(node(pool, {x}), x);
    }
    return activate(add(y, moved(node(Pad(), {x, integers({0, 0, 0, 0, 0, extra, 0, 0})}), x)));
  }

  Value* split_convolutions(Value* x) {
    const int64_t half = x->shape[1] / 2;
    const int64_t channels = width() / 2;
    Value* low = relu(filter(moved(slice(x, 1, 0, half), x), channels, {.size = 3}));
    low = layer(low);
    Value* high = relu(filter(moved(slice(x, 1, half, 2 * half), x), channels, {.size = 3}));
    return moved(concat({low, moved(high, low)}), low);
  }

  Value* strided_pair(Value* x) {
    Value* y = activate(add(x, layer(filter(x, x->shape[1], {.size = 3}))));
    const int64_t channels = width();
    Value* first = layer(filter(y, channels, {.stride = 2}));
    return layer(add(first, activate(filter(y, channels, {.stride = 2}))));
  }

  Value* upsample_and_add(Value* x) {
    Resize resize;
    resize.filter = random.pick({Resize::Filter::nearest, Resize::Filter::linear});
    Value* small = activate(spatial(x, 2));
    Value* large = moved(node(resize, {small, node(ShapeOf(), {x})}), small);
    if (random.chance()) large = layer(filter(large, x->shape[1]));
    return layer(add(x, large));
  }

  int64_t most_channels_;
};

}  // namespace

RandomNetwork random_network(uint32_t seed, const NetworkOptions& options) {
  Blocks blocks(seed, options);
  Random& random = blocks.random;
  const auto pixels = [&] { return random.integer(options.most_pixels / 2, options.most_pixels); };
  const Shape sizes = {random.pick({1, 1, 2}), 3, pixels(), pixels()};
  const Shape free_sizes = {new_free_size(), 3, new_free_size(), new_free_size()};

  Value* x = blocks.stem(blocks.layer(blocks.input(options.free_sizes ? free_sizes : sizes)));
  for (int block = 0; block < options.blocks; ++block) {
    x = blocks.any(x);
    // A second user, as a detector's head is.
    if (random.chance(0.15)) blocks.keep(blocks.layer(blocks.filter(x, random.integer(1, 6))));
  }
  blocks.keep(random.chance() ? x : blocks.classifier(x));
  std::vector<Tensor> inputs = {random.floats(sizes, -2, 2)};
  return {blocks.finish(blocks.outputs), std::move(inputs)};
}

}  // namespace dwell::test
