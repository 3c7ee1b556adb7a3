#pragma once

#include <gmock/gmock.h>

#include <memory>
#include <vector>

#include "graph/tensors.h"
#include "ops/nn/window.h"
#include "support/compare.h"
#include "support/networks.h"

/// Expects `statement` to throw a `Kind` whose message holds `words`.
#define EXPECT_REFUSED(statement, Kind, words) \
  EXPECT_THAT([&] { statement; }, ::testing::ThrowsMessage<Kind>(::testing::HasSubstr(words)))

namespace dwell::test {

Tensor f32(Shape shape, const std::vector<float>& elements);
Tensor u8(Shape shape, const std::vector<uint8_t>& elements);
/// An int64 tensor of rank 1.
Tensor list(const Shape& elements);
/// An image of one row.
Tensor row(const std::vector<float>& elements);
/// A float32 tensor that holds 0, 1, 2 and so on.
Tensor counting(Shape shape);
Window along_row(WindowAxis axis, Padding padding = Padding::fixed);

Value* quantized(Value* value, float scale, int32_t zero_point);
/// Verifies and runs a graph whose inputs are all constants.
Tensor result_of(Builder& builder, Value* output);
Tensor run_shared(std::shared_ptr<const Op> op, const std::vector<Tensor>& inputs);

template <class Kind>
Tensor run(Kind op, const std::vector<Tensor>& inputs) {
  return run_shared(std::make_shared<const Kind>(std::move(op)), inputs);
}

}  // namespace dwell::test
