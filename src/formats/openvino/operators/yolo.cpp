// The layers of Darknet's detectors.
#include <array>

#include "formats/composites.h"
#include "formats/openvino/operators.h"
#include "ops/nn/softmax.h"
#include "ops/shape/concat.h"

namespace dwell::openvino {
namespace {

/// The channels, rows and columns.
std::array<int64_t, 3> sizes_of(const Value& image) {
  require(rank_of(image) == 4, "the input must have rank 4");
  require<UnsupportedError>(is_static(std::span(image.shape).subspan(1)),
                            "only the batch may be free");
  return {image.shape[1], image.shape[2], image.shape[3]};
}

/// Each region's channels are its position, its size, its objectness and its classes. All but the
/// size go through a sigmoid, except that in YOLOv2 the classes go through a softmax.
Value* region_yolo(Translation& node) {
  Attributes& attributes = node.attributes;
  attributes.ignore({"anchors"});
  const auto [channels, rows, columns] = sizes_of(*node.input(0));
  const int64_t coordinates = attributes.integer("coords");
  const int64_t classes = attributes.integer("classes");
  const bool has_softmax = attributes.flag("do_softmax", true);
  const int64_t listed = std::ssize(attributes.integers("mask"));
  const int64_t all = attributes.integer("num");
  const int64_t regions = has_softmax ? all : listed;
  const bool fits = regions > 0 && coordinates >= 2 && coordinates < channels && classes > 0 &&
                    channels % regions == 0 && channels / regions - coordinates - 1 == classes;
  require(fits, channels, " channels do not hold ", regions, " regions of ", coordinates,
          " coordinates and ", classes, " classes");

  std::vector<Value*> parts;
  const int64_t length = channels / regions;
  for (int64_t first = 0; first < channels; first += length) {
    const auto part = [&](int64_t begin, int64_t end) {
      return node.slice(node.input(0), 1, first + begin, first + end);
    };
    parts.push_back(node.apply(Function::sigmoid, part(0, 2)));
    if (coordinates > 2) parts.push_back(part(2, coordinates));
    parts.push_back(
        node.apply(Function::sigmoid, part(coordinates, has_softmax ? coordinates + 1 : length)));
    Softmax over_classes;
    over_classes.axis = 1;
    if (has_softmax) parts.push_back(node.add(over_classes, {part(coordinates + 1, length)}));
  }
  Value* y = node.add(Concat(1), parts);

  const int first = normalize_axis(attributes.integer("axis", 1), 4);
  const int last = normalize_axis(attributes.integer("end_axis", 3), 4);
  if (node.is_legacy()) return node.reshape(y, node.declared_shape());
  if (!has_softmax) return y;
  require(first <= last, "'axis' lies behind 'end_axis'");
  Shape target(first, 0);
  target.push_back(-1);
  target.insert(target.end(), y->shape.begin() + last + 1, y->shape.end());
  return node.reshape(y, target);
}

/// Darknet moves blocks as if the image were wider and had fewer channels than it does.
Value* reorg_yolo(Translation& node) {
  const Shape strides = node.attributes.integers("stride");
  const auto [channels, rows, columns] = sizes_of(*node.input(0));
  const int64_t side = strides.empty() ? 0 : strides[0];
  require(side > 0 && rows % side == 0 && columns % side == 0 && side <= channels &&
              channels % (side * side) == 0,
          "the stride ", to_string(strides), " does not divide ", to_string(node.input(0)->shape));
  Value* x = node.reshape(node.input(0), {0, channels / side / side, rows * side, columns * side});
  x = add_space_to_depth(node, x, side, /*blocks_first=*/true);
  return node.reshape(x, {0, channels * side * side, rows / side, columns / side});
}

/// What TensorFlow's versions have in its place.
Value* extract_patches(Translation& node) {
  const Shape sizes = node.attributes.integers("sizes");
  node.attributes.expect("rates", 1);
  // Blocks that divide the image need no padding.
  node.attributes.ignore({"auto_pad"});
  const auto [channels, rows, columns] = sizes_of(*node.input(0));
  const bool are_blocks = sizes.size() == 2 && sizes[0] == sizes[1] && sizes[0] > 0 &&
                          sizes == node.attributes.integers("strides") && rows % sizes[0] == 0 &&
                          columns % sizes[0] == 0;
  require<UnsupportedError>(are_blocks, "only square patches that tile the image are supported");
  return add_space_to_depth(node, node.input(0), sizes[0], /*blocks_first=*/true);
}

constexpr auto kYoloOperators = std::to_array<Operator>({
    {"ExtractImagePatches", extract_patches},
    {"RegionYolo", region_yolo, Era::both},
    {"ReorgYolo", reorg_yolo, Era::both},
});

}  // namespace

std::span<const Operator> yolo_operators() { return kYoloOperators; }

}  // namespace dwell::openvino
