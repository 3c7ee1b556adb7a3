// Convolutions and pools. A line is taken as an image of one row.
#include <array>
#include <numeric>
#include <utility>

#include "formats/composites.h"
#include "formats/deformable_conv.h"
#include "formats/integers.h"
#include "formats/openvino/operators.h"
#include "formats/volumes.h"
#include "ops/nn/conv.h"
#include "ops/nn/pool.h"
#include "ops/nn/window.h"
#include "ops/rules.h"
#include "ops/shape/concat.h"
#include "ops/shape/pad.h"
#include "ops/shape/reshape.h"

namespace dwell::openvino {
namespace {

using Pair = std::array<int64_t, 2>;

bool is_on_lines(const Translation& node) { return node.input(0)->rank() == 3; }
bool is_on_volumes(const Translation& node) {
  return !node.is_legacy() && node.input(0)->rank() == 5;
}

/// Rows and columns. The oldest files give each an attribute of its own.
Pair pair_of(Translation& node, std::string_view name, Pair otherwise,
             std::array<std::string_view, 2> old_names = {}) {
  for (const size_t axis : {0, 1}) {
    otherwise[axis] = node.attributes.integer(old_names[axis], otherwise[axis]);
  }
  const Shape list = node.attributes.integers(name);
  if (list.size() == 1 && is_on_lines(node)) return {otherwise[0], list[0]};
  if (list.size() == 3 && is_on_volumes(node)) return {list[1], list[2]};
  require(list.empty() || list.size() == 2, "'", name, "' must hold 2 numbers, not ", list.size());
  return list.empty() ? otherwise : Pair{list[0], list[1]};
}

/// The first of a volume's three numbers.
int64_t depth_of(Translation& node, std::string_view name, int64_t otherwise) {
  const Shape list = node.attributes.integers(name);
  require(list.empty() || list.size() == 3, "'", name, "' must hold 3 numbers, not ", list.size());
  return list.empty() ? otherwise : list[0];
}

Value* image_of(Translation& node) {
  Value* x = node.input(0);
  if (is_on_lines(node)) return node.unsqueeze(x, {2});
  require<UnsupportedError>(!x->has_shape || x->rank() == 4, "an input of rank ", x->rank(),
                            " is not supported");
  return x;
}

template <Value* (*kTranslate)(Translation&)>
Value* on_images(Translation& node) {
  Value* y = kTranslate(node);
  if (!is_on_lines(node)) return y;
  const Reshape drop_row(Reshape::Rule::squeeze, {2});
  for (Value*& further : node.further_outputs) further = node.add(drop_row, {further});
  return node.add(drop_row, {y});
}

Pair kernel_of(Translation& node) {
  return pair_of(node, "kernel", {is_on_lines(node) ? 1 : 0, 0}, {"kernel-y", "kernel-x"});
}

/// Nothing if the pads are as listed.
std::optional<Padding> automatic_padding(Translation& node) {
  return node.attributes.choice<std::optional<Padding>>("auto_pad",
                                                        {{"explicit", std::nullopt},
                                                         {"notset", std::nullopt},
                                                         {"valid", Padding::fixed},
                                                         {"same_upper", Padding::same_upper},
                                                         {"same_lower", Padding::same_lower}});
}

WindowAxis depth_axis(Translation& node, int64_t size) {
  WindowAxis axis = {size, depth_of(node, "strides", 1), depth_of(node, "dilations", 1),
                     depth_of(node, "pads_begin", 0), depth_of(node, "pads_end", 0)};
  if (automatic_padding(node)) axis.pad_begin = axis.pad_end = 0;
  return axis;
}

Window window_of(Translation& node, Pair kernel) {
  // Files that give each stride an attribute of its own repeat both in this one.
  if (node.attributes.find("stride-x")) node.attributes.ignore({"stride"});
  const Pair strides = pair_of(node, "strides", {1, 1}, {"stride-y", "stride-x"});
  const Pair dilations = pair_of(node, "dilations", {1, 1}, {"dilation-y", "dilation-x"});
  Pair begins = pair_of(node, "pads_begin", {}, {"pad-y", "pad-x"});
  Pair ends = pair_of(node, "pads_end", node.is_legacy() ? begins : Pair(), {"pad-b", "pad-r"});
  const std::optional<Padding> automatic = automatic_padding(node);
  if (automatic) begins = ends = {};
  Window window{.padding = automatic.value_or(Padding::fixed)};
  for (const size_t axis : {0, 1}) {
    window.axes[axis] = {kernel[axis], strides[axis], dilations[axis], begins[axis], ends[axis]};
  }
  return window;
}

/// Sets the window and the groups, and returns the weights with the groups merged into axis 0.
Value* read_filters(Translation& node, bool is_grouped, Conv& op) {
  Value* weights = node.input(1);
  if (is_on_lines(node)) weights = node.precompute(node.unsqueeze(weights, {-2}));
  const Shape shape = weights->shape;
  const int rank = (is_grouped ? 5 : 4) + (is_on_volumes(node) ? 1 : 0);
  require(rank_of(*weights) == rank, "the weights must have rank ", rank);
  require<UnsupportedError>(is_static(shape), "the weights have a free dimension");
  op.window = window_of(node, {shape[rank - 2], shape[rank - 1]});
  if (!is_grouped) return weights;
  op.groups = shape[0];
  Shape merged(shape.begin() + 1, shape.end());
  merged[0] = -1;
  return node.precompute(node.reshape(weights, merged));
}

Value* add_conv(Translation& node, const Conv& op, Value* weights) {
  if (!is_on_volumes(node)) return node.add(op, {image_of(node), weights});
  const VolumeConv volume = {op, depth_axis(node, weights->shape[2]),
                             depth_of(node, "output_padding", 0)};
  return add_volume_conv(node, volume, node.input(0), weights, nullptr);
}

template <bool kGrouped>
Value* convolution(Translation& node) {
  node.attributes.expect("output_padding", 0);
  Conv op;
  Value* weights = read_filters(node, kGrouped, op);
  return add_conv(node, op, weights);
}

/// Crops the whole result of a transposed convolution to sizes that may be computed.
Value* cropped_to(Translation& node, Value* y, Value* sizes, Padding padding) {
  const Integers excess =
      Integers(node, node.slice(node.shape_of(y), 0, 2, y->rank())) - Integers(node, sizes);
  // Here, unlike anywhere else, `same_upper` crops the odd pixel from the start.
  const Integers begin = (excess.at_least(0) + (padding == Padding::same_upper ? 1 : 0)) / 2;
  Value* none = node.list({0, 0});
  return node.add(Pad(), {y, node.add(Concat(0), {none, begin * -1, none, begin - excess})});
}

template <bool kGrouped>
Value* backprop_data(Translation& node) {
  Conv op;
  op.transposed = true;
  Value* weights = read_filters(node, kGrouped, op);
  weights = transposed_weights(node, weights, op.groups);
  op.output_padding = pair_of(node, "output_padding", {});
  const Padding padding = std::exchange(op.window.padding, Padding::fixed);
  if (node.optional_input(2) == nullptr) return add_conv(node, op, weights);

  Value* sizes = node.cast(node.input(2), DType::i64);
  if (is_on_lines(node)) sizes = node.add(Concat(0), {node.list({1}), sizes});
  require(sizes->shape == Shape{weights->rank() - 2},
          "the output shape needs a size for each spatial axis");
  if (padding != Padding::fixed && sizes->constant && !is_on_volumes(node)) {
    const Shape known = to_vector<int64_t>(*sizes->constant);
    op.output_size = {known[0], known[1]};
    op.window.padding = padding == Padding::same_upper ? Padding::same_lower : Padding::same_upper;
    return add_conv(node, op, weights);
  }
  Value* y = add_conv(node, op, weights);
  if (padding != Padding::fixed) return cropped_to(node, y, sizes, padding);
  const Shape wanted = integer_list(*sizes, "the output shape").value();
  require<UnsupportedError>(std::ranges::equal(wanted, std::span(y->shape).subspan(2), may_equal),
                            "an output shape that the pads do not give is not supported");
  // This refuses any other size once it is known.
  return is_static(y->shape) && is_static(wanted)
             ? y
             : node.reshape_to(y, {node.slice(node.shape_of(y), 0, 0, 2), sizes});
}

Value* deformable_convolution(Translation& node) {
  Value* weights = node.input(2);
  require<UnsupportedError>(rank_of(*weights) == 4 && is_static(weights->shape),
                            "the weights must have four fixed sizes");
  const DeformableConv op = {
      .window = window_of(node, {weights->shape[2], weights->shape[3]}),
      .groups = node.attributes.integer("group", 1),
      .offset_groups = node.attributes.integer("deformable_group", 1),
      .blends_with_padding = node.attributes.flag("bilinear_interpolation_pad")};
  return add_deformable_conv(node, op,
                             {.x = node.input(0),
                              .weights = weights,
                              .offsets = node.input(1),
                              .mask = node.optional_input(3)});
}

/// The weights are blobs without a shape, or inputs if the file quantizes them.
template <bool kTransposed>
Value* legacy_convolution(Translation& node) {
  Value* x = image_of(node);
  const Pair kernel = kernel_of(node);
  Conv op;
  op.transposed = kTransposed;
  op.window = window_of(node, kernel);
  op.groups = node.attributes.integer("group", 1);
  require(op.groups > 0, "'group' cannot be ", op.groups);
  const int64_t outputs = node.attributes.integer("output");
  const auto [whole, split] =
      kTransposed ? std::pair(x->shape[1], outputs) : std::pair(outputs, x->shape[1]);
  Value* weights = node.optional_input(1);
  if (weights == nullptr) {
    weights = node.blob("weights", Shape{whole, split / op.groups, kernel[0], kernel[1]});
  }
  if (kTransposed) weights = transposed_weights(node, weights, op.groups);
  Value* bias = node.optional_input(2) != nullptr ? node.reshape(node.input(2), {-1})
                                                  : node.optional_blob("biases");
  return node.add(std::move(op), {x, weights, bias});
}

Pool pool_of(Translation& node, Pool::Kind kind) {
  Pool op;
  op.kind = kind;
  op.window = window_of(node, kernel_of(node));
  op.count_padding = !node.attributes.flag("exclude-pad") && kind == Pool::Kind::average;
  return op;
}

/// Whether rounding up can give a last window that starts behind the image. Pool drops that one.
bool may_start_in_padding(const WindowAxis& axis, int64_t size) {
  if (is_free(size)) return axis.pad_end + axis.stride > axis.extent();
  const int64_t room = size + axis.pad_begin + axis.pad_end - axis.extent();
  return ceil_div(room, axis.stride) * axis.stride >= size + axis.pad_begin;
}

enum class PoolRounding : uint8_t { floor, ceil, ceil_torch };

Value* add_pool(Translation& node, Pool op, PoolRounding rounding, Value* x) {
  Value* y = node.add(op, {x});
  if (!op.ceil_mode || op.window.padding != Padding::fixed) return y;
  if (op.count_padding) {
    // This average also counts what hangs over the pads, so that becomes padding too.
    for (WindowAxis& axis : op.window.axes) {
      const int64_t reach = axis.pad_end + axis.stride - 1;
      axis.pad_end = rounding == PoolRounding::ceil ? reach : std::min(reach, axis.extent() - 1);
    }
    op.ceil_mode = false;
    return node.add(op, {x});
  }
  if (rounding == PoolRounding::ceil_torch) return y;
  for (const size_t axis : {0, 1}) {
    require<UnsupportedError>(
        !may_start_in_padding(op.window.axes[axis], shape_of_rank(*x, 4, "the input")[2 + axis]),
        "a window that starts in the padding is not supported");
  }
  return y;
}

/// Where each maximum lies, counted over the axes from `axis` on.
Value* indices_of(Translation& node, const Pool& op) {
  PoolIndices indices;
  indices.pool = op;
  Value* x = node.input(0);
  Value* places = node.add(indices, {node.cast(image_of(node), DType::f32)});
  if (const int64_t axis = node.attributes.integer("axis", 0); axis != 0) {
    Value* sizes = node.slice(node.shape_of(x), 0, axis, INT32_MAX);
    places = Integers(node, places) %
             Integers(node, node.reduce(Reduce::Kind::product, sizes, {0})).at_least(1);
  }
  return node.cast(places, node.index_type("index_element_type"));
}

template <Pool::Kind kKind>
Value* pool(Translation& node) {
  using enum PoolRounding;
  const auto rounding = node.attributes.choice<PoolRounding>(
      "rounding_type", {{"floor", floor}, {"ceil", ceil}, {"ceil_torch", ceil_torch}});
  Pool op = pool_of(node, kKind);
  op.ceil_mode = rounding != floor;
  check_window(op.window);
  // OpenVINO may then add a window that lies wholly outside the input.
  const auto skips_pixels = [](const WindowAxis& axis) { return axis.stride > axis.extent(); };
  require<UnsupportedError>(rounding != ceil || op.window.padding == Padding::fixed ||
                                std::ranges::none_of(op.window.axes, skips_pixels),
                            "automatic padding cannot round up if the stride exceeds the window");
  const WindowAxis depth =
      is_on_volumes(node) ? depth_axis(node, depth_of(node, "kernel", 0)) : WindowAxis();
  // Without pads, OpenVINO does not count what hangs over the edge either.
  if (op.window.padding == Padding::fixed &&
      std::ranges::none_of(op.window.axes, &WindowAxis::is_padded) && !depth.is_padded()) {
    op.count_padding = false;
  }
  if (!is_on_volumes(node)) {
    if (kKind == Pool::Kind::max && node.layer.outputs.size() > 1)
      node.further_outputs = {indices_of(node, op)};
    node.attributes.ignore({"index_element_type", "axis"});
    return add_pool(node, op, rounding, image_of(node));
  }
  // They concern only the indices, which for a volume are refused where they are used.
  node.attributes.ignore({"index_element_type", "axis"});
  return add_volume_pool(node, node.input(0), Window(op.window), depth,
                         [&](Value* image, const Window& window) {
                           op.window = window;
                           return add_pool(node, op, rounding, image);
                         });
}

Value* legacy_pool(Translation& node) {
  using enum Pool::Kind;
  Attributes& attributes = node.attributes;
  Pool op =
      pool_of(node, attributes.choice<Pool::Kind>("pool-method", {{"max", max}, {"avg", average}}));
  const auto rounds_up = [&](std::string_view name) {
    return attributes.choice<bool>(name, {{"ceil", true}, {"floor", false}});
  };
  const bool is_valid = equal_ignoring_case(attributes.find("auto_pad").value_or(""), "valid");
  op.ceil_mode = std::min({rounds_up("rounding_type"), rounds_up("rounding-type"), !is_valid});
  return node.add(op, {image_of(node)});
}

/// The window that pools an image into these bins, if they are known to divide it.
std::optional<Window> dividing_window(const Value& x, const Shape& bins) {
  if (x.rank() != 4) return std::nullopt;
  Window window;
  for (const size_t axis : {0, 1}) {
    const int64_t size = x.shape[2 + axis];
    if (is_free(size) || is_free(bins[axis]) || size % bins[axis] != 0) return std::nullopt;
    window.axes[axis] = {size / bins[axis], size / bins[axis]};
  }
  return window;
}

template <Pool::Kind kKind>
Value* adaptive_pool(Translation& node) {
  constexpr auto kReduction = kKind == Pool::Kind::max ? Reduce::Kind::max : Reduce::Kind::mean;
  node.attributes.ignore({"index_element_type"});
  Value* x = node.input(0);
  const Shape bins = integer_list(*node.input(1), "the bins").value_or(Shape());
  require(!bins.empty() && std::ssize(bins) == rank_of(*x) - 2 &&
              std::ranges::all_of(bins, [](int64_t count) { return count > 0 || is_free(count); }),
          "it cannot pool to ", to_string(bins));
  Shape axes(bins.size());
  std::iota(axes.begin(), axes.end(), 2);
  if (bins == Shape(bins.size(), 1)) return node.reduce(kReduction, x, axes);
  if (const std::optional<Window> window = dividing_window(*x, bins)) {
    Pool op;
    op.kind = kKind;
    op.window = *window;
    return node.add(op, {x});
  }
  const Integers counts(node, node.input(1));
  for (int axis = 2; axis < x->rank(); ++axis)
    x = add_adaptive_pool(node, kReduction, x, axis, counts[axis - 2]);
  return x;
}

constexpr auto kWindowOperators = std::to_array<Operator>({
    {"AdaptiveAvgPool", adaptive_pool<Pool::Kind::average>},
    {"AdaptiveMaxPool", adaptive_pool<Pool::Kind::max>},
    {"AvgPool", on_images<pool<Pool::Kind::average>>},
    {"Convolution", on_images<convolution<false>>},
    {"Convolution", on_images<legacy_convolution<false>>, Era::legacy},
    {"ConvolutionBackpropData", on_images<backprop_data<false>>},
    {"Deconvolution", on_images<legacy_convolution<true>>, Era::legacy},
    {"DeformableConvolution", deformable_convolution},
    {"GroupConvolution", on_images<convolution<true>>},
    {"GroupConvolutionBackpropData", on_images<backprop_data<true>>},
    {"MaxPool", on_images<pool<Pool::Kind::max>>},
    {"Pooling", on_images<legacy_pool>, Era::legacy},
});

}  // namespace

std::span<const Operator> window_operators() { return kWindowOperators; }

}  // namespace dwell::openvino
