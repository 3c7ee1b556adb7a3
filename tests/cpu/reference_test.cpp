#include <gmock/gmock.h>

#include "cpu/harness.h"
#include "graph/tensors.h"
#include "ops/shape/gather.h"
#include "support/compare.h"

namespace dwell::test {
namespace {

/// Gathers from {10, 20, 30} on the last kernel of the list.
Tensor gather(int64_t index) {
  Graph graph;
  const std::vector<Value*> inputs = {graph.add_input("x", DType::f32, {3}),
                                      graph.add_input("index", DType::i64, {1})};
  const Node& node = *graph.add(Gather(0), inputs, {"pick"})->producer;
  std::array<Tensor, 3> tensors = {make_tensor<float>({10, 20, 30}), make_tensor<int64_t>({index}),
                                   Tensor(DType::f32, {1})};
  const cpu::Kernel& kernel = *all_kernels().back();
  Call call{.kernel = &kernel, .node = &node};
  std::vector<std::byte*> buffers;
  for (Tensor& tensor : tensors) {
    Descriptor descriptor = Descriptor::dense(tensor.dtype(), tensor.shape(), Layout::planar);
    descriptor.buffer = static_cast<int>(buffers.size());
    (buffers.size() < inputs.size() ? call.inputs : call.outputs).push_back(descriptor);
    buffers.push_back(static_cast<std::byte*>(tensor.data()));
  }
  cpu::Context context(cpu::TargetSet::detect(), 2);
  Team team(2);
  StopSignal never;
  kernel.prepare(call, context)->run({.buffers = buffers, .team = team, .stop = never});
  return tensors.back();
}

TEST(Reference, IsLastAndRunsAnyNode) {
  EXPECT_EQ(all_kernels().back()->name(), "reference");
  EXPECT_TRUE(matches(gather(-1), make_tensor(std::vector{30.F})));
}

TEST(Reference, NamesTheNodeInAnError) {
  EXPECT_THAT([] { gather(3); }, ::testing::ThrowsMessage<Error>(::testing::HasSubstr("'pick'")));
}

}  // namespace
}  // namespace dwell::test
