#include "plan/batches.h"

#include <gtest/gtest.h>

#include "ops/math/cast.h"
#include "ops/nn/softmax.h"
#include "ops/shape/reshape.h"
#include "support/networks.h"

namespace dwell::test {
namespace {

template <class Build>
bool splits(Build build, int64_t batch = new_free_size()) {
  Builder builder;
  Value* output = build(builder, builder.input({batch, 4, 6, 6}));
  return splits_by_image(builder.finish({output}));
}

Value* batch_size(Builder& builder, Value* x) {
  return builder.slice(builder.node(ShapeOf(), {x}), 0, 0, 1);
}

Value* softmax(Builder& builder, Value* x, int64_t axis) {
  Softmax op;
  op.axis = axis;
  return builder.node(op, {x});
}

TEST(SplitsByImage, AClassifierDoes) {
  const auto classifier = [](Builder& builder, Value* x) {
    Value* target = builder.concat({batch_size(builder, x), builder.integers({-1})}, 0);
    Value* features = builder.mean(builder.add(builder.depthwise(x), x));
    return softmax(builder, builder.node(Reshape(Reshape::Rule::target), {features, target}), 1);
  };
  EXPECT_TRUE(splits(classifier));
  EXPECT_FALSE(splits(classifier, 3));
}

TEST(SplitsByImage, NotWhereImagesMeet) {
  EXPECT_FALSE(splits([](Builder& builder, Value* x) { return softmax(builder, x, -4); }));
  EXPECT_FALSE(
      splits([](Builder& builder, Value* x) { return builder.add(x, builder.mean(x, {0})); }));
  EXPECT_FALSE(splits([](Builder& builder, Value* x) { return builder.concat({x, x}, 0); }));
  EXPECT_FALSE(splits([](Builder& builder, Value* x) {
    return builder.transpose(x, {1, 0, 2, 3});
  }));
}

TEST(SplitsByImage, NotWhereTheBatchSizeIsANumberInTheResult) {
  EXPECT_FALSE(splits([](Builder& builder, Value* x) {
    return builder.mul(x, builder.node(Cast(DType::f32), {batch_size(builder, x)}));
  }));
}

/// The images and rounds of each part, for a cache that holds two images.
Shape parts_of(int64_t batch, int threads) {
  Shape numbers;
  int64_t next = 0;
  for (const BatchPart& part : split_batch(batch, {.arena_bytes = 1000}, threads, 2000)) {
    if (part.rounds == 0) continue;
    EXPECT_EQ(part.first_image, next);
    next += part.images * part.rounds;
    numbers.insert(numbers.end(), {part.images, part.rounds});
  }
  EXPECT_EQ(next, batch);
  return numbers;
}

TEST(SplitBatch, LeavesARemainderToAPlanOfItsOwn) {
  EXPECT_EQ(parts_of(37, 1), (Shape{2, 18, 1, 1}));
  EXPECT_EQ(parts_of(37, 4), (Shape{2, 16, 5, 1}));
}

TEST(SplitBatch, KeepsWholeWhatFitsTheCachesOfTheTeam) { EXPECT_EQ(parts_of(7, 4), (Shape{7, 1})); }

TEST(SplitBatch, CoversEachImageOnce) {
  for (int64_t batch = 2; batch < 100; ++batch) {
    for (const int threads : {1, 2, 3, 16}) EXPECT_FALSE(parts_of(batch, threads).empty());
  }
}

}  // namespace
}  // namespace dwell::test
