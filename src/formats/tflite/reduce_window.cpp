// StableHLO's reduction over a sliding window, which LiteRT's converter writes for pools in 3-D.
#include <algorithm>
#include <limits>

#include "formats/tflite/translators.h"
#include "ops/known.h"
#include "ops/nn/conv.h"
#include "ops/nn/window.h"
#include "ops/shape/reshape.h"

namespace dwell::tflite {
namespace {

using WindowOptions = schema::StablehloReduceWindowOptions;

/// Whether the body adds its two inputs. Otherwise it takes the larger.
bool is_sum(const File& file, const schema::SubGraph& body) {
  require<UnsupportedError>(length(body.operators()) == 1, "its body must be one operator");
  const schema::Operator& step = *body.operators()->Get(0);
  const std::string type = file.type_of(step);
  const bool adds = type == "ADD" || type == "STABLEHLO_ADD";
  require<UnsupportedError>(adds || type == "MAXIMUM" || type == "STABLEHLO_MAXIMUM", "a body of ",
                            type, " is not supported");
  const schema::AddOptions* options = step.options_as_AddOptions();
  require<UnsupportedError>(
      length(step.inputs()) == 2 &&
          std::ranges::is_permutation(integers(step.inputs()), integers(body.inputs())) &&
          (options == nullptr || options->activation() == schema::Activation::NONE),
      "its body must only combine its two inputs");
  return adds;
}

std::vector<WindowAxis> axes_of(const WindowOptions& options, size_t rank) {
  const auto list = [&](const auto* given, size_t count, int64_t otherwise) {
    const Shape numbers = integers(given);
    require(numbers.empty() || numbers.size() == count, "its window does not have ", rank, " axes");
    return numbers.empty() ? Shape(count, otherwise) : numbers;
  };
  require<UnsupportedError>(list(options.input_dilations(), rank, 1) == Shape(rank, 1),
                            "a dilated input is not supported");
  const Shape sizes = list(options.sizes(), rank, 0);
  const Shape strides = list(options.strides(), rank, 1);
  const Shape dilations = list(options.dilations(), rank, 1);
  const Shape pads = list(options.pads(), 2 * rank, 0);
  std::vector<WindowAxis> axes;
  axes.reserve(rank);
  for (size_t axis = 0; axis < rank; ++axis)
    axes.push_back(
        {sizes[axis], strides[axis], dilations[axis], pads[2 * axis], pads[2 * axis + 1]});
  return axes;
}

// An average times its count would not keep an exact sum exact.
Value* sum_windows(const Builder& builder, Value* image, const Window& window) {
  check_window(window);
  Conv sum;
  sum.window = window;
  sum.groups = image->shape[1];
  const Shape filters = {sum.groups, 1, window.axes[0].size, window.axes[1].size};
  Value* ones =
      builder.precompute(builder.add(Expand(), {builder.scalar(1), builder.list(filters)}));
  return builder.add(sum, {image, ones});
}

/// Slides along `axis` as along the rows of an image, whose columns are all the axes behind it.
Value* slide(const Builder& builder, bool adds, Value* x, size_t axis, const Window& window) {
  Shape shape = x->shape;
  const std::span<const int64_t> sizes = shape;
  Value* image = builder.reshape(x, {1, element_count(sizes.first(axis)), sizes[axis],
                                     element_count(sizes.subspan(axis + 1))});
  Pool largest;
  largest.window = window;
  image = adds ? sum_windows(builder, image, window) : builder.add(largest, {image});
  shape[axis] = image->shape[2];
  if (window.axes[1] != WindowAxis()) shape.back() = image->shape[3];
  return builder.reshape(image, shape);
}

}  // namespace

void reduce_window(Operation& op) {
  const WindowOptions* options = op.entry().more_options_as_StablehloReduceWindowOptions();
  require(options != nullptr, "it has no window");
  const bool adds = is_sum(op.file(), op.file().subgraph(options->body_subgraph()));
  const Builder builder = op.builder();
  Value* x = op.stored(0);
  require<UnsupportedError>(op.input_count() == 2 && x->dtype == DType::f32,
                            "only one input of float32 is supported");
  const float neutral = adds ? 0 : -std::numeric_limits<float>::infinity();
  require<UnsupportedError>(known_scalar(*op.stored(1)) == neutral, "its start must be ", neutral);
  std::vector<WindowAxis> axes = axes_of(*options, rank_of(*x));
  require<UnsupportedError>(is_static(x->shape) && element_count(x->shape) > 0,
                            "its input must have fixed sizes above 0, not ", to_string(x->shape));

  if (const size_t rank = axes.size(); rank >= 2 && axes[rank - 1] != WindowAxis()) {
    x = slide(builder, adds, x, rank - 2, {{axes[rank - 2], axes[rank - 1]}});
    axes.resize(rank - 2);
  }
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis] != WindowAxis()) x = slide(builder, adds, x, axis, {{axes[axis], {}}});
  }
  op.set_stored(x);
}

}  // namespace dwell::tflite
