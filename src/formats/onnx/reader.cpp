#include "formats/onnx/reader.h"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <unordered_set>

#include "base/errors.h"
#include "formats/onnx/body.h"
#include "formats/onnx/operators.h"
#include "formats/onnx/tensor_data.h"
#include "graph/tensors.h"
#include "ops/rules.h"

namespace dwell {
namespace onnx {
namespace {

/// The rank of an input that declares none, if a convolution that reads it tells.
std::optional<size_t> rank_by_use(const GraphProto& graph, std::string_view input) {
  static constexpr auto kKeepRank =
      std::to_array<std::string_view>({"BatchNormalization", "Cast", "DequantizeLinear", "Identity",
                                       "Pad", "QuantizeLinear", "Resize"});
  static constexpr auto kBroadcast = std::to_array<std::string_view>({"Add", "Div", "Mul", "Sub"});
  std::unordered_map<std::string_view, size_t> ranks;
  for (const TensorProto& tensor : graph.initializers) ranks[tensor.name] = tensor.dims.size();
  std::unordered_set<std::string_view> alike = {input};
  for (const NodeProto& node : graph.nodes) {
    if (node.inputs.empty() || node.outputs.empty() || !alike.contains(node.inputs[0])) continue;
    const auto operand = node.inputs.size() > 1 ? ranks.find(node.inputs[1]) : ranks.end();
    const bool has_operand = operand != ranks.end();
    if (node.op_type == "Conv" && has_operand) return operand->second;
    const auto kernel = std::ranges::find(node.attributes, "kernel_shape", &AttributeProto::name);
    if (kernel != node.attributes.end()) return kernel->integers.size() + 2;
    // An operand of a higher rank might be what gives an image its batch axis.
    const bool is_small = has_operand && operand->second <= 3;
    if (std::ranges::count(kKeepRank, node.op_type) > 0 ||
        (is_small && std::ranges::count(kBroadcast, node.op_type) > 0)) {
      alike.insert(node.outputs[0]);
    }
  }
  return std::nullopt;
}

/// It ignores the shapes that a file declares for outputs and inner tensors, which are often stale.
class Reader {
 public:
  Reader(const ModelProto& model, const ModelFile& file)
      : proto_(model.graph), body_(model, file) {}

  Graph read() && {
    body_.check_support(proto_);
    body_.add_initializers(proto_, graph_, scope_);
    for (const ValueInfoProto& input : proto_.inputs) add_input(input);
    body_.add_nodes(graph_, scope_);
    add_outputs();
    return std::move(graph_);
  }

 private:
  void add_input(const ValueInfoProto& input) try {
    // Old files list their weights as inputs too.
    if (scope_.contains(input.name)) return;
    require<UnsupportedError>(input.data_type != 0, "it is not a tensor");
    std::optional<Shape> shape;
    if (input.shape) {
      // Files reuse names such as "?" for sizes that differ, so each gets a symbol of its own.
      shape.emplace();
      for (const DimensionProto& dimension : *input.shape) {
        shape->push_back(dimension.size < 0 ? new_free_size() : dimension.size);
      }
    } else if (searches_left_-- > 0) {
      if (const auto rank = rank_by_use(proto_, input.name)) shape = free_shape(*rank);
    }
    Value* value = graph_.add_input("", to_dtype(input.data_type), shape.value_or(Shape()));
    value->has_shape = shape.has_value();
    name_free_sizes(*value, input);
    scope_.define(input.name, value, Builder(graph_, std::string(input.name)));
  } catch (const Error&) {
    rethrow_in(text("input '", input.name, "'"));
  }

  void name_free_sizes(const Value& value, const ValueInfoProto& info) {
    if (!info.shape || info.shape->size() != value.shape.size()) return;
    for (size_t axis = 0; axis < value.shape.size(); ++axis) {
      const std::string_view name = (*info.shape)[axis].name;
      if (is_free(value.shape[axis]) && !name.empty()) {
        graph_.size_names.emplace(value.shape[axis], name);
      }
    }
  }

  void add_outputs() {
    std::vector<Output> outputs;
    for (const ValueInfoProto& output : proto_.outputs) {
      require<UnsupportedError>(!scope_.at(output.name).sequence, "output '", output.name,
                                "' is a sequence, and a model's outputs must be tensors");
      Value* value = scope_.at(output.name).named;
      require(value != nullptr, "an output has no name");
      if (const NarrowType* type = scope_.at(output.name).narrow) {
        fail<UnsupportedError>("output '", output.name, "' is ", type->name,
                               ", which only inner tensors can be");
      }
      name_free_sizes(*value, output);
      outputs.push_back({std::string(output.name), value});
    }
    graph_.set_outputs(std::move(outputs));
  }

  const GraphProto& proto_;
  Graph graph_;
  /// Each walks the whole graph.
  int searches_left_ = 16;
  BodyReader body_;
  Scope scope_;
};

}  // namespace
}  // namespace onnx

bool is_onnx(const ModelFile& file) {
  // The format has no magic number, but every writer starts with field 1, `ir_version`.
  constexpr uint8_t kIrVersionTag = 0x08;
  return file.bytes.size() > 0 && file.bytes.elements<uint8_t>()[0] == kIrVersionTag;
}

std::vector<std::string> onnx_operator_names() {
  std::vector<std::string> names(onnx::kControlFlow.begin(), onnx::kControlFlow.end());
  for (const onnx::Operator& row : onnx::all_operators()) {
    names.push_back(onnx::full_name(row.domain, row.type));
  }
  return names;
}

Graph read_onnx(const ModelFile& file, Metadata& metadata) {
  const onnx::ModelProto model = onnx::parse_model(raw_bytes(file.bytes));
  metadata.properties = {model.properties.begin(), model.properties.end()};
  return onnx::Reader(model, file).read();
}

}  // namespace dwell
