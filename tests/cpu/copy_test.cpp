#include "cpu/harness.h"
#include "ops/shape/reshape.h"
#include "support/cases.h"

namespace dwell::test {
namespace {

KernelNames check_copy(DType dtype, const Shape& shape, Random& random) {
  Graph graph;
  graph.add(Reshape(Reshape::Rule::identity), {graph.add_input("x", dtype, shape)});
  const Tensor input =
      dtype == DType::f32 ? random.floats(shape) : random.integers(dtype, shape, 0, 254);
  return check_kernels(graph, random, {.tolerance = 0, .inputs = {input}});
}

TEST(Copy, ImagesBetweenAllLayouts) {
  Random random(1);
  KernelNames ran;
  for (int round = 0; round < cases(150); ++round) {
    const int64_t channels = round % 2 == 0 ? random.integer(1, 5) : random.integer(6, 70);
    ran.merge(check_copy(
        random.pick({DType::f32, DType::f32, DType::u8, DType::u8, DType::i16, DType::i64}),
        {random.integer(1, 2), channels, random.integer(1, 4), random.integer(1, 21)}, random));
  }
  EXPECT_TRUE(covers(ran, "copy"));
}

TEST(Copy, OtherRanks) {
  Random random(2);
  for (int round = 0; round < cases(100); ++round) {
    Shape shape(random.pick({0, 1, 2, 2, 3, 5, 6}));
    for (int64_t& size : shape) size = random.integer(1, shape.size() < 3 ? 80 : 4);
    EXPECT_TRUE(covers(check_copy(random.pick({DType::f32, DType::u8}), shape, random), "copy"));
  }
}

TEST(Copy, LargeEnoughToShare) {
  Random random(3);
  for (const Shape& shape : {Shape{1, 3, 130, 131}, Shape{1, 37, 40, 33}, Shape{70001}}) {
    EXPECT_TRUE(covers(check_copy(DType::f32, shape, random), "copy"));
  }
}

}  // namespace
}  // namespace dwell::test
