#include "formats/onnx/body.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "base/errors.h"
#include "formats/onnx/operators.h"
#include "formats/onnx/tensor_data.h"
#include "formats/unsupported.h"
#include "ops/control/branch.h"

namespace dwell::onnx {
namespace {

/// A few functions that each call the next twice would otherwise fill the memory.
constexpr int64_t kMostInlinedNodes = 200'000;

using Waiting = std::unordered_multimap<std::string_view, const NodeProto*>;

std::string name_of(const NodeProto& node, std::span<const NodeProto> nodes) {
  return node.name.empty() ? text(node.op_type, "_", &node - nodes.data()) : std::string(node.name);
}

bool is_branch(const NodeProto& node) { return node.domain.empty() && node.op_type == kIf; }

/// The node's inputs, and the tensors around it that its branches read.
std::vector<std::string_view> names_read_by(const NodeProto& node) {
  std::vector<std::string_view> names = node.inputs;
  for (const AttributeProto& attribute : node.attributes) {
    if (!attribute.graph) continue;
    std::vector<std::string_view> read;
    std::unordered_set<std::string_view> own;
    for (const TensorProto& tensor : attribute.graph->initializers) own.insert(tensor.name);
    for (const ValueInfoProto& output : attribute.graph->outputs) read.push_back(output.name);
    for (const NodeProto& inner : attribute.graph->nodes) {
      own.insert(inner.outputs.begin(), inner.outputs.end());
      std::ranges::copy(names_read_by(inner), std::back_inserter(read));
    }
    std::ranges::copy_if(read, std::back_inserter(names),
                         [&](std::string_view name) { return !own.contains(name); });
  }
  return names;
}

/// Follows what the first waiting node waits for, to a tensor that nothing makes or round a cycle.
[[noreturn]] void refuse_waiting(const Waiting& waiting, std::span<const NodeProto> nodes) {
  std::unordered_map<std::string_view, const NodeProto*> producers;
  std::map<const NodeProto*, std::string_view> awaited;
  for (const auto& [name, node] : waiting) {
    awaited[node] = name;
    for (const std::string_view output : node->outputs) producers[output] = node;
  }
  std::unordered_set<const NodeProto*> seen;
  const NodeProto* node = awaited.begin()->first;
  while (seen.insert(node).second && producers.contains(awaited.at(node))) {
    node = producers.at(awaited.at(node));
  }
  const std::string_view name = awaited.at(node);
  fail("node '", name_of(*node, nodes), "' (", node->op_type, ") reads the tensor '", name,
       producers.contains(name) ? "', which depends on that node's output: the graph has a cycle"
                                : "', which nothing defines");
}

/// An attribute that refers to an absent argument is absent.
std::vector<AttributeProto> resolved(const NodeProto& node,
                                     std::span<const AttributeProto> arguments) {
  std::vector<AttributeProto> attributes;
  for (const AttributeProto& attribute : node.attributes) {
    if (attribute.reference.empty()) {
      attributes.push_back(attribute);
      continue;
    }
    const auto argument = std::ranges::find(arguments, attribute.reference, &AttributeProto::name);
    if (argument != arguments.end()) attributes.emplace_back(*argument).name = attribute.name;
  }
  return attributes;
}

/// Makes a tensor of the graph around a branch a constant or an input of the branch's own graph.
void add_copy(std::string_view name, const Scope::Entry& entry, Graph& graph, Scope& scope) {
  const Value* value = entry.working;
  if (value == nullptr) return scope.bind(name, entry);
  Value* copy = value->constant ? graph.add_constant(*value->constant)
                                : graph.add_input("", value->dtype, value->shape);
  copy->has_shape = value->has_shape;
  scope.define(name, copy, Builder(graph, std::string(name)), entry.is_half());
}

}  // namespace

const FunctionProto* BodyReader::function_for(const NodeProto& node) const {
  const auto found = model_.functions.find(function_key(node));
  return found == model_.functions.end() ? nullptr : &found->second;
}

void BodyReader::check_support(const GraphProto& proto) const {
  UnsupportedOperators unsupported;
  std::unordered_set<const FunctionProto*> called;
  std::vector<std::span<const NodeProto>> bodies = {proto.nodes};
  while (!bodies.empty()) {
    const std::span<const NodeProto> nodes = bodies.back();
    bodies.pop_back();
    for (const NodeProto& node : nodes) {
      if (const FunctionProto* function = function_for(node)) {
        if (called.insert(function).second) bodies.emplace_back(function->nodes);
      } else if (!is_branch(node) && find_operator(node.domain, node.op_type) == nullptr) {
        const std::string type = full_name(node.domain, node.op_type);
        require<UnsupportedError>(
            node.domain != "com.microsoft.nchwc", "node '", name_of(node, nodes), "' (", type,
            ") has weights that ONNX Runtime reordered for one CPU: load the original model, or "
            "one saved at the level ORT_ENABLE_EXTENDED");
        unsupported.add(type, name_of(node, nodes));
      }
    }
  }
  unsupported.throw_if_any();
  require<UnsupportedError>(!proto.has_sparse_initializers,
                            "sparse initializers are not supported");
}

void BodyReader::add_initializers(const GraphProto& proto, Graph& graph, Scope& scope) const {
  for (const TensorProto& tensor : proto.initializers) {
    try {
      const Builder builder(graph, std::string(tensor.name));
      scope.define(tensor.name, builder.constant(read_tensor(tensor, file_)), builder);
    } catch (const Error&) {
      rethrow_in(text("initializer '", tensor.name, "'"));
    }
  }
}

void BodyReader::add_nodes(Graph& graph, Scope& scope) {
  add_nodes({model_.graph.nodes, graph, scope, model_.opset});
}

/// Not every file is sorted as it should be, so a node waits until its inputs are defined.
void BodyReader::add_nodes(const Body& body) {
  require(body.depth <= kDeepestNesting, "functions call each other without end");
  if (body.depth > 0) inlined_nodes_ += std::ssize(body.nodes);
  require<UnsupportedError>(inlined_nodes_ <= kMostInlinedNodes, "the functions make more than ",
                            kMostInlinedNodes, " nodes");
  Waiting waiting;
  std::vector<const NodeProto*> candidates;
  for (const NodeProto& next : body.nodes) {
    for (candidates = {&next}; !candidates.empty();) {
      const NodeProto* node = candidates.back();
      candidates.pop_back();
      const std::vector<std::string_view> names = names_read_by(*node);
      const auto missing = std::ranges::find_if(names, [&](std::string_view name) {
        return !name.empty() && !body.scope.contains(name);
      });
      if (missing != names.end()) {
        waiting.emplace(*missing, node);
        continue;
      }
      add_node(body, *node);
      for (const std::string_view output : node->outputs) {
        while (auto woken = waiting.extract(output)) candidates.push_back(woken.mapped());
      }
    }
  }
  if (!waiting.empty()) refuse_waiting(waiting, body.nodes);
}

void BodyReader::add_node(const Body& body, const NodeProto& node) {
  const std::string name = body.scope.prefix() + name_of(node, body.nodes);
  try {
    require(!node.outputs.empty(), "it has no output");
    const Builder builder(body.graph, name);
    const std::vector<AttributeProto> given = resolved(node, body.arguments);
    Attributes attributes(given, file_);
    const bool is_call = function_for(node) != nullptr;
    if (!is_call && !is_branch(node)) return translate(body, node, attributes, builder);
    const Entries results =
        is_call ? call(body, node, given) : branch(body, node, attributes, builder);
    require(results.size() >= node.outputs.size(), "it has more outputs than its body");
    for (size_t index = 0; const std::string_view output : node.outputs) {
      const Scope::Entry result = results[index++];
      if (!output.empty()) body.scope.define(output, result.working, builder, result.is_half());
    }
  } catch (const Error& error) {
    // The graph names the node in its own errors, and so do the nodes of a function.
    if (std::string_view(error.what()).starts_with(printable_message(text("node '", name)))) throw;
    rethrow_in(text("node '", name, "' (", node.op_type, ")"));
  }
}

void BodyReader::translate(const Body& body, const NodeProto& node, Attributes& attributes,
                           const Builder& builder) {
  // A cast chooses its own type. Any other operator keeps the float type of its inputs.
  const bool is_cast = node.op_type.starts_with("Cast");
  bool is_half = false;
  std::vector<Value*> inputs;
  for (const std::string_view name : node.inputs) {
    const Scope::Entry entry = body.scope.at(name);
    const bool gives_type = is_cast && !inputs.empty();
    const bool is_exponent = node.op_type == "Pow" && !inputs.empty();
    inputs.push_back(gives_type ? entry.named : entry.working);
    is_half |= entry.is_half() && !is_cast && !is_exponent;
  }

  require(body.opset || !node.domain.empty(), "the file names no opset for it");
  // A node of another domain is made of operators in their latest form.
  const int64_t opset = node.domain.empty() ? *body.opset : INT64_MAX;
  if (opset < 6) attributes.ignore({"consumed_inputs"});
  Translation translation(builder, attributes, opset, std::move(inputs), node.outputs.size());
  Value* first = find_operator(node.domain, node.op_type)->translate(translation);
  attributes.refuse_unread();

  std::vector<Value*> outputs = std::move(translation.further_outputs);
  outputs.insert(outputs.begin(), first);
  outputs.resize(node.outputs.size());
  for (size_t index = 0; index < outputs.size(); ++index) {
    const std::string_view name = node.outputs[index];
    if (!name.empty()) body.scope.define(name, outputs[index], builder, is_half);
  }
}

BodyReader::Entries BodyReader::call(const Body& body, const NodeProto& node,
                                     std::vector<AttributeProto> arguments) {
  const FunctionProto& function = *function_for(node);
  const NodeProto& signature = function.signature;
  require(node.inputs.size() <= signature.inputs.size(), "it has more inputs than its function");
  Scope scope(text(body.scope.prefix(), name_of(node, body.nodes), "/"));
  for (size_t index = 0; index < signature.inputs.size(); ++index) {
    scope.bind(signature.inputs[index],
               body.scope.at(index < node.inputs.size() ? node.inputs[index] : ""));
  }
  // The first of a name counts, so these are the defaults.
  arguments.insert(arguments.end(), signature.attributes.begin(), signature.attributes.end());
  add_nodes({function.nodes, body.graph, scope, function.opset ? function.opset : model_.opset,
             arguments, body.depth + 1});
  Entries results;
  for (const std::string_view output : signature.outputs) results.push_back(scope.at(output));
  return results;
}

BodyReader::Entries BodyReader::branch(const Body& body, const NodeProto& node,
                                       Attributes& attributes, const Builder& builder) {
  Value* condition = body.scope.at(node.inputs.empty() ? "" : node.inputs[0]).working;
  require(condition != nullptr, "input 0 is missing");
  const std::array protos = {&attributes.graph("else_branch"), &attributes.graph("then_branch")};
  attributes.refuse_unread();
  if (condition->constant && condition->constant->size() == 1) {
    const bool holds = to_vector<float>(*condition->constant)[0] != 0;
    return add_branch(body, *protos[holds ? 1 : 0], body.graph, body.scope);
  }

  const std::vector<std::string_view> all = names_read_by(node);
  const std::set<std::string_view> names(all.begin(), all.end());
  Branch op;
  std::vector<Value*> inputs;
  Entries results;
  for (const size_t side : {0, 1}) {
    Graph graph;
    Scope seen;
    inputs = {condition};
    for (const std::string_view name : names) {
      const Scope::Entry entry = body.scope.at(name);
      if (entry.working != nullptr && !entry.working->constant) inputs.push_back(entry.working);
      add_copy(name, entry, graph, seen);
    }
    results = add_branch(body, *protos[side], graph, seen);
    std::vector<Output> outputs;
    for (const Scope::Entry& result : results) {
      require(result.working != nullptr, "an output of a branch is absent");
      outputs.push_back({.value = result.working});
    }
    graph.set_outputs(std::move(outputs));
    graph.sweep();
    op.graphs[side] = std::make_shared<const Graph>(std::move(graph));
  }
  for (size_t index = 0; Value * output : builder.add_all(std::move(op), std::move(inputs))) {
    Scope::Entry& result = results[index++];
    result = {result.is_half() ? builder.cast(output, DType::f16) : output, output};
  }
  return results;
}

BodyReader::Entries BodyReader::add_branch(const Body& outer, const GraphProto& proto, Graph& graph,
                                           const Scope& seen) {
  check_support(proto);
  Scope scope(outer.scope.prefix(), &seen);
  add_initializers(proto, graph, scope);
  add_nodes({proto.nodes, graph, scope, outer.opset, outer.arguments, outer.depth + 1});
  Entries results;
  for (const ValueInfoProto& output : proto.outputs) results.push_back(scope.at(output.name));
  return results;
}

}  // namespace dwell::onnx
