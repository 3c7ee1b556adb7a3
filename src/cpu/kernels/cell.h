// One time step of a recurrent layer, for several sequences in one direction.
#pragma once

#include <initializer_list>

#include "cpu/kernels/elementwise.h"
#include "cpu/kernels/product.h"
#include "ops/nn/recurrent.h"

namespace dwell::cpu {

/// Finishes one step of an LSTM for one sequence. The gates and their projections come in the order
/// input, output, forget and cell.
using LstmRoutine = void (*)(const float* gates, const float* projections, int64_t units,
                             float* memory, float* hidden, bool reproducible);

template <Target>
LstmRoutine lstm_routine();

struct CellRoutines {
  FormulaRoutine formula;
  LstmRoutine lstm;
};

/// Each matrix has a row for each sequence.
struct Cell {
  const Recurrent& op;
  /// Multiplies a state by the weights of one gate.
  const Product& product;
  CellRoutines routines;
  bool reproducible;
  int64_t units;
  int64_t sequences;
  /// Packed, gate after gate.
  const std::byte* weights;
  /// One row for all sequences. Only a GRU has it.
  Matrix bias;
  Matrix hidden;
  /// An LSTM's c.
  Matrix memory;
  /// Scratch space for all gates.
  Matrix gates;

  void step(Matrix projections) const;

 private:
  Matrix gate(Matrix all, int index) const { return all.from_column(index * units); }
  void multiply(Matrix state, int index) const;
  /// Runs `steps` on the first operand, where each binary step takes the next one.
  void compute(Matrix result, int width_in_gates, std::initializer_list<Instruction> steps,
               std::initializer_list<Matrix> operands) const;
  void step_gru(Matrix projections) const;
  void step_lstm(Matrix projections) const;
  /// Slower than `routines.lstm`, which knows only the usual functions.
  void finish_any_lstm(Matrix projections) const;
};

}  // namespace dwell::cpu
