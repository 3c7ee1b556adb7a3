// Convolutions: plain, transposed and deformable.
#include <array>

#include "formats/composites.h"
#include "formats/onnx/operators.h"
#include "formats/onnx/window.h"
#include "ops/nn/conv.h"
#include "ops/nn/sampling.h"
#include "ops/nn/sliding.h"
#include "ops/rules.h"
#include "ops/shape/gather.h"
#include "ops/shape/pad.h"
#include "ops/shape/reshape.h"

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

/// Each plane of the output is an image, whose channels are the planes under the window.
Value* add_volume_conv(Translation& node, const Conv& op, const Shape& kernel) {
  Value* x = node.input(0);
  require(rank_of(*x) == 5, "the input must have rank 5");
  const int64_t depth = x->shape[2];
  require<UnsupportedError>(!is_free(depth), "a 3-D convolution needs a fixed depth");
  const Window window = window_of(node, kernel, 1);
  check_window(window);
  const WindowAxis axis = resolve_pads(window, {1, 1, 1, depth})[1];
  const int64_t planes = window_count(axis, Padding::fixed, depth);
  Tensor taps(DType::i64, {planes, axis.size});
  for (int64_t index = 0; int64_t & tap : taps.elements<int64_t>()) {
    tap = index / axis.size * axis.stride + index % axis.size * axis.dilation;
    ++index;
  }
  const auto size = [&](Value* of, int64_t along) { return node.size_along(of, along); };
  Value* padded =
      node.add(Pad(), {x, node.list({0, 0, axis.pad_begin, 0, 0, 0, 0, axis.pad_end, 0, 0})});
  Value* stacks = node.add(Gather(2), {padded, node.constant(std::move(taps))});
  Value* channels = node.combine(Function::mul, size(x, 1), node.list({axis.size}));
  Value* images = node.reshape_to(node.transpose(stacks, {0, 2, 1, 3, 4, 5}),
                                  {node.list({-1}), channels, size(x, 3), size(x, 4)});
  Value* y = add_conv(node, op, kernel, images,
                      node.reshape(node.input(1), {0, -1, kernel[1], kernel[2]}));
  y = node.reshape_to(y, {size(x, 0), node.list({planes}), size(y, 1), size(y, 2), size(y, 3)});
  return node.transpose(y, {0, 2, 1, 3, 4});
}

Value* conv(Translation& node) {
  const Shape kernel = kernel_of(node);
  Conv op;
  op.groups = node.attributes.integer("group").value_or(1);
  if (kernel.size() == 3) return add_volume_conv(node, op, kernel);
  return add_conv(node, std::move(op), kernel, node.input(0), node.input(1));
}

Value* conv_transpose(Translation& node) {
  const Shape kernel = kernel_of(node);
  require<UnsupportedError>(kernel.size() < 3, "3-D filters are not supported");
  Conv op;
  op.transposed = true;
  op.groups = node.attributes.integer("group").value_or(1);
  op.output_padding = as_pair(list_of(node, "output_padding", kernel.size(), 0), 0);
  if (const auto sizes = node.attributes.integers("output_shape")) {
    // Some files list the batch and the channels too.
    require(sizes->size() == kernel.size() || sizes->size() == kernel.size() + 2,
            "'output_shape' must hold ", kernel.size(), " numbers");
    op.output_size = as_pair(std::span(*sizes).last(kernel.size()), 1);
  }
  Value* weights = transposed_weights(node, node.input(1), op.groups);
  return add_conv(node, std::move(op), kernel, node.input(0), weights);
}

/// Where each tap reads, as a GridSample's grid: [images * offset groups, taps * rows, columns, 2].
Value* deformed_grid(Translation& node, const Window& window) {
  const auto& [rows, columns] = window.axes;
  std::vector<float> taps;
  for (int64_t row = 0; row < rows.size; ++row) {
    for (int64_t column = 0; column < columns.size; ++column) {
      taps.push_back(static_cast<float>(row * rows.dilation - rows.pad_begin));
      taps.push_back(static_cast<float>(column * columns.dilation - columns.pad_begin));
    }
  }
  const int64_t count = rows.size * columns.size;
  Value* offsets = node.input(2);
  Value* sizes = node.slice(node.shape_of(offsets), 0, 2, 4);
  Value* places =
      node.transpose(node.reshape_to(offsets, {node.list({-1, count, 2}), sizes}), {0, 1, 3, 4, 2});
  const auto starts = [&](int64_t axis, const Shape& strides) {
    return node.cast(node.combine(Function::mul, node.positions(places, axis), node.list(strides)),
                     DType::f32);
  };
  for (Value* term : {node.constant(make_tensor({count, 1, 1, 2}, taps)),
                      starts(2, {rows.stride, 0}), starts(3, {0, columns.stride})}) {
    places = node.combine(Function::add, places, term);
  }
  // A grid lists the column first.
  places = node.add(Gather(-1), {places, node.list({1, 0})});
  return node.reshape_to(places, {node.size_along(places, 0), node.list({-1}),
                                  node.size_along(places, 3), node.list({2})});
}

/// Samples each tap of each channel, and mixes these as the channels of a 1x1 convolution.
Value* deform_conv(Translation& node) {
  const Shape kernel = kernel_of(node);
  require<UnsupportedError>(kernel.size() == 2, "only 2-D filters are supported");
  const Window window = window_of(node, kernel, 2);
  check_window(window);
  require(window.padding == Padding::fixed, "it takes no 'auto_pad'");
  Value* x = node.input(0);
  Value* offsets = node.input(2);
  const int64_t groups = node.attributes.integer("offset_group").value_or(1);
  require(rank_of(*offsets) == 4 &&
              may_equal(offsets->shape[1], element_count(Shape{groups, kernel[0], kernel[1], 2})),
          "the offsets need two channels for each tap of each group");
  Value* grid = deformed_grid(node, window);
  const auto in_groups = [&](Value* image, Value* sizes) {
    return node.reshape_to(image, {node.size_along(grid, 0), node.list({-1}), sizes});
  };
  GridSample sample;
  sample.in_pixels = true;
  Value* taps = node.add(sample, {in_groups(x, node.slice(node.shape_of(x), 0, 2, 4)), grid});
  if (Value* mask = node.optional_input(4)) {
    taps = node.combine(Function::mul, taps,
                        in_groups(mask, node.slice(node.shape_of(grid), 0, 1, 3)));
  }
  Value* channels =
      node.combine(Function::mul, node.size_along(x, 1), node.list({element_count(kernel)}));
  taps = node.reshape_to(
      taps, {node.size_along(x, 0), channels, node.slice(node.shape_of(offsets), 0, 2, 4)});
  Conv op;
  op.groups = node.attributes.integer("group").value_or(1);
  std::vector<Value*> inputs = {taps, node.reshape(node.input(1), {0, -1, 1, 1})};
  if (Value* bias = node.optional_input(3)) inputs.push_back(bias);
  return node.add(std::move(op), std::move(inputs));
}

constexpr auto kConvOperators = std::to_array<Operator>({
    {"Conv", conv},
    {"ConvTranspose", conv_transpose},
    {"DeformConv", deform_conv},
});

}  // namespace

std::span<const Operator> conv_operators() { return kConvOperators; }

}  // namespace dwell::onnx
