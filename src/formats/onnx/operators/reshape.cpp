#include "ops/shape/reshape.h"

#include <array>
#include <limits>

#include "formats/composites.h"
#include "formats/onnx/operators.h"
#include "ops/rules.h"

namespace dwell::onnx {
namespace {

using Rule = Reshape::Rule;

Value* reshape(Translation& node) {
  const Rule rule = node.attributes.flag("allowzero") ? Rule::exact_target : Rule::target;
  Value* target = node.list_input("shape", 1);
  return node.move(Reshape(rule), {node.input(0), target != nullptr ? target : node.input(1)});
}

Value* flatten(Translation& node) {
  return node.move(Reshape(Rule::flatten, {node.attributes.integer("axis").value_or(1)}),
                   {node.input(0)});
}

template <Rule kRule>
Value* change_rank(Translation& node) {
  Value* axes = node.list_input("axes", 1);
  require(axes != nullptr || kRule == Rule::squeeze, "'axes' is missing");
  Value* y = node.along(node.input(0), axes, kRule == Rule::squeeze ? -1 : 1,
                        [](const Shape& known) { return Reshape(kRule, known); });
  return Builder::inherit_quantization(y, *node.input(0));
}

Value* transpose(Translation& node) {
  Value* x = node.input(0);
  std::vector<int> order;
  if (const auto axes = node.attributes.integers("perm")) {
    for (const int64_t axis : *axes) order.push_back(normalize_axis(axis, axes->size()));
  } else {
    for (int axis = rank_of(*x); axis-- > 0;) order.push_back(axis);
  }
  return node.move(Transpose(order), {x});
}

Value* expand(Translation& node) { return node.move(Expand(), {node.input(0), node.input(1)}); }

Value* shape(Translation& node) {
  Value* sizes = node.add(ShapeOf(), {node.input(0)});
  const std::optional<int64_t> start = node.attributes.integer("start");
  const std::optional<int64_t> end = node.attributes.integer("end");
  if (!start && !end) return sizes;
  return node.slice(sizes, 0, start.value_or(0), end.value_or(std::numeric_limits<int64_t>::max()));
}

Value* size(Translation& node) {
  return node.reduce(Reduce::Kind::product, node.shape_of(node.input(0)), {}, /*keep_dims=*/false);
}

Value* tile(Translation& node) {
  require<UnsupportedError>(node.opset >= 6, "its form before opset 6 is not supported");
  return add_tile(node, node.input(0), node.input(1));
}

int64_t block_side(Translation& node) {
  return required(node.attributes.integer("blocksize"), "blocksize");
}

Value* depth_to_space(Translation& node) {
  return add_depth_to_space(node, node.input(0), block_side(node),
                            node.attributes.choice<bool>("mode", {{"DCR", true}, {"CRD", false}}));
}

Value* space_to_depth(Translation& node) {
  return add_space_to_depth(node, node.input(0), block_side(node), /*blocks_first=*/true);
}

constexpr auto kReshapeOperators = std::to_array<Operator>({
    {"DepthToSpace", depth_to_space},
    {"Expand", expand},
    {"Flatten", flatten},
    {"Reshape", reshape},
    {"Shape", shape},
    {"Size", size},
    {"SpaceToDepth", space_to_depth},
    {"Squeeze", change_rank<Rule::squeeze>},
    {"Tile", tile},
    {"Transpose", transpose},
    {"Unsqueeze", change_rank<Rule::unsqueeze>},
});

}  // namespace

std::span<const Operator> reshape_operators() { return kReshapeOperators; }

}  // namespace dwell::onnx
