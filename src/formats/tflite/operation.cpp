#include "formats/tflite/operation.h"

#include <limits>

#include "base/never_destroyed.h"
#include "formats/composites.h"
#include "graph/tensors.h"
#include "ops/known.h"
#include "ops/math/elementwise.h"
#include "ops/shape/reshape.h"

namespace dwell::tflite {

Operation::Operation(const File& file, const schema::Operator& entry, TensorTable& tensors,
                     Graph& graph)
    : file_(file),
      entry_(entry),
      tensors_(tensors),
      graph_(graph),
      inputs_(tflite::integers(entry.inputs())),
      outputs_(tflite::integers(entry.outputs())) {
  require(!outputs_.empty(), "it has no output");
}

const void* Operation::empty_table() {
  const flatbuffers::DetachedBuffer& buffer = never_destroyed([] {
    flatbuffers::FlatBufferBuilder builder;
    builder.Finish(schema::CreateUnread(builder));
    return builder.Release();
  });
  return flatbuffers::GetRoot<schema::Unread>(buffer.data());
}

int64_t Operation::tensor(int index) const {
  require(has_input(index), "input ", index, " is missing");
  return inputs_[index];
}

int64_t Operation::output(int index) const {
  require(index < output_count(), "output ", index, " is missing");
  return outputs_[index];
}

std::optional<Operation> Operation::producer(std::string_view type) const {
  const schema::Operator* writer = tensors_.writer(tensor(0));
  if (writer == nullptr || file_.type_of(*writer) != type) return std::nullopt;
  return Operation(file_, *writer, tensors_, graph_);
}

Quantization Operation::quantization(int index, std::optional<int> axis) const {
  return tensors_.quantization(tensor(index), axis);
}

std::optional<Quantization> Operation::output_quantization() const {
  if (!tensors_.is_quantized(outputs_[0])) return {};
  return tensors_.quantization(outputs_[0]);
}

Value* Operation::real(int index) {
  if (has_blocks(index)) return real_from_blocks(index);
  Value* x = stored(index);
  return is_quantized(index) ? add_dequantize(builder(), x, quantization(index)) : x;
}

Value* Operation::real_from_blocks(int index) {
  const schema::BlockwiseQuantization& blocks = *tensors_.blocks(tensor(index));
  const Builder nodes = builder();
  Value* x = nodes.cast(stored(index), DType::f32);
  const int64_t block = blocks.block_size();
  const Shape stated = tflite::integers(blocks.block_shape());
  require<UnsupportedError>(rank_of(*x) == 2 && (stated.empty() || stated == Shape{1, block}),
                            "only blocks along the rows of a matrix are supported");
  const auto spread = [&](int64_t source) {
    Value* rows =
        nodes.reshape(nodes.cast(tensors_.value(source), DType::f32), {fixed_size(*x, 0), -1});
    return spread_over_blocks(nodes, rows, x, 1, block);
  };
  Value* scales = spread(blocks.scales());
  if (blocks.zero_points() >= 0) x = nodes.combine(Function::sub, x, spread(blocks.zero_points()));
  return nodes.combine(Function::mul, x, scales);
}

Value* Operation::real_at_output_scale(int index) {
  const std::optional<Quantization> parameters = output_quantization();
  return parameters ? add_dequantize(builder(), stored(index), *parameters) : stored(index);
}

Shape Operation::integers(int index) {
  const Value& value = *stored(index);
  const std::optional<Shape> elements = known_integers(value);
  if (elements && is_static(*elements)) return *elements;
  fail<UnsupportedError>("input '", value.name, "' must hold constant integers");
}

int64_t Operation::integer(int index) {
  const Shape elements = integers(index);
  require(elements.size() == 1, "input '", stored(index)->name, "' must hold one integer");
  return elements[0];
}

Value* Operation::constant(const Shape& elements) { return constant(make_tensor(elements)); }

Value* Operation::to_channels_first(Value* image) {
  require(rank_of(*image) == 4, "expected four axes, but got the shape ", to_string(image->shape));
  return add(Transpose({0, 3, 1, 2}), {image});
}

Value* Operation::to_channels_last(Value* image) { return add(Transpose({0, 2, 3, 1}), {image}); }

Value* Operation::activate(Value* x, schema::Activation activation) {
  if (activation == schema::Activation::NONE) return x;
  return add(Elementwise({activation_step(activation)}), {x});
}

Value* Operation::to_stored(Value* result) const {
  const std::optional<Quantization> parameters = output_quantization();
  return parameters ? add_quantize(builder(), result, *parameters, output_type()) : result;
}

void Operation::set_stored(Value* result, int index) {
  tensors_.define(output(index), result->name.empty() ? result : builder().alias(result));
}

Instruction activation_step(schema::Activation activation) {
  using enum schema::Activation;
  switch (activation) {
    case RELU: return {Function::clamp, 0, std::numeric_limits<float>::infinity()};
    case RELU_N1_TO_1: return {Function::clamp, -1, 1};
    case RELU6: return {Function::clamp, 0, 6};
    case TANH: return {Function::tanh};
    default:
      fail<UnsupportedError>("the fused activation ", schema::EnumNameActivation(activation), " (",
                             static_cast<int>(activation), ") is not supported");
  }
}

int64_t fixed_size(const Value& value, int64_t axis) {
  const int64_t size = value.shape[normalize_axis(axis, rank_of(value))];
  require<UnsupportedError>(!is_free(size), "axis ", axis, " of the shape ", to_string(value.shape),
                            " must have a fixed size");
  return size;
}

}  // namespace dwell::tflite
