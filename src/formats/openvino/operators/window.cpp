// Convolutions and pools. A line is taken as an image of one row.
#include <array>

#include "formats/composites.h"
#include "formats/openvino/operators.h"
#include "ops/math/matmul.h"
#include "ops/nn/conv.h"
#include "ops/nn/pool.h"
#include "ops/shape/reshape.h"

namespace dwell::openvino {
namespace {

using Pair = std::array<int64_t, 2>;

bool is_on_lines(const Translation& node) { return rank_of(*node.input(0)) == 3; }

/// Rows and columns. The oldest files give each an attribute of its own.
Pair pair_of(Translation& node, std::string_view name, Pair otherwise,
             std::array<std::string_view, 2> old_names = {}) {
  for (const size_t axis : {0, 1}) {
    otherwise[axis] = node.attributes.integer(old_names[axis], otherwise[axis]);
  }
  const Shape list = node.attributes.integers(name);
  if (list.size() == 1 && is_on_lines(node)) return {otherwise[0], list[0]};
  require(list.empty() || list.size() == 2, "'", name, "' must hold 2 numbers, not ", list.size());
  return list.empty() ? otherwise : Pair{list[0], list[1]};
}

Value* image_of(Translation& node) {
  Value* x = node.input(0);
  if (is_on_lines(node)) return node.unsqueeze(x, {2});
  require<UnsupportedError>(x->rank() == 4, "an input of rank ", x->rank(), " is not supported");
  return x;
}

template <Value* (*kTranslate)(Translation&)>
Value* on_images(Translation& node) {
  Value* y = kTranslate(node);
  return is_on_lines(node) ? node.add(Reshape(Reshape::Rule::squeeze, {2}), {y}) : y;
}

Pair kernel_of(Translation& node) {
  return pair_of(node, "kernel", {is_on_lines(node) ? 1 : 0, 0}, {"kernel-y", "kernel-x"});
}

Window window_of(Translation& node, Pair kernel) {
  // Files that give each stride an attribute of its own repeat both in this one.
  if (node.attributes.find("stride-x")) node.attributes.ignore({"stride"});
  const Pair strides = pair_of(node, "strides", {1, 1}, {"stride-y", "stride-x"});
  const Pair dilations = pair_of(node, "dilations", {1, 1}, {"dilation-y", "dilation-x"});
  Pair begins = pair_of(node, "pads_begin", {}, {"pad-y", "pad-x"});
  Pair ends = pair_of(node, "pads_end", node.is_legacy() ? begins : Pair(), {"pad-b", "pad-r"});
  const auto automatic = node.attributes.choice<std::optional<Padding>>(
      "auto_pad", {{"explicit", std::nullopt},
                   {"notset", std::nullopt},
                   {"valid", Padding::fixed},
                   {"same_upper", Padding::same_upper},
                   {"same_lower", Padding::same_lower}});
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
  const int rank = is_grouped ? 5 : 4;
  require(rank_of(*weights) == rank, "the weights must have rank ", rank);
  require<UnsupportedError>(is_static(shape), "the weights have a free dimension");
  op.window = window_of(node, {shape[rank - 2], shape[rank - 1]});
  if (!is_grouped) return weights;
  op.groups = shape[0];
  return node.precompute(node.reshape(weights, {-1, shape[2], shape[3], shape[4]}));
}

template <bool kGrouped>
Value* convolution(Translation& node) {
  Value* x = image_of(node);
  node.attributes.expect("output_padding", 0);
  Conv op;
  Value* weights = read_filters(node, kGrouped, op);
  return node.add(std::move(op), {x, weights});
}

template <bool kGrouped>
Value* backprop_data(Translation& node) {
  Value* x = image_of(node);
  Conv op;
  op.transposed = true;
  Value* weights = read_filters(node, kGrouped, op);
  weights = transposed_weights(node, weights, op.groups);
  op.output_padding = pair_of(node, "output_padding", {});
  const Shape sizes = node.optional_input(2) != nullptr ? node.integers(2) : Shape();
  if (sizes.empty()) op.window.padding = Padding::fixed;
  require(sizes.empty() || sizes.size() == 2, "the output shape must hold 2 numbers");
  if (Padding& padding = op.window.padding; padding != Padding::fixed) {
    op.output_size = {sizes[0], sizes[1]};
    // Here, unlike anywhere else, `same_upper` crops the odd pixel from the start.
    padding = padding == Padding::same_upper ? Padding::same_lower : Padding::same_upper;
  }
  Value* y = node.add(std::move(op), {x, weights});
  require<UnsupportedError>(sizes.empty() || sizes == Shape{y->shape[2], y->shape[3]},
                            "an output shape that the pads do not give is not supported");
  return y;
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

template <Pool::Kind kKind>
Value* pool(Translation& node) {
  enum class Rounding : uint8_t { floor, ceil, ceil_torch };
  // They concern only the indices, an output that is refused where it is used.
  node.attributes.ignore({"index_element_type", "axis"});
  const auto rounding = node.attributes.choice<Rounding>(
      "rounding_type",
      {{"floor", Rounding::floor}, {"ceil", Rounding::ceil}, {"ceil_torch", Rounding::ceil_torch}});
  Pool op = pool_of(node, kKind);
  op.ceil_mode = rounding != Rounding::floor;
  // Without pads, OpenVINO does not count what hangs over the edge either.
  const auto is_padded = [](const WindowAxis& axis) {
    return axis.pad_begin > 0 || axis.pad_end > 0;
  };
  if (op.window.padding == Padding::fixed && std::ranges::none_of(op.window.axes, is_padded)) {
    op.count_padding = false;
  }
  Value* x = image_of(node);
  Value* y = node.add(op, {x});
  if (!op.ceil_mode || op.window.padding != Padding::fixed) return y;
  if (op.count_padding) {
    // This average also counts what hangs over the pads, so that becomes padding too.
    for (WindowAxis& axis : op.window.axes) {
      const int64_t reach = axis.pad_end + axis.stride - 1;
      axis.pad_end = rounding == Rounding::ceil ? reach : std::min(reach, axis.extent() - 1);
    }
    op.ceil_mode = false;
    return node.add(op, {x});
  }
  if (rounding == Rounding::ceil_torch) return y;
  for (const size_t axis : {0, 1}) {
    require<UnsupportedError>(!may_start_in_padding(op.window.axes[axis], x->shape[2 + axis]),
                              "a window that starts in the padding is not supported");
  }
  return y;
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

/// The matrix that averages `size` pixels into `bins`, which overlap unless they divide them.
Value* averaging_matrix(Translation& node, int64_t size, int64_t bins) {
  Tensor matrix(DType::f32, {bins, size});
  for (int64_t index = 0; float& weight : matrix.elements<float>()) {
    const int64_t begin = index / size * size / bins;
    const int64_t end = ceil_div((index / size + 1) * size, bins);
    const int64_t pixel = index++ % size;
    weight = pixel >= begin && pixel < end ? 1 / static_cast<float>(end - begin) : 0;
  }
  return node.constant(matrix);
}

template <Pool::Kind kKind>
Value* adaptive_pool(Translation& node) {
  constexpr bool kAverages = kKind == Pool::Kind::average;
  node.attributes.ignore({"index_element_type"});
  Value* x = image_of(node);
  Shape bins = node.integers(1);
  if (is_on_lines(node)) bins.insert(bins.begin(), 1);
  require(bins.size() == 2 && bins[0] > 0 && bins[1] > 0, "it cannot pool to ", to_string(bins));
  if (bins == Shape{1, 1})
    return node.reduce(kAverages ? Reduce::Kind::mean : Reduce::Kind::max, x, {2, 3});
  const Pair sizes = {x->shape[2], x->shape[3]};
  require<UnsupportedError>(is_static(sizes), "several bins of a free size are not supported");
  if (sizes[0] % bins[0] == 0 && sizes[1] % bins[1] == 0) {
    Pool op;
    op.kind = kKind;
    for (const size_t axis : {0, 1})
      op.window.axes[axis] = {sizes[axis] / bins[axis], sizes[axis] / bins[axis]};
    return node.add(op, {x});
  }
  require<UnsupportedError>(kAverages, "bins that overlap are not supported");
  x = node.add(MatMul(), {x, transpose_matrices(node, averaging_matrix(node, sizes[1], bins[1]))});
  return node.add(MatMul(), {averaging_matrix(node, sizes[0], bins[0]), x});
}

constexpr auto kWindowOperators = std::to_array<Operator>({
    {"AdaptiveAvgPool", on_images<adaptive_pool<Pool::Kind::average>>},
    {"AdaptiveMaxPool", on_images<adaptive_pool<Pool::Kind::max>>},
    {"AvgPool", on_images<pool<Pool::Kind::average>>},
    {"Convolution", on_images<convolution<false>>},
    {"Convolution", on_images<legacy_convolution<false>>, Era::legacy},
    {"ConvolutionBackpropData", on_images<backprop_data<false>>},
    {"Deconvolution", on_images<legacy_convolution<true>>, Era::legacy},
    {"GroupConvolution", on_images<convolution<true>>},
    {"GroupConvolutionBackpropData", on_images<backprop_data<true>>},
    {"MaxPool", on_images<pool<Pool::Kind::max>>},
    {"Pooling", on_images<legacy_pool>, Era::legacy},
});

}  // namespace

std::span<const Operator> window_operators() { return kWindowOperators; }

}  // namespace dwell::openvino
