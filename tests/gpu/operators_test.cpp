// The kernels for what lies between convolutions, against the operators' own loops.
#include <gmock/gmock.h>

#include "gpu/drivers/nvrtc.h"
#include "gpu/harness.h"
#include "gpu/kernels/kernel.h"
#include "gpu/operator_graphs.h"
#include "graph/tensors.h"
#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "ops/shape/gather.h"
#include "support/networks.h"

namespace dwell::test {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using ::testing::Not;
using ::testing::ThrowsMessage;

/// Checks the graphs of some seeds, and that they run on all of these steps and not on the host.
void check_seeds(Case (*make)(uint32_t), const std::vector<std::string>& expected,
                 Precision precision = Precision::f32) {
  // A real GPU builds kernels fast enough for more cases.
  const uint32_t count = std::getenv("DWELL_TEST_GPU") != nullptr ? 8 : 1;
  for (uint32_t seed = 0; seed < count; ++seed) {
    SCOPED_TRACE(seed);
    const Case made = make(seed);
    const auto steps = check_on_gpu(made.graph, made.inputs, {.precision = precision});
    EXPECT_THAT(steps, IsSupersetOf(expected));
    EXPECT_THAT(steps, Not(Contains("cpu")));
  }
}

TEST(GpuOperators, AttentionTakesMasksWindowsAndDeepHeads) {
  for (const Precision precision : {Precision::f32, Precision::f16}) {
    check_seeds(attention_case, {"elementwise+attention", "attention"}, precision);
  }
}

TEST(GpuOperators, ProductsTakeAnyPitches) {
  check_seeds(matmul_case, {"matmul", "elementwise+matmul"});
  check_seeds(matmul_case, {"matmul", "elementwise+matmul"}, Precision::f16);
}

TEST(GpuOperators, BytesGiveTheBitsOfTheReference) {
  check_seeds(bytes_case, {"matmul", "layer_norm", "softmax", "reduce"});
}

TEST(GpuOperators, RowsLieAlongAnyAxes) {
  check_seeds(rows_case,
              {"layer_norm", "softmax", "reduce", "elementwise+reduce+elementwise", "accumulate"});
}

TEST(GpuOperators, ANormRunsInsideTheLayerBehindIt) {
  check_seeds(token_block_case, {"layer_norm+matrix+elementwise"}, Precision::f16);
}

TEST(GpuOperators, FormulasTakeAnyTypeAndRank) { check_seeds(formulas_case, {"formula"}); }

TEST(GpuOperators, ElementsMoveByIndex) {
  check_seeds(gathers_case, {"gather", "border", "reversal"});
}

TEST(GpuOperators, TopKBreaksTiesByIndex) { check_seeds(top_k_case, {"top_k"}); }

TEST(GpuOperators, SuppressionKeepsTheSameBoxes) {
  check_seeds(detection_case, {"detection_output"});
}

TEST(GpuOperators, ImagesAreSampledBetweenPixels) {
  check_seeds(sampling_case, {"grid_sample", "resample", "roi_align"});
}

TEST(GpuOperators, ANormStaysApartInFloat32) {
  const Case made = token_block_case(0);
  EXPECT_THAT(GpuPlan(made.graph, shapes_of(made.inputs)).steps(), Contains("layer_norm"));
}

TEST(GpuOperators, CompileAsCuda) {
  constexpr gpu::Facts kH100 = {132, 1024, 227 << 10, 228 << 10, 90};
  std::vector<std::string> texts;
  for (const auto make : {attention_case, matmul_case, bytes_case, token_block_case, rows_case,
                          formulas_case, gathers_case, top_k_case, detection_case, sampling_case}) {
    const Case made = make(0);
    const GpuPlan planned(made.graph, shapes_of(made.inputs), {.precision = Precision::f16});
    for (const Step& step : planned.plan().steps) {
      for (gpu::Dispatch& dispatch : gpu::lower(step, {kH100, planned.plan()})) {
        texts.push_back(std::move(dispatch.text));
      }
    }
  }
  EXPECT_THAT(gpu::Nvrtc(kH100.ptx, 13000).compile(gpu::join_kernels(texts, kH100)),
              HasSubstr(gpu::kernel_name(texts.size() - 1)));
}

TEST(GpuFaults, FailOneRunAndNameTheNode) {
  Builder b;
  Value* const numbers = b.input({3}, DType::i64);
  Value* const ratios = b.node(binary(Function::div), {b.integers({4, 6, 8}), numbers});
  const Graph graph = b.finish({b.node(Gather(0), {b.integers({10, 11, 12, 13, 14}), ratios})});
  const GpuPlan plan(graph, {{3}});
  const auto run = [&](const Shape& divisors) {
    return to_vector<int64_t>(plan.run({make_tensor(divisors)})[0]);
  };
  EXPECT_THAT(
      [&] {
        run({1, 0, 2});
      },
      ThrowsMessage<InputError>(HasSubstr("(Elementwise): integer division by zero")));
  EXPECT_THAT(
      [&] {
        run({1, 1, 2});
      },
      ThrowsMessage<InputError>(HasSubstr("(Gather): an index is out of range")));
  EXPECT_THAT(run({1, -3, 8}), ElementsAre(14, 13, 11));
}

TEST(GpuHeads, StayApartIfAnotherStepNeedsTheirResult) {
  Builder b;
  Value* const x = b.relu(b.input({5, 8}));
  Reduce sum;
  sum.kind = Reduce::Kind::sum;
  Value* const shared = b.node(unary(Function::abs), {b.input({5, 8})});
  const Graph graph = b.finish({x, b.node(sum, {x}), b.node(sum, {shared}), b.node(sum, {shared})});
  EXPECT_THAT(GpuPlan(graph, {{5, 8}, {5, 8}}).steps(), Not(Contains(HasSubstr("+reduce"))));
}

}  // namespace
}  // namespace dwell::test
