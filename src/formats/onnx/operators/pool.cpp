// Pools over a window, and the inverse of a maximum.
#include <array>

#include "formats/onnx/operators.h"
#include "formats/onnx/quantization.h"
#include "formats/onnx/window.h"
#include "formats/volumes.h"
#include "ops/nn/pool.h"
#include "ops/shape/concat.h"
#include "ops/shape/reshape.h"
#include "ops/shape/scatter.h"

namespace dwell::onnx {
namespace {

Shape pool_kernel(Translation& node) {
  Shape kernel = required(node.attributes.integers("kernel_shape"), "kernel_shape");
  check_dimensions(std::ssize(kernel));
  return kernel;
}

Pool pool_of(Translation& node, Pool::Kind kind) {
  const Shape kernel = pool_kernel(node);
  Pool op;
  op.kind = kind;
  op.window = window_of(node, kernel, kernel.size());
  op.ceil_mode = node.attributes.flag("ceil_mode");
  // As in ONNX Runtime, whose count of windows rounds towards 0.
  op.takes_short_input = true;
  return op;
}

Value* add_on_volume(Translation& node, Pool op, Value* x) {
  const Window planar = op.window;
  const WindowAxis depth = window_of(node, pool_kernel(node), 1).axes[1];
  return add_volume_pool(node, x, planar, depth, [&](Value* image, const Window& window) {
    op.window = window;
    return node.add(op, {image});
  });
}

template <class Kind>
Value* add_on_image(Translation& node, const Kind& op, Value* x) {
  const size_t dimensions = pool_kernel(node).size();
  return without_row(node, node.add(op, {with_row(node, x, dimensions)}), dimensions);
}

Value* add_pool(Translation& node, const Pool& op, Value* x) {
  return in_float(node, x, [&](Value* real) {
    return pool_kernel(node).size() == 3 ? add_on_volume(node, op, real)
                                         : add_on_image(node, op, real);
  });
}

Value* max_pool(Translation& node) {
  PoolIndices indices;
  indices.pool = pool_of(node, Pool::Kind::max);
  indices.column_major = node.attributes.flag("storage_order");
  if (node.output_count > 1 && pool_kernel(node).size() < 3) {
    node.further_outputs = {add_on_image(node, indices, node.cast(node.input(0), DType::f32))};
  }
  return add_pool(node, indices.pool, node.input(0));
}

Value* average_pool(Translation& node) {
  Pool op = pool_of(node, Pool::Kind::average);
  op.count_padding = node.attributes.flag("count_include_pad");
  // ONNX Runtime changed its divisor with that opset.
  op.pads_short_input = op.count_padding && !op.ceil_mode && node.opset < 19;
  return add_pool(node, op, node.input(0));
}

Value* lp_pool(Translation& node) {
  node.attributes.expect("ceil_mode", 0);
  Pool op = pool_of(node, Pool::Kind::average);
  op.count_padding = op.pads_short_input = true;
  const auto power = static_cast<float>(node.attributes.integer("p").value_or(2));
  const Instruction raise = {.function = Function::pow, .operand = 1};
  Value* powers = node.compute({{Function::abs}, raise}, {node.input(0), node.scalar(power)});
  const auto count = static_cast<float>(element_count(pool_kernel(node)));
  return node.compute({{Function::affine, count}, raise},
                      {add_pool(node, op, powers), node.scalar(1 / power)});
}

Value* max_unpool(Translation& node) {
  Value* x = node.input(0);
  const Shape kernel = pool_kernel(node);
  const size_t count = kernel.size();
  const Shape strides = node.attributes.integers("strides", count, 1);
  const Shape pads = node.attributes.integers("pads", 2 * count, 0);
  Value* shape = node.optional_input(2);
  if (shape == nullptr) {
    std::vector<Value*> sizes = {node.size_along(x, 0), node.size_along(x, 1)};
    for (size_t axis = 0; axis < count; ++axis) {
      sizes.push_back(node.compute(
          {{Function::affine, 1, -1},
           {.function = Function::mul, .operand = 1},
           {.function = Function::add, .operand = 2},
           {.function = Function::sub, .operand = 3},
           {.function = Function::sub, .operand = 4}},
          {node.size_along(x, std::ssize(sizes)), node.list({strides[axis]}),
           node.list({kernel[axis]}), node.list({pads[axis]}), node.list({pads[count + axis]})}));
    }
    shape = node.add(Concat(0), sizes);
  }
  // ONNX's test counts the indices in the default shape, and exporters count them in this one.
  require<UnsupportedError>(shape->producer != nullptr || shape->constant,
                            "an 'output_shape' that the caller gives is not supported");
  Value* zeros = node.add(Expand(), {node.scalar_like(0, *x), shape});
  Scatter scatter;
  scatter.axis = 0;
  const auto flat = [&](Value* value) { return node.reshape(value, {-1}); };
  return node.reshape_to(node.add(scatter, {flat(zeros), flat(node.input(1)), flat(x)}), {shape});
}

constexpr auto kPoolOperators = std::to_array<Operator>({
    {"AveragePool", average_pool},
    {"LpPool", lp_pool},
    {"MaxPool", max_pool},
    {"MaxUnpool", max_unpool},
});

}  // namespace

std::span<const Operator> pool_operators() { return kPoolOperators; }

}  // namespace dwell::onnx
