#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "formats/onnx/proto.h"
#include "graph/tensors.h"
#include "quantize/editor.h"

namespace dwell::quantizer {

/// Whether it is an operator of the standard domain, and of one of these types.
bool is_any(const onnx::NodeProto& node, std::initializer_list<std::string_view> types);
/// Null if the node lacks it.
const onnx::AttributeProto* find_attribute(const onnx::NodeProto& node, std::string_view name);
int64_t integer_attribute(const onnx::NodeProto& node, std::string_view name, int64_t otherwise);
float real_attribute(const onnx::NodeProto& node, std::string_view name, float otherwise);
std::string_view text_attribute(const onnx::NodeProto& node, std::string_view name,
                                std::string_view otherwise);
/// Empty if the input is absent.
std::string_view input_of(const onnx::NodeProto& node, size_t slot);

/// The nodes of an ONNX file's main graph, and what Dwell's reader knows of their tensors.
class Network {
 public:
  /// One input of a node.
  struct Use {
    size_t node;
    size_t slot;
  };

  explicit Network(ModelFile file);
  explicit Network(std::string_view bytes);

  const ModelFile& file() const { return file_; }
  std::string_view bytes() const { return raw_bytes(file_.bytes); }
  const onnx::ModelProto& proto() const { return proto_; }
  const std::vector<onnx::NodeProto>& nodes() const { return proto_.graph.nodes; }

  /// Null for a graph's input or an initializer.
  const onnx::NodeProto* producer(std::string_view tensor) const;
  std::span<const Use> uses(std::string_view tensor) const;
  /// Whether it is an output, or a body of a branch or loop reads it.
  bool is_exposed(std::string_view tensor) const { return exposed_.contains(tensor); }
  /// The one use of a tensor that is not exposed.
  std::optional<Use> only_use(std::string_view tensor) const;

  /// Null unless it is a tensor of known rank.
  const Shape* shape(std::string_view tensor) const;
  /// Whether it depends on the elements of an input.
  bool varies(std::string_view tensor) const;
  /// Whether it also holds floats.
  bool is_activation(std::string_view tensor) const;
  /// Nothing for a tensor of a body.
  std::optional<DType> dtype(std::string_view tensor) const;
  /// The elements, if it is a float32 constant.
  std::optional<Tensor> weights(std::string_view tensor) const;

  /// The edited file. It has at least the opset that brought a scale for each channel.
  std::string edited(const GraphEditor::Edit& edit) const;

 private:
  const Value* value(std::string_view tensor) const;

  ModelFile file_;
  onnx::ModelProto proto_;
  Graph graph_;
  std::unordered_map<std::string_view, Value*> values_;
  std::unordered_set<const Value*> varying_;
  std::unordered_map<std::string_view, size_t> producers_;
  std::unordered_map<std::string_view, std::vector<Use>> uses_;
  std::unordered_set<std::string_view> exposed_;
};

inline constexpr int64_t kLeastOpset = 13;

}  // namespace dwell::quantizer
