#include "ops/math/matmul.h"

#include <numeric>

#include "graph/tensors.h"
#include "ops/copy.h"
#include "ops/math/cast.h"
#include "ops/rounding.h"
#include "ops/rules.h"

namespace dwell {
namespace {

/// An operand as a stack of matrices. A vector is a row on the left and a column on the right.
struct Stack {
  Shape batch;
  int64_t rows = 1;
  int64_t columns = 1;

  Stack(const Shape& shape, bool on_left) {
    require(!shape.empty(), "a scalar cannot be multiplied as a matrix");
    if (shape.size() == 1) {
      (on_left ? columns : rows) = shape[0];
      return;
    }
    batch.assign(shape.begin(), shape.end() - 2);
    rows = shape[shape.size() - 2];
    columns = shape.back();
  }

  /// Which of the matrices each product reads.
  Shape indices(const Shape& products) const {
    Shape own(element_count(batch));
    std::iota(own.begin(), own.end(), 0);
    return to_vector<int64_t>(broadcast_to(make_tensor(batch, own), products));
  }
};

template <class T, class Sum>
Tensor multiply(const Tensor& lefts, const Tensor& rights, const Shape& shape) {
  const Stack a(lefts.shape(), /*on_left=*/true);
  const Stack b(rights.shape(), /*on_left=*/false);
  const Shape products = broadcast(a.batch, b.batch);
  const Shape left_indices = a.indices(products);
  const Shape right_indices = b.indices(products);
  Tensor y(dtype_of<T>(), shape);
  T* next = y.elements<T>().data();
  std::vector<Sum> sums;
  for (size_t product = 0; product < left_indices.size(); ++product) {
    const T* left = lefts.elements<T>().data() + left_indices[product] * a.rows * a.columns;
    const T* right = rights.elements<T>().data() + right_indices[product] * b.rows * b.columns;
    for (int64_t row = 0; row < a.rows; ++row) {
      sums.assign(b.columns, 0);
      for (int64_t inner = 0; inner < a.columns; ++inner) {
        const auto factor = static_cast<Sum>(left[row * a.columns + inner]);
        for (int64_t column = 0; column < b.columns; ++column) {
          sums[column] += factor * static_cast<Sum>(right[inner * b.columns + column]);
        }
      }
      for (const Sum sum : sums) *next++ = static_cast<T>(sum);
    }
  }
  return y;
}

Tensor centred(const Tensor& stored, const Value& value) {
  Tensor wide = cast(stored, DType::i64);
  const int32_t zero_point = per_tensor(value).zero_point;
  for (int64_t& element : wide.elements<int64_t>()) element -= zero_point;
  return wide;
}

Tensor multiply_bytes(const MatMul& op, const Node& node, std::span<const Tensor> inputs) {
  const Value& output = *node.output();
  const Tensor sums = multiply<int64_t, int64_t>(centred(inputs[0], *node.input(0)),
                                                 centred(inputs[1], *node.input(1)), output.shape);
  const float unit = op.unit(*node.input(0), *node.input(1));
  Tensor y(output.dtype, output.shape);
  for (size_t index = 0; const int64_t sum : sums.elements<int64_t>()) {
    if (op.output_quantization) {
      y.elements<uint8_t>()[index++] =
          requantize(sum, unit, op.output_quantization->zero_points[0]);
    } else {
      y.elements<float>()[index++] = static_cast<float>(sum) * unit;
    }
  }
  return y;
}

}  // namespace

float MatMul::unit(const Value& left, const Value& right) const {
  const float product = per_tensor(left).scale * per_tensor(right).scale;
  return output_quantization ? product / output_quantization->scales[0] : product;
}

std::string MatMul::describe() const { return {}; }

void MatMul::infer(const Node& node) const {
  check_inputs(node, 2);
  for (const Value* input : node.inputs) {
    if (input->dtype == DType::u8 && input->quantization) continue;
    check_type(*input, {DType::f32, DType::i32, DType::i64}, "a matrix");
  }
  const Value& left = *node.input(0);
  const Value& right = *node.input(1);
  check_same_type(left, right);
  const DType dtype = left.dtype == DType::u8 && !output_quantization ? DType::f32 : left.dtype;
  if (!left.has_shape || !right.has_shape) {
    set_output(node, dtype, std::nullopt);
    return;
  }
  const Stack a(left.shape, /*on_left=*/true);
  const Stack b(right.shape, /*on_left=*/false);
  if (!may_equal(a.columns, b.rows)) {
    fail("cannot multiply ", to_string(left.shape), " by ", to_string(right.shape));
  }
  Shape shape = broadcast(a.batch, b.batch);
  if (left.rank() > 1) shape.push_back(a.rows);
  if (right.rank() > 1) shape.push_back(b.columns);
  set_output(node, dtype, std::move(shape));
  MemoryLimit::check_work(work(node));
}

double MatMul::work(const Node& node) const {
  const Shape& left = node.input(0)->shape;
  return Op::work(node) *
         static_cast<double>(left.empty() ? 1 : spanned_elements({&left.back(), 1}));
}

std::vector<Tensor> MatMul::evaluate(const Node& node, std::span<const Tensor> inputs) const {
  const Value& output = *node.output();
  if (element_count(output.shape) == 0) return {Tensor(output.dtype, output.shape)};
  if (inputs[0].dtype() == DType::u8) return {multiply_bytes(*this, node, inputs)};
  if (output.dtype == DType::f32)
    return {multiply<float, double>(inputs[0], inputs[1], output.shape)};
  const Tensor wide = multiply<int64_t, Wrapping<int64_t>>(
      cast(inputs[0], DType::i64), cast(inputs[1], DType::i64), output.shape);
  return {cast(wide, output.dtype)};
}

}  // namespace dwell
