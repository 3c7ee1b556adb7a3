#include "cpu/kernels/matmul.h"

#include <algorithm>

#include "cpu/kernels/integer_product.h"
#include "ops/math/matmul.h"

namespace dwell::cpu {
namespace {

constexpr size_t kLeft = 0;
constexpr size_t kRight = 1;
constexpr size_t kResult = 2;

template <class Multiplier>
class MatMulTask final : public Task {
 public:
  MatMulTask(Multiplier product, const Call& call, int64_t tasks)
      : left_(call.inputs[0]),
        right_(call.inputs[1]),
        result_(call.outputs[0]),
        product_(std::move(product)),
        rows_(side_of(result_, 2).size) {
    for (size_t from_end = result_.shape.size(); from_end > 2; --from_end) {
      products_.push_back(
          {side_of(result_, from_end).size,
           {pitch_of(left_, from_end), pitch_of(right_, from_end), pitch_of(result_, from_end)}});
    }
    tasks_ = std::min(tasks, iterations(products_) * rows_);
  }

  void run(const Frame& frame) const override {
    frame.team.for_each(tasks_, [&](int64_t task, int member) {
      const auto matrix = [&](const Descriptor& stack, size_t role, int64_t index) {
        return Matrix{frame.address(stack) + offset_at(products_, index, role), pitch_of(stack, 2)};
      };
      std::byte* const packed = frame.scratch(member);
      for_each_share(
          frame, piece_of(iterations(products_) * rows_, task, tasks_), rows_, Product::kMostRows,
          [&](int64_t index) { product_.pack(matrix(right_, kRight, index).data, packed); },
          [&](int64_t index, Interval rows) {
            product_.multiply(matrix(left_, kLeft, index).from_row(rows.begin), rows.size(), packed,
                              matrix(result_, kResult, index).from_row(rows.begin));
          });
    });
  }

  int64_t scratch_bytes() const override { return product_.packed_bytes(); }
  int64_t parallelism() const override { return tasks_; }

 private:
  Descriptor left_;
  Descriptor right_;
  Descriptor result_;
  Multiplier product_;
  int64_t rows_;
  std::vector<AxisLoop> products_;
  int64_t tasks_;
};

class MatMulKernel final : public Kernel {
 public:
  MatMulKernel(const MatrixFormat& format, const CopyRoutines& copy)
      : Kernel(kernel_name(format.arithmetic == Arithmetic::int8 ? "matmul_int8" : "matmul_f32",
                           format.target),
               {Layout::planar}),
        format_(format),
        copy_(copy) {}

  std::optional<std::string> refusal(const Request& request) const override {
    if (request.node.as<MatMul>() == nullptr) return kOtherOperator;
    const Value& left = *request.node.inputs[kLeft];
    if (left.dtype != DType::f32 && left.dtype != DType::u8)
      return "the matrices are plain integers";
    if ((left.dtype == DType::u8) != takes_bytes()) return kOtherOperator;
    for (const Value* operand : request.node.inputs) {
      if (operand->rank() < 2) return "an operand is a vector";
      const int64_t size = element_count(std::span(operand->shape).last(2));
      if (size == 0 || size > Product::kLongestSide) return "a matrix is empty or too large";
    }
    if (takes_bytes() && left.shape.back() > IntegerProduct::kLongestSum)
      return "its sums could overflow";
    return {};
  }

  double cost(const Request& request) const override {
    const Shape& shape = request.node.output()->shape;
    const int64_t rows = element_count(std::span(shape).first(shape.size() - 1));
    const int64_t depth = request.node.inputs[kLeft]->shape.back();
    return facts_of(format_.target).cycles *
           static_cast<double>(rows * ceil_div(shape.back(), format_.lanes())) *
           ((format_.step_cost() * static_cast<double>(ceil_div(depth, format_.depth()))) + 2);
  }

  Access reads(const Request& /*request*/, int input) const override {
    return input == kLeft ? Access::pitched : Access::strided;
  }

  std::unique_ptr<Task> prepare(const Call& call, Context& context) const override {
    const int64_t tasks = task_count(cost({*call.node}), context.threads());
    const Product::Side depth = side_of(call.inputs[kRight], 2);
    const Product::Side columns = side_of(call.inputs[kRight], 1);
    if (takes_bytes()) {
      return std::make_unique<MatMulTask<IntegerProduct>>(
          IntegerProduct(format_, copy_, *call.node, depth, columns), call, tasks);
    }
    return std::make_unique<MatMulTask<Product>>(
        Product({facts_of(format_.target).lanes, format_.routines, copy_}, depth, columns,
                call.node->reproducible),
        call, tasks);
  }

 private:
  bool takes_bytes() const { return format_.arithmetic == Arithmetic::int8; }

  MatrixFormat format_;
  CopyRoutines copy_;
};

}  // namespace

void add_matmul_kernels(KernelList& kernels, const TargetSet& targets) {
  CopyRoutines copy = {};
  targets.for_each_simd([&]<Target kTarget>() {
    copy = copy_routines<kTarget>();
    kernels.push_back(std::make_unique<MatMulKernel>(
        MatrixFormat{Arithmetic::f32, kTarget, f32_matrix_routines<kTarget>()}, copy));
  });
  targets.for_each_dot([&]<Target kTarget>() {
    kernels.push_back(std::make_unique<MatMulKernel>(
        MatrixFormat{Arithmetic::int8, kTarget, int8_matrix_routines<kTarget>()}, copy));
  });
}

}  // namespace dwell::cpu
