// What is fused around 8-bit layers must leave their bits alone.
#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "gpu/harness.h"
#include "graph/tensors.h"
#include "ops/math/elementwise.h"
#include "ops/math/quantize.h"
#include "passes/passes.h"
#include "support/networks.h"

namespace dwell::test {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

/// Writes layers between conversions, as a QDQ file does.
class ByteBuilder : public Builder {
 public:
  using Builder::Builder;

  Value* rounded(Value* real, const Quantization& quantization) {
    return node(Dequantize(quantization), {node(Quantize(quantization, DType::u8), {real})});
  }

  Value* rounded(Value* real) {
    return rounded(real, {{random.real(0.02F, 0.04F)}, {random.pick({0, 77, 128})}});
  }

  Value* weighted(Value* x, Tensor weights, float step, const ConvOptions& options = {}) {
    Value* const real = node(Dequantize({{step}, {0}}), {constant(std::move(weights))});
    Value* const y = conv(x, real->shape[0], options);
    Graph::set_inputs(*y->producer, {x, real});
    return y;
  }

  Value* layer(Value* x, int64_t channels, const ConvOptions& options = {}) {
    const Shape shape = {channels, x->shape[1] / options.groups, options.size, options.size};
    const float step = std::sqrt(3.0F / static_cast<float>(shape[1] * shape[2] * shape[3])) / 127;
    return rounded(weighted(x, random.tensor(DType::i8, shape), step, options));
  }

  Graph optimized(const std::vector<Value*>& results) {
    Graph finished = finish(results);
    run_passes(finished, {});
    return finished;
  }
};

/// Each tie between two bytes, its neighbours, and numbers that no byte holds.
Tensor hard_to_quantize(const Shape& shape, const Quantization& quantization) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  std::vector<float> numbers = {kInfinity, -kInfinity, NAN, 3e38F, -3e38F, 1e-40F};
  for (int byte = -1; byte <= UINT8_MAX; ++byte) {
    const float steps = static_cast<float>(byte - quantization.zero_points[0]) + 0.5F;
    const float tie = steps * quantization.scales[0];
    numbers.insert(numbers.end(),
                   {std::nextafter(tie, -kInfinity), tie, std::nextafter(tie, kInfinity)});
  }
  Tensor tensor(DType::f32, shape);
  for (size_t index = 0; float& number : tensor.elements<float>()) {
    number = numbers[index++ % numbers.size()];
  }
  return tensor;
}

TEST(GpuBytes, AFirstLayerQuantizesItsInputAsADivisionDoes) {
  const Shape shape = {1, 3, 17, 19};
  for (const Quantization& quantization :
       {Quantization{{1.0F / 255}, {0}}, {{0.0186F}, {113}}, {{std::nextafter(2.0F, 0.0F)}, {1}}}) {
    ByteBuilder b;
    Tensor copies(DType::i8, {3, 3, 1, 1});
    for (int index = 0; int8_t & weight : copies.elements<int8_t>()) {
      weight = index++ % 4 == 0 ? 1 : 0;
    }
    Value* const x = b.rounded(b.input(shape), quantization);
    const Graph graph = b.optimized({b.rounded(b.weighted(x, copies, 1), quantization)});
    EXPECT_THAT(check_on_gpu(graph, {hard_to_quantize(shape, quantization)}),
                ElementsAre(StartsWith("elementwise+matrix")));
  }
}

TEST(GpuBytes, BlocksMatchWithAnyWindowAndAGate) {
  // Between them, a patch's rows leave each remainder of a band.
  const std::vector<ConvOptions> windows = {
      {.size = 2, .pad = 1}, {.size = 3, .stride = 2}, {.size = 5}};
  for (uint32_t seed = 0; seed < windows.size(); ++seed) {
    ByteBuilder b(seed);
    const Shape shape = {seed + 1, 3, b.random.integer(20, 40), b.random.integer(20, 40)};
    ConvOptions window = windows[seed];
    const int64_t channels = window.groups = b.random.integer(17, 60);
    Value* x = b.layer(b.rounded(b.input(shape)), channels, {.size = 3, .stride = 2});
    x = b.layer(b.rounded(b.node(unary(Function::hard_swish), {x})), channels, window);
    Value* const gate = b.layer(b.layer(b.rounded(b.mean(x)), 10), channels);
    x = b.rounded(b.mul(x, b.rounded(b.node(unary(Function::sigmoid), {gate}))));
    const Graph graph = b.optimized({b.layer(x, 21)});
    const auto steps = check_on_gpu(graph, {b.random.tensor(DType::f32, shape)});
    EXPECT_THAT(steps, Contains(StartsWith("elementwise+matrix+elementwise+depthwise")));
    EXPECT_THAT(steps, Contains(HasSubstr("mean+matrix+matrix")));
  }
}

TEST(GpuBytes, IndependentMapsShareALaunch) {
  ByteBuilder b;
  const std::vector<Shape> shapes = {{2, 5, 6, 7}, {3, 9}, {1, 8, 3, 3}};
  std::vector<Tensor> inputs;
  std::vector<Value*> results;
  for (const Shape& shape : shapes) {
    const Quantization quantization = {{0.03F}, {b.random.pick({0, 77, 128})}};
    Value* const x = b.node(Dequantize(quantization), {b.input(shape, DType::u8)});
    results.push_back(
        b.node(Quantize({{0.01F}, {100}}, DType::u8), {b.node(unary(Function::tanh), {x})}));
    inputs.push_back(b.random.tensor(DType::u8, shape));
  }
  EXPECT_THAT(check_on_gpu(b.optimized(results), inputs),
              ElementsAre("elementwise+elementwise+elementwise"));
}

}  // namespace
}  // namespace dwell::test
