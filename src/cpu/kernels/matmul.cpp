#include "cpu/kernels/matmul.h"

#include <algorithm>

#include "cpu/kernels/product.h"
#include "ops/math/matmul.h"

namespace dwell::cpu {
namespace {

constexpr size_t kLeft = 0;
constexpr size_t kRight = 1;
constexpr size_t kResult = 2;

class MatMulTask final : public Task {
 public:
  MatMulTask(const ProductRoutines& routines, const Call& call, int64_t tasks)
      : left_(call.inputs[0]),
        right_(call.inputs[1]),
        result_(call.outputs[0]),
        product_(routines, side_of(right_, 2), side_of(right_, 1)),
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
      // A task takes a run of all the products' rows, so that it packs few matrices.
      const Interval share = piece_of(iterations(products_) * rows_, task, tasks_);
      for (int64_t index = share.begin / rows_; index * rows_ < share.end; ++index) {
        const int64_t first = std::max<int64_t>(share.begin - (index * rows_), 0);
        const int64_t end = std::min(share.end - (index * rows_), rows_);
        const auto matrix = [&](const Descriptor& stack, size_t role) {
          return Matrix{frame.address(stack) + offset_at(products_, index, role),
                        pitch_of(stack, 2)};
        };
        product_.pack(matrix(right_, kRight).data, frame.scratch(member));
        const int64_t parts = ceil_div(end - first, product_.block_rows());
        for (int64_t part = 0; part < parts; ++part) {
          if (frame.stop.is_set()) return;
          const Interval rows = piece_of(end - first, part, parts);
          product_.multiply(matrix(left_, kLeft).from_row(first + rows.begin), rows.size(),
                            frame.scratch(member),
                            matrix(result_, kResult).from_row(first + rows.begin));
        }
      }
    });
  }

  int64_t scratch_bytes() const override { return product_.packed_bytes(); }
  int64_t parallelism() const override { return tasks_; }

 private:
  Descriptor left_;
  Descriptor right_;
  Descriptor result_;
  Product product_;
  int64_t rows_;
  std::vector<AxisLoop> products_;
  int64_t tasks_;
};

class MatMulKernel final : public Kernel {
 public:
  MatMulKernel(Target target, const ProductRoutines& routines)
      : Kernel(kernel_name("matmul", target), {Layout::planar}),
        facts_(facts_of(target)),
        routines_(routines) {}

  std::optional<std::string> refusal(const Request& request) const override {
    if (request.node.as<MatMul>() == nullptr) return kOtherOperator;
    if (request.node.output()->dtype != DType::f32) return "the matrices are not float32";
    for (const Value* operand : request.node.inputs) {
      if (operand->rank() < 2) return "an operand is a vector";
      const int64_t size = element_count(std::span(operand->shape).last(2));
      if (size == 0 || size > Product::kLongestSide) return "a matrix is empty or too large";
    }
    return {};
  }

  double cost(const Request& request) const override {
    const Shape& shape = request.node.output()->shape;
    const int64_t rows = element_count(std::span(shape).first(shape.size() - 1));
    const int64_t depth = request.node.inputs[kLeft]->shape.back();
    return facts_.cycles * static_cast<double>(rows * ceil_div(shape.back(), facts_.lanes)) *
           static_cast<double>(depth + 2);
  }

  Access reads(const Request& /*request*/, int input) const override {
    return input == kLeft ? Access::pitched : Access::strided;
  }

  std::unique_ptr<Task> prepare(const Call& call, Context& context) const override {
    return std::make_unique<MatMulTask>(routines_, call,
                                        task_count(cost({*call.node}), context.threads()));
  }

 private:
  TargetFacts facts_;
  ProductRoutines routines_;
};

}  // namespace

void add_matmul_kernels(KernelList& kernels, const TargetSet& targets) {
  targets.for_each_simd([&]<Target kTarget>() {
    kernels.push_back(std::make_unique<MatMulKernel>(kTarget, ProductRoutines::of<kTarget>()));
  });
}

}  // namespace dwell::cpu
