#include <gmock/gmock.h>

#include "ops/math/elementwise.h"
#include "ops/nn/conv.h"
#include "passes/checks.h"
#include "passes/list.h"
#include "passes/rewrite.h"

namespace dwell::test {
namespace {

using namespace passes;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr ConvOptions kDoubling = {.size = 2, .stride = 2, .pad = 0, .transposed = true};
const std::string kLayOut = " Transpose Reshape Transpose Reshape";

class TransposedConvs : public PassTest {
 protected:
  Value* image() { return input({2, 6, 3, 5}); }
  std::string widened(Value* y) { return after({fuse_epilogues, widen_transposed_convs}, {y}); }

  /// Changes the attributes of the convolution that makes `y`.
  template <class Edit>
  static Value* edited(Value* y, Edit edit) {
    Conv op = *y->producer->as<Conv>();
    edit(op);
    set_op(*y->producer, op);
    Graph::infer(*y->producer);
    return y;
  }
};

TEST_F(TransposedConvs, BecomePointwiseWithTheirEpilogue) {
  for (const int64_t channels : {1, 3, 4}) {
    Value* y = add(relu(conv(image(), channels, kDoubling)), constant({channels, 1, 1}));
    EXPECT_EQ(widened(y), "Conv(clamp,add)" + kLayOut);
    EXPECT_EQ(first<Conv>().output()->shape, (Shape{2, 4 * channels, 3, 5}));
  }
}

TEST_F(TransposedConvs, TakeAnyPatchInEitherOrder) {
  Conv op;
  op.transposed = true;
  op.window = {{WindowAxis{2, 2}, WindowAxis{3, 3}}, Padding::same_upper};
  EXPECT_EQ(widened(node(op, {image(), constant({3, 6, 2, 3})})), "Conv" + kLayOut);
  op.output_size = {6, 15};
  Value* y = node(op, {image(), constant({3, 6, 2, 3}), constant(Shape{3})});
  EXPECT_EQ(widened(mean(mul(y, constant({1, 3, 1, 1})), {0})), "Conv(mul)" + kLayOut + " Reduce");
}

TEST_F(TransposedConvs, KeepFreeSizes) {
  EXPECT_THAT(widened(conv(free_image(5), 2, kDoubling)), HasSubstr("ShapeOf"));
  EXPECT_EQ(result.outputs()[0].value->shape[1], 2);
}

TEST_F(TransposedConvs, KeepEveryByte) {
  Value* y = byte_conv(byte_input({2, 6, 3, 5}), 3, kDoubling);
  EXPECT_THAT(widened(y), HasSubstr(kLayOut));
}

TEST_F(TransposedConvs, StayIfPatchesMeetOrDiffer) {
  const auto stays = Not(HasSubstr("Reshape"));
  EXPECT_THAT(widened(conv(image(), 5, kDoubling)), stays);
  EXPECT_THAT(widened(conv(image(), 2, {.size = 3, .stride = 2, .pad = 0, .transposed = true})),
              stays);
  EXPECT_THAT(widened(conv(image(), 2, {.size = 2, .stride = 2, .pad = 1, .transposed = true})),
              stays);
  EXPECT_THAT(widened(conv(image(), 2, {2, 2, 1, /*groups=*/2, 0, true})), stays);
  for (const bool is_constant : {true, false}) {
    Value* y = conv(image(), 2, kDoubling);
    Conv op = *y->producer->as<Conv>();
    op.epilogue = {{.function = Function::add, .operand = 3}};
    std::vector<Value*> inputs = y->producer->inputs;
    inputs.push_back(is_constant ? constant({1, 2, 6, 10}) : input({1, 2, 1, 1}));
    EXPECT_THAT(widened(node(op, inputs)), stays);
  }
  EXPECT_THAT(
      widened(edited(conv(image(), 2, kDoubling), [](Conv& op) { op.output_padding[1] = 1; })),
      stays);
  EXPECT_THAT(widened(edited(conv(image(), 2, kDoubling),
                             [](Conv& op) {
                               op.output_size = {5, 10};
                             })),
              stays);
}

}  // namespace
}  // namespace dwell::test
