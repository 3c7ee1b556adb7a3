// Runs the corpus models that scripts/record_answers.py has recorded on the host, in the folder
// DWELL_TEST_ANSWERS.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/errors.h"
#include "cpu/device.h"
#include "formats/tflite/reader.h"
#include "passes/passes.h"
#include "plan/planner.h"
#include "support/compare.h"

namespace dwell::test {
namespace {

namespace fs = std::filesystem;

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  require(value != nullptr, name, " is not set: run this through `make test-arm`");
  return value;
}

Tensor read_tensor(const fs::path& path, DType dtype, const Shape& shape) {
  Tensor tensor(dtype, shape);
  require(fs::file_size(path) == tensor.byte_size(), path, " has the wrong size");
  std::ifstream(path, std::ios::binary)
      .read(static_cast<char*>(tensor.data()), static_cast<std::streamsize>(tensor.byte_size()));
  return tensor;
}

void expect_fused_and_tuned(const Plan& plan, const std::string& isa) {
  EXPECT_TRUE(
      std::ranges::any_of(plan.steps, [](const Step& step) { return step.calls.size() > 1; }));
  for (const Step& step : plan.steps) {
    for (const Call& call : step.calls) {
      const std::string& name = call.kernel->name();
      const bool is_8_bit_conv = name.find("_int8.") != std::string::npos;
      EXPECT_TRUE(name.ends_with(is_8_bit_conv ? "." + isa : ".neon")) << name;
    }
  }
}

void expect_recorded_answers(const fs::path& folder) {
  SCOPED_TRACE(folder);
  const fs::path file = folder / "model.tflite";
  const auto size = static_cast<int64_t>(fs::file_size(file));
  Metadata metadata;
  Graph graph = read_tflite({.bytes = read_tensor(file, DType::u8, {size})}, metadata);
  run_passes(graph, {});
  const Value& input = *graph.inputs().at(0);
  Shape shape = input.shape;
  shape[0] = 1;
  const std::vector<Tensor> inputs = {read_tensor(folder / "input", input.dtype, shape)};

  const auto device = cpu::open_device(2, Precision::f32);
  const Plan plan = make_plan(graph, {.shapes = {&shape, 1}, .threads = 2}, *device, {});
  expect_fused_and_tuned(plan, setting("DWELL_TEST_ISA"));
  std::vector<Tensor> outputs;
  for (const Output& output : plan.graph.outputs()) {
    outputs.emplace_back(output.value->dtype, output.value->shape);
  }
  RunContext context;
  device->lease(context.team);
  device->compile(plan)->run({inputs, outputs}, context);
  for (size_t index = 0; index < outputs.size(); ++index) {
    const Tensor& output = outputs[index];
    const fs::path recorded = folder / text("output", index);
    EXPECT_TRUE(matches(output, read_tensor(recorded, output.dtype(), output.shape()), 1e-5));
  }
}

void expect_all_recorded_answers(const char* kind) {
  const fs::path folder = fs::path(setting("DWELL_TEST_ANSWERS")) / kind;
  if (!fs::exists(folder)) GTEST_SKIP() << "no corpus: set DWELL_CORPUS";
  ASSERT_FALSE(fs::is_empty(folder));
  for (const fs::path& model : fs::directory_iterator(folder)) expect_recorded_answers(model);
}

TEST(Corpus, ModelsIn8BitsGiveTheHostsBytes) { expect_all_recorded_answers("int8"); }
TEST(Corpus, FloatModelsGiveTheHostsAnswers) { expect_all_recorded_answers("f32"); }

TEST(Processor, IsRecognised) {
  EXPECT_EQ(cpu::open_device(1, Precision::f32)->isa(), setting("DWELL_TEST_ISA"));
}

TEST(Processor, IsHeldToTheCeiling) {
  const auto isa_under = [](const char* ceiling) {
    setenv("DWELL_MAX_ISA", ceiling, 1);
    return cpu::open_device(1, Precision::f32)->isa();
  };
  EXPECT_EQ(isa_under("portable"), "neon");
  EXPECT_EQ(isa_under("neon"), "neon");
  EXPECT_EQ(isa_under("neondot"), setting("DWELL_TEST_ISA"));
  EXPECT_THROW(isa_under("avx2"), DeviceError);
  unsetenv("DWELL_MAX_ISA");
}

}  // namespace
}  // namespace dwell::test
