#include <gmock/gmock.h>

#include <numeric>

#include "cpu/random_conv.h"
#include "gpu/altered_driver.h"
#include "gpu/harness.h"
#include "gpu/kernels/kernel.h"
#include "ops/math/elementwise.h"
#include "support/networks.h"

namespace dwell::test {
namespace {

/// A Hopper card runs its own instructions, and any other device their portable form.
class GpuPipeline : public ::testing::Test {
 protected:
  GpuPipeline() : driver_(gpu_name().starts_with("cuda") ? gpu::kCuda : gpu::kOpenCl) {
    gpu::Facts& facts = driver_.claimed;
    if (!facts.has_warpgroups) facts.ptx = 0;
    facts.has_warpgroups = true;
    // Small images then fill the device.
    facts.units = 1;
  }

  void SetUp() override {
    // NVIDIA's OpenCL gives a work-group 48 KiB.
    constexpr int64_t kThreeSmallestStages = 49 << 10;
    if (driver_.claimed.local_bytes < kThreeSmallestStages) {
      GTEST_SKIP() << "the stages do not fit in local memory";
    }
  }

  bool takes_pipeline(const Graph& graph, const std::vector<Tensor>& inputs,
                      const PlanOptions& options) {
    const GpuPlan planned(graph, shapes_of(inputs), options, &driver_);
    return std::ranges::any_of(planned.plan().steps, [&](const Step& step) {
      return gpu::lower(step, {driver_.claimed, planned.plan()})
                 .back()
                 .text.find("start_products") != std::string::npos;
    });
  }

  AlteredDriver driver_;
};

TEST_F(GpuPipeline, TakesRandomWindowsInFloat16AndBytes) {
  const PlanOptions options{.precision = Precision::f16};
  const uint32_t cases = std::getenv("DWELL_TEST_GPU") != nullptr ? 12 : 3;
  uint32_t taken = 0;
  for (uint32_t seed = 0; taken < cases; ++seed) {
    ASSERT_LT(seed, 5 * cases);
    Random random(seed);
    const ConvCase conv{.dtype = taken % 2 == 0 ? DType::f32 : DType::u8,
                        .inputs = random.chance() ? 128 : 8 * random.integer(4, 20),
                        .outputs = random.pick({64, 100, 128, 187, 256}),
                        .axes = {random_axis(random), {random.pick({1, 3}), 1, 1, 1, 0}},
                        .transposed = random.chance(0.15),
                        .copies_inputs = true,
                        .image_size = {{random.integer(9, 14), random.integer(15, 23)}}};
    const Graph graph = make_conv(conv, random);
    const std::vector<Tensor> inputs = random_inputs(graph, random);
    if (!takes_pipeline(graph, inputs, options)) continue;
    SCOPED_TRACE(seed);
    check_on_gpu(graph, inputs, options, &driver_);
    ++taken;
  }
}

TEST_F(GpuPipeline, TakesAnUnfoldedImageOfAnySizeAndFillsPartOfATensor) {
  Builder b;
  Value* const x = b.input({1, 3, new_free_size(), new_free_size()});
  Value* const wide = b.conv(x, 128, {.size = 12, .stride = 6});
  Value* const joined = b.concat({b.relu(wide), b.conv(wide, 72)});
  const Graph graph = b.finish({b.depthwise(joined)});
  const std::vector inputs = {b.random.floats({1, 3, 41, 50})};
  const GpuPlan planned(graph, shapes_of(inputs), {.precision = Precision::f16}, &driver_);
  const auto first = gpu::lower(planned.plan().steps.at(0), {driver_.claimed, planned.plan()});
  ASSERT_EQ(first.size(), 2);
  EXPECT_THAT(first[1].text, ::testing::HasSubstr("start_products"));
  check_on_gpu(graph, inputs, {.precision = Precision::f16}, &driver_);
}

TEST_F(GpuPipeline, ReadsPiecesAndLooksUpItsResults) {
  Random random(8);
  Graph graph = make_conv({.dtype = DType::u8,
                           .inputs = 300,
                           .outputs = 128,
                           .pieces = 3,
                           .copies_inputs = true,
                           .image_size = {{24, 24}}},
                          random);
  Lookup lookup;
  std::iota(lookup.table.rbegin(), lookup.table.rend(), 0);
  graph.set_outputs({{"y", graph.add(lookup, {graph.outputs()[0].value})}});
  const std::vector<Tensor> inputs = random_inputs(graph, random);
  ASSERT_TRUE(takes_pipeline(graph, inputs, {}));
  EXPECT_THAT(check_on_gpu(graph, inputs, {}, &driver_), ::testing::Contains("matrix+elementwise"));
}

TEST_F(GpuPipeline, LeavesFloat32AndGroupsToOtherKernels) {
  for (const auto& [precision, groups] :
       {std::pair(Precision::f16, 1), {Precision::f32, 1}, {Precision::f16, 2}}) {
    Builder b;
    const Graph graph =
        b.finish({b.conv(b.relu(b.input({1, 128, 32, 32})), 256, {.size = 3, .groups = groups})});
    EXPECT_EQ(takes_pipeline(graph, random_inputs(graph, b.random), {.precision = precision}),
              precision == Precision::f16 && groups == 1);
  }
}

}  // namespace
}  // namespace dwell::test
