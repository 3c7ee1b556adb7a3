// Edits a graph of an ONNX file. All that no edit concerns keeps its bytes.
#pragma once

#include <deque>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "formats/onnx/proto.h"
#include "formats/protobuf.h"
#include "formats/read.h"

namespace dwell::quantizer {

using protobuf::Message;

struct EditedNode {
  std::string name;
  std::string type;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<Message> attributes;
  /// Its other fields.
  Message rest;
  /// What its bodies read from the graph around them.
  std::vector<std::string_view> captured;

  /// Adds absent inputs up to `slot` if it has fewer.
  void set_input(size_t slot, std::string tensor);
  void remove_attribute(std::string_view attribute);
  void set_attribute(std::string_view attribute, int64_t integer);
  void set_attribute(std::string_view attribute, std::string_view text);
};

/// The names of all tensors and nodes of a model.
using Names = std::unordered_set<std::string>;

class GraphEditor {
 public:
  using Edit = std::function<void(GraphEditor&)>;

  /// `proto` is the parsed `graph`. Tensors in other files move into it.
  GraphEditor(Message graph, const onnx::GraphProto& proto, const ModelFile& file, Names& names);

  const onnx::GraphProto& proto() const { return proto_; }
  /// The node of the same index in `proto`.
  EditedNode& node(size_t index) { return nodes_[index]; }

  /// These make a new name from the wish. The one for a node is that of its only output.
  std::string add_constant(const std::string& wish, const Tensor& elements);
  EditedNode& add_node(const std::string& wish, std::string type, std::vector<std::string> inputs);
  std::string new_name(const std::string& wish);

  /// Makes the same edit in the bodies of a node's branches or loop.
  void edit_bodies(size_t index, const Edit& edit);
  /// Takes the initializers off the list of inputs, where old files must have them.
  void unlist_initializers();

  /// Sorts the nodes, and drops those without outputs and all that the edits have left unused.
  Message finish() &&;

 private:
  std::vector<const EditedNode*> sorted_nodes() const;
  /// The tensors that nothing read even before the edits, the outputs among them.
  std::unordered_set<std::string_view> roots() const;

  Message graph_;
  const onnx::GraphProto& proto_;
  const ModelFile& file_;
  Names& names_;
  /// References stay valid as it grows.
  std::deque<EditedNode> nodes_;
  std::vector<Message> initializers_;
};

/// The file after an edit of its graph, which may use the operators of `opset`.
std::string edit_model(const ModelFile& file, const onnx::ModelProto& proto, int64_t opset,
                       const GraphEditor::Edit& edit);

}  // namespace dwell::quantizer
