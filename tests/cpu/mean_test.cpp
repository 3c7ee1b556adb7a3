#include <gtest/gtest.h>

#include "cpu/harness.h"
#include "ops/math/reduce.h"
#include "support/cases.h"

namespace dwell::test {
namespace {

TEST(MeanKernels, MatchTheReference) {
  Random random(1);
  KernelNames ran;
  for (int trial = 0; trial < cases(40); ++trial) {
    const DType dtype = random.pick({DType::f32, DType::u8});
    const Shape shape = {random.integer(1, 2), random.integer(1, 70), random.integer(1, 9),
                         random.integer(1, 9)};
    Graph graph;
    Reduce mean;
    mean.axes = random.chance() ? Shape{2, 3} : Shape{-1, -2};
    Value* output = graph.add(mean, {add_random_input(graph, dtype, shape, random)});
    if (dtype == DType::u8) output->quantization = random_quantization(random);
    graph.set_outputs({{"y", output}});
    ran.merge(check_kernels(graph, random));
  }
  EXPECT_TRUE(covers(ran, "mean"));
}

}  // namespace
}  // namespace dwell::test
