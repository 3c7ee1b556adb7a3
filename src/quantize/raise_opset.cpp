#include <algorithm>
#include <array>
#include <utility>

#include "base/errors.h"
#include "graph/tensors.h"
#include "ops/math/cast.h"
#include "quantize/prepare.h"

namespace dwell::quantizer {
namespace {

/// Older ones broadcast by other rules, and ONNX Runtime does not read them.
constexpr int64_t kOldestOpset = 7;

/// An attribute that became an input.
struct Move {
  enum Kind : uint8_t { integers, reals, real };

  std::string_view type;
  int64_t since;
  std::string_view attribute;
  size_t slot;
  Kind kind = integers;
};

constexpr auto kMoves = std::to_array<Move>({
    {"Clip", 11, "min", 1, Move::real},
    {"Clip", 11, "max", 2, Move::real},
    {"Dropout", 12, "ratio", 1, Move::real},
    {"Pad", 11, "pads", 1},
    {"Pad", 11, "value", 2, Move::real},
    {"ReduceSum", 13, "axes", 1},
    {"Slice", 10, "starts", 1},
    {"Slice", 10, "ends", 2},
    {"Slice", 10, "axes", 3},
    {"Split", 13, "split", 1},
    {"Squeeze", 13, "axes", 1},
    {"TopK", 10, "k", 1},
    {"Unsqueeze", 13, "axes", 1},
    {"Upsample", 9, "scales", 1, Move::reals},
});

/// A single number takes the type of the node's data.
Tensor elements_of(const onnx::AttributeProto& attribute, Move::Kind kind, DType data) {
  if (kind == Move::integers) return make_tensor(attribute.integers);
  if (kind == Move::reals) return make_tensor(attribute.floats);
  return cast(make_scalar(attribute.floats.empty() ? 0 : attribute.floats[0]), data);
}

class Raiser {
 public:
  Raiser(const Network& network, GraphEditor& editor)
      : network_(network), editor_(editor), opset_(network.proto().opset.value()) {}

  void raise(const onnx::NodeProto& old, EditedNode& node) {
    const DType data = network_.dtype(input_of(old, 0)).value_or(DType::f32);
    for (const Move& move : kMoves) {
      const onnx::AttributeProto* attribute = find_attribute(old, move.attribute);
      if (move.type != old.op_type || opset_ >= move.since || attribute == nullptr) continue;
      node.remove_attribute(move.attribute);
      node.set_input(move.slot, editor_.add_constant(text(node.outputs[0], "_", move.attribute),
                                                     elements_of(*attribute, move.kind, data)));
    }
    if (is_any(old, {"Softmax", "LogSoftmax", "Hardmax"})) raise_softmax(old, node);
    if (is_any(old, {"Upsample", "Resize"})) raise_resize(old, node);
    if (old.op_type == "Scatter") node.type = "ScatterElements";
    if (old.op_type == "BatchNormalization") {
      if (integer_attribute(old, "spatial", 1) == 0) refuse(old, "spatial=0");
      node.remove_attribute("spatial");
    }
  }

 private:
  [[noreturn]] static void refuse(const onnx::NodeProto& node, std::string_view what) {
    fail<UnsupportedError>("node '", node.name, "' (", node.op_type, ") has ", what,
                           ", which opset ", kLeastOpset, " lacks");
  }

  /// It used to work on all axes from `axis` on.
  void raise_softmax(const onnx::NodeProto& old, EditedNode& node) {
    const int64_t axis = integer_attribute(old, "axis", 1);
    node.set_attribute("axis", -1);
    const Shape* shape = network_.shape(old.inputs[0]);
    if (axis == -1 || (shape != nullptr && axis + 1 == std::ssize(*shape))) return;

    const std::string x = node.inputs[0];
    const std::string y = node.outputs[0];
    EditedNode& rows = editor_.add_node(x + "_rows", "Flatten", {x});
    rows.set_attribute("axis", axis);
    node.inputs = rows.outputs;
    node.outputs = {editor_.new_name(y + "_rows")};
    const std::string sizes = editor_.add_node(x + "_shape", "Shape", {x}).name;
    editor_.add_node(y + "_unflattened", "Reshape", {node.outputs[0], sizes}).outputs = {y};
  }

  void raise_resize(const onnx::NodeProto& old, EditedNode& node) {
    if (opset_ >= 11) {
      if (text_attribute(old, "coordinate_transformation_mode", "") == "tf_half_pixel_for_nn") {
        if (text_attribute(old, "mode", "nearest") != "nearest" ||
            text_attribute(old, "nearest_mode", "") != "floor") {
          refuse(old, "tf_half_pixel_for_nn");
        }
        // That was half a pixel further on.
        node.set_attribute("coordinate_transformation_mode", "half_pixel");
        node.set_attribute("nearest_mode", "round_prefer_ceil");
      }
      // An unused input used to be an empty tensor.
      for (size_t slot = 1; slot < node.inputs.size(); ++slot) {
        const Shape* shape = network_.shape(node.inputs[slot]);
        if (shape != nullptr && *shape == Shape{0}) node.inputs[slot].clear();
      }
      return;
    }
    const bool is_nearest = text_attribute(old, "mode", "nearest") == "nearest";
    // The nearest pixel used to be the one before in an enlargement, and else the one after.
    const std::optional<Tensor> given = network_.weights(input_of(old, 1));
    const std::vector<float> scales = given ? to_vector<float>(*given) : std::vector<float>();
    const bool shrinks = std::ranges::any_of(scales, [](float scale) { return scale < 1; });
    if (is_nearest && shrinks && std::ranges::max(scales) > 1) {
      refuse(old, "a nearest pixel on different sides for different axes");
    }
    node.type = "Resize";
    node.inputs.insert(node.inputs.begin() + 1, "");
    node.set_attribute("mode", is_nearest ? "nearest" : "linear");
    node.set_attribute("coordinate_transformation_mode", "asymmetric");
    if (is_nearest) node.set_attribute("nearest_mode", shrinks ? "ceil" : "floor");
  }

  const Network& network_;
  GraphEditor& editor_;
  int64_t opset_;
};

}  // namespace

void raise_opset(const Network& network, GraphEditor& editor) {
  const int64_t opset = network.proto().opset.value_or(kLeastOpset);
  require<UnsupportedError>(opset >= kOldestOpset, "its opset is ", opset,
                            ", and quantizing needs at least ", kOldestOpset);
  require<UnsupportedError>(opset >= kLeastOpset || network.proto().functions.empty(),
                            "it has functions, whose opset cannot be raised from ", opset, " to ",
                            kLeastOpset);
  for (size_t index = 0; index < editor.proto().nodes.size(); ++index) {
    editor.edit_bodies(index, [&](GraphEditor& body) { raise_opset(network, body); });
    const onnx::NodeProto& old = editor.proto().nodes[index];
    if (opset < kLeastOpset && old.domain.empty()) {
      Raiser(network, editor).raise(old, editor.node(index));
    }
  }
}

}  // namespace dwell::quantizer
