// Convolutions: plain, transposed and deformable. And Col2Im, a transposed one without weights.
#include <array>

#include "formats/composites.h"
#include "formats/deformable_conv.h"
#include "formats/integers.h"
#include "formats/onnx/operators.h"
#include "formats/onnx/window.h"
#include "formats/volumes.h"
#include "ops/nn/conv.h"
#include "ops/shape/concat.h"

namespace dwell::onnx {
namespace {

/// The filter's spatial sizes.
Shape kernel_of(Translation& node) {
  const Value& weights = *node.input(1);
  check_dimensions(rank_of(weights) - 2);
  require<UnsupportedError>(is_static(weights.shape), "the weights have a free dimension");
  Shape kernel(weights.shape.begin() + 2, weights.shape.end());
  const Shape declared = node.attributes.integers("kernel_shape").value_or(kernel);
  if (declared != kernel) {
    fail("'kernel_shape' ", to_string(declared), " differs from the weights' ", to_string(kernel));
  }
  return kernel;
}

Value* add_conv(Translation& node, Conv op, const Shape& kernel, Value* x, Value* weights) {
  op.window = window_of(node, kernel, kernel.size());
  std::vector<Value*> inputs = {with_row(node, x, kernel.size()),
                                with_row(node, weights, kernel.size())};
  if (Value* bias = node.optional_input(2)) inputs.push_back(bias);
  return without_row(node, node.add(std::move(op), std::move(inputs)), kernel.size());
}

VolumeConv on_volumes(Translation& node, Conv op, const Shape& kernel) {
  op.window = window_of(node, kernel, 3);
  return {std::move(op), window_of(node, kernel, 1).axes[1]};
}

Value* conv(Translation& node) {
  const Shape kernel = kernel_of(node);
  Conv op;
  op.groups = node.attributes.integer("group").value_or(1);
  if (kernel.size() == 3) {
    return add_volume_conv(node, on_volumes(node, op, kernel), node.input(0), node.input(1),
                           node.optional_input(2));
  }
  return add_conv(node, std::move(op), kernel, node.input(0), node.input(1));
}

Value* conv_transpose(Translation& node) {
  const Shape kernel = kernel_of(node);
  Conv op;
  op.transposed = true;
  op.groups = node.attributes.integer("group").value_or(1);
  const Shape extra = node.attributes.integers("output_padding", kernel.size(), 0);
  op.output_padding = as_pair(extra, 0);
  const std::optional<Shape> sizes = node.attributes.integers("output_shape");
  if (sizes) {
    // Some files list the batch and the channels too.
    require(sizes->size() == kernel.size() || sizes->size() == kernel.size() + 2,
            "'output_shape' must hold ", kernel.size(), " numbers");
    op.output_size = as_pair(std::span(*sizes).last(kernel.size()), 1);
  }
  Value* weights = transposed_weights(node, node.input(1), op.groups);
  if (kernel.size() < 3) return add_conv(node, std::move(op), kernel, node.input(0), weights);
  VolumeConv volume = on_volumes(node, op, kernel);
  volume.output_padding = extra[0];
  if (sizes) volume.output_size = (*sizes)[sizes->size() - 3];
  return add_volume_conv(node, volume, node.input(0), weights, node.optional_input(2));
}

Value* deform_conv(Translation& node) {
  const Shape kernel = kernel_of(node);
  require<UnsupportedError>(kernel.size() == 2, "only 2-D filters are supported");
  const DeformableConv op = {.window = window_of(node, kernel, 2),
                             .groups = node.attributes.integer("group").value_or(1),
                             .offset_groups = node.attributes.integer("offset_group").value_or(1)};
  return add_deformable_conv(node, op,
                             {.x = node.input(0),
                              .weights = node.input(1),
                              .offsets = node.input(2),
                              .bias = node.optional_input(3),
                              .mask = node.optional_input(4)});
}

/// Each pixel gathers what the blocks put there, one axis after the other, and sums it.
Value* columns_to_image(Translation& node) {
  const Shape& listed = node.input(1)->shape;
  require<UnsupportedError>(
      listed.size() == 1 && listed[0] >= 1 && listed[0] <= 6 && node.input(2)->shape == listed,
      "the image and the blocks must have the same 1 to 6 axes");
  require(rank_of(*node.input(0)) == 3, "the input must have rank 3");
  const auto count = static_cast<int>(listed[0]);
  const Shape strides = node.attributes.integers("strides", count, 1);
  const Shape dilations = node.attributes.integers("dilations", count, 1);
  const Shape pads = node.attributes.integers("pads", 2 * listed[0], 0);
  const Integers image(node, node.input(1));
  const Integers block(node, node.input(2));

  Integers channels = Integers::size_of(node, node.input(0), 1);
  std::vector<Value*> places;
  std::vector<Value*> merged;
  std::vector<Value*> taps;
  std::vector<int> order = {0, 1};
  for (int axis = 0; axis < count; ++axis) {
    const WindowAxis window = {1, strides[axis], dilations[axis], pads[axis], pads[count + axis]};
    check_window({{window, window}});
    const Integers size = block[axis];
    const Integers room =
        image[axis] + (window.pad_begin + window.pad_end - 1) - (size - 1) * window.dilation;
    const Integers blocks = (room + window.stride) / window.stride;
    const Integers all = size * blocks;
    const Integers start =
        image[axis].indices().column() + window.pad_begin - size.indices() * window.dilation;
    const Integers place = start.if_negative(blocks * window.stride);
    const Integers index = place / window.stride;
    // Beyond the axis where no block starts there.
    taps.push_back(size.indices() * blocks + index +
                   (place % window.stride + index / blocks) * all);
    channels = channels / size;
    places.push_back(blocks);
    merged.push_back(all);
    order.insert(order.end(), {2 + axis, 2 + count + axis});
  }
  Value* batch = node.size_along(node.input(0), 0);
  Value* y = node.reshape_to(node.input(0), {batch, channels, block, node.add(Concat(0), places)});
  y = node.reshape_to(node.transpose(y, order), {batch, channels, node.add(Concat(0), merged)});
  for (int axis = 2; Value * indices : taps) {
    y = node.reduce(Reduce::Kind::sum, gather_or_zero(node, y, axis, indices), {axis + 1},
                    /*keep_dims=*/false);
    ++axis;
  }
  return y;
}

constexpr auto kConvOperators = std::to_array<Operator>({
    {"Col2Im", columns_to_image},
    {"Conv", conv},
    {"ConvTranspose", conv_transpose},
    {"DeformConv", deform_conv},
});

}  // namespace

std::span<const Operator> conv_operators() { return kConvOperators; }

}  // namespace dwell::onnx
