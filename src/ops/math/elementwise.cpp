#include "ops/math/elementwise.h"

#include "graph/tensors.h"
#include "graph/verify.h"
#include "ops/copy.h"
#include "ops/math/arithmetic.h"
#include "ops/math/cast.h"
#include "ops/nn/conv.h"
#include "ops/rounding.h"
#include "ops/rules.h"

namespace dwell {
namespace {

bool is_plain_integer(const Value* value) {
  return !is_float(value->dtype) && !(is_8bit(value->dtype) && value->quantization);
}

bool works_on_integers(const Elementwise& op, const Node& node) {
  return !op.output_quantization && std::ranges::all_of(node.inputs, is_plain_integer);
}

void follow_elements(const Program& program, const Node& node) {
  const auto inputs = followed_inputs(node);
  if (!inputs) return;
  Value& output = *node.output();
  Tensor x = broadcast_to(inputs->front(), output.shape);
  run_on_integers(program, x, *inputs, output.dtype, /*symbolic=*/true);
  output.elements = to_vector<int64_t>(x);
}

Tensor to_real(const Tensor& x, const Value& value) {
  if (is_float(x.dtype())) return x;
  const auto [scale, zero_point] = per_tensor(value);
  Tensor real = cast(x, DType::f32);
  for (float& element : real.elements<float>()) {
    element = (element - static_cast<float>(zero_point)) * scale;
  }
  return real;
}

}  // namespace

Tensor to_stored(const Tensor& real, const Quantization& quantization, bool divides) {
  const float scale = quantization.scales[0];
  const int32_t zero_point = quantization.zero_points[0];
  Tensor stored(DType::u8, real.shape());
  std::ranges::transform(real.elements<float>(), stored.elements<uint8_t>().begin(), [&](float x) {
    return quantize(divides ? x / scale : x * (1 / scale), zero_point);
  });
  return stored;
}

std::span<const Instruction> program_of(const Node& node) {
  if (const auto* elementwise = node.as<Elementwise>()) return elementwise->program;
  if (const auto* conv = node.as<Conv>()) return conv->epilogue;
  return {};
}

std::string Elementwise::describe() const { return to_string(program); }

void Elementwise::infer(const Node& node) const {
  check_inputs(node, std::max<size_t>(node.inputs.size(), 1));
  check_operands(program, node);
  if (works_on_integers(*this, node)) {
    const DType dtype = node.input(0)->dtype;
    for (const Value* input : node.inputs) check_same_type(*node.input(0), *input);
    check_integer_program(program);
    set_output(node, dtype, common_shape(node));
    follow_elements(program, node);
    return;
  }
  const auto is_double = [](const Value* input) { return input->dtype == DType::f64; };
  if (!output_quantization && std::ranges::all_of(node.inputs, is_double)) {
    set_output(node, DType::f64, common_shape(node));
    return;
  }
  for (const Value* input : node.inputs) {
    check_type(*input, {DType::f32, DType::u8}, "float32 arithmetic");
    if (input->dtype == DType::u8) per_tensor(*input);
  }
  if (output_quantization) {
    require(output_quantization->scales.size() == 1, "the output must have exactly one scale");
    verify(*output_quantization, DType::u8, {});
  }
  set_output(node, output_quantization ? DType::u8 : DType::f32, common_shape(node));
}

std::vector<Tensor> Elementwise::evaluate(const Node& node, std::span<const Tensor> inputs) const {
  const Value& output = *node.output();
  const bool integers = works_on_integers(*this, node);
  std::vector<Tensor> operands(inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    operands[index] =
        integers ? cast(inputs[index], DType::i64) : to_real(inputs[index], *node.input(index));
  }
  Tensor x = broadcast_to(operands[0], output.shape);
  if (integers) {
    run_on_integers(program, x, operands, output.dtype);
    return {cast(x, output.dtype)};
  }
  run_on_floats(program, x, operands);
  return {output_quantization ? to_stored(x, *output_quantization, divides) : x};
}

std::string Lookup::describe() const { return {}; }

void Lookup::infer(const Node& node) const {
  check_inputs(node, 1);
  check_type(*node.input(0), {DType::i8, DType::u8}, "the input");
  set_output(node, output_type, shape_of(*node.input(0)));
  check_type(*node.output(), {DType::i8, DType::u8}, "the output");
}

std::vector<Tensor> Lookup::evaluate(const Node& /*node*/, std::span<const Tensor> inputs) const {
  Tensor y(output_type, inputs[0].shape());
  std::ranges::transform(inputs[0].elements<uint8_t>(), y.elements<uint8_t>().begin(),
                         [&](uint8_t byte) { return table[byte]; });
  return {y};
}

}  // namespace dwell
