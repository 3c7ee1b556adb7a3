#include "dwell/model.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "dwell/error.h"
#include "graph/tensors.h"
#include "runtime/onnx_file.h"
#include "support/compare.h"
#include "support/random.h"
#include "support/temporary_folder.h"

namespace dwell::test {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;
using ::testing::ThrowsMessage;
using ::testing::UnorderedElementsAre;

template <class Kind>
auto throws(const std::string& words) {
  return ThrowsMessage<Kind>(HasSubstr(words));
}

OnnxFile difference() {
  return OnnxFile()
      .input("b", {"n", 2})
      .input("a", {"n", ""})
      .node("Sub", {"a", "b"}, "d")
      .node("Relu", {"d"}, "c")
      .output("d")
      .output("c");
}

Metadata metadata_of(const std::string& file) {
  return Model::load(std::as_bytes(std::span(file))).metadata();
}

TEST(Metadata, HoldsTheKeysAndValuesOfOnnx) {
  EXPECT_TRUE(metadata_of(difference().bytes()).properties.empty());
  // Field 14 of the model, with its fields 1 and 2.
  const std::string property =
      "\x72\x0c\x0a\x06stride\x12\x02"
      "32";
  EXPECT_THAT(metadata_of(difference().bytes() + property).properties,
              ElementsAre(std::pair<const std::string, std::string>("stride", "32")));
}

TEST(Metadata, HoldsWhatIrAsksOfTheApplicationAndNotWhatTheConverterDid) {
  const Metadata metadata = metadata_of(R"(<net version="11"><layers>
    <layer id="0" type="Parameter"><data shape="3" element_type="f32"/>
      <output><port id="0"/></output></layer>
    <layer id="1" type="Result"><input><port id="0"/></input></layer></layers>
    <edges><edge from-layer="0" from-port="0" to-layer="1" to-port="0"/></edges>
    <rt_info><conversion_parameters><mean_values value="9"/></conversion_parameters>
      <model_info><labels value="cat sea_lion"/><scale_values value="1 2.5 3"/></model_info>
    </rt_info></net>)");
  EXPECT_THAT(metadata.labels, ElementsAre("cat", "sea_lion"));
  EXPECT_THAT(metadata.std, ElementsAre(1, 2.5F, 3));
  EXPECT_TRUE(metadata.mean.empty());
  EXPECT_EQ(metadata.properties.at("labels"), "cat sea_lion");
}

class OnDevice : public ::testing::TestWithParam<std::string> {
 protected:
  static Model load(const OnnxFile& file) { return file.load({.device = GetParam()}); }
};

INSTANTIATE_TEST_SUITE_P(Model, OnDevice, ::testing::Values("reference", "cpu"),
                         [](const auto& test) { return test.param; });

TEST_P(OnDevice, ListsTensorsInTheFilesOrderAndNamesFreeDimensions) {
  const Model model = load(difference());
  ASSERT_EQ(model.inputs().size(), 2);
  EXPECT_EQ(model.inputs()[0].name, "b");
  EXPECT_THAT(model.inputs()[0].shape, ElementsAre(Dimension("n"), Dimension(2)));
  EXPECT_THAT(model.inputs()[1].shape, ElementsAre(Dimension("n"), Dimension("a_dim1")));
  ASSERT_EQ(model.outputs().size(), 2);
  EXPECT_EQ(model.outputs()[0].name, "d");
  EXPECT_THAT(model.outputs()[1].shape, ElementsAre(Dimension("d_dim0"), Dimension(2)));
}

TEST_P(OnDevice, RunsByNameAndLetsEquallyNamedDimensionsDiffer) {
  const auto results = load(difference())
                           .run({{"a", make_tensor<float>({2, 2}, {1, 2, 3, 4})},
                                 {"b", make_tensor<float>({1, 2}, {2, 1})}});
  EXPECT_TRUE(matches(results.at("d"), make_tensor<float>({2, 2}, {-1, 1, 1, 3})));
  EXPECT_TRUE(matches(results.at("c"), make_tensor<float>({2, 2}, {0, 1, 1, 3})));
}

TEST_P(OnDevice, SaysWhatWasExpectedOfABadInput) {
  const Model model = load(difference());
  const Tensor good = Random(1).floats({3, 2});
  const auto with_b = [&](const Tensor& b) {
    return [&model, &good, b] { model.run({{"a", good}, {"b", b}}); };
  };
  EXPECT_THAT([&] { model.run({{"z", good}}); }, throws<InputError>("'z'; it takes 'b', 'a'"));
  EXPECT_THAT([&] { model.run({{"b", good}}); }, throws<InputError>("'a' is missing"));
  EXPECT_THAT([&] { model({&good, 1}); }, throws<InputError>("2 inputs ('b', 'a'), but got 1"));
  EXPECT_THAT(with_b(Tensor(DType::u8, {3, 2})), throws<InputError>("float32, but is uint8"));
  EXPECT_THAT(with_b(Tensor(DType::f32, {6})), throws<InputError>("[n, 2], but has [6]"));
  EXPECT_THAT(with_b(Tensor(DType::f32, {3, 5})), throws<InputError>("[n, 2], but has [3, 5]"));
  EXPECT_THAT(with_b(Tensor(DType::f32, {4, 2})), throws<InputError>("do not broadcast"));
  EXPECT_THAT(with_b(Tensor::borrow(DType::f32, {3, 2}, nullptr)), throws<InputError>("no data"));
  EXPECT_NO_THROW(with_b(good)());
}

TEST_P(OnDevice, ReturnsTensorsThatShareMemoryWithNothing) {
  const Model model = load(OnnxFile()
                               .input("x", {2})
                               .constant("k", make_tensor<float>({5, 6}))
                               .node("Identity", {"x"}, "same")
                               .node("Identity", {"k"}, "fixed")
                               .output("same")
                               .output("fixed"));
  Tensor x = make_tensor<float>({1, 2});
  std::vector<Tensor> first = model({&x, 1});
  x.elements<float>()[0] = 9;
  first[1].elements<float>()[0] = 9;
  const std::vector<Tensor> second = model({&x, 1});
  EXPECT_TRUE(matches(first[0], make_tensor<float>({1, 2})));
  EXPECT_TRUE(matches(second[0], make_tensor<float>({9, 2})));
  EXPECT_TRUE(matches(second[1], make_tensor<float>({5, 6})));
}

TEST_P(OnDevice, RunsFromManyThreadsOnManyShapes) {
  const Model reference = small_network().load({.device = "reference"});
  Random random(2);
  std::vector<Tensor> inputs;
  std::vector<Tensor> expected;
  for (int64_t size = 0; size < 13; ++size) {
    inputs.push_back(random.floats({1 + size % 2, 4, 3 + size, 4}));
    expected.push_back(reference({&inputs.back(), 1})[0]);
  }
  const Model model = load(small_network());
  std::vector<std::jthread> threads;
  threads.reserve(6);
  for (size_t thread = 0; thread < 6; ++thread) {
    threads.emplace_back([&, thread] {
      for (size_t run = 0; run < 20; ++run) {
        const size_t index = run * thread % inputs.size();
        EXPECT_TRUE(matches(model({&inputs[index], 1})[0], expected[index]));
      }
    });
  }
}

TEST_P(OnDevice, RunsAnEmptyBatch) {
  const Tensor x(DType::f32, {0, 4, 5, 5});
  EXPECT_THAT(load(small_network())({&x, 1})[0].shape(), ElementsAre(0, 5, 3, 3));
}

TEST_P(OnDevice, ReturnsAnyTensorOfTheFile) {
  const Model model = small_network().load({.device = GetParam(), .outputs = {"hidden", "wide"}});
  const auto results = model.run({{"x", Random(3).floats({1, 4, 3, 3})}});
  std::vector<float> rectified = to_vector<float>(results.at("wide"));
  EXPECT_LT(std::ranges::min(rectified), 0);
  for (float& element : rectified) element = std::max(element, 0.0F);
  EXPECT_TRUE(matches(results.at("hidden"), make_tensor({1, 16, 3, 3}, rectified)));
}

TEST_P(OnDevice, ExplainsEveryNodeOnceAndCountsItsWork) {
  const Model model = load(small_network().node("Flatten", {"y"}, "flat").output("flat"));
  const Explanation explanation = model.explain({{"x", {1, 4, 6, 6}}});
  EXPECT_EQ(explanation.device, GetParam());
  std::vector<std::string> nodes;
  int64_t multiply_adds = 0;
  for (const StepInfo& step : explanation.steps) {
    EXPECT_EQ(step.kernel.starts_with("reference"), GetParam() == "reference") << step.kernel;
    EXPECT_EQ(step.precision, "f32");
    EXPECT_GT(step.bytes, 0);
    nodes.insert(nodes.end(), step.nodes.begin(), step.nodes.end());
    multiply_adds += step.multiply_adds;
  }
  EXPECT_THAT(nodes, UnorderedElementsAre("wide_node", "hidden_node", "narrow_node", "y_node",
                                          "flat_node"));
  EXPECT_EQ(multiply_adds, 36 * 16 * 4 + 16 * 5 * 16 * 9);
}

TEST_P(OnDevice, ExplainsOnlyShapesThatTheModelTakes) {
  const Model model = load(small_network());
  const auto for_shape = [&](const Shape& shape) {
    return [&model, shape] { model.explain({{"x", shape}}); };
  };
  EXPECT_THAT([&] { model.explain(); }, throws<InputError>("has free dimensions"));
  EXPECT_THAT([&] { model.explain({{"y", {1}}}); }, throws<InputError>("no input 'y'"));
  EXPECT_THAT(for_shape({1, 3, 8, 8}), throws<InputError>("[batch, 4, rows, columns]"));
  EXPECT_THAT(for_shape({-1, 4, 8, 8}), throws<InputError>("no tensor can have"));
  EXPECT_THAT(for_shape({1 << 30, 4, 1 << 30, 8}), throws<InputError>("no tensor can have"));
}

TEST_P(OnDevice, ProfilesEachStep) {
  const Model model = load(small_network());
  const Tensor x = Random(4).floats({1, 4, 16, 16});
  const Explanation profile = model.profile({&x, 1}, 3);
  EXPECT_EQ(profile.steps.size(), model.explain({{"x", x.shape()}}).steps.size());
  for (const StepInfo& step : profile.steps) EXPECT_GT(step.milliseconds, 0) << step.kernel;
  EXPECT_THAT([&] { model.profile({&x, 1}, 0); }, throws<InputError>("at least one run"));
}

TEST_P(OnDevice, ProfilesASearchToo) {
  const Model model = load(
      OnnxFile().input("x", {3}).node("Relu", {"x"}, "a").node("NonZero", {"a"}, "y").output("y"));
  const Tensor x = make_tensor<float>({1, -1, 2});
  EXPECT_TRUE(matches(model({&x, 1})[0], make_tensor<int64_t>({1, 2}, {0, 2})));
  const Explanation profile = model.profile({&x, 1}, 3);
  EXPECT_THAT(profile.steps, ElementsAre(Field(&StepInfo::nodes, ElementsAre("a_node")),
                                         Field(&StepInfo::kernel, "search")));
  for (const StepInfo& step : profile.steps) EXPECT_GT(step.milliseconds, 0) << step.kernel;
}

TEST(Load, RefusesBadOptions) {
  const auto with = [](const LoadOptions& options) {
    return [options] { difference().load(options); };
  };
  EXPECT_THAT(with({.device = "tpu"}), throws<DeviceError>("unknown device 'tpu'"));
  EXPECT_THAT(with({.device = "cuda:99"}), throws<DeviceError>("'cuda:99' cannot start"));
  EXPECT_THAT(with({.device = "opencl:x"}), throws<DeviceError>("'opencl:x' cannot start"));
  EXPECT_THAT(with({.threads = -1}), throws<InputError>("threads"));
  EXPECT_THAT(with({.precision = "f16"}), throws<DeviceError>("needs a GPU"));
  EXPECT_THAT(with({.precision = "f8"}), throws<InputError>("unknown precision 'f8'"));
  EXPECT_THAT(with({.device = "reference", .precision = "bf16"}), throws<DeviceError>("'f32'"));
}

TEST(Load, StartsItsErrorsWithTheFilesName) {
  const test::TemporaryFolder folder;
  const auto path = folder.path() / "model.onnx";
  const auto load = [&] { Model::load(path); };
  std::ofstream(path, std::ios::binary)
      << OnnxFile().input("x", {1}).node("Teleport", {"x"}, "y").output("y").bytes();
  EXPECT_THAT(load, ThrowsMessage<UnsupportedError>(
                        AllOf(StartsWith(path.string() + ": "), HasSubstr("Teleport"))));
  std::filesystem::remove(path);
  EXPECT_THAT(load, ThrowsMessage<ModelError>(StartsWith(path.string() + ": ")));
}

/// The steps of `small_network` with one debugging switch set.
std::vector<StepInfo> steps_with(const char* variable, const char* value) {
  setenv(variable, value, 1);
  const std::shared_ptr<const char> restore(variable, unsetenv);
  return small_network().load({}).explain({{"x", {1, 4, 256, 256}}}).steps;
}

TEST(Load, EscapesNamesInItsErrors) {
  using namespace std::string_literals;
  const OnnxFile file = OnnxFile().input("x", {1}).node("Relu", {"a\0\x1b\nb"s}, "y").output("y");
  EXPECT_THAT([&] { file.load({}); }, throws<ModelError>("'a\\x00\\x1b\n  b', which nothing"));
}

TEST(Load, ObeysTheDebuggingSwitches) {
  const auto kernel = [](const std::string& prefix) {
    return Field(&StepInfo::kernel, StartsWith(prefix));
  };
  EXPECT_THAT(steps_with("DWELL_FORCE_KERNEL", "reference"), Each(kernel("reference")));
  const auto fused = Contains(Field(&StepInfo::kernel, HasSubstr(" + ")));
  EXPECT_THAT(steps_with("DWELL_NO_FUSION", "0"), fused);
  EXPECT_THAT(steps_with("DWELL_NO_FUSION", "1"), Not(fused));
  EXPECT_THAT([] { steps_with("DWELL_FORCE_LAYOUT", "diagonal"); },
              throws<InputError>("'diagonal'; expected 'planar'"));
}

TEST(Devices, EachListedDeviceLoadsAModel) {
  std::vector<std::string> names;
  for (const DeviceInfo& device : devices()) {
    const Model model = difference().load({.device = device.name});
    names.push_back(model.explain({{"a", {1, 2}}, {"b", {1, 2}}}).device);
    EXPECT_EQ(names.back(), device.name);
  }
  names.resize(2);
  EXPECT_THAT(names, ElementsAre("cpu", "reference"));
}

}  // namespace
}  // namespace dwell::test
