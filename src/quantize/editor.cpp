#include "quantize/editor.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "base/errors.h"
#include "formats/onnx/body.h"
#include "formats/onnx/tensor_data.h"
#include "graph/tensors.h"

namespace dwell::quantizer {
namespace {

// The numbers of onnx.proto.
namespace model_field {
constexpr uint32_t kIrVersion = 1, kGraph = 7, kOpsets = 8;
}
namespace opset_field {
constexpr uint32_t kDomain = 1, kVersion = 2;
}
namespace graph_field {
constexpr uint32_t kNodes = 1, kName = 2, kInitializers = 5, kInputs = 11, kValueInfo = 13;
}
namespace node_field {
constexpr uint32_t kInputs = 1, kOutputs = 2, kName = 3, kType = 4, kAttributes = 5;
}
namespace attribute_field {
constexpr uint32_t kName = 1, kInteger = 3, kString = 4, kTensor = 5, kGraph = 6, kType = 20;
constexpr int64_t kIntegerType = 2, kStringType = 3;
}  // namespace attribute_field
namespace tensor_field {
constexpr uint32_t kDims = 1, kType = 2, kName = 8, kRawData = 9, kExternal = 13, kLocation = 14;
}
constexpr uint32_t kValueName = 1;

/// That of the release which brought opset 13.
constexpr int64_t kLeastIrVersion = 7;

Message with_own_data(Message tensor, const onnx::TensorProto& proto, const ModelFile& file) {
  if (proto.is_external) {
    tensor.remove(tensor_field::kExternal).remove(tensor_field::kLocation);
    tensor.set(tensor_field::kRawData, raw_bytes(onnx::read_tensor(proto, file)));
  }
  return tensor;
}

EditedNode open_node(Message message, const onnx::NodeProto& proto, const ModelFile& file) {
  EditedNode node{.name = std::string(proto.name),
                  .type = std::string(proto.op_type),
                  .inputs = {proto.inputs.begin(), proto.inputs.end()},
                  .outputs = {proto.outputs.begin(), proto.outputs.end()},
                  .attributes = message.take(node_field::kAttributes)};
  node.rest = message.remove(node_field::kInputs).remove(node_field::kOutputs);
  for (size_t index = 0; const onnx::AttributeProto& parsed : proto.attributes) {
    Message& attribute = node.attributes[index++];
    if (parsed.tensor && parsed.tensor->is_external) {
      const Message tensor = attribute.take(attribute_field::kTensor).back();
      attribute.add(attribute_field::kTensor, with_own_data(tensor, *parsed.tensor, file));
    }
    if (parsed.graph) {
      std::ranges::copy(onnx::names_captured_by(*parsed.graph), std::back_inserter(node.captured));
    }
  }
  return node;
}

Message close_node(const EditedNode& node) {
  Message message = node.rest;
  for (const std::string& input : node.inputs) message.add(node_field::kInputs, input);
  for (const std::string& output : node.outputs) message.add(node_field::kOutputs, output);
  if (!node.name.empty()) message.set(node_field::kName, node.name);
  message.set(node_field::kType, node.type);
  for (const Message& attribute : node.attributes) message.add(node_field::kAttributes, attribute);
  return message;
}

std::vector<std::string_view> tensors_read_by(const EditedNode& node) {
  std::vector<std::string_view> tensors = node.captured;
  tensors.insert(tensors.end(), node.inputs.begin(), node.inputs.end());
  std::erase(tensors, "");
  return tensors;
}

/// Removes the entries of a graph's list of values that have these names.
void unlist(Message& graph, uint32_t list, const std::unordered_set<std::string_view>& names) {
  for (const Message& value : graph.take(list)) {
    if (!names.contains(value.text(kValueName))) graph.add(list, value);
  }
}

void collect_names(const onnx::GraphProto& graph, Names& names) {
  for (const onnx::TensorProto& tensor : graph.initializers) names.emplace(tensor.name);
  for (const auto* values : {&graph.inputs, &graph.value_info}) {
    for (const onnx::ValueInfoProto& value : *values) names.emplace(value.name);
  }
  for (const onnx::NodeProto& node : graph.nodes) {
    names.emplace(node.name);
    for (const std::string_view output : node.outputs) names.emplace(output);
    for (const onnx::AttributeProto& attribute : node.attributes) {
      if (attribute.graph) collect_names(*attribute.graph, names);
    }
  }
}

}  // namespace

void EditedNode::set_input(size_t slot, std::string tensor) {
  inputs.resize(std::max(inputs.size(), slot + 1));
  inputs[slot] = std::move(tensor);
}

void EditedNode::remove_attribute(std::string_view attribute) {
  std::erase_if(attributes,
                [&](const Message& old) { return old.text(attribute_field::kName) == attribute; });
}

void EditedNode::set_attribute(std::string_view attribute, int64_t integer) {
  using namespace attribute_field;
  remove_attribute(attribute);
  attributes.emplace_back().add(kName, attribute).add(kInteger, integer).add(kType, kIntegerType);
}

void EditedNode::set_attribute(std::string_view attribute, std::string_view text) {
  using namespace attribute_field;
  remove_attribute(attribute);
  attributes.emplace_back().add(kName, attribute).add(kString, text).add(kType, kStringType);
}

GraphEditor::GraphEditor(Message graph, const onnx::GraphProto& proto, const ModelFile& file,
                         Names& names)
    : graph_(std::move(graph)), proto_(proto), file_(file), names_(names) {
  for (Message& node : graph_.take(graph_field::kNodes)) {
    nodes_.push_back(open_node(std::move(node), proto.nodes[nodes_.size()], file));
  }
  for (Message& tensor : graph_.take(graph_field::kInitializers)) {
    const onnx::TensorProto& parsed = proto.initializers[initializers_.size()];
    initializers_.push_back(with_own_data(std::move(tensor), parsed, file));
  }
}

std::string GraphEditor::new_name(const std::string& wish) {
  std::string name = wish;
  for (int number = 2; !names_.insert(name).second; ++number) name = text(wish, "_", number);
  return name;
}

std::string GraphEditor::add_constant(const std::string& wish, const Tensor& elements) {
  std::string name = new_name(wish);
  Message& tensor = initializers_.emplace_back();
  for (const int64_t size : elements.shape()) tensor.add(tensor_field::kDims, size);
  tensor.add(tensor_field::kType, onnx::to_data_type(elements.dtype()))
      .add(tensor_field::kName, name)
      .add(tensor_field::kRawData, raw_bytes(elements));
  return name;
}

EditedNode& GraphEditor::add_node(const std::string& wish, std::string type,
                                  std::vector<std::string> inputs) {
  const std::string name = new_name(wish);
  return nodes_.emplace_back(EditedNode{name, std::move(type), std::move(inputs), {name}});
}

void GraphEditor::edit_bodies(size_t index, const Edit& edit) {
  for (Message& attribute : nodes_[index].attributes) {
    const auto& parsed = proto_.nodes[index].attributes;
    const auto found = std::ranges::find(parsed, attribute.text(attribute_field::kName),
                                         &onnx::AttributeProto::name);
    if (found == parsed.end() || !found->graph) continue;
    const std::vector<Message> bodies = attribute.take(attribute_field::kGraph);
    require(!bodies.empty(), "a node has two attributes '", found->name, "'");
    GraphEditor body(bodies.back(), *found->graph, file_, names_);
    edit(body);
    attribute.add(attribute_field::kGraph, std::move(body).finish());
  }
}

void GraphEditor::unlist_initializers() {
  std::unordered_set<std::string_view> names;
  for (const onnx::TensorProto& tensor : proto_.initializers) names.insert(tensor.name);
  unlist(graph_, graph_field::kInputs, names);
}

/// A new node comes as late as it can, and the others keep their order if that was one.
std::vector<const EditedNode*> GraphEditor::sorted_nodes() const {
  std::unordered_map<std::string_view, const EditedNode*> producers;
  for (const EditedNode& node : nodes_) {
    for (const std::string& output : node.outputs) producers[output] = &node;
  }
  std::vector<const EditedNode*> sorted;
  std::unordered_set<const EditedNode*> entered;
  std::vector<std::pair<const EditedNode*, bool>> stack;
  for (const EditedNode& node : std::views::reverse(nodes_)) stack.emplace_back(&node, false);
  while (!stack.empty()) {
    const auto [node, has_inputs] = stack.back();
    stack.pop_back();
    if (has_inputs) sorted.push_back(node);
    if (node->outputs.empty() || !entered.insert(node).second) continue;
    stack.emplace_back(node, true);
    const std::vector<std::string_view> tensors = tensors_read_by(*node);
    for (const std::string_view tensor : std::views::reverse(tensors)) {
      const auto producer = producers.find(tensor);
      if (producer != producers.end()) stack.emplace_back(producer->second, false);
    }
  }
  return sorted;
}

std::unordered_set<std::string_view> GraphEditor::roots() const {
  std::unordered_set<std::string_view> roots;
  for (const onnx::TensorProto& tensor : proto_.initializers) roots.insert(tensor.name);
  for (const onnx::NodeProto& node : proto_.nodes) {
    roots.insert(node.outputs.begin(), node.outputs.end());
  }
  for (const onnx::NodeProto& node : proto_.nodes) {
    for (const std::string_view input : node.inputs) roots.erase(input);
  }
  for (const onnx::ValueInfoProto& output : proto_.outputs) roots.insert(output.name);
  return roots;
}

Message GraphEditor::finish() && {
  std::unordered_set<std::string_view> needed = roots();
  const auto is_needed = [&](std::string_view tensor) { return needed.contains(tensor); };
  std::vector<const EditedNode*> kept;
  const std::vector<const EditedNode*> sorted = sorted_nodes();
  for (const EditedNode* node : std::views::reverse(sorted)) {
    if (std::ranges::none_of(node->outputs, is_needed)) continue;
    kept.push_back(node);
    for (const std::string_view tensor : tensors_read_by(*node)) needed.insert(tensor);
  }

  std::unordered_set<std::string_view> gone;
  for (const onnx::NodeProto& node : proto_.nodes) {
    gone.insert(node.outputs.begin(), node.outputs.end());
  }
  for (const EditedNode* node : std::views::reverse(kept)) {
    graph_.add(graph_field::kNodes, close_node(*node));
    for (const std::string& output : node->outputs) gone.erase(output);
  }
  for (const Message& tensor : initializers_) {
    if (const std::string_view name = tensor.text(tensor_field::kName); is_needed(name)) {
      graph_.add(graph_field::kInitializers, tensor);
    } else {
      gone.insert(name);
    }
  }
  unlist(graph_, graph_field::kInputs, gone);
  unlist(graph_, graph_field::kValueInfo, gone);
  // ONNX's checker asks for one.
  if (proto_.name.empty()) graph_.set(graph_field::kName, "graph");
  return std::move(graph_);
}

std::string edit_model(const ModelFile& file, const onnx::ModelProto& proto, int64_t opset,
                       const GraphEditor::Edit& edit) {
  Message model(raw_bytes(file.bytes));
  Names names;
  collect_names(proto.graph, names);
  GraphEditor graph(model.take(model_field::kGraph).back(), proto.graph, file, names);
  edit(graph);
  // Until then an input with an initializer was a constant, and since it has been a default.
  constexpr int64_t kLastToListInitializers = 3;
  if (proto.ir_version <= kLastToListInitializers) graph.unlist_initializers();
  model.add(model_field::kGraph, std::move(graph).finish());
  model.set(model_field::kIrVersion, std::max(proto.ir_version, kLeastIrVersion));
  for (Message& entry : model.take(model_field::kOpsets)) {
    const std::string_view domain = entry.text(opset_field::kDomain);
    if (domain.empty() || domain == "ai.onnx") entry.set(opset_field::kVersion, opset);
    model.add(model_field::kOpsets, entry);
  }
  return model.encode();
}

}  // namespace dwell::quantizer
