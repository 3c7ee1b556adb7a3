// Programs in a form that is easy to cut and join: each step points at its operand, where an
// instruction has only an index into one node's inputs.
#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"
#include "ops/math/program.h"

namespace dwell::passes {

struct Operation {
  Instruction step;
  Value* operand = nullptr;

  bool is(Function function) const { return step.function == function; }
};

using Operations = std::vector<Operation>;

/// Whether two programs may become one. Each join copies the first, so without a limit a long
/// chain would take quadratic time, for no gain once memory is no longer what it waits for.
inline bool can_join(size_t first_steps, size_t second_steps) {
  constexpr size_t kLongestProgram = 32;
  return first_steps + second_steps <= kLongestProgram;
}

inline Operation unary_step(Function function, float alpha = 0, float beta = 0) {
  return {{.function = function, .alpha = alpha, .beta = beta}};
}

/// Adding -0 changes nothing, not even the sign of a zero.
inline Operation scaling_step(float factor) { return unary_step(Function::affine, factor, -0.F); }

/// The program of an Elementwise node, or the epilogue of a convolution.
Operations operations_of(const Node& node);
/// The program for a node with these `inputs`, to which it appends the operands.
Program to_program(const Operations& operations, std::vector<Value*>& inputs);
/// Makes an Elementwise node run `operations` on `x`, and removes what only its old inputs needed.
void set_operations(Node& node, Value* x, const Operations& operations);
/// Exchanges input 0 of an Elementwise node with the operand of its first step.
void swap_operands(Node& node);

/// The operand, if it is a finite constant that does not raise the rank of `x`.
std::optional<float> scalar_operand(const Operation& operation, const Value& x);
/// A division by such a constant as a product, which may differ in the last bit. Any other step as
/// it is.
Operation with_reciprocal(const Operation& operation, const Value& x);

/// An Elementwise node that reads and writes only float32.
bool is_float_arithmetic(const Node& node);
/// The float Elementwise node that computes `value` for a single user, or null.
Node* private_arithmetic(const Value* value);
/// Whether `value` is one number per channel, computed at run time, for a larger `image`.
bool is_gate(const Value& value, const Value& image);
/// Whether an Elementwise node multiplies by a gate, as in squeeze-and-excite.
bool applies_gate(const Node& node);

/// Whether the value is a constant that varies at most along the channels of an image.
bool is_channel_constant(const Value& value);
/// One element per channel of such a constant in float32.
std::optional<std::vector<float>> channel_floats(const Value& value, int64_t channels);
/// Whether every operand of the node's program or epilogue is such a constant.
bool has_constant_operands(const Node& node);

}  // namespace dwell::passes
