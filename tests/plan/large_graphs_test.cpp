#include <gtest/gtest.h>

#include "plan/builder.h"
#include "plan/checks.h"
#include "plan/packing.h"

namespace dwell::test {
namespace {

TEST(Packing, KeepsLiveSpansApartHoweverManyTheyAre) {
  Random random(3);
  // The longer lifetimes make too many pairs for the greedy orders.
  for (const int64_t longest : {10, 400}) {
    std::vector<Span> spans(1500);
    int64_t all_bytes = 0;
    for (int64_t step = 0; Span & span : spans) {
      span = {step, step + random.integer(0, longest), 64 * random.integer(1, 9)};
      all_bytes += span.bytes;
      ++step;
    }
    const int64_t total = pack_spans(spans, 0);
    EXPECT_LT(total, all_bytes / 4);
    for (const Span& a : spans) {
      ASSERT_LE(a.offset + a.bytes, total);
      for (const Span& b : spans) {
        if (&a == &b || a.last < b.first || b.last < a.first) continue;
        ASSERT_TRUE(a.offset + a.bytes <= b.offset || b.offset + b.bytes <= a.offset);
      }
    }
  }
}

TEST(LargeGraphs, ViewsOfAnyDepthAreNoSteps) {
  PlanBuilder b;
  Value* x = b.tanh(b.input({2, 3}));
  for (int index = 0; index < 20'000; ++index) x = b.transpose(x, {1, 0});
  EXPECT_EQ(checked_plan(b.finish({b.tanh(x)})).steps.size(), 2);
}

TEST(LargeGraphs, OneTensorReachesAnyNumberOfPlaces) {
  PlanBuilder b;
  Value* x = b.tanh(b.input({2, 3}));
  Value* joined = b.concat(std::vector(30, x), 0);
  // It is made in one of its 31 places, and copied to the others.
  EXPECT_EQ(checked_plan(b.finish({joined, x})).steps.size(), 31);
}

}  // namespace
}  // namespace dwell::test
