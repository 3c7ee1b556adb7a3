#include <gmock/gmock.h>

#include "dwell/error.h"
#include "runtime/onnx_file.h"
#include "support/compare.h"
#include "support/random.h"

namespace dwell::test {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class Runs : public ::testing::TestWithParam<const char*> {
 protected:
  Model model_ = small_network().load({.device = GetParam(), .threads = 2});
  std::map<std::string, Tensor> inputs_ = {{"x", Random(1).floats({3, 4, 9, 9})}};
  Tensor expected_ = model_.run(inputs_).at("y");
  std::stop_source source_;
};

TEST_P(Runs, FillTheCallersTensor) {
  const Tensor place(DType::f32, expected_.shape());
  EXPECT_EQ(model_.run(inputs_, {.out = {{"y", place}}}).at("y").data(), place.data());
  EXPECT_TRUE(matches(place, expected_, 0));
}

TEST_P(Runs, RefuseATensorThatIsNotTheOutputs) {
  for (const auto& [name, place] : {std::pair{"y", Tensor(DType::f32, {1})},
                                    {"y", Tensor(DType::i32, expected_.shape())},
                                    {"z", Tensor(DType::f32, expected_.shape())}}) {
    const RunOptions options = {.out = {{name, place}}};
    EXPECT_THAT([&] { model_.run(inputs_, options); }, ThrowsMessage<InputError>(HasSubstr(name)));
  }
}

TEST_P(Runs, StopAndLeaveTheModelWorking) {
  EXPECT_TRUE(matches(model_.run(inputs_, {.timeout = 24h, .stop = source_.get_token()}).at("y"),
                      expected_, 0));
  source_.request_stop();
  EXPECT_THROW(model_.run(inputs_, {.stop = source_.get_token()}), CancelledError);
  EXPECT_THROW(model_.run(inputs_, {.timeout = 0s}), CancelledError);
  EXPECT_TRUE(matches(model_.run(inputs_).at("y"), expected_, 0));
}

TEST_P(Runs, InTheBackgroundOutliveTheCallersModel) {
  auto result = small_network().load({.device = GetParam(), .threads = 2}).run_async(inputs_);
  EXPECT_TRUE(matches(result.get().at("y"), expected_, 0));
  EXPECT_THROW(model_.run_async(inputs_, {.timeout = 0s}).get(), CancelledError);
}

INSTANTIATE_TEST_SUITE_P(Devices, Runs, ::testing::Values("cpu", "reference"));

TEST(Batches, GiveEachImageItsOwnResultWhateverTheRemainder) {
  for (const int threads : {1, 2}) {
    const Model model = small_network()
                            .node("Softmax", {"y"}, "z")
                            .node("Mul", {"y", "z"}, "w")
                            .output("w")
                            .load({.threads = threads});
    const Tensor batch = Random(1).floats({37, 4, 64, 64});
    const Tensor all = model({&batch, 1}).back();
    for (int64_t index = 0; index < 37; ++index) {
      const auto image = [&](const Tensor& whole) {
        Shape shape = whole.shape();
        shape[0] = 1;
        return Tensor::borrow(DType::f32, shape,
                              &whole.elements<float>()[index * whole.size() / 37]);
      };
      const Tensor one = image(batch);
      EXPECT_TRUE(matches(image(all), model({&one, 1}).back(), 1e-5)) << index;
    }
  }
}

}  // namespace
}  // namespace dwell::test
