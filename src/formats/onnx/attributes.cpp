#include "formats/onnx/attributes.h"

#include <algorithm>

#include "formats/onnx/tensor_data.h"

namespace dwell::onnx {

const AttributeProto* Attributes::read(std::string_view name) {
  const auto found = std::ranges::find(attributes_, name, &AttributeProto::name);
  if (found == attributes_.end()) return nullptr;
  was_read_[found - attributes_.begin()] = true;
  return &*found;
}

std::optional<int64_t> Attributes::integer(std::string_view name) {
  const std::optional<Shape> list = integers(name);
  if (!list) return {};
  require(list->size() == 1, "the attribute '", name, "' must be one integer");
  return list->front();
}

std::optional<float> Attributes::real(std::string_view name) {
  const std::optional<std::vector<float>> list = reals(name);
  if (!list) return {};
  require(list->size() == 1, "the attribute '", name, "' must be one float");
  return list->front();
}

std::optional<Shape> Attributes::integers(std::string_view name) {
  const AttributeProto* attribute = read(name);
  if (attribute == nullptr) return {};
  require(attribute->floats.empty() && attribute->strings.empty() && !attribute->tensor,
          "the attribute '", name, "' must hold integers");
  return attribute->integers;
}

Shape Attributes::integers(std::string_view name, size_t count, int64_t otherwise) {
  Shape list = integers(name).value_or(Shape());
  if (list.empty()) list.assign(count, otherwise);
  require(list.size() == count, "'", name, "' must hold ", count, " numbers, not ", list.size());
  return list;
}

std::optional<std::vector<float>> Attributes::reals(std::string_view name) {
  const AttributeProto* attribute = read(name);
  if (attribute == nullptr) return {};
  require(!attribute->floats.empty(), "the attribute '", name, "' must hold floats");
  return attribute->floats;
}

std::optional<Tensor> Attributes::tensor(std::string_view name, const NarrowType** narrow) {
  const AttributeProto* attribute = read(name);
  if (attribute == nullptr) return {};
  if (!attribute->tensor) fail("the attribute '", name, "' must be a tensor");
  if (narrow == nullptr) return read_tensor(*attribute->tensor, file_);
  *narrow = narrow_type(attribute->tensor->data_type);
  return read_widened_tensor(*attribute->tensor, file_);
}

std::vector<std::string_view> Attributes::strings(std::string_view name) {
  const AttributeProto* attribute = read(name);
  if (attribute == nullptr) return {};
  require(attribute->integers.empty() && attribute->floats.empty(), "the attribute '", name,
          "' must hold text");
  return attribute->strings;
}

const GraphProto& Attributes::graph(std::string_view name) {
  const AttributeProto* attribute = read(name);
  if (attribute == nullptr || !attribute->graph) fail("the graph '", name, "' is missing");
  return *attribute->graph;
}

bool Attributes::flag(std::string_view name, bool otherwise) {
  const std::optional<int64_t> value = integer(name);
  return value ? *value != 0 : otherwise;
}

void Attributes::expect(std::string_view name, int64_t implemented) {
  const int64_t value = integer(name).value_or(implemented);
  require<UnsupportedError>(value == implemented, name, " = ", value, " is not supported");
}

void Attributes::ignore(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) read(name);
}

void Attributes::refuse_unread() const {
  for (size_t index = 0; index < attributes_.size(); ++index) {
    require<UnsupportedError>(was_read_[index], "the attribute '", attributes_[index].name,
                              "' is not supported");
  }
}

}  // namespace dwell::onnx
