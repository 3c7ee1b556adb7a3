#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "graph/graph.h"
#include "graph/tensors.h"
#include "ops/math/logic.h"
#include "ops/math/program.h"
#include "ops/math/reduce.h"

namespace dwell {

/// Adds the nodes that stand for one node of the file.
///
/// Exporters compute pads, bounds and sizes with chains of operators on constants and shapes, and
/// a translator needs their values. So a small result that is already known comes back as a
/// constant. Its node stays behind unused, until the graph is trimmed.
class Builder {
 public:
  Builder(Graph& graph, std::string source) : graph_(graph), source_(std::move(source)) {}

  Graph& graph() const { return graph_; }
  /// Adds nodes for the same node of the file to one of its bodies.
  Builder in(Graph& body) const { return {body, source_}; }

  template <class Kind>
  Value* add(Kind op, std::vector<Value*> inputs) const {
    return add_node(std::make_shared<const Kind>(std::move(op)), std::move(inputs));
  }
  /// `add` for an operator with several outputs.
  template <class Kind>
  std::vector<Value*> add_all(Kind op, std::vector<Value*> inputs) const {
    auto shared = std::make_shared<const Kind>(std::move(op));
    return graph_.add_node(std::move(shared), std::move(inputs), {source_})->outputs;
  }
  /// `add` for an operator that only moves elements, so that stored integers keep their meaning.
  template <class Kind>
  Value* move(Kind op, std::vector<Value*> inputs) const {
    const Value* source = inputs[0];
    return inherit_quantization(add(std::move(op), std::move(inputs)), *source);
  }
  /// A constant of any size in place of `value`, if its producer reads only constants.
  Value* precompute(Value* value) const;

  Value* constant(Tensor data) const { return graph_.add_constant(std::move(data)); }
  Value* scalar(float element) const { return constant(make_scalar(element)); }
  Value* scalar_like(double element, const Value& x) const;
  Value* list(const Shape& elements) const { return constant(make_tensor(elements)); }

  /// An unnamed value with the same elements.
  Value* alias(Value* x) const;
  /// Returns `x` itself if it has the type already.
  Value* cast(Value* x, DType dtype) const;
  /// Rounds floats to the nearest number of an integer type, in a way that lets the passes cancel
  /// a later cast back to float.
  Value* round_to(Value* x, DType dtype) const;
  /// Runs `program` on the numbers as stored, whatever quantization the inputs have.
  Value* compute(Program program, std::vector<Value*> inputs) const;
  Value* apply(Function function, Value* x, float alpha = 0, float beta = 0) const;
  Value* combine(Function function, Value* x, Value* y) const;
  /// Compares the numbers as stored.
  Value* compare(Compare::Kind kind, Value* x, Value* y) const;
  Value* where(Value* condition, Value* if_true, Value* if_false) const;
  Value* reshape(Value* x, const Shape& target) const;
  Value* slice(Value* x, int64_t axis, int64_t begin, int64_t end) const;
  /// The size of one axis, as a list of one.
  Value* size_along(Value* x, int64_t axis) const;
  /// Each index of an axis of x, as int64 that is shaped to broadcast with x.
  Value* positions(Value* x, int64_t axis) const;
  /// 0 to `count` - 1, as int64.
  Value* count_to(Value* count) const;
  /// Takes the sizes as lists, which may be computed. -1 is inferred.
  Value* reshape_to(Value* x, std::vector<Value*> sizes) const;
  Value* shape_of(Value* x) const;
  /// A tensor of x's shape that holds one number throughout.
  Value* fill_like(Value* x, Value* number) const;
  /// Shapes a list to run along the first of `rank` axes.
  Value* along_first_axis(Value* list, int64_t rank) const;
  /// Shapes a list to broadcast along axis 1 of x.
  Value* along_channels(Value* list, const Value& x) const;
  Value* unsqueeze(Value* x, Shape axes) const;
  Value* transpose(Value* x, std::vector<int> order) const;
  Value* reduce(Reduce::Kind kind, Value* x, Shape axes, bool keep_dims = true) const;
  /// Gives `value` the quantization of `source`, if that has one scale.
  static Value* inherit_quantization(Value* value, const Value& source);

 private:
  Value* add_node(std::shared_ptr<const Op> op, std::vector<Value*> inputs) const;

  Graph& graph_;
  std::string source_;
};

/// Throws if the rank depends on the input sizes.
int rank_of(const Value& value);

}  // namespace dwell
