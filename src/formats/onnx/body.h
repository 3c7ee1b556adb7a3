#pragma once

#include <span>
#include <string>
#include <vector>

#include <optional>
#include "formats/control_flow.h"
#include "formats/onnx/attributes.h"
#include "formats/onnx/proto.h"
#include "formats/onnx/scope.h"
#include "formats/read.h"

namespace dwell::onnx {

/// The tensors that a body reads from the graphs around it.
std::vector<std::string_view> names_captured_by(const GraphProto& body);
/// The node's inputs, and the tensors around it that its bodies read.
std::vector<std::string_view> names_read_by(const NodeProto& node);

/// Adds a model's nodes to a graph. A call of a function becomes the function's nodes, and an If
/// with a constant condition those of the branch that it takes.
class BodyReader {
 public:
  BodyReader(const ModelProto& model, const ModelFile& file) : model_(model), file_(file) {}

  /// Throws one error that lists all the operators that Dwell lacks.
  void check_support(const GraphProto& proto) const;
  void add_initializers(const GraphProto& proto, Graph& graph, Scope& scope) const;
  /// Adds the nodes of the model's own graph, whose inputs `scope` holds.
  void add_nodes(Graph& graph, Scope& scope);

 private:
  struct Body {
    std::span<const NodeProto> nodes;
    Graph& graph;
    Scope& scope;
    std::optional<int64_t> opset;
    /// The attributes that the nodes of a function can refer to.
    std::span<const AttributeProto> arguments;
    int depth = 0;
  };
  using Entries = std::vector<Scope::Entry>;
  /// An If, a Loop or a Scan.
  struct Control {
    const Body& outer;
    const NodeProto& node;
    Attributes& attributes;
    const Builder& builder;
  };

  const FunctionProto* function_for(const NodeProto& node) const;
  void add_nodes(const Body& body);
  void add_node(const Body& body, const NodeProto& node);
  void translate(const Body& body, const NodeProto& node, Attributes& attributes,
                 const Builder& builder);
  Entries call(const Body& body, const NodeProto& node, std::vector<AttributeProto> arguments);

  // In control_flow.cpp.
  Entries control_flow(const Control& control);
  Entries branch(const Control& control);
  Entries loop(const Control& control);
  Entries scan(const Control& control);
  Entries add_body(const Control& control, const GraphProto& proto, Subgraph& body,
                   const Entries& arguments);

  const ModelProto& model_;
  const ModelFile& file_;
  NestingBudget budget_;
};

}  // namespace dwell::onnx
