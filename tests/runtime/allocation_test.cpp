#include <gmock/gmock.h>

#include <fstream>
#include <thread>

#include "base/errors.h"
#include "dwell/error.h"
#include "dwell/preprocess.h"
#include "runtime/allocator.h"
#include "runtime/onnx_file.h"
#include "support/compare.h"
#include "support/random.h"
#include "support/temporary_folder.h"

namespace dwell::test {
namespace {

template <class Work>
int64_t allocations_of(Work work) {
  const int64_t before = allocations_made();
  work();
  return allocations_made() - before;
}

/// What `work` returns in a shortage, or nothing if it reports one. Any other error escapes.
template <class Work>
auto attempt(int64_t first, bool persists, Work work) -> std::optional<decltype(work())> {
  try {
    const Shortage shortage(first, persists);
    return work();
  } catch (const DeviceError& error) {
    EXPECT_THAT(error.what(), ::testing::HasSubstr("out of memory"));
    return std::nullopt;
  }
}

/// Fails `work` at each of its allocations, or at `most` that are spread evenly, for a moment and
/// for good in turn. `is_right` judges a result, or its absence. Nothing may leak.
template <class Work, class Judge>
void sweep(int64_t most, Work work, Judge is_right) {
  is_right(std::optional(work()));
  const int64_t count = allocations_of(work);
  const int64_t points = std::min(most, count);
  int64_t errors = 0;
  for (int64_t point = 0; point < 2 * points; ++point) {
    const int64_t first = count * point / (2 * points);
    const int64_t alive = allocations_alive();
    {
      const auto result = attempt(first, point % 2 == 1, work);
      errors += result ? 0 : 1;
      ASSERT_TRUE(is_right(result)) << "at allocation " << first;
    }
    ASSERT_EQ(allocations_alive(), alive) << "at allocation " << first;
  }
  EXPECT_GT(errors, points);
}

constexpr int64_t kAll = 1'000'000;

TEST(Allocation, AWarmRunAllocatesOnlyItsOutputs) {
  const Tensor x = Random(1).floats({2, 4, 64, 64});
  for (const int threads : {1, 2}) {
    const Model model = small_network().load({.threads = threads});
    const Shape shape = model({&x, 1})[0].shape();
    const int64_t for_outputs = allocations_of([&] {
      std::vector<Tensor> outputs;
      outputs.emplace_back(DType::f32, shape);
      return outputs;
    });
    EXPECT_GT(for_outputs, 0);
    EXPECT_EQ(allocations_of([&] { return model({&x, 1}); }), for_outputs) << threads << " threads";
  }
}

class FailedAllocation : public ::testing::TestWithParam<LoadOptions> {
 protected:
  using Named = std::map<std::string, Tensor>;

  Model load() const { return Model::load(std::as_bytes(std::span(file_)), GetParam()); }
  bool is_expected(const Named& outputs) const {
    return outputs.size() == expected_.size() &&
           std::ranges::all_of(expected_, [&](const auto& output) -> bool {
             return matches(outputs.at(output.first), output.second, 0);
           });
  }

  /// It has several regions.
  const std::string file_ =
      small_network().node("NonZero", {"y"}, "places").output("places").bytes();
  const Named inputs_ = {{"x", Random(1).floats({1, 4, 14, 14})}};
  const Named expected_ = load().run(inputs_);
};

INSTANTIATE_TEST_SUITE_P(Model, FailedAllocation,
                         ::testing::Values(LoadOptions{.device = "reference", .threads = 1},
                                           LoadOptions{.threads = 1}, LoadOptions{.threads = 2}),
                         [](const auto& test) {
                           return text(test.param.device, test.param.threads);
                         });

TEST_P(FailedAllocation, InALoadIsAnError) {
  const TemporaryFolder folder;
  const auto path = folder.path() / "model.onnx";
  std::ofstream(path, std::ios::binary) << file_;
  const auto is_right = [&](const auto& model) {
    return !model || is_expected(model->run(inputs_));
  };
  sweep(
      kAll, [&] { return load(); }, is_right);
  sweep(
      100, [&] { return Model::load(path, GetParam()); }, is_right);
}

TEST_P(FailedAllocation, InAFirstRunIsAnErrorThatTheModelSurvives) {
  // This model must be gone before the count, or other runs could free its idle arena.
  const int64_t count = [&] {
    const Model counted = load();
    return allocations_of([&] { counted.run(inputs_); });
  }();
  const int64_t alive = allocations_alive();
  int64_t errors = 0;
  for (int64_t first = 0; first < count; ++first) {
    const Model model = load();
    const auto outputs = attempt(first, first % 2 == 1, [&] { return model.run(inputs_); });
    errors += outputs ? 0 : 1;
    ASSERT_TRUE(!outputs || is_expected(*outputs)) << "at allocation " << first;
    ASSERT_TRUE(is_expected(model.run(inputs_))) << "after allocation " << first;
  }
  EXPECT_EQ(allocations_alive(), alive);
  EXPECT_GT(errors, count / 2);
}

TEST_P(FailedAllocation, InAWarmModelIsAnErrorThatItSurvives) {
  const Model model = load();
  const std::map<std::string, Shape> shapes = {{"x", inputs_.at("x").shape()}};
  const size_t steps = model.explain(shapes).steps.size();
  const auto has_all_steps = [&](const auto& plan) { return !plan || plan->steps.size() == steps; };
  sweep(
      kAll, [&] { return model.run(inputs_); },
      [&](const auto& outputs) { return is_expected(outputs ? *outputs : model.run(inputs_)); });
  sweep(
      kAll, [&] { return model.explain(shapes); }, has_all_steps);
  sweep(
      50,
      [&] {
        return model.profile({&inputs_.at("x"), 1}, 1);
      },
      has_all_steps);
}

TEST_P(FailedAllocation, OnSomeThreadsSparesTheOthers) {
  const int64_t alive = allocations_alive();
  std::atomic<int> errors = 0;
  {
    const Model model = load();
    std::vector<std::jthread> callers(4);
    for (int caller = 0; caller < 4; ++caller) {
      callers[caller] = std::jthread([&, caller] {
        Random random(caller);
        for (int run = 0; run < 40; ++run) {
          const Tensor x = random.floats({1, 4, random.integer(3, 14), 5});
          if (!attempt(random.integer(0, 500), run % 2 == 1, [&] { return model({&x, 1}); }))
            ++errors;
          EXPECT_TRUE(is_expected(model.run(inputs_)));
        }
      });
    }
  }
  EXPECT_GT(errors, 0);
  EXPECT_EQ(allocations_alive(), alive);
}

TEST(Allocation, ThatFailsInPreprocessingIsAnError) {
  const Tensor pixels = Random(1).tensor(DType::u8, {9, 12, 3});
  const Frame frame{
      .pixels = pixels.elements<uint8_t>().data(),
      .height = 9,
      .width = 12,
      .channels = 3,
  };
  const TensorInfo target{.name = "x", .shape = {1, 3, 4, 4}};
  const PreprocessOptions options;
  const auto work = [&] { return preprocess(frame, target, options); };
  const Tensor expected = work();
  sweep(kAll, work, [&](const auto& tensor) { return !tensor || matches(*tensor, expected, 0); });
}

}  // namespace
}  // namespace dwell::test
