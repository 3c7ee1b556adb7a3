#include "graph/graph.h"

#include <algorithm>
#include <memory_resource>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "base/errors.h"
#include "base/limits.h"
#include "graph/weights.h"

namespace dwell {
namespace {

bool is_needed(const Value* value) { return value->is_output || !value->users.empty(); }

void list_use(Node& node, size_t index) {
  Value* input = node.inputs[index];
  if (input == nullptr) return;
  node.listed_at[index] = input->users.size();
  input->users.push_back(&node);
  input->read_as.push_back(index);
}

/// The value's last use fills the gap.
void unlist_use(const Node& node, size_t index) {
  Value* input = node.inputs[index];
  if (input == nullptr) return;
  const size_t gap = node.listed_at[index];
  input->users[gap] = input->users.back();
  input->read_as[gap] = input->read_as.back();
  input->users[gap]->listed_at[input->read_as[gap]] = gap;
  input->users.pop_back();
  input->read_as.pop_back();
}

/// Without its place in a graph.
Value detached(const Value& value) {
  return {.name = value.name,
          .dtype = value.dtype,
          .shape = value.shape,
          .has_shape = value.has_shape,
          .quantization = value.quantization,
          .constant = value.constant,
          .releasable = value.releasable,
          .is_specialized = value.is_specialized,
          .elements = value.elements};
}

}  // namespace

Tensor Value::constant_elements() const {
  return releasable ? releasable->elements() : constant.value();
}

double Op::work(const Node& node) const {
  return static_cast<double>(spanned_elements(node.output()->shape));
}

std::string Node::label() const {
  if (sources.empty()) return text("a ", op->name(), " node");
  return text("node '", sources.front(), "' (", op->name(), ")");
}

Graph Graph::clone() const {
  Graph copy;
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_map<const Value*, Value*> twins(2 * values_.size(), &memory);
  twins[nullptr] = nullptr;
  for (const Value& value : values_) twins[&value] = &copy.values_.emplace_back(detached(value));
  const auto twins_of = [&](std::vector<Value*> values) {
    for (Value*& value : values) value = twins.at(value);
    return values;
  };
  for (const Node& node : nodes_) {
    Node& twin = copy.insert(node.op, twins_of(node.inputs), nullptr);
    twin.sources = node.sources;
    twin.note = node.note;
    twin.reproducible = node.reproducible;
    twin.outputs = twins_of(node.outputs);
    for (Value* output : twin.outputs) output->producer = &twin;
  }
  copy.inputs_ = twins_of(inputs_);
  std::vector<Output> outputs = outputs_;
  for (Output& output : outputs) output.value = twins.at(output.value);
  copy.set_outputs(std::move(outputs));
  copy.size_names = size_names;
  copy.is_body = is_body;
  return copy;
}

std::vector<Node*> Graph::snapshot() {
  std::vector<Node*> present;
  for (Node& node : nodes_) {
    if (node.op) present.push_back(&node);
  }
  return present;
}

std::unordered_map<std::string_view, Value*> Graph::by_name() {
  std::unordered_map<std::string_view, Value*> named;
  for (Value& value : values_) {
    if (!value.name.empty()) named.emplace(value.name, &value);
  }
  return named;
}

std::span<const size_t> Graph::output_indices(const Value* value) const {
  const auto found = output_indices_.find(value);
  return found != output_indices_.end() ? found->second : std::span<const size_t>();
}

Value* Graph::add_input(std::string name, DType dtype, Shape shape) {
  check_tensor(dtype, shape);
  values_.push_back({.name = std::move(name), .dtype = dtype, .shape = std::move(shape)});
  return inputs_.emplace_back(&values_.back());
}

Value* Graph::add_constant(Tensor data, std::optional<Quantization> quantization) {
  return &values_.emplace_back(Value{.dtype = data.dtype(),
                                     .shape = data.shape(),
                                     .quantization = std::move(quantization),
                                     .constant = std::move(data)});
}

Node* Graph::add_node(std::shared_ptr<const Op> op, std::vector<Value*> inputs,
                      std::vector<std::string> sources, Node* before) {
  require<UnsupportedError>(nodes_.size() < kMostNodes, "the model has more than ", kMostNodes,
                            " nodes");
  // Nodes of a small file can all share one long name or list of inputs.
  const size_t name_bytes = sources.empty() ? 0 : sources.front().size();
  MemoryLimit::claim(static_cast<int64_t>(sizeof(Node) + name_bytes +
                                          inputs.size() * sizeof(Value*) +
                                          op->output_count() * sizeof(Value)));
  Node& node = insert(std::move(op), std::move(inputs), before);
  node.sources = std::move(sources);
  for (int index = 0; index < node.op->output_count(); ++index) {
    node.outputs.push_back(&values_.emplace_back(Value{.producer = &node}));
  }
  infer(node);
  return &node;
}

Node* Graph::add_twin(const Node& node, std::vector<Value*> inputs, Node* before) {
  Node& twin = insert(node.op, std::move(inputs), before);
  twin.sources = node.sources;
  twin.note = node.note;
  twin.reproducible = node.reproducible;
  for (const Value* output : node.outputs) {
    twin.outputs.emplace_back(&values_.emplace_back(detached(*output)))->producer = &twin;
  }
  return &twin;
}

Value* Graph::add_twin(const Value& value) {
  Value& twin = values_.emplace_back(detached(value));
  if (value.constant) return &twin;
  twin.elements.reset();
  return inputs_.emplace_back(&twin);
}

Node& Graph::insert(std::shared_ptr<const Op> op, std::vector<Value*> inputs, Node* before) {
  const auto position = nodes_.emplace(before != nullptr ? before->position_ : nodes_.end());
  position->position_ = position;
  position->op = std::move(op);
  set_inputs(*position, std::move(inputs));
  return *position;
}

void Graph::set_outputs(std::vector<Output> outputs) {
  for (const Output& output : outputs_) output.value->is_output = false;
  outputs_ = std::move(outputs);
  output_indices_.clear();
  for (size_t index = 0; index < outputs_.size(); ++index) {
    outputs_[index].value->is_output = true;
    output_indices_[outputs_[index].value].push_back(index);
  }
}

void Graph::set_inputs(Node& node, std::vector<Value*> inputs) {
  for (size_t index = 0; index < node.inputs.size(); ++index) unlist_use(node, index);
  node.inputs = std::move(inputs);
  node.listed_at.resize(node.inputs.size());
  for (size_t index = 0; index < node.inputs.size(); ++index) list_use(node, index);
}

void Graph::set_input(Node& node, size_t index, Value* value) {
  node.inputs.resize(std::max(node.inputs.size(), index + 1));
  node.listed_at.resize(node.inputs.size());
  unlist_use(node, index);
  node.inputs[index] = value;
  list_use(node, index);
}

void Graph::replace(Value* from, Value* to) {
  if (from == to) return;
  for (size_t use = 0; use < from->users.size(); ++use) {
    Node& user = *from->users[use];
    user.inputs[from->read_as[use]] = to;
    list_use(user, from->read_as[use]);
  }
  from->users.clear();
  from->read_as.clear();
  if (!from->is_output) return;
  const auto moved = output_indices_.extract(from);
  for (const size_t index : moved.mapped()) {
    outputs_[index].value = to;
    output_indices_[to].push_back(index);
  }
  from->is_output = false;
  to->is_output = true;
}

void Graph::remove(Node& node) {
  SmallVector<Node*, 8> pending = {&node};
  while (!pending.empty()) {
    Node& next = *pending.back();
    pending.pop_back();
    if (!next.op || std::ranges::any_of(next.outputs, is_needed)) continue;
    for (const Value* input : next.inputs) {
      if (input != nullptr && input->producer != nullptr) pending.push_back(input->producer);
    }
    set_inputs(next, {});
    next.op.reset();
  }
}

void Graph::sweep() {
  for (Node& node : std::views::reverse(nodes_)) remove(node);
  const std::unordered_set<const Value*> inputs(inputs_.begin(), inputs_.end());
  values_.remove_if([&](const Value& value) {
    if (value.producer != nullptr) return !value.producer->op;
    return !is_needed(&value) && !inputs.contains(&value);
  });
  nodes_.remove_if([](const Node& node) { return !node.op; });
}

void Graph::infer() {
  for (const Node& node : nodes_) {
    if (node.op) infer(node);
  }
}

void Graph::infer(const Node& node) {
  for (Value* output : node.outputs) {
    output->has_shape = true;
    output->elements.reset();
  }
  try {
    node.op->infer(node);
  } catch (const Error&) {
    rethrow_in(node.label());
  }
}

void Graph::move_to_end(Node& node) { nodes_.splice(nodes_.end(), nodes_, node.position_); }

}  // namespace dwell
