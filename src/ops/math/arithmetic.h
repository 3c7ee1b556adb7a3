// Running a program over whole tensors, for Elementwise and for a convolution's epilogue.
#pragma once

#include <span>

#include "graph/graph.h"
#include "ops/math/program.h"

namespace dwell {

/// Throws unless each operand is one of the node's inputs.
void check_operands(const Program& program, const Node& node);
/// Throws unless each step takes integers to integers.
void check_integer_program(const Program& program);

/// Runs `program` in place on the float32 or float64 tensor `x`. Operands index `inputs`.
void run_on_floats(const Program& program, Tensor& x, std::span<const Tensor> inputs);
/// The same on int64 tensors, whose elements stand for `dtype` and wrap as it does. With
/// `symbolic`, an element may be a free size.
void run_on_integers(const Program& program, Tensor& x, std::span<const Tensor> inputs, DType dtype,
                     bool symbolic = false);

}  // namespace dwell
