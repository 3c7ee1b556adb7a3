#include "quantize/network.h"

#include <algorithm>
#include <utility>

#include "formats/onnx/body.h"
#include "ops/interpret.h"
#include "ops/known.h"

namespace dwell::quantizer {
namespace {

Tensor to_tensor(std::string_view bytes) {
  Tensor tensor(DType::u8, {std::ssize(bytes)});
  std::ranges::copy(bytes, static_cast<char*>(tensor.data()));
  return tensor;
}

/// Exporters leave a few nodes behind a weight: an Identity, a Cast, a Transpose, a norm.
std::optional<Tensor> folded(const Value& value, int most_nodes = 8) {
  if (value.constant) return value.constant;
  const Node* node = value.producer;
  if (node == nullptr || most_nodes == 0 || node->outputs.size() != 1 || !value.has_shape ||
      !is_static(value.shape)) {
    return std::nullopt;
  }
  std::vector<Tensor> inputs;
  for (const Value* input : node->inputs) {
    std::optional<Tensor> elements = input != nullptr ? folded(*input, most_nodes - 1) : Tensor();
    if (!elements) return std::nullopt;
    inputs.push_back(std::move(*elements));
  }
  return interpret(*node, inputs)[0];
}

}  // namespace

bool is_any(const onnx::NodeProto& node, std::initializer_list<std::string_view> types) {
  return node.domain.empty() && std::ranges::count(types, node.op_type) > 0;
}

const onnx::AttributeProto* find_attribute(const onnx::NodeProto& node, std::string_view name) {
  const auto found = std::ranges::find(node.attributes, name, &onnx::AttributeProto::name);
  return found == node.attributes.end() ? nullptr : &*found;
}

int64_t integer_attribute(const onnx::NodeProto& node, std::string_view name, int64_t otherwise) {
  const onnx::AttributeProto* found = find_attribute(node, name);
  return found != nullptr && !found->integers.empty() ? found->integers[0] : otherwise;
}

float real_attribute(const onnx::NodeProto& node, std::string_view name, float otherwise) {
  const onnx::AttributeProto* found = find_attribute(node, name);
  return found != nullptr && !found->floats.empty() ? found->floats[0] : otherwise;
}

std::string_view text_attribute(const onnx::NodeProto& node, std::string_view name,
                                std::string_view otherwise) {
  const onnx::AttributeProto* found = find_attribute(node, name);
  return found != nullptr && !found->strings.empty() ? found->strings[0] : otherwise;
}

std::string_view input_of(const onnx::NodeProto& node, size_t slot) {
  return slot < node.inputs.size() ? node.inputs[slot] : "";
}

Network::Network(std::string_view bytes) : Network(ModelFile{.bytes = to_tensor(bytes)}) {}

Network::Network(ModelFile file) : file_(std::move(file)), proto_(onnx::parse_model(bytes())) {
  Metadata unused;
  graph_ = read_model(file_, unused);
  values_ = graph_.by_name();
  varying_.insert(graph_.inputs().begin(), graph_.inputs().end());
  for (const Node* node : varying_nodes(graph_)) {
    varying_.insert(node->outputs.begin(), node->outputs.end());
  }
  for (const onnx::ValueInfoProto& output : proto_.graph.outputs) exposed_.insert(output.name);
  for (size_t index = 0; index < nodes().size(); ++index) {
    const onnx::NodeProto& node = nodes()[index];
    for (const std::string_view output : node.outputs) producers_[output] = index;
    for (size_t slot = 0; const std::string_view input : node.inputs) {
      uses_[input].push_back({index, slot++});
    }
    for (const onnx::AttributeProto& attribute : node.attributes) {
      if (!attribute.graph) continue;
      for (const auto tensor : onnx::names_captured_by(*attribute.graph)) exposed_.insert(tensor);
    }
  }
  producers_.erase("");
  uses_.erase("");
}

const onnx::NodeProto* Network::producer(std::string_view tensor) const {
  const auto found = producers_.find(tensor);
  return found == producers_.end() ? nullptr : &nodes()[found->second];
}

std::span<const Network::Use> Network::uses(std::string_view tensor) const {
  const auto found = uses_.find(tensor);
  return found == uses_.end() ? std::span<const Use>() : found->second;
}

std::optional<Network::Use> Network::only_use(std::string_view tensor) const {
  const std::span<const Use> all = uses(tensor);
  return all.size() == 1 && !is_exposed(tensor) ? std::optional(all[0]) : std::nullopt;
}

const Value* Network::value(std::string_view tensor) const {
  const auto found = values_.find(tensor);
  return found == values_.end() ? nullptr : found->second;
}

const Shape* Network::shape(std::string_view tensor) const {
  const Value* found = value(tensor);
  return found != nullptr && found->has_shape ? &found->shape : nullptr;
}

bool Network::varies(std::string_view tensor) const { return varying_.contains(value(tensor)); }

bool Network::is_activation(std::string_view tensor) const {
  return varies(tensor) && is_float(value(tensor)->dtype);
}

std::optional<DType> Network::dtype(std::string_view tensor) const {
  return value(tensor) != nullptr ? std::optional(value(tensor)->dtype) : std::nullopt;
}

std::optional<Tensor> Network::weights(std::string_view tensor) const {
  return dtype(tensor) == DType::f32 && !varies(tensor) ? folded(*value(tensor)) : std::nullopt;
}

std::string Network::edited(const GraphEditor::Edit& edit) const {
  return edit_model(file_, proto_, std::max(proto_.opset.value_or(0), kLeastOpset), edit);
}

}  // namespace dwell::quantizer
