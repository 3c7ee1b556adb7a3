// Elementwise programs as maps. One interpreter runs them all: it holds a block of vectors in
// registers from the first load to the store, so it dispatches once per step and block.
#pragma once

#include "cpu/kernels/map.h"
#include "ops/math/program.h"

namespace dwell::cpu {

/// How real numbers are stored.
struct Encoding {
  bool is_bytes = false;
  int32_t zero_point = 0;
  /// What a load or a store multiplies by.
  float factor = 1;
  /// What a store divides by first.
  float divisor = 1;
};

/// A program over a panel's operands. It starts from the first, and each binary step takes the
/// next.
struct Formula {
  const Instruction* steps = nullptr;
  int64_t step_count = 0;
  /// One for each operand.
  const Encoding* operands = nullptr;
  Encoding output;
  bool reproducible = false;
};

using FormulaRoutine = void (*)(const Formula& formula, const Panel& panel);

template <Target>
FormulaRoutine formula_routine();

void add_elementwise_kernels(KernelList& kernels, const TargetSet& targets);

}  // namespace dwell::cpu
