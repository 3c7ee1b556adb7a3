#include "formats/onnx/reader.h"

#include <algorithm>

#include "base/errors.h"
#include "formats/onnx/body.h"
#include "formats/onnx/operators.h"
#include "formats/onnx/tensor_data.h"
#include "ops/control/control_flow.h"

namespace dwell {
namespace onnx {
namespace {

/// Writers say "not known" with no axes or a size of 0 too, and some give a scalar one axis.
bool contradicts(const std::vector<DimensionProto>& declared, const Value& value) {
  if (declared.empty() || !value.has_shape || value.rank() == 0) return false;
  return !std::ranges::equal(declared, value.shape, [](const DimensionProto& said, int64_t size) {
    return said.size <= 0 || is_free(size) || said.size == size;
  });
}

class Reader {
 public:
  Reader(const ModelProto& model, const ModelFile& file)
      : proto_(model.graph), body_(model, file) {}

  Graph read() && {
    body_.check_support(proto_);
    body_.add_initializers(proto_, graph_, scope_);
    for (const ValueInfoProto& input : proto_.inputs) add_input(input);
    body_.add_nodes(graph_, scope_);
    has_bodies_ = std::ranges::any_of(
        graph_.nodes(), [](const Node& node) { return node.as<ControlFlow>() != nullptr; });
    for (const ValueInfoProto& info : proto_.value_info) check_shape(info);
    add_outputs();
    return std::move(graph_);
  }

 private:
  void add_input(const ValueInfoProto& input) try {
    // Old files list their weights as inputs too.
    if (scope_.contains(input.name)) return;
    if (!input.shape) fail<UnsupportedError>("it is not a tensor of known rank");
    // Files reuse names such as "?" for sizes that differ, so each gets a symbol of its own.
    Shape shape;
    for (const DimensionProto& dimension : *input.shape) {
      shape.push_back(dimension.size < 0 ? new_free_size() : dimension.size);
    }
    Value* value = graph_.add_input("", to_dtype(input.data_type), std::move(shape));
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

  void check_shape(const ValueInfoProto& info) const {
    const Value* value = scope_.find(info.name);
    if (has_bodies_ || value == nullptr || !info.shape || !contradicts(*info.shape, *value)) return;
    Shape declared;
    for (const auto& [size, name] : *info.shape)
      declared.push_back(size > 0 ? size : new_free_size());
    fail("the tensor '", info.name, "' is declared as ", to_string(declared), ", but ",
         value->producer != nullptr ? value->producer->label() + " makes it " : "it is ",
         to_string(value->shape));
  }

  void add_outputs() {
    std::vector<Output> outputs;
    for (const ValueInfoProto& output : proto_.outputs) {
      require<UnsupportedError>(!scope_.at(output.name).sequence, "output '", output.name,
                                "' is a sequence, and a model's outputs must be tensors");
      Value* value = scope_.at(output.name).named;
      require(value != nullptr, "an output has no name");
      check_shape(output);
      name_free_sizes(*value, output);
      outputs.push_back({std::string(output.name), value});
    }
    graph_.set_outputs(std::move(outputs));
  }

  const GraphProto& proto_;
  Graph graph_;
  /// Exporters only guess the shapes that come out of a body, so no declaration is then checked.
  bool has_bodies_ = false;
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
  const onnx::ModelProto model =
      onnx::parse_model({static_cast<const char*>(file.bytes.data()), file.bytes.size()});
  metadata.properties = {model.properties.begin(), model.properties.end()};
  return onnx::Reader(model, file).read();
}

}  // namespace dwell
