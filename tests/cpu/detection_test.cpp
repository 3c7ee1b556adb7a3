// The kernels of a detector's second stage: regions, masks, and elements by index.
#include "cpu/harness.h"
#include "ops/math/cast.h"
#include "ops/math/logic.h"
#include "ops/nn/sampling.h"
#include "ops/shape/gather.h"
#include "ops/shape/scatter.h"
#include "support/cases.h"

namespace dwell::test {
namespace {

Shape any_shape(Random& random) {
  Shape shape(random.integer(1, 4));
  for (int64_t& size : shape) size = random.integer(1, 4);
  shape[random.integer(0, std::ssize(shape) - 1)] = random.pick({1, 7, 150, 300, 5000});
  return shape;
}

/// Few values, so that many are equal.
Tensor few_values(DType dtype, const Shape& shape, Random& random) {
  if (dtype == DType::f32 && random.chance(0.3)) return floats_with_specials(shape, random);
  return cast(random.integers(DType::i64, shape, 0, 2), dtype);
}

TEST(RoiAlign, MatchesTheReference) {
  Random random(1);
  for (int round = 0; round < cases(60); ++round) {
    RoiAlign op;
    op.rows = random.integer(1, 7);
    op.columns = random.integer(1, 7);
    op.samples = random.integer(0, 3);
    op.scale = random.pick({1.F, 0.25F});
    op.half_pixel = random.chance();
    const Shape size = {random.integer(1, 3), random.integer(1, 90), random.integer(1, 12),
                        random.integer(1, 12)};
    const int64_t regions = random.integer(1, 20);
    const std::vector inputs = {
        random.floats(size), random.floats({regions, 4}, -5, 30),
        random.integers(random.pick({DType::i32, DType::i64}), {regions}, 0, size[0] - 1)};
    Graph graph;
    for (const Tensor& input : inputs) graph.add_input("", input.dtype(), input.shape());
    graph.add(op, graph.inputs());
    EXPECT_TRUE(covers(check_kernels(graph, random, {.inputs = inputs}), "roi_align"));
  }
}

TEST(Masks, MatchTheReference) {
  Random random(2);
  for (int round = 0; round < cases(240); ++round) {
    const Shape shape = any_shape(random);
    const DType dtype = random.pick({DType::f32, DType::i32, DType::i64, DType::u8});
    Graph graph;
    std::vector<Tensor> inputs;
    const auto operand = [&](DType type) {
      Shape own = shape;
      for (int64_t& size : own) size = random.chance(0.3) ? 1 : size;
      inputs.push_back(few_values(type, own, random));
      return graph.add_input("", type, own);
    };
    switch (round % 4) {
      case 0:
        graph.add(Compare(static_cast<Compare::Kind>(round / 4 % 6)),
                  {operand(dtype), operand(dtype)});
        break;
      case 1: graph.add(Where(), {operand(DType::boolean), operand(dtype), operand(dtype)}); break;
      case 2: graph.add(Cast(DType::boolean), {operand(dtype)}); break;
      default:
        if (random.chance()) {
          graph.add(Cast(dtype), {operand(random.pick({DType::boolean, DType::u8}))});
        } else {
          const DType from = random.pick({DType::i32, DType::i64});
          graph.add(Cast(random.pick({DType::f32, from == DType::i32 ? DType::i64 : DType::i32})),
                    {operand(from)});
        }
    }
    EXPECT_TRUE(covers(check_kernels(graph, random, {.tolerance = 0, .inputs = inputs}), "mask"));
  }
}

TEST(Indexed, MatchesTheReference) {
  Random random(3);
  for (int round = 0; round < cases(160); ++round) {
    const Shape shape = any_shape(random);
    const int64_t axis = random.integer(0, std::ssize(shape) - 1);
    Shape listed = shape;
    for (int64_t& size : listed) size = random.chance(0.3) ? random.integer(1, size) : size;
    listed[axis] = random.integer(1, 9);
    const DType dtype = random.pick({DType::f32, DType::i64, DType::u8});
    std::vector inputs = {random.tensor(dtype, shape),
                          random.integers(random.pick({DType::i32, DType::i64}), listed,
                                          -shape[axis], shape[axis] - 1)};
    if (round % 2 == 0) inputs.push_back(random.tensor(dtype, listed));
    Graph graph;
    for (const Tensor& input : inputs) graph.add_input("", input.dtype(), input.shape());
    Scatter scatter;
    scatter.axis = axis;
    round % 2 == 0 ? graph.add(scatter, graph.inputs())
                   : graph.add(GatherElements(axis), graph.inputs());
    EXPECT_TRUE(
        covers(check_kernels(graph, random, {.tolerance = 0, .inputs = inputs}), "indexed"));
  }
}

}  // namespace
}  // namespace dwell::test
