#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include <memory>
#include "formats/builder.h"
#include "formats/onnx/attributes.h"
#include "formats/onnx/sequence.h"
#include "ops/control/late_axes.h"

namespace dwell::onnx {

/// One node of the file while it is translated: what it reads, and the means to add its nodes.
class Translation : public Builder {
 public:
  Translation(Builder builder, Attributes& node_attributes, int64_t version,
              std::vector<Value*> inputs, size_t outputs)
      : Builder(std::move(builder)),
        attributes(node_attributes),
        opset(version),
        output_count(outputs),
        inputs_(std::move(inputs)) {}

  /// Throws if the input is absent.
  Value* input(size_t index) const;
  /// Null if the input is absent.
  Value* optional_input(size_t index) const;
  /// Every input, of which there is at least one.
  std::vector<Value*> all_inputs() const;
  /// Input 0, which must be a sequence.
  const Sequence& sequence() const;
  /// Throws unless the input is a constant.
  Tensor constant_input(size_t index) const;
  /// A list that is an attribute in early opsets and an input in later ones. Null if it is absent.
  Value* list_input(std::string_view attribute, size_t index) const;

  /// Adds `make(axes)` on x, for axes that may be known only at run time. Each of them adds
  /// `growth` to the rank. Null stands for no axes.
  template <class Make>
  Value* along(Value* x, Value* axes, int growth, const Make& make) const {
    if (const std::optional<Shape> fixed = fixed_axes(axes)) return add(make(*fixed), {x});
    LateAxes op;
    op.make = [make](const Shape& known) {
      return std::make_shared<decltype(make(known))>(make(known));
    };
    op.growth = growth;
    return add(std::move(op), {x, axes});
  }

  /// Translates the node as if it were this standard operator, reading these inputs.
  Value* translate_as(std::string_view type, std::vector<Value*> inputs) const;

  /// Makes the node's output a sequence. The translator returns the result, which is null.
  Value* give(Sequence result);

  Attributes& attributes;
  int64_t opset;
  size_t output_count;
  /// A translator returns its first output, and lists any others here.
  std::vector<Value*> further_outputs;
  std::shared_ptr<const Sequence> sequence_input;
  std::shared_ptr<const Sequence> sequence_output;
  /// The narrow type among the inputs, and that of the output. Few operators get to see one.
  const NarrowType* narrow_input = nullptr;
  const NarrowType* narrow_output = nullptr;

 private:
  std::optional<Shape> fixed_axes(Value* axes) const;

  std::vector<Value*> inputs_;
};

/// The axes of x from `first` on, of which there must be one.
Shape axes_from(int first, const Value& x);

}  // namespace dwell::onnx
