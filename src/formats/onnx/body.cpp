#include "formats/onnx/body.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "base/errors.h"
#include "formats/onnx/operators.h"
#include "formats/onnx/tensor_data.h"
#include "formats/unsupported.h"

namespace dwell::onnx {
namespace {

using Waiting = std::unordered_multimap<std::string_view, const NodeProto*>;

std::string name_of(const NodeProto& node, std::span<const NodeProto> nodes) {
  return node.name.empty() ? text(node.op_type, "_", &node - nodes.data()) : std::string(node.name);
}

bool is_control_flow(const NodeProto& node) {
  return node.domain.empty() && std::ranges::count(kControlFlow, node.op_type) > 0;
}

bool only_moves_elements(const NodeProto& node) {
  static constexpr auto kTypes = std::to_array<std::string_view>(
      {"Concat", "DepthToSpace", "Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice",
       "SpaceToDepth", "Split", "Squeeze", "Transpose", "Unsqueeze"});
  return std::ranges::count(kTypes, node.op_type) > 0;
}

/// Arithmetic on a narrow type would not wrap where it should.
bool takes_narrow_input(const NodeProto& node, size_t index) {
  if (node.op_type == "QuantizeLinear") return index == 2;
  if (node.op_type == "DequantizeLinear" || node.op_type == "Concat") return true;
  return index == 0 &&
         (node.op_type == "Cast" || node.op_type == "Shape" || only_moves_elements(node));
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

}  // namespace

std::vector<std::string_view> names_read_by(const NodeProto& node) {
  std::vector<std::string_view> names = node.inputs;
  for (const AttributeProto& attribute : node.attributes) {
    if (!attribute.graph) continue;
    std::ranges::copy(names_captured_by(*attribute.graph), std::back_inserter(names));
  }
  return names;
}

std::vector<std::string_view> names_captured_by(const GraphProto& body) {
  std::vector<std::string_view> names;
  std::unordered_set<std::string_view> seen = {""};
  for (const TensorProto& tensor : body.initializers) seen.insert(tensor.name);
  for (const ValueInfoProto& input : body.inputs) seen.insert(input.name);
  for (const NodeProto& node : body.nodes) seen.insert(node.outputs.begin(), node.outputs.end());
  const auto read = [&](std::string_view name) {
    if (seen.insert(name).second) names.push_back(name);
  };
  for (const ValueInfoProto& output : body.outputs) read(output.name);
  for (const NodeProto& node : body.nodes) std::ranges::for_each(names_read_by(node), read);
  return names;
}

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
      } else if (!is_control_flow(node) && find_operator(node.domain, node.op_type) == nullptr) {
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
      scope.define(tensor.name, builder.constant(read_widened_tensor(tensor, file_)), builder,
                   /*is_half=*/false, narrow_type(tensor.data_type));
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
  budget_.count(body.depth, body.nodes.size());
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
    if (!is_call && !is_control_flow(node)) return translate(body, node, attributes, builder);
    const Entries results =
        is_call ? call(body, node, given) : control_flow({body, node, attributes, builder});
    require(results.size() >= node.outputs.size(), "it has more outputs than its body");
    for (size_t index = 0; const std::string_view output : node.outputs) {
      const Scope::Entry& result = results[index++];
      if (!output.empty()) body.scope.define(output, result, builder);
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
  std::shared_ptr<const Sequence> sequence;
  const NarrowType* narrow = nullptr;
  for (const std::string_view name : node.inputs) {
    const Scope::Entry entry = body.scope.at(name);
    if (entry.sequence) {
      require(inputs.empty(), "input ", inputs.size(), " must be a tensor, and not a sequence");
      if (node.op_type == "Identity") return body.scope.bind(node.outputs[0], entry);
      sequence = entry.sequence;
    }
    if (entry.narrow != nullptr) {
      require<UnsupportedError>(takes_narrow_input(node, inputs.size()), "the input '", name,
                                "' is ", entry.narrow->name,
                                ", which is supported only as quantized numbers");
      narrow = entry.narrow;
    }
    const bool gives_type = is_cast && !inputs.empty();
    const bool is_exponent = node.op_type == "Pow" && !inputs.empty();
    inputs.push_back(gives_type ? entry.named : entry.working);
    is_half |= entry.is_half && !is_cast && !is_exponent;
  }

  require(body.opset || !node.domain.empty(), "the file names no opset for it");
  // A node of another domain is made of operators in their latest form.
  const int64_t opset = node.domain.empty() ? *body.opset : INT64_MAX;
  if (opset < 6) attributes.ignore({"consumed_inputs"});
  Translation translation(builder, attributes, opset, std::move(inputs), node.outputs.size());
  translation.sequence_input = sequence;
  translation.narrow_input = narrow;
  if (narrow != nullptr && only_moves_elements(node)) translation.narrow_output = narrow;
  Value* first = find_operator(node.domain, node.op_type)->translate(translation);
  attributes.refuse_unread();
  if (translation.sequence_output) {
    return body.scope.bind(node.outputs[0],
                           {{.sequence = translation.sequence_output, .is_half = is_half}});
  }

  std::vector<Value*> outputs = std::move(translation.further_outputs);
  outputs.insert(outputs.begin(), first);
  outputs.resize(node.outputs.size());
  for (size_t index = 0; index < outputs.size(); ++index) {
    const std::string_view name = node.outputs[index];
    if (!name.empty())
      body.scope.define(name, outputs[index], builder, is_half, translation.narrow_output);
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

}  // namespace dwell::onnx
