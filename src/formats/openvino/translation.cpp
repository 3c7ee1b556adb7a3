#include "formats/openvino/translation.h"

#include "ops/math/cast.h"

namespace dwell::openvino {

Value* Translation::optional_input(size_t index) const {
  return index < inputs_.size() ? inputs_[index] : nullptr;
}

Value* Translation::input(size_t index) const {
  require(index < inputs_.size(), "input ", index, " is missing");
  return inputs_[index];
}

std::vector<Value*> Translation::all_inputs() const {
  require(!inputs_.empty(), "it has no input");
  return inputs_;
}

Tensor Translation::constant_input(size_t index) const {
  const Value* value = precompute(input(index));
  if (!value->constant) fail<UnsupportedError>("input ", index, " must be a constant");
  return *value->constant;
}

Shape Translation::integers(size_t index) const {
  const Tensor elements = constant_input(index);
  require(!is_float(elements.dtype()), "input ", index, " must hold integers");
  return to_vector<int64_t>(elements);
}

int64_t Translation::integer(size_t index) const {
  const Shape elements = integers(index);
  require(elements.size() == 1, "input ", index, " must be one integer");
  return elements[0];
}

float Translation::real(size_t index) const {
  const Tensor elements = constant_input(index);
  require(elements.size() == 1, "input ", index, " must be one number");
  return to_vector<float>(elements)[0];
}

Value* Translation::read(const Blob& blob, std::optional<Shape> shape) const {
  const Tensor data = weights_.read(blob, std::move(shape));
  return constant(data.dtype() == DType::f16 ? dwell::cast(data, DType::f32) : data);
}

Value* Translation::optional_blob(const std::string& name, std::optional<Shape> shape) const {
  const auto found = layer.blobs.find(name);
  return found != layer.blobs.end() ? read(found->second, std::move(shape)) : nullptr;
}

Value* Translation::blob(const std::string& name, std::optional<Shape> shape) const {
  require(layer.blobs.contains(name), "its blob '", name, "' is missing");
  return optional_blob(name, std::move(shape));
}

const Shape& Translation::declared_shape(size_t output) const {
  const Shape& shape = layer.outputs.at(output).shape;
  require(is_static(shape), "its output has a free size");
  return shape;
}

void Translation::expect_broadcasting() const {
  attributes.choice<bool>("auto_broadcast", {{"numpy", true}, {"none", true}});
}

DType Translation::index_type(std::string_view attribute) const {
  return attributes.choice<DType>(attribute, {{"i64", DType::i64}, {"i32", DType::i32}});
}

Value* Translation::set_outputs(const std::vector<Value*>& outputs) {
  further_outputs.assign(outputs.begin() + 1, outputs.end());
  return outputs[0];
}

}  // namespace dwell::openvino
