// Operators that read an image between its pixels.
#include <array>

#include "formats/composites.h"
#include "formats/onnx/operators.h"
#include "formats/onnx/quantization.h"
#include "formats/shared_attributes.h"
#include "formats/volumes.h"
#include "ops/known.h"
#include "ops/nn/resample.h"
#include "ops/nn/sampling.h"
#include "ops/rules.h"
#include "ops/shape/gather.h"

namespace dwell::onnx {
namespace {

constexpr std::string_view kCrop = "tf_crop_and_resize";

void read_filter(Attributes& attributes, Resample& op) {
  using enum GridSample::Filter;
  const auto filter = attributes.choice<GridSample::Filter>(
      "mode", {{"nearest", nearest}, {"linear", linear}, {"bilinear", linear}, {"cubic", cubic}});
  op.resize.filter = filter == nearest ? Resize::Filter::nearest : Resize::Filter::linear;
  op.cubic = filter == cubic;
}

Resize::Coordinates coordinates_of(Attributes& attributes) {
  using enum Resize::Coordinates;
  return attributes.choice<Resize::Coordinates>("coordinate_transformation_mode",
                                                {{"half_pixel", half_pixel},
                                                 {"half_pixel_symmetric", half_pixel_symmetric},
                                                 {"pytorch_half_pixel", pytorch_half_pixel},
                                                 {"align_corners", align_corners},
                                                 {"asymmetric", asymmetric},
                                                 {"tf_half_pixel_for_nn", half_pixel_unshifted},
                                                 {kCrop, asymmetric}});
}

Resize::Rounding rounding_of(Attributes& attributes) {
  using Rounding = Resize::Rounding;
  return attributes.choice<Rounding>("nearest_mode", {{"round_prefer_floor", Rounding::half_down},
                                                      {"round_prefer_ceil", Rounding::half_up},
                                                      {"floor", Rounding::floor},
                                                      {"ceil", Rounding::ceil}});
}

bool is_plain(const Resample& op) {
  return !op.cubic && !op.antialias && op.aspect == Resample::Aspect::stretch;
}

/// Whether `Resize`, which has fast kernels, can do the work.
bool resizes_image(const Resample& op, const Value& x, const Value& target) {
  if (!is_plain(op)) return false;
  // A caller's scales or sizes may concern any axis.
  if (x.rank() != 4 || (target.producer == nullptr && !target.constant)) return false;
  if (!op.axes.empty()) {
    return std::ranges::all_of(op.axes, [](int64_t axis) { return normalize_axis(axis, 4) >= 2; });
  }
  if (target.shape != Shape{4}) return true;
  if (target.constant && is_float(target.dtype)) {
    const std::vector<float> scales = to_vector<float>(*target.constant);
    return scales[0] == 1 && scales[1] == 1;
  }
  const std::optional<Shape> sizes = known_integers(target);
  return !sizes || (may_equal((*sizes)[0], x.shape[0]) && may_equal((*sizes)[1], x.shape[1]));
}

Value* add_resize(Translation& node, Resample op, Value* target, Value* crop = nullptr) {
  Value* x = node.input(0);
  // A model's own scales come from an exporter, which means what the runtimes do.
  op.aligns_rounded_size = target->producer != nullptr || target->constant;
  if (crop == nullptr && is_plain(op) && op.axes.empty() && resizes_volume(*x, *target)) {
    return in_float(node, x,
                    [&](Value* real) { return add_volume_resize(node, op.resize, real, target); });
  }
  if (crop == nullptr && resizes_image(op, *x, *target)) {
    if (!op.axes.empty()) target = target_of_all_axes(node, x, target, op.axes);
    return in_float(node, x, [&](Value* real) { return node.add(op.resize, {real, target}); });
  }
  if (x->dtype == DType::u8 && !x->quantization)
    return node.round_to(node.add(op, {x, target, crop}), DType::u8);
  return in_float(node, x, [&](Value* real) { return node.add(op, {real, target, crop}); });
}

/// The specification has no formula for these early forms, so they follow ONNX Runtime.
Value* upsample(Translation& node) {
  Resample op;
  read_filter(node.attributes, op);
  op.resize.coordinates = Resize::Coordinates::asymmetric;
  op.resize.rounding = Resize::Rounding::floor_or_ceil;
  auto scales = node.attributes.reals("scales");
  if (const auto height = node.attributes.real("height_scale")) {
    scales = {1, 1, *height, required(node.attributes.real("width_scale"), "width_scale")};
  }
  return add_resize(node, op, scales ? node.constant(make_tensor(*scales)) : node.input(1));
}

Value* resize(Translation& node) {
  using enum Resample::Aspect;
  if (node.opset < 11) return upsample(node);
  Attributes& attributes = node.attributes;
  Resample op;
  read_filter(attributes, op);
  op.resize.coordinates = coordinates_of(attributes);
  op.resize.rounding = rounding_of(attributes);
  op.axes = attributes.integers("axes").value_or(Shape());
  op.cubic_coefficient = attributes.real("cubic_coeff_a").value_or(op.cubic_coefficient);
  op.antialias = attributes.flag("antialias");
  op.excludes_outside = attributes.flag("exclude_outside");
  op.fill = attributes.real("extrapolation_value").value_or(0);
  op.aspect = attributes.choice<Resample::Aspect>(
      "keep_aspect_ratio_policy",
      {{"stretch", stretch}, {"not_larger", not_larger}, {"not_smaller", not_smaller}});

  // An unused input has no name, or at opset 11 no elements.
  const auto is_given = [](const Value* x) { return x != nullptr && x->shape != Shape{0}; };
  Value* scales = node.optional_input(2);
  Value* sizes = node.optional_input(3);
  require(is_given(scales) != is_given(sizes), "it needs either 'scales' or 'sizes'");
  const bool crops = attributes.strings("coordinate_transformation_mode") == std::vector{kCrop};
  return add_resize(node, op, is_given(scales) ? scales : sizes, crops ? node.input(1) : nullptr);
}

Value* grid_sample(Translation& node) {
  using enum GridSample::Filter;
  const auto filter = node.attributes.choice<GridSample::Filter>("mode", {{"linear", linear},
                                                                          {"bilinear", linear},
                                                                          {"nearest", nearest},
                                                                          {"cubic", cubic},
                                                                          {"bicubic", cubic}});
  return node.add(read_grid_sample(node.attributes, filter), {node.input(0), node.input(1)});
}

/// The sum of each column of the matrices, times the coordinate that it stands for.
Value* affine_grid(Translation& node) {
  Value* matrices = node.input(0);
  require(rank_of(*matrices) == 3 && (matrices->shape[1] == 2 || matrices->shape[1] == 3),
          "the matrices must have two or three rows");
  const int64_t dimensions = matrices->shape[1];
  const bool align_corners = node.attributes.flag("align_corners");
  const auto column = [&](int64_t index) {
    Shape shape(dimensions + 2, 1);
    shape.front() = -1;
    shape.back() = dimensions;
    return node.reshape(node.slice(matrices, 2, index, index + 1), shape);
  };
  Value* grid = column(dimensions);
  for (int64_t index = 0; index < dimensions; ++index) {
    Value* size = node.add(Gather(0), {node.input(1), node.list({-1 - index})});
    Value* count = node.cast(size, DType::f32);
    Value* last = node.apply(Function::affine, count, 1, -1);
    Value* span = align_corners ? node.combine(Function::max, last, node.scalar(1)) : count;
    Value* coordinates = node.compute({{Function::affine, 2},
                                       {.function = Function::sub, .operand = 1},
                                       {.function = Function::div, .operand = 2}},
                                      {node.cast(node.count_to(size), DType::f32), last, span});
    Value* term =
        node.combine(Function::mul, node.along_first_axis(coordinates, index + 2), column(index));
    grid = node.combine(Function::add, grid, term);
  }
  return grid;
}

Value* roi_align(Translation& node) {
  Attributes& attributes = node.attributes;
  // For "max", ONNX and its runtimes take the largest weighted corner, which no trainer does.
  attributes.choice<bool>("mode", {{"avg", true}});
  RoiAlign op;
  op.rows = attributes.integer("output_height").value_or(1);
  op.columns = attributes.integer("output_width").value_or(1);
  op.samples = attributes.integer("sampling_ratio").value_or(0);
  op.scale = attributes.real("spatial_scale").value_or(1);
  op.half_pixel = node.opset >= 16 &&
                  attributes.choice<bool>("coordinate_transformation_mode",
                                          {{"half_pixel", true}, {"output_half_pixel", false}});
  return node.add(op, {node.input(0), node.input(1), node.cast(node.input(2), DType::i64)});
}

constexpr auto kResizeOperators = std::to_array<Operator>({
    {"AffineGrid", affine_grid},
    {"GridSample", grid_sample},
    {"Resize", resize},
    {"RoiAlign", roi_align},
    {"Upsample", upsample},

    {"GridSample", grid_sample, kMicrosoft},
});

}  // namespace

std::span<const Operator> resize_operators() { return kResizeOperators; }

}  // namespace dwell::onnx
