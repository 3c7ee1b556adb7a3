#include "ops/nn/resize.h"

#include <algorithm>
#include <array>

#include "formats/composites.h"
#include "formats/openvino/operators.h"
#include "formats/shared_attributes.h"
#include "formats/volumes.h"
#include "ops/nn/resample.h"
#include "ops/nn/sampling.h"
#include "ops/shape/gather.h"

namespace dwell::openvino {
namespace {

using Coordinates = Resize::Coordinates;
using Filter = Resize::Filter;
using Rounding = Resize::Rounding;

/// The forms from before Interpolate-4 only say whether the corners align.
Resize early_resize(Filter filter, bool aligns_corners) {
  Resize op;
  op.filter = filter;
  op.coordinates = aligns_corners ? Coordinates::align_corners : Coordinates::asymmetric;
  op.rounding = Rounding::floor_or_ceil;
  return op;
}

Resize later_resize(Filter filter, Attributes& attributes) {
  Resize op;
  op.filter = filter;
  op.scale_margin = 1e-6F;
  op.coordinates =
      attributes.choice<Coordinates>("coordinate_transformation_mode",
                                     {{"half_pixel", Coordinates::half_pixel},
                                      {"pytorch_half_pixel", Coordinates::pytorch_half_pixel},
                                      {"asymmetric", Coordinates::asymmetric},
                                      {"tf_half_pixel_for_nn", Coordinates::half_pixel_unshifted},
                                      {"align_corners", Coordinates::align_corners}});
  op.rounding =
      attributes.choice<Rounding>("nearest_mode", {{"round_prefer_floor", Rounding::half_down},
                                                   {"round_prefer_ceil", Rounding::half_up},
                                                   {"floor", Rounding::floor},
                                                   {"ceil", Rounding::ceil},
                                                   {"simple", Rounding::floor_or_ceil}});
  return op;
}

/// Whether a known scale or size for each axis of x may change the length of `axis`. Free channels
/// are more likely the rows of an image whose channels are last.
bool changes(const Value& x, const Value& target, int axis) {
  if (!target.constant || target.shape != Shape{x.rank()}) return false;
  if (is_float(target.dtype)) return to_vector<float>(*target.constant)[axis] != 1;
  if (is_free(x.shape[axis])) return axis == 1;
  return to_vector<int64_t>(*target.constant)[axis] != x.shape[axis];
}

/// Takes the operators and the order of axes that have fast kernels, wherever they can do the work.
Value* add_resize(Translation& node, Resample general, Value* x, Value* target) {
  if (!is_float(target->dtype)) target = node.cast(target, DType::i64);
  if (rank_of(*x) == 4 && std::ranges::is_permutation(general.axes, Shape{1, 2})) {
    for (int64_t& axis : general.axes) ++axis;
    return node.transpose(add_resize(node, general, node.transpose(x, {0, 3, 1, 2}), target),
                          {0, 2, 3, 1});
  }
  const Resize& op = general.resize;
  if (!general.cubic && !general.antialias && (x->rank() == 4 || x->rank() == 5)) {
    Value* all = general.axes.empty() ? target : target_of_all_axes(node, x, target, general.axes);
    if (resizes_volume(*x, *all)) return add_volume_resize(node, op, x, all);
    if (x->rank() == 4 && !changes(*x, *all, 0) && !changes(*x, *all, 1))
      return node.add(op, {x, all});
  }
  Value* y = node.add(general, {x, target});
  return is_float(x->dtype) ? y : node.round_to(y, x->dtype);
}

Value* scaled_sizes(Translation& node, const Resample& op, Value* scales) {
  Value* sizes = node.shape_of(node.input(0));
  if (!op.axes.empty()) sizes = node.add(Gather(0), {sizes, node.list(op.axes)});
  return node.cast(node.compute({{Function::affine, 1, op.resize.scale_margin},
                                 {.function = Function::mul, .operand = 1}},
                                {scales, node.cast(sizes, scales->dtype)}),
                   DType::i64);
}

void refuse_antialiasing(Attributes& attributes) {
  require<UnsupportedError>(!attributes.flag("antialias"), "antialiasing is not supported");
}

Value* interpolate(Translation& node) {
  Attributes& attributes = node.attributes;
  struct Mode {
    Filter filter = Filter::linear;
    bool is_cubic = false;
    bool is_pillow = false;
  };
  const auto [filter, is_cubic, is_pillow] =
      attributes.choice<Mode>("mode", {{"nearest", {Filter::nearest}},
                                       {"linear", {}},
                                       {"linear_onnx", {}},
                                       {"cubic", {.is_cubic = true}},
                                       {"bilinear_pillow", {.is_pillow = true}},
                                       {"bicubic_pillow", {.is_cubic = true, .is_pillow = true}}});
  Resample op;
  op.cubic = is_cubic;
  op.antialias = op.excludes_outside = is_pillow;
  op.cubic_coefficient = attributes.real("cube_coeff", op.cubic_coefficient);
  is_pillow ? attributes.ignore({"antialias"}) : refuse_antialiasing(attributes);
  attributes.expect("pads_begin", 0);
  attributes.expect("pads_end", 0);
  if (node.opset < 4) {
    op.resize = early_resize(filter, attributes.flag("align_corners", true));
    op.axes = attributes.integers("axes");
    return add_resize(node, op, node.input(0), node.input(1));
  }
  // Until opset 11 the sizes and the scales are two inputs, of which one counts.
  const bool scales =
      attributes.choice<bool>("shape_calculation_mode", {{"sizes", false}, {"scales", true}});
  const size_t last = node.opset < 11 ? 3 : 2;
  if (node.optional_input(last) != nullptr) op.axes = node.integers(last);
  op.resize = later_resize(filter, attributes);
  Value* target = node.input(scales ? last - 1 : 1);
  if (is_pillow) {
    // Pillow knows only sizes, and one cubic. OpenVINO writes another, and ignores it.
    op.cubic_coefficient = -0.5F;
    op.resize.coordinates = Coordinates::half_pixel;
    if (scales) target = scaled_sizes(node, op, target);
  }
  return add_resize(node, op, node.input(0), target);
}

Value* grid_sample(Translation& node) {
  using enum GridSample::Filter;
  const auto filter = node.attributes.choice<GridSample::Filter>(
      "mode", {{"bilinear", linear}, {"nearest", nearest}, {"bicubic", cubic}});
  return node.add(read_grid_sample(node.attributes, filter), {node.input(0), node.input(1)});
}

Value* roi_align(Translation& node) {
  Attributes& attributes = node.attributes;
  attributes.choice<bool>("mode", {{"avg", true}});
  RoiAlign op;
  op.rows = attributes.integer("pooled_h");
  op.columns = attributes.integer("pooled_w");
  op.samples = attributes.integer("sampling_ratio");
  op.scale = attributes.real("spatial_scale");
  op.half_pixel =
      attributes.choice<bool>("aligned_mode", {{"asymmetric", false}, {"half_pixel_for_nn", true}});
  return node.add(op, {node.input(0), node.input(1), node.cast(node.input(2), DType::i64)});
}

/// A legacy file is static, so the port says all that the factors and sizes do.
Value* resize_to_port(Translation& node, const Resize& op) {
  node.attributes.ignore({"factor", "zoom_factor", "shrink_factor", "height", "width"});
  return node.add(op, {node.input(0), node.list(node.declared_shape())});
}

Value* interp(Translation& node) {
  node.attributes.choice<bool>("mode", {{"linear", true}});
  node.attributes.expect("pad_beg", 0);
  node.attributes.expect("pad_end", 0);
  return resize_to_port(node,
                        early_resize(Filter::linear, node.attributes.flag("align_corners", true)));
}

/// Releases differ in which pixel is nearest, but all agree for a whole factor.
Value* resample(Translation& node) {
  refuse_antialiasing(node.attributes);
  const auto filter = node.attributes.choice<Filter>(
      "type", {{"caffe.ResampleParameter.NEAREST", Filter::nearest}});
  Value* y = resize_to_port(node, early_resize(filter, false));
  for (const size_t axis : {2, 3}) {
    const int64_t size = node.input(0)->shape[axis];
    require<UnsupportedError>(size > 0 && y->shape[axis] % size == 0,
                              "only whole factors are supported");
  }
  return y;
}

constexpr auto kResizeOperators = std::to_array<Operator>({
    {"GridSample", grid_sample},
    {"Interp", interp, Era::legacy},
    {"Interpolate", interpolate},
    {"Resample", resample, Era::legacy},
    {"ROIAlign", roi_align},
});

}  // namespace

std::span<const Operator> resize_operators() { return kResizeOperators; }

}  // namespace dwell::openvino
