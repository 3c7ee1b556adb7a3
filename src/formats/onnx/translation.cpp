#include "formats/onnx/translation.h"

#include <numeric>

#include "base/errors.h"
#include "formats/onnx/operators.h"

namespace dwell::onnx {

Value* Translation::optional_input(size_t index) const {
  return index < inputs_.size() ? inputs_[index] : nullptr;
}

const Sequence& Translation::sequence() const {
  require(sequence_input != nullptr, "input 0 must be a sequence");
  return *sequence_input;
}

Value* Translation::give(Sequence result) {
  sequence_output = std::make_shared<const Sequence>(std::move(result));
  return nullptr;
}

Value* Translation::input(size_t index) const {
  require(index > 0 || sequence_input == nullptr, "input 0 must be a tensor, and not a sequence");
  Value* value = optional_input(index);
  require(value != nullptr, "input ", index, " is missing");
  return value;
}

std::vector<Value*> Translation::all_inputs() const {
  std::vector<Value*> values = {input(0)};
  for (size_t index = 1; index < inputs_.size(); ++index) values.push_back(input(index));
  return values;
}

Tensor Translation::constant_input(size_t index) const {
  const Value* value = precompute(input(index));
  if (!value->constant) fail<UnsupportedError>("input '", value->name, "' must be a constant");
  return *value->constant;
}

Value* Translation::list_input(std::string_view attribute, size_t index) const {
  if (Value* value = optional_input(index)) return value;
  const std::optional<Shape> elements = attributes.integers(attribute);
  return elements ? list(*elements) : nullptr;
}

std::optional<Shape> Translation::fixed_axes(Value* axes) const {
  if (axes == nullptr || axes->shape == Shape{0}) return Shape();
  require(!is_float(axes->dtype), "the axes must be integers");
  const std::optional<Tensor>& elements = precompute(axes)->constant;
  return elements ? std::optional(to_vector<int64_t>(*elements)) : std::nullopt;
}

Value* Translation::translate_as(std::string_view type, std::vector<Value*> inputs) const {
  Translation other(*this, attributes, opset, std::move(inputs), 1);
  return find_operator("", type)->translate(other);
}

Shape axes_from(int first, const Value& x) {
  require(rank_of(x) > first, "the input must have a rank above ", first);
  Shape axes(x.rank() - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

}  // namespace dwell::onnx
